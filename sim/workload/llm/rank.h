/* One GPU playing commands: a compute stream, one for each axis, and the host that feeds them. */
#ifndef GPUSIM_WORKLOAD_LLM_RANK_H
#define GPUSIM_WORKLOAD_LLM_RANK_H

#include "workload/llm/program.h"

/* Where the compute stream's time went, in seconds. The rest is the bubble. */
struct llm_split {
    double compute_bound, memory_bound, exposed[LLM_AXES], straggling;
    double host, overlapped; /* parts of the first two */
};

struct llm_rank {
    struct llm_program *program;
    double now, host;  /* when the compute stream, and the host, can go on */
    double issue_time; /* what the host takes for each command */
    double slowdown;
    struct llm_stream {
        double free, last_start; /* it is busy from `now` until it is free */
        double sm_share, hbm_share;
    } streams[LLM_AXES];
    struct llm_split split;
};

void llm_rank_play(struct llm_rank *rank, const llm_pass *pass);

/* Holds the compute stream for a transfer that ends at `time`. */
void llm_rank_wait(struct llm_rank *rank, enum llm_axis axis, double time);

double llm_split_total(const struct llm_split *split);

#endif
