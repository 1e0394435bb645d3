// Operators that treat each element alone. Memory limits them, so each thread moves 16 bytes at
// once.
#include "operators.cuh"

// Calls `work` on this thread's N elements, or on one at a time where the array ends among them.
template <int N, class Work> __device__ void for_my_elements(uint64_t count, Work work)
{
    const uint64_t first = (uint64_t(blockIdx.x) * blockDim.x + threadIdx.x) * N;
    if (first + N <= count) {
        work(first, Pack<N>{});
        return;
    }
#pragma unroll 1
    for (uint64_t i = first; i < count; i++)
        work(i, Pack<1>{});
}

template <class T> struct Add {
    const T *x, *y;
    T *out;

    template <int N> __device__ void operator()(uint64_t i, Pack<N> sum) const
    {
        const Pack<N> a = load<N>(x + i), b = load<N>(y + i);
#pragma unroll
        for (int k = 0; k < N; k++)
            sum.at[k] = a.at[k] + b.at[k];
        store(out + i, sum);
    }
};

// x times the normal distribution function of x. erfc is Abramowitz and Stegun's formula 7.1.26,
// which is good to 1.5e-7 and, unlike erff, never branches.
__device__ inline float gelu(float x)
{
    const float z = fabsf(x) * 0.70710678f, t = __fdividef(1, 1 + 0.3275911f * z);
    float series = 1.061405429f;
    series = series * t - 1.453152027f;
    series = series * t + 1.421413741f;
    series = series * t - 0.284496736f;
    series = series * t + 0.254829592f;
    const float tail = 0.5f * t * series * __expf(-z * z);
    return x * (x < 0 ? tail : 1 - tail);
}

template <class T> struct Gelu {
    const T *x;
    T *out;

    template <int N> __device__ void operator()(uint64_t i, Pack<N> result) const
    {
        const Pack<N> a = load<N>(x + i);
#pragma unroll
        for (int k = 0; k < N; k++)
            result.at[k] = gelu(a.at[k]);
        store(out + i, result);
    }
};

// The host folds the learning rate and both bias corrections into the last three.
struct AdamSettings {
    float beta1, beta2, epsilon, decay, step_size, variance_scale;
};

// AdamW in mixed precision. The optimizer's state is fp32, and the model gets a copy of type T.
template <class T> struct Adam {
    const T *gradient;
    float *master, *mean, *variance;
    T *weight;
    AdamSettings s;

    template <int N> __device__ void operator()(uint64_t i, Pack<N> w) const
    {
        const Pack<N> g = load<N>(gradient + i);
        Pack<N> m = load<N>(mean + i), v = load<N>(variance + i);
        w = load<N>(master + i);
#pragma unroll
        for (int k = 0; k < N; k++) {
            m.at[k] = s.beta1 * m.at[k] + (1 - s.beta1) * g.at[k];
            v.at[k] = s.beta2 * v.at[k] + (1 - s.beta2) * g.at[k] * g.at[k];
            const float spread = sqrtf(v.at[k] * s.variance_scale) + s.epsilon;
            w.at[k] = w.at[k] * s.decay - s.step_size * __fdividef(m.at[k], spread);
        }
        store(mean + i, m);
        store(variance + i, v);
        store(master + i, w);
        store(weight + i, w);
    }
};

#define KERNELS(T)                                                                              \
    extern "C" __global__ void add_##T(const T *x, const T *y, T *out, uint64_t count)          \
    {                                                                                           \
        for_my_elements<WIDE<T>>(count, Add<T>{x, y, out});                                     \
    }                                                                                           \
    extern "C" __global__ void gelu_##T(const T *x, T *out, uint64_t count)                     \
    {                                                                                           \
        for_my_elements<WIDE<T>>(count, Gelu<T>{x, out});                                       \
    }                                                                                           \
    extern "C" __global__ void adam_##T(const T *gradient, float *master, float *mean,          \
                                        float *variance, T *weight, AdamSettings settings,      \
                                        uint64_t count)                                         \
    {                                                                                           \
        for_my_elements<4>(count, Adam<T>{gradient, master, mean, variance, weight, settings}); \
    }
FOR_EACH_TYPE(KERNELS)
