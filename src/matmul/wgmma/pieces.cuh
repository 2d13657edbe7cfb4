// Strict fp32 on the tensor cores, from bf16 pieces: x = high + middle / 2^8 + low / 2^16, exactly.
// The smaller pieces are scaled up so that those of tiny values do not underflow. Six of the nine
// products of pieces are summed, and by Karatsuba's identity they take five passes:
//   high * middle' + middle * high' = high * high' + middle * middle' - difference * difference',
// where repack.cu cuts so that difference = high - middle is a bf16 too.
#pragma once

#include "kernel/nvidia/mma.cuh"
#include "kernel/nvidia/opaque.cuh"
#include "matmul/wgmma/block.cuh"

// A step takes the rows' pieces in this order. With them come the columns' low, high, middle and
// difference.
enum Piece { kHigh, kLow, kMiddle, kDifference };

// A wide tile's sums are in two parts, so that the threads work on one while the tensor cores work
// on the other.
constexpr int kParts = Block::kColumns / WGMMA_ROOM;
constexpr int kPartValues = WGMMA_ROOM / 2;  // Of a thread, in one slab.
using PartSums = float[Block::kSlabs][kPartValues];

// One piece of a consumer's rows in one step. In registers it serves several passes for one read.
struct RowPiece {
  u32 fragments[kSlices][Block::kSlabs][4];

  // address_of(slab, slice) is what this lane gives to ldmatrix.
  template <bool kTransposes, class AddressOf>
  __device__ void load(const AddressOf& address_of) {
    WS_UNROLL for (int slice = 0; slice < kSlices; ++slice) {
      WS_UNROLL for (int slab = 0; slab < Block::kSlabs; ++slab)
          load_matrices<kTransposes>(fragments[slice][slab], address_of(slab, slice));
    }
  }

  __device__ void subtract(const RowPiece& other) {
    WS_UNROLL for (int i = 0; i < 4 * kSlices * Block::kSlabs; ++i) {
      const int slice = i / 4 / Block::kSlabs, slab = i / 4 % Block::kSlabs;
      asm volatile("sub.rn.bf16x2 %0, %0, %1;"
                   : "+r"(fragments[slice][slab][i % 4])
                   : "r"(other.fragments[slice][slab][i % 4]));
    }
  }

  template <bool kAdds, class Columns>
  __device__ void start_pass(PartSums& sums, int part, const Columns& columns) const {
    WS_UNROLL for (int slice = 0; slice < kSlices; ++slice) {
      const u64 descriptor = columns.descriptor(part * WGMMA_ROOM, slice);
      WS_UNROLL for (int slab = 0; slab < Block::kSlabs; ++slab) {
        if (kAdds || slice > 0) {
          wgmma_multiply<Columns::kMnMajor>(sums[slab], fragments[slice][slab], descriptor);
        } else {
          wgmma_multiply<Columns::kMnMajor, false>(sums[slab], fragments[slice][slab], descriptor);
        }
      }
    }
  }

  // The same as a group of its own.
  template <bool kAdds, class Columns>
  __device__ void multiply(PartSums& sums, int part, const Columns& columns) const {
    wgmma_fence();
    start_pass<kAdds>(sums, part, columns);
    wgmma_commit();
  }
};

// Sums the next `steps` steps of `operands`, which have:
//   u32 take(Piece)                    waits for the columns' next piece, and returns its place
//   columns(place), release(place)     that piece as a SharedOperand, and the end of its use
//   void load(RowPiece&, Piece, place) the rows' next piece, which comes with that of the columns
//   void finish_rows()                 once a step's rows have all been read
// Tensor cores truncate as they add, so a step's products are summed from zero, and then added to
// the accumulators with an ordinary rounding.
template <class Operands>
WS_FUNCTION void multiply_pieces(Accumulators& accumulators, Operands&& operands, u32 steps) {
  PartSums sums[kParts] = {};
  const auto for_each = [&](int part, const auto& change) {
    WS_UNROLL for (int slab = 0; slab < Block::kSlabs; ++slab) {
      WS_UNROLL for (int i = 0; i < kPartValues; ++i)
          change(sums[part][slab][i], accumulators.slabs[slab][part * kPartValues + i]);
    }
  };
  const auto fence = [&](int part) {
    WS_UNROLL for (int slab = 0; slab < Block::kSlabs; ++slab) fence_registers(sums[part][slab]);
  };
  const auto add_to_total = [&](int part, float scale) {
    // Always true. Without a branch ptxas puts the additions off, and copies the sums to do so.
    if (opaque(steps) != ~0u)
      for_each(part, [=](float sum, float& total) { total = multiply_add(sum, scale, total); });
    fence(part);
  };
  // Waits for a part's products, which are the last to use the columns at `place`.
  const auto finish = [&](int part, u32 place) {
    wgmma_wait<kParts - 1>();
    fence(part);
    if (part == kParts - 1) operands.release(place);
  };

  accumulators.clear();
  if (steps == 0) return;
  // Two parts keep all three pieces in registers. One has two at a time, and holds fewer stages.
  RowPiece high, low, middle;
  u32 lows, highs, differences;
  const auto load_high = [&] { operands.load(high, kHigh, lows = operands.take(kHigh)); };
  const auto load_low = [&] { operands.load(low, kLow, highs = operands.take(kLow)); };
  load_high();
  load_low();
  while (true) {
    WS_UNROLL for (int part = 0; part < kParts; ++part) {
      wgmma_wait<kParts - 1>();
      fence(part);
      add_to_total(part, 0x1p-8f);  // The last step's.
      wgmma_fence();
      high.start_pass<false>(sums[part], part, operands.columns(lows));
      low.start_pass<true>(sums[part], part, operands.columns(highs));
      wgmma_commit();
    }

    // With s = high * high' + middle * middle' / 2^8, the other four products come to
    // s + (s - difference * difference') / 2^8.
    const u32 middles = operands.take(kMiddle);
    if (kParts > 1) operands.load(middle, kMiddle, middles);
    WS_UNROLL for (int part = 0; part < kParts; ++part) {
      finish(part, lows);
      if (kParts == 1) operands.load(middle, kMiddle, middles);
      add_to_total(part, 0x1p-16f);
      middle.multiply<false>(sums[part], part, operands.columns(middles));
    }
    WS_UNROLL for (int part = 0; part < kParts; ++part) {
      finish(part, middles);
      for_each(part, [](float& sum, float) { sum *= 0x1p-8f; });
      fence(part);
      high.multiply<true>(sums[part], part, operands.columns(highs));
    }
    operands.finish_rows();
    middle.subtract(high);
    differences = operands.take(kDifference);
    WS_UNROLL for (int part = 0; part < kParts; ++part) {
      finish(part, highs);
      add_to_total(part, 1.0f);
      middle.multiply<true>(sums[part], part, operands.columns(differences));
    }

    if (--steps == 0) break;
    load_high();
    if (kParts > 1) load_low();
    wgmma_wait<0>();  // ptxas cannot count groups from one round to the next.
    operands.release(differences);
    if (kParts == 1) load_low();
  }
  wgmma_wait<0>();
  operands.release(differences);
  WS_UNROLL for (int part = 0; part < kParts; ++part) fence(part), add_to_total(part, 0x1p-8f);
}

// The columns of those operands, where each piece is kOffset into a stage of kBytes.
template <class Columns, class StageRing, int kBytes, int kOffset>
struct StagedColumnPieces {
  StageRing& ring;

  __device__ u32 take(Piece /*piece*/) {
    const u32 stage = ring.stage;
    ring.wait_until_full();
    ring.advance();
    return stage;
  }
  __device__ Columns columns(u32 stage) const {
    return Columns(stages_address() + stage * kBytes + kOffset);
  }
  __device__ void release(u32 stage) const { ring.release(stage); }
};

// And both, where a stage holds a piece of each. A step's last stage has no rows.
template <class Rows, class Columns, class StageRing>
struct StagedPieces : StagedColumnPieces<Columns, StageRing, kStageBytes, kRowOperandBytes> {
  u32 warp;

  __device__ void load(RowPiece& rows, Piece /*piece*/, u32 stage) const {
    rows.load<Rows::kMnMajor>([&](int slab, int slice) {
      const u32 first = warp / 4 * kConsumerRows + slab * kSlabRows + warp % 4 * 16;
      return stages_address() + stage * kStageBytes +
             Rows::fragment_offset(first, slice, lane_id());
    });
  }
  __device__ void finish_rows() const {}
};

WS_FUNCTION bool has_rows(u32 stage_of_sum) {
  return Block::kPieces == 1 || stage_of_sum % kColumnPieces < kRowPieces;
}
