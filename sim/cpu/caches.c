#include "cpu/caches.h"

enum { TLB_WAYS = 8 };

bool caches_init(struct core_caches *caches, struct uncore *uncore, unsigned core)
{
    const struct config *c = uncore->config;
    const struct {
        uint64_t bytes, bus_width;
        unsigned ways, entries, distance;
    } shapes[] = {
        {c->l1_size, c->l2_width, c->l1_ways, c->l1_miss_entries, c->l1_prefetch_distance},
        {c->l2_size, c->l3_width, c->l2_ways, c->l2_miss_entries, c->l2_prefetch_distance}};
    caches->uncore = uncore;
    caches->core = caches->access.sm = core;
    caches->l3 = &uncore->l3[(uint64_t)core * c->l3_groups / c->cpu_cores];
    caches->page_lines = divisor_of((uint32_t)(c->tlb_page / CPU_LINE));
    bool ok = cache_init(&caches->tlb, c->tlb_entries, TLB_WAYS,
                         &(struct policy){.is = &policy_lru}, cache_context(L1, core));
    for (unsigned i = 0; ok && i < L3; i++) {
        struct private_cache *level = &caches->levels[i];
        level->entry_count = shapes[i].entries;
        level->entries = calloc(level->entry_count, sizeof *level->entries);
        level->bus.capacity = 1;
        level->bus_width = shapes[i].bus_width;
        level->prefetcher.self = cache_context(i, core);
        level->prefetcher.self.prefetch_distance = shapes[i].distance;
        ok = level->entries && instance_start(&level->prefetcher, &uncore->prefetchers[i]) &&
             timed_cache_init(&level->lines, shapes[i].bytes, shapes[i].ways, &uncore->policies[i],
                              cache_context(i, core));
    }
    return ok;
}

void caches_free(struct core_caches *caches)
{
    cache_free(&caches->tlb);
    for (struct private_cache *level = caches->levels; level < caches->levels + L3; level++) {
        timed_cache_free(&level->lines);
        free(level->entries);
        instance_stop(&level->prefetcher);
    }
}

bool caches_check(const struct core_caches *caches, struct error *err)
{
    return cache_check(&caches->levels[L1].lines.tags, err) &&
           cache_check(&caches->levels[L2].lines.tags, err) && cache_check(&caches->l3->tags, err);
}

static __attribute__((noinline)) bool ask_policy(struct core_caches *caches,
                                                 struct timed_cache *cache,
                                                 const struct cache_place *place, uint64_t cycle)
{
    struct gpusim_access access = caches->access;
    access.line = place->tag;
    access.is_hit = place->line != NULL;
    cache_describe(&cache->tags, place, &access, cycle, caches->uncore->plugin_counters);
    return !cache_bypasses(&cache->tags, place);
}

/* Shows the present access to the cache's policy. False if the line is to pass the cache by. */
static inline bool keeps(struct core_caches *caches, struct timed_cache *cache,
                         const struct cache_place *place, uint64_t cycle)
{
    return !cache->tags.informs_policy || ask_policy(caches, cache, place, cycle);
}

static void describe_write_back(const struct core_caches *caches, struct timed_cache *cache,
                                const struct cache_place *place, uint64_t cycle)
{
    if (cache->tags.informs_policy)
        cache_describe_fill(&cache->tags, place, cycle, caches->uncore->plugin_counters);
}

static bool is_scratch(uint64_t line)
{
    return line >= SCRATCH_BASE / CPU_LINE;
}

/*
 * Takes a miss entry from `*cycle`, or from when one is free. Misses are not seen in order of time,
 * so it takes the one that has been free for the shortest time, and leaves the rest to earlier
 * ones.
 */
static uint64_t *take_entry(const struct private_cache *level, unsigned among, uint64_t *cycle)
{
    enum { ENTRY_BITS = 13 };
    const uint64_t late = bit(62 - ENTRY_BITS);
    uint64_t best = UINT64_MAX;
    for (unsigned i = 0; i < min_u64(among, level->entry_count); i++) {
        const uint64_t free_at = level->entries[i];
        const uint64_t order = free_at <= *cycle ? *cycle - free_at : late + free_at - *cycle;
        best = min_u64(best, order << ENTRY_BITS | i);
    }
    uint64_t *entry = &level->entries[best & low_bits(ENTRY_BITS)];
    *cycle = max_u64(*cycle, *entry);
    return entry;
}

/* A line that could have come in `cycle` waits for its turn on the bus. */
static uint64_t cross_bus(struct private_cache *level, uint64_t cycle)
{
    const uint64_t turn = cycle * level->bus_width / CPU_LINE;
    const uint64_t booked = calendar_book(&level->bus, turn);
    return booked == turn ? cycle : max_u64(cycle, divide_up(booked * CPU_LINE, level->bus_width));
}

static void put_in_l3(struct core_caches *caches, struct cache_place *place, uint64_t cycle,
                      uint64_t arrival)
{
    struct uncore *uncore = caches->uncore;
    uint64_t victim;
    if (timed_cache_insert(caches->l3, place, arrival, &victim))
        ddr_request(&uncore->ddr, victim, true, clock_time(&uncore->clock, cycle));
}

static uint64_t read_l3(struct core_caches *caches, uint64_t line, uint64_t cycle)
{
    struct uncore *uncore = caches->uncore;
    struct cache_place place = find_below_l1(caches->l3, line);
    cycle += uncore->l3_cycles;
    uncore->counters->l3_accesses++;
    uncore->counters->l3_bytes += CPU_LINE;
    const bool is_kept = keeps(caches, caches->l3, &place, cycle);
    if (place.line) {
        uncore->counters->l3_access_hits++;
        cache_touch(&caches->l3->tags, &place);
        return max_u64(cycle, *filled_at(caches->l3, &place));
    }
    const uint64_t arrival = clock_cycle(
        &uncore->clock, ddr_request(&uncore->ddr, line, false, clock_time(&uncore->clock, cycle)));
    if (is_kept)
        put_in_l3(caches, &place, cycle, arrival);
    return arrival;
}

static void put_in_l2(struct core_caches *caches, struct cache_place *place, uint64_t cycle,
                      uint64_t arrival)
{
    uint64_t victim;
    if (!timed_cache_insert(&caches->levels[L2].lines, place, arrival, &victim) ||
        is_scratch(victim))
        return;
    struct cache_place below = find_below_l1(caches->l3, victim);
    describe_write_back(caches, caches->l3, &below, cycle);
    if (!below.line)
        put_in_l3(caches, &below, cycle, cycle);
    below.line->dirty = 1;
    caches->uncore->counters->l3_bytes += CPU_LINE;
}

static uint64_t fill_l2(struct core_caches *caches, struct cache_place *place, unsigned entries,
                        uint64_t cycle)
{
    struct private_cache *l2 = &caches->levels[L2];
    const bool is_kept = keeps(caches, &l2->lines, place, cycle);
    uint64_t arrival = cycle;
    if (!is_scratch(place->tag)) {
        uint64_t *entry = take_entry(l2, entries, &cycle);
        *entry = arrival = cross_bus(l2, read_l3(caches, place->tag, cycle));
    }
    if (is_kept)
        put_in_l2(caches, place, cycle, arrival);
    return arrival;
}

static inline unsigned suggest(struct core_caches *caches, unsigned level, uint64_t line,
                               bool is_hit, uint64_t cycle, uint64_t lines[GPUSIM_MOST_PREFETCHES])
{
    struct instance *prefetcher = &caches->levels[level].prefetcher;
    if (!prefetcher->policy.is->prefetch || is_scratch(line))
        return 0;
    caches->access.line = line;
    caches->access.is_hit = is_hit;
    if (prefetcher->policy.is_loaded)
        instance_at(prefetcher, cycle, caches->uncore->plugin_counters);
    const unsigned count =
        prefetcher->policy.is->prefetch(&prefetcher->self, &caches->access, lines);
    return (unsigned)min_u64(count, GPUSIM_MOST_PREFETCHES);
}

static uint64_t read_l2(struct core_caches *caches, uint64_t line, uint64_t cycle)
{
    const struct config *config = caches->uncore->config;
    struct timed_cache *l2 = &caches->levels[L2].lines;
    struct cpu_counters *count = caches->uncore->counters;
    struct cache_place place = find_below_l1(l2, line);
    const bool is_hit = place.line != NULL;
    cycle += caches->uncore->l2_cycles;
    if (is_hit && keeps(caches, l2, &place, cycle))
        cache_touch(&l2->tags, &place);
    const uint64_t arrival = is_hit ? max_u64(cycle, *filled_at(l2, &place))
                                    : fill_l2(caches, &place, config->l2_miss_entries, cycle);
    count->l2_accesses++;
    count->l2_access_hits += arrival == cycle;
    count->l2_bytes += CPU_LINE;

    uint64_t lines[GPUSIM_MOST_PREFETCHES];
    const enum gpusim_op_class asked = caches->access.op;
    const unsigned wanted = suggest(caches, L2, line, is_hit, cycle, lines);
    for (unsigned i = 0; i < wanted; i++) {
        place = find_below_l1(l2, lines[i]);
        if (!place.line) {
            caches->access.op = GPUSIM_OP_PREFETCH;
            fill_l2(caches, &place, config->l2_prefetch_entries, cycle);
            caches->access.op = asked;
            count->prefetches++;
        }
    }
    return arrival;
}

static uint64_t translate(struct core_caches *caches, uint64_t line, uint64_t cycle)
{
    const uint64_t page = divide(line, caches->page_lines).rank;
    struct cache_place place = cache_find(&caches->tlb, page, cache_set_of(page, caches->tlb.sets));
    if (place.line) {
        cache_touch(&caches->tlb, &place);
        return cycle;
    }
    struct cache_line evicted;
    cache_insert(&caches->tlb, &place, &evicted);
    caches->uncore->counters->tlb_misses++;
    return cycle + caches->uncore->walk_cycles;
}

static uint64_t fill_l1(struct core_caches *caches, struct cache_place *place, uint64_t cycle)
{
    struct private_cache *l1 = &caches->levels[L1];
    const bool is_kept = keeps(caches, &l1->lines, place, cycle);
    cycle = is_scratch(place->tag) ? cycle : translate(caches, place->tag, cycle);
    uint64_t *entry = take_entry(l1, l1->entry_count, &cycle), victim;
    cycle += caches->uncore->config->l1_latency;
    *entry = cross_bus(l1, read_l2(caches, place->tag, cycle));
    if (is_kept && timed_cache_insert(&l1->lines, place, *entry, &victim)) {
        struct cache_place below = find_below_l1(&caches->levels[L2].lines, victim);
        describe_write_back(caches, &caches->levels[L2].lines, &below, cycle);
        if (!below.line)
            put_in_l2(caches, &below, cycle, cycle);
        below.line->dirty = 1;
        cross_bus(l1, *entry);
        caches->uncore->counters->l2_bytes += CPU_LINE;
    }
    return *entry;
}

uint64_t caches_access(struct core_caches *caches, uint64_t line, bool write, uint64_t cycle,
                       uint32_t pc)
{
    struct timed_cache *l1 = &caches->levels[L1].lines;
    struct cpu_counters *count = caches->uncore->counters;
    struct cache_place place = find_in_l1(l1, line);
    const bool is_hit = place.line != NULL;
    caches->access.pc = pc;
    caches->access.op = write ? GPUSIM_OP_STORE : GPUSIM_OP_LOAD;
    const uint64_t soonest = cycle + caches->uncore->config->l1_latency;
    if (is_hit && keeps(caches, l1, &place, cycle))
        cache_touch(&l1->tags, &place);
    const uint64_t arrival =
        is_hit ? max_u64(soonest, *filled_at(l1, &place)) : fill_l1(caches, &place, cycle);
    if (write && place.line)
        place.line->dirty = 1;
    count->l1_accesses++;
    count->l1_access_hits += arrival == soonest;

    uint64_t lines[GPUSIM_MOST_PREFETCHES];
    const unsigned wanted = write ? 0 : suggest(caches, L1, line, is_hit, cycle, lines);
    for (unsigned i = 0; i < wanted; i++) {
        place = find_in_l1(l1, lines[i]);
        if (!place.line) {
            caches->access.op = GPUSIM_OP_PREFETCH;
            fill_l1(caches, &place, cycle);
            count->prefetches++;
        }
    }
    return arrival;
}

uint64_t caches_update(struct core_caches *caches, uint64_t line, uint64_t cycle, uint32_t pc)
{
    struct uncore *uncore = caches->uncore;
    struct owned_line *owned = &uncore->owners[hash_below(line * HASH_STEP, OWNED_LINES)];
    uint64_t done = caches_access(caches, line, true, cycle, pc) - uncore->config->l1_latency;
    if (owned->line == line && owned->core != caches->core) {
        done = max_u64(done, max_u64(cycle, owned->free_at) + 2 * uncore->l3_cycles);
        uncore->counters->line_transfers++;
    }
    *owned = (struct owned_line){line, done + uncore->config->cpu_atomic_latency, caches->core};
    return owned->free_at;
}
