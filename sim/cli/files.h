/* The files and folders that commands write, and the guard that keeps them off a user's own. */
#ifndef GPUSIM_CLI_FILES_H
#define GPUSIM_CLI_FILES_H

#include "base/file.h"
#include "cli/invocation.h"
#include "report/plot.h"

/* By their folders and names if they do not exist yet. A terminal or a pipe can be shared. */
bool is_same_file(const char *a, const char *b);

/* Refuses the database, and any file that this command or another might read. */
bool invocation_open_output(struct invocation *call, const char *path, struct output *output);

/* The same for a trace.bin, which may replace another. */
bool invocation_open_trace(struct invocation *call, const char *path, struct output *output);

/* A stream to an open output, or NULL. Ending it closes it, and commits the output if `ok`. */
FILE *writing_begin(const struct output *output, struct error *err);
bool writing_end(struct output *output, FILE *stream, bool ok, struct error *err);

/* With any above it. The path is changed, and changed back. */
bool make_folder(char *path, struct error *err);

/* Each appears whole or not at all. */
bool write_file(const char *path, const char *text, size_t size, struct error *err);
bool write_plot(const char *path, const struct plot *plot, struct error *err);

#endif
