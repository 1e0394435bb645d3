#include "trace/accelsim/hopper.h"

#include <stdlib.h>

#include "base/bits.h"
#include "base/text.h"
#include "trace/accelsim/fields.h"
#include "trace/accelsim/sass.h"

/* For a line that lacks what its instruction needs. No wait in the kernel can then be trusted. */
static bool leave_untimed(struct decoder *decoder, struct form *form, struct execution *execution,
                          struct error *err)
{
    struct op op = form->op;
    op.kind = OP_NOP;
    op.space = SPACE_NONE;
    form->traits |= UNTIMED;
    decoder->waits_unclear = true;
    return decoder_find_op(decoder, form, &op, &execution->op, err);
}

/* Makes the last of the line's executions the one that the caller records. */
static void take_last(struct decoder *decoder, struct execution *execution)
{
    *execution = decoder->earlier.items[--decoder->earlier.count];
}

/* The fields before the two immediates that end a line. */
static uint64_t fields_left(const char *at)
{
    uint64_t count = 0;
    for (; *at && *at != 'V' && *at != 'N'; field_skip(&at))
        count++;
    return count > 2 ? count - 2 : 0;
}

/* The count may include transfers that are out of bounds, whose addresses are not listed. */
static bool read_transfers(struct decoder *decoder, const char *at, struct error *err)
{
    enum { LIST = 3, DELTAS = 4 };
    uint64_t mode, address = 0, count, step;
    if (!field_count(&at, DELTAS, &mode) || mode < LIST)
        return fail_field(at, "a bulk copy's address mode, 3 or 4", err);
    if (mode == DELTAS && !field_hex(&at, &address))
        return fail_field(at, "a base address", err);
    if (!field_count(&at, MAX_BULK_BYTES, &count))
        return fail_field(at, "a count of transfers, at most 2^20", err);
    count = min_u64(count, fields_left(at) + (mode == DELTAS));
    decoder->transfers.count = 0;
    for (uint64_t i = 0; i < count; i++) {
        if (mode == LIST ? !field_hex(&at, &address) : i && !field_signed(&at, &step))
            return fail_field(at, "an address or a delta for each transfer", err);
        address += mode == DELTAS && i ? step : 0;
        if (!array_push(&decoder->transfers, address))
            return fail_memory(err);
    }
    return true;
}

static bool read_copy_fields(struct decoder *decoder, const struct form *form, const char *at,
                             struct bulk *bulk, struct error *err)
{
    uint64_t barrier, is_multicast, ranks = 0, bytes, outside;
    if (!field_hex(&at, &barrier))
        return fail_field(at, "an mbarrier's address", err);
    if (!field_count(&at, 1, &is_multicast) || (is_multicast && !field_hex(&at, &ranks)))
        return fail_field(at, "a multicast flag, and if it is 1 a mask", err);
    if (!field_count(&at, MAX_BULK_BYTES, &bytes) || !field_count(&at, MAX_BULK_BYTES, &outside))
        return fail_field(at, "a bulk copy's bytes, at most 1 MiB, and those out of bounds", err);
    if (!read_transfers(decoder, at, err))
        return false;
    if (decoder->transfers.count * form->transfer_bytes > MAX_BULK_BYTES)
        return fail(err, "a bulk copy can move at most 1 MiB");
    const bool is_between_blocks = form->op.arg[0] == BULK_SHARED;
    if (is_between_blocks || outside >= bytes)
        decoder->transfers.count = 0;
    *bulk =
        (struct bulk){.counts = {1, 1, 1, 1},
                      .bytes = (uint32_t)bytes,
                      .barrier = is_between_blocks ? with_rank(barrier)
                                                   : (uint32_t)(barrier % bit(SHARED_RANK_SHIFT)),
                      .multicast = (uint16_t)ranks};
    return true;
}

static int by_value(const void *left, const void *right)
{
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* How many times the first `span` addresses repeat, each time `stride` further on. */
static size_t repeats(const uint64_t *addresses, size_t count, size_t span, uint64_t stride)
{
    size_t matched = span;
    while (matched < count && addresses[matched] - addresses[matched - span] == stride)
        matched++;
    return matched / span;
}

/* Describes as many of the sorted transfers as one box can, and gives their number. */
static size_t fit_box(const uint64_t *addresses, size_t count, uint32_t width, struct bulk *bulk)
{
    size_t span = repeats(addresses, count, 1, width);
    bulk->address = addresses[0];
    bulk->row_bytes = (uint32_t)span * width;
    for (unsigned axis = 0; axis < BULK_AXES && span < count; axis++) {
        bulk->strides[axis] = addresses[span] - addresses[0];
        bulk->counts[axis] = (uint32_t)repeats(addresses, count, span, bulk->strides[axis]);
        span *= bulk->counts[axis];
    }
    return span;
}

bool read_bulk_copy(struct decoder *decoder, struct form *form, const char *at,
                    struct execution *execution, struct error *err)
{
    struct bulk whole = {0};
    /* Tracers before version 6 may not have these fields at all. */
    if (execution->mask && !read_copy_fields(decoder, form, at, &whole, err))
        return decoder->header->version < 6 && leave_untimed(decoder, form, execution, err);
    if (!decoder_find_op(decoder, form, &form->op, &execution->op, err))
        return false;
    if (!execution->mask)
        return true;

    uint64_t *addresses = decoder->transfers.items;
    size_t left = decoder->transfers.count;
    if (left)
        qsort(addresses, left, sizeof *addresses, by_value);
    /* What is not a box, such as an im2col copy, becomes several, which share out its bytes. */
    do {
        execution->bulk = whole;
        if (left) {
            size_t taken = fit_box(addresses, left, form->transfer_bytes, &execution->bulk);
            addresses += taken;
            left -= taken;
            if (left)
                execution->bulk.bytes =
                    (uint32_t)min_u64(whole.bytes, taken * form->transfer_bytes);
        }
        whole.bytes -= execution->bulk.bytes;
        if (!array_push(&decoder->earlier, *execution))
            return fail_memory(err);
    } while (left);
    take_last(decoder, execution);
    return true;
}

/* Reads each lane's value of one register, counting the destination as the first. */
static bool read_values(const char *at, unsigned position, uint64_t values[WARP_LANES])
{
    while (*at && !text_starts_with(at, "Val"))
        field_skip(&at);
    field_skip(&at);
    for (unsigned i = 0; i <= position; i++) {
        uint64_t lanes;
        if (!field_count(&at, WARP_LANES, &lanes) || (lanes != 1 && lanes != WARP_LANES))
            return false;
        for (unsigned lane = 0; lane < WARP_LANES; lane++)
            if (lane >= lanes)
                values[lane] = values[0];
            else if (!field_hex(&at, &values[lane]))
                return false;
    }
    return true;
}

/* What the lanes in `mask`, which all name one barrier, do to it between them. */
static uint32_t value_of(enum op_kind kind, uint32_t mask, const uint64_t *values)
{
    enum { COUNT_BITS = 20 };
    if (!values)
        return count_bits(mask);
    const uint32_t first = (uint32_t)values[lowest_bit(mask)];
    if (kind == OP_MBARRIER_INIT) /* the hardware counts up to zero */
        return -(first >> 1) % (1U << COUNT_BITS);
    if (kind == OP_MBARRIER_WAIT)
        return first >> 31;
    uint32_t sum = 0;
    for (; mask; mask &= mask - 1)
        sum += (uint32_t)values[lowest_bit(mask)];
    return sum;
}

/* Adds an execution for each barrier that the lanes name. With no values, each lane counts 1. */
static bool add_for_each_barrier(struct decoder *decoder, const struct form *form,
                                 const struct op *op, const struct execution *line,
                                 const uint64_t *values, struct error *err)
{
    struct execution part = *line;
    if (!decoder_find_op(decoder, form, op, &part.op, err))
        return false;
    for (uint32_t rest = line->mask; rest; rest &= ~part.mask) {
        part.mask = 0;
        for (uint32_t lanes = rest; lanes; lanes &= lanes - 1)
            if (line->addresses[lowest_bit(lanes)] == line->addresses[lowest_bit(rest)])
                part.mask |= (uint32_t)bit(lowest_bit(lanes));
        part.value = value_of(op->kind, part.mask, values);
        if (!array_push(&decoder->earlier, part))
            return fail_memory(err);
    }
    return true;
}

bool read_mbarrier_op(struct decoder *decoder, struct form *form, const char *at,
                      struct execution *execution, struct error *err)
{
    if (!execution->mask)
        return decoder_find_op(decoder, form, &form->op, &execution->op, err);
    uint64_t values[WARP_LANES];
    const bool has_value = form->traits & (VALUE_IN_REGISTER | ALSO_EXPECTS);
    if (has_value && !read_values(at, form->has_destination + 1, values))
        return leave_untimed(decoder, form, execution, err);
    if (form->traits & ALSO_EXPECTS) {
        struct op expect = form->op;
        expect.kind = OP_MBARRIER_EXPECT;
        expect.arg[0] = expect.write_count = 0;
        if (!add_for_each_barrier(decoder, form, &expect, execution, values, err))
            return false;
    }
    if (!add_for_each_barrier(decoder, form, &form->op, execution,
                              form->traits & VALUE_IN_REGISTER ? values : NULL, err))
        return false;
    take_last(decoder, execution);
    return true;
}
