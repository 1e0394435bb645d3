/* Selects the ops of the Tensor Cores, and of the loads and stores of their fragments. */
#include <stdio.h>

#include "ptx/lower/lowering.h"

static const struct input_type {
    uint8_t type, matrix_type;
    const char *family, *suffix;
} input_types[] = {
    {TYPE_F16, MATRIX_FP16, "H", ""},       {TYPE_BF16, MATRIX_BF16, "H", ".BF16"},
    {TYPE_TF32, MATRIX_TF32, "H", ".TF32"}, {TYPE_F64, MATRIX_FP64, "D", ""},
    {TYPE_E4M3, MATRIX_FP8, "Q", ".E4M3"},  {TYPE_E5M2, MATRIX_FP8, "Q", ".E5M2"},
    {TYPE_S8, MATRIX_INT8, "I", ".S8"},     {TYPE_U8, MATRIX_INT8, "I", ".U8"},
    {TYPE_S4, MATRIX_INT4, "I", ".S4"},     {TYPE_U4, MATRIX_INT4, "I", ".U4"},
    {TYPE_B1, MATRIX_INT1, "B", ""},
};

/* NULL if the type or the shape is senseless. */
static const struct input_type *input_type_of(const struct ptx_instruction *in)
{
    enum { LONGEST_SIDE = 256, MOST_ROWS = 64 };
    /* A wmma of halves names only the types of its sums. */
    const enum ptx_type type =
        in->opcode == PTX_WMMA_MMA && !in->types[2] ? TYPE_F16 : in->types[1];
    if (!in->m || !in->n || !in->k || in->m % 8 || in->n % 8 || in->k % 4 || in->m > MOST_ROWS ||
        in->n > LONGEST_SIDE || in->k > LONGEST_SIDE ||
        (in->opcode != PTX_WGMMA && in->m * in->n > LONGEST_SIDE))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(input_types); i++)
        if (input_types[i].type == type)
            return &input_types[i];
    return NULL;
}

static struct op *begin_product(struct lowering *l, const struct ptx_instruction *in,
                                const struct input_type *input, unsigned m, unsigned n, unsigned k)
{
    const bool is_async = in->opcode == PTX_WGMMA;
    const char *sums = in->types[0] == TYPE_F32 ? ".F32" : in->types[0] == TYPE_F16 ? ".F16" : "";
    struct op *op = begin_op(l, is_async ? OP_MATRIX_ASYNC : OP_MATRIX, "");
    if (is_async)
        snprintf(op->name, OP_NAME, "%sGMMA.64x%ux%u%s%s", input->family, n, k, sums,
                 input->suffix);
    else
        snprintf(op->name, OP_NAME, "%sMMA.%u%u%u%s%s", input->family, m, n, k, sums,
                 input->suffix);
    op->matrix_type = input->matrix_type;
    op->m = (uint16_t)m;
    op->n = (uint16_t)n;
    op->k = (uint16_t)k;
    return op;
}

static struct run fragment(struct lowering *l, const struct ptx_instruction *in, unsigned operand)
{
    const bool is_double = in->types[0] == TYPE_F64;
    return vector_run(l, in, operand, is_double ? 2 : 1);
}

static struct run share_of(struct run run, unsigned index, unsigned shares)
{
    const unsigned each = (unsigned)divide_up(run.count, shares);
    return part_of(run, index * each, each);
}

/* The hardware's tile is at most 16 x 8, so a wmma takes several ops. */
static void select_product(struct lowering *l, const struct ptx_instruction *in,
                           const struct input_type *input)
{
    enum { TILE = 16 * 8, REGISTER_BITS = 32 * WARP_LANES };
    const struct run d = fragment(l, in, 0), c = fragment(l, in, 3);
    struct run a = fragment(l, in, 1), b = fragment(l, in, 2);
    unsigned m = in->m, n = in->n, tiles = 1, steps = 1;
    if (in->opcode == PTX_WMMA_MMA && m * n > TILE) {
        /* Fragments of halves hold each value more than once. */
        const unsigned bits = matrix_types[input->matrix_type].bits;
        a = part_of(a, 0, (unsigned)divide_up((uint64_t)m * in->k * bits, REGISTER_BITS));
        b = part_of(b, 0, (unsigned)divide_up((uint64_t)n * in->k * bits, REGISTER_BITS));
        tiles = (unsigned)divide_up((uint64_t)m * n, TILE);
        steps = input->type == TYPE_TF32 ? 2 : 1;
        m = 16;
        n = 8;
    } else if (input->type == TYPE_F16 && in->k == 4) {
        m = n = 16; /* each quarter of the warp has a product of its own */
    }
    const bool splits_a = in->m > in->n;
    for (unsigned step = 0; step < steps; step++) {
        for (unsigned tile = 0; tile < tiles; tile++) {
            begin_product(l, in, input, m, n, in->k / steps);
            add_result(l, share_of(d, tile, tiles));
            add_source(l, share_of(splits_a ? share_of(a, tile, tiles) : a, step, steps));
            add_source(l, share_of(splits_a ? b : share_of(b, tile, tiles), step, steps));
            add_source(l, share_of(step ? d : c, tile, tiles));
        }
    }
}

/* Both descriptors are read from one run of uniform registers. */
static void select_warpgroup(struct lowering *l, const struct ptx_instruction *in,
                             const struct input_type *input)
{
    const bool a_is_shared = ptx_length(in, 1) == 1;
    const struct run sums = fragment(l, in, 0);
    const struct run a = a_is_shared ? (struct run){0} : fragment(l, in, 1);
    const struct run descriptors = new_run(l, a_is_shared ? 4 : 2, FILE_UNIFORM);
    if (a_is_shared)
        emit_move(l, part_of(descriptors, 2, 2), value_run(l, ptx_value(in, 1, 0)));
    emit_move(l, part_of(descriptors, 0, 2), value_run(l, ptx_value(in, 2, 0)));
    const struct run keeps_sums = value_run(l, ptx_value(in, 3, 0));
    begin_product(l, in, input, 16, in->n, in->k)->arg[0] = a_is_shared;
    add_result(l, sums);
    add_source(l, a);
    add_source(l, descriptors);
    add_source(l, sums);
    add_source(l, keeps_sums);
}

static void select_rows(struct lowering *l, const struct ptx_instruction *in)
{
    const bool loads = in->opcode == PTX_LDMATRIX;
    const unsigned matrices = ptx_has(in, MOD_X4) ? 4 : ptx_has(in, MOD_X2) ? 2 : 1;
    const struct run data = vector_run(l, in, !loads, 1);
    const struct run address = part_of(value_run(l, ptx_value(in, loads, 0)), 0, 1);
    struct op *op = begin_op(l, loads ? OP_LOAD : OP_STORE, loads ? "LDSM.16" : "STSM.16");
    extend_name(op, ptx_has(in, MOD_TRANS) ? ".MT88" : ".M88");
    extend_name(op, matrices == 4 ? ".4" : matrices == 2 ? ".2" : "");
    op->space = SPACE_SHARED;
    op->width = 16;
    op->flags = OP_MATRIX_ROWS;
    op->arg[0] = 8 * matrices;
    add_result(l, loads ? data : (struct run){0});
    add_source(l, address);
    add_source(l, loads ? (struct run){0} : data);
}

static void select_fragment_access(struct lowering *l, const struct ptx_instruction *in)
{
    static const char *const names[2][SPACE_COUNT] = {{"", "STG.E", "STS"}, {"", "LDG.E", "LDS"}};
    const bool loads = in->opcode == PTX_WMMA_LOAD, is_double = in->types[0] == TYPE_F64;
    const bool is_shared = in->spaces[0] == IN_SHARED || in->spaces[0] == IN_CLUSTER;
    const enum space first = is_shared ? SPACE_SHARED : SPACE_GLOBAL;
    const enum space last = in->spaces[0] == IN_GENERIC ? SPACE_SHARED : first;
    const struct run data = fragment(l, in, !loads);
    const struct run address = part_of(value_run(l, ptx_value(in, loads, 0)), 0, is_shared ? 1 : 2);
    for (unsigned i = 0; i < ptx_length(in, !loads); i++) {
        const struct run element = is_double ? part_of(data, 2 * i, 2) : part_of(data, i, 1);
        for (enum space space = first; space <= last; space++) {
            struct op *op = begin_op(l, loads ? OP_LOAD : OP_STORE, names[loads][space]);
            extend_name(op, is_double ? ".64" : "");
            op->space = (uint8_t)space;
            op->width = is_double ? 8 : 4;
            add_result(l, loads ? element : (struct run){0});
            add_source(l, address);
            add_source(l, loads ? (struct run){0} : element);
            newest_op(l)->shares_pc = space != first;
        }
    }
}

bool select_matrix(struct lowering *l, const struct ptx_instruction *in)
{
    if (in->opcode == PTX_LDMATRIX || in->opcode == PTX_STMATRIX) {
        select_rows(l, in);
    } else if (in->opcode == PTX_WMMA_LOAD || in->opcode == PTX_WMMA_STORE) {
        select_fragment_access(l, in);
    } else if (in->opcode == PTX_MMA || in->opcode == PTX_WMMA_MMA || in->opcode == PTX_WGMMA) {
        const struct input_type *input = input_type_of(in);
        if (!input)
            begin_op(l, OP_NOP, "NOP");
        else
            (in->opcode == PTX_WGMMA ? select_warpgroup : select_product)(l, in, input);
    } else {
        return false;
    }
    return true;
}
