/* How mbarrier ops end phases, for those who follow them without time. gpu/sm/ also times them. */
#ifndef GPUSIM_KERNEL_MBARRIERS_H
#define GPUSIM_KERNEL_MBARRIERS_H

#include "base/array.h"
#include "kernel/op.h"

struct untimed_mbarrier {
    uint64_t address; /* in its block */
    uint64_t phases;  /* that have ended */
    int64_t arrivals, arrivals_left, bytes_left;
    bool is_initialised;
};

/* One block's. Start it zeroed, and free its items. */
typedef ARRAY(struct untimed_mbarrier) mbarrier_list;

/* Each ignores the rank in a shared address. NULL if there is none, or if memory ran out. */
struct untimed_mbarrier *mbarriers_find(const mbarrier_list *list, uint64_t address);
struct untimed_mbarrier *mbarriers_find_or_add(mbarrier_list *list, uint64_t address);

/* Does an op other than a wait. A copy that lands is an OP_MBARRIER_COMPLETE of its bytes. */
void mbarrier_apply(struct untimed_mbarrier *barrier, enum op_kind kind, unsigned arrive_flags,
                    uint32_t value);

#endif
