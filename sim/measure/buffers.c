/* Moves a plan's buffers to a real GPU and back. */
#include <stdatomic.h>
#include <stdlib.h>

#include "base/team.h"
#include "measure/image.h"

enum { BATCH_BYTES = 16 << 20, SHARE_BYTES = 64 << 10 };

void image_move_addresses(const struct image *image, bool to_card, uint8_t *bytes, uint64_t size)
{
    const struct plan *plan = image->plan;
    for (uint64_t at = 0, word; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        for (size_t i = 0; i < plan->buffers.count; i++) {
            const uint64_t ours = plan->buffers.items[i].address, its = image->places[i].address;
            const uint64_t offset = word - (to_card ? ours : its);
            if (its && offset <= buffer_bytes(&plan->buffers.items[i])) {
                word = (to_card ? its : ours) + offset;
                memcpy(bytes + at, &word, sizeof word);
                break;
            }
        }
    }
}

/* One stretch of a buffer, which host threads make together. */
struct batch {
    const struct image *image;
    const struct buffer *buffer;
    uint64_t offset, size;
    uint8_t *bytes;
    atomic_uint_fast64_t taken;
};

static void make_batch(void *context, unsigned thread)
{
    struct batch *batch = context;
    (void)thread;
    for (uint64_t at; (at = atomic_fetch_add(&batch->taken, SHARE_BYTES)) < batch->size;) {
        const uint64_t size = min_u64(SHARE_BYTES, batch->size - at);
        buffer_fill(batch->buffer, batch->offset + at, size, batch->bytes + at);
        if (batch->buffer->type == NUMBER_INT64)
            image_move_addresses(batch->image, true, batch->bytes + at, size);
    }
}

static bool fill_buffer(struct batch *batch, struct team *team, uint64_t address, bool exact,
                        struct error *err)
{
    const struct card *card = batch->image->card;
    const enum fill_kind kind = batch->buffer->fill.kind;
    const bool repeats =
        kind == FILL_CONSTANT || kind == FILL_NONE || (kind == FILL_RANDOM && !exact);
    const uint64_t total = buffer_bytes(batch->buffer);
    bool ok = true;
    for (batch->offset = 0; ok && batch->offset < total; batch->offset += BATCH_BYTES) {
        batch->size = min_u64(BATCH_BYTES, total - batch->offset);
        if (repeats && batch->offset) {
            ok = CUDA(card, err, cuMemcpyDtoD, address + batch->offset, address, batch->size);
            continue;
        }
        batch->taken = 0;
        team_run(team);
        ok = CUDA(card, err, cuMemcpyHtoD, address + batch->offset, batch->bytes, batch->size);
    }
    return ok;
}

bool image_fill(const struct image *image, bool exact, unsigned threads, struct error *err)
{
    struct batch batch = {.image = image, .bytes = calloc(BATCH_BYTES, 1)};
    if (!batch.bytes)
        return fail_memory(err);
    struct team *team = team_create(threads, make_batch, &batch, err);
    bool ok = team != NULL;
    for (size_t i = 0; ok && i < image->plan->buffers.count; i++) {
        batch.buffer = &image->plan->buffers.items[i];
        ok = !image->places[i].address ||
             fill_buffer(&batch, team, image->places[i].address, exact, err);
    }
    team_destroy(team);
    free(batch.bytes);
    return ok && card_wait(image->card, err);
}

bool image_read(const struct image *image, size_t buffer, uint8_t *bytes, struct error *err)
{
    const struct buffer *source = &image->plan->buffers.items[buffer];
    if (!CUDA(image->card, err, cuMemcpyDtoH, bytes, image->places[buffer].address,
              buffer_bytes(source)))
        return false;
    if (source->type == NUMBER_INT64)
        image_move_addresses(image, false, bytes, buffer_bytes(source));
    return true;
}
