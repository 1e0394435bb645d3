#include "trace/accelsim/rehearsal.h"

#include <stdlib.h>

#include "base/bits.h"
#include "kernel/mbarriers.h"

bool rehearsal_note(struct rehearsal *rehearsal, uint64_t block, unsigned warp, const struct op *op,
                    const struct execution *execution)
{
    const bool completes =
        op->kind == OP_COPY_BULK && (op->arg[0] == BULK_LOAD || op->arg[0] == BULK_SHARED);
    if (!execution->mask || !(completes || op_has_value(op) || op->kind == OP_BARRIER ||
                              op->kind == OP_BARRIER_ARRIVE || op->kind == OP_CLUSTER_ARRIVE ||
                              op->kind == OP_CLUSTER_WAIT))
        return true;
    struct cue cue = {.place = block,
                      .number = (uint32_t)rehearsal->cues.count,
                      .op = execution->op,
                      .mask = execution->mask,
                      .warp = (uint8_t)warp};
    if (completes) {
        cue.address = execution->bulk.barrier;
        cue.value = execution->bulk.bytes;
        cue.mask = execution->bulk.multicast;
    } else if (op_has_value(op)) {
        cue.address = (uint32_t)execution->addresses[lowest_bit(execution->mask)];
        cue.value = execution->value;
    }
    return array_push(&rehearsal->cues, cue);
}

/* The rules below are those of the model, in gpu/sm/. */
struct player {
    const struct cue *next, *end;
    uint32_t barrier, barrier_lanes, cluster_lanes, cluster_arrivals;
};

struct played_block {
    struct player warps[MAX_BLOCK_WARPS];
    uint32_t alive;
    struct {
        uint32_t arrived, expected, waiting;
    } barriers[BARRIER_COUNT];
    mbarrier_list mbarriers;
};

struct stage {
    const struct op *ops;
    unsigned size, warps;
    bool out_of_memory;
    struct played_block blocks[MAX_CLUSTER_BLOCKS];
};

static bool play_mbarrier(struct stage *stage, unsigned own_rank, const struct cue *cue)
{
    const struct op *op = &stage->ops[cue->op];
    const uint32_t named = (cue->address >> SHARED_RANK_SHIFT) - 1;
    uint64_t ranks = op->kind == OP_COPY_BULK && cue->mask
                         ? cue->mask & low_bits(stage->size)
                         : bit(named < stage->size ? named : own_rank);
    for (; ranks; ranks &= ranks - 1) {
        struct untimed_mbarrier *barrier =
            mbarriers_find_or_add(&stage->blocks[lowest_bit(ranks)].mbarriers, cue->address);
        stage->out_of_memory |= !barrier;
        if (!barrier || op->kind == OP_MBARRIER_WAIT)
            return barrier && barrier->phases % 2 != cue->value % 2;
        mbarrier_apply(barrier, op->kind == OP_COPY_BULK ? OP_MBARRIER_COMPLETE : op->kind,
                       op->arg[0], cue->value);
    }
    return true;
}

static void release_barriers(struct played_block *block)
{
    for (unsigned i = 0; i < BARRIER_COUNT; i++) {
        const uint32_t expected = block->barriers[i].expected;
        if (block->barriers[i].arrived >= (expected ? expected : count_bits(block->alive)))
            block->barriers[i].arrived = block->barriers[i].waiting = 0;
    }
}

static bool is_held(const struct played_block *block, unsigned warp)
{
    return block->barriers[block->warps[warp].barrier].waiting & bit(warp);
}

static void play_barrier(struct played_block *block, const struct op *op, const struct cue *cue)
{
    struct player *warp = &block->warps[cue->warp];
    if (warp->barrier != op->arg[0])
        warp->barrier_lanes = 0;
    warp->barrier = op->arg[0];
    if (is_another_path(&warp->barrier_lanes, cue->mask))
        return;
    block->barriers[warp->barrier].arrived++;
    block->barriers[warp->barrier].expected = (uint32_t)divide_up(op->arg[1], WARP_LANES);
    if (op->kind == OP_BARRIER)
        block->barriers[warp->barrier].waiting |= (uint32_t)bit(cue->warp);
    release_barriers(block);
}

static bool cluster_has_arrived(const struct stage *stage, uint32_t times)
{
    for (const struct played_block *block = stage->blocks; block < stage->blocks + stage->size;
         block++)
        for (uint32_t rest = block->alive; rest; rest &= rest - 1)
            if (block->warps[lowest_bit(rest)].cluster_arrivals < times)
                return false;
    return true;
}

/* False if the warp must wait. */
static bool play_cue(struct stage *stage, unsigned rank, const struct cue *cue)
{
    const struct op *op = &stage->ops[cue->op];
    struct player *warp = &stage->blocks[rank].warps[cue->warp];
    if (op->kind == OP_CLUSTER_WAIT)
        return cluster_has_arrived(stage, warp->cluster_arrivals);
    if (op->kind == OP_CLUSTER_ARRIVE)
        warp->cluster_arrivals += !is_another_path(&warp->cluster_lanes, cue->mask);
    else if (op->kind == OP_BARRIER || op->kind == OP_BARRIER_ARRIVE)
        play_barrier(&stage->blocks[rank], op, cue);
    else
        return play_mbarrier(stage, rank, cue);
    return true;
}

/* Runs a warp as far as it can go. True if it moved. */
static bool play_warp(struct stage *stage, unsigned rank, unsigned index)
{
    struct played_block *block = &stage->blocks[rank];
    struct player *warp = &block->warps[index];
    const struct cue *before = warp->next;
    while ((block->alive & bit(index)) && !is_held(block, index)) {
        if (warp->next == warp->end) {
            block->alive &= ~(uint32_t)bit(index);
            release_barriers(block);
            return true;
        }
        if (!play_cue(stage, rank, warp->next))
            break;
        warp->next++;
    }
    return warp->next != before;
}

static bool play_cluster(struct stage *stage, const struct cue *first, const struct cue *end,
                         bool backwards)
{
    for (const struct cue *cue = first; cue < end; cue++) {
        struct played_block *block = &stage->blocks[cue->place % MAX_CLUSTER_BLOCKS];
        struct player *warp = &block->warps[cue->warp];
        warp->next = warp->next ? warp->next : cue;
        warp->end = cue + 1;
        block->alive |= (uint32_t)bit(cue->warp);
    }
    const unsigned players = stage->size * stage->warps;
    for (bool moved = true; moved;) {
        moved = false;
        for (unsigned i = 0; i < players; i++) {
            const unsigned player = backwards ? players - 1 - i : i;
            moved |= play_warp(stage, player / stage->warps, player % stage->warps);
        }
    }
    bool finished = !stage->out_of_memory;
    for (unsigned rank = 0; rank < stage->size; rank++) {
        finished &= !stage->blocks[rank].alive;
        free(stage->blocks[rank].mbarriers.items);
        stage->blocks[rank] = (struct played_block){0};
    }
    return finished;
}

static uint64_t place_of(const struct launch *launch, uint64_t block)
{
    uint32_t at[3];
    uint64_t cluster = 0, rank = 0;
    launch_block_position(launch, block, at);
    for (int axis = 2; axis >= 0; axis--) {
        cluster = cluster * launch->grid[axis] + at[axis] / launch->cluster[axis];
        rank = rank * launch->cluster[axis] + at[axis] % launch->cluster[axis];
    }
    return cluster * MAX_CLUSTER_BLOCKS + rank;
}

static int by_warp(const void *left, const void *right)
{
    const struct cue *a = left, *b = right;
    if (a->place != b->place)
        return a->place < b->place ? -1 : 1;
    if (a->warp != b->warp)
        return a->warp - b->warp;
    return (a->number > b->number) - (a->number < b->number);
}

bool rehearsal_succeeds(struct rehearsal *rehearsal, const struct launch *launch,
                        const struct op *ops)
{
    if (!rehearsal->cues.count)
        return true;
    struct cue *cues = rehearsal->cues.items, *cues_end = cues + rehearsal->cues.count;
    for (struct cue *cue = cues; cue < cues_end; cue++)
        cue->place = place_of(launch, cue->place);
    qsort(cues, rehearsal->cues.count, sizeof *cues, by_warp);

    struct stage *stage = calloc(1, sizeof *stage);
    bool ok = stage && volume(launch->cluster) <= MAX_CLUSTER_BLOCKS;
    if (ok) {
        stage->ops = ops;
        stage->size = (unsigned)volume(launch->cluster);
        stage->warps = launch_warps(launch);
    }
    /* Waits that were read rightly end in any order of warps, so try two opposite ones. */
    for (const struct cue *first = cues, *end = cues; ok && first < cues_end; first = end) {
        while (end < cues_end &&
               end->place / MAX_CLUSTER_BLOCKS == first->place / MAX_CLUSTER_BLOCKS)
            end++;
        ok = play_cluster(stage, first, end, false) && play_cluster(stage, first, end, true);
    }
    free(stage);
    return ok;
}
