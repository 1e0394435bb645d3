/* Removes needless branches and labels, and turns short conditional code into guarded code. */
#include "ptx/lower/lowering.h"

/* The most instructions that a branch is traded for: more if a global load then starts early. */
enum { MOST_GUARDED = 8, MOST_WITH_LOAD = 20 };

static bool is_branch(const struct ptx_instruction *in)
{
    return in->opcode == PTX_BRA && ptx_value_count(in) == 1;
}

static uint32_t target_of(const struct lowering *l, const struct ptx_instruction *branch)
{
    return l->flow.blocks[l->flow.block_of_label[branch->values[0].number]].first;
}

/* Whether only labels lie between `at` and the branch's target. */
static bool leads_past(const struct lowering *l, const struct ptx_instruction *branch, uint32_t at)
{
    enum { MOST_LABELS = 8 };
    const uint32_t target = target_of(l, branch);
    if (target <= at || target > at + MOST_LABELS)
        return false;
    while (++at < target)
        if (instruction(l, at)->opcode != PTX_LABEL)
            return false;
    return true;
}

static uint32_t *count_label_uses(struct lowering *l)
{
    uint32_t *uses = TAKE(l, uint32_t, l->function->label_count);
    for (uint32_t at = 0; at < l->function->code.count; at++) {
        const struct ptx_instruction *in = instruction(l, at);
        for (unsigned i = 0; ptx_is(in, JUMPS) && i < ptx_value_count(in); i++)
            if (in->values[i].kind == VALUE_LABEL)
                uses[in->values[i].number]++;
    }
    return uses;
}

static void drop_unused_labels(struct lowering *l)
{
    const uint32_t *uses = count_label_uses(l);
    for (uint32_t at = 0; at < l->function->code.count; at++)
        if (instruction(l, at)->opcode == PTX_LABEL && !uses[instruction(l, at)->values[0].number])
            drop(instruction(l, at));
    survey(l);
}

static void tidy_branch(struct lowering *l, uint32_t at)
{
    struct ptx_instruction *in = instruction(l, at);
    const struct ptx_instruction *target = instruction(l, target_of(l, in) + 1);
    if (leads_past(l, in, at)) {
        drop(in);
    } else if (l->function->is_kernel && !target->guard.kind &&
               (target->opcode == PTX_RET || target->opcode == PTX_EXIT)) {
        rewrite(l, in, target->opcode, TYPE_NONE, 0, NULL);
    } else if (in->guard.kind && is_branch(in + 1) && !in[1].guard.kind &&
               leads_past(l, in, at + 1)) {
        in->values = in[1].values;
        in->guard.negated = !in->guard.negated;
        drop(in + 1);
    } else if (in->guard.kind && is_branch(in + 1) && !in[1].guard.kind &&
               target_of(l, in + 1) <= at && target_of(l, in) > at) {
        struct ptx_value *leave = in->values; /* so that each iteration takes one branch */
        in->values = in[1].values;
        in[1].values = leave;
        in->guard.negated = !in->guard.negated;
    }
}

void tidy_branches(struct lowering *l)
{
    for (uint32_t at = 0; at < l->function->code.count; at++) {
        if (l->flow.blocks[l->block_of[at]].rank == FLOW_NONE)
            drop(instruction(l, at));
        else if (is_branch(instruction(l, at)))
            tidy_branch(l, at);
    }
    drop_unused_labels(l);
}

static bool can_guard(const struct ptx_instruction *in, struct ptx_value guard)
{
    const bool is_access = (in->opcode >= PTX_LD && in->opcode <= PTX_RED) ||
                           in->opcode == PTX_CP_ASYNC ||
                           (in->opcode >= PTX_MBARRIER_INIT && in->opcode <= PTX_MBARRIER_COMPLETE);
    /* These become code with branches of its own. */
    const bool is_long =
        in->opcode == PTX_DIV || in->opcode == PTX_REM ||
        ((in->opcode == PTX_SQRT || in->opcode == PTX_RCP) && !ptx_has(in, MOD_APPROX));
    if (in->guard.kind || !(is_access || is_pure(in)) || is_long || ptx_has(in, MOD_POLLS) ||
        ptx_has(in, MOD_SIGNALS))
        return false;
    for (unsigned i = 0; i < ptx_result_count(in); i++)
        if (in->values[i].kind == VALUE_REGISTER && in->values[i].number == guard.number)
            return false;
    return true;
}

/* The first instruction from `at` that cannot take the guard, or would be one too many. */
static uint32_t end_of_arm(const struct lowering *l, uint32_t at, struct ptx_value guard)
{
    uint32_t end = at, most = MOST_GUARDED;
    for (; end < at + MOST_WITH_LOAD && can_guard(instruction(l, end), guard); end++)
        most = loads_global(instruction(l, end)) ? MOST_WITH_LOAD : most;
    return end < at + most ? end : at + most;
}

static void guard_arm(struct lowering *l, uint32_t first, uint32_t end, struct ptx_value guard)
{
    for (uint32_t at = first; at < end; at++)
        instruction(l, at)->guard = guard;
}

static bool predicate_branch(struct lowering *l, uint32_t at, const uint32_t *label_uses)
{
    struct ptx_instruction *branch = instruction(l, at);
    const struct ptx_value taken = branch->guard;
    struct ptx_value not_taken = taken;
    not_taken.negated = !taken.negated;
    const uint32_t end = end_of_arm(l, at + 1, taken);
    struct ptx_instruction *next = instruction(l, end);
    if (!leads_past(l, branch, end - 1)) {
        /* An `else` is reached only by this branch, and the `then` jumps over it. */
        if (!is_branch(next) || next->guard.kind || target_of(l, branch) != end + 1 ||
            label_uses[branch->values[0].number] != 1)
            return false;
        const uint32_t else_end = end_of_arm(l, end + 2, taken);
        if (!leads_past(l, next, else_end - 1))
            return false;
        guard_arm(l, end + 2, else_end, taken);
        drop(next);
    }
    guard_arm(l, at + 1, end, not_taken);
    drop(branch);
    return true;
}

bool predicate_branches(struct lowering *l)
{
    const uint32_t *label_uses = count_label_uses(l);
    bool changed = false;
    for (uint32_t at = 0; at < l->function->code.count; at++)
        if (is_branch(instruction(l, at)) && instruction(l, at)->guard.kind)
            changed |= predicate_branch(l, at, label_uses);
    if (changed)
        drop_unused_labels(l);
    return changed;
}
