/* What a sweep's points come to: their means and their counts. */
#include <math.h>
#include <stdlib.h>

#include "study/sweep.h"

/* The first of the rows that differ from this one only in their problem. */
static size_t first_alike(const struct experiment *experiment, size_t row)
{
    for (unsigned i = 0; i < experiment->axis_count; i++)
        if (!experiment->axes[i].has_baseline)
            row = axis_move(&experiment->axes[i], row, 0);
    return row;
}

struct tally {
    bool has_gap;       /* of a baseline row: some row of its problem has no speed-up */
    double logs, error; /* of the first row alike: sums over the problems */
};

static void add_up(struct sweep *sweep, struct tally *tallies)
{
    const struct experiment *experiment = &sweep->experiment;
    for (size_t row = 0; row < experiment->point_count; row++)
        tallies[experiment_baseline_row(experiment, row)].has_gap |=
            !(experiment_speedup(experiment, row).ratio > 0);
    for (size_t row = 0; row < experiment->point_count; row++) {
        const size_t baseline = experiment_baseline_row(experiment, row);
        sweep->problem_count += row == baseline;
        if (tallies[baseline].has_gap)
            continue;
        sweep->problems_in_means += row == baseline;
        const struct speedup speedup = experiment_speedup(experiment, row);
        tallies[first_alike(experiment, row)].logs += log(speedup.ratio);
        tallies[first_alike(experiment, row)].error += speedup.error;
    }
}

/* Sampling errs alike on like kernels, so a mean's error is not taken to be any smaller. */
bool sweep_conclude(struct sweep *sweep, struct error *err)
{
    struct experiment *experiment = &sweep->experiment;
    struct tally *tallies = calloc(experiment->point_count, sizeof *tallies);
    if (!tallies)
        return fail_memory(err);
    sweep->means.count = sweep->problem_count = sweep->problems_in_means = 0;
    add_up(sweep, tallies);
    const double count = (double)sweep->problems_in_means;
    bool ok = true;
    for (size_t row = 0; ok && row < experiment->point_count; row++) {
        const double mean = count > 0 ? exp(tallies[row].logs / count) : NAN;
        const bool is_within =
            tallies[row].error > 0 && fabs(mean - 1) <= tallies[row].error / count;
        if (first_alike(experiment, row) == row)
            ok = array_push(&sweep->means, ((struct sweep_mean){row, mean, is_within}));
    }
    free(tallies);
    return (ok || fail_memory(err)) && experiment_fill_cells(experiment, err);
}

const char *sweep_row_status(const struct sweep *sweep, size_t row)
{
    const enum status status = sweep->experiment.points[row].status;
    return status != ST_OK || sweep->points[row].is_done ? sweep_status_name(status) : "missing";
}

struct sweep_counts sweep_count(const struct sweep *sweep)
{
    struct sweep_counts counts = {0};
    for (size_t row = 0; row < sweep->experiment.point_count; row++) {
        const struct sweep_point *point = &sweep->points[row];
        const bool has_failed = sweep->experiment.points[row].status != ST_OK;
        counts.stored += point->was_stored;
        counts.ran += !point->was_stored && (point->is_done || has_failed);
        counts.missing += !point->is_done && !has_failed;
        counts.failed += has_failed;
        counts.sampled += point->mode == SAMPLE_ALWAYS;
    }
    return counts;
}
