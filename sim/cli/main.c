/* The gpusim command: finds the verb, prints its error and chooses the exit status. */
#include <errno.h>
#include <string.h>

#include "cli/help.h"
#include "cli/invocation.h"
#include "cli/mistakes.h"

static bool load_plugins(struct invocation *call)
{
    if (call->options.plugins.count)
        terminal_suspect_plugins();
    for (size_t i = 0; i < call->options.plugins.count; i++)
        if (!plugins_load(&call->plugins, call->options.plugins.items[i], &call->err))
            return false;
    return true;
}

static bool perform(struct invocation *call)
{
    static bool (*const verbs[VERB_COUNT])(struct invocation *) = {
        [VERB_RUN] = command_run,
        [VERB_EXEC] = command_exec,
        [VERB_LIST] = command_list,
        [VERB_COMPARE] = command_compare,
        [VERB_SWEEP] = command_sweep,
        [VERB_EXPLAIN] = command_explain,
        [VERB_REPORT] = command_report,
        [VERB_LAB] = command_lab,
        [VERB_TRACE] = command_trace,
        [VERB_INFO] = command_info,
        [VERB_VALIDATE] = command_validate,
        [VERB_MEASURE] = command_measure,
        [VERB_DB] = command_db,
        [VERB_HELP] = command_help,
    };
    const char *const *given = call->options.values;
    mistakes_warn_of_repeats(&call->options, stderr);
    if (given[OPT_VERSION] && !given[OPT_HELP])
        puts("gpusim " GPUSIM_VERSION);
    else if (given[OPT_HELP] ? !command_help(call)
                             : !load_plugins(call) || !verbs[call->options.verb](call))
        return false;
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           fail_host(&call->err, "cannot write to standard output: %s", strerror(errno));
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "--complete") == 0) {
        help_complete(argv + 2, (size_t)argc - 2, stdout);
        return 0;
    }
    struct invocation call = {0};
    call.progress = terminal_start(&call.terminal);
    bool ok = options_parse(&call.options, argc, argv, &call.err) && perform(&call);
    terminal_clear(&call.terminal);
    if (!ok)
        mistakes_add_advice(&call.options, &call.err);
    plugins_free(&call.plugins);
    options_free(&call.options);
    if (ok)
        return call.exit_status;
    fflush(stdout);
    fprintf(stderr, "gpusim: %s\n", call.err.text);
    terminal_pass_on_signal();
    return exit_status_of(call.err.status);
}
