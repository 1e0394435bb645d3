/* What the steps of lowering share: one routine under way, and its ops on virtual registers. */
#ifndef GPUSIM_PTX_LOWER_LOWERING_H
#define GPUSIM_PTX_LOWER_LOWERING_H

#include <setjmp.h>

#include "ptx/flow.h"
#include "ptx/program.h"

#define NOWHERE UINT32_MAX

enum register_file { FILE_GENERAL, FILE_UNIFORM, FILE_PREDICATE, FILE_UNIFORM_PREDICATE };

/*
 * A word is what one physical register holds: a predicate, or 32 bits of a virtual register.
 * Word 0 stands for anything that needs no register, such as a constant.
 */
struct word {
    uint8_t file;
    uint16_t physical;
};

/* The words of one operand, which must end up in consecutive registers. */
struct run {
    uint32_t *words;
    unsigned count;
};

enum { MAX_RUN = 128 };

/* An op whose operands have their lengths, but no registers yet. */
struct machine_op {
    struct op op;
    uint32_t first_word;     /* in `operand_words`: those written, those read, and the guard */
    uint16_t written, total; /* of those words */
    bool is_move, shares_pc;
    bool is_pure; /* it can go if nothing reads its results */
    bool is_dropped;
};

struct lowering {
    struct ptx_program *program;
    struct ptx_function *function;
    bool optimise;
    jmp_buf out_of_memory; /* so that the steps need not check each allocation */
    struct arena arena;    /* lasts for one routine */
    uint32_t pc;

    /* Until the ops are final, an instruction's `first_op` counts in `ops`. */
    ARRAY(struct machine_op) ops;
    ARRAY(uint32_t) operand_words;
    ARRAY(struct word) words;
    uint32_t *word_of; /* each virtual register's first */
    uint32_t guard;    /* the word that guards new ops */
};

static inline void *must_have(struct lowering *l, void *memory)
{
    if (!memory)
        longjmp(l->out_of_memory, 1);
    return memory;
}

#define TAKE(l, type, count) ((type *)must_have(l, arena_take(&(l)->arena, (count) * sizeof(type))))
#define PUSH(l, array, item) ((void)must_have(l, array_push(array, item) ? (l) : NULL))

static inline unsigned register_bits(const struct lowering *l, struct ptx_value value)
{
    return value.kind == VALUE_REGISTER ? l->function->register_bits.items[value.number] : 0;
}

static inline uint32_t *words_of_op(const struct lowering *l, const struct machine_op *op)
{
    return &l->operand_words.items[op->first_word];
}

/* build.c: making ops. Operands go to the newest op, results first. */
void number_words(struct lowering *l);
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

#endif
