/* `gpusim compare`: stores a run for each config that is named, and compares stored runs. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/pictures.h"
#include "run/run.h"
#include "run/simulate.h"
#include "store/store.h"
#include "study/comparison.h"

struct contest {
    struct invocation *call;
    const char *path; /* of the database; NULL if that is in memory */
    struct database db;
    struct comparison comparison;
    ARRAY(int64_t) runs;
    struct error wrong; /* the first check that failed */
};

static bool is_run_id(const struct options *options, const char *word)
{
    return !options->values[OPT_INPUT] ||
           (*word && !word[strspn(word, "0123456789")] && !file_exists(word));
}

/* A config may bring keys of its own, as h100:l2.size=25MiB,sm.count=66 does. They follow --set. */
static bool load_config(struct invocation *call, const char *word)
{
    const struct options *options = &call->options;
    const char **overrides = calloc(options->overrides.count + strlen(word) + 1, sizeof *overrides);
    size_t count = 0;
    char *text = strdup(word);
    bool ok = text && overrides;
    for (size_t i = 0; ok && i < options->overrides.count; i++)
        overrides[count++] = options->overrides.items[i];
    /* A comma that no key follows is part of a list of sizes. */
    for (char *at = ok && !file_exists(word) ? strchr(text, ':') : NULL; at;
         at = strchr(at + 1, ',')) {
        if (*at == ',' && at[1 + strcspn(at + 1, ",=")] != '=')
            continue;
        *at = '\0';
        overrides[count++] = at + 1;
    }
    ok = (ok || fail_memory(&call->err)) &&
         config_load_with(&call->config, &call->plugins, text, overrides, count, &call->err) &&
         run_check_config(&call->config, &call->err);
    if (!ok && count == options->overrides.count && text_starts_with(call->err.text, "--set"))
        error_append(&call->err,
                     "\n--set changes every config. To change one, write CONFIG:KEY=VALUE");
    if (ok && count > options->overrides.count) {
        snprintf(call->config.name, sizeof call->config.name, "%s", word);
        text_clean(call->config.name, false);
    }
    free(overrides);
    free(text);
    return ok;
}

/* Everything that can be checked is, before the first run starts. */
static bool check_arguments(struct contest *contest)
{
    static const enum option for_runs[] = {OPT_SET,   OPT_EXACT,    OPT_SAMPLE,
                                           OPT_CHECK, OPT_NO_CHECK, OPT_NO_DB};
    struct invocation *call = contest->call;
    const struct options *options = &call->options;
    const char *input = options->values[OPT_INPUT];
    for (size_t i = 0; !input && i < options->arguments.count; i++) {
        const char *word = options->arguments.items[i];
        if (strchr(word, ',') && !word[strspn(word, "0123456789,")])
            return fail(&call->err, "'%s' is not a run's id; put spaces between ids", word);
        if (word[strspn(word, "0123456789")])
            return fail(&call->err, "'%s' is not a run's id; to compare configs, add --input INPUT",
                        word);
    }
    for (size_t i = 0; !input && i < COUNT_OF(for_runs); i++)
        if (options->values[for_runs[i]])
            return fail(&call->err, "%s is for configs with --input, and not for stored runs",
                        option_name(for_runs[i]));
    if (options->arguments.count < 2)
        return fail(&call->err,
                    "expected two or more runs or configs to compare, with spaces between them");
    bool ok =
        !input || !contest->path || database_check(contest->path, &call->progress, &call->err);
    for (size_t i = 0; ok && i < options->arguments.count; i++) {
        const char *word = options->arguments.items[i];
        int64_t run;
        if (!is_run_id(options, word))
            ok = load_config(call, word);
        else if (!contest->path)
            ok = fail(&call->err, "run %s cannot be read under --no-db", word);
        else
            ok = (contest->db.sqlite ||
                  database_open(&contest->db, contest->path, &call->progress, &call->err)) &&
                 database_find_run(&contest->db, word, &run);
    }
    database_close(&contest->db);
    return ok;
}

/* Gives run 0 if the input cannot run on the config, so that the others can still be compared. */
static bool run_config(struct contest *contest, const char *word, int64_t *run)
{
    struct invocation *call = contest->call;
    const char *name = call->options.values[OPT_INPUT];
    if (!load_config(call, word))
        return false;
    char input[PATH_MAX];
    snprintf(input, sizeof input, "%s", name);
    text_clean(input, false);
    const struct capture_request capture = {.sm = FIRST_BLOCKS_SM, .cycles = CAPTURE_CYCLES};
    struct request request = {call->performer, invocation_engine(call),
                              .opened = invocation_warn_of_input};
    request.engine.capture = call->options.values[OPT_REPORT] ? &capture : NULL;
    const double start = wall_clock_seconds();
    struct result result;
    result_init(&result, &call->config, input);
    bool ok = simulate_input(name, &request, &result, &call->err);
    result.wall_seconds = wall_clock_seconds() - start;
    if (ok && result.check.status == CHECK_FAIL && !contest->wrong.status)
        error_set(&contest->wrong, ST_WRONG, "the check failed on %s: %s", word,
                  result.check.detail);
    *run = 0;
    if (ok)
        ok = contest->path ? store_run(contest->path, &result, &call->progress, run, &call->err)
                           : store_add(&contest->db, &result, run);
    else if (call->err.status == ST_BAD_INPUT)
        ok = comparison_refuse(&contest->comparison, word, call->err.text) ||
             fail_memory(&call->err);
    else if (call->err.status != ST_INTERRUPTED)
        error_locate(&call->err, "on %s", word);
    result_free(&result);
    return ok;
}

static bool gather(struct contest *contest)
{
    struct invocation *call = contest->call;
    const struct options *options = &call->options;
    const char *const *words = options->arguments.items;
    if (!array_reserve(&contest->runs, options->arguments.count))
        return fail_memory(&call->err);
    int64_t *runs = contest->runs.items;
    bool ok = contest->path || database_begin(&contest->db, NULL, &call->progress, &call->err);
    for (size_t i = 0; ok && i < options->arguments.count; i++) {
        runs[i] = strtoll(words[i], NULL, 10);
        ok = is_run_id(options, words[i]) || run_config(contest, words[i], &runs[i]);
    }
    if (!ok || options->arguments.count - contest->comparison.refusals.count < 2)
        return ok;
    ok = !contest->path || database_open(&contest->db, contest->path, &call->progress, &call->err);
    for (size_t i = 0; ok && i < options->arguments.count; i++) {
        if (!runs[i])
            continue;
        ok = comparison_add(&contest->comparison, &contest->db, runs[i],
                            is_run_id(options, words[i]) ? NULL : words[i]);
        runs[contest->runs.count++] = runs[i];
    }
    return ok && (comparison_name_sides(&contest->comparison) || fail_memory(&call->err));
}

static bool show(struct contest *contest, struct pictures *pictures)
{
    struct invocation *call = contest->call;
    terminal_clear(&call->terminal);
    char *accounts = comparison_accounts(&contest->comparison);
    const bool ok = (accounts || fail_memory(&call->err)) &&
                    (call->options.values[OPT_JSON] ? comparison_json : comparison_print)(
                        stdout, &contest->comparison, &call->err) &&
                    pictures_write(pictures, call, &contest->db, contest->runs.items,
                                   contest->runs.count, accounts);
    free(accounts);
    return ok;
}

/* If every config gives the same reason, the input itself is at fault. */
static bool report_refusals(const struct contest *contest, struct error *err)
{
    const struct refusal *refusals = contest->comparison.refusals.items;
    const size_t count = contest->comparison.refusals.count;
    size_t alike = 0;
    while (alike < count && strcmp(refusals[alike].reason, refusals->reason) == 0)
        alike++;
    if (!count)
        return true;
    if (alike == contest->call->options.arguments.count)
        return fail(err, "%s", refusals->reason);
    error_set(err, ST_BAD_INPUT, "the input cannot run");
    for (size_t i = 0; i < count; i++)
        error_append(err, "%son %s: %s", count > 1 ? "\n  " : " ", refusals[i].label,
                     refusals[i].reason);
    return false;
}

bool command_compare(struct invocation *call)
{
    struct contest contest = {call, .path = options_database(&call->options)};
    contest.comparison.is_stored = contest.path != NULL;
    if (!check_arguments(&contest) || !invocation_set_performer(call, CHECK_IF_QUICK))
        return false;
    struct pictures pictures;
    bool ok = pictures_open(&pictures, call, call->options.values[OPT_REPORT]) &&
              gather(&contest) && (contest.runs.count < 2 || show(&contest, &pictures)) &&
              report_refusals(&contest, &call->err);
    if (ok && contest.wrong.status) {
        call->err = contest.wrong;
        ok = false;
    }
    pictures_close(&pictures);
    database_close(&contest.db);
    comparison_free(&contest.comparison);
    free(contest.runs.items);
    return ok;
}
