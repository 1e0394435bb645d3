/* Runs every spelling of an instruction on edge and random values, and compares it with a model. */
#ifndef GPUSIM_TESTS_SUPPORT_TRIALS_H
#define GPUSIM_TESTS_SUPPORT_TRIALS_H

#include "support/ptx.h"
#include "support/types.h"

enum { MAX_SOURCES = 4, MAX_WORDS = 10 };

struct spelling {
    char words[MAX_WORDS][16];      /* the opcode and its modifiers */
    const struct type *type, *last; /* the first and the last that it names */
    char rounding;                  /* as for round_whole; n if it names none */
};

/* One thread's instruction. Packed values are tried a part at a time, unless it has two results. */
struct trial {
    const struct spelling *is;
    uint64_t a, b, c, d;                 /* the sources */
    const uint64_t (*warp)[MAX_SOURCES]; /* those of each lane */
    unsigned lane;
    uint32_t members; /* what %members holds: the lanes of this one's group */

    /* A model returns the first result, and may set these. */
    uint64_t second;
    bool unspecified;
    bool any_nan;   /* will do, if the result is one */
    real tolerance; /* of a float */
};

/* Whether it is the opcode or a modifier. */
bool has(const struct trial *trial, const char *word);

/*
 * `operands` has a letter for each result, then "=", and one for each source:
 *   t, u  the first and the last type named     w  twice as wide as t     p  a predicate
 *   h, r, q  16, 32 and 64 bits                 n  a count, often out of range
 *   k  a constant byte     f  a t that lanes often share     x  a u, with every 16-bit value
 *
 * `code` may be NULL. In it, $ is the mnemonic, and #0, #1... are the operands. It may use the
 * 32-bit %s0 and %s1, and 16 bytes of its own at each of %global, %shared and `scratch`.
 */
struct rule {
    const char *pattern, *operands;
    uint64_t (*model)(struct trial *trial);
    const char *code;
};

/*
 * Each spelling runs on registers, on constants, and guarded with its result over a source. Half
 * of the runs are unoptimised. GPUSIM_SEEDS sets how many runs each spelling gets.
 */
void check_rules(const struct rule *rules, size_t count);

#endif
