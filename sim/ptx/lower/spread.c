/*
 * An instruction's ops stay together, but the hardware's interleave. So before scheduling, each op
 * that only computes gets an instruction of its own that does nothing: a carrier. Afterwards,
 * neighbours take over the carriers' ops wherever the same lanes run both.
 */
#include "ptx/lower/lowering.h"

static void add_carrier(struct lowering *l, const struct ptx_instruction *of, uint32_t op)
{
    const struct ptx_instruction carrier = {.values = of->values,
                                            .mnemonic = of->mnemonic,
                                            .guard = of->guard,
                                            .line = of->line,
                                            .source_line = of->source_line,
                                            .first_op = op,
                                            .op_count = 1,
                                            .opcode = PTX_NOP};
    if (!l->ops.items[op].is_dropped)
        PUSH(l, &l->draft, carrier);
}

static void add_op(struct lowering *l, struct ptx_instruction beside, enum op_kind kind,
                   const char *name)
{
    l->guard = 0;
    begin_op(l, kind, name)->line = ptx_source_line(l->program, &beside);
    beside.guard = (struct ptx_value){0};
    add_carrier(l, &beside, (uint32_t)l->ops.count - 1);
}

static void spread(struct lowering *l, struct ptx_instruction in)
{
    const uint32_t first = in.first_op, end = first + in.op_count;
    uint32_t kept = end, kept_end = end;
    for (uint32_t op = first; op < end; op++) {
        if (!l->ops.items[op].is_pure) {
            kept = kept == end ? op : kept;
            kept_end = op + 1;
        }
    }
    for (uint32_t op = end; kept == end && op-- > first;)
        kept = l->ops.items[op].is_dropped ? end : op;
    for (uint32_t op = first; op < kept; op++)
        add_carrier(l, &in, op);
    in.first_op = kept;
    in.op_count = kept_end - kept;
    PUSH(l, &l->draft, in);
    for (uint32_t op = kept_end; op < end; op++)
        add_carrier(l, &in, op);
}

/* Whether an op only prepares for a later one, from words that are all there before its loop. */
static bool can_hoist(const struct lowering *l, const struct machine_op *op, const uint32_t *home,
                      uint32_t to)
{
    const uint32_t *words = words_of_op(l, op);
    if (!op->is_pure || op->op.write_count != 1 || words[op->total - 1] ||
        words[0] < l->first_spare || l->words.items[words[0]].file != FILE_GENERAL ||
        home[words[0]] == NOWHERE || strcmp(op->op.name, "MOV.IMM") == 0)
        return false;
    for (unsigned i = op->written; i < op->total; i++)
        if (home[words[i]] == NOWHERE || !dominates(l, home[words[i]], to))
            return false;
    return true;
}

/* Above all, a divisor's reciprocal leaves a loop. Gives each block a list of the ops it takes. */
static uint32_t *hoist_ops(struct lowering *l)
{
    uint32_t *home = TAKE(l, uint32_t, l->words.count),
             *arrivals = TAKE(l, uint32_t, l->flow.block_count);
    uint32_t *hoisted = TAKE(l, uint32_t, l->ops.count), count = 0;
    bool *is_written = TAKE(l, bool, l->words.count);
    for (uint32_t at = 0; at < l->function->code.count; at++) {
        FOR_OPS (op, l, instruction(l, at)) {
            for (const uint32_t *word = words_of_op(l, op); word < words_of_op(l, op) + op->written;
                 word++) {
                home[*word] = is_written[*word] ? NOWHERE : l->block_of[at];
                is_written[*word] = true;
            }
        }
    }
    for (uint32_t at = 0; at < l->function->code.count; at++) {
        const uint32_t to = block_before_loop(l, l->block_of[at]);
        FOR_OPS (op, l, instruction(l, at)) {
            op->is_dropped = to != NOWHERE && can_hoist(l, op, home, to);
            for (unsigned i = 0; op->is_dropped && i < op->written; i++)
                home[words_of_op(l, op)[i]] = to;
            if (op->is_dropped)
                hoisted[count++] = (uint32_t)(op - l->ops.items);
        }
    }
    l->links.count = 0;
    while (count--)
        LINK(l, &l->links, arrivals[home[*words_of_op(l, &l->ops.items[hoisted[count]])]],
             hoisted[count]);
    return arrivals;
}

static void add_arrivals(struct lowering *l, struct ptx_instruction beside, uint32_t arrivals)
{
    beside.guard = (struct ptx_value){0};
    FOR_LINKS (link, &l->links, arrivals) {
        const uint32_t op = l->links.items[link - 1].item;
        const struct machine_op copy = l->ops.items[op];
        PUSH(l, &l->ops, copy);
        newest_op(l)->is_dropped = false;
        add_carrier(l, &beside, (uint32_t)l->ops.count - 1);
    }
}

/* Every kernel sets its stack pointer, and from Ampere on loads a descriptor of global memory. */
static void add_prologue(struct lowering *l)
{
    const unsigned target = l->program->module->target;
    const struct ptx_instruction *first = instruction(l, 0);
    if (!l->function->is_kernel || first->opcode == PTX_LABEL)
        return;
    add_op(l, *first, target >= 90 ? OP_CONSTANT : OP_INT, target >= 90 ? "LDC" : "MOV");
    if (target >= 80)
        add_op(l, *first, OP_UNIFORM, "ULDC.64");
}

/* Divergent lanes meet at a barrier, which a block that all of them pass through sets up. */
static uint32_t *count_barrier_setups(struct lowering *l)
{
    uint32_t *setups = TAKE(l, uint32_t, l->flow.block_count);
    for (uint32_t b = 0; b < l->flow.block_count; b++) {
        uint32_t before = l->blocks[b].dominator;
        while (l->blocks[b].is_join && before &&
               l->flow.blocks[before].loop != l->flow.blocks[b].loop)
            before = l->blocks[before].dominator;
        if (l->blocks[b].is_join)
            setups[before]++;
    }
    return setups;
}

void spread_ops(struct lowering *l)
{
    const uint32_t block_count = l->flow.block_count;
    const struct block_facts *before =
        must_have(l, arena_copy(&l->arena, l->blocks, block_count * sizeof *before));
    const uint32_t *arrivals = hoist_ops(l), *setups = count_barrier_setups(l);
    add_prologue(l);
    for (uint32_t b = 0; b < block_count; b++) {
        const struct ptx_instruction *last = instruction(l, l->flow.blocks[b].end - 1);
        for (const struct ptx_instruction *in = instruction(l, l->flow.blocks[b].first);
             in < last + !ptx_is(last, JUMPS); in++) {
            if (in->opcode == PTX_WGMMA_FENCE && before[b].is_divergent)
                add_op(l, *in, OP_NOP, "WARPSYNC");
            spread(l, *in);
            if (in->opcode == PTX_LABEL && before[b].is_join)
                add_op(l, *in, OP_NOP, "BSYNC");
        }
        add_arrivals(l, *last, arrivals[b]);
        for (uint32_t i = 0; i < setups[b]; i++)
            add_op(l, *last, OP_NOP, "BSSY");
        if (ptx_is(last, JUMPS))
            spread(l, *last);
    }
    adopt_draft(l);
    for (uint32_t b = 0; b < block_count; b++) /* no block was added or removed */
        l->blocks[b].is_divergent = before[b].is_divergent;
}

void gather_ops(struct lowering *l)
{
    struct ptx_instruction *code = l->function->code.items;
    size_t kept = 0;
    for (size_t at = 0; at < l->function->code.count; at++) {
        struct ptx_instruction *in = &code[at], *previous = &code[kept - (kept != 0)];
        const bool is_carrier = in->opcode == PTX_NOP && !in->guard.kind;
        if (is_carrier && kept && !previous->guard.kind &&
            (is_pure(previous) || previous->opcode == PTX_NOP))
            previous->op_count += in->op_count;
        else
            code[kept++] = *in;
    }
    l->function->code.count = kept;
}
