// GEMM for a few rows of A, without Tensor Cores: matrix times vector, and its near relations.
//
// Each element of B is used once or a few times, so staging it in shared memory gains nothing. All
// that counts is to keep many coalesced loads of B in flight. A must be K-major.
#include "gemm.cuh"

constexpr int WARPS = 8;

template <class T, Layout L, int Rows, int Cols> INLINE void skinny(const Gemm<T> g)
{
    using Sum = SumOf<T>;
    // A thread takes 4 x 4 squares of B. Lanes go along B's rows in memory, and warps across them.
    constexpr bool K_MAJOR = B_K_MAJOR<L>;
    constexpr int K_STEP = 4 * (K_MAJOR ? 32 : WARPS), SQUARES = 2;
    static_assert(Cols == 4 * (K_MAJOR ? WARPS : 32));
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    const unsigned down = divide_up(g.m, Rows);
    const int top = blockIdx.x % down * Rows;
    const int col = blockIdx.x / down * Cols + 4 * (K_MAJOR ? warp : lane);
    const int k_begin = blockIdx.z * g.k_per_split, k_end = min(g.k, k_begin + g.k_per_split);

    Four<Sum> sums[Rows] = {};
#pragma unroll 1
    for (int first = k_begin; first < k_end; first += SQUARES * K_STEP) {
        Four<T> a[SQUARES][Rows], b[SQUARES][4];
#pragma unroll
        for (int s = 0; s < SQUARES; s++) {
            const int k = first + s * K_STEP + 4 * (K_MAJOR ? lane : warp);
            for (int i = 0; i < 4; i++)
                b[s][i] = K_MAJOR ? load_four(g.b + (int64_t)(col + i) * g.ldb + k,
                                              col + i < g.n && k < k_end)
                                  : load_four(g.b + (int64_t)(k + i) * g.ldb + col,
                                              col < g.n && k + i < k_end);
            for (int r = 0; r < Rows; r++)
                a[s][r] =
                    load_four(g.a + (int64_t)(top + r) * g.lda + k, top + r < g.m && k < k_end);
        }
#pragma unroll
        for (int s = 0; s < SQUARES; s++) {
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const bool is_padding = K_MAJOR && first + s * K_STEP + 4 * lane + i >= k_end;
#pragma unroll
                for (int r = 0; r < Rows; r++) {
                    const Sum factor = is_padding ? 0 : widen(a[s][r].at[i]);
                    for (int j = 0; j < 4; j++)
                        sums[r].at[j] += factor * widen(K_MAJOR ? b[s][j].at[i] : b[s][i].at[j]);
                }
            }
        }
    }

    // Add up the threads that shared k, a row at a time.
    constexpr int SHARERS = K_STEP / 4;
    __shared__ Four<Sum> parts[Rows][SHARERS][Cols / 4 + 1];
    for (int r = 0; r < Rows; r++)
        parts[r][K_MAJOR ? lane : warp][K_MAJOR ? warp : lane] = sums[r];
    __syncthreads();
    const int r = threadIdx.x / (Cols / 4), j = threadIdx.x % (Cols / 4);
    if (r >= Rows)
        return;
    Four<Sum> total = {};
#pragma unroll 4
    for (int sharer = 0; sharer < SHARERS; sharer++)
        for (int i = 0; i < 4; i++)
            total.at[i] += parts[r][sharer][j].at[i];
    store_four(g, blockIdx.z, top + r, blockIdx.x / down * Cols + 4 * j, total);
}

#define KERNEL(T, layout, rows, cols)                                    \
    extern "C" __global__ void __launch_bounds__(32 * WARPS)             \
        gemm_skinny_##T##_##layout##_##rows##x##cols(GEMM_PARAMETERS(T)) \
    {                                                                    \
        skinny<T, layout, rows, cols>(GEMM(T));                          \
    }
#define KERNELS(T, rows) KERNEL(T, nt, rows, 32) KERNEL(T, nn, rows, 128)

KERNELS(fp32, 1)
KERNELS(fp32, 8)
KERNELS(fp16, 1)
KERNELS(bf16, 1)
KERNELS(fp8, 1)
KERNELS(int8, 1)
