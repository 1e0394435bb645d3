/* Small integer helpers. */
#ifndef GPUSIM_BASE_BITS_H
#define GPUSIM_BASE_BITS_H

#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Data that different host threads write is kept this far apart. */
#define HOST_LINE 64

static inline void host_prefetch(const void *start, uint64_t bytes)
{
    for (uint64_t offset = 0; offset < bytes; offset += HOST_LINE)
        __builtin_prefetch((const char *)start + offset);
}

static inline uint64_t bit(unsigned index)
{
    return UINT64_C(1) << index;
}

/* The mask must not be zero. */
static inline unsigned lowest_bit(uint64_t mask)
{
    return (unsigned)__builtin_ctzll(mask);
}

/* Spelled out because the builtin is a library call on baseline x86-64. */
static inline unsigned count_bits(uint32_t mask)
{
    mask -= (mask >> 1) & 0x55555555U;
    mask = (mask & 0x33333333U) + ((mask >> 2) & 0x33333333U);
    return (((mask + (mask >> 4)) & 0x0f0f0f0fU) * 0x01010101U) >> 24;
}

/* The lowest `count` bits, for a count from 0 to 64. */
static inline uint64_t low_bits(unsigned count)
{
    return count < 64 ? bit(count) - 1 : UINT64_MAX;
}

static inline uint64_t rotate_right(uint64_t value, unsigned places)
{
    return (value >> (places & 63)) | (value << (-places & 63));
}

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t divide_up(uint64_t value, uint64_t divisor)
{
    return (value + divisor - 1) / divisor;
}

static inline uint64_t round_up(uint64_t value, uint64_t step)
{
    return divide_up(value, step) * step;
}

#endif
