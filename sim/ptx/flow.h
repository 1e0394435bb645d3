/* The shape of a function: its basic blocks, its loops, and where its registers are live. */
#ifndef GPUSIM_PTX_FLOW_H
#define GPUSIM_PTX_FLOW_H

#include "ptx/module.h"

#define FLOW_NONE UINT32_MAX

enum { FLOW_MAX_DEPTH = 254 }; /* of loops */

/* A label starts a block, and an instruction that JUMPS ends one. */
struct flow_block {
    uint32_t first, end; /* in the function's code */
    uint32_t *successors, *predecessors;
    uint32_t successor_count, predecessor_count;
    uint32_t loop; /* the innermost that holds it, or FLOW_NONE */
    /* Its place in `order`, or FLOW_NONE if nothing leads to it. */
    uint32_t rank;
};

struct flow_loop {
    uint32_t header, parent; /* a block; a loop, or FLOW_NONE */
    uint32_t last_rank;      /* of its blocks, whose ranks start at the header's */
    uint32_t depth;          /* 1 for an outermost loop */
    uint32_t height;         /* 1 for an innermost one */
};

struct flow {
    struct arena arena;
    struct flow_block *blocks; /* in the order of the code */
    uint32_t *block_of_label;
    /* The blocks, so that only back edges lead to an earlier one, and each loop's are together. */
    uint32_t *order;
    uint32_t block_count, ranked_count;
    ARRAY(struct flow_loop) loops; /* inner before outer */
    uint64_t *live;                /* see flow_find_liveness */
    size_t live_words;             /* for each block */
    bool is_too_deep;
};

/* They fail if memory runs out, or on loops too deep to be linked. Free the flow in any case. */
bool flow_build(struct flow *flow, const struct ptx_function *function);
bool flow_find_liveness(struct flow *flow, const struct ptx_function *function);
void flow_free(struct flow *flow);

bool flow_loop_holds(const struct flow *flow, uint32_t loop, uint32_t block);

/* A bit for each register that is live on entry. A guarded write does not end a value's life. */
static inline uint64_t *flow_live_in(const struct flow *flow, uint32_t block)
{
    return &flow->live[block * flow->live_words];
}

static inline bool flow_is_live_in(const struct flow *flow, uint32_t block, uint32_t reg)
{
    return flow_live_in(flow, block)[reg / 64] >> reg % 64 & 1;
}

/* Fills `live`, of `live_words` words, with the registers that are live as the block ends. */
void flow_live_out(const struct flow *flow, const struct ptx_function *function, uint32_t block,
                   uint64_t *live);

#endif
