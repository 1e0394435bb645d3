/* The lessons. Those that work on integers or only move data must be exact. */
#include "reference/outputs.h"

static unsigned describe_divergence(const struct problem *problem, struct checked_output *outputs)
{
    outputs[0] = flat_output(problem, "out", TILE, 0, 0);
    return 1;
}

/* A step is x = x factor + c. Any number of them is x = x times + c plus, found by doubling. */
static bool want_divergence(const struct problem *problem, struct tile tile, double *want)
{
    uint32_t times = 1, plus = 0, power_times = (uint32_t)problem_size(problem, "factor"),
             power_plus = 1;
    for (uint64_t steps = problem_size(problem, "steps"); steps; steps /= 2) {
        if (steps % 2) {
            times *= power_times;
            plus = plus * power_times + power_plus;
        }
        power_plus *= power_times + 1;
        power_times *= power_times;
    }
    const uint64_t paths = size_within(problem, "paths", WARP_LANES);
    for (uint64_t i = 0; i < tile.cols; i++) {
        const uint64_t thread = tile.col + i, path = thread % WARP_LANES % paths;
        want[i] = (uint32_t)(thread * times + (2 * path + 1) * plus);
    }
    return true;
}

SIMPLE_REFERENCE(divergence);

static unsigned describe_reduce(const struct problem *problem, struct checked_output *outputs)
{
    outputs[0] = flat_output(problem, "sum", 1, 0, 0);
    return 1;
}

static bool want_reduce(const struct problem *problem, struct tile tile, double *want)
{
    const uint64_t count = count_of(problem, "in");
    double values[BATCH];
    uint32_t sum = 0; /* it wraps round, as the kernels' does */
    for (uint64_t first = 0; first < count; first += BATCH) {
        buffer_read(problem_buffer(problem, "in"), first, BATCH, values);
        for (unsigned i = 0; i < BATCH; i++)
            sum += (uint32_t)as_index(values[i]);
    }
    for (uint64_t i = 0; i < tile.cols; i++)
        want[i] = sum;
    return true;
}

SIMPLE_REFERENCE(reduce);

enum { SQUARE = 128 };

static unsigned describe_transpose(const struct problem *problem, struct checked_output *outputs)
{
    outputs[0] = matrix_output(problem, "out", size_within(problem, "rows", bit(32)), 0, 0);
    outputs[0].tile_rows = outputs[0].tile_cols = SQUARE;
    return 1;
}

static bool want_transpose(const struct problem *problem, struct tile tile, double *want)
{
    const uint64_t cols = problem_size(problem, "cols");
    double part[SQUARE];
    for (uint64_t j = 0; j < tile.cols; j++) {
        buffer_read(problem_buffer(problem, "in"), (tile.col + j) * cols + tile.row, tile.rows,
                    part);
        for (uint64_t i = 0; i < tile.rows; i++)
            want[i * tile.cols + j] = part[i];
    }
    return true;
}

SIMPLE_REFERENCE(transpose);

/* No term is negative, so each adds at most the roundoff, as does each of a warp's 5 shuffles. */
static unsigned describe_spmv(const struct problem *problem, struct checked_output *outputs)
{
    outputs[0] = flat_output(problem, "y", BATCH,
                             (problem_number(problem, "longest") + 5) * FP32_ROUNDOFF, 0);
    return 1;
}

static bool want_spmv(const struct problem *problem, struct tile tile, double *want)
{
    const struct buffer *x = problem_buffer(problem, "x");
    double ends[2], columns[BATCH], values[BATCH];
    for (uint64_t i = 0; i < tile.cols; i++) {
        buffer_read(problem_buffer(problem, "starts"), tile.col + i, 2, ends);
        const uint64_t end = min_u64(as_index(ends[1]), count_of(problem, "values"));
        want[i] = 0;
        for (uint64_t first = as_index(ends[0]); first < end; first += BATCH) {
            const uint64_t batch = min_u64(BATCH, end - first);
            buffer_read(problem_buffer(problem, "columns"), first, batch, columns);
            buffer_read(problem_buffer(problem, "values"), first, batch, values);
            for (uint64_t k = 0; k < batch; k++)
                want[i] += values[k] * element_of(x, as_index(columns[k]));
        }
    }
    return true;
}

SIMPLE_REFERENCE(spmv);

/* A tile takes a pass over all the values, so one holds all the bins. */
static unsigned describe_histogram(const struct problem *problem, struct checked_output *outputs)
{
    outputs[0] = flat_output(problem, "counts", size_within(problem, "bins", bit(20)), 0, 0);
    return 1;
}

static bool want_histogram(const struct problem *problem, struct tile tile, double *want)
{
    const uint64_t count = count_of(problem, "values");
    double values[BATCH];
    memset(want, 0, tile.cols * sizeof *want);
    for (uint64_t first = 0; first < count; first += BATCH) {
        const uint64_t batch = min_u64(BATCH, count - first);
        buffer_read(problem_buffer(problem, "values"), first, batch, values);
        for (uint64_t i = 0; i < batch; i++)
            if (as_index(values[i]) - tile.col < tile.cols)
                want[as_index(values[i]) - tile.col]++;
    }
    return true;
}

SIMPLE_REFERENCE(histogram);
