#include "kernel/patterns.h"

#include <stdlib.h>
#include <string.h>

#include "base/bits.h"
#include "base/hash.h"

/* Whether the active lanes' addresses are `stride` apart from each lane to the next. */
static bool find_stride(const uint64_t *addresses, uint32_t mask, uint64_t *stride)
{
    unsigned first = lowest_bit(mask);
    uint32_t rest = mask & (mask - 1);
    *stride = 0;
    if (rest) {
        unsigned second = lowest_bit(rest);
        *stride =
            (uint64_t)((int64_t)(addresses[second] - addresses[first]) / (int)(second - first));
    }
    for (; rest; rest &= rest - 1) {
        unsigned lane = lowest_bit(rest);
        if (addresses[lane] != addresses[first] + (lane - first) * *stride)
            return false;
    }
    return true;
}

uint32_t pattern_book_enter(struct pattern_book *book, const uint64_t addresses[WARP_LANES],
                            uint32_t mask, uint64_t *base, struct pattern *pattern)
{
    /* A strided pattern is filled in for idle lanes too, so that every mask shares it. */
    unsigned first = lowest_bit(mask);
    uint64_t stride, hash = 0;
    bool strided = find_stride(addresses, mask, &stride);
    *base = addresses[first] - (strided ? first * stride : 0);
    for (unsigned lane = 0; lane < WARP_LANES; lane++) {
        uint64_t scattered = mask >> lane & 1 ? addresses[lane] - *base : 0;
        uint64_t offset = strided ? lane * stride : scattered;
        pattern->offsets[lane] = (int64_t)offset;
        hash = rotate_right(hash + offset, 13) * 5;
    }
    hash = hash_u64(hash + 1);

    uint64_t known = table_get(&book->numbers, hash);
    if (known) {
        bool same = memcmp(&book->patterns.items[known - 1], pattern, sizeof *pattern) == 0;
        return same ? (uint32_t)known - 1 : PATTERN_UNIQUE;
    }
    /* Waiting for a second sighting keeps random addresses from filling the book. */
    uint64_t *recent = &book->recent[hash % COUNT_OF(book->recent)];
    bool repeats = *recent == hash;
    *recent = hash;
    if (!repeats || book->patterns.count == MAX_PATTERNS || !array_reserve(&book->patterns, 1))
        return PATTERN_UNIQUE;
    uint64_t *number = table_put(&book->numbers, hash);
    if (!number)
        return PATTERN_UNIQUE;
    book->patterns.items[book->patterns.count++] = *pattern;
    *number = book->patterns.count;
    return (uint32_t)*number - 1;
}

void pattern_book_free(struct pattern_book *book)
{
    free(book->patterns.items);
    table_free(&book->numbers);
}
