// What the operators share. They store fp32, fp16 or bf16, and always compute in fp32.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <stdint.h>

using fp32 = float;
using fp16 = __half;
using bf16 = __nv_bfloat16;

#define FOR_EACH_TYPE(STAMP) STAMP(fp32) STAMP(fp16) STAMP(bf16)

// The elements in 16 bytes, which is the most that a thread can load or store at once.
template <class T> constexpr int WIDE = 16 / sizeof(T);

template <int BYTES> struct Word;
template <> struct Word<2> {
    using type = uint16_t;
};
template <> struct Word<4> {
    using type = uint32_t;
};
template <> struct Word<8> {
    using type = uint2;
};
template <> struct Word<16> {
    using type = uint4;
};

// N neighbouring elements, in registers.
template <int N> struct Pack {
    float at[N];
};

// One instruction converts two 16-bit elements.
__device__ inline uint32_t narrow_pair(float low, float high, const fp16 *)
{
    const __half2 pair = __floats2half2_rn(low, high);
    return reinterpret_cast<const uint32_t &>(pair);
}

__device__ inline uint32_t narrow_pair(float low, float high, const bf16 *)
{
    const __nv_bfloat162 pair = __floats2bfloat162_rn(low, high);
    return reinterpret_cast<const uint32_t &>(pair);
}

__device__ inline float2 widen_pair(uint32_t bits, const fp16 *)
{
    return __half22float2(reinterpret_cast<const __half2 &>(bits));
}

// A bf16 is the top half of a float.
__device__ inline float2 widen_pair(uint32_t bits, const bf16 *)
{
    return {__uint_as_float(bits << 16), __uint_as_float(bits & 0xffff0000)};
}

// One access each, so the address must be a multiple of N * sizeof(T).
template <int N, class T> __device__ Pack<N> load(const T *from)
{
    Pack<N> pack;
    if constexpr (N == 1) {
        pack.at[0] = float(*from);
    } else {
        const auto word = *reinterpret_cast<const typename Word<N * sizeof(T)>::type *>(from);
        const uint32_t *bits = reinterpret_cast<const uint32_t *>(&word);
#pragma unroll
        for (int i = 0; i < N; i++) {
            if constexpr (sizeof(T) == 4) {
                pack.at[i] = __uint_as_float(bits[i]);
            } else {
                const float2 pair = widen_pair(bits[i / 2], from);
                pack.at[i] = i % 2 ? pair.y : pair.x;
            }
        }
    }
    return pack;
}

template <int N, class T> __device__ void store(T *to, const Pack<N> &pack)
{
    if constexpr (N == 1) {
        *to = T(pack.at[0]);
    } else {
        typename Word<N * sizeof(T)>::type word;
        uint32_t *bits = reinterpret_cast<uint32_t *>(&word);
#pragma unroll
        for (int i = 0; i < N * sizeof(T) / 4; i++) {
            if constexpr (sizeof(T) == 4)
                bits[i] = __float_as_uint(pack.at[i]);
            else
                bits[i] = narrow_pair(pack.at[2 * i], pack.at[2 * i + 1], to);
        }
        *reinterpret_cast<decltype(word) *>(to) = word;
    }
}
