/* The memory that a process owns, and how the kinds that the host sees are kept in step with it. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/hash.h"
#include "runtime/call.h"

enum { MAPPING_GAP = 64 << 10 }; /* a whole number of pages on any host */

struct area *area_on_host(const struct process *process, uint64_t address)
{
    for (size_t i = process->areas.count; i--;) {
        struct area *area = &process->areas.items[i];
        if (area->host_address && address - area->host_address < area->bytes)
            return area;
    }
    return NULL;
}

/* Kernels use a copy of registered memory, since the program's own pages cannot be shared. */
static uint8_t *make_view(struct cuda_call *call, const struct area *area)
{
    if (area->kind != AREA_REGISTERED)
        return host_share(call->host, area->address, area->bytes);
    void *view = mmap(NULL, area->bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return view == MAP_FAILED ? NULL : view;
}

static bool map_area(struct cuda_call *call, struct area *area)
{
    struct runtime *runtime = call->process->runtime;
    const uint64_t host_memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
    if (area->bytes >
        max_u64(host_memory, area->kind == AREA_MANAGED ? call->config->hbm_capacity : 0))
        return fail(call->err, "the host has too little memory");
    area->address = runtime->next_mapped;
    runtime->next_mapped += round_up(area->bytes, MAPPING_GAP) + MAPPING_GAP;
    if (area->kind != AREA_REGISTERED)
        area->host_address = area->address;
    area->view = make_view(call, area);
    if (!area->view)
        return fail(call->err, "the memory cannot be mapped");
    if (live_map(call->live, area->device, area->address, area->bytes, area->view, call->err))
        return true;
    munmap(area->view, area->bytes);
    return false;
}

enum cuda_error area_add(struct cuda_call *call, struct area *area)
{
    struct process *process = call->process;
    area->device = call->device;
    if (!(array_reserve(&process->areas, 1) || fail_memory(call->err)) ||
        !(area->kind == AREA_DEVICE
              ? live_allocate(call->live, area->device, area->bytes, &area->address, call->err)
              : map_area(call, area)))
        return call_refuse(call, cudaErrorMemoryAllocation, "%s", call->err->text);
    process->areas.items[process->areas.count++] = *area;
    return cudaSuccess;
}

void area_remove(struct process *process, struct area *area)
{
    live_free(process->runtime->live, area->address);
    if (area->view)
        munmap(area->view, area->bytes);
    *area = process->areas.items[--process->areas.count];
}

/* Only what a kernel changed goes back, since the program's pages may be read-only. */
bool areas_mirror(struct process *process, bool to_host)
{
    bool ok = true;
    for (size_t i = 0; ok && i < process->areas.count; i++) {
        struct area *area = &process->areas.items[i];
        if (!area->is_mirrored)
            continue;
        if (!to_host)
            ok = host_read(process->host, area->host_address, area->view, area->bytes);
        const uint64_t hash = hash_bytes(0, area->view, area->bytes);
        if (to_host && hash != area->hash)
            ok = host_write(process->host, area->host_address, area->view, area->bytes);
        area->hash = hash;
    }
    return ok;
}
