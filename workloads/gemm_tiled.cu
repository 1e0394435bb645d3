// GEMM, rung 2: a block copies 32 x 32 tiles of A and B to shared memory, and works from there.
//
// Each element now comes from global memory once for a block and not once for a thread, and every
// load is coalesced. But each multiply-add still reads both its operands from shared memory.
#include "gemm.cuh"

constexpr int TILE = 32;

// Element k of a row of A or a column of B, or 0 past the edge.
template <class T>
INLINE SumOf<T> element(const T *matrix, int ld, bool k_major, int line, int lines, int k,
                        int depth)
{
    const int64_t offset = k_major ? (int64_t)line * ld + k : (int64_t)k * ld + line;
    return line < lines && k < depth ? widen(matrix[offset]) : 0;
}

template <class T> INLINE void tiled(const Gemm<T> g)
{
    // Padding spreads a column over the banks. A's rows stay aligned, for wide loads.
    __shared__ __align__(16) SumOf<T> a_tile[TILE][TILE + 4], b_tile[TILE][TILE + 1];
    const unsigned across = divide_up(g.n, TILE);
    const int top = blockIdx.x / across * TILE, left = blockIdx.x % across * TILE;
    const int x = threadIdx.x % TILE, y = threadIdx.x / TILE;

    // For the copies, x goes along whichever dimension is contiguous in memory.
    const int a_row = g.a_k_major ? y : x, a_k = g.a_k_major ? x : y;
    const int b_col = g.b_k_major ? y : x, b_k = g.b_k_major ? x : y;
    SumOf<T> sum = 0;
#pragma unroll 1
    for (int k = 0; k < g.k; k += TILE) {
        const SumOf<T> a = element(g.a, g.lda, g.a_k_major, top + a_row, g.m, k + a_k, g.k);
        const SumOf<T> b = element(g.b, g.ldb, g.b_k_major, left + b_col, g.n, k + b_k, g.k);
        a_tile[a_row][a_k] = a;
        b_tile[b_k][b_col] = b;
        __syncthreads(); // the tiles are whole
#pragma unroll
        for (int i = 0; i < TILE; i++)
            sum += a_tile[y][i] * b_tile[i][x];
        __syncthreads(); // nobody still reads them
    }
    if (top + y < g.m && left + x < g.n)
        store_one(g, top + y, left + x, sum);
}

#define KERNEL(T)                                               \
    extern "C" __global__ void __launch_bounds__(TILE *TILE, 2) \
        gemm_tiled_##T##_32x32(GEMM_PARAMETERS(T))              \
    {                                                           \
        tiled(GEMM(T));                                         \
    }

KERNEL(fp32)
KERNEL(fp16)
KERNEL(bf16)
KERNEL(fp8)
KERNEL(int8)
