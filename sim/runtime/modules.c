/* The program's fat binaries, and the kernels and variables in them. Each is read on first use. */
#include <stdlib.h>

#include "runtime/advice.h"
#include "runtime/call.h"
#include "runtime/fat_binary.h"
#include "runtime/linker.h"

/* What nvcc registers. */
struct wrapper {
    uint32_t magic, version;
    uint64_t data;
    uint64_t parts; /* if it is linked: the address of its source files' fat binaries, then 0 */
};

enum { WRAPPER_MAGIC = 0x466243b1, WRAPPER_LINKED = 2 };

/* The binary at an address may change, as a library is closed and another opened. */
static struct binary *binary_at(struct process *process, uint64_t wrapper)
{
    const uint64_t number = table_get(&process->binary_at, wrapper);
    if (number && process->binaries.items[number - 1].wrapper)
        return &process->binaries.items[number - 1];
    uint64_t *place =
        array_reserve(&process->binaries, 1) ? table_put(&process->binary_at, wrapper) : NULL;
    if (!place)
        return NULL;
    process->binaries.items[process->binaries.count++] = (struct binary){.wrapper = wrapper};
    *place = process->binaries.count;
    return &process->binaries.items[*place - 1];
}

static enum cuda_error add_symbol(struct cuda_call *call, struct symbol symbol)
{
    struct process *process = call->process;
    const struct binary *binary = binary_at(process, call->words[0]);
    uint64_t *place = binary && array_reserve(&process->symbols, 1)
                          ? table_put(&process->symbol_at, call->words[1])
                          : NULL;
    if (!place)
        return call_checked(call, fail_memory(call->err));
    symbol.binary = (size_t)(binary - process->binaries.items);
    symbol.stand_in = call->words[1];
    symbol.name_address = call->words[2];
    process->symbols.items[process->symbols.count++] = symbol;
    *place = process->symbols.count;
    return cudaSuccess;
}

enum cuda_error register_function(struct cuda_call *call)
{
    return add_symbol(call, (struct symbol){.kind = SYMBOL_KERNEL});
}

enum cuda_error register_variable(struct cuda_call *call)
{
    return add_symbol(call,
                      (struct symbol){.kind = call->words[4] ? SYMBOL_MANAGED : SYMBOL_VARIABLE,
                                      .bytes = call->words[3]});
}

enum cuda_error unregister_binary(struct cuda_call *call)
{
    struct binary *binary = binary_at(call->process, call->words[0]);
    if (binary)
        binary->wrapper = 0;
    return cudaSuccess;
}

static bool read_ptx(struct cuda_call *call, uint64_t address, char **ptx)
{
    uint8_t header[FAT_HEADER_BYTES];
    const uint64_t size =
        host_read(call->host, address, header, sizeof header) ? fat_binary_size(header) : 0;
    uint8_t *data = malloc(size + 1);
    if (!data)
        return fail_memory(call->err);
    const bool ok = fat_binary_ptx(data, host_read(call->host, address, data, size) ? size : 0,
                                   runtime_ptx_architecture(call->config), ptx, call->err);
    free(data);
    return ok;
}

static bool read_linked_ptx(struct cuda_call *call, uint64_t parts, char **ptx)
{
    ARRAY(char *) files = {0};
    bool ok = true;
    for (uint64_t part; ok && host_read(call->host, parts, &part, sizeof part) && part;
         parts += sizeof part) {
        char *file = NULL;
        ok = (array_reserve(&files, 1) || fail_memory(call->err)) && read_ptx(call, part, &file);
        if (file)
            files.items[files.count++] = file;
    }
    if (ok && files.count)
        ok = (*ptx = link_ptx(files.items, files.count)) || fail_memory(call->err);
    while (files.count)
        free(files.items[--files.count]);
    free(files.items);
    return ok;
}

static bool add_module(struct cuda_call *call, struct binary *binary)
{
    struct wrapper wrapper;
    if (!host_read(call->host, binary->wrapper, &wrapper, sizeof wrapper) ||
        wrapper.magic != WRAPPER_MAGIC)
        return fail(call->err, "the program registered something that is not a fat binary");
    return read_ptx(call, wrapper.data, &binary->ptx) &&
           (binary->ptx || wrapper.version != WRAPPER_LINKED ||
            read_linked_ptx(call, wrapper.parts, &binary->ptx)) &&
           (!binary->ptx || live_add_module(call->live, "the program's PTX", binary->ptx,
                                            &binary->module, call->err));
}

/* Reads its name too. Of the files that were linked, only some may have had PTX. */
static bool module_of(struct cuda_call *call, struct symbol *symbol, uint32_t *number)
{
    const struct binary *binary = &call->process->binaries.items[symbol->binary];
    symbol->name = symbol->name ? symbol->name : host_string(call->host, symbol->name_address);
    *number = binary->module;
    return (symbol->name && binary->ptx && strstr(binary->ptx, symbol->name)) ||
           fail(call->err, "the file with %s " ADVICE_NO_PTX,
                symbol->name ? kernel_short_name(symbol->name).text : "it");
}

/* The program reaches a managed variable through a pointer, which is its stand-in. */
static enum cuda_error place_managed(struct cuda_call *call, struct symbol *symbol)
{
    struct area area = {.kind = AREA_MANAGED_VARIABLE, .bytes = symbol->bytes};
    uint32_t module;
    TRY(area_add(call, &area));
    TRY(valid_if(host_write(call->host, symbol->stand_in, &area.address, sizeof area.address)));
    if (!module_of(call, symbol, &module) ||
        !live_place_variable(call->live, module, symbol->name, area.address, call->err))
        return call_failed(call, cudaErrorInvalidPtx);
    return cudaSuccess;
}

static enum cuda_error load(struct cuda_call *call, struct binary *binary)
{
    struct process *process = call->process;
    if (binary->is_loaded)
        return binary->problem;
    binary->is_loaded = true;
    if (!add_module(call, binary)) {
        binary->problem = call_failed(call, cudaErrorInvalidKernelImage);
        free(binary->ptx);
        binary->ptx = NULL;
    }
    for (size_t i = 0; i < process->symbols.count && !binary->problem; i++) {
        struct symbol *symbol = &process->symbols.items[i];
        if (symbol->kind == SYMBOL_MANAGED && &process->binaries.items[symbol->binary] == binary)
            binary->problem = place_managed(call, symbol);
    }
    return binary->problem;
}

enum cuda_error load_binary(struct cuda_call *call)
{
    struct binary *binary = binary_at(call->process, call->words[0]);
    return binary ? load(call, binary) : cudaErrorMemoryAllocation;
}

static struct symbol *symbol_at(const struct process *process, uint64_t stand_in)
{
    const uint64_t number = table_get(&process->symbol_at, stand_in);
    struct symbol *symbol = number ? &process->symbols.items[number - 1] : NULL;
    return symbol && process->binaries.items[symbol->binary].wrapper ? symbol : NULL;
}

static enum cuda_error load_symbol(struct cuda_call *call, struct symbol *symbol, uint32_t *module)
{
    TRY(load(call, &call->process->binaries.items[symbol->binary]));
    return module_of(call, symbol, module) ? cudaSuccess
                                           : call_failed(call, cudaErrorNoKernelImageForDevice);
}

enum cuda_error find_kernel(struct cuda_call *call, uint64_t stand_in, struct symbol **found)
{
    struct symbol *symbol = *found = symbol_at(call->process, stand_in);
    if (!symbol || symbol->kind != SYMBOL_KERNEL)
        return cudaErrorInvalidDeviceFunction;
    if (symbol->kernel)
        return cudaSuccess;
    uint32_t module = 0;
    TRY(load_symbol(call, symbol, &module));
    symbol->kernel = live_kernel(call->live, module, symbol->name, call->err);
    if (!symbol->kernel)
        return call_failed(call, cudaErrorInvalidPtx);
    const uint64_t portable = min_u64(PORTABLE_SHARED_BYTES, most_shared_bytes(call->config));
    symbol->settings = (struct function_settings){
        .dynamic_shared_bytes =
            (int32_t)(portable - min_u64(portable, symbol->kernel->shared_bytes)),
        .carveout = -1};
    memcpy(symbol->settings.cluster, symbol->kernel->cluster, sizeof symbol->settings.cluster);
    return cudaSuccess;
}

enum cuda_error find_variable(struct cuda_call *call, uint64_t stand_in,
                              struct live_allocation *found)
{
    struct symbol *symbol = symbol_at(call->process, stand_in);
    if (!symbol || symbol->kind == SYMBOL_KERNEL) {
        const struct area *area = area_on_host(call->process, stand_in);
        return area && area->kind == AREA_MANAGED_VARIABLE && live_find(call->live, stand_in, found)
                   ? cudaSuccess
                   : call_refuse(call, cudaErrorInvalidSymbol,
                                 "give it the __device__ or __constant__ variable itself, and not "
                                 "its name in quotes or its address");
    }
    uint32_t module = 0;
    TRY(load_symbol(call, symbol, &module));
    return live_variable(call->live, module, call->device, symbol->name, found, call->err)
               ? cudaSuccess
               : call_failed(call, cudaErrorInvalidSymbol);
}

/* A kernel's handle is its stand-in's address, so every call takes either. */
enum cuda_error get_kernel(struct cuda_call *call)
{
    const struct symbol *symbol = symbol_at(call->process, call->words[1]);
    return symbol && symbol->kind == SYMBOL_KERNEL ? give_word(call, 0, call->words[1])
                                                   : cudaErrorInvalidDeviceFunction;
}

enum cuda_error get_symbol_address(struct cuda_call *call)
{
    struct live_allocation variable;
    TRY(find_variable(call, call->words[1], &variable));
    return give_word(call, 0, variable.address);
}

enum cuda_error get_symbol_size(struct cuda_call *call)
{
    struct live_allocation variable;
    TRY(find_variable(call, call->words[1], &variable));
    return give_word(call, 0, variable.bytes);
}

void modules_reset(struct process *process, uint32_t device)
{
    for (size_t i = 0; i < process->binaries.count; i++)
        if (process->binaries.items[i].ptx)
            live_reset_module(process->runtime->live, process->binaries.items[i].module, device);
}

void modules_free(struct process *process)
{
    for (size_t i = 0; i < process->binaries.count; i++)
        free(process->binaries.items[i].ptx);
    for (size_t i = 0; i < process->symbols.count; i++)
        free(process->symbols.items[i].name);
    free(process->binaries.items);
    free(process->symbols.items);
    table_free(&process->binary_at);
    table_free(&process->symbol_at);
}
