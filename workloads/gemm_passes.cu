// The passes around a GEMM: those before it put an input in a form that its kernel takes, and the
// one after it ends a split-K. All have 256 threads in a block.
#include "gemm.cuh"

constexpr int THREADS = 256;

// Adds up the partial sums in a fixed order, which atomics would not. `Lanes` threads share each
// four elements, so that a small C with many splits is not one long chain of loads.
template <class T, int Lanes> INLINE void finish(Gemm<T> g)
{
    using Sum = SumOf<T>;
    const unsigned across = divide_up(g.n, 4), splits = divide_up(g.k, g.k_per_split);
    const unsigned index = blockIdx.x * (THREADS / Lanes) + threadIdx.x / Lanes;
    const int row = index / across, col = index % across * 4;
    const int64_t copy = (int64_t)g.m * g.ldc;
    const Sum *parts = g.partials + (int64_t)row * g.ldc + col;
    Four<Sum> total = {};
#pragma unroll 1
    for (unsigned first = threadIdx.x % Lanes; first < splits; first += 4 * Lanes) {
        Four<Sum> loaded[4];
        for (int i = 0; i < 4; i++)
            loaded[i] = load_four(parts + (first + i * Lanes) * copy,
                                  row < g.m && first + i * Lanes < splits);
        for (int i = 0; i < 4; i++)
            for (int j = 0; j < 4; j++)
                total.at[j] += loaded[i].at[j];
    }
    for (int distance = Lanes / 2; distance; distance /= 2)
        for (Sum &sum : total.at)
            sum += __shfl_xor_sync(~0u, sum, distance);
    g.partials = nullptr;
    if (threadIdx.x % Lanes == 0)
        store_four(g, 0, row, col, total);
}

// These are named for the type of C.
#define FINISH(name, T, lanes)                                                  \
    extern "C" __global__ void gemm_finish_##name##_##lanes(GEMM_PARAMETERS(T)) \
    {                                                                           \
        finish<T, lanes>(GEMM(T));                                              \
    }
#define FINISHES(name, T) FINISH(name, T, 1) FINISH(name, T, 8)

FINISHES(fp32, fp32)
FINISHES(fp16, fp16)
FINISHES(bf16, bf16)
FINISHES(int32, int8)

// `to` gets the columns of `from` as its rows, 64 x 64 elements to a block.
template <class Bits>
INLINE void transpose(const Bits *from, Bits *to, int rows, int cols, int from_ld, int to_ld)
{
    __shared__ Bits tile[64][64 + 4 / sizeof(Bits)];
    const unsigned across = divide_up(cols, 64);
    const int top = blockIdx.x / across * 64, left = blockIdx.x % across * 64;
    const int x = threadIdx.x % 16 * 4, y = threadIdx.x / 16;
    Four<Bits> loaded[4];
    for (int i = 0; i < 4; i++)
        loaded[i] = load_four(from + (int64_t)(top + y + 16 * i) * from_ld + left + x,
                              top + y + 16 * i < rows && left + x < cols);
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++)
            tile[y + 16 * i][x + j] = loaded[i].at[j];
    __syncthreads();
    for (int i = 0; i < 4; i++) {
        Four<Bits> four;
        for (int j = 0; j < 4; j++)
            four.at[j] = tile[x + j][y + 16 * i];
        if (left + y + 16 * i < cols && top + x < rows)
            *(Four<Bits> *)(to + (int64_t)(left + y + 16 * i) * to_ld + top + x) = four;
    }
}

#define TRANSPOSE(bits)                                                                      \
    extern "C" __global__ void gemm_transpose_##bits(const uint##bits##_t *from,             \
                                                     uint##bits##_t *to, int rows, int cols, \
                                                     int from_ld, int to_ld)                 \
    {                                                                                        \
        transpose(from, to, rows, cols, from_ld, to_ld);                                     \
    }

TRANSPOSE(8)
TRANSPOSE(16)
TRANSPOSE(32)

// Converts to fp16, eight elements to a thread and 8 x 256 to a block.
template <class Read> INLINE void to_fp16(fp16 *to, int rows, int cols, int to_ld, Read read)
{
    const unsigned across = divide_up(cols, 256);
    const int row = blockIdx.x / across * 8 + threadIdx.x / 32;
    const int col = blockIdx.x % across * 256 + threadIdx.x % 32 * 8;
    if (row >= rows || col >= cols)
        return;
    float x[8];
    read(row, col, x);
    *(uint4 *)(to + (int64_t)row * to_ld + col) = {pack<fp16>(x[0], x[1]), pack<fp16>(x[2], x[3]),
                                                   pack<fp16>(x[4], x[5]), pack<fp16>(x[6], x[7])};
}

extern "C" __global__ void gemm_widen_fp8(const fp8 *from, fp16 *to, int rows, int cols,
                                          int from_ld, int to_ld)
{
    to_fp16(to, rows, cols, to_ld, [&](int row, int col, float(&x)[8]) {
        const uint64_t bytes = *(const uint64_t *)(from + (int64_t)row * from_ld + col);
        for (int i = 0; i < 8; i++)
            x[i] = widen(fp8{(uint8_t)(bytes >> 8 * i)});
    });
}

// `scales` is [k / 128][n].
extern "C" __global__ void gemm_widen_int4(const uint32_t *from, fp16 *to, int rows, int cols,
                                           int from_ld, int to_ld, const fp16 *scales, int k_major)
{
    to_fp16(to, rows, cols, to_ld, [&](int row, int col, float(&x)[8]) {
        const uint32_t word = from[((int64_t)row * from_ld + col) / 8];
        if (k_major) {
            const float scale = scales[(int64_t)(col / 128) * rows + row];
            for (float &value : x)
                value = scale;
        } else {
            for (int i = 0; i < 8; i++)
                x[i] = scales[(int64_t)(row / 128) * cols + min(col + i, cols - 1)];
        }
        // Put in the last bits of 2^23, a weight needs no conversion instruction, which is slow.
        for (int i = 0; i < 8; i++)
            x[i] *= __uint_as_float((word >> 4 * i & 15) ^ 0x4b000008) - (0x1p23f + 8);
    });
}
