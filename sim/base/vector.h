/* Loops over many lanes or elements, compiled twice: for AVX2, and for any host. */
#ifndef GPUSIM_BASE_VECTOR_H
#define GPUSIM_BASE_VECTOR_H

/*
 * Put this before a function whose loops the compiler can vectorise. The loader picks the copy
 * that suits the host, and both give the same values. Sanitized builds test the portable one.
 */
#if defined(__x86_64__) && defined(__gnu_linux__) && __GNUC__ >= 12 && \
    !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define VECTORISED __attribute__((target_clones("arch=x86-64-v3", "default"), optimize("O3")))
#pragma GCC diagnostic ignored "-Wdangling-pointer" /* it takes such functions for locals */
#else
#define VECTORISED
#endif

/* For their helpers, which must become part of each copy. */
#define INLINED static inline __attribute__((always_inline))

#endif
