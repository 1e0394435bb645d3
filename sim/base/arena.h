/* Many small allocations that are freed together. A zeroed arena is empty. */
#ifndef GPUSIM_BASE_ARENA_H
#define GPUSIM_BASE_ARENA_H

#include <stddef.h>

struct arena {
    struct arena_page *page;
    size_t used;
};

/* Each gives NULL if memory ran out. New memory is zeroed, and aligned for any type. */
void *arena_take(struct arena *arena, size_t size);
void *arena_copy(struct arena *arena, const void *data, size_t size);
char *arena_text(struct arena *arena, const char *text, size_t length);

void arena_free(struct arena *arena);

#endif
