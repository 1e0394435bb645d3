/* Compares what a plan's launches left in memory with what its references say. */
#ifndef GPUSIM_REFERENCE_CHECK_H
#define GPUSIM_REFERENCE_CHECK_H

#include "base/progress.h"
#include "exec/memory.h"
#include "stats/check.h"

enum check_extent {
    CHECK_EVERYTHING,
    CHECK_SOME_TILES,
    CHECK_WHAT_WAS_WRITTEN, /* some tiles of it, after only some blocks have run */
};

/* Adds to `result`, which starts zeroed. A wrong value is no error here: the result says so. */
bool check_plan(const struct plan *plan, const struct memory *memory, enum check_extent extent,
                unsigned threads, const struct progress *progress, struct check_result *result,
                struct error *err);

#endif
