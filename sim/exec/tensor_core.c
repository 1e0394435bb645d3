#include "exec/tensor_core.h"

#include <math.h>

#include "base/bits.h"
#include "base/vector.h"

enum { WIDTH = 8 }; /* columns that are worked on together */

#define EXPONENT_FIELD UINT64_C(0x7ff0000000000000)

VECTORISED static void add_products(const struct product *product, double *restrict sums)
{
    for (size_t i = 0; i < product->m; i++)
        for (size_t k = 0; k < product->k; k++)
            for (size_t j = 0; j < product->n; j++)
                sums[i * product->n + j] =
                    fma(product->a[i * product->k + k], product->b[k * product->n + j],
                        sums[i * product->n + j]);
}

void product_add_plainly(struct product *product)
{
    add_products(product, product->c);
}

static double least_normal(enum number_type type)
{
    return ldexp(1, 2 - (1 << (number_formats[type].exponent_bits - 1)));
}

/* 2 to the exponent that the format stores, so a subnormal counts as the least normal. 0 for 0. */
INLINED double power_of(double value, double least)
{
    const double power = double_of_bits(bits_of_double(value) & EXPONENT_FIELD);
    const double floor = power > 0 ? least : 0;
    return power > floor ? power : floor;
}

/* False if some value is not finite. */
VECTORISED static bool find_powers(const double *restrict values, size_t count, double least,
                                   double *restrict powers)
{
    uint64_t infinite = 0;
    for (size_t i = 0; i < count; i++) {
        powers[i] = power_of(values[i], least);
        infinite |= (bits_of_double(values[i]) & EXPONENT_FIELD) + bit(52);
    }
    return !(infinite >> 63);
}

struct alignment {
    size_t group;
    double unit, least_sum; /* 2^fraction_bits; the least normal of C's type */
    uint64_t kept;          /* a mask of the bits of a sum */
};

/* One group of products for one row of C. */
VECTORISED static void add_group(const struct product *product, size_t row, size_t first,
                                 struct alignment how, double *restrict sums)
{
    const size_t n = product->n, end = min_u64(first + how.group, product->k);
    const double *a = &product->a[row * product->k],
                 *a_powers = &product->a_powers[row * product->k];
    for (size_t column = 0; column < n; column += WIDTH) {
        const double *b = &product->b[column], *b_powers = &product->b_powers[column];
        double top[WIDTH], scale[WIDTH], total[WIDTH];
        for (size_t j = 0; j < WIDTH; j++)
            top[j] = power_of(sums[column + j], how.least_sum) + 0x1p-900;
        for (size_t k = first; k < end; k++) {
#pragma GCC unroll 1
            for (size_t j = 0; j < WIDTH; j++) {
                const double power = a_powers[k] * b_powers[k * n + j];
                top[j] = power > top[j] ? power : top[j];
            }
        }
        for (size_t j = 0; j < WIDTH; j++) {
            scale[j] = how.unit / top[j];
            total[j] = (int32_t)(sums[column + j] * scale[j]);
        }
        for (size_t k = first; k < end; k++) {
#pragma GCC unroll 1
            for (size_t j = 0; j < WIDTH; j++)
                total[j] += (int32_t)(a[k] * b[k * n + j] * scale[j]);
        }
        for (size_t j = 0; j < WIDTH; j++)
            sums[column + j] = double_of_bits(bits_of_double(total[j] / scale[j]) & how.kept);
    }
}

static void clear_infinite(double *values, double *powers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!isfinite(values[i]))
            values[i] = powers[i] = 0;
}

/* Rounding here leaves a sum that overflows finite, for the caller's last conversion to catch. */
static void round_to_half(double *sums, size_t count)
{
    for (size_t j = 0; j < count; j++)
        if (fabs(sums[j]) <= number_largest(NUMBER_FP16))
            sums[j] =
                number_decode(NUMBER_FP16, number_encode(NUMBER_FP16, sums[j], ROUND_NEAREST));
}

void product_add_aligned(struct product *product, unsigned group, unsigned fraction_bits,
                         unsigned kept_bits)
{
    const size_t m = product->m, n = product->n, k = product->k;
    const bool is_half = product->d_type == NUMBER_FP16;
    bool finite = find_powers(product->a, m * k, least_normal(product->a_type), product->a_powers);
    finite &= find_powers(product->b, k * n, least_normal(product->b_type), product->b_powers);
    finite &= find_powers(product->c, m * n, 0, product->plain);
    /* Infinities and NaNs reach the result as they would in any order, so they are summed apart. */
    if (!finite) {
        memcpy(product->plain, product->c, m * n * sizeof *product->c);
        add_products(product, product->plain);
        clear_infinite(product->a, product->a_powers, m * k);
        clear_infinite(product->b, product->b_powers, k * n);
        clear_infinite(product->c, product->c, m * n);
    }
    const struct alignment how = {group, ldexp(1, (int)fraction_bits),
                                  least_normal(product->c_type),
                                  ~low_bits(is_half ? 0 : 52 - kept_bits)};
    for (size_t first = 0; first < k; first += group) {
        for (size_t row = 0; row < m; row++)
            add_group(product, row, first, how, &product->c[row * n]);
        if (is_half)
            round_to_half(product->c, m * n);
    }
    for (size_t i = 0; !finite && i < m * n; i++)
        product->c[i] = isfinite(product->plain[i]) ? product->c[i] : product->plain[i];
}
