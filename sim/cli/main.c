/* The gpusim command: the only place that prints errors or chooses an exit status. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/options.h"
#include "cli/terminal.h"
#include "report/report.h"
#include "run/input.h"
#include "run/run.h"
#include "store/store.h"

struct invocation {
    struct options options;
    struct terminal terminal;
    struct progress progress;
    struct config config;
    struct trace *trace;
    struct error err;
};

static bool load_config(struct invocation *call)
{
    const struct options *options = &call->options;
    const char *source = options->values[OPT_CONFIG] ? options->values[OPT_CONFIG] : "h100";
    return config_load(&call->config, source, options->overrides.items, options->overrides.count,
                       &call->err) &&
           gpu_check_config(&call->config, &call->err);
}

static bool open_input(struct invocation *call)
{
    call->trace = input_open(call->options.argument, &call->progress, &call->err);
    terminal_clear(&call->terminal);
    for (unsigned i = 0; call->trace && i < call->trace->note_count; i++)
        fprintf(stderr, "gpusim: warning: %s\n", call->trace->notes[i]);
    return call->trace != NULL;
}

/* If the run cannot be stored, it is still shown, so that the time spent on it is not lost. */
static bool store_and_show(struct invocation *call, const struct result *result,
                           const char *database)
{
    struct stored_as stored = {database, 0};
    bool saved =
        !database || store_run(database, result, &call->progress, &stored.run_id, &call->err);
    terminal_clear(&call->terminal);
    if (!saved && call->err.status == ST_INTERRUPTED)
        return false;
    bool shown = call->options.values[OPT_JSON]
                     ? report_json(stdout, result, stored, &call->err)
                     : report_summary(stdout, result, stored, terminal_is_unicode(), &call->err);
    return saved && shown;
}

static bool simulate(struct invocation *call)
{
    const struct options *options = &call->options;
    const char *const *given = options->values;
    const char *database = given[OPT_NO_DB] ? NULL : given[OPT_DB] ? given[OPT_DB] : "gpusim.db";
    const double start = wall_clock_seconds();
    struct engine_options engine = {.threads = host_threads(),
                                    .every_cycle = given[OPT_EVERY_CYCLE] != NULL};
    if (!options_number(options, OPT_THREADS, MAX_THREADS, &engine.threads, &call->err) ||
        !options_number(options, OPT_WINDOW, INT32_MAX, &engine.window, &call->err) ||
        !load_config(call) ||
        (database && !database_check(database, &call->progress, &call->err)) || !open_input(call))
        return false;
    if (given[OPT_CHECK])
        fputs("gpusim: warning: a recorded trace holds no values, so nothing is checked\n", stderr);

    char input[PATH_MAX];
    snprintf(input, sizeof input, "%s", options->argument);
    text_clean(input, false);
    struct result result;
    result_init(&result, &call->config, input);
    bool ok = run_trace(call->trace, &engine, &call->progress, &result, &call->err);
    result.wall_seconds = wall_clock_seconds() - start;
    ok = ok && store_and_show(call, &result, database);
    result_free(&result);
    return ok;
}

static bool convert(struct invocation *call)
{
    const char *path = call->options.values[OPT_OUTPUT];
    struct output output = {.fd = -1};
    bool ok = load_config(call) && input_check_output(path, &call->err) &&
              output_open(&output, path, &call->err) && open_input(call) &&
              trace_verify(call->trace, output.fd, path, &call->progress, &call->err) &&
              output_commit(&output, &call->err);
    output_close(&output);
    if (!ok || output.kind == OUTPUT_DEVICE)
        return ok;
    double instructions = 0;
    for (size_t i = 0; i < call->trace->commands.count; i++)
        instructions += (double)call->trace->commands.items[i].instructions;
    terminal_clear(&call->terminal);
    printf("%s: %s warp instructions in %s\n", path, count_text(instructions).text,
           quantity_rounded((double)call->trace->file.size, DIM_BYTES).text);
    return true;
}

static bool describe(struct invocation *call)
{
    const char *const *given = call->options.values;
    enum info_form form = given[OPT_DUMP] ? INFO_DUMP : given[OPT_JSON] ? INFO_JSON : INFO_TABLE;
    if (!open_input(call))
        return false;
    call->terminal.shows_progress &= !isatty(STDOUT_FILENO); /* it would break up the rows */
    return report_info(stdout, call->trace, form, &call->progress, &call->err);
}

static bool list(struct invocation *call)
{
    return report_list(stdout, call->options.argument, &call->err);
}

static bool perform(struct invocation *call)
{
    static bool (*const verbs[VERB_COUNT])(struct invocation *) = {
        [VERB_RUN] = simulate, [VERB_TRACE] = convert, [VERB_INFO] = describe, [VERB_LIST] = list};
    if (call->options.values[OPT_HELP])
        options_help(&call->options, stdout);
    else if (call->options.values[OPT_VERSION])
        puts("gpusim " GPUSIM_VERSION);
    else if (!verbs[call->options.verb](call))
        return false;
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           fail_host(&call->err, "cannot write to standard output: %s", strerror(errno));
}

int main(int argc, char **argv)
{
    static const int exit_statuses[] = {
        [ST_OK] = 0,       [ST_BAD_INPUT] = 2, [ST_WRONG] = 1,        [ST_FAULT] = 3,
        [ST_DEADLOCK] = 3, [ST_HOST] = 4,      [ST_INTERRUPTED] = 130};
    struct invocation call = {0};
    call.progress = terminal_start(&call.terminal);
    bool ok = options_parse(&call.options, argc, argv, &call.err) && perform(&call);
    terminal_clear(&call.terminal);
    trace_close(call.trace);
    free(call.options.overrides.items);
    if (ok)
        return 0;
    fflush(stdout);
    fprintf(stderr, "gpusim: %s\n", call.err.text);
    terminal_pass_on_signal();
    return exit_statuses[call.err.status];
}
