/* Reads a text file a line at a time: plain or xz, LF or CRLF, with or without a BOM. */
#ifndef GPUSIM_TRACE_ACCELSIM_LINES_H
#define GPUSIM_TRACE_ACCELSIM_LINES_H

#include <lzma.h>

#include "base/error.h"

enum { MAX_LINE_BYTES = 1 << 20 };

struct lines {
    const char *path;
    int fd;
    uint64_t file_size, file_read;
    uint64_t number; /* of the line last returned */
    bool failed;
    bool at_end, is_xz;
    char *buffer, *next, *end;
    uint8_t *packed;
    lzma_stream xz;
};

/* Close the reader whether or not this succeeds. */
bool lines_open(struct lines *lines, const char *path, struct error *err);
void lines_close(struct lines *lines);

/*
 * The next line, without white space at either end. It may be changed, and lasts until the next
 * call. NULL at the end of the file, or on an error, which sets `failed`.
 */
char *lines_next(struct lines *lines, struct error *err);

/* Cuts white space off both ends of the line from `start` to `end`, and terminates it. */
char *line_trim(char *start, char *end);

#endif
