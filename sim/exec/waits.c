/*
 * Threads that wait for each other through memory. Whatever its loop looks like, a warp that keeps
 * reading the same things must let others run. Where ptx_mark_polls has recognised the loop, the
 * timing model is also told which write it waits for.
 */
#include "base/hash.h"
#include "exec/access.h"

/* Shared addresses count apart for each block. */
static uint64_t signal_key(const struct warp_state *warp, enum space space, uint64_t address)
{
    return space == SPACE_SHARED ? hash_u64(warp->block->id + 1) + address : address;
}

/* An op waits for one word, so take the one that was written last. */
static void report_poll(struct warp_state *warp, const struct node *node, enum space space,
                        const struct lane_accesses *accesses)
{
    const struct runner *runner = warp->runner;
    uint64_t latest = 0, address = 0;
    EACH_ACTIVE (lane, accesses->lanes[space]) {
        const uint64_t counted_at =
            table_get(&runner->counted_at, signal_key(warp, space, accesses->addresses[lane]));
        const uint64_t writes =
            counted_at ? table_get(&runner->signals, signal_key(warp, space, counted_at - 1)) : 0;
        address = writes > latest ? counted_at - 1 : address;
        latest = max_u64(latest, writes);
    }
    if (latest)
        report_word(warp, node, OP_POLL, space, accesses->lanes[space], address, (uint32_t)latest);
}

void watch_read(struct warp_state *warp, const struct node *node,
                const struct lane_accesses *accesses)
{
    const bool polls = ptx_has(node->in, MOD_POLLS);
    struct cluster_state *cluster = warp->block->cluster;
    uint64_t sight = (uint64_t)(node - warp->code->nodes.items) << 42 |
                     (uint64_t)(warp->block->rank * MAX_BLOCK_WARPS + warp->index) << 32 |
                     accesses->mask;
    EACH_ACTIVE (lane, accesses->mask) {
        uint64_t value = 0;
        memcpy(&value, accesses->places[lane], min_u64(accesses->size, sizeof value));
        sight = hash_u64(sight + accesses->addresses[lane]) + value;
    }
    sight = hash_u64(sight);
    uint64_t *seen = &cluster->sights[sight % COUNT_OF(cluster->sights)];
    warp->staleness = *seen != sight ? 0 : warp->staleness + (polls ? TOO_STALE : 1);
    cluster->vain_rounds = *seen != sight ? 0 : cluster->vain_rounds;
    *seen = sight;
    if (accesses->lanes[SPACE_GLOBAL])
        warp->watching =
            node->routine || ptx_has(node->in, MOD_MAY_WAIT) ? WATCHING_CLOSELY : WATCHING_PERHAPS;
    for (enum space space = SPACE_GLOBAL; polls && space <= SPACE_SHARED; space++)
        report_poll(warp, node, space, accesses);
}

/* The model counts a write once, at its first lane's address. Other blocks' memory is left out. */
void count_signal(struct warp_state *warp, const struct lane_accesses *accesses)
{
    struct runner *runner = warp->runner;
    for (enum space space = SPACE_GLOBAL; space <= SPACE_SHARED; space++) {
        const uint32_t lanes = accesses->lanes[space];
        const uint64_t address = lanes ? accesses->addresses[lowest_bit(lanes)] : 0;
        if (!lanes || (space == SPACE_SHARED && address >> SHARED_RANK_SHIFT))
            continue;
        uint64_t *entry = table_put(&runner->signals, signal_key(warp, space, address));
        if (entry)
            *entry = runner->changes << 32 | (uint32_t)(*entry + 1);
        EACH_ACTIVE (lane, lanes)
            if (entry && (entry = table_put(&runner->counted_at,
                                            signal_key(warp, space, accesses->addresses[lane]))))
                *entry = address + 1;
        if (!entry)
            warp_out_of_memory(warp);
    }
}

void forget_signals(struct runner *runner)
{
    table_free(&runner->signals);
    table_free(&runner->counted_at);
    runner->signals = runner->counted_at = (struct table){0};
}
