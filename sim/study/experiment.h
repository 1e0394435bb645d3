/*
 * An experiment runs every combination of its axes' levels, and gives a table with a row for each.
 * Read it, expand it, run it, and then print or plot it. docs/sweeps.md describes its YAML.
 */
#ifndef GPUSIM_STUDY_EXPERIMENT_H
#define GPUSIM_STUDY_EXPERIMENT_H

#include <jansson.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/progress.h"
#include "base/units.h"
#include "base/yaml_file.h"
#include "gpu/gpu.h"
#include "report/plot.h"
#include "stats/result.h"

enum { MAX_AXES = 8, MAX_POINTS = 10000, MAX_COLUMNS = 32, MAX_FIGURES = 8 };
enum { MAX_CHANGES = 64, MOST_SERIES = 40 };

/* The key is `config`, `input`, a config's key, which has a dot in it, or else a workload's. */
struct assignment {
    const char *key, *value;
};

/* One place on an axis. The keys that it sets move together. */
struct level {
    const char *label;
    struct assignment *sets;
    size_t set_count;
    double number; /* that its label starts with, or NaN */
};

struct axis {
    const char *name;
    ARRAY(struct level) levels;
    size_t stride; /* rows from one of its levels to the next */

    /* Without a baseline, each of its levels is a problem of its own, as each input is. */
    size_t baseline;
    bool has_baseline, is_baseline_named;
};

struct column {
    const char *name, *unit, *formula; /* the formula is NULL for `bound`, which is a word */
    size_t line;
};

/* Axes and columns are named by their numbers, and sets of them by bits. */
struct figure {
    enum plot_kind kind;
    const char *title, *label;
    uint64_t y;            /* columns */
    uint64_t series, each; /* axes that tell series apart, and that get a plot for each level */
    unsigned x, peak, bandwidth;
    bool x_is_axis, is_log_x, is_log_y;
    uint64_t held;      /* axes that stay at their baseline */
    uint64_t maximized; /* columns of which a Pareto front wants more */
};

static inline unsigned count_chosen(uint64_t set)
{
    return count_bits((uint32_t)set);
}

struct point {
    const char *config, *input; /* with no input, only the config is read */
    const char *named_input;    /* before any workload key was set */
    const char **overrides;
    size_t override_count;
    double *readings; /* see readings.h */
    double cells[MAX_COLUMNS];
    const char *bound;
    bool is_sampled;
    double sampling_error;
    enum status status; /* ST_OK unless it failed */
    char *failure;
};

struct experiment {
    const char *name, *title;
    const char *path; /* of its file, beside which other files are looked for */
    size_t line;
    const struct plugins *plugins; /* may be set before it is read */
    bool is_sweep;                 /* likewise, with a name; see sweep.h */
    struct level base;
    struct axis axes[MAX_AXES]; /* the last changes fastest */
    struct column columns[MAX_COLUMNS];
    struct figure figures[MAX_FIGURES];
    unsigned axis_count, column_count, figure_count;
    enum sampling sampling;
    bool checks_values;

    struct point *points;
    size_t point_count;
    uint64_t changes_taken; /* a bit for each change that reached a point */
    struct arena arena;
};

/* The experiment starts zeroed. Free it whether or not this succeeds. */
bool experiment_read(struct experiment *experiment, struct yaml_file *file, node *mapping);
void experiment_free(struct experiment *experiment);

/* The parts of experiment_read. A key's values are a list, a range, or named sets of keys. */
bool experiment_read_axis(struct experiment *experiment, struct yaml_file *file, const char *keys,
                          node *key, node *values);
bool experiment_read_baseline(struct experiment *experiment, struct yaml_file *file, node *list);
bool experiment_read_level(struct experiment *experiment, struct yaml_file *file, node *mapping,
                           struct level *level);
bool experiment_read_figure(struct experiment *experiment, struct yaml_file *file, node *mapping);

/* A copy of a scalar that is not empty, made safe to print. */
bool experiment_read_text(struct experiment *experiment, struct yaml_file *file, node *at,
                          const char *what, const char **text);

/* Each gives the count of them if there is none of that name. */
unsigned experiment_find_axis(const struct experiment *experiment, const char *name);
unsigned experiment_find_column(const struct experiment *experiment, const char *name);

/* Fails, and says what there is, if there is no such axis or level. */
bool experiment_find_level(const struct experiment *experiment, const char *name, const char *label,
                           unsigned *number, size_t *level, struct error *err);

/* How many combinations of levels a set of axes has. */
size_t experiment_combinations(const struct experiment *experiment, uint64_t axes);

/* Reads each --set. There must be room for MAX_CHANGES. */
bool changes_read(struct assignment *changes, const char *const *texts, size_t count,
                  struct arena *arena, struct error *err);

/*
 * Makes the points, and checks every config, input and formula without simulating. At most 64
 * `changes` override the file, where the key exists and is not on an axis. A sweep checks its own
 * configs and inputs, later and side by side.
 */
bool experiment_expand(struct experiment *experiment, const struct assignment *changes,
                       size_t change_count, struct error *err);

/* Each loads a row's config. The second also checks it, and takes the row's readings of it. */
bool experiment_load_config(const struct experiment *experiment, size_t row, struct config *config,
                            struct error *err);
bool experiment_check_config(struct experiment *experiment, size_t row, struct config *config,
                             struct error *err);

static inline size_t axis_level(const struct axis *axis, size_t row)
{
    return row / axis->stride % axis->levels.count;
}

static inline const char *axis_label(const struct axis *axis, size_t row)
{
    return axis->levels.items[axis_level(axis, row)].label;
}

static inline double axis_number(const struct axis *axis, size_t row)
{
    return axis->levels.items[axis_level(axis, row)].number;
}

/* The row that differs from this one only in having that level. */
static inline size_t axis_move(const struct axis *axis, size_t row, size_t level)
{
    return row - axis_level(axis, row) * axis->stride + level * axis->stride;
}

/* For the axes that the file gave none. It is part of expanding, and loads a config into `room`. */
void experiment_choose_baseline(struct experiment *experiment, struct config *room);
size_t experiment_baseline_row(const struct experiment *experiment, size_t row);

struct speedup {
    double ratio, error;  /* NaN if either run is missing; the sum of their sampling errors */
    bool is_within_error; /* of 1 */
} experiment_speedup(const struct experiment *experiment, size_t row);

/* With ~ before it if it is within the error. */
struct quantity_text speedup_text(double ratio, bool is_within_error);

/* Adds " (paths=4, config=h100)" to an error. */
void experiment_name_row(const struct experiment *experiment, size_t row, struct error *err);

/* Runs all their points side by side. One that fails keeps its reason, and stops no other. */
bool experiments_run(struct experiment *experiments, size_t count,
                     const struct engine_options *engine, const struct progress *progress,
                     struct error *err);

/* Keeps a run's readings, or with no result the reason in `err`. False if memory ran out. */
bool point_take_result(struct point *point, const struct result *result, struct error *err);

/* Fails as the first point that failed did. */
bool experiment_succeeded(const struct experiment *experiment, struct error *err);

/* A formula's value in a row. It sees the first `columns` columns. */
bool experiment_evaluate(const struct experiment *experiment, const char *formula, size_t row,
                         unsigned columns, double *value, struct error *err);
bool experiment_fill_cells(struct experiment *experiment, struct error *err);

static inline bool column_is_speedup(const struct column *column)
{
    return column->formula && strcmp(column->formula, "speedup") == 0;
}

struct quantity_text experiment_cell_text(const struct experiment *experiment, size_t row,
                                          unsigned column);
void experiment_print(FILE *out, const struct experiment *experiment);
json_t *experiment_json(const struct experiment *experiment); /* NULL if memory ran out */

/* Hands over each plot, with a name that suits a file and that no other of them has. */
typedef bool plot_taker(void *context, const char *name, const struct plot *plot,
                        struct error *err);
bool experiment_plot(const struct experiment *experiment, plot_taker *take, void *context,
                     struct error *err);

#endif
