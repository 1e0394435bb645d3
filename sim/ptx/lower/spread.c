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

/* Divergent lanes meet at a convergence barrier, which one op sets up and another waits at. */
static void add_convergence(struct lowering *l, struct ptx_instruction beside, const char *name)
{
    l->guard = 0;
    begin_op(l, OP_NOP, name)->line = ptx_source_line(l->program, &beside);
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

void spread_ops(struct lowering *l)
{
    const uint32_t block_count = l->flow.block_count;
    struct block_facts *before = TAKE(l, struct block_facts, block_count);
    bool *is_set_up = TAKE(l, bool, block_count);
    memcpy(before, l->blocks, block_count * sizeof *before);
    for (uint32_t at = 0; at < l->function->code.count; at++) {
        const struct ptx_instruction in = *instruction(l, at);
        const uint32_t target = in.opcode == PTX_BRA ? l->flow.block_of_label[in.values[0].number] : 0;
        if (before[target].is_join && !is_set_up[target])
            add_convergence(l, in, "BSSY");
        is_set_up[target] = true;
        spread(l, in);
        if (in.opcode == PTX_LABEL && before[l->block_of[at]].is_join)
            add_convergence(l, in, "BSYNC");
    }
    adopt_draft(l);
    for (uint32_t b = 0; b < l->flow.block_count && b < block_count; b++)
        l->blocks[b].is_divergent = before[b].is_divergent;
}

void gather_ops(struct lowering *l)
{
    struct ptx_instruction *code = l->function->code.items;
    size_t kept = 0;
    for (size_t at = 0; at < l->function->code.count; at++) {
        struct ptx_instruction *in = &code[at], *previous = &code[kept - (kept != 0)];
        const bool is_carrier = in->opcode == PTX_NOP && !in->guard.kind;
        if (is_carrier && kept && !previous->guard.kind && (is_pure(previous) || previous->opcode == PTX_NOP))
            previous->op_count += in->op_count;
        else
            code[kept++] = *in;
    }
    l->function->code.count = kept;
}
