/* A validation as tables for the terminal, and as JSON. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/bits.h"
#include "report/json.h"
#include "study/validate.h"

enum { WORST_ROWS = 10, MOST_REASONS = 10 };

static int wider(int width, const char *text)
{
    return text && (int)strlen(text) > width ? (int)strlen(text) : width;
}

/* A line for all of something is left out if the line before it says the same. */
static bool adds_nothing(const struct group *group)
{
    return !group->config && group->target == 0 &&
           group->ran + group->failed == group[-1].ran + group[-1].failed;
}

static void print_groups(FILE *out, const struct validation *validation)
{
    const struct group *groups = validation->groups.items, *end = groups + validation->groups.count;
    int suites = wider(0, "Suite"), configs = wider(0, "Config");
    bool has_targets = false;
    for (const struct group *group = groups; group < end; group++) {
        suites = wider(suites, group->suite);
        configs = wider(configs, group->config);
        has_targets |= group->target > 0;
    }
    fprintf(out, "%-*s  %-*s  Rows  Mean error    Worst     Bias%s\n", suites, "Suite", configs,
            "Config", has_targets ? "  Target" : "");
    for (const struct group *group = groups; group < end; group++) {
        if (adds_nothing(group))
            continue;
        fprintf(out, "%-*s  %-*s %5zu", suites, group->suite ? group->suite : "all", configs,
                group->config ? group->config : "all", group->ran);
        if (group->ran)
            fprintf(out, " %10.1f%% %7.1f%% %+7.1f%%", 100 * group->mean, 100 * group->worst,
                    100 * group->bias);
        else
            fprintf(out, " %11s %8s %8s", "-", "-", "-");
        if (group->target > 0)
            fprintf(out, "  %g%% %s", 100 * group->target,
                    group_misses_target(group) ? "MISSED" : "met");
        if (group->failed)
            fprintf(out, "  (%zu %scould not run)", group->failed, group->ran ? "more " : "");
        fputc('\n', out);
    }
}

static int by_error(const void *left, const void *right)
{
    const struct trial *a = left, *b = right;
    const double a_error = fabs(trial_deviation(a)), b_error = fabs(trial_deviation(b));
    if (a_error != b_error)
        return a_error < b_error ? 1 : -1;
    return (a->row > b->row) - (a->row < b->row);
}

static bool print_rows(FILE *out, const struct validation *validation, bool all, struct error *err)
{
    struct trial *rows = calloc(validation->trials.count, sizeof *rows);
    size_t count = 0;
    if (!rows)
        return fail_memory(err);
    for (size_t i = 0; i < validation->trials.count; i++)
        if (validation->trials.items[i].status == ST_OK)
            rows[count++] = validation->trials.items[i];
    if (!all) {
        qsort(rows, count, sizeof *rows, by_error);
        count = min_u64(count, WORST_ROWS);
    }
    int metrics_width = wider(0, "Metric"), configs = wider(0, "Config");
    for (size_t i = 0; i < count; i++) {
        metrics_width = wider(metrics_width, rows[i].row->metric);
        configs = wider(configs, rows[i].row->config);
    }
    if (count)
        fprintf(out, "\n%s\n   Error  Simulated   Measured  %-*s  %-*s  Input\n",
                all ? "Every row that ran" : "Worst rows", metrics_width, "Metric", configs,
                "Config");
    for (const struct trial *trial = rows; trial < rows + count; trial++) {
        const struct case_row *row = trial->row;
        fprintf(out, "%+7.1f%% %10.5g %10.5g  %-*s  %-*s  %s%s%s%s\n", 100 * trial_deviation(trial),
                trial->simulated, row->measured, metrics_width, row->metric, configs, row->config,
                row->input, *row->set ? " (" : "", row->set, *row->set ? ")" : "");
    }
    free(rows);
    return true;
}

static bool fail_alike(const struct trial *a, const struct trial *b)
{
    return a->failure && b->failure && strcmp(a->failure, b->failure) == 0;
}

/* Rows that fail for one reason share a line, unless all are wanted. */
static void print_failures(FILE *out, const struct validation *validation, bool all)
{
    const struct trial *trials = validation->trials.items, *end = trials + validation->trials.count;
    unsigned reasons = 0;
    for (const struct trial *trial = trials; trial < end; trial++) {
        size_t before = 0, after = 0;
        for (const struct trial *other = trials; trial->failure && !all && other < end; other++)
            if (other != trial && fail_alike(trial, other))
                ++*(other < trial ? &before : &after);
        if (!trial->failure || before)
            continue;
        if (!reasons)
            fputs("\nRows that could not run, and are in none of the figures\n", out);
        if (++reasons > MOST_REASONS && !all) {
            fputs("There are more; --all shows them.\n", out);
            return;
        }
        fprintf(out, "%s:%zu", trial->row->file, trial->row->line);
        if (after)
            fprintf(out, " and %zu more", after);
        fprintf(out, ": column %s: %s\n", trial->column, trial->failure);
    }
}

static void print_notes(FILE *out, const struct validation *validation)
{
    const struct trial *trials = validation->trials.items, *end = trials + validation->trials.count;
    size_t sampled = 0;
    fputc('\n', out);
    for (const struct trial *trial = trials; trial < end; trial++) {
        const struct trial *first = trials;
        while (strcmp(first->note, trial->note) != 0 ||
               strcmp(first->row->config, trial->row->config) != 0)
            first++;
        if (first == trial && *trial->note)
            fprintf(out, "On %s, %s.\n", trial->row->config, trial->note);
        sampled += trial->sampled;
    }
    const size_t ran = validation->groups.items[validation->groups.count - 1].ran;
    fprintf(out, "%zu row%s ran, %zu sampled. Error is |simulated / measured - 1|.\n", ran,
            ran == 1 ? "" : "s", sampled);
}

bool validation_print(FILE *out, const struct validation *validation, bool all, struct error *err)
{
    print_groups(out, validation);
    if (!print_rows(out, validation, all, err))
        return false;
    print_failures(out, validation, all);
    print_notes(out, validation);
    return true;
}

static json_t *number_if(bool exists, double number)
{
    return exists ? json_real(number) : json_null();
}

static json_t *group_as_json(const struct group *group)
{
    return json_pack("{ss? ss? sI sI so so so so so}", "suite", group->suite, "config",
                     group->config, "ran", (json_int_t)group->ran, "failed",
                     (json_int_t)group->failed, "mean_error", number_if(group->ran, group->mean),
                     "worst_error", number_if(group->ran, group->worst), "bias",
                     number_if(group->ran, group->bias), "target",
                     number_if(group->target > 0, group->target), "met",
                     group->target > 0 ? json_boolean(!group_misses_target(group)) : json_null());
}

static json_t *trial_as_json(const struct trial *trial)
{
    const struct case_row *row = trial->row;
    const bool ran = trial->status == ST_OK;
    return json_pack("{ss ss ss ss ss sf so so sb ss? ss? ss ss sI}", "suite", row->suite, "config",
                     row->config, "set", row->set, "input", row->input, "metric", row->metric,
                     "measured", row->measured, "simulated", number_if(ran, trial->simulated),
                     "error", number_if(ran, fabs(trial_deviation(trial))), "sampled",
                     trial->sampled, "note", *trial->note ? trial->note : NULL, "failure",
                     trial->failure, "source", row->source, "file", row->file, "line",
                     (json_int_t)row->line);
}

bool validation_json(FILE *out, const struct validation *validation, struct error *err)
{
    const struct group *total = &validation->groups.items[validation->groups.count - 1];
    struct error ignored;
    json_t *groups = json_array();
    for (const struct group *group = validation->groups.items; group < total; group++)
        groups = json_with_item(groups, group_as_json(group));
    bool ok =
        json_begin(out,
                   json_pack("{sb sI so so}", "passed", validation_passes(validation, &ignored),
                             "unfinished", (json_int_t)validation->unfinished, "total",
                             group_as_json(total), "groups", groups),
                   "rows", err);
    for (size_t i = 0; ok && i < validation->trials.count; i++)
        ok = json_item(out, trial_as_json(&validation->trials.items[i]), i, err);
    if (!ok)
        return false;
    json_t *seconds = json_array();
    for (size_t i = 0; i < validation->trials.count; i++)
        seconds = json_with_item(
            seconds, json_real(round(1000 * validation->trials.items[i].wall_seconds) / 1000));
    return json_end(out,
                    json_pack("{s{sf si so}}", "host", "wall_s", validation->wall_seconds,
                              "threads", (int)validation->threads, "row_wall_s", seconds),
                    err);
}
