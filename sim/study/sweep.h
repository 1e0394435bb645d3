/*
 * A sweep is an experiment whose points are kept in a database, each under a key that stands for
 * all that could change its result. Its stages are read, identify, load, run and conclude, and
 * different processes may do the last three. docs/sweeps.md is the manual.
 */
#ifndef GPUSIM_STUDY_SWEEP_H
#define GPUSIM_STUDY_SWEEP_H

#include "base/sha256.h"
#include "run/perform.h"
#include "study/experiment.h"

struct words {
    const char *const *items;
    size_t count;
};

/* What the user asked for, as typed. It must outlive the sweep. */
struct sweep_request {
    struct words arguments; /* a study file, inputs, or a study file and then inputs */
    struct words configs, axes, changes, metrics, baselines;
    struct engine_options engine; /* with SAMPLE_IF_LONG, each input's size chooses its mode */
    enum check_mode check;
    uint64_t instruction_limit;
    const struct plugins *plugins;
};

/* What a sweep knows of a row, beside the experiment's own point. */
struct sweep_point {
    char key[SHA256_TEXT]; /* "" until it is identified */
    enum sampling mode;    /* SAMPLE_NEVER or SAMPLE_ALWAYS */
    bool is_done;          /* it has a result, or a failure that would come again */
    bool was_stored;       /* it was loaded, and not run */
    int64_t run_id;        /* 0 if it has none */
    struct source *source;
    char settings[SHA256_TEXT]; /* the part of its key that sweep_hash_settings gives */
};

/* The rows that differ only in their problem: the input, and any other axis without a baseline. */
struct sweep_mean {
    size_t row;     /* the first of them */
    double speedup; /* their geometric mean, or NaN */
    bool is_within_error;
};

struct sweep {
    struct sweep_request request;
    struct experiment experiment;
    struct sweep_point *points; /* one for each of the experiment's */
    struct sources *sources;
    char build[SHA256_TEXT];
    char activities[2][48]; /* for progress */
    int64_t id;             /* in the database, after sweep_record */

    /* After sweep_conclude. The means cover only the problems that have a result in all of them. */
    ARRAY(struct sweep_mean) means;
    size_t problem_count, problems_in_means;
};

/* Some of a sweep's rows. NULL in place of this means all. */
struct sweep_rows {
    size_t *items;
    size_t count;
};

/* Makes the points, and checks every formula. Free the sweep whatever this gives. */
bool sweep_read(struct sweep *sweep, const struct sweep_request *request, struct error *err);
void sweep_free(struct sweep *sweep);

/*
 * Checks these rows' configs and inputs, and gives each its mode and its key, which do
 * not depend on what other rows are asked for. Call it once. It reads only these rows' files.
 */
bool sweep_identify(struct sweep *sweep, const struct sweep_rows *rows,
                    const struct progress *progress, struct error *err);

/* Takes from a database, which need not exist, what it has for the identified rows. May repeat. */
bool sweep_load(struct sweep *sweep, const char *database, const struct progress *progress,
                struct error *err);

/* Stores the sweep's name, rows and axes, unless they are there. Every row must be identified. */
bool sweep_record(struct sweep *sweep, const char *database, const struct progress *progress,
                  struct error *err);

/*
 * Runs those of the rows that are identified and not done, and stores each as it ends, unless
 * `database` is NULL. One that fails keeps its reason, and stops no other.
 */
bool sweep_run(struct sweep *sweep, const struct sweep_rows *rows, const char *database,
               const struct progress *progress, struct error *err);

/* Works out the columns and the means from the rows that are done. Then it can be shown. */
bool sweep_conclude(struct sweep *sweep, struct error *err);

struct sweep_counts {
    size_t ran, stored, missing; /* each point is one of these */
    size_t failed, sampled;
} sweep_count(const struct sweep *sweep);

/* As the database has them. A row's status may also be "missing". */
const char *sweep_status_name(enum status status);
const char *sweep_row_status(const struct sweep *sweep, size_t row);

static inline const char *sweep_mode_name(const struct sweep_point *point)
{
    return point->mode == SAMPLE_NEVER ? "exact" : "sample";
}

static inline bool sweep_has_means(const struct sweep *sweep)
{
    return sweep->problem_count > 1 && sweep->problems_in_means && sweep->means.count > 1;
}

void sweep_describe_baseline(const struct sweep *sweep, char *text, size_t size);
void sweep_warn(FILE *out, const struct sweep *sweep); /* of what was odd in the inputs' files */

/* The study's own plots, or else some that suit its axes. */
bool sweep_plot(const struct sweep *sweep, plot_taker *taker, void *context, struct error *err);

void sweep_print(FILE *out, const struct sweep *sweep);
json_t *sweep_json(const struct sweep *sweep); /* NULL if memory ran out */
void sweep_csv(FILE *out, const struct sweep *sweep);
bool sweep_html(FILE *out, const struct sweep *sweep, struct error *err);

#endif
