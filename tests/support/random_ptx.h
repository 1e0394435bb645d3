/* Seeded PTX kernels, named k, for testing what rewrites or runs them. */
#ifndef GPUSIM_TESTS_RANDOM_PTX_H
#define GPUSIM_TESTS_RANDOM_PTX_H

#include <stdint.h>
#include <stdio.h>

/* The one parameter points to this many bytes for each thread of one block. */
enum { RANDOM_THREADS = 40, RANDOM_THREAD_BYTES = 512 };

/* It ends, and has no race and no undefined value. `length` is about its number of statements. */
void write_random_kernel(FILE *out, uint64_t seed, unsigned length);

/* Any opcodes with any modifiers and operands. It parses, but it need not make sense. */
void write_senseless_kernel(FILE *out, uint64_t seed, unsigned length);

#endif
