#include "cpu/dispatch.h"

#include <math.h>

#include "cpu/power.h"

/*
 * The core that is furthest behind runs next, for so many cycles. One that does little in them gets
 * more, since a core is cold in the host's cache when its turn comes.
 */
enum { TURN_CYCLES = 512, LONG_TURN_CYCLES = 4096, TURN_UOPS = 512 };
enum { MOST_OPEN_TASKS = 8192, WARPS_SHOWN = 8 };

struct launch_state {
    struct socket *socket;
    struct cpu_team *team;
    unsigned cores, simulated_cores, busy, open_tasks;
    uint64_t began, end, uops;
    sim_time began_at;
    bool needs_join;
};

/*
 * Each core gets a range of tasks in a row, which suits its prefetcher and its caches. Blocks that
 * poll may wait for earlier ones, so those are all handed out in order.
 */
static void deal(struct launch_state *launch, uint64_t tasks)
{
    struct socket *socket = launch->socket;
    const struct config *config = launch->team->config;
    const struct clock *clock = &socket->uncore.clock;
    const bool in_order = launch->team->code.polls;
    for (unsigned i = 0; i < launch->cores; i++) {
        struct seat *seat = &socket->seats[i];
        seat->next = in_order ? 0 : divide_up(tasks * i, launch->cores);
        seat->end = !in_order ? divide_up(tasks * (i + 1), launch->cores) : i ? 0 : tasks;
        seat->wakes = clock_cycle(clock, launch->began_at + config->launch_call +
                                             (i ? config->launch_team : 0));
    }
}

/* A core that has run out takes half of what is left to the one that has most. */
static bool find_task(struct launch_state *launch, struct seat *seat, uint64_t *task)
{
    struct seat *seats = launch->socket->seats, *richest = seats;
    if (launch->team->code.polls) {
        seat = seats;
    } else if (seat->next == seat->end) {
        for (struct seat *other = seats; other < seats + launch->cores; other++)
            richest = other->end - other->next > richest->end - richest->next ? other : richest;
        const uint64_t end = richest->end;
        richest->end -= divide_up(end - richest->next, 2);
        seat->next = richest->end;
        seat->end = end;
    }
    *task = seat->next;
    return seat->next < seat->end && launch->open_tasks < MOST_OPEN_TASKS && ++seat->next;
}

static void wake(struct launch_state *launch, struct seat *seat)
{
    if (seat->is_busy)
        return;
    seat->is_busy = true;
    launch->busy++;
    launch->needs_join |= seat != launch->socket->seats;
    core_wake(&seat->member->core, seat->wakes);
    seat->member->counted = seat->member->core.retire.cycle;
}

static bool open_task(struct launch_state *launch, struct seat *seat)
{
    struct socket *socket = launch->socket;
    uint64_t index;
    if (!find_task(launch, seat, &index))
        return false;
    if (!seat->member) {
        seat->member = calloc(1, sizeof *seat->member);
        if (!seat->member || !core_init(&seat->member->core, &socket->uncore, socket->predictor,
                                        (unsigned)(seat - socket->seats))) {
            team_fail_memory(launch->team);
            return false;
        }
    }
    struct task *task = task_open(launch->team, index);
    if (!task)
        return false;
    wake(launch, seat);
    task->next = seat->member->tasks;
    seat->member->tasks = task;
    launch->open_tasks++;
    return true;
}

static void close_task(struct launch_state *launch, struct member *member)
{
    struct task *task = member->tasks;
    member->tasks = task->next;
    member->running = NULL;
    task_close(launch->team, task);
    launch->open_tasks--;
}

/* Tries each of the core's tasks in turn, by moving it to the front. False if all are stuck. */
static bool run_tasks(struct launch_state *launch, struct member *member, uint64_t until)
{
    for (struct task **link = &member->tasks; *link;) {
        struct task *task = *link;
        if (task != member->tasks) {
            *link = task->next;
            task->next = member->tasks;
            member->tasks = task;
        } else {
            link = &task->next;
        }
        const uint64_t work = launch->team->work;
        const bool goes_on = task_run(launch->team, member, task, until);
        const bool has_ended = !task->alive;
        if (has_ended)
            close_task(launch, member);
        if (goes_on || has_ended || launch->team->work != work)
            return true;
    }
    return false;
}

static void take_turn(struct launch_state *launch, struct seat *seat)
{
    struct cpu_team *team = launch->team;
    if (seat->member && seat->member->tasks) {
        wake(launch, seat);
    } else if (!open_task(launch, seat) && !seat->is_busy) {
        seat->wakes = NEVER;
        return;
    }
    struct member *member = seat->member;
    struct core *core = &member->core;
    const uint64_t began = core->start.cycle, uops = core->uops_timed;
    member->should_yield = false;
    bool goes_on;
    do {
        /* Only a poll is worth setting a task aside for. Any other lasting wait is a deadlock. */
        goes_on = run_tasks(launch, member, core->start.cycle + TURN_CYCLES) ||
                  ((team->code.polls || !member->tasks) && open_task(launch, seat));
    } while (goes_on && member->tasks && !member->should_yield && !team->has_failed &&
             !team->code.polls && core->uops_timed - uops < TURN_UOPS &&
             core->start.cycle - began < LONG_TURN_CYCLES);
    seat->wakes = goes_on ? core->start.cycle : NEVER;
    if (!goes_on) {
        launch->end = max_u64(launch->end, core_drain(core));
        seat->is_busy = false;
        launch->busy--;
    }
    team->tally->cpu.core_cycles += core->retire.cycle - member->counted;
    member->counted = core->retire.cycle;
    launch->uops += core->uops_timed - uops;
}

static void wake_pollers(struct launch_state *launch, uint64_t cycle)
{
    for (struct seat *seat = launch->socket->seats; seat < launch->socket->seats + launch->cores;
         seat++)
        if (seat->wakes == NEVER && seat->member && seat->member->tasks)
            seat->wakes = cycle;
    launch->team->has_signalled = false;
}

static struct seat *furthest_behind(const struct launch_state *launch)
{
    struct seat *seats = launch->socket->seats, *first = seats;
    for (struct seat *seat = seats + 1; seat < seats + launch->simulated_cores; seat++)
        first = seat->wakes < first->wakes ? seat : first;
    return launch->cores && first->wakes < NEVER ? first : NULL;
}

static struct reading reading_at(const struct launch_state *launch, uint64_t cycle)
{
    return (struct reading){clock_time(&launch->socket->uncore.clock, cycle) - launch->began_at,
                            cycle - launch->began, launch->uops};
}

/* Cores are up to a turn apart, or a long op, so the sampler is told where they are on average. */
static uint64_t mean_cycle(const struct launch_state *launch, uint64_t now)
{
    uint64_t ahead = 0;
    for (unsigned i = 0; i < launch->simulated_cores; i++) {
        const struct seat *seat = &launch->socket->seats[i];
        ahead += seat->is_busy ? max_u64(seat->member->core.retire.cycle, now) - now : 0;
    }
    return now + ahead / max_u64(launch->busy, 1);
}

/* True if the sampler stopped it. */
static bool advance(struct launch_state *launch, struct cpu_sampler *sampler, struct reading *last)
{
    struct socket *socket = launch->socket;
    struct cpu_team *team = launch->team;
    const double share = (double)launch->simulated_cores / fmax(launch->cores, 1);
    struct cpu_governor governor = {.due = launch->began, .last = launch->began};
    for (struct seat *seat; !team->has_failed && (seat = furthest_behind(launch));) {
        const uint64_t now = max_u64(seat->wakes, socket->now);
        socket->now = now;
        socket->uncore.ddr.horizon = clock_time(&socket->uncore.clock, now);
        if (now >= governor.due) {
            uncore_set_clock(
                &socket->uncore, now,
                cpu_governor_choose(&governor, team, now, launch->busy / share, share));
            team->has_failed =
                !cpu_check_time(socket->uncore.ddr.horizon, team->err) ||
                !progress_report(&socket->progress, "simulating",
                                 fmin((socket->done + (double)team->work) / socket->planned, 1),
                                 team->err);
        }
        if (cpu_sampler_is_due(sampler, team)) {
            *last = reading_at(launch, mean_cycle(launch, now));
            if (cpu_sampler_read(sampler, team, *last))
                return true;
        }
        if (!team->has_failed)
            take_turn(launch, seat);
        if (team->has_signalled)
            wake_pollers(launch, now);
    }
    return false;
}

static void report_deadlock(const struct launch_state *launch)
{
    struct cpu_team *team = launch->team;
    unsigned budget = WARPS_SHOWN, stuck = 0;
    error_set(team->err, ST_DEADLOCK, "deadlock: no warp can go on");
    for (unsigned i = 0; i < launch->cores; i++) {
        const struct member *member = launch->socket->seats[i].member;
        for (const struct task *task = member ? member->tasks : NULL; task; task = task->next)
            stuck += sync_describe(team, task, &budget);
    }
    if (stuck > WARPS_SHOWN)
        error_append(team->err, "\n  and %u more warps", stuck - WARPS_SHOWN);
    team->has_failed = true;
}

static void dismiss(struct launch_state *launch)
{
    for (struct seat *seat = launch->socket->seats; seat < launch->socket->seats + launch->cores;
         seat++) {
        while (seat->member && seat->member->tasks)
            close_task(launch, seat->member);
        if (seat->member && seat->is_busy)
            launch->end = max_u64(launch->end, max_u64(seat->member->core.retire.cycle + 1,
                                                       seat->member->core.stores_done));
        seat->is_busy = false;
        if (seat->member && !launch->team->has_failed)
            launch->team->has_failed = !caches_check(&seat->member->core.caches, launch->team->err);
    }
}

bool dispatch_kernel(struct socket *socket, struct cpu_team *team, struct cpu_sampler *sampler,
                     struct dispatched *out)
{
    const struct config *config = team->config;
    struct uncore *uncore = &socket->uncore;
    struct launch_state launch = {.socket = socket,
                                  .team = team,
                                  .cores = sampler->cores,
                                  .simulated_cores = sampler->simulated_cores,
                                  .began = socket->now,
                                  .began_at = clock_time(&uncore->clock, socket->now)};
    uncore->counters = &team->tally->cpu;
    uncore->plugin_counters = team->tally->counters.plugins;
    uncore->ddr.counters = &team->tally->counters;
    ddr_narrow(&uncore->ddr, launch.cores ? (double)launch.simulated_cores / launch.cores : 1);
    uncore_set_clock(uncore, socket->now, config->cpu_clock);
    launch.end = clock_cycle(&uncore->clock, launch.began_at + config->launch_call);
    deal(&launch, sampler->tasks);

    out->was_stopped = advance(&launch, sampler, &out->length);
    if (!team->has_failed && !out->was_stopped && launch.open_tasks)
        report_deadlock(&launch);
    dismiss(&launch);
    const sim_time join = launch.needs_join ? config->launch_team : 0;
    socket->now = max_u64(launch.end, clock_cycle(&uncore->clock, ddr_drain(&uncore->ddr))) +
                  divide_up(join, uncore->clock.period);
    if (!out->was_stopped)
        out->length = reading_at(&launch, socket->now);
    /* The first core works while the others wake, but most of the machine does not. */
    out->launch_time = min_u64(config->launch_call + 2 * join, out->length.time);
    if (uncore->ddr.is_out_of_memory)
        team_fail_memory(team);
    return !team->has_failed;
}

bool cpu_check_time(sim_time time, struct error *err)
{
    enum { HOUR = 3600 };
    return (double)time <= HOUR * FS_PER_SECOND ||
           fail(err, "the run is longer than the limit of one simulated hour");
}
