/*
 * GPUs joined by links: what a collective is, and what one costs when it has the links to itself.
 * Device d is GPU d % node.gpus of node d / node.gpus. fabric.h runs several collectives at once.
 */
#ifndef GPUSIM_CLUSTER_CLUSTER_H
#define GPUSIM_CLUSTER_CLUSTER_H

#include "config/config.h"
#include "kernel/command.h"

#define MAX_COLLECTIVE_BYTES (UINT64_C(1) << 44)

/*
 * ALGO_DIRECT is the all-reduce that inference servers use in NCCL's place, inside one node.
 * ALGO_PAT is NCCL's parallel aggregated trees. Traces store these numbers.
 */
enum algorithm { ALGO_AUTO, ALGO_RING, ALGO_TREE, ALGO_NVLS, ALGO_DIRECT, ALGO_PAT, ALGO_COUNT };
enum protocol { PROTOCOL_LL, PROTOCOL_LL128, PROTOCOL_SIMPLE, PROTOCOL_COUNT };

/* A node has one host link, and one uplink to the rest of the network. A GPU has the others. */
enum link_kind { LINK_NVLINK, LINK_PCIE, LINK_NETWORK, LINK_HOST, LINK_UPLINK, LINK_KINDS };

static inline bool link_belongs_to_node(enum link_kind kind)
{
    return kind == LINK_HOST || kind == LINK_UPLINK;
}

extern const char *const collective_names[COLLECTIVE_COUNT];
extern const char *const algorithm_names[ALGO_COUNT];
extern const char *const protocol_names[PROTOCOL_COUNT];
extern const char *const link_names[LINK_KINDS];

/*
 * As in nccl-tests, `bytes` is the whole gathered buffer for all-gather and reduce-scatter, and one
 * rank's buffer for the rest. In send_recv, each rank sends to the next and the last to the first.
 */
struct collective_call {
    enum collective collective;
    enum algorithm algorithm;
    uint64_t bytes;
    uint32_t root; /* of a broadcast: a rank, which is a place in the group */
};

/* How a collective runs. A channel is a thread block, and holds an SM on every rank. */
struct collective_method {
    enum algorithm algorithm;
    enum protocol protocol;
    uint32_t channels;
};

/*
 * `count` GPUs, `stride` apart. The job's `gpus` GPUs are all in such groups, which all do the same
 * at once. If `nodes` is not 0, there is only one group, spread evenly over so many nodes.
 * Otherwise the job fills nodes in order.
 */
struct group {
    uint32_t count, stride, gpus, nodes;
};

/* The payload of one kind of link, one way. A node's link counts all of the node's. */
struct link_load {
    double bytes;        /* the mean */
    double slowed, most; /* of a straggler's slowed link, and of the busiest other one */
};

/* The time is the slowest group's. The rest is for one GPU, as a mean over the group. */
struct collective_cost {
    sim_time time;
    struct collective_method method;
    struct link_load links[LINK_KINDS], links_in[LINK_KINDS];
    double hbm_bytes, joules; /* the energy is the links' alone */
};

/* Checks the names among the interconnect's keys, and that the config has so many GPUs. */
bool cluster_check(const struct config *config, uint64_t gpus, struct error *err);

/* True if no file describes the links, so that they are the defaults whatever the GPU. */
bool cluster_links_are_default(const struct config *config);

/* Checks that `gpus` spread evenly over `nodes`. With 0 nodes, they fill nodes in order. */
bool cluster_spread(const struct config *config, uint64_t gpus, uint64_t nodes, struct group *group,
                    struct error *err);

/* The GPUs in each node but the last, of a group that cluster_spread made. */
static inline uint32_t group_node_gpus(const struct config *config, const struct group *group)
{
    return group->nodes ? group->count / group->nodes : config->node_gpus;
}

/* How the call would run among these devices. Fails if its algorithm cannot. */
bool cluster_method(const struct config *config, const struct collective_call *call,
                    const uint32_t *devices, uint32_t count, struct collective_method *method,
                    struct error *err);

/* Simulates one node and a few chunks where the rest are alike, so any size is quick. */
bool cluster_collective(const struct config *config, const struct collective_call *call,
                        const struct group *group, struct collective_cost *cost, struct error *err);

/* Each of the job's `gpus` GPUs sends `bytes` to the one that is `distance` further on. */
bool cluster_send_cost(const struct config *config, uint64_t bytes, uint32_t distance,
                       uint32_t gpus, struct collective_cost *cost, struct error *err);

/*
 * Pushes values through the schedule that the call would be timed with, in place. Rank r is
 * devices[r], and has buffers[r] of `elements` values. All-gather reads, and reduce-scatter leaves,
 * the r-th of `count` equal parts. Those two and all-to-all need `count` to divide `elements`.
 */
bool cluster_compute(const struct config *config, const struct collective_call *call,
                     const uint32_t *devices, uint32_t count, double *const *buffers,
                     size_t elements, struct error *err);

/* Fails if the time is beyond what a sim_time holds. */
bool cluster_time_fits(double femtoseconds, struct error *err);

/* nccl-tests' bus bandwidth is this times its algorithm bandwidth, which is bytes over time. */
double bus_factor(enum collective collective, uint32_t ranks);

/* A link's peak rate each way, in bytes a second. */
double link_bandwidth(const struct config *config, enum link_kind kind);

/* How many times longer a device's kernels take than the others'. */
static inline double cluster_slowdown(const struct config *config, uint32_t device)
{
    return device == config->straggler_rank ? config->straggler_gpu_slowdown : 1;
}

#endif
