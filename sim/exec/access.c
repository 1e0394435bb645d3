#include "exec/access.h"

#include <inttypes.h>
#include <stdio.h>

static const struct space_row {
    const char *name;
    uint64_t window;
    enum space reported_as;
} spaces[] = {
    [IN_GENERIC] = {"generic", 0, SPACE_NONE},
    [IN_GLOBAL] = {"global", 0, SPACE_GLOBAL},
    [IN_SHARED] = {"shared", SHARED_WINDOW, SPACE_SHARED},
    [IN_CLUSTER] = {"shared", SHARED_WINDOW, SPACE_SHARED},
    [IN_LOCAL] = {"local", LOCAL_WINDOW, SPACE_LOCAL},
    [IN_CONST] = {"constant", 0, SPACE_NONE},
    [IN_PARAM] = {"parameter", PARAM_WINDOW, SPACE_NONE},
    [IN_FRAME] = {"local", LOCAL_WINDOW, SPACE_NONE},
};

uint64_t window_of(enum ptx_space space)
{
    return spaces[space].window;
}

enum ptx_space space_at(enum ptx_space space, uint64_t *address)
{
    if (space != IN_GENERIC)
        return space;
    const uint64_t window = *address & ~low_bits(32);
    space = window == SHARED_WINDOW  ? IN_SHARED
            : window == LOCAL_WINDOW ? IN_LOCAL
            : window == PARAM_WINDOW ? IN_PARAM
                                     : IN_GLOBAL;
    *address -= spaces[space].window;
    return space;
}

VECTORISED static void add_offset(uint64_t *restrict out, const uint64_t *restrict base,
                                  uint64_t offset, uint64_t width)
{
    EACH_LANE (lane)
        out[lane] = (base[lane] + offset) & width;
}

void addresses_of(struct warp_state *warp, const struct node *node, unsigned operand, uint64_t *out)
{
    const struct ptx_value value = ptx_value(node->in, operand, 0);
    const struct ptx_function *function = warp->code->routines[node->routine].function;
    const bool in_register = value.kind == VALUE_REGISTER;
    add_offset(out, source(warp, node, operand, 0), in_register ? value.constant : 0,
               low_bits(in_register ? function->register_bits.items[value.number] : 64));
}

/* The addresses that are valid around one that is being looked up, and what is behind them. */
struct extent {
    uint64_t start, bytes;
    uint8_t *host;               /* of `start`; NULL for global memory, or without values */
    const struct region *region; /* for global memory */
};

static struct extent shared_extent(const struct warp_state *warp, uint64_t address)
{
    const struct launch *launch = &warp->runner->grid->launch;
    const struct block_state *block = warp->block;
    uint64_t rank = address >> SHARED_RANK_SHIFT;
    rank = rank <= volume(launch->cluster) ? rank : 0;
    if (rank && block->cluster)
        block = &block->cluster->blocks[rank - 1];
    const uint64_t first = warp->code->program->module->uses_reserved_shared ? 0 : SHARED_START;
    return (struct extent){(rank << SHARED_RANK_SHIFT) + first,
                           SHARED_START - first + launch->shared_bytes,
                           block->shared ? block->shared + first : NULL, NULL};
}

static struct extent extent_at(const struct warp_state *warp, unsigned lane, enum ptx_space space,
                               uint64_t address)
{
    struct runner *runner = warp->runner;
    const struct grid *grid = runner->grid;
    if (spaces[space].window == SHARED_WINDOW)
        return shared_extent(warp, address);
    if (spaces[space].window == LOCAL_WINDOW)
        return (struct extent){
            0, frame_end(warp, lane),
            warp->local ? warp->local + (size_t)lane * warp->code->local_bytes : NULL, NULL};
    if (space == IN_PARAM) /* a write is refused before it gets this far */
        return (struct extent){0, grid->parameter_bytes, (uint8_t *)grid->parameters, NULL};
    if (!runner->region || !region_holds(runner->region, address, 1))
        runner->region = memory_nearest(grid->memory, address);
    return (struct extent){runner->region->address, runner->region->bytes, NULL, runner->region};
}

static bool extent_holds(const struct extent *extent, uint64_t address, uint64_t size)
{
    return size <= extent->bytes && address - extent->start <= extent->bytes - size;
}

/* As "4 bytes past the end of buffer x, which is 1024 fp32 elements". */
static void describe(const struct warp_state *warp, enum ptx_space space, uint64_t address,
                     struct extent extent, char *text, size_t size)
{
    const struct ptx_program *program = warp->code->program;
    char landmark[256];
    snprintf(landmark, sizeof landmark, "its %s memory, which is %" PRIu64 " bytes",
             spaces[space].name, extent.bytes);
    if (extent.region) {
        const struct buffer *buffer = extent.region->buffer;
        const bool is_bytes = buffer->type == NUMBER_UINT8; /* as a program's allocations are */
        snprintf(landmark, sizeof landmark, "the nearest buffer, %s, which is %" PRIu64 " %s%s",
                 buffer->name, buffer->count, is_bytes ? "" : number_formats[buffer->type].name,
                 is_bytes ? "bytes" : " elements");
    } else if (spaces[space].window == SHARED_WINDOW && program->shared.count &&
               (extent.bytes == program->shared_bytes || (int32_t)address < SHARED_START)) {
        const struct shared_variable *nearest = program->shared.items;
        while (nearest + 1 < program->shared.items + program->shared.count &&
               (int32_t)nearest[1].address <= (int32_t)address)
            nearest++;
        snprintf(landmark, sizeof landmark, "the nearest shared array, %.150s, which is %u bytes",
                 nearest->name, nearest->bytes);
        extent.start = (extent.start & ~low_bits(SHARED_RANK_SHIFT)) + nearest->address;
        extent.bytes = nearest->bytes;
    }
    int64_t offset = (int64_t)(address - extent.start);
    offset = extent.region ? offset : (int32_t)offset;
    const bool is_past = offset >= 0 && (uint64_t)offset >= extent.bytes;
    const uint64_t distance =
        offset < 0 ? -(uint64_t)offset : (uint64_t)offset - (is_past ? extent.bytes : 0);
    char how_far[32] = "far";
    if (distance < bit(36) || (offset >= 0 && !is_past))
        snprintf(how_far, sizeof how_far, "%" PRIu64 " bytes", distance);
    snprintf(text, size, "%s %s %s", how_far,
             offset < 0 ? "before the start of"
             : is_past  ? "past the end of"
                        : "into",
             landmark);
}

static void fault(struct warp_state *warp, const struct node *node, unsigned lane,
                  enum ptx_space space, uint64_t address, uint64_t size, enum use use)
{
    const struct extent extent = extent_at(warp, lane, space, address);
    char where[512];
    describe(warp, space, address, extent, where, sizeof where);
    const bool is_misaligned = extent_holds(&extent, address, size) && address % size;
    warp_fault_as(is_misaligned ? FAULT_ALIGNMENT : FAULT_ADDRESS, warp, node, lane,
                  "%s %s %s of %" PRIu64 " bytes at 0x%" PRIx64 ",\n  %s%s",
                  !extent_holds(&extent, address, size) ? "out-of-bounds"
                  : is_misaligned                       ? "misaligned"
                                                        : "forbidden",
                  spaces[space].name,
                  use == USE_READ    ? "read"
                  : use == USE_WRITE ? "write"
                                     : "update",
                  size, address, extent.region && address < bit(20) ? "a null pointer, " : "",
                  where);
}

static bool is_allowed(enum ptx_space space, enum use use)
{
    return use == USE_READ || (space != IN_PARAM && space != IN_CONST);
}

/* Whether every active lane's access is aligned, and starts from `start` to `start + last`. */
VECTORISED static bool all_within(const uint64_t *addresses, uint64_t mask, uint64_t start,
                                  uint64_t last, uint64_t size)
{
    uint64_t outside = 0;
    EACH_LANE (lane) {
        const uint64_t offset = addresses[lane] - start;
        outside |= ((offset | (last - offset)) >> 63 | (offset & (size - 1))) & -(mask >> lane & 1);
    }
    return !outside;
}

VECTORISED static void place_all(uint8_t **restrict places, uint8_t *host,
                                 const uint64_t *restrict addresses, uint64_t start)
{
    EACH_LANE (lane)
        places[lane] = host + (addresses[lane] - start);
}

/* The lanes whose bytes come straight after those of the lane before, in the same page. */
VECTORISED static uint64_t find_followers(const uint64_t *addresses, uint64_t size)
{
    uint64_t followers = 0;
    for (uint64_t lane = 1; lane < WARP_LANES; lane++)
        followers |= (uint64_t)((addresses[lane] == addresses[lane - 1] + size) &
                                (addresses[lane] % PAGE_BYTES != 0))
                     << lane;
    return followers;
}

static bool find_places(struct warp_state *warp, const struct extent *extent, enum use use,
                        uint32_t lanes, struct lane_accesses *accesses)
{
    struct view *view = &warp->runner->view;
    const uint64_t *addresses = accesses->addresses;
    if (extent->host && lanes == UINT32_MAX)
        place_all(accesses->places, extent->host, addresses, extent->start);
    else if (extent->host)
        EACH_ACTIVE (lane, lanes)
            accesses->places[lane] = extent->host + (addresses[lane] - extent->start);
    if (!extent->region || !warp->runner->has_values)
        return true;
    /* Neighbours that follow one another within a page are looked up together. */
    const uint64_t size = accesses->size;
    const uint64_t followers = lanes & find_followers(addresses, size);
    for (uint64_t rest = lanes; rest;) {
        const unsigned first = lowest_bit(rest),
                       end = first + 1 + lowest_bit(~(followers >> (first + 1)));
        uint8_t *place = view_at(view, extent->region, addresses[first] - extent->start,
                                 (end - first) * size, use);
        if (!place) {
            warp_out_of_memory(warp);
            return false;
        }
        if (end - first == WARP_LANES)
            place_all(accesses->places, place, addresses, addresses[0]);
        else
            for (unsigned lane = first; lane < end; lane++, place += size)
                accesses->places[lane] = place;
        rest &= ~low_bits(end);
    }
    return true;
}

bool accesses_find(struct warp_state *warp, const struct node *node, enum ptx_space space,
                   enum use use, struct lane_accesses *accesses)
{
    uint64_t *addresses = accesses->addresses;
    const uint64_t size = accesses->size;
    memset(accesses->lanes, 0, sizeof accesses->lanes);
    for (uint32_t rest = accesses->mask, lanes; rest; rest &= ~lanes) {
        const unsigned first = lowest_bit(rest);
        uint64_t address = addresses[first];
        const enum ptx_space own = space_at(space, &address);
        const uint64_t window = addresses[first] - address;
        const struct extent extent = extent_at(warp, first, own, address);
        if (!extent_holds(&extent, address, size) || (address & (size - 1)) ||
            !is_allowed(own, use)) {
            fault(warp, node, first, own, address, size, use);
            return false;
        }
        /* Usually the first lane's extent holds them all. Each lane's local memory is its own. */
        bool together =
            spaces[own].window != LOCAL_WINDOW &&
            all_within(addresses, rest, window + extent.start, extent.bytes - size, size);
        lanes = together ? rest : (uint32_t)bit(first);
        EACH_ACTIVE (lane, window ? lanes : 0)
            addresses[lane] -= window;
        accesses->lanes[spaces[own].reported_as] |= lanes;
        if (!find_places(warp, &extent, use, lanes, accesses))
            return false;
    }
    return true;
}

bool accesses_of(struct warp_state *warp, const struct node *node, unsigned operand,
                 enum ptx_space space, enum use use, uint32_t mask, unsigned size,
                 struct lane_accesses *accesses)
{
    accesses->mask = mask;
    accesses->size = size;
    addresses_of(warp, node, operand, accesses->addresses);
    return accesses_find(warp, node, space, use, accesses);
}

void accesses_report(struct warp_state *warp, const struct node *node, enum op_kind kind,
                     const struct lane_accesses *accesses)
{
    for (enum space space = SPACE_GLOBAL; space < SPACE_COUNT; space++)
        if (accesses->lanes[space])
            report_access(warp, node, kind, space, accesses->lanes[space], accesses->addresses, 0);
}

/* Exactly one of `to` and `from` is given. */
static bool move_span(struct warp_state *warp, const struct node *node, unsigned lane,
                      enum ptx_space space, uint64_t address, uint64_t size, uint8_t *to,
                      const uint8_t *from)
{
    const enum use use = from ? USE_WRITE : USE_READ;
    space = space_at(space, &address);
    const struct extent extent = extent_at(warp, lane, space, address);
    if (size && (!extent_holds(&extent, address, size) || !is_allowed(space, use))) {
        fault(warp, node, lane, space, address, size, use);
        return false;
    }
    const bool has_bytes = warp->runner->has_values || extent.host;
    for (uint64_t done = 0, part; has_bytes && done < size; done += part) {
        const uint64_t offset = address - extent.start + done;
        part = min_u64(size - done, PAGE_BYTES - offset % PAGE_BYTES);
        uint8_t *place = extent.region
                             ? view_at(&warp->runner->view, extent.region, offset, part, use)
                             : extent.host + offset;
        if (!place) {
            warp_out_of_memory(warp);
            return false;
        }
        if (from)
            memcpy(place, from + done, part);
        if (to)
            memcpy(to + done, place, part);
    }
    warp->runner->changes += from != NULL;
    return true;
}

bool span_read(struct warp_state *warp, const struct node *node, unsigned lane,
               enum ptx_space space, uint64_t address, uint64_t size, void *to)
{
    return move_span(warp, node, lane, space, address, size, to, NULL);
}

bool span_write(struct warp_state *warp, const struct node *node, unsigned lane,
                enum ptx_space space, uint64_t address, uint64_t size, const void *from)
{
    return move_span(warp, node, lane, space, address, size, NULL, from);
}
