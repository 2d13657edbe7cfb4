// Transposes NCHW into rows of channels on the way through the registers: a lane follows one pixel
// across the channels, so that a warp's loads are coalesced and each lane ends with 16-byte pieces
// of a row.
#pragma once

#include "kernel/element.h"
#include "kernel/nvidia/async_copy.cuh"
#include "kernel/nvidia/mma.cuh"
#include "kernel/nvidia/pipeline.cuh"

constexpr int kPieceChannels = 16 / ELEMENT_BYTES;

// Leaves `word` alone unless `wanted`. A predicate costs nothing, where a branch would keep the
// compiler from having many loads under way.
template <int kBytes>
WS_FUNCTION void load_if(u32& word, const void* from, bool wanted) {
  if constexpr (kBytes == 2) {
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.u16 %0, [%1]; }"
                 : "+r"(word)
                 : "l"(from), "r"(u32{wanted}));
  } else {
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.b32 %0, [%1]; }"
                 : "+r"(word)
                 : "l"(from), "r"(u32{wanted}));
  }
}

// kChannels channels of kPixels neighbouring pixels: 2 only for 16-bit pixels that share a word.
template <int kChannels, int kPixels>
struct Gathered {
  u32 words[kChannels];

  // Channels from `present` on are zero, and are not read.
  __device__ void load(const Element* from, i64 channel_stride, i32 present) {
    WS_UNROLL for (u32& word : words) word = 0;
    if (__all_sync(~0u, present <= 0 || present >= kChannels)) {
      WS_UNROLL for (int i = 0; i < kChannels; ++i, from += channel_stride) {
        load_if<kPixels * ELEMENT_BYTES>(words[i], from, present > 0);
      }
    } else {
      WS_UNROLL for (int i = 0; i < kChannels; ++i, from += channel_stride) {
        load_if<kPixels * ELEMENT_BYTES>(words[i], from, i < present);
      }
    }
  }

  // Writes one pixel's channels from `offset` on, in a swizzled tile at `tile`.
  template <int kRowBytes, bool kRoundsToTf32 = true>
  __device__ void store(u32 tile, u32 offset, u32 pixel = 0) const {
    const u32 first = swizzle<kRowBytes>(offset);
    WS_UNROLL for (int piece = 0; piece < kChannels / kPieceChannels; ++piece) {
      u32 out[4];
      WS_UNROLL for (int i = 0; i < 4; ++i) {
        const u32* in = words + piece * kPieceChannels;
        out[i] = ELEMENT_IS_FP32
                     ? (kRoundsToTf32 ? round_to_tf32(in[i]) : in[i])
                     : __byte_perm(in[2 * i % kPieceChannels], in[(2 * i + 1) % kPieceChannels],
                                   0x5410 + pixel * 0x2222);
      }
      store_shared(tile + (first ^ 16 * piece), out[0], out[1], out[2], out[3]);
    }
  }
};

// Whole words need no registers, and so a warp need not wait for them before it goes on. Each lane
// copies one word into each of some swizzled lines at `to`, in the ring's next stage. Those from
// `present` on are zeros.
template <int kLines>
WS_FUNCTION void copy_lines(const Ring<>& ring, u32 to, const Element* from, i64 line_stride,
                            i32 present) {
  ring.wait_until_empty();
  WS_UNROLL for (int line = 0; line < kLines; ++line, from += line_stride) {
    copy_async<4>(to + swizzle<128>(line * 128 + lane_id() * 4), from, line < present);
  }
  ring.full().await_copies();
}

// After a warp's last copy_lines().
WS_FUNCTION void finish_copies() {
  commit_copies();
  wait_for_copies();
}

// Every gathering warp reports on every stage, whether or not it had a share in it. Copies
// are still under way then, so their fence is left to the consumers.
template <bool kCopies = false>
WS_FUNCTION void finish_gathering(Ring<>& ring) {
  ring.wait_until_empty();
  if (!kCopies) fence_async_proxy();
  __syncwarp();
  if (lane_id() == 0) ring.full().arrive();
  ring.advance();
}
