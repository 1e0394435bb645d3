/* Global memory: one region for each buffer, whose pages get their first values when first used. */
#ifndef GPUSIM_EXEC_MEMORY_H
#define GPUSIM_EXEC_MEMORY_H

#include <stdatomic.h>

#include "base/bits.h"
#include "base/table.h"
#include "plan/plan.h"

enum { PAGE_BYTES = 4096, PAGE_WORDS = PAGE_BYTES / 64 };

/* A kernel's malloc draws on the heap. Its first bytes are where a grid keeps its own barrier. */
#define HEAP_ADDRESS UINT64_C(0x7b0000000000)
#define GRID_WORKSPACE HEAP_ADDRESS

_Static_assert((int)BUFFER_ALIGNMENT % (int)PAGE_BYTES == 0,
               "an address tells where its page starts");

enum use { USE_READ = 1, USE_WRITE = 2, USE_UPDATE = 3 };

enum page_state { PAGE_BLANK, PAGE_FILLING, PAGE_FILLED };

struct region {
    const struct buffer *buffer;
    uint64_t address, bytes;
    uint64_t first_page; /* in one numbering of all regions' pages */
    uint8_t *data;
    bool is_lent;      /* its data is its owner's, with values from the start */
    bool is_contested; /* the present launch both reads and writes it; see view.h */
};

struct memory {
    ARRAY(struct region) regions;   /* in order of address */
    uint64_t page_count, own_pages; /* with those that are lent, and without */
    uint8_t *mapping; /* NULL until it is needed; timing alone only checks addresses */
    size_t mapping_bytes;
    atomic_uchar *page_states;
    uint64_t *written; /* a bit for each byte of each page, if `notes_writes` */
    bool notes_writes;

    struct buffer heap;
    struct heap_map *heap_map; /* one allocation; NULL until a kernel calls malloc */
};

/* The memory points into the plan and into itself, so neither may move. Free it in either case. */
bool memory_init(struct memory *memory, const struct plan *plan, struct error *err);
void memory_free(struct memory *memory);

/* Gives every buffer its first values again. Until this is called, they have none. */
bool memory_reset(struct memory *memory, struct error *err);
void memory_release(struct memory *memory); /* takes their values away */

/*
 * Between launches, in a memory that has been reset for the last time and notes no writes, buffers
 * can come and go. The caller keeps the buffer and its data. False if memory ran out.
 */
bool memory_lend(struct memory *memory, const struct buffer *buffer, uint8_t *data);
void memory_take_back(struct memory *memory, const struct region *region);

/* How many regions start at or below the address. */
size_t memory_rank(const struct memory *memory, uint64_t address);

/* The region that holds the address, or else the closest. */
struct region *memory_nearest(const struct memory *memory, uint64_t address);

static inline bool region_holds(const struct region *region, uint64_t address, uint64_t size)
{
    return size <= region->bytes && address - region->address <= region->bytes - size;
}

void memory_fill_page(const struct memory *memory, const struct region *region, uint64_t page);

/* Any thread may call this. The bytes are good to the end of their page. */
static inline uint8_t *memory_at(const struct memory *memory, const struct region *region,
                                 uint64_t offset)
{
    if (!region->is_lent &&
        atomic_load_explicit(&memory->page_states[region->first_page + offset / PAGE_BYTES],
                             memory_order_acquire) != PAGE_FILLED)
        memory_fill_page(memory, region, offset / PAGE_BYTES);
    return region->data + offset;
}

/* The start of a buffer's bytes, of which those from `from` to `to` are good. */
const uint8_t *memory_contents(const struct memory *memory, const struct buffer *buffer,
                               uint64_t from, uint64_t to);

/* A bit for each of a buffer's bytes that was written while `notes_writes` was set. */
const uint64_t *memory_written(const struct memory *memory, const struct buffer *buffer);

/* Sets `count` bits, from bit `first` on. */
static inline void set_bits(uint64_t *words, uint64_t first, uint64_t count)
{
    for (uint64_t part; count; first += part, count -= part) {
        part = min_u64(count, 64 - first % 64);
        words[first / 64] |= low_bits((unsigned)part) << first % 64;
    }
}

/* For a memory whose other regions are all lent. A failure changes nothing. */
bool memory_resize_heap(struct memory *memory, uint64_t bytes, struct error *err);

/* heap.c. 0 if the heap is full. Releasing gives false for what is not an allocated block. */
uint64_t heap_allocate(struct memory *memory, uint64_t size);
bool heap_release(struct memory *memory, uint64_t address);

#endif
