/*
 * A block source that stands between the SMs and a kernel's own. It knows where each warp is, so
 * that the sampler can look ahead of it, and it leaves out the trips that the sampler tells it to.
 */
#ifndef GPUSIM_GPU_SAMPLING_TRACKER_H
#define GPUSIM_GPU_SAMPLING_TRACKER_H

#include "kernel/loops.h"

enum { LEVELS = 3 }; /* of nested loops */

enum { COUNTED_LOOPS = 6 };

struct tracker {
    struct block_source source; /* first, so that the two convert */
    struct block_source *inner;
    const struct kernel *kernel;
};

struct tracked_warp {
    struct cursor cursor;
    struct cursor *inner;
    struct step step;           /* the latest; no ops once the stream has ended */
    uint32_t accesses;          /* that have been taken from it */
    uint64_t ops;               /* in all its steps */
    uint64_t ops_marks[LEVELS]; /* for the sampler's own use */
    struct loop_count {
        uint32_t head, trips; /* that it has begun, ever; 0 if this place is free */
    } counts[COUNTED_LOOPS];

    /* Trips to leave out when the next of their loop begins, by that loop's depth. */
    struct order {
        uint64_t trips;
        uint32_t head;
    } orders[LEVELS];
    unsigned multiple; /* see struct walker */
    const struct tracker *tracker;
};

struct tracked_block {
    struct block block;
    struct block *inner;
    void (*close)(struct block *inner); /* a block may outlive its source, after an error */
    uint64_t index;
    struct tracked_warp warps[];
};

/* Takes the place of the kernel's source, which then frees it. NULL if memory ran out. */
struct tracker *tracker_install(struct kernel *kernel);

/* How often the warp has gone back round a loop, skips aside. 0 if that is not known. */
uint64_t tracker_trips(const struct tracked_warp *warp, struct loop loop);

/*
 * Starts a walker on a copy of the warp's stream, from its next step. End it with tracker_end_walk
 * if this succeeds.
 */
bool tracker_begin_walk(const struct tracked_warp *warp, struct walker *walker, struct error *err);
bool tracker_end_walk(struct walker *walker);

#endif
