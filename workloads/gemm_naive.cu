// GEMM, rung 1: a thread for each element of C, reading straight from global memory.
//
// Every multiply-add costs two loads, so the load/store unit sets the pace. In the layout nt it is
// worse still: neighbouring lanes read different rows of B, so that no load is coalesced.
#include "gemm.cuh"

constexpr int ROWS = 32, COLS = 8;

template <class T> INLINE void naive(const Gemm<T> g)
{
    const unsigned across = divide_up(g.n, COLS);
    const int row = blockIdx.x / across * ROWS + threadIdx.x / COLS;
    const int col = blockIdx.x % across * COLS + threadIdx.x % COLS;
    if (row >= g.m || col >= g.n)
        return;

    const T *a = g.a + (int64_t)row * (g.a_k_major ? g.lda : 1);
    const T *b = g.b + (int64_t)col * (g.b_k_major ? g.ldb : 1);
    const int a_step = g.a_k_major ? 1 : g.lda, b_step = g.b_k_major ? 1 : g.ldb;
    SumOf<T> sum = 0;
    for (int k = 0; k < g.k; k++)
        sum += widen(a[(int64_t)k * a_step]) * widen(b[(int64_t)k * b_step]);
    store_one(g, row, col, sum);
}

#define KERNEL(T)                                                        \
    extern "C" __global__ void gemm_naive_##T##_32x8(GEMM_PARAMETERS(T)) \
    {                                                                    \
        naive(GEMM(T));                                                  \
    }

KERNEL(fp32)
KERNEL(fp16)
KERNEL(bf16)
KERNEL(fp8)
KERNEL(int8)
