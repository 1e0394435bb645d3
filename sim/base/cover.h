/* Measures the time that overlapping intervals cover, counting each moment once. */
#ifndef GPUSIM_BASE_COVER_H
#define GPUSIM_BASE_COVER_H

#include <stdbool.h>

#include "base/bits.h"

/* Intervals must begin in time order. An end may be reported ahead of its time. */
struct cover {
    uint64_t counted_to;
    uint32_t open;
};

static inline void cover_begin(struct cover *cover, uint64_t start)
{
    if (cover->open++ == 0)
        cover->counted_to = max_u64(cover->counted_to, start);
}

/* Returns the newly covered time. */
static inline uint64_t cover_end(struct cover *cover, uint64_t end)
{
    uint64_t before = cover->counted_to;
    cover->open--;
    cover->counted_to = max_u64(before, end);
    return cover->counted_to - before;
}

static inline bool cover_includes(const struct cover *cover, uint64_t now)
{
    return (cover->open > 0) | (cover->counted_to > now);
}

#endif
