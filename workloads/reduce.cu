// Four ways to add up an array. Each block leaves one sum, and the host launches again on those
// until only one is left. The numbers are integers, so every order gives the same answer.

constexpr unsigned BLOCK = 256;

__shared__ unsigned sums[BLOCK];

__device__ inline void fetch(const unsigned *in, unsigned count)
{
    const unsigned i = blockIdx.x * BLOCK + threadIdx.x;
    sums[threadIdx.x] = i < count ? in[i] : 0;
    __syncthreads();
}

// The threads that work are scattered, so every warp adds with most of its lanes off. The remainder
// that picks them costs some twenty instructions more.
extern "C" __global__ void reduce_divergent(const unsigned *in, unsigned *out, unsigned count)
{
    const unsigned t = threadIdx.x;
    fetch(in, count);
    for (unsigned distance = 1; distance < blockDim.x; distance *= 2) {
        if (t % (2 * distance) == 0)
            sums[t] += sums[t + distance];
        __syncthreads();
    }
    if (t == 0)
        out[blockIdx.x] = sums[0];
}

// The threads that work are neighbours, so whole warps skip the inner loop. But their elements are
// far apart, and share banks.
extern "C" __global__ void reduce_strided(const unsigned *in, unsigned *out, unsigned count)
{
    const unsigned t = threadIdx.x;
    fetch(in, count);
    for (unsigned distance = 1; distance < blockDim.x; distance *= 2) {
#pragma unroll 1
        for (unsigned i = 2 * distance * t; i < blockDim.x; i += 2 * distance * blockDim.x)
            sums[i] += sums[i + distance];
        __syncthreads();
    }
    if (t == 0)
        out[blockIdx.x] = sums[0];
}

// Neighbouring threads add neighbouring elements.
extern "C" __global__ void reduce_sequential(const unsigned *in, unsigned *out, unsigned count)
{
    const unsigned t = threadIdx.x;
    fetch(in, count);
    for (unsigned half = blockDim.x / 2; half; half /= 2) {
#pragma unroll 1
        for (unsigned i = t; i < half; i += blockDim.x)
            sums[i] += sums[i + half];
        __syncthreads();
    }
    if (t == 0)
        out[blockIdx.x] = sums[0];
}

__device__ inline unsigned warp_sum(unsigned sum)
{
    for (unsigned half = 16; half; half /= 2)
        sum += __shfl_down_sync(0xffffffff, sum, half);
    return sum;
}

// Each thread first adds 16 elements alone. Lanes then trade registers, and there is one barrier.
extern "C" __global__ void reduce_shuffle(const unsigned *in, unsigned *out, unsigned count)
{
    constexpr unsigned EACH = 16;
    const unsigned t = threadIdx.x, first = blockIdx.x * BLOCK * EACH + t;
    unsigned sum = 0;
    if ((blockIdx.x + 1) * BLOCK * EACH <= count) {
        const unsigned *mine = in + first;
#pragma unroll
        for (unsigned i = 0; i < EACH; i++)
            sum += mine[i * BLOCK];
    } else {
        for (unsigned i = first; i < count; i += BLOCK)
            sum += in[i];
    }
    sum = warp_sum(sum);
    if (t % 32 == 0)
        sums[t / 32] = sum;
    __syncthreads();
    if (t < 32) {
        sum = warp_sum(t < BLOCK / 32 ? sums[t] : 0);
        if (t == 0)
            out[blockIdx.x] = sum;
    }
}
