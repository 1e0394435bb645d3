/* What the set-ups of the operators, lessons and microbenchmarks share. */
#ifndef GPUSIM_WORKLOAD_OPERATORS_H
#define GPUSIM_WORKLOAD_OPERATORS_H

#include "base/bits.h"
#include "workload/workload.h"

enum { WIDEST_ACCESS = 16 }; /* bytes */

#define DTYPE_KEY(preset) \
    CHOICE_KEY("dtype", preset, "fp32 fp16 bf16", "How numbers are stored. Arithmetic is fp32.")
#define MATRIX_KEYS                                 \
    COUNT_KEY("rows", "1024", 1, 1 << 30, "Rows."), \
        COUNT_KEY("cols", "1024", 1, 1 << 30, "Elements in each row."), DTYPE_KEY("fp32")

static inline uint64_t element_bytes(enum number_type type)
{
    return numbers_bytes(type, 1);
}

/* False for all but fp16 and bf16, the only types that the operators use them for. */
static inline bool has_tensor_cores(const struct config *config, enum number_type type)
{
    return config->tensor_units && ((type == NUMBER_FP16 && config->tensor_fp16) ||
                                    (type == NUMBER_BF16 && config->tensor_bf16));
}

/* The most threads in a block of a kernel that takes up to 64 registers. */
static inline uint64_t largest_block(const struct config *config)
{
    const uint64_t warps = min_u64(config->sm_max_warps, config->sm_registers / 64 / WARP_LANES);
    return min_u64(max_u64(warps, 1) * WARP_LANES, MAX_BLOCK_THREADS);
}

struct kernel_name {
    char text[64];
};

/* The name of a kernel that is stamped for each type, as in softmax_long_fp16. */
static inline struct kernel_name typed_name(const char *stem, const char *variant,
                                            enum number_type type)
{
    struct kernel_name name;
    snprintf(name.text, sizeof name.text, "%s%s%s_%s", stem, *variant ? "_" : "", variant,
             number_formats[type].name);
    return name;
}

#endif
