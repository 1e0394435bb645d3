/* Chooses how to run a GEMM on a config: the kernel, its tile, split-K and any earlier passes. */
#ifndef GPUSIM_WORKLOAD_GEMM_CHOICE_H
#define GPUSIM_WORKLOAD_GEMM_CHOICE_H

#include "workload/setup.h"

enum gemm_family {
    GEMM_NAIVE,
    GEMM_TILED,
    GEMM_REGISTER,
    GEMM_SKINNY,
    GEMM_BLOCKED, /* for CPUs, which gemm_blocked.c sets up */
    GEMM_MMA,
    GEMM_WGMMA,
    GEMM_AUTO
};

/* As the key `kernel` has them. */
extern const char *const gemm_families[GEMM_AUTO + 1];

enum { GEMM_INT4_GROUP = 128 /* of k, which share a scale */ };

struct gemm_request {
    uint64_t m, n, k;
    enum number_type type; /* B's; A is the same, except that it is fp16 when B is int4 */
    bool a_k_major, b_k_major;
    /* What the user insists on, or else GEMM_AUTO, "" and 0. */
    enum gemm_family family;
    const char *tile;
    uint64_t splits, stages, cluster;
    uint64_t batch; /* of products; 1 or more */
};

struct gemm_choice {
    char file[32], kernel[64];
    enum gemm_family family;
    /* What the kernel takes. An input that differs must first be widened or transposed. */
    enum number_type type;
    bool a_k_major, b_k_major;
    bool widens;                                  /* fp8 to fp16, in registers */
    uint32_t rows, cols, threads, stages, shared; /* of a block */
    uint64_t blocks;                              /* for each split or member; for wgmma, in all */
    uint64_t k_per_split, splits;
    uint64_t cluster, down, across; /* its blocks, and how they lie */
    uint64_t a_sharers, b_sharers;  /* for wgmma: blocks that take turns to prefetch, or 0 */
    /* For the estimate. */
    uint64_t jobs, resident; /* tiles times splits or members; blocks on an SM */
    uint64_t depth;          /* of k in a trip */
    double share;            /* of the arithmetic units' peak */
    double cycles;           /* estimated */
};

/* FLOPs in each cycle, for each SM; 0 if its Tensor Cores lack the type. */
double gemm_tensor_rate(const struct config *config, enum number_type type);

/* bf16 or else fp16, if the Tensor Cores have one; otherwise fp32. */
enum number_type gemm_usual_type(const struct config *config);
enum number_type gemm_output_type(enum number_type type);

/* Fails the set-up, saying why, if no kernel will do. */
bool gemm_choose(struct setup *setup, const struct gemm_request *request, struct gemm_choice *best);

/* Rows are padded to 16 bytes, as wide loads and TMA need. */
static inline uint64_t gemm_row_length(enum number_type type, uint64_t elements)
{
    return round_up(elements, 128 / number_formats[type].bits);
}

/* Launches one C = A B^T of floats, on matrices with such rows that are already there. */
void gemm_launch(struct setup *setup, const struct gemm_request *request,
                 const struct gemm_choice *choice, uint64_t a, uint64_t b, uint64_t c);

#endif
