/* Sorts an experiment's table into the series of its plots. */
#include <math.h>
#include <string.h>

#include "study/experiment.h"

enum { TEXT = 256 };

/* The row of a combination of these axes' levels, with every other axis at its first. */
static size_t row_of(const struct experiment *experiment, uint64_t axes, size_t combination)
{
    size_t row = 0;
    for (unsigned i = experiment->axis_count; i--;) {
        if (axes & bit(i)) {
            row += combination % experiment->axes[i].levels.count * experiment->axes[i].stride;
            combination /= experiment->axes[i].levels.count;
        }
    }
    return row;
}

static void add_words(char *text, const char *separator, const char *words)
{
    const size_t used = strlen(text);
    snprintf(text + used, TEXT - used, "%s%s", used ? separator : "", words);
}

/* A bare number says little, so it can come after its axis's name. */
static void add_labels(char *text, const struct experiment *experiment, uint64_t axes, size_t row,
                       bool names_numbers)
{
    for (; axes; axes &= axes - 1) {
        const struct axis *axis = &experiment->axes[lowest_bit(axes)];
        const bool is_named = names_numbers && !isnan(quantity_or_nan(axis_label(axis, row)));
        if (is_named)
            add_words(text, ", ", axis->name);
        add_words(text, is_named ? " " : ", ", axis_label(axis, row));
    }
}

static void name_axes(char *text, const struct experiment *experiment, uint64_t axes)
{
    for (; axes; axes &= axes - 1)
        add_words(text, ", ", experiment->axes[lowest_bit(axes)].name);
}

/* Several columns are named in the legend, and share their unit. */
static void name_columns(char *text, const struct experiment *experiment, uint64_t columns)
{
    const struct column *first = &experiment->columns[lowest_bit(columns)];
    if (count_chosen(columns) > 1 || !*first->unit)
        add_words(text, "", count_chosen(columns) > 1 ? first->unit : first->name);
    else
        snprintf(text, TEXT, "%s (%s)", first->name, first->unit);
}

struct drawing {
    const struct experiment *experiment;
    const struct figure *figure;
    uint64_t item_axes;
    struct arena arena;
    struct plot plot;
    struct plot_series series[MOST_SERIES];
    char names[MOST_SERIES][TEXT], title[TEXT], x_label[TEXT], y_label[TEXT];
    char series_label[TEXT];
};

static bool add_series(struct drawing *d, size_t first_row, unsigned column)
{
    const struct experiment *experiment = d->experiment;
    const struct figure *figure = d->figure;
    char *name = d->names[d->plot.series_count];
    add_labels(name, experiment, figure->series, first_row, figure->kind != PLOT_HEAT);
    if (count_chosen(figure->y) > 1 || !*name)
        add_words(name, ": ", experiment->columns[column].name);
    const size_t count = d->plot.item_count;
    double *values = arena_take(&d->arena, 2 * count * sizeof *values);
    bool *doubts = arena_take(&d->arena, count * sizeof *doubts);
    const double *first = experiment->points[first_row].cells;
    d->series[d->plot.series_count++] = (struct plot_series){name,
                                                             values,
                                                             values ? values + count : NULL,
                                                             first[figure->peak],
                                                             first[figure->bandwidth],
                                                             doubts};
    for (size_t i = 0; values && doubts && i < count; i++) {
        const size_t row = first_row + row_of(experiment, d->item_axes, i);
        const double *cells = experiment->points[row].cells;
        values[i] =
            figure->x_is_axis ? axis_number(&experiment->axes[figure->x], row) : cells[figure->x];
        values[count + i] = cells[column];
        doubts[i] = column_is_speedup(&experiment->columns[column]) &&
                    experiment_speedup(experiment, row).is_within_error;
    }
    return values && doubts;
}

static bool draw(struct drawing *d, size_t first_row)
{
    const struct experiment *experiment = d->experiment;
    const struct figure *figure = d->figure;
    d->item_axes =
        low_bits(experiment->axis_count) & ~(figure->series | figure->each | figure->held);
    for (uint64_t axes = figure->held; axes; axes &= axes - 1) {
        const struct axis *axis = &experiment->axes[lowest_bit(axes)];
        first_row = axis_move(axis, first_row, axis->baseline);
    }
    for (unsigned i = 0; i < experiment->axis_count; i++)
        if (experiment->is_sweep && experiment->axes[i].levels.count == 1 && d->item_axes != bit(i))
            d->item_axes &= ~bit(i); /* it would only lengthen every name */
    d->plot = (struct plot){figure->kind,
                            d->title,
                            {d->x_label, figure->is_log_x, figure->maximized >> figure->x & 1},
                            {figure->label ? figure->label : d->y_label, figure->is_log_y,
                             (figure->maximized & figure->y) != 0},
                            .item_count = experiment_combinations(experiment, d->item_axes),
                            .items_are_ticks = figure->x_is_axis,
                            .series = d->series,
                            .series_label = d->series_label};
    name_axes(d->series_label, experiment, figure->series);
    add_labels(d->title, experiment, figure->each | figure->held, first_row, true);
    add_words(d->title, ": ", figure->title);
    name_columns(d->y_label, experiment, figure->y);
    if (figure->x_is_axis || figure->kind == PLOT_BARS || figure->kind == PLOT_STACKED)
        name_axes(d->x_label, experiment, d->item_axes);
    else
        name_columns(d->x_label, experiment, bit(figure->x));

    d->plot.items = arena_take(&d->arena, d->plot.item_count * sizeof(char *));
    bool ok = d->plot.items != NULL;
    for (size_t i = 0; ok && i < d->plot.item_count; i++) {
        char name[TEXT] = "";
        add_labels(name, experiment, d->item_axes, row_of(experiment, d->item_axes, i),
                   figure->kind == PLOT_ROOFLINE || figure->kind == PLOT_PARETO ||
                       count_chosen(d->item_axes) > 1);
        d->plot.items[i] = arena_text(&d->arena, name, strlen(name));
        ok = d->plot.items[i] != NULL;
    }
    for (size_t i = 0; i < experiment_combinations(experiment, figure->series); i++)
        for (uint64_t columns = figure->y; ok && columns; columns &= columns - 1)
            ok = add_series(d, first_row + row_of(experiment, figure->series, i),
                            lowest_bit(columns));
    return ok;
}

bool experiment_plot(const struct experiment *experiment, plot_taker *take, void *context,
                     struct error *err)
{
    bool ok = true;
    size_t drawn = 0;
    for (const struct figure *figure = experiment->figures;
         figure < experiment->figures + experiment->figure_count; figure++) {
        const size_t count = experiment_combinations(experiment, figure->each);
        for (size_t i = 0; ok && i < count; i++) {
            char name[TEXT];
            if (experiment->figure_count > 1 || count > 1)
                snprintf(name, sizeof name, "%s-%zu", experiment->name, ++drawn);
            else
                snprintf(name, sizeof name, "%s", experiment->name);
            struct drawing drawing = {.experiment = experiment, .figure = figure};
            ok = (draw(&drawing, row_of(experiment, figure->each, i)) || fail_memory(err)) &&
                 take(context, name, &drawing.plot, err);
            arena_free(&drawing.arena);
        }
    }
    return ok;
}
