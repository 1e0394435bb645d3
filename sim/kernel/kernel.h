/* A kernel launch: its shape, its resources, its ops, and where its warp streams come from. */
#ifndef GPUSIM_KERNEL_KERNEL_H
#define GPUSIM_KERNEL_KERNEL_H

#include <stddef.h>

#include "kernel/stream.h"

enum {
    KERNEL_NAME = 8192,
    MAX_OPS = 1 << 20,
    MAX_BLOCKS = 1 << 26, /* that have a stream; the grid may be larger */
    MAX_BLOCK_THREADS = MAX_BLOCK_WARPS * WARP_LANES,
    MAX_CLUSTER_BLOCKS = 16,
    MAX_REGISTERS = 255,
};

struct launch {
    uint32_t grid[3], block[3], cluster[3];
    uint32_t registers;    /* for each thread */
    uint32_t shared_bytes; /* for each block */
};

/* What a workload counts as useful, which may be less than what its kernel moves and computes. */
struct work {
    double bytes, flops, operations;
    bool is_known;
};

struct kernel {
    char *name;
    /* What its ops' lines count in: a file's name, and its text. Either may be NULL. */
    char *source_name, *source_text;
    struct work work;
    struct launch launch;
    struct op *ops;
    uint32_t op_count;
    uint64_t block_count; /* in dispatch order, with the blocks of a cluster together */
    struct block_source *blocks;
};

static inline uint64_t volume(const uint32_t shape[3])
{
    return (uint64_t)shape[0] * shape[1] * shape[2];
}

static inline unsigned launch_warps(const struct launch *launch)
{
    return (unsigned)((volume(launch->block) + WARP_LANES - 1) / WARP_LANES);
}

/* Checks the launch against CUDA's limits, which hold on every GPU. */
bool launch_check(const struct launch *launch, struct error *err);

/* The x, y and z of the block with this linear index. */
void launch_block_position(const struct launch *launch, uint64_t id, uint32_t position[3]);

/* As "8,1,1". */
struct shape_text {
    char text[36];
};

struct shape_text shape_text(const uint32_t shape[3]);

void kernel_free(struct kernel *kernel);

/* The function's own name from a mangled one, without namespaces and arguments. */
struct short_name {
    char text[48];
};

struct short_name kernel_short_name(const char *name);
bool kernel_has_plain_name(const char *name, const char *plain);

#endif
