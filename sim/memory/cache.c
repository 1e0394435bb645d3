#include "memory/cache.h"

#include <stdlib.h>
#include <string.h>

#include "base/bits.h"

enum { PRINTS_PER_WORD = 8, SALT_SET = 1 };

#define EACH_BYTE UINT64_C(0x0101010101010101)

static void set_shape(struct cache *cache, uint64_t lines)
{
    cache->ways = (uint32_t)min_u64(cache->most_ways, max_u64(lines, 1));
    cache->stride = (uint32_t)round_up(cache->most_ways, PRINTS_PER_WORD);
    cache->sets = divisor_of((uint32_t)max_u64(lines / cache->ways, 1));
}

bool cache_init(struct cache *cache, uint64_t lines, unsigned ways,
                const struct replacement *policy)
{
    *cache = (struct cache){.most_ways = ways, .policy = policy};
    set_shape(cache, lines);
    size_t slots = (size_t)cache->sets.count * cache->stride;
    cache->prints = calloc(slots, sizeof *cache->prints);
    cache->ranks = malloc(slots * sizeof *cache->ranks);
    cache->lines = malloc(slots * sizeof *cache->lines);
    return cache->prints && cache->ranks && cache->lines;
}

void cache_free(struct cache *cache)
{
    free(cache->prints);
    free(cache->ranks);
    free(cache->lines);
}

void cache_reset(struct cache *cache, uint64_t lines)
{
    if (cache->time)
        memset(cache->prints, 0, (size_t)cache->sets.count * cache->stride);
    cache->time = 0;
    set_shape(cache, lines);
}

/* Of the eight prints from `at`, those equal to `print`, each marked by its byte's top bit. */
static uint64_t matching_prints(const uint8_t *at, uint8_t print)
{
    const uint64_t low_seven = 0x7f * EACH_BYTE;
    uint64_t word;
    memcpy(&word, at, sizeof word);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    word = __builtin_bswap64(word);
#endif
    word ^= print * EACH_BYTE;
    return ~(((word & low_seven) + low_seven) | word | low_seven);
}

struct cache_place cache_find(const struct cache *cache, uint64_t tag, uint64_t rank)
{
    struct cache_place place = {.tag = tag};
    place.first = spread(rank, cache->sets, SALT_SET).index * cache->stride;
    place.print = (uint8_t)(hash_below(tag * HASH_STEP, UINT8_MAX) + 1);
    for (uint32_t at = place.first; at < place.first + cache->ways; at += PRINTS_PER_WORD) {
        for (uint64_t rest = matching_prints(&cache->prints[at], place.print); rest;
             rest &= rest - 1) {
            struct cache_line *line = &cache->lines[at + lowest_bit(rest) / 8];
            if (line->tag == tag) {
                place.line = line;
                return place;
            }
        }
    }
    return place;
}

static struct cache_set view_set(struct cache *cache, const struct cache_place *place)
{
    return (struct cache_set){&cache->ranks[place->first], cache->ways, (uint32_t)++cache->time};
}

void cache_touch(struct cache *cache, const struct cache_place *place)
{
    struct cache_set set = view_set(cache, place);
    if (cache->policy->hit)
        cache->policy->hit(&set, (unsigned)(place->line - &cache->lines[place->first]));
}

void cache_insert(struct cache *cache, struct cache_place *place, struct cache_line *evicted)
{
    /* Ways fill in order and never empty, so the last one tells whether the set is full. */
    struct cache_set set = view_set(cache, place);
    uint8_t *prints = &cache->prints[place->first];
    bool full = prints[cache->ways - 1] != 0;
    unsigned way = full ? cache->policy->victim(&set) : (unsigned)strlen((const char *)prints);

    place->line = &cache->lines[place->first + way];
    *evicted = full ? *place->line : (struct cache_line){0};
    *place->line = (struct cache_line){.tag = place->tag};
    prints[way] = place->print;
    set.ranks[way] = set.now;
}
