// Kernels in everyday CUDA, right and wrong, for tests/test_execution.py. Comments in capitals mark
// the lines that the tests expect to be named.
#include <cassert>
#include <cstdio>

#define KERNEL extern "C" __global__ void

__device__ int global_index()
{
    return blockIdx.x * blockDim.x + threadIdx.x;
}

// Lanes loop for different counts, and must be together again for the ballot.
KERNEL collatz(int *steps, unsigned *together)
{
    int i = global_index(), count = 0;
    for (unsigned n = i + 1; n != 1; count++)
        n = n % 2 ? 3 * n + 1 : n / 2;
    steps[i] = count;
    together[i] = __activemask();
}

__device__ __noinline__ int fibonacci(int n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

struct Pair {
    double real;
    short whole;
};

__device__ __noinline__ Pair halve(Pair pair)
{
    return {pair.real / 2, short(pair.whole / 2)};
}

__device__ __noinline__ Pair negate(Pair pair)
{
    return {-pair.real, short(-pair.whole)};
}

__device__ Pair (*changes[])(Pair) = {halve, negate};

KERNEL calls(int *out)
{
    int i = global_index();
    Pair pair = changes[i % 2]({4.0 * i, short(2 * i)});
    out[i] = 1000 * fibonacci(i % 12) + int(pair.real) + pair.whole;
}

__device__ __noinline__ void add_to(int *anywhere, int value)
{
    *anywhere += value;
}

__constant__ int primes[] = {2, 3, 5, 7};

// One instruction reaches global, shared and local memory at once.
KERNEL spaces(int *out)
{
    __shared__ int shared[64];
    int i = global_index(), local[4] = {10, 20, 30, 40};
    shared[threadIdx.x] = 100;
    out[i] = 1000;
    add_to(i % 3 == 0 ? &out[i] : i % 3 == 1 ? &shared[threadIdx.x] : &local[i % 4], primes[i % 4]);
    out[i] += 2 * shared[threadIdx.x] + 3 * local[i % 4];
}

KERNEL allocates(int *out)
{
    int i = global_index();
    for (int round = 0; round < 20; round++) {
        int *block = (int *)malloc(16384);
        block[i] = i;
        out[i] += block[i];
        free(block);
    }
}

KERNEL prints(double real)
{
    if (threadIdx.x < 2)
        printf("%d.%u %5.2f|%-4s|%c %#llx %%\n", -int(blockIdx.x), threadIdx.x, real, "ab",
               'x' + threadIdx.x, 1ULL << 40);
}

// Every thread takes the lock, so lanes of one warp compete for it.
KERNEL locks(int *lock, volatile int *total)
{
    while (atomicCAS(lock, 0, 1) != 0)
        continue;
    *total += global_index();
    __threadfence();
    atomicExch(lock, 0);
}

KERNEL locks_in_loop(volatile int *totals)
{
    __shared__ int lock;
    lock = 0;
    __syncthreads();
    for (bool done = false; !done;) {
        if (atomicCAS(&lock, 0, 1) == 0) {
            totals[blockIdx.x] += threadIdx.x;
            __threadfence_block();
            atomicExch(&lock, 0);
            done = true;
        }
    }
}

// Each block waits for the sum of the one `step` before it, which may be one that starts later.
KERNEL looks_back(volatile int *sums, int step)
{
    unsigned before = blockIdx.x - step;
    int sum = 0;
    while (threadIdx.x == 0 && before < gridDim.x && (sum = sums[before]) == 0) // POLL
        continue;
    if (threadIdx.x == 0)
        sums[blockIdx.x] = sum + 1;
}

// Waits in which no one load is repeated on every trip, and one whose address is loaded afresh.
KERNEL meets(volatile int *flags, int *out)
{
    flags[blockIdx.x] = 1;
    for (int sum = 0; sum < gridDim.x;) {
        sum = 0;
#pragma unroll 1
        for (int block = 0; block < gridDim.x; block++)
            sum += flags[block];
        out[blockIdx.x] = sum;
    }
}

KERNEL locks_through_pointer(int *lock, volatile int *total)
{
    __shared__ int *volatile pointer;
    pointer = lock;
    while (atomicCAS(pointer, 0, 1) != 0)
        continue;
    *total += 1;
    atomicExch(pointer, 0);
}

// This looks like a wait, but is none.
KERNEL searches(volatile int *found, int *trips, int count)
{
    int i = 0;
    for (; i < count && !*found; i++)
        if (blockIdx.x == gridDim.x - 2)
            *found = 1;
    trips[blockIdx.x] = i;
}

// Each lane raises a flag after some work. Block 1 waits for one of them, and does as much.
KERNEL hands_over(int *flags, float *out, int wanted)
{
    float value = threadIdx.x;
    while (blockIdx.x == 1 && !((volatile int *)flags)[wanted])
        continue;
    for (int i = 0; i < 2000; i++)
        value = value * value - 1;
    out[global_index()] = value;
    __threadfence();
    flags[global_index()] = 1;
}

KERNEL counts_in_vain(volatile int *cells)
{
    for (int count = 0; !cells[0]; count++)
        cells[1] = count;
}

KERNEL votes_apart(unsigned *out)
{
    if (threadIdx.x % 2)
        out[threadIdx.x] = __ballot_sync(~0u, threadIdx.x < 8);
    else
        out[threadIdx.x + 32] = ~__ballot_sync(~0u, threadIdx.x < 16);
}

KERNEL shuffles_apart(int *out)
{
    if (threadIdx.x % 2)
        out[threadIdx.x] = 3 * __shfl_xor_sync(~0u, int(threadIdx.x), 1);
    else
        out[threadIdx.x + 32] = __shfl_sync(~0u, -int(threadIdx.x), threadIdx.x + 1);
}

// The order of the sums changes their rounding, and the plain update is a race.
KERNEL races(float *sums, int *counts, int *order)
{
    int i = global_index();
    atomicAdd(&sums[i % 7], 1.0f / (i + 1));
    counts[i * 37 % 101] += i;
    order[atomicAdd(&counts[101], 1)] = i;
}

KERNEL smears(int *cells)
{
    int i = global_index();
    cells[i + blockDim.x] = cells[i] + 1;
}

KERNEL gathers(float *out, const float *in, int stride)
{
    int i = global_index();
    float value = in[i * stride]; // GATHER
    if (i % 4 == 0)
        for (int k = 0; k < stride; k++)
            value = value * value + k; // QUARTER
    out[i] = value;
}

KERNEL leaves_early(int *out, int count)
{
    __shared__ int shared[128];
    if (threadIdx.x >= count)
        return;
    shared[threadIdx.x] = threadIdx.x;
    __syncthreads();
    out[threadIdx.x] = shared[count - 1 - threadIdx.x] + __syncthreads_count(threadIdx.x % 2);
}

// The compiler merges the two stores.
KERNEL stores_and_leaves(int *out, int count)
{
    __shared__ int shared[64];
    if (threadIdx.x >= count) {
        out[threadIdx.x] = -1;
        return;
    }
    shared[threadIdx.x] = threadIdx.x;
    __syncthreads();
    out[threadIdx.x] = shared[count - 1 - threadIdx.x];
}

KERNEL transposes(float *out, const float *in, int rows, int cols, int out_stride)
{
    int row = global_index() / cols, col = global_index() % cols;
    out[col * out_stride + row] = in[row * cols + col];
}

KERNEL writes_at(char *base, long offset)
{
    *(int *)(base + offset + 4 * global_index()) = 1; // WRITE
}

KERNEL overruns_shared(int *out, int offset)
{
    __shared__ int tile[64];
    tile[threadIdx.x + offset] = 1; // SHARED
    __syncthreads();
    out[threadIdx.x] = tile[threadIdx.x];
}

KERNEL overruns_local(int *out, int index)
{
    int local[8] = {};
    local[threadIdx.x % 8] = 1;
    out[0] = local[index]; // LOCAL
}

KERNEL skips_barrier(int *out, int count)
{
    __shared__ int shared[64];
    shared[threadIdx.x] = 1;
    if (threadIdx.x < count)
        __syncthreads(); // BARRIER
    out[threadIdx.x] = shared[63 - threadIdx.x];
}

KERNEL never_ends(volatile int *out, int step)
{
    for (int i = 0; i != 1; i += step) { // LOOP
        out[threadIdx.x] = i;
        __syncthreads();
    }
}

KERNEL asserts(int limit)
{
    assert(global_index() < limit); // ASSERT
}

KERNEL recurses(int *out, int depth)
{
    *out = fibonacci(depth);
}
