/* Reads an experiment's YAML: its name, its settings and its columns. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "study/experiment.h"
#include "study/formula.h"
#include "study/readings.h"

enum { LONGEST_TEXT = 1000, LONGEST_NAME = 60 };

bool experiment_read_text(struct experiment *experiment, struct yaml_file *file, node *at,
                          const char *what, const char **text)
{
    if (at->type != YAML_SCALAR_NODE || node_is_empty(at))
        return fail_node(file, at,
                         "%.60s is '%s'; expected one value, in quotes if it has a comma or ': '",
                         what, node_text(at));
    if (strlen(node_text(at)) > LONGEST_TEXT)
        return fail_node(file, at, "%.60s is longer than %d characters", what, LONGEST_TEXT);
    char *copy = arena_text(&experiment->arena, node_text(at), strlen(node_text(at)));
    if (!copy)
        return fail_memory(file->err);
    for (char *space = copy; (space = strpbrk(space, "\t\r\n"));)
        *space = ' ';
    text_clean(copy, false);
    *text = text_trim(copy);
    return node_visit(file, at);
}

/* An axis called a:b answers to a as well. */
static bool is_called(const struct axis *axis, const char *name)
{
    const size_t length = strlen(name);
    return strncmp(axis->name, name, length) == 0 && strchr(":", axis->name[length]);
}

unsigned experiment_find_axis(const struct experiment *experiment, const char *name)
{
    unsigned axis = 0;
    while (axis < experiment->axis_count && !is_called(&experiment->axes[axis], name))
        axis++;
    return axis;
}

unsigned experiment_find_column(const struct experiment *experiment, const char *name)
{
    unsigned column = 0;
    while (column < experiment->column_count && strcmp(experiment->columns[column].name, name) != 0)
        column++;
    return column;
}

/* `name`, `name (unit)`, `name = formula` or `name (unit) = formula`. It is cut up in place. */
static bool split_column(char *text, struct column *column)
{
    char *equals = strchr(text, '=');
    if (equals) {
        *equals = '\0';
        column->formula = text_trim(equals + 1);
    }
    char *open = strchr(text, '('), *close = strrchr(text, ')');
    if (open && close > open && !*text_trim(close + 1)) {
        *open = *close = '\0';
        column->unit = text_trim(open + 1);
    }
    column->name = text_trim(text);
    const size_t length = strlen(column->name);
    return length && length <= LONGEST_NAME && formula_name_length(column->name) == length;
}

static bool add_column(struct experiment *experiment, struct yaml_file *file, node *at, char *text)
{
    struct column column = {.line = at->start_mark.line + 1};
    if (!split_column(text, &column))
        return fail_node(file, at,
                         "a column is '%.60s'; expected a metric, or `name (unit) = formula` with "
                         "a name of letters, digits and _",
                         node_text(at));
    if (experiment_find_column(experiment, column.name) < experiment->column_count ||
        experiment_find_axis(experiment, column.name) < experiment->axis_count)
        return fail_node(file, at, "there is already a column or an axis called %s", column.name);
    if (experiment->column_count == MAX_COLUMNS)
        return fail_node(file, at, "an experiment has at most %d columns", MAX_COLUMNS);
    if (!column.formula && strcmp(column.name, "bound") != 0)
        column.formula = column.name;
    const size_t reading = reading_find(experiment->plugins, column.formula ? column.formula : "");
    if (!column.unit)
        column.unit = reading < reading_count()    ? reading_unit(experiment->plugins, reading)
                      : column_is_speedup(&column) ? "times"
                                                   : "";
    experiment->checks_values |= column.formula && (strstr(column.formula, "check_error") ||
                                                    strstr(column.formula, "check_tolerance"));
    experiment->columns[experiment->column_count++] = column;
    return true;
}

/* Adds a column that the user did not ask for, unless there is one of that name. */
static bool add_own_column(struct experiment *experiment, struct yaml_file *file, node *at,
                           const char *name)
{
    if (experiment_find_column(experiment, name) < experiment->column_count)
        return true;
    char *text = arena_text(&experiment->arena, name, strlen(name));
    return text ? add_column(experiment, file, at, text) : fail_memory(file->err);
}

/* A sweep always shows the time and the speed-up, and by default what else most people ask. */
static bool read_columns(struct experiment *experiment, struct yaml_file *file, node *mapping,
                         node *list)
{
    static const char *const defaults[] = {"time_us", "speedup", "energy_j", "bound"};
    const size_t count = node_is_empty(list) ? 0 : node_length(list);
    for (size_t i = 0; i < count; i++) {
        const char *text;
        node *at = node_item(file, list, i);
        if (!experiment_read_text(experiment, file, at, "a column", &text) ||
            !add_column(experiment, file, at, (char *)text))
            return false;
    }
    for (size_t i = 0; experiment->is_sweep && i < (count ? 2 : COUNT_OF(defaults)); i++)
        if (!add_own_column(experiment, file, mapping, defaults[i]))
            return false;
    return true;
}

/* It becomes part of the names of files. */
static bool read_name(struct experiment *experiment, struct yaml_file *file, node *at)
{
    if (!experiment_read_text(experiment, file, at, "name", &experiment->name))
        return false;
    bool is_plain = *experiment->name && strlen(experiment->name) <= LONGEST_NAME;
    for (const char *letter = experiment->name; *letter; letter++)
        is_plain &= isalnum((unsigned char)*letter) || *letter == '_';
    return is_plain ||
           fail_node(file, at, "name is '%.60s'; expected up to %d letters, digits and _",
                     experiment->name, LONGEST_NAME);
}

static bool read_mode(struct experiment *experiment, struct yaml_file *file, node *at)
{
    experiment->sampling = !at                                   ? SAMPLE_IF_LONG
                           : strcmp(node_text(at), "exact") == 0 ? SAMPLE_NEVER
                                                                 : SAMPLE_ALWAYS;
    return experiment->sampling != SAMPLE_ALWAYS || strcmp(node_text(at), "sample") == 0 ||
           fail_node(file, at, "mode is '%.60s'; expected exact or sample", node_text(at));
}

/* A list is an axis. The base has room for these two. */
static bool add_to_base(struct experiment *experiment, struct yaml_file *file, const char *key,
                        node *at)
{
    if (!at)
        return true;
    if (at->type != YAML_SCALAR_NODE)
        return experiment_read_axis(experiment, file, key, at, at);
    struct assignment *set = &experiment->base.sets[experiment->base.set_count++];
    set->key = key;
    return experiment_read_text(experiment, file, at, key, &set->value);
}

static bool read_axes(struct experiment *experiment, struct yaml_file *file, node *vary)
{
    if (node_is_empty(vary))
        return true;
    if (vary->type != YAML_MAPPING_NODE)
        return fail_node(file, vary, "vary is '%.60s'; expected {key: [value, ...], ...}",
                         node_text(vary));
    for (const yaml_node_pair_t *pair = vary->data.mapping.pairs.start;
         pair < vary->data.mapping.pairs.top; pair++) {
        node *key = node_numbered(file, pair->key);
        const char *keys;
        if (!experiment_read_text(experiment, file, key, "an axis", &keys) ||
            !experiment_read_axis(experiment, file, keys, key, node_numbered(file, pair->value)))
            return false;
    }
    return true;
}

bool experiment_read(struct experiment *experiment, struct yaml_file *file, node *mapping)
{
    /* The last three are other spellings of the first three. */
    enum {
        CONFIG,
        INPUT,
        COLUMNS,
        NAME,
        TITLE,
        SET,
        VARY,
        BASELINE,
        MODE,
        PLOTS,
        OTHERS,
        KEYS = OTHERS + NAME
    };
    static const char *const keys[] = {"config",  "input",  "columns",  "name", "title",
                                       "set",     "vary",   "baseline", "mode", "plots",
                                       "configs", "inputs", "metrics",  NULL};
    node *values[KEYS] = {0};
    experiment->line = mapping->start_mark.line + 1;
    experiment->path = arena_text(&experiment->arena, file->path, strlen(file->path));
    if (!experiment->path)
        return fail_memory(file->err);
    if (!node_fields(file, mapping, experiment->is_sweep ? "a study" : "an experiment", keys,
                     values))
        return false;
    for (size_t i = 0; i < NAME; i++) {
        if (values[i] && values[OTHERS + i])
            return fail_node(file, values[OTHERS + i], "%s and %s are one key; keep either",
                             keys[i], keys[OTHERS + i]);
        values[i] = values[i] ? values[i] : values[OTHERS + i];
    }
    if (!experiment->is_sweep && (!values[NAME] || !node_length(values[COLUMNS])))
        return fail_node(file, mapping, "an experiment needs a name and columns");
    bool ok = !values[NAME] || read_name(experiment, file, values[NAME]);
    experiment->title = experiment->name;
    ok = ok &&
         (!values[TITLE] ||
          experiment_read_text(experiment, file, values[TITLE], "title", &experiment->title)) &&
         experiment_read_level(experiment, file, values[SET], &experiment->base) &&
         add_to_base(experiment, file, "input", values[INPUT]) &&
         add_to_base(experiment, file, "config", values[CONFIG]) &&
         read_axes(experiment, file, values[VARY]) &&
         experiment_read_baseline(experiment, file, values[BASELINE]) &&
         read_mode(experiment, file, values[MODE]) &&
         read_columns(experiment, file, mapping, values[COLUMNS]);
    for (size_t i = 0; ok && i < node_length(values[PLOTS]); i++)
        ok = experiment_read_figure(experiment, file, node_item(file, values[PLOTS], i));
    return ok;
}

void experiment_free(struct experiment *experiment)
{
    for (unsigned i = 0; i < experiment->axis_count; i++)
        free(experiment->axes[i].levels.items);
    for (size_t i = 0; experiment->points && i < experiment->point_count; i++)
        free(experiment->points[i].failure);
    arena_free(&experiment->arena);
}
