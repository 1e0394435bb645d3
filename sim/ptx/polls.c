/* A loop polls if whether it ends depends on a load whose address is the same in every trip. */
#include "ptx/polls.h"

#include <stdlib.h>

#include "ptx/flow.h"

/* Longer loops are not looked at, which keeps this linear. Warps still take turns in them. */
enum { MAX_POLL_LOOP = 512 };

/* What is known of a register, within the loop being examined. */
enum {
    WRITTEN = 1,
    VARIES = 2,
    MOVES = 4,    /* it depends on what an earlier trip left */
    LOADED = 8,   /* it comes from memory */
    DECIDES = 16, /* some branch */
    ENDS = 32,    /* a branch out of the loop */
};

struct loop_body {
    const struct flow *flow;
    uint32_t loop;
    uint8_t *facts;
    struct ptx_instruction *code[MAX_POLL_LOOP];
    uint32_t blocks[MAX_POLL_LOOP];
    unsigned count;
};

static bool is_clock(struct ptx_value value)
{
    return value.kind == VALUE_SPECIAL && value.number >= SPECIAL_CLOCK;
}

static bool known(const struct loop_body *body, struct ptx_value value, unsigned fact)
{
    return value.kind == VALUE_REGISTER ? body->facts[value.number] & fact
                                        : fact == VARIES && is_clock(value);
}

static bool any_known(const struct loop_body *body, const struct ptx_instruction *in, unsigned from,
                      unsigned to, unsigned fact)
{
    for (unsigned i = from; i < to; i++)
        if (known(body, in->values[i], fact))
            return true;
    return false;
}

/* True if that is news. */
static bool learn(struct loop_body *body, const struct ptx_value *values, unsigned count,
                  unsigned fact)
{
    bool changed = false;
    for (unsigned i = 0; i < count; i++) {
        if (values[i].kind == VALUE_REGISTER) {
            changed |= !(body->facts[values[i].number] & fact);
            body->facts[values[i].number] |= (uint8_t)fact;
        }
    }
    return changed;
}

static bool is_carried(const struct loop_body *body, struct ptx_value value)
{
    return known(body, value, WRITTEN) &&
           flow_is_live_in(body->flow, body->flow->loops.items[body->loop].header, value.number);
}

static bool leaves_loop(const struct loop_body *body, unsigned index)
{
    const struct flow_block *block = &body->flow->blocks[body->blocks[index]];
    bool leaves = body->code[index]->opcode > PTX_BRX;
    for (uint32_t i = 0; i < block->successor_count; i++)
        leaves |= !flow_loop_holds(body->flow, body->loop, block->successors[i]);
    return leaves && ptx_is(body->code[index], JUMPS);
}

static void find_facts(struct loop_body *body)
{
    for (unsigned i = 0; i < body->count; i++)
        learn(body, body->code[i]->values, ptx_result_count(body->code[i]), WRITTEN);
    for (bool changed = true; changed;) {
        changed = false;
        for (unsigned i = 0; i < body->count; i++) {
            const struct ptx_instruction *in = body->code[i];
            const unsigned results = ptx_result_count(in), count = ptx_value_count(in);
            bool varies =
                (ptx_is(in, READS) && in->spaces[0] != IN_PARAM && in->spaces[0] != IN_LOCAL) ||
                any_known(body, in, results, count, VARIES);
            bool moves = any_known(body, in, results, count, MOVES);
            for (unsigned r = 0; r < results; r++)
                moves |= is_carried(body, in->values[r]);
            if (varies || moves)
                changed |= learn(body, in->values, results, VARIES);
            if (moves)
                changed |= learn(body, in->values, results, MOVES);
            if (ptx_is(in, READS) || any_known(body, in, results, count, LOADED))
                changed |= learn(body, in->values, results, LOADED);
            for (unsigned fact = DECIDES; fact <= ENDS; fact *= 2) {
                if ((fact == ENDS ? leaves_loop(body, i) : ptx_is(in, JUMPS)) ||
                    any_known(body, in, 0, results, fact)) {
                    changed |= learn(body, in->values + results, count - results, fact);
                    changed |= learn(body, &in->guard, 1, fact);
                }
            }
        }
    }
}

/* An update that is retried until it lands, or a counter that deals out work, waits for no one. */
static bool atomic_waits(const struct loop_body *body, const struct ptx_instruction *in)
{
    const struct ptx_value operand = ptx_value(in, 2, 0);
    if (ptx_has(in, MOD_ADD) || ptx_has(in, MOD_INC) || ptx_has(in, MOD_DEC))
        return operand.kind == VALUE_CONSTANT && !operand.constant;
    return !known(body, operand, VARIES);
}

static bool is_poll(const struct loop_body *body, unsigned index, bool loop_acts)
{
    const struct ptx_instruction *in = body->code[index];
    if ((in->opcode != PTX_LD && in->opcode != PTX_ATOM) || in->spaces[0] > IN_CLUSTER ||
        body->flow->blocks[body->blocks[index]].loop != body->loop ||
        known(body, ptx_value(in, 1, 0), MOVES) ||
        !any_known(body, in, 0, ptx_result_count(in), DECIDES))
        return false;
    if (in->opcode == PTX_ATOM)
        return atomic_waits(body, in);
    return ptx_is_ordered(in) || ptx_has(in, MOD_CV) || ptx_has(in, MOD_CG) || !loop_acts;
}

static bool only_waits(const struct ptx_instruction *in)
{
    return !ptx_is(in, ACTS) || ptx_is(in, JUMPS) || ptx_has(in, MOD_POLLS) ||
           in->opcode == PTX_LABEL || in->opcode == PTX_NANOSLEEP || in->opcode == PTX_FENCE ||
           in->opcode == PTX_BAR_WARP;
}

/* A loop that may end by a count, a clock or a walk through memory need be waiting for no one. */
static bool is_bounded(const struct loop_body *body)
{
    for (unsigned i = 0; i < body->count; i++) {
        const struct ptx_instruction *in = body->code[i];
        if (!any_known(body, in, 0, ptx_result_count(in), ENDS))
            continue;
        if (in->opcode == PTX_LD && known(body, ptx_value(in, 1, 0), MOVES))
            return true;
        for (unsigned v = 0; v < ptx_value_count(in); v++)
            if (is_clock(in->values[v]) ||
                (is_carried(body, in->values[v]) && !known(body, in->values[v], LOADED)))
                return true;
    }
    return false;
}

static void mark_loop(struct loop_body *body)
{
    bool acts = false, polls = false, changes = false;
    find_facts(body);
    const bool may_poll = !is_bounded(body);
    for (unsigned i = 0; i < body->count; i++)
        acts |= !only_waits(body->code[i]);
    for (unsigned i = 0; may_poll && i < body->count; i++) {
        const struct ptx_instruction *in = body->code[i];
        if (in->opcode == PTX_LD || in->opcode == PTX_ATOM)
            ptx_add_modifier(body->code[i], MOD_MAY_WAIT);
        if (is_poll(body, i, acts)) {
            ptx_add_modifier(body->code[i], MOD_POLLS);
            polls = true;
        }
        for (unsigned v = 0; v < ptx_value_count(in); v++)
            changes |= is_carried(body, in->values[v]) && known(body, in->values[v], ENDS);
    }
    for (unsigned i = 0; i < body->count; i++) {
        const struct ptx_instruction *in = body->code[i];
        changes |= !only_waits(in);
        for (unsigned v = 0; v <= ptx_value_count(in); v++) {
            const struct ptx_value value = v < ptx_value_count(in) ? in->values[v] : in->guard;
            if (value.kind == VALUE_REGISTER)
                body->facts[value.number] = 0;
        }
    }
    if (polls)
        ptx_add_modifier(body->code[0], changes ? MOD_YIELDS : MOD_SPINS);
}

static bool list_body(struct loop_body *body, struct ptx_function *function)
{
    const struct flow *flow = body->flow;
    const struct flow_loop *loop = &flow->loops.items[body->loop];
    body->count = 0;
    for (uint32_t rank = flow->blocks[loop->header].rank; rank <= loop->last_rank; rank++) {
        const struct flow_block *block = &flow->blocks[flow->order[rank]];
        if (body->count + (block->end - block->first) > MAX_POLL_LOOP)
            return false;
        for (uint32_t i = block->first; i < block->end; i++) {
            body->blocks[body->count] = flow->order[rank];
            body->code[body->count++] = &function->code.items[i];
        }
    }
    return body->count && body->code[0]->opcode == PTX_LABEL;
}

static bool mark_function(struct ptx_function *function)
{
    struct flow flow;
    struct loop_body body = {.flow = &flow, .facts = calloc(function->register_bits.count + 1, 1)};
    bool ok = flow_build(&flow, function) && body.facts &&
              (!flow.loops.count || flow_find_liveness(&flow, function));
    for (; ok && body.loop < flow.loops.count; body.loop++)
        if (list_body(&body, function))
            mark_loop(&body);

    flow_free(&flow);
    free(body.facts);
    return ok;
}

/* A bit for global memory and one for shared. */
static unsigned memories_of(const struct ptx_instruction *in)
{
    static const uint8_t memories[IN_FRAME + 1] = {
        [IN_GENERIC] = 3, [IN_GLOBAL] = 1, [IN_SHARED] = 2, [IN_CLUSTER] = 2};
    return memories[in->spaces[0]];
}

bool ptx_mark_polls(struct ptx_program *program, struct error *err)
{
    unsigned polled = 0;
    for (size_t r = 0; r < program->routines.count; r++) {
        struct ptx_function *routine = &program->routines.items[r];
        if (!mark_function(routine))
            return fail_memory(err);
        for (size_t i = 0; i < routine->code.count; i++)
            if (ptx_has(&routine->code.items[i], MOD_POLLS))
                polled |= memories_of(&routine->code.items[i]);
    }
    for (size_t r = 0; polled && r < program->routines.count; r++) {
        bool fenced = false; /* a plain store after a fence is the old way to raise a flag */
        for (size_t i = 0; i < program->routines.items[r].code.count; i++) {
            struct ptx_instruction *in = &program->routines.items[r].code.items[i];
            bool talks =
                in->opcode == PTX_ATOM || in->opcode == PTX_RED ||
                (in->opcode == PTX_ST && (fenced || ptx_is_ordered(in) || ptx_has(in, MOD_CG)));
            talks = talks && (memories_of(in) & polled);
            if (talks)
                ptx_add_modifier(in, MOD_SIGNALS);
            fenced = in->opcode == PTX_FENCE || (fenced && (!talks || ptx_is_ordered(in)));
        }
    }
    return true;
}
