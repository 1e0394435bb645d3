// Prefill attention on warp-wide Tensor Cores, by the method of FlashAttention-2 (Dao, 2023).
// A block keeps a tile of queries in shared memory and streams K and V past it. Scores never leave
// the registers. D is head_dim rounded up; the extra columns are zeros.
#include "attention.cuh"

// Each of four warps has M tiles of 16 queries.
template <class T, int D, int M, int Keys> INLINE void prefill(const Problem &p)
{
    constexpr int ROWS = 64 * M, PITCH = 2 * D + 16;
    extern __shared__ uint4 shared[];
    const uint32_t q_tile = shared_address(shared), k_tile = q_tile + ROWS * PITCH,
                   v_tile = k_tile + Keys * PITCH;
    const Work<ROWS, Keys> work(p);
    if (work.sequence >= p.batch)
        return;
    const int lane = threadIdx.x % 32, warp_row = threadIdx.x / 32 * 16 * M;
    const int bytes = 2 * p.head_dim;
    const uint32_t q_stride = p.heads * bytes, kv_stride = p.kv_heads * bytes;
    const size_t q_start =
        ((size_t)work.sequence * p.seq + work.position) * q_stride + work.head * bytes;
    size_t kv_start =
        token_of<false>(p, work.sequence, work.key) * kv_stride + work.kv_head * bytes;

    copy_tile<2 * D, 1>(q_tile, (const char *)p.q + q_start, q_stride, ROWS, p.seq - work.position,
                        bytes);
    copy_tile<2 * D, 1>(k_tile, (const char *)p.k + kv_start, kv_stride, Keys, p.seq - work.key,
                        bytes);
    copy_commit();

    const uint32_t q_lane = q_tile + warp_row * PITCH + down_then_across(PITCH);
    const uint32_t k_lane = k_tile + across_then_down(PITCH);
    const uint32_t v_lane = v_tile + down_then_across(PITCH);
    float out[M][D / 2] = {};
    Softmax softmax[M];
#pragma unroll 1
    for (int key = work.key; key < work.end; key += Keys) {
        // V arrives while Q K^T is computed.
        copy_wait<0>();
        __syncthreads();
        copy_tile<2 * D, 4>(v_tile, (const char *)p.v + kv_start, kv_stride, Keys, p.seq - key,
                            bytes);
        copy_commit();

        float scores[M][Keys / 2] = {};
        int byte = 0;
#pragma unroll 1
        do {
#pragma unroll
            for (int step = 0; step < 2; step++, byte += 32) {
                uint32_t q[M][4], k[Keys / 16][4];
#pragma unroll
                for (int m = 0; m < M; m++)
                    load_matrices(q[m], q_lane + m * 16 * PITCH + byte);
#pragma unroll
                for (int j = 0; j < Keys / 16; j++)
                    load_matrices(k[j], k_lane + j * 16 * PITCH + byte);
#pragma unroll
                for (int j = 0; j < Keys / 8; j++)
#pragma unroll
                    for (int m = 0; m < M; m++)
                        mma<T>(columns(scores[m], j), q[m], k[j / 2][j % 2 * 2],
                               k[j / 2][j % 2 * 2 + 1]);
            }
        } while (byte < bytes);

        // The next K arrives during the softmax and the product with V.
        copy_wait<0>();
        __syncthreads();
        kv_start += Keys * kv_stride;
        if (key + Keys < work.end)
            copy_tile<2 * D, 4>(k_tile, (const char *)p.k + kv_start, kv_stride, Keys,
                                p.seq - key - Keys, bytes);
        copy_commit();

        if (work.needs_mask(p, key)) {
#pragma unroll
            for (int m = 0; m < M; m++)
                mask(p, scores[m], work.position + warp_row + 16 * m, key);
        }
#pragma unroll
        for (int m = 0; m < M; m++) {
            float shrink[2];
            softmax[m].step(scores[m], p.scale, shrink);
            scale_rows(out[m], shrink);
        }
#pragma unroll
        for (int step = 0; step < Keys / 16; step++) {
            uint32_t weights[M][4], v[4];
#pragma unroll
            for (int m = 0; m < M; m++)
                round_columns<T>(weights[m], scores[m], step);
#pragma unroll
            for (int j = 0; j < D / 8; j++) {
                if (j % 2 == 0)
                    load_matrices<true>(v, v_lane + step * 16 * PITCH + j * 16);
#pragma unroll
                for (int m = 0; m < M; m++)
                    mma<T>(columns(out[m], j), weights[m], v[j % 2 * 2], v[j % 2 * 2 + 1]);
            }
        }
    }

    // The result goes through the warp's own rows of Q's tile, to leave in whole lines.
    char *rows = (char *)shared + warp_row * PITCH;
#pragma unroll
    for (int m = 0; m < M; m++) {
        scale_rows(out[m],
                   {__fdividef(1, softmax[m].row_sum(0)), __fdividef(1, softmax[m].row_sum(1))});
        uint32_t pairs[D / 4];
#pragma unroll
        for (int i = 0; i < D / 2; i += 2)
            pairs[i / 2] = pack<T>(out[m][i], out[m][i + 1]);
        char *own = rows + (16 * m + lane / 4) * PITCH + lane % 4 * 4;
#pragma unroll
        for (int i = 0; i < D / 2; i += 2)
            *(uint32_t *)(own + 8 * half_of(i) * PITCH + 2 * column_of(i)) = pairs[i / 2];
    }
    __syncwarp();
    const int byte = lane % (D / 8) * 16;
    const int valid_rows = byte < bytes ? min(16 * M, p.seq - work.position - warp_row) : 0;
#pragma unroll 1
    for (int row = lane / (D / 8); row < valid_rows; row += 32 / (D / 8))
        *(uint4 *)((char *)p.out + q_start + (warp_row + row) * q_stride + byte) =
            *(const uint4 *)(rows + row * PITCH + byte);
}

#define PREFILL(T, D, M, Keys)                                                               \
    extern "C" __global__ void __launch_bounds__(THREADS) attention_mma_##T##_##D(Problem p) \
    {                                                                                        \
        prefill<T, D, M, Keys>(p);                                                           \
    }

PREFILL(fp16, 64, 2, 64)
PREFILL(bf16, 64, 2, 64)
PREFILL(fp16, 128, 2, 64)
PREFILL(bf16, 128, 2, 64)
PREFILL(fp16, 256, 1, 32)
PREFILL(bf16, 256, 1, 32)
