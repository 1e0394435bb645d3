#include "trace/accelsim/lines.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/bits.h"
#include "base/file.h"

enum { READ_BYTES = 1 << 16, SPARE_BYTES = 16, XZ_MEMORY_LIMIT = 1 << 30 };

static bool read_file(struct lines *lines, void *to, size_t *size, struct error *err)
{
    *size = min_u64(READ_BYTES, lines->file_size - lines->file_read);
    if (!file_read_at(lines->fd, lines->file_read, to, *size))
        return fail(err, "%s: byte %" PRIu64 ": cannot be read", lines->path, lines->file_read);
    lines->file_read += *size;
    return true;
}

static bool read_xz(struct lines *lines, size_t *size, struct error *err)
{
    lzma_stream *xz = &lines->xz;
    if (xz->avail_in == 0) {
        xz->next_in = lines->packed;
        if (!read_file(lines, lines->packed, &xz->avail_in, err))
            return false;
    }
    xz->next_out = (uint8_t *)lines->end;
    xz->avail_out = READ_BYTES;
    lzma_ret code = lzma_code(xz, lines->file_read == lines->file_size ? LZMA_FINISH : LZMA_RUN);
    *size = READ_BYTES - xz->avail_out;
    lines->at_end = code == LZMA_STREAM_END;
    if (code == LZMA_MEM_ERROR)
        return fail_memory(err);
    return code == LZMA_OK || code == LZMA_STREAM_END ||
           fail(err, "%s: byte %" PRIu64 ": the xz data is %s", lines->path, xz->total_in,
                code == LZMA_BUF_ERROR ? "truncated" : "corrupted");
}

/* Moves the unread text to the front of the buffer, and reads more behind it. */
static bool refill(struct lines *lines, struct error *err)
{
    size_t kept = (size_t)(lines->end - lines->next), size = 0;
    if (kept > MAX_LINE_BYTES)
        return fail(err, "%s:%" PRIu64 ": the line is longer than 1 MiB", lines->path,
                    lines->number + 1);
    lines->next = memmove(lines->buffer, lines->next, kept);
    lines->end = lines->buffer + kept;
    bool ok = lines->is_xz ? read_xz(lines, &size, err) : read_file(lines, lines->end, &size, err);
    lines->at_end |= !lines->is_xz && lines->file_read == lines->file_size;
    lines->end += size;
    return ok;
}

bool lines_open(struct lines *lines, const char *path, struct error *err)
{
    *lines = (struct lines){.path = path, .xz = LZMA_STREAM_INIT};
    lines->fd = file_open(path, &lines->file_size, err);
    if (lines->fd < 0)
        return false;
    lines->buffer = calloc(1, MAX_LINE_BYTES + READ_BYTES + SPARE_BYTES);
    lines->packed = malloc(READ_BYTES);
    if (!lines->buffer || !lines->packed)
        return fail_memory(err);
    lines->next = lines->end = lines->buffer;

    static const uint8_t xz_magic[] = {0xfd, '7', 'z', 'X', 'Z', 0};
    uint8_t start[sizeof xz_magic];
    lines->is_xz = file_read_at(lines->fd, 0, start, sizeof start) &&
                   memcmp(start, xz_magic, sizeof start) == 0;
    if (lines->is_xz &&
        lzma_stream_decoder(&lines->xz, XZ_MEMORY_LIMIT, LZMA_CONCATENATED) != LZMA_OK)
        return fail_memory(err);

    while (lines->end - lines->next < 3 && !lines->at_end)
        if (!refill(lines, err))
            return false;
    if (memcmp(lines->next, "\xff\xfe", 2) == 0 || memcmp(lines->next, "\xfe\xff", 2) == 0)
        return fail(err, "%s is UTF-16 text; save it as UTF-8", path);
    if (memcmp(lines->next, "\xef\xbb\xbf", 3) == 0)
        lines->next += 3;
    return true;
}

void lines_close(struct lines *lines)
{
    if (lines->fd >= 0)
        close(lines->fd);
    lzma_end(&lines->xz);
    free(lines->buffer);
    free(lines->packed);
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\r' || c == '\t';
}

char *line_trim(char *start, char *end)
{
    while (end > start && is_blank(end[-1]))
        end--;
    *end = '\0';
    while (is_blank(*start))
        start++;
    return start;
}

char *lines_next(struct lines *lines, struct error *err)
{
    char *stop;
    while (!(stop = memchr(lines->next, '\n', (size_t)(lines->end - lines->next)))) {
        if (lines->at_end && lines->next == lines->end)
            return NULL;
        if (lines->at_end) {
            *lines->end++ = '\n';
        } else if (!refill(lines, err)) {
            lines->failed = true;
            return NULL;
        }
    }
    char *start = lines->next;
    lines->next = stop + 1;
    lines->number++;
    return line_trim(start, stop);
}
