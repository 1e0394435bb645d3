/* Opens whatever the user named as a trace, telling a file's form by its content. */
#ifndef GPUSIM_RUN_INPUT_H
#define GPUSIM_RUN_INPUT_H

#include "run/perform.h"
#include "trace/reader.h"

struct input {
    struct trace *trace;
    struct check_result check;
    bool is_stored; /* it was a trace.bin already, so its plans have not been executed */
};

/*
 * Any other form is made into a scratch trace.bin, so that every form replays the same way.
 * Several workloads and launch files become one trace, in which they run one after another.
 * With `saves`, a launch file's buffers are saved where it asks.
 */
bool input_open(struct input *input, const char *const *names, size_t count,
                const struct performer *performer, bool saves, struct error *err);

/* Another reader of the trace that is open at `fd`, which stays the caller's. Fills only `trace`.
 */
bool input_reopen(struct input *input, int fd, const char *name, const struct performer *performer,
                  struct error *err);

/* Sets up a built-in workload, and no more. Free the plan whether or not this succeeds. */
bool input_plan(struct plan *plan, const char *workload, const struct config *config,
                struct error *err);

/* Inputs with the same hash, on whatever configs, open as the same trace. */
struct input_recipe {
    uint64_t hash; /* of a file's name and not its content, so it holds for one command */
    bool is_file, is_launch_file;
};

/* It checks a workload as simulate_check_input does, and compiles or imports no file. */
bool input_find_recipe(const char *name, const struct config *config, struct input_recipe *recipe,
                       struct error *err);

/* Says that no file or workload has this name, and gives false. */
bool input_fail_missing(const char *name, struct error *err);

/* Executes and checks the plans of a stored trace. */
bool input_check_values(struct input *input, const struct performer *performer, struct error *err);

/* A plan's input, without any keys that ask a workload for what this config lacks. */
void input_adapt(const struct plan *plan, const struct config *config, char *text, size_t size);

/* Whether there is a file at `path` that input_open would take for what it holds. */
bool input_is_file(const char *path);

/* Fails if writing a trace.bin at `path` would replace a launch file or an Accel-Sim trace. */
bool input_check_output(const char *path, struct error *err);

#endif
