/* Runs the warps of one cluster in turns. Without clusters, each block counts as one. */
#ifndef GPUSIM_EXEC_CLUSTER_H
#define GPUSIM_EXEC_CLUSTER_H

#include "exec/warp.h"

/* Gives a block its place in the grid, from its place in the order of dispatch. */
void block_locate(struct block_state *block, const struct launch *launch, uint64_t index);

/* NULL if memory ran out. It can be begun again and again. */
struct cluster_state *cluster_create(const struct grid *grid);
void cluster_destroy(struct cluster_state *cluster, const struct grid *grid);
size_t cluster_bytes(const struct grid *grid);

void cluster_begin(struct cluster_state *cluster, struct runner *runner, uint64_t index);

enum cluster_end {
    CLUSTER_DONE,
    CLUSTER_BUSY,    /* it has had its turn, and has more to do */
    CLUSTER_POLLING, /* it loops until another cluster writes something, or it gives up */
    CLUSTER_STUCK,   /* only another cluster's write can move it, if anything can */
    CLUSTER_FAILED,
};

enum cluster_end cluster_run(struct cluster_state *cluster);

/* Faults if so much work, by this cluster or by several, is more than the limit allows. */
void cluster_check_limits(struct cluster_state *cluster, uint64_t instructions, uint64_t log_words);

/* Fails the launch, saying what the first warps of a stuck cluster wait for. */
void cluster_report_deadlock(struct cluster_state *cluster);

#endif
