/* The GPU's command processor: starts and ends jobs between windows, at their exact times. */
#include "gpu/gpu.h"

#include <inttypes.h>
#include <math.h>

#include "gpu/dispatch.h"
#include "gpu/governor.h"
#include "gpu/sampling/sampler.h"
#include "gpu/streams.h"
#include "gpu/units.h"
#include "gpu/watch.h"
#include "gpu/windows.h"

#define TIME_LIMIT_SECONDS 3600

struct gpu {
    struct chip chip;
    struct windows windows;
    struct dispatcher dispatcher;
    struct governor governor;
    struct sampler sampler;
    struct streams streams;
    struct inbox notices; /* of blocks and copies that are done */
    struct engine_options options;
    struct gpu_hooks hooks;

    sim_time now, skipped; /* the units know nothing of the time that sampling skips */
    bool has_new_commands;
    uint64_t copying;   /* a bit for each kind of copy that is under way */
    uint64_t awaited;   /* 1 + the command that the host waits for, or 0 */
    sim_time until;     /* when the present call stops simulating */
    unsigned kernels;   /* under way */
    unsigned job_slots; /* that have ever been used */
    uint64_t serials, instructions;
    double instructions_skipped;

    /* Kernels overlap, so a run's time is what their intervals cover. */
    struct cover under_way, under_way_cycles, running, copies;
    struct stats times;
    sim_time running_time;
};

bool gpu_check_config(const struct config *config, struct error *err)
{
    struct chip *chip = calloc(1, sizeof *chip);
    bool ok = chip ? chip_init(chip, config, err) : fail_memory(err);
    free(chip);
    return ok;
}

struct gpu *gpu_create(const struct config *config, const struct engine_options *options,
                       const struct gpu_hooks *hooks, struct error *err)
{
    struct gpu *gpu = calloc(1, sizeof *gpu);
    if (!gpu) {
        (void)fail_memory(err);
        return NULL;
    }
    gpu->options = *options;
    gpu->hooks = *hooks;
    governor_init(&gpu->governor, config);
    gpu->sampler = (struct sampler){
        .mode = options->sampling,
        .chip = &gpu->chip,
        .windows = &gpu->windows,
        .dispatcher = &gpu->dispatcher,
        .job_slots = &gpu->job_slots,
        .repeats = {.takes_any = options->sampling != SAMPLE_NEVER && options->skips_any_repeat},
        .due = NEVER};
    if (chip_init(&gpu->chip, config, err) &&
        (dispatcher_init(&gpu->dispatcher, &gpu->chip) || fail_memory(err)) &&
        windows_init(&gpu->windows, &gpu->chip, (unsigned)max_u64(options->threads, 1), err)) {
        gpu->windows.visit_all = gpu->chip.every_cycle = options->every_cycle;
        return gpu;
    }
    gpu_destroy(gpu);
    return NULL;
}

static void free_job(struct gpu *gpu, unsigned slot)
{
    for (unsigned i = 0; i < gpu->windows.threads; i++) {
        free(gpu->windows.workers[i].tallies[slot]);
        gpu->windows.workers[i].tallies[slot] = NULL;
    }
    job_clear(&gpu->chip.jobs[slot]);
}

void gpu_destroy(struct gpu *gpu)
{
    if (!gpu)
        return;
    for (unsigned slot = 0; slot < gpu->job_slots; slot++)
        free_job(gpu, slot);
    sampler_free(&gpu->sampler);
    windows_free(&gpu->windows);
    dispatcher_free(&gpu->dispatcher);
    streams_free(&gpu->streams);
    free(gpu->notices.items);
    free(gpu);
}

static bool load_kernel(const struct config *config, const struct kernel_loader *loader,
                        struct job *job, struct error *err)
{
    struct kernel *kernel = loader->load(loader->context, job->command.target, err);
    return kernel && job_prepare_kernel(job, config, kernel, err);
}

static bool check_kind(const struct config *config, const struct command *command,
                       struct error *err)
{
    if (command->device || command->kind == COMMAND_COPY_PEER ||
        command->kind == COMMAND_COLLECTIVE)
        return fail(err, "the trace uses several devices, but %s is one GPU", config->name);
    if (command->bytes > config->hbm_capacity)
        return fail(err, "a host copy of %" PRIu64 " bytes does not fit: hbm.capacity is %s",
                    command->bytes, config->settings[PARAM_hbm_capacity].text);
    return (double)command->bytes / copy_rate(config) < TIME_LIMIT_SECONDS / 4.0 ||
           fail(err, "a host copy of %" PRIu64 " bytes would take over 15 minutes", command->bytes);
}

bool gpu_check_command(const struct config *config, const struct kernel_loader *loader,
                       const struct command *command, struct error *err)
{
    struct job job = {.command = *command};
    bool ok = check_kind(config, command, err) &&
              (command->kind != COMMAND_KERNEL || load_kernel(config, loader, &job, err));
    job_clear(&job);
    return ok;
}

static bool start_job(struct gpu *gpu, uint64_t number, struct error *err)
{
    struct chip *chip = &gpu->chip;
    unsigned slot = 0;
    while (chip->jobs[slot].phase != JOB_FREE)
        slot++;
    gpu->job_slots = (unsigned)max_u64(gpu->job_slots, slot + 1);
    struct job *job = &chip->jobs[slot];
    *job = (struct job){.number = number,
                        .serial = ++gpu->serials,
                        .command = gpu->streams.commands.items[number].command,
                        .start = gpu->now,
                        .skipped_before = gpu->skipped,
                        .start_cycle = clock_cycle(&chip->sm_clock, gpu->now)};

    const bool is_alone = !streams_has_others(&gpu->streams, job->command.stream);
    if (job->command.kind == COMMAND_KERNEL) {
        if (!load_kernel(chip->config, &gpu->hooks.loader, job, err) ||
            !sampler_begin_kernel(&gpu->sampler, slot, is_alone, err))
            return false;
        if (gpu->options.capture && gpu->hooks.captured &&
            !(job->watch = watch_create(gpu->options.capture, chip->config)))
            return fail_memory(err);
        job->phase = JOB_LAUNCHING;
        job->due = gpu->now + chip->launch_cost;
        if (!gpu->kernels++)
            governor_rest(&gpu->governor, gpu->now);
        cover_begin(&gpu->under_way, gpu->now);
        cover_begin(&gpu->under_way_cycles, job->start_cycle);
    } else {
        struct message start = {
            .time = gpu->now, .source = chip->dispatcher, .kind = MSG_START, .job = (uint8_t)slot};
        const unsigned engine =
            chip->copy_engine + (job->command.kind == COMMAND_COPY_OUT ? 1U : 0);
        outbox_post(gpu->windows.posting, engine, LANE_REQUEST, &start);
        job->phase = JOB_RUNNING;
        job->parts = 1;
        gpu->copying |= bit(job->command.kind);
        cover_begin(&gpu->copies, gpu->now);
        if (!sampler_begin_copy(&gpu->sampler, slot, is_alone, err))
            return false;
    }
    for (unsigned i = 0; i < gpu->windows.threads; i++) {
        gpu->windows.workers[i].tallies[slot] = tally_create(job);
        if (!gpu->windows.workers[i].tallies[slot])
            return fail_memory(err);
    }
    return true;
}

/* A bit for each kind of command that there is no room for. */
static uint64_t full_kinds(const struct gpu *gpu)
{
    return gpu->copying |
           (gpu->kernels < gpu->chip.config->dispatch_max_kernels ? 0 : bit(COMMAND_KERNEL));
}

static bool start_jobs(struct gpu *gpu, struct error *err)
{
    gpu->has_new_commands = false;
    gpu->sampler.planned =
        fmax((double)gpu->instructions,
             gpu->serials ? gpu->sampler.planned
                          : (double)gpu->instructions * (1.0 + gpu->chip.config->run_warmup));
    for (uint64_t number; streams_start(&gpu->streams, full_kinds(gpu), gpu_now(gpu), &number);)
        if (!start_job(gpu, number, err))
            return false;
    /* The host hears of it a lookahead later, which no window under way can reach past. */
    if (gpu->awaited && gpu->streams.commands.items[gpu->awaited - 1].done) {
        gpu->awaited = 0;
        gpu->until = gpu->now + chip_lookahead(&gpu->chip);
    }
    return true;
}

static bool check_time(double time, struct error *err)
{
    return time <= TIME_LIMIT_SECONDS * FS_PER_SECOND ||
           fail(err, "the run is longer than the limit of one simulated hour");
}

static bool report_kernel(struct gpu *gpu, unsigned slot, struct error *err)
{
    const struct job *job = &gpu->chip.jobs[slot];
    uint64_t cycle = clock_cycle(&gpu->chip.sm_clock, gpu->now);
    gpu->times.time += cover_end(&gpu->under_way, gpu->now);
    gpu->times.cycles += cover_end(&gpu->under_way_cycles, cycle);
    gpu->running_time += cover_end(&gpu->running, gpu->now);

    governor_end_kernel(&gpu->governor, &gpu->chip, &gpu->windows, slot);
    if (!sampler_end_kernel(&gpu->sampler, slot, gpu->now, err))
        return false;
    struct tally *sum = gpu->windows.workers[0].tallies[slot];
    for (unsigned i = 1; i < gpu->windows.threads; i++)
        tally_add(job, sum, gpu->windows.workers[i].tallies[slot]);
    const struct skipped skipped = sampler_make_up(&gpu->sampler, slot, sum);
    if (!check_time((double)gpu_now(gpu) + skipped.time, err))
        return false;
    gpu->skipped += (sim_time)skipped.time;
    gpu->times.time += (sim_time)skipped.time;
    gpu->running_time += (sim_time)skipped.time;
    gpu->times.cycles += (uint64_t)skipped.cycles;
    gpu->instructions_skipped += skipped.instructions;

    struct kernel_stats stats = {
        .name = job->kernel->name,
        .stream = job->command.stream,
        .command = job->number,
        .start = job->start + job->skipped_before,
        .skipped = skipped,
        .launch = job->kernel->launch,
        .occupancy = job->occupancy,
        .stats = {.time = gpu->now - job->start + (sim_time)skipped.time,
                  .launch_time = gpu->chip.launch_cost,
                  .cycles = cycle - job->start_cycle + (uint64_t)skipped.cycles}};
    job_summarise(job, gpu->chip.config, sum, &stats.stats);
    power_account_kernel(gpu->chip.config, &stats.stats);
    return !gpu->hooks.kernel_done ||
           gpu->hooks.kernel_done(gpu->hooks.context, &stats, job->kernel, sum->ops, err);
}

static bool end_job(struct gpu *gpu, unsigned slot, struct error *err)
{
    const struct job *job = &gpu->chip.jobs[slot];
    if (job->kernel) {
        gpu->kernels--;
        if (!report_kernel(gpu, slot, err))
            return false;
        if (job->watch && !watch_finish(job->watch, job->kernel, job->start_cycle))
            return fail_memory(err);
        if (job->watch)
            gpu->hooks.captured(gpu->hooks.context, &job->watch->capture);
    } else {
        const sim_time skipped = sampler_end_copy(&gpu->sampler, slot, gpu->now);
        if (!check_time((double)gpu_now(gpu) + (double)skipped, err))
            return false;
        gpu->copying &= ~bit(job->command.kind);
        gpu->skipped += skipped;
        gpu->times.copy_time += cover_end(&gpu->copies, gpu->now) + skipped;
    }
    if (gpu->hooks.command_done)
        gpu->hooks.command_done(gpu->hooks.context, job->number, job->start + job->skipped_before,
                                gpu_now(gpu));
    streams_finish(&gpu->streams, job->number, gpu_now(gpu));
    free_job(gpu, slot);
    return start_jobs(gpu, err);
}

/* Word of the last write takes a turn-around to arrive, so the end is known a window ahead. */
static void check_drained(struct gpu *gpu, unsigned slot)
{
    struct job *job = &gpu->chip.jobs[slot];
    int64_t in_flight = 0;
    sim_time last_write = 0;
    for (unsigned i = 0; i < gpu->windows.threads; i++) {
        in_flight += gpu->windows.workers[i].tallies[slot]->writes_in_flight;
        last_write = max_u64(last_write, gpu->windows.workers[i].tallies[slot]->last_write);
    }
    if (in_flight)
        return;
    job->phase = JOB_ENDING;
    job->due = max_u64(gpu->now, last_write ? last_write + chip_turnaround(&gpu->chip) : 0);
}

static void check_parts(struct gpu *gpu, unsigned slot)
{
    struct job *job = &gpu->chip.jobs[slot];
    if (job->parts_done == job->parts) {
        job->phase = JOB_DRAINING;
        check_drained(gpu, slot);
    }
}

static void take_notice(struct gpu *gpu, const struct message *notice)
{
    struct job *job = &gpu->chip.jobs[notice->job];
    if (job->kernel)
        dispatcher_release(&gpu->dispatcher, job, notice->source, gpu->now);
    job->parts_done++;
    check_parts(gpu, notice->job);
}

static void end_launch(struct gpu *gpu, unsigned slot)
{
    gpu->chip.jobs[slot].phase = JOB_RUNNING;
    cover_begin(&gpu->running, gpu->now);
    sampler_wake(&gpu->sampler, gpu->now);
    if (gpu->chip.jobs[slot].parts)
        dispatcher_enqueue(&gpu->dispatcher, slot, gpu->now);
    check_parts(gpu, slot);
}

/* The job whose launch or end is due first; among equals, the one that started first. */
static sim_time next_job(const struct gpu *gpu, unsigned *chosen)
{
    const struct job *first = NULL;
    for (unsigned slot = 0; slot < gpu->job_slots; slot++) {
        const struct job *job = &gpu->chip.jobs[slot];
        if ((job->phase == JOB_LAUNCHING || job->phase == JOB_ENDING) &&
            (!first || job->due < first->due ||
             (job->due == first->due && job->serial < first->serial))) {
            first = job;
            *chosen = slot;
        }
    }
    return first ? first->due : NEVER;
}

static sim_time next_event(const struct gpu *gpu, unsigned *slot)
{
    return min_u64(next_job(gpu, slot),
                   min_u64(inbox_time(&gpu->notices), dispatcher_next(&gpu->dispatcher)));
}

static bool process_events(struct gpu *gpu, sim_time end, struct error *err)
{
    unsigned slot = 0;
    for (sim_time next; (next = next_event(gpu, &slot)) < end;) {
        gpu->now = next;
        bool ok = true;
        if (next == inbox_time(&gpu->notices))
            take_notice(gpu, inbox_pop(&gpu->notices));
        else if (next == dispatcher_next(&gpu->dispatcher))
            ok = dispatcher_step(&gpu->dispatcher, &gpu->chip, gpu->windows.workers,
                                 gpu->windows.posting, err);
        else if (gpu->chip.jobs[slot].phase == JOB_LAUNCHING)
            end_launch(gpu, slot);
        else
            ok = end_job(gpu, slot, err);
        if (!ok)
            return false;
    }
    return true;
}

static bool finish_window(struct gpu *gpu, struct error *err)
{
    const struct windows *windows = &gpu->windows;
    if (!inbox_collect(&gpu->notices, windows->posting, windows->threads, gpu->chip.dispatcher,
                       LANE_REQUEST))
        return fail_memory(err);
    for (unsigned slot = 0; slot < gpu->job_slots; slot++)
        if (gpu->chip.jobs[slot].phase == JOB_DRAINING)
            check_drained(gpu, slot);

    uint64_t begun = 0;
    for (unsigned i = 0; i < windows->threads; i++)
        begun += windows->workers[i].instructions;
    return progress_report(
        &gpu->hooks.progress, "simulating",
        ((double)begun + gpu->instructions_skipped) / ((double)gpu->instructions + 1), err);
}

static sim_time window_length(const struct gpu *gpu)
{
    const sim_time length = chip_lookahead(&gpu->chip);
    return gpu->options.window ? min_u64(length, gpu->options.window * gpu->chip.sm_clock.period)
                               : length;
}

/* Each window starts at the next thing that happens, so idle time costs nothing. */
static bool simulate(struct gpu *gpu, sim_time until, struct error *err)
{
    gpu->until = until;
    if (gpu->has_new_commands && !start_jobs(gpu, err))
        return false;
    for (;;) {
        unsigned slot;
        sim_time start = min_u64(next_event(gpu, &slot), windows_next(&gpu->windows));
        const sim_time next = min_u64(start, gpu->until);
        const sim_time governor_due = gpu->kernels ? gpu->governor.due : NEVER;
        if (next < NEVER && min_u64(governor_due, gpu->sampler.due) <= next) {
            if (governor_due <= gpu->sampler.due)
                governor_step(&gpu->governor, &gpu->chip, &gpu->windows);
            else if (!sampler_step(&gpu->sampler, err))
                return false;
            continue;
        }
        if (start >= gpu->until)
            return true;
        if (!gpu->kernels)
            governor_rest(&gpu->governor, start);
        if (!check_time((double)start, err))
            return false;
        sim_time end = min_u64(min_u64(start + window_length(gpu), gpu->until),
                               min_u64(gpu->governor.due, gpu->sampler.due));
        if (!process_events(gpu, end, err) || !windows_run(&gpu->windows, end, err) ||
            !finish_window(gpu, err))
            return false;
    }
}

bool gpu_advance(struct gpu *gpu, sim_time time, struct error *err)
{
    const sim_time until = max_u64(time, gpu->skipped) - gpu->skipped;
    if (!simulate(gpu, until, err))
        return false;
    gpu->now = max_u64(gpu->now, until);
    return true;
}

static bool fail_deadlock(const struct gpu *gpu, struct error *err)
{
    enum { WARPS_SHOWN = 8 };
    error_set(err, ST_DEADLOCK, "deadlock: no warp can go on");
    unsigned budget = WARPS_SHOWN, stuck = 0;
    for (unsigned sm = 0; sm < gpu->chip.config->sm_count; sm++)
        stuck += sm_describe_waits(gpu->windows.units[sm], &budget, err);
    if (stuck > WARPS_SHOWN)
        error_append(err, "\n  and %u more warps", stuck - WARPS_SHOWN);
    return false;
}

bool gpu_finish(struct gpu *gpu, struct error *err)
{
    return simulate(gpu, NEVER, err) && (!gpu->streams.unfinished || fail_deadlock(gpu, err));
}

static bool wait_on_host(struct gpu *gpu, uint64_t target, struct error *err)
{
    struct queued *commands = gpu->streams.commands.items;
    if (!commands[target].done) {
        gpu->awaited = target + 1;
        if (!simulate(gpu, NEVER, err))
            return false;
        if (gpu->awaited)
            return fail_deadlock(gpu, err);
        gpu->now = gpu->until;
    }
    commands[gpu->streams.commands.count - 1].end = gpu_now(gpu);
    return true;
}

bool gpu_submit(struct gpu *gpu, const struct command *command, struct error *err)
{
    gpu->has_new_commands = true;
    gpu->instructions += command->instructions;
    return check_kind(gpu->chip.config, command, err) && streams_add(&gpu->streams, command, err) &&
           (command->kind != COMMAND_HOST_WAIT || wait_on_host(gpu, command->target, err));
}

sim_time gpu_end_of(const struct gpu *gpu, uint64_t command)
{
    return gpu->streams.commands.items[command].end;
}

bool gpu_has_skipped(const struct gpu *gpu)
{
    return gpu->skipped > 0;
}

sim_time gpu_now(const struct gpu *gpu)
{
    return gpu->now + gpu->skipped;
}

bool gpu_can_go_on(const struct gpu *gpu)
{
    unsigned slot;
    return gpu->has_new_commands ||
           min_u64(next_event(gpu, &slot), windows_next(&gpu->windows)) < NEVER;
}

void gpu_hold_sms(struct gpu *gpu, unsigned count)
{
    dispatcher_hold(&gpu->dispatcher, count, gpu->now);
}

bool gpu_held_sms_are_empty(const struct gpu *gpu)
{
    for (unsigned sm = 0; gpu->dispatcher.held && sm < gpu->chip.config->sm_count; sm++)
        if (gpu->dispatcher.loads[sm].is_held && gpu->dispatcher.loads[sm].blocks)
            return false;
    return true;
}

void gpu_share_hbm(struct gpu *gpu, double share)
{
    const struct config *config = gpu->chip.config;
    gpu->chip.dram.burst =
        time_for(SECTOR_BYTES, (1 - share) * config->hbm_bandwidth / config->hbm_channels);
}

bool gpu_may_sample(const struct gpu *gpu)
{
    return sampler_may_skip(&gpu->sampler);
}

void gpu_set_sm_clock(struct gpu *gpu, double hertz)
{
    gpu->governor.ceiling = gpu->governor.hertz = hertz;
    clock_set_rate(&gpu->chip.sm_clock, gpu->now, hertz);
    windows_wake_all(&gpu->windows, gpu->now);
}

void gpu_take_times(struct gpu *gpu, struct stats *stats)
{
    stats->time = gpu->times.time;
    stats->launch_time = gpu->times.time - gpu->running_time;
    stats->copy_time = gpu->times.copy_time;
    stats->cycles = gpu->times.cycles;
    power_account_static(gpu->chip.config, stats);
    gpu->times = (struct stats){0};
    gpu->running_time = 0;
}
