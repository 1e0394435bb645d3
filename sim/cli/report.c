/* `gpusim report`: the pictures of runs that are already stored. */
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "cli/pictures.h"

typedef ARRAY(int64_t) run_list;

/* `ids` is one --run: an id, or several with commas between them. */
static bool add_runs(struct database *db, const char *ids, run_list *runs)
{
    do {
        char id[32];
        const size_t length = strcspn(ids, ",");
        int64_t run;
        snprintf(id, sizeof id, "%.*s", (int)length, ids);
        if (!database_find_run(db, id, &run) || !(array_push(runs, run) || fail_memory(db->err)))
            return false;
        ids += length;
    } while (*ids++);
    return true;
}

static bool find_runs(struct database *db, const struct options *options, run_list *runs)
{
    int64_t latest;
    for (size_t i = 0; i < options->every.count; i++)
        if (options->every.items[i].option == OPT_RUN &&
            !add_runs(db, options->every.items[i].value, runs))
            return false;
    if (runs->count > 1 && (options->values[OPT_TIMELINE] || options->values[OPT_WATCH]))
        return fail(db->err, "--timeline and --watch show one run, but --run names %zu",
                    runs->count);
    return runs->count || (database_find_run(db, NULL, &latest) &&
                           (array_push(runs, latest) || fail_memory(db->err)));
}

bool command_report(struct invocation *call)
{
    const struct options *options = &call->options;
    const char *const *given = options->values;
    if (options->arguments.count)
        return fail(&call->err,
                    "`gpusim report` takes no argument, but found '%s'; name a run with --run, a "
                    "database with --db and the page with -o",
                    options->arguments.items[0]);
    if (!given[OPT_OUTPUT] && !given[OPT_TIMELINE] && !given[OPT_WATCH])
        return fail(&call->err, "-o is missing. Usage: gpusim report [--run ID] -o FILE.html");

    struct pictures pictures;
    struct database db = {0};
    run_list runs = {0};
    const bool ok = pictures_open(&pictures, call, given[OPT_OUTPUT]) &&
                    database_open(&db, options_database(options), &call->progress, &call->err) &&
                    find_runs(&db, options, &runs) &&
                    pictures_write(&pictures, call, &db, runs.items, runs.count, NULL);
    if (ok && given[OPT_OUTPUT] && pictures.page.kind != OUTPUT_DEVICE) {
        printf("%s: run%s", given[OPT_OUTPUT], runs.count > 1 ? "s" : "");
        for (size_t i = 0; i < runs.count; i++)
            printf("%s %lld", i ? "," : "", (long long)runs.items[i]);
        putchar('\n');
    }
    pictures_close(&pictures);
    database_close(&db);
    free(runs.items);
    return ok;
}
