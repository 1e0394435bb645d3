#include "trace/reader.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/bits.h"
#include "base/file.h"
#include "base/text.h"
#include "trace/plans.h"
#include "trace/playback.h"

bool trace_recognise(const void *start, size_t size)
{
    /* Without the newline, which a transfer in text mode rewrites: that deserves its own error. */
    return size > 0 && memcmp(start, TRACE_MAGIC, min_u64(size, MAGIC_BYTES - 1)) == 0;
}

static bool read_header(const struct chunk_file *file, struct error *err)
{
    uint8_t header[FILE_HEADER_BYTES], end[sizeof CHUNK_END - 1];
    bool whole = file->size >= FILE_HEADER_BYTES + END_CHUNK_BYTES &&
                 file_read_at(file->fd, 0, header, sizeof header);
    if (whole && memcmp(header, TRACE_MAGIC, MAGIC_BYTES) != 0)
        return fail_corrupt(file, 0, "the magic number is wrong; was it copied as text?", err);
    struct scanner in = scanner_over(header + MAGIC_BYTES, 4);
    uint64_t version = whole ? get_fixed(&in, 4) : TRACE_VERSION;
    if (version != TRACE_VERSION)
        return fail(err,
                    "%s: byte %d: the format's version is %" PRIu64 ", but this gpusim reads %d; "
                    "the trace is newer, or corrupted",
                    file->name, MAGIC_BYTES, version, TRACE_VERSION);
    if (!whole || !file_read_at(file->fd, file->size - END_CHUNK_BYTES, end, sizeof end) ||
        memcmp(end, CHUNK_END, sizeof end) != 0)
        return fail(err,
                    "%s: byte %" PRIu64 ": the trace is truncated or corrupted: it has no end "
                    "chunk",
                    file->name, file->size);
    return true;
}

static bool read_commands(struct trace *trace, const struct bytes *payload, uint64_t offset,
                          struct error *err)
{
    for (struct scanner in = scanner_over(payload->items, payload->count); in.at < in.end;) {
        struct command command;
        get_command(&in, &command);
        if (in.failed || trace->commands.count == MAX_COMMANDS ||
            (command_waits(&command) && command.target >= trace->commands.count))
            return fail_corrupt(&trace->file, offset, "a command is malformed", err);
        if (!array_push(&trace->commands, command))
            return fail_memory(err);
    }
    return true;
}

static bool read_communicator(struct trace *trace, const struct bytes *payload, uint64_t offset,
                              struct error *err)
{
    struct scanner in = scanner_over(payload->items, payload->count);
    struct communicator group = {.algorithm = (uint32_t)get_at_most(&in, UINT8_MAX)};
    group.count = (uint32_t)get_at_most(&in, min_u64(payload->count, MAX_COMMANDS - trace->ranks));
    trace->ranks += group.count;
    group.devices = calloc(group.count + 1, sizeof *group.devices);
    if (!group.devices || !array_push(&trace->communicators, group)) {
        free(group.devices);
        return fail_memory(err);
    }
    for (uint64_t rank = 0, device = 0; rank < group.count; rank++) {
        device += (uint64_t)get_signed(&in);
        in.failed |= device >= MAX_DEVICES;
        group.devices[rank] = (uint32_t)device;
    }
    return (!in.failed && group.count) ||
           fail_corrupt(&trace->file, offset, "a communicator is malformed", err);
}

static bool read_note(struct trace *trace, const struct bytes *payload, struct error *err)
{
    if (trace->note_count == MAX_NOTES)
        return true;
    char *note = strndup((const char *)payload->items, min_u64(payload->count, MAX_NOTE_BYTES));
    if (!note)
        return fail_memory(err);
    text_clean(note, false);
    trace->notes[trace->note_count++] = note;
    return true;
}

/* Only a program waits on the host, and it has no collectives. */
static bool check_kinds(const struct trace *trace, uint64_t offset, struct error *err)
{
    const enum command_kind foreign = trace_is_live(trace) ? COMMAND_COLLECTIVE : COMMAND_HOST_WAIT;
    for (size_t i = 0; i < trace->commands.count; i++) {
        const struct command *command = &trace->commands.items[i];
        if (command->kind == foreign || (command->kind == COMMAND_HOST_WAIT && command->device))
            return fail_corrupt(&trace->file, offset, "a command does not belong here", err);
    }
    return true;
}

/* The end chunk says where the chunks start that describe the whole trace. */
static bool read_contents(struct trace *trace, struct chunk *chunk, struct error *err)
{
    const struct chunk_file *file = &trace->file;
    struct chunk_reader *reader = &trace->scratch[0].reader;
    uint64_t end = file->size - END_CHUNK_BYTES;
    if (!chunk_read(file, reader, end, CHUNK_END, END_CHUNK_BYTES, chunk, err))
        return false;
    struct scanner in = scanner_over(chunk->payload.items, chunk->payload.count);
    uint64_t offset = get_fixed(&in, 8);
    const uint8_t *digest = get_bytes(&in, SHA256_BYTES);
    if (!digest || offset > end)
        return fail_corrupt(file, end, "the end chunk is malformed", err);
    sha256_text(digest, trace->hash);

    bool ok = true;
    for (; ok && offset < end; offset = chunk->next) {
        if (!chunk_read(file, reader, offset, NULL, MAX_CHUNK_BYTES, chunk, err))
            return false;
        if (strcmp(chunk->type, CHUNK_COMMANDS) == 0)
            ok = read_commands(trace, &chunk->payload, offset, err);
        else if (strcmp(chunk->type, CHUNK_COMMUNICATOR) == 0)
            ok = read_communicator(trace, &chunk->payload, offset, err);
        else if (strcmp(chunk->type, CHUNK_NOTE) == 0)
            ok = read_note(trace, &chunk->payload, err);
        else if (strcmp(chunk->type, CHUNK_PLAN) == 0 && trace->plan_count < MAX_PLANS)
            ok = plan_read(file, reader, offset, &chunk->payload,
                           &trace->plans[trace->plan_count++].plan, err);
        else if (!islower((unsigned char)chunk->type[0]))
            ok = fail(err, "%s: byte %" PRIu64 ": chunk '%s' needs a newer gpusim", file->name,
                      offset, chunk->type);
    }
    return ok && check_kinds(trace, end, err);
}

struct trace *trace_create(int fd, const char *name, struct error *err)
{
    struct trace *trace = calloc_aligned(1, sizeof *trace);
    if (!trace) {
        close(fd);
        (void)fail_memory(err);
        return NULL;
    }
    trace->file = (struct chunk_file){name, (uint64_t)lseek(fd, 0, SEEK_END), fd};
    return trace;
}

struct trace *trace_open(int fd, const char *name, struct error *err)
{
    struct trace *trace = trace_create(fd, name, err);
    struct chunk chunk = {0};
    bool ok = trace && read_header(&trace->file, err) && read_contents(trace, &chunk, err);
    bytes_free(&chunk.payload);
    if (ok)
        return trace;
    trace_close(trace);
    return NULL;
}

void trace_close(struct trace *trace)
{
    if (!trace)
        return;
    for (unsigned i = 0; i < MAX_THREADS; i++) {
        chunk_reader_free(&trace->scratch[i].reader);
        for (unsigned j = 0; j < CACHED_CHUNKS; j++)
            bytes_free(&trace->scratch[i].cache[j].chunk.payload);
    }
    for (unsigned i = 0; i < trace->note_count; i++)
        free(trace->notes[i]);
    for (unsigned i = 0; i < trace->plan_count; i++) {
        device_destroy(trace->plans[i].device);
        plan_free(&trace->plans[i].plan);
    }
    communicators_free(&trace->communicators);
    free(trace->commands.items);
    close(trace->file.fd);
    free(trace);
}

/* NULL if memory ran out. */
static char *get_text(struct scanner *in, bool keep_newlines)
{
    const size_t length = get_varint(in);
    const char *text = (const char *)get_bytes(in, length);
    char *copy = strndup(text ? text : "", text ? length : 0);
    if (copy && !keep_newlines)
        text_clean(copy, false);
    return copy;
}

static bool read_kernel(struct trace *trace, uint64_t offset, const struct bytes *payload,
                        struct kernel *kernel, struct error *err)
{
    struct scanner in = scanner_over(payload->items, payload->count);
    char name[KERNEL_NAME];
    get_string(&in, name, sizeof name);
    get_launch(&in, &kernel->launch);
    kernel->op_count = (uint32_t)get_at_most(&in, min_u64(MAX_OPS, payload->count));
    kernel->name = strdup(name);
    kernel->ops = calloc(kernel->op_count + 1, sizeof *kernel->ops);
    if (!kernel->name || !kernel->ops)
        return fail_memory(err);
    for (uint32_t i = 0; i < kernel->op_count && !in.failed; i++) {
        get_op(&in, &kernel->ops[i]);
        in.failed |= op_defect(&kernel->ops[i]) != NULL;
    }
    if (!playback_attach(kernel, trace, &in, err))
        return false;
    if (in.at < in.end) {
        kernel->source_name = get_text(&in, false);
        kernel->source_text = get_text(&in, true);
        get_work(&in, &kernel->work);
        if (!kernel->source_name || !kernel->source_text)
            return fail_memory(err);
    }
    if (in.failed)
        return fail_corrupt(&trace->file, offset, "a kernel's tables are malformed", err);
    return launch_check(&kernel->launch, err) ||
           fail_at(err, "%s: byte %" PRIu64, trace->file.name, offset);
}

bool trace_needs_cluster(const struct trace *trace)
{
    for (size_t i = 0; i < trace->commands.count; i++)
        if (command_needs_cluster(&trace->commands.items[i]))
            return true;
    return false;
}

struct device *trace_device(struct trace *trace, unsigned plan, struct error *err)
{
    struct carried_plan *carried = &trace->plans[plan];
    if (!carried->device)
        carried->device = device_create(&carried->plan, true, err);
    return carried->device;
}

static struct kernel *load_on_demand(struct trace *trace, uint64_t offset,
                                     const struct bytes *payload, struct error *err)
{
    struct scanner in = scanner_over(payload->items, payload->count);
    const uint64_t number = get_at_most(&in, MAX_PLANS - 1), launch = get_varint(&in);
    const struct plan *plan = &trace->plans[number].plan;
    if (in.failed || launch >= plan->launches.count) {
        fail_corrupt(&trace->file, offset, "a kernel is no launch of any plan", err);
        return NULL;
    }
    struct device *device = trace_device(trace, (unsigned)number, err);
    struct kernel *kernel =
        device ? device_kernel(device, launch,
                               plan_instruction_limit(plan, trace->instruction_limit), err)
               : NULL;
    if (!kernel || kernel->blocks)
        return kernel;
    fail_corrupt(&trace->file, offset, "a kernel that depends on its data has no recording", err);
    kernel_free(kernel);
    return NULL;
}

static struct kernel *load_recorded(struct trace *trace, uint64_t offset, const struct chunk *chunk,
                                    struct error *err)
{
    struct kernel *kernel = calloc(1, sizeof *kernel);
    if ((kernel || fail_memory(err)) &&
        (strcmp(chunk->type, CHUNK_KERNEL) == 0 ||
         fail_corrupt(&trace->file, offset, "expected a kernel here", err)) &&
        read_kernel(trace, offset, &chunk->payload, kernel, err))
        return kernel;
    kernel_free(kernel);
    return NULL;
}

struct kernel *trace_load_kernel(void *context, uint64_t handle, struct error *err)
{
    struct trace *trace = context;
    struct chunk chunk = {0};
    struct kernel *kernel = NULL;
    if (chunk_read(&trace->file, &trace->scratch[0].reader, handle, NULL, MAX_CHUNK_BYTES, &chunk,
                   err))
        kernel = strcmp(chunk.type, CHUNK_LAUNCH) == 0
                     ? load_on_demand(trace, handle, &chunk.payload, err)
                     : load_recorded(trace, handle, &chunk, err);
    bytes_free(&chunk.payload);
    return kernel;
}

bool trace_verify(const struct trace *trace, int fd, const char *name,
                  const struct progress *progress, struct error *err)
{
    const struct chunk_file *file = &trace->file;
    const uint64_t hashed = file->size - END_CHUNK_BYTES;
    struct sha256 sha;
    sha256_start(&sha);
    uint8_t buffer[1 << 16];
    for (uint64_t at = 0; at < file->size; at += sizeof buffer) {
        size_t size = min_u64(sizeof buffer, file->size - at);
        if (!file_read_at(file->fd, at, buffer, size))
            return fail_corrupt(file, at, "it cannot be read here", err);
        sha256_add(&sha, buffer, at < hashed ? min_u64(size, hashed - at) : 0);
        if ((fd >= 0 && !file_write(fd, buffer, size, name, err)) ||
            !progress_report(progress, "checking", (double)at / (double)file->size, err))
            return false;
    }
    char hash[SHA256_TEXT];
    sha256_finish_text(&sha, hash);
    return strcmp(hash, trace->hash) == 0 ||
           fail_corrupt(file, hashed, "the bytes before this do not match the hash here", err);
}
