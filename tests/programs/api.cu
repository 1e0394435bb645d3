// CUDA's runtime API, a case at a time: api CASE... Each case checks itself, and the status is 1 if
// a check failed. It is an ordinary program, so a real GPU can judge what it expects.
#include <cassert>
#include <cooperative_groups.h>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <cuda.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

namespace cg = cooperative_groups;

static int failures;

static void check(bool ok, int line, const char *what, const char *got = "")
{
    if (!ok)
        printf("line %d: %s %s\n", line, what, got);
    failures += !ok;
}

static void gives(cudaError_t got, cudaError_t wanted, int line, const char *what)
{
    check(got == wanted, line, what, cudaGetErrorName(got));
}

#define CHECK(condition) check(condition, __LINE__, #condition)
#define GIVES(call, error) gives(call, error, __LINE__, #call)
#define OK(call) gives(call, cudaSuccess, __LINE__, #call)

enum { N = 256, BYTES = N * sizeof(int) };

__constant__ int factors[4] = {1, 2, 3, 4};
__device__ int counter = 7;
__managed__ int shared_counter = 5;

__global__ void add(int *data, int amount)
{
    data[blockIdx.x * blockDim.x + threadIdx.x] += amount;
}

struct Mixed {
    char small;
    double large;
};

__global__ void sum_arguments(char a, Mixed b, short c, int *out)
{
    *out = a + b.small + int(b.large) + c;
}

__global__ void use_symbols()
{
    counter += factors[2];
    shared_counter *= 2;
}

__global__ void __launch_bounds__(128) reverse(int *data)
{
    extern __shared__ int tile[];
    tile[threadIdx.x] = data[threadIdx.x];
    __syncthreads();
    data[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}

__global__ void spin(int *out, int trips)
{
    float x = trips;
    for (int i = 0; i < trips; i++)
        x = x * 0.5f + 1;
    *out = x;
}

__global__ void swap_in_cluster(int *out)
{
    __shared__ int mine;
    const cg::cluster_group cluster = cg::this_cluster();
    mine = blockIdx.x;
    cluster.sync();
    out[blockIdx.x] = *cluster.map_shared_rank(&mine, cluster.block_rank() ^ 1);
    cluster.sync();
}

__global__ void swap_in_grid(int *data)
{
    data[blockIdx.x] = 10 + blockIdx.x;
    cg::this_grid().sync();
    data[2 + blockIdx.x] = data[1 - blockIdx.x];
}

__global__ void store_tile(const __grid_constant__ CUtensorMap map)
{
    __shared__ alignas(128) int tile[2][4];
    for (int i = 0; i < 8; i++)
        tile[i / 4][i % 4] = 1 + i;
    asm volatile("fence.proxy.async;\n"
                 "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%2, %3}], [%1];\n"
                 "cp.async.bulk.commit_group;\n"
                 "cp.async.bulk.wait_group 0;" ::"l"(&map),
                 "r"(unsigned(__cvta_generic_to_shared(tile))), "r"(4), "r"(3)
                 : "memory");
}

__global__ void greet(int number)
{
    printf("kernel %d\n", number);
}

__global__ void insist(int value)
{
    assert(value > 0);
}

__global__ void hoard(void **out)
{
    *out = malloc(20 << 20);
}

__global__ void read_clock(int *out)
{
    *out = clock();
}

__global__ void race(int *out)
{
    __shared__ volatile int cells[64];
    cells[threadIdx.x] = threadIdx.x;
    out[threadIdx.x] = cells[63 - threadIdx.x];
}

static int *counting()
{
    int host[N], *device;
    for (int i = 0; i < N; i++)
        host[i] = i;
    OK(cudaMalloc(&device, BYTES));
    OK(cudaMemcpy(device, host, BYTES, cudaMemcpyHostToDevice));
    return device;
}

static int at(const int *device, int index)
{
    int value = -1;
    OK(cudaMemcpy(&value, device + index, sizeof value, cudaMemcpyDefault));
    return value;
}

static void copies()
{
    int *a = counting(), *b = counting(), host[4][4] = {};
    add<<<2, N / 2>>>(a, 1000);
    OK(cudaMemcpy(b, a + 1, 8, cudaMemcpyDeviceToDevice));
    OK(cudaMemset(b + 1, 1, 2));
    CHECK(at(a, N - 1) == 1000 + N - 1 && at(b, 0) == 1001 && at(b, 1) == 0x101 && at(b, 2) == 2);
    sum_arguments<<<1, 1>>>(1, {20, 300}, 4000, b);
    CHECK(at(b, 0) == 4321);
    OK(cudaMemcpy2D(host, 16, a, 64, 8, 3, cudaMemcpyDeviceToHost));
    CHECK(host[2][1] == 1033 && host[2][2] == 0 && host[3][0] == 0);

    cudaMemcpy3DParms box = {};
    OK(cudaMalloc3D(&box.dstPtr, {16, 4, 4}));
    OK(cudaMemset3D(box.dstPtr, 0xff, {16, 4, 4}));
    box.srcPtr = {host, 16, 16, 2};
    box.dstPos = {4, 1, 2};
    box.extent = {8, 2, 2};
    box.kind = cudaMemcpyHostToDevice;
    OK(cudaMemcpy3D(&box));
    const int row = (3 * 4 + 1) * box.dstPtr.pitch / 4, *cube = (int *)box.dstPtr.ptr;
    CHECK(at(cube, row) == -1 && at(cube, row + 2) == 1033 && at(cube, row + 3) == -1);
    OK(cudaFree(a));
}

static void host_memory()
{
    alignas(4096) static int plain[N] = {3};
    int *pinned, *managed, *alias;
    OK(cudaMallocHost(&pinned, BYTES));
    OK(cudaMallocManaged(&managed, BYTES));
    OK(cudaHostRegister(plain, BYTES, cudaHostRegisterMapped));
    OK(cudaHostGetDevicePointer(&alias, plain, 0));
    pinned[0] = 1, managed[0] = 2;
    for (int *data : {pinned, managed, alias})
        add<<<1, N>>>(data, 10);
    OK(cudaDeviceSynchronize());
    CHECK(pinned[0] == 11 && managed[0] == 12 && plain[0] == 13 && plain[N - 1] == 10);
    const auto type = [](void *pointer) {
        cudaPointerAttributes attributes;
        OK(cudaPointerGetAttributes(&attributes, pointer));
        return attributes.type;
    };
    CHECK(type(pinned + 1) == cudaMemoryTypeHost && type(managed) == cudaMemoryTypeManaged);
    CHECK(type(counting()) == cudaMemoryTypeDevice && type(&alias) == cudaMemoryTypeUnregistered);
    OK(cudaHostUnregister(plain));
    OK(cudaFreeHost(pinned));
    OK(cudaFree(managed));
}

static void symbols()
{
    int value = 30, *address;
    CHECK(shared_counter == 5);
    shared_counter++;
    OK(cudaMemcpyToSymbol(factors, &value, 4, 8));
    use_symbols<<<1, 1>>>();
    OK(cudaMemcpyFromSymbol(&value, counter, 4));
    OK(cudaGetSymbolAddress((void **)&address, factors));
    CHECK(value == 37 && shared_counter == 12 && at(address, 3) == 4);
}

#define REFUSES(call, error) (GIVES(call, error), GIVES(cudaGetLastError(), error))

static void errors()
{
    int *data = counting(), host[2 * N] = {};
    void *huge;
    REFUSES(cudaMalloc(&huge, 1ull << 50), cudaErrorMemoryAllocation);
    REFUSES(cudaFree(host), cudaErrorInvalidValue);
    REFUSES(cudaSetDevice(99), cudaErrorInvalidDevice);
    REFUSES(cudaMemcpy(data, host, 2 * BYTES, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
    REFUSES(cudaMemcpy(host, data, 4, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
    REFUSES(cudaMemcpy(host, data, 4, cudaMemcpyKind(7)), cudaErrorInvalidMemcpyDirection);
    REFUSES(cudaMemcpy2D(host, 4, data, 8, 8, 2, cudaMemcpyDefault), cudaErrorInvalidPitchValue);
    REFUSES(cudaMemcpyToSymbol(host, host, 4), cudaErrorInvalidSymbol);
    REFUSES(cudaMemcpyToSymbol(counter, host, 8), cudaErrorInvalidValue);
    REFUSES(cudaHostUnregister(host), cudaErrorHostMemoryNotRegistered);
    add<<<1, 2048>>>(data, 1);
    GIVES(cudaPeekAtLastError(), cudaErrorInvalidConfiguration);
    std::thread([] { OK(cudaGetLastError()); }).join();
    GIVES(cudaGetLastError(), cudaErrorInvalidConfiguration);
    reverse<<<1, 32, 64 << 10>>>(data);
    GIVES(cudaGetLastError(), cudaErrorInvalidValue);
    reverse<<<1, 256, BYTES>>>(data);
    GIVES(cudaGetLastError(), cudaErrorInvalidValue);
    CHECK(at(data, 0) == 0 &&
          !strcmp(cudaGetErrorString(cudaErrorInvalidValue), "invalid argument"));
}

static void attributes()
{
    int *data = counting(), blocks = 0, grid = 0, block = 0;
    cudaFuncAttributes of;
    cudaDeviceProp device;
    OK(cudaGetDeviceProperties(&device, 0));
    OK(cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, 100 << 10));
    OK(cudaFuncGetAttributes(&of, reverse));
    CHECK(of.maxThreadsPerBlock == 128 && of.maxDynamicSharedSizeBytes == 100 << 10 && of.numRegs);
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, reverse, 128, 100 << 10));
    OK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, add));
    CHECK(blocks == 2 && block == 1024 && grid == 2 * device.multiProcessorCount);
    reverse<<<1, 128, 100 << 10>>>(data);
    CHECK(at(data, 0) == 127);
}

static void launches()
{
    int *data = counting();
    cudaLaunchAttribute pairs = {cudaLaunchAttributeClusterDimension};
    pairs.val.clusterDim = {2, 1, 1};
    cudaLaunchConfig_t config = {4, 1, 0, 0, &pairs, 1};
    OK(cudaLaunchKernelEx(&config, swap_in_cluster, data));
    CHECK(at(data, 0) == 1 && at(data, 3) == 2);
    config.gridDim = 3;
    REFUSES(cudaLaunchKernelEx(&config, swap_in_cluster, data), cudaErrorInvalidClusterSize);
    void *arguments[] = {&data};
    OK(cudaLaunchCooperativeKernel((void *)swap_in_grid, 2, 1, arguments));
    CHECK(at(data, 2) == 11 && at(data, 3) == 10);
    REFUSES(cudaLaunchCooperativeKernel((void *)swap_in_grid, 1 << 20, 1, arguments),
            cudaErrorCooperativeLaunchTooLarge);
}

static void tensor_map()
{
    int *data = counting();
    decltype(&cuTensorMapEncodeTiled) found = nullptr;
    OK(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void **)&found, 12000, 0));
    const cuuint64_t sizes[] = {16, 16}, strides[] = {64}, odd[] = {68};
    const cuuint32_t box[] = {4, 2}, steps[] = {1, 1};
    CUtensorMap map;
    CHECK(cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, data, sizes, odd, box,
                                 steps, {}, {}, {}, {}) == CUDA_ERROR_INVALID_VALUE);
    CHECK(found(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, data, sizes, strides, box, steps, {}, {},
                {}, {}) == CUDA_SUCCESS);
    store_tile<<<1, 1>>>(map);
    CHECK(at(data, 3 * 16 + 4) == 1 && at(data, 4 * 16 + 7) == 8 && at(data, 4 * 16 + 8) == 72);
}

static void threads()
{
    std::thread workers[4];
    int sums[4] = {};
    for (int t = 0; t < 4; t++)
        workers[t] = std::thread([t, &sums] {
            int *data = counting();
            for (int i = 0; i < 10; i++) {
                add<<<1, 32, 0, cudaStreamPerThread>>>(data, t);
                OK(cudaLaunchHostFunc(
                    cudaStreamPerThread, [](void *sum) { ++*(int *)sum; }, &sums[t]));
            }
            OK(cudaStreamSynchronize(cudaStreamPerThread));
            CHECK(at(data, 1) == 1 + 10 * t && sums[t] == 10);
        });
    for (std::thread &worker : workers)
        worker.join();
}

// The microseconds for a long kernel in each of two streams.
static float time_pair(cudaStream_t first, cudaStream_t second)
{
    int *data = counting();
    cudaEvent_t start, other, stop;
    for (cudaEvent_t *event : {&start, &other, &stop})
        OK(cudaEventCreate(event));
    OK(cudaDeviceSynchronize());
    OK(cudaEventRecord(start, first));
    spin<<<1, 1, 0, first>>>(data, 20000);
    spin<<<1, 1, 0, second>>>(data + 1, 20000);
    OK(cudaEventRecord(other, second));
    OK(cudaStreamWaitEvent(first, other));
    OK(cudaEventRecord(stop, first));
    OK(cudaEventSynchronize(stop));
    float ms = 0;
    OK(cudaEventElapsedTime(&ms, start, stop));
    return ms * 1e3;
}

static void streams()
{
    cudaStream_t a, b, apart;
    OK(cudaStreamCreate(&a));
    OK(cudaStreamCreate(&b));
    OK(cudaStreamCreateWithFlags(&apart, cudaStreamNonBlocking));
    printf("same %.1f\ntwo %.1f\n", time_pair(a, a), time_pair(a, b));
    printf("after_default %.1f\nbefore_default %.1f\n", time_pair(0, a), time_pair(a, 0));
    printf("non_blocking %.1f\n", time_pair(0, apart));
}

static void peers()
{
    int *first = counting(), can = 0;
    OK(cudaSetDevice(1));
    int *second = counting();
    add<<<1, N>>>(second, 5);
    OK(cudaDeviceCanAccessPeer(&can, 1, 0));
    OK(cudaDeviceEnablePeerAccess(0, 0));
    REFUSES(cudaDeviceEnablePeerAccess(0, 0), cudaErrorPeerAccessAlreadyEnabled);
    OK(cudaMemcpyPeer(first, 0, second, 1, BYTES));
    add<<<1, N>>>(first, 100);
    CHECK(can && at(first, 1) == 106 && at(second, 1) == 6);
}

static void reset()
{
    int *data = counting(), value = 1;
    OK(cudaMemcpyToSymbol(counter, &value, 4));
    OK(cudaDeviceReset());
    REFUSES(cudaFree(data), cudaErrorInvalidValue);
    OK(cudaMemcpyFromSymbol(&value, counter, 4));
    CHECK(value == 7);
}

static void properties()
{
    struct {
        cudaDeviceProp device;
        int guard = 42;
    } got;
    memset(&got.device, 0xff, sizeof got.device);
    const cudaDeviceProp &p = got.device;
    int clock = 0;
    OK(cudaGetDeviceProperties(&got.device, 0));
    OK(cudaDeviceGetAttribute(&clock, cudaDevAttrClockRate, 0));
    CHECK(got.guard == 42 && (&got.guard)[-1] == 0);
    printf("%s; %d.%d; %d SMs at %d kHz; %zu GiB; L2 %d MiB; shared %zu KiB; clusters %d\n", p.name,
           p.major, p.minor, p.multiProcessorCount, clock, p.totalGlobalMem >> 30,
           p.l2CacheSize >> 20, p.sharedMemPerBlockOptin >> 10, p.clusterLaunch);
}

static void print()
{
    puts("before");
    greet<<<1, 1>>>(1);
    greet<<<1, 1>>>(2);
    puts("launched");
    OK(cudaDeviceSynchronize());
    puts("after");
}

static void sticks(cudaError_t error)
{
    void *more;
    REFUSES(cudaDeviceSynchronize(), error);
    GIVES(cudaMalloc(&more, 4), error);
    puts(cudaGetErrorString(error));
}

static void lacking()
{
    cudaGraph_t graph;
    for (int i = 0; i < 2; i++)
        REFUSES(cudaGraphCreate(&graph, 0), cudaErrorNotSupported);
}

// A process's reset is its own. The child has one since it was made before CUDA was first used.
static void reset_elsewhere()
{
    int go[2], value = 1;
    CHECK(pipe(go) == 0);
    if (fork() == 0)
        exit(read(go[0], &value, 1) != 1 || cudaDeviceReset());
    int *data = counting();
    OK(cudaMemcpyToSymbol(counter, &value, 4));
    CHECK(write(go[1], "", 1) == 1);
    wait(nullptr);
    OK(cudaMemcpyFromSymbol(&value, counter, 4));
    CHECK(value == 1 && at(data, 5) == 5);
}

static void heap()
{
    for (int i = 0; i < 2; i++) {
        if (i)
            OK(cudaDeviceReset());
        OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 32 << 20));
        int *data = counting();
        hoard<<<1, 1>>>((void **)data);
        CHECK(at(data, 1) > 1);
    }
}

static void forks()
{
    if (fork() == 0)
        copies(), exit(failures);
    int status = 1;
    wait(&status);
    CHECK(status == 0);
}

static const struct {
    const char *name;
    void (*run)();
} cases[] = {
#define CASE(name)  \
    {               \
#name, name \
    }
    CASE(copies),
    CASE(host_memory),
    CASE(symbols),
    CASE(errors),
    CASE(attributes),
    CASE(launches),
    CASE(tensor_map),
    CASE(threads),
    CASE(streams),
    CASE(peers),
    CASE(reset),
    CASE(properties),
    CASE(print),
    CASE(lacking),
    CASE(forks),
    CASE(reset_elsewhere),
    CASE(heap),
    {"host_pointer", [] { add<<<1, 1>>>(&failures, 1), sticks(cudaErrorIllegalAddress); }},
    {"freed",
     [] {
         int *data = counting();
         OK(cudaFree(data));
         add<<<1, 1>>>(data, 1), sticks(cudaErrorIllegalAddress);
     }},
    {"clock", [] { read_clock<<<1, 1>>>(counting()); }},
    {"uncooperative", [] { swap_in_grid<<<2, 1>>>(counting()); }},
    {"stray", [] { add<<<1, 1>>>(nullptr, 1), sticks(cudaErrorIllegalAddress); }},
    {"misaligned",
     [] { add<<<1, 1>>>((int *)((char *)counting() + 1), 1), sticks(cudaErrorMisalignedAddress); }},
    {"assert", [] { insist<<<1, 1>>>(0), sticks(cudaErrorAssert); }},
    {"race", [] { race<<<1, 64>>>(counting()); }},
    {"long", [] { puts("ready"), fflush(stdout), spin<<<1, 1>>>(counting(), 2000000000); }},
    {"touch", [] { *(volatile int *)counting() = 1; }},
    {"echo", [] { putchar(getchar()), exit(42); }},
};

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        bool found = false;
        for (const auto &each : cases)
            if (!strcmp(each.name, argv[i]))
                each.run(), found = true;
        check(found, __LINE__, "there is no case", argv[i]);
    }
    return failures != 0;
}
