/* Which partition, slice, channel, bank and row an address belongs to. */
#ifndef GPUSIM_GPU_ADDRESS_MAP_H
#define GPUSIM_GPU_ADDRESS_MAP_H

#include "base/spread.h"
#include "config/config.h"

enum { MAX_PARTITIONS = 16 };
enum { SALT_PARTITION = 2, SALT_SLICE, SALT_CHANNEL, SALT_BANK };

struct address_map {
    struct divisor partitions, page_lines, channels, piece_lines, row_lines, banks;
    struct divisor slices[MAX_PARTITIONS]; /* in each partition */
    uint32_t first_slice[MAX_PARTITIONS];
};

void address_map_init(struct address_map *map, const struct config *config);

/* The partition that owns the line. Others may hold a copy. */
static inline unsigned home_partition(const struct address_map *map, uint64_t line)
{
    if (map->partitions.count == 1)
        return 0;
    return spread(divide(line, map->page_lines).rank, map->partitions, SALT_PARTITION).index;
}

/* The slice that holds the line in this partition, and the line's rank in that slice. */
static inline struct spot slice_of(const struct address_map *map, unsigned partition, uint64_t line)
{
    struct spot spot = spread(line, map->slices[partition], SALT_SLICE);
    spot.index += map->first_slice[partition];
    return spot;
}

static inline unsigned home_slice(const struct address_map *map, uint64_t line)
{
    return slice_of(map, home_partition(map, line), line).index;
}

/* The line's channel, and its rank among that channel's lines. */
static inline struct spot channel_of(const struct address_map *map, uint64_t line)
{
    struct spot piece = divide(line, map->piece_lines);
    struct spot spot = spread(piece.rank, map->channels, SALT_CHANNEL);
    spot.rank = spot.rank * map->piece_lines.count + piece.index;
    return spot;
}

/* From that rank, its bank and, as the rank, its row. */
static inline struct spot bank_of(const struct address_map *map, uint64_t rank_in_channel)
{
    return spread(divide(rank_in_channel, map->row_lines).rank, map->banks, SALT_BANK);
}

#endif
