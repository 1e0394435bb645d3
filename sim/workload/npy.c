/*
 * A .npy file is a magic string, a version, the header's length, the header (a Python dictionary
 * as text) and then the elements. NumPy documents it as numpy.lib.format.
 */
#include "workload/npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/bits.h"
#include "base/bytes.h"
#include "base/file.h"

#define MAGIC "\x93NUMPY"

enum { MAGIC_BYTES = 6, MAX_HEADER = 1 << 14, BATCH = 4096 };

/* What follows a key's colon, or "". */
static const char *value_of(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

static bool take_type(struct npy *npy, const char *text, struct error *err)
{
    static const char *const known[] = {"f2", "f4", "f8", "i1", "i2", "i4",
                                        "i8", "u1", "u2", "u4", "u8", "b1"};
    const char *code = text + (*text && strchr("<>|=", *text));
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (strncmp(code, known[i], 2) == 0 && !isdigit((unsigned char)code[2])) {
            npy->is_big_endian = *text == '>';
            npy->kind = code[0];
            npy->item_bytes = (unsigned)(code[1] - '0');
            return true;
        }
    }
    return fail(err, "its dtype is '%.*s'; expected floats, integers or booleans of up to 64 bits",
                (int)min_u64(strcspn(text, "'\""), 16), text);
}

static bool take_shape(struct npy *npy, const char *at, struct error *err)
{
    bool ok = *at == '(';
    npy->count = 1;
    for (at += ok + strspn(at + ok, " "); ok && *at != ')'; at += strspn(at, "L, ")) {
        char *end;
        const uint64_t side = strtoull(at, &end, 10);
        ok = isdigit((unsigned char)*at) && npy->rank < NPY_MAX_RANK &&
             !__builtin_mul_overflow(npy->count, side, &npy->count);
        if (ok)
            npy->shape[npy->rank++] = side;
        at = end;
    }
    return ok || fail(err, "the shape in its header is damaged");
}

static bool read_header(struct npy *npy, uint64_t size, struct error *err)
{
    uint8_t start[MAGIC_BYTES + 6];
    if (!file_read_at(npy->fd, 0, start, sizeof start) || memcmp(start, MAGIC, MAGIC_BYTES) != 0)
        return fail(err, "it is not a .npy file, such as numpy.save writes");
    struct scanner in = scanner_over(start + MAGIC_BYTES, sizeof start - MAGIC_BYTES);
    const unsigned version = get_fixed(&in, 2) & 0xff;
    if (version < 1 || version > 3)
        return fail(err, "its format is version %u; expected 1, 2 or 3", version);
    const uint64_t length = get_fixed(&in, version == 1 ? 2 : 4);
    const uint64_t offset = (uint64_t)(in.at - start);
    char header[MAX_HEADER + 1] = "";
    if (length > MAX_HEADER || !file_read_at(npy->fd, offset, header, length))
        return fail(err, "its header is damaged or cut short");
    npy->data_offset = offset + length;
    npy->is_column_major = *value_of(header, "fortran_order") == 'T';
    if (!take_type(npy, value_of(header, "descr"), err) ||
        !take_shape(npy, value_of(header, "shape"), err))
        return false;
    return npy->count <= (size - npy->data_offset) / npy->item_bytes ||
           fail(err, "it is cut short: its header promises %" PRIu64 " elements", npy->count);
}

bool npy_open(struct npy *npy, const char *path, struct error *err)
{
    uint64_t size = 0;
    *npy = (struct npy){.path = path, .fd = file_open(path, &size, err)};
    if (npy->fd < 0)
        return false;
    if (read_header(npy, size, err))
        return true;
    npy_close(npy);
    return fail_at(err, "%s", path);
}

void npy_close(struct npy *npy)
{
    close(npy->fd);
    npy->fd = -1;
}

enum number_type npy_type(const struct npy *npy)
{
    const unsigned bytes = npy->item_bytes;
    if (npy->kind == 'f')
        return bytes == 2 ? NUMBER_FP16 : bytes == 4 ? NUMBER_FP32 : NUMBER_FP64;
    if (bytes == 8)
        return NUMBER_INT64;
    if (npy->kind == 'i')
        return bytes == 1 ? NUMBER_INT8 : NUMBER_INT32;
    return bytes == 1 ? NUMBER_UINT8 : NUMBER_UINT32;
}

/* In a column-major file the first index moves fastest. */
static uint64_t row_major_index(const struct npy *npy, uint64_t position)
{
    uint64_t index = 0;
    for (unsigned i = 0; i < npy->rank; i++) {
        index = index * npy->shape[i] + position % npy->shape[i];
        position /= npy->shape[i];
    }
    return index;
}

static bool convert(const struct npy *npy, const uint8_t *item, enum number_type type,
                    uint8_t *data, uint64_t index, struct error *err)
{
    const unsigned bytes = npy->item_bytes;
    uint64_t bits = 0;
    for (unsigned i = 0; i < bytes; i++)
        bits = bits << 8 | item[npy->is_big_endian ? i : bytes - 1 - i];
    if (npy->kind == 'i' && (bits & bit((8 * bytes - 1) % 64)))
        bits |= ~low_bits(8 * bytes);
    /* Copying keeps what a double would lose: long integers, and the payloads of NaNs. */
    if (type == npy_type(npy) || (type == NUMBER_INT64 && npy->kind != 'f')) {
        memcpy(data + numbers_bytes(type, index), &bits, numbers_bytes(type, 1));
        return true;
    }
    const double value = npy->kind == 'f'   ? number_decode(npy_type(npy), bits)
                         : npy->kind == 'i' ? (double)(int64_t)bits
                                            : (double)bits;
    if (!number_formats[type].exponent_bits &&
        number_decode(type, number_encode(type, value, ROUND_NEAREST)) != rint(value))
        return fail(err, "%s: element %" PRIu64 " is %.15g, which %s cannot hold", npy->path, index,
                    value, number_formats[type].name);
    numbers_store(type, data, index, 1, &value);
    return true;
}

bool npy_read(const struct npy *npy, enum number_type type, uint8_t *data, struct error *err)
{
    uint8_t items[BATCH * sizeof(uint64_t)];
    for (uint64_t done = 0; done < npy->count; done += BATCH) {
        const uint64_t batch = min_u64(BATCH, npy->count - done);
        if (!file_read_at(npy->fd, npy->data_offset + done * npy->item_bytes, items,
                          batch * npy->item_bytes))
            return fail(err, "cannot read %s", npy->path);
        for (uint64_t i = 0; i < batch; i++) {
            const uint64_t index = npy->is_column_major ? row_major_index(npy, done + i) : done + i;
            if (!convert(npy, items + i * npy->item_bytes, type, data, index, err))
                return false;
        }
    }
    return true;
}

static bool write_as_fp32(int fd, const char *path, const struct buffer *buffer,
                          const uint8_t *bytes, struct error *err)
{
    double values[BATCH];
    float floats[BATCH];
    for (uint64_t done = 0; done < buffer->count; done += BATCH) {
        const uint64_t batch = min_u64(BATCH, buffer->count - done);
        numbers_load(buffer->type, bytes, done, batch, values);
        numbers_store(NUMBER_FP32, floats, 0, batch, values);
        if (!file_write(fd, floats, batch * sizeof *floats, path, err))
            return false;
    }
    return true;
}

bool npy_save(const char *path, const struct buffer *buffer, const uint8_t *bytes,
              struct error *err)
{
    static const char *const dtypes[NUMBER_TYPE_COUNT] = {
        [NUMBER_FP64] = "<f8",  [NUMBER_FP32] = "<f4",   [NUMBER_FP16] = "<f2",
        [NUMBER_INT8] = "|i1",  [NUMBER_UINT8] = "|u1",  [NUMBER_INT32] = "<i4",
        [NUMBER_INT64] = "<i8", [NUMBER_UINT32] = "<u4",
    };
    enum { HEADER = 128, TEXT = HEADER - MAGIC_BYTES - 4 }; /* the data starts aligned */
    const char *dtype = dtypes[buffer->type];
    char text[TEXT], header[HEADER + 1];
    snprintf(text, sizeof text,
             "{'descr': '%s', 'fortran_order': False, 'shape': (%" PRIu64 ",), }",
             dtype ? dtype : "<f4", buffer->count);
    snprintf(header, sizeof header, MAGIC "%c%c%c%c%-*s\n", 1, 0, TEXT, 0, TEXT - 1, text);

    struct output out;
    bool ok = output_open(&out, path, err) && file_write(out.fd, header, HEADER, path, err) &&
              (dtype ? file_write(out.fd, bytes, buffer_bytes(buffer), path, err)
                     : write_as_fp32(out.fd, path, buffer, bytes, err)) &&
              output_commit(&out, err);
    output_close(&out);
    return ok;
}
