/* A buffer on the device, and the recipe for what it holds before the first launch. */
#ifndef GPUSIM_PLAN_BUFFER_H
#define GPUSIM_PLAN_BUFFER_H

#include "base/number.h"

enum { BUFFER_NAME = 64 };

/* Stored in trace.bin: add to the end, and never change what a kind gives. */
enum fill_kind {
    FILL_CONSTANT, /* `low` */
    FILL_IOTA,     /* each element's index */
    FILL_RANDOM,   /* evenly from `low` to `high`, by `seed`; integers include `high` */
    FILL_DATA,     /* the buffer's `data` */
    FILL_CHAIN,    /* addresses that lead through the buffer's lines in a random order, by `seed` */
    FILL_NONE,     /* the user gave no values: `low`, which is 0, but uninitialised on a GPU */
    FILL_KIND_COUNT
};

/*
 * A chain's lines have this many elements, and form one cycle. Each element holds the address of
 * the same element of the next line, or of the element after that one when the next line is the
 * first.
 */
enum { CHAIN_WORDS = 16 };

/* An element's value depends on nothing but its index, so any part can be made alone. */
struct fill {
    enum fill_kind kind;
    double low, high;
    uint64_t seed;
};

struct buffer {
    char name[BUFFER_NAME];
    enum number_type type;
    uint64_t count;
    uint64_t address; /* 0 if it is not on the device, as expected values are not */
    struct fill fill;
    uint8_t *data;
    uint32_t device;
};

static inline uint64_t buffer_bytes(const struct buffer *buffer)
{
    return numbers_bytes(buffer->type, buffer->count);
}

/* The first values of some elements, exactly as stored. Those past the end, or of NULL, are 0. */
void buffer_read(const struct buffer *buffer, uint64_t first, uint64_t count, double *values);

/* The same as bytes. `offset` is a multiple of 8, and the range lies in the buffer. */
void buffer_fill(const struct buffer *buffer, uint64_t offset, uint64_t size, uint8_t *bytes);

#endif
