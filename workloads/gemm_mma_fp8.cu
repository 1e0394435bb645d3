// The kernels of gemm_mma.cu for fp8, whose mma needs a later target than the rest.
// Target: sm_89
#define ONLY_FP8
#include "gemm_mma.cu"
