/* The command line's grammar. Its tables are in options_table.c, and its help in help_pages.c. */
#ifndef GPUSIM_CLI_OPTIONS_H
#define GPUSIM_CLI_OPTIONS_H

#include <limits.h>
#include <stdint.h>
#include <stdio.h>

#include "base/array.h"
#include "gpu/gpu.h"

/* In the order of the help, with what newcomers want first. */
enum verb {
    VERB_RUN,
    VERB_EXEC,
    VERB_LIST,
    VERB_COMPARE,
    VERB_SWEEP,
    VERB_EXPLAIN,
    VERB_REPORT,
    VERB_LAB,
    VERB_TRACE,
    VERB_INFO,
    VERB_VALIDATE,
    VERB_MEASURE,
    VERB_DB,
    VERB_HELP,
    VERB_COUNT
};

enum option {
    OPT_CONFIG,
    OPT_SET,
    OPT_PLUGIN,
    OPT_OUTPUT,
    OPT_DB,
    OPT_NO_DB,
    OPT_RUN,
    OPT_JSON,
    OPT_REPORT,
    OPT_TIMELINE,
    OPT_WATCH,
    OPT_CAPTURE,
    OPT_INPUT,
    OPT_DUMP,
    OPT_THREADS,
    OPT_EXACT,
    OPT_SAMPLE,
    OPT_CHECK,
    OPT_NO_CHECK,
    OPT_CHECK_RACES,
    OPT_MAX_INSTRUCTIONS,
    OPT_NO_TIMING,
    OPT_JSON_OUT,
    OPT_NVCC,
    OPT_METRIC,
    OPT_ONCE,
    OPT_SUITE,
    OPT_MATCH,
    OPT_ALL,
    OPT_PLOT,
    OPT_MAX_ERROR,
    OPT_TARGETS,
    OPT_HANDOUT,
    OPT_COPY,
    OPT_ONLY,
    OPT_ANSWERS,
    OPT_VARY,
    OPT_BASELINE,
    OPT_CSV,
    OPT_DRY_RUN,
    OPT_SLURM, /* those up to OPT_SLURM_TASK need it */
    OPT_PARTITION,
    OPT_ACCOUNT,
    OPT_TIME,
    OPT_CPUS_PER_TASK,
    OPT_TASKS,
    OPT_AT_ONCE,
    OPT_SBATCH,
    OPT_WAIT,
    OPT_SLURM_TASK,
    OPT_RECORD,
    OPT_WINDOW,
    OPT_EVERY_CYCLE,
    OPT_MARKDOWN,
    OPT_MAN,
    OPT_HELP,
    OPT_VERSION,
    OPT_COUNT
};

struct given_option {
    enum option option;
    const char *value;
};

struct options {
    enum verb verb;
    bool verb_given;
    const char *const *typed; /* the whole command line, after the program */
    size_t typed_count;
    ARRAY(const char *) arguments;    /* most verbs take only one */
    const char *values[OPT_COUNT];    /* the last given; "" for a flag; NULL if absent */
    ARRAY(const char *) overrides;    /* every --set */
    ARRAY(const char *) plugins;      /* every --plugin */
    ARRAY(struct given_option) every; /* all the options, in order */
};

/* Free the options whether or not this succeeds. */
bool options_parse(struct options *options, int argc, char **argv, struct error *err);
void options_free(struct options *options);

/* Reads an option's value from 1 to `most`. Leaves `out` alone if the option is absent. */
bool options_number(const struct options *options, enum option option, uint64_t most, uint64_t *out,
                    struct error *err);

enum sampling options_sampling(const struct options *options);
const char *options_database(const struct options *options); /* NULL under --no-db */

const char *option_name(enum option option);

/* False if there is none of that name. */
bool option_named(const char *name, enum option *option);
bool verb_named(const char *name, enum verb *verb);

#endif
