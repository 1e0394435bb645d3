/* The routes of rings, chains and trees, and each stage's sends along them. */
#include "cluster/schedule.h"

static struct node_ranks node_numbered(const struct schedule *s, uint32_t number)
{
    const uint32_t *starts = s->shape.starts;
    return starts ? (struct node_ranks){number, starts[number], starts[number + 1] - starts[number]}
                  : (struct node_ranks){number, number * s->shape.local, s->shape.local};
}

struct node_ranks schedule_node_of(const struct schedule *s, uint32_t rank)
{
    uint32_t number = rank / s->shape.local;
    for (uint32_t beyond = s->shape.nodes; s->shape.starts && beyond - number > 1;) {
        const uint32_t middle = (number + beyond) / 2;
        if (s->shape.starts[middle] <= rank)
            number = middle;
        else
            beyond = middle;
    }
    return node_numbered(s, number);
}

/* Lane l enters each node at place l, so that each lane has its own network adapters. */
static uint32_t ring_rank(const struct schedule *s, uint32_t lane, uint32_t position)
{
    const uint32_t at = position % schedule_ranks(s);
    const struct node_ranks node = schedule_node_of(s, at);
    const uint32_t step = at - node.first;
    /* A zigzag goes 0, 1, -1, 2, -2 and so on, so no two of its strides are the same. */
    const uint32_t offset = !s->zigzag ? step : step % 2 ? (step + 1) / 2 : node.count - step / 2;
    return node.first + (lane + offset) % node.count;
}

static uint32_t ring_position(const struct schedule *s, uint32_t lane, uint32_t rank)
{
    const struct node_ranks node = schedule_node_of(s, rank);
    const uint32_t offset = (rank - node.first + node.count - lane % node.count) % node.count;
    if (!s->zigzag || offset == 0)
        return node.first + offset;
    return node.first + (2 * offset <= node.count ? 2 * offset - 1 : 2 * (node.count - offset));
}

/* Lanes take turns between two trees, and then between the places of a node. */
static uint32_t tree_count(const struct schedule *s)
{
    return s->shape.nodes > 1 && s->lanes > 1 ? 2 : 1;
}

static uint32_t head_place(const struct schedule *s, uint32_t lane, struct node_ranks node)
{
    const uint32_t root_place = s->root ? s->root - schedule_node_of(s, s->root).first : 0;
    return (root_place + lane / tree_count(s)) % node.count;
}

/* 0 for the head. */
static uint32_t chain_position(const struct schedule *s, uint32_t lane, uint32_t rank)
{
    const struct node_ranks node = schedule_node_of(s, rank);
    return (rank - node.first + node.count - head_place(s, lane, node)) % node.count;
}

static uint32_t chain_rank(const struct schedule *s, uint32_t lane, struct node_ranks node,
                           uint32_t position)
{
    return node.first + (head_place(s, lane, node) + position) % node.count;
}

uint32_t tree_depth(uint32_t nodes)
{
    uint32_t depth = 0;
    while (bit(depth) < nodes)
        depth++;
    return depth;
}

struct family {
    bool is_root;
    uint32_t parent, children[2], child_count; /* ranks */
};

/*
 * Numbered from the root, a node's lowest set bit is its height, so the odd ones are leaves. The
 * second tree is numbered from the next node: each tree's leaves do the other's inner work.
 */
static struct family tree_family(const struct schedule *s, uint32_t lane, uint32_t rank)
{
    const uint32_t nodes = s->shape.nodes;
    const uint32_t first = (schedule_node_of(s, s->root).number + lane % tree_count(s)) % nodes;
    const uint32_t number = (schedule_node_of(s, rank).number + nodes - first) % nodes;
    const uint32_t height = (uint32_t)bit(number ? lowest_bit(number) : tree_depth(nodes));
    struct family family = {.is_root = number == 0};

    family.parent = (number - height) | 2 * height;
    if (family.parent >= nodes)
        family.parent = number - height;
    if (number && height > 1)
        family.children[family.child_count++] = number - height / 2;
    uint32_t reach = height / 2;
    while (reach && number + reach >= nodes)
        reach /= 2;
    if (reach)
        family.children[family.child_count++] = number + reach;

    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a shape has at least one node */
    family.parent = chain_rank(s, lane, node_numbered(s, (family.parent + first) % nodes), 0);
    for (uint32_t i = 0; i < family.child_count; i++)
        family.children[i] =
            chain_rank(s, lane, node_numbered(s, (family.children[i] + first) % nodes), 0);
    return family;
}

static struct duty tree_duty(const struct schedule *s, bool upwards, uint32_t lane, uint32_t rank)
{
    if (chain_position(s, lane, rank) != 0)
        return (struct duty){0};
    const struct family family = tree_family(s, lane, rank);
    return upwards ? (struct duty){!family.is_root, family.child_count, WAIT_ALL}
                   : (struct duty){family.child_count, !family.is_root, WAIT_ALL};
}

struct duty schedule_duty(const struct schedule *s, enum stage stage, uint32_t lane, uint32_t rank)
{
    const uint32_t ranks = schedule_ranks(s), local = schedule_node_of(s, rank).count;
    uint32_t at;
    switch (stage) {
    case STAGE_RING_REDUCE:
    case STAGE_RING_GATHER:
        return (struct duty){ranks - 1, ranks - 1, WAIT_EACH};
    case STAGE_RING_RELAY:
        at = ring_rank(s, lane, ring_position(s, lane, rank) + 1);
        return (struct duty){at != s->root, rank != s->root, WAIT_ALL};
    case STAGE_PAT_REDUCE:
    case STAGE_PAT_GATHER:
        at = tree_depth(ranks);
        return (struct duty){at, (uint32_t)bit(at) - 1, WAIT_ROUNDS};
    case STAGE_CHAIN_UP:
        at = chain_position(s, lane, rank);
        return (struct duty){at > 0, at < local - 1, WAIT_ALL};
    case STAGE_CHAIN_DOWN:
        at = chain_position(s, lane, rank);
        return (struct duty){(at < local - 1), (at > 0), WAIT_ALL};
    case STAGE_TREE_UP:
    case STAGE_TREE_DOWN:
        return tree_duty(s, stage == STAGE_TREE_UP, lane, rank);
    case STAGE_SWITCH_REDUCE:
        return (struct duty){1, chain_position(s, lane, rank) == 0 ? local : 0, WAIT_NONE};
    case STAGE_SWITCH_MULTICAST:
        return (struct duty){chain_position(s, lane, rank) == 0, 1, WAIT_NONE};
    case STAGE_ALL_ADD:
    case STAGE_ALL_COPY:
        return (struct duty){ranks - 1, ranks - 1, WAIT_NONE};
    case STAGE_EXCHANGE:
        at = lane < s->shape.local ? lane < local : ranks - local;
        return (struct duty){at, at, WAIT_NONE};
    case STAGE_SHIFT:
        return (struct duty){1, 1, WAIT_NONE};
    case STAGE_ONE_WAY:
        return (struct duty){rank == 0, rank == 1, WAIT_NONE};
    case STAGE_BUFFER:
        break;
    }
    return (struct duty){1, 0, WAIT_NONE};
}

static struct move send_part(uint32_t to, uint32_t part, bool adds)
{
    return (struct move){
        .to = to, .receivers = 1, .from_part = part, .to_part = part, .adds = adds};
}

/* Part r ends the reduction on rank r, and starts the gathering there. */
static struct move ring_move(const struct schedule *s, enum stage stage, uint32_t lane,
                             uint32_t rank, uint32_t index)
{
    const uint32_t position = ring_position(s, lane, rank);
    const bool adds = stage == STAGE_RING_REDUCE;
    const uint32_t owner = ring_rank(s, lane, position + schedule_ranks(s) - index - adds);
    return send_part(ring_rank(s, lane, position + 1), owner % s->parts, adds);
}

/*
 * Each part has a binomial tree, rooted at its rank, and what the trees send to one peer goes in
 * one message. A reduction starts with the nearest peer and half of the parts, and ends with the
 * farthest and one part. A gathering is the same backwards.
 */
static struct move pat_move(const struct schedule *s, bool adds, uint32_t rank, uint32_t round)
{
    const uint32_t ranks = schedule_ranks(s);
    const uint32_t distance = (uint32_t)bit(adds ? round : tree_depth(ranks) - 1 - round);
    const uint32_t to = (adds ? rank + distance : rank + ranks - distance) % ranks;
    struct move move = send_part(to, adds ? to : rank, adds);
    move.round = round;
    move.part_stride = 2 * distance;
    move.more_parts = (ranks - 1 - distance) / move.part_stride;
    return move;
}

/* At each step, no two ranks send to the same one, if the nodes are even. */
static struct move exchange_move(const struct schedule *s, uint32_t lane, uint32_t rank,
                                 uint32_t index)
{
    const struct node_ranks own = schedule_node_of(s, rank);
    const uint32_t aim = lane < s->shape.local
                             ? own.first + lane
                             : (own.first + own.count + index) % schedule_ranks(s);
    const struct node_ranks node = schedule_node_of(s, aim);
    const uint32_t to = node.first + (aim - node.first + rank - own.first) % node.count;
    return (struct move){to, 1, .from_part = to, .to_part = rank, .reads_input = true};
}

/* In the stages that have heads, each head looks after the part that has its place's number. */
static struct move head_move(const struct schedule *s, enum stage stage, uint32_t lane,
                             uint32_t rank, uint32_t index)
{
    const struct node_ranks node = schedule_node_of(s, rank);
    const uint32_t part = head_place(s, lane, node) % s->parts, at = chain_position(s, lane, rank);
    if (stage == STAGE_CHAIN_UP)
        return send_part(chain_rank(s, lane, node, at - 1), part, true);
    if (stage == STAGE_CHAIN_DOWN)
        return send_part(chain_rank(s, lane, node, at + 1), part, false);
    if (stage == STAGE_TREE_UP)
        return send_part(tree_family(s, lane, rank).parent, part, true);
    if (stage == STAGE_TREE_DOWN)
        return send_part(tree_family(s, lane, rank).children[index], part, false);

    struct move move = send_part(chain_rank(s, lane, node, 0), part, stage == STAGE_SWITCH_REDUCE);
    move.via_switch = true;
    if (stage == STAGE_SWITCH_MULTICAST) {
        move.to = node.first;
        move.receivers = node.count;
    }
    return move;
}

struct move schedule_move(const struct schedule *s, enum stage stage, uint32_t lane, uint32_t rank,
                          uint32_t index)
{
    const uint32_t next = (rank + 1 + index) % schedule_ranks(s);
    struct move move;
    switch (stage) {
    case STAGE_RING_REDUCE:
    case STAGE_RING_GATHER:
    case STAGE_RING_RELAY:
        return ring_move(s, stage, lane, rank, index);
    case STAGE_PAT_REDUCE:
    case STAGE_PAT_GATHER:
        return pat_move(s, stage == STAGE_PAT_REDUCE, rank, index);
    case STAGE_EXCHANGE:
        return exchange_move(s, lane, rank, index);
    case STAGE_ALL_COPY:
        return send_part(next, rank, false);
    case STAGE_ALL_ADD:
    case STAGE_SHIFT:
    case STAGE_ONE_WAY:
        move = send_part(next, next % s->parts, stage == STAGE_ALL_ADD);
        move.reads_input = true;
        return move;
    case STAGE_BUFFER:
        return (struct move){.to = rank};
    default:
        return head_move(s, stage, lane, rank, index);
    }
}
