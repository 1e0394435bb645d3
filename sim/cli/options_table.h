/* The commands and options. Parsing, help, the man page and completion all read these tables. */
#ifndef GPUSIM_CLI_OPTIONS_TABLE_H
#define GPUSIM_CLI_OPTIONS_TABLE_H

#include "cli/options.h"

/* Sets of commands. */
enum {
    RUN = 1 << VERB_RUN,
    EXEC = 1 << VERB_EXEC,
    LIST = 1 << VERB_LIST,
    COMPARE = 1 << VERB_COMPARE,
    SWEEP = 1 << VERB_SWEEP,
    EXPLAIN = 1 << VERB_EXPLAIN,
    REPORT = 1 << VERB_REPORT,
    LAB = 1 << VERB_LAB,
    TRACE = 1 << VERB_TRACE,
    INFO = 1 << VERB_INFO,
    VALIDATE = 1 << VERB_VALIDATE,
    MEASURE = 1 << VERB_MEASURE,
    DB = 1 << VERB_DB,
    HELP = 1 << VERB_HELP,
    TAKING_INPUTS = RUN | SWEEP | EXPLAIN | TRACE | INFO | MEASURE,
    ANY = (1 << VERB_COUNT) - 1
};

struct verb_row {
    const char *name;
    const char *needs; /* what its first argument is; NULL if it may have none */
    size_t most_arguments;
    const char *help;
};

struct option_row {
    const char *name, *alias, *value; /* `value` is NULL for a flag */
    unsigned verbs;                   /* the commands that take it */
    const char *help;
};

extern const struct verb_row verb_rows[VERB_COUNT];
extern const struct option_row option_rows[OPT_COUNT];

#endif
