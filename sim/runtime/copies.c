/* Copies and memsets. Each is a box: slices of rows of bytes. */
#include <inttypes.h>
#include <stdlib.h>

#include "runtime/call.h"

enum direction { HOST_TO_HOST, HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE, BY_POINTERS };

struct box {
    uint64_t width, height, depth;
};

/* One end of a copy. */
struct side {
    uint64_t address, pitch, slice_rows;
    const uint8_t *bytes; /* NULL if only the program can reach them */
    bool is_on_device;    /* or is managed */
    bool is_known;        /* to CUDA, unlike the program's plain memory */
};

static uint64_t row_offset(const struct side *side, struct box box, uint64_t row)
{
    return (row / box.height * side->slice_rows + row % box.height) * side->pitch;
}

/* Registered memory is copied where the program has it, by whichever address it is named. */
static void leave_mirror(const struct process *process, struct side *side)
{
    for (size_t i = 0; i < process->areas.count; i++) {
        const struct area *area = &process->areas.items[i];
        if (area->is_mirrored && side->address - area->address < area->bytes)
            side->address += area->host_address - area->address;
    }
}

/* `role` names the side to the user. `needs_device` refuses memory that CUDA does not know. */
static enum cuda_error locate(struct cuda_call *call, struct side *side, struct box box,
                              const char *role, bool needs_device)
{
    if (box.width > side->pitch && (box.height > 1 || box.depth > 1))
        return call_refuse(call, cudaErrorInvalidPitchValue,
                           "a row has %" PRIu64 " bytes, but the %s's pitch is %" PRIu64, box.width,
                           role, side->pitch);
    if (!side->address)
        return call_refuse(call, cudaErrorInvalidValue, "the %s is a null pointer", role);
    const double rows = (double)(box.depth - 1) * (double)side->slice_rows + (double)box.height;
    if ((box.depth > 1 && box.height > side->slice_rows) ||
        (rows - 1) * (double)side->pitch + (double)box.width > (double)MAX_COPY_BYTES)
        return call_refuse(call, cudaErrorInvalidValue, "the size is too large for the %s", role);

    leave_mirror(call->process, side);
    const struct area *area = area_on_host(call->process, side->address);
    const bool is_mapped = side->address >= LIVE_END_ADDRESS && side->address < LIVE_END_MAPPED;
    side->is_on_device =
        area ? area_is_managed(area) : live_is_device_address(call->live, side->address);
    side->is_known = area || side->is_on_device || is_mapped;
    if (needs_device && !side->is_known)
        return call_refuse(call, cudaErrorInvalidValue,
                           "the %s must be device memory, but is the host's", role);
    if (!side->is_on_device && !is_mapped)
        return cudaSuccess;

    const uint64_t span = row_offset(side, box, box.height * box.depth - 1) + box.width;
    struct live_allocation found;
    if ((side->bytes = live_peek(call->live, side->address, span)))
        return cudaSuccess;
    if (!live_find(call->live, side->address, &found))
        return call_refuse(call, cudaErrorInvalidValue,
                           "the %s has been freed, or lies outside its allocation", role);
    return call_refuse(call, cudaErrorInvalidValue,
                       "it needs %" PRIu64 " bytes of the %s's allocation, which has %" PRIu64,
                       side->address - found.address + span, role, found.bytes);
}

static bool move_row(struct cuda_call *call, const struct side *to, uint64_t to_offset,
                     const struct side *from, uint64_t from_offset, uint64_t size)
{
    struct races *races = call->process->runtime->races;
    uint8_t *into = to->bytes ? live_bytes(call->live, to->address + to_offset, size) : NULL;
    if (into && from->bytes) {
        races_copied(races, to->address + to_offset, from->address + from_offset, size);
        memmove(into, from->bytes + from_offset, size);
        return true;
    }
    if (into) {
        races_written(races, to->address + to_offset, size);
        return host_read(call->host, from->address + from_offset, into, size);
    }
    if (from->bytes)
        return host_write(call->host, to->address + to_offset, from->bytes + from_offset, size);
    void *between = malloc(size);
    const bool ok = between && host_read(call->host, from->address + from_offset, between, size) &&
                    host_write(call->host, to->address + to_offset, between, size);
    free(between);
    return ok;
}

/* Rows with no gaps between them move as one. */
static struct box flatten(struct box box, const struct side *to, const struct side *from)
{
    const bool is_dense =
        to->pitch == box.width && from->pitch == box.width &&
        (box.depth == 1 || (to->slice_rows == box.height && from->slice_rows == box.height));
    return is_dense ? (struct box){box.width * box.height * box.depth, 1, 1} : box;
}

static enum cuda_error copy(struct cuda_call *call, struct side to, struct side from,
                            struct box box, uint32_t direction)
{
    if (direction > BY_POINTERS)
        return cudaErrorInvalidMemcpyDirection;
    if (!box.width || !box.height || !box.depth)
        return cudaSuccess;
    TRY(locate(call, &to, box, "destination",
               direction == HOST_TO_DEVICE || direction == DEVICE_TO_DEVICE));
    TRY(locate(call, &from, box, "source",
               direction == DEVICE_TO_HOST || direction == DEVICE_TO_DEVICE));
    struct live_stream stream;
    TRY(stream_for_command(call, &stream));

    const struct live_transfer transfer = {!from.is_on_device ? LIVE_COPY_IN
                                           : to.is_on_device  ? LIVE_COPY_DEVICE
                                                              : LIVE_COPY_OUT,
                                           to.address, from.address,
                                           box.width * box.height * box.depth};
    box = flatten(box, &to, &from);
    const bool runs = !call->process->fault;
    for (uint64_t row = 0; runs && row < box.height * box.depth; row++)
        TRY(valid_if(move_row(call, &to, row_offset(&to, box, row), &from,
                              row_offset(&from, box, row), box.width)));
    if (runs && (to.is_on_device || from.is_on_device))
        TRY(call_checked(call, live_transfer(call->live, stream, &transfer, call->err)));

    /* Even an asynchronous copy waits if it ends in memory that is not pinned. */
    const bool waits = call->is_async ? !to.is_known : transfer.kind != LIVE_COPY_DEVICE;
    return waits ? wait_for_mark(call, live_mark(call->live, stream)) : cudaSuccess;
}

static enum cuda_error copy_bytes(struct cuda_call *call, uint64_t to, uint64_t from,
                                  uint64_t bytes, uint32_t direction)
{
    return copy(call, (struct side){.address = to}, (struct side){.address = from},
                (struct box){bytes, 1, 1}, direction);
}

enum cuda_error copy_1d(struct cuda_call *call)
{
    const uint64_t *words = call->words;
    return copy_bytes(call, words[0], words[1], words[2], (uint32_t)words[3]);
}

enum cuda_error copy_2d(struct cuda_call *call)
{
    const uint64_t *words = call->words;
    return copy(call, (struct side){.address = words[0], .pitch = words[1]},
                (struct side){.address = words[2], .pitch = words[3]},
                (struct box){words[4], words[5], 1}, (uint32_t)words[6]);
}

/* Half of a cudaMemcpy3DParms. */
struct place_3d {
    uint64_t array, x, y, z, address, pitch, width, height;
};

static struct side side_of(const struct place_3d *place)
{
    const uint64_t offset = (place->z * place->height + place->y) * place->pitch + place->x;
    return (struct side){.address = place->address ? place->address + offset : 0,
                         .pitch = place->pitch,
                         .slice_rows = place->height};
}

enum cuda_error copy_3d(struct cuda_call *call)
{
    struct {
        struct place_3d from, to;
        struct box box;
        uint32_t direction;
    } given;
    TRY(valid_if(host_read(call->host, call->words[0], &given, sizeof given)));
    return copy(call, side_of(&given.to), side_of(&given.from), given.box, given.direction);
}

enum cuda_error copy_peer(struct cuda_call *call)
{
    TRY(device_exists(call, call->words[1]));
    TRY(device_exists(call, call->words[3]));
    return copy_bytes(call, call->words[0], call->words[2], call->words[4], DEVICE_TO_DEVICE);
}

static enum cuda_error copy_symbol(struct cuda_call *call, bool to_symbol)
{
    const uint64_t *words = call->words, bytes = words[2], offset = words[3];
    const uint32_t direction = (uint32_t)words[4];
    struct live_allocation variable;
    TRY(find_variable(call, words[!to_symbol], &variable));
    if (direction == HOST_TO_HOST || direction == (to_symbol ? DEVICE_TO_HOST : HOST_TO_DEVICE))
        return cudaErrorInvalidMemcpyDirection;
    if (offset > variable.bytes || bytes > variable.bytes - offset)
        return call_refuse(call, cudaErrorInvalidValue,
                           "it needs %" PRIu64 " bytes of the variable, which has %" PRIu64,
                           offset + bytes, variable.bytes);
    return to_symbol ? copy_bytes(call, variable.address + offset, words[1], bytes, direction)
                     : copy_bytes(call, words[0], variable.address + offset, bytes, direction);
}

enum cuda_error copy_to_symbol(struct cuda_call *call)
{
    return copy_symbol(call, true);
}

enum cuda_error copy_from_symbol(struct cuda_call *call)
{
    return copy_symbol(call, false);
}

static bool set_row(struct cuda_call *call, const struct side *to, uint64_t offset, uint8_t value,
                    uint64_t size)
{
    if (to->bytes) {
        races_written(call->process->runtime->races, to->address + offset, size);
        return live_set(call->live, to->address + offset, size, value);
    }
    uint8_t *row = malloc(size);
    if (!row)
        return false;
    memset(row, value, size);
    const bool ok = host_write(call->host, to->address + offset, row, size);
    free(row);
    return ok;
}

static enum cuda_error set(struct cuda_call *call, struct side to, uint8_t value, struct box box)
{
    if (!box.width || !box.height || !box.depth)
        return cudaSuccess;
    TRY(valid_if(locate(call, &to, box, "destination", true) == cudaSuccess));
    struct live_stream stream;
    TRY(stream_for_command(call, &stream));
    const struct live_transfer transfer = {LIVE_SET, to.address, 0,
                                           box.width * box.height * box.depth};
    box = flatten(box, &to, &to);
    for (uint64_t row = 0; row < box.height * box.depth; row++)
        TRY(valid_if(set_row(call, &to, row_offset(&to, box, row), value, box.width)));
    if (to.bytes && !call->process->fault)
        TRY(call_checked(call, live_transfer(call->live, stream, &transfer, call->err)));
    return cudaSuccess;
}

enum cuda_error set_1d(struct cuda_call *call)
{
    return set(call, (struct side){.address = call->words[0]}, (uint8_t)call->words[1],
               (struct box){call->words[2], 1, 1});
}

enum cuda_error set_2d(struct cuda_call *call)
{
    const uint64_t *words = call->words;
    return set(call, (struct side){.address = words[0], .pitch = words[1]}, (uint8_t)words[2],
               (struct box){words[3], words[4], 1});
}

enum cuda_error set_3d(struct cuda_call *call)
{
    const uint64_t *words = call->words;
    return set(call, (struct side){.address = words[0], .pitch = words[1], .slice_rows = words[6]},
               (uint8_t)words[2], (struct box){words[3], words[4], words[5]});
}
