/* One run of the gpusim command, and its verbs. */
#ifndef GPUSIM_CLI_INVOCATION_H
#define GPUSIM_CLI_INVOCATION_H

#include "cli/options.h"
#include "cli/terminal.h"
#include "run/input.h"

struct invocation {
    struct options options;
    struct terminal terminal;
    struct progress progress;
    struct plugins plugins; /* every --plugin, loaded before the verb starts */
    struct config config;
    struct performer performer;
    char cache[PATH_MAX]; /* room for the name of the folder of kernel times */
    bool has_warned;      /* of what the input's trace lacks */
    struct error err;
    int exit_status; /* after success: that of the program that was run, or 0 */
};

/* Reads --threads, --check and the like. `otherwise` is how far to go with values by default. */
bool invocation_set_performer(struct invocation *call, enum check_mode otherwise);

/* Does that, and loads the config. */
bool invocation_prepare(struct invocation *call, enum check_mode otherwise);

/* The threads, the sampling and the cache. Set the performer first. */
struct engine_options invocation_engine(struct invocation *call);

/* Prints a trace's notes, once for a command. It suits a request's `opened`. */
void invocation_warn_of_input(void *context, const struct input *input);

bool invocation_values_are_right(struct invocation *call, const struct check_result *check);

/* Prints what --check-races found, and frees the checker. False if it found any, or not `ok`. */
bool invocation_finish_races(struct invocation *call, bool ok);

bool command_compare(struct invocation *call);
bool command_db(struct invocation *call);
bool command_exec(struct invocation *call);
bool command_explain(struct invocation *call);
bool command_help(struct invocation *call);
bool command_info(struct invocation *call);
bool command_lab(struct invocation *call);
bool command_list(struct invocation *call);
bool command_measure(struct invocation *call);
bool command_report(struct invocation *call);
bool command_run(struct invocation *call);
bool command_sweep(struct invocation *call);
bool command_trace(struct invocation *call);
bool command_validate(struct invocation *call);

#endif
