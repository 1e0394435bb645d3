/* Works out what a SASS instruction does, and what its trace line leaves unsaid. */
#ifndef GPUSIM_TRACE_ACCELSIM_SASS_H
#define GPUSIM_TRACE_ACCELSIM_SASS_H

#include "kernel/op.h"

enum sass_trait {
    PAIRS = 1 << 0,             /* every operand is 64 bits */
    WRITES_PAIR = 1 << 1,       /* unless it says .32 */
    CONVERTS = 1 << 2,          /* its modifiers give the operands' types */
    SETS_PREDICATE = 1 << 3,    /* traces omit predicates, so one stands for them all */
    READS_PREDICATE = 1 << 4,   /* its guard */
    RESULT_IN_SOURCES = 1 << 5, /* operand 0 is a predicate, so the result is listed as a source */
    GENERIC = 1 << 6,           /* the address decides the space */
    MATRIX_ROWS = 1 << 7,
    BULK_COPY = 1 << 8, /* its line has TMA's own fields */
    UNTIMED = 1 << 9,
    UNKNOWN = 1 << 10,
    MBARRIER = 1 << 11,
    VALUE_IN_REGISTER = 1 << 12, /* an mbarrier op's; otherwise each lane counts 1 */
    ALSO_EXPECTS = 1 << 13,      /* an arrival whose register holds bytes to expect first */
    MAY_BE_REMOTE = 1 << 14,     /* its shared address may be another block's */
};

/* A register as the trace lists it: `count` is 1, or 0 for a zero register. */
struct sass {
    char opcode[OP_NAME];
    struct operand destination, sources[OP_MAX_READS - 1];
    unsigned source_count;
    bool has_destination, has_addresses;
};

/* Fills in all of `op` but its pc and line, and what immediates decide. Returns its traits. */
unsigned sass_decode(const struct sass *sass, struct op *op);

#endif
