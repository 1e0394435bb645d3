/* Modules, their variables on each device, and what is known of their kernels. */
#include <stdlib.h>

#include "base/hash.h"
#include "live/state.h"
#include "ptx/program.h"

bool live_add_module(struct live *live, const char *name, const char *ptx, uint32_t *module,
                     struct error *err)
{
    const size_t bytes = live->options.devices * sizeof(uint32_t);
    const struct module added = {arena_text(&live->arena, name, strlen(name)),
                                 arena_text(&live->arena, ptx, strlen(ptx)),
                                 arena_take(&live->arena, bytes), .parsed = NO_INSTANCE};
    *module = (uint32_t)live->modules.count;
    if (!added.name || !added.ptx || !added.instances || !array_push(&live->modules, added))
        return fail_memory(err);
    for (unsigned device = 0; device < live->options.devices; device++)
        added.instances[device] = NO_INSTANCE;
    return true;
}

/* Adds an instance to the plan, with no addresses yet. */
static bool add_instance(struct live *live, struct module *module, struct error *err)
{
    struct plan *plan = live->plan;
    const struct plan_module added = {module->name, module->ptx, .source = ""};
    if (!array_push(&plan->modules, added))
        return fail_memory(err);
    const uint32_t number = (uint32_t)plan->modules.count - 1;
    const struct ptx_module *ptx = device_module(live->device, number, err);
    if (!ptx) {
        plan->modules.count--;
        return false;
    }
    const size_t bytes = (ptx->variables.count + 1) * sizeof(uint64_t);
    uint64_t *addresses = arena_take(&live->arena, bytes);
    if (!addresses || (!module->placed && !(module->placed = arena_take(&live->arena, bytes))))
        return fail_memory(err);
    plan->modules.items[number].addresses = addresses;
    plan->modules.items[number].variable_count = ptx->variables.count;
    module->parsed = number;
    module->is_parsed_unused = true;
    return true;
}

static const struct ptx_module *parse(struct live *live, uint32_t number, struct error *err)
{
    if (number >= live->modules.count && !fail(err, "there is no module %u", number))
        return NULL;
    struct module *module = &live->modules.items[number];
    return module->parsed != NO_INSTANCE || add_instance(live, module, err)
               ? device_module(live->device, module->parsed, err)
               : NULL;
}

static bool holds_addresses(const struct ptx_variable *variable)
{
    for (size_t i = 0; i < variable->initial.count; i++)
        if (variable->initial.items[i].kind == VALUE_VARIABLE)
            return true;
    return false;
}

/* One that was placed has its value already, unless that had to wait for the others' addresses. */
static void initialise(struct live *live, const struct module *module, uint32_t instance,
                       bool is_first)
{
    struct error never;
    const struct ptx_module *ptx = device_module(live->device, instance, &never);
    const uint64_t *addresses = live->plan->modules.items[instance].addresses;
    for (size_t i = 0; i < ptx->variables.count; i++) {
        const struct ptx_variable *variable = &ptx->variables.items[i];
        uint8_t *bytes = live_bytes(live, addresses[i], variable->bytes);
        if (bytes && (!module->placed[i] || (is_first && holds_addresses(variable))))
            ptx_initialise(ptx, variable, addresses, bytes);
    }
}

static bool is_in_use(const struct live *live, const struct module *module)
{
    for (unsigned device = 0; device < live->options.devices; device++)
        if (module->instances[device] != NO_INSTANCE)
            return true;
    return false;
}

bool live_instance(struct live *live, uint32_t number, uint32_t device, uint32_t *instance,
                   struct error *err)
{
    const struct ptx_module *ptx = parse(live, number, err);
    if (!ptx || !live_check_stream(live, (struct live_stream){device, 0}, err))
        return false;
    struct module *module = &live->modules.items[number];
    if ((*instance = module->instances[device]) != NO_INSTANCE)
        return true;
    bool has_own = false;
    for (size_t i = 0; i < ptx->variables.count; i++)
        has_own |= ptx->variables.items[i].space != IN_SHARED && !module->placed[i];
    const bool is_first = !is_in_use(live, module);
    if (has_own && !module->is_parsed_unused && !add_instance(live, module, err))
        return false;
    uint64_t *addresses = (uint64_t *)live->plan->modules.items[module->parsed].addresses;
    for (size_t i = 0; i < ptx->variables.count; i++) {
        const struct ptx_variable *variable = &ptx->variables.items[i];
        addresses[i] = addresses[i] ? addresses[i] : module->placed[i];
        if (variable->space != IN_SHARED && !addresses[i] &&
            !live_allocate_variable(live, device, variable->name, variable->bytes, &addresses[i],
                                    err))
            return false;
    }
    initialise(live, module, module->parsed, is_first);
    module->is_parsed_unused = false;
    *instance = module->instances[device] = module->parsed;
    return true;
}

static bool find_variable(const struct ptx_module *ptx, const char *name, size_t *index,
                          struct error *err)
{
    for (*index = 0; *index < ptx->variables.count; ++*index)
        if (ptx->variables.items[*index].space != IN_SHARED &&
            strcmp(ptx->variables.items[*index].name, name) == 0)
            return true;
    return fail(err, "%s has no variable called '%.200s'", ptx->name, name);
}

bool live_variable(struct live *live, uint32_t module, uint32_t device, const char *name,
                   struct live_allocation *found, struct error *err)
{
    const struct ptx_module *ptx = parse(live, module, err);
    size_t index;
    uint32_t instance;
    if (!ptx || !find_variable(ptx, name, &index, err) ||
        !live_instance(live, module, device, &instance, err))
        return false;
    *found = (struct live_allocation){live->plan->modules.items[instance].addresses[index],
                                      ptx->variables.items[index].bytes, device,
                                      live->modules.items[module].placed[index] != 0, true};
    return true;
}

bool live_place_variable(struct live *live, uint32_t number, const char *name, uint64_t address,
                         struct error *err)
{
    const struct ptx_module *ptx = parse(live, number, err);
    size_t index;
    if (!ptx || !find_variable(ptx, name, &index, err))
        return false;
    const struct module *module = &live->modules.items[number];
    const struct ptx_variable *variable = &ptx->variables.items[index];
    uint8_t *bytes = live_bytes(live, address, variable->bytes);
    if (!bytes || is_in_use(live, module))
        return fail(err, "variable %.200s cannot be placed: %s", name,
                    bytes ? "its module is in use" : "no allocation holds it there");
    module->placed[index] = address;
    memset(bytes, 0, variable->bytes);
    ptx_initialise(ptx, variable, module->placed, bytes);
    return true;
}

void live_reset_module(struct live *live, uint32_t module, uint32_t device)
{
    const uint32_t instance = live->modules.items[module].instances[device];
    if (instance == NO_INSTANCE)
        return;
    const struct plan_module *own = &live->plan->modules.items[instance];
    struct live_allocation found;
    for (size_t i = 0; i < own->variable_count; i++)
        if (live_find(live, own->addresses[i], &found) && found.is_variable)
            memset(live_bytes(live, found.address, found.bytes), 0, found.bytes);
    initialise(live, &live->modules.items[module], instance, false);
}

static bool reads_special(const struct ptx_program *program, enum ptx_special special)
{
    for (size_t r = 0; r < program->routines.count; r++) {
        const struct ptx_function *routine = &program->routines.items[r];
        for (size_t i = 0; i < routine->code.count; i++) {
            const struct ptx_instruction *in = &routine->code.items[i];
            for (unsigned v = 0; v < ptx_value_count(in); v++)
                if (in->values[v].kind == VALUE_SPECIAL && in->values[v].number == special)
                    return true;
        }
    }
    return false;
}

static bool describe(struct live *live, const struct ptx_program *program,
                     struct live_kernel *kernel)
{
    const struct ptx_function *function = program->routines.items;
    const struct ptx_module *ptx = program->module;
    struct live_parameter *parameters =
        arena_take(&live->arena, (function->parameters.count + 1) * sizeof *parameters);
    for (size_t i = 0; parameters && i < function->parameters.count; i++)
        parameters[i] =
            (struct live_parameter){(uint32_t)function->parameters.items[i].place.constant,
                                    function->parameters.items[i].bytes};
    const uint32_t *bounds = function->reqntid[0] ? function->reqntid : function->maxntid;
    *kernel =
        (struct live_kernel){.name = function->name,
                             .target = ptx->target,
                             .parameters = parameters,
                             .parameter_count = (uint32_t)function->parameters.count,
                             .parameter_bytes = function->param_bytes,
                             .registers = (uint32_t)min_u64(program->registers, MAX_REGISTERS),
                             .shared_bytes = program->shared_bytes,
                             .local_bytes = function->frame_bytes,
                             .max_threads = (uint32_t)min_u64(
                                 bounds[0] ? volume(bounds) : UINT32_MAX, MAX_BLOCK_THREADS)};
    kernel->reads_clock =
        reads_special(program, SPECIAL_CLOCK) || reads_special(program, SPECIAL_CLOCK64);
    kernel->has_grid_barrier = reads_special(program, SPECIAL_ENVREG1); /* which says where it is */
    memcpy(kernel->block, function->reqntid, sizeof kernel->block);
    memcpy(kernel->cluster, function->reqnctapercluster, sizeof kernel->cluster);
    for (size_t i = 0; i < ptx->variables.count; i++)
        if (ptx->variables.items[i].space == IN_CONST)
            kernel->constant_bytes += (uint32_t)ptx->variables.items[i].bytes;
    return parameters != NULL;
}

/* Any device's instance will do, so one that exists is preferred. */
static uint32_t some_device(const struct live *live, uint32_t module)
{
    for (uint32_t device = 0; module < live->modules.count && device < live->options.devices;
         device++)
        if (live->modules.items[module].instances[device] != NO_INSTANCE)
            return device;
    return 0;
}

const struct live_kernel *live_kernel(struct live *live, uint32_t module, const char *name,
                                      struct error *err)
{
    const uint64_t key = hash_bytes(hash_u64(module), name, strlen(name));
    const uint64_t known = table_get(&live->kernel_places, key);
    if (known)
        return &live->named.items[known - 1].kernel->shown;
    uint32_t instance;
    const struct device_code *code =
        live_instance(live, module, some_device(live, module), &instance, err)
            ? device_compile(live->device, instance, name, err)
            : NULL;
    if (!code)
        return NULL;
    const struct named_kernel named = {arena_take(&live->arena, sizeof *named.kernel)};
    uint64_t *place = named.kernel && describe(live, code->program, &named.kernel->shown) &&
                              array_push(&live->named, named)
                          ? table_put(&live->kernel_places, key)
                          : NULL;
    if (!place && !fail_memory(err))
        return NULL;
    *place = live->named.count;
    named.kernel->shown.module = module;
    return &named.kernel->shown;
}
