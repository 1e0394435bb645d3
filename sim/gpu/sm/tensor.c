#include "gpu/sm/tensor.h"

#include "stats/stats.h"

bool tensor_ticks(const struct config *config, const struct op *op, uint64_t *ticks,
                  struct error *err)
{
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
    *ticks = divide_up(flops * config->sm_subcores * TICKS_PER_CYCLE, sm_rate);
    return true;
}
