/* A CPU's energy, and the governor that keeps it within power.limit. */
#ifndef GPUSIM_CPU_POWER_H
#define GPUSIM_CPU_POWER_H

#include "cpu/team.h"

/* Start it zeroed for each kernel, but for `due`. */
struct cpu_governor {
    uint64_t due, last; /* cycles */
    double chip_seen, memory_seen;
    double chip, memory, cycles; /* joules and cycles, in which older readings count less */
};

/* Picks the clock. The cores that were simulated are `share` of those at work, `busy` in all. */
double cpu_governor_choose(struct cpu_governor *governor, const struct cpu_team *team,
                           uint64_t cycle, double busy, double share);

/* Fills a kernel's energy from its counts and times. */
void cpu_account_energy(const struct config *config, struct stats *stats);

#endif
