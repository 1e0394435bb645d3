/*
 * The lines of Hopper's bulk copies and mbarrier instructions. One line may stand for several
 * executions: all but the last go to the decoder's `earlier`. `at` is past the form, and past any
 * lane addresses.
 */
#ifndef GPUSIM_TRACE_ACCELSIM_HOPPER_H
#define GPUSIM_TRACE_ACCELSIM_HOPPER_H

#include "trace/accelsim/instruction.h"

bool read_bulk_copy(struct decoder *decoder, struct form *form, const char *at,
                    struct execution *execution, struct error *err);
bool read_mbarrier_op(struct decoder *decoder, struct form *form, const char *at,
                      struct execution *execution, struct error *err);

/* Hopper's own shared addresses count ranks from 0, and always name one. */
static inline uint32_t with_rank(uint64_t cluster_address)
{
    uint64_t rank = cluster_address >> SHARED_RANK_SHIFT;
    return (uint32_t)(rank < MAX_CLUSTER_BLOCKS ? cluster_address + (1U << SHARED_RANK_SHIFT)
                                                : cluster_address % (1U << SHARED_RANK_SHIFT));
}

#endif
