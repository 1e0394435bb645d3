#include "gpu/mail.h"

#include <stdlib.h>
#include <string.h>

#include "base/team.h"

bool outbox_init(struct outbox *outbox, unsigned units)
{
    outbox->lists = calloc_aligned((size_t)units * ADDRESSES_PER_UNIT, sizeof *outbox->lists);
    outbox->used = calloc_aligned(divide_up(units, UNITS_PER_WORD), sizeof *outbox->used);
    outbox->earliest = NEVER;
    return outbox->lists && outbox->used;
}

void outbox_free(struct outbox *outbox, unsigned units)
{
    for (unsigned i = 0; outbox->lists && i < units * ADDRESSES_PER_UNIT; i++)
        free(outbox->lists[i].items);
    free(outbox->lists);
    free(outbox->used);
}

static bool comes_before(const struct message *a, const struct message *b)
{
    return a->time < b->time || (a->time == b->time && a->source < b->source);
}

/* Stable, and quick on the nearly sorted input that it gets. */
static void insertion_sort(struct inbox *inbox, size_t first_new)
{
    struct message *items = inbox->items;
    for (size_t i = max_u64(first_new, inbox->head + 1); i < inbox->count; i++) {
        if (!comes_before(&items[i], &items[i - 1]))
            continue;
        struct message moving = items[i];
        size_t at = i;
        for (; at > inbox->head && comes_before(&moving, &items[at - 1]); at--)
            items[at] = items[at - 1];
        items[at] = moving;
    }
}

/* Copies the lists to `out` roughly in time order, by dealing them into buckets of time. */
static void deal_by_time(message_list *const *lists, unsigned list_count, size_t total,
                         struct message *out)
{
    enum { MOST_BUCKETS = 1024 };
    sim_time first = NEVER, last = 0;
    for (unsigned i = 0; i < list_count; i++) {
        for (size_t j = 0; j < lists[i]->count; j++) {
            first = min_u64(first, lists[i]->items[j].time);
            last = max_u64(last, lists[i]->items[j].time);
        }
    }
    uint64_t width = (last - first) / min_u64(2 * total, MOST_BUCKETS);
    unsigned shift = 64 - (unsigned)__builtin_clzll(width | 1);
    size_t buckets = ((last - first) >> shift) + 1;

    uint32_t starts[MOST_BUCKETS + 2];
    memset(starts, 0, (buckets + 1) * sizeof *starts);
    for (unsigned i = 0; i < list_count; i++)
        for (size_t j = 0; j < lists[i]->count; j++)
            starts[((lists[i]->items[j].time - first) >> shift) + 1]++;
    for (size_t i = 1; i < buckets; i++)
        starts[i] += starts[i - 1];
    for (unsigned i = 0; i < list_count; i++)
        for (size_t j = 0; j < lists[i]->count; j++)
            out[starts[(lists[i]->items[j].time - first) >> shift]++] = lists[i]->items[j];
}

bool inbox_collect(struct inbox *inbox, struct outbox *outboxes, unsigned threads, unsigned unit,
                   enum lane lane)
{
    message_list *lists[MAX_THREADS];
    unsigned list_count = 0;
    size_t total = 0;
    for (unsigned i = 0; i < threads; i++) {
        if (mail_lanes(outboxes[i].used, unit) & bit(lane)) {
            lists[list_count] = &outboxes[i].lists[unit * ADDRESSES_PER_UNIT + lane];
            total += lists[list_count++]->count;
        }
    }
    if (!total)
        return true;

    size_t unread = inbox->count - inbox->head;
    if (inbox->head && inbox->head >= unread) {
        memmove(inbox->items, inbox->items + inbox->head, unread * sizeof *inbox->items);
        inbox->head = 0;
        inbox->count = unread;
    }
    if (!array_reserve(inbox, total))
        return false;
    deal_by_time(lists, list_count, total, inbox->items + inbox->count);
    inbox->count += total;
    insertion_sort(inbox, inbox->count - total);
    for (unsigned i = 0; i < list_count; i++)
        lists[i]->count = 0;
    return true;
}
