/* Deals a kernel's tasks to the cores, and advances those together. */
#ifndef GPUSIM_CPU_DISPATCH_H
#define GPUSIM_CPU_DISPATCH_H

#include "cpu/sampler.h"

struct seat {
    struct member *member; /* NULL until the core is first needed */
    uint64_t next, end;    /* the tasks that it has yet to begin */
    uint64_t wakes;        /* the cycle of its next turn; NEVER while it has nothing to do */
    bool is_busy;
};

struct socket {
    struct uncore uncore;
    enum predictor_kind predictor;
    struct seat *seats;
    uint64_t now; /* a cycle */
    struct progress progress;
    double planned, done; /* warp instructions, for showing progress */
};

struct dispatched {
    struct reading length;
    sim_time launch_time;
    bool was_stopped; /* by the sampler */
};

bool cpu_check_time(sim_time time, struct error *err);

bool dispatch_kernel(struct socket *socket, struct cpu_team *team, struct cpu_sampler *sampler,
                     struct dispatched *out);

#endif
