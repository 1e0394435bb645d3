/* A kernel's malloc and free. The records lie outside the heap, where no kernel can spoil them. */
#include <stdlib.h>

#include "exec/memory.h"

/* Blocks are made of grains. The first grain is the grid's workspace. */
enum { GRAIN_BYTES = 16, FIRST_GRAIN = 1 };

struct heap_map {
    uint64_t grains, next; /* the latter is where a search starts */
    uint64_t *ends;        /* a bit for the last grain of each block; they lie after `used` */
    uint64_t used[];       /* a bit for each grain */
};

static struct heap_map *map_create(uint64_t grains)
{
    const size_t words = divide_up(grains, 64);
    struct heap_map *map = calloc(1, sizeof *map + 2 * words * sizeof *map->used);
    if (map)
        *map = (struct heap_map){grains, FIRST_GRAIN, map->used + words};
    return map;
}

static bool is_set(const uint64_t *bits, uint64_t grain)
{
    return bits[grain / 64] >> grain % 64 & 1;
}

/* The first grain from `at` whose bit is as wanted, or else `end`. */
static uint64_t find_bit(const uint64_t *bits, bool wanted, uint64_t at, uint64_t end)
{
    for (; at < end; at += 64 - at % 64) {
        const uint64_t matches = (wanted ? bits[at / 64] : ~bits[at / 64]) >> at % 64;
        if (matches)
            return min_u64(at + lowest_bit(matches), end);
    }
    return end;
}

/* The first of `count` free grains in a row, from `at` on; 0 if there are none. */
static uint64_t find_room(const struct heap_map *map, uint64_t at, uint64_t count)
{
    while ((at = find_bit(map->used, false, at, map->grains)) + count <= map->grains) {
        const uint64_t taken = find_bit(map->used, true, at, at + count);
        if (taken == at + count)
            return at;
        at = taken;
    }
    return 0;
}

uint64_t heap_allocate(struct memory *memory, uint64_t size)
{
    if (size > memory->heap.count) /* before there is a map, so that the heap may still grow */
        return 0;
    if (!memory->heap_map)
        memory->heap_map = map_create(memory->heap.count / GRAIN_BYTES);
    struct heap_map *map = memory->heap_map;
    if (!map)
        return 0;
    const uint64_t count = max_u64(divide_up(size, GRAIN_BYTES), 1);
    uint64_t first = find_room(map, map->next, count);
    first = first ? first : find_room(map, FIRST_GRAIN, count);
    if (!first)
        return 0;
    set_bits(map->used, first, count);
    set_bits(map->ends, first + count - 1, 1);
    map->next = first + count;
    return HEAP_ADDRESS + first * GRAIN_BYTES;
}

bool heap_release(struct memory *memory, uint64_t address)
{
    struct heap_map *map = memory->heap_map;
    const uint64_t first = (address - HEAP_ADDRESS) / GRAIN_BYTES;
    if (!map || address % GRAIN_BYTES || first >= map->grains || !is_set(map->used, first))
        return address == 0;
    if (is_set(map->used, first - 1) && !is_set(map->ends, first - 1)) /* it is inside a block */
        return false;
    const uint64_t last = find_bit(map->ends, true, first, map->grains);
    for (uint64_t grain = first; grain <= last; grain++)
        map->used[grain / 64] &= ~bit(grain % 64);
    map->ends[last / 64] &= ~bit(last % 64);
    map->next = min_u64(map->next, first);
    return true;
}
