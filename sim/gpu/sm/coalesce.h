/* Turns a warp's lane addresses into the lines and sectors that they touch, and the bank passes. */
#ifndef GPUSIM_GPU_SM_COALESCE_H
#define GPUSIM_GPU_SM_COALESCE_H

#include "config/config.h"
#include "kernel/stream.h"

struct line_touch {
    int64_t line; /* counted from the line that holds the access's base */
    uint8_t sectors, full;
    uint8_t depth; /* for an atomic, the most lanes that share a word */
};

/*
 * A thread's local memory is interleaved with its neighbours' word by word, so a wide local
 * access touches the same sectors in `repeats` consecutive lines.
 */
struct footprint {
    uint16_t passes, conflicts;
    uint16_t sectors, bytes; /* in all */
    uint8_t line_count, repeats;
    struct line_touch lines[WARP_LANES];
};

/* Remembers footprints, since most accesses repeat a pattern. Each host thread has its own. */
struct footprint_memo *footprint_memo_create(void);

/* `launch` is any number that tells kernels apart. The result lasts until the next call. */
const struct footprint *footprint_of(struct footprint_memo *memo, const struct config *config,
                                     uint64_t launch, const struct op *op, uint32_t mask,
                                     const struct access *access);

#endif
