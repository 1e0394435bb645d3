/*
 * Barriers, mbarriers and polls. A task's warps share one core, so a wait inside it takes no time:
 * it only decides whose turn it is. Copies are over, in program order, once they have been issued.
 */
#include <inttypes.h>

#include "cpu/team.h"

static uint32_t warps_needed(const struct cpu_block *block, const struct cpu_barrier *barrier)
{
    return barrier->expected ? barrier->expected : block->alive;
}

static void release_if_full(const struct cpu_block *block, struct cpu_barrier *barrier)
{
    if (barrier->arrived && barrier->arrived >= warps_needed(block, barrier)) {
        barrier->arrived = 0;
        barrier->releases++;
    }
}

void sync_note_exit(struct cpu_block *block)
{
    block->alive--;
    for (unsigned i = 0; i < BARRIER_COUNT; i++)
        release_if_full(block, &block->barriers[i]);
}

static void arrive(struct cpu_warp *warp, const struct op *op, uint32_t mask, uint32_t value)
{
    const unsigned number = value % BARRIER_COUNT;
    warp->barrier_lanes = warp->barrier == number ? warp->barrier_lanes : 0;
    warp->barrier = number;
    if (is_another_path(&warp->barrier_lanes, mask))
        return;
    struct cpu_barrier *barrier = &warp->block->barriers[number];
    barrier->expected = (uint32_t)divide_up(value / BARRIER_COUNT, WARP_LANES);
    barrier->arrived++;
    warp->count = barrier->releases;
    warp->wait = op->kind == OP_BARRIER ? WAITS_BARRIER : WAITS_NOT;
    release_if_full(warp->block, barrier);
}

static struct untimed_mbarrier *need_mbarrier(struct cpu_team *team, struct cpu_block *block,
                                              uint64_t address)
{
    struct untimed_mbarrier *barrier = mbarriers_find_or_add(&block->mbarriers, address);
    if (!barrier)
        team_fail_memory(team);
    return barrier;
}

void sync_note_copy(struct cpu_team *team, struct member *member, const struct bulk *bulk)
{
    struct task *task = member->tasks;
    const uint64_t targets = bulk->multicast ? bulk->multicast & low_bits(task->block_count)
                                             : bit(block_of(member, bulk->barrier)->rank);
    for (uint64_t rest = targets; rest; rest &= rest - 1) {
        struct untimed_mbarrier *barrier =
            need_mbarrier(team, &task->blocks[lowest_bit(rest)], bulk->barrier);
        if (barrier)
            mbarrier_apply(barrier, OP_MBARRIER_COMPLETE, 0, bulk->bytes);
    }
}

void sync_note_write(struct cpu_team *team, struct member *member, enum space space,
                     uint64_t address)
{
    const bool is_global = space != SPACE_SHARED;
    uint64_t *time = is_global ? table_put(&team->signal_times, address) : NULL;
    if (time)
        *time = max_u64(*time, member->core.stores_done + 1);
    uint64_t *writes =
        is_global ? table_put(&team->signals, address)
                  : table_put(&block_of(member, address)->signals, offset_in_block(address));
    if (writes)
        ++*writes;
    if (!writes || (is_global && !time))
        team_fail_memory(team);
    team->has_signalled |= is_global;
}

static void run_mbarrier(struct cpu_team *team, struct member *member, const struct op *op,
                         uint64_t address, uint32_t value)
{
    struct cpu_warp *warp = member->running;
    const unsigned flags = op->kind == OP_MBARRIER_ARRIVE ? op->arg[0] : 0;
    const bool is_own = op->kind == OP_MBARRIER_WAIT || flags & ARRIVE_AFTER_COPIES;
    struct untimed_mbarrier *barrier =
        need_mbarrier(team, is_own ? warp->block : block_of(member, address), address);
    if (!barrier)
        return;
    if (op->kind != OP_MBARRIER_WAIT) {
        mbarrier_apply(barrier, op->kind, flags, value);
    } else if (barrier->phases % 2 == value % 2) {
        warp->wait = WAITS_MBARRIER;
        warp->address = address;
        warp->count = barrier->phases;
    }
}

void sync_run(struct cpu_team *team, struct member *member, const struct op *op, uint32_t mask)
{
    struct cpu_warp *warp = member->running;
    struct core *core = &member->core;
    uint64_t address = 0;
    uint32_t value = op->kind == OP_SLEEP ? op->arg[0] : op->arg[0] + BARRIER_COUNT * op->arg[1];
    if (op->space) {
        struct access access;
        warp->cursor->next_access(warp->cursor, op, mask, &access);
        address = access.base + (uint64_t)access.offsets[lowest_bit(mask)];
        value = access.value;
    }
    switch (op->kind) {
    case OP_BARRIER:
    case OP_BARRIER_ARRIVE:
        arrive(warp, op, mask, value);
        break;
    case OP_FENCE:
        if (!(op->flags & OP_BLOCK_SCOPE))
            core_fence(core);
        break;
    case OP_SLEEP:
        core_stall(core,
                   core->start.cycle + divide_up(min_u64(value, MAX_SLEEP_NS) * FS_PER_NS,
                                                 core->caches.uncore->clock.period),
                   SLOT_core);
        break;
    case OP_POLL:
        warp->wait = WAITS_POLL;
        warp->address = address;
        warp->count = value;
        break;
    case OP_CLUSTER_ARRIVE:
        warp->cluster_arrivals += !is_another_path(&warp->cluster_lanes, mask);
        break;
    case OP_CLUSTER_WAIT:
        warp->wait = WAITS_CLUSTER;
        break;
    default:
        run_mbarrier(team, member, op, address, value);
    }
}

static unsigned warps_behind(const struct task *task, const struct cpu_warp *warp)
{
    unsigned behind = 0;
    for (const struct cpu_warp *other = task->warps; other < task->warps + task->warp_count;
         other++)
        behind += other->wait != HAS_EXITED && other->cluster_arrivals < warp->cluster_arrivals;
    return behind;
}

static bool is_polled(struct cpu_team *team, struct core *core, const struct cpu_warp *warp)
{
    if (warp->last->op->space == SPACE_SHARED)
        return table_get(&warp->block->signals, offset_in_block(warp->address)) >= warp->count;
    if (table_get(&team->signals, warp->address) < warp->count)
        return false;
    /* The line has to come from the core that wrote it. */
    core->charged = &team->tally->ops[warp->last - team->code.ops];
    core_stall(core,
               max_u64(core->start.cycle, table_get(&team->signal_times, warp->address)) +
                   2 * core->caches.uncore->l3_cycles,
               SLOT_memory);
    return true;
}

bool sync_may_go_on(struct cpu_team *team, struct member *member, struct task *task,
                    struct cpu_warp *warp)
{
    const bool is_over =
        warp->wait == WAITS_BARRIER ? warp->block->barriers[warp->barrier].releases != warp->count
        : warp->wait == WAITS_MBARRIER
            ? mbarriers_find(&warp->block->mbarriers, warp->address)->phases != warp->count
        : warp->wait == WAITS_CLUSTER ? !warps_behind(task, warp)
        : warp->wait == WAITS_POLL    ? is_polled(team, &member->core, warp)
                                      : warp->wait == WAITS_NOT;
    warp->wait = is_over ? WAITS_NOT : warp->wait;
    return is_over;
}

static void describe(const struct cpu_team *team, const struct task *task,
                     const struct cpu_warp *warp)
{
    const struct launch *launch = &team->kernel->launch;
    const struct op *op = warp->last->op;
    struct error *err = team->err;
    uint32_t at[3];
    launch_block_position(launch, warp->block->streams->id, at);
    error_append(err, "\n  kernel %s, block (%s), warp %u, at ",
                 kernel_short_name(team->kernel->name).text, shape_text(at).text,
                 warp->index % launch_warps(launch));
    if (op->line)
        error_append(err, "line %u, ", op->line);
    error_append(err, "pc 0x%04x (%s), waits for ", op->pc, op->name);
    if (warp->wait == WAITS_BARRIER) {
        const struct cpu_barrier *barrier = &warp->block->barriers[warp->barrier];
        error_append(err, "barrier %u, which %u of %u warps have reached", warp->barrier,
                     barrier->arrived, warps_needed(warp->block, barrier));
    } else if (warp->wait == WAITS_MBARRIER) {
        const struct untimed_mbarrier *barrier =
            mbarriers_find(&warp->block->mbarriers, warp->address);
        error_append(err, "the mbarrier at 0x%" PRIx64 ", which ", barrier->address);
        if (barrier->is_initialised)
            error_append(err, "lacks %" PRId64 " arrivals and %" PRId64 " bytes",
                         barrier->arrivals_left, barrier->bytes_left);
        else
            error_append(err, "was never initialised");
    } else if (warp->wait == WAITS_CLUSTER) {
        error_append(err, "the cluster barrier, which %u warps have not reached",
                     warps_behind(task, warp));
    } else {
        error_append(err, "write %" PRIu64 " to %saddress 0x%" PRIx64, warp->count,
                     op->space == SPACE_SHARED ? "shared " : "", warp->address);
    }
}

unsigned sync_describe(const struct cpu_team *team, const struct task *task, unsigned *budget)
{
    for (unsigned i = 0; *budget && i < task->warp_count; i++) {
        if (task->warps[i].wait != HAS_EXITED) {
            describe(team, task, &task->warps[i]);
            --*budget;
        }
    }
    return task->alive;
}
