#include "base/number.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/bits.h"
#include "base/vector.h"

enum { DOUBLE_FRACTION = 52, DOUBLE_BIAS = 1023 };

const struct number_format number_formats[NUMBER_TYPE_COUNT] = {
    [NUMBER_FP64] = {"fp64", 64, 11, 52, true},      [NUMBER_FP32] = {"fp32", 32, 8, 23, true},
    [NUMBER_TF32] = {"tf32", 32, 8, 10, true},       [NUMBER_FP16] = {"fp16", 16, 5, 10, true},
    [NUMBER_BF16] = {"bf16", 16, 8, 7, true},        [NUMBER_FP8] = {"fp8", 8, 4, 3, true},
    [NUMBER_FP8_E5M2] = {"fp8_e5m2", 8, 5, 2, true}, [NUMBER_INT8] = {"int8", 8, 0, 0, true},
    [NUMBER_INT4] = {"int4", 4, 0, 0, true},         [NUMBER_INT32] = {"int32", 32, 0, 0, true},
    [NUMBER_UINT32] = {"uint32", 32, 0, 0, false},   [NUMBER_INT64] = {"int64", 64, 0, 0, true},
    [NUMBER_UINT8] = {"uint8", 8, 0, 0, false},
};

INLINED double power_of_two(int exponent)
{
    return double_of_bits((uint64_t)(exponent + DOUBLE_BIAS) << DOUBLE_FRACTION);
}

/* The exponent and fraction of the largest finite value. E4M3 keeps only one pattern for NaN. */
INLINED uint64_t largest_magnitude(enum number_type type)
{
    const struct number_format *format = &number_formats[type];
    uint64_t all = low_bits(format->exponent_bits + format->fraction_bits);
    return all - (type == NUMBER_FP8 ? 1 : bit(format->fraction_bits));
}

INLINED double decode(enum number_type type, uint64_t bits)
{
    const struct number_format *format = &number_formats[type];
    const uint64_t sign = bit(format->bits - 1);
    if (type == NUMBER_FP64)
        return double_of_bits(bits);
    if (format->exponent_bits == 8) /* the top of an fp32 */
        return float_of_bits(bits << (32 - format->bits) & ~low_bits(23 - format->fraction_bits));
    bits &= low_bits(format->bits);
    if (!format->exponent_bits)
        return format->is_signed ? (double)(int64_t)((bits ^ sign) - sign) : (double)bits;

    const unsigned fraction_bits = format->fraction_bits;
    uint64_t magnitude = bits & ~sign, largest = largest_magnitude(type);
    int field = (int)(magnitude >> fraction_bits), bias = (int)low_bits(format->exponent_bits - 1);
    uint64_t digits = (magnitude & low_bits(fraction_bits)) | (field ? bit(fraction_bits) : 0);
    double value = (int)digits * power_of_two(field + !field - bias - (int)fraction_bits);
    if (magnitude > largest)
        value = magnitude == largest + 1 && type != NUMBER_FP8 ? INFINITY : NAN;
    return double_of_bits(bits_of_double(value) | (bits & sign) << (64 - format->bits));
}

double number_decode(enum number_type type, uint64_t bits)
{
    return decode(type, bits);
}

INLINED uint64_t encode_integer(const struct number_format *format, double value,
                                enum rounding rounding)
{
    const unsigned digits = format->bits - format->is_signed;
    value = isnan(value) ? 0 : number_whole(value, rounding);
    if (value >= power_of_two((int)digits))
        return low_bits(digits);
    double least = format->is_signed ? -power_of_two((int)digits) : 0;
    return (uint64_t)(int64_t)(value < least ? least : value) & low_bits(format->bits);
}

/* The exponent and fraction fields as one number, so that rounding up carries between them. */
INLINED uint64_t encode_magnitude(enum number_type type, uint64_t source, enum rounding rounding,
                                  bool negative)
{
    const struct number_format *format = &number_formats[type];
    int source_field = (int)(source >> DOUBLE_FRACTION);
    uint64_t digits = (source & low_bits(DOUBLE_FRACTION)) | (uint64_t)(source_field != 0)
                                                                 << DOUBLE_FRACTION;
    int field = source_field - DOUBLE_BIAS + (int)low_bits(format->exponent_bits - 1);
    uint64_t below_normal = field < 1 ? (uint64_t)(1 - field) : 0;
    unsigned dropped =
        (unsigned)min_u64(DOUBLE_FRACTION - format->fraction_bits + below_normal, 60);

    const bool outward = rounding == (negative ? ROUND_DOWN : ROUND_UP);
    const uint64_t half = bit(dropped - 1);
    digits += rounding == ROUND_NEAREST ? half - 1 + (digits >> dropped & 1)
              : rounding == ROUND_AWAY  ? half
              : outward                 ? low_bits(dropped)
                                        : 0;
    uint64_t magnitude =
        (digits >> dropped) + (field < 1 ? 0 : (uint64_t)(field - 1) << format->fraction_bits);
    const uint64_t largest = largest_magnitude(type);
    if (magnitude <= largest)
        return magnitude;
    bool infinite = source == bits_of_double(INFINITY) || rounding == ROUND_NEAREST ||
                    rounding == ROUND_AWAY || outward;
    return largest + (infinite && type != NUMBER_FP8);
}

INLINED uint64_t encode(enum number_type type, double value, enum rounding rounding)
{
    const struct number_format *format = &number_formats[type];
    if (type == NUMBER_FP64)
        return bits_of_double(value);
    if (!format->exponent_bits)
        return encode_integer(format, value, rounding);
    if (type == NUMBER_FP32 && rounding == ROUND_NEAREST) {
        const uint32_t bits = bits_of_float((float)value),
                       is_nan = -(uint32_t)((bits & INT32_MAX) > 0x7f800000);
        return (bits & ~is_nan) | (INT32_MAX & is_nan); /* with no branch, so that it vectorises */
    }
    if (isnan(value))
        return low_bits(format->bits - 1) & ~low_bits(type == NUMBER_TF32 ? 13 : 0);

    const uint64_t source = bits_of_double(value), negative = source >> 63;
    unsigned padding = format->bits - 1 - format->exponent_bits - format->fraction_bits;
    return negative << (format->bits - 1) |
           encode_magnitude(type, source & ~bit(63), rounding, negative) << padding;
}

uint64_t number_encode(enum number_type type, double value, enum rounding rounding)
{
    return encode(type, value, rounding);
}

double number_largest(enum number_type type)
{
    return type == NUMBER_FP64 ? 0x1.fffffffffffffp1023
                               : number_decode(type, number_encode(type, 0x1p1000, ROUND_ZERO));
}

double number_roundoff(enum number_type type)
{
    const struct number_format *format = &number_formats[type];
    return format->exponent_bits ? power_of_two(-1 - (int)format->fraction_bits) : 0;
}

INLINED void load_each(enum number_type type, const uint8_t *data, uint64_t first, uint64_t count,
                       double *values)
{
    const unsigned width = number_formats[type].bits;
    for (uint64_t i = 0; i < count; i++) {
        const uint8_t *place =
            width < 8 ? data + (first + i) / 2 : data + (first + i) * (width / 8);
        uint64_t bits = 0;
        memcpy(&bits, place, (width + 7) / 8);
        values[i] = decode(type, width < 8 ? bits >> (first + i) % 2 * width : bits);
    }
}

INLINED void store_each(enum number_type type, uint8_t *data, uint64_t first, uint64_t count,
                        const double *values)
{
    const unsigned width = number_formats[type].bits;
    for (uint64_t i = 0; i < count; i++) {
        uint8_t *place = width < 8 ? data + (first + i) / 2 : data + (first + i) * (width / 8);
        uint64_t bits = encode(type, values[i], ROUND_NEAREST);
        if (width < 8)
            bits = (first + i) % 2 ? bits << width | (*place & low_bits(width))
                                   : bits | (*place & ~low_bits(width));
        if (width == 32)
            memcpy(place, &(uint32_t){(uint32_t)bits}, sizeof(uint32_t));
        else
            memcpy(place, &bits, (width + 7) / 8);
    }
}

/* The types that fill large buffers each get a loop in which the format is a constant. */
#define FOR_TYPE(type, function, ...)           \
    do {                                        \
        switch (type) {                         \
        case NUMBER_FP64:                       \
            function(NUMBER_FP64, __VA_ARGS__); \
            break;                              \
        case NUMBER_FP32:                       \
            function(NUMBER_FP32, __VA_ARGS__); \
            break;                              \
        case NUMBER_FP16:                       \
            function(NUMBER_FP16, __VA_ARGS__); \
            break;                              \
        case NUMBER_BF16:                       \
            function(NUMBER_BF16, __VA_ARGS__); \
            break;                              \
        default:                                \
            function(type, __VA_ARGS__);        \
        }                                       \
    } while (0)

VECTORISED void numbers_load(enum number_type type, const void *data, uint64_t first,
                             uint64_t count, double *values)
{
    FOR_TYPE(type, load_each, data, first, count, values);
}

VECTORISED void numbers_store(enum number_type type, void *data, uint64_t first, uint64_t count,
                              const double *values)
{
    FOR_TYPE(type, store_each, data, first, count, values);
}

double number_shortened(double value)
{
    char digits[32];
    snprintf(digits, sizeof digits, "%.12g", value);
    return strtod(digits, NULL);
}
