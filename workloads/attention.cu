// Attention with no Tensor Cores, for any type and either phase, and two helpers for the others.
#include "attention.cuh"

constexpr int ROWS = 16, KEYS = 32, WIDTH = 64, PITCH = WIDTH + 4, MAX_DIM = 256;

// Fills the tile with WIDTH columns of some keys of K or V.
template <bool Paged>
INLINE void load_tile(float (&tile)[KEYS][PITCH], const Problem &p, const void *array, int sequence,
                      int kv_head, int key, int end, int first_column)
{
    const int column = threadIdx.x % 16 * 4;
    __syncthreads();
#pragma unroll 1
    for (int row = threadIdx.x / 16; row < KEYS; row += THREADS / 16) {
        float4 four = {0, 0, 0, 0};
        if (key + row < end && first_column + column < p.head_dim) {
            const size_t head = token_of<Paged>(p, sequence, key + row) * p.kv_heads + kv_head;
            four = load_four(array, head * p.head_dim + first_column + column, p.kv_type);
        }
        *(float4 *)&tile[row][column] = four;
    }
    __syncthreads();
}

// A block takes 16 of the queries that share a KV head, and each warp four of those. For Q K^T
// each lane has a key. For the product with V, each half of the warp has two of the rows, and each
// lane four columns in every 64. The grid is (tile of queries and KV head and sequence, split).
template <bool Paged> INLINE void attend(const Problem &p)
{
    __shared__ __align__(16) float q[ROWS][MAX_DIM], tile[KEYS][PITCH], weights[KEYS][ROWS + 4];
    const int lane = threadIdx.x % 32, warp_row = threadIdx.x / 32 * 4;
    const unsigned group = p.heads / p.kv_heads, rows = p.queries * group;
    const unsigned tiles = (rows + ROWS - 1) / ROWS, first_row = blockIdx.x % tiles * ROWS;
    const int kv_head = blockIdx.x / tiles % p.kv_heads, sequence = blockIdx.x / tiles / p.kv_heads;
    const auto position = [&](int row) {
        return p.seq - p.queries + int((first_row + row) / group);
    };
    const auto row_of_q = [&](int row) {
        const size_t query = (size_t)sequence * p.queries + (first_row + row) / group;
        return query * p.heads + kv_head * group + (first_row + row) % group;
    };
    const int start = first_key(p, position(0)) + blockIdx.y * p.split_keys;
    const int end = min(start + p.split_keys, last_key(p, position(ROWS - 1)) + 1);
    const bool has_rows = first_row + warp_row < rows, is_upper = lane >= 16;

    const int q_row = threadIdx.x / 8;
#pragma unroll 1
    for (int column = threadIdx.x % 8 * 4; column < p.head_dim; column += 32)
        *(float4 *)&q[q_row][column] =
            first_row + q_row < rows ? load_four(p.q, row_of_q(q_row) * p.head_dim + column, p.type)
                                     : float4{0, 0, 0, 0};
    int first[4], last[4];
    float top[4], sum[4], out[2][MAX_DIM / WIDTH][4] = {};
    for (int r = 0; r < 4; r++) {
        first[r] = first_key(p, position(warp_row + r));
        last[r] = min(last_key(p, position(warp_row + r)), end - 1);
        top[r] = NO_SCORE;
        sum[r] = 0;
    }

#pragma unroll 1
    for (int key = start; key < end; key += KEYS) {
        float scores[4] = {}, shrink[4];
#pragma unroll 1
        for (int column = 0; column < p.head_dim; column += WIDTH) {
            load_tile<Paged>(tile, p, p.k, sequence, kv_head, key, end, column);
#pragma unroll 1
            for (int c = 0; has_rows && c < min(WIDTH, p.head_dim - column); c += 8)
                for (int i = c; i < c + 8; i += 4) {
                    const float4 k = *(float4 *)&tile[lane][i];
                    for (int r = 0; r < 4; r++) {
                        const float4 x = *(float4 *)&q[warp_row + r][column + i];
                        scores[r] = scores[r] + x.x * k.x + x.y * k.y + x.z * k.z + x.w * k.w;
                    }
                }
        }
        // The online softmax: when a row's top score rises, all that it has so far shrinks.
        for (int r = 0; r < 4; r++) {
            const bool seen = key + lane >= first[r] && key + lane <= last[r];
            const float score = seen ? scores[r] * p.scale : -INFINITY;
            float best = fmaxf(score, top[r]);
            for (int distance = 16; distance; distance /= 2)
                best = fmaxf(best, __shfl_xor_sync(~0u, best, distance));
            shrink[r] = fast_exp2(top[r] - best);
            top[r] = best;
            scores[r] = fast_exp2(score - best);
            sum[r] = sum[r] * shrink[r] + scores[r];
        }
        *(float4 *)&weights[lane][warp_row] = {scores[0], scores[1], scores[2], scores[3]};
#pragma unroll
        for (int j = 0; j < MAX_DIM / WIDTH && j * WIDTH < p.head_dim; j++) {
            load_tile<Paged>(tile, p, p.v, sequence, kv_head, key, end, j * WIDTH);
            for (int i = 0; i < 8; i++)
                out[i / 4][j][i % 4] *= is_upper ? shrink[2 + i / 4] : shrink[i / 4];
            if (!has_rows)
                continue;
#pragma unroll 4
            for (int n = 0; n < KEYS; n++) {
                const float2 w = *(float2 *)&weights[n][warp_row + 2 * is_upper];
                const float4 v = *(float4 *)&tile[n][lane % 16 * 4];
                const float values[4] = {v.x, v.y, v.z, v.w};
                for (int i = 0; i < 8; i++)
                    out[i / 4][j][i % 4] += (i < 4 ? w.x : w.y) * values[i % 4];
            }
        }
    }

    // Q's place in shared memory is free, and lets one small loop store every result.
    for (int r = 0; r < 4; r++) {
        for (int distance = 16; distance; distance /= 2)
            sum[r] += __shfl_xor_sync(~0u, sum[r], distance);
    }
    __syncthreads();
    for (int r = 0; r < 4; r++)
        *(float2 *)tile[warp_row + r] = {top[r], sum[r]};
    for (int r = 0; r < 2; r++)
        for (int j = 0; j < MAX_DIM / WIDTH; j++)
            *(float4 *)&q[warp_row + 2 * is_upper + r][j * WIDTH + lane % 16 * 4] = {
                out[r][j][0], out[r][j][1], out[r][j][2], out[r][j][3]};
    __syncwarp();
#pragma unroll 1
    for (int column = threadIdx.x % 8 * 4; column < p.head_dim && first_row + q_row < rows;
         column += 32)
        Part{*(float4 *)&q[q_row][column], tile[q_row][0], tile[q_row][1]}.store(
            p, row_of_q(q_row), column, blockIdx.y, p.splits);
}

// Prefill reads each key many times, so it pays to turn a paged or fp8 cache into plain arrays
// once. A thread moves four elements of K and of V. Each sequence has its own blocks.
template <bool Paged> INLINE void gather(const Problem &p, void *k, void *v)
{
    const unsigned width = p.kv_heads * p.head_dim, blocks = gridDim.x / p.batch;
    const int sequence = blockIdx.x / blocks;
    const unsigned index = blockIdx.x % blocks * blockDim.x + threadIdx.x;
    const unsigned key = index / (width / 4), column = index % (width / 4) * 4;
    if (key >= p.seq)
        return;
    const size_t from = token_of<Paged>(p, sequence, key) * width + column;
    const size_t to = token_of<false>(p, sequence, key) * width + column;
    const float4 keys = load_four(p.k, from, p.kv_type), values = load_four(p.v, from, p.kv_type);
    store_four(k, to, p.type, keys);
    store_four(v, to, p.type, values);
}

#define KERNELS(suffix, Paged)                                                                  \
    extern "C" __global__ void __launch_bounds__(THREADS, 4) attention_plain##suffix(Problem p) \
    {                                                                                           \
        attend<Paged>(p);                                                                       \
    }                                                                                           \
    extern "C" __global__ void attention_gather##suffix(Problem p, void *k, void *v)            \
    {                                                                                           \
        gather<Paged>(p, k, v);                                                                 \
    }

KERNELS(, false)
KERNELS(_paged, true)

// Merges the splits of decode. The grid is (row of the output, 32 columns). Sixteen groups of
// eight threads share out the splits, and then the first group merges theirs.
extern "C" __global__ void __launch_bounds__(THREADS) attention_combine(Problem p)
{
    __shared__ float4 outs[THREADS];
    __shared__ float2 totals[THREADS];
    const int column = blockIdx.y * 32 + threadIdx.x % 8 * 4;
    const size_t first = (size_t)blockIdx.x * p.splits;
    Part part;
#pragma unroll 2
    for (int split = threadIdx.x / 8; split < p.splits && column < p.head_dim; split += 16)
        part.merge(load_four(p.partial, (first + split) * p.head_dim + column, FP32),
                   p.totals[first + split]);
    outs[threadIdx.x] = part.out;
    totals[threadIdx.x] = {part.top, part.sum};
    __syncthreads();
    if (threadIdx.x >= 8 || column >= p.head_dim)
        return;
#pragma unroll 2
    for (int other = 1; other < min(p.splits, 16); other++)
        part.merge(outs[8 * other + threadIdx.x], totals[8 * other + threadIdx.x]);
    part.store(p, blockIdx.x, column, 0, 1);
}
