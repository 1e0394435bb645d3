/* `gpusim run`, which is also the default: one input on one config. */
#include "base/text.h"
#include "cli/mistakes.h"
#include "cli/pictures.h"
#include "run/simulate.h"
#include "store/store.h"

/* Workloads choose their kernels by the GPU, so a trace that does not suit one can be remade. */
static void advise_recording(void *context, const struct input *input, struct error *err)
{
    const struct invocation *call = context;
    const struct options *options = &call->options;
    const struct trace *trace = input->trace;
    if (err->status != ST_BAD_INPUT || !input->is_stored || !trace->plan_count ||
        (trace_needs_cluster(trace) && config_is_one_gpu(&call->config)))
        return;
    error_append(err, "\nTo record it again for this GPU:\n  gpusim trace");
    for (unsigned i = 0; i < trace->plan_count; i++) {
        char adapted[PATH_MAX];
        input_adapt(&trace->plans[i].plan, &call->config, adapted, sizeof adapted);
        append_for_shell(err, adapted);
    }
    error_append(err, " -o new-trace.bin --config");
    append_for_shell(err, options->values[OPT_CONFIG]);
    for (size_t i = 0; i < options->overrides.count; i++) {
        error_append(err, " --set");
        append_for_shell(err, options->overrides.items[i]);
    }
}

/* Pictures show only what is stored, so under --no-db the run is stored in memory. */
static bool draw(struct invocation *call, struct pictures *pictures, const struct result *result,
                 struct stored_as stored)
{
    if (call->options.values[OPT_CAPTURE] && !result->captures.items->kernel && !pictures->watches)
        fprintf(stderr, "gpusim: warning: %s\n", result->captures.items->note);
    if (!pictures_are_wanted(pictures))
        return true;
    struct database db;
    bool ok = stored.path ? database_open(&db, stored.path, &call->progress, &call->err)
                          : database_begin(&db, NULL, &call->progress, &call->err) &&
                                store_add(&db, result, &stored.run_id);
    ok = ok && pictures_write(pictures, call, &db, &stored.run_id, 1, NULL);
    database_close(&db);
    return ok;
}

/* If the run cannot be stored, it is still shown, so that the time spent on it is not lost. */
bool invocation_show(struct invocation *call, struct pictures *pictures,
                     const struct result *result, struct stored_as *stored)
{
    FILE *out = call->options.verb == VERB_EXEC ? stderr : stdout; /* a program keeps its output */
    bool saved = !stored->path ||
                 store_run(stored->path, result, &call->progress, &stored->run_id, &call->err);
    terminal_clear(&call->terminal);
    if (!saved && call->err.status == ST_INTERRUPTED)
        return false;
    bool shown = call->options.values[OPT_JSON]
                     ? report_json(out, result, *stored, &call->err)
                     : report_summary(out, result, *stored, terminal_is_unicode(), &call->err);
    return saved && shown && draw(call, pictures, result, *stored);
}

bool command_run(struct invocation *call)
{
    const struct options *options = &call->options;
    const char *const *given = options->values;
    const char *database = options_database(options);
    const double start = wall_clock_seconds();
    uint64_t window = 0;
    struct capture_request capture;
    if (!options_number(options, OPT_WINDOW, INT32_MAX, &window, &call->err) ||
        !invocation_prepare(call, CHECK_IF_QUICK) ||
        !options_capture(options, &call->config, &capture, &call->err) ||
        (database && !database_check(database, &call->progress, &call->err)))
        return false;

    struct pictures pictures;
    bool ok = pictures_open(&pictures, call, given[OPT_REPORT]);
    if (ok && given[OPT_CHECK_RACES] && !(call->performer.races = races_create()))
        ok = fail_memory(&call->err);
    struct request request = {call->performer, invocation_engine(call), .saves = true,
                              .opened = invocation_warn_of_input, .refused = advise_recording};
    request.engine.window = (unsigned)window;
    request.engine.every_cycle = given[OPT_EVERY_CYCLE] != NULL;
    request.engine.capture = pictures_are_wanted(&pictures) || given[OPT_CAPTURE] ? &capture : NULL;

    char input[PATH_MAX];
    snprintf(input, sizeof input, "%s", options->arguments.items[0]);
    text_clean(input, false);
    struct result result;
    result_init(&result, &call->config, input);
    ok = ok && simulate_input(options->arguments.items[0], &request, &result, &call->err);
    result.races = races_findings(call->performer.races);
    result.wall_seconds = wall_clock_seconds() - start;
    ok = ok && invocation_show(call, &pictures, &result, &(struct stored_as){database, 0}) &&
         invocation_values_are_right(call, &result.check);
    pictures_close(&pictures);
    result_free(&result);
    return invocation_finish_races(call, ok);
}
