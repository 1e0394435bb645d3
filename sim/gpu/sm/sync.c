/* Barriers, fences, asynchronous groups and polls: waits that follow the config, not the trace. */
#include "gpu/sm/sm.h"

void resume_all(struct sm *sm, struct resident_block *block, uint32_t warps, uint64_t cycle)
{
    for (; warps; warps &= warps - 1)
        warp_resume(sm, block->warps[lowest_bit(warps)], cycle);
}

static void release_if_complete(struct sm *sm, struct resident_block *block, unsigned number,
                                uint64_t cycle)
{
    const struct barrier barrier = block->barriers[number];
    if (!(block->barriers_in_use & bit(number)) ||
        barrier.arrived < warps_expected(block, &barrier))
        return;
    block->barriers_in_use &= ~(uint32_t)bit(number);
    resume_all(sm, block, barrier.waiting,
               max_u64(barrier.counted_at, cycle) + sm->config->sm_barrier_latency);
}

/* A barrier for the whole block does not wait for warps that have exited. */
void sync_warp_exited(struct sm *sm, struct resident_block *block, uint64_t cycle)
{
    for (uint32_t rest = block->barriers_in_use; rest; rest &= rest - 1)
        release_if_complete(sm, block, lowest_bit(rest), cycle);
    if (block->cluster.has_barrier)
        cluster_announce(sm, block, cycle);
    if (block->want_registers)
        registers_grant(sm, block, cycle);
}

static void arrive_at_barrier(struct sm *sm, struct warp *warp, const struct op *op)
{
    const uint32_t value = op->space ? warp->waits->value : op->arg[0] + BARRIER_COUNT * op->arg[1];
    const unsigned number = value % BARRIER_COUNT;
    if (warp->barrier != number)
        warp->barrier_lanes = 0;
    warp->barrier = (uint8_t)number;
    if (is_another_path(&warp->barrier_lanes, warp->mask)) {
        warp_delay(sm, warp, STATE_barrier, 0);
        return;
    }

    struct resident_block *block = warp->block;
    struct barrier *barrier = &block->barriers[number];
    if (!(block->barriers_in_use & bit(number)))
        *barrier = (struct barrier){0};
    block->barriers_in_use |= (uint32_t)bit(number);
    barrier->expected = (uint16_t)divide_up(min_u64(value / BARRIER_COUNT, UINT16_MAX), WARP_LANES);
    barrier->arrived++;
    barrier->counted_at = max_u64(barrier->counted_at, sm->now) + sm->config->sm_barrier_interval;
    if (op->kind == OP_BARRIER) {
        barrier->waiting |= (uint32_t)bit(warp->index_in_block);
        warp_wait(warp, WAIT_BARRIER, sm->now + 1);
    }
    release_if_complete(sm, block, number, sm->now);
    if (op->kind == OP_BARRIER_ARRIVE)
        warp_delay(sm, warp, STATE_barrier, 0);
}

/* Ends the shared polls that have seen enough writes. */
static void answer_polls(struct sm *sm, struct resident_block *block, uint64_t cycle)
{
    uint32_t answered = 0;
    for (uint32_t rest = block->polling; rest; rest &= rest - 1) {
        const struct warp_waits *waits = &block->waits.items[lowest_bit(rest)];
        if (table_get(&block->signals, shared_offset(waits->address)) >= waits->value)
            answered |= (uint32_t)bit(lowest_bit(rest));
    }
    block->polling &= ~answered;
    resume_all(sm, block, answered, cycle + sm->config->shared_latency);
}

void sync_signal(struct sm *sm, struct resident_block *block, uint64_t address, uint64_t cycle)
{
    uint64_t *writes = table_put(&block->signals, shared_offset(address));
    if (!writes) {
        sm->worker->outbox->failed = true;
        return;
    }
    ++*writes;
    answer_polls(sm, block, cycle);
}

static void poll_shared(struct sm *sm, struct warp *warp)
{
    warp->block->polling |= (uint32_t)bit(warp->index_in_block);
    warp_wait(warp, WAIT_SHARED_POLL, sm->now + 1);
    answer_polls(sm, warp->block, sm->now);
}

static void send_poll(struct sm *sm, struct warp *warp)
{
    const struct chip *chip = sm->chip;
    struct message poll = {.time =
                               clock_time(&chip->sm_clock, sm->now + 1) + sm->config->noc_latency,
                           .line = warp->waits->address / LINE_BYTES,
                           .value = warp->waits->value,
                           .source = sm->unit.number,
                           .id = (uint16_t)(warp - sm->warps),
                           .kind = MSG_POLL,
                           .job = warp->job,
                           .offset = warp->waits->address % LINE_BYTES};
    /* It takes no credit, since it may wait for a write from this very SM. */
    outbox_post(sm->worker->outbox, chip->first_slice + l2_home_of(&chip->map, poll.line).slice,
                LANE_REPLY, &poll);
    warp_wait(warp, WAIT_POLL, sm->now + 1);
}

/* When the groups that a wait names are done; NEVER if that is not known yet. */
static uint64_t groups_done(const struct warp *warp)
{
    const struct op *op = warp->op->op;
    const struct groups *groups = &warp->waits->groups[op->arg[0]];
    uint64_t done = 0;
    for (uint64_t age = min_u64(op->arg[1], GROUP_RING - 1) + 1; age <= GROUP_RING; age++) {
        const struct group *group = &groups->closed[(groups->committed - age) % GROUP_RING];
        done = max_u64(done, group->pending ? NEVER : group->done);
    }
    return done;
}

/* Once its warp's accesses are over, a fence goes to L2 and back. */
static uint64_t fence_cycles(const struct sm *sm)
{
    const struct config *config = sm->config;
    return config->sm_fence_latency +
           divide_up(2 * config->noc_latency + config->l2_latency, sm->chip->sm_clock.period);
}

void sync_check_wait(struct sm *sm, struct warp *warp)
{
    if (warp->wait == WAIT_REGISTERS)
        warp_result_came(sm, warp);
    else if (warp->wait == WAIT_DRAIN && !has_accesses_under_way(warp))
        warp_drained(sm, warp);
    else if (warp->wait == WAIT_FENCE && !warp->accesses && !warp->stores)
        warp_resume(sm, warp, sm->now + fence_cycles(sm));
    else if (warp->wait == WAIT_GROUP && groups_done(warp) < NEVER)
        warp_resume(sm, warp, max_u64(groups_done(warp), sm->now));
}

static void wait_for(struct sm *sm, struct warp *warp, enum wait wait)
{
    warp_wait(warp, wait, sm->now + 1);
    sync_check_wait(sm, warp);
}

static void sleep_for(struct sm *sm, struct warp *warp, uint64_t nanoseconds)
{
    sim_time time = min_u64(nanoseconds, MAX_SLEEP_NS) * FS_PER_NS;
    warp_delay(sm, warp, STATE_sleeping, sm->now + divide_up(time, sm->chip->sm_clock.period));
}

/* Notes the first active lane's address and the op's value. */
static void read_operands(struct warp *warp)
{
    struct access access;
    warp->cursor->next_access(warp->cursor, warp->op->op, warp->mask, &access);
    warp->waits->address = access.base + (uint64_t)access.offsets[lowest_bit(warp->mask)];
    warp->waits->value = access.value;
}

static void execute(struct sm *sm, struct warp *warp, const struct op *op)
{
    switch (op->kind) {
    case OP_BARRIER:
    case OP_BARRIER_ARRIVE:
        arrive_at_barrier(sm, warp, op);
        break;
    case OP_FENCE:
        if (op->flags & OP_BLOCK_SCOPE)
            warp_delay(sm, warp, STATE_membar, sm->now + sm->config->sm_fence_latency);
        else
            wait_for(sm, warp, WAIT_FENCE);
        break;
    case OP_MATRIX_ASYNC:
        tensor_issue_async(sm, warp);
        break;
    case OP_GROUP_COMMIT:
        groups_commit(&warp->waits->groups[op->arg[0]]);
        warp_delay(sm, warp, STATE_wait, 0);
        break;
    case OP_GROUP_WAIT:
        if (op->arg[0] == GROUP_MATRIX)
            warp_delay(sm, warp, STATE_gmma, groups_done(warp));
        else
            wait_for(sm, warp, WAIT_GROUP);
        break;
    case OP_SLEEP:
        sleep_for(sm, warp, op->space ? warp->waits->value : op->arg[0]);
        break;
    case OP_POLL:
        (op->space == SPACE_SHARED ? poll_shared : send_poll)(sm, warp);
        break;
    case OP_COPY_BULK:
        tma_issue(sm, warp);
        break;
    case OP_CLUSTER_ARRIVE:
        cluster_arrive(sm, warp);
        break;
    case OP_CLUSTER_WAIT:
        cluster_wait(sm, warp);
        break;
    case OP_SET_REGISTERS:
        registers_set(sm, warp);
        break;
    default:
        mbarrier_execute(sm, warp);
    }
}

void sync_execute(struct sm *sm, struct warp *warp)
{
    struct resident_block *block = warp->block;
    const struct timed_op *op = warp->op;
    if (op_has_value(op->op))
        read_operands(warp);
    set_result_at(warp, op, sm->now + op->latency);
    execute(sm, warp, op->op);
    /* The warp may have asked for registers, given some up, or stopped short of doing so. */
    if (block->want_registers)
        registers_grant(sm, block, sm->now + 1);
}
