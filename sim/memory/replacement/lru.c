#include "memory/replacement.h"

static void renew(const struct cache_set *set, unsigned way)
{
    set->ranks[way] = set->now;
}

const struct replacement replace_lru = {
    .name = "lru",
    .help = "Evicts the line that was used longest ago.",
    .hit = renew,
    .victim = oldest_way,
};
