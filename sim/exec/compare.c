/* Comparisons and selections. A comparison is the set of outcomes for which it holds. */
#include <math.h>

#include "exec/warp.h"

enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

INLINED uint64_t integers_compare(const struct node *node, uint64_t a, uint64_t b)
{
    const uint64_t flip = node->sign ^ bit(63);
    const int64_t x = (int64_t)((a & node->mask) ^ flip), y = (int64_t)((b & node->mask) ^ flip);
    const uint64_t if_less = node->outcomes, if_equal = if_less / EQUAL,
                   if_greater = if_less / GREATER;
    return (x < y ? if_less : x == y ? if_equal : if_greater) & 1;
}

INLINED uint64_t reals_compare(const struct node *node, double a, double b)
{
    const uint64_t less = a < b ? LESS : 0, equal = a == b ? EQUAL : 0,
                   greater = a > b ? GREATER : 0;
    const uint64_t outcome = less | equal | greater;
    return (node->outcomes & (outcome ? outcome : UNORDERED)) != 0;
}

ROW_FUNCTION(compare_integers, integers_compare(node, a, b))
ROW_FUNCTION(compare_singles, reals_compare(node, float_of_bits(a), float_of_bits(b)))
ROW_FUNCTION(choose, c & 1 ? a : b)

static enum ptx_type source_type(const struct ptx_instruction *in)
{
    return in->types[in->opcode != PTX_SETP];
}

static bool part_holds(const struct node *node, uint64_t a, uint64_t b, unsigned part)
{
    const struct ptx_type_info *type = &ptx_types[source_type(node->in)];
    if (!type->is_float)
        return integers_compare(node, a, b);
    return reals_compare(node, real_operand(node, type->format, a >> 16 * part),
                         real_operand(node, type->format, b >> 16 * part));
}

static bool combined(const struct ptx_instruction *in, bool truth, uint64_t other)
{
    return ptx_has(in, MOD_AND)   ? truth & other
           : ptx_has(in, MOD_OR)  ? truth | (other & 1)
           : ptx_has(in, MOD_XOR) ? truth ^ (other & 1)
                                  : truth;
}

/* The second predicate is the first's complement, or the comparison of the upper halves. */
static void set_predicates(struct warp_state *warp, const struct node *node, uint32_t mask)
{
    const bool is_pair = ptx_types[node->in->types[0]].parts == 2;
    const uint64_t *a = source(warp, node, 1, 0), *b = source(warp, node, 2, 0),
                   *c = source(warp, node, 3, 0);
    EACH_ACTIVE (lane, mask) {
        const bool first = part_holds(node, a[lane], b[lane], 0);
        const bool second = is_pair ? part_holds(node, a[lane], b[lane], 1) : !first;
        const uint64_t other = c[lane];
        result(warp, node, 0)[lane] = combined(node->in, first, other);
        result(warp, node, 1)[lane] = combined(node->in, second, other);
    }
}

LANE_FUNCTION(set_value)
{
    const struct ptx_type_info *type = &ptx_types[node->in->types[0]];
    const bool is_pair = ptx_types[source_type(node->in)].parts == 2;
    const uint64_t yes = type->is_float ? number_encode(type->format, 1, ROUND_NEAREST)
                                        : low_bits(is_pair ? 16 : 64);
    uint64_t packed = 0;
    for (unsigned part = 0; part <= is_pair; part++)
        packed |= (combined(node->in, part_holds(node, a, b, part), c) ? yes : 0) << 16 * part;
    return packed;
}

LANE_FUNCTION(select_by_sign)
{
    return part_holds(node, c, 0, 0) ? a : b;
}

void prepare_compare(struct node *node)
{
    enum { ORDERED = LESS | EQUAL | GREATER, U = UNORDERED };
    static const uint8_t outcomes[MOD_COUNT + 1] = {
        [MOD_EQ] = EQUAL,        [MOD_NE] = LESS | GREATER,
        [MOD_LT] = LESS,         [MOD_LE] = LESS | EQUAL,
        [MOD_GT] = GREATER,      [MOD_GE] = GREATER | EQUAL,
        [MOD_LO] = LESS,         [MOD_LS] = LESS | EQUAL,
        [MOD_HI] = GREATER,      [MOD_HS] = GREATER | EQUAL,
        [MOD_EQU] = EQUAL | U,   [MOD_NEU] = LESS | GREATER | U,
        [MOD_LTU] = LESS | U,    [MOD_LEU] = LESS | EQUAL | U,
        [MOD_GTU] = GREATER | U, [MOD_GEU] = GREATER | EQUAL | U,
        [MOD_NUM] = ORDERED,     [MOD_NAN] = U};
    const struct ptx_instruction *in = node->in;
    const enum ptx_type type = source_type(in);
    node_set_type(node, type);
    node->outcomes = in->opcode == PTX_SLCT ? GREATER | EQUAL
                                            : outcomes[ptx_choice(in, MOD_EQ, MOD_NAN)] |
                                                  outcomes[ptx_choice(in, MOD_LO, MOD_HI)];
    const bool is_plain = ptx_value_count(in) == 3 && !ptx_has(in, MOD_FTZ);
    if (in->opcode == PTX_SELP)
        node->compute = choose;
    else if (!node->outcomes || type == TYPE_NONE)
        return;
    else if (in->opcode != PTX_SETP)
        node_each_lane(node, in->opcode == PTX_SET ? set_value : select_by_sign);
    else if (is_plain && (type == TYPE_F32 || !ptx_types[type].is_float))
        node->compute = type == TYPE_F32 ? compare_singles : compare_integers;
    else
        node->run = set_predicates;
}
