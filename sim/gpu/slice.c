/*
 * An L2 slice: write-back, with one lookup a cycle, a data port and a write port. SMs talk only to
 * slices of their own partition. For a line whose home is elsewhere, the slice passes the request
 * on, and keeps a copy of what is read or written.
 */
#include "gpu/polls.h"
#include "gpu/units.h"
#include "memory/misses.h"

enum { RECENT_READS = 256 };

/* A turn at the data port that later reads of the same sectors may share. */
struct recent_read {
    uint64_t what; /* the line, and below it the sectors */
    sim_time done;
    unsigned group;
};

/* A slice's share of the way out to the other partitions of its die, or to other dies. */
struct link {
    sim_time free, per_sector, latency;
};

struct slice {
    struct unit unit;
    const struct chip *chip;
    struct worker *worker;
    unsigned partition;
    struct cache cache;
    /* Apart, so that two partitions whose queues are full of each other's work cannot deadlock. */
    struct misses to_dram, to_peer;
    bool stalled[LANE_COUNT]; /* the lane's first request waits for room in those */
    sim_time now, tags_free, port_free, write_free, period;
    struct link on_die, off_die;
    unsigned first_of_die, last_of_die; /* the slices on this one's die, as units */
    uint8_t data_cycles[LINE_SECTORS + 1], write_cycles[LINE_SECTORS + 1]; /* by count of sectors */
    uint8_t widened[1 << LINE_SECTORS]; /* what a miss of these sectors fetches */
    struct divisor groups;
    struct polls polls;
    uint32_t origin;         /* of the request being served, if it holds one in place of `set` */
    struct message with_set; /* a copy of that request, with `set` worked out again */
    struct recent_read recent[RECENT_READS];
};

static struct counters *counters(const struct slice *slice, unsigned job)
{
    return &slice->worker->tallies[job]->counters;
}

static bool is_slice(const struct chip *chip, unsigned unit)
{
    return unit >= chip->first_slice && unit < chip->first_channel;
}

static bool returns_data(unsigned kind)
{
    return kind == MSG_READ || kind == MSG_ATOMIC;
}

/* Queues for the data port, to move some sectors. Gives when that is done. */
static sim_time use_port(struct slice *slice, unsigned job, unsigned sectors, sim_time at_least)
{
    uint64_t cycles = slice->data_cycles[sector_count(sectors)];
    sim_time busy = cycles * slice->period;
    if (at_least > busy) {
        busy = at_least;
        cycles = busy / slice->period;
    }
    counters(slice, job)->l2_data_cycles += cycles;
    struct slice_use *uses = slice->chip->jobs[job].slices; /* a copy keeps none */
    if (uses)
        uses[slice->unit.number - slice->chip->first_slice].cycles += cycles;
    slice->port_free = max_u64(slice->port_free, slice->now) + busy;
    return slice->port_free;
}

/* The same for the write port. What comes from another slice is paced by the link instead. */
static sim_time take_write(struct slice *slice, const struct message *request)
{
    if (is_slice(slice->chip, request->source))
        return slice->tags_free;
    const unsigned cycles = slice->write_cycles[sector_count(request->sectors)];
    counters(slice, request->job)->l2_write_cycles += cycles;
    return slice->write_free = max_u64(slice->write_free, slice->now) + cycles * slice->period;
}

static unsigned group_of(const struct slice *slice, unsigned sm)
{
    return divide(sm, slice->groups).index;
}

/* A group's reads of the same sectors share one turn at the port, if they come together. */
static sim_time read_hit(struct slice *slice, const struct message *request)
{
    const sim_time window = slice->chip->config->l2_merge_window;
    if (is_slice(slice->chip, request->source))
        return slice->tags_free;
    if (!window)
        return use_port(slice, request->job, request->sectors, 0);
    const uint64_t what = request->line << LINE_SECTORS | request->sectors;
    const unsigned group = group_of(slice, request->source);
    struct recent_read *recent = &slice->recent[(request->set + group * 31) % RECENT_READS];
    if (recent->what == what && recent->group == group && slice->now < recent->done + window) {
        counters(slice, request->job)->l2_shared_sectors += sector_count(request->sectors);
        return max_u64(recent->done,
                       slice->now +
                           slice->data_cycles[sector_count(request->sectors)] * slice->period);
    }
    *recent = (struct recent_read){what, use_port(slice, request->job, request->sectors, 0), group};
    return recent->done;
}

static void send_to_peer(struct slice *slice, unsigned peer, enum lane lane,
                         struct message *message, bool with_data)
{
    const bool is_on_die = peer >= slice->first_of_die && peer <= slice->last_of_die;
    struct link *link = is_on_die ? &slice->on_die : &slice->off_die;
    if (with_data) {
        struct counters *count = counters(slice, message->job);
        link->free =
            max_u64(link->free, message->time) + sector_count(message->sectors) * link->per_sector;
        message->time = link->free;
        *(is_on_die ? &count->l2_link_bytes : &count->die_link_bytes) +=
            sector_bytes(message->sectors);
    }
    message->time += link->latency;
    message->source = slice->unit.number;
    outbox_post(slice->worker->outbox, peer, lane, message);
}

static void send_home(struct slice *slice, struct message *request)
{
    struct l2_place home = l2_home_of(&slice->chip->map, request->line);
    request->set = request->sm ? slice->origin : home.set;
    send_to_peer(slice, slice->chip->first_slice + home.slice, LANE_PEER, request,
                 request->kind != MSG_READ);
}

static void send_to_dram(struct slice *slice, struct message *message)
{
    const struct chip *chip = slice->chip;
    message->time += chip->config->hbm_latency;
    message->source = slice->unit.number;
    outbox_post(slice->worker->outbox,
                chip->first_channel + channel_of(&chip->map, message->line).index, LANE_REQUEST,
                message);
}

static void answer(struct slice *slice, struct waiter asker, sim_time time)
{
    struct message reply = {.time = time,
                            .source = slice->unit.number,
                            .id = asker.id,
                            .kind = returns_data(asker.kind) ? MSG_DATA : MSG_ACK,
                            .job = asker.job,
                            .sectors = asker.sectors};
    if (is_slice(slice->chip, asker.source)) {
        send_to_peer(slice, asker.source, LANE_REPLY, &reply, reply.kind == MSG_DATA);
    } else {
        reply.time += slice->chip->config->noc_latency;
        outbox_post(slice->worker->outbox, asker.source, LANE_REPLY, &reply);
    }
}

static void keep_line(struct slice *slice, struct cache_place *place, uint8_t job, sim_time time)
{
    if (place->line) {
        cache_touch(&slice->cache, place);
        return;
    }
    struct cache_line evicted;
    cache_insert(&slice->cache, place, &evicted);
    if (slice->cache.has_failed)
        slice->worker->failed = !cache_check(&slice->cache, &slice->worker->error);
    if (evicted.miss) {
        bool was_home = home_partition(&slice->chip->map, evicted.tag) == slice->partition;
        misses_evict(was_home ? &slice->to_dram : &slice->to_peer, &evicted);
    }
    if (!evicted.dirty)
        return;
    struct message write = {
        .time = time, .line = evicted.tag, .kind = MSG_WRITE, .job = job, .sectors = evicted.dirty};
    send_to_dram(slice, &write);
    slice->to_dram.in_flight++;
    slice->worker->tallies[job]->writes_in_flight++;
    counters(slice, job)->l2_writeback_sectors += sector_count(evicted.dirty);
}

static void update_polls(struct slice *slice, const struct message *message, sim_time time)
{
    struct message wake = {.time = time + slice->chip->config->noc_latency,
                           .source = slice->unit.number,
                           .kind = MSG_WAKE};
    polls_update(&slice->polls, slice->chip, slice->worker, message, &wake);
}

/* Changes a line at its home. Other partitions' copies go stale, but for the writer's own. */
static void modify(struct slice *slice, struct cache_line *line, const struct message *request,
                   sim_time time)
{
    const struct chip *chip = slice->chip;
    line->dirty |= request->sectors;
    if (request->kind == MSG_WRITE)
        line->valid |= request->full;
    for (unsigned other = 0; line->copied && other < chip->map.partitions.count; other++) {
        struct l2_place place = l2_place_of(&chip->map, other, request->line);
        unsigned peer = chip->first_slice + place.slice;
        struct message stale = {.time = time,
                                .line = request->line,
                                .set = place.set,
                                .kind = MSG_INVALIDATE,
                                .sectors = request->sectors};
        if (other != slice->partition && peer != request->source)
            send_to_peer(slice, peer, LANE_REPLY, &stale, false);
    }
    if (request->signals)
        update_polls(slice, request, time);
}

static struct waiter waiter_for(const struct message *request, unsigned needs)
{
    return (struct waiter){.id = request->id,
                           .source = request->source,
                           .needs = (uint8_t)needs,
                           .sectors = request->sectors,
                           .kind = request->prefetches ? MSG_ACK : request->kind,
                           .job = request->job};
}

/* Writes and atomics for another partition are done there. Only a write leaves a copy here. */
static void pass_home(struct slice *slice, const struct message *request, struct cache_place *copy)
{
    struct message onward = *request;
    onward.time = take_write(slice, request) + slice->chip->config->l2_latency;
    if (request->kind == MSG_WRITE) {
        keep_line(slice, copy, request->job, onward.time);
        copy->line->valid |= request->full;
    } else if (copy->line) {
        copy->line->valid &= (uint8_t)~request->sectors;
    }
    onward.id = misses_add(&slice->to_peer, NULL, waiter_for(request, request->sectors)).id;
    send_home(slice, &onward);
}

/* The sectors that an SM is waiting for. A slice that asks for more says which those are. */
static unsigned demanded(const struct slice *slice, const struct message *request)
{
    return request->kind == MSG_READ && is_slice(slice->chip, request->source) ? request->full
                                                                               : request->sectors;
}

static void fetch(struct slice *slice, const struct message *request, struct cache_line *line,
                  unsigned missing, bool is_home, sim_time time)
{
    struct misses *misses = is_home ? &slice->to_dram : &slice->to_peer;
    struct fetch fetch = misses_add(misses, line, waiter_for(request, missing));
    struct counters *count = counters(slice, request->job);
    const unsigned wanted = missing & demanded(slice, request), fresh = wanted & fetch.sectors;
    count->l2_merges += sector_count(wanted & ~fresh);
    if (!fetch.sectors)
        return;
    misses_widen(misses, &fetch, slice->widened[fetch.sectors] & ~(line ? line->valid : 0U));
    struct message read = {.time = time,
                           .line = request->line,
                           .id = fetch.id,
                           .kind = MSG_READ,
                           .job = request->job,
                           .sectors = fetch.sectors,
                           .full = (uint8_t)fresh,
                           .sm = request->sm};
    if (is_home) {
        count->l2_misses += sector_count(fresh);
        count->l2_extra_sectors += sector_count(fetch.sectors & ~fresh);
        send_to_dram(slice, &read);
    } else { /* the home slice counts these sectors as hits or misses */
        send_home(slice, &read);
    }
}

static void look_up(struct slice *slice, const struct message *request, struct cache_place *place,
                    unsigned missing, bool is_home)
{
    const struct config *config = slice->chip->config;
    sim_time time = slice->tags_free;
    if (request->kind == MSG_WRITE)
        time = take_write(slice, request);
    else if (request->kind != MSG_READ)
        time = use_port(slice, request->job, request->sectors,
                        request->depth * config->l2_atomic_interval);
    else if (!missing)
        time = read_hit(slice, request);
    time += config->l2_latency;
    if (!slice->cache.informs_policy || !cache_bypasses(&slice->cache, place))
        keep_line(slice, place, request->job, time);

    if (request->kind != MSG_WRITE)
        counters(slice, request->job)->l2_hits += sector_count(demanded(slice, request) & ~missing);
    if (request->kind != MSG_READ)
        modify(slice, place->line, request, time);
    if (is_slice(slice->chip, request->source) && place->line)
        place->line->copied = true;

    if (missing)
        fetch(slice, request, place->line, missing, is_home, time);
    else
        answer(slice, waiter_for(request, 0), time);
}

static __attribute__((noinline)) void describe(struct slice *slice, const struct message *request,
                                               const struct cache_place *place, unsigned missing,
                                               bool is_home)
{
    const unsigned pending =
        misses_pending(is_home ? &slice->to_dram : &slice->to_peer, place->line);
    struct gpusim_access access = {.line = request->line,
                                   .warp = GPUSIM_NONE,
                                   .sm = GPUSIM_NONE,
                                   .op = request->prefetches          ? GPUSIM_OP_PREFETCH
                                         : request->kind == MSG_READ  ? GPUSIM_OP_LOAD
                                         : request->kind == MSG_WRITE ? GPUSIM_OP_STORE
                                                                      : GPUSIM_OP_ATOMIC,
                                   .is_hit = place->line && !(missing & ~pending)};
    if (request->sm) {
        const uint32_t origin = slice->origin;
        access.pc = slice->chip->jobs[request->job].kernel->ops[origin >> WARP_BITS].pc;
        access.warp = origin % (1U << WARP_BITS);
        access.sm = request->sm - 1U;
    }
    cache_describe(&slice->cache, place, &access, slice->now / slice->period,
                   counters(slice, request->job)->plugins);
}

/* False if the request must wait for room in a miss queue. */
static bool serve(struct slice *slice, const struct message *request)
{
    const struct address_map *map = &slice->chip->map;
    bool is_home = home_partition(map, request->line) == slice->partition;
    struct cache_place place = cache_find(&slice->cache, request->line, request->set);
    unsigned valid = place.line ? place.line->valid : 0;
    unsigned missing = request->kind == MSG_WRITE ? 0 : request->sectors & ~valid;

    bool passes = !is_home && request->kind != MSG_READ;
    bool needs_peer = passes || (!is_home && missing);
    bool needs_dram = !place.line || (is_home && missing); /* to evict, or to fill */
    if ((needs_peer && !misses_have_room(&slice->to_peer)) ||
        (needs_dram && !misses_have_room(&slice->to_dram)))
        return false;

    struct counters *count = counters(slice, request->job);
    count->l2_lookups++;
    slice->tags_free = slice->now + slice->period;
    if (!is_slice(slice->chip, request->source))
        *(request->kind == MSG_READ    ? &count->l2_read_sectors
          : request->kind == MSG_WRITE ? &count->l2_write_sectors
                                       : &count->l2_atomic_sectors) +=
            sector_count(request->sectors);
    if (request->prefetches && !is_slice(slice->chip, request->source))
        count->l2_prefetch_sectors += sector_count(request->sectors);
    if (slice->cache.informs_policy)
        describe(slice, request, &place, missing, is_home);
    if (passes)
        pass_home(slice, request, &place);
    else
        look_up(slice, request, &place, missing, is_home);
    return true;
}

/* Reads that waited together for the same sectors share a turn too. */
static void answer_waiters(struct slice *slice, struct misses *misses, uint16_t next)
{
    const bool merges = slice->chip->config->l2_merge_window;
    unsigned just_read = 0;
    for (uint64_t groups_served = 0; next != NO_WAITER;) {
        const struct waiter waiter = misses_pop(misses, next);
        const bool uses_port = returns_data(waiter.kind) && !is_slice(slice->chip, waiter.source);
        if (uses_port) {
            const uint64_t group = bit(group_of(slice, waiter.source));
            groups_served = waiter.sectors == just_read ? groups_served : 0;
            if (merges && waiter.kind == MSG_READ && (groups_served & group))
                counters(slice, waiter.job)->l2_shared_sectors += sector_count(waiter.sectors);
            else
                use_port(slice, waiter.job, waiter.sectors, 0);
            just_read = waiter.sectors;
            groups_served |= group;
        }
        answer(slice, waiter, uses_port ? slice->port_free : slice->now);
        next = waiter.next;
    }
}

static void take_reply(struct slice *slice, const struct message *reply)
{
    bool from_peer = is_slice(slice->chip, reply->source);
    if (reply->kind == MSG_POLL) {
        update_polls(slice, reply, slice->now + slice->chip->config->l2_latency);
    } else if (reply->kind == MSG_INVALIDATE) {
        struct cache_line *copy = cache_find(&slice->cache, reply->line, reply->set).line;
        if (copy)
            copy->valid &= (uint8_t)~reply->sectors;
    } else if (reply->kind == MSG_ACK && !from_peer) {
        slice->to_dram.in_flight--;
        tally_write_landed(slice->worker->tallies[reply->job], slice->now);
    } else {
        struct misses *misses = from_peer ? &slice->to_peer : &slice->to_dram;
        answer_waiters(slice, misses, misses_fill(misses, reply->id, reply->sectors));
    }
    slice->stalled[LANE_REQUEST] = slice->stalled[LANE_PEER] = false;
}

/* The host waits for memory far less when it can see a whole window's addresses at once. */
static void prefetch(const struct slice *slice, sim_time end)
{
    for (enum lane lane = 0; lane < LANE_COUNT; lane++) {
        const struct inbox *inbox = &slice->unit.inboxes[lane];
        for (size_t i = inbox->head, due = inbox_due(inbox, end); i < due; i++) {
            const struct message *message = &inbox->items[i];
            if (lane != LANE_REPLY)
                cache_prefetch(&slice->cache, message->set);
            else if (message->kind == MSG_DATA)
                misses_prefetch(is_slice(slice->chip, message->source) ? &slice->to_peer
                                                                       : &slice->to_dram,
                                message->id);
        }
    }
}

static const struct message *first_request(struct slice *slice, const struct inbox *inbox)
{
    const struct message *request = inbox_peek(inbox);
    if (!slice->cache.informs_policy || !request->sm)
        return request;
    slice->origin = request->origin;
    slice->with_set = *request;
    slice->with_set.set = l2_place_of(&slice->chip->map, slice->partition, request->line).set;
    return &slice->with_set;
}

static sim_time waiting_since(const struct slice *slice, enum lane lane)
{
    return slice->stalled[lane] ? NEVER : inbox_time(&slice->unit.inboxes[lane]);
}

static sim_time run(struct unit *unit, struct worker *worker, sim_time end)
{
    struct slice *slice = (struct slice *)unit;
    slice->worker = worker;
    if (!slice->cache.informs_policy)
        prefetch(slice, end);
    for (;;) {
        enum lane lane = waiting_since(slice, LANE_PEER) <= waiting_since(slice, LANE_REQUEST)
                             ? LANE_PEER
                             : LANE_REQUEST;
        sim_time request =
            max_u64(waiting_since(slice, lane), max_u64(slice->tags_free, slice->now));
        sim_time reply = inbox_time(&unit->inboxes[LANE_REPLY]);
        if (min_u64(request, reply) >= end)
            return min_u64(request, reply);
        slice->now = min_u64(request, reply);

        struct inbox *inbox = &unit->inboxes[lane];
        if (reply <= request) {
            take_reply(slice, inbox_pop(&unit->inboxes[LANE_REPLY]));
        } else if (serve(slice, first_request(slice, inbox))) {
            inbox_pop(inbox);
        } else {
            slice->stalled[lane] = true;
            counters(slice, inbox_peek(inbox)->job)->l2_queue_full++;
        }
    }
}

static void destroy(struct unit *unit)
{
    struct slice *slice = (struct slice *)unit;
    cache_free(&slice->cache);
    misses_free(&slice->to_dram);
    misses_free(&slice->to_peer);
    polls_free(&slice->polls);
    free(slice);
}

static void connect_links(struct slice *slice)
{
    const struct chip *chip = slice->chip;
    const struct config *config = chip->config;
    const struct address_map *map = &chip->map;
    const unsigned per_die = map->die_partitions.count;
    const unsigned first = slice->partition / per_die * per_die, last = first + per_die - 1;
    const double slices = map->slices[slice->partition].count;
    slice->first_of_die = chip->first_slice + map->first_slice[first];
    slice->last_of_die = chip->first_slice + map->first_slice[last] + map->slices[last].count - 1;
    slice->on_die.per_sector = time_for(SECTOR_BYTES, config->l2_link_bandwidth / slices);
    slice->on_die.latency = config->l2_link_latency;
    slice->off_die.per_sector =
        time_for(SECTOR_BYTES, config->die_link_bandwidth / per_die / slices);
    slice->off_die.latency = config->die_link_latency;
}

struct cache *slice_cache(struct unit *slice)
{
    return &((struct slice *)slice)->cache;
}

struct unit *slice_create(const struct chip *chip, unsigned index)
{
    const struct config *config = chip->config;
    const struct address_map *map = &chip->map;
    struct slice *slice = calloc_aligned(1, sizeof *slice);
    if (!slice)
        return NULL;
    slice->unit = (struct unit){.run = run, .destroy = destroy};
    slice->chip = chip;
    while (index >= map->first_slice[slice->partition] + map->slices[slice->partition].count)
        slice->partition++;
    slice->period = time_for(1, config->l2_clock);
    connect_links(slice);
    slice->groups = divisor_of(config->l2_merge_groups);
    for (uint64_t sectors = 0; sectors <= LINE_SECTORS; sectors++) {
        const uint64_t bytes = sectors * SECTOR_BYTES;
        slice->data_cycles[sectors] = (uint8_t)divide_up(bytes, config->l2_width);
        slice->write_cycles[sectors] = (uint8_t)divide_up(bytes, config->l2_write_width);
    }
    for (unsigned first = 0; first < LINE_SECTORS; first += config->l2_fetch_sectors) {
        const uint64_t group = low_bits(config->l2_fetch_sectors) << first & low_bits(LINE_SECTORS);
        for (unsigned sectors = 0; sectors < COUNT_OF(slice->widened); sectors++)
            slice->widened[sectors] |= (uint8_t)(sectors & group ? group : 0);
    }

    const struct gpusim_context where = {.index = index, .level = 2, .line_bytes = LINE_BYTES};
    if (cache_init(&slice->cache, map->slice_lines, config->l2_ways, &chip->l2_policy, where) &&
        misses_init(&slice->to_dram, config->l2_miss_entries) &&
        misses_init(&slice->to_peer, config->l2_miss_entries))
        return &slice->unit;
    destroy(&slice->unit);
    return NULL;
}
