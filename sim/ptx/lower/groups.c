#include "ptx/lower/groups.h"

enum { DEEPEST_LOOP = 3, MOST_STEPS = 1 << 25 };

struct former {
    struct lowering *l;
    struct groups *groups;
    uint8_t *depths; /* of the loops around each op in the order */
    uint64_t steps;  /* spent on comparing ranges */
};

static struct group *new_group(struct lowering *l, unsigned width, enum register_file file)
{
    struct group *group = TAKE(l, struct group, 1);
    group->slots = width == 1 ? &group->only_slot : TAKE(l, struct range *, width);
    group->width = (uint16_t)width;
    group->file = (uint8_t)file;
    return group;
}

struct group *group_of(const struct groups *groups, uint32_t word, unsigned *slot)
{
    struct group *own = groups->of_word[word], *group = own;
    for (*slot = 0; group->parent; group = group->parent)
        *slot += group->offset;
    if (group != own) {
        own->parent = group;
        own->offset = (uint16_t)*slot;
    }
    return group;
}

/* Ranges are found from the last to the first. */
static void add_range(struct former *f, uint32_t word, uint32_t start, uint32_t end)
{
    struct group **group = &f->groups->of_word[word];
    if (!*group)
        *group = new_group(f->l, 1, f->l->words.items[word].file);
    struct range *first = (*group)->only_slot;
    if (first && first->start <= end) {
        first->start = (uint32_t)min_u64(start, first->start);
        return;
    }
    (*group)->only_slot = TAKE(f->l, struct range, 1);
    *(*group)->only_slot = (struct range){start, end, first};
}

/* A word that is read counts as live from the start of its block, until its write is found. */
static void find_ranges_of_op(struct former *f, uint32_t n, uint32_t block_start)
{
    const struct machine_op *op = &f->l->ops.items[f->groups->order[n]];
    const uint32_t *words = words_of_op(f->l, op), write = 2 * n + 3;
    for (unsigned i = 0; i < op->written; i++) {
        const bool is_new = replaces(f->l, op, words[i]);
        add_range(f, words[i], is_new ? write : block_start, write + 1);
        if (is_new)
            f->groups->of_word[words[i]]->only_slot->start = write;
    }
    for (unsigned i = op->written; i < op->total; i++)
        if (words[i])
            add_range(f, words[i], block_start, write);
}

static void find_ranges(struct former *f)
{
    struct lowering *l = f->l;
    struct groups *groups = f->groups;
    uint32_t *firsts = TAKE(l, uint32_t, l->flow.block_count + (size_t)1);
    for (uint32_t b = 0; b < l->flow.block_count; b++) {
        const struct flow_block *block = &l->flow.blocks[b];
        const uint32_t depth =
            block->loop == FLOW_NONE ? 0 : l->flow.loops.items[block->loop].depth;
        for (uint32_t at = block->first; at < block->end; at++) {
            FOR_OPS (op, l, instruction(l, at)) {
                f->depths[groups->op_count] = (uint8_t)min_u64(depth, DEEPEST_LOOP);
                groups->order[groups->op_count++] = (uint32_t)(op - l->ops.items);
            }
        }
        firsts[b + 1] = groups->op_count;
    }
    for (uint32_t b = l->flow.block_count; b--;) {
        const uint32_t start = 2 * firsts[b] + 2;
        FOR_LINKS (link, &l->live, firsts[b] < firsts[b + 1] ? l->blocks[b].live_out : 0)
            add_range(f, l->live.items[link - 1].item, start, 2 * firsts[b + 1] + 2);
        for (uint32_t n = firsts[b + 1]; n-- > firsts[b];)
            find_ranges_of_op(f, n, start);
    }
}

static bool overlap(struct former *f, const struct range *a, const struct range *b)
{
    for (; a && b; f->steps++) {
        if (a->start < b->end && b->start < a->end)
            return true;
        if (a->end <= b->start)
            a = a->next;
        else
            b = b->next;
    }
    return false;
}

static void merge_ranges(struct range **into, struct range *b)
{
    struct range *a = *into, *last = NULL;
    while (a || b) {
        struct range **from = !b || (a && a->start < b->start) ? &a : &b, *next = *from;
        *from = next->next;
        if (last && last->end == next->start) {
            last->end = next->end;
            last->next = NULL;
            continue;
        }
        *(last ? &last->next : into) = next;
        last = next;
    }
}

/* Whether `part` could lie in `whole` from the slot `offset`, which may be negative. */
static bool fits(struct former *f, const struct group *whole, const struct group *part, int offset)
{
    if (whole == part)
        return offset == 0;
    if (whole->file != part->file || offset < 0 || offset + part->width > whole->width ||
        (unsigned)offset % alignment_of(part->width) || f->steps > MOST_STEPS)
        return false;
    for (int i = 0; i < part->width; i++)
        if (overlap(f, whole->slots[offset + i], part->slots[i]))
            return false;
    return true;
}

/* Tries to put a word in a slot, along with the rest of its group. */
static bool join(struct former *f, struct group *whole, unsigned slot, uint32_t word)
{
    unsigned own;
    struct group *part = group_of(f->groups, word, &own);
    const int offset = (int)slot - (int)own;
    if (!fits(f, whole, part, offset))
        return false;
    if (whole == part)
        return true;
    for (int i = 0; i < part->width; i++)
        merge_ranges(&whole->slots[offset + i], part->slots[i]);
    part->parent = whole;
    part->offset = (uint16_t)offset;
    return true;
}

static bool join_words(struct former *f, uint32_t a, uint32_t b)
{
    unsigned a_slot, b_slot;
    struct group *a_group = group_of(f->groups, a, &a_slot),
                 *b_group = group_of(f->groups, b, &b_slot);
    return a_group->width >= b_group->width ? join(f, a_group, a_slot, b)
                                            : join(f, b_group, b_slot, a);
}

/* Gives the nth op a new word in place of its ith, with a move between the two. */
static uint32_t copy_word(struct former *f, uint32_t n, unsigned i, enum register_file file)
{
    struct lowering *l = f->l;
    const uint32_t index = f->groups->order[n];
    const bool is_result = i < l->ops.items[index].written;
    const struct run fresh = new_run(l, 1, file);
    uint32_t *place = &words_of_op(l, &l->ops.items[index])[i], old = *place;
    *place = fresh.words[0];
    l->guard = 0;
    emit_move(l, is_result ? (struct run){&old, 1} : fresh,
              is_result ? fresh : (struct run){&old, 1});
    struct machine_op *op = &l->ops.items[index], *move = newest_op(l);
    move->op.line = op->op.line;
    *(is_result ? &move->after : &move->before) = is_result ? op->after : op->before;
    *(is_result ? &op->after : &op->before) = (uint32_t)l->ops.count;
    add_range(f, fresh.words[0], 2 * n + 2 + is_result, 2 * n + 3 + is_result);
    return fresh.words[0];
}

/* The operand is the `count` words from the nth op's `first`. */
static void join_operand(struct former *f, uint32_t n, unsigned first, unsigned count)
{
    struct lowering *l = f->l;
    uint32_t words[MAX_RUN];
    memcpy(words, words_of_op(l, &l->ops.items[f->groups->order[n]]) + first,
           count * sizeof *words);
    if (count < 2 || !words[0])
        return;
    const enum register_file file = l->words.items[words[0]].file;
    struct group *whole = NULL;
    unsigned base = 0;
    for (unsigned i = 0, slot; i < count && !whole; i++) {
        struct group *group = words[i] ? group_of(f->groups, words[i], &slot) : NULL;
        if (group && slot >= i && slot - i + count <= group->width &&
            (slot - i) % alignment_of(count) == 0) {
            whole = group;
            base = slot - i;
        }
    }
    whole = whole ? whole : new_group(l, count, file);
    bool is_joined = true;
    for (unsigned i = 0; is_joined && i < count; i++) {
        if (words[i] && join(f, whole, base + i, words[i]))
            continue;
        const bool is_result = first < l->ops.items[f->groups->order[n]].written;
        const struct range moment = {2 * n + 2 + is_result, 2 * n + 3 + is_result, NULL};
        is_joined = !overlap(f, whole->slots[base + i], &moment) &&
                    join(f, whole, base + i, copy_word(f, n, first + i, whole->file));
    }
    if (is_joined)
        return;
    whole = new_group(l, count, file);
    for (unsigned i = 0; i < count; i++)
        join(f, whole, i, copy_word(f, n, first + i, file));
}

static void join_operands(struct former *f, uint32_t n, bool results)
{
    const struct machine_op *op = &f->l->ops.items[f->groups->order[n]];
    struct operand operands[OP_MAX_READS];
    const unsigned count = results ? op->op.write_count : op->op.read_count;
    memcpy(operands, results ? op->op.writes : op->op.reads, count * sizeof *operands);
    for (unsigned i = 0, first = results ? 0 : op->written; i < count; first += operands[i++].count)
        if (operands[i].count > 1)
            join_operand(f, n, first, operands[i].count);
}

/* A move within one register is no op at all, and a running sum is best kept in one place. */
static void join_by_choice(struct former *f, uint32_t n)
{
    struct machine_op *op = &f->l->ops.items[f->groups->order[n]];
    const uint32_t *words = words_of_op(f->l, op);
    if (op->copy == COPY_PLAIN && words[1] && op->is_pure) {
        op->is_dropped = join_words(f, words[0], words[1]);
    } else if ((op->op.kind == OP_MATRIX || op->op.flops > 1) && op->op.read_count == 3 &&
               op->written == op->op.reads[2].count) {
        const uint32_t sum = words[op->total - 1 - op->written];
        unsigned slot;
        if (sum &&
            group_of(f->groups, sum, &slot)->width == group_of(f->groups, words[0], &slot)->width)
            join_words(f, words[0], sum);
    }
}

void form_groups(struct lowering *l, struct groups *groups)
{
    /* Each word of an operand may be copied twice. */
    *groups = (struct groups){TAKE(l, struct group *, l->words.count + 2 * l->operand_words.count),
                              TAKE(l, uint32_t, l->ops.count), 0};
    struct former f = {l, groups, TAKE(l, uint8_t, l->ops.count), 0};
    find_ranges(&f);

    /* Inner loops go first, so that the moves that remain are outside them. */
    for (unsigned depth = DEEPEST_LOOP + 1; depth--;) {
        for (unsigned step = 0; step < 3; step++) {
            for (uint32_t n = 0; n < groups->op_count; n++) {
                if (f.depths[n] == depth && step < 2)
                    join_operands(&f, n, step == 0);
                else if (f.depths[n] == depth && l->optimise)
                    join_by_choice(&f, n);
            }
        }
    }
}
