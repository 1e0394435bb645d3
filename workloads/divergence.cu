// A warp runs one instruction at a time. When its lanes take different paths, it runs each path in
// turn with the other lanes switched off. Every thread here does the same work whatever `paths` is.

constexpr int STEPS = 16; // in each trip of a path's loop

// Each PATH is a loop of its own, with its own constant in the code.
template <unsigned PATH> __device__ unsigned follow(unsigned x, unsigned factor, unsigned trips)
{
#pragma unroll 1
    do {
#pragma unroll
        for (int step = 0; step < STEPS; step++)
            x = x * factor + (2 * PATH + 1);
    } while (--trips);
    return x;
}

// A tree of branches that leads to one of COUNT paths, from FIRST on.
template <unsigned FIRST, unsigned COUNT>
__device__ unsigned choose(unsigned path, unsigned x, unsigned factor, unsigned trips)
{
    if constexpr (COUNT == 1)
        return follow<FIRST>(x, factor, trips);
    else if (path < FIRST + COUNT / 2)
        return choose<FIRST, COUNT / 2>(path, x, factor, trips);
    else
        return choose<FIRST + COUNT / 2, COUNT / 2>(path, x, factor, trips);
}

extern "C" __global__ void divergence(unsigned *out, unsigned paths, unsigned factor,
                                      unsigned trips)
{
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % 32;
    out[thread] = choose<0, 32>(lane % paths, thread, factor, trips);
}
