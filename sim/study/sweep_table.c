/* A sweep as text, for the terminal. */
#include <string.h>

#include "study/sweep.h"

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
