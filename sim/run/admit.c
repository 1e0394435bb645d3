/* Finds out, without simulating, whether a machine can run a trace or a plan. */
#include "base/hash.h"
#include "base/table.h"
#include "cluster/cluster.h"
#include "cpu/cpu.h"
#include "run/cluster_run.h"
#include "run/perform.h"
#include "run/run.h"

bool run_check_config(const struct config *config, struct error *err)
{
    return gpu_check_config(config, err) &&
           (config_is_cpu(config) || cluster_check(config, 1, err));
}

static bool admit_on_cpu(const struct config *config, bool needs_cluster, struct error *err)
{
    return needs_cluster ? fail(err, "the input uses several GPUs, but %s is a CPU; try dgx-h100",
                                config->name)
                         : cpu_check_config(config, err);
}

bool run_admit(struct trace *trace, const struct config *config, const struct progress *progress,
               struct error *err)
{
    const struct kernel_loader loader = {trace_load_kernel, trace};
    const struct command *commands = trace->commands.items;
    bool ok = true;
    for (unsigned i = 0; ok && i < trace->plan_count; i++)
        ok = plan_fits(&trace->plans[i].plan, config, err);
    if (ok && config_is_cpu(config))
        return admit_on_cpu(config, trace_needs_cluster(trace), err);
    ok = ok && (!trace_needs_cluster(trace) || cluster_admit(trace, config, err));
    struct table checked = {0};
    for (size_t i = 0; ok && i < trace->commands.count; i++) {
        struct command own = commands[i];
        own.device = own.stream = 0;
        const uint64_t key = hash_bytes(0, &own, sizeof own);
        if (own.kind == COMMAND_COPY_PEER || own.kind == COMMAND_COLLECTIVE ||
            command_waits(&own) || table_get(&checked, key))
            continue;
        uint64_t *noted = table_put(&checked, key);
        if (noted)
            *noted = 1;
        ok = gpu_check_command(config, &loader, &own, err) &&
             progress_report(progress, "checking", (double)i / (double)trace->commands.count, err);
    }
    table_free(&checked);
    return ok;
}

static struct kernel *load_launch(void *device, uint64_t launch, struct error *err)
{
    return device_kernel(device, launch, 0, err);
}

bool run_admit_plan(const struct plan *plan, struct device *device, const struct config *config,
                    struct error *err)
{
    bool needs_cluster = false;
    uint64_t last_device = 0;
    for (size_t i = 0; i < plan->steps.count; i++) {
        const struct command *step = &plan->steps.items[i].command;
        needs_cluster |= command_needs_cluster(step);
        last_device = max_u64(last_device, step->device);
    }
    if (config_is_cpu(config))
        return admit_on_cpu(config, needs_cluster, err);
    const struct kernel_loader loader = {load_launch, device};
    bool ok = !needs_cluster || cluster_check(config, last_device + 1, err);
    for (size_t i = 0; ok && i < plan->launches.count; i++)
        ok = plan->launches.items[i].twin ||
             gpu_check_command(config, &loader,
                               &(struct command){.kind = COMMAND_KERNEL, .target = i}, err);
    return ok;
}
