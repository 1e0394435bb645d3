#include "base/arena.h"

#include <stdlib.h>
#include <string.h>

#include "base/bits.h"

enum { PAGE_BYTES = 64 << 10 };

struct arena_page {
    struct arena_page *previous;
    size_t size;
    _Alignas(max_align_t) unsigned char bytes[];
};

void *arena_take(struct arena *arena, size_t size)
{
    size = round_up(size, _Alignof(max_align_t));
    if (!arena->page || arena->page->size - arena->used < size) {
        size_t room = max_u64(size, PAGE_BYTES);
        struct arena_page *page = calloc(1, sizeof *page + room);
        if (!page)
            return NULL;
        page->previous = arena->page;
        page->size = room;
        *arena = (struct arena){page, 0};
    }
    arena->used += size;
    return arena->page->bytes + arena->used - size;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    void *copy = arena_take(arena, size);
    return copy && size ? memcpy(copy, data, size) : copy;
}

char *arena_text(struct arena *arena, const char *text, size_t length)
{
    char *copy = arena_take(arena, length + 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

void arena_free(struct arena *arena)
{
    while (arena->page) {
        struct arena_page *previous = arena->page->previous;
        free(arena->page);
        arena->page = previous;
    }
}
