// Kernels that use CUDA's libraries for working together, for tests/test_execution.py.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda/barrier>

#define KERNEL extern "C" __global__ void

namespace cg = cooperative_groups;

KERNEL grid_sums(int *out, int *partial)
{
    cg::grid_group grid = cg::this_grid();
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    int sum = cg::reduce(warp, int(grid.thread_rank()), cg::plus<int>());
    if (warp.thread_rank() == 0)
        partial[grid.thread_rank() / 32] = sum;
    grid.sync();
    out[grid.thread_rank()] = partial[grid.size() / 32 - 1 - grid.thread_rank() / 32];
}

KERNEL __cluster_dims__(4) passes_round(int *out)
{
    __shared__ int mine[64];
    cg::cluster_group cluster = cg::this_cluster();
    mine[threadIdx.x] = 100 * blockIdx.x + threadIdx.x;
    cluster.sync();
    int *next = cluster.map_shared_rank(mine, (cluster.block_rank() + 1) % 4);
    out[blockIdx.x * 64 + threadIdx.x] = next[threadIdx.x];
    cluster.sync();
}

KERNEL reverses(int *out, const int *in)
{
    __shared__ alignas(16) int tile[64];
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    if (threadIdx.x == 0)
        init(&barrier, blockDim.x);
    __syncthreads();
    cuda::memcpy_async(cg::this_thread_block(), tile, in + 64 * blockIdx.x,
                       cuda::aligned_size_t<16>(sizeof tile), barrier);
    barrier.arrive_and_wait();
    out[64 * blockIdx.x + threadIdx.x] = tile[63 - threadIdx.x];
}

KERNEL sums_pairs_of_warps(int *out)
{
    auto pair = cg::tiled_partition<64>(cg::this_thread_block());
    out[threadIdx.x] = cg::reduce(pair, int(threadIdx.x), cg::plus<int>());
}
