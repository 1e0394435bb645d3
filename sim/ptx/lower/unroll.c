/*
 * Unrolls counted loops: wholly, if the count is a small constant. Otherwise a longer copy runs
 * while enough iterations remain, and the loop as it was does the rest:
 *
 *     top:   limit = bound - margin;  if anything may wrap, or counter >= limit, go to rest
 *     long:  the body, several times;  if counter < limit, go to long
 *            if the body's own test failed, go to done
 *     rest:  the body;  if its test passed, go to rest
 *     done:
 */
#include "ptx/lower/lowering.h"

/* Counts of instructions, about as ptxas 13.0 has them. */
enum {
    FACTOR = 4,
    MOST_INSTRUCTIONS = 24, /* in a body that is repeated */
    MOST_WITH_LOAD = 44,    /* the same, if more global loads can then be in flight */
    MOST_FLATTENED = 640,   /* in all the iterations of a loop that is done away with */
    MOST_OVERLAPPED = 2800,
};

enum { LONGEST_BODY = 256, LONGEST_SEARCH = 4096, MOST_ADDED = 1 << 15, LARGEST_STEP = 1 << 20 };

/* A value in a loop: what `base` held as the iteration began, plus `offset` and `addend`. */
struct linear {
    struct ptx_value base, addend;
    int64_t offset;
};

struct counted_loop {
    const struct flow_block *block;
    const struct ptx_instruction *test;
    bool is_mirrored; /* the test has the bound first */
    struct linear tested;
    struct ptx_value bound;
    int64_t step;
    enum ptx_type type;
};

/* The last instruction of the block before `end` that writes the value, or NOWHERE. */
static uint32_t writer_before(const struct lowering *l, const struct flow_block *block,
                              struct ptx_value value, uint32_t end)
{
    while (value.kind == VALUE_REGISTER && end-- > block->first) {
        const struct ptx_instruction *in = instruction(l, end);
        for (unsigned i = 0; i < ptx_result_count(in); i++)
            if (in->values[i].kind == VALUE_REGISTER && in->values[i].number == value.number)
                return end;
    }
    return NOWHERE;
}

static bool is_invariant(const struct lowering *l, const struct flow_block *block,
                         struct ptx_value value)
{
    return writer_before(l, block, value, block->end) == NOWHERE;
}

static bool trace(const struct lowering *l, const struct flow_block *block, struct ptx_value value,
                  uint32_t end, struct linear *out)
{
    const unsigned bits = register_bits(l, value);
    *out = (struct linear){0};
    while ((end = writer_before(l, block, value, end)) != NOWHERE) {
        const struct ptx_instruction *in = instruction(l, end);
        if (in->guard.kind || (in->opcode != PTX_ADD && in->opcode != PTX_MOV) ||
            !is_plain_integer(l, in))
            return false;
        const bool swap = in->opcode == PTX_ADD && is_invariant(l, block, in->values[1]);
        const struct ptx_value other = ptx_value(in, swap ? 1 : 2, 0);
        const int64_t constant = bits == 32 ? (int32_t)other.constant : (int64_t)other.constant;
        value = in->values[swap ? 2 : 1];
        if (other.kind == VALUE_CONSTANT && constant > -LARGEST_STEP && constant < LARGEST_STEP)
            out->offset += constant;
        else if (other.kind == VALUE_REGISTER && !out->addend.kind && is_invariant(l, block, other))
            out->addend = other;
        else if (other.kind)
            return false;
        if (register_bits(l, value) != bits)
            return false;
    }
    out->base = value;
    return bits == 32 || bits == 64;
}

/* What a loop of one block holds. */
struct body {
    uint32_t length, multiply_adds;
    bool loads_global, loads_shared;
    bool is_private; /* the lanes do nothing together, so they may go round at their own pace */
};

static bool read_body(const struct lowering *l, const struct flow_block *block, struct body *body)
{
    const struct ptx_instruction *label = instruction(l, block->first);
    const struct ptx_instruction *branch = instruction(l, block->end - 1);
    *body = (struct body){.length = block->end - block->first, .is_private = true};
    if (label->opcode != PTX_LABEL || branch->opcode != PTX_BRA || !branch->guard.kind ||
        !same_value(label->values[0], ptx_value(branch, 0, 0)) || body->length > LONGEST_BODY ||
        ptx_has(label, MOD_NOUNROLL) || ptx_has(label, MOD_SPINS) || ptx_has(label, MOD_YIELDS))
        return false;
    for (const struct ptx_instruction *in = label + 1; in < branch; in++) {
        const bool is_access = in->opcode == PTX_LD || in->opcode == PTX_ST;
        if (in->opcode == PTX_DIV || in->opcode == PTX_REM || in->opcode == PTX_CALL ||
            ptx_has(in, MOD_POLLS) || ptx_has(in, MOD_SIGNALS))
            return false;
        body->multiply_adds += in->opcode == PTX_FMA;
        body->loads_global |= loads_global(in);
        body->loads_shared |= in->opcode == PTX_LD && in->spaces[0] == IN_SHARED;
        body->is_private &= is_access ? !ptx_is_ordered(in) : is_pure(in);
    }
    return true;
}

static bool find_counter(const struct lowering *l, const struct flow_block *block,
                         struct counted_loop *loop)
{
    static const uint8_t opposite[] = {MOD_NE, MOD_EQ, MOD_GE, MOD_GT, MOD_LE, MOD_LT};
    static const uint8_t mirrored[] = {MOD_EQ, MOD_NE, MOD_GT, MOD_GE, MOD_LT, MOD_LE};
    const struct ptx_value guard = instruction(l, block->end - 1)->guard;
    const uint32_t at = writer_before(l, block, guard, block->end);
    const struct ptx_instruction *test = at == NOWHERE ? NULL : instruction(l, at);
    if (!test || test->opcode != PTX_SETP || test->guard.kind || !is_plain_integer(l, test))
        return false;
    const bool swap = is_invariant(l, block, test->values[1]);
    enum ptx_modifier order = ptx_choice(test, MOD_EQ, MOD_GE);
    order = guard.negated ? opposite[order - MOD_EQ] : order;
    order = swap ? mirrored[order - MOD_EQ] : order;

    const struct ptx_type_info *type = &ptx_types[test->types[0]];
    struct linear next;
    loop->block = block;
    loop->test = test;
    loop->is_mirrored = swap;
    loop->bound = test->values[swap ? 1 : 2];
    if (!is_invariant(l, block, loop->bound) ||
        !trace(l, block, test->values[swap ? 2 : 1], at, &loop->tested) ||
        !trace(l, block, loop->tested.base, block->end, &next) ||
        !same_value(next.base, loop->tested.base) || next.addend.kind || !next.offset ||
        register_bits(l, next.base) != type->bits)
        return false;
    loop->step = next.offset;
    loop->type = integer_type(type->bits, order == MOD_NE || type->is_signed);
    if (loop->tested.offset && (loop->tested.offset < 0) != (loop->step < 0))
        return false;
    return order == MOD_NE || (order != MOD_EQ && !loop->tested.addend.kind &&
                               (order == MOD_LT || order == MOD_LE) == (loop->step > 0));
}

static struct ptx_instruction *add_to_draft(struct lowering *l, const struct counted_loop *loop,
                                            enum ptx_opcode opcode, unsigned count,
                                            const struct ptx_value *values)
{
    struct ptx_instruction in = *instruction(l, loop->block->end - 1);
    in.guard = (struct ptx_value){0};
    rewrite(l, &in, opcode, count > 1 ? loop->type : TYPE_NONE, count, values);
    PUSH(l, &l->draft, in);
    return &l->draft.items[l->draft.count - 1];
}

static struct ptx_value compute(struct lowering *l, const struct counted_loop *loop,
                                enum ptx_opcode opcode, struct ptx_value a, struct ptx_value b)
{
    const unsigned bits = opcode == PTX_SETP ? 1 : ptx_types[loop->type].bits;
    const struct ptx_value values[] = {new_register(l, bits), a, b};
    struct ptx_instruction *in = add_to_draft(l, loop, opcode, 3, values);
    if (opcode == PTX_SETP) /* whether the counter would reach a before b */
        ptx_add_modifier(in, loop->step > 0 ? MOD_LT : MOD_GT);
    return values[0];
}

static void branch_if(struct lowering *l, const struct counted_loop *loop, struct ptx_value guard,
                      bool holds, struct ptx_value label)
{
    guard.negated ^= !holds;
    add_to_draft(l, loop, PTX_BRA, 1, &label)->guard = guard;
}

static void copy_body(struct lowering *l, const struct counted_loop *loop)
{
    for (uint32_t at = loop->block->first + 1; at < loop->block->end - 1; at++) {
        struct ptx_instruction in = *instruction(l, at);
        in.values = must_have(
            l, arena_copy(&l->program->arena, in.values, ptx_value_count(&in) * sizeof *in.values));
        PUSH(l, &l->draft, in);
    }
}

static void unroll(struct lowering *l, const struct counted_loop *loop)
{
    enum { LONG, REST, DONE, LABELS };
    struct ptx_value labels[LABELS];
    for (unsigned i = 0; i < LABELS; i++)
        labels[i] = (struct ptx_value){.kind = VALUE_LABEL, .number = l->function->label_count++};
    const struct ptx_value counter = loop->tested.base;
    const struct ptx_value goes_on = instruction(l, loop->block->end - 1)->guard;
    const int64_t margin = loop->tested.offset + (FACTOR - 2) * loop->step;

    PUSH(l, &l->draft, *instruction(l, loop->block->first));
    const struct ptx_value bound = loop->tested.addend.kind
                                       ? compute(l, loop, PTX_SUB, loop->bound, loop->tested.addend)
                                       : loop->bound;
    const struct ptx_value limit =
        compute(l, loop, PTX_SUB, bound, constant_value((uint64_t)margin));
    const struct ptx_value furthest =
        compute(l, loop, PTX_ADD, bound, constant_value((uint64_t)(2 * loop->step)));
    const struct ptx_value is_sound = compute(l, loop, PTX_SETP, limit, furthest);
    const struct ptx_value tests[] = {new_register(l, 1), is_sound,
                                      compute(l, loop, PTX_SETP, counter, limit)};
    add_to_draft(l, loop, PTX_AND, 3, tests)->types[0] = TYPE_PRED;
    branch_if(l, loop, tests[0], false, labels[REST]);

    ptx_add_modifier(add_to_draft(l, loop, PTX_LABEL, 1, &labels[LONG]), MOD_NOUNROLL);
    for (unsigned i = 0; i < FACTOR; i++)
        copy_body(l, loop);
    branch_if(l, loop, compute(l, loop, PTX_SETP, counter, limit), true, labels[LONG]);

    /* The last test is made again from the counter, so that the long loop need not make it. */
    const struct ptx_value last = compute(
        l, loop, PTX_ADD, counter, constant_value((uint64_t)(loop->tested.offset - loop->step)));
    const bool swap = loop->is_mirrored;
    struct ptx_value again = compute(l, loop, PTX_SETP, swap ? bound : last, swap ? last : bound);
    struct ptx_instruction *copy = &l->draft.items[l->draft.count - 1];
    memcpy(copy->modifiers, loop->test->modifiers, sizeof copy->modifiers);
    again.negated = goes_on.negated;
    branch_if(l, loop, again, false, labels[DONE]);

    ptx_add_modifier(add_to_draft(l, loop, PTX_LABEL, 1, &labels[REST]), MOD_NOUNROLL);
    copy_body(l, loop);
    branch_if(l, loop, goes_on, true, labels[REST]);
    add_to_draft(l, loop, PTX_LABEL, 1, &labels[DONE]);
}

/* The number of iterations, if the code just before sets the counter to a constant; or else 0. */
static uint32_t count_trips(const struct lowering *l, const struct counted_loop *loop,
                            uint32_t most)
{
    const struct flow_block *block = loop->block, *before = block - (block != l->flow.blocks);
    if (block->predecessor_count != 2 || &l->flow.blocks[block->predecessors[0]] != before ||
        before == block || loop->bound.kind != VALUE_CONSTANT || loop->tested.addend.kind ||
        before->end - before->first > LONGEST_SEARCH)
        return 0;
    const uint32_t at = writer_before(l, before, loop->tested.base, before->end);
    const struct ptx_instruction *start = at == NOWHERE ? NULL : instruction(l, at);
    if (!start || start->opcode != PTX_MOV || start->guard.kind || !is_plain_integer(l, start) ||
        start->values[1].kind != VALUE_CONSTANT)
        return 0;
    struct ptx_instruction test = *loop->test;
    struct ptx_value values[] = {test.values[0], loop->bound, loop->bound}, passed;
    test.values = values;
    for (uint32_t trips = 1; trips <= most; trips++) {
        values[loop->is_mirrored ? 2 : 1].constant =
            start->values[1].constant + (uint64_t)(loop->tested.offset + (trips - 1) * loop->step);
        if (reduces_to(l, &test, &passed) &&
            passed.constant == instruction(l, block->end - 1)->guard.negated)
            return trips;
    }
    return 0;
}

/* Before Hopper, ptxas goes much further to overlap shared loads with the arithmetic on them. */
static uint32_t most_trips(const struct lowering *l, const struct body *body)
{
    if (l->program->module->target < 90 && body->loads_shared &&
        2 * body->multiply_adds > body->length)
        return MOST_OVERLAPPED / body->length;
    return body->length <= MOST_WITH_LOAD ? MOST_FLATTENED / body->length : 0;
}

bool unroll_loops(struct lowering *l)
{
    uint32_t copied = 0;
    for (uint32_t b = 0; b < l->flow.block_count && l->draft.count < copied + MOST_ADDED; b++) {
        const struct flow_block *block = &l->flow.blocks[b];
        struct counted_loop loop;
        struct body body;
        if (!read_body(l, block, &body) || !find_counter(l, block, &loop))
            continue;
        const uint32_t trips = count_trips(l, &loop, most_trips(l, &body));
        if (!trips && (!body.is_private ||
                       body.length > (body.loads_global ? MOST_WITH_LOAD : MOST_INSTRUCTIONS)))
            continue;
        for (; copied < block->first + (trips != 0); copied++)
            PUSH(l, &l->draft, *instruction(l, copied));
        for (uint32_t i = 0; i < trips; i++)
            copy_body(l, &loop);
        if (!trips)
            unroll(l, &loop);
        copied = block->end;
    }
    if (!copied)
        return false;
    for (; copied < l->function->code.count; copied++)
        PUSH(l, &l->draft, *instruction(l, copied));
    adopt_draft(l);
    tidy_branches(l);
    return true;
}
