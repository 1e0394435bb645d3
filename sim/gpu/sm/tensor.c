#include "gpu/sm/tensor.h"

#include "gpu/sm/sm.h"

bool tensor_set_ticks(struct timed_op *timed, const struct config *config, struct error *err)
{
    const struct op *op = timed->op;
    const struct {
        enum param_id key;
        uint64_t flops;
    } rates[MATRIX_TYPE_COUNT] = {
        [MATRIX_FP16] = {PARAM_tensor_fp16, config->tensor_fp16},
        [MATRIX_BF16] = {PARAM_tensor_bf16, config->tensor_bf16},
        [MATRIX_TF32] = {PARAM_tensor_tf32, config->tensor_tf32},
        [MATRIX_FP64] = {PARAM_tensor_fp64, config->tensor_fp64},
        [MATRIX_FP8] = {PARAM_tensor_fp8, config->tensor_fp8},
        [MATRIX_INT8] = {PARAM_tensor_int8, config->tensor_int8},
        [MATRIX_INT4] = {PARAM_tensor_int8, config->tensor_int8 * UINT64_C(2)},
        [MATRIX_INT1] = {PARAM_tensor_int8, config->tensor_int8 * UINT64_C(8)},
    };
    uint64_t sm_rate = rates[op->matrix_type].flops * config->tensor_units;
    if (!sm_rate) {
        enum param_id key = config->tensor_units ? rates[op->matrix_type].key : PARAM_tensor_units;
        return fail(err, "%s at pc 0x%04x needs %s Tensor Cores, but %s is 0 (%s)", op->name,
                    op->pc, matrix_types[op->matrix_type].name, params[key].key,
                    config->settings[key].place);
    }
    uint64_t flops = (uint64_t)op->m * op->n * op->k * (op->flags & OP_SPARSE ? 1 : 2);
    uint64_t work = divide_up(flops * config->sm_subcores * TICKS_PER_CYCLE, sm_rate);
    timed->ticks = op->kind == OP_MATRIX
                       ? work + (uint64_t)config->tensor_sync_gap * TICKS_PER_CYCLE
                       : max_u64(work, (uint64_t)config->tensor_async_interval * TICKS_PER_CYCLE);
    timed->idle_ticks = (uint32_t)(timed->ticks - work);
    return true;
}

/* One warp's share: its own rows of A, and a quarter of B, which serves the whole warpgroup. */
static unsigned shared_operand_bytes(const struct op *op)
{
    enum { WARPGROUP = 4 };
    const unsigned bits = matrix_types[op->matrix_type].bits;
    unsigned a = op->arg[0] * op->m * op->k * bits / 8 / (op->flags & OP_SPARSE ? 2 : 1);
    return a + (unsigned)op->n * op->k * bits / 8 / WARPGROUP;
}

/* An MMA that starts during a wait for memory hides that wait for as long as it runs. */
static void hide_memory_wait(struct sm *sm, struct warp *warp, uint64_t end)
{
    struct subcore *core = warp->core;
    struct counters *count = &tally_of(sm, warp)->counters;
    if (!cover_includes(&core->memory_wait, sm->now) || end <= sm->now + 1)
        return;
    cover_begin(&core->memory_wait, sm->now);
    count->memory_wait_cycles += cover_end(&core->memory_wait, end);
    count->hidden_cycles += end - (sm->now + 1);
    core->hidden_until = end;
}

uint64_t tensor_issue_async(struct sm *sm, struct warp *warp)
{
    const struct timed_op *op = warp->op;
    struct lsu *lsu = &sm->lsu;
    tally_of(sm, warp)->ops[op->index].shared_wavefronts +=
        take_bank_bytes(lsu, sm->now + 1, shared_operand_bytes(op->op),
                        sm->config->shared_banks * BANK_BYTES, &lsu->spare_operand_bytes);
    const uint64_t operands_read = lsu->banks_free - 1;
    const uint64_t done =
        max_u64(sm->now + op->latency, operands_read + sm->config->tensor_async_latency);
    struct groups *groups = &warp->waits->groups[GROUP_MATRIX];
    groups_leave(groups, groups_join(groups, op->op), done);
    warp->busy_until = max_u64(warp->busy_until, done);
    hide_memory_wait(sm, warp, sm->now + op->ticks / TICKS_PER_CYCLE);
    return operands_read;
}
