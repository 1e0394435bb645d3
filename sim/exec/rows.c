/* PTX has thousands of registers, of which few are live at once. This packs them into rows. */
#include <stdlib.h>

#include "exec/code.h"
#include "ptx/flow.h"

/* From the first place in the code where a register is live to the last. */
struct life {
    uint32_t start, end, reg;
};

static void extend(struct life *lives, uint32_t reg, uint32_t place)
{
    lives[reg].start = place < lives[reg].start ? place : lives[reg].start;
    lives[reg].end = place > lives[reg].end ? place : lives[reg].end;
}

static void extend_value(struct life *lives, struct ptx_value value, uint32_t place)
{
    if (value.kind == VALUE_REGISTER)
        extend(lives, value.number, place);
}

static void extend_all(struct life *lives, const uint64_t *live, size_t words, uint32_t place)
{
    for (size_t word = 0; word < words; word++)
        for (uint64_t rest = live[word]; rest; rest &= rest - 1)
            extend(lives, (uint32_t)(64 * word + lowest_bit(rest)), place);
}

static void find_lives(const struct ptx_function *function, const struct flow *flow,
                       struct life *lives, uint64_t *live)
{
    for (uint32_t reg = 0; reg < function->register_bits.count; reg++)
        lives[reg] = (struct life){UINT32_MAX, 0, reg};
    for (size_t i = 0; i < function->parameters.count; i++) {
        extend_value(lives, function->parameters.items[i].place, 0);
        extend_value(lives, function->parameters.items[i].place, (uint32_t)function->code.count);
    }
    for (uint32_t b = 0; b < flow->block_count; b++) {
        flow_live_out(flow, function, b, live);
        extend_all(lives, live, flow->live_words, flow->blocks[b].end - 1);
        extend_all(lives, flow_live_in(flow, b), flow->live_words, flow->blocks[b].first);
    }
    for (uint32_t place = 0; place < function->code.count; place++) {
        const struct ptx_instruction *in = &function->code.items[place];
        extend_value(lives, in->guard, place);
        for (unsigned i = 0; i < ptx_value_count(in); i++)
            extend_value(lives, in->values[i], place);
    }
}

static int compare(uint32_t a, uint32_t b, const struct life *left, const struct life *right)
{
    return a != b ? (a > b) - (a < b) : (left->reg > right->reg) - (left->reg < right->reg);
}

static int by_start(const void *left, const void *right)
{
    return compare(((const struct life *)left)->start, ((const struct life *)right)->start, left,
                   right);
}

static int by_end(const void *left, const void *right)
{
    return compare(((const struct life *)left)->end, ((const struct life *)right)->end, left,
                   right);
}

static void deal_rows(struct routine *routine, struct life *starts, struct life *ends, size_t count,
                      uint32_t *spare)
{
    size_t ended = 0, spare_count = 0;
    memcpy(ends, starts, count * sizeof *ends);
    qsort(starts, count, sizeof *starts, by_start);
    qsort(ends, count, sizeof *ends, by_end);
    for (size_t i = 0; i < count; i++) {
        for (; ends[ended].end < starts[i].start; ended++)
            spare[spare_count++] = routine->rows[ends[ended].reg];
        routine->rows[starts[i].reg] =
            spare_count ? spare[--spare_count] : routine->first_row + routine->row_count++;
    }
}

bool rows_assign(struct routine *routine, const struct flow *flow, const bool *needed)
{
    const size_t registers = routine->function->register_bits.count;
    struct life *lives = calloc(2 * registers + 1, sizeof *lives);
    uint32_t *spare = calloc(registers + 1, sizeof *spare);
    uint64_t *live = calloc(flow->live_words, sizeof *live);
    const bool ok = lives && spare && live;
    if (ok) {
        find_lives(routine->function, flow, lives, live);
        size_t count = 0;
        for (size_t reg = 0; reg < registers; reg++)
            if (lives[reg].start != UINT32_MAX && (!needed || needed[reg]))
                lives[count++] = lives[reg];
        deal_rows(routine, lives, lives + registers, count, spare);
    }
    free(lives);
    free(spare);
    free(live);
    return ok;
}
