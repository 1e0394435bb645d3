/* Loads, stores and atomics, and the counts of writes by which the timing model orders polls. */
#include "base/hash.h"
#include "exec/access.h"

static unsigned element_bytes(const struct ptx_instruction *in)
{
    return ptx_types[in->types[0]].bits / 8;
}

static unsigned element_count(const struct ptx_instruction *in)
{
    const enum ptx_modifier vector = ptx_choice(in, MOD_V2, MOD_V8);
    return vector == MOD_COUNT ? 1 : 2U << (vector - MOD_V2);
}

INLINED uint64_t read_element(const uint8_t *place, unsigned bytes)
{
    uint64_t value = 0;
    memcpy(&value, place, bytes);
    return value;
}

/* Each size gets a loop in which the copy is one move. */
#define FOR_SIZE(size, statement) \
    do {                          \
        if ((size) == 4) {        \
            enum { SIZE = 4 };    \
            statement;            \
        } else if ((size) == 8) { \
            enum { SIZE = 8 };    \
            statement;            \
        } else if ((size) == 2) { \
            enum { SIZE = 2 };    \
            statement;            \
        } else {                  \
            enum { SIZE = 1 };    \
            statement;            \
        }                         \
    } while (0)

/* Shared addresses count apart for each block. Writes to another block's are not counted. */
static uint64_t signal_key(const struct warp_state *warp, enum space space, uint64_t address)
{
    return space == SPACE_SHARED ? hash_u64(warp->block->id + 1) + address : address;
}

static void report_poll(struct warp_state *warp, const struct node *node,
                        const struct lane_accesses *accesses)
{
    warp->trip.is_global = accesses->lanes[SPACE_GLOBAL] != 0;
    EACH_ACTIVE (lane, accesses->mask)
        warp->trip.seen =
            hash_u64(warp->trip.seen + accesses->addresses[lane]) +
            read_element(accesses->places[lane], (unsigned)min_u64(accesses->size, 8));
    for (enum space space = SPACE_GLOBAL; space <= SPACE_SHARED; space++) {
        /* An op waits for one word, so take the one that was written last. */
        uint64_t latest = 0, address = 0;
        EACH_ACTIVE (lane, accesses->lanes[space]) {
            uint64_t writes = table_get(&warp->runner->signals,
                                        signal_key(warp, space, accesses->addresses[lane]));
            address = writes > latest ? accesses->addresses[lane] : address;
            latest = max_u64(latest, writes);
        }
        if (latest)
            report_word(warp, node, OP_POLL, space, accesses->lanes[space], address,
                        (uint32_t)latest);
    }
}

/* The model counts a write once, at its first lane's address. */
static void count_signal(struct warp_state *warp, const struct lane_accesses *accesses)
{
    struct runner *runner = warp->runner;
    for (enum space space = SPACE_GLOBAL; space <= SPACE_SHARED; space++) {
        const uint32_t lanes = accesses->lanes[space];
        const uint64_t address = lanes ? accesses->addresses[lowest_bit(lanes)] : 0;
        if (!lanes || (space == SPACE_SHARED && address >> SHARED_RANK_SHIFT))
            continue;
        uint64_t *writes = table_put(&runner->signals, signal_key(warp, space, address));
        if (writes)
            *writes = runner->changes << 32 | (uint32_t)(*writes + 1);
        else
            warp_out_of_memory(warp);
    }
}

static void load(struct warp_state *warp, const struct node *node, uint32_t mask)
{
    const struct ptx_instruction *in = node->in;
    const unsigned bytes = element_bytes(in), count = element_count(in);
    struct lane_accesses accesses;
    if (!accesses_of(warp, node, 1, in->spaces[0], USE_READ, mask, bytes * count, &accesses))
        return;
    if (ptx_has(in, MOD_POLLS))
        report_poll(warp, node, &accesses);
    accesses_report(warp, node, OP_LOAD, &accesses);
    for (size_t e = 0; (warp->runner->has_values || in->spaces[0] == IN_PARAM) && e < count; e++) {
        uint64_t *to = result(warp, node, (unsigned)e);
        FOR_SIZE(bytes, EACH_ACTIVE (lane, mask) to[lane] =
                            extended(node, read_element(accesses.places[lane] + e * SIZE, SIZE)));
    }
}

/* The usual case: the same parameter for every lane. */
static void load_parameter(struct warp_state *warp, const struct node *node, uint32_t mask)
{
    const struct grid *grid = warp->runner->grid;
    const uint64_t offset = ptx_value(node->in, 1, 0).constant, bytes = element_bytes(node->in);
    if (mask != warp->alive || offset >= grid->parameter_bytes ||
        offset + bytes > grid->parameter_bytes || (offset & (bytes - 1)))
        load(warp, node, mask);
    else
        FOR_SIZE(bytes, fill_row(result(warp, node, 0),
                                 extended(node, read_element(grid->parameters + offset, SIZE))));
}

static void note_write(struct warp_state *warp, const struct node *node,
                       const struct lane_accesses *accesses)
{
    if (!accesses->lanes[SPACE_GLOBAL] && !accesses->lanes[SPACE_SHARED])
        return;
    warp->runner->changes++;
    warp->last_store = node;
    if (ptx_has(node->in, MOD_SIGNALS))
        count_signal(warp, accesses);
}

static void store(struct warp_state *warp, const struct node *node, uint32_t mask)
{
    const struct ptx_instruction *in = node->in;
    const unsigned bytes = element_bytes(in), count = element_count(in);
    struct lane_accesses accesses;
    if (!accesses_of(warp, node, 0, in->spaces[0], USE_WRITE, mask, bytes * count, &accesses))
        return;
    accesses_report(warp, node, OP_STORE, &accesses);
    if (!warp->runner->has_values)
        return;
    for (size_t e = 0; e < count; e++) {
        const uint64_t *from = source(warp, node, 1, (unsigned)e);
        FOR_SIZE(bytes, EACH_ACTIVE (lane, mask)
                            memcpy(accesses.places[lane] + e * SIZE, &from[lane], SIZE));
    }
    note_write(warp, node, &accesses);
}

/* Lanes that share a word take their turns from the lowest up. */
static void update(struct warp_state *warp, const struct node *node, uint32_t mask)
{
    const struct ptx_instruction *in = node->in;
    const unsigned bytes = element_bytes(in), count = element_count(in);
    const unsigned address = in->opcode == PTX_ATOM;
    struct lane_accesses accesses;
    if (!accesses_of(warp, node, address, in->spaces[0], USE_UPDATE, mask, bytes * count,
                     &accesses))
        return;
    if (ptx_has(in, MOD_POLLS))
        report_poll(warp, node, &accesses);
    accesses_report(warp, node, OP_ATOMIC, &accesses);
    bool changed = false;
    for (unsigned e = 0; warp->runner->has_values && e < count; e++) {
        const uint64_t *b = source(warp, node, address + 1, e),
                       *c = source(warp, node, address + 2, 0);
        uint64_t *to = result(warp, node, e);
        EACH_ACTIVE (lane, mask) {
            uint8_t *place = accesses.places[lane] + (size_t)e * bytes;
            const uint64_t old = read_element(place, bytes);
            const uint64_t new = atomic_result(in, in->types[0], old, b[lane], c[lane]);
            changed |= memcmp(place, &new, bytes) != 0;
            memcpy(place, &new, bytes);
            to[lane] = extended_as(in->types[0], old);
        }
    }
    if (changed)
        note_write(warp, node, &accesses);
}

/* A write to another block, which that block's mbarrier counts. */
static void write_async(struct warp_state *warp, const struct node *node, uint32_t mask)
{
    const unsigned bytes = element_bytes(node->in) * element_count(node->in);
    row barriers;
    addresses_of(warp, node, 2, barriers);
    (node->in->opcode == PTX_ST_ASYNC ? store : update)(warp, node, mask);
    EACH_ACTIVE (lane, warp->runner->failed ? 0 : mask) {
        space_at(node->in->spaces[0], &barriers[lane]);
        mbarrier_complete(warp, node, lane, barriers[lane], bytes);
        report_word(warp, node, OP_MBARRIER_COMPLETE, SPACE_SHARED, (uint32_t)bit(lane),
                    barriers[lane], bytes);
    }
}

void prepare_load_store(struct node *node)
{
    static handler *const handlers[PTX_OPCODE_COUNT] = {[PTX_LD] = load,
                                                        [PTX_ST] = store,
                                                        [PTX_ATOM] = update,
                                                        [PTX_RED] = update,
                                                        [PTX_ST_ASYNC] = write_async,
                                                        [PTX_RED_ASYNC] = write_async};
    const struct ptx_instruction *in = node->in;
    const unsigned bytes = element_bytes(in) * element_count(in);
    const bool updates =
        in->opcode == PTX_ATOM || in->opcode == PTX_RED || in->opcode == PTX_RED_ASYNC;
    if (!handlers[in->opcode])
        node->run = do_nothing;
    else if (in->types[0] && bytes && bytes <= MAX_WIDTH &&
             (!updates || ptx_choice(in, MOD_AND, MOD_EXCH) != MOD_COUNT))
        node->run = handlers[in->opcode];
    if (node->run == load && in->spaces[0] == IN_PARAM && element_count(in) == 1 &&
        ptx_value(in, 1, 0).kind == VALUE_CONSTANT)
        node->run = load_parameter;
}
