#include "gpu/sm/scheduler.h"

static unsigned pick(const struct scheduler_view *view)
{
    if (view->ready & view->last_issued)
        return view->last_slot;

    /* With the slot in the low bits, the least key names the oldest warp. */
    uint64_t oldest = UINT64_MAX;
    for (uint64_t rest = view->ready; rest; rest &= rest - 1)
        oldest = min_u64(oldest, view->launch_order[lowest_bit(rest)] * 64 + lowest_bit(rest));
    return oldest % 64;
}

const struct scheduler scheduler_gto = {
    .name = "gto",
    .help = "Greedy, then oldest: stays on a warp until it stalls.",
    .pick = pick,
};
