/* What a CPU's cores share: the clock, L3 and memory. */
#ifndef GPUSIM_CPU_UNCORE_H
#define GPUSIM_CPU_UNCORE_H

#include "cpu/ddr.h"
#include "cpu/timed_cache.h"

enum { OWNED_LINES = 1 << 14 };

struct uncore {
    const struct config *config;
    struct clock clock; /* the cores' */
    struct policy policies[LEVELS], prefetchers[L3];
    uint64_t l2_cycles, l3_cycles, walk_cycles;
    struct timed_cache *l3; /* one for each group */
    struct ddr ddr;
    struct cpu_counters *counters;
    uint64_t *plugin_counters;
    struct owned_line { /* that an atomic last updated */
        uint64_t line, free_at;
        unsigned core;
    } owners[OWNED_LINES];
};

/* Looks up the config's policies, which is all that checking it needs. */
bool uncore_choose(struct uncore *uncore, const struct config *config, bool *in_order,
                   struct error *err);
bool uncore_init(struct uncore *uncore, const struct config *config, struct error *err);
void uncore_free(struct uncore *uncore);
void uncore_set_clock(struct uncore *uncore, uint64_t cycle, double hertz);

/* The host wrote these bytes, so the last of them are in the first core's L3. */
void uncore_warm(struct uncore *uncore, uint64_t address, uint64_t bytes);

#endif
