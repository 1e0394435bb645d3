#include "cli/files.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bits.h"

bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    char a_folder[PATH_MAX], b_folder[PATH_MAX];
    if (stat(a, &first) == 0)
        return S_ISREG(first.st_mode) && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
               first.st_ino == second.st_ino;
    return strcmp(path_tail(a), path_tail(b)) == 0 && path_beside(a, ".", a_folder) &&
           path_beside(b, ".", b_folder) && stat(a_folder, &first) == 0 &&
           stat(b_folder, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* A word of the command may name a file, or have a key that does, as model=config.json does. */
static bool names_file(const char *word, const char *path)
{
    bool found = word && file_exists(word) && is_same_file(path, word);
    for (const char *at = word; at && !found && (at = strchr(at, '=')); at++) {
        char value[PATH_MAX], inside[PATH_MAX + 16];
        snprintf(value, sizeof value, "%.*s", (int)strcspn(at + 1, ","), at + 1);
        snprintf(inside, sizeof inside, "%s/config.json", value);
        found = file_exists(path) && (is_same_file(path, value) || is_same_file(path, inside));
    }
    return found;
}

/* Configs, launch files and plug-ins name further files, known here only by their kinds. */
static bool is_kind_of_input(const char *path)
{
    static const char *const suffixes[] = {".yaml", ".yml", ".cu", ".cuh", ".ptx",
                                           ".npy",  ".db",  ".c",  ".h",   ".so"};
    const char *suffix = strrchr(path_tail(path), '.');
    for (size_t i = 0; suffix && i < COUNT_OF(suffixes); i++)
        if (strcmp(suffix, suffixes[i]) == 0)
            return file_exists(path);
    return input_is_file(path);
}

static bool is_database(const struct invocation *call, const char *path)
{
    const char *database = options_database(&call->options);
    return database && is_same_file(path, database);
}

bool invocation_open_output(struct invocation *call, const char *path, struct output *output)
{
    const struct options *options = &call->options;
    if (!*path)
        return fail(&call->err, "an output file's name is empty");
    if (is_database(call, path))
        return fail(&call->err, "%s is the database; write somewhere else", path);
    bool is_input = names_file(options->values[OPT_CONFIG], path) ||
                    names_file(options->values[OPT_INPUT], path) || is_kind_of_input(path);
    for (size_t i = 0; i < options->arguments.count; i++)
        is_input |= names_file(options->arguments.items[i], path);
    for (size_t i = 0; i < options->plugins.count; i++)
        is_input |= names_file(options->plugins.items[i], path);
    return is_input ? fail(&call->err, "%s is an input to gpusim; write somewhere else", path)
                    : output_open(output, path, &call->err);
}

bool invocation_open_trace(struct invocation *call, const char *path, struct output *output)
{
    if (is_database(call, path) || !input_is_file(path))
        return invocation_open_output(call, path, output);
    return input_check_output(path, &call->err) && output_open(output, path, &call->err);
}

FILE *writing_begin(const struct output *output, struct error *err)
{
    const int fd = dup(output->fd);
    FILE *stream = fd >= 0 ? fdopen(fd, "w") : NULL;
    if (!stream)
        (void)fail_host(err, "cannot write %s: %s", output->path, strerror(errno));
    if (!stream && fd >= 0)
        close(fd);
    return stream;
}

bool writing_end(struct output *output, FILE *stream, bool ok, struct error *err)
{
    bool is_written = !ferror(stream);
    is_written &= fclose(stream) == 0;
    return ok &&
           (is_written || fail_host(err, "cannot write %s: %s", output->path, strerror(errno))) &&
           output_commit(output, err);
}

bool make_folder(char *path, struct error *err)
{
    for (char *slash = path + strspn(path, "/"); (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(path, 0777); /* if it fails, so does the last one */
    }
    if (mkdir(path, 0777) != 0 && errno != EEXIST)
        return fail(err, "cannot make the folder %s: %s", path, strerror(errno));
    return (folder_exists(path) && access(path, W_OK) == 0) ||
           fail(err, "%s is not a folder that can be written to; choose another with -o", path);
}

bool write_file(const char *path, const char *text, size_t size, struct error *err)
{
    struct output output = {.fd = -1};
    const bool ok = output_open(&output, path, err) &&
                    file_write(output.fd, text, size, path, err) && output_commit(&output, err);
    output_close(&output);
    return ok;
}

bool write_plot(const char *path, const struct plot *plot, struct error *err)
{
    struct output output = {.fd = -1};
    FILE *out = output_open(&output, path, err) ? writing_begin(&output, err) : NULL;
    if (out)
        plot_write(out, plot);
    const bool ok = out && writing_end(&output, out, true, err);
    output_close(&output);
    return ok;
}
