/* Turns a warp's addresses into broadcasts, vector loads and stores, or gathers and scatters. */
#include "cpu/team.h"

enum { WORD_BYTES = 4, LOCAL_BITS = 26 };

/* Lanes that are close together are read as whole vectors, and permuted if they must be. */
static void add_gang(struct layout *layout, const int64_t *offsets, uint32_t mask, unsigned lanes)
{
    int64_t low = INT64_MAX, high = INT64_MIN;
    for (uint32_t rest = mask; rest; rest &= rest - 1) {
        const int64_t offset = offsets[lowest_bit(rest)];
        low = offset < low ? offset : low;
        high = offset > high ? offset : high;
    }
    const uint64_t reach = (uint64_t)high - (uint64_t)low;
    if (reach <= (uint64_t)(lanes - 1) * layout->width) {
        const struct stretch span = {low, (uint32_t)reach + layout->width, false};
        const struct stretch *last = layout->count ? &layout->spans[layout->count - 1] : NULL;
        if (last && last->offset == span.offset && last->bytes == span.bytes)
            return;
        layout->spans[layout->count++] = span;
        layout->bytes += (uint32_t)min_u64(span.bytes, (uint64_t)count_bits(mask) * layout->width);
        return;
    }
    for (struct stretch *last = NULL; mask; mask &= mask - 1) {
        const int64_t offset = offsets[lowest_bit(mask)];
        const uint64_t into = last ? (uint64_t)offset - (uint64_t)last->offset : UINT64_MAX;
        if (!last || into > last->bytes) {
            last = &layout->spans[layout->count++];
            *last = (struct stretch){offset, layout->width, true};
            layout->bytes += layout->width;
        } else if (into == last->bytes) {
            last->bytes += layout->width;
            layout->bytes += layout->width;
        }
    }
}

static const struct layout *layout_of(struct cpu_team *team, const int64_t *offsets,
                                      uint32_t pattern, uint32_t mask, unsigned width)
{
    const uint64_t key = (uint64_t)pattern << 32 | mask;
    const bool is_unique = pattern == PATTERN_UNIQUE;
    struct layout *layout =
        &team->layouts[is_unique ? LAYOUTS : hash_below((key + width) * HASH_STEP, LAYOUTS)];
    if (!is_unique && layout->key == key && layout->width == width)
        return layout;
    layout->key = key;
    layout->width = width;
    layout->count = layout->bytes = 0;
    const unsigned lanes = gang_lanes(team->config);
    for (unsigned first = 0; first < WARP_LANES; first += lanes)
        if (mask & low_bits(lanes) << first)
            add_gang(layout, offsets, mask & (uint32_t)(low_bits(lanes) << first), lanes);
    return layout;
}

/* Each core has its own caches, so all can use the same addresses for their scratch memory. */
static uint64_t place(const struct member *member, const struct op *op, uint64_t address)
{
    if (op->space == SPACE_GLOBAL)
        return address % SCRATCH_BASE;
    if (op->space == SPACE_LOCAL) /* an odd number of lines apart, so that warps do not collide */
        return SCRATCH_BASE + (member->running->index + 1) * (bit(32) + UINT64_C(37) * CPU_LINE) +
               address % bit(32);
    return SCRATCH_BASE + ((uint64_t)block_of(member, address)->rank << SHARED_RANK_SHIFT) +
           offset_in_block(address);
}

/* A compiler keeps each local variable as a vector, with its lanes side by side. */
static void interleave(const struct cpu_team *team, struct access *access, uint32_t mask,
                       unsigned width)
{
    const uint64_t lanes = min_u64(WARP_LANES, volume(team->kernel->launch.block));
    for (; mask; mask &= mask - 1) {
        const unsigned lane = lowest_bit(mask);
        const uint64_t own = (access->base + (uint64_t)access->offsets[lane]) % bit(LOCAL_BITS);
        access->unique[lane] = (int64_t)((own / width * lanes + lane) * width);
    }
    access->offsets = access->unique;
    access->base = 0;
    access->pattern = PATTERN_UNIQUE;
}

/* Moves a stretch of memory a vector at a time. `stores` may be several for each load. */
static uint64_t move(struct member *member, uint64_t address, uint64_t bytes, bool loads,
                     unsigned stores, uint64_t ready)
{
    struct core *core = &member->core;
    const uint64_t vector = max_u64(core->config->simd_width, sizeof(uint64_t));
    uint64_t done = ready;
    for (uint64_t at = 0; at < bytes; at += vector) {
        const unsigned part = (unsigned)min_u64(vector, bytes - at);
        const uint64_t loaded = loads ? core_load(core, ready, address + at, part) : ready;
        for (unsigned i = 0; i < stores; i++)
            core_store(core, loaded, loads ? ON_STACK : address + at, part);
        done = max_u64(done, loaded);
    }
    return done;
}

/* A block has one core, so its shared memory needs no lock. Lanes on one word are summed first. */
static uint64_t update(struct member *member, const struct op *op, const struct access *access,
                       uint32_t mask, uint64_t ready)
{
    struct core *core = &member->core;
    uint64_t done = ready;
    for (; mask; mask &= mask - 1) {
        const uint64_t address =
            place(member, op, access->base + (uint64_t)access->offsets[lowest_bit(mask)]);
        if (op->space == SPACE_GLOBAL) {
            done = core_atomic(core, ready, address);
            member->should_yield = true; /* so that another core can come between */
        } else {
            done = max_u64(done, core_load(core, ready, address, op->width));
            core_store(core, core_compute(core, UNIT_ALU, done, 1), address, op->width);
        }
    }
    return done;
}

uint64_t access_run(struct cpu_team *team, struct member *member, const struct op *op,
                    uint32_t mask, uint64_t ready, uint8_t *shape)
{
    struct cursor *cursor = member->running->cursor;
    struct access access;
    if (!op->space)
        return core_rename(&member->core, ready);
    cursor->next_access(cursor, op, mask, &access);
    const uint64_t first = access.base + (uint64_t)access.offsets[lowest_bit(mask)];
    const unsigned width =
        op->flags & OP_MATRIX_ROWS ? 4 * WORD_BYTES : (unsigned)max_u64(op->width, 1);
    const uint32_t rows = op->flags & OP_MATRIX_ROWS ? mask & (uint32_t)low_bits(op->arg[0]) : mask;
    if (op->space == SPACE_LOCAL)
        interleave(team, &access, mask, width);
    const struct layout *layout = layout_of(team, access.offsets, access.pattern, rows, width);
    const bool is_uniform = layout->count == 1 && layout->spans->bytes == width;
    *shape = is_uniform && op->kind != OP_ATOMIC ? 0 : mask & (mask - 1) ? VARYING | IN_VECTOR : 0;
    member->core.charged->global_bytes += op->space == SPACE_SHARED ? 0 : layout->bytes;

    uint64_t done = ready;
    if (op->kind == OP_ATOMIC)
        done = update(member, op, &access, is_uniform ? mask & -mask : mask, ready);
    for (unsigned i = 0; op->kind != OP_ATOMIC && i < layout->count; i++) {
        const struct stretch *span = &layout->spans[i];
        const uint64_t address = place(member, op, access.base + (uint64_t)span->offset);
        done = max_u64(done, move(member, address, span->bytes, op->kind != OP_STORE,
                                  op->kind != OP_LOAD, ready));
        team->tally->cpu.gather_uops += span->is_gathered;
    }
    if (op->flags & OP_SIGNALS)
        sync_note_write(team, member, op->space, first);
    return done;
}

/* With no engine to hand it to, a bulk copy is a loop of vector loads and stores. */
void access_copy(struct cpu_team *team, struct member *member, const struct op *op, uint32_t mask,
                 uint64_t ready)
{
    struct access access;
    member->running->cursor->next_access(member->running->cursor, op, mask, &access);
    const struct bulk *bulk = &access.bulk;
    const enum bulk_kind kind = (enum bulk_kind)op->arg[0];
    if (!bulk_is_bounded(bulk)) {
        team->has_failed =
            !fail(team->err, "%s at pc 0x%04x copies more than 1 MiB", op->name, op->pc);
        return;
    }
    uint64_t rows = kind != BULK_PREFETCH && kind != BULK_SHARED && bulk->row_bytes;
    for (unsigned axis = 0; axis < BULK_AXES; axis++)
        rows *= bulk->counts[axis];
    for (uint64_t row = 0; row < rows; row++) {
        uint64_t address = bulk->address;
        for (uint64_t axis = 0, rest = row; axis < BULK_AXES; rest /= bulk->counts[axis++])
            address += rest % bulk->counts[axis] * bulk->strides[axis];
        address %= SCRATCH_BASE;
        if (kind == BULK_LOAD)
            move(member, address, bulk->row_bytes, true,
                 (unsigned)max_u64(count_bits(bulk->multicast), 1), ready);
        else
            move(member, address, bulk->row_bytes, false, 1,
                 core_load(&member->core, ready, ON_STACK, 0));
    }
    member->core.charged->global_bytes += rows * bulk->row_bytes;
    if (kind == BULK_SHARED)
        move(member, SCRATCH_BASE, bulk->bytes, true, 1, ready);
    if (kind == BULK_LOAD || kind == BULK_SHARED)
        sync_note_copy(team, member, bulk);
}
