/* Finds a config's YAML, follows `extends`, and records each key's text. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/text.h"
#include "base/yaml_file.h"
#include "config/presets.h"
#include "config/settings.h"

enum { MAX_FILE_BYTES = 1 << 20, MAX_CHAIN = 16, MAX_KEY = 128, MAX_NESTING = 4 };

/* Where a file names another. The line is 0 if it does not. */
struct reference {
    char name[CONFIG_TEXT];
    size_t line;
};

/* One file in a chain of `extends`. */
struct layer {
    const struct layer *child;
    const struct preset *preset; /* NULL for a file */
    char path[PATH_MAX], identity[PATH_MAX];
    struct reference extends, gpu;
    const struct reference *following;             /* the one of those that is being read */
    size_t lines[PARAM_TOTAL + MAX_PLUGIN_PARAMS]; /* where this file sets each key, or 0 */
    yaml_parser_t parser;
    yaml_event_t event;
};

const struct preset *preset_named(const char *name)
{
    for (size_t i = 0; i < preset_count; i++) {
        size_t length = strlen(presets[i].name);
        if (strncasecmp(name, presets[i].name, length) == 0 &&
            (!name[length] || strcasecmp(name + length, ".yaml") == 0))
            return &presets[i];
    }
    return NULL;
}

/* A file at that path wins over a preset. Presets extend only presets. */
static bool locate(struct layer *layer, const char *name, struct error *err)
{
    const struct layer *child = layer->child;
    bool may_be_file =
        !(child && child->preset) && path_beside(child ? child->path : "", name, layer->path);
    if (!(may_be_file && file_exists(layer->path)))
        layer->preset = preset_named(name);
    if (layer->preset) {
        snprintf(layer->path, sizeof layer->path, "preset %s", layer->preset->name);
    } else if (may_be_file && !file_exists(layer->path)) {
        size_t length = strlen(layer->path);
        snprintf(layer->path + length, sizeof layer->path - length, ".yaml");
    }
    if (!layer->preset && !(may_be_file && file_exists(layer->path))) {
        error_set(err, ST_BAD_INPUT, "no config file or preset is called '%s'; the presets are",
                  name);
        for (size_t i = 0; i < preset_count; i++)
            error_append(err, "%s %s", i ? "," : "", presets[i].name);
        return false;
    }
    if (layer->preset || !realpath(layer->path, layer->identity))
        memcpy(layer->identity, layer->path, sizeof layer->identity);
    return true;
}

static void append_chain(const struct layer *layer, struct error *err)
{
    if (layer->child)
        append_chain(layer->child, err);
    error_append(err, "%s%s", layer->child ? " -> " : "", layer->path);
}

static bool check_chain(const struct layer *layer, struct error *err)
{
    unsigned length = 0;
    for (const struct layer *child = layer->child; child; child = child->child) {
        if (strcmp(child->identity, layer->identity) == 0) {
            error_set(err, ST_BAD_INPUT, "extends makes a loop: ");
            append_chain(layer, err);
            const struct preset *hidden = preset_named(layer->child->following->name);
            if (hidden)
                error_append(err, "; for the preset, write `extends: %s`", hidden->name);
            return false;
        }
        if (++length == MAX_CHAIN)
            return fail(err, "extends goes more than %d files deep", MAX_CHAIN);
    }
    return true;
}

static size_t event_line(const struct layer *layer)
{
    return layer->event.start_mark.line + 1;
}

static bool fail_here(const struct layer *layer, struct error *err)
{
    return fail_at(err, "%s:%zu", layer->path, event_line(layer));
}

static bool next_event(struct layer *layer, struct error *err)
{
    const struct yaml_file file = {.err = err, .path = layer->path, .kind = "a config"};
    yaml_event_delete(&layer->event);
    return yaml_next_event(&layer->parser, &layer->event, &file);
}

/* Appends the current scalar to `text`. False if it is not a scalar or does not fit. */
static bool append_scalar(const struct layer *layer, const char *separator, char *text, size_t size)
{
    if (layer->event.type != YAML_SCALAR_EVENT)
        return false;
    size_t used = strlen(text);
    int length = snprintf(text + used, size - used, "%s%s", used ? separator : "",
                          text_trim((char *)layer->event.data.scalar.value));
    return (size_t)length < size - used;
}

/* Reads a scalar, or a list of them joined with commas. */
static bool read_value(struct layer *layer, const char *key, char text[CONFIG_TEXT],
                       struct error *err)
{
    bool fits = true;
    if (layer->event.type != YAML_SEQUENCE_START_EVENT) {
        fits = append_scalar(layer, "", text, CONFIG_TEXT);
    } else {
        while (fits) {
            if (!next_event(layer, err))
                return false;
            if (layer->event.type == YAML_SEQUENCE_END_EVENT)
                break;
            fits = append_scalar(layer, ", ", text, CONFIG_TEXT);
        }
    }
    return fits || fail(err, "%s:%zu: %s needs a plain value of under %d characters (no aliases)",
                        layer->path, event_line(layer), key, CONFIG_TEXT);
}

static bool is_set_nearer(const struct layer *layer, unsigned id)
{
    for (const struct layer *child = layer->child; child; child = child->child)
        if (child->lines[id])
            return true;
    return false;
}

static bool record(struct config *config, struct layer *layer, const char *key, const char *text,
                   size_t line, struct error *err)
{
    if (strcasecmp(key, "extends") == 0 || strcasecmp(key, "gpu") == 0) {
        struct reference *other = strcasecmp(key, "gpu") == 0 ? &layer->gpu : &layer->extends;
        if (other->line)
            return fail(err, "%s is already set on line %zu", key, other->line);
        other->line = line;
        snprintf(other->name, sizeof other->name, "%s", text);
        return true;
    }
    if (!*text && (param_is_section(key) || plugins_find(config->plugins, key)))
        return true; /* every key under it was commented out */
    unsigned id;
    if (!settings_find(config->plugins, key, &id, err))
        return false;
    if (layer->lines[id])
        return fail(err, "%s is already set on line %zu", key, layer->lines[id]);
    layer->lines[id] = line;
    char place[PATH_MAX + 32];
    snprintf(place, sizeof place, "%s:%zu", layer->path, line);
    return is_set_nearer(layer, id) || settings_set(config, id, text, place, err);
}

/* Nested keys and dotted keys mean the same: `sm: {count: 8}` is `sm.count: 8`. */
static bool read_mapping(struct config *config, struct layer *layer, const char *prefix,
                         unsigned depth, struct error *err)
{
    while (next_event(layer, err)) {
        if (layer->event.type == YAML_MAPPING_END_EVENT)
            return true;
        char key[MAX_KEY], text[CONFIG_TEXT] = "";
        size_t line = event_line(layer);
        snprintf(key, sizeof key, "%s", prefix);
        if (depth > MAX_NESTING || !append_scalar(layer, ".", key, sizeof key)) {
            error_set(err, ST_BAD_INPUT, "expected a key such as sm.count");
            return fail_here(layer, err);
        }
        if (!next_event(layer, err))
            return false;
        if (layer->event.type == YAML_MAPPING_START_EVENT) {
            if (!read_mapping(config, layer, key, depth + 1, err))
                return false;
        } else if (!read_value(layer, key, text, err)) {
            return false;
        } else if (!record(config, layer, key, text, line, err)) {
            return fail_at(err, "%s:%zu", layer->path, line);
        }
    }
    return false;
}

static bool read_stream(struct config *config, struct layer *layer, struct error *err)
{
    bool has_keys = false;
    while (next_event(layer, err)) {
        yaml_event_type_t type = layer->event.type;
        if (type == YAML_STREAM_END_EVENT)
            return has_keys ||
                   fail(err, "%s: the config is empty; start it with `extends: h100`", layer->path);
        if (type == YAML_MAPPING_START_EVENT && !has_keys) {
            has_keys = true;
            if (!read_mapping(config, layer, "", 0, err))
                return false;
        } else if (type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT ||
                   (type == YAML_SCALAR_EVENT && layer->event.data.scalar.length)) {
            error_set(err, ST_BAD_INPUT, "a config is one set of `key: value` lines");
            return fail_here(layer, err);
        }
    }
    return false;
}

static bool parse(struct config *config, struct layer *layer, const char *text, size_t size,
                  struct error *err)
{
    if (!yaml_parser_initialize(&layer->parser))
        return fail_memory(err);
    yaml_parser_set_input_string(&layer->parser, (const unsigned char *)text, size);
    bool ok = read_stream(config, layer, err);
    yaml_event_delete(&layer->event);
    yaml_parser_delete(&layer->parser);
    return ok;
}

static bool parse_file(struct config *config, struct layer *layer, struct error *err)
{
    size_t size;
    char *text = file_read_whole(layer->path, MAX_FILE_BYTES, &size, err);
    const bool ok = text && parse(config, layer, text, size, err);
    static const char *const launch_keys[] = {"launches", NULL};
    bool is_mapping;
    if (!ok && text && yaml_has_top_key(text, size, launch_keys, &is_mapping))
        error_set(err, ST_BAD_INPUT,
                  "%s is a launch file, not a config; give it as the input, after --config h100",
                  layer->path);
    free(text);
    return ok;
}

/* A run is filed under its config's file name, without the folder and the suffix. */
static void take_name(struct config *config, const struct layer *layer)
{
    const char *name = layer->preset ? layer->preset->name : path_tail(layer->path);
    snprintf(config->name, sizeof config->name, "%.*s", CONFIG_PLACE - 1, name);
    char *dot = strrchr(config->name, '.');
    if (dot && (strcasecmp(dot, ".yaml") == 0 || strcasecmp(dot, ".yml") == 0))
        *dot = '\0';
    text_clean(config->name, false);
}

/* A file that names a GPU replaces the one that the files which it extends name. */
static bool is_gpu_replaced(const struct layer *layer)
{
    for (const struct layer *child = layer->child; child && child->following == &child->extends;
         child = child->child)
        if (child->gpu.line)
            return true;
    return false;
}

static bool read_layer(struct config *config, const struct layer *child, const char *name,
                       struct error *err)
{
    struct layer layer = {.child = child};
    if (!locate(&layer, name, err) || !check_chain(&layer, err))
        return child && fail_at(err, "%s:%zu", child->path, child->following->line);
    if (!child)
        take_name(config, &layer);
    bool ok = layer.preset
                  ? parse(config, &layer, layer.preset->yaml, strlen(layer.preset->yaml), err)
                  : parse_file(config, &layer, err);
    layer.following = &layer.extends;
    ok = ok && (!layer.extends.line || read_layer(config, &layer, layer.extends.name, err));
    /* The GPU comes last, so that it wins over what the file extends. */
    layer.following = &layer.gpu;
    return ok && (!layer.gpu.line || is_gpu_replaced(&layer) ||
                  read_layer(config, &layer, layer.gpu.name, err));
}

bool settings_read(struct config *config, const char *source, struct error *err)
{
    return read_layer(config, NULL, source, err);
}

bool settings_read_preset(struct config *config, const char *name, struct error *err)
{
    struct layer layer = {.preset = preset_named(name)};
    return layer.preset ? parse(config, &layer, layer.preset->yaml, strlen(layer.preset->yaml), err)
                        : fail(err, "there is no preset called %s", name);
}
