/*
 * The load/store unit. Shared accesses are timed as they issue. Global ones go through a queue, in
 * order, and stall it when L1 can send no more. Both take turns in the same banks.
 */
#include "gpu/sm/sm.h"

/* Local memory's lines lie above every 64-bit address, with a region for each warp slot. */
#define GLOBAL_LINES bit(64 - 7)
enum { LOCAL_LINE_BITS = 22, SLOT_BITS = 10 };

bool lsu_init(struct sm *sm)
{
    const struct config *config = sm->config;
    struct lsu *lsu = &sm->lsu;
    for (uint64_t sectors = 0; sectors <= LINE_SECTORS; sectors++) {
        uint64_t bytes = sectors * SECTOR_BYTES;
        lsu->request_cycles[sectors] =
            (uint8_t)max_u64(1, divide_up(bytes, config->noc_request_width));
        lsu->reply_cycles[sectors] = (uint8_t)divide_up(bytes, config->noc_reply_width);
    }
    /* Every load in flight has a waiter in the miss queue, except the one being looked up. */
    uint32_t loads = config->l1_miss_entries * WAITERS_PER_ENTRY + 1;
    lsu->queue_size = config->sm_subcores * config->lsu_queue;
    lsu->queue = malloc(lsu->queue_size * sizeof *lsu->queue);
    lsu->loads = malloc(loads * sizeof *lsu->loads);
    lsu->credits_used = calloc_aligned(config->l2_slices, sizeof *lsu->credits_used);
    return lsu->queue && lsu->loads && lsu->credits_used && pool_init(&lsu->load_pool, loads) &&
           misses_init(&lsu->misses, config->l1_miss_entries) &&
           cache_init(&lsu->l1, config->l1_size / LINE_BYTES, config->l1_ways, sm->chip->l1_policy);
}

void lsu_free(struct lsu *lsu)
{
    free(lsu->queue);
    free(lsu->loads);
    free(lsu->credits_used);
    pool_free(&lsu->load_pool);
    misses_free(&lsu->misses);
    cache_free(&lsu->l1);
}

static const struct footprint *read_footprint(struct sm *sm, struct warp *warp,
                                              struct access *access)
{
    warp->cursor->next_access(warp->cursor, warp->op->op, warp->mask, access);
    return footprint_of(sm->worker->memo, sm->config, sm->chip->jobs[warp->job].serial,
                        warp->op->op, warp->mask, access);
}

static uint64_t take_banks(struct lsu *lsu, uint64_t earliest, unsigned passes)
{
    uint64_t start = max_u64(lsu->banks_free, earliest);
    lsu->banks_free = start + passes;
    return start;
}

uint64_t lsu_issue_shared(struct sm *sm, struct warp *warp)
{
    const struct timed_op *op = warp->op;
    struct op_stats *row = &tally_of(sm, warp)->ops[op->index];
    unsigned passes = 1;
    if (op->op->kind != OP_SHUFFLE) {
        struct access access;
        const struct footprint *footprint = read_footprint(sm, warp, &access);
        passes = footprint->passes;
        row->shared_bank_conflicts += footprint->conflicts;
    }
    row->shared_wavefronts += passes;
    uint64_t start = take_banks(&sm->lsu, sm->now + 1, passes);
    uint64_t done = start + passes + op->latency - IN_LATENCY;
    set_result_at(warp, op, done);
    warp->busy_until = max_u64(warp->busy_until, done);

    struct subcore *core = warp->core;
    core->shared_starts[core->shared_oldest++] = start;
    core->shared_oldest = core->shared_oldest == sm->config->lsu_queue ? 0 : core->shared_oldest;
    return core->shared_starts[core->shared_oldest];
}

static void plan(struct lsu *lsu)
{
    uint64_t head = lsu->queued && !lsu->stalled
                        ? max_u64(lsu->queue[lsu->head].not_before, lsu->head_free)
                        : NEVER;
    lsu->next = min_u64(head, lsu->next_reply);
}

static void plan_reply(struct sm *sm)
{
    sim_time arrival = inbox_time(&sm->unit.inboxes[LANE_REPLY]);
    sm->lsu.next_reply =
        arrival < NEVER ? max_u64(clock_cycle(&sm->chip->sm_clock, arrival), sm->lsu.reply_free)
                        : NEVER;
}

void lsu_plan(struct sm *sm)
{
    plan_reply(sm);
    plan(&sm->lsu);
}

static uint64_t line_number(const struct sm *sm, const struct warp *warp, uint64_t base,
                            int64_t offset)
{
    if (warp->op->op->space != SPACE_LOCAL)
        return (base / LINE_BYTES + (uint64_t)offset) % GLOBAL_LINES;
    uint64_t region = (uint64_t)sm->unit.number << SLOT_BITS | (uint64_t)(warp - sm->warps);
    uint64_t word = base / LINE_BYTES * WARP_LANES + (uint64_t)offset;
    return GLOBAL_LINES + (region << LOCAL_LINE_BITS) + word % bit(LOCAL_LINE_BITS);
}

static void list_lines(const struct sm *sm, const struct footprint *footprint, uint64_t base,
                       struct queued_access *queued)
{
    for (unsigned i = 0; i < footprint->line_count; i++) {
        const struct line_touch *touch = &footprint->lines[i];
        uint64_t line = line_number(sm, queued->warp, base, touch->line);
        queued->lines[i] = (struct queued_line){line, cache_set_of(line, sm->lsu.l1.sets),
                                                touch->sectors, touch->full, touch->depth};
        cache_prefetch(&sm->lsu.l1, queued->lines[i].set);
    }
    queued->line_count = footprint->line_count;
    queued->repeats = footprint->repeats;
    queued->passes = footprint->passes;
}

uint64_t lsu_issue_global(struct sm *sm, struct warp *warp)
{
    struct lsu *lsu = &sm->lsu;
    const struct timed_op *op = warp->op;
    struct access access;
    const struct footprint *footprint = read_footprint(sm, warp, &access);
    struct op_stats *row = &tally_of(sm, warp)->ops[op->index];
    row->global_requests++;
    row->global_sectors += footprint->sectors;
    row->global_wasted_sectors += footprint->sectors - divide_up(footprint->bytes, SECTOR_BYTES);
    row->global_bytes += footprint->bytes;

    unsigned tail = lsu->head + lsu->queued++;
    struct queued_access *queued =
        &lsu->queue[tail - (tail >= lsu->queue_size ? lsu->queue_size : 0)];
    queued->warp = warp;
    queued->op = op;
    queued->not_before = sm->now + 1;

    queued->signal_offset =
        (access.base + (uint64_t)access.offsets[lowest_bit(warp->mask)]) % LINE_BYTES;
    list_lines(sm, footprint, access.base, queued);
    if (op->op->kind == OP_COPY_ASYNC) {
        struct groups *groups = &warp->waits->groups[GROUP_COPY];
        queued->group = groups->committed;
        groups->open.pending++;
        if (op->op->flags & OP_COMMITS)
            groups_commit(groups);
    }
    if (op->op->kind != OP_STORE)
        set_result(warp, op, RESULT_PENDING);
    warp->accesses++;
    plan(lsu);
    return ++warp->core->global_queued == sm->config->lsu_queue ? NEVER : 0;
}

void lsu_end_load_part(struct sm *sm, uint16_t index, uint64_t cycle)
{
    struct load *load = &sm->lsu.loads[index];
    load->done = max_u64(load->done, cycle);
    if (--load->parts_left)
        return;
    struct warp *warp = load->warp;
    if (load->op->op->kind == OP_COPY_ASYNC) {
        struct group *group = group_numbered(&warp->waits->groups[GROUP_COPY], load->group);
        group->pending--;
        group->done = max_u64(group->done, load->done);
    }
    set_result_at(warp, load->op, load->done);
    warp->busy_until = max_u64(warp->busy_until, load->done);
    warp->accesses--;
    pool_give(&sm->lsu.load_pool, index);
    sync_check_wait(sm, warp);
}

static void serve_head(struct sm *sm)
{
    struct lsu *lsu = &sm->lsu;
    const struct queued_access *access = &lsu->queue[lsu->head];
    struct warp *warp = access->warp;
    struct counters *count = &tally_of(sm, warp)->counters;
    const bool loads = expects_data(access->op->op);
    if (!lsu->begun) {
        lsu->begun = true;
        lsu->lines_done = 0;
        lsu->start = take_banks(lsu, sm->now, access->passes);
        lsu->head_free = lsu->banks_free;
        count->l1_wavefronts += access->passes;
        if (loads) {
            lsu->load = pool_take(&lsu->load_pool);
            lsu->loads[lsu->load] = (struct load){warp, access->op, 0, 1, access->group};
        }
    }
    lsu->stalled = !l1_look_up(sm, access);
    count->l1_queue_full += lsu->stalled;
    if (lsu->stalled)
        return;

    lsu->begun = false;
    lsu->head_free = max_u64(lsu->head_free, sm->now + 1);
    /* An empty queue starts again from its first entry, which is still in the host's cache. */
    lsu->head = --lsu->queued && lsu->head + 1 < lsu->queue_size ? lsu->head + 1 : 0;
    if (warp->core->global_queued-- == sm->config->lsu_queue)
        subcore_reopen(sm, warp->core, PIPE_GLOBAL, sm->now);
    if (loads) {
        lsu_end_load_part(sm, lsu->load, lsu->head_free + access->op->latency - IN_LATENCY);
    } else {
        warp->busy_until = max_u64(warp->busy_until, lsu->head_free);
        warp->accesses--;
        sync_check_wait(sm, warp);
    }
}

void lsu_step(struct sm *sm)
{
    struct lsu *lsu = &sm->lsu;
    for (; lsu->next_reply <= sm->now; plan_reply(sm))
        l1_take_reply(sm, inbox_pop(&sm->unit.inboxes[LANE_REPLY]));
    plan(lsu);
    if (lsu->next <= sm->now) {
        serve_head(sm);
        plan(lsu);
    }
}
