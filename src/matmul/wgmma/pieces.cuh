// Strict fp32 on the tensor cores, from bf16 pieces: x = high + middle / 2^8 + low / 2^16, exactly.
// The smaller pieces are scaled up so that those of tiny values do not underflow. Six of the nine
// products of pieces are summed; the other three come to less than half a unit of the product.
#pragma once

#include "matmul/wgmma/block.cuh"

// Takes the next `steps` triples of stages, which hold the low, middle and high pieces of one step.
// Tensor cores truncate as they add, so each triple is summed from zero, smallest products first,
// and then added to the accumulators with an ordinary rounding.
template <class Rows, class Columns, class StageRing>
WS_FUNCTION void multiply_pieces(Accumulators& accumulators, StageRing& ring, u32 consumer,
                                 u32 steps) {
  enum { kLow, kMiddle, kHigh };
  Accumulators triple{};
  const auto for_each = [&](auto change) {
    WS_UNROLL for (int slab = 0; slab < Block::kSlabs; ++slab) {
      WS_UNROLL for (int i = 0; i < Block::kColumns / 2; ++i)
          change(triple.slabs[slab][i], accumulators.slabs[slab][i]);
      fence_registers(triple.slabs[slab]);
    }
  };
  for_each([](float& part, float& total) { part = total = 0; });
  _Pragma("unroll 1") for (u32 step = 0; step < steps; ++step) {
    StageRing released = ring;
    u32 stages[kFp32Pieces];
    WS_UNROLL for (u32& stage : stages) {
      stage = stages_address() + ring.stage * kStageBytes;
      ring.wait_until_full();
      ring.advance();
    }
    // The pairs of pieces whose places add up to `order` have one scale. It is the last use of the
    // lowest piece among them.
    WS_UNROLL for (int order = kLow + kHigh; order <= 2 * kHigh; ++order) {
      wgmma_fence();
      WS_UNROLL for (int left = order - kHigh; left <= kHigh; ++left) {
        multiply_step(triple, Rows(stages[left] + consumer * kConsumerRows * Block::kStepBytes),
                      Columns(stages[order - left] + kRowOperandBytes));
      }
      wgmma_commit();
      triple.wait();
      released.advance();
      released.release_previous();
      if (order < 2 * kHigh) for_each([](float& part, float&) { part *= 0x1p-8f; });
    }
    for_each([](float& part, float& total) { total += part, part = 0; });
  }
}
