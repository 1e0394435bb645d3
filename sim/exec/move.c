/* Moves, with their packing and unpacking, and arithmetic on addresses. */
#include "exec/access.h"

ROW_FUNCTION(copy, a)

/* For these, node->sign is the start of a window, and node->mask the bits of the source. */
ROW_FUNCTION(into_window, (a & node->mask) + node->sign)
ROW_FUNCTION(out_of_window, a - node->sign)

static void repack(struct warp_state *warp, const struct node *node, uint32_t mask)
{
    const struct ptx_instruction *in = node->in;
    const unsigned bits = ptx_types[in->types[0]].bits;
    const unsigned sources = ptx_length(in, 1), results = ptx_length(in, 0);
    row whole = {0}, part;
    for (unsigned i = 0; i < sources; i++) {
        const uint64_t *from = source(warp, node, 1, i);
        EACH_LANE (lane)
            whole[lane] |= (from[lane] & low_bits(bits / sources)) << (i * bits / sources);
    }
    for (unsigned i = 0; i < results; i++) {
        EACH_LANE (lane)
            part[lane] = whole[lane] >> (i * bits / results);
        blend_row(result(warp, node, i), part, mask);
    }
}

static void move_vector(struct warp_state *warp, const struct node *node, uint32_t mask)
{
    row aside[4];
    for (unsigned i = 0; i < COUNT_OF(aside); i++)
        memcpy(aside[i], source(warp, node, 1, i), sizeof *aside);
    for (unsigned i = 0; i < COUNT_OF(aside); i++)
        blend_row(result(warp, node, i), aside[i], mask);
}

/* Instructions that need to know the block's own rank. */
static void use_ranks(struct warp_state *warp, const struct node *node, uint32_t mask)
{
    const struct ptx_instruction *in = node->in;
    const uint64_t *a = source(warp, node, 1, 0), *b = source(warp, node, 2, 0);
    const uint64_t own = warp->block->rank + 1, ranks = low_bits(32) & ~low_bits(SHARED_RANK_SHIFT);
    EACH_ACTIVE (lane, mask) {
        uint64_t address = a[lane], offset = address;
        const enum ptx_space space = space_at(IN_GENERIC, &offset);
        const uint64_t rank = address & ranks ? (address & ranks) >> SHARED_RANK_SHIFT : own;
        if (in->opcode == PTX_MAPA)
            address = (address & ~ranks) | ((b[lane] + 1) << SHARED_RANK_SHIFT & ranks);
        else if (in->opcode == PTX_GETCTARANK)
            address = rank - 1;
        else if (in->spaces[0] == IN_CLUSTER)
            address = space == IN_SHARED;
        else
            address = space == in->spaces[0] && (space != IN_SHARED || rank == own);
        result(warp, node, 0)[lane] = address;
    }
}

void prepare_move(struct node *node)
{
    const struct ptx_instruction *in = node->in;
    if (in->opcode == PTX_CVTA) {
        node->sign = window_of(in->spaces[0]);
        node->mask = low_bits(node->sign ? 32 : 64);
        node->compute = ptx_has(in, MOD_TO) ? out_of_window : into_window;
    } else if (in->opcode == PTX_CREATEPOLICY) {
        node->run = do_nothing;
    } else if (in->opcode != PTX_MOV) {
        node->run = use_ranks;
    } else if (ptx_length(in, 0) == 1 && ptx_length(in, 1) == 1) {
        node->compute = copy;
    } else {
        node->run = ptx_length(in, 0) == ptx_length(in, 1) ? move_vector : repack;
    }
}
