/*
 * The microbenchmarks of caches and arithmetic. The terms of each sum have one sign, so every
 * rounding adds at most the roundoff to its relative error.
 */
#include "reference/outputs.h"

static unsigned describe_pointer_chase(const struct problem *problem,
                                       struct checked_output *outputs)
{
    outputs[0] = flat_output(problem, "out", 1, 0, 0);
    return 1;
}

/* The element at which the chase ends. It is back at the start once it has seen them all. */
static bool want_pointer_chase(const struct problem *problem, struct tile tile, double *want)
{
    const struct buffer *chain = problem_buffer(problem, "chain");
    uint64_t at = 0,
             hops = chain && chain->count ? problem_size(problem, "hops") % chain->count : 0;
    for (; hops; hops--)
        at = (as_index(element_of(chain, at)) - chain->address) / sizeof(uint64_t);
    for (uint64_t i = 0; i < tile.cols; i++)
        want[i] = (double)at;
    return true;
}

SIMPLE_REFERENCE(pointer_chase);

enum { SWEEP_BLOCK = 1024, SWEEP_ROWS = 32 };

/* The reference works in fp64 too, and rounds twice for each term where the kernel does once. */
static unsigned describe_l2_sweep(const struct problem *problem, struct checked_output *outputs)
{
    outputs[0] =
        flat_output(problem, "out", BATCH, 3 * SWEEP_ROWS * number_roundoff(NUMBER_FP64), 0);
    return 1;
}

/* Block b stores the sum of its thread b mod 1024. */
static bool want_l2_sweep(const struct problem *problem, struct tile tile, double *want)
{
    const struct buffer *data = problem_buffer(problem, "data");
    const uint64_t pieces = size_within(problem, "pieces", bit(32));
    for (uint64_t i = 0; i < tile.cols; i++) {
        const uint64_t block = tile.col + i;
        want[i] = 0;
        for (uint64_t row = 0; row < SWEEP_ROWS; row++) {
            const uint64_t at =
                (row * pieces + block % pieces) * 2 * SWEEP_BLOCK + block % SWEEP_BLOCK;
            want[i] += element_of(data, at) * element_of(data, at + SWEEP_BLOCK);
        }
    }
    return true;
}

SIMPLE_REFERENCE(l2_sweep);

static unsigned describe_l1_stride(const struct problem *problem, struct checked_output *outputs)
{
    outputs[0] = flat_output(problem, "out", TILE,
                             4 * problem_number(problem, "iterations") * FP32_ROUNDOFF, 0);
    return 1;
}

static bool want_l1_stride(const struct problem *problem, struct tile tile, double *want)
{
    enum { BASES = 64, REACH = 32 };
    double x[REACH];
    for (uint64_t i = 0; i < tile.cols; i++) {
        buffer_read(problem_buffer(problem, "data"),
                    (tile.col + i) % BASES * problem_size(problem, "stride"), REACH, x);
        want[i] = problem_number(problem, "iterations") *
                  (x[0] * x[4] + x[8] * x[12] + x[16] * x[20] + x[24] * x[28]);
    }
    return true;
}

SIMPLE_REFERENCE(l1_stride);

enum { INTENSITY_BLOCK = 256 };

static unsigned describe_intensity(const struct problem *problem, struct checked_output *outputs)
{
    const double roundings =
        2 + problem_number(problem, "fmas") + problem_number(problem, "iterations");
    outputs[0] = flat_output(problem, "out", INTENSITY_BLOCK, roundings * FP32_ROUNDOFF, 0);
    return 1;
}

/* Each v = v a - b brings v closer to b / (a - 1) by a factor of a. A tile lies within one block.
 */
static bool want_intensity(const struct problem *problem, struct tile tile, double *want)
{
    const uint64_t pairs = 2 * size_within(problem, "iterations", bit(20));
    const uint64_t first =
        tile.col / INTENSITY_BLOCK * INTENSITY_BLOCK * pairs + tile.col % INTENSITY_BLOCK;
    const double fmas = problem_number(problem, "fmas");
    double a[INTENSITY_BLOCK], b[INTENSITY_BLOCK];
    memset(want, 0, tile.cols * sizeof *want);
    for (uint64_t pair = 0; pair < pairs; pair++) {
        buffer_read(problem_buffer(problem, "a"), first + pair * INTENSITY_BLOCK, tile.cols, a);
        buffer_read(problem_buffer(problem, "b"), first + pair * INTENSITY_BLOCK, tile.cols, b);
        for (uint64_t i = 0; i < tile.cols; i++) {
            const double limit = b[i] / (a[i] - 1);
            want[i] += limit + (a[i] - b[i] - limit) * pow(a[i], fmas);
        }
    }
    return true;
}

SIMPLE_REFERENCE(intensity);

/* The chains count in whole numbers under 2^24, so even fp32 is exact. */
static unsigned describe_fma_chains(const struct problem *problem, struct checked_output *outputs)
{
    outputs[0] = flat_output(problem, "out", TILE, 0, 0);
    return 1;
}

/* Chain c of thread t starts at t + c. */
static bool want_fma_chains(const struct problem *problem, struct tile tile, double *want)
{
    const double chains = problem_number(problem, "chains"),
                 steps = problem_number(problem, "steps");
    for (uint64_t i = 0; i < tile.cols; i++)
        want[i] = chains * ((double)(tile.col + i) + (chains - 1) / 2 + steps);
    return true;
}

SIMPLE_REFERENCE(fma_chains);
