#include "workload/setup.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/units.h"
#include "kernel/command.h"

enum { MAX_DATA_BYTES = 1 << 30 };

void setup_free(struct setup *setup)
{
    for (size_t i = 0; i < setup->modules.count; i++)
        ptx_module_free(setup->modules.items[i]);
    free(setup->modules.items);
}

static bool succeeded(struct setup *setup, bool had_memory)
{
    setup->failed = setup->failed || (!had_memory && !fail_memory(setup->err));
    return !setup->failed;
}

static void *keep(struct setup *setup, const void *data, size_t size)
{
    struct arena *arena = &setup->plan->arena;
    void *copy = data ? arena_copy(arena, data, size) : arena_take(arena, size);
    return succeeded(setup, copy != NULL) ? copy : NULL;
}

static const char *keep_text(struct setup *setup, const char *text)
{
    return keep(setup, text, strlen(text) + 1);
}

uint64_t seed_of_name(const char *name)
{
    uint64_t seed = 0;
    for (; *name; name++)
        seed = hash_u64(seed + (unsigned char)*name);
    return seed;
}

uint64_t setup_buffer(struct setup *setup, const char *name, enum number_type type, uint64_t count,
                      struct fill fill)
{
    struct plan *plan = setup->plan;
    if (count > MAX_BUFFER_BYTES / number_formats[type].bits * 8)
        setup_fail(setup, "buffer %s would be over the limit of %s", name,
                   quantity_rounded((double)MAX_BUFFER_BYTES, DIM_BYTES).text);
    if (plan->buffers.count == MAX_BUFFERS)
        setup_fail(setup, "there can be at most %d buffers and variables", MAX_BUFFERS);
    struct buffer buffer = {.type = type, .count = count, .fill = fill, .device = setup->device};
    buffer.address =
        max_u64(plan_next_address(plan), max_u64(setup->first_address, FIRST_BUFFER_ADDRESS));
    snprintf(buffer.name, sizeof buffer.name, "%s", name);
    if (setup->tags_buffers)
        snprintf(buffer.name, sizeof buffer.name, "%.*s@%u", TAGGED_NAME, name,
                 setup->device % MAX_DEVICES);
    if (fill.kind == FILL_RANDOM && !fill.seed)
        buffer.fill.seed = seed_of_name(setup->tags_buffers ? buffer.name : name);
    return !setup->failed && succeeded(setup, array_push(&plan->buffers, buffer)) ? buffer.address
                                                                                  : 0;
}

void *setup_data(struct setup *setup, const char *name, enum number_type type, uint64_t count,
                 uint64_t *address)
{
    if (count > UINT64_C(8) * MAX_DATA_BYTES / number_formats[type].bits)
        setup_fail(setup, "buffer %s would hold over %s of given values", name,
                   quantity_rounded(MAX_DATA_BYTES, DIM_BYTES).text);
    uint8_t *data = setup->failed ? NULL : keep(setup, NULL, numbers_bytes(type, count));
    *address = setup_buffer(setup, name, type, count, (struct fill){.kind = FILL_DATA});
    if (setup->failed)
        return NULL;
    return setup->plan->buffers.items[setup->plan->buffers.count - 1].data = data;
}

static void place_variables(struct setup *setup, const struct ptx_module *module,
                            uint64_t *addresses)
{
    size_t buffer = setup->plan->buffers.count;
    for (size_t i = 0; i < module->variables.count; i++) {
        const struct ptx_variable *variable = &module->variables.items[i];
        if (variable->space != IN_SHARED && variable->initial.count)
            setup_data(setup, variable->name, NUMBER_UINT8, variable->bytes, &addresses[i]);
        else if (variable->space != IN_SHARED)
            addresses[i] = setup_buffer(setup, variable->name, NUMBER_UINT8, variable->bytes,
                                        CONSTANT_FILL(0));
    }
    for (size_t i = 0; !setup->failed && i < module->variables.count; i++)
        if (module->variables.items[i].space != IN_SHARED)
            ptx_initialise(module, &module->variables.items[i], addresses,
                           setup->plan->buffers.items[buffer++].data);
}

uint32_t setup_module(struct setup *setup, const char *name, const char *ptx, const char *source)
{
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
    if (setup->failed || !succeeded(setup, array_reserve(&setup->modules, 1)))
        return 0;
    struct ptx_module *module = ptx_parse(name, ptx, setup->err);
    setup->failed = !module;
    if (!module)
        return 0;
    setup->modules.items[setup->modules.count++] = module;
    uint64_t *addresses = keep(setup, NULL, module->variables.count * sizeof *addresses);
    if (addresses)
        place_variables(setup, module, addresses);
    struct plan_module kept = {keep_text(setup, name), keep_text(setup, ptx),
                               keep_text(setup, source), addresses, module->variables.count};
    succeeded(setup, array_push(&setup->plan->modules, kept));
    return (uint32_t)setup->modules.count - 1;
}

static bool pack_number(const struct ptx_parameter *parameter, const struct argument *argument,
                        uint8_t *place, struct error *err)
{
    const struct ptx_type_info *type = &ptx_types[parameter->type];
    const unsigned bits = parameter->bytes * 8;
    const bool is_real = argument->kind == ARGUMENT_REAL;
    uint64_t value = (uint64_t)argument->integer;
    /* Untyped bits take the kind of number that they are given. */
    bool untyped = type->name[0] == 'b' && !type->is_float && !parameter->is_array;
    if (type->is_float || (is_real && untyped && bits >= 16)) {
        enum number_type format = bits == 64 ? NUMBER_FP64 : bits == 32 ? NUMBER_FP32 : NUMBER_FP16;
        value = number_encode(type->is_float ? type->format : format,
                              is_real ? argument->real : (double)argument->integer, ROUND_NEAREST);
    } else if (bits > 64) {
        return fail(err, "it is a structure of %u bytes, not a number", parameter->bytes);
    } else if (is_real) {
        if (argument->real != floor(argument->real) || fabs(argument->real) > 0x1p53)
            return fail(err, "it is an integer, but %g was given", argument->real);
        value = (uint64_t)(int64_t)argument->real;
    }
    if (!type->is_float && bits < 64 && value > low_bits(bits) && ~value > low_bits(bits) / 2)
        return fail(err, "it has %u bits, which cannot hold %s", bits,
                    value >= FIRST_BUFFER_ADDRESS && value < bit(48) ? "a buffer's address"
                                                                     : "the number given");
    memcpy(place, &value, min_u64(parameter->bytes, sizeof value));
    return true;
}

static bool pack_arguments(const struct ptx_function *kernel, const struct call *call,
                           uint8_t *parameters, struct error *err)
{
    if (call->argument_count != kernel->parameters.count) {
        error_set(err, ST_BAD_INPUT, "it takes %zu arguments, but %zu %s given",
                  kernel->parameters.count, call->argument_count,
                  call->argument_count == 1 ? "is" : "are");
        for (size_t i = 0; i < kernel->parameters.count; i++) {
            const struct ptx_parameter *parameter = &kernel->parameters.items[i];
            error_append(err, "%s%s", i ? ", " : "; their types are ",
                         ptx_types[parameter->type].name);
            if (parameter->is_array)
                error_append(err, "[%u]", parameter->bytes);
        }
        return false;
    }
    for (size_t i = 0; i < call->argument_count; i++) {
        const struct ptx_parameter *parameter = &kernel->parameters.items[i];
        const struct argument *argument = &call->arguments[i];
        uint8_t *place = parameters + parameter->place.constant;
        if (argument->kind == ARGUMENT_BYTES && argument->size == parameter->bytes)
            memcpy(place, argument->bytes, argument->size);
        else if (argument->kind == ARGUMENT_BYTES)
            return fail(err, "argument %zu: it has %u bytes, but %zu were given", i + 1,
                        parameter->bytes, argument->size);
        else if (!pack_number(parameter, argument, place, err))
            return fail_at(err, "argument %zu", i + 1);
    }
    return true;
}

/* A directive in the PTX is the default, and also the only shape allowed. */
static bool take_shape(const char *what, const uint64_t given[3], const uint32_t required[3],
                       uint32_t shape[3], struct error *err)
{
    const bool absent = !(given[0] | given[1] | given[2]);
    for (unsigned i = 0; i < 3; i++)
        shape[i] = (uint32_t)min_u64(max_u64(absent ? required[i] : given[i], 1), UINT32_MAX);
    return !required[0] || memcmp(shape, required, 3 * sizeof *shape) == 0 ||
           fail(err, "the %s is (%s), but the PTX requires (%s)", what, shape_text(shape).text,
                shape_text(required).text);
}

static bool take_launch(const struct ptx_function *kernel, const struct call *call,
                        struct launch *launch, struct error *err)
{
    enum { MAX_DYNAMIC_BYTES = 1 << 22 };
    static const uint32_t any[3] = {0};
    launch->registers = call->registers;
    launch->shared_bytes = (uint32_t)call->shared;
    if (!take_shape("grid", call->grid, any, launch->grid, err) ||
        !take_shape("block", call->block, kernel->reqntid, launch->block, err) ||
        !take_shape("cluster", call->cluster, kernel->reqnctapercluster, launch->cluster, err) ||
        !launch_check(launch, err))
        return false;
    for (unsigned i = 0; i < 3; i++)
        if (launch->grid[i] % launch->cluster[i])
            return fail(err, "the grid (%s) is not a multiple of the cluster (%s)",
                        shape_text(launch->grid).text, shape_text(launch->cluster).text);
    if (kernel->maxntid[0] && volume(launch->block) > volume(kernel->maxntid))
        return fail(err, "the block has %" PRIu64 " threads, but the PTX allows at most %" PRIu64,
                    volume(launch->block), volume(kernel->maxntid));
    if (call->stream >= MAX_STREAMS || call->repeat > MAX_REPEAT)
        return fail(err, "a stream is under %d, and a launch repeats at most %d times", MAX_STREAMS,
                    MAX_REPEAT);
    return call->shared <= MAX_DYNAMIC_BYTES ||
           fail(err, "%" PRIu64 " bytes of shared memory is more than any GPU has", call->shared);
}

void setup_call(struct setup *setup, uint32_t module, const struct call *call)
{
    if (setup->failed)
        return;
    const struct ptx_function *kernel =
        ptx_find_kernel(setup->modules.items[module], call->kernel, setup->err);
    setup->failed = !kernel;
    uint8_t *parameters = kernel ? keep(setup, NULL, kernel->param_bytes) : NULL;
    if (!parameters)
        return;
    struct plan_launch launch = {.module = module,
                                 .kernel = keep_text(setup, kernel->name),
                                 .parameters = parameters,
                                 .parameter_bytes = kernel->param_bytes,
                                 .stream = call->stream,
                                 .repeat = call->repeat ? call->repeat : 1,
                                 .is_final = call->repeat <= 1};
    if (!pack_arguments(kernel, call, parameters, setup->err) ||
        !take_launch(kernel, call, &launch.launch, setup->err)) {
        error_locate(setup->err, "kernel %s", kernel_short_name(kernel->name).text);
        setup->failed = true;
        return;
    }
    struct plan *plan = setup->plan;
    if (plan->launches.count)
        plan->launches.items[plan->launches.count - 1].is_final = false;
    if (setup->has_steps)
        setup_step(setup, (struct plan_step){.command = {.kind = COMMAND_KERNEL,
                                                         .stream = call->stream,
                                                         .target = plan->launches.count}});
    launch.is_final &= !setup->has_steps;
    succeeded(setup, array_push(&plan->launches, launch));
}

void setup_step(struct setup *setup, struct plan_step step)
{
    step.command.device = setup->device;
    if (setup->device >= MAX_DEVICES || setup->plan->steps.count == MAX_DEVICES)
        setup_fail(setup, "there can be at most %d devices, and as many commands", MAX_DEVICES);
    if (!setup->failed)
        succeeded(setup, array_push(&setup->plan->steps, step));
}

void setup_tensor_map(struct setup *setup, struct tensor_map *map)
{
    map->magic = TENSOR_MAP_MAGIC;
    setup->failed = setup->failed || !tensor_map_check(map, setup->err);
}

void setup_work(struct setup *setup, double bytes, double flops, double operations)
{
    /* It is credited to the first launch that has none yet. Later ones only finish the job. */
    struct work work = {bytes, flops, operations, true};
    for (size_t i = 0; i < setup->plan->launches.count; i++) {
        struct plan_launch *launch = &setup->plan->launches.items[i];
        if (!launch->work.is_known) {
            launch->work = work;
            work = (struct work){.is_known = true};
        }
    }
}

void setup_check(struct setup *setup, const char *reference, const struct plan_number *numbers,
                 size_t count)
{
    struct plan_number *kept = keep(setup, numbers, count * sizeof *numbers);
    for (size_t i = 0; kept && i < count; i++)
        kept[i].name = keep_text(setup, numbers[i].name);
    struct plan_check check = {keep_text(setup, reference), kept, count};
    succeeded(setup, array_push(&setup->plan->checks, check));
}
