/* `gpusim sweep`: runs the points that the database lacks, and shows them all. */
#include "cli/sweep.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/files.h"
#include "cli/slurm.h"
#include "store/database.h"

/* Every value that the option was given. The arena holds the list. */
static bool gather(const struct options *options, enum option option, struct arena *arena,
                   struct words *words)
{
    const char **items = arena_take(arena, (options->every.count + 1) * sizeof *items);
    *words = (struct words){items, 0};
    for (size_t i = 0; items && i < options->every.count; i++)
        if (options->every.items[i].option == option)
            items[words->count++] = options->every.items[i].value;
    return items != NULL;
}

/* With no sweep, this only checks that the file could be written. */
static bool write_output(struct invocation *call, enum option option, const struct sweep *sweep)
{
    const char *path = call->options.values[option];
    if (!path)
        return true;
    struct error *err = &call->err;
    struct output file = {.fd = -1};
    bool ok = invocation_open_output(call, path, &file);
    if (ok && sweep) {
        FILE *out = writing_begin(&file, err);
        if (out && option == OPT_CSV)
            sweep_csv(out, sweep);
        else if (out)
            ok = sweep_html(out, sweep, err);
        ok = out && writing_end(&file, out, ok, err);
    }
    output_close(&file);
    return ok;
}

static bool save_plot(void *folder, const char *name, const struct plot *plot, struct error *err)
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s.svg", (const char *)folder, name);
    return write_plot(path, plot, err);
}

static bool write_outputs(struct invocation *call, const struct sweep *sweep)
{
    const char *const *given = call->options.values;
    char folder[PATH_MAX];
    if (given[OPT_CSV] && given[OPT_REPORT] && is_same_file(given[OPT_CSV], given[OPT_REPORT]))
        return fail(&call->err, "the table and the report would both be %s", given[OPT_CSV]);
    if (given[OPT_OUTPUT]) {
        snprintf(folder, sizeof folder, "%s", given[OPT_OUTPUT]);
        if (!make_folder(folder, &call->err) ||
            (sweep && !sweep_plot(sweep, save_plot, folder, &call->err)))
            return false;
    }
    return write_output(call, OPT_CSV, sweep) && write_output(call, OPT_REPORT, sweep);
}

static bool print(struct invocation *call, const struct sweep *sweep)
{
    if (!call->options.values[OPT_JSON]) {
        sweep_print(stdout, sweep);
        if (sweep->id)
            printf("It is sweep %" PRId64 " in %s.\n", sweep->id, options_database(&call->options));
        return true;
    }
    json_t *top = sweep_json(sweep);
    char *text = json_dumps(top, JSON_INDENT(1) | JSON_REAL_PRECISION(15));
    json_decref(top);
    if (!text)
        return fail_memory(&call->err);
    puts(text);
    free(text);
    return true;
}

bool sweep_show(struct invocation *call, struct sweep *sweep)
{
    terminal_clear(&call->terminal);
    if (!sweep_conclude(sweep, &call->err) || !print(call, sweep))
        return false;
    fflush(stdout);
    return call->options.values[OPT_DRY_RUN] ||
           (write_outputs(call, sweep) && experiment_succeeded(&sweep->experiment, &call->err));
}

static bool run_here(struct invocation *call, struct sweep *sweep)
{
    const char *database = options_database(&call->options);
    const struct progress *progress = &call->progress;
    struct error *err = &call->err;
    if (call->options.values[OPT_SLURM_TASK])
        return slurm_run_task(call, sweep);
    if (call->options.values[OPT_SLURM] && !call->options.values[OPT_DRY_RUN])
        return write_outputs(call, NULL) && slurm_run_sweep(call, sweep);
    if ((database && !database_check(database, progress, err)) ||
        !sweep_identify(sweep, NULL, progress, err) || !sweep_load(sweep, database, progress, err))
        return false;
    terminal_clear(&call->terminal);
    sweep_warn(stderr, sweep);
    call->terminal.logs_progress = true;
    if (!call->options.values[OPT_DRY_RUN] &&
        !(write_outputs(call, NULL) && sweep_record(sweep, database, progress, err) &&
          sweep_run(sweep, NULL, database, progress, err)))
        return false;
    return sweep_show(call, sweep);
}

bool command_sweep(struct invocation *call)
{
    const struct options *options = &call->options;
    if (!invocation_set_performer(call, CHECK_IF_QUICK))
        return false;
    struct sweep_request request = {
        .arguments = {options->arguments.items, options->arguments.count},
        .changes = {options->overrides.items, options->overrides.count},
        .engine = invocation_engine(call),
        .check = call->performer.mode,
        .instruction_limit = call->performer.instruction_limit,
        .plugins = &call->plugins};
    struct arena arena = {0};
    struct sweep sweep = {0};
    const bool ok = ((gather(options, OPT_CONFIG, &arena, &request.configs) &&
                      gather(options, OPT_VARY, &arena, &request.axes) &&
                      gather(options, OPT_METRIC, &arena, &request.metrics) &&
                      gather(options, OPT_BASELINE, &arena, &request.baselines)) ||
                     fail_memory(&call->err)) &&
                    sweep_read(&sweep, &request, &call->err) && run_here(call, &sweep);
    sweep_free(&sweep);
    arena_free(&arena);
    return ok;
}
