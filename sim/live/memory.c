/* Allocations, which are lent to the executor's memory. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/units.h"
#include "live/state.h"

/* Allocations are so far apart that a stray access hits none. */
enum { GAP = 2 << 20 };

/* Variables appear when first used, and must not take an address that the program has freed. */
#define FIRST_VARIABLE (LIVE_END_ADDRESS - bit(42))

/* NULL if the address is in none. */
static const struct region *region_at(const struct live *live, uint64_t address)
{
    const struct region *region = memory_nearest(device_memory(live->device), address);
    return region->is_lent && region_holds(region, address, 1) ? region : NULL;
}

static const struct allocation *allocation_of(const struct region *region)
{
    return (const struct allocation *)region->buffer;
}

struct allocation *live_allocation_at(const struct live *live, uint64_t address)
{
    const struct region *region = region_at(live, address);
    return region ? (struct allocation *)region->buffer : NULL;
}

void live_note_change(struct live *live, struct allocation *allocation)
{
    allocation->changed_at = ++live->changes;
    allocation->is_uniform = false;
}

static bool add(struct live *live, struct allocation wanted, uint8_t *data, struct error *err)
{
    struct allocation *allocation = malloc(sizeof *allocation);
    if (allocation) {
        *allocation = wanted;
        allocation->buffer.type = NUMBER_UINT8;
        live_note_change(live, allocation);
        if (!*wanted.buffer.name)
            snprintf(allocation->buffer.name, BUFFER_NAME, "allocation %" PRIu64,
                     ++live->allocations);
        if (memory_lend(device_memory(live->device), &allocation->buffer, data))
            return true; /* NOLINT(clang-analyzer-unix.Malloc): its region points to it */
    }
    free(allocation);
    return fail_memory(err);
}

static bool check_device(const struct live *live, uint32_t device, uint64_t bytes,
                         struct error *err)
{
    return live_check_stream(live, (struct live_stream){device, 0}, err) &&
           (bytes || fail(err, "an allocation needs at least one byte"));
}

/* After the highest, so that a loop which allocates and frees gets the same addresses each time. */
static uint64_t next_address(const struct live *live, uint64_t first, uint64_t end)
{
    const struct memory *memory = device_memory(live->device);
    const size_t rank = memory_rank(memory, end - 1);
    const struct region *last = rank ? &memory->regions.items[rank - 1] : NULL;
    return max_u64(last ? round_up(last->address + last->bytes, GAP) : 0, first) + GAP;
}

static bool allocate(struct live *live, struct allocation wanted, uint64_t *address,
                     struct error *err)
{
    const struct config *config = live->options.config;
    const uint64_t bytes = wanted.buffer.count;
    const uint32_t device = wanted.buffer.device;
    if (!check_device(live, device, bytes, err))
        return false;
    const uint64_t end = wanted.is_variable ? LIVE_END_ADDRESS : FIRST_VARIABLE;
    wanted.buffer.address =
        next_address(live, wanted.is_variable ? FIRST_VARIABLE : LIVE_FIRST_ADDRESS, end);
    if (bytes > config->hbm_capacity - live->used[device])
        return fail(err, "%s does not fit: device %u has %s in use, and hbm.capacity is %s",
                    quantity_rounded((double)bytes, DIM_BYTES).text, device,
                    quantity_rounded((double)live->used[device], DIM_BYTES).text,
                    config->settings[PARAM_hbm_capacity].text);
    if (bytes > MAX_BUFFER_BYTES || wanted.buffer.address + bytes > end)
        return fail(err, "there are no addresses left for %s",
                    quantity_rounded((double)bytes, DIM_BYTES).text);
    /* The host gives a page only when it is touched. */
    void *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (data == MAP_FAILED)
        return fail_host(err, "out of memory: the host cannot hold %s more",
                         quantity_rounded((double)bytes, DIM_BYTES).text);
    if (!add(live, wanted, data, err)) {
        munmap(data, bytes);
        return false;
    }
    live->used[device] += bytes;
    *address = wanted.buffer.address;
    return true;
}

bool live_allocate(struct live *live, uint32_t device, uint64_t bytes, uint64_t *address,
                   struct error *err)
{
    const struct allocation wanted = {.buffer = {.count = bytes, .device = device}};
    if (!allocate(live, wanted, address, err))
        return false;
    live->highest = max_u64(live->highest, *address + bytes + GAP);
    races_fresh(live->options.races, *address, bytes, region_at(live, *address)->buffer->name);
    return true;
}

bool live_set_heap(struct live *live, uint64_t bytes, struct error *err)
{
    if (bytes > min_u64(live->options.config->hbm_capacity, MAX_BUFFER_BYTES))
        return fail(err, "the heap would be larger than the device's memory");
    return memory_resize_heap(device_memory(live->device), bytes, err);
}

bool live_reset_heap(struct live *live, struct error *err)
{
    struct memory *memory = device_memory(live->device);
    return memory_reset(memory, err) && memory_resize_heap(memory, LIVE_HEAP_BYTES, err);
}

bool live_allocate_variable(struct live *live, uint32_t device, const char *name, uint64_t bytes,
                            uint64_t *address, struct error *err)
{
    struct allocation wanted = {{.count = max_u64(bytes, 1), .device = device},
                                .is_variable = true};
    snprintf(wanted.buffer.name, BUFFER_NAME, "%s", name);
    return allocate(live, wanted, address, err);
}

bool live_map(struct live *live, uint32_t device, uint64_t address, uint64_t bytes, void *host,
              struct error *err)
{
    const struct memory *memory = device_memory(live->device);
    if (!check_device(live, device, bytes, err))
        return false;
    if (address < LIVE_END_ADDRESS || address >= LIVE_END_MAPPED || address % PAGE_BYTES ||
        bytes > min_u64(LIVE_END_MAPPED - address, MAX_BUFFER_BYTES) || region_at(live, address) ||
        memory_rank(memory, address) != memory_rank(memory, address + bytes - 1))
        return fail(err, "%" PRIu64 " bytes cannot be mapped at 0x%" PRIx64, bytes, address);
    return add(live,
               (struct allocation){{.count = bytes, .address = address, .device = device},
                                   .is_mapped = true},
               host, err);
}

static void release(struct live *live, const struct region *region)
{
    struct allocation *allocation = (struct allocation *)region->buffer;
    if (!allocation->is_mapped) {
        munmap(region->data, region->bytes);
        live->used[allocation->buffer.device] -= region->bytes;
    }
    free(allocation);
}

bool live_free(struct live *live, uint64_t address)
{
    const struct region *region = region_at(live, address);
    if (!region || region->address != address || allocation_of(region)->is_variable)
        return false;
    races_freed(live->options.races, address);
    release(live, region);
    memory_take_back(device_memory(live->device), region);
    return true;
}

void live_free_all(struct live *live)
{
    const struct memory *memory = device_memory(live->device);
    for (size_t i = 0; i < memory->regions.count; i++)
        if (memory->regions.items[i].is_lent)
            release(live, &memory->regions.items[i]);
}

bool live_find(const struct live *live, uint64_t address, struct live_allocation *found)
{
    const struct region *region = region_at(live, address);
    if (region)
        *found = (struct live_allocation){region->address, region->bytes, region->buffer->device,
                                          allocation_of(region)->is_mapped,
                                          allocation_of(region)->is_variable};
    return region != NULL;
}

bool live_is_device_address(const struct live *live, uint64_t address)
{
    return address >= LIVE_FIRST_ADDRESS &&
           (address < live->highest || (address >= FIRST_VARIABLE && address < LIVE_END_ADDRESS));
}

uint64_t live_memory_used(const struct live *live, uint32_t device)
{
    return device < live->options.devices ? live->used[device] : 0;
}

const uint8_t *live_peek(const struct live *live, uint64_t address, uint64_t bytes)
{
    const struct region *region = region_at(live, address);
    return region && region_holds(region, address, bytes)
               ? region->data + (address - region->address)
               : NULL;
}

uint8_t *live_bytes(struct live *live, uint64_t address, uint64_t bytes)
{
    const uint8_t *found = live_peek(live, address, bytes);
    if (found)
        live_note_change(live, live_allocation_at(live, address));
    return (uint8_t *)found;
}

bool live_set(struct live *live, uint64_t address, uint64_t bytes, uint8_t value)
{
    if (!live_peek(live, address, bytes))
        return false;
    /* To empty L2, a benchmark may clear one large buffer before each of thousands of launches. */
    struct allocation *allocation = live_allocation_at(live, address);
    if (allocation->is_uniform && *live_peek(live, allocation->buffer.address, 1) == value)
        return true;
    memset(live_bytes(live, address, bytes), value, bytes);
    allocation->is_uniform = bytes == allocation->buffer.count && !allocation->is_mapped;
    return true;
}
