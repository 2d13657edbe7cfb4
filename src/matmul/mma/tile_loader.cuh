// Brings a tile of a matrix to shared memory, when the matrix is no more than a rule for addresses.
#pragma once

#include "kernel/element.h"
#include "kernel/nvidia/async_copy.cuh"
#include "kernel/nvidia/opaque.cuh"
#include "kernel/nvidia/shared.cuh"
#include "matmul/made_operand.h"
#include "matmul/mma/tile_address.cuh"

namespace warpsmith::mm {

// One row's, or one k's, share of an element's address. The element lies at the sum of the two
// offsets, unless the two masks have a bit in common: then it is zero, and is not read.
struct __align__(8) MaskedOffset {
  i32 offset;
  u32 mask;
};

struct __align__(16) WideMaskedOffset {
  i64 offset;
  u32 mask;
};

// Every row's mask has the one bit and every k's the other, so kOutside meets them all.
constexpr u32 kInsideRow = 1u << 31;
constexpr u32 kInsideK = 1u << 30;
constexpr u32 kOutside = ~0u;

// An element's bits, or 0 if `masked`. The load is predicated, so that many can be in flight.
WS_FUNCTION u32 load_unless(const Element* from, bool masked) {
  u32 bits;
#define WS_LOAD(type)                                                                    \
  asm volatile("{ .reg .pred p; setp.eq.u32 p, %2, 0; mov.b32 %0, 0; @p ld.global." type \
               " %0, [%1]; }"                                                            \
               : "=&r"(bits)                                                             \
               : "l"(from), "r"(u32{masked}))
  if constexpr (ELEMENT_IS_FP32) {
    WS_LOAD("u32");
  } else {
    WS_LOAD("u16");
  }
#undef WS_LOAD
  return bits;
}

// Lanes spread along the direction in which memory is contiguous, the run; each thread takes its
// places in the run from several lines. With kMade, a prologue makes the matrix.
template <TileShape kShape, int kThreads, bool kMade = false>
class TileLoader {
 public:
  // row_offset(i) and k_offset(i) return the MaskedOffset of the tile's i-th row and k.
  template <class RowOffset, class KOffset>
  __device__ __forceinline__ void start(u32 tile, const Element* matrix, RowOffset row_offset,
                                        KOffset k_offset, const Maker& maker = {}) {
    if constexpr (kShape.along_k) {
      start_lines(tile, matrix, k_offset, row_offset, maker);
    } else {
      start_lines(tile, matrix, row_offset, k_offset, maker);
    }
  }

  // Stores what start() left in registers, if anything.
  __device__ __forceinline__ void finish(u32 tile) const {
    if constexpr (kShape.through_registers()) {
      static_assert(kEach % 4 == 0);
      WS_UNROLL for (int r = 0; r < kRepeats; ++r) {
        const u32 to = tile + own_ + r * kLanes * kPitch;
        const auto pair = [&](int i) { return __byte_perm(held_[r][i], held_[r][i + 1], 0x5410); };
        if constexpr (kEach % 8 == 0) {
          WS_UNROLL for (int i = 0; i < kEach; i += 8) {
            store_shared(to + 2 * i, pair(i), pair(i + 2), pair(i + 4), pair(i + 6));
          }
        } else {
          WS_UNROLL for (int i = 0; i < kEach; i += 4)
              store_shared(to + 2 * i, pair(i), pair(i + 2));
        }
      }
    }
  }

 private:
  static constexpr int kPitch = kShape.pitch();
  static constexpr int kCopyBytes = kShape.copy_bytes;
  static constexpr int kVector = kCopyBytes / ELEMENT_BYTES;
  static constexpr int kCopies = (kShape.along_k ? kShape.k : kShape.rows) / kVector;
  static constexpr int kLines = kShape.along_k ? kShape.rows : kShape.k;
  static constexpr int kLanes = kCopies % 32 == 0 ? 32 : kCopies & -kCopies;
  static constexpr int kRepeats = kCopies / kLanes;
  static constexpr int kEach = (kLines * kLanes + kThreads - 1) / kThreads;
  static_assert(kEach == 1 || kLines * kLanes % kThreads == 0);

  static __device__ u32 place(int repeat) {
    return (thread_id() % kLanes + repeat * kLanes) * kVector;
  }
  // Adjacent lines make the offsets, and the gathered elements, into vectors.
  static constexpr int kLineStep = kShape.swizzled() ? kThreads / kLanes : 1;
  static __device__ u32 first_line() { return thread_id() / kLanes * (kLineStep > 1 ? 1 : kEach); }

  template <class RunOffset, class LineOffset>
  __device__ __forceinline__ void start_lines(u32 tile, const Element* matrix, RunOffset run_offset,
                                              LineOffset line_offset, const Maker& maker) {
    if (kEach * kThreads > kLines * kLanes && first_line() >= kLines) return;
    decltype(run_offset(0)) runs[kRepeats], lines[kEach];
    WS_UNROLL for (int r = 0; r < kRepeats; ++r) runs[r] = run_offset(place(r));
    WS_UNROLL for (int i = 0; i < kEach; ++i) lines[i] = line_offset(first_line() + i * kLineStep);
    WS_UNROLL for (int r = 0; r < kRepeats; ++r) {
      const Element* run = opaque(matrix + runs[r].offset);
      WS_UNROLL for (int i = 0; i < kEach; ++i) {
        const bool masked = (runs[r].mask & lines[i].mask) != 0;
        const Element* from = run + lines[i].offset;
        const u32 to = tile + tile_address<kShape>(own_, i * kLineStep, r * kLanes * kCopyBytes);
        if constexpr (kShape.through_registers() && kMade) {
          float value;
          load_made_or_zeros(&maker, from, masked, &value, 1);
          held_[r][i] = float_to_element(value);
        } else if constexpr (kShape.through_registers()) {
          held_[r][i] = load_unless(from, masked);
        } else if constexpr (kMade) {
          copy_made<kCopyBytes>(maker, to, from, masked);
        } else {
          copy_async<kCopyBytes>(to, from, !masked);
        }
      }
    }
  }

  u32 own_ = opaque(kShape.through_registers()
                        ? place(0) * kPitch + first_line() * 2
                        : tile_address<kShape>(0, first_line(), place(0) * ELEMENT_BYTES));
  u32 held_[kRepeats][kEach];
};

}  // namespace warpsmith::mm
