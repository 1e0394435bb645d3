#include "run/run.h"

#include <math.h>
#include <string.h>

#include "cpu/cpu.h"
#include "run/capture_choice.h"
#include "run/cluster_run.h"
#include "run/player.h"

/* A round stands for the last if that can differ by no more than this. */
#define ROUND_TOLERANCE 0.01

struct run {
    struct result *result;
    const struct trace *trace;
    const struct capture_request *capture;
    bool is_out_of_memory;
    bool measuring; /* not warming up */
    uint64_t first_command;
    sim_time start;
    double simulated;           /* warp instructions, in all rounds */
    double instructions, doubt; /* of this round, with those skipped; see struct skipped */
    bool has_skipped;
};

static bool kernel_done(void *context, const struct kernel_stats *stats,
                        const struct kernel *kernel, const struct op_stats *op_stats,
                        struct error *err)
{
    struct run *run = context;
    const double instructions = (double)stats->stats.ops.states[STATE_selected];
    run->instructions += instructions;
    run->simulated += fmax(instructions - stats->skipped.instructions, 0);
    run->doubt += stats->skipped.doubt;
    run->has_skipped |= stats->skipped.instructions > 0;
    struct kernel_stats measured = *stats;
    measured.command -= run->first_command;
    measured.start -= run->start;
    return !run->measuring || result_add_kernel(run->result, &measured, kernel, op_stats, err);
}

static void captured(void *context, struct capture *capture)
{
    const struct run *run = context;
    struct result *result = run->result;
    if (run->measuring)
        capture_offer(result, run->capture,
                      &result->kernels.items[result->kernels.count - 1].kernel, capture);
}

static void command_done(void *context, uint64_t number, sim_time start, sim_time end)
{
    struct run *run = context;
    const struct command *command = &run->trace->commands.items[number - run->first_command];
    if (run->measuring && command->kind != COMMAND_KERNEL)
        run->is_out_of_memory |=
            !result_add_copy(run->result, command, start - run->start, end - run->start);
}

static bool run_once(struct gpu *gpu, const struct trace *trace, struct run *run, struct error *err)
{
    run->start = gpu_now(gpu);
    run->instructions = run->doubt = 0;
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
    return !run->is_out_of_memory || fail_memory(err);
}

/* A warm-up's events stay until others replace them, as sampling may skip the later launches. */
static void clear_figures(struct result *result)
{
    const struct result old = *result;
    result->captures.count = 0;
    result_free(result);
    result_init(result, old.config, old.input);
    result->check = old.check;
    result->captures = old.captures;
    for (size_t i = 0; i < old.captures.count; i++)
        result->captures.items[i].kernel_time = 0;
}

/*
 * The fraction by which a later round's time could differ from this one's. The first is cold, but
 * a warm L2 could save no more than the time spent waiting for as many bytes as it holds.
 */
static double change_to_come(const struct run *run, sim_time previous)
{
    enum { MANY_FILLS = 4 };
    const struct result *result = run->result;
    const struct counters *count = &result->total.counters;
    if (previous)
        return fabs((double)previous / (double)max_u64(result->total.time, 1) - 1);
    const double scheduler_cycles =
        (double)max_u64(count->sm_active_cycles * result->config->sm_subcores, 1);
    const double waiting =
        ((double)count->memory_wait_cycles - (double)count->hidden_cycles) / scheduler_cycles;
    const double traffic = (double)(count->dram_read_bytes + count->dram_write_bytes);
    if (!run->has_skipped && traffic < MANY_FILLS * (double)result->config->l2_size)
        return INFINITY; /* its traffic would change, even if its time would not */
    return fmax(waiting, 0) * fmin(1, (double)result->config->l2_size / fmax(traffic, 1)) / 2;
}

static void judge_sampling(const struct run *run, double change)
{
    struct result *result = run->result;
    const double rounds = result->config->run_warmup + 1.0;
    result->sampled = (struct sampled){.share = 1};
    if (run->has_skipped)
        result->sampled =
            (struct sampled){true, fmin(1, run->simulated / fmax(run->instructions * rounds, 1)),
                             change + run->doubt / (double)max_u64(result->total.time, 1)};
}

static bool run_rounds(struct trace *trace, const struct engine_options *options,
                       const struct progress *progress, struct run *run, struct error *err)
{
    struct result *result = run->result;
    const uint32_t last = result->config->run_warmup;
    struct gpu_hooks hooks = {
        {trace_load_kernel, trace}, kernel_done, run, *progress, command_done, captured};
    struct gpu *gpu = gpu_create(result->config, options, &hooks, err);
    bool ok = gpu != NULL;
    double change = 0;
    for (uint32_t round = 0; ok && round <= last; round++) {
        const sim_time previous = round ? result->total.time : 0;
        clear_figures(result);
        run->measuring = round == last || options->sampling != SAMPLE_NEVER;
        ok = run_once(gpu, trace, run, err);
        if (ok && round < last && gpu_may_sample(gpu) &&
            change_to_come(run, previous) <= ROUND_TOLERANCE) {
            change = ROUND_TOLERANCE;
            run->has_skipped = true;
            break;
        }
    }
    gpu_destroy(gpu);
    judge_sampling(run, change);
    return ok;
}

/* A CPU runs one kernel at a time, so a run's times are the sums of its kernels'. */
static void add_up_times(struct result *result)
{
    struct stats *total = &result->total;
    for (size_t i = 0; i < result->kernels.count; i++) {
        const struct stats *kernel = &result->kernels.items[i].kernel.stats;
        total->time += kernel->time;
        total->launch_time += kernel->launch_time;
        total->cycles += kernel->cycles;
        total->energy[COMPONENT_static] += kernel->energy[COMPONENT_static];
    }
}

static bool run_on_cpu(struct trace *trace, enum sampling sampling, const struct progress *progress,
                       struct result *result, struct error *err)
{
    const uint64_t rounds = result->config->run_warmup + 1;
    uint64_t instructions = 0;
    for (size_t i = 0; i < trace->commands.count; i++)
        instructions += trace->commands.items[i].instructions;
    struct run run = {result, trace, .measuring = true};
    const struct gpu_hooks hooks = {
        {trace_load_kernel, trace}, kernel_done, &run, .progress = *progress};
    struct cpu *cpu = cpu_create(result->config, sampling, instructions * rounds, &hooks, err);
    bool ok = cpu != NULL;
    for (uint64_t round = 0; ok && round < rounds; round++) {
        const double previous = (double)result->total.time;
        run.start += result->total.time;
        run.instructions = run.doubt = 0;
        clear_figures(result);
        for (size_t i = 0; ok && i < trace->commands.count; i++)
            ok = cpu_run(cpu, &trace->commands.items[i], i, err);
        add_up_times(result);
        if (run.has_skipped &&
            fabs((double)result->total.time - previous) <= previous * ROUND_TOLERANCE + run.doubt)
            break;
    }
    cpu_destroy(cpu);
    judge_sampling(&run, 0);
    return ok;
}

static bool run_any(struct trace *trace, const struct engine_options *options,
                    const struct progress *progress, struct result *result, struct error *err)
{
    if (config_is_cpu(result->config))
        return run_on_cpu(trace, options->sampling, progress, result, err);
    return trace_needs_cluster(trace)
               ? run_cluster(trace, options, progress, result, err)
               : run_rounds(trace, options, progress,
                            &(struct run){result, trace, .capture = options->capture}, err);
}

bool run_trace(struct trace *trace, const struct engine_options *options,
               const struct progress *progress, struct result *result, struct error *err)
{
    if (trace_is_live(trace) && !config_is_cpu(result->config))
        return player_replay(trace, options, progress, result, err);
    bool ok = run_any(trace, options, progress, result, err);
    /* Skipped trips may have left some warp's barriers out of step. If not, this will show it. */
    if (!ok && err->status == ST_DEADLOCK && options->sampling != SAMPLE_NEVER &&
        !config_is_cpu(result->config)) {
        struct engine_options wary = *options;
        wary.sampling = SAMPLE_NO_TRIPS;
        clear_figures(result);
        ok = run_any(trace, &wary, progress, result, err);
    }
    result_sort(result);
    if (ok && options->capture)
        capture_conclude(result, options->capture);
    result->threads = options->threads;
    memcpy(result->input_hash, trace->hash, sizeof result->input_hash);
    return ok;
}
