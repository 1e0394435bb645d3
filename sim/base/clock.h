/* Simulated time, and the clock domains that count it in cycles. */
#ifndef GPUSIM_BASE_CLOCK_H
#define GPUSIM_BASE_CLOCK_H

#include "base/bits.h"

/* Femtoseconds: any clock's period is exact to a millionth, and an hour still fits. */
typedef uint64_t sim_time;

#define FS_PER_SECOND 1e15
#define FS_PER_US 1e9
#define FS_PER_NS UINT64_C(1000000)

/* Later than any time or cycle, with room to add to it. */
#define NEVER (UINT64_C(1) << 62)

/* Cycle `first_cycle` begins at `first_time`. Changing the rate moves that anchor. */
struct clock {
    sim_time period, first_time;
    uint64_t first_cycle;
};

/* How long `amount` takes at `per_second`, rounded up so that no rate exceeds its peak. */
static inline sim_time time_for(double amount, double per_second)
{
    double exact = amount * FS_PER_SECOND / per_second;
    sim_time whole = (sim_time)exact;
    return whole + ((double)whole < exact);
}

static inline sim_time clock_time(const struct clock *clock, uint64_t cycle)
{
    if (cycle >= NEVER)
        return NEVER;
    return clock->first_time + (cycle - clock->first_cycle) * clock->period;
}

/* The first cycle that begins at `time` or later. */
static inline uint64_t clock_cycle(const struct clock *clock, sim_time time)
{
    if (time <= clock->first_time)
        return clock->first_cycle;
    return clock->first_cycle + divide_up(time - clock->first_time, clock->period);
}

static inline void clock_set_rate(struct clock *clock, sim_time now, double hertz)
{
    uint64_t cycle = clock_cycle(clock, now);
    *clock = (struct clock){time_for(1, hertz), clock_time(clock, cycle), cycle};
}

#endif
