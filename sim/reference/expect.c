/* The user's own reference: buffer number `got` should end up like buffer number `want`. */
#include "reference/reference.h"

static const struct buffer *numbered(const struct problem *problem, const char *name)
{
    uint64_t number = problem_size(problem, name);
    return number < problem->plan->buffers.count ? &problem->plan->buffers.items[number] : NULL;
}

static unsigned describe(const struct problem *problem, struct checked_output outputs[MAX_OUTPUTS])
{
    const struct buffer *got = numbered(problem, "got");
    outputs[0] = (struct checked_output){.buffer = got,
                                         .rows = 1,
                                         .cols = got ? got->count : 0,
                                         .tile_rows = 1,
                                         .tile_cols = 1 << 14,
                                         .tolerance = problem_number(problem, "tolerance")};
    return 1;
}

static bool compute(const struct problem *problem, unsigned output, struct tile tile,
                    unsigned threads, double *want)
{
    (void)output;
    (void)threads;
    buffer_read(numbered(problem, "want"), tile.col, tile.cols, want);
    return true;
}

const struct reference reference_expect = {"expect", describe, compute};
