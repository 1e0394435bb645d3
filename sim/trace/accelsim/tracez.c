/* The .tracez form: each warp's lines in zstd frames that share a dictionary, and an index. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "trace/accelsim/kernel_file.h"

enum { MAX_DICTIONARY = 64 << 10, MAX_FRAME_TEXT = 1 << 28 };

struct tracez {
    struct kernel_file *file;
    ZSTD_DCtx *zstd;
    struct bytes frame, text;
    uint64_t place; /* of the last thing read, for errors */
};

static bool read_bytes(struct tracez *z, uint64_t *offset, uint64_t size, struct bytes *out,
                       struct error *err)
{
    const struct lines *lines = &z->file->lines;
    z->place = *offset;
    out->count = 0;
    bool inside = *offset <= lines->file_size && size <= lines->file_size - *offset;
    if (inside && !array_reserve(out, size + 1))
        return fail_memory(err);
    if (!inside || !file_read_at(lines->fd, *offset, out->items, size))
        return fail(err, "the trace is truncated or corrupted: a record runs past its end");
    out->count = size;
    *offset += size;
    return true;
}

/* Reads `count` integers of `size` bytes each. */
static bool read_numbers(struct tracez *z, uint64_t *offset, size_t size, uint64_t *out,
                         size_t count, struct error *err)
{
    if (!read_bytes(z, offset, size * count, &z->frame, err))
        return false;
    struct scanner in = scanner_over(z->frame.items, z->frame.count);
    for (size_t i = 0; i < count; i++)
        out[i] = get_fixed(&in, size);
    return true;
}

static bool read_frame(struct tracez *z, uint64_t *offset, struct error *err)
{
    uint64_t size;
    if (!read_numbers(z, offset, 4, &size, 1, err) || !read_bytes(z, offset, size, &z->frame, err))
        return false;
    uint64_t length = ZSTD_getFrameContentSize(z->frame.items, z->frame.count);
    z->text.count = 0;
    if (length <= MAX_FRAME_TEXT && !array_reserve(&z->text, length + 1))
        return fail_memory(err);
    if (length > MAX_FRAME_TEXT ||
        ZSTD_decompressDCtx(z->zstd, z->text.items, length, z->frame.items, size) != length)
        return fail(err, "the trace is corrupted: a zstd frame does not decompress");
    z->text.count = length;
    return kernel_file_report(z->file, *offset, err);
}

static bool read_warp(struct tracez *z, uint64_t offset, struct block_recording *block,
                      unsigned warp, struct error *err)
{
    enum { LINES, FRAMES };
    uint64_t counts[2], lines = 0;
    if (!read_numbers(z, &offset, 4, counts, 2, err))
        return false;
    for (uint64_t frame = 0; frame < counts[FRAMES]; frame++) {
        if (!read_frame(z, &offset, err))
            return false;
        char *end = (char *)z->text.items + z->text.count;
        *end = '\n';
        for (char *at = (char *)z->text.items, *stop; at < end; at = stop + 1) {
            stop = memchr(at, '\n', (size_t)(end + 1 - at));
            const char *line = line_trim(at, stop);
            lines += *line != '\0';
            if (*line && !kernel_file_add_line(z->file, block, warp, line, err))
                return false;
        }
    }
    return lines == counts[LINES] ||
           fail(err,
                "the trace is corrupted: warp %u has %" PRIu64 " of its %" PRIu64 " instructions",
                warp, lines, counts[LINES]);
}

static bool read_block(struct tracez *z, uint64_t *index, struct error *err)
{
    enum { POSITION = 0, POSITION_IN_CLUSTER = 6, WARPS = 10, FIELDS };
    struct kernel_file *file = z->file;
    uint64_t wide[FIELDS], id;
    uint32_t fields[FIELDS];
    if (!read_numbers(z, index, 4, wide, FIELDS, err))
        return false;
    for (unsigned i = 0; i < FIELDS; i++)
        fields[i] = (uint32_t)wide[i];
    if (!kernel_file_block_id(file, &fields[POSITION], &id, err) ||
        !kernel_file_note_cluster(file, &fields[POSITION_IN_CLUSTER], err))
        return false;

    struct block_recording *block = recorder_begin_block(file->recorder, id, err);
    for (unsigned warp = 0; block && warp < fields[WARPS]; warp++) {
        uint64_t counts[2], record;
        if (!kernel_file_check_warp(file, warp, err) ||
            !read_numbers(z, index, 4, counts, 2, err) ||
            !read_numbers(z, index, 8, &record, 1, err) ||
            !read_warp(z, record, block, warp, err)) {
            block_recording_free(block);
            return false;
        }
        *index += 4 * counts[1]; /* each frame's count of lines */
    }
    return block && recorder_end_block(file->recorder, block, err);
}

static bool read_body(struct tracez *z, uint64_t offset, struct error *err)
{
    uint64_t sizes[2], index, blocks;
    if (!read_numbers(z, &offset, 4, sizes, 2, err))
        return false;
    if (sizes[0] > MAX_DICTIONARY)
        return fail(err, "the trace is corrupted: its dictionary is over 64 KiB");
    if (!read_bytes(z, &offset, sizes[0], &z->frame, err))
        return false;
    if (ZSTD_isError(ZSTD_DCtx_loadDictionary(z->zstd, z->frame.items, z->frame.count)))
        return fail(err, "the trace is corrupted: its dictionary does not load");

    uint64_t last = z->file->lines.file_size - 8;
    if (!read_numbers(z, &last, 8, &index, 1, err))
        return false;
    if (index < offset || index >= last)
        return fail(err, "the trace is truncated or corrupted: it has no index");
    if (!read_numbers(z, &index, 4, &blocks, 1, err))
        return false;
    for (uint64_t i = 0; i < blocks; i++)
        if (!read_block(z, &index, err))
            return false;
    return index == last - 8 ||
           fail(err, "the trace is truncated or corrupted: its index has the wrong length");
}

bool read_tracez(struct kernel_file *file, uint64_t body_offset, struct error *err)
{
    struct tracez z = {.file = file, .zstd = ZSTD_createDCtx()};
    bool ok = z.zstd ? read_body(&z, body_offset, err) : fail_memory(err);
    if (!ok && err->status == ST_BAD_INPUT)
        error_locate(err, "%s: byte %" PRIu64, file->lines.path, z.place);
    ZSTD_freeDCtx(z.zstd);
    bytes_free(&z.frame);
    bytes_free(&z.text);
    return ok;
}
