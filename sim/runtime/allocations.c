/* Allocating and freeing device, pinned and managed memory, and questions about pointers. */
#include "runtime/call.h"

enum { PITCH_ALIGNMENT = 512 };

static enum cuda_error allocate_area(struct cuda_call *call, struct area area)
{
    TRY(valid_if(call->words[0]));
    const enum cuda_error code = area.bytes ? area_add(call, &area) : cudaSuccess;
    TRY(give_word(call, 0, code ? 0 : area.address));
    return code;
}

enum cuda_error allocate_device(struct cuda_call *call)
{
    if (call->is_async)
        TRY(take_stream_hint(call));
    return allocate_area(call, (struct area){.kind = AREA_DEVICE, .bytes = call->words[1]});
}

static enum cuda_error allocate_rows(struct cuda_call *call, uint64_t width, uint64_t height,
                                     uint64_t depth)
{
    struct area area = {.kind = AREA_DEVICE};
    if (width > MAX_COPY_BYTES ||
        __builtin_mul_overflow(round_up(width, PITCH_ALIGNMENT), height, &area.bytes) ||
        __builtin_mul_overflow(area.bytes, depth, &area.bytes))
        return cudaErrorMemoryAllocation;
    return allocate_area(call, area);
}

enum cuda_error allocate_pitched(struct cuda_call *call)
{
    TRY(give_word(call, 1, round_up(call->words[2], PITCH_ALIGNMENT)));
    return allocate_rows(call, call->words[2], call->words[3], 1);
}

enum cuda_error allocate_3d(struct cuda_call *call)
{
    const uint64_t width = call->words[1], height = call->words[2];
    const uint64_t pitched[] = {0, round_up(width, PITCH_ALIGNMENT), width, height};
    TRY(valid_if(host_write(call->host, call->words[0], pitched, sizeof pitched)));
    return allocate_rows(call, width, height, call->words[3]);
}

enum cuda_error allocate_pinned(struct cuda_call *call)
{
    const uint32_t flags = (uint32_t)call->words[2];
    TRY(valid_if(flags < 8));
    return allocate_area(
        call, (struct area){.kind = AREA_PINNED, .bytes = call->words[1], .flags = flags});
}

enum cuda_error allocate_managed(struct cuda_call *call)
{
    enum { ATTACH_GLOBAL = 1, ATTACH_HOST };
    const uint32_t flags = (uint32_t)call->words[2];
    TRY(valid_if(flags == ATTACH_GLOBAL || flags == ATTACH_HOST));
    return allocate_area(call, (struct area){.kind = AREA_MANAGED, .bytes = call->words[1]});
}

/* Freeing waits for the device, unless it is done in a stream. */
static enum cuda_error free_area(struct cuda_call *call, uint64_t kinds)
{
    struct process *process = call->process;
    if (!call->words[0])
        return cudaSuccess;
    TRY(call->is_async ? take_stream_hint(call) : synchronise_device(call));
    for (size_t i = process->areas.count; i--;) {
        struct area *area = &process->areas.items[i];
        if (area->address != call->words[0] || !(kinds & bit(area->kind)))
            continue;
        if (area->view)
            host_unmap(call->host, area->address, area->bytes);
        area_remove(process, area);
        return cudaSuccess;
    }
    return call_refuse(call, cudaErrorInvalidValue,
                       "the pointer is not one that %s gave, or it has been freed already",
                       kinds & bit(AREA_PINNED) ? "cudaMallocHost or cudaHostAlloc"
                                                : "cudaMalloc or cudaMallocManaged");
}

enum cuda_error free_device(struct cuda_call *call)
{
    return free_area(call, bit(AREA_DEVICE) | bit(AREA_MANAGED));
}

enum cuda_error free_pinned(struct cuda_call *call)
{
    return free_area(call, bit(AREA_PINNED));
}

enum cuda_error register_host(struct cuda_call *call)
{
    struct area area = {.kind = AREA_REGISTERED,
                        .host_address = call->words[0],
                        .bytes = call->words[1],
                        .flags = (uint32_t)call->words[2]};
    TRY(valid_if(area.host_address && area.bytes && area.flags < 16));
    for (size_t i = 0; i < call->process->areas.count; i++) {
        const struct area *other = &call->process->areas.items[i];
        if (other->host_address && (area.host_address - other->host_address < other->bytes ||
                                    other->host_address - area.host_address < area.bytes))
            return other->kind == AREA_REGISTERED ? cudaErrorHostMemoryAlreadyRegistered
                                                  : cudaErrorInvalidValue;
    }
    return area_add(call, &area);
}

enum cuda_error unregister_host(struct cuda_call *call)
{
    struct area *area = area_on_host(call->process, call->words[0]);
    if (!area)
        return cudaErrorHostMemoryNotRegistered;
    TRY(valid_if(area->kind == AREA_REGISTERED && area->host_address == call->words[0]));
    area_remove(call->process, area);
    return cudaSuccess;
}

static uint64_t address_for_kernels(struct area *area, uint64_t host_address)
{
    area->is_mirrored = area->kind == AREA_REGISTERED;
    return area->address + (host_address - area->host_address);
}

enum cuda_error get_device_pointer(struct cuda_call *call)
{
    struct area *area = area_on_host(call->process, call->words[1]);
    if (!area || (uint32_t)call->words[2])
        return cudaErrorInvalidValue;
    return give_word(call, 0, address_for_kernels(area, call->words[1]));
}

enum cuda_error get_host_flags(struct cuda_call *call)
{
    enum { IS_MAPPED = 2 };
    const struct area *area = area_on_host(call->process, call->words[1]);
    return area ? give_int(call, 0, area->flags | IS_MAPPED) : cudaErrorInvalidValue;
}

enum cuda_error get_pointer_attributes(struct cuda_call *call)
{
    enum { UNKNOWN, HOST, DEVICE, MANAGED, NO_DEVICE = -2 };
    const uint64_t address = call->words[1];
    struct pointer_attributes {
        int32_t type, device;
        uint64_t for_kernels, for_host;
    } out = {UNKNOWN, NO_DEVICE, 0, address};
    struct area *area = area_on_host(call->process, address);
    struct live_allocation found;
    if (area)
        out = (struct pointer_attributes){area_is_managed(area) ? MANAGED : HOST,
                                          (int32_t)area->device, address_for_kernels(area, address),
                                          address};
    else if (live_find(call->live, address, &found))
        out = (struct pointer_attributes){DEVICE, (int32_t)found.device, address, 0};
    return valid_if(host_write(call->host, call->words[0], &out, sizeof out));
}

enum cuda_error get_memory_info(struct cuda_call *call)
{
    const uint64_t total = call->config->hbm_capacity;
    if (call->words[0])
        TRY(give_word(call, 0, total - min_u64(total, live_memory_used(call->live, call->device))));
    return call->words[1] ? give_word(call, 1, total) : cudaSuccess;
}

/* Managed memory is always where it is needed, so there is only the range to check. */
enum cuda_error advise_managed(struct cuda_call *call)
{
    const struct area *area = area_on_host(call->process, call->words[0]);
    return valid_if(area && area_is_managed(area) &&
                    call->words[1] <= area->address + area->bytes - call->words[0]);
}

enum cuda_error get_pool(struct cuda_call *call)
{
    TRY(device_exists(call, call->words[1]));
    return give_word(call, 0, 1 + (uint64_t)(uint32_t)call->words[1]);
}
