/* Runs a sweep's points side by side, while one more thread stores those that have ended. */
#include <stdlib.h>
#include <string.h>

#include "base/tasks.h"
#include "base/text.h"
#include "run/simulate.h"
#include "store/database.h"
#include "study/sweep_sources.h"

enum { MOST_WAITING = 32 };

struct ending {
    size_t row;
    struct config config;
    struct result result;
    char input[PATH_MAX];
};

/* A thread that stores points, so no core waits for the disk and many share a transaction. */
struct clerk {
    struct sweep *sweep;
    const char *database;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct ending *waiting[MOST_WAITING];
    size_t count;
    bool is_closing, has_failed;
    struct error err;
};

static void ending_free(struct ending *ending)
{
    result_free(&ending->result);
    free(ending);
}

static bool store_all(struct clerk *clerk, struct ending **endings, size_t count)
{
    const struct progress quiet = {0}; /* what has ended is stored even after an interrupt */
    struct database db;
    bool ok = database_begin(&db, clerk->database, &quiet, &clerk->err);
    for (size_t i = 0; ok && i < count; i++) {
        const bool has_run = clerk->sweep->experiment.points[endings[i]->row].status == ST_OK;
        ok = sweep_store_point(clerk->sweep, &db, endings[i]->row,
                               has_run ? &endings[i]->result : NULL);
    }
    ok = ok && database_commit(&db);
    database_close(&db);
    return ok;
}

static void *keep_storing(void *context)
{
    struct clerk *clerk = context;
    pthread_mutex_lock(&clerk->lock);
    while (clerk->count || !clerk->is_closing) {
        if (!clerk->count) {
            pthread_cond_wait(&clerk->changed, &clerk->lock);
            continue;
        }
        struct ending *taken[MOST_WAITING];
        const size_t count = clerk->count;
        memcpy(taken, clerk->waiting, sizeof taken);
        clerk->count = 0;
        pthread_cond_broadcast(&clerk->changed);
        pthread_mutex_unlock(&clerk->lock);
        const bool ok = !clerk->has_failed && store_all(clerk, taken, count);
        for (size_t i = 0; i < count; i++)
            ending_free(taken[i]);
        pthread_mutex_lock(&clerk->lock);
        clerk->has_failed = !ok;
    }
    pthread_mutex_unlock(&clerk->lock);
    return NULL;
}

/* Takes over the ending. Fails if storing has, since more work would only be lost. */
static bool hand_in(struct clerk *clerk, struct ending *ending, struct error *err)
{
    if (!clerk->database) {
        ending_free(ending);
        return true;
    }
    pthread_mutex_lock(&clerk->lock);
    while (clerk->count == MOST_WAITING)
        pthread_cond_wait(&clerk->changed, &clerk->lock);
    clerk->waiting[clerk->count++] = ending;
    pthread_cond_broadcast(&clerk->changed);
    const bool ok = !clerk->has_failed;
    if (!ok)
        *err = clerk->err;
    pthread_mutex_unlock(&clerk->lock);
    return ok;
}

struct shift {
    struct clerk *clerk;
    ARRAY(size_t) rows;
    bool is_for_llms;
};

/* Files are read again here, so what is stored under the key must be shown to be what it names. */
static bool load_unchanged(const struct sweep *sweep, struct ending *ending, struct error *err)
{
    char hash[SHA256_TEXT];
    if (!experiment_load_config(&sweep->experiment, ending->row, &ending->config, err) ||
        !sweep_hash_settings(sweep, ending->row, &ending->config, hash, err)) {
        err->status = ST_HOST; /* it was right a moment ago */
        return false;
    }
    return strcmp(hash, sweep->points[ending->row].settings) == 0 ||
           fail_host(err, "its config or its model changed while the sweep ran");
}

static bool simulate_point(struct sweep *sweep, struct ending *ending, unsigned threads,
                           const struct progress *progress, struct error *err)
{
    const size_t row = ending->row;
    struct request request = {{&ending->config, threads, sweep->request.check,
                               sweep->request.instruction_limit, .progress = *progress},
                              .engine = sweep->request.engine};
    request.engine.threads = threads;
    request.engine.sampling = sweep->points[row].mode;
    struct input input = {0};
    if (sweep->points[row].source)
        request.input = &input;
    const bool ok =
        load_unchanged(sweep, ending, err) &&
        (!request.input || sweep_open_source(sweep, row, &request.performer, &input, err)) &&
        simulate_input(sweep->experiment.points[row].input, &request, &ending->result, err);
    trace_close(input.trace);
    return ok;
}

static bool perform(void *context, size_t index, unsigned threads, const struct progress *progress,
                    struct error *host_err)
{
    const struct shift *shift = context;
    struct sweep *sweep = shift->clerk->sweep;
    const size_t row = shift->rows.items[index];
    struct point *point = &sweep->experiment.points[row];
    struct ending *ending = malloc(sizeof *ending);
    if (!ending)
        return fail_memory(host_err);
    ending->row = row;
    snprintf(ending->input, sizeof ending->input, "%s", point->input);
    text_clean(ending->input, false);
    result_init(&ending->result, &ending->config, ending->input);
    const double start = wall_clock_seconds();
    struct error err;
    const bool ok =
        simulate_point(sweep, ending, shift->is_for_llms ? sweep->request.engine.threads : threads,
                       progress, &err);
    ending->result.wall_seconds = wall_clock_seconds() - start;
    if (!ok && err.status == ST_INTERRUPTED) {
        *host_err = err;
        ending_free(ending);
        return false;
    }
    if (!point_take_result(point, ok ? &ending->result : NULL, &err)) {
        ending_free(ending);
        return fail_memory(host_err);
    }
    sweep->points[row].is_done = point->status != ST_HOST;
    sweep_release_source(sweep, row);
    return hand_in(shift->clerk, ending, host_err);
}

/* In the order of experiments_run, and for its reasons. */
static bool run_shifts(struct clerk *clerk, const struct sweep_rows *rows,
                       const struct progress *progress, struct error *err)
{
    const struct sweep *sweep = clerk->sweep;
    bool ok = true;
    for (int for_llms = 0; ok && for_llms < 2; for_llms++) {
        struct shift shift = {clerk, .is_for_llms = for_llms};
        for (size_t i = sweep_row_count(sweep, rows); ok && i--;) {
            const struct sweep_point *point = &sweep->points[sweep_row(rows, i)];
            if (*point->key && !point->is_done && !point->source == shift.is_for_llms)
                ok = array_push(&shift.rows, sweep_row(rows, i)) || fail_memory(err);
        }
        char *activity = clerk->sweep->activities[for_llms];
        snprintf(activity, sizeof *sweep->activities, "running %zu %s%s:", shift.rows.count,
                 for_llms ? "LLM step" : "point", shift.rows.count == 1 ? "" : "s");
        const struct tasks tasks = {shift.rows.count, activity, perform, &shift};
        ok = ok && (!tasks.count ||
                    tasks_run(&tasks, for_llms ? 1 : sweep->request.engine.threads, progress, err));
        free(shift.rows.items);
    }
    return ok;
}

bool sweep_run(struct sweep *sweep, const struct sweep_rows *rows, const char *database,
               const struct progress *progress, struct error *err)
{
    struct clerk clerk = {sweep, database, .lock = PTHREAD_MUTEX_INITIALIZER,
                          .changed = PTHREAD_COND_INITIALIZER};
    pthread_t thread;
    const int code = pthread_create(&thread, NULL, keep_storing, &clerk);
    if (code)
        return fail_host(err, "cannot start a thread: %s", strerror(code));
    const bool ok = run_shifts(&clerk, rows, progress, err);
    pthread_mutex_lock(&clerk.lock);
    clerk.is_closing = true;
    pthread_cond_broadcast(&clerk.changed);
    pthread_mutex_unlock(&clerk.lock);
    pthread_join(thread, NULL);
    if (clerk.has_failed)
        *err = clerk.err;
    else if (!ok && err->status == ST_INTERRUPTED && database)
        error_set(
            err, ST_INTERRUPTED,
            "interrupted; the points that ended are in %s, and the same command does the rest",
            database);
    return ok && !clerk.has_failed;
}
