#include "cpu/uncore.h"

#include "config/policies.h"

bool uncore_choose(struct uncore *uncore, const struct config *config, bool *in_order,
                   struct error *err)
{
    static const enum param_id policies[] = {PARAM_l1_policy, PARAM_l2_policy, PARAM_l3_policy};
    static const enum param_id fetchers[] = {PARAM_l1_prefetcher, PARAM_l2_prefetcher};
    uncore->config = config;
    for (unsigned level = 0; level < LEVELS; level++)
        if (!policy_choose(config, policies[level], &uncore->policies[level], err))
            return false;
    for (unsigned level = 0; level < L3; level++)
        if (!policy_choose(config, fetchers[level], &uncore->prefetchers[level], err))
            return false;
    return dram_choose_order(config, in_order, err);
}

bool uncore_init(struct uncore *uncore, const struct config *config, struct error *err)
{
    bool in_order;
    if (!uncore_choose(uncore, config, &in_order, err))
        return false;
    uncore->clock.period = time_for(1, config->cpu_clock);
    uncore->l2_cycles = (config->l2_latency + uncore->clock.period / 2) / uncore->clock.period;
    uncore_set_clock(uncore, 0, config->cpu_clock);
    uncore->l3 = calloc(config->l3_groups, sizeof *uncore->l3);
    bool ok = uncore->l3 && ddr_init(&uncore->ddr, config, in_order);
    for (unsigned i = 0; ok && i < config->l3_groups; i++)
        ok = timed_cache_init(&uncore->l3[i], config->l3_size / config->l3_groups, config->l3_ways,
                              &uncore->policies[L3], cache_context(L3, i));
    return ok || fail_memory(err);
}

void uncore_free(struct uncore *uncore)
{
    for (unsigned i = 0; uncore->l3 && i < uncore->config->l3_groups; i++)
        timed_cache_free(&uncore->l3[i]);
    free(uncore->l3);
    ddr_free(&uncore->ddr);
}

void uncore_set_clock(struct uncore *uncore, uint64_t cycle, double hertz)
{
    struct clock *clock = &uncore->clock;
    clock_set_rate(clock, clock_time(clock, cycle), hertz);
    uncore->l3_cycles = divide_up(uncore->config->l3_latency, clock->period);
    uncore->walk_cycles = divide_up(uncore->config->tlb_miss_latency, clock->period);
}

void uncore_warm(struct uncore *uncore, uint64_t address, uint64_t bytes)
{
    const uint64_t room = uncore->config->l3_size / uncore->config->l3_groups;
    const uint64_t last = min_u64(bytes, room), first = (address + bytes - last) / CPU_LINE;
    for (uint64_t line = first, victim; line < first + divide_up(last, CPU_LINE); line++) {
        struct cache_place place = find_below_l1(uncore->l3, line);
        if (uncore->l3->tags.informs_policy)
            cache_describe_fill(&uncore->l3->tags, &place, 0, NULL);
        if (!place.line)
            timed_cache_insert(uncore->l3, &place, 0, &victim);
    }
}
