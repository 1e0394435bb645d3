/* The tags of a sectored, set-associative cache. Timing belongs to its owner. */
#ifndef GPUSIM_MEMORY_CACHE_H
#define GPUSIM_MEMORY_CACHE_H

#include <stdbool.h>

#include "base/spread.h"
#include "memory/replacement.h"

struct cache_line {
    uint64_t tag;         /* the line's address over its size */
    uint16_t miss;        /* the miss that is filling it, plus 1 */
    uint8_t valid, dirty; /* sector masks */
    bool copied;          /* another cache may hold a copy */
};

struct cache {
    /*
     * One hashed byte for each line, 0 if it is empty. A search compares eight at once, and
     * reads a line only to confirm a match.
     */
    uint8_t *prints;
    uint32_t *ranks;
    struct cache_line *lines;
    struct divisor sets;
    uint32_t ways, stride; /* the stride is the ways, rounded up to 8 */
    uint32_t most_ways;
    uint64_t time; /* counts accesses */
    const struct replacement *policy;
};

/* Where a line is, or would go. */
struct cache_place {
    struct cache_line *line; /* NULL if it is absent */
    uint64_t tag;
    uint32_t first; /* index of the set's first way */
    uint8_t print;
};

bool cache_init(struct cache *cache, uint64_t lines, unsigned ways,
                const struct replacement *policy);
void cache_free(struct cache *cache);

/* Empties the cache and gives it room for `lines`, which is at most what it started with. */
void cache_reset(struct cache *cache, uint64_t lines);

/* `rank` numbers the lines that can come to this cache densely, and chooses the set. */
struct cache_place cache_find(const struct cache *cache, uint64_t tag, uint64_t rank);

void cache_touch(struct cache *cache, const struct cache_place *place);

/* Makes room for an absent line, with no sector valid. `evicted` is zeroed if a way was free. */
void cache_insert(struct cache *cache, struct cache_place *place, struct cache_line *evicted);

#endif
