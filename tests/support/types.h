/* PTX's types, read afresh from the ISA: nothing here uses the simulator's arithmetic. */
#ifndef GPUSIM_TESTS_SUPPORT_TYPES_H
#define GPUSIM_TESTS_SUPPORT_TYPES_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

/* It holds any integer or float of PTX exactly, and the range of any product. */
typedef long double real;

struct type {
    const char *name;
    char kind;            /* p for a predicate, or b, u, s or f */
    unsigned bits, parts; /* of each part; how many are packed together */
    unsigned exponent_bits, fraction_bits;
};

const struct type *type_named(const char *name); /* NULL if there is none */

static inline uint64_t ones(uint64_t count)
{
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

/* The low `count` bits, as a number in two's complement. */
static inline int64_t signed_value(uint64_t bits, unsigned count)
{
    return (int64_t)(bits >> (count - 1) & 1 ? bits | ~ones(count) : bits & ones(count));
}

/* Of the smallest normal float. */
static inline int least_exponent(const struct type *type)
{
    return 2 - (1 << (type->exponent_bits - 1));
}

/* Of one part, in the low bits. */
real value_of(const struct type *type, uint64_t bits);

/*
 * Rounds to the (n)earest even, to the nearest and (a)way from zero, toward (z)ero, or toward
 * (m)inus or (p)lus infinity. With `beyond`, the true value is a shade further from zero.
 */
real round_whole(real value, bool beyond, char mode);
uint64_t float_bits(const struct type *type, real value, bool beyond, char mode);

real largest_float(const struct type *type);

/* Edge cases, for an index under EDGE_COUNT. */
enum { EDGE_COUNT = 16 };
uint64_t edge_value(const struct type *type, unsigned index);

/* Of any size, and often on or beside a tie of some narrower type. */
uint64_t random_value(const struct type *type, uint64_t *random);

#endif
