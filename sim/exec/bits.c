/* Logic, shifts and bit fields. A predicate is its row's lowest bit, so logic serves it too. */
#include "exec/warp.h"

/* All ones if a shift by so many places leaves anything of 64 bits. */
INLINED uint64_t in_range(uint64_t places)
{
    return -(uint64_t)((places & 0xffffffc0) == 0);
}

/* A negative number is shifted as its complement, so that ones come in. */
INLINED uint64_t shifted_right(const struct node *node, uint64_t value, uint64_t places)
{
    const uint64_t ones = -(uint64_t)((value & node->sign) != 0);
    return ((extended(node, value) ^ ones) >> (places & 63) & in_range(places)) ^ ones;
}

/* Bit 4a + 2b + c of the table is the result for those three bits. */
INLINED uint64_t look_up(uint64_t table, uint64_t a, uint64_t b, uint64_t c)
{
    uint64_t value = 0;
#pragma GCC unroll 8
    for (unsigned i = 0; i < 8; i++)
        value |= -(table >> i & 1) & (i & 4 ? a : ~a) & (i & 2 ? b : ~b) & (i & 1 ? c : ~c);
    return value;
}

ROW_FUNCTION(both, a &b)
ROW_FUNCTION(either, a | b)
ROW_FUNCTION(differ, a ^ b)
ROW_FUNCTION(invert, ~a)
ROW_FUNCTION(is_zero, !(a & node->mask))
ROW_FUNCTION(logic_table, look_up(d, a, b, c))
ROW_FUNCTION(shift_left, a << (b & 63) & in_range(b))
ROW_FUNCTION(shift_right, shifted_right(node, a, b))

/* lop3 may also say whether its result is 0, joined with another predicate. */
static void look_up_and_test(struct warp_state *warp, const struct node *node, uint32_t mask)
{
    row values, flags;
    logic_table(node, values, source(warp, node, 1, 0), source(warp, node, 2, 0),
                source(warp, node, 3, 0), source(warp, node, 4, 0));
    const uint64_t *other = source(warp, node, 5, 0);
    EACH_LANE (lane) {
        const bool is_set = (uint32_t)values[lane] != 0;
        flags[lane] = ptx_has(node->in, MOD_AND) ? is_set & other[lane] : is_set | other[lane];
    }
    blend_row(result(warp, node, 0), values, mask);
    blend_row(result(warp, node, 1), flags, mask);
}

static unsigned width_of(const struct node *node)
{
    return ptx_types[node->in->types[0]].bits;
}

static unsigned clamped_or_wrapped(const struct node *node, uint64_t count)
{
    return (unsigned)(ptx_has(node->in, MOD_CLAMP) ? min_u64((uint32_t)count, 32) : count & 31);
}

LANE_FUNCTION(funnel)
{
    const uint64_t joined = b << 32 | (uint32_t)a;
    const unsigned places = clamped_or_wrapped(node, c);
    return ptx_has(node->in, MOD_L) ? joined << places >> 32 : joined >> places;
}

LANE_FUNCTION(population)
{
    return (uint64_t)__builtin_popcountll(a & node->mask);
}

static unsigned significant_bits(uint64_t value)
{
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

LANE_FUNCTION(leading_zeros)
{
    return width_of(node) - significant_bits(a & node->mask);
}

LANE_FUNCTION(find_top)
{
    const unsigned length = significant_bits((a & node->sign ? ~a : a) & node->mask);
    return length && ptx_has(node->in, MOD_SHIFTAMT) ? width_of(node) - length : length - 1;
}

/* The place of the c-th set bit of a, counting up or down from bit b. */
LANE_FUNCTION(find_nth)
{
    const int64_t offset = (int32_t)c;
    int64_t left = offset < 0 ? -offset : offset;
    for (uint32_t at = (uint32_t)b; at < 32; at += offset < 0 ? UINT32_MAX : 1) {
        if ((a >> at & 1) && --left <= 0)
            return at;
        if (!offset)
            break;
    }
    return UINT32_MAX;
}

LANE_FUNCTION(reverse)
{
    uint64_t reversed = 0;
    for (unsigned i = 0; i < width_of(node); i++)
        reversed = reversed << 1 | (a >> i & 1);
    return reversed;
}

/* PTX allows 0 to 255. Beyond that, a GPU reads one byte for 32 bits, but all for 64 bits. */
static unsigned field_count(const struct node *node, uint64_t count)
{
    return (unsigned)min_u64(width_of(node) == 64 ? (uint32_t)count : count & 0xff, 64);
}

LANE_FUNCTION(extract)
{
    const unsigned length = field_count(node, c);
    const uint64_t field = shifted_right(node, a, field_count(node, b)) & low_bits(length);
    const uint64_t sign = node->sign && length ? bit(length - 1) : 0;
    return (field ^ sign) - sign;
}

LANE_FUNCTION(insert)
{
    const unsigned place = field_count(node, c);
    const uint64_t field = (low_bits(field_count(node, d)) << place % 64) & in_range(place);
    return (b & ~field) | (a << place % 64 & field);
}

LANE_FUNCTION(make_mask)
{
    return low_bits(clamped_or_wrapped(node, b)) << clamped_or_wrapped(node, a);
}

LANE_FUNCTION(extend_field)
{
    return extract(node, a, 0, clamped_or_wrapped(node, b), 0);
}

LANE_FUNCTION(permute)
{
    /* Each named mode is a choice among four selectors. */
    static const uint16_t selectors[][4] = {
        {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
        {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
        {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232}};
    const enum ptx_modifier mode = ptx_choice(node->in, MOD_F4E, MOD_RC16);
    const uint64_t bytes = b << 32 | (uint32_t)a;
    uint64_t chosen = 0;
    c = mode == MOD_COUNT ? c : selectors[mode - MOD_F4E][c & 3];
    for (unsigned i = 0; i < 4; i++, c >>= 4) {
        const uint64_t byte = bytes >> 8 * (c & 7) & 0xff;
        chosen |= (c & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return chosen;
}

void prepare_bits(struct node *node)
{
    static row_function *const rows[PTX_OPCODE_COUNT] = {
        [PTX_AND] = both,       [PTX_OR] = either,      [PTX_XOR] = differ,
        [PTX_NOT] = invert,     [PTX_CNOT] = is_zero,   [PTX_LOP3] = logic_table,
        [PTX_SHL] = shift_left, [PTX_SHR] = shift_right};
    static lane_function *const lanes[PTX_OPCODE_COUNT] = {
        [PTX_SHF] = funnel,         [PTX_POPC] = population, [PTX_CLZ] = leading_zeros,
        [PTX_BFIND] = find_top,     [PTX_FNS] = find_nth,    [PTX_BREV] = reverse,
        [PTX_BFE] = extract,        [PTX_BFI] = insert,      [PTX_BMSK] = make_mask,
        [PTX_SZEXT] = extend_field, [PTX_PRMT] = permute};
    if (node->in->opcode == PTX_LOP3 && ptx_result_count(node->in) == 2)
        node->run = look_up_and_test;
    if (node->in->types[0] == TYPE_NONE || ptx_result_count(node->in) != 1)
        return;
    node->compute = rows[node->in->opcode];
    if (!node->compute)
        node_each_lane(node, lanes[node->in->opcode]);
}
