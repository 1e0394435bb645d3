/*
 * Floating-point arithmetic. The usual fp32 and fp64 forms are the host's own. Every other is
 * worked out in double and rounded once more, in a way that gives the correctly rounded result.
 * Approximations are exact here, which is within the error that PTX allows them.
 */
#include <math.h>

#include "exec/host_rounding.h"
#include "exec/warp.h"

enum { SINGLE_NAN = 0x7fffffff, SINGLE_EXPONENT = 0x7f800000, SINGLE_LEAST = 0x800000 };

enum rounding rounding_of(const struct ptx_instruction *in)
{
    static const uint8_t modes[] = {ROUND_NEAREST, ROUND_ZERO, ROUND_DOWN, ROUND_UP, ROUND_AWAY,
                                    ROUND_NEAREST, ROUND_ZERO, ROUND_DOWN, ROUND_UP};
    const enum ptx_modifier mode = ptx_choice(in, MOD_RN, MOD_RPI);
    return mode == MOD_COUNT ? ROUND_NEAREST : modes[mode - MOD_RN];
}

/* An inexact sum is made odd, so that it is never taken for a tie or for a narrower number. */
double sum_for_rounding(double a, double b, enum rounding rounding)
{
    const double sum = a + b, b_part = sum - a, lost = (a - (sum - b_part)) + (b - b_part);
    if (sum == 0 && rounding == ROUND_DOWN)
        return -(-a - b);
    if (lost == 0 || !isfinite(sum) || (bits_of_double(sum) & 1))
        return sum;
    return double_of_bits(bits_of_double(sum) + ((lost > 0) == (sum > 0) ? 1 : UINT64_MAX));
}

/* In a conversion, .ftz is about fp32 alone, and a GPU ignores it on the way to fp16. */
static bool flushes(const struct ptx_instruction *in, enum number_type format)
{
    return ptx_has(in, MOD_FTZ) &&
           (in->opcode != PTX_CVT || (format == NUMBER_FP32 && in->types[0] != TYPE_F16));
}

static uint64_t flushed(const struct ptx_instruction *in, enum number_type format, uint64_t bits)
{
    const struct number_format *info = &number_formats[format];
    const uint64_t sign = bit(info->bits - 1), exponent = sign - (sign >> info->exponent_bits);
    return flushes(in, format) && !(bits & exponent) ? bits & sign : bits;
}

/* A result is flushed if rounding it to a full 24 bits leaves it under the least normal number. */
static bool underflows(double value, enum rounding rounding)
{
    return fabs(value) < 0x1p-126 && (number_encode(NUMBER_FP32, 2 * value, rounding) &
                                      SINGLE_NAN) < bits_of_float(0x1p-125F);
}

double real_operand(const struct node *node, enum number_type format, uint64_t bits)
{
    return number_decode(format, flushed(node->in, format, bits));
}

uint64_t real_finish(const struct node *node, enum number_type format, double value)
{
    const struct ptx_instruction *in = node->in;
    if (ptx_has(in, MOD_SAT))
        value = value > 1 ? 1 : value > 0 ? value : 0;
    if (ptx_has(in, MOD_RELU) && value <= 0)
        value = 0;
    if (ptx_has(in, MOD_SATFINITE) && fabs(value) > number_largest(format))
        value = copysign(number_largest(format), value);
    if (format == NUMBER_FP32 && flushes(in, format) && underflows(value, node->rounding))
        value = copysign(0, value);
    return flushed(in, format, number_encode(format, value, node->rounding));
}

/* A NaN loses to a number, unless the instruction says otherwise, and -0 is less than +0. */
double real_extreme(const struct ptx_instruction *in, double a, double b)
{
    if (isnan(a) || isnan(b)) {
        if (ptx_has(in, MOD_PASS_NAN) || (isnan(a) && isnan(b)))
            return NAN;
    }
    const bool flips = ptx_has(in, MOD_XORSIGN) && !signbit(a) != !signbit(b);
    const bool by_size = ptx_has(in, MOD_ABS),
               least = in->opcode == PTX_MIN || ptx_has(in, MOD_MIN);
    a = by_size ? fabs(a) : a;
    b = by_size ? fabs(b) : b;
    const bool a_is_less = a == b ? signbit(a) != 0 : a < b;
    const double chosen = isnan(a) ? b : isnan(b) || a_is_less == least ? a : b;
    return flips ? -chosen : chosen;
}

static double special_function(enum ptx_opcode opcode, double a)
{
    static double (*const functions[])(double) = {sin, cos, log2, exp2, tanh};
    if (opcode >= PTX_SIN && opcode <= PTX_TANH)
        return functions[opcode - PTX_SIN](a);
    return opcode == PTX_RCP ? 1 / a : opcode == PTX_SQRT ? sqrt(a) : 1 / sqrt(a);
}

/* Products of formats up to fp32 are exact in double, and quotients are close enough to round. */
static double evaluate(const struct node *node, double a, double b, double c, bool is_double)
{
    const struct ptx_instruction *in = node->in;
    switch (in->opcode) {
    case PTX_ADD:
    case PTX_SUB:
        b = in->opcode == PTX_SUB ? -b : b;
        return is_double ? a + b : sum_for_rounding(a, b, node->rounding);
    case PTX_MUL:
        return a * b;
    case PTX_MAD:
    case PTX_FMA:
        return is_double ? fma(a, b, c) : sum_for_rounding(a * b, c, node->rounding);
    case PTX_DIV:
        return a / b;
    case PTX_MIN:
    case PTX_MAX:
        a = real_extreme(in, a, b);
        return in->operand_count > 3 ? real_extreme(in, a, c) : a;
    default:
        return special_function(in->opcode, a);
    }
}

LANE_FUNCTION(any_format)
{
    const struct ptx_type_info *type = &ptx_types[node->in->types[0]];
    const enum number_type format = type->format;
    uint64_t packed = 0;
    for (unsigned shift = 0; shift < type->bits; shift += number_formats[format].bits) {
        const double value = evaluate(
            node, real_operand(node, format, a >> shift), real_operand(node, format, b >> shift),
            real_operand(node, format, c >> shift), format == NUMBER_FP64);
        packed |= real_finish(node, format, value) << shift;
    }
    return packed;
}

/* Volatile keeps the work between the calls. */
LANE_FUNCTION(directed_double)
{
    volatile double values[] = {double_of_bits(a), double_of_bits(b), double_of_bits(c)};
    set_host_rounding(node->rounding);
    values[0] = evaluate(node, values[0], values[1], values[2], true);
    set_host_rounding(ROUND_NEAREST);
    return bits_of_double(values[0]);
}

/* The first guesses at a double's reciprocal and root read and write only 32 bits. */
LANE_FUNCTION(upper_words)
{
    return any_format(node, a & ~low_bits(32), 0, 0, 0) & ~low_bits(32);
}

LANE_FUNCTION(change_sign)
{
    const struct ptx_instruction *in = node->in;
    const struct ptx_type_info *type = &ptx_types[in->types[0]];
    const uint64_t sign = node->mask / 2 + 1;
    uint64_t packed = 0;
    for (unsigned shift = 0; shift < type->bits; shift += (unsigned)type->bits / type->parts) {
        const uint64_t part = flushed(in, type->format, a >> shift & node->mask);
        packed |= (in->opcode == PTX_NEG ? part ^ sign : part & ~sign) << shift;
    }
    return packed;
}

LANE_FUNCTION(test_class)
{
    const enum number_type format = ptx_types[node->in->types[0]].format;
    const double size = fabs(number_decode(format, a));
    const bool is_subnormal = size > 0 && size < (format == NUMBER_FP64 ? 0x1p-1022 : 0x1p-126);
    const bool answers[] = {isfinite(size),
                            isinf(size) != 0,
                            !isnan(size),
                            isnan(size),
                            isfinite(size) && !is_subnormal,
                            is_subnormal};
    return answers[ptx_choice(node->in, MOD_FINITE, MOD_SUBNORMAL) - MOD_FINITE];
}

/* For the fp32 rows, node->mask is the bits that a subnormal loses: none, or all but its sign. */
INLINED uint32_t flush(const struct node *node, uint32_t bits)
{
    return bits & ~(-(uint32_t) !(bits & SINGLE_EXPONENT) & (uint32_t)node->mask);
}

INLINED uint64_t single_bits(const struct node *node, float value)
{
    const uint32_t bits = bits_of_float(value);
    const uint32_t is_nan = -(uint32_t)((int32_t)(bits & SINGLE_NAN) > SINGLE_EXPONENT);
    return (flush(node, bits) & ~is_nan) | (SINGLE_NAN & is_nan);
}

/* Floats compare as these integers do. A NaN becomes `nan`, to make it lose. */
INLINED int32_t single_rank(const struct node *node, uint64_t value, int32_t nan)
{
    const uint32_t bits = flush(node, (uint32_t)value);
    const int32_t size = (int32_t)(bits & SINGLE_NAN);
    const int32_t is_nan = -(size > SINGLE_EXPONENT);
    return ((size ^ -(int32_t)(bits >> 31)) & ~is_nan) | (nan & is_nan);
}

INLINED uint64_t single_extreme(const struct node *node, uint64_t a, uint64_t b, bool least)
{
    const int32_t nan = least ? INT32_MAX : INT32_MIN;
    const bool a_is_less = single_rank(node, a, nan) < single_rank(node, b, nan);
    return single_bits(node, float_of_bits(a_is_less == least ? a : b));
}

/*
 * The multiply-add of expf, rounded down. The sum in double is within half a step of the true
 * one, so the nearest float is too high only if it is above that sum, or equal and the sum was
 * high.
 */
INLINED uint64_t fused_down(const struct node *node, double a, double b, double c)
{
    const double product = a * b, sum = product + c, c_part = sum - product;
    const double lost = (product - (sum - c_part)) + (c - c_part);
    /* Negating twice makes an exact zero negative, as rounding down must. */
    const uint32_t bits = bits_of_float((float)-(-product - c));
    const double nearest = float_of_bits(bits);
    const uint32_t is_high =
        (uint32_t)(nearest > sum) | ((uint32_t)(nearest == sum) & (uint32_t)(lost < 0));
    return single_bits(node, float_of_bits(bits + (bits >> 31 ? is_high : -is_high)));
}

#define F(bits) float_of_bits(flush(node, (uint32_t)(bits)))
#define D(bits) double_of_bits(bits)

ROW_FUNCTION(add_single, single_bits(node, F(a) + F(b)))
ROW_FUNCTION(subtract_single, single_bits(node, F(a) - F(b)))
ROW_FUNCTION(multiply_single, single_bits(node, F(a) * F(b)))
ROW_FUNCTION(fuse_single, single_bits(node, fmaf(F(a), F(b), F(c))))
ROW_FUNCTION(fuse_down_single, fused_down(node, F(a), F(b), F(c)))
ROW_FUNCTION(divide_single, single_bits(node, F(a) / F(b)))
/* div.approx multiplies by a reciprocal, which is 0 if it would be subnormal. */
ROW_FUNCTION(divide_roughly,
             single_bits(node, F(a) / (fabsf(F(b)) > 0x1p126F ? F(b) * INFINITY : F(b))))
ROW_FUNCTION(invert_single, single_bits(node, 1 / F(a)))
ROW_FUNCTION(power_single, single_bits(node, exp2f(F(a))))
ROW_FUNCTION(least_single, single_extreme(node, a, b, true))
ROW_FUNCTION(most_single, single_extreme(node, a, b, false))
ROW_FUNCTION(negate_single, flush(node, (uint32_t)a) ^ bit(31))
ROW_FUNCTION(size_single, flush(node, (uint32_t)a) & SINGLE_NAN)
ROW_FUNCTION(add_double, bits_of_double(D(a) + D(b)))
ROW_FUNCTION(subtract_double, bits_of_double(D(a) - D(b)))
ROW_FUNCTION(multiply_double, bits_of_double(D(a) * D(b)))
ROW_FUNCTION(fuse_double, bits_of_double(fma(D(a), D(b), D(c))))
ROW_FUNCTION(copy_sign, (a & ~(node->mask / 2)) | (b & node->mask / 2))

VECTORISED static bool has_least_normal(const uint64_t *values)
{
    uint64_t found = 0;
    EACH_LANE (lane)
        found |= (values[lane] & SINGLE_NAN) == SINGLE_LEAST;
    return found;
}

/* With .ftz, what the host rounds up to the least normal number may have underflowed. */
static void flush_with_care(const struct node *node, uint64_t *restrict out, const uint64_t *a,
                            const uint64_t *b, const uint64_t *c, const uint64_t *d)
{
    row_function *quick = node->in->opcode == PTX_MUL    ? multiply_single
                          : node->in->opcode == PTX_DIV  ? divide_single
                          : node->rounding == ROUND_DOWN ? fuse_down_single
                                                         : fuse_single;
    quick(node, out, a, b, c, d);
    if (has_least_normal(out))
        EACH_LANE (lane)
            out[lane] = any_format(node, a[lane], b[lane], c[lane], 0);
}

void prepare_real(struct node *node)
{
    static row_function *const quick[PTX_OPCODE_COUNT][2] = {
        [PTX_ADD] = {add_single, add_double},
        [PTX_SUB] = {subtract_single, subtract_double},
        [PTX_MUL] = {multiply_single, multiply_double},
        [PTX_MAD] = {fuse_single, fuse_double},
        [PTX_FMA] = {fuse_single, fuse_double},
        [PTX_DIV] = {divide_single},
        [PTX_RCP] = {invert_single},
        [PTX_EX2] = {power_single},
        [PTX_MIN] = {least_single},
        [PTX_MAX] = {most_single},
        [PTX_NEG] = {negate_single},
        [PTX_ABS] = {size_single}};
    const struct ptx_instruction *in = node->in;
    const enum ptx_opcode opcode = in->opcode;
    const bool is_double = in->types[0] == TYPE_F64;
    const bool picks = opcode == PTX_MIN || opcode == PTX_MAX;
    node->rounding = (uint8_t)rounding_of(in);
    const bool is_plain = node->rounding == ROUND_NEAREST && !ptx_has(in, MOD_PASS_NAN) &&
                          !ptx_has(in, MOD_ABS) && !(picks && in->operand_count > 3) &&
                          ptx_choice(in, MOD_SAT, MOD_RELU) == MOD_COUNT;
    if (in->types[1] || (opcode > PTX_FMA && opcode < PTX_ABS && opcode != PTX_DIV))
        return;
    if (is_plain && (is_double || in->types[0] == TYPE_F32) && quick[opcode][is_double]) {
        const bool is_rough = opcode == PTX_DIV && ptx_has(in, MOD_APPROX);
        const bool scales = opcode == PTX_DIV || (opcode >= PTX_MUL && opcode <= PTX_FMA);
        node->compute = is_rough                                       ? divide_roughly
                        : scales && !is_double && ptx_has(in, MOD_FTZ) ? flush_with_care
                                                                       : quick[opcode][is_double];
        node->mask = ptx_has(in, MOD_FTZ) ? SINGLE_NAN : 0;
    } else if (opcode == PTX_FMA && in->types[0] == TYPE_F32 && node->rounding == ROUND_DOWN &&
               !ptx_has(in, MOD_SAT)) {
        node->compute = ptx_has(in, MOD_FTZ) ? flush_with_care : fuse_down_single;
        node->mask = ptx_has(in, MOD_FTZ) ? SINGLE_NAN : 0;
    } else if (is_double && ptx_has(in, MOD_APPROX) && ptx_has(in, MOD_FTZ)) {
        node_each_lane(node, upper_words);
    } else if (opcode == PTX_COPYSIGN) {
        node->compute = copy_sign;
    } else if (opcode == PTX_TESTP) {
        node_each_lane(node,
                       ptx_choice(in, MOD_FINITE, MOD_SUBNORMAL) == MOD_COUNT ? NULL : test_class);
    } else {
        node_each_lane(node, opcode == PTX_ABS || opcode == PTX_NEG         ? change_sign
                             : is_double && node->rounding != ROUND_NEAREST ? directed_double
                                                                            : any_format);
    }
}
