/* A core's TLB, L1 and L2, and the way that an access takes through them to L3 and memory. */
#ifndef GPUSIM_CPU_CACHES_H
#define GPUSIM_CPU_CACHES_H

#include "cpu/calendar.h"
#include "cpu/uncore.h"

/* Shared and local memory live from here up. They are a core's own, and never leave its L2. */
#define SCRATCH_BASE (UINT64_C(1) << 55)

struct private_cache {
    struct timed_cache lines;
    uint64_t *entries; /* when each miss entry is free */
    unsigned entry_count;
    struct calendar bus; /* from the level below, in turns of a line each */
    uint64_t bus_width;
    struct instance prefetcher;
};

struct core_caches {
    struct uncore *uncore;
    struct timed_cache *l3;
    struct private_cache levels[L3];
    struct cache tlb;
    struct divisor page_lines;
    unsigned core;
    struct gpusim_access access; /* the one that is being served. The core keeps `warp` set */
};

bool caches_init(struct core_caches *caches, struct uncore *uncore, unsigned core);
void caches_free(struct core_caches *caches);

/* Fails if a policy has chosen a victim that is no way. */
bool caches_check(const struct core_caches *caches, struct error *err);

/* Looks a line up in `cycle`, and gives the cycle in which its data can be used. */
uint64_t caches_access(struct core_caches *caches, uint64_t line, bool write, uint64_t cycle,
                       uint32_t pc);

/* The same for a locked update, which cores make in turn. */
uint64_t caches_update(struct core_caches *caches, uint64_t line, uint64_t cycle, uint32_t pc);

#endif
