/* Finds the words that are live at the end of each block, by walking back from each read. */
#include "ptx/lower/lowering.h"

/* Past this, words die early: timing may then be too good, but memory and time stay bounded. */
enum { MOST_LIVE = 1 << 22 };

struct word_facts {
    uint32_t readers, killers; /* lists of blocks that read it first, and that write all of it */
    uint32_t seen_in;          /* 1 + the last block that is on one of those */
    uint32_t first_rank;       /* 1 + that of the first block to write it */
    uint32_t killed_in;
};

static void scan_op(struct lowering *l, struct word_facts *facts, const struct machine_op *op,
                    uint32_t b)
{
    const uint32_t *words = words_of_op(l, op);
    for (unsigned i = op->written; i < op->total; i++) {
        struct word_facts *word = &facts[words[i]];
        if (words[i] && word->seen_in != b + 1)
            LINK(l, &l->links, word->readers, b);
        word->seen_in = b + 1;
    }
    for (unsigned i = 0; i < op->written; i++) {
        struct word_facts *word = &facts[words[i]];
        if (!word->first_rank) {
            word->first_rank = l->flow.blocks[b].rank + 1;
            l->words.items[words[i]].first_op = (uint32_t)(op - l->ops.items);
        }
        if (!replaces(l, op, words[i]))
            continue;
        if (word->killed_in != b + 1)
            LINK(l, &l->links, word->killers, b);
        word->seen_in = word->killed_in = b + 1;
    }
}

/* For each block, the last word that it was found to stop, and to have live at its end. */
struct marks {
    uint32_t *stops, *live_out, *pending;
};

static void walk_back(struct lowering *l, const struct word_facts *facts, uint32_t word,
                      const struct marks *marks)
{
    uint32_t count = 0;
    FOR_LINKS (link, &l->links, facts->killers)
        marks->stops[l->links.items[link - 1].item] = word;
    FOR_LINKS (link, &l->links, facts->readers) {
        marks->pending[count++] = l->links.items[link - 1].item;
        marks->stops[l->links.items[link - 1].item] = word;
    }
    while (count) {
        const struct flow_block *block = &l->flow.blocks[marks->pending[--count]];
        for (uint32_t i = 0; block->rank >= facts->first_rank && i < block->predecessor_count;
             i++) {
            const uint32_t from = block->predecessors[i];
            if (marks->live_out[from] == word || l->flow.blocks[from].rank + 1 < facts->first_rank)
                continue;
            marks->live_out[from] = word;
            LINK(l, &l->live, l->blocks[from].live_out, word);
            if (marks->stops[from] != word)
                marks->pending[count++] = from;
            marks->stops[from] = word;
        }
    }
}

void find_live_words(struct lowering *l)
{
    struct word_facts *facts = TAKE(l, struct word_facts, l->words.count);
    l->links.count = l->live.count = 0;
    for (uint32_t rank = 0; rank < l->flow.ranked_count; rank++) {
        const uint32_t b = l->flow.order[rank];
        for (uint32_t at = l->flow.blocks[b].first; at < l->flow.blocks[b].end; at++)
            FOR_OPS (op, l, instruction(l, at))
                scan_op(l, facts, op, b);
    }
    const uint32_t count = l->flow.block_count;
    const struct marks marks = {TAKE(l, uint32_t, count), TAKE(l, uint32_t, count),
                                TAKE(l, uint32_t, count)};
    for (uint32_t word = 1; word < l->words.count && l->live.count < MOST_LIVE; word++)
        if (facts[word].readers)
            walk_back(l, &facts[word], word, &marks);
}
