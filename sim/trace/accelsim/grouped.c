/* The grouped form (.traceg): a block at a time, and within it a warp at a time. */
#include <inttypes.h>

#include "base/bits.h"
#include "trace/accelsim/fields.h"
#include "trace/accelsim/kernel_file.h"

struct group {
    struct block_recording *block; /* NULL until its position is known */
    uint64_t warp, warps_seen;
    bool has_warp;
};

static bool read_instructions(struct kernel_file *file, struct group *group, const char *count_text,
                              struct error *err)
{
    uint64_t count;
    if (!field_count(&count_text, INT64_MAX, &count))
        return fail_field(count_text, "a count of instructions", err);
    if (!group->has_warp)
        return fail(err, "expected `warp = N` before `insts`");
    group->has_warp = false;
    for (uint64_t done = 0; done < count; done++) {
        const char *line = kernel_file_next_line(file, err);
        if (file->lines.failed)
            return false;
        if (!line || *line == '#' || *line == 'w')
            return fail(err,
                        "the trace is truncated: warp %" PRIu64 " has %" PRIu64 " of its %" PRIu64
                        " instructions",
                        group->warp, done, count);
        if (!kernel_file_add_line(file, group->block, (unsigned)group->warp, line, err))
            return false;
    }
    return true;
}

static bool begin_warp(struct kernel_file *file, struct group *group, const char *number,
                       struct error *err)
{
    if (!field_count(&number, UINT32_MAX, &group->warp))
        return fail_field(number, "a warp's number", err);
    if (!kernel_file_check_warp(file, group->warp, err))
        return false;
    if (group->warps_seen & bit((unsigned)group->warp))
        return fail(err, "warp %" PRIu64 " appears twice in this block", group->warp);
    group->warps_seen |= bit((unsigned)group->warp);
    group->has_warp = true;
    return true;
}

static bool read_setting(struct kernel_file *file, struct group *group, char *key,
                         struct error *err)
{
    const char *value = split_at_equals(key);
    uint32_t position[3];
    if (!group->block) {
        uint64_t id;
        if (!value || strcmp(key, "thread block") != 0)
            return fail_field(key, "`thread block = X,Y,Z`", err);
        if (parse_triple(value, position, err) && kernel_file_block_id(file, position, &id, err))
            group->block = recorder_begin_block(file->recorder, id, err);
        return group->block != NULL;
    }
    if (value && strcmp(key, "warp") == 0)
        return begin_warp(file, group, value, err);
    if (value && strcmp(key, "insts") == 0)
        return read_instructions(file, group, value, err);
    if (value && strcmp(key, "cluster cta") == 0)
        return parse_triple(value, position, err) && kernel_file_note_cluster(file, position, err);
    if (value && (strcmp(key, "cluster id") == 0 || strcmp(key, "cluster rank") == 0))
        return true;
    return fail_field(key, "`warp = N` or #END_TB (is `insts` too small?)", err);
}

static bool read_block(struct kernel_file *file, struct error *err)
{
    struct group group = {0};
    for (;;) {
        char *line = kernel_file_next_line(file, err);
        if (line && group.block && strcmp(line, "#END_TB") == 0)
            return recorder_end_block(file->recorder, group.block, err);
        if (!line && !file->lines.failed)
            error_set(err, ST_BAD_INPUT, "the trace is truncated: it ends inside a block");
        if (!line || !read_setting(file, &group, line, err)) {
            block_recording_free(group.block);
            return false;
        }
    }
}

bool read_grouped(struct kernel_file *file, char *line, struct error *err)
{
    for (; line; line = kernel_file_next_line(file, err)) {
        if (strcmp(line, "#BEGIN_TB") != 0)
            return fail_field(line, "#BEGIN_TB", err);
        if (!read_block(file, err))
            return false;
    }
    return !file->lines.failed;
}
