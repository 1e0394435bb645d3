// Two source files in one, for separate compilation: the second is this with SECOND defined.
#include <cassert>
#include <cstdio>

extern __device__ int total;
extern __shared__ int dynamic[];
__device__ int twice(int value);
void launch_in_second();

static __device__ int own = __INCLUDE_LEVEL__ + 1;

template <int step> __device__ __noinline__ void add()
{
    total += step;
}

template <int step> __global__ void add_in_both()
{
    add<step>();
}

#ifdef SECOND
__device__ int total = 100;

__device__ int twice(int value)
{
    printf("second %d %d\n", own++, dynamic[0]);
    assert(value);
    return 2 * value;
}

void launch_in_second()
{
    add_in_both<1000><<<1, 1>>>();
}
#else
__device__ int *to_total = &total;
__device__ int (*to_twice)(int) = twice;

__global__ void call(int value)
{
    dynamic[0] = 7;
    printf("first %d\n", own++);
    *to_total += to_twice(value);
}

int main()
{
    int value = 0;
    call<<<1, 1, 4>>>(4);
    add_in_both<1000><<<1, 1>>>();
    launch_in_second();
    cudaMemcpyFromSymbol(&value, total, sizeof value);
    printf("total %d\n", value);
    call<<<1, 1, 4>>>(0);
}
#endif
