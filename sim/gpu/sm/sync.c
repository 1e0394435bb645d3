/* Barriers, fences, asynchronous groups and polls: waits that follow the config, not the trace. */
#include <inttypes.h>

#include "gpu/sm/sm.h"
#include "gpu/units.h"

static void resume_all(struct sm *sm, struct resident_block *block, uint32_t warps, uint64_t cycle)
{
    for (; warps; warps &= warps - 1)
        warp_resume(sm, block->warps[lowest_bit(warps)], cycle);
}

static unsigned warps_expected(const struct resident_block *block, const struct barrier *barrier)
{
    return barrier->expected ? barrier->expected : block->alive;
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
}

static void arrive_at_barrier(struct sm *sm, struct warp *warp, const struct op *op)
{
    /* A divergent warp comes once for each path. The first stands for the whole warp. */
    const unsigned number = op->arg[0];
    bool again =
        warp->barrier == number && warp->barrier_lanes && !(warp->barrier_lanes & warp->mask);
    warp->barrier_lanes = warp->mask | (again ? warp->barrier_lanes : 0);
    warp->barrier = (uint8_t)number;
    if (again) {
        warp_delay(sm, warp, STATE_barrier, 0);
        return;
    }

    struct resident_block *block = warp->block;
    struct barrier *barrier = &block->barriers[number];
    if (!(block->barriers_in_use & bit(number)))
        *barrier = (struct barrier){0};
    block->barriers_in_use |= (uint32_t)bit(number);
    barrier->expected = (uint16_t)divide_up(op->arg[1], WARP_LANES);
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

/* Notes the first active lane's address and the op's value. */
static void read_operands(struct warp *warp)
{
    struct access access;
    warp->cursor->next_access(warp->cursor, warp->op->op, warp->mask, &access);
    warp->waits->address = access.base + (uint64_t)access.offsets[lowest_bit(warp->mask)];
    warp->waits->value = access.value;
}

static struct mbarrier *find_mbarrier(struct resident_block *block, uint64_t address)
{
    for (size_t i = 0; i < block->mbarriers.count; i++)
        if (block->mbarriers.items[i].address == address)
            return &block->mbarriers.items[i];
    /* Until it is initialised, no number of arrivals ends a phase. */
    struct mbarrier fresh = {.address = address, .arrivals_left = INT64_MAX};
    return array_push(&block->mbarriers, fresh)
               ? &block->mbarriers.items[block->mbarriers.count - 1]
               : NULL;
}

static void use_mbarrier(struct sm *sm, struct warp *warp, enum op_kind kind)
{
    read_operands(warp);
    const uint32_t value = warp->waits->value;
    const uint64_t seen = sm->now + sm->config->shared_latency;
    struct mbarrier *barrier = find_mbarrier(warp->block, warp->waits->address);
    if (!barrier) {
        sm->worker->outbox->failed = true;
        return;
    }
    if (kind == OP_MBARRIER_WAIT && barrier->phase == value % 2) {
        barrier->waiting |= (uint32_t)bit(warp->index_in_block);
        warp_wait(warp, WAIT_MBARRIER, sm->now + 1);
        return;
    }
    if (kind == OP_MBARRIER_INIT)
        *barrier = (struct mbarrier){barrier->address, value, 0, value, 0, barrier->waiting};
    barrier->arrivals_left -= kind == OP_MBARRIER_ARRIVE ? value : 0;
    barrier->bytes_left += kind == OP_MBARRIER_EXPECT ? value : 0;
    barrier->bytes_left -= kind == OP_MBARRIER_COMPLETE ? value : 0;
    if (barrier->arrivals_left <= 0 && barrier->bytes_left == 0) {
        uint32_t waiting = barrier->waiting;
        *barrier = (struct mbarrier){barrier->address,  barrier->arrivals, 0,
                                     barrier->arrivals, !barrier->phase,   0};
        resume_all(sm, warp->block, waiting, seen);
    }
    warp_delay(sm, warp, STATE_barrier, kind == OP_MBARRIER_WAIT ? seen : 0);
}

static void send_poll(struct sm *sm, struct warp *warp)
{
    const struct chip *chip = sm->chip;
    read_operands(warp);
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

void sync_check_wait(struct sm *sm, struct warp *warp)
{
    if (warp->wait == WAIT_REGISTERS)
        warp_result_came(sm, warp);
    else if (warp->wait == WAIT_DRAIN && !warp->accesses)
        warp_drained(sm, warp);
    else if (warp->wait == WAIT_FENCE && !warp->accesses && !warp->stores)
        warp_resume(sm, warp, sm->now + sm->config->sm_fence_latency);
    else if (warp->wait == WAIT_GROUP && groups_done(warp) < NEVER)
        warp_resume(sm, warp, max_u64(groups_done(warp), sm->now));
}

static void start_async_matrix(struct sm *sm, struct warp *warp)
{
    struct groups *groups = &warp->waits->groups[GROUP_MATRIX];
    groups->open.done = max_u64(groups->open.done, sm->now + warp->op->latency);
    if (warp->op->op->flags & OP_COMMITS)
        groups_commit(groups);
    warp_delay(sm, warp, STATE_gmma, 0);
}

static void wait_for(struct sm *sm, struct warp *warp, enum wait wait)
{
    warp_wait(warp, wait, sm->now + 1);
    sync_check_wait(sm, warp);
}

void sync_execute(struct sm *sm, struct warp *warp)
{
    const struct op *op = warp->op->op;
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
        start_async_matrix(sm, warp);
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
        warp_delay(sm, warp, STATE_sleeping,
                   sm->now + divide_up(op->arg[0] * FS_PER_NS, sm->chip->sm_clock.period));
        break;
    case OP_POLL:
        send_poll(sm, warp);
        break;
    default:
        use_mbarrier(sm, warp, op->kind);
    }
}

static void describe_wait(const struct sm *sm, const struct warp *warp, struct error *err)
{
    const struct kernel *kernel = sm->chip->jobs[warp->job].kernel;
    const struct op *op = warp->op->op;
    uint32_t at[3];
    launch_block_position(&kernel->launch, warp->block->streams->id, at);
    error_append(err, "\n  kernel %s, block (%s), warp %u, at pc 0x%04x (%s), waits for ",
                 kernel_short_name(kernel->name).text, shape_text(at).text, warp->index_in_block,
                 op->pc, op->name);
    if (warp->wait == WAIT_BARRIER) {
        const struct barrier *barrier = &warp->block->barriers[op->arg[0]];
        error_append(err, "barrier %u, which %u of %u warps have reached", op->arg[0],
                     barrier->arrived, warps_expected(warp->block, barrier));
    } else {
        error_append(err,
                     warp->wait == WAIT_POLL ? "write %u to address 0x%" PRIx64
                                             : "phase %u of the mbarrier at 0x%" PRIx64,
                     warp->waits->value, warp->waits->address);
    }
}

unsigned sm_describe_waits(const struct unit *unit, unsigned *budget, struct error *err)
{
    const struct sm *sm = (const struct sm *)unit;
    unsigned stuck = 0;
    for (unsigned slot = 0; slot < sm->slots_per_core; slot++) {
        for (unsigned core = 0; core < sm->core_count; core++) {
            const struct warp *warp = &sm->cores[core].warps[slot];
            stuck += warp->wait != WAIT_NONE;
            if (warp->wait != WAIT_NONE && *budget) {
                --*budget;
                describe_wait(sm, warp, err);
            }
        }
    }
    return stuck;
}
