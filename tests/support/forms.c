#include "support/forms.h"

#include <lzma.h>
#include <string.h>

#include "support/support.h"

const struct text_form text_forms[] = {
    {.version = "1.2", .tail = " "},
    {.version = "1.2", .layout = RAW, .tail = " "},
    {.version = "3", .tail = " "},
    {.version = "3", .layout = RAW, .tail = "", .cores = true},
    {.version = "4", .tail = " ", .line_numbers = true},
    {.version = "4", .layout = RAW, .tail = " 17 ", .line_numbers = true, .xz = true},
    {.version = "5", .tail = " -264 ", .xz = true},
    {.version = "5", .tail = " 0", .windows_text = true},
    {.version = "5", .layout = RAW, .tail = " 0 0", .clusters = true, .windows_text = true},
    {.version = "6", .tail = " 0 0 NoVal ", .clusters = true, .line_numbers = true},
    {.version = "6",
     .layout = RAW,
     .tail = " 0 0 NoVal",
     .clusters = true,
     .cores = true,
     .line_numbers = true},
    {.version = "6", .layout = TRACEZ, .tail = " 0 0 NoVal", .clusters = true},
    {.version = "5", .layout = TRACEZ, .tail = " 0 0", .line_numbers = true},
};
const size_t text_form_count = COUNT_OF(text_forms);

/* Two blocks of one warp. In raw form, the copy has a line for its destination too. */
enum { BLOCKS = 2, LINES = 4, COPY_LINE = 2 };
static const char *const lines[LINES] = {
    "0000 00000007 1 R1 MOV 0 0", "0010 00000006 1 R4 LDG.E.64 1 R2 8 1 0x7f1000 8",
    "0020 00000001 0 LDGSTS.E 2 R1 R2 4 0 0x7f2000", "0030 00000007 0 EXIT 0 0"};
static const char copy_destination[] = "0020 00000001 0 LDGSTS.E 2 R1 R2 4 0 0x40";

#define WARP_DUMP                                                           \
    "    0000 00000007 MOV R1\n"                                            \
    "    0010 00000006 LDG.E.64 R4:5, R2:3  global 8 B 0x7f1000 0x7f1008\n" \
    "    0020 00000001 LDGSTS.E R1, R2:3  global 4 B 0x7f2000\n"            \
    "    0030 00000007 EXIT P0\n"
const char form_dump[] =
    "kernel k, stream 0, grid (1,2,1), block (3,1,1)\n"
    "  block (0,0,0), warp 0\n" WARP_DUMP "  block (0,1,0), warp 0\n" WARP_DUMP;

PRINTF_LIKE(2, 3) static void put_text(struct bytes *out, const char *format, ...)
{
    char text[512];
    va_list args;
    va_start(args, format);
    put_bytes(out, text, (size_t)vsnprintf(text, sizeof text, format, args));
    va_end(args);
}

static void put_line(struct bytes *out, const struct text_form *form, unsigned block,
                     const char *line)
{
    if (form->layout == RAW || form->version[0] == '1')
        put_text(out, "0 %u 0 0 ", block);
    if (form->layout == RAW && form->clusters)
        put_text(out, "0 0 0 0 %u 0 %u ", block, block);
    put_text(out, "%s%s%s%s\n", form->cores ? "17 5 " : "", form->line_numbers ? "42 " : "", line,
             form->tail);
}

static void put_grouped(struct bytes *out, const struct text_form *form)
{
    for (unsigned block = 0; block < BLOCKS; block++) {
        put_text(out, "\n#BEGIN_TB\n\nthread block = 0,%u,0\n", block);
        if (form->clusters)
            put_text(out, "cluster id = 0,0,0\ncluster cta = 0,%u,0\ncluster rank = %u\n", block,
                     block);
        put_text(out, "\nwarp = 0\ninsts = %d\n", LINES);
        for (unsigned i = 0; i < LINES; i++)
            put_line(out, form, block, lines[i]);
        put_text(out, "\n#END_TB\n");
    }
}

static void put_raw(struct bytes *out, const struct text_form *form)
{
    for (unsigned i = 0; i < LINES; i++) {
        for (unsigned block = BLOCKS; i == COPY_LINE && block--;)
            put_line(out, form, block, copy_destination);
        for (unsigned block = BLOCKS; block--;)
            put_line(out, form, block, lines[i]);
    }
}

/* Each warp is two frames of two lines, against a dictionary. */
static void put_tracez(struct bytes *out, const struct text_form *form)
{
    enum { FRAMES = 2 };
    const char *dictionary = lines[1];
    struct bytes index = {0}, text = {0};
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    put_fixed(out, 0, 1);
    put_fixed(out, strlen(dictionary), 4);
    put_fixed(out, LINES / FRAMES, 4);
    put_text(out, "%s", dictionary);
    put_fixed(&index, BLOCKS, 4);
    for (unsigned block = 0; block < BLOCKS; block++) {
        unsigned rank = form->clusters ? block : 0;
        const unsigned fields[] = {0,    block, 0,    0, block - rank, 0,     0,
                                   rank, 0,     rank, 1, LINES,        FRAMES};
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            put_fixed(&index, fields[i], 4);
        put_fixed(&index, out->count, 8);
        put_fixed(out, LINES, 4);
        put_fixed(out, FRAMES, 4);
        for (unsigned first = 0; first < LINES; first += LINES / FRAMES, text.count = 0) {
            put_line(&text, form, block, lines[first]);
            put_line(&text, form, block, lines[first + 1]);
            uint8_t frame[512];
            size_t size =
                ZSTD_compress_usingDict(zstd, frame, sizeof frame, text.items, text.count - 1,
                                        dictionary, strlen(dictionary), 3);
            put_fixed(out, size, 4);
            put_bytes(out, frame, size);
            put_fixed(&index, LINES / FRAMES, 4);
        }
    }
    put_fixed(&index, out->count, 8);
    put_bytes(out, index.items, index.count);
    ZSTD_freeCCtx(zstd);
    bytes_free(&index);
    bytes_free(&text);
}

/* With a byte-order mark, CRLF, and no last newline. */
static struct bytes as_windows_text(struct bytes text)
{
    struct bytes out = {0};
    put_text(&out, "\xef\xbb\xbf");
    for (size_t i = 0; i + 1 < text.count; i++)
        put_text(&out, text.items[i] == '\n' ? "\r%c" : "%c", text.items[i]);
    bytes_free(&text);
    return out;
}

/* As two streams, one after the other. */
static struct bytes as_xz(struct bytes text)
{
    uint8_t packed[4096];
    size_t size = 0, half = text.count / 2;
    assert_int_equal(lzma_easy_buffer_encode(0, LZMA_CHECK_CRC64, NULL, text.items, half, packed,
                                             &size, sizeof packed),
                     LZMA_OK);
    assert_int_equal(lzma_easy_buffer_encode(0, LZMA_CHECK_CRC64, NULL, text.items + half,
                                             text.count - half, packed, &size, sizeof packed),
                     LZMA_OK);
    text.count = 0;
    put_bytes(&text, packed, size);
    return text;
}

struct bytes kernel_in_form(const struct text_form *form)
{
    struct bytes out = {0};
    put_text(
        &out,
        "-kernel name = k\n-kernel id = 1\n-grid dim = (1,2,1)\n-block dim = (3,1,1)\n-shmem = 0\n"
        "-nregs = 8\n-binary version = 80\n-cuda stream id = -12345\n-nvbit version = 1.7\n"
        "-accelsim tracer version = %s\n-enable lineinfo = %d\n\n#traces format = ...\n\n",
        form->version, form->line_numbers);
    (form->layout == GROUPED ? put_grouped
     : form->layout == RAW   ? put_raw
                             : put_tracez)(&out, form);
    return form->windows_text ? as_windows_text(out) : form->xz ? as_xz(out) : out;
}
