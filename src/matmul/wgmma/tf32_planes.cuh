// Pixels from NCHW planes in TF32. wgmma cannot transpose 32-bit operands, so consumers read them
// into registers. A stage holds boxes of 32 pixels, each with a swizzled row for every channel.
#pragma once

#include "matmul/wgmma/block.cuh"

// A fragment pairs channels q and q + 4. Odd lanes read the upper one first, or else two lanes
// would meet in every bank.
WS_FUNCTION void load_plane_fragment(u32 (&fragment)[4], u32 box, u32 first_pixel, int slice) {
  const bool odd = lane_id() % 2 != 0;
  const u32 channel = lane_id() % 4 + (odd ? 4 : 0);
  WS_UNROLL for (int half = 0; half < 2; ++half) {
    const u32 pixel = first_pixel + 8 * half + lane_id() / 4;
    u32 first[1], second[1];
    load_shared(first, box + 1024 * slice + swizzle<128>(channel * 128 + pixel * 4));
    load_shared(second, box + 1024 * slice + swizzle<128>((channel ^ 4) * 128 + pixel * 4));
    fragment[half] = odd ? second[0] : first[0];
    fragment[2 + half] = odd ? first[0] : second[0];
  }
}

// As multiply_stages().
template <class Columns, class StageRing>
WS_FUNCTION void multiply_tf32_planes(Accumulators& accumulators, StageRing& ring, u32 warp,
                                      u32 steps) {
  const u32 first_box = (warp / 4 * kConsumerRows + warp % 4 / 2 * 32) * Block::kStepBytes;
  accumulators.clear();
  _Pragma("unroll 1") for (u32 step = 0; step < steps; ++step) {
    const u32 stage = stages_address() + ring.stage * kStageBytes;
    ring.wait_until_full();
    multiply_fragments(
        accumulators, Columns(stage + kRowOperandBytes),
        [&](u32(&fragment)[4], int slab, int slice) {
          load_plane_fragment(fragment, stage + first_box + slab * kSlabRows * Block::kStepBytes,
                              warp % 2 * 16, slice);
        },
        [&] {
          if (step > 0) ring.release_previous();
        },
        [] {});
    ring.advance();
  }
  accumulators.wait();
  if (steps > 0) ring.release_previous();
}
