/*
 * A sub-core's issue stage. It is visited only in cycles when it might issue. A warp whose
 * operands are due at a known time sleeps on a wheel, and every wait is charged in one step.
 */
#include "gpu/sm/fetch.h"

#define HOT static inline __attribute__((always_inline))

/* Sets warps aside until their closed pipe opens. */
HOT void throttle(struct subcore *core, unsigned which, uint64_t warps)
{
    core->throttled |= warps;
    core->throttling_pipes |= 1U << which;
    core->next_open = min_u64(core->next_open, core->pipes[which].free_at);
}

HOT void open_pipes(struct subcore *core, uint64_t now)
{
    uint32_t rest = core->throttling_pipes;
    core->throttled = core->throttling_pipes = 0;
    core->next_open = NEVER;
    for (; rest; rest &= rest - 1)
        if (core->pipes[lowest_bit(rest)].free_at > now)
            throttle(core, lowest_bit(rest), core->pipes[lowest_bit(rest)].wanted);
}

/* `cycle` is the warp's ready cycle, or the end of a hold that covers it. */
HOT void make_ready(struct subcore *core, struct warp *warp, unsigned slot, uint64_t cycle)
{
    const unsigned which = warp->op->pipe;
    struct pipe_state *pipe = &core->pipes[which];
    warp->closed_mark = pipe->closed;
    warp->held_mark = core->held - (cycle - warp->ready_at);
    core->ready |= bit(slot);
    pipe->wanted |= bit(slot);
    if (pipe->free_at > cycle) {
        warp->closed_mark -= pipe->free_at - cycle;
        throttle(core, which, bit(slot));
    }
}

HOT void put_on_wheel(struct subcore *core, unsigned slot, uint64_t cycle)
{
    core->wheel[cycle % WHEEL_SLOTS] |= bit(slot);
    core->wheel_used |= bit(cycle % WHEEL_SLOTS);
    core->next_wake = min_u64(core->next_wake, cycle);
}

/* A warp that is a whole turn or more from ready stays where it is. */
HOT void turn_wheel(struct subcore *core, uint64_t now)
{
    while (core->next_wake <= now) {
        unsigned at = core->next_wake % WHEEL_SLOTS;
        uint64_t staying = 0;
        for (uint64_t rest = core->wheel[at]; rest; rest &= rest - 1) {
            struct warp *warp = &core->warps[lowest_bit(rest)];
            if (warp->ready_at <= now)
                make_ready(core, warp, lowest_bit(rest), now);
            else
                staying |= bit(lowest_bit(rest));
        }
        core->wheel[at] = staying;
        core->wheel_used &= ~((uint64_t)!staying << at);
        uint64_t ahead = rotate_right(core->wheel_used, at + 1);
        core->next_wake = ahead ? core->next_wake + 1 + lowest_bit(ahead) : NEVER;
    }
}

HOT int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* When the op's registers allow it to issue. Its own results need only land after earlier ones. */
HOT int64_t operands_due(const struct warp *warp, const struct timed_op *op)
{
    const int64_t *slots = warp->slots;
    const int64_t head_start = op->head_start;
    int64_t due = later(later(slots[op->reads[0]], slots[op->reads[1]]),
                        later(slots[op->reads[2]], slots[op->overwrite] - head_start));
    for (unsigned i = 0; i < op->more_count; i++)
        due = later(due, slots[op->more_slots[i]] - (i < op->more_reads ? 0 : head_start));
    return due;
}

HOT bool is_pending(int64_t due)
{
    return due > RESULT_PENDING / 2;
}

void warp_wait(struct warp *warp, enum wait wait, uint64_t since)
{
    warp->wait = (uint8_t)wait;
    warp->waiting_since = since;
    if (wait == WAIT_REGISTERS || wait == WAIT_GROUP || wait == WAIT_POLL || wait == WAIT_COPIES)
        cover_begin(&warp->core->memory_wait, since);
}

static void end_memory_wait(struct sm *sm, struct warp *warp, uint64_t cycle)
{
    tally_of(sm, warp)->counters.memory_wait_cycles += cover_end(&warp->core->memory_wait, cycle);
}

/* Works out when the warp's op can issue, at `earliest` or later. False if a load must come first.
 */
HOT bool await_operands(struct sm *sm, struct tally *tally, struct warp *warp, uint64_t earliest,
                        bool is_watched)
{
    static const uint8_t states[] = {[CAUSE_FIXED] = STATE_wait,
                                     [CAUSE_SHORT] = STATE_short_scoreboard,
                                     [CAUSE_LONG] = STATE_long_scoreboard};
    int64_t due = operands_due(warp, warp->op);
    if (is_pending(due)) {
        warp_wait(warp, WAIT_REGISTERS, earliest);
        warp->core->awaiting_loads |= bit(warp->slot);
        return false;
    }
    unsigned cause = (unsigned)due % (1U << CAUSE_BITS);
    warp->ready_at = max_u64(earliest, (uint64_t)due >> CAUSE_BITS);
    tally->ops[warp->op->index].states[states[cause]] += warp->ready_at - earliest;
    if (is_watched)
        event_charge(sm, warp, warp->op, states[cause], warp->ready_at - earliest);
    if (cause == CAUSE_LONG && warp->ready_at > earliest) {
        cover_begin(&warp->core->memory_wait, earliest);
        end_memory_wait(sm, warp, warp->ready_at);
    }
    return true;
}

/* For warps that are woken from outside their own sub-core's turn. */
static void wake_at_ready(struct sm *sm, struct warp *warp)
{
    struct subcore *core = warp->core;
    put_on_wheel(core, warp->slot, warp->ready_at);
    sm->core_next[core->index] =
        min_u64(sm->core_next[core->index], max_u64(warp->ready_at, core->held_until));
}

void warp_result_came(struct sm *sm, struct warp *warp)
{
    int64_t due = operands_due(warp, warp->op);
    if (is_pending(due))
        return;
    warp->wait = WAIT_NONE;
    warp->core->awaiting_loads &= ~bit(warp->slot);
    warp->ready_at = max_u64(max_u64(warp->waiting_since, sm->now), (uint64_t)due >> CAUSE_BITS);
    charge(sm, warp, STATE_long_scoreboard, warp->ready_at - warp->waiting_since);
    end_memory_wait(sm, warp, warp->ready_at);
    wake_at_ready(sm, warp);
}

/* Reads the warp's next step. False at the end of its stream. */
static bool next_step(struct sm *sm, struct warp *warp)
{
    struct worker *worker = sm->worker;
    struct step step;
    enum cursor_state state =
        warp->cursor->next_step(warp->cursor, worker->thread, &step, &worker->error);
    worker->failed |= state == CURSOR_FAILED;
    if (state != CURSOR_STEP)
        return false;
    const struct job *job = &sm->chip->jobs[warp->job];
    const struct timed_op *previous = warp->op, *op = &job->program.ops[step.op];
    if (!previous || previous->action != ACTION_COMPUTE)
        warp->reads_with_reuse = op->reads_fresh;
    else if (op == previous + 1)
        warp->reads_with_reuse = op->reads_after_previous;
    else
        warp->reads_with_reuse = bank_reads(op->op, previous->op, sm->config->sm_register_banks);
    warp->op = op;
    if (fetch_is_cold(sm, job, &step))
        warp->cold_ops = (uint16_t)step.count;
    else
        warp->ops_left = (uint16_t)(step.count - 1);
    warp->mask = step.mask;
    warp->lanes = (uint8_t)count_bits(step.mask);
    worker->instructions += step.count;
    tally_of(sm, warp)->counters.lanes[warp->lanes] += step.count;
    return true;
}

/* Fetching after a branch takes time, and so does switching to another path of a divergent warp. */
static uint64_t resolve_branch(struct sm *sm, struct warp *warp, const struct timed_op *previous,
                               uint64_t earliest)
{
    bool jumps = !pc_follows(warp->op->op->pc, previous->op->pc);
    uint64_t delay = jumps                                ? sm->config->sm_branch_latency - 1
                     : previous->action == ACTION_CONTROL ? sm->config->sm_fallthrough_latency - 1
                                                          : 0;
    tally_of(sm, warp)->ops[previous->index].states[STATE_branch_resolving] += delay;
    if (sm->watched_blocks)
        event_charge(sm, warp, previous, STATE_branch_resolving, delay);
    return earliest + delay;
}

HOT void go_to_next_op(struct warp *warp)
{
    warp->op++;
    warp->reads_with_reuse = warp->op->reads_after_previous;
}

/* A cold step is passed an op at a time, so that the usual case needs no test for it. */
static uint64_t take_cold_op(struct sm *sm, struct warp *warp, uint64_t earliest)
{
    warp->cold_ops--;
    return fetch_await(sm, warp, earliest);
}

/* Moves the warp to its next op. True if that has a ready cycle, and the warp must be scheduled. */
HOT bool advance(struct sm *sm, struct tally *tally, struct warp *warp, uint64_t earliest,
                 bool is_watched)
{
    const struct timed_op *previous = warp->op;
    const bool may_jump = previous->action == ACTION_CONTROL;
    if (warp->ops_left) {
        warp->ops_left--;
        go_to_next_op(warp);
        if (may_jump)
            earliest = resolve_branch(sm, warp, previous, earliest);
    } else {
        const uint32_t mask = warp->mask;
        if (warp->cold_ops) {
            go_to_next_op(warp);
        } else if (!next_step(sm, warp)) {
            warp_exit(sm, warp, earliest);
            return false;
        }
        if (may_jump || mask != warp->mask)
            earliest = resolve_branch(sm, warp, previous, earliest);
        if (warp->cold_ops)
            earliest = take_cold_op(sm, warp, earliest);
    }
    return await_operands(sm, tally, warp, earliest, is_watched);
}

void warp_start(struct sm *sm, struct warp *warp)
{
    if (!next_step(sm, warp)) {
        warp_exit(sm, warp, warp->started);
        return;
    }
    const uint64_t earliest =
        warp->cold_ops ? take_cold_op(sm, warp, warp->started) : warp->started;
    if (await_operands(sm, tally_of(sm, warp), warp, earliest, sm->watched_blocks))
        wake_at_ready(sm, warp);
}

static void go_on(struct sm *sm, struct warp *warp, enum warp_state state, uint64_t since,
                  uint64_t until)
{
    until = max_u64(until, since);
    charge(sm, warp, state, until - since);
    if (advance(sm, tally_of(sm, warp), warp, until, sm->watched_blocks))
        wake_at_ready(sm, warp);
}

void warp_delay(struct sm *sm, struct warp *warp, enum warp_state state, uint64_t until)
{
    go_on(sm, warp, state, sm->now + 1, until);
}

void warp_resume(struct sm *sm, struct warp *warp, uint64_t cycle)
{
    static const uint8_t states[] = {[WAIT_BARRIER] = STATE_barrier,
                                     [WAIT_MBARRIER] = STATE_barrier,
                                     [WAIT_FENCE] = STATE_membar,
                                     [WAIT_GROUP] = STATE_long_scoreboard,
                                     [WAIT_POLL] = STATE_long_scoreboard,
                                     [WAIT_COPIES] = STATE_long_scoreboard,
                                     [WAIT_SHARED_POLL] = STATE_short_scoreboard,
                                     [WAIT_TMA] = STATE_mio_throttle,
                                     [WAIT_CLUSTER] = STATE_barrier,
                                     [WAIT_MORE_REGISTERS] = STATE_barrier};
    enum warp_state state = states[warp->wait];
    warp->wait = WAIT_NONE;
    if (state == STATE_long_scoreboard)
        end_memory_wait(sm, warp, cycle);
    go_on(sm, warp, state, warp->waiting_since, cycle);
}

HOT void occupy_pipe(struct subcore *core, const struct timed_op *op, uint64_t now,
                     uint64_t queue_full_until)
{
    struct pipe_state *pipe = &core->pipes[op->pipe];
    pipe->ticks = max_u64(pipe->ticks, now * TICKS_PER_CYCLE) + op->ticks;
    pipe->free_at = max_u64(pipe->ticks / TICKS_PER_CYCLE, queue_full_until);
    if (pipe->free_at > now + 1) {
        pipe->closed += pipe->free_at - (now + 1);
        if (pipe->wanted)
            throttle(core, op->pipe, pipe->wanted);
    }
}

void subcore_close(struct sm *sm, struct subcore *core, enum pipe which, uint64_t ticks)
{
    struct pipe_state *pipe = &core->pipes[which];
    const uint64_t from = max_u64(pipe->free_at, max_u64(sm->now + 1, core->held_until));
    pipe->ticks = ticks;
    pipe->free_at = ticks / TICKS_PER_CYCLE;
    pipe->closed += max_u64(pipe->free_at, from) - from;
    if (pipe->wanted && pipe->free_at > sm->now + 1)
        throttle(core, which, pipe->wanted);
}

void subcore_reopen(struct sm *sm, struct subcore *core, enum pipe which, uint64_t cycle)
{
    struct pipe_state *pipe = &core->pipes[which];
    cycle = max_u64(max_u64(cycle, core->held_until), pipe->ticks / TICKS_PER_CYCLE);
    pipe->closed -= pipe->free_at - cycle;
    pipe->free_at = cycle;
    if (pipe->wanted) {
        core->next_open = min_u64(core->next_open, cycle);
        sm->core_next[core->index] = min_u64(sm->core_next[core->index], cycle);
    }
}

/* Nothing issues during a hold, and its cycles do not also count as any pipe's. */
static void hold_issue(struct sm *sm, struct warp *warp, uint64_t cycles)
{
    struct subcore *core = warp->core;
    const uint64_t from = sm->now + 1;
    core->held += cycles;
    core->held_until = from + cycles;
    warp->busy_until = max_u64(warp->busy_until, core->held_until);
    tally_of(sm, warp)->counters.bank_hold_cycles += cycles;
    for (struct pipe_state *pipe = core->pipes; pipe < core->pipes + PIPE_COUNT; pipe++)
        pipe->closed -= max_u64(min_u64(pipe->free_at, core->held_until), from) - from;
}

HOT void read_registers(struct sm *sm, struct subcore *core, struct warp *warp, bank_counts reads,
                        uint64_t now)
{
    uint64_t elapsed = min_u64(now - core->banks_as_of, 127);
    if (__builtin_expect(now < core->banks_halved_until, 0))
        reads *= 2;
    core->bank_backlog = banks_minus(core->bank_backlog, elapsed * EACH_BANK) + reads;
    core->banks_as_of = now;
    bank_counts excess = banks_minus(core->bank_backlog, sm->most_queued);
    if (excess)
        hold_issue(sm, warp, banks_longest(excess));
}

/* Splits the time since the warp became ready into its three possible causes. */
HOT void account_issue(struct tally *tally, const struct subcore *core, const struct warp *warp,
                       uint64_t now)
{
    const struct timed_op *op = warp->op;
    struct op_stats *row = &tally->ops[op->index];
    uint64_t *states = row->states;
    const uint64_t throttled = core->pipes[op->pipe].closed - warp->closed_mark;
    const uint64_t held = core->held - warp->held_mark;
    states[STATE_selected]++;
    states[op->throttle] += throttled;
    states[STATE_dispatch_stall] += held;
    states[STATE_not_selected] += now - warp->ready_at - throttled - held;
    row->thread_instructions += warp->lanes;

    tally->counters.hidden_cycles +=
        cover_includes(&core->memory_wait, now) & (now >= core->hidden_until);
}

HOT void issue(struct sm *sm, struct subcore *core, unsigned slot, uint64_t now, bool is_watched)
{
    struct warp *warp = &core->warps[slot];
    if (is_watched)
        event_issue(sm, warp);
    const struct timed_op *op = warp->op;
    struct tally *tally = tally_of(sm, warp);
    account_issue(tally, core, warp, now);
    core->ready &= ~bit(slot);
    core->pipes[op->pipe].wanted &= ~bit(slot);
    /* A mask and not a test, since the host could not predict which warp issues. */
    const uint64_t reuses = -((core->view.last_issued >> slot) & sm->reuses_operands);
    const bank_counts reads = (warp->reads_with_reuse & reuses) | (op->reads_fresh & ~reuses);
    core->view.last_issued = bit(slot);
    core->view.last_slot = slot;
    warp->busy_until = max_u64(warp->busy_until, now + op->latency);

    /* An instruction with no active lane takes its turn in the pipe, and does nothing. */
    enum action action = warp->mask ? op->action : ACTION_CONTROL;
    uint64_t queue_full_until = 0;
    if (action == ACTION_COMPUTE)
        set_result_at(warp, op, now + op->latency);
    else if (action == ACTION_SHARED)
        queue_full_until = lsu_issue_shared(sm, warp);
    else if (action == ACTION_GLOBAL)
        queue_full_until = lsu_issue_global(sm, warp);
    occupy_pipe(core, op, now, queue_full_until);
    read_registers(sm, core, warp, reads, now);

    if (action == ACTION_SYNC) {
        sync_execute(sm, warp);
    } else if (advance(sm, tally, warp, now + 1, is_watched)) {
        uint64_t soonest = max_u64(now + 1, core->held_until);
        if (warp->ready_at <= soonest)
            make_ready(core, warp, slot, soonest);
        else
            put_on_wheel(core, slot, warp->ready_at);
    }
}

/* Often there is only one, and so no need to ask a plain policy. */
HOT unsigned choose(struct sm *sm, struct subcore *core, uint64_t eligible, uint64_t now)
{
    if (!(eligible & (eligible - 1)))
        return lowest_bit(eligible);
    core->view.ready = eligible;
    core->view.since_issue = now - core->banks_as_of;
    return sm->pick(&sm->scheduler.instance.self, &core->view);
}

/* Issues a warp if any can. Returns the next cycle in which one might. */
HOT uint64_t step(struct sm *sm, struct subcore *core, uint64_t now, bool is_watched)
{
    if (core->next_open <= now)
        open_pipes(core, now);
    turn_wheel(core, now);
    uint64_t eligible = core->ready & ~core->throttled;
    if (eligible) {
        const bool informs = is_watched && sm->informs_scheduler;
        const unsigned slot =
            informs ? scheduler_pick(sm, core, eligible) : choose(sm, core, eligible, now);
        if (!informs || slot != GPUSIM_NONE)
            issue(sm, core, slot, now, is_watched);
    }
    uint64_t none_eligible = -(uint64_t) !(core->ready & ~core->throttled);
    uint64_t next = min_u64(min_u64(core->next_wake, core->next_open), (now + 1) | none_eligible);
    return max_u64(next, core->held_until);
}

/* The sub-cores that are due, as a mask: a branch for each would often be mispredicted. */
HOT uint32_t cores_due(const struct sm *sm, uint64_t now)
{
    uint32_t due = 0;
    for (unsigned i = 0; i < sm->core_count; i += 4) {
        const uint64_t *four = &sm->core_next[i];
        due |= (uint32_t)((four[0] <= now) + 2 * (four[1] <= now) + 4 * (four[2] <= now) +
                          8 * (four[3] <= now))
               << i;
    }
    return due;
}

/* Forgets every shortcut, so that the tests can check them against the slow way. */
static void make_all_due(struct sm *sm)
{
    sm->lsu.next = sm->now;
    for (unsigned i = 0; i < sm->core_count; i++) {
        struct subcore *core = &sm->cores[i];
        sm->core_next[i] = max_u64(sm->now, core->held_until);
        core->next_open = sm->now;
        core->throttling_pipes = (uint32_t)low_bits(PIPE_COUNT);
    }
}

HOT void run_cycles(struct sm *sm, uint64_t end, bool is_watched)
{
    const bool every_cycle = sm->chip->every_cycle;
    for (uint64_t now = sm->now; now < end;) {
        sm->now = now;
        if (every_cycle)
            make_all_due(sm);
        if (sm->lsu.next <= now)
            lsu_step(sm);
        uint32_t due = cores_due(sm, now);
        bool busy = due || every_cycle;
        for (; due; due &= due - 1)
            sm->core_next[lowest_bit(due)] = step(sm, &sm->cores[lowest_bit(due)], now, is_watched);
        now = busy ? now + 1 : sm_next_cycle(sm);
    }
}

/* The loop is compiled twice, so that the usual SM pays nothing for events or for plug-ins. */
static __attribute__((noinline)) void run_watched(struct sm *sm, uint64_t end)
{
    run_cycles(sm, end, true);
}

void subcores_run(struct sm *sm, uint64_t end)
{
    if (sm->watched_blocks || sm->informs_scheduler)
        run_watched(sm, end);
    else
        run_cycles(sm, end, false);
}
