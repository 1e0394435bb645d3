/* Writes trace.bin from front to back: kernels as they come, then the list of commands. */
#ifndef GPUSIM_TRACE_WRITER_H
#define GPUSIM_TRACE_WRITER_H

#include <zstd.h>

#include "base/array.h"
#include "trace/format.h"

struct trace_writer {
    int fd;
    const char *name;
    uint64_t offset; /* of the next chunk */
    struct sha256 hash;
    char hash_text[SHA256_TEXT]; /* once it is finished */
    ZSTD_CCtx *compressor;
    struct bytes chunk;
    struct bytes contents; /* notes and plans, packed, which follow the commands */
    unsigned plan_count;
    ARRAY(struct command) commands;
    communicator_list communicators;
};

/* The caller keeps the descriptor. Free the writer whether or not this succeeds. */
bool trace_writer_start(struct trace_writer *writer, int fd, const char *name, struct error *err);
void trace_writer_free(struct trace_writer *writer);

/* Commands are numbered from 0, in the order that they are added. */
bool trace_writer_add_command(struct trace_writer *writer, const struct command *command,
                              struct error *err);

/* A warning that everyone who replays the trace should see. */
void trace_writer_add_note(struct trace_writer *writer, const char *text);

bool trace_writer_finish(struct trace_writer *writer, struct error *err);

/* For the recorder and plans: appends one chunk, or chunks that are already packed. */
bool trace_writer_put_chunk(struct trace_writer *writer, const char *type,
                            const struct bytes *payload, struct error *err);
bool trace_writer_put_packed(struct trace_writer *writer, const struct bytes *chunks,
                             struct error *err);

#endif
