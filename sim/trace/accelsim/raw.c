/* The raw form (.trace): all warps interleaved, each line led by its block and warp. */
#include <stdlib.h>

#include "base/bits.h"
#include "trace/accelsim/fields.h"
#include "trace/accelsim/kernel_file.h"

enum { BASIC_PREFIX = 4, CLUSTER_FIELDS = 7, CORE_FIELDS = 2, POSITION_IN_CLUSTER = 7 };

/* A block is held only until its last thread exits, so memory follows what was resident. */
struct open_block {
    struct block_recording *recording; /* NULL if this place is free */
    uint32_t exited[MAX_BLOCK_WARPS];
    uint32_t mid_copy; /* warps that are between the two lines of an asynchronous copy */
    uint32_t threads_left;
    uint64_t id, next_free;
};

struct raw_reader {
    struct kernel_file *file;
    unsigned prefix_length;
    ARRAY(struct open_block) blocks;
    uint64_t first_free; /* plus 1 */
    struct table places; /* a block's id -> where it is or was held, plus 1 */
};

/* No header announces the optional fields, so count back from the first 8-digit mask. */
static bool measure_prefix(struct raw_reader *raw, const char *line, struct error *err)
{
    unsigned fields = 0;
    for (uint64_t mask; *line; field_skip(&line), fields++) {
        const char *rest = line;
        if (fields > BASIC_PREFIX && field_length(line) == 8 && field_hex(&rest, &mask) &&
            field_length(rest) == 1)
            break;
    }
    raw->prefix_length = fields - 1 - raw->file->header.has_line_numbers;
    unsigned extra = raw->prefix_length - BASIC_PREFIX;
    return (*line && (extra == 0 || extra == CORE_FIELDS || extra == CLUSTER_FIELDS ||
                      extra == CLUSTER_FIELDS + CORE_FIELDS)) ||
           fail(err, "expected #BEGIN_TB, or an instruction led by its block and warp");
}

static struct open_block *find_block(struct raw_reader *raw, uint64_t id, struct error *err)
{
    uint64_t known = table_get(&raw->places, id);
    struct open_block *block = known ? &raw->blocks.items[known - 1] : NULL;
    if (block && block->recording && block->id == id)
        return block;
    if (block) {
        error_set(err, ST_BAD_INPUT, "the block goes on after all its threads have exited");
        return NULL;
    }
    uint64_t *place = array_reserve(&raw->blocks, 1) ? table_put(&raw->places, id) : NULL;
    if (!place) {
        (void)fail_memory(err);
        return NULL;
    }
    *place = raw->first_free ? raw->first_free : ++raw->blocks.count;
    block = &raw->blocks.items[*place - 1];
    raw->first_free = raw->first_free ? block->next_free : 0;
    *block = (struct open_block){.recording = recorder_begin_block(raw->file->recorder, id, err),
                                 .threads_left = (uint32_t)volume(raw->file->header.launch.block),
                                 .id = id};
    return block->recording ? block : NULL;
}

static bool close_block(struct raw_reader *raw, struct open_block *block, struct error *err)
{
    struct block_recording *recording = block->recording;
    block->recording = NULL;
    block->next_free = raw->first_free;
    raw->first_free = (uint64_t)(block - raw->blocks.items) + 1;
    return recorder_end_block(raw->file->recorder, recording, err);
}

/* The lanes of this warp that the block's size gives a thread. */
static uint32_t launched_lanes(const struct launch *launch, unsigned warp)
{
    uint64_t threads = volume(launch->block) - (uint64_t)warp * WARP_LANES;
    return (uint32_t)low_bits((unsigned)min_u64(threads, WARP_LANES));
}

static bool read_line(struct raw_reader *raw, const char *line, struct error *err)
{
    struct kernel_file *file = raw->file;
    uint32_t prefix[BASIC_PREFIX + CLUSTER_FIELDS + CORE_FIELDS] = {0};
    uint64_t number, id;
    for (unsigned i = 0; i < raw->prefix_length; i++) {
        if (!field_count(&line, UINT32_MAX, &number))
            return fail_field(line, "block and warp numbers", err);
        prefix[i] = (uint32_t)number;
    }
    unsigned warp = prefix[3];
    if (!kernel_file_block_id(file, prefix, &id, err) || !kernel_file_check_warp(file, warp, err) ||
        !kernel_file_note_cluster(file, &prefix[POSITION_IN_CLUSTER], err))
        return false;
    struct open_block *block = find_block(raw, id, err);
    const struct form *form =
        block ? decoder_read(&file->decoder, line, &file->execution, err) : NULL;
    if (!form)
        return false;

    /* An asynchronous copy has two lines. The first, its shared destination, is dropped. */
    if (form->op.kind == OP_COPY_ASYNC) {
        block->mid_copy ^= (uint32_t)bit(warp);
        if (block->mid_copy & bit(warp))
            return true;
    }
    if (!decoder_record(&file->decoder, block->recording, warp, &file->execution, err))
        return false;
    if (form->op.kind != OP_EXIT)
        return true;
    uint32_t leaving = file->execution.mask & launched_lanes(&file->header.launch, warp);
    block->threads_left -= count_bits(leaving & ~block->exited[warp]);
    block->exited[warp] |= leaving;
    return block->threads_left || close_block(raw, block, err);
}

bool read_raw(struct kernel_file *file, char *line, struct error *err)
{
    struct raw_reader raw = {.file = file};
    bool ok = measure_prefix(&raw, line, err);
    for (; ok && line; line = ok ? kernel_file_next_line(file, err) : NULL)
        ok = *line == '#' || read_line(&raw, line, err);
    ok = ok && !file->lines.failed;

    for (size_t i = 0; i < raw.blocks.count; i++) {
        struct open_block *block = &raw.blocks.items[i];
        if (block->recording && ok) {
            file->import->census.doubts[DOUBT_UNFINISHED_BLOCK]++;
            ok = close_block(&raw, block, err);
        }
        block_recording_free(block->recording);
    }
    free(raw.blocks.items);
    table_free(&raw.places);
    return ok;
}
