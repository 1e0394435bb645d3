/* Choosing devices, their settings, and access between them. */
#include "runtime/call.h"

enum { PEER_OFF = 1, PEER_ON };

enum cuda_error device_exists(const struct cuda_call *call, uint64_t word)
{
    return (uint32_t)word < live_device_count(call->live) ? cudaSuccess : cudaErrorInvalidDevice;
}

uint64_t most_shared_bytes(const struct config *config)
{
    return shared_capacity(config) - min_u64(config->shared_reserved, shared_capacity(config));
}

enum cuda_error check_device(struct cuda_call *call)
{
    return device_exists(call, call->words[0]);
}

enum cuda_error get_device(struct cuda_call *call)
{
    return give_int(call, 0, call->device);
}

enum cuda_error get_device_handle(struct cuda_call *call)
{
    TRY(device_exists(call, call->words[1]));
    return give_int(call, 0, (uint32_t)call->words[1]);
}

enum cuda_error get_device_count(struct cuda_call *call)
{
    return give_int(call, 0, live_device_count(call->live));
}

enum cuda_error get_version(struct cuda_call *call)
{
    return give_int(call, 0, call->request->version);
}

enum cuda_error set_device_flags(struct cuda_call *call)
{
    TRY(valid_if((uint32_t)call->words[0] <= UINT8_MAX));
    call->process->device_flags = (uint32_t)call->words[0];
    return cudaSuccess;
}

enum cuda_error get_device_flags(struct cuda_call *call)
{
    enum { MAPS_HOST_MEMORY = 8 };
    return give_int(call, 0, call->process->device_flags | MAPS_HOST_MEMORY);
}

/* A fault outlasts this: CUDA says that only a new process recovers. */
enum cuda_error reset_device(struct cuda_call *call)
{
    struct process *process = call->process;
    synchronise_device(call);
    for (size_t i = process->areas.count; i--;) {
        struct area *area = &process->areas.items[i];
        if (area->device != call->device || area->kind == AREA_MANAGED_VARIABLE)
            continue;
        if (area->kind == AREA_PINNED || area->kind == AREA_MANAGED)
            host_unmap(call->host, area->address, area->bytes);
        area_remove(process, area);
    }
    modules_reset(process, call->device);
    for (size_t i = 0; i < process->streams.count; i++)
        if (process->streams.items[i].device == call->device)
            process->streams.items[i].handle = 0;
    for (size_t i = 0; i < process->events.count; i++)
        if (process->events.items[i].device == call->device)
            process->events.items[i].handle = 0;
    for (uint64_t peer = 0; peer < live_device_count(call->live); peer++)
        if (table_get(&process->peers, (uint64_t)call->device << 32 | peer))
            *table_put(&process->peers, (uint64_t)call->device << 32 | peer) = PEER_OFF;
    memset(process->limits, 0, sizeof process->limits);
    const bool owns_heap = process->runtime->processes == 1 && live_device_count(call->live) == 1;
    return call_checked(call, !owns_heap || live_reset_heap(call->live, call->err));
}

enum cuda_error set_limit(struct cuda_call *call)
{
    enum { HEAP_LIMIT = 2 };
    if ((uint32_t)call->words[0] >= DEVICE_LIMITS)
        return cudaErrorUnsupportedLimit;
    if ((uint32_t)call->words[0] == HEAP_LIMIT &&
        !live_set_heap(call->live, call->words[1], call->err))
        return call->err->status == ST_HOST ? cudaErrorMemoryAllocation : cudaErrorInvalidValue;
    call->process->limits[(uint32_t)call->words[0]] = call->words[1];
    return cudaSuccess;
}

enum cuda_error get_limit(struct cuda_call *call)
{
    /* The stack, printf's buffer, the heap, two for nested launches, and two for L2. */
    static const uint64_t defaults[DEVICE_LIMITS] = {1024, 1 << 20, LIVE_HEAP_BYTES, 2, 2048,
                                                     64,   0};
    const uint32_t limit = (uint32_t)call->words[1];
    if (limit >= DEVICE_LIMITS)
        return cudaErrorUnsupportedLimit;
    return give_word(call, 0,
                     call->process->limits[limit] ? call->process->limits[limit] : defaults[limit]);
}

enum cuda_error set_cache_config(struct cuda_call *call)
{
    TRY(valid_if((uint32_t)call->words[0] <= 3));
    call->process->cache_config = (uint32_t)call->words[0];
    return cudaSuccess;
}

enum cuda_error get_cache_config(struct cuda_call *call)
{
    return give_int(call, 0, call->process->cache_config);
}

enum cuda_error can_access_peer(struct cuda_call *call)
{
    TRY(device_exists(call, call->words[1]));
    TRY(device_exists(call, call->words[2]));
    return give_int(call, 0, (uint32_t)call->words[1] != (uint32_t)call->words[2]);
}

enum cuda_error get_peer_attribute(struct cuda_call *call)
{
    enum { RANK = 1, HAS_ACCESS, HAS_ATOMICS, LAST = 5 };
    const uint32_t attribute = (uint32_t)call->words[1];
    TRY(device_exists(call, call->words[2]));
    TRY(device_exists(call, call->words[3]));
    if ((uint32_t)call->words[2] == (uint32_t)call->words[3])
        return cudaErrorInvalidDevice;
    TRY(valid_if(attribute >= RANK && attribute <= LAST));
    return give_int(call, 0, attribute == HAS_ACCESS || attribute == HAS_ATOMICS);
}

static enum cuda_error switch_peer(struct cuda_call *call, bool on)
{
    const uint32_t peer = (uint32_t)call->words[0];
    if (device_exists(call, peer) || peer == call->device)
        return cudaErrorInvalidDevice;
    uint64_t *state = table_put(&call->process->peers, (uint64_t)call->device << 32 | peer);
    if (!state)
        return cudaErrorMemoryAllocation;
    const bool was_on = *state == PEER_ON;
    *state = on ? PEER_ON : PEER_OFF;
    return on != was_on ? cudaSuccess
           : on         ? cudaErrorPeerAccessAlreadyEnabled
                        : cudaErrorPeerAccessNotEnabled;
}

enum cuda_error enable_peer(struct cuda_call *call)
{
    TRY(valid_if((uint32_t)call->words[1] == 0));
    return switch_peer(call, true);
}

enum cuda_error disable_peer(struct cuda_call *call)
{
    return switch_peer(call, false);
}
