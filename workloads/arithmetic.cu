// Microbenchmarks of the arithmetic pipes: the roofline, and latency against throughput.
#include "microbenchmarks.cuh"

struct Pairs {
    float a[2], b[2], v[2];

    template <int COUNT> __device__ void steps()
    {
#pragma unroll
        for (int i = 0; i < 2 * COUNT; i++)
            v[i % 2] = fmaf(v[i % 2], a[i % 2], -b[i % 2]);
    }
};

// Each pair gets `laps` times LAP FMAs, and then REST more. A loop round every few FMAs would take
// issue slots from them, so there is a kernel for each REST, with the FMAs written out.
template <int LAP, int REST>
__device__ void intensity(const float *a, const float *b, float *out, unsigned iterations,
                          unsigned laps)
{
    constexpr unsigned BLOCK = 256;
    const size_t first = size_t(blockIdx.x) * iterations * 2 * BLOCK + threadIdx.x;
    a += first;
    b += first;
    float sum = 0;
#pragma unroll 1
    for (unsigned i = 0; i < iterations; i++, a += 2 * BLOCK, b += 2 * BLOCK) {
        Pairs p = {{a[0], a[BLOCK]}, {b[0], b[BLOCK]}};
        p.v[0] = p.a[0] - p.b[0];
        p.v[1] = p.a[1] - p.b[1];
        p.steps<REST>();
        if (LAP) {
            unsigned left = laps;
#pragma unroll(LAP == 1 ? 16 : 1)
            do
                p.steps<LAP>();
            while (--left);
        }
        sum += p.v[0] + p.v[1];
    }
    out[blockIdx.x * BLOCK + threadIdx.x] = sum;
}

#define INTENSITY(NAME, LAP, REST)                                                             \
    extern "C" __global__ void __launch_bounds__(256, 8)                                       \
        intensity_##NAME(const float *__restrict__ a, const float *__restrict__ b, float *out, \
                         unsigned iterations, unsigned laps)                                   \
    {                                                                                          \
        intensity<LAP, REST>(a, b, out, iterations, laps);                                     \
    }
#define EXACTLY(COUNT) INTENSITY(COUNT, 0, COUNT)
#define LAPS_AND(REST) INTENSITY(laps_##REST, 64, REST)
#define FOR_EACH_REST(STAMP) \
    STAMP(0) STAMP(8) STAMP(16) STAMP(24) STAMP(32) STAMP(40) STAMP(48) STAMP(56)
FOR_EACH_REST(EXACTLY)
FOR_EACH_REST(LAPS_AND)
INTENSITY(any, 1, 0)

// An FMA waits for the one before it in its chain, and for no other. A trip has about 128 of them.
template <int CHAINS, class T>
__device__ void fma_chains(T *out, T factor, T addend, unsigned trips)
{
    T x[CHAINS], sum = 0;
#pragma unroll
    for (int chain = 0; chain < CHAINS; chain++)
        x[chain] = threadIdx.x + chain;
#pragma unroll 1
    for (unsigned trip = 0; trip < trips; trip++) {
#pragma unroll
        for (int i = 0; i < 128 / CHAINS * CHAINS; i++)
            x[i % CHAINS] = x[i % CHAINS] * factor + addend;
    }
#pragma unroll
    for (int chain = 0; chain < CHAINS; chain++)
        sum += x[chain];
    out[threadIdx.x] = sum;
}

#define FMA_CHAINS(CHAINS, T)                                                 \
    extern "C" __global__ void __launch_bounds__(1024)                        \
        fma_chains_##CHAINS##_##T(T *out, T factor, T addend, unsigned trips) \
    {                                                                         \
        fma_chains<CHAINS>(out, factor, addend, trips);                       \
    }
#define FOR_EACH_COUNT(STAMP, T) \
    STAMP(1, T) STAMP(2, T) STAMP(3, T) STAMP(4, T) STAMP(5, T) STAMP(6, T) STAMP(7, T) STAMP(8, T)
FOR_EACH_COUNT(FMA_CHAINS, fp32)
FOR_EACH_COUNT(FMA_CHAINS, fp64)
