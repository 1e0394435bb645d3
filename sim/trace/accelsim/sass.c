#include "trace/accelsim/sass.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/bits.h"

static const struct opcode_row {
    uint8_t kind, space, flops;
    unsigned traits;
    const char *names;
} rows[] = {
#define OPCODES(kind, space, flops, traits, names) {OP_##kind, SPACE_##space, flops, traits, names},
#include "trace/accelsim/opcodes.def"
#undef OPCODES
};

static bool has_word(const char *words, char separator, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = words; length && (at = strstr(at, word)); at++)
        if ((at == words || at[-1] == separator) && (!at[length] || at[length] == separator))
            return true;
    return false;
}

/* Whether `modifier` is one of the opcode's dotted parts. */
static bool sass_has(const char *opcode, const char *modifier)
{
    return has_word(opcode, '.', modifier);
}

static const struct opcode_row *find_row(const char *opcode)
{
    static const struct opcode_row plain_alu = {OP_INT, SPACE_NONE, 0, UNKNOWN, ""};
    char base[OP_NAME];
    snprintf(base, sizeof base, "%.*s", (int)strcspn(opcode, "."), opcode);
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (has_word(rows[i].names, ' ', base))
            return &rows[i];
    return &plain_alu;
}

static void widen(struct operand *operand, unsigned registers)
{
    if (operand->count && operand->first < REG_PREDICATE) {
        unsigned file_end = operand->first < REG_UNIFORM ? REG_UNIFORM : REG_PREDICATE;
        operand->count = (uint16_t)min_u64(max_u64(registers, 1), file_end - operand->first);
    }
}

static void widen_sources(struct op *op, unsigned from, unsigned registers)
{
    for (unsigned i = from; i < op->read_count; i++)
        if (op->reads[i].first < REG_UNIFORM)
            widen(&op->reads[i], registers);
}

/* Bytes for each lane. Signed, float and vector types all say their size, not only .U8 and .64. */
static unsigned access_width(const char *opcode)
{
    static const struct {
        const char *modifiers;
        unsigned bytes;
    } widths[] = {
        {"256", 32},
        {"128 F32x4 F16x8 BF16x8", 16},
        {"64 U64 S64 F64 F32x2 F16x4 BF16x4", 8},
        {"16 U16 S16 F16 BF16", 2},
        {"8 U8 S8", 1},
    };
    char copy[OP_NAME], *rest;
    snprintf(copy, sizeof copy, "%s", opcode);
    for (char *part = strtok_r(copy, ".", &rest); part; part = strtok_r(NULL, ".", &rest))
        for (size_t i = 0; i < COUNT_OF(widths); i++)
            if (has_word(widths[i].modifiers, ' ', part))
                return widths[i].bytes;
    return 4;
}

static void decode_memory(struct op *op, unsigned traits)
{
    const char *name = op->name;
    op->width = (uint8_t)access_width(name);
    unsigned data_registers = op->width / 4;
    if (traits & MATRIX_ROWS) {
        data_registers = sass_has(name, "4") ? 4 : sass_has(name, "2") ? 2 : 1;
        op->flags |= OP_MATRIX_ROWS;
        op->arg[0] = 8 * data_registers;
        op->width = 16;
    }
    widen(&op->writes[0], data_registers);

    /* Uniform registers aside, the order is: an asynchronous copy's destination, address, data. */
    struct operand *general[OP_MAX_READS];
    unsigned count = 0;
    for (unsigned i = 0; i < op->read_count; i++)
        if (op->reads[i].first < REG_UNIFORM)
            general[count++] = &op->reads[i];
    bool stores = op->kind == OP_STORE || op->kind == OP_ATOMIC;
    for (unsigned i = count > 1; stores && i < count; i++)
        widen(general[i], data_registers);
    if (count > (unsigned)stores && op->space == SPACE_GLOBAL && sass_has(name, "E"))
        widen(general[op->kind == OP_COPY_ASYNC && count > 1], 2);

    /* L1 is not coherent, so anything that must see other SMs' writes goes around it. */
    bool coherent = sass_has(name, "STRONG") && (sass_has(name, "GPU") || sass_has(name, "SYS"));
    if (coherent || sass_has(name, "BYPASS") || sass_has(name, "CG") || sass_has(name, "CV"))
        op->flags |= OP_BYPASS_L1;
}

static uint8_t matrix_type(const char *name)
{
    static const struct {
        const char *modifier;
        enum matrix_type type;
    } types[] = {
        {"BF16", MATRIX_BF16}, {"TF32", MATRIX_TF32}, {"S4", MATRIX_INT4}, {"U4", MATRIX_INT4}};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (sass_has(name, types[i].modifier))
            return (uint8_t)types[i].type;
    static const char initials[] = "HIQDB";
    static const uint8_t by_initial[] = {MATRIX_FP16, MATRIX_INT8, MATRIX_FP8, MATRIX_FP64,
                                         MATRIX_INT1};
    return by_initial[strchr(initials, name[0]) - initials];
}

static uint16_t side(const char *digits, char **end)
{
    return (uint16_t)min_u64(strtoul(digits, end, 10), UINT16_MAX);
}

/* The shape is written "16x8x16", or run together as "16816", where n is always 8. */
static void matrix_shape(struct op *op)
{
    const char *digits = op->name;
    while (*digits && !(digits[0] == '.' && isdigit((unsigned char)digits[1])))
        digits++;
    if (!*digits++)
        return;
    char *end;
    op->m = side(digits, &end);
    if (*end == 'x') {
        op->n = side(end + 1, &end);
        op->k = *end == 'x' ? side(end + 1, &end) : 0;
    } else if (end - digits >= 3) {
        op->m = digits[0] == '8' ? 8 : 16;
        op->n = 8;
        op->k = side(digits + (op->m == 8 ? 2 : 3), &end);
    }
}

/* The general sources are A if it is in registers, the sums, and a sparse A's metadata. */
static void decode_async_operands(struct op *op)
{
    enum { A_REGISTERS = 4 };
    unsigned general = 0;
    for (unsigned i = 0; i < op->read_count; i++)
        general += op->reads[i].first < REG_UNIFORM;
    op->arg[0] = general < (op->flags & OP_SPARSE ? 3U : 2U);
    if (!op->arg[0] && op->reads[0].first < REG_UNIFORM)
        widen(&op->reads[0], A_REGISTERS);
}

static void decode_matrix(struct op *op)
{
    enum { REGISTER_BITS = 32 * WARP_LANES, WARPGROUP = 4 };
    op->matrix_type = matrix_type(op->name);
    matrix_shape(op);
    op->flags |= sass_has(op->name, "SP") ? OP_SPARSE : 0;
    if (op->kind == OP_MATRIX_ASYNC) {
        op->m /= WARPGROUP;
        decode_async_operands(op);
        return;
    }
    bool half_sums = sass_has(op->name, "F16") && !sass_has(op->name, "F32");
    unsigned bits = matrix_types[op->matrix_type].bits;
    unsigned sum_bits = bits == 64 ? 64 : half_sums ? 16 : 32;
    unsigned a = op->m * op->k * bits / REGISTER_BITS / (op->flags & OP_SPARSE ? 2 : 1);
    unsigned b = op->n * op->k * bits / REGISTER_BITS;
    unsigned c = op->m * op->n * sum_bits / REGISTER_BITS;
    if (strstr(op->name, ".STEP")) {
        /* Volta does four 8x8x4 products in four steps, or in two with fp16 sums. */
        op->m = half_sums ? 16 : 8;
        a = b = c = 2;
    }
    const unsigned sources[] = {a, b, c};
    for (unsigned i = 0; i < COUNT_OF(sources) && i < op->read_count; i++)
        widen(&op->reads[i], sources[i]);
    widen(&op->writes[0], c);
}

/* F2F names the result's type and then the source's; F2I and I2F may leave either out. */
static void decode_conversion(struct op *op)
{
    const char *name = op->name, *f64 = strstr(name, ".F64");
    bool wide_integer = sass_has(name, "S64") || sass_has(name, "U64");
    bool wide_result = f64, wide_source = f64;
    if (sass_has(name, "F2I")) {
        wide_result = wide_integer;
    } else if (sass_has(name, "I2F")) {
        wide_source = wide_integer;
    } else if (f64 && (sass_has(name, "F32") || sass_has(name, "F16"))) {
        wide_result = strstr(f64, ".F32") || strstr(f64, ".F16");
        wide_source = !wide_result;
    }
    widen(&op->writes[0], wide_result ? 2 : 1);
    widen_sources(op, 0, wide_source ? 2 : 1);
}

static void decode_arithmetic(struct op *op, unsigned traits)
{
    if (traits & CONVERTS) {
        decode_conversion(op);
    } else if (traits & PAIRS) {
        widen(&op->writes[0], 2);
        widen_sources(op, 0, 2);
    } else if (sass_has(op->name, "WIDE")) {
        widen(&op->writes[0], 2);
        widen_sources(op, 2, 2); /* with fewer sources, we cannot tell which is the addend */
    } else if ((traits & WRITES_PAIR) ? !sass_has(op->name, "32") : sass_has(op->name, "64")) {
        widen(&op->writes[0], 2);
    }
    /* A multiply-add of zero registers is the compiler's way to load a constant. */
    if (op->kind == OP_FP16 && op->read_count >= 2 && !op->reads[0].count && !op->reads[1].count)
        op->flops = 0;
}

static void decode_wait(struct op *op)
{
    const char *name = op->name;
    if (op->kind == OP_BARRIER && sass_has(name, "ARV"))
        op->kind = OP_BARRIER_ARRIVE;
    else if (op->kind == OP_FENCE && sass_has(name, "CTA"))
        op->flags |= OP_BLOCK_SCOPE;
    else if (sass_has(name, "WARPGROUP") && sass_has(name, "DEPBAR"))
        op->arg[0] = GROUP_MATRIX;
    else if (sass_has(name, "UTMACMDFLUSH"))
        op->arg[0] = GROUP_BULK;
    else if (sass_has(name, "WARPGROUP") || sass_has(name, "SYNCS"))
        op->kind = OP_NOP; /* NANOSLEEP.SYNCS is part of a wait on an mbarrier, which ends it */
}

static void decode_bulk_copy(struct op *op)
{
    const char *name = op->name;
    op->width = 16;
    op->arg[0] = strstr(name, ".S.S")                                      ? BULK_SHARED
                 : sass_has(name, "UTMAPF") || sass_has(name, "UBLKPF")    ? BULK_PREFETCH
                 : sass_has(name, "UTMAREDG") || sass_has(name, "UBLKRED") ? BULK_REDUCE
                 : sass_has(name, "UTMASTG") || strstr(name, ".G.S")       ? BULK_STORE
                                                                           : BULK_LOAD;
}

/* Gives the op's traits. */
static unsigned decode_mbarrier(struct op *op, bool has_addresses)
{
    /* A0T1 and then TRANSCNT together keep a phase open until the warp's copies have landed. */
    static const struct {
        const char *modifier;
        uint8_t kind, flags;
        unsigned traits;
    } variants[] = {
        {"CCTL", OP_NOP, 0, 0},
        {"A0T1", OP_NOP, 0, 0},
        {"TRANSCNT", OP_MBARRIER_ARRIVE, ARRIVE_AFTER_COPIES | ARRIVE_EXTRA, 0},
        {"ARVCNT", OP_MBARRIER_ARRIVE, ARRIVE_AFTER_COPIES, 0},
        {"EXCH", OP_MBARRIER_INIT, 0, VALUE_IN_REGISTER},
        {"PHASECHK", OP_MBARRIER_WAIT, 0, VALUE_IN_REGISTER | SETS_PREDICATE},
        {"A0TR", OP_MBARRIER_EXPECT, 0, VALUE_IN_REGISTER},
        {"A0TX", OP_MBARRIER_COMPLETE, 0, VALUE_IN_REGISTER},
        {"A1T0", OP_MBARRIER_ARRIVE, 0, 0},
        {"ART0", OP_MBARRIER_ARRIVE, 0, VALUE_IN_REGISTER},
        {"ARRIVE", OP_MBARRIER_ARRIVE, 0, ALSO_EXPECTS},
    };
    size_t i = 0;
    while (i < COUNT_OF(variants) && !sass_has(op->name, variants[i].modifier))
        i++;
    const bool is_known = i < COUNT_OF(variants);
    if (!is_known || !has_addresses || variants[i].kind == OP_NOP) {
        op->kind = OP_NOP;
        op->space = SPACE_NONE;
        return is_known && variants[i].kind == OP_NOP ? 0 : UNTIMED;
    }
    op->kind = variants[i].kind;
    op->width = 8;
    op->arg[0] = variants[i].flags | (sass_has(op->name, "OPTOUT") ? ARRIVE_DROP : 0);
    return MBARRIER | variants[i].traits | (sass_has(op->name, "RED") ? MAY_BE_REMOTE : 0);
}

unsigned sass_decode(const struct sass *sass, struct op *op)
{
    const struct opcode_row *row = find_row(sass->opcode);
    *op = (struct op){.kind = row->kind, .space = row->space, .flops = row->flops};
    memcpy(op->name, sass->opcode, sizeof op->name);

    const struct operand *source = sass->sources, *sources_end = source + sass->source_count;
    if (sass->has_destination)
        op->writes[0] = sass->destination;
    else if ((row->traits & RESULT_IN_SOURCES) && sass->source_count > 1)
        op->writes[0] = *source++;
    op->write_count = op->writes[0].count != 0;
    while (source < sources_end)
        op->reads[op->read_count++] = *source++;

    unsigned traits = row->traits;
    if (traits & BULK_COPY) {
        decode_bulk_copy(op);
    } else if (traits & MBARRIER) {
        traits = decode_mbarrier(op, sass->has_addresses);
    } else if (op->space != SPACE_NONE && !sass->has_addresses) {
        op->kind = OP_CONSTANT;
        op->space = SPACE_NONE;
        traits = UNTIMED;
    } else if (op->space != SPACE_NONE) {
        decode_memory(op, traits);
    } else if (op_is_matrix(op)) {
        decode_matrix(op);
    } else if (op->kind >= OP_BARRIER) {
        decode_wait(op);
    } else {
        decode_arithmetic(op, traits);
    }

    const struct operand predicate = {REG_PREDICATE, 1};
    if ((traits & SETS_PREDICATE) && !sass->has_destination)
        op->writes[op->write_count++] = predicate;
    if (traits & READS_PREDICATE)
        op->reads[op->read_count++] = predicate;
    return traits;
}
