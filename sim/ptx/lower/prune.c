/* Lets ops read through copies, and drops the ops whose results nothing then reads. */
#include "ptx/lower/lowering.h"

struct word_facts {
    uint32_t writes, last_write; /* a count, and 1 + an op */
    uint32_t writers;            /* a list in `links` */
    uint32_t neighbour; /* the word above it in a pair; NOWHERE if its place is already settled */
    bool is_needed;
};

struct pruner {
    struct lowering *l;
    struct word_facts *words;
    uint32_t block_start; /* the first op of the block under way */
};

/* Floating-point ops can change a source's sign, and those on halves can pick either half. */
static bool can_absorb(const struct op *op, enum copy_kind copy)
{
    const bool is_float =
        (op->kind >= OP_FP32 && op->kind <= OP_FP64) || op->kind == OP_SFU || op->name[0] == 'F';
    return copy == COPY_PLAIN || (copy == COPY_SIGN && is_float) ||
           (copy == COPY_HALF && (op->kind == OP_FP16 || strcmp(op->name, "PRMT") == 0));
}

/* The word that `word` is a copy of, if the op can read that instead; or else `word`. */
static uint32_t original_of(const struct pruner *p, const struct machine_op *reader, uint32_t word)
{
    const struct word_facts *facts = &p->words[word];
    const bool is_near = facts->last_write > p->block_start;
    if (!facts->last_write || (facts->writes > 1 && !is_near))
        return word;
    const struct machine_op *copy = &p->l->ops.items[facts->last_write - 1];
    const uint32_t *words = words_of_op(p->l, copy), guard = words[copy->total - 1];
    if (!can_absorb(&reader->op, copy->copy) ||
        (guard && guard != words_of_op(p->l, reader)[reader->total - 1]))
        return word;
    const uint32_t source = words[copy->written + (words[0] != word)];
    const struct word_facts *from = &p->words[source];
    return from->writes <= 1 || (is_near && from->last_write < facts->last_write) ? source : word;
}

/* Arithmetic has room for one constant. The selector has made room for a wide one. */
static bool takes_constant(const struct lowering *l, const struct machine_op *op, unsigned count)
{
    const bool has_places = op->op.name[0] == 'L' || op->op.kind == OP_CONSTANT; /* LEA's shift */
    for (unsigned i = op->written; count == 1 && !has_places && i + 1 < op->total; i++)
        if (!words_of_op(l, op)[i])
            return false;
    return op->is_pure;
}

static void read_originals(const struct pruner *p, struct machine_op *op)
{
    uint32_t *words = words_of_op(p->l, op) + op->written;
    for (unsigned i = 0; i < op->op.read_count; words += op->op.reads[i++].count) {
        const unsigned count = op->op.reads[i].count;
        if (count > 2 || p->l->words.items[words[0]].is_pinned)
            continue;
        const uint32_t low = original_of(p, op, words[0]);
        const uint32_t high = original_of(p, op, words[count - 1]);
        /* A pair stays a pair, and only arithmetic takes constants. */
        if (!low ? !high && takes_constant(p->l, op, count)
                 : count == 1 || (high == low + 1 && low != words[0] && high != words[1])) {
            words[0] = low;
            words[count - 1] = high;
        } else if (low && count == 2 && p->words[low].writes == 1 &&
                   (!p->words[low].neighbour || p->words[low].neighbour == words[1])) {
            p->words[low].neighbour = words[1]; /* a value that is extended can stay where it is */
            words[0] = low;
        }
    }
    const uint32_t guard = original_of(p, op, *words);
    *words = guard ? guard : *words;
}

/* A shared address can be the sum of a register and a uniform one. */
static void read_addends(const struct pruner *p, struct machine_op *op)
{
    struct lowering *l = p->l;
    if (op->op.space != SPACE_SHARED || !op->op.read_count || op->op.reads[0].count != 1 ||
        op->op.read_count >= OP_MAX_READS - 1)
        return;
    const uint32_t written = p->words[words_of_op(l, op)[op->written]].last_write;
    const struct machine_op *sum = written > p->block_start ? &l->ops.items[written - 1] : NULL;
    if (!sum || sum->op.read_count != 2 || sum->total != 4 || strcmp(sum->op.name, "IADD3") != 0)
        return;
    const uint32_t a = words_of_op(l, sum)[1], b = words_of_op(l, sum)[2];
    if (!a || !b || l->words.items[a].file == l->words.items[b].file ||
        (p->words[a].writes > 1 && p->words[a].last_write >= written) ||
        (p->words[b].writes > 1 && p->words[b].last_write >= written))
        return;
    const uint32_t old = op->first_word;
    op->first_word = (uint32_t)l->operand_words.count;
    for (unsigned i = 0; i < op->total; i++) {
        const uint32_t word = l->operand_words.items[old + i];
        if (i + 1 == op->total)
            PUSH(l, &l->operand_words, b);
        PUSH(l, &l->operand_words, i == op->written ? a : word);
    }
    op->total++;
    op->op.reads[op->op.read_count++].count = 1;
}

static void visit_ops(struct pruner *p, void (*visit)(const struct pruner *, struct machine_op *))
{
    struct lowering *l = p->l;
    for (uint32_t rank = 0; rank < l->flow.ranked_count; rank++) {
        const struct flow_block *block = &l->flow.blocks[l->flow.order[rank]];
        const struct ptx_instruction *last = instruction(l, block->end - 1);
        p->block_start = instruction(l, block->first)->first_op;
        for (uint32_t at = p->block_start; at < last->first_op + last->op_count; at++) {
            struct machine_op *op = &l->ops.items[at];
            visit(p, op);
            for (unsigned i = 0; i < op->written; i++)
                p->words[words_of_op(l, op)[i]].last_write = at + 1;
        }
        /* Blocks are not taken in the order of their ops, so this one must not look near later. */
        for (uint32_t at = p->block_start; at < last->first_op + last->op_count; at++) {
            for (unsigned i = 0; i < l->ops.items[at].written; i++) {
                struct word_facts *facts = &p->words[words_of_op(l, &l->ops.items[at])[i]];
                facts->last_write = facts->writes > 1 ? 0 : facts->last_write;
            }
        }
    }
}

static void drop_unread(struct pruner *p)
{
    struct lowering *l = p->l;
    uint32_t *pending = TAKE(l, uint32_t, l->ops.count), count = 0;
    for (uint32_t at = 0; at < l->ops.count; at++) {
        l->ops.items[at].is_dropped = l->ops.items[at].is_pure;
        if (!l->ops.items[at].is_pure)
            pending[count++] = at;
    }
    while (count) {
        const struct machine_op *op = &l->ops.items[pending[--count]];
        for (unsigned i = op->written; i < op->total; i++) {
            struct word_facts *facts = &p->words[words_of_op(l, op)[i]];
            FOR_LINKS (link, &l->links, facts->is_needed ? 0 : facts->writers) {
                const uint32_t writer = l->links.items[link - 1].item;
                if (l->ops.items[writer].is_dropped)
                    pending[count++] = writer;
                l->ops.items[writer].is_dropped = false;
            }
            facts->is_needed = true;
        }
    }
}

/* A second result, such as a carry or a shuffle's predicate, takes no register if it is unread. */
static void drop_second_results(const struct pruner *p)
{
    for (struct machine_op *op = p->l->ops.items; op < p->l->ops.items + p->l->ops.count; op++) {
        uint32_t *words = words_of_op(p->l, op);
        if (op->op.write_count < 2 || op->op.writes[1].count > 1 ||
            p->words[words[op->written - 1]].is_needed)
            continue;
        memmove(words + op->written - 1, words + op->written,
                (size_t)(op->total - op->written) * sizeof *words);
        op->op.writes[--op->op.write_count].count = 0;
        op->written--;
        op->total--;
    }
}

static void note_wide_operands(const struct pruner *p, const struct machine_op *op)
{
    const uint32_t *words = words_of_op(p->l, op);
    for (unsigned i = 0; i < op->op.write_count + op->op.read_count; i++) {
        const unsigned count = i < op->op.write_count ? op->op.writes[i].count
                                                      : op->op.reads[i - op->op.write_count].count;
        for (unsigned j = 0; count > 1 && j < count; j++)
            p->words[words[j]].neighbour = NOWHERE;
        words += count;
    }
}

static void prune(struct lowering *l, void (*visit)(const struct pruner *, struct machine_op *))
{
    struct pruner p = {.l = l, .words = TAKE(l, struct word_facts, l->words.count)};
    l->links.count = 0;
    for (uint32_t at = 0; at < l->ops.count; at++) {
        const struct machine_op *op = &l->ops.items[at];
        note_wide_operands(&p, op);
        for (unsigned i = 0; i < op->written; i++) {
            struct word_facts *facts = &p.words[words_of_op(l, op)[i]];
            facts->writes++;
            LINK(l, &l->links, facts->writers, at);
        }
    }
    /* A function's caller reads the registers that hold its results. */
    for (size_t i = 0; i < l->function->parameters.count; i++) {
        const struct ptx_value place = l->function->parameters.items[i].place;
        for (unsigned word = 0; 32 * word < register_bits(l, place); word++)
            FOR_LINKS (link, &l->links, p.words[l->word_of[place.number] + word].writers)
                l->ops.items[l->links.items[link - 1].item].is_pure = false;
    }
    visit_ops(&p, visit);
    drop_unread(&p);
    drop_second_results(&p);
}

void prune_ops(struct lowering *l)
{
    prune(l, read_originals);
}

void fold_uniform_addends(struct lowering *l)
{
    prune(l, read_addends);
}
