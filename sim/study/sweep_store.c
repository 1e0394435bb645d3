/* A sweep's rows in the database, and its points to and from it. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "stats/verdict.h"
#include "store/store.h"
#include "study/readings.h"
#include "study/sweep_sources.h"

const char *sweep_status_name(enum status status)
{
    static const char *const names[] = {
        [ST_OK] = "ok",       [ST_BAD_INPUT] = "bad_input", [ST_WRONG] = "wrong",
        [ST_FAULT] = "fault", [ST_DEADLOCK] = "deadlock",   [ST_HOST] = "host"};
    return status < ST_HOST ? names[status] : names[ST_HOST];
}

/* A point is done unless the host let it down, or its run has been deleted. */
static const char find_point[] =
    "SELECT run_id, status, failure, sampled, sampling_error, bound, check_max_error, "
    "check_tolerance FROM points LEFT JOIN runs ON id = run_id "
    "WHERE key = ? AND status != 'host' AND (status != 'ok' OR id IS NOT NULL)";

static bool has_point(struct database *db, sqlite3_stmt *find, const char *key)
{
    sqlite3_reset(find);
    sqlite3_bind_text(find, 1, key, -1, SQLITE_STATIC);
    return database_row(db, find);
}

/* Another row, or another process, may have stored the same point meanwhile. */
bool sweep_store_point(struct sweep *sweep, struct database *db, size_t row,
                       const struct result *result)
{
    const struct point *point = &sweep->experiment.points[row];
    struct sweep_point *own = &sweep->points[row];
    sqlite3_stmt *find = database_prepare(db, find_point);
    const bool is_there = find && has_point(db, find, own->key);
    if (is_there)
        own->run_id = sqlite3_column_int64(find, 0);
    sqlite3_finalize(find);
    if (!find || db->has_failed || is_there)
        return is_there;
    sqlite3_stmt *add =
        database_prepare(db, "INSERT OR REPLACE INTO points (key, run_id, status, failure, build) "
                             "VALUES (?, nullif(?, 0), ?, ?, ?)");
    const bool ok =
        add && (!result || store_add(db, result, &own->run_id)) &&
        database_insert(db, add, "sisss", own->key, own->run_id, sweep_status_name(point->status),
                        point->failure ? point->failure : "", sweep->build);
    sqlite3_finalize(add);
    return ok;
}

static void take_reading(const struct experiment *experiment, struct point *point, const char *name,
                         sqlite3_stmt *query, int column)
{
    const size_t reading = reading_find(experiment->plugins, name);
    if (reading < reading_count() && sqlite3_column_type(query, column) != SQLITE_NULL)
        point->readings[reading] = sqlite3_column_double(query, column);
}

static bool take_point(struct sweep *sweep, size_t row, struct database *db, sqlite3_stmt *found,
                       sqlite3_stmt *values)
{
    struct point *point = &sweep->experiment.points[row];
    struct sweep_point *own = &sweep->points[row];
    own->is_done = own->was_stored = true;
    own->run_id = sqlite3_column_int64(found, 0);
    sweep_release_source(sweep, row);
    free(point->failure);
    point->failure = NULL;
    point->status = ST_OK;
    while (point->status < ST_HOST &&
           strcmp(sweep_status_name(point->status), database_text(found, 1)) != 0)
        point->status++;
    if (point->status != ST_OK) {
        point->failure = strdup(database_text(found, 2));
        if (point->failure)
            text_clean(point->failure, true);
        return point->failure || fail_memory(db->err);
    }
    point->is_sampled = sqlite3_column_int(found, 3);
    point->sampling_error = sqlite3_column_double(found, 4);
    for (size_t i = 0; i < BOUND_COUNT; i++)
        if (strcmp(bound_names[i], database_text(found, 5)) == 0)
            point->bound = bound_names[i];
    take_reading(&sweep->experiment, point, "check_error", found, 6);
    take_reading(&sweep->experiment, point, "check_tolerance", found, 7);
    sqlite3_reset(values);
    sqlite3_bind_int64(values, 1, own->run_id);
    while (database_row(db, values))
        take_reading(&sweep->experiment, point, database_text(values, 0), values, 1);
    return true;
}

bool sweep_load(struct sweep *sweep, const char *database, const struct progress *progress,
                struct error *err)
{
    if (!database || !file_exists(database))
        return true;
    struct database db;
    sqlite3_stmt *find = NULL, *values = NULL;
    bool ok =
        database_open(&db, database, progress, err) && (find = database_prepare(&db, find_point)) &&
        (values = database_prepare(&db, "SELECT name, value FROM run_metrics WHERE run_id = ?"));
    for (size_t row = 0; ok && row < sweep->experiment.point_count; row++) {
        const struct sweep_point *point = &sweep->points[row];
        if (*point->key && !point->is_done && has_point(&db, find, point->key))
            ok = take_point(sweep, row, &db, find, values);
        ok = ok && !db.has_failed;
    }
    sqlite3_finalize(find);
    sqlite3_finalize(values);
    database_close(&db);
    return ok;
}

static void make_key(const struct sweep *sweep, char key[SHA256_TEXT])
{
    const struct experiment *experiment = &sweep->experiment;
    struct sha256 sha;
    sha256_start(&sha);
    sha256_add_text(&sha, experiment->name);
    for (size_t row = 0; row < experiment->point_count; row++) {
        const uint64_t baseline = experiment_baseline_row(experiment, row);
        sha256_add(&sha, &baseline, sizeof baseline);
        sha256_add_text(&sha, sweep->points[row].key);
        sha256_add_text(&sha, experiment->points[row].config);
        sha256_add_text(&sha, experiment->points[row].input);
        for (unsigned i = 0; i < experiment->axis_count; i++) {
            sha256_add_text(&sha, experiment->axes[i].name);
            sha256_add_text(&sha, axis_label(&experiment->axes[i], row));
        }
    }
    sha256_finish_text(&sha, key);
}

static bool add_sweep(struct sweep *sweep, struct database *db, const char *key)
{
    const struct experiment *experiment = &sweep->experiment;
    sqlite3_stmt *head = NULL, *rows = NULL, *levels = NULL;
    bool ok =
        (head = database_prepare(db, "INSERT INTO sweeps (key, name, title) VALUES (?, ?, ?)")) &&
        (rows = database_prepare(db, "INSERT INTO sweep_rows VALUES (?, ?, ?, ?, ?, ?, ?)")) &&
        (levels = database_prepare(db, "INSERT INTO sweep_levels VALUES (?, ?, ?, ?, ?)")) &&
        database_insert(db, head, "sss", key, experiment->name, experiment->title);
    sweep->id = sqlite3_last_insert_rowid(db->sqlite);
    for (size_t row = 0; ok && row < experiment->point_count; row++) {
        const struct point *point = &experiment->points[row];
        ok = database_insert(db, rows, "iisisss", sweep->id, (int64_t)row + 1,
                             sweep->points[row].key,
                             (int64_t)experiment_baseline_row(experiment, row) + 1, point->config,
                             point->input, sweep_mode_name(&sweep->points[row]));
        for (const struct axis *axis = experiment->axes;
             ok && axis < experiment->axes + experiment->axis_count; axis++)
            ok = database_insert(db, levels, "iissf", sweep->id, (int64_t)row + 1, axis->name,
                                 axis_label(axis, row), axis_number(axis, row));
    }
    sqlite3_finalize(head);
    sqlite3_finalize(rows);
    sqlite3_finalize(levels);
    return ok;
}

bool sweep_record(struct sweep *sweep, const char *database, const struct progress *progress,
                  struct error *err)
{
    if (!database)
        return true;
    char key[SHA256_TEXT];
    make_key(sweep, key);
    struct database db;
    sqlite3_stmt *find = NULL;
    bool ok = database_begin(&db, database, progress, err) &&
              (find = database_prepare(&db, "SELECT id FROM sweeps WHERE key = ?"));
    sweep->id = ok && has_point(&db, find, key) ? sqlite3_column_int64(find, 0) : 0;
    sqlite3_finalize(find);
    ok = ok && !db.has_failed && (sweep->id || add_sweep(sweep, &db, key)) && database_commit(&db);
    database_close(&db);
    return ok;
}
