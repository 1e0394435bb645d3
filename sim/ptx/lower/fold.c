/*
 * Finds pairs of instructions that the hardware does as one. Only the ops change: the executor
 * still runs both, so a multiply and an add that become an FFMA are still rounded twice.
 */
#include "ptx/lower/lowering.h"

enum shape {
    OTHER,
    SUM,
    NEGATION,
    PRODUCT,
    WIDE_PRODUCT,
    LEFT_SHIFT, /* by a constant, as is the next */
    RIGHT_SHIFT,
    LOGIC,
    INVERSE,
    COMPARISON,
    ZERO_TEST,
    SIGN_EXTENSION,
    CHOICE,    /* between two constants */
    FLOAT_SUM, /* with no rounding stated, as is the next */
    FLOAT_PRODUCT,
};

/* Which readers of a result may fold it in. Those of a shared one each repeat its work. */
enum reach { SOLE_READER, NEARBY, ANYWHERE };

/*
 * In a recipe, a and b are the first instruction's sources, and c is the second's other one. With
 * no recipe, the first instruction takes c as one more source.
 */
static const struct fold_rule {
    uint8_t second, first, bits; /* of the value between them; 0 for any */
    uint8_t reach;
    const char *recipe;
} rules[] = {
    {SUM, WIDE_PRODUCT, 0, ANYWHERE, NULL},
    {SUM, PRODUCT, 32, ANYWHERE, NULL},
    {SUM, PRODUCT, 64, SOLE_READER, NULL},
    {SUM, LEFT_SHIFT, 32, ANYWHERE, "LEA d = a c #"},
    {SUM, LEFT_SHIFT, 64, NEARBY, "LEA d0 p = a0 c0 #; LEA.HI.X d1 = a0 c1 a1 p"},
    {SUM, RIGHT_SHIFT, 32, SOLE_READER, "LEA.HI d = a c #"},
    {SUM, SIGN_EXTENSION, 64, SOLE_READER, "IADD3 d0 p = a c0; LEA.HI.X.SX32 d1 = a c1 p"},
    {SUM, NEGATION, 32, ANYWHERE, "IADD3 d = a c"},
    {SUM, SUM, 32, SOLE_READER, "IADD3 d = a b c"},
    {SUM, SUM, 64, SOLE_READER, "IADD3 d0 p = a0 b0 c0; IADD3.X d1 = a1 b1 c1 p"},
    {LOGIC, COMPARISON, 1, NEARBY, NULL},
    {LOGIC, LOGIC, 1, SOLE_READER, "PLOP3 d = a b c"},
    {LOGIC, INVERSE, 32, ANYWHERE, "LOP3 d = a c"},
    {LOGIC, LOGIC, 32, SOLE_READER, "LOP3 d = a b c"},
    {LOGIC, LOGIC, 64, SOLE_READER, "LOP3 d0 = a0 b0 c0; LOP3 d1 = a1 b1 c1"},
    {ZERO_TEST, CHOICE, 0, ANYWHERE, "MOV d = a"},
    {ZERO_TEST, LOGIC, 32, SOLE_READER, "LOP3 d = a b"},
    {FLOAT_SUM, FLOAT_PRODUCT, 0, NEARBY, NULL},
};

static enum shape shape_of(const struct lowering *l, const struct ptx_instruction *in)
{
    const struct ptx_value b = ptx_value(in, 2, 0);
    const bool is_sum = in->opcode == PTX_ADD || in->opcode == PTX_SUB;
    if (in->opcode == PTX_SELP && b.kind == VALUE_CONSTANT &&
        ptx_value(in, 1, 0).kind == VALUE_CONSTANT)
        return CHOICE;
    if (in->operand_count < 2 || in->operand_count > 3 ||
        ptx_value_count(in) != in->operand_count || ptx_result_count(in) != 1)
        return OTHER;
    if (in->opcode == PTX_SETP)
        return COMPARISON;
    if (ptx_types[in->types[0]].is_float && ptx_choice(in, MOD_RN, MOD_RP) == MOD_COUNT)
        return is_sum ? FLOAT_SUM : in->opcode == PTX_MUL ? FLOAT_PRODUCT : OTHER;
    if (!is_plain_integer(l, in))
        return OTHER;
    switch (in->opcode) {
    case PTX_NEG:
        return NEGATION;
    case PTX_MUL:
        return ptx_has(in, MOD_WIDE) ? WIDE_PRODUCT : PRODUCT;
    case PTX_SHL:
        return b.kind == VALUE_CONSTANT ? LEFT_SHIFT : OTHER;
    case PTX_SHR:
        return b.kind == VALUE_CONSTANT ? RIGHT_SHIFT : OTHER;
    case PTX_AND:
    case PTX_OR:
    case PTX_XOR:
        return LOGIC;
    case PTX_NOT:
        return INVERSE;
    case PTX_CVT:
        return in->types[1] == TYPE_S32 ? SIGN_EXTENSION : OTHER;
    default:
        return is_sum ? SUM : OTHER;
    }
}

static void combine(const struct fold_rule *rule, const struct ptx_instruction *first,
                    const struct ptx_instruction *second, struct ptx_value other,
                    struct folded *out)
{
    *out = (struct folded){
        *first, {second->values[0], first->values[1], ptx_value(first, 2, 0), other}, rule->recipe};
    if (rule->first == CHOICE)
        out->values[1] = ptx_value(first, 3, 0);
    out->in.values = out->values;
    out->in.opcode = first->opcode == PTX_MUL ? PTX_MAD : first->opcode;
    out->in.operand_count = COUNT_OF(out->values);
    for (uint16_t i = 0; i <= out->in.operand_count; i++)
        out->in.starts[i] = i;
}

/* Whether a 64-bit value is only a 32-bit one, extended. If so, gives that. */
static bool narrow(const struct lowering *l, struct ptx_value *value, uint32_t at)
{
    const struct ptx_instruction *in = producer(l, *value, at);
    if (in && shape_of(l, in) == SIGN_EXTENSION) {
        *value = in->values[1];
        return true;
    }
    return zero_bits(l, *value) >> 32 == UINT32_MAX;
}

static bool fold_extensions(struct lowering *l, const struct ptx_instruction *in, uint32_t at,
                            struct folded *out)
{
    if ((in->opcode != PTX_MUL && in->opcode != PTX_MAD) || ptx_types[in->types[0]].bits != 64 ||
        !is_plain_integer(l, in))
        return false;
    *out = (struct folded){*in,
                           {in->values[0], in->values[1], in->values[2], ptx_value(in, 3, 0)},
                           "IMAD.WIDE d = a0 b0 c"};
    out->in.values = out->values;
    if (narrow(l, &out->values[1], at) && narrow(l, &out->values[2], at))
        return true;
    const bool swap = zero_bits(l, in->values[1]) >> 32 == UINT32_MAX;
    out->values[1] = in->values[swap ? 2 : 1];
    out->values[2] = in->values[swap ? 1 : 2];
    out->recipe = zero_bits(l, out->values[2]) >> 32 == UINT32_MAX
                      ? "IMAD t = a1 b0; IMAD.WIDE.U32 T = a0 b0 c; MOV d0 = T0; IADD3 d1 = T1 t"
                      : NULL;
    return out->recipe != NULL;
}

/* Two floats can be rounded and packed at once. */
static bool fold_packing(const struct lowering *l, const struct ptx_instruction *in, uint32_t at,
                         struct folded *out)
{
    struct ptx_value halves[2];
    if (ptx_result_count(in) != 1 || ptx_length(in, 1) != 2 ||
        register_bits(l, in->values[0]) != 32)
        return false;
    for (unsigned i = 0; i < 2; i++) {
        const struct ptx_instruction *first = producer(l, in->values[1 + i], at);
        if (!first || first->opcode != PTX_CVT || first->types[1] != TYPE_F32 ||
            !ptx_types[first->types[0]].is_float)
            return false;
        halves[i] = ptx_value(first, 1, 0);
    }
    *out = (struct folded){
        {.values = out->values, .starts = {0, 1, 2, 3}, .opcode = PTX_CVT, .operand_count = 3},
        {in->values[0], halves[0], halves[1]},
        "F2FP.PACK_AB d = a b"};
    return true;
}

bool fold(struct lowering *l, const struct ptx_instruction *in, struct folded *out)
{
    const uint32_t at = (uint32_t)(in - l->function->code.items);
    if (in->opcode == PTX_MOV)
        return fold_packing(l, in, at, out);
    if (fold_extensions(l, in, at, out))
        return l->has_folded[at] = true;
    enum shape shape = shape_of(l, in);
    if (shape == COMPARISON && (ptx_has(in, MOD_EQ) || ptx_has(in, MOD_NE)) &&
        same_value(ptx_value(in, 2, 0), constant_value(0)))
        shape = ZERO_TEST;
    if (shape != SUM && shape != LOGIC && shape != ZERO_TEST && shape != FLOAT_SUM)
        return false;

    const struct fold_rule *best = rules + COUNT_OF(rules);
    enum reach best_reach = SOLE_READER;
    for (unsigned side = 1; side <= 2; side++) {
        const struct ptx_value value = ptx_value(in, side, 0), other = ptx_value(in, 3 - side, 0);
        const struct ptx_instruction *first = producer(l, value, at);
        const uint32_t from = first ? (uint32_t)(first - l->function->code.items) : 0;
        if (!first || l->has_folded[from])
            continue;
        const struct register_facts *facts = &l->registers[value.number];
        if (shape == FLOAT_SUM && facts->sums < facts->reads) /* the product is needed anyway */
            continue;
        const enum reach reach = l->block_of[from] != l->block_of[at] ? ANYWHERE
                                 : facts->reads > 1                   ? NEARBY
                                                                      : SOLE_READER;
        const enum shape first_shape = shape_of(l, first);
        for (const struct fold_rule *rule = rules; rule < best + (reach < best_reach); rule++) {
            if (rule->second == shape && rule->first == first_shape &&
                (!rule->bits || rule->bits == register_bits(l, value)) && reach <= rule->reach) {
                combine(rule, first, in, other, out);
                best = rule;
                best_reach = reach;
            }
        }
    }
    return l->has_folded[at] = best < rules + COUNT_OF(rules);
}
