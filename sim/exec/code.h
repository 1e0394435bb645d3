/* A lowered program, decoded once more into what executing it needs. */
#ifndef GPUSIM_EXEC_CODE_H
#define GPUSIM_EXEC_CODE_H

#include "ptx/program.h"

struct node;
struct warp_state;

/* Every register is a row of 64 bits for each lane. Bits above its own width mean nothing. */
typedef uint64_t row[WARP_LANES];

/* Most instructions only compute a row from their sources. The others are given the warp. */
typedef void row_function(const struct node *node, uint64_t *restrict out, const uint64_t *a,
                          const uint64_t *b, const uint64_t *c, const uint64_t *d);
typedef uint64_t lane_function(const struct node *node, uint64_t a, uint64_t b, uint64_t c,
                               uint64_t d);
typedef void handler(struct warp_state *warp, const struct node *node, uint32_t mask);

/* A slot says where a value's row is: in the warp, among the constants, or to be worked out. */
enum slot_kind { SLOT_REGISTER, SLOT_CONSTANT, SLOT_DERIVED, SLOT_KINDS = 4 };
enum { SLOT_SINK = SLOT_REGISTER, SLOT_ZERO = SLOT_CONSTANT, NODE_SOURCES = 4 };

struct node {
    row_function *compute;
    handler *run; /* with neither, the node only stands for its ops */
    uint32_t first_op, op_count;
    uint32_t guard;                         /* a slot, or SLOT_ZERO for none */
    uint32_t result, sources[NODE_SOURCES]; /* the slots of the first operands */
    bool writes_in_place;                   /* its result is none of its sources */
    bool always_runs;                       /* even if its guard lets no lane through */
    bool is_watched;                        /* see watch_read */
    uint8_t rounding;
    uint8_t outcomes;    /* those for which a comparison holds; see compare.c */
    uint64_t mask, sign; /* the bits of the sources' type, and the sign if it has one */
    lane_function *each; /* for `compute` to call, if it is each_lane */
    const struct ptx_instruction *in;
    const uint32_t *slots; /* of all its values */
    uint32_t routine;
    uint32_t order; /* paths take turns by this; see paths.c */
};

struct label {
    uint32_t node; /* the first after it */
    uint32_t rank;
    uint32_t order; /* of a path that has come back to it round its loop */
    bool spins;
};

struct routine {
    const struct ptx_function *function;
    uint32_t first_node, first_row, row_count;
    struct label *labels;
    uint32_t *rows; /* of each register; 0 for one that is left out */
};

/* Compilers rely on it: they may reach a member of an aligned variable with `or`. */
static inline uint32_t frame_alignment(const struct ptx_function *function)
{
    return function->frame_align > 16 ? function->frame_align : 16;
}

struct code {
    struct arena arena;
    const struct ptx_program *program;
    ARRAY(struct node) nodes;
    struct routine *routines;
    ARRAY(uint64_t) constants; /* rows, of which the first is zeros */
    uint32_t row_count;
    uint32_t local_bytes; /* that each thread may use */
    bool polls_global;    /* so blocks may wait for each other */
    bool updates_global;  /* with atomics, so blocks cannot be checked apart */
    bool allocates;
    bool watches; /* its path depends on data, so it may wait in ways that only running it shows */
};

/*
 * With `needed`, a flag for each of the kernel's registers, the code computes only those, and its
 * memory instructions only form their addresses. Free it whether or not this succeeds.
 */
bool code_build(struct code *code, const struct ptx_program *program, const bool *needed,
                struct error *err);
void code_free(struct code *code);

/* Whether a path can go from one node to another without going back round a loop. */
bool code_leads_to(const struct code *code, const struct node *from, const struct node *to);

/*
 * slice.c: flags the registers that addresses, guards and branches depend on. False if one of them
 * depends on loaded data, or if the kernel's path cannot be known for some other reason.
 */
bool slice_find(const struct ptx_program *program, bool *needed);

/* Flags the bytes of the parameters that those registers, and tensor maps, may come from. */
void slice_find_parameters(const struct ptx_program *program, const bool *needed, uint8_t *flags);

/* rows.c: gives each needed register a row from `first` up, shared where lives do not overlap. */
struct flow;
bool rows_assign(struct routine *routine, const struct flow *flow, const bool *needed);

/* Each of these sets `compute` or `run`, or neither if the instruction is not supported. */
void prepare_integer(struct node *node);
void prepare_bits(struct node *node);
void prepare_real(struct node *node);
void prepare_compare(struct node *node);
void prepare_convert(struct node *node);
void prepare_move(struct node *node);
void prepare_collective(struct node *node);
void prepare_load_store(struct node *node);
void prepare_copy(struct node *node);
void prepare_mbarrier(struct node *node);
void prepare_barrier(struct node *node);
void prepare_matrix(struct node *node);
void prepare_control(struct node *node);

#endif
