/* Spreads consecutive numbers evenly over any count of slices, channels, banks or sets. */
#ifndef GPUSIM_BASE_SPREAD_H
#define GPUSIM_BASE_SPREAD_H

#include "base/hash.h"

/* A count with its reciprocal, because dividing by it is on the hot path. */
struct divisor {
    uint64_t reciprocal;
    uint32_t count;
};

enum salt { SALT_SET = 1, SALT_PARTITION, SALT_SLICE, SALT_CHANNEL, SALT_BANK };

struct spot {
    uint64_t rank;  /* position among the numbers that share this index */
    uint32_t index; /* below the count */
};

static inline struct divisor divisor_of(uint32_t count)
{
    return (struct divisor){UINT64_MAX / count, count};
}

/* Quotient and remainder. */
static inline struct spot divide(uint64_t number, struct divisor by)
{
    __extension__ typedef unsigned __int128 wide;
    uint64_t quotient = (uint64_t)(((wide)number * by.reciprocal) >> 64);
    uint64_t rest = number - quotient * by.count;
    uint64_t short_by = rest >= by.count; /* the reciprocal is rounded down */
    return (struct spot){quotient + short_by, (uint32_t)(rest - short_by * by.count)};
}

/*
 * Each aligned group of `count` numbers covers every index once, so a dense range is perfectly
 * even. Each group is rotated by its own hash, so no stride can camp on one index. Levels that
 * spread the same address use different salts, or their choices would be correlated.
 */
static inline struct spot spread(uint64_t number, struct divisor over, enum salt salt)
{
    struct spot spot = divide(number, over);
    uint64_t mixed = (spot.rank + salt * HASH_STEP) * HASH_STEP;
    spot.index += hash_below((mixed ^ mixed >> 29) * HASH_STEP, over.count);
    spot.index -= spot.index >= over.count ? over.count : 0;
    return spot;
}

#endif
