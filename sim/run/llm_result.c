/* The result's counts are those of the mean GPU, which its metrics scale up to the cluster. */
#include "run/llm_result.h"

#include <stdlib.h>

#include "gpu/power.h"
#include "workload/llm/memory.h"

static sim_time time_of(double seconds)
{
    return (sim_time)(fmax(seconds, 0) * FS_PER_SECOND);
}

static uint64_t scaled(uint64_t count, double times)
{
    return (uint64_t)fmin(round((double)count * times), (double)NEVER);
}

static void scale_all(uint64_t *counts, size_t count, double times)
{
    for (size_t i = 0; i < count; i++)
        counts[i] = scaled(counts[i], times);
}

static void add_calls(struct stats *total, struct stats kernel, double calls)
{
#define COUNTER(name, unit, nsight, help) kernel.ops.name = scaled(kernel.ops.name, calls);
#include "stats/op_counters.def"
#undef COUNTER
#define COUNTER(name, unit, nsight, help) \
    kernel.counters.name = scaled(kernel.counters.name, calls);
#include "stats/counters.def"
#undef COUNTER
    scale_all(kernel.ops.states, STATE_COUNT, calls);
    scale_all(kernel.counters.lanes, COUNT_OF(kernel.counters.lanes), calls);
    scale_all(kernel.counters.pipe_ticks, PIPE_COUNT, calls);
    scale_all(&kernel.counters.any_active_cycles, 1, calls);
    scale_all(kernel.counters.plugins, MAX_PLUGIN_COUNTERS, calls);
    counters_add(&total->counters, &kernel.counters);
    op_stats_add(&total->ops, &kernel.ops);
    total->flops += kernel.flops * calls;
    total->useful.bytes += kernel.useful.bytes * calls;
    total->useful.flops += kernel.useful.flops * calls;
    total->useful.operations += kernel.useful.operations * calls;
    total->time += scaled(kernel.time, calls);
    total->launch_time += scaled(kernel.launch_time, calls);
    total->cycles += scaled(kernel.cycles, calls);
    total->kernels += scaled(kernel.kernels, calls);
    for (enum component component = 0; component < COMPONENT_COUNT; component++)
        total->energy[component] += kernel.energy[component] * calls;
}

static int by_weight(const void *left, const void *right)
{
    const struct kernel_stats *a = &((const struct kernel_result *)left)->kernel;
    const struct kernel_stats *b = &((const struct kernel_result *)right)->kernel;
    const double more = (double)b->stats.time * b->calls - (double)a->stats.time * a->calls;
    return more > 0 ? 1 : more < 0 ? -1 : strcmp(a->name, b->name);
}

/* A row for each workload, under the name that runs it alone, with the heaviest first. */
static bool fill_kernels(const struct llm_run *run, struct result *result)
{
    double simulated = 0, doubt = 0;
    for (size_t i = 0; i < run->program.kernels.count; i++) {
        const struct timed_workload *timed = &run->timed[i];
        struct kernel_result row = {timed->longest, .source_name = "", .source_text = ""};
        row.kernel.stats = timed->total;
        row.kernel.start = 0;
        row.kernel.calls = run->program.kernels.items[i].calls / (double)run->program.job->is.pp;
        row.kernel.name = strdup(timed->input);
        if (!row.kernel.name || !array_push(&result->kernels, row)) {
            free(row.kernel.name);
            return false;
        }
        add_calls(&result->total, timed->total, row.kernel.calls);
        result->sampled.is_sampled |= timed->sampled.is_sampled;
        simulated += timed->sampled.share * (double)timed->total.ops.states[STATE_selected];
        doubt += timed->sampled.error * run->program.kernels.items[i].seconds * row.kernel.calls;
        if (*timed->note)
            snprintf(result->note, sizeof result->note, "%s", timed->note);
    }
    qsort(result->kernels.items, result->kernels.count, sizeof *result->kernels.items, by_weight);
    const double instructions = (double)result->total.ops.states[STATE_selected];
    result->sampled.share =
        result->sampled.is_sampled ? fmin(ratio(simulated, instructions), 1) : 1;
    result->sampled.error = doubt / run->seconds;
    return true;
}

/* When no kernel of its own is making headway, a GPU idles at its full clock. */
static void fill_idle_time(const struct llm_run *run, struct result *result)
{
    const struct config *config = result->config;
    struct stats *total = &result->total;
    const double idle = fmax(run->seconds - (double)total->time / FS_PER_SECOND, 0);
    total->time = time_of(run->seconds);
    total->cycles += (uint64_t)(idle * config->sm_clock);
    total->energy[COMPONENT_static] += idle * power_static(config, config->sm_clock);
}

static bool fill_transfers(const struct llm_run *run, struct result *result)
{
    const struct config *config = result->config;
    const struct llm_job *job = run->program.job;
    double bytes[LINK_KINDS] = {0};
    for (size_t i = 0; i < run->program.transfers.count; i++) {
        const struct llm_transfer *transfer = &run->program.transfers.items[i];
        const double calls = transfer->calls / (double)job->is.pp;
        for (enum link_kind kind = 0; kind < LINK_KINDS; kind++)
            bytes[kind] += transfer->cost.links[kind].bytes * calls;
        result->total.energy[COMPONENT_hbm] +=
            transfer->cost.hbm_bytes * config->energy_hbm * calls;
        result->cluster.link_joules += transfer->cost.joules * calls;
    }
    for (enum link_kind kind = 0; kind < LINK_KINDS; kind++) {
        struct link_row row = {.count = link_belongs_to_node(kind) ? result->cluster.nodes
                                                                   : job->is.gpus,
                               .bytes = round(bytes[kind]),
                               .peak = link_bandwidth(config, kind)};
        snprintf(row.name, sizeof row.name, "%s", link_names[kind]);
        snprintf(row.kind, sizeof row.kind, "%s", link_names[kind]);
        if (row.bytes > 0 && !array_push(&result->cluster.links, row))
            return false;
    }
    return true;
}

/* What rounding leaves over goes to the kernels, so that a lone stage has no bubble at all. */
static bool fill_stages(const struct llm_run *run, struct result *result)
{
    const struct llm_job *job = run->program.job;
    const double stages = (double)job->is.pp;
    struct llm_stats *llm = &result->llm;
    for (uint64_t stage = 0; stage < job->is.pp; stage++) {
        const struct llm_split *split = &run->splits[stage];
        const double busy = llm_split_total(split),
                     bubble = job->is.pp > 1 ? run->seconds - busy : 0;
        double exposed = split->straggling;
        for (enum llm_axis axis = 0; axis < LLM_AXES; axis++) {
            llm->exposed_by[axis] += time_of(split->exposed[axis] / stages);
            exposed += split->exposed[axis];
        }
        llm->straggling += time_of(split->straggling / stages);
        llm->compute_bound += time_of(split->compute_bound / stages);
        llm->bubble += time_of(bubble / stages);
        llm->host += time_of(split->host / stages);
        struct device_row row = {(uint32_t)(stage * job->stage_gpus), (uint32_t)job->stage_gpus,
                                 .exposed = time_of(exposed), .idle = time_of(bubble + split->host),
                                 .overlapped = time_of(split->overlapped)};
        row.compute = result->total.time - min_u64(row.exposed + row.idle, result->total.time);
        if (!array_push(&result->cluster.devices, row))
            return false;
    }
    llm->exposed_comm = llm->straggling;
    for (enum llm_axis axis = 0; axis < LLM_AXES; axis++)
        llm->exposed_comm += llm->exposed_by[axis];
    const sim_time rest = llm->compute_bound + llm->exposed_comm + llm->bubble;
    llm->memory_bound = result->total.time - min_u64(rest, result->total.time);
    return true;
}

static double peak_flops(const struct config *config, uint64_t dtype)
{
    const uint32_t each = dtype == NUMBER_FP8    ? config->tensor_fp8
                          : dtype == NUMBER_BF16 ? config->tensor_bf16
                                                 : config->tensor_fp16;
    return fmax((double)each * config->tensor_units, 2.0 * config->fp32_lanes) * config->sm_count *
           config->sm_clock;
}

bool llm_fill_result(const struct llm_run *run, struct result *result, struct error *err)
{
    const struct llm_job *job = run->program.job;
    const struct llm_request *is = &job->is;
    result->llm = (struct llm_stats){is->phase,
                                     .parameters = llm_parameters(job),
                                     .degrees = {[AXIS_tensor] = is->tp,
                                                 [AXIS_context] = is->cp,
                                                 [AXIS_expert] = is->ep,
                                                 [AXIS_data] = job->dp,
                                                 [AXIS_pipeline] = is->pp},
                                     .batch = is->batch,
                                     .micro_batches = job->micro_batches,
                                     .tokens = (double)is->batch * (double)is->seq,
                                     .model_flops = llm_model_flops(job),
                                     .peak_flops = peak_flops(result->config, is->dtype),
                                     .memory = llm_memory_of(job)};
    snprintf(result->llm.model, sizeof result->llm.model, "%s", job->model->name);
    result->cluster.gpus = (uint32_t)is->gpus;
    result->cluster.nodes = (uint32_t)divide_up(is->gpus, result->config->node_gpus);
    result->cluster.counted_gpus = 1;
    result->check = (struct check_result){.status = CHECK_SKIPPED};
    if (!fill_kernels(run, result))
        return fail_memory(err);
    fill_idle_time(run, result);
    if (job->model->is_guessed)
        snprintf(result->note, sizeof result->note,
                 "this model_type is not known, so its design is guessed from its keys");
    return (fill_transfers(run, result) && fill_stages(run, result)) || fail_memory(err);
}
