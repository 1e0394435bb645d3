/* Places blocks on SMs, a cluster at a time, where their resources allow and a policy says. */
#ifndef GPUSIM_GPU_DISPATCH_H
#define GPUSIM_GPU_DISPATCH_H

#include "gpu/chip.h"

struct dispatcher {
    struct sm_load {
        uint32_t blocks, warps, registers;
        uint64_t shared, carveout;
        bool is_held; /* by a collective */
    } * loads;
    unsigned held;
    sim_time interval, free_at;
    bool full; /* the next cluster did not fit, and no block has left since */

    /* Launched kernels. Each places all its blocks before the next places any. */
    uint8_t queue[MAX_JOBS];
    unsigned queued;

    /* What the policy sees. It is kept up to date, an SM at a time, for the kernel `placing`. */
    const struct config *config;
    const struct job *placing;
    bool *has_room;
    uint32_t *blocks, *warps;
    unsigned last_sm, with_room;
    struct instance policy;
};

bool dispatcher_init(struct dispatcher *dispatcher, const struct chip *chip);
void dispatcher_free(struct dispatcher *dispatcher);

void dispatcher_enqueue(struct dispatcher *dispatcher, unsigned job, sim_time now);
void dispatcher_release(struct dispatcher *dispatcher, struct job *job, unsigned sm, sim_time now);

/* Holds the emptiest SMs, or lets some go, until `count` are held. */
void dispatcher_hold(struct dispatcher *dispatcher, unsigned count, sim_time now);

/* Counts the next blocks of the kernel that is being placed as done, without running them. */
void dispatcher_skip(struct dispatcher *dispatcher, struct job *job, uint64_t blocks);

static inline sim_time dispatcher_next(const struct dispatcher *dispatcher)
{
    return dispatcher->queued && !dispatcher->full ? dispatcher->free_at : NEVER;
}

/* Tries to place the next cluster, at dispatcher_next. Fails if the policy is at fault. */
bool dispatcher_step(struct dispatcher *dispatcher, struct chip *chip, struct worker *worker,
                     struct outbox *outbox, struct error *err);

#endif
