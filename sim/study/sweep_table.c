/* A sweep's means, and its table as text, JSON and CSV. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "report/json.h"
#include "study/csv.h"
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

static const char *sweep_row_status(const struct sweep *sweep, size_t row)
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

void sweep_describe_baseline(const struct sweep *sweep, char *text, size_t size)
{
    const struct experiment *experiment = &sweep->experiment;
    size_t used = 0;
    *text = '\0';
    for (int each = 0; each < 2; each++) {
        const char *before = !each ? "" : used ? ", for each " : "each ";
        for (const struct axis *axis = experiment->axes;
             used < size && axis < experiment->axes + experiment->axis_count; axis++) {
            if (axis->has_baseline == each)
                continue;
            used += (size_t)snprintf(text + used, size - used, "%s%s%s%s", before, axis->name,
                                     each ? "" : "=",
                                     each ? "" : axis->levels.items[axis->baseline].label);
            before = each ? " and " : ", ";
        }
    }
    if (sweep->means.count < 2)
        snprintf(text, size, "each point is its own");
}

static void print_means(FILE *out, const struct sweep *sweep)
{
    const struct experiment *experiment = &sweep->experiment;
    int widths[MAX_AXES];
    for (unsigned i = 0; i < experiment->axis_count; i++) {
        const struct axis *axis = &experiment->axes[i];
        size_t width = strlen(axis->name);
        for (size_t j = 0; j < axis->levels.count; j++)
            width = max_u64(width, strlen(axis->levels.items[j].label));
        widths[i] = (int)width;
    }
    fprintf(out, "\nGeometric means over %zu", sweep->problems_in_means);
    if (sweep->problems_in_means < sweep->problem_count)
        fprintf(out, " of the %zu problems; the rest lack a point\n\n", sweep->problem_count);
    else
        fputs(" problems\n\n", out);
    for (size_t line = 0; line <= sweep->means.count; line++) {
        const struct sweep_mean *mean = line ? &sweep->means.items[line - 1] : NULL;
        for (unsigned i = 0; i < experiment->axis_count; i++)
            if (experiment->axes[i].has_baseline)
                fprintf(out, "  %-*s", widths[i],
                        mean ? axis_label(&experiment->axes[i], mean->row)
                             : experiment->axes[i].name);
        fprintf(out, "  %7s\n",
                mean ? speedup_text(mean->speedup, mean->is_within_error).text : "speedup");
    }
}

void sweep_print(FILE *out, const struct sweep *sweep)
{
    const struct experiment *experiment = &sweep->experiment;
    char baseline[1024];
    sweep_describe_baseline(sweep, baseline, sizeof baseline);
    if (strcmp(experiment->title, "sweep") != 0)
        fprintf(out, "%s\n", experiment->title);
    fprintf(out, "Baseline: %s\n\n", baseline);
    experiment_print(out, experiment);
    if (sweep_has_means(sweep))
        print_means(out, sweep);
    const struct sweep_counts counts = sweep_count(sweep);
    const size_t total = experiment->point_count;
    fprintf(out, "\n%zu point%s, ", total, total == 1 ? "" : "s");
    if (counts.sampled && counts.sampled < total)
        fprintf(out, "%zu exact and %zu sampled", total - counts.sampled, counts.sampled);
    else
        fputs(counts.sampled ? "sampled" : "exact", out);
    fprintf(out, ": %zu ran, %zu stored already", counts.ran, counts.stored);
    if (counts.missing)
        fprintf(out, ", %zu to run", counts.missing);
    if (counts.failed)
        fprintf(out, "; %zu failed", counts.failed);
    fputs(".\n", out);
}

static json_t *number_or_null(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

/* The levels of the axes that have a baseline. */
static json_t *levels_json(const struct experiment *experiment, size_t row)
{
    json_t *at = json_object();
    for (const struct axis *axis = experiment->axes;
         axis < experiment->axes + experiment->axis_count; axis++)
        if (axis->has_baseline)
            at = json_with_member(at, axis->name, json_string(axis_label(axis, row)));
    return at;
}

static bool extend_row(json_t *item, const struct sweep *sweep, size_t row)
{
    const struct experiment *experiment = &sweep->experiment;
    const struct sweep_point *point = &sweep->points[row];
    const struct speedup speedup = experiment_speedup(experiment, row);
    json_t *more = json_pack("{sI ss ss sf so sb sI so ss}", "point", (json_int_t)row + 1, "status",
                             sweep_row_status(sweep, row), "mode", sweep_mode_name(point),
                             "sampling_error", experiment->points[row].sampling_error, "speedup",
                             number_or_null(speedup.ratio), "within_error", speedup.is_within_error,
                             "baseline", (json_int_t)experiment_baseline_row(experiment, row) + 1,
                             "run_id", json_id(point->run_id), "key", point->key);
    const bool ok = json_object_update(item, more) == 0;
    json_decref(more);
    return ok;
}

json_t *sweep_json(const struct sweep *sweep)
{
    const struct experiment *experiment = &sweep->experiment;
    json_t *top = experiment_json(experiment), *means = json_array();
    for (size_t i = 0; i < sweep->means.count; i++) {
        const struct sweep_mean *mean = &sweep->means.items[i];
        means = json_with_item(
            means, json_pack("{so so sb sI}", "at", levels_json(experiment, mean->row), "speedup",
                             number_or_null(mean->speedup), "within_error", mean->is_within_error,
                             "problems", (json_int_t)sweep->problems_in_means));
    }
    const struct sweep_counts counts = sweep_count(sweep);
    top = json_with_member(top, "means", means);
    top = json_with_member(top, "baseline",
                           levels_json(experiment, experiment_baseline_row(experiment, 0)));
    top = json_with_member(top, "sweep_id", json_id(sweep->id));
    top = json_with_member(top, "build", json_string(sweep->build));
    top =
        json_with_member(top, "counts",
                         json_pack("{sI sI sI sI}", "ran", (json_int_t)counts.ran, "stored",
                                   (json_int_t)counts.stored, "missing", (json_int_t)counts.missing,
                                   "failed", (json_int_t)counts.failed));
    for (size_t row = 0; top && row < experiment->point_count; row++) {
        if (!extend_row(json_array_get(json_object_get(top, "rows"), row), sweep, row)) {
            json_decref(top);
            return NULL;
        }
    }
    return top;
}

static bool is_plain_number(const struct level *level)
{
    return !isnan(level->number) && !level->label[strspn(level->label, "+-.0123456789e")];
}

/* Levels with units get a second column, of numbers to plot against. */
static bool has_units(const struct axis *axis)
{
    bool found = false;
    for (size_t i = 0; i < axis->levels.count; i++)
        found |= !isnan(axis->levels.items[i].number) && !is_plain_number(&axis->levels.items[i]);
    return found;
}

static void put_heading(FILE *out, const struct experiment *experiment)
{
    static const char *const own[] = {"within_error",   "mode",   "sampled",
                                      "sampling_error", "status", "failure",
                                      "run_id",         "config", "input"};
    char name[2048];
    csv_put_text(out, "point", true);
    for (const struct axis *axis = experiment->axes;
         axis < experiment->axes + experiment->axis_count; axis++) {
        csv_put_text(out, axis->name, false);
        snprintf(name, sizeof name, "%s_value", axis->name);
        if (has_units(axis))
            csv_put_text(out, name, false);
    }
    for (unsigned i = 0; i < experiment->column_count; i++)
        csv_put_text(out, experiment->columns[i].name, false);
    for (size_t i = 0; i < COUNT_OF(own); i++) {
        const bool is_taken = experiment_find_axis(experiment, own[i]) < experiment->axis_count ||
                              experiment_find_column(experiment, own[i]) < experiment->column_count;
        snprintf(name, sizeof name, "%s%s", is_taken ? "run_" : "", own[i]);
        csv_put_text(out, name, false);
    }
    fputs("\r\n", out);
}

void sweep_csv(FILE *out, const struct sweep *sweep)
{
    const struct experiment *experiment = &sweep->experiment;
    bool shows_value[MAX_AXES];
    for (unsigned i = 0; i < experiment->axis_count; i++)
        shows_value[i] = has_units(&experiment->axes[i]);
    put_heading(out, experiment);
    for (size_t row = 0; row < experiment->point_count; row++) {
        const struct point *point = &experiment->points[row];
        fprintf(out, "%zu", row + 1);
        for (unsigned i = 0; i < experiment->axis_count; i++) {
            const struct axis *axis = &experiment->axes[i];
            const struct level *level = &axis->levels.items[axis_level(axis, row)];
            if (is_plain_number(level))
                csv_put_number(out, level->number);
            else
                csv_put_text(out, level->label, false);
            if (shows_value[i])
                csv_put_number(out, level->number);
        }
        for (unsigned i = 0; i < experiment->column_count; i++) {
            if (experiment->columns[i].formula)
                csv_put_number(out, point->cells[i]);
            else
                csv_put_text(out, point->bound ? point->bound : "", false);
        }
        csv_put_number(out, experiment_speedup(experiment, row).is_within_error);
        csv_put_text(out, sweep_mode_name(&sweep->points[row]), false);
        csv_put_number(out, point->is_sampled);
        csv_put_number(out, point->sampling_error);
        csv_put_text(out, sweep_row_status(sweep, row), false);
        csv_put_text(out, point->failure ? point->failure : "", false);
        csv_put_number(out, sweep->points[row].run_id ? (double)sweep->points[row].run_id : NAN);
        csv_put_text(out, point->config, false);
        csv_put_text(out, point->input, false);
        fputs("\r\n", out);
    }
}
