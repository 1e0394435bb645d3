/* Reads the space-separated fields of a line. Hand-rolled, since import time is spent here. */
#ifndef GPUSIM_TRACE_ACCELSIM_FIELDS_H
#define GPUSIM_TRACE_ACCELSIM_FIELDS_H

#include <stdint.h>
#include <string.h>

#include "base/error.h"

/* Each reader moves `*at` past its field and the spaces after it, or returns false and stays. */

static inline bool ends_field(char c)
{
    return c == ' ' || c == '\0' || c == '\t';
}

static inline const char *skip_blanks(const char *at)
{
    while (*at == ' ' || *at == '\t')
        at++;
    return at;
}

static inline size_t field_length(const char *at)
{
    return strcspn(at, " \t");
}

static inline void field_skip(const char **at)
{
    *at = skip_blanks(*at + field_length(*at));
}

static inline bool field_end(const char **at, const char *digits, const char *stop, long longest)
{
    if (stop == digits || stop - digits > longest || !ends_field(*stop))
        return false;
    *at = skip_blanks(stop);
    return true;
}

/* With or without "0x". */
static inline bool field_hex(const char **at, uint64_t *out)
{
    const char *digits = *at + ((*at)[0] == '0' && ((*at)[1] | 0x20) == 'x' ? 2 : 0);
    const char *stop = digits;
    uint64_t value = 0;
    for (;; stop++) {
        unsigned digit = (unsigned)*stop - '0', letter = ((unsigned)*stop | 0x20) - 'a';
        if (digit > 9 && letter > 5)
            break;
        value = value << 4 | (digit <= 9 ? digit : letter + 10);
    }
    *out = value;
    return field_end(at, digits, stop, 16);
}

/* A negative number comes back in two's complement. */
static inline bool field_signed(const char **at, uint64_t *out)
{
    bool negative = **at == '-';
    const char *digits = *at + negative, *stop = digits;
    uint64_t value = 0;
    for (; (unsigned)*stop - '0' <= 9; stop++)
        value = value * 10 + ((unsigned)*stop - '0');
    *out = negative ? -value : value;
    return field_end(at, digits, stop, 20);
}

static inline bool field_count(const char **at, uint64_t most, uint64_t *out)
{
    const char *rest = *at;
    if (!field_signed(&rest, out) || *out > most || rest - *at > 19)
        return false;
    *at = rest;
    return true;
}

static inline bool fail_field(const char *at, const char *wanted, struct error *err)
{
    if (!*at)
        return fail(err, "expected %s, but the line ends", wanted);
    size_t length = field_length(at);
    return fail(err, "expected %s, found '%.*s'", wanted, length < 40 ? (int)length : 40, at);
}

#endif
