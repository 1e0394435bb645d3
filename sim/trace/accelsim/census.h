/* Counts what the model cannot time in full, to warn once about each sort of thing. */
#ifndef GPUSIM_TRACE_ACCELSIM_CENSUS_H
#define GPUSIM_TRACE_ACCELSIM_CENSUS_H

#include "trace/writer.h"

enum census_sort { CENSUS_UNKNOWN, CENSUS_UNTIMED, CENSUS_SORTS };

enum doubt {
    DOUBT_MISSING_BLOCKS,
    DOUBT_UNFINISHED_BLOCK,
    DOUBT_WAITS,
    DOUBT_OLD_WAITS,
    DOUBT_BARRIERS,
    DOUBT_COUNT
};

enum { CENSUS_NAMES = 8 };

/* Start it zeroed. */
struct census {
    struct census_list {
        char names[CENSUS_NAMES][OP_NAME];
        uint64_t counts[CENSUS_NAMES], others, total;
    } lists[CENSUS_SORTS];
    uint64_t doubts[DOUBT_COUNT];
};

void census_add(struct census *census, enum census_sort sort, const char *opcode, uint64_t count);

void census_write_notes(const struct census *census, struct trace_writer *writer);

#endif
