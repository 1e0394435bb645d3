/* What must come before what in each block, for the scheduler. A node is an instruction. */
#ifndef GPUSIM_PTX_LOWER_GRAPH_H
#define GPUSIM_PTX_LOWER_GRAPH_H

#include "ptx/lower/lowering.h"

struct node {
    uint32_t earlier, later; /* lists of edges */
    uint32_t reads;          /* a list in `links` of the values that it reads, each once */
    uint32_t first_value, value_count; /* that it makes */
    uint32_t cycles, latency;          /* to issue it, and then until its results are there */
    bool is_pinned;                    /* it acts or waits, so it is not worth doing early */
    bool loads;
    bool can_wait; /* it is quick, so it may as well be done when needed */
};

/* The register files that the scheduler keeps from filling up. */
enum { GENERAL, PREDICATES, TRACKED_FILES };

struct pressure {
    int32_t of[TRACKED_FILES];
};

/* One write's worth of one register, within a block. */
struct value {
    uint8_t file;
    uint32_t maker;   /* a node; NOWHERE if it is there from the start */
    uint32_t readers; /* one more if it outlives the block */
};

struct graph {
    struct node *nodes;
    struct value *values;
    uint32_t value_count;
    struct pressure *live_in; /* for each block, the registers in use as it starts */
};

void build_graph(struct lowering *l, struct graph *graph);

#define FOR_EDGES(e, l, head)                                                     \
    for (const struct edge *(e) = (head) ? &(l)->edges.items[(head)-1] : NULL; e; \
         (e) = (e)->next ? &(l)->edges.items[(e)->next - 1] : NULL)

#endif
