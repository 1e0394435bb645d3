/* Reads what an experiment wants plotted. */
#include <math.h>
#include <string.h>

#include "study/experiment.h"

enum { MOST_PLOTS = 64 };

/* Takes a name or a list of them, as bits. */
static bool read_names(const struct experiment *experiment, struct yaml_file *file, node *list,
                       bool of_axes, uint64_t *chosen)
{
    const unsigned count = of_axes ? experiment->axis_count : experiment->column_count;
    for (size_t i = 0; i < node_length(list); i++) {
        node *at = node_item(file, list, i);
        const unsigned found = of_axes ? experiment_find_axis(experiment, node_text(at))
                                       : experiment_find_column(experiment, node_text(at));
        if (found < count) {
            *chosen |= bit(found);
            continue;
        }
        error_set(file->err, ST_BAD_INPUT, "a plot names '%.60s', but the %s are:", node_text(at),
                  of_axes ? "axes" : "columns");
        for (unsigned j = 0; j < count; j++)
            error_append(file->err, " %s",
                         of_axes ? experiment->axes[j].name : experiment->columns[j].name);
        return fail_in(file, at);
    }
    return true;
}

static bool read_column_name(const struct experiment *experiment, struct yaml_file *file,
                             node *plot, node *at, const char *key, unsigned *column)
{
    uint64_t chosen = 0;
    if (node_length(at) != 1)
        return fail_node(file, at ? at : plot, "this plot needs one column as its %s", key);
    if (!read_names(experiment, file, at, false, &chosen))
        return false;
    *column = lowest_bit(chosen);
    return true;
}

static bool read_word(struct yaml_file *file, node *at, const char *key, const char *const *words,
                      unsigned count, unsigned *chosen)
{
    for (*chosen = 0; *chosen < count; ++*chosen)
        if (!at || strcmp(node_text(at), words[*chosen]) == 0)
            return true;
    error_set(file->err, ST_BAD_INPUT, "%s is '%.60s'; expected ", key, node_text(at));
    for (unsigned i = 0; i < count; i++)
        error_append(file->err, "%s%s", i == 0 ? "" : i + 1 < count ? ", " : " or ", words[i]);
    return fail_in(file, at);
}

size_t experiment_combinations(const struct experiment *experiment, uint64_t axes)
{
    size_t count = 1;
    for (; axes; axes &= axes - 1)
        count *= experiment->axes[lowest_bit(axes)].levels.count;
    return count;
}

/* Along an axis, every other axis tells the lines, or a heat map's rows, apart. */
static bool read_x(const struct experiment *experiment, struct yaml_file *file, node *plot, node *x,
                   struct figure *figure)
{
    if (figure->kind == PLOT_BARS || figure->kind == PLOT_STACKED)
        return !x || fail_node(file, x, "bars have no x: there is one for each row");
    figure->x = experiment_find_axis(experiment, x ? node_text(x) : "");
    figure->x_is_axis = (figure->kind == PLOT_LINES || figure->kind == PLOT_HEAT) &&
                        figure->x < experiment->axis_count;
    if (figure->kind == PLOT_HEAT && (!figure->x_is_axis || count_chosen(figure->y) > 1))
        return fail_node(file, plot, "a heat map needs an axis as its x, and one column as its y");
    if (!figure->x_is_axis)
        return read_column_name(experiment, file, plot, x,
                                figure->kind == PLOT_LINES ? "x, or an axis" : "x", &figure->x);
    const struct axis *axis = &experiment->axes[figure->x];
    for (size_t i = 0; figure->kind == PLOT_LINES && i < axis->levels.count; i++)
        if (isnan(axis->levels.items[i].number))
            return fail_node(file, x, "lines need numbers along x, and %s is '%.60s'; try bars",
                             axis->name, axis->levels.items[i].label);
    figure->each &= ~bit(figure->x);
    figure->series = low_bits(experiment->axis_count) & ~bit(figure->x);
    return true;
}

bool experiment_read_figure(struct experiment *experiment, struct yaml_file *file, node *mapping)
{
    enum { KIND, TITLE, X, Y, LABEL, LOG, SERIES, EACH, PEAK, BANDWIDTH, MAXIMIZE, KEYS };
    static const char *const keys[] = {"kind",   "title", "x",    "y",         "label",    "log",
                                       "series", "each",  "peak", "bandwidth", "maximize", NULL};
    static const char *const kinds[PLOT_KIND_COUNT] = {"lines",    "bars", "stacked",
                                                       "roofline", "heat", "pareto"};
    static const char *const logs[] = {"none", "x", "y", "xy"};
    node *values[KEYS] = {0};
    struct figure figure = {.title = experiment->title};
    unsigned kind, log;
    if (!node_fields(file, mapping, "a plot", keys, values) ||
        !read_word(file, values[KIND], "kind", kinds, PLOT_KIND_COUNT, &kind) ||
        !read_word(file, values[LOG], "log", logs, COUNT_OF(logs), &log))
        return false;
    figure.kind = kind;
    figure.is_log_x = log % 2 || kind == PLOT_ROOFLINE;
    figure.is_log_y = log / 2 || kind == PLOT_ROOFLINE;
    if (!read_names(experiment, file, values[Y], false, &figure.y) ||
        !read_names(experiment, file, values[MAXIMIZE], false, &figure.maximized) ||
        !read_names(experiment, file, values[SERIES], true, &figure.series) ||
        !read_names(experiment, file, values[EACH], true, &figure.each) ||
        !read_x(experiment, file, mapping, values[X], &figure) ||
        (values[TITLE] &&
         !experiment_read_text(experiment, file, values[TITLE], "title", &figure.title)) ||
        (values[LABEL] &&
         !experiment_read_text(experiment, file, values[LABEL], "label", &figure.label)))
        return false;
    if (kind == PLOT_ROOFLINE &&
        (!read_column_name(experiment, file, mapping, values[PEAK], "peak", &figure.peak) ||
         !read_column_name(experiment, file, mapping, values[BANDWIDTH], "bandwidth",
                           &figure.bandwidth)))
        return false;
    figure.series &= ~figure.each;
    if (!figure.y)
        return fail_node(file, mapping, "a plot needs a y: one column, or a list of them");
    if (kind == PLOT_PARETO && count_chosen(figure.y) > 1)
        return fail_node(file, mapping, "a Pareto front needs one column as its y");
    if (experiment_combinations(experiment, figure.series) * count_chosen(figure.y) > MOST_SERIES ||
        experiment_combinations(experiment, figure.each) > MOST_PLOTS)
        return fail_node(file, mapping, "a plot has at most %d series, and `each` makes at most %d",
                         MOST_SERIES, MOST_PLOTS);
    if (experiment->figure_count == MAX_FIGURES)
        return fail_node(file, mapping, "an experiment has at most %d plots", MAX_FIGURES);
    experiment->figures[experiment->figure_count++] = figure;
    return true;
}
