/* Sorts a trace's devices into cohorts, and keeps each cohort's GPU in step with the run. */
#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/table.h"
#include "run/capture_choice.h"
#include "run/cluster_state.h"

enum { MAX_SIMULATED_GPUS = 128 };

/* While kernels run, communication gets at most this share of a GPU's SMs and of its HBM. */
#define MOST_SHARE 0.5

static bool runs_on_gpu(const struct command *command)
{
    return command->kind == COMMAND_KERNEL || command->kind == COMMAND_COPY_IN ||
           command->kind == COMMAND_COPY_OUT;
}

static sim_time run_time(const struct cohort *cohort, sim_time own)
{
    const sim_time since = own - cohort->origin;
    return cohort->slowdown == 1 ? since
                                 : (sim_time)fmin((double)since * cohort->slowdown, (double)NEVER);
}

static sim_time own_time(const struct cohort *cohort, sim_time time)
{
    return cohort->origin +
           (cohort->slowdown == 1 ? time : (sim_time)((double)time / cohort->slowdown));
}

static bool kernel_done(void *context, const struct kernel_stats *stats,
                        const struct kernel *kernel, const struct op_stats *op_stats,
                        struct error *err)
{
    struct cohort *cohort = context;
    struct cluster_run *run = cohort->run;
    if (!run->measuring)
        return true;
    cohort->instructions += (double)stats->stats.ops.states[STATE_selected];
    cohort->skipped += stats->skipped.instructions;
    cohort->doubt += stats->skipped.doubt * cohort->slowdown;
    struct kernel_stats each = *stats;
    each.start = run_time(cohort, stats->start);
    each.stats.time = run_time(cohort, cohort->origin + stats->stats.time);
    each.stats.launch_time = run_time(cohort, cohort->origin + stats->stats.launch_time);
    each.stats.energy[COMPONENT_static] *= cohort->slowdown;
    const uint32_t position = run->commands[cohort->submitted.items[stats->command]].position;
    for (size_t i = 0; i < cohort->devices.count; i++) {
        each.device = cohort->devices.items[i];
        each.command = run->devices[each.device].commands.items[position];
        if (!(run->commands[each.command].name =
                  launch_rows_add(run->rows, run->result, &each, kernel, op_stats, err)))
            return false;
    }
    return true;
}

/* The rows of the cohort's devices have just been added, and the capture is as true of each. */
static void captured(void *context, struct capture *capture)
{
    const struct cohort *cohort = context;
    struct result *result = cohort->run->result;
    const bool has_rows = cohort->run->measuring && launch_rows_gave_own(cohort->run->rows);
    for (size_t left = has_rows ? cohort->devices.count : 0; left; left--)
        capture_offer(result, cohort->run->capture,
                      &result->kernels.items[result->kernels.count - left].kernel, capture);
}

static void command_done(void *context, uint64_t number, sim_time start, sim_time end)
{
    struct cohort *cohort = context;
    struct cluster_run *run = cohort->run;
    const uint32_t position = run->commands[cohort->submitted.items[number]].position;
    for (size_t i = 0; i < cohort->devices.count; i++) {
        const uint32_t command = run->devices[cohort->devices.items[i]].commands.items[position];
        run->commands[command].start = run_time(cohort, start);
        run->commands[command].end = run_time(cohort, end);
        run->out_of_memory |= !array_push(&run->ending, command);
        const struct command *done = &run->trace->commands.items[command];
        if (run->measuring && done->kind != COMMAND_KERNEL)
            run->out_of_memory |=
                !result_add_copy(run->result, done, run_time(cohort, start), run_time(cohort, end));
    }
    cohort->unfinished--;
}

static uint64_t mixed(uint64_t hash, uint64_t value)
{
    return hash_u64(hash_u64(hash) + value);
}

/*
 * Equal for devices that must keep time with each other. A collective ends at one moment for all
 * its ranks, but a peer copy sets both its ends apart from the rest.
 */
static void sign_devices(const struct cluster_run *run, uint64_t *signatures)
{
    const struct command *commands = run->trace->commands.items;
    for (size_t i = 0; i < run->trace->commands.count; i++) {
        const struct command *c = &commands[i];
        const bool is_own_wait = c->kind == COMMAND_WAIT && commands[c->target].device == c->device;
        const uint64_t fields[] = {c->kind,
                                   c->stream,
                                   c->group,
                                   c->bytes,
                                   is_own_wait,
                                   is_own_wait ? run->commands[c->target].position : c->target,
                                   runs_on_gpu(c) ? c->address : 0,
                                   c->kind == COMMAND_COPY_PEER ? i : 0};
        for (size_t field = 0; field < COUNT_OF(fields); field++)
            signatures[c->device] = mixed(signatures[c->device], fields[field]) | 1;
        if (c->kind == COMMAND_COPY_PEER)
            signatures[c->peer] = mixed(signatures[c->peer], i) | 1;
    }
}

static bool form_cohorts(struct cluster_run *run, const uint64_t *signatures)
{
    struct table known = {0};
    bool ok = true;
    for (uint32_t device = 0; ok && device < run->device_count; device++) {
        if (!signatures[device])
            continue;
        struct device_state *state = &run->devices[device];
        const double slowdown = cluster_slowdown(run->config, device);
        /* The length stays apart from the hash, so that no collision can mix up positions. */
        const uint64_t key =
            mixed(signatures[device], slowdown != 1) / (UINT64_C(2) * MAX_COMMANDS);
        uint64_t *number = table_put(&known, key * 2 * MAX_COMMANDS + state->commands.count);
        if (number && !*number) {
            run->cohorts[run->cohort_count++] = (struct cohort){.run = run, .slowdown = slowdown};
            *number = run->cohort_count;
        }
        state->cohort = number ? &run->cohorts[*number - 1] : NULL;
        ok = state->cohort && array_push(&state->cohort->devices, device);
    }
    table_free(&known);
    return ok;
}

static bool has_gpu_work(const struct cohort *cohort)
{
    const struct device_state *leader = &cohort->run->devices[cohort->devices.items[0]];
    for (size_t i = 0; i < leader->commands.count; i++)
        if (runs_on_gpu(&cohort->run->trace->commands.items[leader->commands.items[i]]))
            return true;
    return false;
}

/* On one stream, a device's kernels and its communication take turns. */
static void find_overlaps(struct cluster_run *run)
{
    const struct command *commands = run->trace->commands.items;
    for (size_t i = 0; i < run->trace->commands.count; i++) {
        const struct device_state *device = &run->devices[commands[i].device];
        device->cohort->overlaps |=
            commands[i].stream != commands[device->commands.items[0]].stream;
        if (commands[i].kind == COMMAND_COPY_PEER)
            run->devices[commands[i].peer].cohort->overlaps = true;
    }
}

static bool create_gpu(struct cohort *cohort, const struct engine_options *options,
                       struct error *err)
{
    const struct gpu_hooks hooks = {{trace_load_kernel, cohort->run->trace},
                                    kernel_done,
                                    cohort,
                                    .command_done = command_done,
                                    .captured = captured};
    return (cohort->gpu = gpu_create(cohort->run->config, options, &hooks, err)) != NULL;
}

static bool create_gpus(struct cluster_run *run, const struct engine_options *options,
                        struct error *err)
{
    unsigned count = 0;
    for (uint32_t i = 0; i < run->cohort_count; i++)
        count += has_gpu_work(&run->cohorts[i]);
    if (count > MAX_SIMULATED_GPUS)
        return fail(err, "%u devices run kernels that differ; at most %d can be simulated", count,
                    MAX_SIMULATED_GPUS);
    for (struct cohort *cohort = run->cohorts; cohort < run->cohorts + run->cohort_count;
         cohort++) {
        /* A sample would see the communication of its own moment, and take it for the whole. */
        struct engine_options own = *options;
        if (cohort->overlaps && own.sampling != SAMPLE_ALWAYS)
            own.sampling = SAMPLE_NEVER;
        if (count > 1)
            own.threads = 1; /* one GPU's threads would spin while another ran */
        if (has_gpu_work(cohort) && !create_gpu(cohort, &own, err))
            return false;
    }
    return true;
}

bool cohorts_create(struct cluster_run *run, const struct engine_options *options,
                    struct error *err)
{
    const size_t count = run->trace->commands.count;
    uint64_t *signatures = calloc(run->device_count, sizeof *signatures);
    run->devices = calloc(run->device_count, sizeof *run->devices);
    run->cohorts = calloc(run->device_count, sizeof *run->cohorts);
    run->commands = calloc(count, sizeof *run->commands);
    bool ok = signatures && run->devices && run->cohorts && run->commands;
    for (uint32_t i = 0; ok && i < count; i++) {
        struct device_state *device = &run->devices[run->trace->commands.items[i].device];
        run->commands[i].position = (uint32_t)device->commands.count;
        ok = array_push(&device->commands, i);
    }
    if (ok)
        sign_devices(run, signatures);
    ok = ok && form_cohorts(run, signatures);
    free(signatures);
    if (!ok)
        return fail_memory(err);
    find_overlaps(run);
    return create_gpus(run, options, err);
}

/* Nothing is known of a program's later commands, so each device is a cohort of its own. */
static struct cohort *own_cohort(struct cluster_run *run, uint32_t device)
{
    struct device_state *state = &run->devices[device];
    if (state->cohort)
        return state->cohort;
    state->cohort = &run->cohorts[run->cohort_count++];
    *state->cohort = (struct cohort){.run = run, .slowdown = cluster_slowdown(run->config, device)};
    return array_push(&state->cohort->devices, device) ? state->cohort : NULL;
}

bool cohorts_add_command(struct cluster_run *run, uint32_t number, struct error *err)
{
    const struct command *command = &run->trace->commands.items[number];
    struct device_state *device = &run->devices[command->device];
    if (number >= run->command_capacity &&
        !array_grow(&run->commands, &run->command_capacity, number + 1, sizeof *run->commands))
        return fail_memory(err);
    run->commands[number] = (struct command_state){.position = (uint32_t)device->commands.count};
    if (command->kind == COMMAND_HOST_WAIT)
        return true;
    struct cohort *cohort = own_cohort(run, command->device);
    struct cohort *other =
        command->kind == COMMAND_COPY_PEER ? own_cohort(run, command->peer) : cohort;
    if (!cohort || !other || !array_push(&device->commands, number))
        return fail_memory(err);
    if (other != cohort)
        cohort->overlaps = other->overlaps = true;
    if (cohort->gpu || !runs_on_gpu(command))
        return true;
    return run->cohort_count <= MAX_SIMULATED_GPUS
               ? create_gpu(cohort, &run->options, err)
               : fail(err, "at most %d devices can run a program's kernels", MAX_SIMULATED_GPUS);
}

void cohorts_free(struct cluster_run *run)
{
    for (uint32_t i = 0; i < run->cohort_count; i++) {
        gpu_destroy(run->cohorts[i].gpu);
        free(run->cohorts[i].devices.items);
        free(run->cohorts[i].submitted.items);
    }
    for (uint32_t i = 0; run->devices && i < run->device_count; i++)
        free(run->devices[i].commands.items);
    free(run->devices);
    free(run->cohorts);
    free(run->commands);
}

bool cohort_advance(struct cohort *cohort, sim_time until, struct error *err)
{
    if (until > cohort->time && !gpu_advance(cohort->gpu, own_time(cohort, until), err))
        return fail_at(err, "device %u", cohort->devices.items[0]);
    cohort->time = max_u64(max_u64(cohort->time, until), run_time(cohort, gpu_now(cohort->gpu)));
    return !cohort->run->out_of_memory || fail_memory(err);
}

/* Those that follow it at once in its stream go too, so that the GPU starts them on the dot. */
bool cohort_submit(struct cohort *cohort, uint32_t command, struct error *err)
{
    struct cluster_run *run = cohort->run;
    const struct command *commands = run->trace->commands.items;
    if (commands[command].device != cohort->devices.items[0] || run->commands[command].is_submitted)
        return true;
    bool ok = cohort_advance(cohort, run->now, err);
    for (; ok && command != NO_COMMAND && runs_on_gpu(&commands[command]);
         command = run->order.places[command].after) {
        struct command own = commands[command];
        own.device = 0;
        run->commands[command].is_submitted = true;
        cohort->unfinished++;
        ok = (array_push(&cohort->submitted, command) || fail_memory(err)) &&
             gpu_submit(cohort->gpu, &own, err);
    }
    return ok && cohort_share(cohort, err);
}

bool cohort_share(struct cohort *cohort, struct error *err)
{
    const struct cluster_run *run = cohort->run;
    if (!cohort->gpu || !cohort->overlaps)
        return true;
    const double bandwidth = run->config->hbm_bandwidth;
    const double allowed = cohort->unfinished ? MOST_SHARE * bandwidth : bandwidth;
    double rate = 0;
    for (size_t i = 0; i < cohort->devices.count; i++) {
        rate += fabric_demand(run->fabric, cohort->devices.items[i]).hbm_rate;
        fabric_limit(run->fabric, cohort->devices.items[i], allowed, 1);
    }
    if (!cohort_advance(cohort, run->now, err))
        return false;
    gpu_share_hbm(cohort->gpu, fmin(rate / (double)cohort->devices.count / bandwidth, MOST_SHARE));
    gpu_hold_sms(cohort->gpu, (unsigned)fmin(cohort->held_sms, MOST_SHARE * run->config->sm_count));
    return true;
}
