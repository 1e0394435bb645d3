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
