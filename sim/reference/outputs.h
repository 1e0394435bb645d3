/* What the references of the operators, lessons and microbenchmarks share. */
#ifndef GPUSIM_REFERENCE_OUTPUTS_H
#define GPUSIM_REFERENCE_OUTPUTS_H

#include <math.h>

#include "base/bits.h"
#include "reference/reference.h"

enum { BATCH = 512 };    /* elements read at once */
enum { TILE = 1 << 14 }; /* elements in a tile, where each is cheap */

#define FP32_ROUNDOFF 0x1p-24

/* Defines a reference with one output, from describe_NAME and want_NAME. */
#define SIMPLE_REFERENCE(name)                                                                   \
    static bool compute_##name(const struct problem *problem, unsigned output, struct tile tile, \
                               unsigned threads, double *want)                                   \
    {                                                                                            \
        (void)output;                                                                            \
        (void)threads;                                                                           \
        return want_##name(problem, tile, want);                                                 \
    }                                                                                            \
    const struct reference reference_##name = {#name, describe_##name, compute_##name}

static inline uint64_t count_of(const struct problem *problem, const char *name)
{
    const struct buffer *buffer = problem_buffer(problem, name);
    return buffer ? buffer->count : 0;
}

static inline double roundoff_of(const struct problem *problem, const char *name)
{
    const struct buffer *buffer = problem_buffer(problem, name);
    return buffer ? number_roundoff(buffer->type) : 0;
}

/* A size to divide by, or to loop to: from 1 to `most`, whatever a trace says. */
static inline uint64_t size_within(const struct problem *problem, const char *name, uint64_t most)
{
    return max_u64(min_u64(problem_size(problem, name), most), 1);
}

/* A loaded value as an index, which is 0 if it cannot be one. */
static inline uint64_t as_index(double value)
{
    return value > 0 && value < 0x1p62 ? (uint64_t)value : 0;
}

static inline double element_of(const struct buffer *buffer, uint64_t index)
{
    double value;
    buffer_read(buffer, index, 1, &value);
    return value;
}

/* A whole buffer as one row. */
static inline struct checked_output flat_output(const struct problem *problem, const char *name,
                                                uint64_t tile, double tolerance, double scale)
{
    const uint64_t count = count_of(problem, name);
    return (struct checked_output){.buffer = problem_buffer(problem, name),
                                   .rows = 1,
                                   .cols = count,
                                   .stride = count,
                                   .tile_rows = 1,
                                   .tile_cols = tile,
                                   .tolerance = tolerance,
                                   .scale = scale};
}

/* A whole buffer as rows of `cols`, which is not 0. A tile is whole rows. */
static inline struct checked_output matrix_output(const struct problem *problem, const char *name,
                                                  uint64_t cols, double tolerance, double scale)
{
    return (struct checked_output){.buffer = problem_buffer(problem, name),
                                   .rows = count_of(problem, name) / cols,
                                   .cols = cols,
                                   .stride = cols,
                                   .tile_rows = divide_up(TILE, cols),
                                   .tile_cols = cols,
                                   .tolerance = tolerance,
                                   .scale = scale};
}

#endif
