/* A connection to a results database: its schema, its one transaction, and its errors. */
#ifndef GPUSIM_STORE_DATABASE_H
#define GPUSIM_STORE_DATABASE_H

#include <sqlite3.h>

#include "base/progress.h"

struct database {
    sqlite3 *sqlite;
    const char *path;
    const struct progress *progress;
    struct error *err;
    bool interrupted;
};

/* schema.sql, built into the program. */
extern const char database_schema[];

/* Fails now if a run could not be stored at `path` later. Creates nothing. */
bool database_check(const char *path, const struct progress *progress, struct error *err);

/* Opens the file, waits for other writers, and makes the schema if the file is new. */
bool database_begin(struct database *db, const char *path, const struct progress *progress,
                    struct error *err);
bool database_commit(struct database *db);
void database_close(struct database *db); /* rolls back what was not committed */

/* NULL on failure. */
sqlite3_stmt *database_prepare(struct database *db, const char *sql);

/* Binds a value for each letter of `types` (i for int64_t, f for double, s for a string); runs. */
bool database_insert(struct database *db, sqlite3_stmt *statement, const char *types, ...);

/* Reports SQLite's latest error, and returns false. */
bool database_fail(struct database *db);

#endif
