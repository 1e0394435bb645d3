/* Integer arithmetic. Sources are extended to 64 bits, so one function serves every width. */
#include "exec/warp.h"

#define X(value) extended(node, value)

/* Orders values of the node's type as signed numbers, which hosts compare fastest. */
INLINED int64_t ranked(const struct node *node, uint64_t value)
{
    return (int64_t)(X(value) ^ (node->sign ? 0 : bit(63)));
}

ROW_FUNCTION(add, a + b)
ROW_FUNCTION(subtract, a - b)
ROW_FUNCTION(negate, -a)
ROW_FUNCTION(absolute, (int64_t)X(a) < 0 ? -a : a)
ROW_FUNCTION(minimum, ranked(node, a) < ranked(node, b) ? a : b)
ROW_FUNCTION(maximum, ranked(node, a) < ranked(node, b) ? b : a)
ROW_FUNCTION(difference, c + (ranked(node, a) < ranked(node, b) ? b - a : a - b))

/* An absent addend reads as 0, so these multiply too. */
ROW_FUNCTION(multiply_32, (uint64_t)(uint32_t)a *(uint32_t)b + c)
ROW_FUNCTION(multiply_wide, X(a) * X(b) + c)

static uint64_t high_half(const struct node *node, uint64_t a, uint64_t b)
{
    __extension__ typedef unsigned __int128 wide;
    const unsigned bits = ptx_types[node->in->types[0]].bits;
    if (bits < 64)
        return X(a) * X(b) >> bits;
    const uint64_t high = (uint64_t)((wide)a * b >> 64);
    return high - (a & node->sign ? b : 0) - (b & node->sign ? a : 0);
}

static uint64_t saturated(int64_t value)
{
    return (uint64_t)(value > INT32_MAX ? INT32_MAX : value < INT32_MIN ? INT32_MIN : value);
}

static uint64_t plus(const struct node *node, uint64_t a, uint64_t b)
{
    return ptx_has(node->in, MOD_SAT) ? saturated((int64_t)(X(a) + X(b))) : a + b;
}

LANE_FUNCTION(multiply_high)
{
    return plus(node, high_half(node, a, b), c);
}

LANE_FUNCTION(multiply_24)
{
    const uint64_t sign = node->sign ? bit(23) : 0;
    const uint64_t product =
        (((a & low_bits(24)) ^ sign) - sign) * (((b & low_bits(24)) ^ sign) - sign);
    return plus(node, ptx_has(node->in, MOD_HI) ? product >> 16 : product, c);
}

LANE_FUNCTION(dot_product)
{
    const struct ptx_instruction *in = node->in;
    const bool pairs = in->opcode == PTX_DP2A, b_is_signed = ptx_types[in->types[1]].is_signed;
    b >>= ptx_has(in, MOD_HI) ? 16 : 0;
    for (unsigned i = 0; i < (pairs ? 2 : 4); i++)
        c += (pairs ? extended_as(node->sign ? TYPE_S16 : TYPE_U16, a >> 16 * i)
                    : extended_as(node->sign ? TYPE_S8 : TYPE_U8, a >> 8 * i)) *
             extended_as(b_is_signed ? TYPE_S8 : TYPE_U8, b >> 8 * i);
    return c;
}

/* vabsdiff2 and vabsdiff4, whose types are the result's and then each source's. */
LANE_FUNCTION(part_differences)
{
    const struct ptx_instruction *in = node->in;
    const unsigned bits = ptx_has(in, MOD_V4) ? 8 : 16;
    const enum ptx_type parts[] = {bits == 8 ? TYPE_U8 : TYPE_U16, bits == 8 ? TYPE_S8 : TYPE_S16};
    const uint64_t most = ptx_has(in, MOD_SAT) ? low_bits(bits - (node->sign != 0)) : UINT64_MAX;
    uint64_t packed = 0;
    for (unsigned shift = 0; shift < 32; shift += bits) {
        const uint64_t gap = extended_as(parts[ptx_types[in->types[1]].is_signed], a >> shift) -
                             extended_as(parts[ptx_types[in->types[2]].is_signed], b >> shift);
        const uint64_t size = min_u64((int64_t)gap < 0 ? -gap : gap, most);
        packed |= (size & low_bits(bits)) << shift;
        c += size;
    }
    return ptx_has(in, MOD_ADD) ? c : packed;
}

/* PTX leaves division by zero to the machine. Here it gives all ones. */
LANE_FUNCTION(quotient)
{
    a = X(a);
    b = X(b);
    if (!b || (node->sign && b == UINT64_MAX))
        return b ? -a : UINT64_MAX;
    return node->sign ? (uint64_t)((int64_t)a / (int64_t)b) : a / b;
}

LANE_FUNCTION(remainder_of)
{
    return X(b) ? a - b * quotient(node, a, b, 0, 0) : UINT64_MAX;
}

/* Sums, minima and maxima that saturate, clamp at zero or come two to a register. */
LANE_FUNCTION(each_part)
{
    const struct ptx_instruction *in = node->in;
    const struct ptx_type_info *type = &ptx_types[in->types[0]];
    uint64_t packed = 0;
    for (unsigned shift = 0; shift < type->bits; shift += (unsigned)type->bits / type->parts) {
        const uint64_t x = X(a >> shift), y = X(b >> shift);
        uint64_t value = in->opcode == PTX_ADD                                            ? x + y
                         : in->opcode == PTX_SUB                                          ? x - y
                         : (ranked(node, x) < ranked(node, y)) == (in->opcode == PTX_MIN) ? x
                                                                                          : y;
        value = ptx_has(in, MOD_SAT) ? saturated((int64_t)value) : value;
        packed |= (ptx_has(in, MOD_RELU) && (int64_t)value < 0 ? 0 : value & node->mask) << shift;
    }
    return packed;
}

/* A GPU subtracts by adding the complement, so its flag is set if nothing was borrowed. */
static void add_with_carry(struct warp_state *warp, const struct node *node, uint32_t mask)
{
    const struct ptx_instruction *in = node->in;
    const bool multiplies = in->opcode == PTX_MAD || in->opcode == PTX_MADC;
    const bool subtracts = in->opcode == PTX_SUB || in->opcode == PTX_SUBC;
    const uint64_t *a = source(warp, node, 1, 0), *b = source(warp, node, 2, 0);
    const uint64_t *addend = multiplies ? source(warp, node, 3, 0) : b;
    const uint64_t *carries = source(warp, node, multiplies ? 4 : 3, 0);
    EACH_ACTIVE (lane, mask) {
        const uint64_t carry = ptx_is(in, CARRIES) ? carries[lane] & 1 : subtracts;
        const uint64_t y = (subtracts ? ~addend[lane] : addend[lane]) & node->mask;
        const uint64_t x = node->mask & (!multiplies           ? a[lane]
                                         : ptx_has(in, MOD_HI) ? high_half(node, a[lane], b[lane])
                                                               : a[lane] * b[lane]);
        const uint64_t sum = (x + y + carry) & node->mask;
        result(warp, node, 0)[lane] = sum;
        result(warp, node, 1)[lane] = sum < x || (carry && sum == x);
    }
}

void prepare_integer(struct node *node)
{
    static row_function *const rows[PTX_OPCODE_COUNT] = {
        [PTX_ADD] = add,     [PTX_SUB] = subtract, [PTX_NEG] = negate,    [PTX_ABS] = absolute,
        [PTX_MIN] = minimum, [PTX_MAX] = maximum,  [PTX_SAD] = difference};
    static lane_function *const lanes[PTX_OPCODE_COUNT] = {
        [PTX_ADD] = each_part,     [PTX_SUB] = each_part,     [PTX_MIN] = each_part,
        [PTX_MAX] = each_part,     [PTX_MUL] = multiply_high, [PTX_MAD] = multiply_high,
        [PTX_MUL24] = multiply_24, [PTX_MAD24] = multiply_24, [PTX_DP4A] = dot_product,
        [PTX_DP2A] = dot_product,  [PTX_DIV] = quotient,      [PTX_REM] = remainder_of};
    const struct ptx_instruction *in = node->in;
    const struct ptx_type_info *type = &ptx_types[in->types[0]];
    const bool is_plain = type->parts == 1 && !ptx_has(in, MOD_SAT) && !ptx_has(in, MOD_RELU);
    const bool picks = in->opcode == PTX_MIN || in->opcode == PTX_MAX;
    if (in->types[0] <= TYPE_B1 || (picks && in->operand_count > 3))
        return;
    if (ptx_has(in, MOD_CC) || ptx_is(in, CARRIES))
        node->run = add_with_carry;
    else if ((in->opcode == PTX_MUL || in->opcode == PTX_MAD) && !ptx_has(in, MOD_HI))
        node->compute = type->bits > 32 || ptx_has(in, MOD_WIDE) ? multiply_wide : multiply_32;
    else if (in->opcode == PTX_SAD && (ptx_has(in, MOD_V2) || ptx_has(in, MOD_V4)))
        node_each_lane(node, part_differences);
    else if (is_plain && rows[in->opcode])
        node->compute = rows[in->opcode];
    else
        node_each_lane(node, lanes[in->opcode]);
}
