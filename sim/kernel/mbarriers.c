#include "kernel/mbarriers.h"

#include "base/bits.h"

struct untimed_mbarrier *mbarriers_find(const mbarrier_list *list, uint64_t address)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].address == address % bit(SHARED_RANK_SHIFT))
            return &list->items[i];
    return NULL;
}

struct untimed_mbarrier *mbarriers_find_or_add(mbarrier_list *list, uint64_t address)
{
    struct untimed_mbarrier *found = mbarriers_find(list, address);
    if (found)
        return found;
    const struct untimed_mbarrier fresh = {.address = address % bit(SHARED_RANK_SHIFT)};
    return array_push(list, fresh) ? &list->items[list->count - 1] : NULL;
}

void mbarrier_apply(struct untimed_mbarrier *barrier, enum op_kind kind, unsigned arrive_flags,
                    uint32_t value)
{
    if (kind == OP_MBARRIER_INIT) {
        *barrier = (struct untimed_mbarrier){.address = barrier->address,
                                             .arrivals = value,
                                             .arrivals_left = value,
                                             .is_initialised = true};
    } else if (kind == OP_MBARRIER_ARRIVE) {
        if (arrive_flags & ARRIVE_DROP)
            barrier->arrivals = barrier->arrivals > value ? barrier->arrivals - value : 0;
        barrier->arrivals_left -= arrive_flags & ARRIVE_EXTRA ? 0 : value;
    } else {
        barrier->bytes_left += kind == OP_MBARRIER_EXPECT ? value : -(int64_t)value;
    }
    if (!barrier->is_initialised || barrier->arrivals_left > 0 || barrier->bytes_left)
        return;
    /* Arrivals that this phase does not need count for later ones. */
    const int64_t phases = barrier->arrivals ? 1 - barrier->arrivals_left / barrier->arrivals : 1;
    barrier->arrivals_left += phases * barrier->arrivals;
    barrier->phases += (uint64_t)phases;
}
