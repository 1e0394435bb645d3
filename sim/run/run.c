#include "run/run.h"

#include <string.h>

#include "run/perform.h"

struct run {
    struct result *result;
    bool measuring; /* not warming up */
    uint64_t first_command;
    sim_time start;
};

static bool kernel_done(void *context, const struct kernel_stats *stats,
                        const struct kernel *kernel, const struct op_stats *op_stats,
                        struct error *err)
{
    const struct run *run = context;
    struct kernel_stats measured = *stats;
    measured.command -= run->first_command;
    measured.start -= run->start;
    return !run->measuring || result_add_kernel(run->result, &measured, kernel, op_stats, err);
}

static bool run_once(struct gpu *gpu, const struct trace *trace, struct run *run, struct error *err)
{
    run->start = gpu_now(gpu);
    for (size_t i = 0; i < trace->commands.count; i++) {
        struct command command = trace->commands.items[i];
        if (command.kind == COMMAND_WAIT)
            command.target += run->first_command;
        if (!gpu_submit(gpu, &command, err))
            return false;
    }
    if (!gpu_finish(gpu, err))
        return false;
    gpu_take_times(gpu, &run->result->total);
    run->first_command += trace->commands.count;
    return true;
}

bool run_admit(struct trace *trace, const struct config *config, const struct progress *progress,
               struct error *err)
{
    const struct kernel_loader loader = {trace_load_kernel, trace};
    const struct command *commands = trace->commands.items;
    bool ok = true;
    for (unsigned i = 0; ok && i < trace->plan_count; i++)
        ok = plan_fits(&trace->plans[i].plan, config, err);
    for (size_t i = 0; ok && i < trace->commands.count; i++)
        ok =
            (i && memcmp(&commands[i], &commands[i - 1], sizeof *commands) == 0) ||
            (gpu_check_command(config, &loader, &commands[i], err) &&
             progress_report(progress, "checking", (double)i / (double)trace->commands.count, err));
    return ok;
}

bool run_trace(struct trace *trace, const struct engine_options *options,
               const struct progress *progress, struct result *result, struct error *err)
{
    struct run run = {.result = result};
    struct gpu_hooks hooks = {{trace_load_kernel, trace}, kernel_done, &run, *progress};
    struct gpu *gpu = gpu_create(result->config, options, &hooks, err);
    bool ok = gpu != NULL;
    for (uint32_t round = 0; ok && round <= result->config->run_warmup; round++) {
        run.measuring = round == result->config->run_warmup;
        ok = run_once(gpu, trace, &run, err);
    }
    gpu_destroy(gpu);
    result_sort(result);
    result->threads = options->threads;
    memcpy(result->input_hash, trace->hash, sizeof result->input_hash);
    return ok;
}
