/* The plots of a sweep that asks for none: along each axis, over two, and time against energy. */
#include <math.h>
#include <string.h>

#include "study/readings.h"
#include "study/sweep.h"

enum { FEW_SERIES = 8, MANY_SERIES = 24, MOST_PANELS = 24, MOST_BARS = 100, MOST_LINES = 5 };

struct chooser {
    struct experiment *experiment;
    uint64_t designs, problems; /* the axes of several levels, with and without a baseline */
    unsigned y;
};

/* Takes from `axes`, in order, those whose combinations with `taken` come to at most `most`. */
static uint64_t take(const struct experiment *experiment, uint64_t taken, uint64_t axes,
                     size_t most)
{
    for (; axes; axes &= axes - 1)
        if (experiment_combinations(experiment, taken | bit(lowest_bit(axes))) <= most)
            taken |= bit(lowest_bit(axes));
    return taken;
}

/* Every axis that the figure does not show stays at its baseline. */
static void add(struct chooser *c, struct figure figure, uint64_t items)
{
    figure.held = (c->designs | c->problems) & ~(items | figure.series | figure.each);
    c->experiment->figures[c->experiment->figure_count++] = figure;
}

static void add_along(struct chooser *c, unsigned number)
{
    const struct experiment *experiment = c->experiment;
    const struct axis *axis = &experiment->axes[number];
    const struct level *levels = axis->levels.items;
    const size_t count = axis->levels.count;
    bool is_ordered = true, is_positive = levels[0].number > 0;
    for (size_t i = 1; i < count; i++) {
        is_ordered &=
            (levels[i].number - levels[i - 1].number) * (levels[1].number - levels[0].number) > 0;
        is_positive &= levels[i].number > 0;
    }
    struct figure figure = {is_ordered ? PLOT_LINES : PLOT_BARS, c->experiment->columns[c->y].name,
                            .y = bit(c->y)};
    const uint64_t problems = c->problems & ~bit(number), designs = c->designs & ~bit(number);
    uint64_t items = bit(number);
    if (is_ordered) {
        const double span = fabs(log2(levels[count - 1].number / levels[0].number));
        figure.x = number;
        figure.x_is_axis = true;
        figure.is_log_x =
            is_positive && count > 2 &&
            fabs(fabs(log2(levels[1].number / levels[0].number)) * (double)(count - 1) - span) <
                0.2 * span &&
            span >= 2;
        figure.series =
            take(experiment, take(experiment, 0, problems, MANY_SERIES), designs, FEW_SERIES);
    } else if (problems && count <= FEW_SERIES) {
        figure.series = bit(number);
        items = take(experiment, 0, problems, MOST_BARS);
    } else {
        figure.series = take(experiment, 0, problems | designs, FEW_SERIES);
    }
    add(c, figure, items);
}

/* Over the first two axes, with the longer one across. */
static void add_heat(struct chooser *c)
{
    const struct experiment *experiment = c->experiment;
    uint64_t pair = 0;
    for (int i = 0; i < 2; i++) {
        const uint64_t left = c->designs & ~pair ? c->designs & ~pair : c->problems & ~pair;
        if (!left)
            return;
        pair |= bit(lowest_bit(left));
    }
    const unsigned first = lowest_bit(pair), second = lowest_bit(pair & (pair - 1));
    const bool turns = !(c->designs & bit(first)) ||
                       experiment->axes[second].levels.count > experiment->axes[first].levels.count;
    unsigned x = turns && c->designs & bit(second) ? second : first;
    if (experiment_combinations(experiment, pair & ~bit(x)) > MOST_SERIES)
        x = first + second - x;
    if (experiment_combinations(experiment, pair & ~bit(x)) <= MOST_SERIES)
        add(c,
            (struct figure){PLOT_HEAT, experiment->columns[c->y].name, .y = bit(c->y),
                            .series = pair & ~bit(x),
                            .each = take(experiment, 0, c->problems & ~pair, MOST_PANELS), .x = x,
                            .x_is_axis = true},
            bit(x));
}

/* The column of a metric. If the table lacks it, it is added to this copy of the experiment. */
static unsigned column_of(struct experiment *experiment, const char *name)
{
    const unsigned column = experiment_find_column(experiment, name);
    const size_t reading = reading_find(experiment->plugins, name);
    if (column < experiment->column_count || column == MAX_COLUMNS)
        return column;
    experiment->columns[experiment->column_count++] =
        (struct column){name, reading_unit(experiment->plugins, reading), name, 0};
    for (size_t row = 0; row < experiment->point_count; row++)
        experiment->points[row].cells[column] = experiment->points[row].readings[reading];
    return column;
}

bool sweep_plot(const struct sweep *sweep, plot_taker *taker, void *context, struct error *err)
{
    struct experiment copy = sweep->experiment;
    if (copy.figure_count)
        return experiment_plot(&copy, taker, context, err);
    struct chooser c = {.experiment = &copy};
    for (unsigned i = 0; i < copy.axis_count; i++)
        if (copy.axes[i].levels.count > 1)
            *(copy.axes[i].has_baseline ? &c.designs : &c.problems) |= bit(i);
    c.y = experiment_find_column(&copy, c.designs ? "speedup" : "time_us");
    for (uint64_t axes = c.designs ? c.designs : c.problems; axes && copy.figure_count < MOST_LINES;
         axes &= axes - 1)
        add_along(&c, lowest_bit(axes));
    add_heat(&c);
    const unsigned energy = column_of(&copy, "energy_j");
    if (c.designs && energy < MAX_COLUMNS)
        add(&c,
            (struct figure){PLOT_PARETO, "time against energy", .y = bit(energy),
                            .each = take(&copy, 0, c.problems, MOST_PANELS),
                            .x = experiment_find_column(&copy, "time_us")},
            c.designs);
    return experiment_plot(&copy, taker, context, err);
}
