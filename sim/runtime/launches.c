/* Launching kernels, and turning what goes wrong into CUDA's codes. */
#include <stdlib.h>

#include "runtime/call.h"

enum { PRINT_BUFFER_BYTES = 8 << 20, HOST_ADDRESS_BITS = 48 };

static const enum cuda_error codes[] = {
    [LIVE_OTHER] = cudaErrorInvalidPtx,
    [LIVE_BAD_SHAPE] = cudaErrorInvalidConfiguration,
    [LIVE_BAD_BOUNDS] = cudaErrorInvalidValue,
    [LIVE_BAD_CLUSTER] = cudaErrorInvalidClusterSize,
    [LIVE_TOO_MUCH_SHARED] = cudaErrorInvalidValue,
    [LIVE_OUT_OF_RESOURCES] = cudaErrorLaunchOutOfResources,
    [LIVE_NOT_CORESIDENT] = cudaErrorCooperativeLaunchTooLarge,
    [LIVE_ILLEGAL_ADDRESS] = cudaErrorIllegalAddress,
    [LIVE_MISALIGNED_ADDRESS] = cudaErrorMisalignedAddress,
    [LIVE_ASSERT] = cudaErrorAssert,
    [LIVE_TRAP] = cudaErrorLaunchFailure,
    [LIVE_STACK_OVERFLOW] = cudaErrorIllegalAddress,
    [LIVE_ILLEGAL_INSTRUCTION] = cudaErrorIllegalInstruction,
    [LIVE_HANG] = cudaErrorLaunchTimeout,
};

uint64_t choose_cluster(const struct symbol *function, struct live_launch *launch)
{
    if (!launch->cluster[0])
        memcpy(launch->cluster, function->settings.cluster, sizeof launch->cluster);
    return max_u64(1, (uint64_t)launch->cluster[0] * launch->cluster[1] * launch->cluster[2]);
}

/* The limits that a program can raise. A live run checks the hardware's. */
static enum cuda_error check_settings(struct cuda_call *call, const struct symbol *function,
                                      struct live_launch *launch)
{
    const struct function_settings *settings = &function->settings;
    struct runtime *runtime = call->process->runtime;
    if (launch->dynamic_shared_bytes > (uint32_t)settings->dynamic_shared_bytes) {
        runtime_warn(runtime,
                     "%s was not launched: it asks for %u bytes of dynamic shared memory, and may "
                     "have %d; cudaFuncAttributeMaxDynamicSharedMemorySize raises that",
                     kernel_short_name(function->name).text, launch->dynamic_shared_bytes,
                     settings->dynamic_shared_bytes);
        return cudaErrorInvalidValue;
    }
    if (choose_cluster(function, launch) > PORTABLE_CLUSTER && !settings->allows_large_clusters) {
        runtime_warn(runtime,
                     "%s was not launched: a cluster of over %d blocks needs "
                     "cudaFuncAttributeNonPortableClusterSizeAllowed",
                     kernel_short_name(function->name).text, PORTABLE_CLUSTER);
        return cudaErrorInvalidClusterSize;
    }
    return cudaSuccess;
}

/* `pointers` has one for each parameter. NULL on failure. */
static uint8_t *read_parameters(struct cuda_call *call, const struct live_kernel *kernel,
                                uint64_t pointers)
{
    const size_t bytes = kernel->parameter_bytes + 1;
    uint8_t *placed = calloc(bytes, 1), *packed = malloc(bytes);
    uint32_t *sizes = calloc(kernel->parameter_count + 1, sizeof *sizes);
    for (uint32_t i = 0; sizes && i < kernel->parameter_count; i++)
        sizes[i] = kernel->parameters[i].bytes;
    const bool ok = placed && packed && sizes &&
                    host_gather(call->host, pointers, sizes, kernel->parameter_count, packed);
    for (uint32_t i = 0, at = 0; ok && i < kernel->parameter_count; at += sizes[i++])
        memcpy(placed + kernel->parameters[i].offset, packed + at, sizes[i]);
    free(packed);
    free(sizes);
    if (!ok)
        free(placed);
    return ok ? placed : NULL;
}

/* What works here, but not as it would on a GPU. */
static void warn_of_differences(struct runtime *runtime, const struct live_launch *launch)
{
    const struct live_kernel *kernel = launch->kernel;
    if (kernel->reads_clock)
        runtime_warn(runtime,
                     "%s reads the clock, which here counts its warp's instructions and not "
                     "cycles; time it with events",
                     kernel_short_name(kernel->name).text);
    if (kernel->has_grid_barrier && !launch->is_cooperative)
        runtime_warn(runtime,
                     "%s was not launched with cudaLaunchCooperativeKernel, so on a GPU it would "
                     "fail at any grid-wide sync()",
                     kernel_short_name(kernel->name).text);
}

/* NULL unless this argument looks like a pointer that no kernel can follow. */
static const char *suspicion_of(const struct cuda_call *call, uint64_t word)
{
    const struct area *area = area_on_host(call->process, word);
    struct live_allocation found;
    if (area && area->kind == AREA_REGISTERED)
        return "registered memory, which kernels reach here only by cudaHostGetDevicePointer";
    if (word >= LIVE_END_MAPPED && word < bit(HOST_ADDRESS_BITS))
        return "the host's own memory; use cudaMalloc and cudaMemcpy, or cudaMallocManaged";
    const bool was_ours = live_is_device_address(call->live, word) ||
                          (word >= LIVE_END_ADDRESS && word < call->process->runtime->next_mapped);
    return was_ours && !live_find(call->live, word, &found) &&
                   !live_find(call->live, word - 1, &found)
               ? "memory that has been freed"
               : NULL;
}

static void blame_arguments(struct cuda_call *call, const struct live_launch *launch)
{
    for (uint32_t i = 0; i < launch->kernel->parameter_count; i++) {
        const struct live_parameter *parameter = &launch->kernel->parameters[i];
        uint64_t word = 0;
        if (parameter->bytes == sizeof word)
            memcpy(&word, launch->parameters + parameter->offset, sizeof word);
        const char *suspicion = suspicion_of(call, word);
        if (suspicion)
            error_append(call->err, "\n  argument %u seems to point to %s", i + 1, suspicion);
    }
}

/* The user is told of a fault now, and the program when it next waits. */
static enum cuda_error execute(struct cuda_call *call, struct live_stream stream,
                               const struct live_launch *launch)
{
    struct process *process = call->process;
    struct runtime *runtime = process->runtime;
    enum live_failure failure = LIVE_OTHER;
    runtime->printed = &process->printed;
    TRY(valid_if(areas_mirror(process, false)));
    if (live_launch(call->live, stream, launch, &failure, call->err)) {
        runtime->launches++;
        warn_of_differences(runtime, launch);
        TRY(valid_if(areas_mirror(process, true)));
        return process->printed.count > PRINT_BUFFER_BYTES ? call_catch_up(call) : cudaSuccess;
    }
    if (call->err->status != ST_FAULT && call->err->status != ST_DEADLOCK)
        return call_failed(call, codes[failure]);
    if (failure == LIVE_ILLEGAL_ADDRESS)
        blame_arguments(call, launch);
    runtime_warn(runtime, "%s", call->err->text);
    runtime->fault = runtime->fault ? runtime->fault : call->err->status;
    process->fault = codes[failure];
    return cudaSuccess;
}

static enum cuda_error launch_kernel(struct cuda_call *call, uint64_t stand_in, uint64_t arguments,
                                     struct live_launch *launch)
{
    struct symbol *function;
    struct live_stream stream;
    TRY(find_kernel(call, stand_in, &function));
    TRY(check_settings(call, function, launch));
    TRY(stream_for_command(call, &stream));
    if (stream.device != call->device)
        return cudaErrorInvalidResourceHandle;
    if (call->process->fault)
        return cudaSuccess;
    uint8_t *parameters = read_parameters(call, function->kernel, arguments);
    launch->kernel = function->kernel;
    launch->parameters = parameters;
    const enum cuda_error code = parameters ? execute(call, stream, launch) : cudaErrorInvalidValue;
    free(parameters);
    return code;
}

static enum cuda_error launch_from_words(struct cuda_call *call, bool is_cooperative)
{
    struct live_launch launch = {.dynamic_shared_bytes =
                                     (uint32_t)min_u64(call->words[6], UINT32_MAX),
                                 .is_cooperative = is_cooperative};
    memcpy(launch.grid, &call->words[1], sizeof launch.grid);
    memcpy(launch.block, &call->words[3], sizeof launch.block);
    return launch_kernel(call, call->words[0], call->words[5], &launch);
}

enum cuda_error launch_plain(struct cuda_call *call)
{
    return launch_from_words(call, false);
}

enum cuda_error launch_cooperative(struct cuda_call *call)
{
    return launch_from_words(call, true);
}

/* The other attributes are hints, or only let a kernel start sooner than it does here. */
enum cuda_error read_launch_config(struct cuda_call *call, uint64_t address,
                                   struct live_launch *launch)
{
    enum { COOPERATIVE = 2, CLUSTER = 4 };
    struct {
        uint32_t grid[3], block[3];
        uint64_t shared_bytes, stream, attributes;
        uint32_t attribute_count;
    } given;
    TRY(valid_if(host_read(call->host, address, &given, sizeof given)));
    *launch = (struct live_launch){.dynamic_shared_bytes =
                                       (uint32_t)min_u64(given.shared_bytes, UINT32_MAX)};
    memcpy(launch->grid, given.grid, sizeof launch->grid);
    memcpy(launch->block, given.block, sizeof launch->block);
    call->stream = given.stream;
    for (uint32_t i = 0; i < given.attribute_count; i++) {
        struct {
            uint32_t id, padding, value[16];
        } attribute;
        TRY(valid_if(host_read(call->host, given.attributes + i * sizeof attribute, &attribute,
                               sizeof attribute)));
        if (attribute.id == COOPERATIVE)
            launch->is_cooperative = attribute.value[0];
        if (attribute.id == CLUSTER)
            memcpy(launch->cluster, attribute.value, sizeof launch->cluster);
    }
    return cudaSuccess;
}

enum cuda_error launch_configured(struct cuda_call *call)
{
    struct live_launch launch;
    TRY(read_launch_config(call, call->words[0], &launch));
    return launch_kernel(call, call->words[1], call->words[2], &launch);
}
