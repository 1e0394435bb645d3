/* Reads an experiment's axes: lists, ranges, every policy, or named sets of keys. */
#include <math.h>
#include <string.h>

#include "base/number.h"
#include "base/text.h"
#include "base/units.h"
#include "config/policies.h"
#include "config/settings.h"
#include "study/experiment.h"

enum { MAX_SETS = 64, MAX_KEYS = 8, SPARE_SETS = 2 };

/* A mapping's own keys come after those that `<<: *anchor` merges in, and so win. */
static bool take_sets(struct experiment *experiment, struct yaml_file *file, node *mapping,
                      struct assignment *sets, size_t *count, unsigned depth)
{
    if (mapping->type != YAML_MAPPING_NODE || depth > MAX_KEYS)
        return fail_node(file, mapping, "expected {key: value, ...}, and not '%.60s'",
                         node_text(mapping));
    const yaml_node_pair_t *start = mapping->data.mapping.pairs.start;
    const yaml_node_pair_t *end = mapping->data.mapping.pairs.top;
    for (const yaml_node_pair_t *pair = start; pair < end; pair++) {
        node *value = node_numbered(file, pair->value);
        const bool merges = strcmp(node_text(node_numbered(file, pair->key)), "<<") == 0;
        for (size_t i = 0; merges && i < node_length(value); i++)
            if (!take_sets(experiment, file, node_item(file, value, i), sets, count, depth + 1))
                return false;
    }
    const size_t own = *count;
    for (const yaml_node_pair_t *pair = start; pair < end; pair++) {
        node *key = node_numbered(file, pair->key);
        if (strcmp(node_text(key), "<<") == 0)
            continue;
        if (*count == MAX_SETS)
            return fail_node(file, key, "at most %d keys can be set in one place", MAX_SETS);
        struct assignment *set = &sets[(*count)++];
        if (!experiment_read_text(experiment, file, key, "a key", &set->key) ||
            !experiment_read_text(experiment, file, node_numbered(file, pair->value), set->key,
                                  &set->value))
            return false;
        for (const struct assignment *other = sets + own; other < set; other++)
            if (strcmp(other->key, set->key) == 0)
                return fail_node(file, key, "%s is set twice", set->key);
    }
    return node_visit(file, mapping);
}

bool experiment_read_level(struct experiment *experiment, struct yaml_file *file, node *mapping,
                           struct level *level)
{
    struct assignment sets[MAX_SETS + SPARE_SETS] = {0};
    if (!node_is_empty(mapping) &&
        !take_sets(experiment, file, mapping, sets, &level->set_count, 0))
        return false;
    level->sets =
        arena_copy(&experiment->arena, sets, (level->set_count + SPARE_SETS) * sizeof *sets);
    return level->sets || fail_memory(file->err);
}

struct axis_reader {
    struct experiment *experiment;
    struct yaml_file *file;
    struct axis *axis;
    const char *keys[MAX_KEYS]; /* which all take each value */
    size_t key_count, most_levels;
    bool has_tuples;
};

static bool add_level(struct axis_reader *r, node *at, struct level level)
{
    if (r->axis->levels.count == r->most_levels)
        return fail_node(r->file, at, "an experiment has at most %d points", MAX_POINTS);
    for (size_t i = 0; i < r->axis->levels.count; i++)
        if (strcmp(r->axis->levels.items[i].label, level.label) == 0)
            return fail_node(r->file, at, "%s has '%.60s' twice", r->axis->name, level.label);
    char first[64];
    snprintf(first, sizeof first, "%.*s", (int)strcspn(level.label, ":"), level.label);
    level.number = quantity_or_nan(first);
    return array_push(&r->axis->levels, level) || fail_memory(r->file->err);
}

static bool add_value(struct axis_reader *r, node *at, const char *value)
{
    struct arena *arena = &r->experiment->arena;
    const struct level level = {arena_text(arena, value, strlen(value)),
                                arena_take(arena, r->key_count * sizeof *level.sets),
                                .set_count = r->key_count};
    if (!level.label || !level.sets)
        return fail_memory(r->file->err);
    for (size_t i = 0; i < r->key_count; i++)
        level.sets[i] = (struct assignment){r->keys[i], level.label};
    return add_level(r, at, level);
}

/* With colons between them. NULL if memory ran out. */
static const char *join(struct arena *arena, const char *const *texts, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += strlen(texts[i]) + 1;
    char *joined = arena_take(arena, size + 1);
    for (size_t i = 0, used = 0; joined && i < count; i++)
        used += (size_t)snprintf(joined + used, size - used, "%s%s", i ? ":" : "", texts[i]);
    return joined;
}

/* A value for each key: one, or a list. Without a label, it is named after them. */
static bool add_tuple(struct axis_reader *r, node *at, const char *label)
{
    if (node_length(at) != r->key_count)
        return fail_node(r->file, at, "the axis %s has %zu key%s, but a level gives %zu values",
                         r->axis->name, r->key_count, r->key_count == 1 ? "" : "s",
                         node_length(at));
    struct arena *arena = &r->experiment->arena;
    struct level level = {label, arena_take(arena, r->key_count * sizeof *level.sets),
                          .set_count = r->key_count};
    const char *values[MAX_KEYS];
    for (size_t i = 0; level.sets && i < r->key_count; i++) {
        if (!experiment_read_text(r->experiment, r->file, node_item(r->file, at, i), r->keys[i],
                                  &values[i]))
            return false;
        level.sets[i] = (struct assignment){r->keys[i], values[i]};
    }
    r->has_tuples |= !label;
    if (level.sets && !label)
        level.label = join(arena, values, r->key_count);
    return level.sets && level.label ? add_level(r, at, level) : fail_memory(r->file->err);
}

/* Steps such as 0.1 are not exact, so a level that is not whole drops what rounding has added. */
static double stepped(double first, double step, unsigned steps)
{
    const double value = first + steps * step;
    if (fabs(value) < 1e-9 * step)
        return 0;
    return value == floor(value) ? value : number_shortened(value);
}

/* `1..8`, `0..100 +25` or `16 KiB..64 MiB x4`. It is cut up in place. */
static bool add_range(struct axis_reader *r, node *at, char *text)
{
    char *last = strstr(text, "..");
    *last = '\0';
    last += 2;
    char *step_text = strpbrk(last, "x+");
    const bool multiplies = step_text && *step_text == 'x';
    if (step_text)
        *step_text++ = '\0';
    struct quantity from, to, step = {1, DIM_NUMBER};
    struct error ignored;
    if (!quantity_parse(text_trim(text), &from, &ignored) ||
        !quantity_parse(text_trim(last), &to, &ignored) ||
        (step_text && !quantity_parse(text_trim(step_text), &step, &ignored)) ||
        from.dimension != to.dimension || from.value > to.value ||
        step.dimension != (multiplies ? DIM_NUMBER : from.dimension) ||
        step.value <= (multiplies ? 1 : 0) || (multiplies && from.value <= 0))
        return fail_node(r->file, at,
                         "%s is '%.60s'; expected a rising range, such as 1..8, 0..100 +25 or "
                         "16 KiB..64 MiB x4",
                         r->axis->name, node_text(at));
    struct quantity level = from;
    for (unsigned steps = 1; level.value <= to.value + 1e-9 * fabs(to.value); steps++) {
        if (!add_value(r, at, quantity_exact(level).text))
            return false;
        level.value =
            multiplies ? level.value * step.value : stepped(from.value, step.value, steps);
    }
    return true;
}

/* Asks the registries, so that a policy that someone adds joins every such experiment. */
static bool add_policies(struct axis_reader *r, node *at)
{
    enum param_id id;
    struct error ignored;
    if (!param_find(r->axis->name, &id, &ignored) || !param_policy_kind(id))
        return add_value(r, at, "all");
    const struct gpusim_plugin *policy;
    for (unsigned i = 0; (policy = policy_at(r->experiment->plugins, param_policy_kind(id), i));
         i++)
        if (!add_value(r, at, policy->name))
            return false;
    return true;
}

/* As 1-4, which no key takes. */
static bool is_dashed_range(const char *text)
{
    static const char digits[] = "0123456789";
    const char *dash = text + strspn(text, digits);
    return dash > text && *dash == '-' && dash[1] && !dash[1 + strspn(dash + 1, digits)];
}

static bool read_values(struct axis_reader *r, node *values)
{
    const bool names_files =
        strcmp(r->axis->name, "config") == 0 || strcmp(r->axis->name, "input") == 0;
    for (size_t i = 0; i < node_length(values); i++) {
        node *at = node_item(r->file, values, i);
        const char *text;
        if (at->type == YAML_SEQUENCE_NODE && r->key_count > 1) {
            if (!add_tuple(r, at, NULL))
                return false;
            continue;
        }
        if (!experiment_read_text(r->experiment, r->file, at, r->axis->name, &text))
            return false;
        if (!names_files && is_dashed_range(text))
            return fail_node(r->file, at, "%s is '%.60s'; write a range with two dots, as in 1..8",
                             r->axis->name, text);
        const bool is_range = !names_files && strstr(text, "..") && strchr("0123456789-", *text);
        if (!(is_range                   ? add_range(r, at, (char *)text)
              : strcmp(text, "all") == 0 ? add_policies(r, at)
                                         : add_value(r, at, text)))
            return false;
    }
    return true;
}

static bool read_named_levels(struct axis_reader *r, node *mapping)
{
    for (const yaml_node_pair_t *pair = mapping->data.mapping.pairs.start;
         pair < mapping->data.mapping.pairs.top; pair++) {
        node *name = node_numbered(r->file, pair->key);
        struct level level = {0};
        node *value = node_numbered(r->file, pair->value);
        if (!experiment_read_text(r->experiment, r->file, name, "a level's name", &level.label))
            return false;
        if (value->type != YAML_MAPPING_NODE && !node_is_empty(value)
                ? !add_tuple(r, value, level.label)
                : !experiment_read_level(r->experiment, r->file, value, &level) ||
                      !add_level(r, name, level))
            return false;
    }
    return true;
}

bool experiment_read_axis(struct experiment *experiment, struct yaml_file *file, const char *keys,
                          node *key, node *values)
{
    if (experiment->axis_count == MAX_AXES)
        return fail_node(file, key, "an experiment has at most %d axes", MAX_AXES);
    struct axis_reader r = {experiment, file, &experiment->axes[experiment->axis_count],
                            .most_levels = MAX_POINTS};
    for (unsigned i = 0; i < experiment->axis_count; i++)
        r.most_levels /= experiment->axes[i].levels.count;
    char *names = arena_text(&experiment->arena, keys, strlen(keys));
    if (!names)
        return fail_memory(file->err);
    char *rest, *name = strtok_r(names, ",: ", &rest);
    for (; name && r.key_count < MAX_KEYS; name = strtok_r(NULL, ",: ", &rest))
        r.keys[r.key_count++] = name;
    if (name || !r.key_count)
        return fail_node(file, key, "an axis has 1 to %d keys", MAX_KEYS);
    if (experiment_find_axis(experiment, r.keys[0]) < experiment->axis_count)
        return fail_node(file, key, "vary has the key %s twice", r.keys[0]);
    r.axis->name = r.keys[0];
    experiment->axis_count++;
    if (!(values->type == YAML_MAPPING_NODE ? read_named_levels(&r, values)
                                            : read_values(&r, values)))
        return false;
    if (r.has_tuples && !(r.axis->name = join(&experiment->arena, r.keys, r.key_count)))
        return fail_memory(file->err);
    return r.axis->levels.count || fail_node(file, key, "%s has no values", r.axis->name);
}
