#include "plan/buffer.h"

#include <math.h>

#include "base/bits.h"
#include "base/hash.h"

enum { BATCH = 256 };

static void make_random(const struct buffer *buffer, uint64_t first, uint64_t count, double *values)
{
    const struct fill *fill = &buffer->fill;
    const bool whole = !number_formats[buffer->type].exponent_bits;
    const double step = (fill->high - fill->low + whole) * 0x1p-53;
    uint64_t state = hash_u64(fill->seed) + first * HASH_STEP;
    for (uint64_t i = 0; i < count; i++)
        values[i] = fill->low + (double)(int64_t)(random_next(&state) >> 11) * step;
    for (uint64_t i = 0; whole && i < count; i++)
        values[i] = floor(values[i]);
}

/*
 * A seeded permutation of 0..count-1, or its inverse. Each round flips half of the bits by a hash
 * of the other half, so it undoes itself. A result that is too large goes through again.
 */
static uint64_t permute(uint64_t value, uint64_t count, uint64_t seed, bool inverse)
{
    enum { ROUNDS = 4 };
    unsigned bits = 0;
    while (bits < 64 && bit(bits) < count)
        bits++;
    const uint64_t halves[2] = {low_bits(bits / 2), low_bits(bits) & ~low_bits(bits / 2)};
    do {
        for (unsigned i = 0; i < ROUNDS; i++) {
            const unsigned round = inverse ? ROUNDS - 1 - i : i;
            const uint64_t key = hash_u64(seed * ROUNDS + round);
            value ^= hash_u64(key + (value & halves[round % 2])) & halves[1 - round % 2];
        }
    } while (value >= count);
    return value;
}

static void make_chain(const struct buffer *buffer, uint64_t first, uint64_t count, double *values)
{
    const uint64_t lines = divide_up(buffer->count, CHAIN_WORDS), seed = buffer->fill.seed;
    uint64_t next = 0;
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t line = (first + i) / CHAIN_WORDS, word = (first + i) % CHAIN_WORDS;
        if (i == 0 || word == 0)
            next = permute((permute(line, lines, seed, true) + 1) % lines, lines, seed, false);
        const uint64_t element = next * CHAIN_WORDS + (word + (next == 0)) % CHAIN_WORDS;
        values[i] = (double)(buffer->address + numbers_bytes(buffer->type, element));
    }
}

/* Before rounding to the buffer's type. */
static void make_values(const struct buffer *buffer, uint64_t first, uint64_t count, double *values)
{
    if (buffer->fill.kind == FILL_RANDOM) {
        make_random(buffer, first, count, values);
        return;
    }
    if (buffer->fill.kind == FILL_CHAIN) {
        make_chain(buffer, first, count, values);
        return;
    }
    for (uint64_t i = 0; i < count; i++)
        values[i] = buffer->fill.kind == FILL_IOTA ? (double)(first + i) : buffer->fill.low;
}

void buffer_read(const struct buffer *buffer, uint64_t first, uint64_t count, double *values)
{
    const uint64_t inside =
        buffer && first < buffer->count ? min_u64(count, buffer->count - first) : 0;
    memset(values + inside, 0, (count - inside) * sizeof *values);
    if (inside && buffer->fill.kind == FILL_DATA) {
        numbers_load(buffer->type, buffer->data, first, inside, values);
        return;
    }
    uint64_t stored[BATCH] = {0};
    for (uint64_t done = 0; done < inside; done += BATCH) {
        const uint64_t batch = min_u64(BATCH, inside - done);
        make_values(buffer, first + done, batch, values + done);
        numbers_store(buffer->type, stored, 0, batch, values + done);
        numbers_load(buffer->type, stored, 0, batch, values + done);
    }
}

void buffer_fill(const struct buffer *buffer, uint64_t offset, uint64_t size, uint8_t *bytes)
{
    if (buffer->fill.kind == FILL_DATA) {
        memcpy(bytes, buffer->data + offset, size);
        return;
    }
    const unsigned bits = number_formats[buffer->type].bits;
    const uint64_t first = offset * 8 / bits,
                   count = min_u64(size * 8 / bits, buffer->count - first);
    double values[BATCH];
    for (uint64_t done = 0; done < count; done += BATCH) {
        const uint64_t batch = min_u64(BATCH, count - done);
        make_values(buffer, first + done, batch, values);
        numbers_store(buffer->type, bytes, done, batch, values);
    }
}
