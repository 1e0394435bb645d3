/* What the parts of a run on several devices share. */
#ifndef GPUSIM_RUN_CLUSTER_STATE_H
#define GPUSIM_RUN_CLUSTER_STATE_H

#include "cluster/fabric.h"
#include "cluster/order.h"
#include "run/cluster_run.h"

/* Devices that have the same commands at the same times. One simulated GPU stands for them all. */
struct cohort {
    struct cluster_run *run;
    ARRAY(uint32_t) devices; /* the first leads */
    double slowdown;         /* its GPU's own time passes this many times slower than the run's */

    struct gpu *gpu;           /* NULL if they only communicate */
    ARRAY(uint32_t) submitted; /* the leader's commands, by the GPU's numbers for them */
    size_t unfinished;
    sim_time origin; /* the GPU's own time when this round began */
    sim_time time;   /* of the run, up to which it has been simulated */
    uint32_t held_sms;
    bool overlaps; /* a kernel could run while they communicate */
    double instructions, skipped, doubt;
};

struct device_state {
    ARRAY(uint32_t) commands;
    struct cohort *cohort; /* NULL if the trace does not use it */
};

struct command_state {
    uint32_t position;         /* among its device's */
    sim_time turn, start, end; /* a rank waits for the others between the first two */
    bool is_submitted;
    const char *name; /* of a kernel, in the result */
};

struct cluster_run {
    struct trace *trace;
    const struct config *config;
    const struct progress *progress;
    struct result *result;
    const struct capture_request *capture;
    bool measuring;           /* not warming up */
    struct launch_rows *rows; /* NULL unless it is a program's, whose commands come one by one */
    struct engine_options options;

    struct device_state *devices;
    uint32_t device_count; /* 1 more than the highest */
    struct cohort *cohorts;
    uint32_t cohort_count;
    struct command_state *commands;
    size_t command_capacity;

    /* Of one round. */
    struct order order;
    struct fabric *fabric;
    struct collective_method *methods; /* by meeting; no channels until a rank arrives */
    ARRAY(uint32_t) arriving;          /* ranks that wait for their SMs */
    ARRAY(uint32_t) ending;            /* commands that a GPU has finished ahead of `now` */
    sim_time now;
    bool out_of_memory;
};

/* run/cohorts.c */
bool cohorts_create(struct cluster_run *run, const struct engine_options *options,
                    struct error *err);
bool cohorts_add_command(struct cluster_run *run, uint32_t number, struct error *err);
void cohorts_free(struct cluster_run *run);
bool cohort_submit(struct cohort *cohort, uint32_t command, struct error *err);
bool cohort_advance(struct cohort *cohort, sim_time until, struct error *err);

/* Tells the GPU what communication takes from it now, and the fabric what kernels leave to it. */
bool cohort_share(struct cohort *cohort, struct error *err);

/* run/cluster_figures.c */
void figures_add_collective(struct result *result, const struct command *command, uint32_t ranks,
                            struct collective_method method, sim_time time);
bool figures_add_link(struct result *result, enum link_kind kind, const char *place, uint64_t count,
                      double bytes, bool is_slowed);
void figures_add_hbm(struct result *result, double bytes);
void figures_add_rest(struct result *result, const struct stats *busy, uint32_t gpus);
bool figures_of_round(struct cluster_run *run, struct error *err);

/* run/collective_run.c: for a trace of nothing but collectives in a row, of evenly spread GPUs. */
bool collectives_are_alone(const struct trace *trace, const struct config *config,
                           struct group *group);
bool collectives_run(const struct trace *trace, const struct group *group, struct result *result,
                     struct error *err);

static inline bool is_within_time_limit(double femtoseconds, struct error *err)
{
    return femtoseconds <= 3600 * FS_PER_SECOND ||
           fail(err, "the run is longer than the limit of one simulated hour");
}

static inline bool link_is_slowed(const struct config *config, enum link_kind kind, uint32_t device)
{
    return !link_belongs_to_node(kind) && device == config->straggler_rank &&
           config->straggler_link_slowdown > 1;
}

static inline struct collective_call call_of(const struct trace *trace, const struct command *rank)
{
    return (struct collective_call){rank->collective,
                                    trace->communicators.items[rank->target].algorithm, rank->bytes,
                                    rank->peer};
}

#endif
