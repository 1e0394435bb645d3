#include "base/hash.h"
#include "memory/replacement.h"

static unsigned any_way(const struct cache_set *set)
{
    return hash_below(hash_u64(set->insertions), set->ways);
}

const struct replacement replace_random = {
    .name = "random",
    .help = "Evicts any line, the same ones on every run.",
    .victim = any_way,
};
