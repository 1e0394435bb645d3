/*
 * PTX is nearly in single-assignment form. So the steps treat a register with one write as a value
 * that holds anywhere, and trust what they know of the others only within a block.
 */
#include "ptx/lower/lowering.h"

static uint32_t common_dominator(const struct lowering *l, uint32_t a, uint32_t b)
{
    while (a != b) {
        uint32_t *later = l->flow.blocks[a].rank > l->flow.blocks[b].rank ? &a : &b;
        *later = l->blocks[*later].dominator;
    }
    return a;
}

/* Cooper, Harvey and Kennedy's iteration. One round does it unless a loop has two entries. */
static void find_dominators(struct lowering *l)
{
    const struct flow *flow = &l->flow;
    for (uint32_t b = 1; b < flow->block_count; b++)
        l->blocks[b].dominator = NOWHERE;
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t rank = 1; rank < flow->ranked_count; rank++) {
            const struct flow_block *block = &flow->blocks[flow->order[rank]];
            uint32_t found = NOWHERE;
            for (uint32_t i = block->predecessor_count; i--;) {
                const uint32_t from = block->predecessors[i];
                if (l->blocks[from].dominator != NOWHERE)
                    found = found == NOWHERE ? from : common_dominator(l, found, from);
            }
            changed |= l->blocks[flow->order[rank]].dominator != found;
            l->blocks[flow->order[rank]].dominator = found;
        }
    }
    for (uint32_t rank = flow->ranked_count; rank--;) {
        struct block_facts *block = &l->blocks[flow->order[rank]];
        block->size++;
        l->blocks[block->dominator].size += rank ? block->size : 0;
    }
    uint32_t *given = TAKE(l, uint32_t, flow->block_count);
    for (uint32_t rank = 1; rank < flow->ranked_count; rank++) {
        struct block_facts *block = &l->blocks[flow->order[rank]];
        block->entry = l->blocks[block->dominator].entry + 1 + given[block->dominator];
        given[block->dominator] += block->size;
    }
}

bool dominates(const struct lowering *l, uint32_t block, uint32_t other)
{
    return l->blocks[other].entry - l->blocks[block].entry < l->blocks[block].size;
}

uint32_t block_before_loop(const struct lowering *l, uint32_t block)
{
    if (l->flow.blocks[block].loop == FLOW_NONE)
        return NOWHERE;
    const struct flow_loop *loop = &l->flow.loops.items[l->flow.blocks[block].loop];
    const struct flow_block *header = &l->flow.blocks[loop->header];
    const uint32_t before = l->blocks[loop->header].dominator;
    const uint32_t latch = header->predecessors[header->predecessor_count - 1];
    if (!dominates(l, block, latch)) /* some iterations skip it */
        return NOWHERE;
    return !l->blocks[loop->header].has_inner_loop && l->flow.blocks[before].loop == loop->parent &&
                   dominates(l, before, block)
               ? before
               : NOWHERE;
}

static void count_writes(struct lowering *l)
{
    for (uint32_t at = 0; at < l->function->code.count; at++) {
        const struct ptx_instruction *in = instruction(l, at);
        for (unsigned i = 0; i < ptx_result_count(in); i++) {
            if (in->values[i].kind != VALUE_REGISTER)
                continue;
            struct register_facts *facts = &l->registers[in->values[i].number];
            facts->writer = at;
            facts->is_stable = ++facts->writes == 1 && !in->guard.kind;
        }
    }
    /* A call writes a function's parameters, and reads its results. */
    for (size_t i = 0; i < l->function->parameters.count; i++) {
        const struct ptx_value place = l->function->parameters.items[i].place;
        if (place.kind == VALUE_REGISTER)
            l->registers[place.number] = (struct register_facts){
                .writes = 2, .reads = 2, .last_write = NOWHERE, .is_exposed = true};
    }
}

static bool is_written_here(const struct lowering *l, const struct register_facts *facts,
                            uint32_t at)
{
    return facts->last_write != NOWHERE && l->block_of[facts->last_write] == l->block_of[at];
}

/* Whether every lane that runs `at` has also run `writer`, which is earlier in its block. */
static bool guard_covers(const struct lowering *l, uint32_t writer, uint32_t at)
{
    const struct ptx_value guard = instruction(l, writer)->guard;
    return !guard.kind ||
           (same_value(guard, instruction(l, at)->guard) && is_unchanged(l, guard, writer, at));
}

static void count_read(struct lowering *l, struct ptx_value value, uint32_t at, bool *is_whole)
{
    if (value.kind != VALUE_REGISTER)
        return;
    struct register_facts *facts = &l->registers[value.number];
    facts->reads++;
    facts->sums += instruction(l, at)->opcode == PTX_ADD || instruction(l, at)->opcode == PTX_SUB;
    if (is_written_here(l, facts, at)) {
        facts->is_exposed |= !is_whole[value.number] && !guard_covers(l, facts->last_write, at);
        return;
    }
    const uint32_t home = l->block_of[facts->writer];
    facts->is_exposed = true;
    facts->is_stable &= home != l->block_of[at] && dominates(l, home, l->block_of[at]);
}

static void count_reads(struct lowering *l)
{
    /* Whether the block has had an unguarded write to a register that it has written. */
    bool *is_whole = TAKE(l, bool, l->function->register_bits.count);
    for (uint32_t at = 0; at < l->function->code.count; at++) {
        const struct ptx_instruction *in = instruction(l, at);
        for (unsigned i = ptx_first_source(in); i < ptx_value_count(in); i++)
            count_read(l, in->values[i], at, is_whole);
        count_read(l, in->guard, at, is_whole);
        for (unsigned i = 0; i < ptx_result_count(in); i++) {
            const uint32_t reg = in->values[i].number;
            if (in->values[i].kind == VALUE_REGISTER)
                is_whole[reg] = !in->guard.kind ||
                                (is_whole[reg] && is_written_here(l, &l->registers[reg], at));
        }
        note_writes(l, at);
    }
}

static void forget_writes(struct lowering *l)
{
    for (size_t reg = 0; reg < l->function->register_bits.count; reg++)
        l->registers[reg].last_write = NOWHERE;
}

void survey(struct lowering *l)
{
    struct ptx_function *function = l->function;
    uint32_t kept = 0;
    for (uint32_t at = 0; at < function->code.count; at++)
        if (instruction(l, at)->mnemonic && kept++ != at)
            *instruction(l, kept - 1) = *instruction(l, at);
    function->code.count = kept;

    flow_free(&l->flow);
    must_have(l, flow_build(&l->flow, function) ? l : NULL);
    l->blocks = TAKE_FACTS(l, struct block_facts, l->flow.block_count);
    l->block_of = TAKE_FACTS(l, uint32_t, function->code.count);
    l->registers = TAKE_FACTS(l, struct register_facts, function->register_bits.count);
    for (uint32_t b = 0; b < l->flow.block_count; b++)
        for (uint32_t at = l->flow.blocks[b].first; at < l->flow.blocks[b].end; at++)
            l->block_of[at] = b;
    const struct flow_loop *loops = l->flow.loops.items;
    for (size_t i = 0; i < l->flow.loops.count; i++)
        if (loops[i].parent != FLOW_NONE)
            l->blocks[loops[loops[i].parent].header].has_inner_loop = true;
    find_dominators(l);
    forget_writes(l);
    count_writes(l);
    count_reads(l);
    forget_writes(l);
}

void adopt_draft(struct lowering *l)
{
    l->function->code.count = 0;
    must_have(l, array_reserve(&l->function->code, l->draft.count) ? l : NULL);
    memcpy(l->function->code.items, l->draft.items, l->draft.count * sizeof *l->draft.items);
    l->function->code.count = l->draft.count;
    l->draft.count = 0;
    survey(l);
}

bool reads_clock(const struct ptx_instruction *in)
{
    for (unsigned i = 0; i < ptx_value_count(in); i++)
        if (in->values[i].kind == VALUE_SPECIAL && in->values[i].number >= SPECIAL_CLOCK)
            return true;
    return false;
}

bool is_pure(const struct ptx_instruction *in)
{
    const bool reads_constant = in->opcode == PTX_LD &&
                                (in->spaces[0] == IN_PARAM || in->spaces[0] == IN_CONST) &&
                                !ptx_has(in, MOD_POLLS);
    return (reads_constant || !ptx_is(in, ACTS | READS | COLLECTIVE)) && !reads_clock(in);
}

void note_writes(struct lowering *l, uint32_t at)
{
    const struct ptx_instruction *in = instruction(l, at);
    for (unsigned i = 0; i < ptx_result_count(in); i++)
        if (in->values[i].kind == VALUE_REGISTER)
            l->registers[in->values[i].number].last_write = at;
}

bool is_unchanged(const struct lowering *l, struct ptx_value value, uint32_t since, uint32_t at)
{
    if (value.kind != VALUE_REGISTER)
        return true;
    const struct register_facts *facts = &l->registers[value.number];
    if (l->block_of[since] != l->block_of[at])
        return facts->is_stable;
    return !is_written_here(l, facts, at) || facts->last_write < since;
}

const struct ptx_instruction *producer(const struct lowering *l, struct ptx_value value,
                                       uint32_t at)
{
    if (value.kind != VALUE_REGISTER)
        return NULL;
    const struct register_facts *facts = &l->registers[value.number];
    const bool is_near = is_written_here(l, facts, at);
    if (is_near ? !guard_covers(l, facts->last_write, at) : !facts->is_stable)
        return NULL;
    const uint32_t writer = is_near ? facts->last_write : facts->writer;
    const struct ptx_instruction *in = instruction(l, writer);
    if (ptx_result_count(in) != 1 || !is_pure(in))
        return NULL;
    for (unsigned i = 1; i < ptx_value_count(in); i++)
        if (!is_unchanged(l, in->values[i], writer, at))
            return NULL;
    return in;
}

struct ptx_value new_register(struct lowering *l, unsigned bits)
{
    PUSH(l, &l->function->register_bits, (uint8_t)bits);
    return (struct ptx_value){.kind = VALUE_REGISTER,
                              .number = (uint32_t)l->function->register_bits.count - 1};
}

void rewrite(struct lowering *l, struct ptx_instruction *in, enum ptx_opcode opcode,
             enum ptx_type type, unsigned count, const struct ptx_value *values)
{
    *in = (struct ptx_instruction){
        .values = must_have(l, arena_copy(&l->program->arena, values, count * sizeof *values)),
        .mnemonic = ptx_opcodes[opcode].name,
        .guard = in->guard,
        .line = in->line,
        .source_line = in->source_line,
        .opcode = (uint8_t)opcode,
        .operand_count = (uint8_t)count,
        .types = {(uint8_t)type}};
    for (unsigned i = 0; i <= count; i++)
        in->starts[i] = (uint16_t)i;
}

enum ptx_type integer_type(unsigned bits, bool is_signed)
{
    if (bits == 1)
        return TYPE_PRED;
    return (is_signed ? TYPE_S8 : TYPE_U8) + lowest_bit(bits / 8);
}
