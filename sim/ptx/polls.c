/* A loop polls if whether it ends depends on a load whose address is the same in every trip. */
#include "ptx/polls.h"

#include <stdlib.h>

#include "ptx/flow.h"

/* Longer loops are not looked at, which keeps this linear. Warps still take turns in them. */
enum { MAX_POLL_LOOP = 512 };

/* What is known of a register, within the loop being examined. */
enum { WRITTEN = 1, VARIES = 2, DECIDES = 4 };

struct loop_body {
    const struct flow *flow;
    const bool *may_poll; /* of each routine */
    bool calls_poller;    /* in any loop so far */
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
            for (unsigned r = 0; r < results; r++)
                varies |= is_carried(body, in->values[r]);
            if (varies)
                changed |= learn(body, in->values, results, VARIES);
            if (ptx_is(in, JUMPS) || any_known(body, in, 0, results, DECIDES)) {
                changed |= learn(body, in->values + results, count - results, DECIDES);
                changed |= learn(body, &in->guard, 1, DECIDES);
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
        known(body, ptx_value(in, 1, 0), VARIES) ||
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

static bool calls_any(const struct ptx_instruction *in, const bool *routines)
{
    const struct ptx_value callee = ptx_value(in, 1, 0);
    return in->opcode == PTX_CALL && callee.kind == VALUE_FUNCTION && routines[callee.number];
}

static void mark_loop(struct loop_body *body)
{
    bool acts = false, polls = false, counts = false;
    find_facts(body);
    for (unsigned i = 0; i < body->count; i++)
        acts |= !only_waits(body->code[i]);
    for (unsigned i = 0; i < body->count; i++) {
        const struct ptx_instruction *in = body->code[i];
        if (is_poll(body, i, acts)) {
            ptx_add_modifier(body->code[i], MOD_POLLS);
            polls = true;
        }
        if (calls_any(in, body->may_poll))
            polls = body->calls_poller = true;
        /* If its end also depends on a count or a clock, even a repeat is a step toward it. */
        for (unsigned v = 0; v < ptx_value_count(in); v++)
            counts |= is_clock(in->values[v]) ||
                      (is_carried(body, in->values[v]) && known(body, in->values[v], DECIDES));
    }
    acts = false;
    for (unsigned i = 0; i < body->count; i++) {
        const struct ptx_instruction *in = body->code[i];
        acts |= !only_waits(in);
        for (unsigned v = 0; v <= ptx_value_count(in); v++) {
            const struct ptx_value value = v < ptx_value_count(in) ? in->values[v] : in->guard;
            if (value.kind == VALUE_REGISTER)
                body->facts[value.number] = 0;
        }
    }
    if (polls)
        ptx_add_modifier(body->code[0], acts || counts ? MOD_YIELDS : MOD_SPINS);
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

static bool mark_function(struct ptx_function *function, const bool *may_poll, bool *calls_poller)
{
    struct flow flow;
    struct loop_body body = {
        .flow = &flow, .may_poll = may_poll, .facts = calloc(function->register_bits.count + 1, 1)};
    bool ok = flow_build(&flow, function) && body.facts &&
              (!flow.loops.count || flow_find_liveness(&flow, function));
    for (; ok && body.loop < flow.loops.count; body.loop++)
        if (list_body(&body, function))
            mark_loop(&body);
    *calls_poller |= body.calls_poller;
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

/* Without optimisation, even atomicCAS is a call, so a loop's poll may be in another function. */
static bool could_poll(const struct ptx_instruction *in)
{
    return memories_of(in) &&
           (in->opcode == PTX_ATOM ? ptx_has(in, MOD_CAS) || ptx_has(in, MOD_EXCH)
                                   : in->opcode == PTX_LD && ptx_is_ordered(in));
}

static bool mark_loops(struct ptx_program *program, bool *calls_poller)
{
    enum { DEEPEST_CALL = 8 };
    struct ptx_function *routines = program->routines.items;
    bool *may_poll = calloc(program->routines.count, sizeof *may_poll), ok = may_poll != NULL;
    for (unsigned depth = 0; ok && depth < DEEPEST_CALL; depth++)
        for (size_t r = 1; r < program->routines.count; r++)
            for (size_t i = 0; i < routines[r].code.count; i++)
                may_poll[r] |= could_poll(&routines[r].code.items[i]) ||
                               calls_any(&routines[r].code.items[i], may_poll);
    for (size_t r = 0; ok && r < program->routines.count; r++)
        ok = mark_function(&routines[r], may_poll, calls_poller);
    free(may_poll);
    return ok;
}

bool ptx_mark_polls(struct ptx_program *program, struct error *err)
{
    unsigned polled = 0;
    bool calls_poller = false;
    if (!mark_loops(program, &calls_poller))
        return fail_memory(err);
    for (size_t r = 0; r < program->routines.count; r++) {
        for (size_t i = 0; i < program->routines.items[r].code.count; i++) {
            struct ptx_instruction *in = &program->routines.items[r].code.items[i];
            if (r && calls_poller && could_poll(in))
                ptx_add_modifier(in, MOD_POLLS);
            polled |= ptx_has(in, MOD_POLLS) ? memories_of(in) : 0;
        }
    }
    for (size_t r = 0; polled && r < program->routines.count; r++) {
        for (size_t i = 0; i < program->routines.items[r].code.count; i++) {
            struct ptx_instruction *in = &program->routines.items[r].code.items[i];
            bool talks = in->opcode == PTX_ATOM || in->opcode == PTX_RED ||
                         (in->opcode == PTX_ST && (ptx_is_ordered(in) || ptx_has(in, MOD_CG)));
            if (talks && (memories_of(in) & polled))
                ptx_add_modifier(in, MOD_SIGNALS);
        }
    }
    return true;
}
