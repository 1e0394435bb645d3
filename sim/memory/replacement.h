/* A replacement policy chooses which line of a full set to evict. */
#ifndef GPUSIM_MEMORY_REPLACEMENT_H
#define GPUSIM_MEMORY_REPLACEMENT_H

#include "config/config.h"

struct cache_set {
    uint32_t *ranks; /* one for each way; set to `now` on insertion, and then the policy's own */
    uint32_t ways;
    uint32_t now; /* counts the cache's accesses, and wraps around */
};

struct replacement {
    const char *name, *help;
    void (*hit)(const struct cache_set *set, unsigned way); /* may be NULL */
    unsigned (*victim)(const struct cache_set *set);
};

extern const struct replacement replace_lru, replace_fifo, replace_random;

enum { REPLACEMENT_COUNT = 3 };
extern const struct replacement *const replacements[REPLACEMENT_COUNT];

/* The policy that a config key names, or NULL. */
const struct replacement *replacement_choose(const struct config *config, enum param_id key,
                                             struct error *err);

/* The way whose rank is furthest behind `now`. */
unsigned oldest_way(const struct cache_set *set);

#endif
