/* The parameter table, overrides, and the rules that span several keys. */
#include "config/config.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "config/settings.h"

const struct param params[PARAM_TOTAL] = {
#define PARAM(type, field, ...) {__VA_ARGS__, offsetof(struct config, field), P_##type},
#include "config/each_param.h"
};

bool param_is_section(const char *name)
{
    const size_t length = strlen(name);
    for (size_t i = 0; i < PARAM_TOTAL; i++)
        if (strncasecmp(params[i].key, name, length) == 0 && params[i].key[length] == '.')
            return true;
    return false;
}

static const char *key_at(const struct plugins *plugins, unsigned id)
{
    return id < PARAM_TOTAL ? params[id].key : plugins->params[id - PARAM_TOTAL].key;
}

bool settings_find(const struct plugins *plugins, const char *key, unsigned *id, struct error *err)
{
    const unsigned count = PARAM_TOTAL + (plugins ? plugins->param_count : 0);
    for (*id = 0; *id < count; ++*id)
        if (strcasecmp(key, key_at(plugins, *id)) == 0)
            return true;
    struct nearest nearest = {.word = key};
    nearest_offer(&nearest, "extends");
    for (unsigned i = 0; i < count; i++)
        nearest_offer(&nearest, key_at(plugins, i));
    error_set(err, ST_BAD_INPUT, "unknown key '%s'; ", key);
    if (nearest.distance <= divide_up(strlen(key), 2))
        error_append(err, "did you mean '%s'? ", nearest.best);
    error_append(err, "`gpusim list params` shows them all");
    char section[PLUGIN_KEY];
    snprintf(section, sizeof section, "%.*s", (int)strcspn(key, "."), key);
    if (text_starts_with(section, "plugin"))
        error_append(err, ". A config never loads code; give the file with --plugin");
    else if (strchr(key, '.') && !param_is_section(section) && !plugins_find(plugins, section))
        error_append(err, ". If it is a plug-in's, load that with --plugin");
    return false;
}

bool param_find(const char *key, enum param_id *id, struct error *err)
{
    unsigned found;
    const bool ok = settings_find(NULL, key, &found, err);
    *id = (enum param_id)found;
    return ok;
}

bool settings_set(struct config *config, unsigned id, const char *text, const char *place,
                  struct error *err)
{
    struct setting *setting = &config->settings[id];
    if (strlen(text) >= sizeof setting->text)
        return fail(err, "the value of %s is longer than %d characters", config_key(config, id),
                    CONFIG_TEXT - 1);
    snprintf(setting->text, sizeof setting->text, "%s", text);
    snprintf(setting->place, sizeof setting->place, "%s", place);
    return true;
}

static bool apply_override(struct config *config, const char *override, struct error *err)
{
    char place[CONFIG_PLACE], copy[2 * CONFIG_TEXT];
    snprintf(place, sizeof place, "--set %s", override);
    snprintf(copy, sizeof copy, "%s", override);
    char *equals = strchr(copy, '=');
    if (!equals)
        return fail(err, "%s: expected KEY=VALUE, such as sm.count=80", place);
    if (strncasecmp(override, "gpu=", 4) == 0 || strncasecmp(override, "extends=", 8) == 0)
        return fail(
            err,
            "%s: only a config file can name another, as with `extends: dgx-h100` and `gpu: a100`",
            place);
    *equals = '\0';
    unsigned id;
    return (settings_find(config->plugins, text_trim(copy), &id, err) &&
            settings_set(config, id, text_trim(equals + 1), place, err)) ||
           fail_at(err, "%s", place);
}

static bool conflict(const struct config *config, enum param_id a, const char *rule,
                     enum param_id b, struct error *err)
{
    return fail(err, "%s: %s is %s, but it must be %s %s, which is %s (%s)",
                config->settings[a].place, params[a].key, config->settings[a].text, rule,
                params[b].key, config->settings[b].text, config->settings[b].place);
}

static bool check_gpu_rules(const struct config *c, struct error *err)
{
    if (c->sm_max_warps > 64 * c->sm_subcores)
        return conflict(c, PARAM_sm_max_warps, "at most 64 times", PARAM_sm_subcores, err);
    if (c->l2_size < UINT64_C(128) * c->l2_slices)
        return conflict(c, PARAM_l2_size, "at least 128 B times", PARAM_l2_slices, err);
    if (c->l2_slices < c->die_count)
        return conflict(c, PARAM_l2_slices, "at least", PARAM_die_count, err);
    if (c->hbm_channels < c->die_count)
        return conflict(c, PARAM_hbm_channels, "at least", PARAM_die_count, err);
    if (c->l1_size * c->sm_count > UINT64_C(4) << 30)
        return conflict(c, PARAM_l1_size, "at most 4 GiB divided by", PARAM_sm_count, err);
    return true;
}

static bool check_cpu_rules(const struct config *c, struct error *err)
{
    const struct setting *width = &c->settings[PARAM_simd_width];
    if (c->simd_width & (c->simd_width - 1))
        return fail(err, "%s: simd.width is %s; expected a power of two", width->place,
                    width->text);
    if (c->l1_size * c->cpu_cores > UINT64_C(1) << 30)
        return conflict(c, PARAM_l1_size, "at most 1 GiB divided by", PARAM_cpu_cores, err);
    if (c->l2_size * c->cpu_cores > UINT64_C(4) << 30)
        return conflict(c, PARAM_l2_size, "at most 4 GiB divided by", PARAM_cpu_cores, err);
    return true;
}

static bool check_rules(const struct config *c, struct error *err)
{
    if (!(config_is_cpu(c) ? check_cpu_rules : check_gpu_rules)(c, err))
        return false;
    if (2 * c->hbm_t_rfc > c->hbm_t_refi)
        return conflict(c, PARAM_hbm_t_rfc, "at most half of", PARAM_hbm_t_refi, err);
    if (c->power_knee_clock >= c->power_clock)
        return conflict(c, PARAM_power_knee_clock, "less than", PARAM_power_clock, err);
    if (c->power_min_voltage > c->power_voltage)
        return conflict(c, PARAM_power_min_voltage, "at most", PARAM_power_voltage, err);

    static const enum param_id whole_lines[] = {PARAM_l2_page, PARAM_hbm_row_size,
                                                PARAM_hbm_interleave};
    for (size_t i = 0; i < COUNT_OF(whole_lines); i++) {
        const struct param *param = &params[whole_lines[i]];
        const struct setting *setting = &c->settings[whole_lines[i]];
        if (*(const uint64_t *)((const char *)c + param->offset) % 128)
            return fail(err, "%s: %s is %s; expected a multiple of the 128 B line", setting->place,
                        param->key, setting->text);
    }
    return true;
}

bool config_load(struct config *config, const char *source, const char *const *overrides,
                 size_t override_count, struct error *err)
{
    return config_load_with(config, NULL, source, overrides, override_count, err);
}

bool config_load_with(struct config *config, const struct plugins *plugins, const char *source,
                      const char *const *overrides, size_t override_count, struct error *err)
{
    memset(config, 0, sizeof *config);
    config->plugins = plugins;
    for (enum param_id id = 0; id < PARAM_TOTAL; id++)
        if (!settings_set(config, id, params[id].preset, CONFIG_DEFAULT_PLACE, err))
            return false;
    return settings_add_plugins(config, err) && settings_read(config, source, err) &&
           config_change(config, overrides, override_count, err);
}

bool config_change(struct config *config, const char *const *overrides, size_t override_count,
                   struct error *err)
{
    if (config_is_cpu(config)) /* it has been given cpu.clock, but was not set */
        snprintf(config->settings[PARAM_sm_clock].place, CONFIG_PLACE, CONFIG_DEFAULT_PLACE);
    for (size_t i = 0; i < override_count; i++)
        if (!apply_override(config, overrides[i], err))
            return false;
    return settings_fit_machine(config, err) && settings_resolve(config, err) &&
           settings_resolve_plugins(config, err) && check_rules(config, err);
}

const char *config_text(const struct config *config, const char *key, struct error *err)
{
    unsigned id;
    return settings_find(config->plugins, key, &id, err) &&
                   (config_has_key(config, id) || fail(err, "%s has no key %s", config->name, key))
               ? config->settings[id].text
               : NULL;
}

void config_write(const struct config *config, FILE *out)
{
    for (unsigned i = 0; config->plugins && i < config->plugins->count; i++)
        fprintf(out, "# With the plug-in %s, whose hash is %s\n", config->plugins->items[i].is.name,
                config->plugins->items[i].hash);
    for (unsigned id = 0; id < config_key_count(config); id++)
        if (config_has_key(config, id))
            fprintf(out, id < PARAM_TOTAL && params[id].type == P_SIZES ? "%s: [%s]\n" : "%s: %s\n",
                    config_key(config, id), config->settings[id].text);
}

bool config_choose(const struct config *config, enum param_id id, const char *const *names,
                   size_t count, unsigned *chosen, struct error *err)
{
    const struct setting *setting = &config->settings[id];
    for (*chosen = 0; *chosen < count; ++*chosen)
        if (strcmp(setting->text, names[*chosen]) == 0)
            return true;
    error_set(err, ST_BAD_INPUT, "%s: %s is '%s'; expected ", setting->place, params[id].key,
              setting->text);
    for (size_t i = 0; i < count; i++)
        error_append(err, "%s%s", i == 0 ? "" : i + 1 < count ? ", " : " or ", names[i]);
    return false;
}
