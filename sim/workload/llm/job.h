/* One step of a model, and how it is spread over GPUs. */
#ifndef GPUSIM_WORKLOAD_LLM_JOB_H
#define GPUSIM_WORKLOAD_LLM_JOB_H

#include "base/number.h"
#include "stats/llm_stats.h"
#include "workload/llm/model.h"

enum { LLM_MAX_GPUS = 1 << 20 };

enum llm_shard { SHARD_NONE, SHARD_OPTIMIZER, SHARD_FULL };
enum llm_recompute { RECOMPUTE_NONE, RECOMPUTE_ATTENTION, RECOMPUTE_FULL };

/* What the user asked for. Choices are enums; gpus, batch and micro_batch are 0 if left open. */
struct llm_request {
    enum llm_phase phase;
    uint64_t dtype, weight_dtype, kv_dtype; /* enum number_type */
    uint64_t page, batch, micro_batch, seq, context;
    uint64_t gpus, tp, pp, cp, ep, vp, sp;
    uint64_t shard, recompute, is_unfused;
};

/*
 * Ranks are numbered as Megatron does: tensor first, then context, data and pipeline. So the GPUs
 * of a stage are neighbours, and those that talk the most share a node.
 */
struct llm_job {
    const struct llm_model *model;
    struct llm_request is; /* with nothing left open */
    uint64_t dp, stage_gpus, micro_batches;
    uint64_t expert_tp;           /* GPUs that each expert is cut over */
    enum number_type activations; /* a 16-bit type, even if the products are fp8 */

    /* One GPU's part of one micro-batch. */
    uint64_t seq, tokens, heads, kv_heads, vocab;
    uint64_t own_tokens; /* outside the products, where sequence parallelism splits them */
};

/* Fails if the degrees do not divide the heads, layers, sequences or GPUs. */
bool llm_job_plan(struct llm_job *job, const struct llm_model *model,
                  const struct llm_request *request, struct error *err);

/* A model is a row of parts: the embedding, each layer, and the head. */
enum { PART_EMBEDDING = LAYER_KINDS, PART_HEAD, PART_KINDS };

struct part_range {
    uint64_t first, end;
};

/* The parts of one of the pp x vp chunks. Chunk c is on stage c % pp. */
struct part_range llm_chunk_parts(const struct llm_job *job, uint64_t chunk);
unsigned llm_part_kind(const struct llm_job *job, uint64_t part);

/* One GPU's parameters in a part, before any sharding. Only matrices of layers are quantised. */
struct part_size {
    double matrices, others, experts;
};

struct part_size llm_part_size(const struct llm_job *job, unsigned kind);

/* The widths of one GPU's attention, for each token. */
struct attention_size {
    uint64_t projected; /* what the first product makes: Q, K and V, or else their latent forms */
    uint64_t queries, keys, values, outputs;
    uint64_t widened; /* what is made of the latent form of K and V, if there is one */
    uint64_t cached;
};

struct attention_size llm_attention_size(const struct llm_job *job);

/* The window of a kind of layer, or 0, and the cached tokens that any new one sees through it. */
uint64_t llm_window(const struct llm_job *job, unsigned kind);
uint64_t llm_visible_context(const struct llm_job *job, unsigned kind);

/* The GPUs that hold the same dense parameters, or the same experts. */
uint64_t llm_replicas(const struct llm_job *job, bool of_experts);

/* The rows that one GPU's experts take, in all, and how many of its experts get any. */
uint64_t llm_expert_rows(const struct llm_job *job);
uint64_t llm_busy_experts(const struct llm_job *job);

/* Chunks' forward passes that a stage runs before it starts to alternate with backward ones. */
uint64_t llm_warm_up_passes(const struct llm_job *job, uint64_t stage);

/* Pairs of a query and a key that the mask leaves in a sequence. A window of 0 is none. */
double llm_visible_pairs(uint64_t length, uint64_t window);

double llm_parameters(const struct llm_job *job);

/* What the whole step needs, without recomputation or masked scores. */
double llm_model_flops(const struct llm_job *job);

#endif
