/* The CPU's matrix product, in double. */
#ifndef GPUSIM_REFERENCE_GEMM_PRODUCT_H
#define GPUSIM_REFERENCE_GEMM_PRODUCT_H

#include <stdbool.h>
#include <stddef.h>

/* A line is a row of A or a column of B. Its element k is at[line * line_step + k * k_step]. */
struct factor {
    const double *at;
    size_t lines, line_step, k_step;
};

/*
 * Adds A B to C, whose rows follow each other with no gap. Any number of threads gives the same
 * bits. False if memory ran out.
 */
bool gemm_product(struct factor a, struct factor b, size_t k, double *c, unsigned threads);

#endif
