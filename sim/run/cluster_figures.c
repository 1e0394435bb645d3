/* Turns what a run on several devices did into its result. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/cover.h"
#include "gpu/power.h"
#include "run/cluster_state.h"

void figures_add_collective(struct result *result, const struct command *command, uint32_t ranks,
                            struct collective_method method, sim_time time)
{
    struct collective_totals *totals = &result->cluster.collectives;
    const double seconds = (double)time / FS_PER_SECOND;
    totals->seconds += seconds;
    totals->bytes += (double)command->bytes;
    totals->bus_bytes += (double)command->bytes * bus_factor(command->collective, ranks);
    if (totals->count++ && seconds <= totals->longest_seconds)
        return;
    totals->longest_seconds = seconds;
    totals->channels = method.channels;
    snprintf(totals->name, sizeof totals->name, "%s", collective_names[command->collective]);
    snprintf(totals->algorithm, sizeof totals->algorithm, "%s", algorithm_names[method.algorithm]);
    snprintf(totals->protocol, sizeof totals->protocol, "%s", protocol_names[method.protocol]);
}

bool figures_add_link(struct result *result, enum link_kind kind, const char *place, uint64_t count,
                      double bytes, bool is_slowed)
{
    const double slowdown = is_slowed ? result->config->straggler_link_slowdown : 1;
    struct link_row row = {
        .count = count, .bytes = bytes, .peak = link_bandwidth(result->config, kind) / slowdown};
    snprintf(row.kind, sizeof row.kind, "%s", link_names[kind]);
    snprintf(row.name, sizeof row.name, "%s %s", link_names[kind], place);
    return bytes == 0 || !count || array_push(&result->cluster.links, row);
}

/* Communication reads about as much as it writes. */
void figures_add_hbm(struct result *result, double bytes)
{
    result->total.counters.dram_read_bytes += (uint64_t)(bytes / 2);
    result->total.counters.dram_write_bytes += (uint64_t)(bytes / 2);
    result->total.energy[COMPONENT_hbm] += bytes * result->config->energy_hbm;
}

/* Adds the cycles and static energy of GPUs that had kernels for `busy`, and idled for the rest. */
void figures_add_rest(struct result *result, const struct stats *busy, uint32_t gpus)
{
    const struct config *config = result->config;
    struct stats *total = &result->total;
    const double idle = (double)(total->time - min_u64(total->time, busy->time)) / FS_PER_SECOND;
    const double share = (double)gpus / result->cluster.counted_gpus;
    total->cycles += (uint64_t)ceil(share * ((double)busy->cycles + idle * config->sm_clock));
    total->launch_time += (sim_time)(share * (double)busy->launch_time);
    total->energy[COMPONENT_static] +=
        gpus * (busy->energy[COMPONENT_static] + idle * power_static(config, config->sm_clock));
}

static bool add_link_run(struct cluster_run *run, enum link_kind kind, bool inwards, uint32_t first,
                         uint32_t count, double bytes)
{
    char place[40];
    const int length =
        snprintf(place, sizeof place, "%s %s%s %u", inwards ? "into" : "out of",
                 link_belongs_to_node(kind) ? "node" : "GPU", count > 1 ? "s" : "", first);
    if (count > 1)
        snprintf(place + length, sizeof place - (size_t)length, "-%u", first + count - 1);
    return figures_add_link(run->result, kind, place, count, bytes,
                            link_is_slowed(run->config, kind, first));
}

/* Neighbours that carried the same share a row. */
static bool add_links(struct cluster_run *run, enum link_kind kind, bool inwards)
{
    const uint32_t stride = link_belongs_to_node(kind) ? run->config->node_gpus : 1;
    const uint32_t count = (uint32_t)divide_up(run->device_count, stride);
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        const double bytes = fabric_link_bytes(run->fabric, first * stride, kind, inwards);
        for (end = first + 1; end < count; end++)
            if (link_is_slowed(run->config, kind, first) ||
                link_is_slowed(run->config, kind, end) ||
                fabs(fabric_link_bytes(run->fabric, end * stride, kind, inwards) - bytes) >= 1)
                break;
        if (!add_link_run(run, kind, inwards, first, end - first, bytes))
            return false;
    }
    return true;
}

struct interval {
    sim_time start, end;
    uint32_t command;
};

static int by_start(const void *left, const void *right)
{
    const struct interval *a = left, *b = right;
    return a->start != b->start ? (a->start > b->start) - (a->start < b->start)
                                : (a->command > b->command) - (a->command < b->command);
}

static bool is_transfer(const struct command *command)
{
    return command->kind == COMMAND_COLLECTIVE || command->kind == COMMAND_COPY_PEER;
}

enum { KERNELS, TRANSFERS, EITHER, HOST_COPIES, MEASURES };

/* The time that each kind of command covers on one device, or on all for MAX_DEVICES. */
static void measure(const struct cluster_run *run, const struct interval *intervals,
                    uint32_t device, sim_time times[MEASURES])
{
    struct cover covers[MEASURES] = {0};
    for (const struct interval *at = intervals; at < intervals + run->order.count; at++) {
        const struct command *command = &run->trace->commands.items[at->command];
        const bool is_kernel = command->kind == COMMAND_KERNEL, moves = is_transfer(command);
        const bool counts[MEASURES] = {is_kernel, moves, is_kernel || moves,
                                       !is_kernel && !moves && !command_waits(command)};
        if (device != MAX_DEVICES && command->device != device &&
            !(command->kind == COMMAND_COPY_PEER && command->peer == device))
            continue;
        for (unsigned i = 0; i < MEASURES; i++) {
            if (counts[i]) {
                cover_begin(&covers[i], at->start);
                times[i] += cover_end(&covers[i], at->end);
            }
        }
    }
}

static bool add_devices(struct cluster_run *run, const struct interval *intervals)
{
    struct cluster_stats *cluster = &run->result->cluster;
    for (uint32_t first = 0, end = 0; first < run->device_count; first = end) {
        while (end < run->device_count && run->devices[end].cohort == run->devices[first].cohort)
            end++;
        if (!run->devices[first].cohort)
            continue;
        sim_time times[MEASURES] = {0};
        measure(run, intervals, first, times);
        const struct device_row row = {first,
                                       end - first,
                                       times[KERNELS],
                                       times[EITHER] - times[KERNELS],
                                       run->result->total.time - times[EITHER],
                                       times[KERNELS] + times[TRANSFERS] - times[EITHER]};
        if (!array_push(&cluster->devices, row))
            return false;
    }
    return true;
}

/* Adds a command to the timeline, if its device is the first of a row of devices. */
static bool add_spans(const struct cluster_run *run, uint32_t number)
{
    const struct command *command = &run->trace->commands.items[number];
    const struct command_state *state = &run->commands[number];
    const struct device_state *device = &run->devices[command->device];
    struct cluster_stats *cluster = &run->result->cluster;
    struct span span = {command->device, command->stream, SPAN_COMPUTE,
                        state->start,    state->end,      ""};
    if (command->device && device->cohort == device[-1].cohort)
        return true;
    if (command->kind == COMMAND_KERNEL)
        return cluster_add_span(cluster, span, kernel_short_name(state->name).text);
    if (!is_transfer(command))
        return true;
    const char *name = command->kind == COMMAND_COLLECTIVE ? collective_names[command->collective]
                                                           : command_kind_name(command->kind);
    const struct span wait = {span.device, span.stream, SPAN_WAITING, state->turn, span.start, ""};
    span.kind = SPAN_COMMUNICATION;
    return (wait.start == wait.end || cluster_add_span(cluster, wait, name)) &&
           cluster_add_span(cluster, span, name);
}

static bool add_times(struct cluster_run *run)
{
    const size_t count = run->order.count;
    struct interval *intervals = calloc(count + 1, sizeof *intervals);
    if (!intervals)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        const struct command_state *state = &run->commands[i];
        const bool waits_first = is_transfer(&run->trace->commands.items[i]);
        intervals[i] = (struct interval){waits_first ? state->turn : state->start, state->end, i};
    }
    qsort(intervals, count, sizeof *intervals, by_start);
    sim_time times[MEASURES] = {0};
    measure(run, intervals, MAX_DEVICES, times);
    run->result->total.time = times[EITHER];
    run->result->total.copy_time = times[HOST_COPIES];
    bool ok = add_devices(run, intervals);
    for (size_t i = 0; ok && i < count; i++)
        ok = add_spans(run, intervals[i].command);
    free(intervals);
    return ok;
}

static void add_cohorts(struct cluster_run *run)
{
    struct result *result = run->result;
    double instructions = 0, skipped = 0, doubt = 0;
    for (const struct cohort *cohort = run->cohorts; cohort < run->cohorts + run->cohort_count;
         cohort++) {
        struct stats busy = {0};
        if (cohort->gpu)
            gpu_take_times(cohort->gpu, &busy);
        busy.time = (sim_time)((double)busy.time * cohort->slowdown);
        busy.launch_time = (sim_time)((double)busy.launch_time * cohort->slowdown);
        busy.energy[COMPONENT_static] *= cohort->slowdown;
        figures_add_rest(result, &busy, (uint32_t)cohort->devices.count);
        instructions += cohort->instructions;
        skipped += cohort->skipped;
        doubt = fmax(doubt, cohort->doubt);
        if (cohort->overlaps && cohort->skipped > 0)
            snprintf(result->note, sizeof result->note,
                     "Sampled kernels met only the communication of their samples");
    }
    if (skipped > 0)
        result->sampled = (struct sampled){true, fmax(1 - ratio(skipped, instructions), 0),
                                           ratio(doubt, (double)result->total.time)};
}

bool figures_of_round(struct cluster_run *run, struct error *err)
{
    struct result *result = run->result;
    struct cluster_stats *cluster = &result->cluster;
    for (uint32_t device = 0, last_node = UINT32_MAX; device < run->device_count; device++) {
        if (!run->devices[device].cohort)
            continue;
        cluster->nodes += device / run->config->node_gpus != last_node;
        last_node = device / run->config->node_gpus;
        cluster->counted_gpus = ++cluster->gpus;
        figures_add_hbm(result, fabric_demand(run->fabric, device).hbm_bytes);
    }
    cluster->link_joules = fabric_joules(run->fabric);
    for (size_t i = 0; !result->kernels.count && i < run->order.count; i++)
        if (run->order.commands[i].kind == COMMAND_COPY_PEER)
            result->total.useful.bytes += (double)run->order.commands[i].bytes;
    result->total.useful.bytes += result->kernels.count ? 0 : cluster->collectives.bytes;
    bool ok = add_times(run);
    for (enum link_kind kind = 0; ok && kind < LINK_KINDS; kind++)
        ok = add_links(run, kind, false) && add_links(run, kind, true);
    add_cohorts(run);
    return ok || fail_memory(err);
}
