// GEMM, rung 5: Hopper's asynchronous Tensor Cores, fed by TMA.
// Target: sm_90a
//
// Operands never enter registers, and warps have different jobs. One thread, the producer, asks
// TMA to fill a ring of stages. Each consumer warpgroup has wgmma multiply 64 rows straight from
// that ring. They meet only at mbarriers. A block stays for many tiles, so the next tile loads
// while this one is stored, and a cluster of two blocks reads each tile of B once for both.
#include "gemm.cuh"
#include "hopper.cuh"

// As in gemm_mma.cu, a stage has 128 bytes of k, in K-major rows or in panels of 64 lines.
constexpr int STEPS = 4, PANEL_BYTES = 64 * 128;
constexpr int PATCH_BYTES = 16 * 128; // in which a warp stages its results

struct Maps {
    const CUtensorMap &a, &b, &c;
};

// A place in the ring. Each stage has a barrier that says it is full, and one that it is empty.
struct Ring {
    uint32_t barriers, stages, stage = 0, parity = 0;

    INLINE uint32_t full() const
    {
        return barriers + 16 * stage;
    }
    INLINE uint32_t empty() const
    {
        return barriers + 16 * stage + 8;
    }
    INLINE void advance()
    {
        stage = stage + 1 == stages ? 0 : stage + 1;
        parity ^= stage == 0;
    }
};

template <class T, Layout L, int Rows, int Cols> struct Block {
    using Sum = SumOf<T>;
    static constexpr int DEPTH = 128 / sizeof(T), STAGE_BYTES = (Rows + Cols) * 128;
    static constexpr int CONSUMER_WARPS = Rows / 16, PATCHES = Cols > 64 && Rows < 192 ? 2 : 1;

    const Gemm<T> g;
    const Maps maps;
    const int cluster;     // 1, or 2 blocks with one tile above the other
    uint8_t *const shared; // the consumers' patches, then the stages, then the barriers

    INLINE uint32_t stage_address(int stage) const
    {
        return shared_address(shared) + CONSUMER_WARPS * PATCHES * PATCH_BYTES +
               stage * STAGE_BYTES;
    }

    // Both kinds of warp go through the block's tiles in this order.
    template <class Visit> INLINE void for_each_tile(Visit visit) const
    {
        const unsigned tiles = divide_up(g.m, cluster * Rows) * divide_up(g.n, Cols);
        const unsigned jobs = tiles * divide_up(g.k, g.k_per_split), shift = cluster - 1;
#pragma unroll 1
        for (unsigned job = blockIdx.x >> shift; job < jobs; job += gridDim.x >> shift) {
            Corner tile = tile_corner(job % tiles, g.m, g.n, cluster * Rows, Cols);
            tile.row += (blockIdx.x & shift) * Rows;
            const int split = job / tiles, k = split * g.k_per_split;
            visit(tile, split, k, min(g.k, k + g.k_per_split));
        }
    }

    INLINE void produce(Ring &ring, Corner tile, int k_begin, int k_end) const
    {
        const int rank = blockIdx.x & (cluster - 1);
        auto load_b = [&](uint32_t to, int x, int y) {
            if (cluster == 1)
                tma_load(to, maps.b, ring.full(), x, y);
            else // each block fetches half, for both
                tma_multicast(to, maps.b, ring.full(), x, y, 0b11);
        };
#pragma unroll 1
        for (int k = k_begin; k < k_end; k += DEPTH, ring.advance()) {
            const uint32_t a = stage_address(ring.stage), b = a + Rows * 128;
            barrier_wait(ring.empty(), ring.parity ^ 1);
            barrier_expect(ring.full(), STAGE_BYTES);
            if constexpr (A_K_MAJOR<L>)
                tma_load(a, maps.a, ring.full(), k, tile.row);
            else
                for (int i = 0; i < Rows / 64; i++)
                    tma_load(a + i * PANEL_BYTES, maps.a, ring.full(), tile.row + 64 * i, k);
            if constexpr (B_K_MAJOR<L>)
                load_b(b + rank * Cols / 2 * 128, k, tile.col + rank * Cols / 2);
            else
                for (int i = 0; i < Cols / 64; i++)
                    load_b(b + i * PANEL_BYTES + rank * 32 * 128, tile.col + 64 * i, k + rank * 32);
        }
    }

    // Starts the products of one stage, for the columns from `col` on.
    template <int Count>
    INLINE void multiply(Sum (&sums)[Count], int stage, int col, bool adds) const
    {
        constexpr int A_STEP = A_K_MAJOR<L> ? 32 : 16 * 128, B_STEP = B_K_MAJOR<L> ? 32 : 16 * 128;
        const uint32_t start = stage_address(stage);
        const uint64_t a = wgmma_descriptor(start + threadIdx.x / 128 * PANEL_BYTES, PANEL_BYTES);
        const uint64_t b = wgmma_descriptor(start + (Rows + col) * 128, PANEL_BYTES);
        wgmma_fence();
#pragma unroll
        for (int step = 0; step < STEPS; step++)
            wgmma<T, !B_K_MAJOR<L>, !A_K_MAJOR<L>>(sums, a + step * A_STEP / 16,
                                                   b + step * B_STEP / 16, adds || step > 0);
        wgmma_commit();
    }

    // Tells each producer that writes to a stage that this warp has finished with it.
    INLINE void release(uint32_t empty) const
    {
        if (threadIdx.x % 32 < cluster)
            barrier_arrive_at(empty, threadIdx.x % 32);
    }

    // One stage's products are always queued behind the last's, so the Tensor Cores never rest.
    INLINE void consume(Ring &ring, Sum (&sums)[Cols / 2], int k_begin, int k_end) const
    {
        uint32_t last = 0;
#pragma unroll 1
        for (int k = k_begin; k < k_end; k += DEPTH, ring.advance()) {
            barrier_wait(ring.full(), ring.parity);
            multiply(sums, ring.stage, 0, k > k_begin);
            wgmma_wait<1>();
            if (k > k_begin)
                release(last);
            last = ring.empty();
        }
        wgmma_wait<0>();
        pin(sums);
        release(last);
    }

    // fp8 products are summed with only 13 bits. So each stage starts from 0, and the FP32 lanes
    // add it to the total while the other warpgroup has the Tensor Cores.
    INLINE void consume_fp8(Ring &ring, Sum (&sums)[Cols / 2], int k_begin, int k_end) const
    {
        constexpr int WIDTH = Cols < 128 ? Cols : 128;
        for (Sum &sum : sums)
            sum = 0;
#pragma unroll 1
        for (int k = k_begin; k < k_end; k += DEPTH, ring.advance()) {
            barrier_wait(ring.full(), ring.parity);
#pragma unroll
            for (int col = 0; col < Cols; col += WIDTH) {
                Sum part[WIDTH / 2];
                multiply(part, ring.stage, col, false);
                wgmma_wait<0>();
                pin(part);
                if (col + WIDTH == Cols)
                    release(ring.empty());
#pragma unroll
                for (int i = 0; i < WIDTH / 2; i++)
                    sums[col / 2 + i] += part[i];
                pin(sums);
            }
        }
    }

    // The usual case: round to 16 bits, and leave TMA to store 16 x 64 patches in the background.
    INLINE void store_by_tma(const Sum (&sums)[Cols / 2], Corner tile) const
    {
        const uint32_t warp = threadIdx.x / 32, lane = threadIdx.x % 32;
        auto pair = [&](int i) {
            return pack<OutputOf<T>>(g.alpha * sums[i], g.alpha * sums[i + 1]);
        };
#pragma unroll
        for (int col = 0; col < Cols; col += 64) {
            const uint32_t patch =
                shared_address(shared) + (warp * PATCHES + col / 64 % PATCHES) * PATCH_BYTES;
            if (col == 0)
                tma_store_wait<0>();
            else
                tma_store_wait<PATCHES - 1>();
            __syncwarp();
#pragma unroll
            for (int j = 0; j < 4; j++) {
                const int i = col / 2 + 8 * j;
                store_matrices(patch + swizzled(lane % 16, 2 * j + lane / 16), pair(i), pair(i + 2),
                               pair(i + 4), pair(i + 6));
            }
            async_fence();
            __syncwarp();
            if (lane == 0)
                tma_store(maps.c, patch, tile.col + col, tile.row + 16 * warp);
            tma_store_commit();
        }
    }

    // Any other case: gather 16 x 32 patches of sums into rows, and store those.
    INLINE void store_by_threads(const Sum (&sums)[Cols / 2], Corner tile, int split) const
    {
        using Pair = std::conditional_t<is<Sum, int>, int2, float2>;
        const uint32_t warp = threadIdx.x / 32, lane = threadIdx.x % 32;
        uint8_t *patch = shared + warp * PATCHES * PATCH_BYTES;
        const int top = tile.row + 16 * warp;
#pragma unroll 1
        for (int col = 0; col < Cols && top < g.m; col += 32) {
#pragma unroll
            for (int i = 0; i < Cols / 2; i += 2) // registers cannot be indexed, so test each
                if (i / 16 * 32 == col)
                    *(Pair *)(patch + swizzled(lane / 4, i / 4 % 4 * 2 + lane / 2 % 2) +
                              lane % 2 * 8 + i / 2 % 2 * 8 * 128) = {sums[i], sums[i + 1]};
            __syncwarp();
            store_rows<4, 4>(g, split, top + lane / 8, tile.col + col + lane % 8 * 4, [&](int i) {
                return *(Four<Sum> *)(patch + swizzled(lane / 8 + 4 * i, lane % 8));
            });
            __syncwarp();
        }
    }

    INLINE void finish(const Sum (&sums)[Cols / 2], Corner tile, int split) const
    {
        if constexpr (sizeof(OutputOf<T>) == 2) {
            if (g.beta == 0 && !g.partials)
                return store_by_tma(sums, tile);
        }
        store_by_threads(sums, tile, split);
    }

    INLINE void run(uint32_t stages) const
    {
        Ring ring = {stage_address(stages), stages};
        if (threadIdx.x < stages) {
            const Ring own = {ring.barriers, stages, threadIdx.x};
            barrier_init(own.full(), 1);
            barrier_init(own.empty(), CONSUMER_WARPS * cluster);
            barrier_init_fence();
        }
        if (cluster == 1)
            __syncthreads();
        else
            cluster_sync();

        // Wide tiles need more registers than an even share, and the producer has them to spare.
        constexpr bool REBALANCE = Rows * Cols >= 128 * 256;
        if (threadIdx.x >= 32 * CONSUMER_WARPS) {
            if constexpr (REBALANCE)
                registers_shrink<Rows == 128 ? 40 : 32>();
            if (threadIdx.x > 32 * CONSUMER_WARPS)
                return;
            for_each_tile([&](Corner tile, int, int k_begin, int k_end) {
                produce(ring, tile, k_begin, k_end);
            });
            // The barriers must outlive the other block's last arrivals.
#pragma unroll 1
            for (int i = 0; cluster > 1 && i < stages; i++, ring.advance())
                barrier_wait(ring.empty(), ring.parity ^ 1);
        } else {
            if constexpr (REBALANCE)
                registers_grow<Rows == 128 ? 232 : 160>();
            for_each_tile([&](Corner tile, int split, int k_begin, int k_end) {
                Sum sums[Cols / 2];
                if constexpr (is<T, fp8>)
                    consume_fp8(ring, sums, k_begin, k_end);
                else
                    consume(ring, sums, k_begin, k_end);
                finish(sums, tile, split);
            });
            tma_store_wait<0>();
        }
    }
};

#define MAP const __grid_constant__ CUtensorMap
#define KERNEL(T, layout, rows, cols)                                                              \
    extern "C" __global__ void __launch_bounds__(2 * rows + 128, 1)                                \
        gemm_wgmma_##T##_##layout##_##rows##x##cols(GEMM_PARAMETERS(T), int stages, int cluster,   \
                                                    MAP a_map, MAP b_map, MAP c_map)               \
    {                                                                                              \
        extern __shared__ __align__(1024) uint8_t shared[];                                        \
        Block<T, layout, rows, cols>{GEMM(T), {a_map, b_map, c_map}, cluster, shared}.run(stages); \
    }
#define MAIN_TILES(T, layout)   \
    KERNEL(T, layout, 128, 256) \
    KERNEL(T, layout, 64, 64)
#define EVERY_TYPE(T)       \
    MAIN_TILES(T, nt)       \
    KERNEL(T, nt, 128, 128) \
    KERNEL(T, nt, 64, 128)
#define SIXTEEN_BITS(T)     \
    EVERY_TYPE(T)           \
    KERNEL(T, nt, 192, 192) \
    KERNEL(T, nt, 128, 192) \
    MAIN_TILES(T, nn)       \
    MAIN_TILES(T, tn)

SIXTEEN_BITS(fp16)
SIXTEEN_BITS(bf16)
EVERY_TYPE(tf32)
EVERY_TYPE(fp8)
EVERY_TYPE(int8)
