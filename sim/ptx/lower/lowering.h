/* What the steps of lowering share: one routine under way, and its ops on virtual registers. */
#ifndef GPUSIM_PTX_LOWER_LOWERING_H
#define GPUSIM_PTX_LOWER_LOWERING_H

#include <setjmp.h>

#include "base/table.h"
#include "ptx/flow.h"
#include "ptx/program.h"

#define NOWHERE UINT32_MAX

/* Each file's uniform twin is one higher. */
enum register_file { FILE_GENERAL, FILE_UNIFORM, FILE_PREDICATE, FILE_UNIFORM_PREDICATE };

/*
 * A word is what one physical register holds: a predicate, or 32 bits of a virtual register.
 * Word 0 stands for anything that needs no register, such as a constant.
 */
struct word {
    uint8_t file;
    bool is_pinned; /* to the uniform file, since an op can read it nowhere else */
    uint16_t physical;
    uint32_t first_op; /* the first that writes it */
};

/* The words of one operand, which must end up in consecutive registers. */
struct run {
    uint32_t *words;
    unsigned count;
};

enum { MAX_RUN = 128 };

/* What an op with one source is, if the ops that read its result might read that source instead. */
enum copy_kind { COPY_NOT, COPY_PLAIN, COPY_SIGN, COPY_HALF };

/* An op whose operands have their lengths, but no registers yet. */
struct machine_op {
    struct op op;
    uint32_t first_word;     /* in `operand_words`: those written, those read, and the guard */
    uint16_t written, total; /* of those words */
    uint32_t before, after;  /* 1 + a move that the allocator put beside it, or 0 */
    uint8_t copy;
    bool is_pure;      /* it can go if nothing reads its results */
    bool is_lane_made; /* lanes get different results even from the same sources */
    bool shares_pc, is_dropped;
    bool clears; /* it moves 0 */
};

/* What `survey` finds out about a virtual register. */
struct register_facts {
    uint32_t writer, writes, reads; /* an instruction that writes it; counts */
    uint32_t sums;                  /* the reads that add or subtract it */
    uint32_t last_write;            /* so far, in a walk through the code; or NOWHERE */
    bool is_exposed;                /* some block may read it before writing it */
    bool is_stable;                 /* its one write is unguarded, and comes before every read */
};

struct block_facts {
    uint32_t dominator; /* the nearest block that every path to it passes through */
    uint32_t entry,
        size;          /* it dominates the blocks whose `entry` is among the `size` from its own */
    uint32_t live_out; /* 1 + the first of its list in `live`, or 0 */
    bool is_divergent; /* a warp's lanes may be apart when they get here */
    bool has_inner_loop; /* if it is the header of a loop */
    bool is_join;        /* and here they come together again */
};

struct link {
    uint32_t item, next; /* `next` is 1 + an index, or 0 */
};

struct edge {
    uint32_t node, next; /* `next` is 1 + an edge, or 0 */
    uint32_t latency;
};

struct lowering {
    struct ptx_program *program;
    struct ptx_function *function;
    bool optimise;
    jmp_buf give_up;    /* so that the steps need not check each allocation */
    bool is_too_large;  /* which is the other reason to give up */
    struct arena arena; /* lasts for one routine */
    uint32_t pc;
    bool can_pair; /* the last op written cleared one register */

    struct flow flow;
    struct register_facts *registers;
    struct block_facts *blocks;
    uint32_t *block_of;                  /* each instruction's */
    uint64_t *zeros;                     /* the bits of each register that are never set */
    ARRAY(struct ptx_instruction) draft; /* the code's next version */

    /* Until the ops are final, an instruction's `first_op` counts in `ops`. */
    ARRAY(struct machine_op) ops;
    ARRAY(uint32_t) operand_words;
    ARRAY(struct word) words;
    uint32_t *word_of;    /* each virtual register's first */
    uint32_t guard;       /* the word that guards new ops */
    uint32_t at;          /* the instruction that they are for */
    uint32_t first_spare; /* the first word that is no virtual register's */
    struct table steps;   /* of recipes: what one computes -> its block and its first result */
    bool needs_drain;     /* there has been a shared load or a barrier since the last cp.async */
    bool *has_folded;     /* for each instruction: whether it does another's work too */
    ARRAY(struct link) live, links;
    ARRAY(struct edge) edges;
};

static inline void *must_have(struct lowering *l, void *memory)
{
    if (!memory)
        longjmp(l->give_up, 1);
    return memory;
}

#define TAKE(l, type, count) ((type *)must_have(l, arena_take(&(l)->arena, (count) * sizeof(type))))
/* The same, but it lasts only until the next survey. */
#define TAKE_FACTS(l, type, count) \
    ((type *)must_have(l, arena_take(&(l)->flow.arena, (count) * sizeof(type))))
#define PUSH(l, array, item) ((void)must_have(l, array_push(array, item) ? (l) : NULL))

static inline unsigned register_bits(const struct lowering *l, struct ptx_value value)
{
    return value.kind == VALUE_REGISTER ? l->function->register_bits.items[value.number] : 0;
}

static inline uint32_t *words_of_op(const struct lowering *l, const struct machine_op *op)
{
    return &l->operand_words.items[op->first_word];
}

/* Whether the word's old value is dead: a guarded write keeps it, if there was one. */
static inline bool replaces(const struct lowering *l, const struct machine_op *op, uint32_t word)
{
    return !words_of_op(l, op)[op->total - 1] || l->words.items[word].first_op == op - l->ops.items;
}

/* The ops of an instruction that have not been dropped. */
#define FOR_OPS(op, l, in)                                           \
    for (struct machine_op * (op) = (l)->ops.items + (in)->first_op, \
                             *op##_end = (op) + (in)->op_count;      \
         (op) < op##_end; (op)++)                                    \
        if (!(op)->is_dropped)

static inline struct ptx_instruction *instruction(const struct lowering *l, uint32_t index)
{
    return &l->function->code.items[index];
}

static inline struct ptx_value constant_value(uint64_t bits)
{
    return (struct ptx_value){.kind = VALUE_CONSTANT, .constant = bits};
}

static inline bool same_value(struct ptx_value a, struct ptx_value b)
{
    return a.kind == b.kind && a.negated == b.negated && a.number == b.number &&
           a.constant == b.constant;
}

static inline bool loads_global(const struct ptx_instruction *in)
{
    return in->opcode == PTX_CP_ASYNC || (in->opcode == PTX_LD && in->spaces[0] <= IN_GLOBAL);
}

/* It leaves the code at the next survey. */
static inline void drop(struct ptx_instruction *in)
{
    *in = (struct ptx_instruction){.opcode = PTX_NOP};
}

/* Puts `item` at the front of a list. */
#define LINK(l, pool, head, item) \
    (PUSH(l, pool, ((struct link){item, head})), (head) = (uint32_t)(pool)->count)
#define FOR_LINKS(at, pool, head) for (uint32_t at = head; at; (at) = (pool)->items[(at)-1].next)

/* survey.c: what is known about the code, and tools for changing it. */
void survey(struct lowering *l);
void adopt_draft(struct lowering *l); /* and survey it */
bool dominates(const struct lowering *l, uint32_t block, uint32_t other);
/* Where work that an innermost loop repeats in `block` could be done once; or NOWHERE. */
uint32_t block_before_loop(const struct lowering *l, uint32_t block);
bool reads_clock(const struct ptx_instruction *in);
/* Whether its results depend on its sources alone. */
bool is_pure(const struct ptx_instruction *in);
/* A walk through a block calls this after each instruction, for the two functions below. */
void note_writes(struct lowering *l, uint32_t at);
/* Whether a value that the instruction `since` could read is the same when `at` reads it. */
bool is_unchanged(const struct lowering *l, struct ptx_value value, uint32_t since, uint32_t at);
/* The pure instruction that made a value which `at` reads, if its sources are still there too. */
const struct ptx_instruction *producer(const struct lowering *l, struct ptx_value value,
                                       uint32_t at);
struct ptx_value new_register(struct lowering *l, unsigned bits);
/* Makes it another instruction, with one value for each operand. The guard and lines stay. */
void rewrite(struct lowering *l, struct ptx_instruction *in, enum ptx_opcode opcode,
             enum ptx_type type, unsigned count, const struct ptx_value *values);
enum ptx_type integer_type(unsigned bits, bool is_signed);

/* Steps that change the code. Each needs a survey, and leaves a new one. */
void tidy_branches(struct lowering *l);
bool predicate_branches(struct lowering *l);
bool unroll_loops(struct lowering *l);
void simplify(struct lowering *l);
void merge_shared_loads(struct lowering *l);
void hoist_invariants(struct lowering *l);
void sink_to_uses(struct lowering *l);

/* integers.c */
/* Whether it is integer arithmetic or logic that wraps, and its result fills its one register. */
bool is_plain_integer(const struct lowering *l, const struct ptx_instruction *in);
/* If the result is always a constant or one of the sources, gives that. */
bool reduces_to(const struct lowering *l, const struct ptx_instruction *in,
                struct ptx_value *value);
void find_zero_bits(struct lowering *l);
uint64_t zero_bits(const struct lowering *l, struct ptx_value value);

/* build.c: making ops. Operands go to the newest op, results first. */
void number_words(struct lowering *l);
bool share_word(const struct lowering *l, struct ptx_value a, struct ptx_value b);
struct run new_run(struct lowering *l, unsigned count, enum register_file file);
struct run part_of(struct run run, unsigned first, unsigned count);
/* A constant is word 0, and a special register is first fetched. Empty if the value is absent. */
struct run value_run(struct lowering *l, struct ptx_value value);
/* All of an operand in registers, with `each` words for each of its values. */
struct run vector_run(struct lowering *l, const struct ptx_instruction *in, unsigned operand,
                      unsigned each);
/* The pointer lasts until the next op is begun. */
struct op *begin_op(struct lowering *l, enum op_kind kind, const char *name);
void add_result(struct lowering *l, struct run run);
void add_source(struct lowering *l, struct run run);
void extend_name(struct op *op, const char *suffix);
void emit_move(struct lowering *l, struct run to, struct run from);

static inline struct machine_op *newest_op(const struct lowering *l)
{
    return &l->ops.items[l->ops.count - 1];
}

/* Instruction selection. Each of the last three is false if the instruction is not its kind. */
void select_arithmetic(struct lowering *l, const struct ptx_instruction *in);
bool select_access(struct lowering *l, const struct ptx_instruction *in);
bool select_control(struct lowering *l, const struct ptx_instruction *in);
bool select_matrix(struct lowering *l, const struct ptx_instruction *in);
void emit_fence(struct lowering *l, const struct ptx_instruction *in);

/* One instruction that does the work of two. With no recipe, it has that of its opcode. */
struct folded {
    struct ptx_instruction in;
    struct ptx_value values[4];
    const char *recipe;
};

bool fold(struct lowering *l, const struct ptx_instruction *in, struct folded *out);

/* Steps that work on the ops. */
void prune_ops(struct lowering *l);
void choose_uniform(struct lowering *l);
void fold_uniform_addends(struct lowering *l);
void join_uniform_sums(struct lowering *l); /* from Hopper on, 64 bits take one op */
void spread_ops(struct lowering *l);
void gather_ops(struct lowering *l);              /* once they are the program's */
void balance_pipes(struct op *ops, size_t count); /* and so is this */
void find_live_words(struct lowering *l);
/* Returns the number of registers that it aimed for, which is at most `most`. */
unsigned schedule(struct lowering *l, unsigned most);
/* Returns the number of general registers used. */
unsigned allocate(struct lowering *l);

/* ptxas counts the stack pointer, and two more that it leaves unused. */
enum { RESERVED_REGISTERS = 3 };

#endif
