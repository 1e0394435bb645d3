#include "memory/replacement.h"

const struct replacement *const replacements[REPLACEMENT_COUNT] = {&replace_lru, &replace_fifo,
                                                                   &replace_random};

const struct replacement *replacement_choose(const struct config *config, enum param_id key,
                                             struct error *err)
{
    const char *names[REPLACEMENT_COUNT];
    for (unsigned i = 0; i < REPLACEMENT_COUNT; i++)
        names[i] = replacements[i]->name;
    unsigned chosen;
    return config_choose(config, key, names, REPLACEMENT_COUNT, &chosen, err) ? replacements[chosen]
                                                                              : NULL;
}

unsigned oldest_way(const struct cache_set *set)
{
    /* With the way in its low bits, the greatest age is found without a branch. */
    uint64_t oldest = 0;
    for (unsigned way = 0; way < set->ways; way++)
        oldest = max_u64(oldest, (uint64_t)(set->now - set->ranks[way]) << 8 | way);
    return oldest & 0xff;
}
