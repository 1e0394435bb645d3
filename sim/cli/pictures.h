/* What --report, --timeline and --watch make of stored runs, for every verb that takes them. */
#ifndef GPUSIM_CLI_PICTURES_H
#define GPUSIM_CLI_PICTURES_H

#include "cli/files.h"
#include "report/report.h"
#include "store/database.h"

struct pictures {
    const char *page_path, *timeline_path; /* NULL if not asked for */
    struct output page, timeline;
    bool watches;
};

/*
 * Call this before a long run: it fails if a file could not be written, or is one that the command
 * reads. `page_path` may be NULL. Close the pictures whether or not it succeeds.
 */
bool pictures_open(struct pictures *pictures, struct invocation *call, const char *page_path);

static inline bool pictures_are_wanted(const struct pictures *pictures)
{
    return pictures->page_path || pictures->timeline_path || pictures->watches;
}

/* Each file appears whole or not at all. Only the page shows more than the first run. */
bool pictures_write(struct pictures *pictures, struct invocation *call, struct database *db,
                    const int64_t *runs, size_t count, const char *explanation);

void pictures_close(struct pictures *pictures);

/* Stores a run at `stored->path`, if that is not NULL, and gives its summary and pictures. */
bool invocation_show(struct invocation *call, struct pictures *pictures,
                     const struct result *result, struct stored_as *stored);

/* Reads --capture, and checks it against the config. */
bool options_capture(const struct options *options, const struct config *config,
                     struct capture_request *request, struct error *err);

#endif
