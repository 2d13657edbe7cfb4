// Copies one operand's tiles to shared memory with cp.async.
//
// In shared memory the rows of one k always lie side by side. With k side by side instead, both
// factors of an FFMA would come from the same register bank, and half of them would stall.
#pragma once

#include "kernel/nvidia/shared.cuh"
#include "matmul/contraction.h"
#include "matmul/fma/params.h"
#include "matmul/made_operand.h"

namespace warpsmith::mm {

// kCount entries that lie kStride apart, in the widest loads that an alignment of their size
// allows.
template <int kStride = 1, int kCount>
WS_FUNCTION void read_shared(Offset (&to)[kCount], u32 address) {
  constexpr int kWidth = WIDE || kStride > 1 ? 1 : kCount % 4 == 0 ? 4 : kCount % 2 == 0 ? 2 : 1;
  WS_UNROLL for (int i = 0; i < kCount; i += kWidth) {
    u32 words[kWidth + WIDE];
    load_shared(words, address + sizeof(Offset) * i * kStride);
    WS_UNROLL for (int j = 0; j < kWidth; ++j) to[i + j] =
        words[j] | WIDE * (u64{words[WIDE]} << 32);
  }
}

// The same value, in a form that ptxas keeps in a register. It would rather work addresses out
// from the thread's id in every step, and each such instruction displaces an FFMA.
WS_FUNCTION u32 in_register(u32 value) { return __shfl_xor_sync(~0u, value, 0); }

// Zeros if `skip` is not 0. As a predicate this costs less than the form with a source size.
template <int kBytes>
WS_FUNCTION void copy_or_zero(u32 shared, const void* global, u32 skip) {
  if constexpr (kBytes == 16) {
    asm volatile(
        "{.reg .pred p; setp.ne.u32 p, %2, 0; cp.async.cg.shared.global [%0], [%1], 16, p;}" ::"r"(
            shared),
        "l"(global), "r"(skip));
  } else {
    asm volatile(
        "{.reg .pred p; setp.ne.u32 p, %2, 0; cp.async.ca.shared.global.L2::128B [%0], [%1], 4, "
        "p;}" ::"r"(shared),
        "l"(global), "r"(skip));
  }
}

template <int kTile, int kStep, int kThreads, int kCopy, bool kPadded, bool kMade>
struct TileCopier {
  static constexpr bool kIsPadded = kPadded;
  static constexpr bool kTransposes = kCopy == kCopyAlongK;
  static constexpr int kWidth = kCopy == kCopyRowVectors ? 4 : 1;
  // When transposing, a warp takes 8 k of 4 rows: whole sectors, and with this pitch every bank.
  static constexpr int kPitch = kTransposes ? kTile + 4 : kTile;
  static constexpr int kFloats = kStep * kPitch;
  static constexpr int kSlots = kTile / kWidth;
  static constexpr int kWidestLanes = kSlots < kThreads ? kSlots : kThreads;
  static constexpr int kRowLanes = kTransposes ? kThreads / 8 : kWidestLanes;
  static constexpr int kKLanes = kThreads / kRowLanes;
  static constexpr int kRowsEach = kSlots / kRowLanes;
  static constexpr int kKEach = kStep / kKLanes;
  static_assert(kRowsEach * kRowLanes == kSlots && kKEach * kKLanes == kStep);

  // Kept in shared memory, to spare registers, and with each thread's rows side by side.
  struct alignas(16) Rows {
    Offset offset[kSlots];
    Offset masks[kPadded ? kSlots : 4];

    __device__ __forceinline__ void set(u32 row, Offset row_offset, u32 row_masks) {
      if (row % kWidth != 0) return;
      const u32 slot = row / kWidth % kRowLanes * kRowsEach + row / kWidth / kRowLanes;
      offset[slot] = row_offset;
      if (kPadded) masks[slot] = row_masks;
    }
  };

  u32 destination, own_rows, own_k;  // Shared addresses.

  __device__ __forceinline__ TileCopier(const float* tile, const Rows& rows, const Offset* ring) {
    const u32 row_lane = kTransposes ? threadIdx.x / kKLanes : threadIdx.x % kRowLanes;
    const u32 k = kTransposes ? threadIdx.x % kKLanes : threadIdx.x / kRowLanes * kKEach;
    destination = in_register(shared_address(tile + k * kPitch + row_lane * kWidth));
    own_rows = in_register(shared_address(rows.offset + row_lane * kRowsEach));
    own_k = in_register(shared_address(ring + k));
  }

  // `stage` and `ring` are in bytes past the constructor's pointers, and a k's mask lies
  // kMaskDistance bytes after its offset.
  template <int kMaskDistance>
  __device__ __forceinline__ void copy(const Maker& maker, const char* source, u32 stage,
                                       u32 ring) const {
    constexpr int kKStride = kTransposes ? kKLanes : 1;
    Offset row_offset[kRowsEach], row_masks[kRowsEach], k_offset[kKEach], k_masks[kKEach];
    read_shared(row_offset, own_rows);
    if constexpr (kPadded) read_shared(row_masks, own_rows + sizeof(Rows::offset));
    read_shared<kKStride>(k_offset, own_k + ring);
    read_shared<kKStride>(k_masks, own_k + ring + kMaskDistance);

    WS_UNROLL for (int t = 0; t < kKEach; ++t) {
      WS_UNROLL for (int l = 0; l < kRowsEach; ++l) {
        const char* from = source + row_offset[l] + k_offset[t];
        const u32 to = destination + stage + (t * kKStride * kPitch + l * kRowLanes * kWidth) * 4;
        const u32 masked = k_masks[t] & (kPadded ? row_masks[l] : PAST_K_BIT);
        if constexpr (kMade) {
          copy_made<4 * kWidth>(maker, to, from, masked != 0);
        } else {
          copy_or_zero<4 * kWidth>(to, from, masked);
        }
      }
    }
  }
};

}  // namespace warpsmith::mm
