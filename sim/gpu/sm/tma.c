/*
 * The Tensor Memory Accelerator. It cuts each bulk copy into requests of up to a line, which pass
 * L1 by but share the SM's ports and credits. Its data goes through the shared-memory banks.
 */
#include "gpu/sm/sm.h"

/* Data for another block travels in pieces of this size, to spare the host a message a line. */
enum { PIECE_BYTES = 1024 };

enum { UNAWAITED_WRITE = TMA_ID + TMA_QUEUE }; /* the id of a request that belongs to no copy */

static enum bulk_kind kind_of(const struct bulk_copy *copy)
{
    return (enum bulk_kind)copy->op->op->arg[0];
}

static bool writes_global(const struct bulk_copy *copy)
{
    return kind_of(copy) == BULK_STORE || kind_of(copy) == BULK_REDUCE;
}

static uint64_t global_bytes(const struct bulk *bulk)
{
    uint64_t bytes = bulk->row_bytes;
    for (unsigned axis = 0; axis < BULK_AXES; axis++)
        bytes *= bulk->counts[axis];
    return bytes;
}

static uint64_t use_banks(struct sm *sm, struct tally *tally, unsigned bytes)
{
    const unsigned passes =
        passes_for(bytes, (unsigned)sm->config->tma_bank_width, &sm->tma.spare_bytes);
    tally->counters.l1_wavefronts += passes;
    return max_u64(take_banks(&sm->lsu, sm->now, passes) + passes, sm->now + 1);
}

/* How long data that comes in holds the SM's port. */
static uint64_t cycles_for(const struct sm *sm, unsigned bytes)
{
    return max_u64(1, bytes / sm->config->tma_width);
}

/* A load is a wait for memory that any work on the SM may hide, though no warp has stopped yet. */
static void begin_load(struct sm *sm)
{
    if (sm->tma.loads++ == 0)
        for (unsigned i = 0; i < sm->core_count; i++)
            cover_begin(&sm->cores[i].memory_wait, sm->now);
}

static void end_load(struct sm *sm, struct tally *tally)
{
    if (--sm->tma.loads == 0)
        for (unsigned i = 0; i < sm->core_count; i++)
            tally->counters.memory_wait_cycles += cover_end(&sm->cores[i].memory_wait, sm->now);
}

static void plan(struct sm *sm)
{
    const struct tma *tma = &sm->tma;
    const uint64_t soonest = max_u64(tma->free_at, sm->now + 1);
    sm->lsu.tma_has_work = tma->sending != tma->next;
    sm->lsu.next_tma = sm->lsu.tma_has_work
                           ? max_u64(soonest, tma->copies[tma->sending % TMA_QUEUE].not_before)
                           : NEVER;
    sm->lsu.next = min_u64(sm->lsu.next, sm->lsu.next_tma);
}

/* Puts the copy that the warp is at in the queue, which has room, and lets the warp go on. */
static void enqueue(struct sm *sm, struct warp *warp)
{
    struct access access;
    const struct op *op = warp->op->op;
    warp->cursor->next_access(warp->cursor, op, warp->mask, &access);
    if (!bulk_is_bounded(&access.bulk)) {
        error_set(&sm->worker->error, ST_BAD_INPUT, "%s at pc 0x%04x copies more than 1 MiB",
                  op->name, op->pc);
        sm->worker->failed = true;
        return;
    }
    const struct cluster *cluster = &warp->block->cluster;
    struct bulk_copy *copy = &sm->tma.copies[sm->tma.next++ % TMA_QUEUE];
    *copy = (struct bulk_copy){.warp = warp,
                               .op = warp->op,
                               .bulk = access.bulk,
                               .not_before = sm->now + sm->config->tma_latency};
    if (writes_global(copy))
        copy->group = groups_join(&warp->waits->groups[GROUP_BULK], op);
    else if (kind_of(copy) != BULK_PREFETCH)
        copy->targets =
            (uint16_t)(access.bulk.multicast ? access.bulk.multicast & low_bits(cluster->size)
                                             : bit(cluster_rank_of(cluster, access.bulk.barrier)));
    if (kind_of(copy) == BULK_LOAD)
        begin_load(sm);
    warp->waits->bulk_copies++;
    plan(sm);
    warp_resume(sm, warp, sm->now + sm->config->tma_issue);
}

void tma_issue(struct sm *sm, struct warp *warp)
{
    warp_wait(warp, WAIT_TMA, sm->now + 1);
    if (sm->tma.next - sm->tma.oldest < TMA_QUEUE)
        enqueue(sm, warp);
    else
        sm->tma.waiting_warps++;
}

static void admit_waiting_warps(struct sm *sm)
{
    struct tma *tma = &sm->tma;
    while (tma->oldest != tma->sending && !tma->copies[tma->oldest % TMA_QUEUE].warp)
        tma->oldest++;
    for (; tma->waiting_warps && tma->next - tma->oldest < TMA_QUEUE; tma->waiting_warps--) {
        struct warp *first = NULL, *end = sm->warps + (size_t)sm->core_count * sm->slots_per_core;
        for (struct warp *warp = sm->warps; warp < end; warp++)
            if (warp->wait == WAIT_TMA && (!first || warp->waiting_since < first->waiting_since))
                first = warp;
        if (first)
            enqueue(sm, first);
    }
}

/* Passes what has come to the copy's other blocks, where it completes `completes` bytes. */
static void forward(struct sm *sm, struct bulk_copy *copy, uint64_t cycle, uint32_t completes)
{
    const struct resident_block *block = copy->warp->block;
    struct message data = {.kind = MSG_DELIVER,
                           .id = (uint16_t)copy->unforwarded,
                           .value = completes,
                           .address = copy->bulk.barrier};
    for (uint64_t rest = copy->targets & ~bit(block->cluster.rank); rest; rest &= rest - 1)
        cluster_send(sm, block, lowest_bit(rest), &data, cycle);
    copy->unforwarded = 0;
}

void tma_take_delivery(struct sm *sm, struct resident_block *block, const struct message *data)
{
    struct lsu *lsu = &sm->lsu;
    lsu->reply_free = max_u64(lsu->reply_free, sm->now) + cycles_for(sm, data->id);
    uint64_t done =
        max_u64(lsu->reply_free, use_banks(sm, sm->worker->tallies[block->job], data->id));
    block->end = max_u64(block->end, done);
    if (data->value)
        mbarrier_update(sm, block, data->address, OP_MBARRIER_COMPLETE, 0, data->value, done);
}

static void end_if_over(struct sm *sm, struct bulk_copy *copy)
{
    struct warp *warp = copy->warp;
    if (!copy->all_sent || copy->requests)
        return;
    const uint64_t done = max_u64(copy->done, sm->now);
    if (writes_global(copy))
        groups_leave(&warp->waits->groups[GROUP_BULK], copy->group, done);
    if (kind_of(copy) == BULK_LOAD)
        end_load(sm, tally_of(sm, warp));
    forward(sm, copy, kind_of(copy) == BULK_SHARED ? done : sm->now, copy->bulk.bytes);
    if (copy->targets & bit(warp->block->cluster.rank))
        mbarrier_update(sm, warp->block, copy->bulk.barrier, OP_MBARRIER_COMPLETE, 0,
                        copy->bulk.bytes, done);
    copy->warp = NULL;
    warp->waits->bulk_copies--;
    warp->busy_until = max_u64(warp->busy_until, done);
    sync_check_wait(sm, warp);
    admit_waiting_warps(sm);
}

void tma_take_reply(struct sm *sm, const struct message *reply)
{
    sm->tma.requests--;
    if (reply->id == UNAWAITED_WRITE) {
        tally_write_landed(sm->worker->tallies[reply->job],
                           clock_time(&sm->chip->sm_clock, sm->now));
        return;
    }
    struct bulk_copy *copy = &sm->tma.copies[reply->id - TMA_ID];
    copy->requests--;
    if (reply->kind == MSG_DATA) {
        const unsigned bytes = sector_bytes(reply->sectors);
        tally_of(sm, copy->warp)->counters.tma_port_cycles += cycles_for(sm, bytes);
        sm->lsu.reply_free = sm->now + cycles_for(sm, bytes);
        copy->done = sm->lsu.reply_free;
        if (copy->targets & bit(copy->warp->block->cluster.rank))
            copy->done = max_u64(copy->done, use_banks(sm, tally_of(sm, copy->warp), bytes));
        copy->unforwarded += bytes;
        if (copy->unforwarded >= PIECE_BYTES)
            forward(sm, copy, sm->now, 0);
    }
    end_if_over(sm, copy);
}

/* Moves past `bytes` of the present row. */
static void advance(struct bulk_copy *copy, unsigned bytes)
{
    copy->row_sent += bytes;
    if (copy->row_sent < copy->bulk.row_bytes)
        return;
    copy->row_sent = 0;
    unsigned axis = 0;
    for (; axis < BULK_AXES && ++copy->row[axis] == copy->bulk.counts[axis]; axis++)
        copy->row[axis] = 0;
    copy->all_sent = axis == BULK_AXES;
}

/* The copy's next request: the part of its present row that lies in one line. */
static struct message next_request(const struct bulk_copy *copy, unsigned *bytes)
{
    static const uint8_t kinds[] = {[BULK_LOAD] = MSG_READ,
                                    [BULK_STORE] = MSG_WRITE,
                                    [BULK_REDUCE] = MSG_REDUCE,
                                    [BULK_PREFETCH] = MSG_READ};
    uint64_t address = copy->bulk.address + copy->row_sent;
    for (unsigned axis = 0; axis < BULK_AXES; axis++)
        address += copy->row[axis] * copy->bulk.strides[axis];
    const unsigned from = address % LINE_BYTES;
    *bytes = (unsigned)min_u64(LINE_BYTES - from, copy->bulk.row_bytes - copy->row_sent);
    const unsigned to = from + *bytes;
    return (struct message){.line = address / LINE_BYTES,
                            .kind = kinds[kind_of(copy)],
                            .job = copy->warp->job,
                            .sectors = (uint8_t)(low_bits((unsigned)divide_up(to, SECTOR_BYTES)) &
                                                 ~low_bits(from / SECTOR_BYTES)),
                            .full = (uint8_t)(low_bits(to / SECTOR_BYTES) &
                                              ~low_bits((unsigned)divide_up(from, SECTOR_BYTES))),
                            .depth = kind_of(copy) == BULK_REDUCE,
                            .prefetches = kind_of(copy) == BULK_PREFETCH};
}

static void count_request(struct tally *tally, const struct bulk_copy *copy, unsigned sectors,
                          unsigned bytes)
{
    struct op_stats *row = &tally->ops[copy->op->index];
    row->global_sectors += sectors;
    row->global_bytes += kind_of(copy) == BULK_PREFETCH ? 0 : bytes;
    if (writes_global(copy)) {
        tally->counters.tma_write_sectors += sectors;
        tally->counters.noc_request_bytes += (uint64_t)sectors * SECTOR_BYTES;
    } else {
        tally->counters.tma_read_sectors += sectors;
    }
}

/* Sends the copy's next request. Gives its size, or 0 if it must wait for an answer to another. */
static unsigned send_request(struct sm *sm, struct bulk_copy *copy)
{
    struct lsu *lsu = &sm->lsu;
    if (sm->tma.requests == sm->config->tma_requests)
        return 0;
    unsigned bytes;
    struct message request = next_request(copy, &bytes);
    const struct l2_place place = l2_place_of(&sm->chip->map, sm->partition, request.line);
    if (lsu->credits_used[place.slice] == sm->config->noc_credits)
        return 0;

    struct tally *tally = tally_of(sm, copy->warp);
    const unsigned sectors = sector_count(request.sectors);
    count_request(tally, copy, sectors, bytes);
    if (writes_global(copy))
        copy->done = use_banks(sm, tally, bytes);
    sm->tma.free_at = take_request_port(sm, writes_global(copy) ? sectors * SECTOR_BYTES : 0);
    request.time = clock_time(&sm->chip->sm_clock, sm->tma.free_at) + sm->config->noc_latency;
    request.set = place.set;
    request.source = sm->unit.number;
    /* A store is over once it has read its source, unless the kernel asks to know of its writes. */
    const bool is_awaited =
        !writes_global(copy) || sm->chip->jobs[request.job].program.awaits_bulk_writes;
    request.id = (uint16_t)(is_awaited ? TMA_ID + (copy - sm->tma.copies) : UNAWAITED_WRITE);
    post_to_l2(sm, place.slice, &request, copy->warp, copy->op);
    lsu->credits_used[place.slice]++;
    sm->tma.requests++;
    copy->requests += is_awaited;
    tally->writes_in_flight += !is_awaited;
    advance(copy, bytes);
    return bytes;
}

/* Sends the next piece of a copy between blocks, and gives its size. */
static unsigned send_piece(struct sm *sm, struct bulk_copy *copy)
{
    struct tally *tally = tally_of(sm, copy->warp);
    const unsigned bytes = (unsigned)min_u64(PIECE_BYTES, copy->bulk.bytes - copy->row_sent);
    tally->counters.cluster_bytes += bytes;
    sm->tma.free_at = take_request_port(sm, bytes);
    copy->done = max_u64(sm->tma.free_at, use_banks(sm, tally, bytes));
    copy->row_sent += bytes;
    copy->all_sent = copy->row_sent == copy->bulk.bytes;
    copy->unforwarded = bytes;
    forward(sm, copy, copy->done, 0);
    return bytes;
}

void tma_step(struct sm *sm)
{
    struct tma *tma = &sm->tma;
    struct bulk_copy *copy = &tma->copies[tma->sending % TMA_QUEUE];
    if (max_u64(tma->free_at, copy->not_before) > sm->now)
        return;
    struct tally *tally = tally_of(sm, copy->warp);
    const bool is_global = kind_of(copy) != BULK_SHARED;
    unsigned bytes = 1;
    if (is_global ? !global_bytes(&copy->bulk) : !copy->bulk.bytes)
        copy->all_sent = true;
    else
        bytes = is_global ? send_request(sm, copy) : send_piece(sm, copy);
    if (!bytes) {
        sm->lsu.next_tma = NEVER; /* every answer brings another try */
        return;
    }
    tma->ticks =
        max_u64(tma->ticks, sm->now * TICKS_PER_CYCLE) +
        max_u64(TICKS_PER_CYCLE, (uint64_t)bytes * TICKS_PER_CYCLE / sm->config->tma_width);
    tally->counters.tma_cycles += tma->ticks / TICKS_PER_CYCLE - sm->now;
    tma->free_at = max_u64(tma->free_at, tma->ticks / TICKS_PER_CYCLE);
    if (copy->all_sent) {
        tally->ops[copy->op->index].global_requests += is_global;
        copy->done = max_u64(copy->done, tma->free_at);
        tma->sending++;
        end_if_over(sm, copy);
    }
    plan(sm);
}
