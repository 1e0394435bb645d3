#include "trace/accelsim/instruction.h"

#include <stdlib.h>

#include "base/bits.h"
#include "base/hash.h"
#include "base/text.h"
#include "trace/accelsim/fields.h"
#include "trace/accelsim/hopper.h"
#include "trace/accelsim/sass.h"

/* Each of the shared and local windows spans this much of the generic address space. */
#define WINDOW_BYTES (UINT64_C(1) << SHARED_RANK_SHIFT)

static bool read_register(const char **at, struct operand *out, struct error *err)
{
    static const struct {
        const char *prefix;
        unsigned first, zero; /* the last register of each file is a constant */
    } files[] = {{"R", 0, 255},
                 {"UR", REG_UNIFORM, 63},
                 {"P", REG_PREDICATE, 7},
                 {"UP", REG_UNIFORM_PREDICATE, 7}};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (!text_starts_with(*at, files[i].prefix))
            continue;
        const char *rest = *at + strlen(files[i].prefix);
        uint64_t number = files[i].zero;
        if ((*rest == 'Z' || *rest == 'T') && ends_field(rest[1]))
            field_skip(&rest);
        else if (!field_count(&rest, 255, &number))
            break;
        *out = (struct operand){0};
        if (number < files[i].zero)
            *out = (struct operand){(uint16_t)(files[i].first + number), 1};
        *at = rest;
        return true;
    }
    return fail_field(*at, "a register from R0 to R255", err);
}

static bool read_sass(const char **at, struct sass *sass, struct error *err)
{
    uint64_t count;
    if (!field_count(at, 1, &count))
        return fail_field(*at, "a count of destinations, 0 or 1", err);
    sass->has_destination = count;
    if (count && !read_register(at, &sass->destination, err))
        return false;

    size_t length = field_length(*at);
    if (**at < 'A' || **at > 'Z')
        return fail_field(*at, "an opcode", err);
    memcpy(sass->opcode, *at, min_u64(length, sizeof sass->opcode - 1));
    text_clean(sass->opcode, false);
    field_skip(at);

    if (!field_count(at, COUNT_OF(sass->sources), &count))
        return fail_field(*at, "a count of sources, 0 to 7", err);
    for (; sass->source_count < count; sass->source_count++)
        if (!read_register(at, &sass->sources[sass->source_count], err))
            return false;
    return true;
}

static bool read_form(const char **at, struct form *form, struct error *err)
{
    struct sass sass = {0};
    uint64_t commits = 0, width;
    if (!read_sass(at, &sass, err))
        return false;
    if (strstr(sass.opcode, "GMMA") && !field_count(at, 1, &commits))
        return fail_field(*at, "a commit flag, 0 or 1", err);
    if (!field_count(at, UINT32_MAX, &width))
        return fail_field(*at, "an access width", err);
    sass.has_addresses = width > 0;
    form->traits = sass_decode(&sass, &form->op);
    form->has_addresses = sass.has_addresses && !(form->traits & BULK_COPY);
    form->transfer_bytes = (uint32_t)width;
    form->has_destination = sass.has_destination;
    form->op.flags |= commits ? OP_COMMITS : 0;
    return true;
}

static bool depends_on_line(const struct form *form)
{
    uint8_t kind = form->op.kind;
    return (form->traits & (GENERIC | BULK_COPY | MBARRIER)) || kind == OP_SET_REGISTERS ||
           kind == OP_BARRIER || kind == OP_BARRIER_ARRIVE || kind == OP_GROUP_WAIT ||
           kind == OP_SLEEP;
}

static struct form *add_form(struct decoder *decoder, uint64_t key, uint32_t pc, uint32_t line,
                             const char **at, struct error *err)
{
    const char *text = *at;
    struct form form = {.text_at = decoder->texts.count};
    if (!read_form(at, &form, err))
        return NULL;
    form.op.pc = pc;
    form.op.line = line;
    for (form.text_length = (size_t)(*at - text); ends_field(text[form.text_length - 1]);)
        form.text_length--;
    if (!depends_on_line(&form)) {
        if (!recorder_add_op(decoder->recorder, &form.op, &form.index, err))
            return NULL;
        form.index++;
    }
    put_bytes(&decoder->texts, text, form.text_length);
    uint64_t *bucket = array_reserve(&decoder->forms, 1) ? table_put(&decoder->buckets, key) : NULL;
    if (!bucket || decoder->texts.failed) {
        (void)fail_memory(err);
        return NULL;
    }
    form.next = (uint32_t)*bucket;
    decoder->forms.items[decoder->forms.count++] = form;
    *bucket = decoder->forms.count;
    return &decoder->forms.items[*bucket - 1];
}

/* One pc can name several instructions, because each function starts again from 0. */
static struct form *find_form(struct decoder *decoder, uint32_t pc, uint32_t line, const char **at,
                              struct error *err)
{
    enum { SHORTEST_FORM = 7 };
    size_t length = strlen(*at);
    uint64_t start = 0;
    if (length >= SHORTEST_FORM)
        memcpy(&start, *at, SHORTEST_FORM);
    uint64_t key = start * HASH_STEP + pc;
    for (uint64_t next = table_get(&decoder->buckets, key); next;) {
        struct form *form = &decoder->forms.items[next - 1];
        if (form->op.pc == pc && form->op.line == line && form->text_length <= length &&
            memcmp(decoder->texts.items + form->text_at, *at, form->text_length) == 0 &&
            ends_field((*at)[form->text_length])) {
            *at = skip_blanks(*at + form->text_length);
            return form;
        }
        next = form->next;
    }
    return add_form(decoder, key, pc, line, at, err);
}

static bool read_address_list(const char **at, bool may_hold_more, struct execution *execution,
                              struct error *err)
{
    uint64_t listed[WARP_LANES];
    unsigned count = 0, active = count_bits(execution->mask);
    while (count < active || (may_hold_more && count < WARP_LANES && text_starts_with(*at, "0x")))
        if (!field_hex(at, &listed[count++]))
            return fail_field(*at, "an address for each active lane", err);

    /* Version 1.2 also lists lanes that were predicated off. Only all 32 show whose is whose. */
    unsigned rank = 0;
    for (uint32_t rest = execution->mask; rest && rank < count; rest &= rest - 1, rank++) {
        unsigned lane = lowest_bit(rest);
        execution->addresses[lane] = listed[count == WARP_LANES ? lane : rank];
    }
    return true;
}

static bool read_addresses(const char **at, const struct header *header,
                           struct execution *execution, struct error *err)
{
    enum { LIST, STRIDE, DELTAS };
    uint64_t mode, address, step = 0;
    if (!field_count(at, DELTAS, &mode))
        return fail_field(*at, "an address mode, 0 to 2", err);
    if (mode == LIST)
        return read_address_list(at, header->version < 3, execution, err);
    if (!field_hex(at, &address))
        return fail_field(*at, "a base address", err);
    if (mode == STRIDE && !field_signed(at, &step))
        return fail_field(*at, "a stride", err);
    for (uint32_t rest = execution->mask; rest; address += step) {
        execution->addresses[lowest_bit(rest)] = address;
        rest &= rest - 1;
        if (mode == DELTAS && rest && !field_signed(at, &step))
            return fail_field(*at, "a delta for each active lane after the first", err);
    }
    return true;
}

static bool in_window(uint64_t address, uint64_t base)
{
    return base && address - base < WINDOW_BYTES;
}

/* From Hopper on, the shared window starts on a 4 GiB line and holds the whole cluster's. */
static bool in_cluster_window(const struct header *header, uint64_t address)
{
    const uint64_t base = header->shared_base;
    return base && base % bit(32) == 0 && address - base < MAX_CLUSTER_BLOCKS * WINDOW_BYTES;
}

/* The windows may lie in either order, and may be closer together than their size. */
static enum space generic_space(const struct header *header, uint64_t address)
{
    bool shared = in_window(address, header->shared_base) || in_cluster_window(header, address);
    bool local = in_window(address, header->local_base);
    if (shared && (!local || header->shared_base >= header->local_base))
        return SPACE_SHARED;
    return local ? SPACE_LOCAL : SPACE_GLOBAL;
}

static void to_offsets(const struct header *header, enum space space, unsigned traits,
                       struct execution *execution)
{
    uint64_t base = space == SPACE_SHARED ? header->shared_base : header->local_base;
    for (uint32_t rest = execution->mask; rest; rest &= rest - 1) {
        uint64_t *address = &execution->addresses[lowest_bit(rest)];
        const bool in_cluster = space == SPACE_SHARED && in_cluster_window(header, *address);
        *address -= in_cluster || in_window(*address, base) ? base : 0;
        const bool has_rank = (traits & MAY_BE_REMOTE) || (in_cluster && (traits & GENERIC));
        *address = has_rank ? with_rank(*address) : *address % WINDOW_BYTES;
    }
}

/* Older tracers write no immediate, or only the instruction's last. */
struct immediates {
    uint64_t values[2], registers[2];
    unsigned count, register_count;
};

static struct immediates read_immediates(const char *at)
{
    struct immediates out = {0};
    for (uint64_t value; out.count < 2 && field_signed(&at, &value);)
        out.values[out.count++] = value;
    if (!text_starts_with(at, "Val"))
        return out;
    /* Each register has one value, or one for each lane. The first will do. */
    field_skip(&at);
    for (uint64_t lanes; out.register_count < 2 && field_count(&at, WARP_LANES, &lanes) &&
                         field_hex(&at, &out.registers[out.register_count]);
         out.register_count++)
        for (; lanes > 1; lanes--)
            field_skip(&at);
    return out;
}

/* False if the line does not say which barrier this is, or for how many threads. */
static bool apply_barrier(const struct form *form, struct immediates imm, struct op *op)
{
    /* A "destination" is the register that holds the number, and a source holds the count. */
    const unsigned number_in_register = form->has_destination;
    const unsigned count_in_register = op->read_count && op->reads[0].count;
    uint64_t number = number_in_register ? imm.registers[0] % BARRIER_COUNT : imm.values[0];
    uint64_t threads =
        count_in_register ? imm.registers[number_in_register] : imm.values[!number_in_register];
    op->write_count = 0;
    if (imm.register_count < number_in_register + count_in_register ||
        (imm.count < 2 && number >= BARRIER_COUNT) || (op->kind == OP_BARRIER_ARRIVE && !threads))
        return false;
    op->arg[0] = (uint32_t)min_u64(number, UINT32_MAX);
    op->arg[1] = (uint32_t)min_u64(threads, UINT32_MAX);
    return true;
}

/* Finds the op for a form whose space or arguments are in the rest of its line. */
static bool find_variant(struct decoder *decoder, const struct form *form, const char *rest,
                         struct op *op, struct execution *execution, struct error *err)
{
    enum { MOST_GROUPS = 63 };
    if ((form->traits & GENERIC) && execution->mask) {
        uint64_t address = execution->addresses[lowest_bit(execution->mask)];
        op->space = (uint8_t)generic_space(decoder->header, address);
    } else if (op->kind == OP_GROUP_WAIT) {
        op->arg[1] = (uint32_t)min_u64(read_immediates(rest).values[0], MOST_GROUPS);
    } else if (op->kind == OP_SLEEP) {
        op->arg[0] = (uint32_t)min_u64(read_immediates(rest).values[0], MAX_SLEEP_NS);
    } else if (op->kind == OP_SET_REGISTERS) {
        op->arg[0] = (uint32_t)min_u64(read_immediates(rest).values[0], REG_UNIFORM);
        op->kind = op->arg[0] ? OP_SET_REGISTERS : OP_NOP;
    } else if (!(form->traits & GENERIC)) {
        decoder->barriers_unclear |=
            !apply_barrier(form, read_immediates(rest), op) && execution->mask;
    }
    return decoder_find_op(decoder, form, op, &execution->op, err);
}

bool decoder_find_op(struct decoder *decoder, const struct form *form, const struct op *op,
                     uint32_t *index, struct error *err)
{
    /* Arguments that do not fit their bits belong to ops that recorder_add_op refuses. */
    uint64_t key = (uint64_t)(form - decoder->forms.items) << 42 | (uint64_t)op->space << 40 |
                   min_u64(op->arg[0], low_bits(20)) << 20 | (uint64_t)op->kind << 12 |
                   min_u64(op->arg[1], low_bits(12));
    uint64_t known = table_get(&decoder->variants, key);
    *index = (uint32_t)known - 1;
    if (known)
        return true;
    if (!recorder_add_op(decoder->recorder, op, index, err))
        return false;
    uint64_t *entry = table_put(&decoder->variants, key);
    if (!entry)
        return fail_memory(err);
    *entry = *index + 1;
    return true;
}

static bool read_position(const char **at, const struct header *header, uint64_t *line,
                          uint64_t *pc, uint64_t *mask, struct error *err)
{
    /* The tracer's own markers come without a line number. */
    const char *fourth = *at;
    for (unsigned i = 0; header->has_line_numbers && i < 3; i++)
        field_skip(&fourth);
    if (header->has_line_numbers && !text_starts_with(fourth, "REPLAY_") &&
        !field_count(at, UINT32_MAX, line))
        return fail_field(*at, "a source line number", err);
    const char *field = *at;
    if (!field_hex(at, pc) || *pc > UINT32_MAX)
        return fail_field(field, "a pc in hex", err);
    field = *at;
    return (field_hex(at, mask) && *mask <= UINT32_MAX) ||
           fail_field(field, "a lane mask of 8 hex digits", err);
}

const struct form *decoder_read(struct decoder *decoder, const char *at,
                                struct execution *execution, struct error *err)
{
    uint64_t line = 0, pc, mask;
    if (!read_position(&at, decoder->header, &line, &pc, &mask, err))
        return NULL;
    struct form *form = find_form(decoder, (uint32_t)pc, (uint32_t)line, &at, err);
    execution->mask = (uint32_t)mask;
    if (!form || (form->has_addresses && !read_addresses(&at, decoder->header, execution, err)))
        return NULL;
    form->count++;
    execution->op = form->index - 1;

    enum space space = form->op.space;
    if (form->traits & BULK_COPY)
        return read_bulk_copy(decoder, form, at, execution, err) ? form : NULL;
    if (!form->index && !(form->traits & MBARRIER)) {
        struct op op = form->op;
        if (!find_variant(decoder, form, at, &op, execution, err))
            return NULL;
        space = op.space;
    }
    if (space == SPACE_SHARED || space == SPACE_LOCAL)
        to_offsets(decoder->header, space, form->traits, execution);
    return !(form->traits & MBARRIER) || read_mbarrier_op(decoder, form, at, execution, err) ? form
                                                                                             : NULL;
}

bool decoder_record(struct decoder *decoder, struct block_recording *block, unsigned warp,
                    const struct execution *execution, struct error *err)
{
    for (size_t i = 0, count; i <= decoder->earlier.count; i++) {
        const struct execution *part =
            i < decoder->earlier.count ? &decoder->earlier.items[i] : execution;
        recorder_add(decoder->recorder, block, warp, part);
        if (can_rehearse(decoder) &&
            !rehearsal_note(&decoder->rehearsal, block_recording_id(block), warp,
                            &recorder_ops(decoder->recorder, &count)[part->op], part))
            return fail_memory(err);
    }
    decoder->earlier.count = 0;
    return true;
}

void decoder_free(struct decoder *decoder)
{
    free(decoder->forms.items);
    free(decoder->earlier.items);
    free(decoder->transfers.items);
    free(decoder->rehearsal.cues.items);
    bytes_free(&decoder->texts);
    table_free(&decoder->buckets);
    table_free(&decoder->variants);
}
