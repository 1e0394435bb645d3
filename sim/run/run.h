/* Runs one trace on one config. */
#ifndef GPUSIM_RUN_RUN_H
#define GPUSIM_RUN_RUN_H

#include "gpu/gpu.h"
#include "stats/result.h"
#include "trace/reader.h"

/* Checks the names of policies and links, even those that a run will not use. */
bool run_check_config(const struct config *config, struct error *err);

/* Checks that every command could run, so that a long trace fails at once and not at its turn. */
bool run_admit(struct trace *trace, const struct config *config, const struct progress *progress,
               struct error *err);

/* Checks a plan's kernels and its count of GPUs, before any trace is made from its `device`. */
bool run_admit_plan(const struct plan *plan, struct device *device, const struct config *config,
                    struct error *err);

/* Fills a result that result_init has given its config. */
bool run_trace(struct trace *trace, const struct engine_options *options,
               const struct progress *progress, struct result *result, struct error *err);

#endif
