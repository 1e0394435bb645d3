#include "gpu/sampling/repeats.h"

#include <math.h>

#include "base/hash.h"
#include "gpu/sampling/ledger.h"

#define LEAST_EFFORT (0.1 * EFFORT_SECOND)

/* A program's launches may be too small ever to reach that, so so many will do. */
enum { ENOUGH = 4, MANY = 16 };

/* Beyond this, everything is forgotten and measured again. */
enum { MOST_WORDS = 1 << 24, WORDS_EACH = 64 };

void repeats_free(struct repeats *repeats)
{
    for (size_t i = 0; i < repeats->known.count; i++)
        free(repeats->known.items[i].totals);
    free(repeats->known.items);
    table_free(&repeats->numbers);
    *repeats = (struct repeats){repeats->takes_any, .before = repeats->before};
}

/* Its name, and its size to within a factor of two. */
static uint64_t outline_of(const struct job *job)
{
    const char *name = job->kernel ? job->kernel->name : command_kind_name(job->command.kind);
    const uint64_t size = job->kernel ? job->kernel->block_count : job->command.bytes;
    return hash_bytes((uint64_t)ilogb((double)size + 1), name, strlen(name));
}

bool repeats_begin(struct repeats *repeats, const struct job *job, bool is_alone)
{
    const struct command *command = &job->command;
    const uint64_t fields[] = {command->kind, command->target, command->address, command->bytes,
                               repeats->takes_any ? repeats->before : 0};
    const uint64_t key = hash_bytes(0, fields, sizeof fields);
    const bool counts = is_alone && (job->kernel || repeats->takes_any);
    if (repeats->takes_any ? repeats->words > MOST_WORDS
                           : !counts || !table_get(&repeats->numbers, key))
        repeats_free(repeats);
    const size_t previous = repeats->current;
    repeats->before = outline_of(job);
    repeats->current = 0;
    if (!counts)
        return true;
    uint64_t *number = array_reserve(&repeats->known, 1) ? table_put(&repeats->numbers, key) : NULL;
    if (!number)
        return false;
    if (!*number) {
        repeats->known.items[repeats->known.count++] = (struct repeat){0};
        repeats->words += WORDS_EACH;
        *number = repeats->known.count;
    }
    repeats->current = *number;
    if (previous)
        repeats->known.items[previous - 1].follower = *number;
    return true;
}

bool repeats_note(struct repeats *repeats, double time, double effort, const double *totals,
                  size_t width)
{
    if (!repeats->current)
        return true;
    struct repeat *repeat = &repeats->known.items[repeats->current - 1];
    repeat->change = fabs(repeat->time / time - 1);
    repeat->time = time;
    repeat->effort += effort;
    if (!repeat->count++ || !width) /* most commands never come again */
        return true;
    if (!repeat->totals) {
        repeats->words += width;
        if (!(repeat->totals = malloc(width * sizeof *totals)))
            return false;
    }
    memcpy(repeat->totals, totals, width * sizeof *totals);
    return true;
}

static bool is_steady(const struct repeats *repeats, const struct repeat *repeat)
{
    const double tries = repeats->takes_any ? (double)repeat->count / ENOUGH : 0;
    return repeat->count >= 2 && (repeat->effort >= LEAST_EFFORT || tries >= 1) &&
           repeat->change <=
               REPEAT_TOLERANCE * (1 + repeat->effort / EFFORT_SECOND + floor(tries / 2));
}

const struct repeat *repeats_settled(const struct repeats *repeats)
{
    const struct repeat *known = repeats->known.items;
    const struct repeat *repeat = repeats->current ? &known[repeats->current - 1] : NULL;
    if (!repeat || !is_steady(repeats, repeat))
        return NULL;
    /* A skipped command leaves nothing in L2, so wait a while for the one after it to settle. */
    const bool is_needed = repeat->follower && !is_steady(repeats, &known[repeat->follower - 1]) &&
                           repeat->count < MANY && repeat->effort < 4 * EFFORT_SECOND;
    return is_needed ? NULL : repeat;
}
