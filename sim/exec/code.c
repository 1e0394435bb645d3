#include "exec/code.h"

#include <stdlib.h>

#include "base/table.h"
#include "exec/warp.h"
#include "ptx/flow.h"

/* Room for recursion, beyond one frame of each function. */
enum { STACK_BYTES = 32 << 10, MAX_LOOP_DEPTH = (1 << ORDER_SHIFT) - 2 };

struct builder {
    struct code *code;
    const bool *needed;
    struct table constants; /* bits -> their row */
    struct routine *routine;
    struct flow flow;
    bool failed;
};

static uint32_t constant_slot(struct builder *builder, uint64_t bits)
{
    struct code *code = builder->code;
    uint64_t index = table_get(&builder->constants, bits);
    if (!index && (bits || !code->constants.count)) {
        uint64_t *entry = NULL;
        if (!array_reserve(&code->constants, WARP_LANES) ||
            (bits && !(entry = table_put(&builder->constants, bits)))) {
            builder->failed = true;
            return SLOT_ZERO;
        }
        index = code->constants.count / WARP_LANES;
        if (entry)
            *entry = index;
        EACH_LANE (lane)
            code->constants.items[code->constants.count++] = bits;
    }
    return (uint32_t)index * SLOT_KINDS + SLOT_CONSTANT;
}

static uint32_t slot_of(struct builder *builder, const struct ptx_instruction *in, unsigned index)
{
    const struct ptx_value value = in->values[index];
    const uint32_t row_index =
        value.kind == VALUE_REGISTER ? builder->routine->rows[value.number] : 0;
    if (index < ptx_result_count(in) || (value.kind == VALUE_REGISTER && !value.negated))
        return row_index * SLOT_KINDS + SLOT_REGISTER;
    if (value.kind == VALUE_CONSTANT)
        return constant_slot(builder, value.negated ? !value.constant : value.constant);
    return value.kind == VALUE_REGISTER || value.kind == VALUE_SPECIAL || value.kind == VALUE_FRAME
               ? index * SLOT_KINDS + SLOT_DERIVED
               : SLOT_ZERO;
}

static void set_slots(struct builder *builder, struct node *node)
{
    const struct ptx_instruction *in = node->in;
    uint32_t *slots = arena_take(&builder->code->arena, ptx_value_count(in) * sizeof *slots);
    builder->failed |= !slots;
    for (unsigned i = 0; slots && i < ptx_value_count(in); i++)
        slots[i] = slot_of(builder, in, i);
    node->slots = slots;
    node->result = slots && ptx_result_count(in) ? slots[0] : SLOT_SINK;
    node->writes_in_place = true;
    for (unsigned i = 0; i < NODE_SOURCES; i++) {
        node->sources[i] = slots && ptx_length(in, i + 1) ? slots[in->starts[i + 1]] : SLOT_ZERO;
        node->writes_in_place &= node->sources[i] != node->result;
    }
    node->guard =
        in->guard.kind ? builder->routine->rows[in->guard.number] * SLOT_KINDS : SLOT_ZERO;
}

static void fault_unsupported(struct warp_state *warp, const struct node *node, uint32_t mask)
{
    warp_fault(warp, node, lowest_bit(mask), "%s is not supported", node->in->mnemonic);
}

static void prepare(struct node *node)
{
    /* Each takes the opcodes up to its own, in the order of opcodes.def. */
    static const struct {
        enum ptx_opcode last;
        void (*prepare)(struct node *node);
    } families[] = {
        {PTX_LABEL, prepare_control},
        {PTX_TANH, prepare_integer},
        {PTX_PRMT, prepare_bits},
        {PTX_SLCT, prepare_compare},
        {PTX_MOV, prepare_move},
        {PTX_CVT, prepare_convert},
        {PTX_CREATEPOLICY, prepare_move},
        {PTX_BAR_WARP, prepare_collective},
        {PTX_FENCE, prepare_load_store},
        {PTX_BULK_WAIT, prepare_copy},
        {PTX_MBARRIER_PENDING, prepare_mbarrier},
        {PTX_NOP, prepare_barrier},
        {PTX_WGMMA_WAIT, prepare_matrix},
        {PTX_TRAP, prepare_control},
    };
    const struct ptx_instruction *in = node->in;
    size_t family = 0;
    while (in->opcode > families[family].last)
        family++;
    node_set_type(node, in->types[0]);
    bool is_real = families[family].prepare == prepare_integer && ptx_types[in->types[0]].is_float;
    if (!memchr(in->types, TYPE_B128, sizeof in->types))
        (is_real ? prepare_real : families[family].prepare)(node);
    if (!node->compute && !node->run)
        node->run = fault_unsupported;
}

/* In a slice, whether the node's values can be left out, with nothing lost but its ops. */
static bool is_idle(const struct node *node)
{
    const struct ptx_instruction *in = node->in;
    if (node->run == do_nothing)
        return true;
    for (unsigned i = 0; node->slots && i < ptx_result_count(in); i++)
        if (node->slots[i] != SLOT_SINK)
            return false;
    bool reads_constant = in->opcode == PTX_LD && in->spaces[0] == IN_PARAM;
    return node->run != fault_unsupported &&
           (!ptx_is(in, ACTS | READS | COLLECTIVE) || reads_constant);
}

static void note_traits(struct code *code, const struct ptx_instruction *in)
{
    const bool may_be_global = in->spaces[0] == IN_GLOBAL || in->spaces[0] == IN_GENERIC;
    code->polls_global |= may_be_global && ptx_has(in, MOD_POLLS);
    code->updates_global |= may_be_global && (in->opcode == PTX_ATOM || in->opcode == PTX_RED ||
                                              in->opcode == PTX_BULK_REDUCE);
}

static void add_node(struct builder *builder, const struct ptx_instruction *in, uint32_t rank)
{
    struct code *code = builder->code;
    struct node node = {.first_op = in->first_op,
                        .op_count = in->op_count,
                        .in = in,
                        .routine = (uint32_t)(builder->routine - code->routines),
                        .order = rank << ORDER_SHIFT};
    set_slots(builder, &node);
    prepare(&node);
    note_traits(code, in);
    if (builder->needed && is_idle(&node)) {
        node.compute = NULL;
        node.run = NULL;
        struct node *last = code->nodes.count ? code->nodes.items + code->nodes.count - 1 : NULL;
        if (!node.op_count)
            return;
        if (last && !last->compute && !last->run && last->guard == SLOT_ZERO &&
            node.guard == SLOT_ZERO && last->first_op + last->op_count == node.first_op) {
            last->op_count += node.op_count;
            return;
        }
    }
    builder->failed |= !array_push(&code->nodes, node); /* NOLINT(*NullDereference) */
}

static void add_label(struct builder *builder, const struct ptx_instruction *in,
                      const struct flow_block *block)
{
    const struct flow_loop *loop =
        block->loop == FLOW_NONE ? NULL : &builder->flow.loops.items[block->loop];
    struct label *label = &builder->routine->labels[in->values[0].number];
    *label = (struct label){.node = (uint32_t)builder->code->nodes.count,
                            .rank = block->rank,
                            .spins = ptx_has(in, MOD_SPINS)};
    if (loop)
        label->order = loop->last_rank << ORDER_SHIFT |
                       (uint32_t)(MAX_LOOP_DEPTH + 1 - min_u64(loop->depth, MAX_LOOP_DEPTH));
}

static bool add_routine(struct builder *builder, const struct ptx_function *function)
{
    struct code *code = builder->code;
    struct routine *routine = builder->routine;
    *routine = (struct routine){
        .function = function,
        .first_node = (uint32_t)code->nodes.count,
        .first_row = code->row_count,
        .labels = arena_take(&code->arena, function->label_count * sizeof *routine->labels),
        .rows = arena_take(&code->arena, function->register_bits.count * sizeof *routine->rows)};
    code->local_bytes += (uint32_t)round_up(function->frame_bytes, frame_alignment(function));
    code->allocates |= strcmp(function->name, "malloc") == 0 || strcmp(function->name, "free") == 0;
    if (!function->code.count || (builder->needed && routine != code->routines))
        return true;

    struct flow *flow = &builder->flow;
    bool ok = flow_build(flow, function) && flow_find_liveness(flow, function) && routine->labels &&
              routine->rows && rows_assign(routine, flow, builder->needed);
    code->row_count += routine->row_count;
    for (uint32_t b = 0; ok && b < flow->block_count; b++) {
        for (uint32_t i = flow->blocks[b].first; i < flow->blocks[b].end; i++) {
            add_node(builder, &function->code.items[i], flow->blocks[b].rank);
            if (function->code.items[i].opcode == PTX_LABEL)
                add_label(builder, &function->code.items[i], &flow->blocks[b]);
        }
    }
    flow_free(flow);
    return ok && !builder->failed;
}

bool code_build(struct code *code, const struct ptx_program *program, const bool *needed,
                struct error *err)
{
    enum { MAX_LOCAL_BYTES = 1 << 20 };
    *code = (struct code){.program = program, .row_count = 1}; /* row 0 is the sink */
    struct builder builder = {.code = code, .needed = needed};
    constant_slot(&builder, 0);
    code->routines = arena_take(&code->arena, program->routines.count * sizeof *code->routines);
    bool ok = code->routines != NULL, has_callees = false;
    for (size_t r = 0; ok && r < program->routines.count; r++) {
        builder.routine = &code->routines[r];
        ok = add_routine(&builder, &program->routines.items[r]);
        has_callees |= r && program->routines.items[r].code.count;
        code->local_bytes = (uint32_t)min_u64(code->local_bytes, MAX_LOCAL_BYTES);
    }
    code->local_bytes += has_callees ? STACK_BYTES : 0;
    table_free(&builder.constants);
    return ok || fail_memory(err);
}

void code_free(struct code *code)
{
    free(code->nodes.items);
    free(code->constants.items);
    arena_free(&code->arena);
}

bool code_leads_to(const struct code *code, const struct node *from, const struct node *to)
{
    const struct node *nodes = code->nodes.items;
    if (from->routine != to->routine || from->order > to->order)
        return false;
    bool *seen = calloc(code->nodes.count, sizeof *seen);
    ARRAY(const struct node *) starts = {0};
    /* NOLINTBEGIN(bugprone-sizeof-expression): the items are pointers */
    for (bool ok = seen && array_push(&starts, from); ok && starts.count;) {
        for (const struct node *node = starts.items[--starts.count]; !seen[node - nodes]; node++) {
            const struct ptx_instruction *in = node->in;
            seen[node - nodes] = true;
            for (unsigned i = 0; ptx_is(in, JUMPS) && i < ptx_value_count(in); i++) {
                const struct label *labels = code->routines[node->routine].labels;
                if (in->values[i].kind == VALUE_LABEL &&
                    nodes[labels[in->values[i].number].node].order > node->order)
                    ok = ok && array_push(&starts, &nodes[labels[in->values[i].number].node]);
            }
            if (ptx_is(in, JUMPS) && !in->guard.kind)
                break;
        }
    }
    /* NOLINTEND(bugprone-sizeof-expression) */
    const bool leads = seen && seen[to - nodes];
    free(starts.items);
    free(seen);
    return leads;
}
