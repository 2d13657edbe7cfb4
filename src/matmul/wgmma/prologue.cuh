// A prologue on the row operand, for 16-bit rows of 128 bytes. Each consumer makes its own rows in
// place in the stage, and writes them out from its registers. After the operands, a stage holds
// the addend's rows and four lines of coefficients.
#pragma once

#include "matmul/prologue.h"
#include "matmul/wgmma/block.cuh"

constexpr int kAddendOffset = kOperandBytes;
constexpr int kCoefficientsOffset = kAddendOffset + (PROLOGUE_ADDEND ? kRowOperandBytes : 0);
constexpr int kPrologueEnd = kCoefficientsOffset + 4 * 4 * kStepK;
static_assert(kPrologueEnd <= kStageBytes && kStepK == 64);

struct StagePrologue {
  Element* made;
  u8* mask;
  u32 channels;
  float slope;

  // The stage has the channels from `first_channel` on of the rows from `first_row` on, of which
  // those before `end_row` are written. A barrier must follow.
  __device__ void apply(u32 stage, u32 consumer, u32 first_row, u32 end_row,
                        u32 first_channel) const {
    constexpr int kRowsAtOnce = 16, kBatch = 4;
    const u32 piece = thread_id() % 8, channel = first_channel + 8 * piece;
    float coefficients[8 * kPrologueRows];
    WS_UNROLL for (int i = 0; i < 8 * kPrologueRows; i += 4) {
      u32 words[4];
      load_shared(words, stage + kCoefficientsOffset + 4 * (i / 8 * kStepK + 8 * piece + i % 8));
      WS_UNROLL for (int j = 0; j < 4; ++j) coefficients[i + j] = bits_float(words[j]);
    }
    WS_UNROLL for (int slab = 0; slab < Block::kSlabs; ++slab) {
      const u32 row = consumer * kConsumerRows + slab * kSlabRows + thread_id() % 128 / 8;
      const u32 address = stage + swizzle<128>(128 * row + 16 * piece);
      u32 words[kBatch][4], addends[kBatch][4] = {};
      WS_UNROLL for (int i = 0; i < kBatch; ++i) {
        load_shared(words[i], address + 128 * kRowsAtOnce * i);
        if (PROLOGUE_ADDEND)
          load_shared(addends[i], address + 128 * kRowsAtOnce * i + kAddendOffset);
      }
      WS_UNROLL for (int i = 0; i < kBatch; ++i) {
        u32(&own)[4] = words[i];
        const u32 bits = make(own, addends[i], coefficients);
        store_shared(address + 128 * kRowsAtOnce * i, own[0], own[1], own[2], own[3]);
        const u32 own_row = first_row + row + kRowsAtOnce * i;
        if (own_row >= end_row || channel >= channels) continue;
        const u64 index = u64{own_row} * channels + channel;
        *reinterpret_cast<uint4*>(made + index) = {own[0], own[1], own[2], own[3]};
        if (PROLOGUE_MASK) mask[index / 8] = bits;
      }
    }
    fence_async_proxy();
  }

  __device__ u32 make(u32 (&pairs)[4], const u32 (&addend_pairs)[4],
                      const float* coefficients) const {
    float values[8], addends[8];
    WS_UNROLL for (int i = 0; i < 4; ++i) {
      values[2 * i] = pair_low(pairs[i]), values[2 * i + 1] = pair_high(pairs[i]);
      addends[2 * i] = pair_low(addend_pairs[i]), addends[2 * i + 1] = pair_high(addend_pairs[i]);
    }
    const u32 bits = apply_prologue(values, addends, coefficients, slope, 8);
    WS_UNROLL for (int i = 0; i < 4; ++i) pairs[i] = pack_pair(values[2 * i], values[2 * i + 1]);
    return bits;
  }
};
