/* add, gelu and adam. */
#include "reference/outputs.h"

/* One rounding in fp32, and one to the stored type. */
static unsigned describe_add(const struct problem *problem, struct checked_output *outputs)
{
    outputs[0] = flat_output(problem, "out", TILE, roundoff_of(problem, "out") + FP32_ROUNDOFF, 1);
    return 1;
}

static bool want_add(const struct problem *problem, struct tile tile, double *want)
{
    const struct buffer *x = problem_buffer(problem, "x"), *y = problem_buffer(problem, "y");
    double other[BATCH];
    for (uint64_t done = 0; done < tile.cols; done += BATCH) {
        const uint64_t batch = min_u64(BATCH, tile.cols - done);
        buffer_read(x, tile.col + done, batch, want + done);
        buffer_read(y, tile.col + done, batch, other);
        for (uint64_t i = 0; i < batch; i++)
            want[done + i] += other[i];
    }
    return true;
}

SIMPLE_REFERENCE(add);

/* A dozen fp32 steps, two of them approximate to 2 ulp, and a formula for erf that is off by 3. */
static unsigned describe_gelu(const struct problem *problem, struct checked_output *outputs)
{
    outputs[0] =
        flat_output(problem, "out", TILE, roundoff_of(problem, "out") + 24 * FP32_ROUNDOFF, 1);
    return 1;
}

static bool want_gelu(const struct problem *problem, struct tile tile, double *want)
{
    buffer_read(problem_buffer(problem, "x"), tile.col, tile.cols, want);
    for (uint64_t i = 0; i < tile.cols; i++)
        want[i] *= 0.5 * (1 + erf(want[i] / sqrt(2)));
    return true;
}

SIMPLE_REFERENCE(gelu);

enum { MEAN, VARIANCE, MASTER, WEIGHT };

/*
 * A moment takes at most 4 roundings. A weight takes 3, and a dozen in its change, which is never
 * larger than the weights' scale.
 */
static unsigned describe_adam(const struct problem *problem, struct checked_output *outputs)
{
    outputs[MEAN] = flat_output(problem, "mean", TILE, 4 * FP32_ROUNDOFF, 0.1);
    outputs[VARIANCE] = flat_output(problem, "variance", TILE, 4 * FP32_ROUNDOFF, 0.01);
    outputs[MASTER] = flat_output(problem, "master", TILE, 16 * FP32_ROUNDOFF, 0.05);
    outputs[WEIGHT] = flat_output(problem, "weight", TILE,
                                  16 * FP32_ROUNDOFF + roundoff_of(problem, "weight"), 0.05);
    return 4;
}

static bool compute_adam(const struct problem *problem, unsigned output, struct tile tile,
                         unsigned threads, double *want)
{
    (void)threads;
    const double beta1 = problem_number(problem, "beta1"), beta2 = problem_number(problem, "beta2");
    const double rate = problem_number(problem, "rate"), step = problem_number(problem, "step");
    const double epsilon = problem_number(problem, "epsilon");
    const double weight_decay = problem_number(problem, "weight_decay");
    const double bias1 = 1 - pow(beta1, step), bias2 = 1 - pow(beta2, step);
    double g[BATCH], m[BATCH], v[BATCH], w[BATCH];
    for (uint64_t done = 0; done < tile.cols; done += BATCH) {
        const uint64_t first = tile.col + done, batch = min_u64(BATCH, tile.cols - done);
        buffer_read(problem_buffer(problem, "gradient"), first, batch, g);
        buffer_read(problem_buffer(problem, "mean"), first, batch, m);
        buffer_read(problem_buffer(problem, "variance"), first, batch, v);
        buffer_read(problem_buffer(problem, "master"), first, batch, w);
        for (uint64_t i = 0; i < batch; i++) {
            m[i] += (1 - beta1) * (g[i] - m[i]);
            v[i] += (1 - beta2) * (g[i] * g[i] - v[i]);
            w[i] -= rate * (m[i] / bias1 / (sqrt(v[i] / bias2) + epsilon) + weight_decay * w[i]);
        }
        memcpy(want + done, output == MEAN ? m : output == VARIANCE ? v : w, batch * sizeof *want);
    }
    return true;
}

const struct reference reference_adam = {"adam", describe_adam, compute_adam};
