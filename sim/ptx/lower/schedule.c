/*
 * Orders each block in two steps. The first finds an order that needs few registers. The second
 * starts slow instructions earlier than that, as far as the kernel's allowance of registers goes.
 */
#include "ptx/lower/graph.h"

enum { FURTHEST_MOVE = 1024, PREDICATE_COUNT = 7 };

/* A heap of keys, whose low half is a place in the first order. */
struct heap {
    uint64_t *keys;
    uint32_t count;
};

struct scheduler {
    struct lowering *l;
    struct graph graph;
    uint32_t *order, *place_of;         /* the first step's nodes, and its inverse */
    struct pressure *pressure;          /* the registers in use after each place */
    uint32_t *unread;                   /* for each value, the readers still to come */
    uint32_t *awaited, *ready_at, *due; /* for each node: a count of nodes, and two times */
    uint32_t *held, *next_held;         /* lists of the places that wait for each place's turn */
    uint32_t *stack;
    bool *is_placed;
    struct heap ready, waiting;
};

static void heap_push(struct heap *heap, uint32_t time, uint32_t place)
{
    const uint64_t key = (uint64_t)time << 32 | place;
    uint32_t at = heap->count++;
    for (; at && heap->keys[(at - 1) / 2] > key; at = (at - 1) / 2)
        heap->keys[at] = heap->keys[(at - 1) / 2];
    heap->keys[at] = key;
}

static uint32_t heap_pop(struct heap *heap)
{
    const uint64_t top = heap->keys[0], key = heap->keys[--heap->count];
    uint32_t at = 0;
    for (uint32_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
        child += child + 1 < heap->count && heap->keys[child + 1] < heap->keys[child];
        if (key < heap->keys[child])
            break;
        heap->keys[at] = heap->keys[child];
    }
    heap->keys[at] = key;
    return (uint32_t)top;
}

/* How many more registers are in use if the node comes next. */
static struct pressure growth(const struct scheduler *s, uint32_t at)
{
    const struct node *node = &s->graph.nodes[at];
    struct pressure more = {0};
    for (uint32_t value = node->first_value; value < node->first_value + node->value_count; value++)
        more.of[s->graph.values[value].file] +=
            s->graph.values[value].maker == at && s->graph.values[value].readers;
    FOR_LINKS (link, &s->l->links, node->reads) {
        const uint32_t value = s->l->links.items[link - 1].item,
                       maker = s->graph.values[value].maker;
        more.of[s->graph.values[value].file] -=
            s->unread[value] == 1 && (maker == NOWHERE || s->is_placed[maker]);
    }
    return more;
}

static void add_pressure(struct pressure *pressure, struct pressure more)
{
    for (unsigned file = 0; file < TRACKED_FILES; file++)
        pressure->of[file] += more.of[file];
}

static bool grows(struct pressure more)
{
    return more.of[GENERAL] > 0 || more.of[PREDICATES] > 0;
}

static void mark_placed(struct scheduler *s, uint32_t at)
{
    s->is_placed[at] = true;
    FOR_LINKS (link, &s->l->links, s->graph.nodes[at].reads)
        s->unread[s->l->links.items[link - 1].item]--;
}

static void start_block(struct scheduler *s, const struct flow_block *block)
{
    const struct node *last = &s->graph.nodes[block->end - 1];
    for (uint32_t value = s->graph.nodes[block->first].first_value;
         value < last->first_value + last->value_count; value++)
        s->unread[value] = s->graph.values[value].readers;
    memset(s->is_placed + block->first, 0, block->end - block->first);
}

/* Places a node at `*place`, after those that it needs. */
static void pull(struct scheduler *s, uint32_t wanted, uint32_t *place, struct pressure *pressure)
{
    uint32_t depth = 0;
    s->stack[depth++] = wanted;
    while (depth) {
        const uint32_t at = s->stack[depth - 1], before = depth;
        /* The latest goes on the stack first, so that they keep their order. */
        FOR_EDGES (edge, s->l, s->is_placed[at] ? 0 : s->graph.nodes[at].earlier)
            if (!s->is_placed[edge->node])
                s->stack[depth++] = edge->node;
        if (depth > before)
            continue;
        depth--;
        if (s->is_placed[at])
            continue;
        add_pressure(pressure, growth(s, at));
        s->pressure[*place] = *pressure;
        s->place_of[at] = *place;
        s->order[(*place)++] = at;
        mark_placed(s, at);
    }
}

/*
 * Which of the quick instructions that only take up a register are put off until they are needed.
 * A programmer who starts a load early means it, so the first policy that fits is the best.
 */
enum policy { LOADS_STAY, AS_WRITTEN, ALL_WAIT, POLICY_COUNT };

/* Returns the most general registers that are in use at once. */
static int32_t order_block(struct scheduler *s, uint32_t b, enum policy policy)
{
    const struct flow_block *block = &s->l->flow.blocks[b];
    struct pressure pressure = s->graph.live_in[b];
    int32_t peak = pressure.of[GENERAL];
    uint32_t place = block->first;
    start_block(s, block);
    for (uint32_t at = block->first; at < block->end; at++) {
        const struct node *node = &s->graph.nodes[at];
        if (policy == AS_WRITTEN || !node->can_wait || (node->loads && policy == LOADS_STAY) ||
            (node->value_count && !grows(growth(s, at))))
            pull(s, at, &place, &pressure);
    }
    for (uint32_t at = block->first; at < block->end; at++)
        pull(s, at, &place, &pressure);
    for (place = block->first; place < block->end; place++)
        peak = s->pressure[place].of[GENERAL] > peak ? s->pressure[place].of[GENERAL] : peak;
    return peak;
}

/* A node is due when its turn comes, or sooner if a later one would otherwise wait for it. */
static void find_due_times(struct scheduler *s, const struct flow_block *block)
{
    uint32_t time = UINT32_MAX;
    for (uint32_t place = block->end; place-- > block->first;) {
        const uint32_t at = s->order[place];
        const struct node *node = &s->graph.nodes[at];
        s->due[at] = time -= node->cycles;
        s->ready_at[at] = s->awaited[at] = 0;
        FOR_EDGES (edge, s->l, node->is_pinned ? 0 : node->later)
            s->due[at] = (uint32_t)min_u64(s->due[at], s->due[edge->node] - edge->latency);
        FOR_EDGES (edge, s->l, node->earlier)
            s->awaited[at]++;
    }
}

/* The place whose turn must come before this one is tried again, or NOWHERE if it can go now. */
static uint32_t obstacle(const struct scheduler *s, uint32_t place, uint32_t turn, int32_t room)
{
    if (place == turn)
        return NOWHERE;
    if (s->graph.nodes[s->order[place]].is_pinned)
        return place;
    if (place - turn > FURTHEST_MOVE)
        return place - FURTHEST_MOVE;
    const struct pressure more = growth(s, s->order[place]);
    for (; grows(more) && place > turn; place--) {
        const int32_t *used = s->pressure[place - 1].of;
        if ((more.of[GENERAL] > 0 && used[GENERAL] + more.of[GENERAL] > room) ||
            (more.of[PREDICATES] > 0 && used[PREDICATES] + more.of[PREDICATES] > PREDICATE_COUNT))
            return place;
    }
    return NOWHERE;
}

static void issue(struct scheduler *s, uint32_t place, uint32_t turn, uint32_t time)
{
    const uint32_t at = s->order[place];
    const struct pressure more = growth(s, at);
    for (; turn < place; turn++)
        add_pressure(&s->pressure[turn], more);
    mark_placed(s, at);
    PUSH(s->l, &s->l->draft, *instruction(s->l, at));
    FOR_EDGES (edge, s->l, s->graph.nodes[at].later) {
        s->ready_at[edge->node] = (uint32_t)max_u64(s->ready_at[edge->node], time + edge->latency);
        if (--s->awaited[edge->node] == 0)
            heap_push(&s->waiting, s->ready_at[edge->node], s->place_of[edge->node]);
    }
}

/* List scheduling. `turn` is the first place not yet issued, which can always go. */
static void hoist_in_block(struct scheduler *s, const struct flow_block *block, int32_t room)
{
    start_block(s, block);
    find_due_times(s, block);
    for (uint32_t at = block->first; at < block->end; at++)
        if (!s->awaited[at])
            heap_push(&s->waiting, 0, s->place_of[at]);
    uint32_t time = 0;
    for (uint32_t turn = block->first; turn < block->end;) {
        if (!s->ready.count)
            time = (uint32_t)max_u64(time, s->waiting.keys[0] >> 32);
        while (s->waiting.count && s->waiting.keys[0] >> 32 <= time) {
            const uint32_t place = heap_pop(&s->waiting);
            heap_push(&s->ready, s->due[s->order[place]], place);
        }
        const uint32_t place = heap_pop(&s->ready), until = obstacle(s, place, turn, room);
        if (until != NOWHERE) {
            s->next_held[place] = s->held[until];
            s->held[until] = place + 1;
            continue;
        }
        issue(s, place, turn, time);
        time += s->graph.nodes[s->order[place]].cycles;
        while (s->is_placed[s->order[turn]] && ++turn < block->end)
            for (uint32_t held = s->held[turn]; held; held = s->next_held[held - 1])
                heap_push(&s->ready, s->due[s->order[held - 1]], held - 1);
    }
}

/* ptxas stops at counts beyond which an SM would hold fewer warps. */
static unsigned allowance(unsigned needed, unsigned most)
{
    static const uint8_t steps[] = {32, 40, 48, 56, 64, 72, 80, 96, 128, 168};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (steps[i] >= needed + needed / 16)
            return (unsigned)min_u64(steps[i], most);
    return most;
}

unsigned schedule(struct lowering *l, unsigned most)
{
    const size_t count = l->function->code.count;
    struct scheduler s = {.l = l};
    build_graph(l, &s.graph);
    uint32_t **tables[] = {&s.order, &s.place_of, &s.awaited,  &s.ready_at,
                           &s.due,   &s.held,     &s.next_held};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        *tables[i] = TAKE(l, uint32_t, count);
    s.pressure = TAKE(l, struct pressure, count);
    s.unread = TAKE(l, uint32_t, s.graph.value_count);
    s.stack = TAKE(l, uint32_t, l->edges.count + 1);
    s.is_placed = TAKE(l, bool, count);
    s.ready.keys = TAKE(l, uint64_t, count);
    s.waiting.keys = TAKE(l, uint64_t, count);

    uint32_t *peaks = TAKE(l, uint32_t, (size_t)l->flow.block_count * POLICY_COUNT), needed = 0;
    for (uint32_t b = 0; b < l->flow.block_count; b++) {
        uint32_t least = UINT32_MAX, *peak = &peaks[(size_t)b * POLICY_COUNT];
        for (enum policy policy = 0; policy < POLICY_COUNT; policy++) {
            peak[policy] = (uint32_t)order_block(&s, b, policy) + RESERVED_REGISTERS;
            least = (uint32_t)min_u64(least, peak[policy]);
        }
        needed = (uint32_t)max_u64(needed, least);
    }
    const unsigned allowed = allowance(needed, most);
    for (uint32_t b = 0; b < l->flow.block_count; b++) {
        const uint32_t *peak = &peaks[(size_t)b * POLICY_COUNT];
        enum policy best = 0;
        for (enum policy policy = 1; policy < POLICY_COUNT; policy++)
            best = peak[best] > allowed && peak[policy] < peak[best] ? policy : best;
        order_block(&s, b, best);
        hoist_in_block(&s, &l->flow.blocks[b], (int32_t)allowed - RESERVED_REGISTERS);
    }

    /* The blocks are where they were, so what is known of them still holds. */
    memcpy(l->function->code.items, l->draft.items, count * sizeof *l->draft.items);
    l->draft.count = 0;
    return allowed;
}
