/* How a run's values compared with the CPU's. */
#ifndef GPUSIM_STATS_CHECK_H
#define GPUSIM_STATS_CHECK_H

#include <stdbool.h>
#include <stdint.h>

enum check_status { CHECK_SKIPPED, CHECK_PASS, CHECK_FAIL };

static inline const char *check_status_name(enum check_status status)
{
    return status == CHECK_PASS ? "pass" : status == CHECK_FAIL ? "fail" : "skipped";
}

struct check_result {
    enum check_status status;
    double max_error, tolerance; /* of the output that came closest to failing, or failed first */
    uint64_t checked, elements;  /* fewer were checked if it was sampled */
    unsigned inputs_skipped;     /* of a trace that has several */
    char detail[512];            /* the first wrong element, or why nothing was checked */
};

static inline bool check_is_partial(const struct check_result *check)
{
    return check->checked < check->elements || check->inputs_skipped;
}

#endif
