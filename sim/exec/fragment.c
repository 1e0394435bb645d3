#include "exec/fragment.h"

struct fragment fragment_of(const struct ptx_instruction *in, enum matrix_role role,
                            enum ptx_type type)
{
    const unsigned bits = ptx_types[type].bits, m = in->opcode == PTX_WGMMA ? 16 : in->m;
    struct fragment fragment = {.type = type,
                                .rows = role == ROLE_B ? in->n : m,
                                .columns = role == ROLE_C ? in->n : in->k,
                                .bits = bits,
                                .per_register = bits < 32 ? 32 / bits : 1};
    fragment.run = role == ROLE_C ? 2 : fragment.per_register;
    if (type != TYPE_NONE && ptx_types[type].parts == 1 && bits <= 64 && fragment.rows % 8 == 0 &&
        fragment.columns % (4 * fragment.run) == 0 && fragment.run >= fragment.per_register &&
        fragment.rows <= PRODUCT_N && fragment.columns <= PRODUCT_N)
        fragment.registers = fragment.rows * fragment.columns / WARP_LANES / fragment.per_register;
    return fragment;
}

/* Moves a half's bits to where a float's are, and mends the exponent. It has no branches. */
INLINED float half_value(uint64_t bits)
{
    const uint32_t size = ((uint32_t)bits & 0x7fff) << 13, sign = ((uint32_t)bits & 0x8000) << 16;
    const uint32_t subnormal = bits_of_float((float)(int32_t)(size >> 13) * 0x1p-24F);
    const uint32_t is_small = -(uint32_t)(size < 1U << 23);
    const uint32_t normal = size + (size >= 31U << 23 ? 224U << 23 : 112U << 23);
    return float_of_bits(sign | (subnormal & is_small) | (normal & ~is_small));
}

VECTORISED void elements_decode(enum ptx_type type, const uint64_t *restrict raw, size_t count,
                                double *restrict values)
{
    const struct ptx_type_info *info = &ptx_types[type];
    const uint64_t kept = type == TYPE_TF32 ? ~low_bits(13) : UINT64_MAX;
    const unsigned shift = type == TYPE_BF16 ? 16 : 0;
    if (type == TYPE_F32 || type == TYPE_TF32 || type == TYPE_BF16)
        for (size_t i = 0; i < count; i++)
            values[i] = float_of_bits(raw[i] << shift & kept);
    else if (type == TYPE_F16)
        for (size_t i = 0; i < count; i++)
            values[i] = half_value(raw[i]);
    else
        for (size_t i = 0; i < count; i++)
            values[i] = info->is_float ? number_decode(info->format, raw[i])
                                       : (double)(int64_t)extended_as(type, raw[i]);
}

void fragment_read(struct warp_state *warp, const struct node *node, unsigned operand,
                   const struct fragment *fragment, double *values, size_t row_step,
                   size_t column_step)
{
    for (unsigned element = 0; element < fragment->registers * fragment->per_register; element++) {
        const uint64_t *raw = source(warp, node, operand, element / fragment->per_register);
        const unsigned shift = element % fragment->per_register * fragment->bits;
        const struct spot corner = fragment_spot(fragment, 0, element);
        double *to = &values[corner.row * row_step + corner.column * column_step];
        row shifted;
        double decoded[WARP_LANES];
        for (unsigned lane = 0; shift && lane < WARP_LANES; lane++)
            shifted[lane] = raw[lane] >> shift;
        elements_decode(fragment->type, shift ? shifted : raw, WARP_LANES, decoded);
        for (size_t i = 0; i < 8; i++, to += row_step)
            for (size_t j = 0; j < 4; j++)
                to[j * fragment->run * column_step] = decoded[4 * i + j];
    }
}

void fragment_write(struct warp_state *warp, const struct node *node,
                    const struct fragment *fragment, const double *values)
{
    for (unsigned element = 0; element < fragment->registers * fragment->per_register; element++) {
        uint64_t *to = result(warp, node, element / fragment->per_register);
        const unsigned shift = element % fragment->per_register * fragment->bits;
        const struct spot corner = fragment_spot(fragment, 0, element);
        const double *from = &values[(size_t)corner.row * fragment->columns + corner.column];
        EACH_LANE (lane) {
            const double value = from[lane / 4 * fragment->columns + lane % 4 * fragment->run];
            to[lane] = (shift ? to[lane] : 0) | sum_encode(node->in, fragment->type, value)
                                                    << shift;
        }
    }
}

bool warp_is_whole(struct warp_state *warp, const struct node *node, uint32_t mask)
{
    if (!path_gather(warp, node, UINT32_MAX))
        return false;
    if (mask != UINT32_MAX)
        warp_fault(warp, node, lowest_bit(mask),
                   "%s needs all 32 lanes of a warp, but only %u are here", node->in->mnemonic,
                   count_bits(mask));
    return mask == UINT32_MAX;
}
