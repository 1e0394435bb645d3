/* Groups reach their long waits at different times, so one group's work covers another's. */
#include "gpu/sm/scheduler.h"

static unsigned pick(const struct scheduler_view *view)
{
    unsigned first = view->last_slot - view->last_slot % view->group_size;
    uint64_t in_group = view->ready & (low_bits(view->group_size) << first);
    return next_slot_after(in_group ? in_group : view->ready, view->last_slot);
}

const struct scheduler scheduler_two_level = {
    .name = "two_level",
    .help = "Round robin within a group of warps; moves to the next group when all of them stall.",
    .pick = pick,
};
