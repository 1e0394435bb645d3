#include "gpu/sm/scheduler.h"

static unsigned pick(const struct scheduler_view *view)
{
    return next_slot_after(view->ready, view->last_slot);
}

const struct scheduler scheduler_lrr = {
    .name = "lrr",
    .help = "Loose round robin: the next ready warp after the one that issued last.",
    .pick = pick,
};
