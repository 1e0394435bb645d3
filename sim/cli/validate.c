/* `gpusim validate`: simulated against measured. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/files.h"
#include "study/validate.h"

static bool read_bound(const char *text, double *bound, struct error *err)
{
    if (!text)
        return true;
    char *end;
    *bound = strtod(text, &end) / 100;
    return (*bound > 0 && *bound < 1e6 && (!*end || strcmp(end, "%") == 0)) ||
           fail(err, "--max-error is '%s'; expected a percentage above 0, such as 10", text);
}

/* The shipped targets are for the shipped cases. */
static bool read_cases(struct validation *validation, const struct options *options,
                       struct error *err)
{
    const char *targets = options->values[OPT_TARGETS];
    if (!options->arguments.count)
        return cases_read_built_in(&validation->cases, err) &&
               validation_read_targets(validation, targets, err);
    return cases_read(&validation->cases, options->arguments.items[0], err) &&
           (!targets || validation_read_targets(validation, targets, err));
}

/* The suffix keeps `--plot cases.csv` from replacing the cases. */
static bool open_plot(struct output *plot, const char *path, struct error *err)
{
    const char *suffix = strrchr(path, '.');
    if (!suffix || strcasecmp(suffix, ".svg") != 0)
        return fail(err, "--plot is '%s'; expected the name of a file that ends in .svg", path);
    return output_open(plot, path, err);
}

static bool draw(struct output *plot, const struct validation *validation, struct error *err)
{
    FILE *out = writing_begin(plot, err);
    if (out)
        validation_plot(out, validation);
    return out && writing_end(plot, out, true, err);
}

/* The longest rows go first, so the share that is done says little of the time left. */
static void announce(struct invocation *call, const struct validation *validation)
{
    const char *const *given = call->options.values;
    call->terminal.logs_progress = call->terminal.is_uneven = true;
    if (!call->options.arguments.count && !given[OPT_SUITE] && !given[OPT_CONFIG] &&
        !given[OPT_MATCH])
        fprintf(
            stderr,
            "gpusim: validating all %zu rows, longest first: over an hour of processor time.\n"
            "  --suite, --config and --match choose fewer. Ctrl-C shows those that have ended.\n",
            validation->trials.count);
}

bool command_validate(struct invocation *call)
{
    const struct options *options = &call->options;
    struct error *err = &call->err;
    const char *const *given = options->values;
    const struct selection selection = {given[OPT_SUITE], given[OPT_CONFIG], given[OPT_MATCH]};
    struct validation validation = {0};
    struct output plot = {.fd = -1};
    double bound = 0;
    bool ok = invocation_set_performer(call, CHECK_NEVER) &&
              read_bound(given[OPT_MAX_ERROR], &bound, err) &&
              read_cases(&validation, options, err) &&
              validation_select(&validation, selection, err) &&
              (!given[OPT_PLOT] || open_plot(&plot, given[OPT_PLOT], err));
    if (ok)
        announce(call, &validation);

    const struct trial_options how = {options->overrides.items, options->overrides.count,
                                      .engine = invocation_engine(call), .progress = call->progress,
                                      .plugins = &call->plugins};
    ok = ok && validation_run(&validation, &how, err) &&
         validation_sum_up(&validation, validation.unfinished ? 0 : bound, err);
    terminal_clear(&call->terminal);
    ok = ok &&
         (given[OPT_JSON] ? validation_json(stdout, &validation, err)
                          : validation_print(stdout, &validation, given[OPT_ALL] != NULL, err)) &&
         (!given[OPT_PLOT] || validation.unfinished || draw(&plot, &validation, err)) &&
         validation_passes(&validation, err);
    output_close(&plot);
    validation_free(&validation);
    return ok;
}
