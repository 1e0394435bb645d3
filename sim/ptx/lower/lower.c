/* Runs the steps of lowering on each routine, and writes out the ops. */
#include "ptx/lower/lower.h"

#include <stdlib.h>

#include "base/text.h"
#include "ptx/lower/lowering.h"

static void check_size(struct lowering *l, size_t ops)
{
    l->is_too_large = ops > MAX_OPS;
    if (l->is_too_large)
        longjmp(l->give_up, 1);
}

static void improve_code(struct lowering *l)
{
    tidy_branches(l);
    simplify(l);
    tidy_branches(l);
    hoist_invariants(l);
    const bool has_predicated = predicate_branches(l);
    if (unroll_loops(l) || has_predicated)
        simplify(l);
    merge_shared_loads(l);
    sink_to_uses(l);
}

static void select_ops(struct lowering *l)
{
    number_words(l);
    l->has_folded = TAKE(l, bool, l->function->code.count);
    for (uint32_t at = 0; at < l->function->code.count; at++) {
        struct ptx_instruction *in = instruction(l, at);
        l->at = at;
        in->first_op = (uint32_t)l->ops.count;
        l->guard = in->guard.kind ? l->word_of[in->guard.number] : 0;
        if (!select_access(l, in) && !select_control(l, in) && !select_matrix(l, in))
            select_arithmetic(l, in);
        in->op_count = (uint32_t)l->ops.count - in->first_op;
        FOR_OPS (op, l, in)
            op->op.line = ptx_source_line(l->program, in);
        note_writes(l, at);
        check_size(l, l->program->ops.count + l->ops.count);
    }
}

/* The most registers that the kernel's directives leave each thread. */
static unsigned register_limit(const struct ptx_function *kernel)
{
    enum { SM_REGISTERS = 1 << 16, SUBCORES = 4, STEP = 8, FEWEST = 24 };
    const uint32_t *shape = kernel->reqntid[0] ? kernel->reqntid : kernel->maxntid;
    const uint64_t warps = divide_up((uint64_t)shape[0] * shape[1] * shape[2], WARP_LANES) *
                           max_u64(kernel->minnctapersm, 1);
    uint64_t limit = kernel->maxnreg ? kernel->maxnreg : MAX_REGISTERS;
    if (warps)
        limit = min_u64(limit, SM_REGISTERS / WARP_LANES / round_up(warps, SUBCORES) / STEP * STEP);
    return (unsigned)min_u64(max_u64(limit, FEWEST), MAX_REGISTERS);
}

/* The most that any setmaxnreg asks for, or 0. */
static unsigned raised_limit(const struct lowering *l)
{
    uint64_t most = 0;
    for (size_t i = 0; i < l->ops.count; i++)
        if (l->ops.items[i].op.kind == OP_SET_REGISTERS)
            most = max_u64(most, l->ops.items[i].op.arg[0]);
    return (unsigned)min_u64(most, MAX_REGISTERS);
}

static void place(const struct lowering *l, struct operand *operand, const uint32_t **words)
{
    const uint32_t word = **words;
    *words += operand->count;
    operand->first = word ? l->words.items[word].physical : 0;
    operand->count = word ? (uint16_t)min_u64(operand->count, REG_COUNT - operand->first) : 0;
}

/* Two moves of 0 to the halves of a pair are one op. */
static bool clear_with_previous(struct lowering *l, const struct machine_op *op)
{
    const uint32_t *words = words_of_op(l, op);
    const bool clears =
        op->clears && !words[op->total - 1] && l->words.items[words[0]].file == FILE_GENERAL;
    const unsigned reg = clears ? l->words.items[words[0]].physical : 0;
    struct op *previous = l->can_pair ? &l->program->ops.items[l->program->ops.count - 1] : NULL;
    const bool pairs = clears && previous && previous->writes[0].first == (reg ^ 1);
    l->can_pair = clears && !pairs && l->optimise;
    if (pairs) {
        previous->writes[0] = (struct operand){(uint16_t)(reg & ~1U), 2};
        previous->name[0] = '\0';
        extend_name(previous, "CS2R");
    }
    return pairs;
}

static bool steers(const struct op *op)
{
    return op->kind == OP_NOP && (text_starts_with(op->name, "NOP.") ||
                                  !strcmp(op->name, "BSYNC") || !strcmp(op->name, "WARPSYNC"));
}

static void write_op(struct lowering *l, const struct machine_op *from)
{
    if (from->before)
        write_op(l, &l->ops.items[from->before - 1]);
    if (clear_with_previous(l, from))
        return;
    struct op op = from->op;
    const uint32_t *words = words_of_op(l, from);
    for (unsigned i = 0; i < op.write_count; i++)
        place(l, &op.writes[i], &words);
    for (unsigned i = 0; i < op.read_count; i++)
        place(l, &op.reads[i], &words);
    if (*words) {
        op.reads[op.read_count++] = (struct operand){l->words.items[*words].physical, 1};
        op.flags |= OP_GUARDED;
    }
    op.flags |= steers(&op) ? OP_STEERS : 0;
    op.pc = from->shares_pc ? l->pc - 16 : l->pc;
    l->pc = op.pc + 16;
    PUSH(l, &l->program->ops, op);
    if (from->after)
        write_op(l, &l->ops.items[from->after - 1]);
}

static void write_ops(struct lowering *l)
{
    for (size_t i = 0; i < l->function->code.count; i++) {
        struct ptx_instruction *in = &l->function->code.items[i];
        const uint32_t first = (uint32_t)l->program->ops.count;
        l->can_pair = l->can_pair && in->opcode != PTX_LABEL;
        FOR_OPS (op, l, in)
            write_op(l, op);
        in->first_op = first;
        in->op_count = (uint32_t)l->program->ops.count - first;
        check_size(l, l->program->ops.count);
    }
}

/* Returns the registers that it needs. */
static unsigned lower_routine(struct lowering *l, unsigned limit)
{
    survey(l);
    if (l->optimise)
        improve_code(l);
    select_ops(l);
    const unsigned raised = raised_limit(l);
    if (l->optimise) {
        prune_ops(l);
        choose_uniform(l);
        fold_uniform_addends(l);
        join_uniform_sums(l);
        spread_ops(l);
    }
    find_live_words(l);
    const unsigned allowed = l->optimise ? schedule(l, raised ? raised : limit) : limit;
    const unsigned used = allocate(l);
    const size_t first = l->program->ops.count;
    write_ops(l);
    if (l->optimise) {
        gather_ops(l);
        balance_pipes(l->program->ops.items + first, l->program->ops.count - first);
    }
    /* Warps that trade registers start with all that the block may have. */
    return raised ? limit : (unsigned)min_u64(used, allowed);
}

static bool lower_routines(struct lowering *l)
{
    if (setjmp(l->give_up))
        return false;
    struct ptx_program *program = l->program;
    const unsigned limit = register_limit(program->routines.items);
    uint64_t needs[2] = {0}; /* of the kernel, and of the largest function */
    for (size_t i = 0; i < program->routines.count; i++) {
        l->function = &program->routines.items[i];
        if (l->function->code.count)
            needs[i != 0] = max_u64(needs[i != 0], lower_routine(l, limit));
        arena_free(&l->arena);
    }
    program->registers = (uint32_t)min_u64(needs[0] + needs[1], limit);
    return true;
}

bool ptx_lower(struct ptx_program *program, bool optimise, struct error *err)
{
    struct lowering l = {.program = program, .optimise = optimise};
    const bool ok = lower_routines(&l);
    arena_free(&l.arena);
    flow_free(&l.flow);
    table_free(&l.steps);
    free(l.draft.items);
    free(l.live.items);
    free(l.links.items);
    free(l.edges.items);
    free(l.ops.items);
    free(l.operand_words.items);
    free(l.words.items);
    if (l.is_too_large)
        return fail(err, "%s: kernel %s needs over %d machine instructions", program->module->name,
                    kernel_short_name(program->routines.items[0].name).text, MAX_OPS);
    return ok || fail_memory(err);
}
