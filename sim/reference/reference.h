/*
 * A CPU reference says what a problem's outputs should hold. It reads its inputs from their
 * recipes, works in double, and knows nothing of the kernels. Stored traces name their reference,
 * its numbers and its buffers, so what those names mean must not change.
 */
#ifndef GPUSIM_REFERENCE_REFERENCE_H
#define GPUSIM_REFERENCE_REFERENCE_H

#include "plan/plan.h"

struct problem {
    const struct plan *plan;
    const struct plan_check *check;
};

/* 0 if the check has no such number. A size is also held to 0..2^40, whatever a trace says. */
double problem_number(const struct problem *problem, const char *name);
uint64_t problem_size(const struct problem *problem, const char *name);

/* NULL if there is none, which buffer_read takes for zeros. */
static inline const struct buffer *problem_buffer(const struct problem *problem, const char *name)
{
    return plan_buffer(problem->plan, name);
}

enum { MAX_OUTPUTS = 4 };

/* A buffer to check, seen as a matrix. It is checked a tile at a time, on all host threads. */
struct checked_output {
    const struct buffer *buffer;
    uint64_t rows, cols, stride; /* `stride` is in elements, from one row to the next */
    uint64_t tile_rows, tile_cols;
    /*
     * It passes if max |got - want| <= tolerance x max(max |want|, scale). `scale` is a typical
     * |want|, for outputs so small that all of them might cancel to nearly 0 by chance.
     */
    double tolerance, scale;
};

/* Any part of one of an output's tiles. */
struct tile {
    uint64_t row, col, rows, cols;
};

struct reference {
    const char *name;
    unsigned (*describe)(const struct problem *problem, struct checked_output outputs[MAX_OUTPUTS]);
    /*
     * Fills `want`, row by row, for a tile of output number `output`. It may start up to `threads`
     * threads, which is more than 1 only when there are few tiles. False if memory ran out.
     */
    bool (*compute)(const struct problem *problem, unsigned output, struct tile tile,
                    unsigned threads, double *want);
};

#define REFERENCE(name) extern const struct reference reference_##name;
#include "reference/references.def"
#undef REFERENCE

/* NULL if there is none. */
const struct reference *reference_named(const char *name);

#endif
