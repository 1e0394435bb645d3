/* Finds the kernel list, and turns its lines into commands. */
#include "trace/accelsim/import.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/bits.h"
#include "base/file.h"
#include "base/text.h"
#include "trace/accelsim/fields.h"
#include "trace/accelsim/kernel_file.h"

/* A host copy waits for all earlier work and holds up all later work, as cudaMemcpy does. */
struct streams {
    struct table numbers;       /* a CUDA stream handle -> our number, plus 1 */
    uint64_t last[MAX_STREAMS]; /* each stream's latest command, plus 1 */
    uint64_t last_copy;         /* plus 1 */
};

enum file_sort { NOT_A_TRACE, KERNEL_LIST, KERNEL_FILE };

static bool add_command(struct import *import, struct streams *streams, struct command command,
                        struct error *err)
{
    streams->last[command.stream] = import->writer->commands.count + 1;
    return trace_writer_add_command(import->writer, &command, err);
}

static bool add_wait(struct import *import, struct streams *streams, uint32_t stream,
                     uint64_t target_plus_1, struct error *err)
{
    struct command wait = {.kind = COMMAND_WAIT, .stream = stream, .target = target_plus_1 - 1};
    return add_command(import, streams, wait, err);
}

static bool add_kernel(struct import *import, struct streams *streams, const char *path,
                       struct error *err)
{
    struct command command;
    uint64_t handle;
    if (!import_kernel_file(import, path, &command, &handle, err))
        return false;
    uint64_t *number = table_put(&streams->numbers, handle);
    if (!number)
        return fail_memory(err);
    *number = *number ? *number : streams->numbers.count;
    if (*number > MAX_STREAMS)
        return fail(err, "%s: a trace can use at most %d streams", path, MAX_STREAMS);
    command.stream = (uint32_t)*number - 1;
    if (streams->last[command.stream] < streams->last_copy &&
        !add_wait(import, streams, command.stream, streams->last_copy, err))
        return false;
    return add_command(import, streams, command, err);
}

static bool add_copy(struct import *import, struct streams *streams, char *line, struct error *err)
{
    bool inward = text_starts_with(line, "MemcpyHtoD");
    struct command copy = {.kind = inward ? COMMAND_COPY_IN : COMMAND_COPY_OUT};
    for (char *comma = line; (comma = strchr(comma, ','));)
        *comma = ' ';
    const char *at = line;
    field_skip(&at);
    /* Accel-Sim never reads outward copies, so their lines have no fixed form. */
    if (!field_hex(&at, &copy.address))
        return !inward || fail_field(at, "a hex address", err);
    if (!field_count(&at, MAX_COPY_BYTES, &copy.bytes))
        return !inward || fail_field(at, "a count of bytes, at most 1 TiB", err);

    for (uint32_t stream = 1; stream < streams->numbers.count; stream++)
        if (streams->last[stream] > streams->last_copy &&
            !add_wait(import, streams, 0, streams->last[stream], err))
            return false;
    streams->last_copy = import->writer->commands.count + 1;
    return add_command(import, streams, copy, err);
}

/* The file may have been compressed, or unpacked, since the list was written. */
static bool find_kernel_file(const char *list, const char *name, char path[PATH_MAX],
                             uint64_t *size, struct error *err)
{
    const char *suffix = strrchr(name, '.');
    char other[PATH_MAX];
    if (suffix && strcmp(suffix, ".xz") == 0)
        snprintf(other, sizeof other, "%.*s", (int)(suffix - name), name);
    else
        snprintf(other, sizeof other, "%s.xz", name);
    struct stat status;
    if (!(path_beside(list, name, path) && stat(path, &status) == 0) &&
        !(path_beside(list, other, path) && stat(path, &status) == 0))
        return fail(err, "there is no file '%.200s' beside this list", name);
    *size = (uint64_t)status.st_size;
    return true;
}

/* The tracer's names start with "kernel". One that was renamed or given a path keeps its suffix. */
static bool names_kernel_file(const char *line)
{
    static const char *const suffixes[] = {".trace", ".traceg", ".tracez", ".trace.xz",
                                           ".traceg.xz"};
    const size_t length = strlen(line);
    for (size_t i = 0; *line != '#' && i < COUNT_OF(suffixes); i++)
        if (length > strlen(suffixes[i]) &&
            strcmp(line + length - strlen(suffixes[i]), suffixes[i]) == 0)
            return true;
    return text_starts_with(line, "kernel");
}

/* With no `streams`, only checks that the files exist and adds up their sizes. */
static bool read_list(struct import *import, struct streams *streams, const char *list,
                      struct error *err)
{
    struct lines lines;
    bool ok = lines_open(&lines, list, err);
    for (char *line; ok && (line = lines_next(&lines, err));) {
        char path[PATH_MAX];
        uint64_t size;
        bool is_copy = text_starts_with(line, "MemcpyHtoD") || text_starts_with(line, "MemcpyDtoH");
        if (is_copy && streams)
            ok = add_copy(import, streams, line, err) ||
                 fail_at(err, "%s:%" PRIu64, list, lines.number);
        else if (!names_kernel_file(line))
            continue;
        else if (!find_kernel_file(list, line, path, &size, err))
            ok = fail_at(err, "%s:%" PRIu64, list, lines.number);
        else if (streams)
            ok = add_kernel(import, streams, path, err);
        else
            import->bytes_total += size;
    }
    ok = ok && !lines.failed;
    lines_close(&lines);
    return ok;
}

static bool find_list(const char *folder, char path[PATH_MAX], struct error *err)
{
    static const char *const usual[] = {"kernelslist.g", "kernelslist"};
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if (snprintf(path, PATH_MAX, "%s%s%s", folder, slash, usual[i]) < PATH_MAX &&
            file_exists(path))
            return true;

    /* Newer tracers write one list for each CUDA context. */
    unsigned found = 0;
    DIR *entries = opendir(folder);
    for (const struct dirent *entry; entries && (entry = readdir(entries));)
        if (text_starts_with(entry->d_name, "kernelslist_ctx_") &&
            snprintf(path, PATH_MAX, "%s%s%s", folder, slash, entry->d_name) < PATH_MAX)
            found++;
    if (entries)
        closedir(entries);
    if (found > 1)
        return fail(err, "%s holds a kernelslist for each of %u contexts; name one", folder, found);
    return found || fail(err, "%s holds no kernelslist.g or kernelslist", folder);
}

static bool sniff(const char *path, enum file_sort *sort, struct error *err)
{
    enum { LINES_TO_TRY = 100 };
    struct lines lines;
    bool ok = lines_open(&lines, path, err);
    *sort = NOT_A_TRACE;
    for (char *line;
         ok && !*sort && lines.number < LINES_TO_TRY && (line = lines_next(&lines, err));) {
        if (line[0] == '-' && strchr(line, '='))
            *sort = KERNEL_FILE;
        else if (text_starts_with(line, "Memcpy") ||
                 (names_kernel_file(line) && !strchr(line, ' '))) /* not prose about one */
            *sort = KERNEL_LIST;
    }
    ok = ok && !lines.failed;
    lines_close(&lines);
    return ok;
}

bool accelsim_recognise(const char *path)
{
    enum file_sort sort;
    struct error ignored;
    return sniff(path, &sort, &ignored) && sort != NOT_A_TRACE;
}

bool accelsim_import(const char *input, struct trace_writer *writer,
                     const struct progress *progress, struct error *err)
{
    char list[PATH_MAX];
    bool is_folder = folder_exists(input);
    const char *path = is_folder ? list : input;
    enum file_sort sort;
    if ((is_folder && !find_list(input, list, err)) || !sniff(path, &sort, err))
        return false;
    if (sort == NOT_A_TRACE)
        return fail(err,
                    "%s is not a trace: expected a trace.bin, or an Accel-Sim folder, "
                    "kernel list or kernel file",
                    path);

    struct import import = {.writer = writer, .progress = progress};
    struct streams *streams = calloc(1, sizeof *streams);
    if (!streams)
        return fail_memory(err);
    bool ok = sort == KERNEL_FILE
                  ? find_kernel_file("", path, list, &import.bytes_total, err) &&
                        add_kernel(&import, streams, path, err)
                  : read_list(&import, NULL, path, err) && read_list(&import, streams, path, err);
    census_write_notes(&import.census, writer);
    table_free(&streams->numbers);
    free(streams);
    return ok;
}
