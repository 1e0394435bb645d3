#include "base/sha256.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/bits.h"

static uint32_t turn(uint32_t word, unsigned places)
{
    return word >> places | word << (32 - places);
}

static uint32_t fraction_bits(double root)
{
    return (uint32_t)((root - floor(root)) * 0x1p32);
}

/* The standard defines its constants as the fractions of the first primes' roots. */
void sha256_start(struct sha256 *sha)
{
    sha->length = 0;
    for (unsigned number = 2, found = 0; found < COUNT_OF(sha->constants); number++) {
        unsigned factor = 2;
        while (number % factor)
            factor++;
        if (factor < number)
            continue;
        if (found < COUNT_OF(sha->state))
            sha->state[found] = fraction_bits(sqrt(number));
        sha->constants[found++] = fraction_bits(cbrt(number));
    }
}

static void mix_block(struct sha256 *sha)
{
    uint32_t w[64];
    for (size_t i = 0; i < 16; i++) {
        const uint8_t *at = sha->block + 4 * i;
        w[i] = (uint32_t)at[0] << 24 | (uint32_t)at[1] << 16 | (uint32_t)at[2] << 8 | at[3];
    }
    for (size_t i = 16; i < 64; i++)
        w[i] = w[i - 16] + (turn(w[i - 15], 7) ^ turn(w[i - 15], 18) ^ w[i - 15] >> 3) + w[i - 7] +
               (turn(w[i - 2], 17) ^ turn(w[i - 2], 19) ^ w[i - 2] >> 10);

    uint32_t v[8]; /* the standard's a to h */
    memcpy(v, sha->state, sizeof v);
    for (size_t i = 0; i < 64; i++) {
        uint32_t first = v[7] + (turn(v[4], 6) ^ turn(v[4], 11) ^ turn(v[4], 25)) +
                         ((v[4] & v[5]) ^ (~v[4] & v[6])) + sha->constants[i] + w[i];
        uint32_t second = (turn(v[0], 2) ^ turn(v[0], 13) ^ turn(v[0], 22)) +
                          ((v[0] & v[1]) ^ (v[0] & v[2]) ^ (v[1] & v[2]));
        uint32_t next[8] = {first + second, v[0], v[1], v[2], v[3] + first, v[4], v[5], v[6]};
        memcpy(v, next, sizeof v);
    }
    for (size_t i = 0; i < 8; i++)
        sha->state[i] += v[i];
}

void sha256_add(struct sha256 *sha, const void *data, size_t size)
{
    for (const uint8_t *at = data; size;) {
        size_t used = sha->length % sizeof sha->block;
        size_t piece = min_u64(size, sizeof sha->block - used);
        memcpy(sha->block + used, at, piece);
        sha->length += piece;
        at += piece;
        size -= piece;
        if (used + piece == sizeof sha->block)
            mix_block(sha);
    }
}

void sha256_finish(struct sha256 *sha, uint8_t digest[SHA256_BYTES])
{
    uint64_t bits = 8 * sha->length;
    sha256_add(sha, "\x80", 1);
    while (sha->length % sizeof sha->block != sizeof sha->block - sizeof bits)
        sha256_add(sha, "", 1);
    for (int shift = 56; shift >= 0; shift -= 8)
        sha256_add(sha, &(uint8_t){(uint8_t)(bits >> shift)}, 1);
    for (unsigned i = 0; i < SHA256_BYTES; i++)
        digest[i] = (uint8_t)(sha->state[i / 4] >> (24 - 8 * (i % 4)));
}

void sha256_text(const uint8_t digest[SHA256_BYTES], char text[SHA256_TEXT])
{
    for (size_t i = 0; i < SHA256_BYTES; i++)
        snprintf(text + 2 * i, 3, "%02x", digest[i]);
}

void sha256_of(const void *data, size_t size, char text[SHA256_TEXT])
{
    struct sha256 sha;
    sha256_start(&sha);
    sha256_add(&sha, data, size);
    sha256_finish_text(&sha, text);
}

void sha256_add_text(struct sha256 *sha, const char *text)
{
    sha256_add(sha, text, strlen(text) + 1);
}

void sha256_finish_text(struct sha256 *sha, char text[SHA256_TEXT])
{
    uint8_t digest[SHA256_BYTES];
    sha256_finish(sha, digest);
    sha256_text(digest, text);
}
