/* conv2d and pool2d. The output has a row for each pixel, and a column for each of its channels. */
#include <stdlib.h>

#include "reference/outputs.h"

enum { TILE_PIXELS = 256, TILE_CHANNELS = 64 };

struct shape {
    uint64_t height, width, channels, filters, size, stride, padding, out_height, out_width;
};

static struct shape shape_of(const struct problem *problem)
{
    return (struct shape){.height = problem_size(problem, "height"),
                          .width = problem_size(problem, "width"),
                          .channels = size_within(problem, "channels", bit(16)),
                          .filters = size_within(problem, "filters", bit(16)),
                          .size = size_within(problem, "size", bit(8)),
                          .stride = problem_size(problem, "stride"),
                          .padding = problem_size(problem, "padding"),
                          .out_height = size_within(problem, "out_height", bit(32)),
                          .out_width = size_within(problem, "out_width", bit(32))};
}

/* Reads some channels at one place of an output pixel's window. False if that is in the padding. */
static bool read_place(const struct problem *problem, const struct shape *s, uint64_t pixel,
                       uint64_t place, uint64_t channel, uint64_t count, double *values)
{
    const uint64_t image = pixel / s->out_width / s->out_height;
    const uint64_t y = pixel / s->out_width % s->out_height * s->stride + place / s->size;
    const uint64_t x = pixel % s->out_width * s->stride + place % s->size;
    if (y < s->padding || y >= s->padding + s->height || x < s->padding ||
        x >= s->padding + s->width)
        return false;
    const uint64_t at = (image * s->height + y - s->padding) * s->width + x - s->padding;
    buffer_read(problem_buffer(problem, "in"), at * s->channels + channel, count, values);
    return true;
}

static unsigned describe(const struct problem *problem, struct checked_output *outputs,
                         double tolerance, double scale)
{
    outputs[0] = matrix_output(problem, "out", shape_of(problem).filters, tolerance, scale);
    outputs[0].tile_rows = TILE_PIXELS;
    outputs[0].tile_cols = TILE_CHANNELS;
    return 1;
}

/*
 * A sum of n products of numbers in -1..1 is typically sqrt(n) / 3, as are its partial sums. Each
 * fp32 addition errs by twice the roundoff of that at most, since Tensor Cores truncate.
 */
static unsigned describe_conv2d(const struct problem *problem, struct checked_output *outputs)
{
    const struct shape s = shape_of(problem);
    const double terms = (double)(s.size * s.size * s.channels);
    return describe(problem, outputs, roundoff_of(problem, "out") + 2 * (terms + 1) * FP32_ROUNDOFF,
                    sqrt(terms) / 3);
}

static bool want_conv2d(const struct problem *problem, struct tile tile, double *want)
{
    const struct shape s = shape_of(problem);
    const uint64_t places = s.size * s.size;
    /* One place's channels, and its weights as [channel][filter]. */
    double *seen = malloc(s.channels * (1 + tile.cols) * sizeof *seen);
    if (!seen)
        return false;
    double *weights = seen + s.channels;
    memset(want, 0, tile.rows * tile.cols * sizeof *want);
    for (uint64_t place = 0; place < places; place++) {
        for (uint64_t f = 0; f < tile.cols; f++) {
            buffer_read(problem_buffer(problem, "weights"),
                        ((tile.col + f) * places + place) * s.channels, s.channels, seen);
            for (uint64_t c = 0; c < s.channels; c++)
                weights[c * tile.cols + f] = seen[c];
        }
        for (uint64_t row = 0; row < tile.rows; row++) {
            if (!read_place(problem, &s, tile.row + row, place, 0, s.channels, seen))
                continue;
            for (uint64_t c = 0; c < s.channels; c++)
                for (uint64_t f = 0; f < tile.cols; f++)
                    want[row * tile.cols + f] += seen[c] * weights[c * tile.cols + f];
        }
    }
    free(seen);
    return true;
}

SIMPLE_REFERENCE(conv2d);

/* A maximum is exact. An average of n numbers in -1..1 is typically over 1 / (2 sqrt n). */
static unsigned describe_pool2d(const struct problem *problem, struct checked_output *outputs)
{
    const double size = (double)shape_of(problem).size;
    const double tolerance = roundoff_of(problem, "out") + 2 * (size * size + 2) * FP32_ROUNDOFF;
    return describe(problem, outputs, problem_size(problem, "max") ? 0 : tolerance, 0.5 / size);
}

static bool want_pool2d(const struct problem *problem, struct tile tile, double *want)
{
    const struct shape s = shape_of(problem);
    const uint64_t places = s.size * s.size;
    const bool is_max = problem_size(problem, "max");
    double seen[TILE_CHANNELS];
    for (uint64_t row = 0; row < tile.rows; row++, want += tile.cols) {
        for (uint64_t c = 0; c < tile.cols; c++)
            want[c] = is_max ? -INFINITY : 0;
        for (uint64_t place = 0; place < places; place++) {
            if (!read_place(problem, &s, tile.row + row, place, tile.col, tile.cols, seen))
                continue;
            for (uint64_t c = 0; c < tile.cols; c++)
                want[c] = is_max ? fmax(want[c], seen[c]) : want[c] + seen[c] / (double)places;
        }
    }
    return true;
}

SIMPLE_REFERENCE(pool2d);
