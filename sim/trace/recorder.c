#include "trace/recorder.h"

#include <stdlib.h>
#include <string.h>

#include "base/bits.h"
#include "kernel/loops.h"
#include "kernel/patterns.h"
#include "trace/chunk.h"

enum {
    /* Room for a step's header and one access whose every number takes ten bytes. */
    SEGMENT_FULL = MAX_SEGMENT_BYTES - 16 - 10 * (WARP_LANES + 3),
    /* Enough blocks to compress well, and few enough to unpack for the sake of one. */
    BLOCKS_CHUNK_FULL = 32 << 10,
};

struct warp_recording {
    struct bytes head;    /* the first segment, which is stored with the block */
    struct bytes tail;    /* later segments, packed as chunks */
    struct bytes segment; /* the one being written */
    uint64_t tail_count;
    struct stream_state state;
    size_t count_at;  /* where the current step keeps its count; 0 if no step is open */
    uint32_t last_op; /* plus 1, if it was a branch that some lane took */
};

struct block_recording {
    uint64_t id;
    unsigned warp_count;
    struct warp_recording warps[];
};

struct index_entry {
    uint64_t id, order, chunk;
    uint32_t offset;
};

struct recorder {
    struct trace_writer *writer;
    struct launch launch;
    const struct kernel *described; /* may be NULL */
    ARRAY(struct op) ops;
    ARRAY(struct index_entry) index;
    size_t index_written; /* entries before this one know their chunk */
    struct bytes blocks;  /* the chunk being filled */
    uint64_t instructions;
    struct pattern_book book;
};

struct recorder *recorder_create(struct trace_writer *writer, const struct launch *launch,
                                 struct error *err)
{
    if (!launch_check(launch, err))
        return NULL;
    struct recorder *recorder = calloc(1, sizeof *recorder);
    if (!recorder) {
        (void)fail_memory(err);
        return NULL;
    }
    recorder->writer = writer;
    recorder->launch = *launch;
    return recorder;
}

void recorder_destroy(struct recorder *recorder)
{
    if (!recorder)
        return;
    free(recorder->ops.items);
    free(recorder->index.items);
    bytes_free(&recorder->blocks);
    pattern_book_free(&recorder->book);
    free(recorder);
}

struct recorder *recorder_for_kernel(struct trace_writer *writer, const struct kernel *kernel,
                                     struct error *err)
{
    struct recorder *recorder = recorder_create(writer, &kernel->launch, err);
    bool ok = recorder != NULL;
    for (uint32_t i = 0, number; ok && i < kernel->op_count; i++)
        ok = recorder_add_op(recorder, &kernel->ops[i], &number, err);
    if (!ok) {
        recorder_destroy(recorder);
        return NULL;
    }
    recorder->described = kernel;
    return recorder;
}

/* Fills in what a cursor gave for the op, for the lanes of `execution->mask`. */
static void execution_take(struct execution *execution, const struct op *op,
                           const struct access *access)
{
    if (op->kind == OP_COPY_BULK) {
        execution->bulk = access->bulk;
        return;
    }
    execution->value = access->value;
    for (uint32_t rest = execution->mask; rest; rest &= rest - 1)
        execution->addresses[lowest_bit(rest)] =
            access->base + (uint64_t)access->offsets[lowest_bit(rest)];
}

struct launch *recorder_launch(struct recorder *recorder)
{
    return &recorder->launch;
}

struct op *recorder_ops(struct recorder *recorder, size_t *count)
{
    *count = recorder->ops.count;
    return recorder->ops.items;
}

uint64_t recorder_block_count(const struct recorder *recorder)
{
    return recorder->index.count;
}

bool recorder_add_op(struct recorder *recorder, const struct op *op, uint32_t *index,
                     struct error *err)
{
    const char *defect = op_defect(op);
    if (defect)
        return fail(err, "%s cannot run: %s", op->name, defect);
    if (recorder->ops.count == MAX_OPS)
        return fail(err, "a kernel can have at most %d distinct instructions", MAX_OPS);
    *index = (uint32_t)recorder->ops.count;
    return array_push(&recorder->ops, *op) || fail_memory(err);
}

struct block_recording *recorder_begin_block(struct recorder *recorder, uint64_t id,
                                             struct error *err)
{
    unsigned warps = launch_warps(&recorder->launch);
    struct block_recording *block = calloc(1, sizeof *block + warps * sizeof *block->warps);
    if (!block) {
        (void)fail_memory(err);
        return NULL;
    }
    block->id = id;
    block->warp_count = warps;
    for (unsigned i = 0; i < warps; i++)
        block->warps[i].state = STREAM_START;
    return block;
}

void block_recording_free(struct block_recording *block)
{
    for (unsigned i = 0; block && i < block->warp_count; i++) {
        bytes_free(&block->warps[i].head);
        bytes_free(&block->warps[i].tail);
        bytes_free(&block->warps[i].segment);
    }
    free(block);
}

uint64_t block_recording_id(const struct block_recording *block)
{
    return block->id;
}

static void end_segment(struct recorder *recorder, struct warp_recording *warp)
{
    if (!warp->head.count && !warp->head.failed) {
        warp->head = warp->segment;
        warp->segment = (struct bytes){0};
    } else if (warp->segment.count || warp->segment.failed) {
        chunk_put(&warp->tail, recorder->writer->compressor, CHUNK_SEGMENT, &warp->segment);
        warp->tail_count++;
        warp->segment.count = 0;
    }
    warp->state = STREAM_START;
    warp->count_at = 0;
}

static void put_step(struct warp_recording *warp, const struct execution *now, uint32_t loop)
{
    struct bytes *out = &warp->segment;
    unsigned flags = (now->op != warp->state.next_op ? STEP_NEW_OP : 0) |
                     (now->mask != warp->state.mask ? STEP_NEW_MASK : 0) | (loop ? STEP_LOOP : 0);
    warp->state.next_op = now->op + 1;
    warp->state.mask = now->mask;
    if (!flags && warp->count_at && !out->failed && out->items[warp->count_at] < MAX_STEP_OPS) {
        out->items[warp->count_at]++;
        return;
    }
    put_fixed(out, flags, 1);
    warp->count_at = out->count;
    put_fixed(out, 1, 1);
    if (flags & STEP_NEW_OP)
        put_varint(out, now->op);
    if (flags & STEP_NEW_MASK)
        put_fixed(out, now->mask, 4);
    if (flags & STEP_LOOP)
        put_varint(out, loop - 1);
}

static void put_bulk(struct warp_recording *warp, const struct bulk *bulk)
{
    struct bytes *out = &warp->segment;
    put_signed(out, (int64_t)(bulk->address - warp->state.base[SPACE_GLOBAL]));
    warp->state.base[SPACE_GLOBAL] = bulk->address;
    for (unsigned axis = 0; axis < BULK_AXES; axis++) {
        put_varint(out, bulk->counts[axis]);
        put_signed(out, (int64_t)bulk->strides[axis]);
    }
    put_varint(out, bulk->row_bytes);
    put_varint(out, bulk->bytes);
    put_varint(out, bulk->barrier);
    put_varint(out, bulk->multicast);
}

static void put_access(struct recorder *recorder, struct warp_recording *warp, const struct op *op,
                       const struct execution *now)
{
    struct bytes *out = &warp->segment;
    struct pattern pattern;
    uint64_t base;
    uint32_t number =
        pattern_book_enter(&recorder->book, now->addresses, now->mask, &base, &pattern);
    put_varint(out, number == PATTERN_UNIQUE ? 0 : number + 1);
    put_signed(out, (int64_t)(base - warp->state.base[op->space]));
    warp->state.base[op->space] = base;
    if (number == PATTERN_UNIQUE)
        put_offsets(out, pattern.offsets, now->mask);
    if (op_has_value(op))
        put_varint(out, now->value);
}

void recorder_add(struct recorder *recorder, struct block_recording *block, unsigned warp_index,
                  const struct execution *execution)
{
    struct warp_recording *warp = &block->warps[warp_index];
    const struct op *ops = recorder->ops.items, *op = &ops[execution->op];
    if (warp->segment.count > SEGMENT_FULL)
        end_segment(recorder, warp);
    bool went_back = warp->last_op && op->pc <= ops[warp->last_op - 1].pc;
    put_step(warp, execution, went_back ? warp->last_op : 0);
    if (op->kind == OP_COPY_BULK && execution->mask)
        put_bulk(warp, &execution->bulk);
    else if (op->space != SPACE_NONE && execution->mask)
        put_access(recorder, warp, op, execution);
    warp->last_op = op->kind == OP_BRANCH && execution->mask ? execution->op + 1 : 0;
    recorder->instructions++;
}

static bool flush_blocks(struct recorder *recorder, struct error *err)
{
    if (recorder->index_written == recorder->index.count)
        return true;
    while (recorder->index_written < recorder->index.count)
        recorder->index.items[recorder->index_written++].chunk = recorder->writer->offset;
    bool ok = trace_writer_put_chunk(recorder->writer, CHUNK_BLOCKS, &recorder->blocks, err);
    recorder->blocks.count = 0;
    return ok;
}

static bool write_block(struct recorder *recorder, struct block_recording *block, struct error *err)
{
    struct bytes *out = &recorder->blocks;
    struct index_entry entry = {.id = block->id, .offset = (uint32_t)out->count};
    if (recorder->index.count == MAX_BLOCKS)
        return fail(err, "a kernel can have at most %d recorded blocks", MAX_BLOCKS);
    if (!array_push(&recorder->index, entry))
        return fail_memory(err);

    put_varint(out, block->id);
    for (unsigned i = 0; i < block->warp_count; i++) {
        struct warp_recording *warp = &block->warps[i];
        end_segment(recorder, warp);
        put_varint(out, warp->tail_count);
        if (warp->tail_count)
            put_varint(out, recorder->writer->offset);
        put_varint(out, warp->head.count);
        put_bytes(out, warp->head.items, warp->head.count);
        out->failed |= warp->head.failed;
        if (!trace_writer_put_packed(recorder->writer, &warp->tail, err))
            return false;
    }
    return out->count < BLOCKS_CHUNK_FULL || flush_blocks(recorder, err);
}

bool recorder_end_block(struct recorder *recorder, struct block_recording *block, struct error *err)
{
    bool ok = write_block(recorder, block, err);
    block_recording_free(block);
    return ok;
}

bool recorder_copy_block(struct recorder *recorder, struct block *block, struct passed *sum,
                         struct error *err)
{
    struct block_recording *recording = recorder_begin_block(recorder, block->id, err);
    enum cursor_state state = recording ? CURSOR_END : CURSOR_FAILED;
    struct execution execution = {0};
    struct access access = {0};
    for (unsigned warp = 0; state != CURSOR_FAILED && warp < recording->warp_count; warp++) {
        struct cursor *cursor = block->warps[warp];
        for (struct step step; (state = cursor->next_step(cursor, 0, &step, err)) == CURSOR_STEP;) {
            sum->ops += step.count;
            execution.mask = step.mask;
            for (execution.op = step.op; execution.op < step.op + step.count; execution.op++) {
                const struct op *op = &recorder->ops.items[execution.op];
                sum->products += op_is_matrix(op) ? (uint64_t)op->m * op->n * op->k : 0;
                if (op->space && step.mask) {
                    cursor->next_access(cursor, op, step.mask, &access);
                    execution_take(&execution, op, &access);
                }
                recorder_add(recorder, recording, warp, &execution);
            }
        }
    }
    if (state != CURSOR_FAILED)
        return recorder_end_block(recorder, recording, err);
    block_recording_free(recording);
    return false;
}

static int by_dispatch_order(const void *left, const void *right)
{
    const struct index_entry *a = left, *b = right;
    if (a->order != b->order)
        return a->order < b->order ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

/* Orders blocks by their cluster's first block, and then by their own id. */
static bool sort_index(struct recorder *recorder, struct error *err)
{
    const struct launch *launch = &recorder->launch;
    struct index_entry *index = recorder->index.items;
    uint32_t at[3];
    for (size_t i = 0; i < recorder->index.count; i++) {
        launch_block_position(launch, index[i].id, at);
        for (int axis = 2; axis >= 0; axis--)
            index[i].order = index[i].order * launch->grid[axis] + at[axis] / launch->cluster[axis];
    }
    if (index)
        qsort(index, recorder->index.count, sizeof *index, by_dispatch_order);
    for (size_t i = 1; i < recorder->index.count; i++) {
        if (index[i].id == index[i - 1].id) {
            launch_block_position(launch, index[i].id, at);
            return fail(err, "block (%s) appears twice", shape_text(at).text);
        }
    }
    return true;
}

/* Writes the index chunks, and lists where they are in `kernel`. */
static bool write_index(struct recorder *recorder, struct bytes *kernel, struct error *err)
{
    struct bytes *entries = &recorder->blocks; /* empty by now */
    put_varint(kernel, recorder->index.count);
    for (size_t i = 0; i < recorder->index.count; i++) {
        put_fixed(entries, recorder->index.items[i].chunk, 8);
        put_fixed(entries, recorder->index.items[i].offset, 4);
        if ((i + 1) % INDEX_ENTRIES == 0 || i + 1 == recorder->index.count) {
            put_varint(kernel, recorder->writer->offset);
            if (!trace_writer_put_chunk(recorder->writer, CHUNK_INDEX, entries, err))
                return false;
            entries->count = 0;
        }
    }
    return true;
}

bool recorder_finish(struct recorder *recorder, const char *name, struct command *command,
                     struct error *err)
{
    if (strlen(name) >= KERNEL_NAME)
        return fail(err, "a kernel's name can have at most %d characters", KERNEL_NAME - 1);
    if (!launch_check(&recorder->launch, err) || !flush_blocks(recorder, err) ||
        !sort_index(recorder, err))
        return false;

    struct bytes kernel = {0};
    put_string(&kernel, name);
    put_launch(&kernel, &recorder->launch);
    put_varint(&kernel, recorder->ops.count);
    for (size_t i = 0; i < recorder->ops.count; i++)
        put_op(&kernel, &recorder->ops.items[i]);
    put_varint(&kernel, recorder->book.patterns.count);
    for (size_t i = 0; i < recorder->book.patterns.count; i++)
        put_offsets(&kernel, recorder->book.patterns.items[i].offsets, UINT32_MAX);
    bool ok = write_index(recorder, &kernel, err);
    if (recorder->described) {
        put_string(&kernel, recorder->described->source_name);
        put_string(&kernel, recorder->described->source_text);
        put_work(&kernel, &recorder->described->work);
    }

    *command = (struct command){.kind = COMMAND_KERNEL,
                                .target = recorder->writer->offset,
                                .instructions = recorder->instructions};
    ok = ok && trace_writer_put_chunk(recorder->writer, CHUNK_KERNEL, &kernel, err);
    bytes_free(&kernel);
    return ok;
}
