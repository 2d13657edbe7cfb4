// Warpgroup matrix products (sm_90a): D (64 x WGMMA_N, fp32) += A (64 x 32 bytes) * B (32 bytes x
// WGMMA_N), for -DELEMENT and a -DWGMMA_N that is a multiple of 8. d has the registers of
// -DWGMMA_ROOM columns, the next multiple of 32 or else 80. fp32 is multiplied as TF32.
//
// With warp w, g = lane / 4 and q = lane % 4, d[i] is row 16 w + g + 8 (i / 2 % 2) and column
// 8 (i / 4) + 2 q + i % 2. A in registers has the layout of mma.cuh.
#pragma once

#include "kernel/element.h"
#include "kernel/nvidia/shared.cuh"

// An operand in shared memory, as TMA leaves it, kDepthBytes deep along K. With kAtomBytes of 0 it
// is K-major: one swizzled row for each M or N. Otherwise it is MN-major (16-bit only): boxes that
// are kAtomBytes wide along M or N, one after another, each with a swizzled row for each K.
template <int kDepthBytes, int kAtomBytes>
struct SharedOperand {
  static constexpr bool kMnMajor = kAtomBytes != 0;
  static constexpr int kRowBytes = kMnMajor ? kAtomBytes : kDepthBytes;
  static constexpr int kBoxBytes = kAtomBytes * kDepthBytes / ELEMENT_BYTES;

  u32 low_word;

  __device__ explicit SharedOperand(u32 address)
      : low_word((address & 0x3FFFF) >> 4 | (kMnMajor ? kBoxBytes >> 4 : 1) << 16) {}

  // For ldmatrix: the offset of this lane's line in the 16 rows from `first` on, and the `slice`th
  // 32 bytes of K. It gives an A operand, transposed if this is MN-major.
  __device__ static u32 fragment_offset(u32 first, u32 slice, u32 lane) {
    constexpr u32 kInRow = kRowBytes / ELEMENT_BYTES;
    const u32 row = first + lane / 8 % 2 * 8, half = 2 * slice + lane / 16, line = lane % 8;
    return swizzle<kRowBytes>(kMnMajor ? row / kInRow * kBoxBytes + (8 * half + line) * kRowBytes +
                                             row % kInRow * ELEMENT_BYTES
                                       : (row + line) * kRowBytes + 16 * half);
  }

  // From M or N index `first` on, and the `slice`th 32 bytes of K.
  __device__ u64 descriptor(int first, int slice) const {
    constexpr u64 kSwizzle = kRowBytes == 128 ? 1 : kRowBytes == 64 ? 2 : 3;
    constexpr u64 kHighWord = kSwizzle << 30 | (8 * kRowBytes) >> 4;
    const u32 offset = first * kDepthBytes + slice * (kMnMajor ? 16 * kAtomBytes : 32);
    return kHighWord << 32 | (low_word + (offset >> 4));
  }
};

// Before the first product, and after registers that a product reads have been written.
WS_FUNCTION void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
WS_FUNCTION void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Until all but the last kPending groups are done with their operands.
template <int kPending>
WS_FUNCTION void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

// Keeps the compiler from moving uses of `d` across a fence or a wait.
template <int kCount>
WS_FUNCTION void fence_registers(float (&d)[kCount]) {
  WS_UNROLL for (float& value : d) asm volatile("" : "+f"(value)::"memory");
}

// Inline assembly has no arrays, so each width spells out its registers, and the numbers of the
// operands that follow them.
// clang-format off
#define WS_D4(i) "+f"(d[i]), "+f"(d[(i) + 1]), "+f"(d[(i) + 2]), "+f"(d[(i) + 3])
#define WS_D16(i) WS_D4(i), WS_D4((i) + 4), WS_D4((i) + 8), WS_D4((i) + 12)
#define WS_ACCUMULATORS_32 WS_D16(0)
#define WS_ACCUMULATORS_64 WS_ACCUMULATORS_32, WS_D16(16)
#define WS_ACCUMULATORS_80 WS_ACCUMULATORS_64, WS_D4(32), WS_D4(36)
#define WS_ACCUMULATORS_96 WS_ACCUMULATORS_64, WS_D16(32)
#define WS_ACCUMULATORS_128 WS_ACCUMULATORS_96, WS_D16(48)
#define WS_ACCUMULATORS_160 WS_ACCUMULATORS_128, WS_D16(64)
#define WS_ACCUMULATORS_192 WS_ACCUMULATORS_160, WS_D16(80)
#define WS_ACCUMULATORS_224 WS_ACCUMULATORS_192, WS_D16(96)
#define WS_ACCUMULATORS_256 WS_ACCUMULATORS_224, WS_D16(112)
#define WS_NAMES_8 "%0,%1,%2,%3"
#define WS_NAMES_16 WS_NAMES_8 ",%4,%5,%6,%7"
#define WS_NAMES_24 WS_NAMES_16 ",%8,%9,%10,%11"
#define WS_NAMES_32 WS_NAMES_24 ",%12,%13,%14,%15"
#define WS_NAMES_40 WS_NAMES_32 ",%16,%17,%18,%19"
#define WS_NAMES_48 WS_NAMES_40 ",%20,%21,%22,%23"
#define WS_NAMES_56 WS_NAMES_48 ",%24,%25,%26,%27"
#define WS_NAMES_64 WS_NAMES_56 ",%28,%29,%30,%31"
#define WS_NAMES_72 WS_NAMES_64 ",%32,%33,%34,%35"
#define WS_NAMES_80 WS_NAMES_72 ",%36,%37,%38,%39"
#define WS_NAMES_88 WS_NAMES_80 ",%40,%41,%42,%43"
#define WS_NAMES_96 WS_NAMES_88 ",%44,%45,%46,%47"
#define WS_NAMES_104 WS_NAMES_96 ",%48,%49,%50,%51"
#define WS_NAMES_112 WS_NAMES_104 ",%52,%53,%54,%55"
#define WS_NAMES_120 WS_NAMES_112 ",%56,%57,%58,%59"
#define WS_NAMES_128 WS_NAMES_120 ",%60,%61,%62,%63"
#define WS_NAMES_136 WS_NAMES_128 ",%64,%65,%66,%67"
#define WS_NAMES_144 WS_NAMES_136 ",%68,%69,%70,%71"
#define WS_NAMES_152 WS_NAMES_144 ",%72,%73,%74,%75"
#define WS_NAMES_160 WS_NAMES_152 ",%76,%77,%78,%79"
#define WS_NAMES_168 WS_NAMES_160 ",%80,%81,%82,%83"
#define WS_NAMES_176 WS_NAMES_168 ",%84,%85,%86,%87"
#define WS_NAMES_184 WS_NAMES_176 ",%88,%89,%90,%91"
#define WS_NAMES_192 WS_NAMES_184 ",%92,%93,%94,%95"
#define WS_NAMES_200 WS_NAMES_192 ",%96,%97,%98,%99"
#define WS_NAMES_208 WS_NAMES_200 ",%100,%101,%102,%103"
#define WS_NAMES_216 WS_NAMES_208 ",%104,%105,%106,%107"
#define WS_NAMES_224 WS_NAMES_216 ",%108,%109,%110,%111"
#define WS_NAMES_232 WS_NAMES_224 ",%112,%113,%114,%115"
#define WS_NAMES_240 WS_NAMES_232 ",%116,%117,%118,%119"
#define WS_NAMES_248 WS_NAMES_240 ",%120,%121,%122,%123"
#define WS_NAMES_256 WS_NAMES_248 ",%124,%125,%126,%127"
#define WS_INPUTS_32(form) form("%16", "%17", "%18", "%19", "%20", "%21")
#define WS_INPUTS_64(form) form("%32", "%33", "%34", "%35", "%36", "%37")
#define WS_INPUTS_80(form) form("%40", "%41", "%42", "%43", "%44", "%45")
#define WS_INPUTS_96(form) form("%48", "%49", "%50", "%51", "%52", "%53")
#define WS_INPUTS_128(form) form("%64", "%65", "%66", "%67", "%68", "%69")
#define WS_INPUTS_160(form) form("%80", "%81", "%82", "%83", "%84", "%85")
#define WS_INPUTS_192(form) form("%96", "%97", "%98", "%99", "%100", "%101")
#define WS_INPUTS_224(form) form("%112", "%113", "%114", "%115", "%116", "%117")
#define WS_INPUTS_256(form) form("%128", "%129", "%130", "%131", "%132", "%133")

#define WS_TEXT_NOW(token) #token
#define WS_TEXT(token) WS_TEXT_NOW(token)
#define WS_SHAPE_fp16 "k16.f32.f16.f16"
#define WS_SHAPE_bf16 "k16.f32.bf16.bf16"
#define WS_SHAPE_fp32 "k8.f32.tf32.tf32"
#define WS_WGMMA(form)                                                               \
  "wgmma.mma_async.sync.aligned.m64n" WS_TEXT(WGMMA_N) WS_PASTE(WS_SHAPE_, ELEMENT)   \
  " {" WS_PASTE(WS_NAMES_, WGMMA_N) "}, " WS_PASTE(WS_INPUTS_, WGMMA_ROOM)(form) ";"   \
  : WS_PASTE(WS_ACCUMULATORS_, WGMMA_ROOM)
#if ELEMENT_IS_FP32
#define WS_TRANSPOSE(flag)
#else
#define WS_TRANSPOSE(flag) ", " flag
#endif
#define WS_SHARED_A(a, b, ta, tb, ...) a ", " b ", 1, 1, 1" WS_TRANSPOSE(ta) WS_TRANSPOSE(tb)
#define WS_FROM_REGISTERS(adds, a0, a1, a2, a3, b, tb) \
  "{" a0 "," a1 "," a2 "," a3 "}, " b ", " adds ", 1, 1" WS_TRANSPOSE(tb)
#define WS_REGISTER_A(...) WS_FROM_REGISTERS("1", __VA_ARGS__)
#define WS_FIRST_REGISTER_A(...) WS_FROM_REGISTERS("0", __VA_ARGS__)
// clang-format on

template <bool kMnMajorA, bool kMnMajorB>
WS_FUNCTION void wgmma_multiply(float* d, u64 a, u64 b) {
  static_assert(ELEMENT_BYTES == 2 || !(kMnMajorA || kMnMajorB));
  asm volatile(WS_WGMMA(WS_SHARED_A) : "l"(a), "l"(b), "n"(int{kMnMajorA}), "n"(int{kMnMajorB}));
}

// Without kAdds, D = A * B.
template <bool kMnMajorB, bool kAdds = true>
WS_FUNCTION void wgmma_multiply(float* d, const u32 (&a)[4], u64 b) {
  static_assert(ELEMENT_BYTES == 2 || !kMnMajorB);
  if constexpr (kAdds) {
    asm volatile(WS_WGMMA(WS_REGISTER_A)
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "n"(int{kMnMajorB}));
  } else {
    asm volatile(WS_WGMMA(WS_FIRST_REGISTER_A)
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "n"(int{kMnMajorB}));
  }
}
