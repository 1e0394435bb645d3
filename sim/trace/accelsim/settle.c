/* Decisions that need the whole kernel to have been read. */
#include "trace/accelsim/instruction.h"
#include "trace/accelsim/sass.h"

/* A guess at one barrier could leave its partners waiting for ever. One for all cannot. */
static void merge_barriers(struct recorder *recorder)
{
    size_t count;
    for (struct op *op = recorder_ops(recorder, &count); count--; op++) {
        if (op->kind == OP_BARRIER)
            op->arg[0] = op->arg[1] = 0;
        else if (op->kind == OP_BARRIER_ARRIVE)
            op->kind = OP_NOP;
    }
}

/* DEPBAR does not say what it waits for, so take the kind of group that was last committed. */
static void name_groups(struct recorder *recorder)
{
    size_t count;
    struct op *ops = recorder_ops(recorder, &count);
    uint32_t kind = GROUP_COPY;
    for (size_t i = count; i--;) /* before any commit, take the first */
        kind = ops[i].kind == OP_GROUP_COMMIT ? ops[i].arg[0] : kind;
    for (size_t i = 0; i < count; i++) {
        if (ops[i].kind == OP_GROUP_COMMIT)
            kind = ops[i].arg[0];
        else if (ops[i].kind == OP_GROUP_WAIT && ops[i].arg[0] != GROUP_MATRIX)
            ops[i].arg[0] = kind;
    }
}

/* Whether the kernel waits on mbarriers or its cluster in a way that might never end. */
static bool waits_are_unsafe(struct decoder *decoder)
{
    size_t count;
    const struct op *ops = recorder_ops(decoder->recorder, &count);
    const struct launch *launch = recorder_launch(decoder->recorder);
    bool has_waits = decoder->waits_unclear;
    for (size_t i = 0; i < count; i++)
        has_waits |= ops[i].kind == OP_MBARRIER_WAIT || ops[i].kind == OP_CLUSTER_WAIT;
    const bool lacks_partners = volume(launch->cluster) > 1 &&
                                recorder_block_count(decoder->recorder) < volume(launch->grid);
    return has_waits &&
           (decoder->waits_unclear || decoder->barriers_unclear || lacks_partners ||
            !can_rehearse(decoder) || !rehearsal_succeeds(&decoder->rehearsal, launch, ops));
}

/* Without those waits, warps may reach named barriers out of turn, so these are unclear too. */
static void drop_waits(struct decoder *decoder)
{
    size_t count;
    for (struct op *op = recorder_ops(decoder->recorder, &count); count--; op++) {
        if (op->kind == OP_MBARRIER_WAIT)
            op->kind = OP_SLEEP; /* which takes the same access: its parity is at most 1 ns */
        else if (op->kind == OP_CLUSTER_WAIT)
            op->kind = OP_NOP;
        else if (op->kind == OP_BARRIER || op->kind == OP_BARRIER_ARRIVE)
            decoder->barriers_unclear |= op->arg[0] || op->arg[1];
    }
}

void decoder_finish(struct decoder *decoder, struct census *census)
{
    name_groups(decoder->recorder);
    if (waits_are_unsafe(decoder)) {
        drop_waits(decoder);
        census->doubts[can_rehearse(decoder) ? DOUBT_WAITS : DOUBT_OLD_WAITS]++;
    }
    if (decoder->barriers_unclear) {
        merge_barriers(decoder->recorder);
        census->doubts[DOUBT_BARRIERS]++;
    }
    for (size_t i = 0; i < decoder->forms.count; i++) {
        const struct form *form = &decoder->forms.items[i];
        if (form->traits & (UNKNOWN | UNTIMED))
            census_add(census, form->traits & UNKNOWN ? CENSUS_UNKNOWN : CENSUS_UNTIMED,
                       form->op.name, form->count);
    }
}
