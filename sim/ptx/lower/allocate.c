/*
 * Gives each group the lowest registers that are free whenever it is live, minding the banks.
 * Nothing is spilled: the numbers only time the ops, so when a file is full, values share.
 */
#include <stdlib.h>

#include "ptx/lower/groups.h"

enum { SET_WORDS = (REG_COUNT + 63) / 64, BANKS = 2, STACK_POINTER = 1, FIRST_SUM = 24 };

static const struct {
    uint16_t first, end;
} files[] = {
    [FILE_GENERAL] = {0, REG_UNIFORM - 1},
    [FILE_UNIFORM] = {REG_UNIFORM + 4, REG_PREDICATE - 1},
    [FILE_PREDICATE] = {REG_PREDICATE, REG_UNIFORM_PREDICATE - 1},
    [FILE_UNIFORM_PREDICATE] = {REG_UNIFORM_PREDICATE, REG_COUNT - 1},
};

struct register_set {
    uint64_t bits[SET_WORDS];
};

/* A node of a binary tree over time: the registers taken for all of its span, and for any of it. */
struct span {
    struct register_set all, any;
};

struct allocator {
    struct lowering *l;
    struct groups groups;
    struct span *spans;
    size_t leaves;
    size_t overflows;
    unsigned used;
};

static void unite(struct register_set *set, const struct register_set *more)
{
    for (unsigned i = 0; i < SET_WORDS; i++)
        set->bits[i] |= more->bits[i];
}

static bool holds(const struct register_set *set, unsigned reg)
{
    return set->bits[reg / 64] >> reg % 64 & 1;
}

static void find_taken(const struct allocator *a, const struct range *range,
                       struct register_set *taken)
{
    size_t low = a->leaves + range->start, high = a->leaves + range->end;
    for (size_t left = low / 2, right = (high - 1) / 2; left; left /= 2, right /= 2) {
        unite(taken, &a->spans[left].all);
        if (right != left)
            unite(taken, &a->spans[right].all);
    }
    for (; low < high; low /= 2, high /= 2) {
        if (low % 2)
            unite(taken, &a->spans[low++].any);
        if (high % 2)
            unite(taken, &a->spans[--high].any);
    }
}

static void take(struct allocator *a, const struct range *range, unsigned reg)
{
    const uint64_t mask = bit(reg % 64);
    size_t low = a->leaves + range->start, high = a->leaves + range->end;
    for (size_t left = low / 2, right = (high - 1) / 2; left; left /= 2, right /= 2) {
        a->spans[left].any.bits[reg / 64] |= mask;
        a->spans[right].any.bits[reg / 64] |= mask;
    }
    for (; low < high; low = (low + 1) / 2, high /= 2) {
        const size_t ends[] = {low % 2 ? low : 0, high % 2 ? high - 1 : 0}; /* span 0 is spare */
        for (size_t i = 0; i < COUNT_OF(ends); i++) {
            a->spans[ends[i]].all.bits[reg / 64] |= mask;
            a->spans[ends[i]].any.bits[reg / 64] |= mask;
        }
    }
}

/* For a single register: positive if the odd bank would have fewer conflicts. */
static int bank_preference(const struct allocator *a, const struct group *group)
{
    int preference = 0;
    FOR_LINKS (link, &a->l->links, group->rivals) {
        unsigned slot;
        const struct group *rival = group_of(&a->groups, a->l->links.items[link - 1].item, &slot);
        if (rival->is_placed)
            preference += (rival->physical + slot) % BANKS ? -1 : 1;
    }
    return preference;
}

static unsigned choose_register(struct allocator *a, const struct group *group)
{
    /* Only a wgmma's sums are this wide, and ptxas never puts them lower. */
    const bool is_sums = group->file == FILE_GENERAL && group->width > 8;
    const unsigned first = is_sums ? FIRST_SUM : files[group->file].first,
                   end = files[group->file].end;
    struct register_set taken[MAX_RUN];
    for (unsigned slot = 0; slot < group->width; slot++) {
        taken[slot] = (struct register_set){{bit(STACK_POINTER)}};
        for (const struct range *range = group->slots[slot]; range; range = range->next)
            find_taken(a, range, &taken[slot]);
    }
    const int preference = group->width == 1 ? bank_preference(a, group) : 0;
    unsigned found = end;
    for (unsigned base = first; base + group->width <= end; base += alignment_of(group->width)) {
        unsigned slot = 0;
        while (slot < group->width && !holds(&taken[slot], base + slot))
            slot++;
        if (found != end && base > a->used) /* a better bank is worth one more register, at most */
            break;
        if (slot == group->width && (!preference || base % BANKS == (preference > 0)))
            return base;
        found = slot == group->width && found == end ? base : found;
    }
    if (found != end)
        return found;
    return first + (unsigned)(a->overflows++ * group->width %
                              max_u64(end - first - min_u64(group->width, end - first), 1));
}

/* An op waits if two of the operands that it has not latched are in the same bank. */
static void find_rivals(struct allocator *a, const struct machine_op *op,
                        const struct machine_op *previous)
{
    struct lowering *l = a->l;
    const uint32_t *words = words_of_op(l, op) + op->written;
    if (op->op.kind != OP_FP32 && op->op.kind != OP_FP16)
        return;
    uint32_t fresh[OP_MAX_READS];
    unsigned count = 0;
    for (unsigned i = 0; i < op->op.read_count; i++) {
        const bool is_latched = previous && previous->is_pure &&
                                previous->written + i < previous->total &&
                                words_of_op(l, previous)[previous->written + i] == words[i];
        if (!is_latched && l->words.items[words[i]].file == FILE_GENERAL)
            fresh[count++] = words[i];
    }
    for (unsigned i = 0, slot; count == 2 && i < count; i++) {
        struct group *group = group_of(&a->groups, fresh[i], &slot);
        LINK(l, &l->links, group->rivals, fresh[1 - i]);
    }
}

struct candidate {
    uint64_t key; /* the widest go first, and then the earliest */
    uint32_t word;
};

static int by_key(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return a->word < b->word ? -1 : 1;
}

static size_t list_groups(struct allocator *a, struct candidate *candidates)
{
    size_t count = 0;
    for (uint32_t word = 1; word < a->l->words.count; word++) {
        unsigned slot;
        struct group *group = a->groups.of_word[word] ? group_of(&a->groups, word, &slot) : NULL;
        if (!group || group->is_listed)
            continue;
        uint64_t start = UINT32_MAX;
        for (slot = 0; slot < group->width; slot++)
            start = group->slots[slot] ? min_u64(start, group->slots[slot]->start) : start;
        candidates[count++] =
            (struct candidate){(uint64_t)(MAX_RUN - group->width) << 32 | start, word};
        group->is_listed = true;
    }
    qsort(candidates, count, sizeof *candidates, by_key);
    return count;
}

static void place_group(struct allocator *a, struct group *group)
{
    group->physical = (uint16_t)choose_register(a, group);
    group->is_placed = true;
    for (unsigned slot = 0; slot < group->width && group->physical + slot < REG_COUNT; slot++)
        for (const struct range *range = group->slots[slot]; range; range = range->next)
            take(a, range, group->physical + slot);
    if (group->file == FILE_GENERAL)
        a->used = (unsigned)max_u64(a->used, group->physical + group->width);
}

unsigned allocate(struct lowering *l)
{
    struct allocator a = {.l = l, .leaves = 1, .used = STACK_POINTER + 1};
    form_groups(l, &a.groups);
    while (a.leaves < 2 * (size_t)a.groups.op_count + 4)
        a.leaves *= 2;
    a.spans = TAKE(l, struct span, 2 * a.leaves);
    l->links.count = 0;
    const struct machine_op *previous = NULL;
    for (uint32_t n = 0; n < a.groups.op_count; n++) {
        const struct machine_op *op = &l->ops.items[a.groups.order[n]];
        find_rivals(&a, op, previous);
        previous = op->is_dropped ? previous : op;
    }
    struct candidate *candidates = TAKE(l, struct candidate, l->words.count);
    const size_t count = list_groups(&a, candidates);
    unsigned slot;
    for (size_t i = 0; i < count; i++)
        place_group(&a, group_of(&a.groups, candidates[i].word, &slot));
    for (uint32_t word = 1; word < l->words.count; word++) {
        const struct group *group =
            a.groups.of_word[word] ? group_of(&a.groups, word, &slot) : NULL;
        l->words.items[word].physical =
            group ? (uint16_t)min_u64(group->physical + slot, REG_COUNT - 1) : 0;
    }
    return a.used - 1 + RESERVED_REGISTERS;
}
