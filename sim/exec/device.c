/* Takes a plan's launches from PTX text to code that can run, once for each kernel. */
#include <stdlib.h>

#include "exec/grid.h"
#include "ptx/lower/lower.h"
#include "ptx/polls.h"

struct compiled {
    struct device_code code;
    struct compiled *next;
    uint32_t module;
    const struct ptx_function *function;
    struct ptx_program *program;
    struct code whole, slice; /* each has no program until it is built */
    bool *needed;             /* NULL if it has no slice */
    uint8_t *steering;
};

struct parsed {
    struct ptx_module *module; /* NULL until it is needed */
};

struct device {
    const struct plan *plan;
    bool optimise;
    struct memory memory;
    struct compiled *compiled;
    ARRAY(struct parsed) modules;

    /* A program's buffers may be gone when a launch is timed, so any address will do. */
    struct buffer all_addresses;
    struct region everywhere;
    struct memory anywhere;
};

struct device *device_create(const struct plan *plan, bool optimise, struct error *err)
{
    struct device *device = calloc(1, sizeof *device);
    if (!device) {
        (void)fail_memory(err);
        return NULL;
    }
    device->plan = plan;
    device->optimise = optimise;
    device->all_addresses = (struct buffer){"(memory)", NUMBER_UINT8, .count = bit(56)};
    device->everywhere = (struct region){&device->all_addresses, .bytes = bit(56)};
    device->anywhere = (struct memory){.regions = {&device->everywhere, 1, 1}};
    if (memory_init(&device->memory, plan, err))
        return device;
    device_destroy(device);
    return NULL;
}

static void compiled_free(struct compiled *compiled)
{
    code_free(&compiled->whole);
    code_free(&compiled->slice);
    ptx_program_free(compiled->program);
    free(compiled->needed);
    free(compiled->steering);
    free(compiled);
}

void device_destroy(struct device *device)
{
    if (!device)
        return;
    for (struct compiled *next; device->compiled; device->compiled = next) {
        next = device->compiled->next;
        compiled_free(device->compiled);
    }
    for (size_t i = 0; i < device->modules.count; i++)
        ptx_module_free(device->modules.items[i].module);
    free(device->modules.items);
    memory_free(&device->memory);
    free(device);
}

struct memory *device_memory(struct device *device)
{
    return &device->memory;
}

const struct ptx_module *device_module(struct device *device, uint32_t module, struct error *err)
{
    while (device->modules.count <= module)
        if (!array_push(&device->modules, (struct parsed){NULL}) && !fail_memory(err))
            return NULL;
    const struct plan_module *source = &device->plan->modules.items[module];
    struct parsed *parsed = &device->modules.items[module];
    if (!parsed->module)
        parsed->module = ptx_parse(source->name, source->ptx, err);
    return parsed->module;
}

static const struct ptx_function *find_function(struct device *device, uint32_t number,
                                                const char *kernel, struct error *err)
{
    const struct plan_module *source = &device->plan->modules.items[number];
    const struct ptx_module *module = device_module(device, number, err);
    if (!module)
        return NULL;
    if (module->variables.count == source->variable_count)
        return ptx_find_kernel(module, kernel, err);
    (void)fail(err, "%s has %zu variables, but the trace places others", source->name,
               module->variables.count);
    return NULL;
}

static bool build(struct device *device, struct compiled *compiled, struct error *err)
{
    compiled->program = ptx_link(device->modules.items[compiled->module].module, compiled->function,
                                 device->plan->modules.items[compiled->module].addresses, err);
    struct ptx_program *program = compiled->program;
    if (!program || !ptx_mark_polls(program, err) || !ptx_lower(program, device->optimise, err))
        return false;
    if (program->ops.count > MAX_OPS)
        return fail(err, "kernel %s has over %d instructions",
                    kernel_short_name(compiled->function->name).text, MAX_OPS);
    compiled->needed = calloc(program->routines.items->register_bits.count + 1, sizeof(bool));
    compiled->steering = calloc(compiled->function->param_bytes + 1, 1);
    if (!compiled->needed || !compiled->steering)
        return fail_memory(err);
    compiled->code =
        (struct device_code){program, slice_find(program, compiled->needed), compiled->steering};
    if (compiled->code.runs_on_demand) {
        slice_find_parameters(program, compiled->needed, compiled->steering);
        return code_build(&compiled->slice, program, compiled->needed, err);
    }
    free(compiled->needed);
    compiled->needed = NULL;
    return true;
}

static struct compiled *find_compiled(const struct device *device, uint32_t module,
                                      const char *name)
{
    struct compiled *compiled = device->compiled;
    while (compiled && (compiled->module != module || strcmp(compiled->function->name, name) != 0))
        compiled = compiled->next;
    return compiled;
}

static struct compiled *compile(struct device *device, uint32_t module, const char *kernel,
                                struct error *err)
{
    /* A plain name has to be looked up among all the module's, which is slower. */
    struct compiled *compiled = find_compiled(device, module, kernel);
    const struct ptx_function *function =
        compiled ? NULL : find_function(device, module, kernel, err);
    if (!function || (compiled = find_compiled(device, module, function->name)))
        return compiled;
    compiled = calloc(1, sizeof *compiled);
    if (!compiled) {
        (void)fail_memory(err);
        return NULL;
    }
    *compiled = (struct compiled){.next = device->compiled, .module = module, .function = function};
    if (build(device, compiled, err))
        return device->compiled = compiled;
    compiled_free(compiled);
    return NULL;
}

const struct device_code *device_compile(struct device *device, uint32_t module, const char *kernel,
                                         struct error *err)
{
    const struct compiled *compiled = compile(device, module, kernel, err);
    return compiled ? &compiled->code : NULL;
}

static struct grid grid_of(struct device *device, const struct plan_launch *launch,
                           const struct ptx_program *program, uint64_t instruction_limit)
{
    struct grid grid = {.launch = launch->launch,
                        .parameters = launch->parameters,
                        .parameter_bytes = launch->parameter_bytes,
                        .memory = &device->memory,
                        .instruction_limit = instruction_limit};
    grid.launch.shared_bytes += program->shared_bytes;
    if (!grid.launch.registers)
        grid.launch.registers = (uint32_t)min_u64(program->registers, MAX_REGISTERS);
    return grid;
}

struct kernel *device_kernel(struct device *device, size_t index, uint64_t instruction_limit,
                             struct error *err)
{
    const struct plan_launch *launch = &device->plan->launches.items[index];
    const struct compiled *compiled = compile(device, launch->module, launch->kernel, err);
    if (!compiled)
        return NULL;
    const struct ptx_program *program = compiled->program;
    const char *source = device->plan->modules.items[launch->module].source;
    struct grid grid = grid_of(device, launch, program, instruction_limit);
    grid.code = &compiled->slice;
    grid.memory = device->plan->is_live ? &device->anywhere : grid.memory;
    struct kernel *kernel = malloc(sizeof *kernel);
    if (kernel) {
        *kernel =
            (struct kernel){.name = strdup(compiled->function->name),
                            .source_name = strdup(ptx_source_file(program)),
                            .source_text = strdup(compiled->function->source_file ? source : ""),
                            .work = launch->work,
                            .launch = grid.launch,
                            .ops = calloc(program->ops.count + 1, sizeof *kernel->ops),
                            .op_count = (uint32_t)program->ops.count,
                            .block_count = volume(grid.launch.grid),
                            .blocks = compiled->needed ? on_demand_create(&grid) : NULL};
    }
    if (kernel && kernel->name && kernel->source_name && kernel->source_text && kernel->ops &&
        (kernel->blocks || !compiled->needed)) {
        memcpy(kernel->ops, program->ops.items, program->ops.count * sizeof *kernel->ops);
        return kernel;
    }
    kernel_free(kernel);
    (void)fail_memory(err);
    return NULL;
}

bool device_execute(struct device *device, size_t index, const struct exec_options *options,
                    struct exec_outcome *outcome, struct error *err)
{
    const struct plan_launch *launch = &device->plan->launches.items[index];
    struct compiled *compiled = compile(device, launch->module, launch->kernel, err);
    if (!compiled)
        return false;
    if (!compiled->whole.program && !code_build(&compiled->whole, compiled->program, NULL, err)) {
        code_free(&compiled->whole);
        compiled->whole = (struct code){0};
        return false;
    }
    struct grid grid = grid_of(device, launch, compiled->program, options->instruction_limit);
    compiled->whole.watches = !compiled->needed;
    grid.code = &compiled->whole;
    grid.arithmetic = options->arithmetic;
    return grid_execute(&grid, options, outcome, err);
}
