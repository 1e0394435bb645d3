/* A block's life on an SM: its warps take slots, run out of instructions, drain and leave. */
#include <string.h>

#include "gpu/sm/sm.h"
#include "gpu/watch.h"

static struct warp *take_slot(struct sm *sm)
{
    struct subcore *core = sm->cores;
    for (unsigned i = 1; i < sm->core_count; i++)
        if (sm->cores[i].warp_count < core->warp_count)
            core = &sm->cores[i];
    unsigned slot = lowest_bit(~core->occupied);
    core->occupied |= bit(slot);
    core->warp_count++;
    core->launch_order[slot] = sm->warps_launched++;

    struct warp *warp = &core->warps[slot];

    *warp = (struct warp){
        .core = core, .started = sm->now, .stores = warp->stores, .slot = (uint8_t)slot};
    return warp;
}

static bool clear_warp_state(struct resident_block *block, const struct job *job)
{
    size_t slots = (size_t)job->demand.warps * job->program.slot_count;
    size_t waits = job->program.needs_waits ? job->demand.warps : 0;
    if (!array_reserve(&block->slots, slots) || !array_reserve(&block->waits, waits))
        return false;
    memset(block->slots.items, 0, slots * sizeof *block->slots.items);
    if (waits)
        memset(block->waits.items, 0, waits * sizeof *block->waits.items);
    return true;
}

void block_start(struct sm *sm, const struct message *start)
{
    const struct job *job = &sm->chip->jobs[start->job];
    struct worker *worker = sm->worker;
    struct block_source *source = job->kernel->blocks;
    struct resident_block *block = sm->blocks;
    while (block->streams)
        block++;
    if (clear_warp_state(block, job) || fail_memory(&worker->error))
        block->streams = source->open(source, worker->thread, start->line, &worker->error);
    if (!block->streams) {
        worker->failed = true;
        return;
    }
    if (sm->block_count++ == 0)
        l1_begin_kernel(sm, start);
    cover_begin(&sm->active, sm->now);
    cover_begin(&job->active[sm->unit.number], sm->now);

    const unsigned warps = job->demand.warps;
    block->close = source->close;
    block->job = start->job;
    block->end = sm->now;
    block->unfinished = (uint16_t)warps;
    block->alive = (uint32_t)low_bits(warps);
    block->barriers_in_use = block->have_set_registers = 0;
    block->mbarriers.count = 0;
    if (block->signals.count) {
        table_free(&block->signals);
        block->signals = (struct table){0};
    }
    cluster_join(sm, block, start);
    for (unsigned i = 0; i < warps; i++) {
        struct warp *warp = block->warps[i] = take_slot(sm);
        warp->started += (uint64_t)i * sm->config->dispatch_warp_interval;
        warp->job = start->job;
        warp->block = block;
        warp->cursor = block->streams->warps[i];
        warp->index_in_block = (uint8_t)i;
        warp->slots = &block->slots.items[(size_t)i * job->program.slot_count];
        warp->waits = job->program.needs_waits ? &block->waits.items[i] : NULL;
    }
    block->watch = job->watch && job->watch->sm == sm->unit.number ? job->watch : NULL;
    if (block->watch)
        event_block_start(sm, block, start->line);
    for (unsigned i = 0; sm->informs_scheduler && i < warps; i++)
        scheduler_warp_started(sm, block->warps[i]);
    for (unsigned i = 0; i < warps; i++)
        warp_start(sm, block->warps[i]);
}

/* `block->end` may be ahead of the SM's time. The dispatcher hears a turn-around later still. */
static void block_end(struct sm *sm, struct resident_block *block)
{
    const struct chip *chip = sm->chip;
    struct counters *count = &sm->worker->tallies[block->job]->counters;
    count->blocks++;
    count->any_active_cycles += cover_end(&sm->active, block->end);
    count->sm_active_cycles +=
        cover_end(&chip->jobs[block->job].active[sm->unit.number], block->end);
    if (block->watch)
        event_block_end(sm, block);
    block->close(block->streams);
    block->streams = NULL;
    sm->block_count--;

    struct message done = {.time = clock_time(&chip->sm_clock, block->end) + chip_turnaround(chip),
                           .source = sm->unit.number,
                           .kind = MSG_DONE,
                           .job = block->job};
    outbox_post(sm->worker->outbox, chip->dispatcher, LANE_REQUEST, &done);
}

void warp_drained(struct sm *sm, struct warp *warp)
{
    uint64_t end = max_u64(max_u64(warp->waiting_since, warp->busy_until), sm->now);
    if (warp->op)
        charge(sm, warp, STATE_drain, end - warp->waiting_since);
    tally_of(sm, warp)->counters.warp_cycles += end - warp->started;
    warp->wait = WAIT_NONE;
    warp->core->occupied &= ~bit(warp->slot);
    warp->core->warp_count--;

    struct resident_block *block = warp->block;
    if (block->watch)
        event_warp_end(sm, warp, end);
    block->end = max_u64(block->end, end);
    if (--block->unfinished == 0)
        block_end(sm, block);
}

void warp_exit(struct sm *sm, struct warp *warp, uint64_t cycle)
{
    if (sm->informs_scheduler)
        scheduler_warp_exited(sm, warp);
    warp->core->view.last_issued &= ~bit(warp->slot);
    warp_wait(warp, WAIT_DRAIN, cycle);
    warp->block->alive &= ~(uint32_t)bit(warp->index_in_block);
    sync_warp_exited(sm, warp->block, cycle);
    if (!has_accesses_under_way(warp))
        warp_drained(sm, warp);
}
