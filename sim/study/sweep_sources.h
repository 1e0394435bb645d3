/*
 * What a sweep's stages share. A source is a trace that is made once, for all the points that would
 * make the same one.
 */
#ifndef GPUSIM_STUDY_SWEEP_SOURCES_H
#define GPUSIM_STUDY_SWEEP_SOURCES_H

#include <pthread.h>

#include "run/input.h"
#include "study/sweep.h"

struct source {
    pthread_mutex_t lock;
    struct input_recipe recipe;
    int fd;       /* -1 unless its trace is being kept */
    size_t users; /* points that may still need it */

    /* Once it has been opened. */
    char hash[SHA256_TEXT];
    double effort; /* of simulating it once, exactly, in warp instructions' worth */
    struct check_result check;
    char *notes; /* the importer's warnings, a line each; or NULL */
};

struct sources *sources_create(void);
void sources_destroy(struct sources *sources);

/* Checks the row's input against its config, and finds its source. An LLM's step has none. */
bool sweep_find_source(struct sweep *sweep, size_t row, const struct config *config,
                       struct error *err);

/* The caller closes the input's trace. Any thread may call these two, in this order for a row. */
bool sweep_open_source(struct sweep *sweep, size_t row, const struct performer *performer,
                       struct input *input, struct error *err);
void sweep_release_source(struct sweep *sweep, size_t row);

/* Of all that is read again when the row runs: its config, and an LLM's model. */
bool sweep_hash_settings(const struct sweep *sweep, size_t row, const struct config *config,
                         char hash[SHA256_TEXT], struct error *err);

/* Stores a point's result, or its failure if `result` is NULL, within an open transaction. */
struct database;
bool sweep_store_point(struct sweep *sweep, struct database *db, size_t row,
                       const struct result *result);

static inline size_t sweep_row_count(const struct sweep *sweep, const struct sweep_rows *rows)
{
    return rows ? rows->count : sweep->experiment.point_count;
}

static inline size_t sweep_row(const struct sweep_rows *rows, size_t index)
{
    return rows ? rows->items[index] : index;
}

#endif
