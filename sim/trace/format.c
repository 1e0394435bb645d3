#include "trace/format.h"

#include "base/bits.h"
#include "base/number.h"

static uint8_t get_u8(struct scanner *in)
{
    return (uint8_t)get_at_most(in, UINT8_MAX);
}

static uint16_t get_u16(struct scanner *in)
{
    return (uint16_t)get_at_most(in, UINT16_MAX);
}

static uint32_t get_u32(struct scanner *in)
{
    return (uint32_t)get_at_most(in, UINT32_MAX);
}

static void put_all(struct bytes *out, const uint64_t *fields, size_t count)
{
    for (size_t i = 0; i < count; i++)
        put_varint(out, fields[i]);
}

void put_launch(struct bytes *out, const struct launch *launch)
{
    const uint32_t *shapes[] = {launch->grid, launch->block, launch->cluster};
    for (size_t i = 0; i < 3 * COUNT_OF(shapes); i++)
        put_varint(out, shapes[i / 3][i % 3]);
    put_varint(out, launch->registers);
    put_varint(out, launch->shared_bytes);
}

void get_launch(struct scanner *in, struct launch *launch)
{
    uint32_t *shapes[] = {launch->grid, launch->block, launch->cluster};
    for (size_t i = 0; i < 3 * COUNT_OF(shapes); i++)
        shapes[i / 3][i % 3] = get_u32(in);
    launch->registers = get_u32(in);
    launch->shared_bytes = get_u32(in);
}

void put_real(struct bytes *out, double value)
{
    put_fixed(out, bits_of_double(value), 8);
}

double get_real(struct scanner *in)
{
    return double_of_bits(get_fixed(in, 8));
}

void put_work(struct bytes *out, const struct work *work)
{
    const double amounts[] = {work->bytes, work->flops, work->operations};
    put_varint(out, work->is_known);
    for (size_t i = 0; work->is_known && i < COUNT_OF(amounts); i++)
        put_real(out, amounts[i]);
}

void get_work(struct scanner *in, struct work *work)
{
    double *amounts[] = {&work->bytes, &work->flops, &work->operations};
    work->is_known = get_at_most(in, 1);
    for (size_t i = 0; work->is_known && i < COUNT_OF(amounts); i++) {
        *amounts[i] = get_real(in);
        in->failed |= !(*amounts[i] >= 0 && *amounts[i] < 0x1p100);
    }
}

static void put_operands(struct bytes *out, const struct operand *operands, unsigned count)
{
    put_varint(out, count);
    for (unsigned i = 0; i < count; i++) {
        put_varint(out, operands[i].first);
        put_varint(out, operands[i].count);
    }
}

static uint8_t get_operands(struct scanner *in, struct operand *operands, unsigned most)
{
    uint8_t count = (uint8_t)get_at_most(in, most);
    for (unsigned i = 0; i < count; i++) {
        operands[i].first = get_u16(in);
        operands[i].count = get_u16(in);
    }
    return count;
}

void put_op(struct bytes *out, const struct op *op)
{
    const uint64_t fields[] = {op->pc,     op->line,  op->kind,  op->flags,       op->arg[0],
                               op->arg[1], op->space, op->width, op->matrix_type, op->m,
                               op->n,      op->k,     op->flops};
    put_all(out, fields, COUNT_OF(fields));
    put_operands(out, op->writes, op->write_count);
    put_operands(out, op->reads, op->read_count);
    put_string(out, op->name);
}

void get_op(struct scanner *in, struct op *op)
{
    op->pc = get_u32(in);
    op->line = get_u32(in);
    op->kind = get_u8(in);
    op->flags = get_u8(in);
    op->arg[0] = get_u32(in);
    op->arg[1] = get_u32(in);
    op->space = get_u8(in);
    op->width = get_u8(in);
    op->matrix_type = get_u8(in);
    op->m = get_u16(in);
    op->n = get_u16(in);
    op->k = get_u16(in);
    op->flops = get_u8(in);
    op->write_count = get_operands(in, op->writes, OP_MAX_WRITES);
    op->read_count = get_operands(in, op->reads, OP_MAX_READS);
    get_string(in, op->name, sizeof op->name);
}

void put_command(struct bytes *out, const struct command *c)
{
    const uint64_t fields[] = {c->kind,  c->device, c->stream,  c->collective, c->peer,
                               c->group, c->target, c->address, c->bytes,      c->instructions};
    put_all(out, fields, COUNT_OF(fields));
}

void get_command(struct scanner *in, struct command *c)
{
    c->kind = (uint32_t)get_at_most(in, COMMAND_KIND_COUNT - 1);
    c->device = (uint32_t)get_at_most(in, MAX_DEVICES - 1);
    c->stream = (uint32_t)get_at_most(in, MAX_STREAMS - 1);
    c->collective = (uint32_t)get_at_most(in, COLLECTIVE_COUNT - 1);
    c->peer = (uint32_t)get_at_most(in, MAX_DEVICES - 1);
    c->group = get_u32(in);
    c->target = get_varint(in);
    c->address = get_varint(in);
    c->bytes = get_at_most(in, MAX_COPY_BYTES);
    c->instructions = get_varint(in);
}

void put_offsets(struct bytes *out, const int64_t *offsets, uint32_t mask)
{
    for (uint64_t previous = 0; mask; mask &= mask - 1) {
        uint64_t offset = (uint64_t)offsets[lowest_bit(mask)];
        put_signed(out, (int64_t)(offset - previous));
        previous = offset;
    }
}

void get_offsets(struct scanner *in, int64_t *offsets, uint32_t mask)
{
    for (uint64_t offset = 0; mask; mask &= mask - 1) {
        offset += (uint64_t)get_signed(in);
        offsets[lowest_bit(mask)] = (int64_t)offset;
    }
}
