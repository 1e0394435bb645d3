/* Help on a terminal. */
#include "cli/help.h"

#include <string.h>

#include "base/bits.h"
#include "cli/invocation.h"
#include "cli/list.h"
#include "cli/mistakes.h"
#include "report/wrap.h"
#include "workload/workload.h"

enum { OPTION_COLUMN = 24, COMMAND_COLUMN = 12 };

const char *help_of_option(enum verb verb, enum option option, char label[HELP_LABEL])
{
    const struct option_row *row = &option_rows[option];
    const struct wording *own = &help_pages[verb].own[option];
    const char *value = own->value ? own->value : row->value;
    snprintf(label, HELP_LABEL, "%s%s%s%s%s", row->name, row->alias ? ", " : "",
             row->alias ? row->alias : "", value ? " " : "", value ? value : "");
    if (!(row->verbs & bit(verb)) || option == OPT_HELP || option == OPT_VERSION)
        return NULL;
    return own->help ? own->help : row->help;
}

static void print_option(FILE *out, enum verb verb, enum option option)
{
    char label[HELP_LABEL];
    const char *help = help_of_option(verb, option, label);
    if (help)
        print_labelled(out, label, help, OPTION_COLUMN);
}

/* One screen: 24 lines of 80 columns. */
static void print_overview(FILE *out)
{
    static const enum option usual[] = {OPT_SET, OPT_JSON, OPT_REPORT, OPT_THREADS};
    fprintf(
        out,
        "gpusim %s.\n\nUsage: gpusim --config CONFIG INPUT      Try: gpusim --config h100 gemm\n",
        help_tagline);
    print_labelled(out, "INPUT", "a workload, a launch file for your kernels, or a trace",
                   OPTION_COLUMN);
    print_option(out, VERB_RUN, OPT_CONFIG);
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        print_option(out, VERB_RUN, usual[i]);
    fputs("\nOr: gpusim COMMAND ...\n", out);
    for (enum verb verb = 0; verb < VERB_COUNT; verb++)
        if (verb != VERB_RUN && verb != VERB_HELP)
            print_labelled(out, verb_rows[verb].name, verb_rows[verb].help, COMMAND_COLUMN);
    fputs("More: `gpusim help run`, `gpusim help COMMAND|WORKLOAD`, `man gpusim`, README.md\n",
          out);
}

static void print_page(FILE *out, enum verb verb)
{
    const struct help_page *page = &help_pages[verb];
    for (unsigned i = 0; i < HELP_LINES && page->usage[i]; i++)
        fprintf(out, "%-6s gpusim %s\n", i ? "" : "Usage:", page->usage[i]);
    fputc('\n', out);
    print_wrapped(out, page->about, 0);
    if (strstr(page->usage[0], "INPUT"))
        print_wrapped(out, help_input, 0);
    fputs("\nOptions:\n", out);
    for (enum option option = 0; option < OPT_COUNT; option++)
        print_option(out, verb, option);
    fputs("\nFor example:\n", out);
    for (unsigned i = 0; i < HELP_LINES && page->examples[i]; i++)
        fprintf(out, "  %s\n", page->examples[i]);
    fprintf(out, "\nMore: docs/%s, which is installed under share/doc/gpusim.\n", page->manual);
}

static bool print_workload(struct invocation *call, const struct workload *workload)
{
    printf("Usage: gpusim --config CONFIG %s[:KEY=VALUE,KEY=VALUE...]\n\n", workload->name);
    call->options.values[OPT_CONFIG] = NULL; /* help is given even if that is wrong */
    return list_print(stdout, "workloads", workload->name, call);
}

/* For `gpusim help` and for --help. */
bool command_help(struct invocation *call)
{
    const struct options *options = &call->options;
    enum verb verb = options->verb;
    const char *topic = options->arguments.count ? options->arguments.items[0] : "";
    if ((verb == VERB_HELP || !options->verb_given) && workload_named(topic))
        return print_workload(call, workload_named(topic));
    const bool has_topic = verb == VERB_HELP && options->arguments.count;
    if (has_topic && !verb_named(topic, &verb))
        return mistakes_fail_verb(topic, &call->err);
    if (options->values[OPT_MAN])
        help_as_man(stdout);
    else if (options->verb == VERB_HELP && options->values[OPT_MARKDOWN])
        help_as_markdown(stdout);
    else if (has_topic || (options->verb_given && options->values[OPT_HELP]))
        print_page(stdout, verb);
    else
        print_overview(stdout);
    return true;
}

bool help_advise(enum verb verb, struct error *err)
{
    const struct help_page *page = &help_pages[verb];
    for (unsigned i = 0; i < HELP_LINES && page->usage[i]; i++)
        error_append(err, "\n%-6s gpusim %s", i ? "" : "Usage:", page->usage[i]);
    error_append(err, "\nTry:   %s\n", page->examples[0]);
    if (verb == VERB_RUN)
        error_append(err, "`gpusim --help` lists the other commands.");
    else
        error_append(err, "`gpusim help %s` says more.", verb_rows[verb].name);
    return false;
}
