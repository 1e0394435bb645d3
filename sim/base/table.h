/* A hash table from 64-bit keys to 64-bit values. A zeroed table is empty. */
#ifndef GPUSIM_BASE_TABLE_H
#define GPUSIM_BASE_TABLE_H

#include <stddef.h>
#include <stdint.h>

struct table {
    struct table_entry {
        uint64_t key, value; /* a value of 0 marks a free entry */
    } * entries;
    size_t count, capacity;
};

/* 0 if the key is absent. */
uint64_t table_get(const struct table *table, uint64_t key);

/* Where the key's value is kept; NULL if memory ran out. The caller must leave it non-zero. */
uint64_t *table_put(struct table *table, uint64_t key);

void table_free(struct table *table);

#endif
