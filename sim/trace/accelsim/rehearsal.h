/*
 * A trace does not say whether a test of an mbarrier succeeded, nor all that completes one. So the
 * importer plays a kernel's waits through, without time, and keeps them only if they all end.
 */
#ifndef GPUSIM_TRACE_ACCELSIM_REHEARSAL_H
#define GPUSIM_TRACE_ACCELSIM_REHEARSAL_H

#include "trace/recorder.h"

/* One execution of an op that waits, or that ends a wait. */
struct cue {
    uint64_t place; /* its block's id; later, its cluster and its rank there */
    uint32_t number, op;
    uint32_t address, value;
    uint32_t mask; /* the lanes, or a copy's multicast */
    uint8_t warp;
};

/* Start it zeroed. */
struct rehearsal {
    ARRAY(struct cue) cues;
};

/* Keeps the execution if it matters. False if memory ran out. */
bool rehearsal_note(struct rehearsal *rehearsal, uint64_t block, unsigned warp, const struct op *op,
                    const struct execution *execution);

/* Whether every warp gets to its end. Running out of memory counts as no. */
bool rehearsal_succeeds(struct rehearsal *rehearsal, const struct launch *launch,
                        const struct op *ops);

#endif
