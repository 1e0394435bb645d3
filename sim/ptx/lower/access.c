/* Selects the ops of loads, stores, atomics and asynchronous copies. */
#include "ptx/lower/lowering.h"

/* In the order of their opcodes, from PTX_LD. */
enum access_kind { LOADS, STORES, UPDATES, REDUCES };

static const char *const access_names[][SPACE_COUNT] = {
    {"", "LDG.E", "LDS", "LDL"},
    {"", "STG.E", "STS", "STL"},
    {"", "ATOMG.E", "ATOMS", "ATOM.E"},
    {"", "RED.E", "ATOMS", "ATOM.E"},
};

static unsigned legal_width(uint64_t bytes)
{
    unsigned width = 1;
    while (width < bytes && width < MAX_WIDTH)
        width *= 2;
    return width;
}

static void set_width(struct op *op, enum space space, unsigned width)
{
    static const char *const suffixes[] = {".U8", ".U16", "", ".64", ".128", ".256"};
    op->space = (uint8_t)space;
    op->width = (uint8_t)width;
    extend_name(op, suffixes[lowest_bit(width)]);
}

/* Only a global address needs its upper half. */
static struct run address_run(struct lowering *l, const struct ptx_instruction *in,
                              unsigned operand, bool is_wide)
{
    return part_of(value_run(l, ptx_value(in, operand, 0)), 0, is_wide ? 2 : 1);
}

void emit_fence(struct lowering *l, const struct ptx_instruction *in)
{
    const bool in_block = ptx_has(in, MOD_CTA);
    struct op *op = begin_op(l, OP_FENCE, ptx_has(in, MOD_SC) ? "MEMBAR.SC" : "MEMBAR.ALL");
    extend_name(op, in_block ? ".CTA" : ptx_has(in, MOD_SYS) ? ".SYS" : ".GPU");
    op->flags = in_block ? OP_BLOCK_SCOPE : 0;
    if (!in_block)
        begin_op(l, OP_NOP, "ERRBAR");
}

static bool bypasses_l1(const struct ptx_instruction *in)
{
    return ptx_has(in, MOD_CG) || ptx_has(in, MOD_CV) || ptx_is_ordered(in);
}

static struct run emit_integer(struct lowering *l, const char *name, struct run result,
                               struct run a, struct run b)
{
    begin_op(l, OP_INT, name);
    add_result(l, result);
    add_source(l, a);
    add_source(l, b);
    return result;
}

/* Elements smaller than a word share registers, so each but the first takes a permute. */
static void permute_elements(struct lowering *l, const struct ptx_instruction *in, unsigned operand,
                             struct run packed)
{
    const unsigned bits = ptx_types[in->types[0]].bits;
    for (unsigned i = 0; i < ptx_length(in, operand); i++) {
        if (i && !operand && share_word(l, in->values[i - 1], in->values[i]))
            continue;
        const struct run element = value_run(l, ptx_value(in, operand, i));
        const struct run word = part_of(packed, i * bits / 32, 1);
        if (i * bits % 32 == 0) {
            emit_move(l, operand ? word : element, operand ? element : word);
            continue;
        }
        begin_op(l, OP_INT, "PRMT");
        add_result(l, operand ? word : element);
        add_source(l, word);
        add_source(l, operand ? element : (struct run){0});
    }
}

static bool is_packed(const struct ptx_instruction *in, unsigned operand)
{
    return ptx_types[in->types[0]].bits < 32 && ptx_length(in, operand) > 1;
}

static struct run data_run(struct lowering *l, const struct ptx_instruction *in, unsigned operand,
                           unsigned width)
{
    if (!is_packed(in, operand))
        return vector_run(l, in, operand, (unsigned)divide_up(ptx_types[in->types[0]].bits, 32));
    const struct run packed = new_run(l, (unsigned)divide_up(width, 4), FILE_GENERAL);
    if (operand)
        permute_elements(l, in, operand, packed);
    return packed;
}

/* Fills the registers that a load names from those that it wrote. */
static void spread_result(struct lowering *l, const struct ptx_instruction *in, struct run loaded)
{
    if (is_packed(in, 0)) {
        permute_elements(l, in, 0, loaded);
        return;
    }
    for (unsigned i = 0; ptx_types[in->types[0]].bits <= 32 && i < ptx_length(in, 0); i++) {
        if (register_bits(l, in->values[i]) <= 32)
            continue;
        const struct run wide = value_run(l, in->values[i]);
        uint32_t zero = 0;
        if (!ptx_types[in->types[0]].is_signed) {
            emit_move(l, part_of(wide, 1, 1), (struct run){&zero, 1});
            continue;
        }
        begin_op(l, OP_INT, "SHF.R.S32.HI");
        add_result(l, part_of(wide, 1, 1));
        add_source(l, part_of(wide, 0, 1));
    }
}

/* Before Hopper, most ops can read constant memory at a fixed address for themselves. */
static void select_constant_load(struct lowering *l, const struct ptx_instruction *in,
                                 unsigned width)
{
    const struct run address = address_run(l, in, 1, false);
    if (l->program->module->target < 90 && (!address.count || !address.words[0])) {
        for (unsigned i = 0; i < ptx_length(in, 0); i++)
            emit_move(l, value_run(l, in->values[i]), address);
        return;
    }
    const struct run data = data_run(l, in, 0, width);
    begin_op(l, OP_CONSTANT, width > 4 ? "LDC.64" : "LDC");
    add_result(l, data);
    add_source(l, address);
    spread_result(l, in, data);
}

/* A GPU passes arguments in registers. */
static void select_argument(struct lowering *l, const struct ptx_instruction *in)
{
    const unsigned operand = in->opcode != PTX_LD;
    for (unsigned i = 0; i < ptx_length(in, operand); i++) {
        const struct run data = value_run(l, ptx_value(in, operand, i));
        for (unsigned word = 0; word < data.count; word++) {
            begin_op(l, OP_INT, "MOV");
            (operand ? add_source : add_result)(l, part_of(data, word, 1));
            newest_op(l)->is_pure = !operand;
            newest_op(l)->is_lane_made = true;
        }
    }
}

struct transfer {
    struct run result, address, data[2];
    unsigned width;
    enum access_kind kind;
    enum space first_space, last_space;
};

static void emit_access(struct lowering *l, const struct ptx_instruction *in,
                        const struct transfer *access)
{
    static const uint8_t kinds[] = {OP_LOAD, OP_STORE, OP_ATOMIC, OP_ATOMIC};
    const size_t first = l->ops.count;
    for (enum space space = access->first_space;
         ptx_has(in, MOD_POLLS) && space <= access->last_space && space != SPACE_LOCAL; space++) {
        set_width(begin_op(l, OP_POLL, "POLL"), space, access->width);
        add_source(l, access->address);
        newest_op(l)->shares_pc = l->ops.count > first + 1;
    }
    for (enum space space = access->first_space; space <= access->last_space; space++) {
        struct op *op = begin_op(l, kinds[access->kind], access_names[access->kind][space]);
        set_width(op, space, access->width);
        if (space == SPACE_GLOBAL && op->kind != OP_ATOMIC && bypasses_l1(in)) {
            op->flags |= OP_BYPASS_L1;
            extend_name(op, ".STRONG.GPU");
        }
        if (op->kind != OP_LOAD && ptx_has(in, MOD_SIGNALS))
            op->flags |= OP_SIGNALS;
        add_result(l, access->result);
        add_source(l, access->address);
        add_source(l, access->data[0]);
        add_source(l, access->data[1]);
        newest_op(l)->shares_pc = l->ops.count > first + 1;
    }
}

/* Shared memory cannot add floats, so a loop reads, adds and swaps. This is one round of it. */
static void emit_swap_loop(struct lowering *l, const struct ptx_instruction *in,
                           struct transfer *access)
{
    const unsigned words = (unsigned)divide_up(access->width, 4);
    const struct run old = new_run(l, words, FILE_GENERAL), sum = new_run(l, words, FILE_GENERAL);
    const struct run wanted = access->result, again = new_run(l, 1, FILE_PREDICATE);
    begin_op(l, OP_NOP, "BSSY");
    begin_op(l, OP_SHUFFLE, "LDS"); /* the same pipe and latency, with no address to report */
    add_result(l, old);
    add_source(l, access->address);
    begin_op(l, in->types[0] == TYPE_F64 ? OP_FP64 : OP_FP32,
             in->types[0] == TYPE_F64 ? "DADD" : "FADD");
    add_result(l, sum);
    add_source(l, old);
    add_source(l, access->data[0]);
    access->result = new_run(l, 1, FILE_GENERAL);
    access->data[0] = old;
    access->data[1] = sum;
    emit_access(l, in, access);
    emit_integer(l, "ISETP", again, access->result, (struct run){0});
    begin_op(l, OP_NOP, "NOP.BRA");
    add_source(l, again);
    begin_op(l, OP_NOP, "BSYNC");
    emit_move(l, wanted, old);
    access->result = wanted;
}

static void select_ordinary(struct lowering *l, const struct ptx_instruction *in)
{
    const bool has_result = in->opcode == PTX_LD || in->opcode == PTX_ATOM;
    const bool is_async = in->opcode == PTX_ST_ASYNC || in->opcode == PTX_RED_ASYNC;
    const enum ptx_space space = is_async ? IN_SHARED : in->spaces[0];
    const uint64_t elements = max_u64(ptx_length(in, !has_result), 1);
    struct transfer access = {
        .width = legal_width(divide_up(ptx_types[in->types[0]].bits, 8) * elements),
        .kind = in->opcode == PTX_ST_ASYNC    ? STORES
                : in->opcode == PTX_RED_ASYNC ? REDUCES
                                              : (enum access_kind)(in->opcode - PTX_LD)};
    if (space == IN_FRAME && access.kind <= STORES) {
        select_argument(l, in);
        return;
    }
    if ((space == IN_CONST || space == IN_PARAM) && in->opcode == PTX_LD) {
        select_constant_load(l, in, access.width);
        return;
    }
    access.first_space = access.last_space = space == IN_SHARED || space == IN_CLUSTER
                                                 ? SPACE_SHARED
                                             : space == IN_LOCAL ? SPACE_LOCAL
                                                                 : SPACE_GLOBAL;
    if (space == IN_GENERIC)
        access.last_space = access.kind <= STORES ? SPACE_LOCAL : SPACE_SHARED;
    if (in->opcode == PTX_ATOM && ptx_length(in, 0) == 1 && in->values[0].kind == VALUE_NONE)
        access.kind = REDUCES;
    else if (has_result)
        access.result = data_run(l, in, 0, access.width);
    access.address = address_run(l, in, has_result, access.first_space == SPACE_GLOBAL);
    access.data[0] = data_run(l, in, has_result + 1U, access.width);
    if (in->opcode == PTX_ATOM)
        access.data[1] = data_run(l, in, 3, access.width);

    if (!is_async && (ptx_has(in, MOD_RELEASE) || ptx_has(in, MOD_ACQ_REL)))
        emit_fence(l, in);
    if (l->optimise && access.kind >= UPDATES && space == IN_SHARED && !is_async &&
        ptx_has(in, MOD_ADD) && ptx_types[in->types[0]].is_float)
        emit_swap_loop(l, in, &access);
    else
        emit_access(l, in, &access);
    if ((ptx_has(in, MOD_ACQUIRE) || ptx_has(in, MOD_ACQ_REL)) && !ptx_has(in, MOD_CTA)) {
        begin_op(l, OP_NOP, "CCTL.IVALL"); /* later accesses wait behind it */
        add_source(l, access.result);
    }
    if (access.result.count)
        spread_result(l, in, access.result);
    if (is_async) {
        const struct run barrier = address_run(l, in, 2, false);
        set_width(begin_op(l, OP_MBARRIER_COMPLETE, "SYNCS.COMPLETE"), SPACE_SHARED, 8);
        add_source(l, barrier);
        newest_op(l)->shares_pc = true;
    }
}

/* The number of bytes to fill with zeros travels in the low bits of the source's address. */
static struct run mark_short_copy(struct lowering *l, struct run address, struct run size)
{
    const struct run none = {0}, marked = new_run(l, 2, FILE_GENERAL);
    struct run missing = emit_integer(l, "IADD3", new_run(l, 1, FILE_GENERAL), size, none);
    missing = emit_integer(l, "LOP3", new_run(l, 1, FILE_GENERAL), missing, none);
    const struct run low =
        emit_integer(l, "IADD3", part_of(marked, 0, 1), part_of(address, 0, 1), missing);
    emit_integer(l, "IADD3.X", part_of(marked, 1, 1), part_of(address, 1, 1), low);
    return marked;
}

static void select_copy(struct lowering *l, const struct ptx_instruction *in)
{
    const unsigned width = legal_width(ptx_value(in, 2, 0).constant);
    const struct run to = address_run(l, in, 0, false);
    struct run from = address_run(l, in, 1, true);
    struct ptx_value choice = ptx_value(in, 3, 0);
    const struct ptx_instruction *maker = l->optimise ? producer(l, choice, l->at) : NULL;
    if (maker && maker->opcode == PTX_SELP && ptx_value(maker, 1, 0).kind == VALUE_CONSTANT &&
        ptx_value(maker, 2, 0).kind == VALUE_CONSTANT)
        choice = ptx_value(maker, 3, 0); /* the op reads a predicate, not a size */
    struct run wanted = part_of(value_run(l, choice), 0, 1);
    if (register_bits(l, choice) > 1) {
        const struct run size = wanted;
        wanted = emit_integer(l, "ISETP", new_run(l, 1, FILE_PREDICATE), size, (struct run){0});
        if (l->optimise && (~zero_bits(l, choice) & (width - 1)))
            from = mark_short_copy(l, from, size);
    }
    /* ptxas lets earlier shared loads drain, with three that do nothing. */
    for (unsigned i = 0; l->needs_drain && l->optimise && i < 3; i++)
        begin_op(l, OP_NOP, "LDS.NOP");
    l->needs_drain = false;
    struct op *op = begin_op(l, OP_COPY_ASYNC, bypasses_l1(in) ? "LDGSTS.E.BYPASS" : "LDGSTS.E");
    set_width(op, SPACE_GLOBAL, width);
    op->flags = bypasses_l1(in) ? OP_BYPASS_L1 : 0;
    add_source(l, to);
    add_source(l, from);
    add_source(l, wanted);
}

/* The TMA takes all that it needs from a run of uniform registers. */
static void select_bulk(struct lowering *l, const struct ptx_instruction *in)
{
    enum { MOST_WORDS = 12 };
    static const char *const names[BULK_KIND_COUNT][2] = {{"UBLKCP.S.G", "UTMALDG"},
                                                          {"UBLKCP.G.S", "UTMASTG"},
                                                          {"UBLKRED", "UTMAREDG"},
                                                          {"UBLKPF", "UTMAPF"},
                                                          {"UBLKCP.S.S", "UBLKCP.S.S"}};
    const enum bulk_kind kind = in->opcode == PTX_BULK_PREFETCH ? BULK_PREFETCH
                                : in->spaces[0] != IN_GLOBAL
                                    ? (in->spaces[1] == IN_GLOBAL ? BULK_LOAD : BULK_SHARED)
                                : in->opcode == PTX_BULK_REDUCE ? BULK_REDUCE
                                                                : BULK_STORE;
    const unsigned count = (unsigned)min_u64(ptx_value_count(in), MOST_WORDS);
    const struct run arguments = new_run(l, count, FILE_UNIFORM);
    for (unsigned i = 0; i < count; i++)
        emit_move(l, part_of(arguments, i, 1), value_run(l, in->values[i]));
    struct op *op = begin_op(l, OP_COPY_BULK, names[kind][ptx_has(in, MOD_TENSOR)]);
    op->space = SPACE_GLOBAL;
    op->width = 16;
    op->arg[0] = kind;
    add_source(l, arguments);
}

bool select_access(struct lowering *l, const struct ptx_instruction *in)
{
    l->needs_drain |=
        in->opcode == PTX_LDMATRIX || (in->opcode == PTX_LD && in->spaces[0] == IN_SHARED);
    if (in->opcode >= PTX_LD && in->opcode <= PTX_RED_ASYNC)
        select_ordinary(l, in);
    else if (in->opcode == PTX_CP_ASYNC)
        select_copy(l, in);
    else if (in->opcode >= PTX_BULK && in->opcode <= PTX_BULK_PREFETCH)
        select_bulk(l, in);
    else
        return false;
    return true;
}
