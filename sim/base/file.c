#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int file_open(const char *path, uint64_t *size, struct error *err)
{
    /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0) {
        error_set(err, ST_BAD_INPUT, "cannot open %s: %s", path, strerror(errno));
    } else if (!S_ISREG(status.st_mode)) {
        error_set(err, ST_BAD_INPUT, "cannot read %s: it is not a regular file", path);
    } else {
        *size = (uint64_t)status.st_size;
        return fd;
    }
    if (fd >= 0)
        close(fd);
    return -1;
}

char *file_read_whole(const char *path, size_t most, size_t *size, struct error *err)
{
    FILE *file = fopen(path, "rbe");
    if (!file) {
        error_set(err, ST_BAD_INPUT, "cannot open %s: %s", path, strerror(errno));
        return NULL;
    }
    char *bytes = malloc(most + 1);
    *size = bytes ? fread(bytes, 1, most + 1, file) : 0;
    bool ok = true;
    if (!bytes)
        ok = fail_memory(err);
    else if (ferror(file))
        ok = fail(err, "cannot read %s: %s", path, strerror(errno));
    else if (*size > most)
        ok = fail(err, "%s: a file of this kind can be at most %zu MiB", path, most >> 20);
    fclose(file);
    if (!ok) {
        free(bytes);
        return NULL;
    }
    bytes[*size] = '\0';
    return bytes;
}

bool file_exists(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISDIR(status.st_mode);
}

bool folder_exists(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool file_read_at(int fd, uint64_t offset, void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (char *)data + done, size - done, (off_t)(offset + done));
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
        done += got > 0 ? (size_t)got : 0;
    }
    return true;
}

static bool cannot_write(const char *name, struct error *err)
{
    /* A path that leads nowhere is the user's slip. Anything else is the host's. */
    bool slip = errno == ENOENT || errno == ENOTDIR || errno == EISDIR || errno == ENAMETOOLONG;
    error_set(err, slip ? ST_BAD_INPUT : ST_HOST, "cannot write %s: %s", name, strerror(errno));
    return false;
}

bool file_write(int fd, const void *data, size_t size, const char *name, struct error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = write(fd, (const char *)data + done, size - done);
        if (put < 0 && errno != EINTR)
            return cannot_write(name, err);
        done += put > 0 ? (size_t)put : 0;
    }
    return true;
}

const char *scratch_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

int scratch_open(struct error *err)
{
    const char *folder = scratch_folder();
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/gpusim-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        error_set(err, ST_HOST, "cannot make a scratch file in %s: %s", folder, strerror(errno));
    else
        unlink(path);
    return fd;
}

const char *path_tail(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool path_beside(const char *sibling, const char *name, char out[PATH_MAX])
{
    const char *slash = strrchr(sibling, '/');
    int folder_length = slash && name[0] != '/' ? (int)(slash + 1 - sibling) : 0;
    return snprintf(out, PATH_MAX, "%.*s%s", folder_length, sibling, name) < PATH_MAX;
}

bool output_open(struct output *out, const char *path, struct error *err)
{
    if (!realpath(path, out->path)) /* so that a link's target is replaced, not the link */
        snprintf(out->path, sizeof out->path, "%s", path);
    snprintf(out->draft, sizeof out->draft, "%s.%d.part", out->path, (int)getpid());

    struct stat status;
    const bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) {
        out->kind = OUTPUT_DEVICE;
        out->fd = open(path, O_WRONLY | O_CLOEXEC);
        return out->fd >= 0 || cannot_write(path, err);
    }

    /* A nameless file vanishes even if we are killed, but not every file system has them. */
    char folder[PATH_MAX];
    out->kind = OUTPUT_NAMELESS;
    out->fd = -1;
    if (path_beside(out->path, ".", folder) && folder_exists("/proc/self/fd"))
        out->fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (out->fd < 0) {
        out->kind = OUTPUT_DRAFT;
        out->fd = open(out->draft, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    }
    if (exists && out->fd >= 0) /* a private file stays so, where the file system has modes */
        (void)fchmod(out->fd, status.st_mode & 0777);
    return out->fd >= 0 || cannot_write(path, err);
}

bool output_commit(struct output *out, struct error *err)
{
    if (out->kind == OUTPUT_DEVICE)
        return true;
    if (fsync(out->fd) != 0)
        return cannot_write(out->path, err);
    if (out->kind == OUTPUT_NAMELESS) {
        char handle[32];
        snprintf(handle, sizeof handle, "/proc/self/fd/%d", out->fd);
        if (linkat(AT_FDCWD, handle, AT_FDCWD, out->draft, AT_SYMLINK_FOLLOW) != 0)
            return cannot_write(out->path, err);
        out->kind = OUTPUT_DRAFT;
    }
    return rename(out->draft, out->path) == 0 || cannot_write(out->path, err);
}

void output_close(struct output *out)
{
    if (out->fd < 0)
        return;
    close(out->fd);
    if (out->kind == OUTPUT_DRAFT)
        unlink(out->draft);
}
