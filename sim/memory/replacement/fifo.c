#include "memory/replacement.h"

const struct replacement replace_fifo = {
    .name = "fifo",
    .help = "Evicts the line that came in first, however often it has hit.",
    .insert = make_newest,
    .victim = oldest_way,
};
