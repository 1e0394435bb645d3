// Convolution, with channels last. Weights are [filters][size][size][channels].
//
// It is a matrix product in disguise: out[pixel][filter] is the sum over k of A[pixel][k] times
// weights[filter][k], where row `pixel` of A is that pixel's window laid out flat. An implicit GEMM
// never stores A. It gathers each tile of it from the image.
#include "tensor_core.cuh"
#include "window.cuh"

constexpr int THREADS = 256, TILE_PIXELS = 128;

// One thread for each output, and nothing shared.
template <class T> INLINE void direct(const T *in, const T *weights, T *out, const Shape &s)
{
    const unsigned index = blockIdx.x * THREADS + threadIdx.x;
    const unsigned pixel = index / s.filters, filter = index % s.filters;
    if (pixel >= s.pixels)
        return;
    const Window window(s, pixel);
    float sum = 0;
#pragma unroll 1
    for (int y = 0; y < s.size; y++) {
#pragma unroll 1
        for (int x = 0; x < s.size; x++) {
            if (!window.inside(s, y, x))
                continue;
            const T *seen = in + window.index(s, y, x, 0);
            const T *weight = weights + ((filter * s.size + y) * s.size + x) * s.channels;
#pragma unroll 4
            for (int channel = 0; channel < s.channels; channel++)
                sum += float(seen[channel]) * float(weight[channel]);
        }
    }
    out[index] = T(sum);
}

// A value of k, and its place in the window. It moves on by adding with carries, since dividing
// takes some twenty instructions.
struct Place {
    unsigned k, y, x, channel;

    INLINE Place(const Shape &s, unsigned k)
        : k(k), y(k / s.channels / s.size), x(k / s.channels % s.size), channel(k % s.channels)
    {
    }

    INLINE void advance(const Shape &s, const Place &step)
    {
        k += step.k;
        channel += step.channel;
        x += step.x + (channel >= s.channels);
        y += step.y + (x >= s.size);
        channel -= channel >= s.channels ? s.channels : 0;
        x -= x >= s.size ? s.size : 0;
    }
};

// The rows of both tiles that one thread fetches, APART rows apart. Past the last pixel or filter
// it repeats that one, whose results are then not stored.
template <int TILE_FILTERS, int APART> struct Rows {
    static constexpr int WINDOWS = TILE_PIXELS / APART, FILTERS = TILE_FILTERS / APART;
    Window windows[WINDOWS];
    unsigned filters[FILTERS]; // where each starts in the weights

    INLINE Rows(const Shape &s, unsigned first)
    {
#pragma unroll
        for (int i = 0; i < WINDOWS; i++)
            windows[i] = Window(s, min(blockIdx.x * TILE_PIXELS + first + i * APART, s.pixels - 1));
#pragma unroll
        for (int i = 0; i < FILTERS; i++)
            filters[i] = min(blockIdx.y * TILE_FILTERS + first + i * APART, s.filters - 1) *
                         s.size * s.size * s.channels;
    }
};

// Without Tensor Cores. A block makes 128 pixels of 64 filters, and a thread 8 pixels of 4. The
// next tiles travel to registers while these are multiplied.
template <class T> INLINE void implicit(const T *in, const T *weights, T *out, const Shape &s)
{
    constexpr int TILE_FILTERS = 64, STEP = 16, APART = THREADS / STEP, PAD = 4;
    __shared__ alignas(16) float a[STEP][TILE_PIXELS + PAD], b[STEP][TILE_FILTERS + PAD];
    const int minor = threadIdx.x % STEP, major = threadIdx.x / STEP;
    const int depth = s.size * s.size * s.channels;
    const Rows<TILE_FILTERS, APART> rows(s, major);
    const Place step(s, STEP);
    Place place(s, minor);
    float sums[8][4] = {};

    // The first trip only fetches, and the last one fetches zeros.
#pragma unroll 1
    for (int k = -STEP; k < depth; k += STEP) {
        T next_a[8], next_b[4];
#pragma unroll
        for (int i = 0; i < 8; i++) {
            const Window &window = rows.windows[i];
            const bool real = (place.k < depth) & window.inside(s, place.y, place.x);
            next_a[i] = real ? in[window.index(s, place.y, place.x, place.channel)] : T{};
        }
#pragma unroll
        for (int i = 0; i < 4; i++)
            next_b[i] = place.k < depth ? weights[rows.filters[i] + place.k] : T{};
        place.advance(s, step);

#pragma unroll 1
        for (int part = k < 0 ? STEP : 0; part < STEP; part += 4) {
#pragma unroll
            for (int j = 0; j < 4; j++) {
                alignas(16) float x[8], w[4];
                *(float4 *)x = *(float4 *)&a[part + j][major * 8];
                *(float4 *)(x + 4) = *(float4 *)&a[part + j][major * 8 + 4];
                *(float4 *)w = *(float4 *)&b[part + j][minor * 4];
#pragma unroll
                for (int i = 0; i < 32; i++)
                    sums[i / 4][i % 4] += x[i / 4] * w[i % 4];
            }
        }

        // Filters are stored shuffled, so that lanes end up with neighbouring ones to write.
        __syncthreads();
#pragma unroll
        for (int i = 0; i < 8; i++)
            a[minor][major + i * APART] = float(next_a[i]);
        *(float4 *)&b[minor][major * 4] = {float(next_b[0]), float(next_b[1]), float(next_b[2]),
                                           float(next_b[3])};
        __syncthreads();
    }

#pragma unroll
    for (int i = 0; i < 32; i++) {
        const unsigned pixel = blockIdx.x * TILE_PIXELS + major * 8 + i / 4;
        const unsigned filter = blockIdx.y * TILE_FILTERS + minor + i % 4 * APART;
        if (pixel < s.pixels && filter < s.filters)
            out[pixel * s.filters + filter] = T(sums[i / 4][i % 4]);
    }
}

// A warp's 32 rows of sums pass through shared memory, to leave in pieces of 16 bytes.
template <class T, int COLS>
INLINE void write_sums(const float (&sums)[2][COLS / 8][4], char *scratch, T *out, const Shape &s,
                       unsigned first_pixel, unsigned first_filter)
{
    constexpr int CHUNKS = COLS / 8;
    const unsigned lane = threadIdx.x % 32;
#pragma unroll
    for (int eighth = 0; eighth < 4; eighth++) {
#pragma unroll
        for (int chunk = 0; chunk < CHUNKS; chunk++) {
            const float *pair = &sums[eighth / 2][chunk][eighth % 2 * 2];
            *(uint32_t *)(scratch + swizzled(lane / 4, chunk) + eighth * 8 * 128 + lane % 4 * 4) =
                pack<T>(pair[0], pair[1]);
        }
    }
    __syncwarp();
    const unsigned chunk = lane % CHUNKS, filter = first_filter + chunk * 8;
#pragma unroll 1
    for (unsigned row = lane / CHUNKS; row < 32; row += 32 / CHUNKS)
        if (first_pixel + row < s.pixels && filter < s.filters)
            *(uint4 *)(out + (first_pixel + row) * s.filters + filter) =
                *(uint4 *)(scratch + swizzled(row, chunk));
}

// On Tensor Cores, for 16-bit types with channels and filters in multiples of 8. Asynchronous
// copies run STAGES - 1 tiles ahead, and fill the padding with zeros. The warps form a 4 x 2 grid.
template <int TILE_FILTERS, int STAGES, class T>
INLINE void on_tensor_cores(const T *in, const T *weights, T *out, const Shape &s)
{
    constexpr int STEP = 64, APART = THREADS / 8, COLS = TILE_FILTERS / 2;
    constexpr int A_BYTES = TILE_PIXELS * 128, STAGE_BYTES = A_BYTES + TILE_FILTERS * 128;
    extern __shared__ __align__(128) char stages[];
    const uint32_t base = shared_address(stages);
    const unsigned warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    const unsigned warp_row = warp / 2 * 32, warp_col = warp % 2 * COLS;
    const int depth = s.size * s.size * s.channels;
    const Rows<TILE_FILTERS, APART> rows(s, threadIdx.x / 8);
    const Place step(s, STEP);
    Place place(s, threadIdx.x % 8 * 8);
    float sums[2][COLS / 8][4] = {};

    unsigned filling = 0;
#pragma unroll 1
    for (int k = -(STAGES - 1) * STEP; k < depth; k += STEP) {
        copy_wait<STAGES - 2>();
        __syncthreads(); // tile k has come, and everyone has finished with the one before
        const uint32_t to = base + filling + swizzled(threadIdx.x / 8, threadIdx.x % 8);
        const bool more = place.k < depth;
#pragma unroll
        for (int i = 0; i < rows.WINDOWS; i++) {
            const Window &window = rows.windows[i];
            const bool real = more & window.inside(s, place.y, place.x);
            const unsigned index = real ? window.index(s, place.y, place.x, place.channel) : 0;
            copy_async(to + i * APART * 128, in + index, real ? 16 : 0);
        }
#pragma unroll
        for (int i = 0; i < rows.FILTERS; i++)
            copy_async(to + A_BYTES + i * APART * 128,
                       weights + (rows.filters[i] + (more ? place.k : 0)), more ? 16 : 0);
        copy_commit();
        place.advance(s, step);
        filling = filling == (STAGES - 1) * STAGE_BYTES ? 0 : filling + STAGE_BYTES;
        if (k < 0)
            continue;

        const uint32_t a = base + filling + warp_row * 128; // the oldest stage is the next to fill
        const uint32_t b = base + filling + A_BYTES + warp_col * 128;
#pragma unroll
        for (int chunk = 0; chunk < 8; chunk += 2) {
            uint32_t x[2][4], w[4];
#pragma unroll
            for (int i = 0; i < 2; i++)
                load_matrices(x[i], a + swizzled(lane % 16, chunk + lane / 16) + i * 16 * 128);
#pragma unroll
            for (int j = 0; j < COLS / 16; j++) {
                load_matrices(w, b + swizzled(lane / 16 * 8 + lane % 8, chunk + lane / 8 % 2) +
                                     j * 16 * 128);
#pragma unroll
                for (int i = 0; i < 2; i++) {
                    mma<T>(sums[i][2 * j], x[i], w[0], w[1]);
                    mma<T>(sums[i][2 * j + 1], x[i], w[2], w[3]);
                }
            }
        }
    }
    copy_wait<0>();
    __syncthreads();
    write_sums<T, COLS>(sums, stages + warp * 32 * 128, out, s, blockIdx.x * TILE_PIXELS + warp_row,
                        blockIdx.y * TILE_FILTERS + warp_col);
}

#define KERNEL(NAME, T, ...)                                                                       \
    extern "C" __global__ void __launch_bounds__(THREADS, 2) conv2d_##NAME##_##T(                  \
        const T *__restrict__ in, const T *__restrict__ weights, T *__restrict__ out, Shape shape) \
    {                                                                                              \
        __VA_ARGS__(in, weights, out, shape);                                                      \
    }
#define PLAIN(T) KERNEL(direct, T, direct) KERNEL(implicit, T, implicit)
#define MMA(T) KERNEL(mma_64, T, on_tensor_cores<64, 2>) KERNEL(mma_128, T, on_tensor_cores<128, 3>)

using fp32 = float;
PLAIN(fp32)
PLAIN(fp16)
PLAIN(bf16)
MMA(fp16)
MMA(bf16)
