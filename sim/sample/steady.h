/*
 * Finds the steady state of any process that repeats. It knows nothing of GPUs.
 *
 * The caller says how much progress makes one period, such as a trip of a loop or a wave of tasks,
 * and gives its running totals as progress grows. Each period is marked with their means over its
 * progress. From one mark to the next is then one period, however lumpy progress is within it.
 */
#ifndef GPUSIM_SAMPLE_STEADY_H
#define GPUSIM_SAMPLE_STEADY_H

#include <stdbool.h>
#include <stddef.h>

enum { MOST_MARKS = 17 };

/* Totals are a vector of all that the caller counts. These two come first. */
enum { TOTAL_TIME, TOTAL_WORK, FIRST_OWN_TOTAL };

struct mark {
    double *totals;
    double effort; /* what simulating had cost by its end, in a unit that is counted, not timed */
    bool is_warm;  /* for the caller to set, if what follows may be measured */
};

/* Start it zeroed. */
struct steady {
    double period, period_began, progress;
    double merged; /* the caller's periods in each of these */
    /* The first is where it started, and the one after the last is being filled. */
    struct mark marks[MOST_MARKS + 1];
    unsigned count;
    size_t width;
};

/* `width` is the number of totals, and must not change. False if memory ran out. */
bool steady_start(struct steady *steady, double period, size_t width, double progress,
                  const double *totals, double effort);
void steady_free(struct steady *steady);

/* Whether there has been enough progress to be worth reading the totals. */
bool steady_is_due(const struct steady *steady, double progress);

/* Gives the new mark if a period has ended, and otherwise NULL. */
struct mark *steady_add(struct steady *steady, double progress, const double *totals,
                        double effort);

/* Periods that can be measured. They last until the next steady_add. */
struct steady_span {
    const struct mark *first, *last;
    double periods; /* of the caller's */
    double time, work, effort;
    double spread;      /* the fraction by which its time for each unit of work varies */
    double work_spread; /* the same for the work in a period */
};

/*
 * The later warm periods. The spread is between their two halves, or their scatter if that is more.
 * A single period is compared with the one before it. With none, the spread is infinite.
 */
struct steady_span steady_span(const struct steady *steady);

/*
 * Just the latest periods, back to where they add up to `effort`. The spread is how far the worst
 * of them is from an expected time for each unit of work. If the way to the first mark was long
 * enough to show that rate, the span has no periods.
 */
struct steady_span steady_latest(const struct steady *steady, double effort, double expected);

static inline double span_total(const struct steady_span *span, size_t total)
{
    return span->last->totals[total] - span->first->totals[total];
}

#endif
