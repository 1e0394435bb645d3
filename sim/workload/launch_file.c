/* A launch file's top level, its `source` and its `launches`. */
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "kernel/command.h"
#include "workload/compile.h"
#include "workload/launch_file_reader.h"

enum { MAX_LAUNCHES = 1 << 14 };

static bool ends_with(const char *text, const char *suffix)
{
    return strlen(text) >= strlen(suffix) &&
           strcasecmp(text + strlen(text) - strlen(suffix), suffix) == 0;
}

/* PTX starts with a directive. When the content is neither one nor the other, the name decides. */
static bool is_cuda(const char *path, const char *text)
{
    return !strstr(text, "\n.version") && !text_starts_with(text, ".version") &&
           (ends_with(path, ".cu") || (strstr(text, "__global__") && !ends_with(path, ".ptx")));
}

/* If the CUDA that some PTX came from lies beside it, reports can quote its lines. */
static void find_cuda(struct setup *setup, uint32_t number, const char *ptx_path)
{
    const struct ptx_module *module = setup->modules.items[number];
    const char *name = NULL;
    for (size_t i = 0; !name && i < module->functions.count; i++)
        name = module->functions.items[i].is_kernel ? module->functions.items[i].source_file : NULL;
    char path[PATH_MAX];
    struct error ignored;
    if (!name || !ends_with(name, ".cu") || !path_beside(ptx_path, name, path))
        return;
    char *text = source_read(path, &ignored);
    const char *kept = text ? arena_text(&setup->plan->arena, text, strlen(text)) : NULL;
    if (kept)
        setup->plan->modules.items[number].source = kept;
    free(text);
}

static bool read_source(struct launch_reader *reader, node *at, struct compiled *compiled,
                        uint32_t *module)
{
    struct setup *setup = reader->setup;
    char path[PATH_MAX], name[PATH_MAX + 16];
    if (!node_path(&reader->file, at, "source", path))
        return false;
    char *text = source_read(path, reader->err);
    bool ok = text != NULL;
    if (ok && is_cuda(path, text)) {
        const char *target = setup->config->tensor_async ? "sm_90a" : "sm_80";
        snprintf(name, sizeof name, "the PTX of %s", path);
        ok = compile_cuda(path, text, target, compiled, reader->err);
        *module = ok ? setup_module(setup, name, compiled->ptx, text) : 0;
    } else if (ok) {
        *module = setup_module(setup, path, text, "");
        if (!setup->failed)
            find_cuda(setup, *module, path);
    }
    free(text);
    return ok ? !setup->failed : fail_in(&reader->file, at);
}

static bool read_shape(struct launch_reader *reader, node *list, const char *what,
                       uint64_t shape[3])
{
    if (list && (node_length(list) < 1 || node_length(list) > 3))
        return fail_node(&reader->file, list, "%s needs one to three numbers, as [x, y, z]", what);
    for (size_t i = 0; i < node_length(list); i++)
        if (!node_count(&reader->file, node_item(&reader->file, list, i), what, 1, INT32_MAX,
                        &shape[i]))
            return false;
    return true;
}

static bool read_shared(struct launch_reader *reader, node *at, uint64_t *bytes)
{
    struct quantity size;
    if (at && quantity_parse(node_text(at), &size, reader->err) && size.dimension == DIM_BYTES &&
        size.value >= 0 && size.value <= UINT32_MAX && size.value == floor(size.value)) {
        *bytes = (uint64_t)size.value;
        return true;
    }
    return node_count(&reader->file, at, "shared", 0, UINT32_MAX, bytes);
}

enum { KERNEL, GRID, BLOCK, ARGS, SHARED, CLUSTER, REGISTERS, STREAM, REPEAT, DEVICE, NAME, KEYS };

/* On the setup's device. */
static bool add_launch(struct launch_reader *reader, node *at, node *values[],
                       const struct compiled *compiled)
{
    struct setup *setup = reader->setup;
    uint32_t module;
    if (!launch_module(reader, &module))
        return fail_in(&reader->file, at);
    const struct ptx_function *kernel =
        ptx_find_kernel(setup->modules.items[module], node_text(values[KERNEL]), reader->err);
    if (!kernel)
        return fail_in(&reader->file, values[KERNEL]);
    if (!values[BLOCK] && !kernel->reqntid[0])
        return fail_node(&reader->file, at, "the launch needs a block");

    struct call call = {.kernel = kernel->name};
    uint64_t registers = compiled_registers(compiled, kernel->name), stream = 0, repeat = 1;
    struct arena scratch = {0};
    argument_list arguments = {0};
    bool ok =
        read_shape(reader, values[GRID], "grid", call.grid) &&
        read_shape(reader, values[BLOCK], "block", call.block) &&
        read_shape(reader, values[CLUSTER], "cluster", call.cluster) &&
        read_shared(reader, values[SHARED], &call.shared) &&
        node_count(&reader->file, values[REGISTERS], "registers", 1, MAX_REGISTERS, &registers) &&
        node_count(&reader->file, values[STREAM], "stream", 0, MAX_STREAMS - 1, &stream) &&
        node_count(&reader->file, values[REPEAT], "repeat", 1, MAX_REPEAT, &repeat) &&
        launch_read_arguments(reader, values[ARGS], kernel, &scratch, &arguments);
    if (ok) {
        call.registers = (uint32_t)registers;
        call.stream = (uint32_t)stream;
        call.repeat = (uint32_t)repeat;
        call.arguments = arguments.items;
        call.argument_count = arguments.count;
        setup_call(setup, module, &call);
        ok = !setup->failed || fail_in(&reader->file, at);
    }
    free(arguments.items);
    arena_free(&scratch);
    return ok;
}

static bool read_launch(struct launch_reader *reader, node *at, const struct compiled *compiled)
{
    static const char *const keys[] = {"kernel", "grid",    "block",     "args",
                                       "shared", "cluster", "registers", "stream",
                                       "repeat", "device",  "name",      NULL};
    node *values[KEYS] = {0};
    if (!node_fields(&reader->file, at, "a launch", keys, values))
        return false;
    if (!values[KERNEL] || !values[GRID])
        return fail_node(&reader->file, at, "the launch needs a %s",
                         keys[values[KERNEL] ? GRID : KERNEL]);
    if (!reader->setup->modules.count)
        return fail_node(&reader->file, at, "the file needs a source, such as `source: saxpy.ptx`");
    device_list devices = {0};
    bool ok = launch_read_devices(reader, values[DEVICE], "device", &devices);
    for (size_t i = 0; ok && i < max_u64(devices.count, 1); i++) {
        reader->setup->device = devices.count ? devices.items[i] : 0;
        ok = add_launch(reader, at, values, compiled);
    }
    free(devices.items);
    return ok && launch_note_steps(reader, at, values[NAME]);
}

static bool read_top(struct launch_reader *reader, node *top, save_list *saves)
{
    enum { SOURCE, BUFFERS, LAUNCHES, KEY_TOTAL };
    static const char *const keys[] = {"source", "buffers", "launches", NULL};
    node *values[KEY_TOTAL] = {0};
    if (!node_fields(&reader->file, top, "a launch file", keys, values))
        return false;
    if (!values[SOURCE] && !values[LAUNCHES])
        return fail_node(&reader->file, top,
                         "the file needs a source, such as `source: saxpy.ptx`");
    const size_t count = node_length(values[LAUNCHES]);
    if (count < 1 || count > MAX_LAUNCHES)
        return fail_node(&reader->file, values[LAUNCHES] ? values[LAUNCHES] : top,
                         "the file needs 1 to %d launches, such as "
                         "`- {kernel: saxpy, grid: [4], block: [256], args: [x]}`",
                         MAX_LAUNCHES);
    struct compiled compiled = {0};
    uint32_t module = 0;
    bool ok = !values[SOURCE] || read_source(reader, values[SOURCE], &compiled, &module);
    reader->variables = reader->setup->plan->buffers.count;
    reader->setup->has_steps = true;
    ok = ok && launch_read_buffers(reader, values[BUFFERS], saves);
    for (size_t i = 0; ok && i < count; i++) {
        node *entry = node_item(&reader->file, values[LAUNCHES], i);
        entry_reader *read_transfer = launch_transfer_reader(reader, entry);
        ok = read_transfer ? read_transfer(reader, entry) : read_launch(reader, entry, &compiled);
    }
    compiled_free(&compiled);
    return ok && launch_finish_steps(reader);
}

bool launch_file_set_up(struct setup *setup, const char *path, save_list *saves)
{
    struct launch_reader reader = {.setup = setup, .err = setup->err};
    node *top = launch_load(&reader, path);
    setup->failed = !top || !read_top(&reader, top, saves);
    if (top)
        yaml_document_delete(&reader.file.document);
    table_free(&reader.modules);
    table_free(&reader.calls);
    table_free(&reader.meetings);
    table_free(&reader.types);
    communicators_free(&reader.communicators);
    free(reader.origins.items);
    return !setup->failed;
}
