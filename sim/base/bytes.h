/* Writing and reading little-endian integers and varints, with one check at the end. */
#ifndef GPUSIM_BASE_BYTES_H
#define GPUSIM_BASE_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A growing buffer. If memory runs out, `failed` is set and later writes are dropped. */
struct bytes {
    uint8_t *items;
    size_t count, capacity;
    bool failed;
};

void put_bytes(struct bytes *out, const void *data, size_t size);
void put_fixed(struct bytes *out, uint64_t value, size_t size);
void put_varint(struct bytes *out, uint64_t value);
void put_signed(struct bytes *out, int64_t value);
void put_string(struct bytes *out, const char *text);
void bytes_free(struct bytes *bytes);

/* Reading past the end, or a value past its limit, sets `failed` and gives 0. */
struct scanner {
    const uint8_t *at, *end;
    bool failed;
};

static inline struct scanner scanner_over(const uint8_t *data, size_t size)
{
    return (struct scanner){data, data + size, false};
}

static inline uint64_t scanner_fail(struct scanner *in)
{
    in->failed = true;
    in->at = in->end;
    return 0;
}

static inline uint64_t get_fixed(struct scanner *in, size_t size)
{
    if ((size_t)(in->end - in->at) < size)
        return scanner_fail(in);
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value |= (uint64_t)in->at[i] << (8 * i);
    in->at += size;
    return value;
}

/* Seven bits a byte, lowest first; the top bit says that another byte follows. */
static inline uint64_t get_varint(struct scanner *in)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && in->at < in->end; shift += 7) {
        uint8_t byte = *in->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    return scanner_fail(in);
}

static inline uint64_t get_at_most(struct scanner *in, uint64_t most)
{
    uint64_t value = get_varint(in);
    return value <= most ? value : scanner_fail(in);
}

/* The sign is the lowest bit, so that small negative numbers are short too. */
static inline int64_t get_signed(struct scanner *in)
{
    uint64_t folded = get_varint(in);
    return (int64_t)((folded >> 1) ^ -(folded & 1));
}

/* NULL if fewer than `size` bytes are left. */
const uint8_t *get_bytes(struct scanner *in, size_t size);

/* Copies a string, made printable, into a buffer of `size` bytes. */
void get_string(struct scanner *in, char *text, size_t size);

#endif
