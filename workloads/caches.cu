// Microbenchmarks of the caches: latency, L2's bandwidth and L1's banks.
#include "microbenchmarks.cuh"

// One thread follows a chain in which each word holds the address of the next.
extern "C" __global__ void pointer_chase(const long long *chain, long long *out, unsigned hops)
{
    const long long *at = chain;
#pragma unroll 32
    for (unsigned hop = 0; hop < hops; hop++)
        at = (const long long *)__ldca(at);
    *out = at - chain;
}

// The buffer is 32 rows of `pieces` pieces of 16 KiB. Each block reads one piece of every row.
extern "C" __global__ void __launch_bounds__(1024, 2)
    l2_sweep(const double *__restrict__ data, double *out, unsigned pieces)
{
    constexpr unsigned BLOCK = 1024, PIECE = 2 * BLOCK, ROWS = 32;
    const double *mine = data + blockIdx.x % pieces * PIECE + threadIdx.x;
    double sum = 0;
#pragma unroll
    for (unsigned row = 0; row < ROWS; row++, mine += pieces * PIECE)
        sum += mine[0] * mine[BLOCK];
    sum = await(sum);
    if (threadIdx.x == blockIdx.x % BLOCK)
        out[blockIdx.x] = sum;
}

// The compiler does not know that `zero` is 0, so it cannot take the loads out of the loop.
extern "C" __global__ void __launch_bounds__(1024)
    l1_stride(const float *data, float *out, unsigned stride, unsigned iterations, int zero)
{
    const float *mine = data + threadIdx.x % 64 * stride;
    float sum = 0;
#pragma unroll 4
    for (unsigned i = 0; i < iterations; i++, mine += zero) {
#pragma unroll
        for (unsigned k = 0; k < 32; k += 8)
            sum += mine[k] * mine[k + 4];
    }
    out[threadIdx.x] = sum;
}
