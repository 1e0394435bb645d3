/* `gpusim trace` and `gpusim info`, which make an input's trace and time nothing. */
#include <unistd.h>

#include "base/units.h"
#include "cli/files.h"
#include "report/report.h"

static bool open_input(struct invocation *call, struct input *input)
{
    const struct options *options = &call->options;
    if (!input_open(input, options->arguments.items, options->arguments.count, &call->performer,
                    options->verb != VERB_INFO, &call->err))
        return false;
    invocation_warn_of_input(call, input);
    return true;
}

static void print_written(const struct input *input, const char *path)
{
    const struct trace *trace = input->trace;
    double instructions = 0;
    for (size_t i = 0; i < trace->commands.count; i++)
        instructions += (double)trace->commands.items[i].instructions;
    printf("%s: %s%s warp instructions in %s%s\n", path, trace->plan_count ? "about " : "",
           count_text(instructions).text,
           quantity_rounded((double)trace->file.size, DIM_BYTES).text,
           input->check.status == CHECK_PASS ? "; its check passed" : "");
}

bool command_trace(struct invocation *call)
{
    const char *path = call->options.values[OPT_OUTPUT];
    struct input input = {0};
    struct output output = {.fd = -1};
    const bool ok = invocation_prepare(call, CHECK_ONLY_FAULTS) &&
                    invocation_open_trace(call, path, &output) && open_input(call, &input) &&
                    input_check_values(&input, &call->performer, &call->err) &&
                    trace_verify(input.trace, output.fd, path, &call->progress, &call->err) &&
                    output_commit(&output, &call->err);
    output_close(&output);
    terminal_clear(&call->terminal);
    if (ok && output.kind != OUTPUT_DEVICE)
        print_written(&input, path);
    trace_close(input.trace);
    return ok && invocation_values_are_right(call, &input.check);
}

bool command_info(struct invocation *call)
{
    const char *const *given = call->options.values;
    enum info_form form = given[OPT_DUMP] ? INFO_DUMP : given[OPT_JSON] ? INFO_JSON : INFO_TABLE;
    struct input input = {0};
    if (!invocation_prepare(call, CHECK_NEVER) || !open_input(call, &input))
        return false;
    call->terminal.shows_progress &= !isatty(STDOUT_FILENO); /* it would break up the rows */
    const bool ok = report_info(stdout, input.trace, form, &call->progress, &call->err);
    trace_close(input.trace);
    return ok;
}
