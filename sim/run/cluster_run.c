/* Starts each command when its turn comes, and advances the GPUs and the fabric together. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/units.h"
#include "cluster/seating.h"
#include "run/cluster_state.h"
#include "run/perform.h"

enum { MAX_RUN_DEVICES = 4096 };

/* A GPU that has kernels runs this far ahead of the rest, so it may hear of them this late. */
#define STEP (50 * FS_PER_NS)

uint32_t cluster_count_devices(const struct trace *trace)
{
    uint64_t last = 0;
    for (size_t i = 0; i < trace->commands.count; i++) {
        const struct command *command = &trace->commands.items[i];
        last = max_u64(last, command->device);
        last = max_u64(last, command->kind == COMMAND_COPY_PEER ? command->peer : 0);
    }
    return (uint32_t)last + 1;
}

/* straggler.rank counts the devices that the trace uses. Gives that one's number, or one unused. */
static uint32_t straggler_device(const struct trace *trace, uint32_t rank)
{
    bool used[MAX_RUN_DEVICES] = {0};
    for (size_t i = 0; i < trace->commands.count; i++) {
        const struct command *command = &trace->commands.items[i];
        used[command->device] = true;
        if (command->kind == COMMAND_COPY_PEER)
            used[command->peer] = true;
    }
    uint32_t device = 0;
    for (uint32_t passed = 0; device < MAX_RUN_DEVICES; device++)
        if (used[device] && passed++ == rank)
            break;
    return device;
}

static struct order order_of(const struct trace *trace)
{
    return (struct order){trace->commands.items, trace->commands.count,
                          .communicators = &trace->communicators};
}

static bool admit_transfers(const struct trace *trace, const struct config *config,
                            struct error *err)
{
    for (size_t i = 0; i < trace->communicators.count; i++)
        if (trace->communicators.items[i].algorithm >= ALGO_COUNT)
            return fail(err, "a collective's algorithm needs a newer gpusim");
    for (size_t i = 0; i < trace->commands.count; i++) {
        const struct command *command = &trace->commands.items[i];
        if (command->kind == COMMAND_COPY_PEER && command->peer == command->device)
            return fail(err, "command %zu is a peer copy from device %u to itself", i,
                        command->device);
        if (command->bytes > config->hbm_capacity)
            return fail(err, "a %s of %s does not fit: hbm.capacity is %s on %s",
                        command_kind_name(command->kind),
                        quantity_rounded((double)command->bytes, DIM_BYTES).text,
                        config->settings[PARAM_hbm_capacity].text, config->name);
    }
    return true;
}

bool cluster_admit(const struct trace *trace, const struct config *config, struct error *err)
{
    const uint32_t devices = cluster_count_devices(trace);
    struct order order = order_of(trace);
    struct group group;
    bool ok = cluster_check(config, devices, err) && admit_transfers(trace, config, err) &&
              order_start(&order, err) && order_rehearse(&order, NULL, err);
    order_free(&order);
    return ok &&
           (devices <= MAX_RUN_DEVICES || collectives_are_alone(trace, config, &group) ||
            fail(err,
                 "a trace can use devices 0 to %d, unless it is only collectives of GPUs that "
                 "fill nodes in order or evenly",
                 MAX_RUN_DEVICES - 1));
}

static const struct command *command_at(const struct cluster_run *run, uint32_t number)
{
    return &run->trace->commands.items[number];
}

static struct cohort *cohort_of(const struct cluster_run *run, uint32_t number)
{
    return run->devices[command_at(run, number)->device].cohort;
}

static struct collective_method *method_of(const struct cluster_run *run, uint32_t number)
{
    return &run->methods[run->order.places[number].meeting];
}

static bool leads(const struct cluster_run *run, uint32_t number)
{
    return cohort_of(run, number)->devices.items[0] == command_at(run, number)->device;
}

/* For when a transfer has started or ended. */
static bool share_again(struct cluster_run *run, uint32_t number, struct error *err)
{
    const struct command *command = command_at(run, number);
    if (command->kind == COMMAND_COPY_PEER)
        return cohort_share(cohort_of(run, number), err) &&
               cohort_share(run->devices[command->peer].cohort, err);
    const struct meeting *meeting = order_meeting(&run->order, number);
    bool ok = true;
    for (uint32_t rank = 0; ok && rank < meeting->communicator->count; rank++)
        ok = !leads(run, meeting->commands[rank]) ||
             cohort_share(cohort_of(run, meeting->commands[rank]), err);
    return ok;
}

/* A rank's channels take their SMs as blocks leave them, and keep them while the others come. */
static bool arrive(struct cluster_run *run, uint32_t number, struct error *err)
{
    const struct communicator *group = order_meeting(&run->order, number)->communicator;
    const struct collective_call call = call_of(run->trace, command_at(run, number));
    struct collective_method *method = method_of(run, number);
    if (!method->channels &&
        !cluster_method(run->config, &call, group->devices, group->count, method, err))
        return false;
    if (!array_push(&run->arriving, number))
        return fail_memory(err);
    if (!leads(run, number))
        return true;
    cohort_of(run, number)->held_sms += method->channels;
    return cohort_share(cohort_of(run, number), err);
}

static bool join(struct cluster_run *run, uint32_t number, struct error *err)
{
    if (!order_join(&run->order, number))
        return true;
    const struct meeting *meeting = order_meeting(&run->order, number);
    const struct communicator *group = meeting->communicator;
    const struct collective_call call = call_of(run->trace, command_at(run, number));
    for (uint32_t rank = 0; rank < group->count; rank++)
        run->commands[meeting->commands[rank]].start = run->now;
    return fabric_collective(run->fabric, &call, group->devices, group->count, run->now, number,
                             NULL, err) &&
           share_again(run, number, err);
}

static bool join_those_with_sms(struct cluster_run *run, struct error *err)
{
    size_t kept = 0;
    for (size_t i = 0; i < run->arriving.count; i++) {
        const uint32_t number = run->arriving.items[i];
        const struct gpu *gpu = cohort_of(run, number)->gpu;
        if (gpu && !gpu_held_sms_are_empty(gpu))
            run->arriving.items[kept++] = number;
        else if (!join(run, number, err))
            return false;
    }
    run->arriving.count = kept;
    return true;
}

static bool start_command(struct cluster_run *run, uint32_t number, struct error *err)
{
    const struct command *command = command_at(run, number);
    run->commands[number].turn = run->now;
    switch (command->kind) {
    case COMMAND_WAIT:
        run->commands[number].end = run->now;
        order_finish(&run->order, number);
        return true;
    case COMMAND_COLLECTIVE:
        return arrive(run, number, err);
    case COMMAND_COPY_PEER:
        run->commands[number].start = run->now;
        return fabric_copy(run->fabric, command->device, command->peer, command->bytes, run->now,
                           number, err) &&
               share_again(run, number, err);
    default:
        return cohort_submit(cohort_of(run, number), number, err);
    }
}

static bool end_transfer(struct cluster_run *run, uint32_t number, struct error *err)
{
    const struct command *command = command_at(run, number);
    const struct meeting *meeting =
        command->kind == COMMAND_COLLECTIVE ? order_meeting(&run->order, number) : NULL;
    const uint32_t ranks = meeting ? meeting->communicator->count : 1;
    for (uint32_t rank = 0; rank < ranks; rank++) {
        const uint32_t each = meeting ? meeting->commands[rank] : number;
        run->commands[each].end = run->now;
        order_finish(&run->order, each);
        if (meeting && leads(run, each))
            cohort_of(run, each)->held_sms -= method_of(run, each)->channels;
    }
    if (meeting && run->measuring)
        figures_add_collective(run->result, command, ranks, *method_of(run, number),
                               run->now - run->commands[number].start);
    return share_again(run, number, err);
}

static bool end_gpu_commands(struct cluster_run *run, struct error *err)
{
    size_t kept = 0;
    for (size_t i = 0; i < run->ending.count; i++) {
        const uint32_t number = run->ending.items[i];
        if (run->commands[number].end > run->now) {
            run->ending.items[kept++] = number;
            continue;
        }
        order_finish(&run->order, number);
        if (leads(run, number) && !cohort_share(cohort_of(run, number), err))
            return false;
    }
    run->ending.count = kept;
    return true;
}

/* Gives the time up to which nothing more can come from any GPU. */
static bool advance_gpus(struct cluster_run *run, sim_time *until, struct error *err)
{
    *until = NEVER;
    for (struct cohort *cohort = run->cohorts; cohort < run->cohorts + run->cohort_count;
         cohort++) {
        if (cohort->unfinished && cohort->time <= run->now && gpu_can_go_on(cohort->gpu) &&
            !cohort_advance(cohort, run->now + STEP, err))
            return false;
        if (cohort->unfinished && cohort->time > run->now)
            *until = min_u64(*until, cohort->time);
    }
    for (size_t i = 0; i < run->ending.count; i++)
        *until = min_u64(*until, max_u64(run->commands[run->ending.items[i]].end, run->now));
    return true;
}

static bool explain_stall(struct cluster_run *run, struct error *err)
{
    for (struct cohort *cohort = run->cohorts; cohort < run->cohorts + run->cohort_count;
         cohort++) {
        if (!cohort->unfinished || gpu_finish(cohort->gpu, err))
            continue;
        if (cohort->held_sms)
            error_append(err, "\n  and a collective holds some of its SMs");
        return fail_at(err, "device %u", cohort->devices.items[0]);
    }
    return order_check_finished(&run->order, err);
}

/* Until that command is done, or all are if it is NO_COMMAND. */
static bool simulate(struct cluster_run *run, uint32_t awaited, struct error *err)
{
    for (;;) {
        sim_time until;
        struct fabric_stop stop;
        for (uint32_t number; order_next(&run->order, &number);)
            if (!start_command(run, number, err))
                return false;
        if (awaited != NO_COMMAND && run->order.places[awaited].is_done)
            return true;
        if (!join_those_with_sms(run, err) || !advance_gpus(run, &until, err) ||
            !fabric_advance(run->fabric, until, &stop, err))
            return false;
        if (!stop.ended && until == NEVER)
            return explain_stall(run, err);
        run->now = stop.ended ? stop.time : until;
        if (!is_within_time_limit((double)run->now, err))
            return false;
        const double left = (double)run->order.unfinished / (double)run->order.count;
        if ((stop.ended && !end_transfer(run, (uint32_t)stop.tag, err)) ||
            !end_gpu_commands(run, err) ||
            !progress_report(run->progress, "simulating", 1 - left, err))
            return false;
    }
}

static bool run_round(struct cluster_run *run, struct error *err)
{
    run->now = 0;
    run->order = order_of(run->trace);
    for (size_t i = 0; i < run->order.count; i++)
        run->commands[i] = (struct command_state){.position = run->commands[i].position};
    for (struct cohort *cohort = run->cohorts; cohort < run->cohorts + run->cohort_count;
         cohort++) {
        cohort->time = 0;
        cohort->origin = cohort->gpu ? gpu_now(cohort->gpu) : 0;
        if (cohort->gpu)
            gpu_take_times(cohort->gpu, &(struct stats){0});
    }
    bool ok = order_start(&run->order, err);
    run->methods = calloc(run->order.meetings.count + 1, sizeof *run->methods);
    run->fabric = ok ? fabric_create(run->config, run->device_count, err) : NULL;
    ok = run->fabric && (run->methods || fail_memory(err)) && simulate(run, NO_COMMAND, err) &&
         (!run->measuring || figures_of_round(run, err));
    fabric_destroy(run->fabric);
    free(run->methods);
    order_free(&run->order);
    return ok;
}

/* One GPU beyond a full node can make a collective many times slower, which surprises. */
static bool note_lopsided_groups(const struct trace *trace, struct result *result,
                                 struct error *err)
{
    const struct collective_call any = {.collective = COLLECTIVE_SEND_RECV};
    bool ok = true;
    for (size_t i = 0; ok && i < trace->communicators.count; i++) {
        const struct communicator *ranks = &trace->communicators.items[i];
        struct seating seating;
        ok = seating_plan(&seating, result->config, &any, ranks->devices, ranks->count, err);
        const struct shape shape = seating.schedule.shape;
        if (ok && 2 * shape.fewest < shape.local)
            snprintf(result->note, sizeof result->note,
                     "A node with only %u of a group's GPUs limits it to as many adapters",
                     shape.fewest);
        seating_free(&seating);
    }
    return ok;
}

static void free_parts(struct cluster_run *run)
{
    cohorts_free(run);
    free(run->arriving.items);
    free(run->ending.items);
}

bool run_cluster(struct trace *trace, const struct engine_options *options,
                 const struct progress *progress, struct result *result, struct error *err)
{
    struct group group;
    result->sampled = (struct sampled){.share = 1};
    for (unsigned i = 0; i < trace->plan_count; i++)
        result->cluster.memory_bytes =
            fmax(result->cluster.memory_bytes, plan_memory(&trace->plans[i].plan));
    if (!note_lopsided_groups(trace, result, err))
        return false;
    if (collectives_are_alone(trace, result->config, &group))
        return collectives_run(trace, &group, result, err);
    struct config config = *result->config;
    config.straggler_rank = straggler_device(trace, config.straggler_rank);
    struct cluster_run run = {
        trace,  &config,          progress,
        result, options->capture, .device_count = cluster_count_devices(trace)};
    bool ok = cohorts_create(&run, options, err), has_caches = false;
    for (uint32_t i = 0; ok && i < run.cohort_count; i++)
        has_caches |= run.cohorts[i].gpu != NULL;
    for (uint32_t left = has_caches ? run.config->run_warmup + 1 : 1; ok && left; left--) {
        run.measuring = left == 1;
        ok = run_round(&run, err);
    }
    free_parts(&run);
    return ok;
}

struct cluster_run *cluster_open(struct trace *trace, uint32_t devices,
                                 const struct engine_options *options,
                                 const struct progress *progress, struct launch_rows *rows,
                                 struct result *result, struct error *err)
{
    struct cluster_run *run = malloc(sizeof *run);
    if (!run && !fail_memory(err))
        return NULL;
    *run = (struct cluster_run){trace,        result->config,      progress,
                                result,       options->capture,    .measuring = true,
                                .rows = rows, .options = *options, .device_count = devices};
    run->options.threads = 1; /* one GPU's threads would spin while another ran */
    run->devices = calloc(devices, sizeof *run->devices);
    run->cohorts = calloc(devices, sizeof *run->cohorts);
    result->sampled = (struct sampled){.share = 1};
    if (((run->devices && run->cohorts) || fail_memory(err)) &&
        cluster_check(run->config, devices, err) &&
        (run->fabric = fabric_create(run->config, devices, err)))
        return run;
    cluster_close(run);
    return NULL;
}

void cluster_close(struct cluster_run *run)
{
    if (!run)
        return;
    fabric_destroy(run->fabric);
    order_free(&run->order);
    free_parts(run);
    free(run);
}

bool cluster_submit(struct cluster_run *run, struct error *err)
{
    const uint32_t number = (uint32_t)run->order.count;
    const struct command *command = command_at(run, number);
    if (!cohorts_add_command(run, number, err) ||
        !order_extend(&run->order, run->trace->commands.items, number + 1, err))
        return false;
    if (command->kind != COMMAND_HOST_WAIT)
        return true;
    const bool ok = simulate(run, (uint32_t)command->target, err);
    run->commands[number].end = run->now;
    return ok;
}

sim_time cluster_end_of(const struct cluster_run *run, uint64_t command)
{
    return run->commands[command].end;
}

bool cluster_finish(struct cluster_run *run, struct error *err)
{
    run->order.commands = run->trace->commands.items;
    return simulate(run, NO_COMMAND, err) && figures_of_round(run, err);
}
