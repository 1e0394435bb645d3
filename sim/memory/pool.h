/* Hands out the indices of a fixed array, so that the hot path never allocates. */
#ifndef GPUSIM_MEMORY_POOL_H
#define GPUSIM_MEMORY_POOL_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

/* The latest index given back is the next taken, so a light load touches little host memory. */
struct pool {
    uint16_t *returned;
    uint32_t size, used, ever_used;
};

static inline bool pool_init(struct pool *pool, uint32_t size)
{
    *pool = (struct pool){.returned = malloc(size * sizeof *pool->returned), .size = size};
    return pool->returned != NULL;
}

static inline void pool_free(struct pool *pool)
{
    free(pool->returned);
}

static inline bool pool_has_room(const struct pool *pool)
{
    return pool->used < pool->size;
}

static inline uint16_t pool_take(struct pool *pool)
{
    uint32_t waiting = pool->ever_used - pool->used++;
    return waiting ? pool->returned[waiting - 1] : (uint16_t)pool->ever_used++;
}

static inline void pool_give(struct pool *pool, uint16_t index)
{
    pool->returned[pool->ever_used - pool->used--] = index;
}

#endif
