// Pooling. Each thread makes N neighbouring channels of one output pixel.
#include "operators.cuh"
#include "window.cuh"

// As in PyTorch, the padding never wins a maximum, and counts as 0 in an average.
template <bool MAX, int N, class T> __device__ void pool(const T *in, T *out, const Shape &s)
{
    const unsigned first = (blockIdx.x * blockDim.x + threadIdx.x) * N;
    const unsigned pixel = first / s.channels, channel = first % s.channels;
    if (pixel >= s.pixels)
        return;
    const Window window(s, pixel);
    const float share = __fdividef(1, s.size * s.size);
    Pack<N> result;
#pragma unroll
    for (int k = 0; k < N; k++)
        result.at[k] = MAX ? -INFINITY : 0;

    const int bottom = min(s.size, s.height - window.top),
              right = min(s.size, s.width - window.left);
#pragma unroll 1
    for (int y = max(0, -window.top); y < bottom; y++) {
        // Three loads are in flight at once. Those past the window repeat its last column.
#pragma unroll 1
        for (int x = max(0, -window.left); x < right; x += 3) {
#pragma unroll
            for (int i = 0; i < 3; i++) {
                const Pack<N> seen =
                    load<N>(in + window.index(s, y, min(x + i, right - 1), channel));
                const float weight = x + i < right ? share : 0;
#pragma unroll
                for (int k = 0; k < N; k++)
                    result.at[k] =
                        MAX ? fmaxf(result.at[k], seen.at[k]) : result.at[k] + weight * seen.at[k];
            }
        }
    }
    store(out + first, result);
}

// The `odd` kernels are for pixels that do not start at multiples of 16 bytes.
#define KERNEL(NAME, MAX, N, T)                                                                 \
    extern "C" __global__ void NAME(const T *__restrict__ in, T *__restrict__ out, Shape shape) \
    {                                                                                           \
        pool<MAX, N>(in, out, shape);                                                           \
    }
#define KERNELS(T)                                \
    KERNEL(pool2d_max_##T, true, WIDE<T>, T)      \
    KERNEL(pool2d_max_odd_##T, true, 1, T)        \
    KERNEL(pool2d_average_##T, false, WIDE<T>, T) \
    KERNEL(pool2d_average_odd_##T, false, 1, T)
FOR_EACH_TYPE(KERNELS)
