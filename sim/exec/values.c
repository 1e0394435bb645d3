/* The simplest things done with rows, and the rows that are worked out as they are read. */
#include "exec/warp.h"

VECTORISED uint32_t true_lanes(const uint64_t *predicate)
{
    uint64_t lanes = 0;
    EACH_LANE (lane)
        lanes |= (predicate[lane] & 1) << lane;
    return (uint32_t)lanes;
}

VECTORISED void blend_row(uint64_t *restrict to, const uint64_t *restrict from, uint32_t mask)
{
    EACH_LANE (lane)
        to[lane] ^= (to[lane] ^ from[lane]) & -((uint64_t)mask >> lane & 1);
}

VECTORISED void fill_row(uint64_t *to, uint64_t value)
{
    EACH_LANE (lane)
        to[lane] = value;
}

void each_lane(const struct node *node, uint64_t *restrict out, const uint64_t *a,
               const uint64_t *b, const uint64_t *c, const uint64_t *d)
{
    /* Indices are often the same in every lane, and division is slow. */
    out[0] = node->each(node, a[0], b[0], c[0], d[0]);
    for (unsigned i = 1; i < WARP_LANES; i++) {
        uint64_t changed =
            (a[i] ^ a[i - 1]) | (b[i] ^ b[i - 1]) | (c[i] ^ c[i - 1]) | (d[i] ^ d[i - 1]);
        out[i] = changed ? node->each(node, a[i], b[i], c[i], d[i]) : out[i - 1];
    }
}

void do_nothing(struct warp_state *warp UNUSED, const struct node *node UNUSED,
                uint32_t mask UNUSED)
{
}

void thread_position(const struct warp_state *warp, unsigned lane, uint32_t position[3])
{
    const uint32_t *sides = warp->runner->grid->launch.block;
    const uint32_t thread = warp->index * WARP_LANES + lane;
    position[0] = thread % sides[0];
    position[1] = thread / sides[0] % sides[1];
    position[2] = thread / sides[0] / sides[1];
}

static void thread_indices(const struct warp_state *warp, unsigned axis, uint64_t *out)
{
    const uint32_t *sides = warp->runner->grid->launch.block;
    uint32_t at[3];
    thread_position(warp, 0, at);
    if (at[0] + WARP_LANES <= sides[0]) {
        EACH_LANE (lane)
            out[lane] = at[axis] + (axis ? 0 : lane);
        return;
    }
    EACH_LANE (lane) {
        out[lane] = at[axis];
        for (unsigned i = 0; ++at[i] == sides[i] && i < 2; i++)
            at[i] = 0;
    }
}

static uint64_t lane_special(enum ptx_special special, unsigned lane)
{
    const uint64_t values[] = {lane,           bit(lane),       low_bits(lane + 1),
                               low_bits(lane), ~low_bits(lane), ~low_bits(lane + 1)};
    return (uint32_t)values[special - SPECIAL_LANEID];
}

/* Values must not depend on timing, so there is one SM, and clocks count the warp's ops. */
static uint64_t uniform_special(const struct warp_state *warp, enum ptx_special special)
{
    const struct launch *launch = &warp->runner->grid->launch;
    const unsigned axis = special % 3;
    const uint32_t at = warp->block->position[axis], side = launch->cluster[axis];
    switch (special < SPECIAL_LANEID ? special - axis : special) {
    case SPECIAL_NTID_X:
        return launch->block[axis];
    case SPECIAL_CTAID_X:
        return at;
    case SPECIAL_NCTAID_X:
        return launch->grid[axis];
    case SPECIAL_CLUSTERID_X:
        return at / side;
    case SPECIAL_NCLUSTERID_X:
        return launch->grid[axis] / side;
    case SPECIAL_CLUSTER_CTAID_X:
        return at % side;
    case SPECIAL_CLUSTER_NCTAID_X:
        return side;
    case SPECIAL_WARPID:
        return warp->index;
    case SPECIAL_NWARPID:
        return MAX_BLOCK_WARPS;
    case SPECIAL_NSMID:
    case SPECIAL_GRIDID:
        return 1;
    case SPECIAL_CLUSTER_CTARANK:
        return warp->block->rank;
    case SPECIAL_CLUSTER_NCTARANK:
        return volume(launch->cluster);
    case SPECIAL_IS_EXPLICIT_CLUSTER:
        return volume(launch->cluster) > 1;
    case SPECIAL_DYNAMIC_SMEM_SIZE:
        return launch->shared_bytes - warp->code->program->shared_bytes;
    case SPECIAL_TOTAL_SMEM_SIZE:
        return launch->shared_bytes;
    case SPECIAL_ENVREG1: /* cooperative groups find their grid's barrier through these */
        return GRID_WORKSPACE >> 32;
    case SPECIAL_ENVREG2:
        return (uint32_t)GRID_WORKSPACE;
    case SPECIAL_CLOCK_HI:
    case SPECIAL_GLOBALTIMER_HI:
        return warp->executed >> 32;
    default:
        return special >= SPECIAL_CLOCK ? warp->executed : 0;
    }
}

const uint64_t *derive_row(struct warp_state *warp, const struct node *node, unsigned index)
{
    struct runner *runner = warp->runner;
    const struct ptx_value *value = &node->in->values[index];
    uint64_t *out = runner->derived[runner->next_derived++ % DERIVED_ROWS];
    if (value->kind == VALUE_REGISTER) {
        const uint64_t *plain = warp->rows[warp->code->routines[node->routine].rows[value->number]];
        EACH_LANE (lane)
            out[lane] = ~plain[lane];
    } else if (value->kind == VALUE_FRAME) {
        EACH_LANE (lane)
            out[lane] = frame_start(warp, (unsigned)lane) + value->constant;
    } else if (value->number <= SPECIAL_TID_Z) {
        thread_indices(warp, value->number, out);
    } else if (value->number >= SPECIAL_LANEID && value->number <= SPECIAL_LANEMASK_GT) {
        EACH_LANE (lane)
            out[lane] = lane_special(value->number, (unsigned)lane);
    } else {
        fill_row(out, uniform_special(warp, value->number));
    }
    return out;
}
