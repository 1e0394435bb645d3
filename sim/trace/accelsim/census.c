#include "trace/accelsim/census.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

void census_add(struct census *census, enum census_sort sort, const char *opcode, uint64_t count)
{
    struct census_list *list = &census->lists[sort];
    char base[OP_NAME];
    snprintf(base, sizeof base, "%.*s", (int)strcspn(opcode, "."), opcode);
    list->total += count;
    for (unsigned i = 0; i < CENSUS_NAMES; i++) {
        if (!list->counts[i] || strcmp(list->names[i], base) == 0) {
            memcpy(list->names[i], base, sizeof base);
            list->counts[i] += count;
            return;
        }
    }
    list->others += count;
}

void census_write_notes(const struct census *census, struct trace_writer *writer)
{
    static const char *const openings[CENSUS_SORTS] = {
        [CENSUS_UNKNOWN] = "instructions with an unknown opcode run as plain ALU ops",
        [CENSUS_UNTIMED] = "instructions whose memory traffic and waits are not timed",
    };
    static const char *const doubts[DOUBT_COUNT] = {
        [DOUBT_MISSING_BLOCKS] = "kernels that lack some of their grid's blocks, as if cut short",
        [DOUBT_UNFINISHED_BLOCK] = "blocks whose threads do not all exit, as if cut short",
        [DOUBT_WAITS] = "kernels that lack what ends some wait on an mbarrier or a cluster, so "
                        "that no such wait is timed",
        [DOUBT_OLD_WAITS] = "kernels whose waits on mbarriers or clusters are not timed, as that "
                            "needs tracer version 6",
        [DOUBT_BARRIERS] =
            "kernels whose named barriers are unclear, so that each waits for the whole block",
    };
    char note[MAX_NOTE_BYTES]; /* twice the longest list */
    for (unsigned doubt = 0; doubt < DOUBT_COUNT; doubt++) {
        sprintf(note, "%s: %" PRIu64, doubts[doubt], census->doubts[doubt]);
        if (census->doubts[doubt])
            trace_writer_add_note(writer, note);
    }
    for (unsigned sort = 0; sort < CENSUS_SORTS; sort++) {
        const struct census_list *list = &census->lists[sort];
        if (!list->total)
            continue;
        char *end = note + sprintf(note, "%s: %" PRIu64, openings[sort], list->total);
        for (unsigned i = 0; i < CENSUS_NAMES && list->counts[i]; i++)
            end += sprintf(end, "%s%s %" PRIu64, i ? ", " : " (", list->names[i], list->counts[i]);
        if (list->others)
            end += sprintf(end, ", others %" PRIu64, list->others);
        sprintf(end, ")");
        trace_writer_add_note(writer, note);
    }
}
