/* A launch's `args`: numbers, buffers, structures and tensor maps. */
#include <inttypes.h>

#include "base/bits.h"
#include "base/bytes.h"
#include "base/text.h"
#include "workload/launch_file_reader.h"

enum { MAX_NESTING = 8 };

/* A buffer may be called `inf`, or `device`, which is otherwise the number of the launch's. */
static bool is_number(struct launch_reader *reader, node *at, struct literal *literal)
{
    const uint32_t device = reader->setup->device;
    if (launch_buffer(reader, node_text(at), device))
        return false;
    if (strcmp(node_text(at), "device") != 0)
        return literal_parse(node_text(at), literal);
    *literal = (struct literal){true, device, device};
    return reader->uses_device_number = true;
}

static void explain_name(struct launch_reader *reader, node *at, const char *name, uint32_t device)
{
    const struct plan *plan = reader->setup->plan;
    const int length = (int)strcspn(name, "@");
    struct error *err = reader->err;
    struct nearest nearest = {.word = name};
    for (size_t i = 0; i < plan->buffers.count; i++) {
        const char *other = plan->buffers.items[i].name;
        if (!plan->buffers.items[i].address)
            continue;
        nearest_offer(&nearest, other);
        if (strncmp(other, name, (size_t)length) != 0 || !strchr("@", other[length]))
            continue;
        if (name[length])
            error_set(err, ST_BAD_INPUT, "%.*s is not on device '%s'", length, name,
                      name + length + 1);
        else if (device == ANY_DEVICE)
            error_set(err, ST_BAD_INPUT, "%s is on several devices; name one, as %s", name, other);
        else
            error_set(err, ST_BAD_INPUT, "%s is not on device %u", name, device);
        return;
    }
    error_set(err, ST_BAD_INPUT, "'%.60s' is neither a number nor one of the buffers",
              node_text(at));
    if (nearest.best && nearest.distance <= NEAR_MISS)
        error_append(err, " (did you mean %s?)", nearest.best);
}

bool launch_read_pointer(struct launch_reader *reader, node *at, uint32_t device,
                         struct pointer *pointer)
{
    char text[2 * BUFFER_NAME];
    snprintf(text, sizeof text, "%s", node_text(at));
    char *plus = strchr(text, '+');
    if (plus)
        *plus = '\0';
    const char *name = text_trim(text);
    const struct buffer *buffer = launch_buffer(reader, name, device);
    if (!buffer) {
        explain_name(reader, at, name, device);
        return fail_in(&reader->file, at);
    }
    if (device != ANY_DEVICE && buffer->device != device)
        return fail_node(&reader->file, at,
                         "%s is on device %u, but this runs on device %u; copy it there", name,
                         buffer->device, device);
    struct literal offset = {0};
    if (plus && !(literal_parse(text_trim(plus + 1), &offset) && literal_fits(offset, 64, false) &&
                  offset.integer <= buffer->count &&
                  offset.integer * number_formats[buffer->type].bits % 8 == 0))
        return fail_node(&reader->file, at,
                         "the offset in '%.60s' must be 0 to %" PRIu64 " elements, in whole bytes",
                         node_text(at), buffer->count);
    *pointer = (struct pointer){buffer, offset.integer};
    return true;
}

/* The file lists dimensions outermost first, and a map holds them innermost first. */
static bool read_sides(struct launch_reader *reader, node *list, const char *what, size_t rank,
                       uint64_t least, uint64_t sides[])
{
    if (node_length(list) != rank)
        return fail_node(&reader->file, list, "%s needs %zu numbers, as shape has", what, rank);
    for (size_t i = 0; i < rank; i++)
        if (!node_count(&reader->file, node_item(&reader->file, list, i), what, least, UINT32_MAX,
                        &sides[rank - 1 - i]))
            return false;
    return true;
}

static bool read_tensor_map(struct launch_reader *reader, node *at, struct tensor_map *map)
{
    enum { BUFFER, SHAPE, STRIDES, BOX, SWIZZLE, FILL, KEY_TOTAL };
    static const char *const keys[] = {"tensor_map", "shape", "strides", "box",
                                       "swizzle",    "fill",  NULL};
    node *values[KEY_TOTAL] = {0};
    if (!node_fields(&reader->file, at, "a tensor map", keys, values))
        return false;
    const size_t rank = node_length(values[SHAPE]);
    if (!values[BUFFER] || !values[BOX] || rank < 1 || rank > TENSOR_MAX_RANK)
        return fail_node(&reader->file, at,
                         "expected {tensor_map: BUFFER, shape: [rows, columns], box: [rows, "
                         "columns]}, with 1 to %d dimensions",
                         TENSOR_MAX_RANK);
    struct pointer pointer;
    struct literal fill = {0};
    uint64_t box[TENSOR_MAX_RANK], strides[TENSOR_MAX_RANK] = {1}, swizzle = 0;
    if (!launch_read_pointer(reader, values[BUFFER], reader->setup->device, &pointer) ||
        !read_sides(reader, values[SHAPE], "shape", rank, 1, map->sizes) ||
        !read_sides(reader, values[BOX], "box", rank, 1, box) ||
        (values[STRIDES] && !read_sides(reader, values[STRIDES], "strides", rank, 0, strides)) ||
        !node_count(&reader->file, values[SWIZZLE], "swizzle", 0, 128, &swizzle))
        return false;
    if (values[FILL] &&
        !(literal_parse(node_text(values[FILL]), &fill) && (fill.real == 0 || isnan(fill.real))))
        return fail_node(&reader->file, values[FILL], "fill is 0 or nan");
    if (strides[0] != 1)
        return fail_node(&reader->file, at,
                         "strides are in elements, outermost first, so the last is 1");

    double reach = (double)pointer.offset + 1;
    for (size_t i = 0; i < rank; i++) {
        if (i && !values[STRIDES])
            strides[i] = strides[i - 1] * map->sizes[i - 1];
        reach += (double)(map->sizes[i] - 1) * (double)strides[i];
        map->box[i] = (uint32_t)box[i];
        if (i)
            map->strides[i - 1] = numbers_bytes(pointer.buffer->type, strides[i]);
    }
    if (reach > (double)pointer.buffer->count)
        return fail_node(&reader->file, at, "the tensor spans %.0f elements, but %s has %" PRIu64,
                         reach, pointer.buffer->name, pointer.buffer->count);
    map->type = (uint8_t)pointer.buffer->type;
    map->rank = (uint8_t)rank;
    map->swizzle = (uint8_t)swizzle;
    map->fills_nan = fill.real != 0;
    map->address = pointer_address(pointer);
    setup_tensor_map(reader->setup, map);
    return !reader->setup->failed || fail_in(&reader->file, at);
}

/* A value laid out as C would, with each member at a multiple of its alignment. */
struct layout {
    struct bytes bytes;
    size_t alignment;
};

static void align_to(struct layout *layout, size_t alignment)
{
    layout->alignment = max_u64(layout->alignment, alignment);
    while (layout->bytes.count % alignment && !layout->bytes.failed)
        put_fixed(&layout->bytes, 0, 1);
}

static bool put_number(struct launch_reader *reader, node *at, const char *type_name,
                       struct layout *layout)
{
    static const struct number_format others[] = {
        {"int16", 16, 0, 0, true}, {"uint16", 16, 0, 0, false}, {"uint64", 64, 0, 0, false}};
    const struct number_format *format = NULL;
    for (size_t i = 0; i < NUMBER_TYPE_COUNT + COUNT_OF(others); i++) {
        const struct number_format *row =
            i < NUMBER_TYPE_COUNT ? &number_formats[i] : &others[i - NUMBER_TYPE_COUNT];
        format = row->bits >= 8 && strcmp(row->name, type_name) == 0 ? row : format;
    }
    if (!format)
        return fail_node(&reader->file, at,
                         "'%.60s' is not a type; expected {fp16: 0.5}, {int64: 7} and so on, or "
                         "{tensor_map: BUFFER, ...}",
                         type_name);
    struct literal literal;
    if (!literal_parse(node_text(at), &literal) ||
        !(format->exponent_bits || literal_fits(literal, format->bits, format->is_signed)))
        return fail_node(&reader->file, at, "%s cannot hold '%.60s'", format->name, node_text(at));
    if (format->exponent_bits)
        literal.integer =
            number_encode((enum number_type)(format - number_formats), literal.real, ROUND_NEAREST);
    align_to(layout, format->bits / 8);
    put_fixed(&layout->bytes, literal.integer, format->bits / 8);
    return node_visit(&reader->file, at);
}

/* `{fp16: 0.5}`, `{int8: [1, 2, 3]}`, or a tensor map, which has more keys than one. */
static bool put_mapping(struct launch_reader *reader, node *at, struct layout *layout)
{
    const yaml_node_pair_t *pair = at->data.mapping.pairs.start;
    if (at->data.mapping.pairs.top != pair + 1 ||
        strcmp(node_text(node_numbered(&reader->file, pair->key)), "tensor_map") == 0) {
        struct tensor_map map = {0};
        if (!read_tensor_map(reader, at, &map))
            return false;
        align_to(layout, 64);
        put_bytes(&layout->bytes, &map, sizeof map);
        return true;
    }
    node *numbers = node_numbered(&reader->file, pair->value);
    for (size_t i = 0; i < node_length(numbers); i++)
        if (!put_number(reader, node_item(&reader->file, numbers, i),
                        node_text(node_numbered(&reader->file, pair->key)), layout))
            return false;
    return true;
}

static bool put_value(struct launch_reader *reader, node *at, struct layout *layout, unsigned depth)
{
    struct literal literal;
    struct pointer pointer;
    if (depth > MAX_NESTING || layout->bytes.count > PTX_MAX_PARAM_BYTES)
        return fail_node(&reader->file, at,
                         "the structure is too large or too deep to be an argument");
    if (!node_visit(&reader->file, at))
        return false;
    if (at->type == YAML_MAPPING_NODE)
        return put_mapping(reader, at, layout);
    if (at->type == YAML_SEQUENCE_NODE) {
        struct layout inner = {.alignment = 1};
        bool ok = true;
        for (size_t i = 0; ok && i < node_length(at); i++)
            ok = put_value(reader, node_item(&reader->file, at, i), &inner, depth + 1);
        align_to(&inner, inner.alignment);
        align_to(layout, inner.alignment);
        if (inner.bytes.count)
            put_bytes(&layout->bytes, inner.bytes.items, inner.bytes.count);
        layout->bytes.failed |= inner.bytes.failed;
        bytes_free(&inner.bytes);
        return ok;
    }
    if (is_number(reader, at, &literal))
        return put_number(reader, at, literal.is_integer ? "int32" : "fp32", layout);
    if (!launch_read_pointer(reader, at, reader->setup->device, &pointer))
        return false;
    align_to(layout, sizeof(uint64_t));
    put_fixed(&layout->bytes, pointer_address(pointer), sizeof(uint64_t));
    return true;
}

static bool read_by_value(struct launch_reader *reader, node *at, struct arena *scratch,
                          struct argument *argument)
{
    struct layout layout = {.alignment = 1};
    bool ok = put_value(reader, at, &layout, 0);
    if (!layout.bytes.count) /* an empty structure takes a byte */
        put_fixed(&layout.bytes, 0, 1);
    *argument = (struct argument){.kind = ARGUMENT_BYTES, .size = layout.bytes.count};
    if (!layout.bytes.failed)
        argument->bytes = arena_copy(scratch, layout.bytes.items, layout.bytes.count);
    bytes_free(&layout.bytes);
    return ok && (argument->bytes || fail_memory(reader->err));
}

/* Catches the mix-ups that would otherwise convert without complaint. */
static bool read_scalar(struct launch_reader *reader, node *at,
                        const struct ptx_parameter *parameter, size_t index,
                        struct argument *argument)
{
    struct literal literal;
    struct pointer pointer;
    if (!is_number(reader, at, &literal)) {
        if (!launch_read_pointer(reader, at, reader->setup->device, &pointer))
            return false;
        *argument = (struct argument)INTEGER(pointer_address(pointer));
        return !ptx_types[parameter->type].is_float ||
               fail_node(&reader->file, at,
                         "argument %zu is a number (%s), but the buffer %s was given", index + 1,
                         ptx_types[parameter->type].name, pointer.buffer->name);
    }
    *argument = literal.is_integer && !ptx_types[parameter->type].is_float
                    ? (struct argument)INTEGER(literal.integer)
                    : (struct argument)REAL(literal.real);
    return !parameter->is_array ||
           fail_node(&reader->file, at,
                     "argument %zu is a structure of %u bytes; give a list of its members, a "
                     "number with its type such as {fp16: 0.5}, or a tensor map",
                     index + 1, parameter->bytes);
}

bool launch_read_arguments(struct launch_reader *reader, node *list,
                           const struct ptx_function *kernel, struct arena *scratch,
                           argument_list *arguments)
{
    /* With the wrong number of them, that is the error to give, and setup_call gives it. */
    const size_t count = node_length(list);
    for (size_t i = 0; i < count; i++) {
        node *at = node_item(&reader->file, list, i);
        struct argument argument = {0};
        if (count == kernel->parameters.count &&
            !(at->type == YAML_SCALAR_NODE
                  ? node_visit(&reader->file, at) &&
                        read_scalar(reader, at, &kernel->parameters.items[i], i, &argument)
                  : read_by_value(reader, at, scratch, &argument)))
            return false;
        if (!array_push(arguments, argument))
            return fail_memory(reader->err);
    }
    return true;
}
