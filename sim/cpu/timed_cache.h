/* A CPU's cache. Tags change in program order, and each line remembers when its data comes. */
#ifndef GPUSIM_CPU_TIMED_CACHE_H
#define GPUSIM_CPU_TIMED_CACHE_H

#include <stdlib.h>

#include "memory/cache.h"
#include "stats/stats.h"

enum { L1, L2, L3, LEVELS };

struct timed_cache {
    struct cache tags;
    uint64_t *filled; /* a cycle for each line */
};

static inline struct gpusim_context cache_context(unsigned level, unsigned index)
{
    return (struct gpusim_context){.index = index, .level = level + 1, .line_bytes = CPU_LINE};
}

static inline bool timed_cache_init(struct timed_cache *cache, uint64_t bytes, unsigned ways,
                                    const struct policy *policy, struct gpusim_context where)
{
    const bool ok = cache_init(&cache->tags, max_u64(bytes / CPU_LINE, 1), ways, policy, where);
    cache->filled = calloc((size_t)cache->tags.sets.count * ways, sizeof *cache->filled);
    return ok && cache->filled;
}

static inline void timed_cache_free(struct timed_cache *cache)
{
    cache_free(&cache->tags);
    free(cache->filled);
}

/*
 * L1's sets follow the address, so long strides collide. Below it, pages lie anywhere in physical
 * memory, and only a line's place in its page is kept.
 */
static inline struct cache_place find_in_l1(const struct timed_cache *cache, uint64_t line)
{
    return cache_find(&cache->tags, line, divide(line, cache->tags.sets).index);
}

static inline struct cache_place find_below_l1(const struct timed_cache *cache, uint64_t line)
{
    enum { PAGE_LINES = 4096 / CPU_LINE };
    const struct divisor sets = cache->tags.sets;
    const uint64_t offset = sets.count % PAGE_LINES ? 0 : PAGE_LINES - 1;
    return cache_find(&cache->tags, line,
                      (cache_set_of(line & ~offset, sets) & ~offset) | (line & offset));
}

static inline uint64_t *filled_at(const struct timed_cache *cache, const struct cache_place *place)
{
    return &cache->filled[place->line - cache->tags.lines];
}

/* True if the line that made room, `victim`, was dirty. */
static inline bool timed_cache_insert(struct timed_cache *cache, struct cache_place *place,
                                      uint64_t cycle, uint64_t *victim)
{
    struct cache_line evicted;
    cache_insert(&cache->tags, place, &evicted);
    *filled_at(cache, place) = cycle;
    *victim = evicted.tag;
    return evicted.dirty;
}

#endif
