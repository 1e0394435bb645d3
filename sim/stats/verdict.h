/* Says what bounds a kernel or a run, and why, from its metrics. */
#ifndef GPUSIM_STATS_VERDICT_H
#define GPUSIM_STATS_VERDICT_H

#include "stats/metrics.h"

struct verdict {
    const char *bound; /* compute, memory, latency or launch */
    char text[512];
};

struct verdict verdict_of(const struct subject *subject);

/* A resource's use against its peak, over the whole chip and the time after launch. */
struct resource_use {
    const char *name, *bound;
    double share;
};

enum { RESOURCE_COUNT = 14 };

/* Fills `uses`, busiest first. */
void rank_resources(const struct subject *subject, struct resource_use uses[RESOURCE_COUNT]);

/* Fills `order` with the warp states, from most warp-cycles to fewest. */
void rank_states(const struct stats *stats, enum warp_state order[STATE_COUNT]);

extern const char *const occupancy_limit_nouns[LIMIT_COUNT];

#endif
