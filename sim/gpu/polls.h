/* Warps that wait for the nth write to a word. The word's home slice keeps the count. */
#ifndef GPUSIM_GPU_POLLS_H
#define GPUSIM_GPU_POLLS_H

#include "base/table.h"
#include "gpu/chip.h"

/* Start it zeroed. */
struct polls {
    struct table signals; /* a launch and a word -> the writes so far */
    message_list waiting;
};

/* Takes a MSG_POLL or a write that signals, and answers the polls that are then satisfied. */
void polls_update(struct polls *polls, const struct chip *chip, struct worker *worker,
                  const struct message *message, const struct message *answer);

void polls_free(struct polls *polls);

#endif
