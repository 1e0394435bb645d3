/* A launch file's `buffers`: what each holds at first, and what is done with it at the end. */
#include <ctype.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/bits.h"
#include "base/file.h"
#include "workload/launch_file_reader.h"
#include "workload/npy.h"

enum { TYPE, COUNT, INIT, SAVE, EXPECT, TOLERANCE, DEVICE, KEY_TOTAL };
static const char *const keys[] = {"type",   "count",     "init",   "save",
                                   "expect", "tolerance", "device", NULL};

enum { DEFAULT_ROUNDOFFS = 4, RANDOM_INTEGER_MAX = 7 };

/* What `init` or `expect` says. */
struct contents {
    node *at;
    struct fill fill;
    struct literal low, high;
    bool is_default_range, is_file;
    struct npy npy;
    char path[PATH_MAX];
};

static bool read_range(struct launch_reader *reader, struct contents *contents)
{
    static const char *const range_keys[] = {"random", "seed", NULL};
    node *values[2] = {0};
    if (!node_fields(&reader->file, contents->at, "a random fill", range_keys, values) ||
        !node_count(&reader->file, values[1], "seed", 0, UINT32_MAX, &contents->fill.seed))
        return false;
    contents->fill.kind = FILL_RANDOM;
    contents->fill.seed += values[1] != NULL; /* 0 stands for none */
    return (node_length(values[0]) == 2 &&
            literal_parse(node_text(node_item(&reader->file, values[0], 0)), &contents->low) &&
            literal_parse(node_text(node_item(&reader->file, values[0], 1)), &contents->high) &&
            contents->low.real <= contents->high.real &&
            isfinite(contents->high.real - contents->low.real)) ||
           fail_node(&reader->file, contents->at,
                     "expected {random: [low, high]}, the lower one first");
}

static bool open_contents(struct launch_reader *reader, const char *key, struct contents *contents)
{
    node *at = contents->at;
    if (!at || literal_parse(node_text(at), &contents->low))
        return true;
    if (at->type == YAML_MAPPING_NODE)
        return read_range(reader, contents);
    contents->is_default_range = strcmp(node_text(at), "random") == 0;
    if (contents->is_default_range || strcmp(node_text(at), "iota") == 0) {
        contents->fill.kind = contents->is_default_range ? FILL_RANDOM : FILL_IOTA;
        return true;
    }
    if (at->type != YAML_SCALAR_NODE ||
        !path_beside(reader->file.path, node_text(at), contents->path) ||
        !(strstr(node_text(at), ".npy") || file_exists(contents->path)))
        return fail_node(&reader->file, at,
                         "%s is '%.60s'; expected a number, iota, random, {random: [low, high]} or "
                         "a .npy file",
                         key, node_text(at));
    contents->is_file = npy_open(&contents->npy, contents->path, reader->err);
    return contents->is_file || fail_in(&reader->file, at);
}

/* Gives the buffer its recipe, or its data if no recipe can hold the values. */
static bool fill_buffer(struct launch_reader *reader, const struct contents *contents,
                        struct buffer *buffer)
{
    const struct number_format *format = &number_formats[buffer->type];
    const bool is_whole = !format->exponent_bits;
    const bool is_signed = format->is_signed && !(format->bits == 64 && contents->low.real > 0);
    if (contents->is_file && contents->npy.count != buffer->count)
        return fail_node(&reader->file, contents->at,
                         "%s has %" PRIu64 " elements, but the buffer has %" PRIu64, contents->path,
                         contents->npy.count, buffer->count);
    if (is_whole && !(literal_fits(contents->low, format->bits, is_signed) &&
                      literal_fits(contents->high, format->bits, is_signed)))
        return contents->fill.kind == FILL_RANDOM
                   ? fail_node(&reader->file, contents->at,
                               "%s cannot hold both ends of the random range", format->name)
                   : fail_node(&reader->file, contents->at, "%s cannot hold '%.60s'", format->name,
                               node_text(contents->at));
    buffer->data = NULL;
    buffer->fill = contents->fill;
    buffer->fill.low = contents->is_default_range ? (is_whole ? 0 : -1) : contents->low.real;
    buffer->fill.high =
        contents->is_default_range ? (is_whole ? RANDOM_INTEGER_MAX : 1) : contents->high.real;
    if (!contents->fill.seed)
        buffer->fill.seed = seed_of_name(buffer->name);

    const bool is_long =
        is_whole && contents->fill.kind == FILL_CONSTANT && fabs(contents->low.real) >= 0x1p53;
    if (!contents->is_file && !is_long)
        return true;
    if (buffer_bytes(buffer) > bit(30))
        return fail_node(&reader->file, contents->at,
                         "a buffer holds at most 1 GiB of given values");
    buffer->fill = (struct fill){.kind = FILL_DATA};
    buffer->data = arena_take(&reader->setup->plan->arena, buffer_bytes(buffer));
    if (!buffer->data)
        return fail_memory(reader->err);
    for (uint64_t i = 0; is_long && i < buffer->count; i++)
        memcpy(buffer->data + i * sizeof(uint64_t), &contents->low.integer, sizeof(uint64_t));
    return is_long || npy_read(&contents->npy, buffer->type, buffer->data, reader->err) ||
           fail_in(&reader->file, contents->at);
}

static bool read_type(struct launch_reader *reader, node *name, node *at,
                      const struct contents *init, enum number_type *type)
{
    if (!at && init->is_file) {
        *type = npy_type(&init->npy);
        return true;
    }
    for (*type = 0; at && *type < NUMBER_TYPE_COUNT; ++*type)
        if (strcasecmp(node_text(at), number_formats[*type].name) == 0)
            return true;
    if (at)
        error_set(reader->err, ST_BAD_INPUT, "type is '%.60s'; expected one of", node_text(at));
    else
        error_set(reader->err, ST_BAD_INPUT, "buffer %s needs a type, one of", node_text(name));
    for (size_t i = 0; i < NUMBER_TYPE_COUNT; i++)
        error_append(reader->err, " %s", number_formats[i].name);
    return fail_in(&reader->file, at ? at : name);
}

/* Makes the buffer, or gives a type to the module's variable of that name. */
static struct buffer *place_buffer(struct launch_reader *reader, node *name, node *values[],
                                   const struct contents *init)
{
    struct setup *setup = reader->setup;
    const struct buffer *first = plan_buffer(setup->plan, node_text(name));
    const bool is_variable = first && first < setup->plan->buffers.items + reader->variables;
    enum number_type type;
    uint32_t module;
    if (!read_type(reader, name, values[TYPE], init, &type) ||
        (is_variable && !launch_module(reader, &module)))
        return NULL;
    const struct buffer *variable =
        is_variable ? launch_buffer(reader, node_text(name), setup->device) : NULL;
    const size_t number =
        variable ? (size_t)(variable - setup->plan->buffers.items) : setup->plan->buffers.count;
    uint64_t count = variable        ? buffer_bytes(variable) * 8 / number_formats[type].bits
                     : init->is_file ? init->npy.count
                                     : 0;
    if (!node_count(&reader->file, values[COUNT], "count", 1, 2 * MAX_BUFFER_BYTES, &count))
        return NULL;
    if (!count)
        setup_fail(setup, "buffer %s needs a count of at least 1", node_text(name));
    if (!variable)
        setup_buffer(setup, node_text(name), type, count, (struct fill){.kind = FILL_NONE});
    else if (numbers_bytes(type, count) != buffer_bytes(variable))
        setup_fail(setup, "the variable %s has %" PRIu64 " bytes, but this buffer has %" PRIu64,
                   variable->name, buffer_bytes(variable), numbers_bytes(type, count));
    if (setup->failed) {
        node_locate(&reader->file, name);
        return NULL;
    }
    struct buffer *buffer = &setup->plan->buffers.items[number];
    buffer->type = type;
    buffer->count = count;
    return buffer;
}

static bool add_expected(struct launch_reader *reader, uint32_t got, node *values[],
                         const struct contents *expect)
{
    struct setup *setup = reader->setup;
    const struct buffer buffer = setup->plan->buffers.items[got];
    struct literal tolerance = {.real = DEFAULT_ROUNDOFFS * number_roundoff(buffer.type)};
    node *at = values[TOLERANCE];
    if (at && !(literal_parse(node_text(at), &tolerance) && tolerance.real >= 0 &&
                isfinite(tolerance.real)))
        return fail_node(&reader->file, at, "tolerance is '%.60s'; expected a number, 0 or more",
                         node_text(at));
    const size_t want = setup->plan->buffers.count;
    setup_buffer(setup, buffer.name, buffer.type, buffer.count, CONSTANT_FILL(0));
    setup_check(setup, "expect",
                NUMBERS({"got", got}, {"want", (double)want}, {"tolerance", tolerance.real}));
    if (setup->failed)
        return fail_in(&reader->file, expect->at);
    /* It is filled under the buffer's own name, so that `random` gives the same values. */
    struct buffer *expected = &setup->plan->buffers.items[want];
    memcpy(expected->name, buffer.name, sizeof expected->name);
    const bool ok = fill_buffer(reader, expect, expected);
    snprintf(expected->name, sizeof expected->name, "expected %.50s", buffer.name);
    expected->address = 0;
    return ok;
}

static bool holds_array(const char *path)
{
    struct npy npy;
    struct error ignored;
    if (!npy_open(&npy, path, &ignored))
        return false;
    npy_close(&npy);
    return true;
}

/* Finding out now that the file cannot be written is better than after the run. */
static bool add_save(struct launch_reader *reader, uint32_t buffer, node *at, save_list *saves)
{
    struct save save = {.buffer = buffer};
    if (!node_path(&reader->file, at, "save", save.path))
        return false;
    const size_t length = strlen(save.path);
    const bool is_named_npy = length > 4 && strcmp(save.path + length - 4, ".npy") == 0;
    const size_t stem = is_named_npy ? length - 4 : length;
    if (reader->setup->tags_buffers) /* y.npy becomes y.3.npy on device 3 */
        snprintf(save.path + stem, sizeof save.path - stem, ".%u.npy", reader->setup->device);
    for (size_t i = 0; i < saves->count; i++)
        if (strcmp(saves->items[i].path, save.path) == 0)
            return fail_node(&reader->file, at, "another buffer is already saved to %s", save.path);
    struct stat status;
    const bool exists = stat(save.path, &status) == 0;
    if (exists && S_ISREG(status.st_mode) && status.st_size && !is_named_npy &&
        !holds_array(save.path))
        return fail_node(&reader->file, at,
                         "saving would destroy %s, which is no .npy file; choose another name",
                         save.path);
    /* Opening a pipe would wait for its reader. */
    if (!exists || S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) {
        struct output trial;
        if (!output_open(&trial, save.path, reader->err))
            return fail_in(&reader->file, at);
        output_close(&trial);
    }
    return array_push(saves, save) || fail_memory(reader->err);
}

static bool add_buffer(struct launch_reader *reader, node *name, node *values[], save_list *saves)
{
    struct contents init = {.at = values[INIT]}, expect = {.at = values[EXPECT]};
    bool ok = open_contents(reader, "init", &init) && open_contents(reader, "expect", &expect);
    struct buffer *buffer = ok ? place_buffer(reader, name, values, &init) : NULL;
    const uint32_t index = buffer ? (uint32_t)(buffer - reader->setup->plan->buffers.items) : 0;
    ok = buffer && (!init.at || fill_buffer(reader, &init, buffer)) &&
         (!expect.at || add_expected(reader, index, values, &expect)) &&
         (!values[SAVE] || add_save(reader, index, values[SAVE], saves));
    if (init.is_file)
        npy_close(&init.npy);
    if (expect.is_file)
        npy_close(&expect.npy);
    return ok;
}

/* With several devices, each gets a buffer of its own. */
static bool read_buffer(struct launch_reader *reader, node *name, node *mapping, save_list *saves)
{
    struct setup *setup = reader->setup;
    node *values[KEY_TOTAL] = {0};
    if (!node_fields(&reader->file, mapping, "a buffer", keys, values))
        return false;
    if (values[TOLERANCE] && !values[EXPECT])
        return fail_node(&reader->file, values[TOLERANCE],
                         "tolerance needs an `expect` to apply to");
    device_list devices = {0};
    bool ok = launch_read_devices(reader, values[DEVICE], "device", &devices);
    setup->tags_buffers = devices.count > 1;
    if (ok && setup->tags_buffers && strlen(node_text(name)) > TAGGED_NAME)
        ok = fail_node(&reader->file, name,
                       "a buffer on several devices has a name of at most %d letters", TAGGED_NAME);
    for (size_t i = 0; ok && i < max_u64(devices.count, 1); i++) {
        setup->device = devices.count ? devices.items[i] : 0;
        ok = add_buffer(reader, name, values, saves);
    }
    setup->tags_buffers = false;
    free(devices.items);
    return ok;
}

static bool is_name(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || (text[length] && strchr("_$.-", text[length])))
        length++;
    return length && length < BUFFER_NAME && !text[length] && !strchr("0123456789.-", *text);
}

bool launch_read_buffers(struct launch_reader *reader, node *buffers, save_list *saves)
{
    if (node_length(buffers) == 0)
        return true;
    if (buffers->type != YAML_MAPPING_NODE)
        return fail_node(&reader->file, buffers,
                         "expected buffers such as `x: {type: fp32, count: 64}`");
    const yaml_node_pair_t *first = buffers->data.mapping.pairs.start;
    for (const yaml_node_pair_t *pair = first; pair < buffers->data.mapping.pairs.top; pair++) {
        node *name = node_numbered(&reader->file, pair->key);
        if (!is_name(node_text(name)))
            return fail_node(&reader->file, name,
                             "'%.80s' cannot name a buffer; expected a letter, then up to %d "
                             "letters, digits or underscores",
                             node_text(name), BUFFER_NAME - 2);
        for (const yaml_node_pair_t *earlier = first; earlier < pair; earlier++) {
            node *other = node_numbered(&reader->file, earlier->key);
            if (strcmp(node_text(other), node_text(name)) == 0)
                return fail_node(&reader->file, name, "buffer %s is already declared on line %zu",
                                 node_text(name), other->start_mark.line + 1);
        }
        if (!read_buffer(reader, name, node_numbered(&reader->file, pair->value), saves))
            return false;
    }
    return true;
}
