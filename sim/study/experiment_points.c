/* Expands an experiment into points, each a config with its overrides and an input. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "config/settings.h"
#include "run/run.h"
#include "run/simulate.h"
#include "study/experiment.h"
#include "study/readings.h"
#include "workload/workload.h"

typedef ARRAY(struct assignment) assignment_list;

static const struct assignment *find(const assignment_list *list, const char *key)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i].key, key) == 0)
            return &list->items[i];
    return NULL;
}

/* A later value replaces an earlier one. */
static bool assign(assignment_list *list, struct assignment set)
{
    const struct assignment *old = find(list, set.key);
    if (old)
        list->items[old - list->items] = set;
    return old || array_push(list, set);
}

static bool assign_level(assignment_list *list, const struct level *level)
{
    bool ok = true;
    for (size_t i = 0; ok && i < level->set_count; i++)
        ok = assign(list, level->sets[i]);
    return ok;
}

static bool is_workload_key(const char *key)
{
    return !strchr(key, '.') && strcmp(key, "config") != 0 && strcmp(key, "input") != 0;
}

static bool is_on_an_axis(const struct experiment *experiment, const char *key)
{
    for (const struct axis *axis = experiment->axes;
         axis < experiment->axes + experiment->axis_count; axis++)
        for (size_t i = 0; i < axis->levels.count; i++)
            for (size_t j = 0; j < axis->levels.items[i].set_count; j++)
                if (strcmp(axis->levels.items[i].sets[j].key, key) == 0)
                    return true;
    return false;
}

static bool input_has_key(const struct assignment *input, const char *key)
{
    const struct workload *workload = input ? workload_named(input->value) : NULL;
    for (size_t i = 0; workload && i < MAX_WORKLOAD_KEYS && workload->keys[i].name; i++)
        if (strcmp(workload->keys[i].name, key) == 0)
            return true;
    return false;
}

/* A file beside the experiment's own wins over a preset, or over a file in the present folder. */
static const char *locate(struct experiment *experiment, const char *name)
{
    char path[PATH_MAX];
    return path_beside(experiment->path, name, path) && (file_exists(path) || folder_exists(path))
               ? arena_text(&experiment->arena, path, strlen(path))
               : name;
}

/* The input's own keys, but for those that are set again, and then the others. */
static void write_input(FILE *out, const char *input, const assignment_list *sets)
{
    const char *separator = ":", *at = input + strcspn(input, ":");
    fprintf(out, "%.*s", (int)(at - input), input);
    for (; *at; at += strcspn(at, ",")) {
        at += 1 + strspn(at + 1, " ");
        char key[64];
        snprintf(key, sizeof key, "%.*s", (int)strcspn(at, "= ,"), at);
        if (find(sets, key) && is_workload_key(key))
            continue;
        fprintf(out, "%s%.*s", separator, (int)strcspn(at, ","), at);
        separator = ",";
    }
    for (const struct assignment *set = sets->items; set < sets->items + sets->count; set++) {
        if (is_workload_key(set->key)) {
            fprintf(out, "%s%s=%s", separator, set->key, set->value);
            separator = ",";
        }
    }
}

static bool make_input(struct experiment *experiment, const assignment_list *sets,
                       struct point *point, struct error *err)
{
    const struct assignment *input = find(sets, "input");
    point->named_input = input ? input->value : NULL;
    if (input && workload_named(input->value)) {
        char *text = NULL;
        size_t size = 0;
        FILE *out = open_memstream(&text, &size);
        if (out)
            write_input(out, input->value, sets);
        point->input = out && fclose(out) == 0 ? arena_text(&experiment->arena, text, size) : NULL;
        free(text);
        return point->input || fail_memory(err);
    }
    point->input = input ? locate(experiment, input->value) : NULL;
    if (input && !point->input)
        return fail_memory(err);
    if (input && !file_exists(point->input) && !folder_exists(point->input))
        return true; /* its check will say so */
    for (const struct assignment *set = sets->items; set < sets->items + sets->count; set++)
        if (is_workload_key(set->key))
            return fail(err, "'%s' is not a config key, and there is no workload to take it",
                        set->key);
    return true;
}

static bool make_config(struct experiment *experiment, const assignment_list *sets,
                        struct point *point, struct error *err)
{
    const struct assignment *config = find(sets, "config");
    if (!config)
        return fail(err, "there is no config; give --config h100, or `config: h100` in a file");
    point->config = locate(experiment, config->value);
    point->overrides = arena_take(&experiment->arena, sets->count * sizeof(char *));
    if (!point->config || !point->overrides)
        return fail_memory(err);
    for (const struct assignment *set = sets->items; set < sets->items + sets->count; set++) {
        if (!strchr(set->key, '.'))
            continue;
        const size_t size = strlen(set->key) + strlen(set->value) + 2;
        char *text = arena_take(&experiment->arena, size);
        if (!text)
            return fail_memory(err);
        snprintf(text, size, "%s=%s", set->key, set->value);
        point->overrides[point->override_count++] = text;
    }
    return true;
}

bool changes_read(struct assignment *changes, const char *const *texts, size_t count,
                  struct arena *arena, struct error *err)
{
    if (count > MAX_CHANGES)
        return fail(err, "a lab or a sweep takes --set at most %d times", MAX_CHANGES);
    for (size_t i = 0; i < count; i++) {
        char *text = arena_text(arena, texts[i], strlen(texts[i]));
        if (!text)
            return fail_memory(err);
        text_clean(text, false);
        char *equals = strchr(text, '=');
        if (!equals)
            return fail(err, "--set %s: expected KEY=VALUE, such as sm.count=80", text);
        *equals = '\0';
        changes[i] = (struct assignment){text_trim(text), text_trim(equals + 1)};
    }
    return true;
}

struct expansion {
    struct experiment *experiment;
    const struct assignment *changes;
    size_t change_count;
    uint64_t varied; /* a bit for each change whose key is on an axis */
    assignment_list sets;
    struct config config;
    const char *loaded; /* the config that it holds with no overrides, as the file names it */
};

/* A change passes by a workload that lacks its key, and a machine of the other kind. */
static bool suits(struct expansion *x, const char *key)
{
    if (is_workload_key(key))
        return input_has_key(find(&x->sets, "input"), key);
    const struct assignment *config = find(&x->sets, "config");
    struct error ignored; /* the point's own check will meet it again */
    enum param_id id;
    if (!config || !param_find(key, &id, &ignored))
        return true;
    if (x->loaded != config->value) {
        const char *source = locate(x->experiment, config->value);
        x->loaded = source && config_load_with(&x->config, x->experiment->plugins, source, NULL, 0,
                                               &ignored)
                        ? config->value
                        : NULL;
    }
    return !x->loaded || param_applies(&x->config, id);
}

static bool gather(struct expansion *x, size_t row)
{
    struct experiment *experiment = x->experiment;
    x->sets.count = 0;
    bool ok = assign_level(&x->sets, &experiment->base);
    for (const struct axis *axis = experiment->axes;
         ok && axis < experiment->axes + experiment->axis_count; axis++)
        ok = assign_level(&x->sets, &axis->levels.items[axis_level(axis, row)]);
    for (unsigned i = 0; ok && i < x->change_count; i++) {
        if (x->varied & bit(i) || !suits(x, x->changes[i].key))
            continue;
        experiment->changes_taken |= bit(i);
        ok = assign(&x->sets, x->changes[i]);
    }
    return ok;
}

static bool make_point(struct expansion *x, size_t row, struct error *err)
{
    struct experiment *experiment = x->experiment;
    struct point *point = &experiment->points[row];
    point->readings = arena_take(&experiment->arena, reading_count() * sizeof(double));
    if (!point->readings || !gather(x, row))
        return fail_memory(err);
    for (size_t i = 0; i < reading_count(); i++)
        point->readings[i] = NAN;
    if (!make_config(experiment, &x->sets, point, err) ||
        !make_input(experiment, &x->sets, point, err))
        return false;
    if (experiment->is_sweep)
        return true;
    x->loaded = NULL;
    return experiment_check_config(experiment, row, &x->config, err) &&
           (!point->input || simulate_check_input(point->input, &x->config, err));
}

bool experiment_load_config(const struct experiment *experiment, size_t row, struct config *config,
                            struct error *err)
{
    const struct point *point = &experiment->points[row];
    return config_load_with(config, experiment->plugins, point->config, point->overrides,
                            point->override_count, err);
}

bool experiment_check_config(struct experiment *experiment, size_t row, struct config *config,
                             struct error *err)
{
    if (!experiment_load_config(experiment, row, config, err) || !run_check_config(config, err))
        return false;
    readings_of_config(config, experiment->points[row].readings);
    return true;
}

void experiment_name_row(const struct experiment *experiment, size_t row, struct error *err)
{
    if (experiment->is_sweep)
        error_append(err, "\n  in the sweep");
    else
        error_append(err, "\n  in the experiment %s", experiment->name);
    for (unsigned i = 0; i < experiment->axis_count; i++)
        error_append(err, "%s%s=%s", i ? ", " : ", at ", experiment->axes[i].name,
                     axis_label(&experiment->axes[i], row));
}

bool experiment_expand(struct experiment *experiment, const struct assignment *changes,
                       size_t change_count, struct error *err)
{
    experiment->point_count = 1;
    for (unsigned i = experiment->axis_count; i--;) {
        experiment->axes[i].stride = experiment->point_count;
        experiment->point_count *= experiment->axes[i].levels.count;
    }
    experiment->points =
        arena_take(&experiment->arena, experiment->point_count * sizeof *experiment->points);
    struct expansion *x = experiment->points ? calloc(1, sizeof *x) : NULL;
    if (!x)
        return fail_memory(err);
    x->experiment = experiment;
    x->changes = changes;
    x->change_count = change_count;
    for (unsigned i = 0; i < change_count; i++)
        x->varied |= is_on_an_axis(experiment, changes[i].key) ? bit(i) : 0;
    bool ok = true;
    for (size_t row = 0; ok && row < experiment->point_count; row++) {
        ok = make_point(x, row, err) || fail_at(err, "%s:%zu", experiment->path, experiment->line);
        if (!ok)
            experiment_name_row(experiment, row, err);
    }
    if (ok)
        experiment_choose_baseline(experiment, &x->config);
    free(x->sets.items);
    free(x);
    return ok && experiment_fill_cells(experiment, err);
}
