/* Growing arrays, and zeroed memory that is aligned for sharing between host threads. */
#ifndef GPUSIM_BASE_ARRAY_H
#define GPUSIM_BASE_ARRAY_H

#include <stdbool.h>
#include <stddef.h>

#define ARRAY(type)             \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

/* Makes room for `extra` more items. False if memory ran out, which leaves the array as it was. */
#define array_reserve(array, extra)                                                    \
    ((array)->count + (extra) <= (array)->capacity ||                                  \
     array_grow(&(array)->items, &(array)->capacity, (array)->count + (size_t)(extra), \
                sizeof *(array)->items))

#define array_push(array, item) \
    (array_reserve(array, 1) ? ((array)->items[(array)->count++] = (item), true) : false)

bool array_grow(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size);

/* Like calloc, but the block shares no host cache line with another. */
void *calloc_aligned(size_t count, size_t size);

#endif
