/*
 * Sampling on a CPU: simulate a kernel until its rate is steady, and add the rest at that rate.
 * If blocks are long, only some of the cores run, with their share of the memory channels, so that
 * each gets far enough to show all that a block does.
 */
#ifndef GPUSIM_CPU_SAMPLER_H
#define GPUSIM_CPU_SAMPLER_H

#include "cpu/team.h"
#include "gpu/gpu.h"
#include "sample/steady.h"

struct cpu_sampler {
    bool is_on, is_forced;
    bool needs_all_cores; /* memory sets the pace, which a few cores would misjudge: start again */
    double work, work_error; /* of the whole kernel, from a sample of its blocks */
    uint64_t tasks;
    unsigned cores, simulated_cores; /* that have work */
    double allowance;                /* this kernel's share of the effort that a run may take */
    double *totals;
    size_t width;
    struct steady steady;
    struct steady_span span;
};

/* How far a kernel has come. */
struct reading {
    sim_time time;
    uint64_t cycles, uops;
};

/* Sizes the kernel up. `share` is its part of the run's instructions. */
bool cpu_sampler_plan(struct cpu_sampler *sampler, struct cpu_team *team, enum sampling mode,
                      uint64_t instructions, double share, bool may_narrow);
void cpu_sampler_free(struct cpu_sampler *sampler);

static inline bool cpu_sampler_is_due(const struct cpu_sampler *sampler,
                                      const struct cpu_team *team)
{
    return sampler->is_on && steady_is_due(&sampler->steady, (double)team->work);
}

/* True if the kernel can stop here. */
bool cpu_sampler_read(struct cpu_sampler *sampler, struct cpu_team *team, struct reading reading);

/* Adds the rest of the kernel to the tally and to the reading, which is the one that stopped it. */
struct skipped cpu_sampler_finish(struct cpu_sampler *sampler, struct cpu_team *team,
                                  struct reading *reading);

#endif
