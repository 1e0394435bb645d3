#include "exec/memory.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/units.h"

/* The heap's size is CUDA's default. */
enum { HEAP_BYTES = 8 << 20 };

static bool add_region(struct memory *memory, const struct buffer *buffer)
{
    struct region region = {.buffer = buffer,
                            .address = buffer->address,
                            .bytes = buffer_bytes(buffer),
                            .first_page = memory->page_count};
    memory->own_pages = memory->page_count += divide_up(region.bytes, PAGE_BYTES);
    return array_push(&memory->regions, region);
}

bool memory_init(struct memory *memory, const struct plan *plan, struct error *err)
{
    *memory = (struct memory){
        .heap = {
            .name = "(heap)", .type = NUMBER_UINT8, .count = HEAP_BYTES, .address = HEAP_ADDRESS}};
    bool ok = add_region(memory, &memory->heap);
    for (size_t i = 0; ok && i < plan->buffers.count; i++)
        ok = !plan->buffers.items[i].address || add_region(memory, &plan->buffers.items[i]);
    return ok || fail_memory(err);
}

void memory_release(struct memory *memory)
{
    if (memory->mapping)
        munmap(memory->mapping, memory->mapping_bytes);
    memory->mapping = NULL;
    free(memory->heap_map);
    memory->heap_map = NULL;
}

void memory_free(struct memory *memory)
{
    memory_release(memory);
    free(memory->regions.items);
}

bool memory_reset(struct memory *memory, struct error *err)
{
    /* The host gives a page only when it is touched, so a sampled run pays for what it uses. */
    const uint64_t bytes = memory->own_pages * PAGE_BYTES;
    const size_t mapping_bytes = bytes + bytes / 8 + memory->own_pages;
    void *mapping = mmap(NULL, mapping_bytes, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED)
        return fail_host(err, "out of memory: the buffers take %s",
                         quantity_rounded((double)bytes, DIM_BYTES).text);
    memory_release(memory);
    memory->mapping = mapping;
    memory->mapping_bytes = mapping_bytes;
    memory->written = (uint64_t *)(memory->mapping + bytes);
    memory->page_states = (atomic_uchar *)(memory->mapping + bytes + bytes / 8);
    for (size_t i = 0; i < memory->regions.count; i++)
        if (!memory->regions.items[i].is_lent)
            memory->regions.items[i].data =
                memory->mapping + memory->regions.items[i].first_page * PAGE_BYTES;
    return true;
}

size_t memory_rank(const struct memory *memory, uint64_t address)
{
    size_t low = 0;
    for (size_t high = memory->regions.count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (memory->regions.items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Only lent regions move, since the others' numbers say where they are in the mapping. */
static void number_pages(struct memory *memory)
{
    memory->page_count = memory->own_pages;
    for (size_t i = 0; i < memory->regions.count; i++) {
        struct region *region = &memory->regions.items[i];
        if (region->is_lent) {
            region->first_page = memory->page_count;
            memory->page_count += divide_up(region->bytes, PAGE_BYTES);
        }
    }
}

bool memory_resize_heap(struct memory *memory, uint64_t bytes, struct error *err)
{
    if (memory->heap_map)
        return fail(err, "the heap cannot change its size once a kernel has called malloc");
    struct region *heap = &memory->regions.items[memory_rank(memory, HEAP_ADDRESS) - 1];
    bytes = max_u64(bytes, PAGE_BYTES);
    memory->own_pages = divide_up(bytes, PAGE_BYTES);
    const bool ok = memory_reset(memory, err);
    heap->bytes = memory->heap.count = ok ? bytes : heap->bytes;
    memory->own_pages = divide_up(heap->bytes, PAGE_BYTES);
    number_pages(memory);
    return ok;
}

bool memory_lend(struct memory *memory, const struct buffer *buffer, uint8_t *data)
{
    if (!array_reserve(&memory->regions, 1))
        return false;
    const size_t at = memory_rank(memory, buffer->address);
    struct region *place = &memory->regions.items[at];
    memmove(place + 1, place, (memory->regions.count++ - at) * sizeof *place);
    *place = (struct region){buffer, buffer->address, buffer_bytes(buffer),
                             .first_page = memory->page_count, .is_lent = true};
    place->data = data;
    memory->page_count += divide_up(place->bytes, PAGE_BYTES);
    return true;
}

void memory_take_back(struct memory *memory, const struct region *region)
{
    struct region *regions = memory->regions.items;
    const size_t at = (size_t)(region - regions);
    memmove(&regions[at], &regions[at + 1], (--memory->regions.count - at) * sizeof *regions);
    number_pages(memory);
}

struct region *memory_nearest(const struct memory *memory, uint64_t address)
{
    const size_t rank = memory_rank(memory, address);
    struct region *below = &memory->regions.items[rank - (rank > 0)], *above = below + 1;
    if (region_holds(below, address, 1) || !rank)
        return below + (below->buffer == &memory->heap && !rank && memory->regions.count > 1);
    if (rank == memory->regions.count)
        return below;
    /* The heap is no help as a landmark. */
    if (below->buffer == &memory->heap || above->buffer == &memory->heap)
        return below->buffer == &memory->heap ? above : below;
    return above->address - address < address - (below->address + below->bytes) ? above : below;
}

void memory_fill_page(const struct memory *memory, const struct region *region, uint64_t page)
{
    atomic_uchar *state = &memory->page_states[region->first_page + page];
    const struct fill *fill = &region->buffer->fill;
    const uint64_t offset = page * PAGE_BYTES;
    unsigned char blank = PAGE_BLANK;
    if (atomic_compare_exchange_strong(state, &blank, PAGE_FILLING)) {
        if ((fill->kind != FILL_CONSTANT && fill->kind != FILL_NONE) || bits_of_double(fill->low))
            buffer_fill(region->buffer, offset, min_u64(PAGE_BYTES, region->bytes - offset),
                        region->data + offset);
        atomic_store(state, PAGE_FILLED);
    }
    while (atomic_load(state) != PAGE_FILLED)
        sched_yield();
}

const uint8_t *memory_contents(const struct memory *memory, const struct buffer *buffer,
                               uint64_t from, uint64_t to)
{
    const struct region *region = memory_nearest(memory, buffer->address);
    for (uint64_t at = from - from % PAGE_BYTES; at < to; at += PAGE_BYTES)
        memory_at(memory, region, at);
    return region->data;
}

const uint64_t *memory_written(const struct memory *memory, const struct buffer *buffer)
{
    return memory->written + memory_nearest(memory, buffer->address)->first_page * PAGE_WORDS;
}
