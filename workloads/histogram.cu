// Counts how often each value occurs. Values under 0 count in the first bin, which makes it hot.

// Calls `count` with the bin of each of this thread's values.
template <class Count> __device__ void for_my_bins(const int *values, unsigned total, Count count)
{
#pragma unroll 1
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < total; i += gridDim.x * blockDim.x)
        count(max(values[i], 0));
}

// Every value is an atomic in L2, where those on one address take turns.
extern "C" __global__ void histogram_global(const int *values, unsigned *counts, unsigned total,
                                            unsigned bins)
{
    for_my_bins(values, total, [&](int bin) { atomicAdd(&counts[bin], 1); });
}

// Each block counts in its own shared memory, and sends L2 only one atomic for each bin.
extern "C" __global__ void histogram_shared(const int *values, unsigned *counts, unsigned total,
                                            unsigned bins)
{
    extern __shared__ unsigned mine[];
#pragma unroll 1
    for (unsigned bin = threadIdx.x; bin < bins; bin += blockDim.x)
        mine[bin] = 0;
    __syncthreads();
    for_my_bins(values, total, [&](int bin) { atomicAdd(&mine[bin], 1); });
    __syncthreads();
#pragma unroll 1
    for (unsigned bin = threadIdx.x; bin < bins; bin += blockDim.x)
        atomicAdd(&counts[bin], mine[bin]);
}
