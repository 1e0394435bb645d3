/* The stream microbenchmark. The check has a number named after its kernel. */
#include "reference/outputs.h"

enum { MAX_BLOCK = 1024, TREE_DEPTH = 10 };

static bool is_kernel(const struct problem *problem, const char *name)
{
    return problem_number(problem, name) != 0;
}

/*
 * No term is negative, so each rounding adds at most the roundoff: two for an element, and for
 * `dot` one for each trip and each level of the tree. In fp64 the reference errs as much again.
 */
static unsigned describe_stream(const struct problem *problem, struct checked_output *outputs)
{
    const bool is_dot = is_kernel(problem, "dot");
    const uint64_t threads =
        max_u64(count_of(problem, "a"), 1) * size_within(problem, "block", MAX_BLOCK);
    const uint64_t roundings =
        is_dot ? divide_up(problem_size(problem, "elements"), threads) + 1 + TREE_DEPTH : 2;
    outputs[0] = flat_output(problem, "a", is_dot ? 1 : TILE,
                             2 * (double)roundings * roundoff_of(problem, "a"), 0);
    return 1;
}

/* Reading starts again at the buffer's end, which is where `wrap` is. */
static void read_wrapped(const struct buffer *buffer, uint64_t first, uint64_t count,
                         double *values)
{
    const uint64_t size = buffer && buffer->count ? buffer->count : UINT64_MAX;
    for (uint64_t done = 0, piece; done < count; done += piece) {
        const uint64_t at = (first + done) % size;
        piece = min_u64(count - done, size - at);
        buffer_read(buffer, at, piece, values + done);
    }
}

static double block_product(const struct problem *problem, uint64_t index)
{
    const uint64_t block = size_within(problem, "block", MAX_BLOCK);
    const uint64_t count = size_within(problem, "elements", bit(31));
    const uint64_t threads = max_u64(count_of(problem, "a"), 1) * block;
    double b[MAX_BLOCK], c[MAX_BLOCK], sums[MAX_BLOCK] = {0};
    for (uint64_t first = index * block; first < count; first += threads) {
        const uint64_t piece = min_u64(block, count - first);
        read_wrapped(problem_buffer(problem, "b"), first, piece, b);
        read_wrapped(problem_buffer(problem, "c"), first, piece, c);
        for (uint64_t i = 0; i < piece; i++)
            sums[i] += b[i] * c[i];
    }
    /* In pairs, which keeps the reference's own error within the bound. */
    for (unsigned half = MAX_BLOCK / 2; half; half /= 2)
        for (unsigned i = 0; i < half; i++)
            sums[i] += sums[i + half];
    return sums[0];
}

static void want_batch(const struct problem *problem, uint64_t first, uint64_t count, double *a)
{
    const double s = problem_number(problem, "s");
    double c[BATCH], d[BATCH];
    buffer_read(problem_buffer(problem, "b"), first, count, a);
    buffer_read(problem_buffer(problem, "c"), first, count, c);
    if (is_kernel(problem, "triad")) {
        for (uint64_t i = 0; i < count; i++)
            a[i] += s * c[i];
    } else if (is_kernel(problem, "triad4")) {
        buffer_read(problem_buffer(problem, "d"), first, count, d);
        for (uint64_t i = 0; i < count; i++)
            a[i] = a[i] * d[i] + c[i];
    } else if (is_kernel(problem, "scale")) {
        for (uint64_t i = 0; i < count; i++)
            a[i] *= s;
    } else if (is_kernel(problem, "init")) {
        for (uint64_t i = 0; i < count; i++)
            a[i] = s;
    }
}

static bool want_stream(const struct problem *problem, struct tile tile, double *want)
{
    if (is_kernel(problem, "dot")) {
        for (uint64_t i = 0; i < tile.cols; i++)
            want[i] = block_product(problem, tile.col + i);
    } else if (is_kernel(problem, "read")) {
        const uint64_t sample = problem_size(problem, "sample");
        for (uint64_t i = 0; i < tile.cols; i++)
            read_wrapped(problem_buffer(problem, "b"), (tile.col + i) * sample, 1, want + i);
    } else {
        for (uint64_t done = 0; done < tile.cols; done += BATCH)
            want_batch(problem, tile.col + done, min_u64(BATCH, tile.cols - done), want + done);
    }
    return true;
}

SIMPLE_REFERENCE(stream);
