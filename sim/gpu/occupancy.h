/* What one block takes from an SM, and how many therefore fit. */
#ifndef GPUSIM_GPU_OCCUPANCY_H
#define GPUSIM_GPU_OCCUPANCY_H

#include "config/config.h"
#include "stats/stats.h"

struct demand {
    uint32_t warps, registers;
    uint64_t shared;
    uint64_t carveout; /* the part of l1.size that an SM sets aside to hold as many as it can */
};

/* Fails, saying why, if not even one block or cluster fits. */
bool occupancy_of(const struct config *config, const struct launch *launch, struct demand *demand,
                  struct occupancy *occupancy, struct error *err);

#endif
