/* A sweep as JSON. */
#include <math.h>

#include "report/json.h"
#include "study/sweep.h"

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
