// Decode attention: one new query for each head, against a long cache. The time goes on reading K
// and V, so a block reads them once for all the query heads that share them, as the rows of a
// Tensor Core tile, and several blocks split a sequence's keys (Flash-Decoding, 2023).
//
// The grid is (sequence and KV head, split, 64 heads of the group). D is head_dim rounded up.
#include "attention.cuh"

constexpr int KEYS = 64; // in a tile; a warp takes 16 at a time

// Each warp copies 16 keys of a paged tile, having had one lane look up each.
template <int RowBytes>
INLINE void copy_paged(uint32_t to, const char *k, const char *v, uint32_t stride, unsigned token,
                       int valid_rows, int valid_bytes)
{
    constexpr int CHUNKS = RowBytes / 16, PITCH = RowBytes + 16;
    const int lane = threadIdx.x % 32, byte = lane % CHUNKS * 16;
#pragma unroll 2
    for (int i = 0; i < 16; i += 32 / CHUNKS) {
        const int row = threadIdx.x / 32 * 16 + i + lane / CHUNKS;
        const size_t offset = (size_t)__shfl_sync(~0u, token, row % 16) * stride + byte;
        const int size = row < valid_rows && byte < valid_bytes ? 16 : 0;
        copy_async(to + row * PITCH + byte, k + offset, size);
        copy_async(to + (KEYS + row) * PITCH + byte, v + offset, size);
    }
}

// Adds the products of 32 bytes of 16 keys. `q` is the matching place in the first query.
template <class KV, int QPitch>
INLINE void add_scores(float (&scores)[8], const char *q, uint32_t k_lane)
{
    uint32_t a[4], k[4];
    load_matrices(k, k_lane);
    if constexpr (!is<KV, fp8>) {
        load_matrices(a, shared_address(q) + down_then_across(QPitch));
        mma<KV>(columns(scores, 0), a, k[0], k[1]);
        mma<KV>(columns(scores, 1), a, k[2], k[3]);
    } else {
        // A lane has four neighbouring columns of K, and widens the even ones and then the odd.
        // The order of a sum's terms is free, so long as Q follows it.
        const char *own = q + threadIdx.x % 32 / 4 * QPitch + threadIdx.x % 4 * 8;
#pragma unroll
        for (int step = 0; step < 2; step++) {
#pragma unroll
            for (int half = 0; half < 2; half++) {
                const uint2 four = *(const uint2 *)(own + 8 * half * QPitch + 32 * step);
                a[half] = __byte_perm(four.x, four.y, 0x5410);
                a[half + 2] = __byte_perm(four.x, four.y, 0x7632);
            }
            mma<fp16>(columns(scores, 0), a, widen_even(k[step]), widen_odd(k[step]));
            mma<fp16>(columns(scores, 1), a, widen_even(k[step + 2]), widen_odd(k[step + 2]));
        }
    }
}

// With fp8, each 16 columns of `out` come as the eight even ones and then the eight odd ones.
template <class KV, int N>
INLINE void add_values(float (&out)[N], const float (&weights)[8], uint32_t v_lane)
{
    uint32_t a[4], v[4];
    round_columns<std::conditional_t<is<KV, fp8>, fp16, KV>>(a, weights, 0);
#pragma unroll
    for (int j = 0; j < N / 4; j += 2) {
        if constexpr (!is<KV, fp8>) {
            load_matrices<true>(v, v_lane + j * 16);
            mma<KV>(columns(out, j), a, v[0], v[1]);
            mma<KV>(columns(out, j + 1), a, v[2], v[3]);
        } else {
            if (j % 4 == 0)
                load_matrices<true>(v, v_lane + j * 8);
            mma<fp16>(columns(out, j), a, widen_even(v[j % 4]), widen_even(v[j % 4 + 1]));
            mma<fp16>(columns(out, j + 1), a, widen_odd(v[j % 4]), widen_odd(v[j % 4 + 1]));
        }
    }
}

// Merges the results of the warps that shared out the keys, and stores them.
template <class KV, int D>
INLINE void finish(const Problem &p, const float (&out)[D / 2], const Softmax &softmax,
                   float *shared, size_t first_row, int rows, int head_tiles)
{
    constexpr int PITCH = D + 8; // each row's totals follow it
    const int lane = threadIdx.x % 32;
    float *own = shared + (threadIdx.x / 32 * 16 + lane / 4) * PITCH;
#pragma unroll
    for (int half = 0; half < 2; half++, own += 8 * PITCH) {
        *(float2 *)(own + D) = {softmax.top[half], softmax.row_sum(half)};
#pragma unroll
        for (int i = 2 * half; i < D / 2; i += is<KV, fp8> ? 8 : 4) {
            if constexpr (is<KV, fp8>)
                *(float4 *)(own + column_of(i) + lane % 4 * 4) = {out[i], out[i + 4], out[i + 1],
                                                                  out[i + 5]};
            else
                *(float2 *)(own + column_of(i) + lane % 4 * 2) = {out[i], out[i + 1]};
        }
    }
    __syncthreads();
    const int column = threadIdx.x % (D / 4) * 4;
#pragma unroll 1
    for (int row = threadIdx.x / (D / 4); row < rows && column < p.head_dim;
         row += THREADS / (D / 4)) {
        Part part;
#pragma unroll 1
        for (int from = row; from < 64; from += 16 * head_tiles)
            part.merge(*(float4 *)(shared + from * PITCH + column),
                       *(float2 *)(shared + from * PITCH + D));
        const float f = is<KV, fp8> ? FP8_FACTOR : 1;
        part.out = {f * part.out.x, f * part.out.y, f * part.out.z, f * part.out.w};
        part.store(p, first_row + row, column, blockIdx.y, p.splits);
    }
}

template <class KV, int D, bool Paged> INLINE void decode(const Problem &p)
{
    constexpr int SIZE = sizeof(KV), PITCH = D * SIZE + 16, STAGE = 2 * KEYS * PITCH;
    constexpr int Q_PITCH = 2 * D + 16;
    extern __shared__ uint4 shared[]; // two stages of K and V, then Q
    char *const q_tile = (char *)shared + 2 * STAGE;
    const int group = (unsigned)p.heads / p.kv_heads, rows = min(group - 64 * (int)blockIdx.z, 64);
    const int sequence = blockIdx.x / p.kv_heads, kv_head = blockIdx.x % p.kv_heads;
    const size_t first_row = (size_t)blockIdx.x * group + 64 * blockIdx.z;
    const int start = first_key(p, p.seq - 1) + blockIdx.y * p.split_keys;
    const int end = min(start + p.split_keys, p.seq);

    // The four warps share out tiles of 16 heads, and if there are too few of those, the keys too.
    const int warp = threadIdx.x / 32, log_tiles = (rows > 16) + (rows > 32);
    const int head_tiles = 1 << log_tiles;
    const char *const q = q_tile + (warp & (head_tiles - 1)) * 16 * Q_PITCH;
    const int first_slice = warp >> log_tiles << log_tiles;

    const int bytes = p.head_dim * SIZE;
    const uint32_t stride = p.kv_heads * bytes;
    const char *const k = (const char *)p.k + kv_head * bytes;
    const char *const v = (const char *)p.v + kv_head * bytes;
    copy_tile<2 * D, 1>(shared_address(q_tile), (const char *)p.q + first_row * 2 * p.head_dim,
                        2 * p.head_dim, 16 * head_tiles, rows, 2 * p.head_dim);

    float out[D / 2] = {};
    Softmax softmax;
    // Each trip starts to copy the next tile, and then works on the one at `key`.
#pragma unroll 1
    for (int key = start - KEYS, stage = 0; key < end; key += KEYS, stage ^= 1) {
        const int next = key + KEYS;
        const uint32_t to = shared_address(shared) + stage * STAGE;
        if (next < end && Paged) {
            const int own = min(next + warp * 16 + (int)threadIdx.x % 16, end - 1);
            copy_paged<D * SIZE>(to, k, v, stride, token_of<true>(p, sequence, own), end - next,
                                 bytes);
        } else if (next < end) {
            const size_t offset = token_of<false>(p, sequence, next) * stride;
            copy_tile<D * SIZE, 4>(to, k + offset, stride, KEYS, end - next, bytes);
            copy_tile<D * SIZE, 4>(to + KEYS * PITCH, v + offset, stride, KEYS, end - next, bytes);
        }
        copy_commit();
        if (key < start)
            continue;
        copy_wait<1>();
        __syncthreads();
        if (is<KV, fp8> && key == start && p.type == BF16) { // fp8 widens to fp16, so Q must match
#pragma unroll 1
            for (int i = threadIdx.x; i < 16 * head_tiles * D / 2; i += THREADS) {
                uint32_t &pair = ((uint32_t *)(q_tile + i / (D / 2) * Q_PITCH))[i % (D / 2)];
                pair = pack<fp16>(unpack(pair, BF16).x, unpack(pair, BF16).y);
            }
            __syncthreads();
        }

#pragma unroll 1
        for (int slice = first_slice; slice < first_slice + head_tiles; slice++) {
            const uint32_t keys = shared_address(shared) + (stage ^ 1) * STAGE + slice * 16 * PITCH;
            float scores[8] = {}, shrink[2];
#pragma unroll(is <KV, fp8> ? 1 : 4)
            for (int byte = 0; byte < D * SIZE; byte += 32)
                add_scores<KV, Q_PITCH>(scores, q + byte * 2 / SIZE,
                                        keys + across_then_down(PITCH) + byte);
            const int valid = end - key - 16 * slice - threadIdx.x % 4 * 2;
#pragma unroll
            for (int i = 0; i < 8; i++)
                scores[i] = column_of(i) < valid ? scores[i] : -INFINITY;
            softmax.step(scores, is<KV, fp8> ? p.scale * FP8_FACTOR : p.scale, shrink);
            scale_rows(out, shrink);
            add_values<KV>(out, scores, keys + KEYS * PITCH + down_then_across(PITCH));
        }
        __syncthreads();
    }
    finish<KV, D>(p, out, softmax, (float *)shared, first_row, rows, head_tiles);
}

#define KERNEL(name, ...)                                                    \
    extern "C" __global__ void __launch_bounds__(THREADS, 1) name(Problem p) \
    {                                                                        \
        decode<__VA_ARGS__>(p);                                              \
    }
#define DECODE(KV, D)                                 \
    KERNEL(attention_decode_##KV##_##D, KV, D, false) \
    KERNEL(attention_decode_##KV##_##D##_paged, KV, D, true)

DECODE(fp16, 64)
DECODE(bf16, 64)
DECODE(fp8, 64)
DECODE(fp16, 128)
DECODE(bf16, 128)
DECODE(fp8, 128)
DECODE(fp16, 256)
DECODE(bf16, 256)
DECODE(fp8, 256)
