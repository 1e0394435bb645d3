/* Propagates copies and constants, folds offsets into addresses, and drops needless work. */
#include "base/hash.h"
#include "ptx/lower/lowering.h"

/* Gives a block's values of a register their own names, but for one that may outlive the block. */
static void rename_block(struct lowering *l, const struct flow_block *block, uint32_t *name_of,
                         uint32_t *last_whole_write)
{
    for (uint32_t at = block->first; at < block->end; at++) {
        const struct ptx_instruction *in = instruction(l, at);
        for (unsigned i = 0; !in->guard.kind && i < ptx_first_source(in); i++)
            if (in->values[i].kind == VALUE_REGISTER)
                last_whole_write[in->values[i].number] = at;
    }
    const uint32_t first_new = (uint32_t)l->function->register_bits.count;
    for (uint32_t at = block->first; at < block->end; at++) {
        struct ptx_instruction *in = instruction(l, at);
        for (unsigned i = ptx_value_count(in) + 1; i--;) { /* so sources come before results */
            struct ptx_value *value = i == ptx_value_count(in) ? &in->guard : &in->values[i];
            if (value->kind != VALUE_REGISTER)
                continue;
            const uint32_t reg = value->number;
            const struct register_facts *facts = &l->registers[reg];
            if (i < ptx_first_source(in) && !in->guard.kind && facts->writes > 1)
                name_of[reg] = facts->is_exposed && last_whole_write[reg] == at
                                   ? 0
                                   : new_register(l, register_bits(l, *value)).number;
            value->number = name_of[reg] >= first_new ? name_of[reg] : reg;
        }
    }
}

static void rename_values(struct lowering *l)
{
    const size_t count = l->function->register_bits.count;
    uint32_t *name_of = TAKE(l, uint32_t, count), *last_whole_write = TAKE(l, uint32_t, count);
    for (uint32_t b = 0; b < l->flow.block_count; b++)
        rename_block(l, &l->flow.blocks[b], name_of, last_whole_write);
    if (l->function->register_bits.count > count)
        survey(l);
}

/* A register or a constant that a move has put whole into its result; or else VALUE_NONE. */
static struct ptx_value copied_value(const struct lowering *l, const struct ptx_instruction *in)
{
    if (!in || in->opcode != PTX_MOV || ptx_value_count(in) != 2 || in->values[1].negated)
        return (struct ptx_value){0};
    const unsigned bits = register_bits(l, in->values[0]);
    const struct ptx_value source = in->values[1];
    if (bits > 64 || in->types[0] == TYPE_NONE || bits != ptx_types[in->types[0]].bits)
        return (struct ptx_value){0};
    if (source.kind == VALUE_CONSTANT)
        return constant_value(source.constant & low_bits(bits));
    return register_bits(l, source) == bits ? source : (struct ptx_value){0};
}

/* A sum of a register and a constant, of the register's width. */
struct sum {
    struct ptx_value base;
    uint64_t offset;
};

static struct sum as_sum(const struct lowering *l, struct ptx_value value, uint32_t at)
{
    const struct ptx_instruction *in = producer(l, value, at);
    if (in && in->opcode == PTX_ADD && is_plain_integer(l, in) &&
        in->values[2].kind == VALUE_CONSTANT &&
        register_bits(l, in->values[1]) == register_bits(l, value))
        return (struct sum){in->values[1], in->values[2].constant};
    return (struct sum){value, 0};
}

static uint64_t signed_offset(uint64_t offset, unsigned bits)
{
    const uint64_t sign = low_bits(bits) - low_bits(bits) / 2;
    return ((offset & low_bits(bits)) ^ sign) - sign;
}

/* The hardware's offsets have 24 bits. Only a shared address wraps as a 32-bit sum does. */
static void fold_offset(struct lowering *l, struct ptx_value *address, uint32_t at)
{
    enum { REACH = 1 << 23 };
    const struct ptx_instruction *in = instruction(l, at);
    const unsigned bits = register_bits(l, *address);
    const bool is_shared = in->spaces[0] == IN_SHARED || in->spaces[0] == IN_CLUSTER;
    if (bits != 64 && (bits != 32 || !is_shared))
        return;
    const struct sum sum = as_sum(l, *address, at);
    const uint64_t offset = address->constant + signed_offset(sum.offset, bits);
    if (offset + REACH < 2 * (uint64_t)REACH) {
        address->number = sum.base.number;
        address->constant = offset;
    }
}

/* Data that is stored or multiplied as a vector has to be in registers, unless it is 0. */
static bool takes_constant(const struct ptx_instruction *in, unsigned operand, unsigned bits,
                           uint64_t constant)
{
    if (bits == 1)
        return is_pure(in) || in->opcode == PTX_WGMMA;
    if (in->opcode >= PTX_ST && in->opcode <= PTX_RED_ASYNC)
        return !constant || operand == (in->opcode == PTX_ATOM);
    return is_pure(in) || ptx_length(in, operand) == 1;
}

static void propagate_into_sources(struct lowering *l, uint32_t at)
{
    struct ptx_instruction *in = instruction(l, at);
    const char *role = ptx_opcodes[in->opcode].operands;
    for (unsigned operand = 0; operand < in->operand_count; operand++, role += *role != '\0') {
        role += *role == '?';
        for (unsigned i = in->starts[operand]; *role != 'd' && i < in->starts[operand + 1]; i++) {
            struct ptx_value *value = &in->values[i];
            const struct ptx_value copy = copied_value(l, producer(l, *value, at));
            const unsigned bits = register_bits(l, *value);
            if (copy.kind == VALUE_REGISTER)
                value->number = copy.number;
            else if (copy.kind && takes_constant(in, operand, bits, copy.constant) &&
                     (bits == 1 || !value->negated))
                *value = constant_value(((copy.constant ^ value->negated) + value->constant) &
                                        low_bits(bits));
            if (*role == 'a' && i == in->starts[operand])
                fold_offset(l, value, at);
        }
    }
}

static void propagate_into_guard(struct lowering *l, uint32_t at)
{
    struct ptx_instruction *in = instruction(l, at);
    const struct ptx_instruction *maker = producer(l, in->guard, at);
    if (!maker || maker->guard.kind)
        return;
    const struct ptx_value copy = copied_value(l, maker);
    if (copy.kind == VALUE_REGISTER) {
        in->guard.number = copy.number;
    } else if (copy.kind && copy.constant != in->guard.negated) {
        in->guard = (struct ptx_value){0};
    } else if (maker->opcode == PTX_NOT && is_plain_integer(l, maker) &&
               register_bits(l, maker->values[1]) == 1) {
        in->guard.number = maker->values[1].number;
        in->guard.negated = !in->guard.negated;
    }
}

static void become_sum(struct lowering *l, struct ptx_instruction *in, struct sum sum)
{
    const unsigned bits = register_bits(l, in->values[0]);
    const struct ptx_value values[] = {in->values[0], sum.base,
                                       constant_value(signed_offset(sum.offset, bits))};
    const bool adds = values[2].constant != 0;
    rewrite(l, in, adds ? PTX_ADD : PTX_MOV, integer_type(bits, adds), adds ? 3 : 2, values);
}

/* Puts a constant last, and turns whatever only adds one into an addition. */
static void normalise(struct lowering *l, uint32_t at)
{
    struct ptx_instruction *in = instruction(l, at);
    const bool is_logic = in->opcode == PTX_OR || in->opcode == PTX_XOR;
    if ((is_logic || in->opcode == PTX_AND || in->opcode == PTX_ADD || in->opcode == PTX_MUL ||
         in->opcode == PTX_MAD) &&
        in->values[1].kind == VALUE_CONSTANT) {
        const struct ptx_value first = in->values[1];
        in->values[1] = in->values[2];
        in->values[2] = first;
    }
    struct ptx_value value;
    if (reduces_to(l, in, &value)) {
        become_sum(l, in, (struct sum){value, 0});
        return;
    }
    const unsigned bits = register_bits(l, in->values[0]);
    const struct ptx_value a = in->values[1], b = ptx_value(in, 2, 0);
    if (b.kind != VALUE_CONSTANT || register_bits(l, a) != bits || bits < 16)
        return;
    const bool is_disjoint = is_logic && !(b.constant & ~zero_bits(l, a) & low_bits(bits));
    if (in->opcode != PTX_ADD && in->opcode != PTX_SUB && !is_disjoint)
        return;
    struct sum sum = as_sum(l, a, at);
    sum.offset += in->opcode == PTX_SUB ? -b.constant : b.constant;
    if (in->opcode != PTX_ADD || sum.base.number != a.number)
        become_sum(l, in, sum);
}

/* An instruction's result is its operation on `sources`, plus `offset`. */
struct expression {
    struct ptx_value sources[3];
    uint64_t offset;
    uint32_t at; /* 1 + the instruction, or 0 */
};

/* What one more in a source adds to the result, or 0 if the result is not linear in it. */
static uint64_t slope(const struct ptx_instruction *in, unsigned operand)
{
    const struct ptx_value b = ptx_value(in, 2, 0);
    const uint64_t factor = operand == 1 && b.kind == VALUE_CONSTANT ? b.constant : 0;
    switch (in->opcode) {
    case PTX_ADD:
        return b.kind != VALUE_CONSTANT;
    case PTX_SUB:
        return operand == 1 ? 1 : UINT64_MAX;
    case PTX_SHL:
        return factor && factor < 64 ? bit((unsigned)factor) : 0;
    case PTX_MUL:
    case PTX_MAD:
        return operand == 3 ? 1 : ptx_has(in, MOD_WIDE) && factor > INT16_MAX ? 0 : factor;
    case PTX_CVT:
        return 1;
    default:
        return 0;
    }
}

static struct expression expression_of(const struct lowering *l, uint32_t at)
{
    const struct ptx_instruction *in = instruction(l, at);
    const bool is_plain = is_plain_integer(l, in);
    struct expression expression = {.at = at + 1};
    for (unsigned i = 1; i < ptx_value_count(in); i++) {
        struct sum sum = {in->values[i], 0};
        const unsigned bits = register_bits(l, sum.base), wanted = register_bits(l, in->values[0]);
        if (is_plain && slope(in, i) &&
            bits == (i == 3 ? wanted : ptx_types[in->types[in->opcode == PTX_CVT]].bits))
            sum = as_sum(l, sum.base, at);

        /* A sum that is then widened must be known not to have wrapped. */
        if (sum.offset && bits < wanted &&
            ((~zero_bits(l, sum.base) & low_bits(bits)) | sum.offset) >> (bits - 2))
            sum = (struct sum){in->values[i], 0};
        expression.sources[i - 1] = sum.base;
        expression.offset += sum.offset ? sum.offset * slope(in, i) : 0;
    }
    return expression;
}

static bool is_repeat(const struct lowering *l, const struct expression *old,
                      const struct expression *new)
{
    const uint32_t since = old->at - 1, at = new->at - 1;
    const struct ptx_instruction *a = instruction(l, since), *b = instruction(l, at);
    if (a->opcode != b->opcode || memcmp(a->types, b->types, sizeof a->types) != 0 ||
        memcmp(a->spaces, b->spaces, sizeof a->spaces) != 0 ||
        memcmp(a->modifiers, b->modifiers, sizeof a->modifiers) != 0 ||
        memcmp(a->starts, b->starts, sizeof a->starts) != 0 ||
        register_bits(l, a->values[0]) != register_bits(l, b->values[0]))
        return false;
    for (size_t i = 0; i < COUNT_OF(old->sources); i++)
        if (!same_value(old->sources[i], new->sources[i]) ||
            !is_unchanged(l, old->sources[i], since, at))
            return false;
    if (l->block_of[since] == l->block_of[at])
        return producer(l, a->values[0], at) == a;
    /* There are too few predicates to keep one for long. */
    return l->registers[a->values[0].number].is_stable && register_bits(l, a->values[0]) > 1 &&
           dominates(l, l->block_of[since], l->block_of[at]);
}

struct expressions {
    struct expression *latest; /* with each hash */
    size_t count;
};

static void reuse_result(struct lowering *l, struct expressions *seen, uint32_t at)
{
    struct ptx_instruction *in = instruction(l, at);
    if (ptx_result_count(in) != 1 || ptx_value_count(in) > 4 || !is_pure(in) ||
        in->opcode == PTX_LD || !register_bits(l, in->values[0]) ||
        register_bits(l, in->values[0]) > 64 ||
        (in->opcode == PTX_MOV && ptx_value(in, 1, 0).kind != VALUE_SPECIAL))
        return;
    const unsigned bits = register_bits(l, in->values[0]);
    if (bits != 1 && bits < 8)
        return;
    const struct expression expression = expression_of(l, at);
    uint64_t hash = in->opcode;
    for (size_t i = 0; i < COUNT_OF(expression.sources); i++)
        hash = hash_u64(hash * HASH_STEP + expression.sources[i].number +
                        hash_u64(expression.sources[i].constant));
    struct expression *old = &seen->latest[hash % seen->count];
    if (old->at && is_repeat(l, old, &expression))
        become_sum(
            l, in,
            (struct sum){instruction(l, old->at - 1)->values[0], expression.offset - old->offset});
    else
        *old = expression;
}

static void simplify_instruction(struct lowering *l, struct expressions *seen, uint32_t at)
{
    struct ptx_instruction *in = instruction(l, at);
    propagate_into_guard(l, at);
    propagate_into_sources(l, at);
    if (in->opcode == PTX_CVTA && in->spaces[0] == IN_GLOBAL && in->types[0] == TYPE_U64 &&
        ptx_value_count(in) == 2 && ptx_result_count(in) == 1)
        rewrite(l, in, PTX_MOV, TYPE_U64, 2, in->values); /* the two kinds of address are alike */
    if (is_plain_integer(l, in))
        normalise(l, at);
    reuse_result(l, seen, at);
    note_writes(l, at);
}

/* A plain load can go too, as it does in ptxas. */
static bool can_drop(const struct ptx_instruction *in)
{
    return is_pure(in) || (in->opcode == PTX_LD && !ptx_is_ordered(in) && !ptx_has(in, MOD_POLLS));
}

struct needs {
    bool *registers, *instructions;
    uint32_t *writers, *pending, pending_count;
};

static void need_instruction(struct needs *needs, uint32_t at)
{
    if (!needs->instructions[at])
        needs->pending[needs->pending_count++] = at;
    needs->instructions[at] = true;
}

static void need_value(const struct lowering *l, struct needs *needs, struct ptx_value value)
{
    if (value.kind != VALUE_REGISTER || needs->registers[value.number])
        return;
    needs->registers[value.number] = true;
    FOR_LINKS (link, &l->links, needs->writers[value.number])
        need_instruction(needs, l->links.items[link - 1].item);
}

static void drop_dead_code(struct lowering *l)
{
    const size_t registers = l->function->register_bits.count, count = l->function->code.count;
    struct needs needs = {TAKE(l, bool, registers), TAKE(l, bool, count),
                          TAKE(l, uint32_t, registers), TAKE(l, uint32_t, count), 0};
    l->links.count = 0;
    for (uint32_t at = 0; at < count; at++) {
        const struct ptx_instruction *in = instruction(l, at);
        for (unsigned i = 0; i < ptx_result_count(in); i++)
            if (in->values[i].kind == VALUE_REGISTER)
                LINK(l, &l->links, needs.writers[in->values[i].number], at);
        if (!can_drop(in))
            need_instruction(&needs, at);
    }
    for (size_t i = 0; i < l->function->parameters.count; i++)
        need_value(l, &needs, l->function->parameters.items[i].place);
    while (needs.pending_count) {
        const struct ptx_instruction *in = instruction(l, needs.pending[--needs.pending_count]);
        for (unsigned i = ptx_first_source(in); i < ptx_value_count(in); i++)
            need_value(l, &needs, in->values[i]);
        need_value(l, &needs, in->guard);
    }
    for (uint32_t at = 0; at < count; at++) {
        struct ptx_instruction *in = instruction(l, at);
        if (!needs.instructions[at])
            drop(in);
        else if (in->opcode == PTX_ATOM && ptx_result_count(in) == 1 && in->values[0].kind &&
                 !needs.registers[in->values[0].number])
            in->values[0] = (struct ptx_value){0};
    }
    survey(l);
}

void simplify(struct lowering *l)
{
    rename_values(l);
    find_zero_bits(l);
    struct expressions seen = {.count = 2 * l->function->code.count + 1021};
    seen.latest = TAKE_FACTS(l, struct expression, seen.count);
    for (uint32_t rank = 0; rank < l->flow.ranked_count; rank++) {
        const struct flow_block *block = &l->flow.blocks[l->flow.order[rank]];
        for (uint32_t at = block->first; at < block->end; at++)
            simplify_instruction(l, &seen, at);
    }
    drop_dead_code(l);
}
