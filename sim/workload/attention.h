/* What the set-ups of attention and of its backward pass share. */
#ifndef GPUSIM_WORKLOAD_ATTENTION_H
#define GPUSIM_WORKLOAD_ATTENTION_H

#include "workload/operators.h"

enum { THREADS = 128, MAX_GRID_SIDE = 65535 };

#define ATTENTION_HEAD_KEYS                                                                    \
    COUNT_KEY("heads", "8", 1, 1024, "Query heads."),                                          \
        COUNT_KEY("kv_heads", NULL, 1, 1024,                                                   \
                  "Heads of K and V, each shared by a group of query heads. Default: heads."), \
        COUNT_KEY("head_dim", "64", 8, 256, "Elements in each head; a multiple of 8."),        \
        COUNT_KEY("causal", "1", 0, 1, "1 if a query sees no later key."),                     \
        COUNT_KEY("window", "0", 0, 1 << 30,                                                   \
                  "A query sees only keys fewer than this many positions away; 0 for all.")
#define ATTENTION_KERNEL_KEY                             \
    CHOICE_KEY("kernel", "auto", "auto plain mma wgmma", \
               "auto takes the last of these that suits the problem and the GPU.")

/* `struct Problem` of workloads/attention.cuh, which says what the fields mean. */
struct attention_arguments {
    uint64_t q, k, v, out, pages, partial, totals;
    uint32_t batch, seq, heads, kv_heads, head_dim, queries, behind, ahead;
    uint32_t page, pages_each, splits, split_keys, type, kv_type;
    float scale;
    uint32_t padding;
};

struct attention {
    struct setup *setup;
    struct attention_arguments p;
    enum number_type type, kv_type;
    bool is_decode;
    uint32_t width; /* head_dim, rounded up to one that Tensor Core kernels are built for */
};

struct kernel_choice {
    const char *file;
    char name[64];
    uint32_t threads, rows, keys; /* a block has `rows` positions, and takes `keys` at a time */
    uint64_t shared;              /* dynamic */
    uint32_t blocks_per_sm;       /* 0 if it cannot run */
};

static inline uint64_t visible_keys(const struct attention_arguments *p)
{
    return min_u64(p->seq, p->behind + UINT64_C(1)); /* of the last query */
}

static inline enum number_type attention_usual_type(const struct config *config)
{
    return config->tensor_units && !config->tensor_bf16 ? NUMBER_FP16 : NUMBER_BF16;
}

/* Reads the keys that both have. The types and the phase must be set. */
void attention_read_shape(struct attention *a);

/* Of a query and a key in one head, as FlashAttention counts them: causal is exactly half. */
double attention_pairs(const struct attention *a);

/* Sets blocks_per_sm. */
struct kernel_choice attention_fitted(const struct attention *a, struct kernel_choice choice,
                                      uint64_t static_shared);

/* For TMA to move `rows` positions of one head. */
struct tensor_map attention_map(const struct attention *a, uint64_t address, uint32_t heads,
                                uint32_t rows);

/*
 * The launch that `struct Work` of attention.cuh expects, without its arguments. Each `group` heads
 * go through the same `bytes` many times, so a section of heads should fill at most half of L2.
 */
struct call attention_by_sections(const struct attention *a, const struct kernel_choice *kernel,
                                  uint64_t bytes, uint64_t group);

#endif
