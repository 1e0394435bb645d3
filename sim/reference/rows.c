/* softmax, layernorm and rmsnorm. */
#include "reference/outputs.h"

enum row_op { SOFTMAX, LAYERNORM, RMSNORM };

static uint64_t cols_of(const struct problem *problem)
{
    return size_within(problem, "cols", bit(32));
}

/*
 * In fp32, a row's sum is at most cols / 128 additions deep in a thread (a warp or more, four or
 * more at a time) and 26 across threads. The exponential or root, and the scaling, add under 38.
 * `gain` is how far the operator can magnify those errors.
 */
static unsigned describe(const struct problem *problem, struct checked_output *outputs, double gain,
                         double scale)
{
    const uint64_t cols = cols_of(problem);
    const double tolerance =
        roundoff_of(problem, "out") + gain * ((double)cols / 128 + 64) * FP32_ROUNDOFF;
    outputs[0] = matrix_output(problem, "out", cols, tolerance, scale);
    outputs[0].tile_cols = min_u64(cols, bit(22));
    return 1;
}

/* Each output is (f(x) - shift) scale, where f is exp for softmax. */
struct row_sums {
    double shift, scale;
};

/* The sum of (f(x) - shift) to the first or second power. Inputs are too small for exp to overflow.
 */
static double row_sum(const struct problem *problem, enum row_op op, uint64_t row, double shift,
                      bool squared)
{
    const uint64_t cols = cols_of(problem);
    double x[BATCH], sum = 0;
    for (uint64_t col = 0; col < cols; col += BATCH) {
        const uint64_t batch = min_u64(BATCH, cols - col);
        buffer_read(problem_buffer(problem, "x"), row * cols + col, batch, x);
        for (uint64_t i = 0; i < batch; i++)
            sum += op == SOFTMAX ? exp(x[i]) : squared ? (x[i] - shift) * (x[i] - shift) : x[i];
    }
    return sum;
}

static struct row_sums sums_of(const struct problem *problem, enum row_op op, uint64_t row)
{
    if (op == SOFTMAX)
        return (struct row_sums){0, 1 / row_sum(problem, op, row, 0, false)};
    const double cols = (double)cols_of(problem);
    const double mean = op == LAYERNORM ? row_sum(problem, op, row, 0, false) / cols : 0;
    const double variance = row_sum(problem, op, row, mean, true) / cols;
    return (struct row_sums){mean, 1 / sqrt(variance + problem_number(problem, "epsilon"))};
}

static bool want_rows(const struct problem *problem, enum row_op op, struct tile tile, double *want)
{
    for (uint64_t row = 0; row < tile.rows; row++) {
        const struct row_sums sums = sums_of(problem, op, tile.row + row);
        double *x = want + row * tile.cols;
        buffer_read(problem_buffer(problem, "x"), (tile.row + row) * cols_of(problem) + tile.col,
                    tile.cols, x);
        for (uint64_t i = 0; i < tile.cols; i++)
            x[i] = ((op == SOFTMAX ? exp(x[i]) : x[i]) - sums.shift) * sums.scale;
    }
    double weight[BATCH], bias[BATCH]; /* RMS norm has no bias, which reads as zeros */
    for (uint64_t col = 0; op != SOFTMAX && col < tile.cols; col += BATCH) {
        const uint64_t batch = min_u64(BATCH, tile.cols - col);
        buffer_read(problem_buffer(problem, "weight"), tile.col + col, batch, weight);
        buffer_read(problem_buffer(problem, "bias"), tile.col + col, batch, bias);
        for (uint64_t row = 0; row < tile.rows; row++) {
            double *x = want + row * tile.cols + col;
            for (uint64_t i = 0; i < batch; i++)
                x[i] = x[i] * weight[i] + bias[i];
        }
    }
    return true;
}

/* Below its least normal number, fp16's error stops shrinking with the value. */
static unsigned describe_softmax(const struct problem *problem, struct checked_output *outputs)
{
    const struct buffer *out = problem_buffer(problem, "out");
    return describe(problem, outputs, 1, out && out->type == NUMBER_FP16 ? 0x1p-14 : 0);
}

/*
 * The mean's error is divided by the row's deviation, and a few elements may by chance be so close
 * that only epsilon is left. In longer rows, squares are summed round a point up to sqrt 3
 * deviations from the mean, which makes them up to 4 times the variance.
 */
static unsigned describe_layernorm(const struct problem *problem, struct checked_output *outputs)
{
    return describe(problem, outputs, cols_of(problem) < 8 ? 32 : 4, 1);
}

static unsigned describe_rmsnorm(const struct problem *problem, struct checked_output *outputs)
{
    return describe(problem, outputs, 1, 0);
}

static bool want_softmax(const struct problem *problem, struct tile tile, double *want)
{
    return want_rows(problem, SOFTMAX, tile, want);
}

static bool want_layernorm(const struct problem *problem, struct tile tile, double *want)
{
    return want_rows(problem, LAYERNORM, tile, want);
}

static bool want_rmsnorm(const struct problem *problem, struct tile tile, double *want)
{
    return want_rows(problem, RMSNORM, tile, want);
}

SIMPLE_REFERENCE(softmax);
SIMPLE_REFERENCE(layernorm);
SIMPLE_REFERENCE(rmsnorm);
