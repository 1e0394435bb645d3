/* Reads a workload's keys, and holds them to its table. */
#include "workload/workload.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/units.h"

const struct workload *const workloads[] = {
#define WORKLOAD(name) &workload_##name,
#include "workload/workloads.def"
#undef WORKLOAD
    NULL};

struct workload_values {
    const struct workload *workload;
    struct key_value {
        char text[64];
        double number;
        bool given;
    } keys[MAX_WORKLOAD_KEYS];
    char path[PATH_MAX];
};

const struct workload *workload_named(const char *input)
{
    const size_t length = strcspn(input, ":");
    for (const struct workload *const *at = workloads; *at; at++)
        if (strncmp((*at)->name, input, length) == 0 && !(*at)->name[length])
            return *at;
    return NULL;
}

static size_t key_total(const struct workload *workload)
{
    size_t count = 0;
    while (count < MAX_WORKLOAD_KEYS && workload->keys[count].name)
        count++;
    return count;
}

static size_t key_index(const struct workload *workload, const char *name)
{
    size_t index = 0;
    while (index < key_total(workload) && strcmp(workload->keys[index].name, name) != 0)
        index++;
    return index;
}

static bool is_choice(const char *choices, const char *text)
{
    for (size_t length; *choices; choices += length + (choices[length] == ' ')) {
        length = strcspn(choices, " ");
        if (strncmp(choices, text, length) == 0 && !text[length])
            return true;
    }
    return false;
}

static bool take_value(struct workload_values *values, size_t index, const char *text,
                       struct error *err)
{
    const struct workload_key *key = &values->workload->keys[index];
    struct key_value *value = &values->keys[index];
    if (key->type == KEY_PATH)
        return snprintf(values->path, sizeof values->path, "%s", text) < PATH_MAX ||
               fail(err, "%s is too long for a path", key->name);
    snprintf(value->text, sizeof value->text, "%s", text);
    if (key->type == KEY_CHOICE || key->type == KEY_TEXT) {
        for (char *at = value->text; *at; at++)
            *at = (char)tolower((unsigned char)*at);
        return key->type == KEY_TEXT || is_choice(key->choices, value->text) ||
               fail(err, "%s is '%.40s'; expected one of: %s", key->name, text, key->choices);
    }
    if (key->type == KEY_REAL) {
        char *end;
        value->number = strtod(text, &end);
        return (end > text && !*end && isfinite(value->number)) ||
               fail(err, "%s is '%.40s'; expected a number", key->name, text);
    }
    const bool is_switch = key->least == 0 && key->most == 1;
    text = is_switch && strcmp(text, "true") == 0 ? "1" : text;
    text = is_switch && strcmp(text, "false") == 0 ? "0" : text;
    struct quantity quantity;
    bool ok = quantity_parse(text, &quantity, err) &&
              (quantity.dimension == DIM_NUMBER ||
               (quantity.dimension == DIM_BYTES && key->type == KEY_BYTES)) &&
              quantity.value == floor(quantity.value) && quantity.value >= (double)key->least &&
              quantity.value <= (double)key->most;
    value->number = ok ? quantity.value : 0;
    if (!ok && key->type == KEY_BYTES)
        return fail(err,
                    "%s is '%.40s'; expected a size from %s to %s, in bytes or with a unit such "
                    "as KiB, MiB or GB",
                    key->name, text,
                    quantity_exact((struct quantity){(double)key->least, DIM_BYTES}).text,
                    quantity_exact((struct quantity){(double)key->most, DIM_BYTES}).text);
    return ok || fail(err, "%s is '%.40s'; expected a whole number from %" PRIu64 " to %" PRIu64,
                      key->name, text, key->least, key->most);
}

static bool take_pair(struct workload_values *values, char *pair, struct error *err)
{
    const struct workload *workload = values->workload;
    char *equals = strchr(pair, '=');
    if (!equals)
        return fail(err, "expected key=value, found '%.40s'", pair);
    *equals = '\0';
    const char *name = text_trim(pair);
    const size_t index = key_index(workload, name);
    if (index == key_total(workload)) {
        error_set(err, ST_BAD_INPUT, "there is no key '%.40s'; the keys are", name);
        for (size_t i = 0; i < key_total(workload); i++)
            error_append(err, "%s %s", i ? "," : "", workload->keys[i].name);
        return false;
    }
    if (values->keys[index].given)
        return fail(err, "%s is given twice", name);
    values->keys[index].given = true;
    return take_value(values, index, text_trim(equals + 1), err);
}

static bool take_keys(struct workload_values *values, const char *input, struct error *err)
{
    const struct workload *workload = values->workload;
    for (size_t i = 0; i < key_total(workload); i++)
        if (workload->keys[i].preset && !take_value(values, i, workload->keys[i].preset, err))
            return false;
    char *pairs = strdup(strchr(input, ':') ? strchr(input, ':') + 1 : ""), *rest;
    if (!pairs)
        return fail_memory(err);
    text_clean(pairs, false);
    bool ok = true;
    for (char *pair = strtok_r(pairs, ",", &rest); ok && pair; pair = strtok_r(NULL, ",", &rest))
        ok = !*text_trim(pair) || take_pair(values, pair, err);
    free(pairs);
    return ok;
}

bool workload_set_up(struct setup *setup, const char *input)
{
    struct workload_values values = {.workload = workload_named(input)};
    if (!values.workload)
        return fail(setup->err, "there is no such workload; `gpusim list workloads` shows them");
    setup->plan->is_built_in = true;
    setup->failed = !take_keys(&values, input, setup->err);
    setup->values = &values;
    if (!setup->failed)
        values.workload->set_up(setup);
    setup->values = NULL;
    return !setup->failed || fail_at(setup->err, "%s", values.workload->name);
}

static const struct key_value *value_of(const struct setup *setup, const char *name)
{
    const size_t index = key_index(setup->values->workload, name);
    assert(index < key_total(setup->values->workload));
    return &setup->values->keys[index % MAX_WORKLOAD_KEYS];
}

bool key_given(const struct setup *setup, const char *name)
{
    return value_of(setup, name)->given;
}

uint64_t key_count(const struct setup *setup, const char *name)
{
    return (uint64_t)value_of(setup, name)->number;
}

double key_real(const struct setup *setup, const char *name)
{
    return value_of(setup, name)->number;
}

const char *key_text(const struct setup *setup, const char *name)
{
    const struct key_value *value = value_of(setup, name);
    const bool is_path =
        setup->values->workload->keys[value - setup->values->keys].type == KEY_PATH;
    return is_path ? setup->values->path : value->text;
}

bool key_is(const struct setup *setup, const char *name, const char *choice)
{
    return strcmp(key_text(setup, name), choice) == 0;
}

enum number_type key_type(const struct setup *setup, const char *name, enum number_type otherwise)
{
    for (enum number_type type = 0; type < NUMBER_TYPE_COUNT; type++)
        if (key_is(setup, name, number_formats[type].name))
            return type;
    return otherwise;
}
