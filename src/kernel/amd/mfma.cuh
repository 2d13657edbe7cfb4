// The matrix cores of gfx908, gfx90a and gfx942, on tiles of 32 x 32 sums.
#pragma once

#include "kernel/amd/buffer.cuh"
#include "kernel/element.h"

// A lane's sums, which all lie in column lane % 32.
using MfmaSums = float __attribute__((ext_vector_type(16)));

WS_FUNCTION u32 mfma_row(u32 lane, int sum) { return sum % 4 + lane / 32 * 4 + sum / 4 * 8; }

// gfx90a takes subnormal fp16 factors for zero.
#if defined(__gfx90a__) && ELEMENT_IS_FP16
#define MFMA_FLUSHES_FP16 1
#else
#define MFMA_FLUSHES_FP16 0
#endif

// sums += a b^T. A lane gives 16 bytes along k of row lane % 32 of each, and the wave's two halves
// give different k.
WS_FUNCTION MfmaSums mfma(Words4 a, Words4 b, MfmaSums sums) {
#if ELEMENT_IS_FP32
  WS_UNROLL for (int i = 0; i < 4; ++i) {
    sums = __builtin_amdgcn_mfma_f32_32x32x2f32(bits_float(a[i]), bits_float(b[i]), sums, 0, 0, 0);
  }
#elif ELEMENT_IS_BF16 && defined(__gfx908__)
  using Two = i16 __attribute__((ext_vector_type(2)));
  WS_UNROLL for (int i = 0; i < 4; ++i) {
    const u32 a_pair = a[i], b_pair = b[i];
    sums = __builtin_amdgcn_mfma_f32_32x32x4bf16(__builtin_bit_cast(Two, a_pair),
                                                 __builtin_bit_cast(Two, b_pair), sums, 0, 0, 0);
  }
#else
  WS_UNROLL for (int i = 0; i < 4; i += 2) {
    const Words2 a_run{a[i], a[i + 1]}, b_run{b[i], b[i + 1]};
#if ELEMENT_IS_BF16
    using Four = i16 __attribute__((ext_vector_type(4)));
    sums = __builtin_amdgcn_mfma_f32_32x32x8bf16_1k(__builtin_bit_cast(Four, a_run),
                                                    __builtin_bit_cast(Four, b_run), sums, 0, 0, 0);
#else
    using Four = _Float16 __attribute__((ext_vector_type(4)));
    sums = __builtin_amdgcn_mfma_f32_32x32x8f16(__builtin_bit_cast(Four, a_run),
                                                __builtin_bit_cast(Four, b_run), sums, 0, 0, 0);
#endif
  }
#endif
  return sums;
}

#if !ELEMENT_IS_FP32
// The same through the fp32 instruction, which flushes nothing and takes four times as long.
WS_FUNCTION MfmaSums mfma_in_fp32(Words4 a, Words4 b, MfmaSums sums) {
  WS_UNROLL for (int i = 0; i < 4; ++i) {
    sums = __builtin_amdgcn_mfma_f32_32x32x2f32(pair_low(a[i]), pair_low(b[i]), sums, 0, 0, 0);
    sums = __builtin_amdgcn_mfma_f32_32x32x2f32(pair_high(a[i]), pair_high(b[i]), sums, 0, 0, 0);
  }
  return sums;
}
#endif

// The compiler moves no instruction across this. Left alone, it waits for a load right after it.
WS_FUNCTION void keep_order() {
#if __has_builtin(__builtin_amdgcn_sched_barrier)
  __builtin_amdgcn_sched_barrier(0);
#endif
}
