#include "memory/misses.h"

bool misses_init(struct misses *misses, unsigned entries)
{
    *misses = (struct misses){
        .entries = malloc(entries * sizeof *misses->entries),
        .waiters = malloc((size_t)entries * WAITERS_PER_ENTRY * sizeof *misses->waiters)};
    return misses->entries && misses->waiters && pool_init(&misses->entry_pool, entries) &&
           pool_init(&misses->waiter_pool, entries * WAITERS_PER_ENTRY);
}

void misses_free(struct misses *misses)
{
    free(misses->entries);
    free(misses->waiters);
    pool_free(&misses->entry_pool);
    pool_free(&misses->waiter_pool);
}

struct fetch misses_add(struct misses *misses, struct cache_line *line, struct waiter waiter)
{
    uint16_t index = pool_take(&misses->waiter_pool);
    waiter.next = NO_WAITER;
    misses->waiters[index] = waiter;

    if (line && line->miss) {
        struct miss *miss = &misses->entries[line->miss - 1];
        struct fetch fetch = {(uint16_t)(line->miss - 1), waiter.needs & (uint8_t)~miss->pending};
        misses->waiters[miss->last].next = index;
        miss->last = index;
        miss->pending |= fetch.sectors;
        misses->in_flight += fetch.sectors != 0;
        return fetch;
    }
    uint16_t id = pool_take(&misses->entry_pool);
    misses->entries[id] = (struct miss){line, index, index, waiter.needs};
    if (line)
        line->miss = (uint16_t)(id + 1);
    misses->in_flight++;
    return (struct fetch){id, waiter.needs};
}

uint16_t misses_fill(struct misses *misses, uint16_t id, unsigned sectors)
{
    struct miss *miss = &misses->entries[id];
    misses->in_flight--;
    miss->pending &= (uint8_t)~sectors;
    if (miss->line)
        miss->line->valid |= (uint8_t)sectors;
    if (!miss->pending) {
        if (miss->line)
            miss->line->miss = 0;
        pool_give(&misses->entry_pool, id);
        return miss->first;
    }

    /* Some still wait, so deal the list into those that do and those that do not. */
    uint16_t served, *served_end = &served, *waiting_end = &miss->first;
    for (uint16_t index = miss->first; index != NO_WAITER; index = misses->waiters[index].next) {
        struct waiter *waiter = &misses->waiters[index];
        waiter->needs &= (uint8_t)~sectors;
        if (waiter->needs) {
            *waiting_end = miss->last = index;
            waiting_end = &waiter->next;
        } else {
            *served_end = index;
            served_end = &waiter->next;
        }
    }
    *served_end = *waiting_end = NO_WAITER;
    return served;
}
