/* Shuffles, votes and the other instructions in which a warp's lanes see each other's values. */
#include "exec/access.h"
#include "exec/races/hooks.h"

static unsigned members_operand(const struct ptx_instruction *in)
{
    return in->operand_count - 1U;
}

/*
 * Which lanes each lane works with, and what they bring: 0 for a lane that takes no part. False if
 * the path must first wait for some of them.
 */
static bool gather(struct warp_state *warp, const struct node *node, uint32_t mask,
                   uint64_t *members, uint64_t *values)
{
    const struct ptx_instruction *in = node->in;
    const uint64_t *given = source(warp, node, members_operand(in), 0);
    const uint64_t *own = source(warp, node, 1, 0);
    const bool is_named = ptx_has(in, MOD_SYNC) || in->opcode == PTX_BAR_WARP;
    uint32_t wanted = 0;
    EACH_LANE (lane) {
        members[lane] = is_named ? (uint32_t)given[lane] : mask;
        wanted |= mask >> lane & 1 ? (uint32_t)members[lane] : 0;
    }
    const uint32_t present = mask | (warp->path->excused ? warp->offering : 0);
    EACH_LANE (lane) {
        members[lane] &= present;
        values[lane] = mask >> lane & 1 ? own[lane] : present >> lane & 1 ? warp->offered[lane] : 0;
    }
    if (!path_gather(warp, node, wanted))
        return false;
    if (warp->runner->races && is_named)
        ordering_collective(warp, mask, given);
    return true;
}

/* Paths at different collectives exchange values, so each leaves its own for the others. */
void collective_offer(struct warp_state *warp)
{
    warp->offering = 0;
    for (const struct path *path = warp->paths; path < warp->paths + warp->path_count; path++) {
        const struct node *node = &warp->code->nodes.items[path->node];
        if (!path->excused || node->in->opcode < PTX_SHFL || node->in->opcode > PTX_REDUX)
            continue;
        warp->runner->reordered |= warp->offering != 0; /* a slice might lack what they offer */
        warp->offering |= path->mask;
        blend_row(warp->offered, source(warp, node, 1, 0), path->mask);
    }
}

static void shuffle(struct warp_state *warp, const struct node *node, uint32_t mask)
{
    row members, a, values, found;
    if (!gather(warp, node, mask, members, a))
        return;
    const enum ptx_modifier mode = ptx_choice(node->in, MOD_UP, MOD_IDX);
    const uint64_t *b = source(warp, node, 2, 0), *c = source(warp, node, 3, 0);
    for (int lane = 0; lane < WARP_LANES; lane++) {
        const int step = (int)(b[lane] & 31), segment = (int)(c[lane] >> 8 & 31);
        const int limit = (lane & segment) | ((int)(c[lane] & 31) & ~segment);
        int from = mode == MOD_UP     ? lane - step
                   : mode == MOD_DOWN ? lane + step
                   : mode == MOD_BFLY ? lane ^ step
                                      : (lane & segment) | (step & ~segment);
        found[lane] = mode == MOD_UP ? from >= limit : from <= limit;
        from = found[lane] ? from : lane;
        values[lane] = a[from];
    }
    blend_row(result(warp, node, 0), values, mask);
    if (ptx_result_count(node->in) > 1)
        blend_row(result(warp, node, 1), found, mask);
}

static uint64_t vote(const struct ptx_instruction *in, uint64_t members, uint32_t ayes)
{
    ayes &= (uint32_t)members;
    return ptx_has(in, MOD_BALLOT) ? ayes
           : ptx_has(in, MOD_ANY)  ? ayes != 0
                                   : ayes == members || (ptx_has(in, MOD_UNI) && !ayes);
}

static uint64_t matching(const struct node *node, uint64_t members, const uint64_t *a,
                         unsigned lane)
{
    uint64_t same = 0;
    EACH_ACTIVE (other, (uint32_t)members)
        same |= (uint64_t) !((a[other] ^ a[lane]) & node->mask) << other;
    return ptx_has(node->in, MOD_ALL) && same != members ? 0 : same;
}

static uint64_t reduced(const struct ptx_instruction *in, uint64_t members, const uint64_t *a)
{
    uint64_t total = members ? a[lowest_bit(members)] : 0;
    EACH_ACTIVE (other, (uint32_t)(members & (members - 1)))
        total = atomic_result(in, in->types[0], false, total, a[other], 0);
    return total;
}

static void combine(struct warp_state *warp, const struct node *node, uint32_t mask)
{
    const struct ptx_instruction *in = node->in;
    row members, a, values = {0}, flags = {0};
    if (!gather(warp, node, mask, members, a) || in->opcode == PTX_BAR_WARP)
        return;
    const uint32_t ayes = true_lanes(a), first = lowest_bit(mask);
    EACH_ACTIVE (lane, mask) {
        if (in->opcode == PTX_MATCH)
            values[lane] = matching(node, members[lane], a, lane);
        else if (lane != first && members[lane] == members[first])
            values[lane] = values[first];
        else if (in->opcode == PTX_VOTE)
            values[lane] = vote(in, members[lane], ayes);
        else if (in->opcode == PTX_REDUX)
            values[lane] = reduced(in, members[lane], a);
        else
            values[lane] = in->opcode == PTX_ELECT ? lowest_bit(members[lane] | bit(31)) : mask;
        flags[lane] = in->opcode == PTX_ELECT ? values[lane] == lane : values[lane] != 0;
    }
    blend_row(result(warp, node, 0), values, mask);
    blend_row(result(warp, node, 1), flags, mask);
}

void prepare_collective(struct node *node)
{
    node->run = node->in->opcode == PTX_SHFL ? shuffle : combine;
}
