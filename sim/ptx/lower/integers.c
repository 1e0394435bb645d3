/* What can be told of an integer instruction's result before it runs. */
#include "ptx/lower/lowering.h"

static bool is_integer(enum ptx_type type)
{
    const struct ptx_type_info *info = &ptx_types[type];
    return type == TYPE_PRED || (type != TYPE_NONE && !info->is_float && info->parts == 1 &&
                                 info->bits >= 8 && info->bits <= 64);
}

/* Whether it has no modifier but these. */
static bool has_only(const struct ptx_instruction *in, enum ptx_modifier first,
                     enum ptx_modifier last)
{
    struct ptx_instruction allowed = {0};
    for (enum ptx_modifier modifier = first; modifier <= last; modifier++)
        ptx_add_modifier(&allowed, modifier);
    for (size_t i = 0; i < COUNT_OF(in->modifiers); i++)
        if (in->modifiers[i] & ~allowed.modifiers[i])
            return false;
    return true;
}

static bool has_no_modifier(const struct ptx_instruction *in)
{
    return has_only(in, MOD_COUNT, MOD_COUNT - 1); /* an empty range */
}

bool is_plain_integer(const struct lowering *l, const struct ptx_instruction *in)
{
    if (!is_integer(in->types[0]) || !in->operand_count || ptx_result_count(in) != 1 ||
        ptx_value_count(in) != in->operand_count)
        return false;
    const unsigned bits = ptx_types[in->types[0]].bits, filled = register_bits(l, in->values[0]);
    for (unsigned i = 1; i < in->operand_count; i++)
        if (in->starts[i] != i || in->values[i].negated || in->values[i].kind == VALUE_NONE)
            return false;
    switch (in->opcode) {
    case PTX_MUL:
    case PTX_MAD:
        return bits >= 16 &&
               (ptx_has(in, MOD_WIDE)
                    ? has_only(in, MOD_WIDE, MOD_WIDE) && filled == 2 * bits && bits < 64
                    : ptx_has(in, MOD_LO) && has_only(in, MOD_LO, MOD_LO) && filled == bits);
    case PTX_SETP:
        return bits >= 16 && filled == 1 && in->operand_count == 3 &&
               has_only(in, MOD_EQ, MOD_GE) && ptx_choice(in, MOD_EQ, MOD_GE) != MOD_COUNT;
    case PTX_CVT:
        return is_integer(in->types[1]) && in->types[1] != TYPE_PRED && bits > 1 &&
               in->operand_count == 2 && filled == bits && has_no_modifier(in);
    case PTX_MOV:
    case PTX_AND:
    case PTX_OR:
    case PTX_XOR:
    case PTX_NOT:
        return filled == bits && has_no_modifier(in);
    case PTX_ADD:
    case PTX_SUB:
    case PTX_NEG:
    case PTX_SHL:
    case PTX_SHR:
    case PTX_MIN:
    case PTX_MAX:
    case PTX_SELP:
    case PTX_BFE:
        return bits >= 16 && filled == bits && has_no_modifier(in);
    default:
        return false;
    }
}

static uint64_t extend(uint64_t value, enum ptx_type type)
{
    const unsigned bits = ptx_types[type].bits;
    const uint64_t sign = ptx_types[type].is_signed ? low_bits(bits) - low_bits(bits) / 2 : 0;
    return ((value & low_bits(bits)) ^ sign) - sign;
}

static bool compare(enum ptx_modifier test, bool is_less, bool is_equal)
{
    const bool outcomes[] = {
        is_equal, !is_equal, is_less, is_less || is_equal, !is_less && !is_equal, !is_less};
    return outcomes[test - MOD_EQ];
}

/* All of its sources are constants. */
static bool evaluate(const struct ptx_instruction *in, uint64_t *result)
{
    const enum ptx_type type = in->types[in->opcode == PTX_CVT];
    const bool is_signed = ptx_types[type].is_signed;
    const uint64_t a = extend(ptx_value(in, 1, 0).constant, type);
    const uint64_t b = extend(ptx_value(in, 2, 0).constant, type);
    const uint64_t places = (uint32_t)ptx_value(in, 2, 0).constant;
    const bool is_less = is_signed ? (int64_t)a < (int64_t)b : a < b;
    const uint64_t fill = is_signed && (int64_t)a < 0 ? UINT64_MAX : 0;
    const struct {
        enum ptx_opcode opcode;
        uint64_t result;
    } results[] = {
        {PTX_ADD, a + b},
        {PTX_SUB, a - b},
        {PTX_MUL, a * b},
        {PTX_MAD, a * b + ptx_value(in, 3, 0).constant},
        {PTX_NEG, -a},
        {PTX_AND, a & b},
        {PTX_OR, a | b},
        {PTX_XOR, a ^ b},
        {PTX_NOT, ~a},
        {PTX_SHL, places < 64 ? a << places : 0},
        {PTX_SHR, places < 64 ? ((a ^ fill) >> places) ^ fill : fill},
        {PTX_MIN, is_less ? a : b},
        {PTX_MAX, is_less ? b : a},
        {PTX_CVT, a},
        {PTX_SETP,
         in->opcode == PTX_SETP && compare(ptx_choice(in, MOD_EQ, MOD_GE), is_less, a == b)},
    };
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        *result = results[i].result;
        if (results[i].opcode == in->opcode)
            return true;
    }
    return false;
}

bool reduces_to(const struct lowering *l, const struct ptx_instruction *in, struct ptx_value *value)
{
    const uint64_t all = low_bits(register_bits(l, in->values[0]));
    const struct ptx_value a = ptx_value(in, 1, 0), b = ptx_value(in, 2, 0),
                           c = ptx_value(in, 3, 0);
    unsigned constants = 0;
    for (unsigned i = 1; i < in->operand_count; i++)
        constants += in->values[i].kind == VALUE_CONSTANT;
    uint64_t result;
    if (constants + 1 == in->operand_count && evaluate(in, &result)) {
        *value = constant_value(result & all);
        return true;
    }
    if (in->opcode == PTX_SELP && c.kind == VALUE_CONSTANT && c.constant <= 1) {
        *value = c.constant ? a : b;
        return true;
    }
    if (b.kind != VALUE_CONSTANT || ptx_has(in, MOD_WIDE))
        return false;
    *value = a;
    switch (in->opcode) {
    case PTX_ADD:
    case PTX_OR:
    case PTX_XOR:
        return !(b.constant & all);
    case PTX_SHL:
    case PTX_SHR:
        return !b.constant;
    case PTX_MUL:
        return b.constant == 1;
    case PTX_AND:
        if (!(b.constant & ~zero_bits(l, a) & all))
            *value = constant_value(0);
        return value->kind == VALUE_CONSTANT || !(~(b.constant | zero_bits(l, a)) & all);
    default:
        return false;
    }
}

uint64_t zero_bits(const struct lowering *l, struct ptx_value value)
{
    if (value.kind == VALUE_SPECIAL && value.number <= SPECIAL_TID_Z)
        return low_bits(32) & ~low_bits(10);
    if (value.kind == VALUE_SPECIAL && value.number == SPECIAL_LANEID)
        return low_bits(32) & ~low_bits(5);
    return value.kind == VALUE_CONSTANT   ? ~value.constant
           : value.kind == VALUE_REGISTER ? l->zeros[value.number]
                                          : 0;
}

static unsigned trailing(uint64_t zeros)
{
    return ~zeros ? lowest_bit(~zeros) : 64;
}

/* The bits that a number of `bits` bits needs. */
static unsigned length_of(uint64_t zeros, unsigned bits)
{
    const uint64_t ones = ~zeros & low_bits(bits);
    return ones ? 64 - (unsigned)__builtin_clzll(ones) : 0;
}

static uint64_t zeros_of_sum(uint64_t a, uint64_t b, unsigned bits)
{
    if (!(~a & ~b & low_bits(bits)))
        return a & b;
    return low_bits(trailing(a & b)) | ~low_bits(length_of(a & b, bits) + 1);
}

static uint64_t zeros_of_product(uint64_t a, uint64_t b, unsigned bits)
{
    const unsigned a_length = length_of(a, bits), b_length = length_of(b, bits);
    const unsigned low = (unsigned)(min_u64(trailing(a), bits) + min_u64(trailing(b), bits));
    return low_bits(low) |
           (a_length < bits && b_length < bits ? ~low_bits(a_length + b_length) : 0);
}

static uint64_t zeros_of_result(const struct lowering *l, const struct ptx_instruction *in)
{
    const enum ptx_type type = in->types[in->opcode == PTX_CVT];
    const unsigned bits = ptx_types[type].bits;
    const struct ptx_value second = ptx_value(in, 2, 0);
    const uint64_t a = zero_bits(l, ptx_value(in, 1, 0)), b = zero_bits(l, second);
    const uint64_t extended = ~extend(~a, type);
    const bool is_fixed = second.kind == VALUE_CONSTANT && second.constant < bits;
    const unsigned places = is_fixed ? (unsigned)second.constant : 0;
    switch (in->opcode) {
    case PTX_MOV:
    case PTX_CVT:
        return extended;
    case PTX_AND:
        return a | b;
    case PTX_OR:
    case PTX_XOR:
    case PTX_SELP:
    case PTX_MIN:
    case PTX_MAX:
        return a & b;
    case PTX_ADD:
        return zeros_of_sum(a, b, bits);
    case PTX_SUB:
        return low_bits(trailing(a & b));
    case PTX_MUL:
        return zeros_of_product(a, b, bits);
    case PTX_MAD:
        return zeros_of_sum(zeros_of_product(a, b, bits), zero_bits(l, in->values[3]),
                            register_bits(l, in->values[0]));
    case PTX_SHL:
        return is_fixed ? ~(~a << places) : low_bits(trailing(a));
    case PTX_SHR:
        return is_fixed ? (uint64_t)((int64_t)extended >> places) : 0;
    case PTX_BFE:
        return in->values[3].kind == VALUE_CONSTANT && !ptx_types[type].is_signed
                   ? ~low_bits((uint8_t)in->values[3].constant)
                   : 0;
    default:
        return 0;
    }
}

static bool narrow_zeros(struct lowering *l, const struct ptx_instruction *in, bool is_plain,
                         bool low_only)
{
    uint64_t zeros = is_plain ? zeros_of_result(l, in) : 0;
    bool changed = false;
    for (unsigned i = 0; i < ptx_result_count(in); i++) {
        const uint32_t reg = in->values[i].number;
        if (in->values[i].kind != VALUE_REGISTER)
            continue;
        if (low_only && !l->registers[reg].is_stable && (l->zeros[reg] & ~zeros))
            zeros = low_bits(trailing(zeros));
        changed |= (l->zeros[reg] & ~zeros) != 0;
        l->zeros[reg] &= zeros;
    }
    return changed;
}

/*
 * Starts by supposing that every register is 0, and corrects that until it holds. A counter would
 * lose one high bit in each round, so what still changes in the second keeps only its low bits.
 */
void find_zero_bits(struct lowering *l)
{
    enum { MOST_ROUNDS = 12 };
    const size_t count = l->function->register_bits.count;
    bool *is_plain = TAKE(l, bool, l->function->code.count);
    l->zeros = TAKE(l, uint64_t, count);
    for (uint32_t at = 0; at < l->function->code.count; at++)
        is_plain[at] = is_plain_integer(l, instruction(l, at));
    for (size_t reg = 0; reg < count; reg++)
        l->zeros[reg] =
            l->registers[reg].writes ? low_bits(l->function->register_bits.items[reg]) : 0;
    for (size_t i = 0; i < l->function->parameters.count; i++)
        if (l->function->parameters.items[i].place.kind == VALUE_REGISTER)
            l->zeros[l->function->parameters.items[i].place.number] = 0;
    for (unsigned round = 0; round < MOST_ROUNDS; round++) {
        bool changed = false;
        for (uint32_t rank = 0; rank < l->flow.ranked_count; rank++) {
            const struct flow_block *block = &l->flow.blocks[l->flow.order[rank]];
            for (uint32_t at = block->first; at < block->end; at++)
                changed |= narrow_zeros(l, instruction(l, at), is_plain[at], round > 0);
        }
        if (!changed)
            return;
    }
    memset(l->zeros, 0, count * sizeof *l->zeros);
}
