/*
 * The load/store unit, L1, and the SM's two network ports. Shared accesses are timed as they
 * issue. Global ones go through a queue, in order, and stall it when L1 can send no more.
 * Both take turns in the same banks.
 */

#include "gpu/sm/sm.h"

/* Local memory's lines lie above every 64-bit address, with a region for each warp slot. */
#define GLOBAL_LINES bit(64 - 7)
enum { LOCAL_LINE_BITS = 22, SLOT_BITS = 10 };

/* An access starts the cycle after it issues, and its first pass is part of the latency. */
enum { IN_LATENCY = 2 };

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

/* L1 is not coherent, so each kernel starts with it empty. It gets what shared memory leaves. */
void lsu_begin_kernel(struct sm *sm, const struct message *start)
{
    struct lsu *lsu = &sm->lsu;
    uint64_t launch = sm->chip->jobs[start->job].serial;
    if (launch <= lsu->newest_launch && start->value == lsu->carveout)
        return;
    lsu->newest_launch = max_u64(lsu->newest_launch, launch);
    lsu->carveout = start->value;
    cache_reset(&lsu->l1, (sm->config->l1_size - lsu->carveout) / LINE_BYTES);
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

static void end_load_part(struct sm *sm, uint16_t index, uint64_t cycle)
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

/* One line of the access at the head of the queue. */
struct line_request {
    const struct queued_access *access;
    const struct queued_line *at;
    struct tally *tally;
    struct l2_place l2;
};

static bool can_send(struct sm *sm, struct line_request *request)
{
    request->l2 = l2_place_of(&sm->chip->map, sm->partition, request->at->line);
    return misses_have_room(&sm->lsu.misses) &&
           sm->lsu.credits_used[request->l2.slice] < sm->config->noc_credits;
}

static void send(struct sm *sm, const struct line_request *request, enum message_kind kind,
                 uint16_t id, uint8_t sectors)
{
    struct lsu *lsu = &sm->lsu;
    const struct queued_access *access = request->access;
    unsigned carried = kind == MSG_READ ? 0 : sector_count(sectors);
    request->tally->counters.noc_request_bytes += (uint64_t)carried * SECTOR_BYTES;
    lsu->request_free =
        max_u64(lsu->request_free, max_u64(lsu->start, sm->now)) + lsu->request_cycles[carried];
    lsu->credits_used[request->l2.slice]++;
    struct message message = {
        .time = clock_time(&sm->chip->sm_clock, lsu->request_free) + sm->config->noc_latency,
        .line = request->at->line,
        .set = request->l2.set,
        .source = sm->unit.number,
        .id = id,
        .kind = (uint8_t)kind,
        .job = access->warp->job,
        .sectors = sectors,
        .full = request->at->full,
        .depth = request->at->depth,
        .offset = access->signal_offset,
        .signals = (access->op->op->flags & OP_SIGNALS) && lsu->lines_done == 0};
    outbox_post(sm->worker->outbox, sm->chip->first_slice + request->l2.slice, LANE_REQUEST,
                &message);
}

static void send_write(struct sm *sm, const struct line_request *request, enum message_kind kind)
{
    struct warp *warp = request->access->warp;
    send(sm, request, kind, (uint16_t)(warp - sm->warps), request->at->sectors);
    sm->lsu.misses.in_flight++;
    warp->stores++;
    request->tally->writes_in_flight++;
}

static struct fetch await_sectors(struct lsu *lsu, struct cache_line *line, unsigned sectors)
{
    lsu->loads[lsu->load].parts_left++;
    return misses_add(&lsu->misses, line,
                      (struct waiter){.id = lsu->load, .needs = (uint8_t)sectors});
}

static void keep_in_l1(struct lsu *lsu, struct cache_place *place)
{
    if (place->line) {
        cache_touch(&lsu->l1, place);
        return;
    }
    struct cache_line evicted;
    cache_insert(&lsu->l1, place, &evicted);
    misses_evict(&lsu->misses, &evicted);
}

static bool load_line(struct sm *sm, struct line_request *request, bool cached)
{
    struct lsu *lsu = &sm->lsu;
    struct cache_place place = {0};
    if (cached)
        place = cache_find(&lsu->l1, request->at->line, request->at->set);
    unsigned sectors = request->at->sectors;
    unsigned missing = sectors & ~(place.line ? place.line->valid : 0U);
    unsigned fresh = missing & ~misses_pending(&lsu->misses, place.line);
    if (fresh ? !can_send(sm, request) : missing && !pool_has_room(&lsu->misses.waiter_pool))
        return false;

    struct counters *count = &request->tally->counters;
    count->l1_load_sectors += sector_count(sectors);
    count->l1_load_hits += sector_count(sectors & ~missing);
    count->l1_load_merges += sector_count(missing & ~fresh);
    if (cached)
        keep_in_l1(lsu, &place);
    struct fetch fetch = missing ? await_sectors(lsu, place.line, missing) : (struct fetch){0};
    if (fetch.sectors)
        send(sm, request, MSG_READ, fetch.id, fetch.sectors);
    return true;
}

/* Stores write through. L1 keeps the sectors that they cover wholly. */
static bool store_line(struct sm *sm, struct line_request *request, bool cached)
{
    if (!can_send(sm, request))
        return false;
    struct cache_place place = cache_find(&sm->lsu.l1, request->at->line, request->at->set);
    struct counters *count = &request->tally->counters;
    count->l1_store_sectors += sector_count(request->at->sectors);
    count->l1_store_hits += place.line ? sector_count(request->at->sectors & place.line->valid) : 0;
    if (cached && request->at->full) {
        keep_in_l1(&sm->lsu, &place);
        place.line->valid |= request->at->full;
    }
    send_write(sm, request, MSG_WRITE);
    return true;
}

static bool expects_data(const struct op *op)
{
    return op->kind != OP_STORE && (op->kind != OP_ATOMIC || op->write_count);
}

/* Atomics are done in L2, which leaves any copy here stale. */
static bool update_line(struct sm *sm, struct line_request *request)
{
    if (!can_send(sm, request))
        return false;
    const uint8_t sectors = request->at->sectors;
    struct cache_line *copy = cache_find(&sm->lsu.l1, request->at->line, request->at->set).line;
    if (copy)
        copy->valid &= (uint8_t)~sectors;
    request->tally->counters.l1_atomic_sectors += sector_count(sectors);
    if (expects_data(request->access->op->op))
        send(sm, request, MSG_ATOMIC, await_sectors(&sm->lsu, NULL, sectors).id, sectors);
    else
        send_write(sm, request, MSG_REDUCE);
    return true;
}

/* Goes on through the head's lines. False if it had to stop. */
static bool look_up_lines(struct sm *sm, const struct queued_access *access)
{
    struct lsu *lsu = &sm->lsu;
    const struct op *op = access->op->op;
    const bool cached = !(op->flags & OP_BYPASS_L1);
    struct line_request request = {.access = access, .tally = tally_of(sm, access->warp)};
    for (struct queued_line repeated; lsu->lines_done < access->line_count * access->repeats;
         lsu->lines_done++) {
        if (lsu->lines_done < access->line_count) {
            request.at = &access->lines[lsu->lines_done];
        } else {
            repeated = access->lines[lsu->lines_done % access->line_count];
            repeated.line += (unsigned)lsu->lines_done / access->line_count;
            repeated.set = cache_set_of(repeated.line, lsu->l1.sets);
            request.at = &repeated;
        }
        if (!(op->kind == OP_STORE    ? store_line(sm, &request, cached)
              : op->kind == OP_ATOMIC ? update_line(sm, &request)
                                      : load_line(sm, &request, cached)))
            return false;
    }
    return true;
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
    lsu->stalled = !look_up_lines(sm, access);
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
        end_load_part(sm, lsu->load, lsu->head_free + access->op->latency - IN_LATENCY);
    } else {
        warp->busy_until = max_u64(warp->busy_until, lsu->head_free);
        warp->accesses--;
        sync_check_wait(sm, warp);
    }
}

static void take_reply(struct sm *sm, const struct message *reply)
{
    struct lsu *lsu = &sm->lsu;
    if (reply->kind == MSG_WAKE) {
        warp_resume(sm, &sm->warps[reply->id], sm->now + sm->config->l1_latency);
        return;
    }
    struct tally *tally = sm->worker->tallies[reply->job];
    lsu->credits_used[reply->source - sm->chip->first_slice]--;
    lsu->stalled = false;
    if (reply->kind == MSG_ACK) {
        struct warp *warp = &sm->warps[reply->id];
        lsu->misses.in_flight--;
        tally_write_landed(tally, clock_time(&sm->chip->sm_clock, sm->now));
        if (--warp->stores == 0 && warp->wait == WAIT_FENCE)
            sync_check_wait(sm, warp);
        return;
    }
    tally->counters.noc_reply_bytes += sector_bytes(reply->sectors);
    lsu->reply_free = sm->now + lsu->reply_cycles[sector_count(reply->sectors)];
    uint64_t usable = lsu->reply_free + sm->config->l1_latency - IN_LATENCY;
    for (uint16_t next = misses_fill(&lsu->misses, reply->id, reply->sectors); next != NO_WAITER;) {
        struct waiter waiter = misses_pop(&lsu->misses, next);
        end_load_part(sm, waiter.id, usable);
        next = waiter.next;
    }
}

void lsu_step(struct sm *sm)
{
    struct lsu *lsu = &sm->lsu;
    for (; lsu->next_reply <= sm->now; plan_reply(sm))
        take_reply(sm, inbox_pop(&sm->unit.inboxes[LANE_REPLY]));
    plan(lsu);
    if (lsu->next <= sm->now) {
        serve_head(sm);
        plan(lsu);
    }
}
