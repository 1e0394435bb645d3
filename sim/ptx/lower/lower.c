/* Runs the steps of lowering on each routine, and writes out the ops. */
#include "ptx/lower/lower.h"

#include <stdlib.h>

#include "ptx/lower/lowering.h"

static void select_ops(struct lowering *l)
{
    number_words(l);
    for (size_t i = 0; i < l->function->code.count; i++) {
        struct ptx_instruction *in = &l->function->code.items[i];
        in->first_op = (uint32_t)l->ops.count;
        l->guard = in->guard.kind ? l->word_of[in->guard.number] : 0;
        if (!select_access(l, in) && !select_control(l, in) && !select_matrix(l, in))
            select_arithmetic(l, in);
        in->op_count = (uint32_t)l->ops.count - in->first_op;
    }
}

static void allocate_in_turn(struct lowering *l)
{
    static const uint16_t firsts[] = {0, REG_UNIFORM, REG_PREDICATE}, sizes[] = {120, 48, 7};
    uint32_t counts[3] = {0};
    for (struct word *word = l->words.items; word < l->words.items + l->words.count; word++)
        word->physical = (uint16_t)(firsts[word->file] + counts[word->file]++ % sizes[word->file]);
    l->program->registers = 32;
}

static void place(const struct lowering *l, struct operand *operand, const uint32_t **words)
{
    const uint32_t word = **words;
    *words += operand->count;
    operand->first = word ? l->words.items[word].physical : 0;
    operand->count = word ? (uint16_t)min_u64(operand->count, REG_COUNT - operand->first) : 0;
}

static void write_op(struct lowering *l, const struct ptx_instruction *in,
                     const struct machine_op *from)
{
    struct op op = from->op;
    const uint32_t *words = words_of_op(l, from);
    for (unsigned i = 0; i < op.write_count; i++)
        place(l, &op.writes[i], &words);
    for (unsigned i = 0; i < op.read_count; i++)
        place(l, &op.reads[i], &words);
    if (*words)
        op.reads[op.read_count++] = (struct operand){l->words.items[*words].physical, 1};
    op.pc = from->shares_pc ? l->pc - 16 : l->pc;
    op.line = ptx_source_line(l->program, in);
    l->pc = op.pc + 16;
    PUSH(l, &l->program->ops, op);
}

static void write_ops(struct lowering *l)
{
    for (size_t i = 0; i < l->function->code.count; i++) {
        struct ptx_instruction *in = &l->function->code.items[i];
        const uint32_t first = (uint32_t)l->program->ops.count;
        for (uint32_t op = in->first_op; op < in->first_op + in->op_count; op++)
            if (!l->ops.items[op].is_dropped)
                write_op(l, in, &l->ops.items[op]);
        in->first_op = first;
        in->op_count = (uint32_t)l->program->ops.count - first;
    }
}

static bool lower_routines(struct lowering *l)
{
    if (setjmp(l->out_of_memory))
        return false;
    for (size_t i = 0; i < l->program->routines.count; i++) {
        l->function = &l->program->routines.items[i];
        select_ops(l);
        allocate_in_turn(l);
        write_ops(l);
        arena_free(&l->arena);
    }
    return true;
}

bool ptx_lower(struct ptx_program *program, bool optimise, struct error *err)
{
    struct lowering l = {.program = program, .optimise = optimise};
    const bool ok = lower_routines(&l);
    arena_free(&l.arena);
    free(l.ops.items);
    free(l.operand_words.items);
    free(l.words.items);
    return ok || fail_memory(err);
}
