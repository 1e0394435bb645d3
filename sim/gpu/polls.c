#include "gpu/polls.h"

static uint64_t key_of(const struct chip *chip, const struct message *message)
{
    return hash_u64(chip->jobs[message->job].serial) ^
           (message->line * LINE_BYTES + message->offset);
}

void polls_update(struct polls *polls, const struct chip *chip, struct worker *worker,
                  const struct message *message, const struct message *answer)
{
    uint64_t key = key_of(chip, message);
    uint64_t *writes = message->kind == MSG_POLL ? NULL : table_put(&polls->signals, key);
    if (writes) {
        ++*writes;
    } else if (message->kind != MSG_POLL || !array_push(&polls->waiting, *message)) {
        worker->outbox->failed = true;
        return;
    }

    size_t kept = 0;
    uint64_t count = table_get(&polls->signals, key);
    for (size_t i = 0; i < polls->waiting.count; i++) {
        const struct message poll = polls->waiting.items[i];
        if (poll.value > count || key_of(chip, &poll) != key) {
            polls->waiting.items[kept++] = poll;
            continue;
        }
        struct message wake = *answer;
        wake.id = poll.id;
        outbox_post(worker->outbox, poll.source, LANE_REPLY, &wake);
    }
    polls->waiting.count = kept;
}

void polls_free(struct polls *polls)
{
    table_free(&polls->signals);
    free(polls->waiting.items);
}
