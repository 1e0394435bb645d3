#include "base/array.h"

#include <stdlib.h>
#include <string.h>

#include "base/bits.h"

bool array_grow(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t grown = max_u64(max_u64(wanted, 8), *capacity * 2);
    if (grown > SIZE_MAX / item_size)
        return false;
    void *items;
    memcpy(&items, items_pointer, sizeof items);
    items = realloc(items, grown * item_size);
    if (!items)
        return false;
    memcpy(items_pointer, &items, sizeof items);
    *capacity = grown;
    return true;
}

void *calloc_aligned(size_t count, size_t size)
{
    size_t bytes = round_up(max_u64(count * size, 1), HOST_LINE);
    void *block = aligned_alloc(HOST_LINE, bytes);
    return block ? memset(block, 0, bytes) : NULL;
}
