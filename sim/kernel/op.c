#include "kernel/op.h"

#include <stdio.h>
#include <string.h>

#include "base/bits.h"

const char *const op_kind_names[OP_KIND_COUNT] = {
#define OP_KIND(id, name) name,
#include "kernel/op_kinds.def"
#undef OP_KIND
};

const struct matrix_type_info matrix_types[MATRIX_TYPE_COUNT] = {
    [MATRIX_FP16] = {"fp16", 16}, [MATRIX_BF16] = {"bf16", 16}, [MATRIX_TF32] = {"tf32", 32},
    [MATRIX_FP64] = {"fp64", 64}, [MATRIX_FP8] = {"fp8", 8},    [MATRIX_INT8] = {"int8", 8},
    [MATRIX_INT4] = {"int4", 4},  [MATRIX_INT1] = {"int1", 1},
};

double op_lane_flops(const struct op *op)
{
    return op_is_matrix(op) ? 2.0 * op->m * op->n * op->k / WARP_LANES : op->flops;
}

static bool space_suits(const struct op *op)
{
    if (op->kind == OP_LOAD || op->kind == OP_STORE || op->kind == OP_ATOMIC)
        return op->space != SPACE_NONE && op->space < SPACE_COUNT;
    if (op->kind == OP_COPY_ASYNC || op->kind == OP_COPY_BULK)
        return op->space == SPACE_GLOBAL;
    if (op->kind == OP_POLL)
        return op->space == SPACE_GLOBAL || op->space == SPACE_SHARED;
    if (op->kind == OP_BARRIER || op->kind == OP_BARRIER_ARRIVE || op->kind == OP_SLEEP)
        return op->space == SPACE_NONE || op->space == SPACE_SHARED;
    bool is_mbarrier = op->kind >= OP_MBARRIER_INIT && op->kind <= OP_MBARRIER_WAIT;
    return op->space == (is_mbarrier ? SPACE_SHARED : SPACE_NONE);
}

static bool registers_exist(const struct operand *operands, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        if (operands[i].first + operands[i].count > REG_COUNT)
            return false;
    return true;
}

const char *op_defect(const struct op *op)
{
    enum { MAX_PRODUCT = 1 << 20, MAX_THREADS_AT_BARRIER = 1024 };
    uint64_t product = (uint64_t)op->m * op->n * op->k;
    if (op->kind >= OP_KIND_COUNT || ((op->flags & OP_STEERS) && op->kind != OP_NOP))
        return "its kind or flags are unknown";
    if (!space_suits(op))
        return "its address space does not suit its kind";
    if (op->space && (!op->width || op->width > MAX_WIDTH || (op->width & (op->width - 1))))
        return "its width is not 1, 2, 4, 8, 16 or 32 bytes";
    if ((op->flags & OP_MATRIX_ROWS) &&
        (op->space != SPACE_SHARED || !op->arg[0] || op->arg[0] > WARP_LANES))
        return "it does not name 1 to 32 matrix rows in shared memory";
    if (op->write_count > OP_MAX_WRITES || op->read_count > OP_MAX_READS ||
        !registers_exist(op->writes, op->write_count) ||
        !registers_exist(op->reads, op->read_count))
        return "it names a register that does not exist";
    if (op_is_matrix(op) &&
        (op->matrix_type >= MATRIX_TYPE_COUNT || !product || product > MAX_PRODUCT))
        return "its matrix type or shape is unknown, or m x n x k is over 2^20";
    if ((op->kind == OP_BARRIER || op->kind == OP_BARRIER_ARRIVE) &&
        (op->arg[0] >= BARRIER_COUNT || op->arg[1] > MAX_THREADS_AT_BARRIER))
        return "its barrier number is over 15, or its thread count over 1024";
    if ((op->kind == OP_GROUP_COMMIT || op->kind == OP_GROUP_WAIT) &&
        op->arg[0] >= GROUP_KIND_COUNT)
        return "its kind of group is unknown";
    if (op->kind == OP_SLEEP && op->arg[0] > MAX_SLEEP_NS)
        return "it sleeps for more than a millisecond";
    if ((op->kind == OP_COPY_BULK && op->arg[0] >= BULK_KIND_COUNT) ||
        (op->kind == OP_MBARRIER_ARRIVE && op->arg[0] > ARRIVE_ALL_FLAGS) ||
        (op->kind == OP_MATRIX_ASYNC && op->arg[0] > 1))
        return "its variant is unknown";
    if (op->kind == OP_SET_REGISTERS && (!op->arg[0] || op->arg[0] > REG_UNIFORM))
        return "it does not ask for 1 to 256 registers";
    return NULL;
}

/* `blank` stands for an operand that has no register. */
static void append_operands(struct op_text *out, const struct operand *operands, unsigned count,
                            const char *blank)
{
    static const struct {
        const char *prefix;
        unsigned first;
    } files[] = {
        {"UP", REG_UNIFORM_PREDICATE}, {"P", REG_PREDICATE}, {"UR", REG_UNIFORM}, {"R", 0}};

    for (const struct operand *operand = operands; operand < operands + count; operand++) {
        size_t file = 0, used = strlen(out->text);
        while (operand->first < files[file].first)
            file++;
        unsigned first = operand->first - files[file].first;
        const char *comma = strchr(out->text, ' ') ? "," : "";
        char *end = out->text + used;
        size_t room = sizeof out->text - used;
        if (operand->count == 0)
            snprintf(end, room, "%s %s", comma, blank);
        else if (operand->count == 1)
            snprintf(end, room, "%s %s%u", comma, files[file].prefix, first);
        else
            snprintf(end, room, "%s %s%u:%u", comma, files[file].prefix, first,
                     first + operand->count - 1);
    }
}

struct op_text op_text(const struct op *op)
{
    struct op_text out;
    snprintf(out.text, sizeof out.text, "%s", op->name);
    append_operands(&out, op->writes, op->write_count, "RZ");
    append_operands(&out, op->reads, op->read_count, "const"); /* its value is not kept */
    return out;
}
