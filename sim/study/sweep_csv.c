/* A sweep as CSV. */
#include <math.h>
#include <string.h>

#include "study/csv.h"
#include "study/sweep.h"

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
