/* Splits a warp's addresses into a base and a lane pattern, and stores repeated patterns once. */
#ifndef GPUSIM_KERNEL_PATTERNS_H
#define GPUSIM_KERNEL_PATTERNS_H

#include "base/array.h"
#include "base/table.h"
#include "kernel/stream.h"

enum { MAX_PATTERNS = 4096 };

struct pattern {
    int64_t offsets[WARP_LANES];
};

/* Start it zeroed. */
struct pattern_book {
    ARRAY(struct pattern) patterns;
    struct table numbers;          /* a pattern's hash -> its number + 1 */
    uint64_t recent[MAX_PATTERNS]; /* hashes of patterns that were seen once */
};

/*
 * Finds the base and offsets of the lanes in `mask`, which is not empty. Returns the pattern's
 * number, or PATTERN_UNIQUE if it is not worth keeping.
 */
uint32_t pattern_book_enter(struct pattern_book *book, const uint64_t addresses[WARP_LANES],
                            uint32_t mask, uint64_t *base, struct pattern *pattern);

void pattern_book_free(struct pattern_book *book);

#endif
