#include "cpu/power.h"

#include <math.h>

#include "gpu/power.h"

enum { GOVERNOR_CYCLES = 2048, SEARCH_STEPS = 12 };

/* Each component's joules at power.voltage. */
static void price(const struct config *config, const struct counters *counters,
                  const struct cpu_counters *cpu, double joules[COMPONENT_COUNT])
{
    const uint64_t accesses = cpu->load_uops + cpu->store_uops;
    joules[COMPONENT_issue] =
        (double)(cpu->scalar_uops + cpu->simd_uops + accesses) * config->energy_uop;
    joules[COMPONENT_arithmetic] = (double)cpu->arithmetic_lanes * config->energy_lane;
    joules[COMPONENT_l1] = (double)accesses * config->energy_l1;
    joules[COMPONENT_l2] =
        (double)cpu->l2_bytes * config->energy_l2 + (double)cpu->l3_bytes * config->energy_l3;
    joules[COMPONENT_hbm] =
        (double)(counters->dram_read_bytes + counters->dram_write_bytes) * config->energy_hbm;
}

double cpu_governor_choose(struct cpu_governor *governor, const struct cpu_team *team,
                           uint64_t cycle, double busy, double share)
{
    static const double kept = 0.75;
    const struct config *config = team->config;
    double joules[COMPONENT_COUNT] = {0}, chip = 0;
    price(config, &team->tally->counters, &team->tally->cpu, joules);
    for (enum component component = 0; component < COMPONENT_COUNT; component++)
        chip += component == COMPONENT_hbm ? 0 : joules[component];
    *governor = (struct cpu_governor){
        .due = cycle + GOVERNOR_CYCLES,
        .last = cycle,
        .chip_seen = chip,
        .memory_seen = joules[COMPONENT_hbm],
        .chip = kept * governor->chip + chip - governor->chip_seen,
        .memory = kept * governor->memory + joules[COMPONENT_hbm] - governor->memory_seen,
        .cycles = kept * governor->cycles + (double)(cycle - governor->last)};

    /* The fastest clock at which as much work in each cycle would fit. */
    double low = fmin(config->power_min_clock, config->cpu_clock), high = config->cpu_clock;
    for (unsigned step = 0; step < SEARCH_STEPS && low < high; step++) {
        const double hertz = step ? (low + high) / 2 : high, scale = power_scale(config, hertz);
        const double watts =
            config->power_board + busy * config->power_core * scale +
            (governor->chip * scale + governor->memory) / share * hertz / fmax(governor->cycles, 1);
        *(watts <= config->power_limit ? &low : &high) = hertz;
    }
    return low;
}

void cpu_account_energy(const struct config *config, struct stats *stats)
{
    const double seconds = (double)stats->time / FS_PER_SECOND;
    const double hertz = stats->cycles ? (double)stats->cycles / seconds : config->cpu_clock;
    const double scale = power_scale(config, hertz);
    price(config, &stats->counters, &stats->cpu, stats->energy);
    for (enum component component = 0; component < COMPONENT_COUNT; component++)
        stats->energy[component] *= component == COMPONENT_hbm ? 1 : scale;
    stats->energy[COMPONENT_static] =
        config->power_board * seconds +
        config->power_core * scale * (double)stats->cpu.core_cycles / hertz;
}
