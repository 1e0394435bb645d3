/* Words that share a register form a slot, and slots that must be neighbours form a group. */
#ifndef GPUSIM_PTX_LOWER_GROUPS_H
#define GPUSIM_PTX_LOWER_GROUPS_H

#include "ptx/lower/lowering.h"

/* The nth op reads at time 2n + 2 and writes at 2n + 3. */
struct range {
    uint32_t start, end;
    struct range *next; /* later */
};

struct group {
    struct group *parent; /* NULL, or the group that it became part of, at `offset` */
    struct range **slots, *only_slot;
    uint16_t width, offset;
    uint8_t file;

    /* For the allocator. */
    bool is_listed, is_placed;
    uint16_t physical;
    uint32_t rivals; /* a list in `links` of the words that are best in another bank */
};

struct groups {
    struct group **of_word;
    uint32_t *order; /* the ops that remain, as they will be in the program */
    uint32_t op_count;
};

/* Joins words as their ops require, with moves where that fails, and then as moves suggest. */
void form_groups(struct lowering *l, struct groups *groups);

/* The group that holds the word, and the word's slot in it. */
struct group *group_of(const struct groups *groups, uint32_t word, unsigned *slot);

static inline unsigned alignment_of(unsigned width)
{
    return width > 2 ? 4 : width;
}

#endif
