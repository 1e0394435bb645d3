/* Takes a plan's launches from PTX text to code that can run, once for each kernel. */
#include <stdlib.h>

#include "exec/grid.h"
#include "ptx/lower/lower.h"
#include "ptx/polls.h"

struct compiled {
    struct compiled *next;
    const struct ptx_function *function;
    struct ptx_program *program;
    struct code whole, slice; /* each has no program until it is built */
    bool *needed;             /* NULL if it has no slice */
};

struct device {
    const struct plan *plan;
    bool optimise;
    struct memory memory;
    struct compiled *compiled;
    struct ptx_module *modules[];
};

struct device *device_create(const struct plan *plan, bool optimise, struct error *err)
{
    struct device *device =
        calloc(1, sizeof *device + plan->modules.count * sizeof(struct ptx_module *));
    if (!device) {
        (void)fail_memory(err);
        return NULL;
    }
    device->plan = plan;
    device->optimise = optimise;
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
    for (size_t i = 0; i < device->plan->modules.count; i++)
        ptx_module_free(device->modules[i]);
    memory_free(&device->memory);
    free(device);
}

struct memory *device_memory(struct device *device)
{
    return &device->memory;
}

static const struct ptx_function *find_function(struct device *device,
                                                const struct plan_launch *launch, struct error *err)
{
    const struct plan_module *source = &device->plan->modules.items[launch->module];
    struct ptx_module **module = &device->modules[launch->module];
    if (!*module && !(*module = ptx_parse(source->name, source->ptx, err)))
        return NULL;
    if ((*module)->variables.count == source->variable_count)
        return ptx_find_kernel(*module, launch->kernel, err);
    (void)fail(err, "%s has %zu variables, but the trace places others", source->name,
               (*module)->variables.count);
    return NULL;
}

static bool build(struct device *device, const struct plan_launch *launch,
                  struct compiled *compiled, struct error *err)
{
    compiled->program = ptx_link(device->modules[launch->module], compiled->function,
                                 device->plan->modules.items[launch->module].addresses, err);
    struct ptx_program *program = compiled->program;
    if (!program || !ptx_mark_polls(program, err) || !ptx_lower(program, device->optimise, err))
        return false;
    if (program->ops.count > MAX_OPS)
        return fail(err, "kernel %s has over %d instructions",
                    kernel_short_name(launch->kernel).text, MAX_OPS);
    compiled->needed = calloc(program->routines.items->register_bits.count + 1, sizeof(bool));
    if (!compiled->needed)
        return fail_memory(err);
    if (slice_find(program, compiled->needed))
        return code_build(&compiled->slice, program, compiled->needed, err);
    free(compiled->needed);
    compiled->needed = NULL;
    return true;
}

static struct compiled *compile(struct device *device, const struct plan_launch *launch,
                                struct error *err)
{
    const struct ptx_function *function = find_function(device, launch, err);
    struct compiled *compiled = device->compiled;
    while (compiled && compiled->function != function)
        compiled = compiled->next;
    if (!function || compiled)
        return compiled;
    compiled = calloc(1, sizeof *compiled);
    if (!compiled) {
        (void)fail_memory(err);
        return NULL;
    }
    *compiled = (struct compiled){.next = device->compiled, .function = function};
    if (build(device, launch, compiled, err))
        return device->compiled = compiled;
    compiled_free(compiled);
    return NULL;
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
    const struct compiled *compiled = compile(device, launch, err);
    if (!compiled)
        return NULL;
    const struct ptx_program *program = compiled->program;
    const char *source = device->plan->modules.items[launch->module].source;
    struct grid grid = grid_of(device, launch, program, instruction_limit);
    grid.code = &compiled->slice;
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
    struct compiled *compiled = compile(device, launch, err);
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
