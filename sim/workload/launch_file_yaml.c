/* Tells a launch file by its content, and loads its YAML. */
#include <unistd.h>

#include "base/bits.h"
#include "base/file.h"
#include "base/text.h"
#include "workload/launch_file_reader.h"

enum { MAX_FILE_BYTES = 1 << 20 };

/* Reads the start of the file, and gives its whole size. */
static char *read_start(const char *path, uint64_t *size, struct error *err)
{
    const int fd = file_open(path, size, err);
    if (fd < 0)
        return NULL;
    const size_t wanted = min_u64(*size, MAX_FILE_BYTES);
    char *text = calloc(wanted + 1, 1);
    const bool ok = (text || fail_memory(err)) &&
                    (file_read_at(fd, 0, text, wanted) || fail(err, "cannot read %s", path));
    close(fd);
    if (!ok)
        free(text);
    return ok ? text : NULL;
}

static const char *const top_keys[] = {"source", "buffers", "launches", NULL};

static bool has_key_line(const char *text)
{
    text += text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
    for (; *text; text += strcspn(text, "\r\n")) {
        text += strspn(text, " \t\r\n");
        for (const char *const *key = top_keys; *key; key++) {
            const char *after = text_starts_with(text, *key) ? text + strlen(*key) : "";
            if (after[strspn(after, " \t")] == ':')
                return true;
        }
    }
    return false;
}

bool launch_file_recognise(const char *path)
{
    struct error ignored;
    uint64_t size = 0;
    char *text = read_start(path, &size, &ignored);
    if (!text)
        return false;
    size = min_u64(size, MAX_FILE_BYTES);
    bool is_valid;
    const bool found = yaml_has_top_key(text, size, top_keys, &is_valid) ||
                       (!is_valid && strlen(text) == size && has_key_line(text));
    free(text);
    return found;
}

node *launch_load(struct launch_reader *reader, const char *path)
{
    reader->file = (struct yaml_file){.err = reader->err, .path = path, .kind = "a launch file"};
    uint64_t size = 0;
    char *text = read_start(path, &size, reader->err);
    const bool ok = text && (size <= MAX_FILE_BYTES ||
                             fail(reader->err, "%s: a launch file can be at most 1 MiB", path));
    node *top = ok ? yaml_file_load(&reader->file, text, size) : NULL;
    free(text);
    return top;
}

bool launch_file_has_collectives(const char *path)
{
    struct error ignored;
    struct launch_reader reader = {.err = &ignored};
    if (!launch_load(&reader, path))
        return false;
    yaml_document_t *document = &reader.file.document;
    bool found = false;
    for (node *at = document->nodes.start; !found && at < document->nodes.top; at++)
        found = at->type == YAML_SCALAR_NODE && strcmp(node_text(at), "collective") == 0;
    yaml_document_delete(document);
    return found;
}
