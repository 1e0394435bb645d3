#include "base/bytes.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

enum { LONGEST_VARINT = 10 };

static bool has_room(struct bytes *out, size_t size)
{
    out->failed = out->failed || !array_reserve(out, size);
    return !out->failed;
}

void put_bytes(struct bytes *out, const void *data, size_t size)
{
    if (size && has_room(out, size)) {
        memcpy(out->items + out->count, data, size);
        out->count += size;
    }
}

void put_fixed(struct bytes *out, uint64_t value, size_t size)
{
    if (has_room(out, size))
        for (size_t i = 0; i < size; i++)
            out->items[out->count++] = (uint8_t)(value >> (8 * i));
}

void put_varint(struct bytes *out, uint64_t value)
{
    if (!has_room(out, LONGEST_VARINT))
        return;
    for (; value >= 0x80; value >>= 7)
        out->items[out->count++] = (uint8_t)(value | 0x80);
    out->items[out->count++] = (uint8_t)value;
}

void put_signed(struct bytes *out, int64_t value)
{
    put_varint(out, ((uint64_t)value << 1) ^ -((uint64_t)value >> 63));
}

void put_string(struct bytes *out, const char *text)
{
    put_varint(out, strlen(text));
    put_bytes(out, text, strlen(text));
}

void bytes_free(struct bytes *bytes)
{
    free(bytes->items);
    *bytes = (struct bytes){0};
}

const uint8_t *get_bytes(struct scanner *in, size_t size)
{
    if ((size_t)(in->end - in->at) < size) {
        scanner_fail(in);
        return NULL;
    }
    in->at += size;
    return in->at - size;
}

void get_string(struct scanner *in, char *text, size_t size)
{
    size_t length = get_at_most(in, size - 1);
    const uint8_t *data = get_bytes(in, length);
    if (data)
        memcpy(text, data, length);
    text[data ? length : 0] = '\0';
    text_clean(text, false);
}
