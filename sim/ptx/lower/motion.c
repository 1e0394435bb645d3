/* Merges neighbouring shared loads, and moves instructions out of loops or to their uses. */
#include <stdlib.h>

#include "ptx/lower/lowering.h"

enum { WIDEST_LOAD = 16, MOST_PREDICATES = 3 /* that are kept across a loop */ };

struct shared_load {
    uint64_t base;  /* the address register, and which of its values */
    uint64_t guard; /* likewise */
    int64_t offset;
    uint32_t at, bytes;
};

static uint64_t version_of(const struct lowering *l, struct ptx_value value)
{
    if (value.kind != VALUE_REGISTER)
        return 0;
    return ((uint64_t)value.number * 2 + value.negated + 1) << 32 |
           l->registers[value.number].last_write;
}

/* Its results will be written earlier, so they must hold nothing else until then. */
static bool can_merge(const struct lowering *l, const struct ptx_instruction *in)
{
    const unsigned bits = ptx_types[in->types[0]].bits;
    if (in->opcode != PTX_LD || in->spaces[0] != IN_SHARED || ptx_is_ordered(in) ||
        ptx_has(in, MOD_POLLS) || in->types[0] == TYPE_NONE || (bits != 32 && bits != 64) ||
        ptx_length(in, 1) != 1 || ptx_length(in, 0) != (ptx_has(in, MOD_V2) ? 2U : 1U) ||
        ptx_has(in, MOD_V4) || ptx_has(in, MOD_V8))
        return false;
    for (unsigned i = 0; i < ptx_length(in, 0); i++) {
        if (register_bits(l, in->values[i]) != bits)
            return false;
        const struct register_facts *facts = &l->registers[in->values[i].number];
        if (!facts->is_stable && (facts->writes > 1 || facts->is_exposed))
            return false;
    }
    return ptx_value(in, 1, 0).kind == VALUE_REGISTER || ptx_value(in, 1, 0).kind == VALUE_CONSTANT;
}

static int by_address(const void *left, const void *right)
{
    const struct shared_load *a = left, *b = right;
    if (a->base != b->base)
        return a->base < b->base ? -1 : 1;
    if (a->guard != b->guard)
        return a->guard < b->guard ? -1 : 1;
    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    return a->at < b->at ? -1 : 1;
}

/* The number of loads from the first that fill an aligned vector of `bytes`, or 0. */
static size_t count_parts(const struct lowering *l, const struct shared_load *loads, size_t count,
                          unsigned bytes)
{
    const struct ptx_instruction *first = instruction(l, loads->at);
    const struct ptx_value address = ptx_value(first, 1, 0);
    if ((loads->offset & (bytes - 1)) ||
        (address.kind == VALUE_REGISTER && (~zero_bits(l, address) & (bytes - 1))))
        return 0;
    uint64_t filled = 0;
    size_t parts = 0;
    for (; parts < count && filled < bytes; filled += loads[parts++].bytes)
        if (loads[parts].base != loads->base || loads[parts].guard != loads->guard ||
            (uint64_t)loads[parts].offset != (uint64_t)loads->offset + filled ||
            ptx_types[instruction(l, loads[parts].at)->types[0]].bits !=
                ptx_types[first->types[0]].bits)
            return 0;
    return filled == bytes && parts > 1 ? parts : 0;
}

static void merge(struct lowering *l, const struct shared_load *loads, size_t parts)
{
    struct ptx_instruction merged = *instruction(l, loads->at);
    struct ptx_value values[WIDEST_LOAD / 4 + 1];
    const struct ptx_value address = ptx_value(&merged, 1, 0);
    uint16_t count = 0;
    uint32_t earliest = loads->at;
    for (size_t part = 0; part < parts; part++) {
        struct ptx_instruction *in = instruction(l, loads[part].at);
        for (unsigned i = 0; i < ptx_length(in, 0); i++)
            values[count++] = in->values[i];
        earliest = (uint32_t)min_u64(earliest, loads[part].at);
        drop(in);
    }
    values[count] = address;
    merged.values =
        must_have(l, arena_copy(&l->program->arena, values, (count + 1U) * sizeof *values));
    merged.starts[1] = count;
    merged.starts[2] = count + 1;
    memset(merged.modifiers, 0, sizeof merged.modifiers);
    ptx_add_modifier(&merged, count == 4 ? MOD_V4 : MOD_V2);
    *instruction(l, earliest) = merged;
}

static void merge_among(struct lowering *l, struct shared_load *loads, size_t count)
{
    qsort(loads, count, sizeof *loads, by_address);
    for (size_t i = 0; i < count;) {
        size_t parts = count_parts(l, loads + i, count - i, WIDEST_LOAD);
        parts = parts ? parts : count_parts(l, loads + i, count - i, WIDEST_LOAD / 2);
        if (parts)
            merge(l, loads + i, parts);
        i += parts ? parts : 1;
    }
}

void merge_shared_loads(struct lowering *l)
{
    struct shared_load *loads = TAKE_FACTS(l, struct shared_load, l->function->code.count);
    size_t count = 0;
    for (uint32_t at = 0; at < l->function->code.count; at++) {
        const struct ptx_instruction *in = instruction(l, at);
        const bool is_elsewhere = in->opcode == PTX_ST && !ptx_is_ordered(in) &&
                                  (in->spaces[0] == IN_GLOBAL || in->spaces[0] == IN_LOCAL);
        if (can_merge(l, in)) {
            const struct ptx_value address = ptx_value(in, 1, 0);
            loads[count++] = (struct shared_load){
                version_of(l, address), version_of(l, in->guard), (int64_t)address.constant, at,
                ptx_length(in, 0) * ptx_types[in->types[0]].bits / 8};
        } else if ((ptx_is(in, ACTS) && !is_elsewhere) || ptx_is_ordered(in) || reads_clock(in)) {
            merge_among(l, loads, count);
            count = 0;
        }
        note_writes(l, at);
    }
    survey(l);
}

/* Each block's list of arrivals goes after its label, or else before its jump. */
static void move_instructions(struct lowering *l, const uint32_t *arrivals, const bool *has_left,
                              bool to_end)
{
    for (uint32_t b = 0; b < l->flow.block_count; b++) {
        const struct flow_block *block = &l->flow.blocks[b];
        const uint32_t place =
            to_end ? block->end - ptx_is(instruction(l, block->end - 1), JUMPS)
                   : block->first + (instruction(l, block->first)->opcode == PTX_LABEL);
        for (uint32_t at = block->first; at <= block->end; at++) {
            FOR_LINKS (link, &l->links, at == place ? arrivals[b] : 0)
                PUSH(l, &l->draft, *instruction(l, l->links.items[link - 1].item));
            if (at < block->end && !has_left[at])
                PUSH(l, &l->draft, *instruction(l, at));
        }
    }
    adopt_draft(l);
}

/* It must not keep more registers alive than it frees. */
static bool is_worth_sinking(const struct lowering *l, const struct ptx_instruction *in)
{
    if (ptx_result_count(in) != 1 || !register_bits(l, in->values[0]) || !is_pure(in) ||
        !l->registers[in->values[0].number].is_stable)
        return false;
    uint64_t words = 0;
    for (unsigned i = 1; i < ptx_value_count(in); i++) {
        if (in->values[i].kind != VALUE_REGISTER)
            continue;
        const struct register_facts *source = &l->registers[in->values[i].number];
        if (!source->is_stable)
            return false;
        const struct ptx_instruction *maker = instruction(l, source->writer);
        if (maker->opcode != PTX_LD || maker->spaces[0] != IN_PARAM)
            words += divide_up(register_bits(l, in->values[i]), 32);
    }
    return words <= divide_up(register_bits(l, in->values[0]), 32);
}

/* `wanted` has, for each register, 1 + the last block that dominates all of its reads so far. */
static void note_read(const struct lowering *l, uint32_t *wanted, struct ptx_value value,
                      uint32_t block)
{
    if (value.kind != VALUE_REGISTER || !l->registers[value.number].is_stable)
        return;
    uint32_t common = wanted[value.number] ? wanted[value.number] - 1 : block;
    while (!dominates(l, common, block))
        common = l->blocks[common].dominator;
    wanted[value.number] = common + 1;
}

void sink_to_uses(struct lowering *l)
{
    const struct flow *flow = &l->flow;
    uint32_t *wanted = TAKE(l, uint32_t, l->function->register_bits.count);
    uint32_t *arrivals = TAKE(l, uint32_t, flow->block_count);
    bool *has_left = TAKE(l, bool, l->function->code.count);
    l->links.count = 0;
    for (uint32_t rank = flow->ranked_count; rank--;) {
        const uint32_t b = flow->order[rank];
        for (uint32_t at = flow->blocks[b].end; at-- > flow->blocks[b].first;) {
            const struct ptx_instruction *in = instruction(l, at);
            uint32_t to = b;
            if (is_worth_sinking(l, in) && wanted[in->values[0].number])
                to = wanted[in->values[0].number] - 1;
            while (to != b && flow->blocks[to].loop != flow->blocks[b].loop)
                to = l->blocks[to].dominator;
            has_left[at] = to != b;
            if (to != b)
                LINK(l, &l->links, arrivals[to], at);
            for (unsigned i = ptx_first_source(in); i < ptx_value_count(in); i++)
                note_read(l, wanted, in->values[i], to);
            note_read(l, wanted, in->guard, to);
        }
    }
    move_instructions(l, arrivals, has_left, false);
}

struct hoister {
    uint32_t *home;       /* each instruction's block, so far */
    uint32_t *written_in; /* for each register: 1 + the last loop that was seen to write it */
    bool is_next_to_loop; /* whether the loop under way is entered only from the block before it */
};

static void enter_loop(const struct lowering *l, struct hoister *h, uint32_t header)
{
    const struct flow *flow = &l->flow;
    const struct flow_block *first = &flow->blocks[header];
    h->is_next_to_loop = true;
    for (uint32_t rank = first->rank; rank <= flow->loops.items[first->loop].last_rank; rank++) {
        const struct flow_block *block = &flow->blocks[flow->order[rank]];
        h->is_next_to_loop &= dominates(l, header, flow->order[rank]);
        for (const struct ptx_instruction *in = instruction(l, block->first);
             in < instruction(l, block->end); in++)
            for (unsigned i = 0; i < ptx_result_count(in); i++)
                if (in->values[i].kind == VALUE_REGISTER)
                    h->written_in[in->values[i].number] = first->loop + 1;
    }
    for (uint32_t i = 0; i < first->predecessor_count; i++)
        h->is_next_to_loop &= first->predecessors[i] == l->blocks[header].dominator ||
                              flow->blocks[first->predecessors[i]].loop == first->loop;
}

static bool can_hoist(const struct lowering *l, const struct hoister *h, uint32_t at, uint32_t to)
{
    const struct ptx_instruction *in = instruction(l, at);
    const struct flow_block *block = &l->flow.blocks[l->block_of[at]];
    if (!is_pure(in) || ptx_result_count(in) != 1 || !register_bits(l, in->values[0]) ||
        !l->registers[in->values[0].number].is_stable)
        return false;
    for (unsigned i = 1; i < ptx_value_count(in); i++) {
        if (in->values[i].kind != VALUE_REGISTER)
            continue;
        const struct register_facts *source = &l->registers[in->values[i].number];
        const bool is_there =
            source->is_stable
                ? dominates(l, h->home[source->writer], to)
                : h->is_next_to_loop && h->written_in[in->values[i].number] != block->loop + 1;
        /* A load at an index stays, since it might fault where it would not have run. */
        if (!is_there || in->opcode == PTX_LD)
            return false;
    }
    return true;
}

void hoist_invariants(struct lowering *l)
{
    const struct flow *flow = &l->flow;
    const size_t count = l->function->code.count;
    struct hoister h = {TAKE(l, uint32_t, count),
                        TAKE(l, uint32_t, l->function->register_bits.count), false};
    uint32_t *arrivals = TAKE(l, uint32_t, flow->block_count),
             *predicates = TAKE(l, uint32_t, flow->block_count);
    uint32_t *hoisted = TAKE(l, uint32_t, count), hoisted_count = 0;
    bool *has_left = TAKE(l, bool, count);
    for (uint32_t rank = 0; rank < flow->ranked_count; rank++) {
        const uint32_t b = flow->order[rank], loop = flow->blocks[b].loop,
                       to = block_before_loop(l, b);
        if (loop != FLOW_NONE && flow->loops.items[loop].header == b &&
            !l->blocks[b].has_inner_loop)
            enter_loop(l, &h, b);
        for (uint32_t at = flow->blocks[b].first; at < flow->blocks[b].end; at++) {
            has_left[at] = to != NOWHERE && can_hoist(l, &h, at, to) &&
                           (register_bits(l, instruction(l, at)->values[0]) > 1 ||
                            predicates[to]++ < MOST_PREDICATES);
            h.home[at] = has_left[at] ? to : b;
            if (has_left[at])
                hoisted[hoisted_count++] = at;
        }
    }
    l->links.count = 0;
    for (uint32_t i = hoisted_count; i--;)
        LINK(l, &l->links, arrivals[h.home[hoisted[i]]], hoisted[i]);
    if (hoisted_count)
        move_instructions(l, arrivals, has_left, true);
}
