/* What the verbs share: the config, how to run it, and what to say of values and races. */
#include "cli/invocation.h"

#include <stdlib.h>

#include "base/team.h"
#include "run/run.h"

static bool load_config(struct invocation *call)
{
    const struct options *options = &call->options;
    const char *source = options->values[OPT_CONFIG] ? options->values[OPT_CONFIG] : "h100";
    return config_load_with(&call->config, &call->plugins, source, options->overrides.items,
                            options->overrides.count, &call->err) &&
           run_check_config(&call->config, &call->err);
}

/* A kernel's printf goes to standard output, unless that is to hold nothing but data. */
static void print_for_kernel(void *context, const uint8_t *text, size_t length)
{
    struct invocation *call = context;
    const bool is_free = call->options.verb == VERB_RUN && !call->options.values[OPT_JSON];
    terminal_clear(&call->terminal);
    fwrite(text, 1, length, is_free ? stdout : stderr);
}

bool invocation_set_performer(struct invocation *call, enum check_mode otherwise)
{
    const struct options *options = &call->options;
    const char *const *given = options->values;
    uint64_t threads = host_threads(), limit = 0;
    if (!options_number(options, OPT_THREADS, MAX_THREADS, &threads, &call->err) ||
        !options_number(options, OPT_MAX_INSTRUCTIONS, UINT64_C(1000000000000000), &limit,
                        &call->err))
        return false;
    call->performer =
        (struct performer){.config = &call->config,
                           .threads = (unsigned)threads,
                           .mode = given[OPT_CHECK]      ? CHECK_ALWAYS
                                   : given[OPT_NO_CHECK] ? CHECK_NEVER
                                                         : otherwise,
                           .instruction_limit = limit,
                           .records_all = given[OPT_RECORD] != NULL,
                           .print = options->verb == VERB_INFO ? NULL : print_for_kernel,
                           .context = call,
                           .progress = call->progress};
    return true;
}

bool invocation_prepare(struct invocation *call, enum check_mode otherwise)
{
    return invocation_set_performer(call, otherwise) && load_config(call);
}

/* The folder of kernel times, by the environment. NULL if there is to be none. */
static const char *cache_folder(char room[PATH_MAX])
{
    const char *own = getenv("GPUSIM_CACHE"), *shared = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    if (own)
        return *own ? own : NULL;
    if (shared && *shared == '/')
        return snprintf(room, PATH_MAX, "%s/gpusim", shared) < PATH_MAX ? room : NULL;
    return home && *home && snprintf(room, PATH_MAX, "%s/.cache/gpusim", home) < PATH_MAX ? room
                                                                                          : NULL;
}

struct engine_options invocation_engine(struct invocation *call)
{
    return (struct engine_options){.threads = call->performer.threads,
                                   .sampling = options_sampling(&call->options),
                                   .cache = cache_folder(call->cache)};
}

void invocation_warn_of_input(void *context, const struct input *input)
{
    struct invocation *call = context;
    if (call->has_warned)
        return;
    call->has_warned = true;
    terminal_clear(&call->terminal);
    for (unsigned i = 0; i < input->trace->note_count; i++)
        fprintf(stderr, "gpusim: warning: %s\n", input->trace->notes[i]);
    if (call->options.values[OPT_CHECK] && !input->trace->plan_count)
        fputs("gpusim: warning: an imported trace holds no values, so nothing is checked\n",
              stderr);
}

bool invocation_values_are_right(struct invocation *call, const struct check_result *check)
{
    if (check->status != CHECK_FAIL)
        return true;
    error_set(&call->err, ST_WRONG,
              "the check failed: %s\n  the largest error is %.3g of the largest value; the "
              "tolerance is %.3g",
              check->detail, check->max_error, check->tolerance);
    return false;
}

/* Findings are shown even if the run failed, since a race may be why it did. */
bool invocation_finish_races(struct invocation *call, bool ok)
{
    const size_t count = races_count(call->performer.races);
    terminal_clear(&call->terminal);
    fflush(stdout);
    races_print(call->performer.races, stderr);
    if (ok && call->performer.races && !count)
        fputs("gpusim: no races or uninitialised reads were found\n", stderr);
    races_destroy(call->performer.races);
    if (ok && count)
        error_set(&call->err, ST_WRONG, "--check-races found %zu problem%s; see docs/races.md",
                  count, count == 1 ? "" : "s");
    return ok && !count;
}
