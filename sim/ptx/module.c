#include "ptx/module.h"

#include <stdlib.h>

#include "kernel/kernel.h"

void ptx_function_free(struct ptx_function *function)
{
    free(function->code.items);
    free(function->register_bits.items);
    free(function->parameters.items);
    *function = (struct ptx_function){0};
}

void ptx_module_free(struct ptx_module *module)
{
    if (!module)
        return;
    for (size_t i = 0; i < module->functions.count; i++)
        ptx_function_free(&module->functions.items[i]);
    for (size_t i = 0; i < module->variables.count; i++)
        free(module->variables.items[i].initial.items);
    free(module->functions.items);
    free(module->variables.items);
    arena_free(&module->arena);
    free(module);
}

static bool is_launchable(const struct ptx_function *function)
{
    return function->is_kernel && function->code.count;
}

const struct ptx_function *ptx_find_kernel(const struct ptx_module *module, const char *name,
                                           struct error *err)
{
    const struct ptx_function *functions = module->functions.items, *found = NULL;
    unsigned matches = 0, listed = 0;
    for (size_t i = 0; i < module->functions.count; i++) {
        if (is_launchable(&functions[i]) && strcmp(functions[i].name, name) == 0)
            return &functions[i];
        if (is_launchable(&functions[i]) && kernel_has_plain_name(functions[i].name, name)) {
            found = &functions[i];
            matches++;
        }
    }
    if (matches == 1)
        return found;
    error_set(err, ST_BAD_INPUT, "%s has %s called '%.200s'", module->name,
              matches ? "several kernels" : "no kernel", name);
    for (size_t i = 0; i < module->functions.count; i++) {
        const char *own = functions[i].name;
        if (is_launchable(&functions[i]) && (!matches || kernel_has_plain_name(own, name)))
            error_append(err, "%s %s", listed++ ? "," : "; choose from",
                         matches ? own : kernel_short_name(own).text);
    }
    return NULL;
}

void ptx_initialise(const struct ptx_module *module, const struct ptx_variable *variable,
                    const uint64_t *addresses, uint8_t *memory)
{
    const size_t width = divide_up(ptx_types[variable->type].bits, 8);
    for (size_t i = 0; i < variable->initial.count; i++) {
        const struct ptx_value *value = &variable->initial.items[i];
        uint64_t bits = value->constant;
        if (value->kind == VALUE_VARIABLE)
            bits += addresses[value->number];
        else if (value->kind == VALUE_FUNCTION)
            bits += module->functions.items[value->number].address;
        bits >>= 8 * value->byte;
        memcpy(memory + i * width, &bits, min_u64(width, sizeof bits));
    }
}
