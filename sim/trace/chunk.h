/* A chunk of trace.bin: a type, two lengths, a checksum and a payload that may be compressed. */
#ifndef GPUSIM_TRACE_CHUNK_H
#define GPUSIM_TRACE_CHUNK_H

#include <zstd.h>

#include "base/bytes.h"
#include "base/error.h"

/* Appends a whole chunk to `out`. With no compressor, the payload is stored as it is. */
void chunk_put(struct bytes *out, ZSTD_CCtx *compressor, const char *type,
               const struct bytes *payload);

struct chunk_file {
    const char *name;
    uint64_t size;
    int fd;
};

/* One host thread's means of reading chunks. Start it zeroed. */
struct chunk_reader {
    ZSTD_DCtx *decompressor;
    struct bytes stored;
};

struct chunk {
    char type[5];
    uint64_t next; /* the offset just past it */
    struct bytes payload;
};

/*
 * Reads and checks the chunk at `offset`, reusing the memory that `chunk` holds. It must be of
 * this type, unless that is NULL, and unpack to at most `most` bytes.
 */
bool chunk_read(const struct chunk_file *file, struct chunk_reader *reader, uint64_t offset,
                const char *type, size_t most, struct chunk *chunk, struct error *err);

void chunk_reader_free(struct chunk_reader *reader);

bool fail_corrupt(const struct chunk_file *file, uint64_t offset, const char *cause,
                  struct error *err);

#endif
