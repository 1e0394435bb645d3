// GEMM, rung 4: Tensor Cores, fed by a pipeline of asynchronous copies.
//
// One mma does 2048 multiply-adds, so the work is now in feeding it. cp.async fills several stages
// of shared memory ahead without passing through registers, a swizzle keeps ldmatrix free of bank
// conflicts, and the fragments for each step are loaded during the step before.
#include "gemm.cuh"

// A stage holds 128 bytes of k for each line (a row of A or a column of B), and is used in four
// steps. A K-major line is one swizzled row. Otherwise, which needs a 16-bit type, each 64 lines
// are a panel with a row for each k.
constexpr int STEPS = 4;

template <class T, bool KMajor, int Lines, int Threads>
INLINE void copy_stage(uint32_t to, const T *matrix, int ld, int first, int lines, int k, int k_end)
{
    constexpr int PER_CHUNK = 16 / sizeof(T), ROWS_AT_ONCE = Threads / 8;
    const int row = threadIdx.x / 8, chunk = threadIdx.x % 8, along = chunk * PER_CHUNK;
    to += swizzled(row, chunk);
    const T *from = matrix + (KMajor ? (int64_t)(first + row) * ld + k + along
                                     : (int64_t)(k + row) * ld + first + along);
    const int bytes = min(max(k_end - k - along, 0), PER_CHUNK) * sizeof(T);
#pragma unroll
    for (int i = 0; i < Lines; i += ROWS_AT_ONCE) {
        if constexpr (KMajor)
            copy_async(to + 128 * i, from + (int64_t)i * ld, i < lines - first - row ? bytes : 0);
        else
            copy_async(to + 128 * i, from + (int64_t)(i % 64) * ld + i / 64 * 64,
                       i % 64 < k_end - k - row && i / 64 * 64 < lines - first - along ? 16 : 0);
    }
}

// Loads one step of 16 lines for each of `to`. The lane points into the upper or lower 8 of those
// lines, and into the first or second half of the step.
template <bool KMajor, int Count>
INLINE void load_fragments(uint32_t (&to)[Count][4], uint32_t stage, uint32_t first, int step,
                           uint32_t line_half, uint32_t k_half)
{
    const uint32_t row = threadIdx.x % 8, line = first + 8 * line_half;
#pragma unroll
    for (int i = 0; i < Count; i++) {
        if constexpr (KMajor)
            load_matrices(to[i], stage + swizzled(line + row, 2 * step + k_half) + i * 16 * 128);
        else
            load_matrices<true>(
                to[i], stage + swizzled(line / 64 * 64 + 8 * k_half + row, line % 64 / 8 + 2 * i) +
                           step * 16 * 128);
    }
}

// The block's warps lie Down x Across over its tile.
template <class T, Layout L, int Rows, int Cols, int Down, int Across, int Stages>
INLINE void pipelined(const Gemm<T> g)
{
    using Sum = SumOf<T>;
    constexpr int THREADS = 32 * Down * Across, DEPTH = 128 / sizeof(T);
    constexpr int STAGE_BYTES = (Rows + Cols) * 128, M = Rows / Down / 16, N = Cols / Across / 16;
    extern __shared__ __align__(128) uint8_t shared[];
    const uint32_t stages = shared_address(shared), warp = threadIdx.x / 32,
                   lane = threadIdx.x % 32;
    const uint32_t row = warp / Across * 16 * M, col = warp % Across * 16 * N;
    const Corner tile = tile_corner(blockIdx.x, g.m, g.n, Rows, Cols);
    const int k_begin = blockIdx.z * g.k_per_split, k_end = min(g.k, k_begin + g.k_per_split);

    auto copy = [&](uint32_t stage, int k) {
        if (k < k_end) {
            copy_stage<T, A_K_MAJOR<L>, Rows, THREADS>(stage, g.a, g.lda, tile.row, g.m, k, k_end);
            copy_stage<T, B_K_MAJOR<L>, Cols, THREADS>(stage + Rows * 128, g.b, g.ldb, tile.col,
                                                       g.n, k, k_end);
        }
        copy_commit(); // even an empty group, so that the waits can count
    };
    uint32_t a[2][M][4], b[2][N][4];
    auto load = [&](uint32_t stage, int step) {
        load_fragments<A_K_MAJOR<L>>(a[step % 2], stage, row, step, lane / 8 % 2, lane / 16);
        load_fragments<B_K_MAJOR<L>>(b[step % 2], stage + Rows * 128, col, step, lane / 16,
                                     lane / 8 % 2);
    };

#pragma unroll 1
    for (int i = 0; i < Stages; i++)
        copy(stages + i * STAGE_BYTES, k_begin + i * DEPTH);
    Sum sums[M][2 * N][4] = {};
    uint32_t stage = stages;
    copy_wait<Stages - 1>();
    __syncthreads();
    load(stage, 0);
#pragma unroll 1
    for (int k = k_begin; k < k_end; k += DEPTH) {
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
            const uint32_t used = stage;
            if (step == STEPS - 1) {
                copy_wait<Stages - 2>();
                __syncthreads(); // the next stage is whole, and nobody still reads this one
                stage = stage == stages + (Stages - 1) * STAGE_BYTES ? stages : stage + STAGE_BYTES;
            }
            load(stage, (step + 1) % STEPS);
#pragma unroll
            for (int i = 0; i < M; i++)
#pragma unroll
                for (int j = 0; j < 2 * N; j++)
                    mma<T>(sums[i][j], a[step % 2][i], b[step % 2][j / 2][j % 2 * 2],
                           b[step % 2][j / 2][j % 2 * 2 + 1]);
            if (step == STEPS - 1)
                copy(used, k + Stages * DEPTH);
        }
    }

    // A lane's sums are scattered in pairs. Going through shared memory makes whole lines of them.
    using Pair = std::conditional_t<is<Sum, int>, int2, float2>;
    auto staged = (Sum(*)[Cols + 8]) shared;
    static_assert(Rows * sizeof *staged <= Stages * STAGE_BYTES);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 2 * M; i++)
#pragma unroll
        for (int j = 0; j < 2 * N; j++)
            *(Pair *)&staged[row + 8 * i + lane / 4][col + 8 * j + lane % 4 * 2] = {
                sums[i / 2][j][i % 2 * 2], sums[i / 2][j][i % 2 * 2 + 1]};
    __syncthreads();
    const int left = threadIdx.x % (Cols / 4) * 4;
#pragma unroll 1
    for (int i = threadIdx.x / (Cols / 4); i < min(Rows, g.m - tile.row); i += THREADS / (Cols / 4))
        store_four(g, blockIdx.z, tile.row + i, tile.col + left, *(Four<Sum> *)&staged[i][left]);
}

// sim/workload/gemm_choice.c lists each tile's warps and stages too.
#define KERNEL(T, layout, rows, cols, down, across, stages)              \
    extern "C" __global__ void __launch_bounds__(32 * down * across)     \
        gemm_mma_##T##_##layout##_##rows##x##cols(GEMM_PARAMETERS(T))    \
    {                                                                    \
        pipelined<T, layout, rows, cols, down, across, stages>(GEMM(T)); \
    }
#define MAIN_TILES(T, layout)            \
    KERNEL(T, layout, 128, 256, 2, 4, 3) \
    KERNEL(T, layout, 64, 64, 2, 2, 3)   \
    KERNEL(T, layout, 16, 64, 1, 4, 4)
#define SIXTEEN_BITS(T)              \
    MAIN_TILES(T, nt)                \
    KERNEL(T, nt, 128, 128, 2, 2, 3) \
    KERNEL(T, nt, 64, 128, 2, 2, 3)  \
    KERNEL(T, nt, 32, 64, 1, 4, 4)   \
    KERNEL(T, nt, 16, 32, 1, 2, 8)   \
    MAIN_TILES(T, nn)                \
    KERNEL(T, tn, 64, 64, 2, 2, 3)

#ifdef ONLY_FP8
MAIN_TILES(fp8, nt)
#else
SIXTEEN_BITS(fp16)
SIXTEEN_BITS(bf16)
MAIN_TILES(tf32, nt)
MAIN_TILES(int8, nt)
#endif
