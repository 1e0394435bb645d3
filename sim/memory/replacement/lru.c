#include "memory/replacement.h"

const struct replacement replace_lru = {
    .name = "lru",
    .help = "Evicts the line that was used longest ago.",
    .hit = make_newest,
    .insert = make_newest,
    .victim = oldest_way,
};
