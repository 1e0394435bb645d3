/* One kernel's counts as a vector of totals: those that were simulated, and those made up for. */
#ifndef GPUSIM_GPU_SAMPLING_LEDGER_H
#define GPUSIM_GPU_SAMPLING_LEDGER_H

#include "gpu/dispatch.h"
#include "gpu/windows.h"
#include "sample/estimate.h"

/*
 * Effort is about a tenth of a microsecond of one host core, which is what an instruction costs.
 * It is counted and never timed, so no choice depends on the host.
 */
#define EFFORT_SECOND 1e7

#define TOTAL_OF(counter) (FIRST_COUNTER + offsetof(struct counters, counter) / sizeof(uint64_t))

/* Work is warp instructions. After these come struct counters, and each op's struct op_stats. */
enum {
    TOTAL_CYCLES = FIRST_OWN_TOTAL,
    TOTAL_L2_LINES, /* that L2 made room for */
    TOTAL_DOUBT,    /* the time by which skips may be wrong */
    FIRST_COUNTER
};

struct ledger {
    struct chip *chip;
    struct windows *windows;
    struct dispatcher *dispatcher;
    struct job *job;
    unsigned slot;
    size_t width;
    double *added;   /* for what was skipped */
    double *reading; /* the latest; with `added` */
    sim_time now;
    double effort, work;                 /* simulated by now; the work is only roughly right */
    double l2_lines_before, work_before; /* the kernel started */
};

/* `ledger` has its first five set. Free `added` afterwards. False if memory ran out. */
bool ledger_open(struct ledger *ledger);

/* All before `now` has been simulated. The effort is right if the kernel has run alone. */
void ledger_move_to(struct ledger *ledger, sim_time now);
const double *ledger_read(struct ledger *ledger);

/* The lines that L2 has really made room for, ever. */
double ledger_l2_lines(const struct ledger *ledger);

/* Whether an address would miss in L2. The context is a ledger. */
bool ledger_l2_lacks(const void *context, uint64_t address);

/* How often an op has really been issued. */
double ledger_issues(const struct ledger *ledger, uint32_t op);

/* False if memory ran out. */
bool ledger_start(struct ledger *ledger, struct steady *steady, double period, double progress);

/* Gives the new mark if a period has ended. It is warm unless the kernel is filling L2 apace. */
struct mark *ledger_follow(struct ledger *ledger, struct steady *steady, double progress);

/* Whether L2 has room and is still taking in lines, however slowly, by the newest mark. */
bool ledger_l2_is_filling(const struct ledger *ledger, const struct steady *steady);

/* The spread that is accepted by now. */
double span_tolerance(const struct steady *steady);

/* Whether a span is long enough and even enough to stand for what follows. */
bool span_has_settled(const struct steady_span *span, double tolerance);

/*
 * Makes up for skipped work, whose time may be wrong by the fraction `doubt`. L2 forgets what that
 * would have pushed out, but not the `lines_since` that have come to it after the skip.
 */
void ledger_charge(struct ledger *ledger, const struct estimate *estimate, double periods,
                   double work, double doubt, double lines_since);

/* Adds what was made up for to the sum of the kernel's tallies. */
void ledger_close(const struct ledger *ledger, struct tally *sum);

#endif
