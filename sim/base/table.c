#include "base/table.h"

#include <stdbool.h>
#include <stdlib.h>

#include "base/hash.h"

static struct table_entry *probe(const struct table *table, uint64_t key)
{
    size_t last = table->capacity - 1;
    size_t at = hash_u64(key) & last;
    while (table->entries[at].value && table->entries[at].key != key)
        at = (at + 1) & last;
    return &table->entries[at];
}

static bool grow(struct table *table)
{
    struct table grown = {.count = table->count};
    grown.capacity = table->capacity ? 2 * table->capacity : 64;
    grown.entries = calloc(grown.capacity, sizeof *grown.entries);
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->entries[i].value)
            *probe(&grown, table->entries[i].key) = table->entries[i];
    free(table->entries);
    *table = grown;
    return true;
}

uint64_t table_get(const struct table *table, uint64_t key)
{
    return table->capacity ? probe(table, key)->value : 0;
}

uint64_t *table_put(struct table *table, uint64_t key)
{
    if (2 * table->count >= table->capacity && !grow(table))
        return NULL;
    struct table_entry *entry = probe(table, key);
    table->count += !entry->value;
    entry->key = key;
    return &entry->value;
}

void table_free(struct table *table)
{
    free(table->entries);
    *table = (struct table){0};
}
