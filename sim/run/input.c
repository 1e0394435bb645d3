#include "run/input.h"

#include <unistd.h>

#include "base/bits.h"
#include "base/file.h"
#include "trace/accelsim/import.h"

static bool starts_as_trace(int fd, uint64_t size)
{
    char start[MAGIC_BYTES];
    size = min_u64(size, sizeof start);
    return file_read_at(fd, 0, start, size) && trace_recognise(start, size);
}

static struct trace *import(const char *path, const struct progress *progress, struct error *err)
{
    int fd = scratch_open(err);
    if (fd < 0)
        return NULL;
    struct trace_writer writer;
    bool ok = trace_writer_start(&writer, fd, "a scratch file in $TMPDIR", err) &&
              accelsim_import(path, &writer, progress, err) && trace_writer_finish(&writer, err);
    trace_writer_free(&writer);
    if (ok)
        return trace_open(fd, path, err);
    close(fd);
    return NULL;
}

struct trace *input_open(const char *path, const struct progress *progress, struct error *err)
{
    if (!folder_exists(path)) {
        uint64_t size;
        int fd = file_open(path, &size, err);
        if (fd < 0)
            return NULL;
        if (starts_as_trace(fd, size))
            return trace_open(fd, path, err);
        close(fd);
    }
    return import(path, progress, err);
}

bool input_check_output(const char *path, struct error *err)
{
    uint64_t size;
    int fd = file_open(path, &size, err);
    if (fd < 0)
        return true;
    bool replaceable = starts_as_trace(fd, size) || !accelsim_recognise(path);
    close(fd);
    return replaceable || fail(err, "%s is part of an Accel-Sim trace; write somewhere else", path);
}
