#include "trace/chunk.h"

#include <inttypes.h>
#include <lzma.h>
#include <string.h>

#include "base/array.h"
#include "base/file.h"
#include "trace/format.h"

enum { TYPE_BYTES = 4, CHECKED_HEADER_BYTES = CHUNK_HEADER_BYTES - 4, ZSTD_LEVEL = 3 };

static uint32_t checksum(const uint8_t *header, const uint8_t *stored, size_t size)
{
    return lzma_crc32(stored, size, lzma_crc32(header, CHECKED_HEADER_BYTES, 0));
}

void chunk_put(struct bytes *out, ZSTD_CCtx *compressor, const char *type,
               const struct bytes *payload)
{
    size_t room = ZSTD_compressBound(payload->count);
    out->failed = out->failed || payload->failed || !array_reserve(out, CHUNK_HEADER_BYTES + room);
    if (out->failed)
        return;
    const uint8_t *header = out->items + out->count;
    uint8_t *stored = out->items + out->count + CHUNK_HEADER_BYTES;
    size_t size = payload->count;
    if (compressor)
        size = ZSTD_compressCCtx(compressor, stored, room, payload->items, size, ZSTD_LEVEL);
    if (size >= payload->count) { /* zstd's error codes are larger still */
        size = payload->count;
        if (size)
            memcpy(stored, payload->items, size);
    }
    put_bytes(out, type, TYPE_BYTES);
    put_fixed(out, size, 4);
    put_fixed(out, payload->count, 4);
    put_fixed(out, checksum(header, stored, size), 4);
    out->count += size;
}

bool fail_corrupt(const struct chunk_file *file, uint64_t offset, const char *cause,
                  struct error *err)
{
    return fail(err, "%s: byte %" PRIu64 ": the trace is corrupted: %s", file->name, offset, cause);
}

static bool unpack(struct chunk_reader *reader, size_t size, struct bytes *payload)
{
    const struct bytes *stored = &reader->stored;
    payload->count = size;
    if (stored->count == size) {
        memcpy(payload->items, stored->items, size);
        return true;
    }
    return ZSTD_decompressDCtx(reader->decompressor, payload->items, size, stored->items,
                               stored->count) == size;
}

bool chunk_read(const struct chunk_file *file, struct chunk_reader *reader, uint64_t offset,
                const char *type, size_t most, struct chunk *chunk, struct error *err)
{
    uint8_t header[CHUNK_HEADER_BYTES];
    if (offset > file->size || !file_read_at(file->fd, offset, header, sizeof header))
        return fail_corrupt(file, offset, "a chunk should start here, past the file's end", err);
    struct scanner in = scanner_over(header + TYPE_BYTES, sizeof header - TYPE_BYTES);
    size_t stored_size = get_fixed(&in, 4), size = get_fixed(&in, 4);
    memcpy(chunk->type, header, TYPE_BYTES);
    chunk->type[TYPE_BYTES] = '\0';
    chunk->next = offset + sizeof header + stored_size;
    if (type && strcmp(chunk->type, type) != 0)
        return fail_corrupt(file, offset, "the chunk here is of the wrong type", err);
    if (size > most || stored_size > size || chunk->next > file->size)
        return fail_corrupt(file, offset, "the chunk's length is impossible", err);

    struct bytes *stored = &reader->stored;
    stored->count = chunk->payload.count = 0;
    if (!reader->decompressor)
        reader->decompressor = ZSTD_createDCtx();
    if (!reader->decompressor || !array_reserve(stored, stored_size + 1))
        return fail_memory(err);
    stored->count = stored_size;
    if (!file_read_at(file->fd, offset + sizeof header, stored->items, stored_size) ||
        checksum(header, stored->items, stored_size) != get_fixed(&in, 4))
        return fail_corrupt(file, offset, "the chunk's checksum is wrong", err);
    if (!array_reserve(&chunk->payload, size + 1))
        return fail_memory(err);
    return unpack(reader, size, &chunk->payload) ||
           fail_corrupt(file, offset, "the chunk does not decompress", err);
}

void chunk_reader_free(struct chunk_reader *reader)
{
    ZSTD_freeDCtx(reader->decompressor);
    bytes_free(&reader->stored);
}
