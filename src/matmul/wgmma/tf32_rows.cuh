// TF32 rows that consumers read into registers: wgmma cannot transpose 32-bit operands, and it
// truncates those that TMA has not rounded.
#pragma once

#include "kernel/nvidia/mma.cuh"
#include "matmul/wgmma/block.cuh"

// From boxes of 32 rows, each with a swizzled line for every K. A fragment pairs K = q and q + 4.
// Odd lanes read the upper one first, or else two lanes would meet in every bank.
WS_FUNCTION void load_transposed_fragment(u32 (&fragment)[4], u32 rows, u32 first_row, int slice) {
  const u32 lines = rows + first_row / 32 * 32 * Block::kStepBytes + 1024 * slice;
  const bool odd = lane_id() % 2 != 0;
  const u32 k = lane_id() % 4 + (odd ? 4 : 0);
  WS_UNROLL for (int half = 0; half < 2; ++half) {
    const u32 row = first_row % 32 + 8 * half + lane_id() / 4;
    u32 first[1], second[1];
    load_shared(first, lines + swizzle<128>(k * 128 + row * 4));
    load_shared(second, lines + swizzle<128>((k ^ 4) * 128 + row * 4));
    fragment[half] = odd ? second[0] : first[0];
    fragment[2 + half] = odd ? first[0] : second[0];
  }
}

// As multiply_stages().
template <class Rows, class Columns, bool kRounds, class StageRing>
WS_FUNCTION void multiply_tf32_rows(Accumulators& accumulators, StageRing& ring, u32 warp,
                                    u32 steps) {
  accumulators.clear();
  _Pragma("unroll 1") for (u32 step = 0; step < steps; ++step) {
    const u32 stage = stages_address() + ring.stage * kStageBytes;
    const auto load = [&](u32(&fragment)[4], int slab, int slice) {
      const u32 rows = stage + (warp / 4 * kConsumerRows + slab * kSlabRows) * Block::kStepBytes;
      if constexpr (Rows::kMnMajor) {
        load_transposed_fragment(fragment, rows, warp % 4 * 16, slice);
      } else {
        load_matrices(fragment, rows + Rows::fragment_offset(warp % 4 * 16, slice, lane_id()));
      }
      WS_UNROLL for (u32& word : fragment) word = kRounds ? round_to_tf32(word) : word;
    };
    ring.wait_until_full();
    multiply_fragments(
        accumulators, Columns(columns_address(stage, step)), load,
        [&] {
          if (step > 0) ring.release_previous();
        },
        [] {});
    ring.advance();
  }
  accumulators.wait();
  if (steps > 0) ring.release_previous();
}
