#include "kernel/stream.h"

#include "base/bits.h"

bool bulk_is_bounded(const struct bulk *bulk)
{
    uint64_t bytes = bulk->row_bytes;
    for (unsigned axis = 0; axis < BULK_AXES; axis++)
        bytes = min_u64(bytes * bulk->counts[axis], MAX_BULK_BYTES + 1);
    return bytes <= MAX_BULK_BYTES && bulk->bytes <= MAX_BULK_BYTES;
}

static void skip_op(struct cursor *cursor, const struct op *op, uint32_t mask,
                    struct skipped *skipped)
{
    skipped->warp_instructions++;
    skipped->thread_instructions += count_bits(mask);
    if (!mask)
        return;
    struct access access;
    access.value = 0;
    if (op->space != SPACE_NONE)
        cursor->next_access(cursor, op, mask, &access);

    if (op->kind == OP_BARRIER || op->kind == OP_BARRIER_ARRIVE)
        skipped->barrier_arrivals[op->space ? access.value % BARRIER_COUNT : op->arg[0]]++;
    else if (op->kind == OP_GROUP_COMMIT)
        skipped->commits[op->arg[0]]++;
    else if (op->kind == OP_MBARRIER_ARRIVE)
        skipped->mbarrier_arrivals += op->arg[0] & ARRIVE_EXTRA ? 0 : access.value;
    else if (op->flags & OP_COMMITS)
        skipped->commits[op_group(op)]++;
    skipped->signals += (op->flags & OP_SIGNALS) != 0;
}

enum cursor_state cursor_skip_trips(struct cursor *cursor, unsigned thread, const struct op *ops,
                                    struct step *step, uint64_t trips, struct skipped *skipped,
                                    struct error *err)
{
    *skipped = (struct skipped){0};
    if (!step->loop || !trips)
        return CURSOR_STEP;
    const struct step head = *step;
    const uint32_t first_pc = ops[head.op].pc, last_pc = ops[head.loop - 1].pc;
    unsigned calls = 0; /* a callee's pcs say nothing about this loop */

    for (;;) {
        for (; step->count; step->op++, step->count--, step->loop = 0) {
            const struct op *op = &ops[step->op];
            if (!calls && (op->pc < first_pc || op->pc > last_pc)) {
                skipped->trips++;
                return CURSOR_STEP;
            }
            skip_op(cursor, op, step->mask, skipped);
            calls += step->mask && op->kind == OP_CALL;
            calls -= step->mask && op->kind == OP_RETURN && calls;
        }
        enum cursor_state state = cursor->next_step(cursor, thread, step, err);
        bool trip_over = state != CURSOR_STEP || (step->loop && step->op == head.op);
        skipped->trips += trip_over;
        if (state != CURSOR_STEP || skipped->trips == trips)
            return state;
    }
}
