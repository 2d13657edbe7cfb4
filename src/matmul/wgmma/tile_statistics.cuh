// A consumer's moments or sums, gathered over its tiles from the chunks that it has finished. Those
// hold the rounded results, and let a lane keep a word's columns down the warp's 16 rows: that
// takes an eighth of the registers that the accumulators' layout would.
#pragma once

#include "matmul/statistics.h"
#include "matmul/wgmma/tile_inputs.cuh"

class TileStatistics {
 public:
  // `rows` has a bit for each of the warp's rows that is part of the result.
  __device__ void add(int chunk, Chunk result, Chunk saved, u32 rows) {
    float centres[kInWord];
    ChannelTable::read_means(centres, chunk * Chunk::kColumns + column());
    if (rows == 0xFFFF) return add_whole(first_[chunk], second_[chunk], centres, result, saved);
    float count = count_;
    _Pragma("unroll 1") for (u32 row = first_row(); row < 16; row += kRowsAtOnce) {
      if ((rows >> row & 1) == 0) continue;
      float values[kInWord], inputs[kInWord] = {};
      read(values, result, row);
      if (EPILOGUE_HAS(saved)) read(inputs, saved, row);
      WS_UNROLL for (int i = 0; i < kInWord; ++i) {
        const bool multiplies = !STATISTICS_ARE_MOMENTS && EPILOGUE_HAS(saved);
        const Partial both =
            merged({first_[chunk][i], second_[chunk][i], count},
                   {values[i], multiplies ? values[i] * (inputs[i] - centres[i]) : 0.0f, 1.0f});
        first_[chunk][i] = both.first, second_[chunk][i] = both.second;
      }
      count += 1.0f;
    }
  }

  // Once all of a slab's chunks are added.
  __device__ void count_rows(u32 rows) {
    count_ += __popc(kRowsAtOnce == 1 ? rows : rows & 0x5555u << first_row());
  }

  // By the whole consumer: merges its warps' statistics through `scratch`, writes them as `part`,
  // and starts afresh.
  __device__ void flush(float* partials, u64 part, u32 channels, u32 channel, u32 columns,
                        u32 consumer, u32 scratch) {
    const u32 warp = warp_id() % 4,
              counts = barriers_address() + kBarrierBytes - 64 + 16 * consumer;
    sync_warpgroup(consumer);
    WS_UNROLL for (int chunk = 0; chunk < Chunk::kInSlab; ++chunk) {
      WS_UNROLL for (int i = 0; i < kInWord; ++i) {
        Partial own = {first_[chunk][i], second_[chunk][i], count_};
        if (kRowsAtOnce == 2) {
          own = merged(own, {across(own.first), across(own.second), across(own.count)});
        }
        const u32 place = warp * Block::kColumns + chunk * Chunk::kColumns + column() + i;
        if (first_row() == 0)
          store_shared(scratch + 8 * place, float_bits(own.first), float_bits(own.second));
        if (chunk + i == 0 && lane_id() == 0)
          store_shared(counts + 4 * warp, float_bits(own.count));
      }
    }
    sync_warpgroup(consumer);
    for (u32 own = thread_id() % 128; own < min(columns, Block::kColumns); own += 128) {
      u32 count[4], pair[2];
      load_shared(count, counts);
      Partial total = {};
      WS_UNROLL for (int i = 0; i < 4; ++i) {
        load_shared(pair, scratch + 8 * (i * Block::kColumns + own));
        total = merged(total, {bits_float(pair[0]), bits_float(pair[1]), bits_float(count[i])});
      }
      store_partial(partials, part, channels, channel + own, total);
    }
    sync_warpgroup(consumer);
    *this = {};
  }

 private:
  static constexpr int kInWord = 4 / ELEMENT_BYTES;
  static constexpr int kLanesInRow = Chunk::kLineBytes / 4;
  static constexpr int kRowsAtOnce = 32 / kLanesInRow;
  static constexpr int kOwnRows = 16 / kRowsAtOnce;
  using Word = float[kInWord];

  __device__ static u32 column() { return lane_id() % kLanesInRow * kInWord; }
  __device__ static u32 first_row() { return lane_id() / kLanesInRow; }
  __device__ static float across(float value) {
    return bits_float(__shfl_xor_sync(kAllLanes, float_bits(value), 16));
  }

  __device__ static void read(Word& values, Chunk chunk, u32 row) {
    u32 word[1];
    load_shared(word, chunk.at(first_row_of_warp() + row, column() * ELEMENT_BYTES));
#if ELEMENT_IS_FP32
    values[0] = bits_float(word[0]);
#else
    values[0] = pair_low(word[0]), values[1] = pair_high(word[0]);
#endif
  }

  // Moments are taken about the mean so far, or about the first value.
  __device__ void add_whole(Word& first, Word& second, Word& centres, Chunk result,
                            Chunk saved) const {
    float sums[kInWord] = {}, products[kInWord] = {};
    WS_UNROLL for (int step = 0; step < kOwnRows; ++step) {
      float values[kInWord], inputs[kInWord];
      read(values, result, first_row() + step * kRowsAtOnce);
      if (EPILOGUE_HAS(saved)) read(inputs, saved, first_row() + step * kRowsAtOnce);
      WS_UNROLL for (int i = 0; i < kInWord; ++i) {
        if (STATISTICS_ARE_MOMENTS) {
          if (step == 0) centres[i] = count_ == 0.0f ? values[i] : first[i];
          values[i] -= centres[i];
          products[i] = multiply_add(values[i], values[i], products[i]);
        } else if (EPILOGUE_HAS(saved)) {
          products[i] = multiply_add(values[i], inputs[i] - centres[i], products[i]);
        }
        sums[i] += values[i];
      }
    }
    WS_UNROLL for (int i = 0; i < kInWord; ++i) {
      const float shift = sums[i] * fast_reciprocal(count_ + kOwnRows);
      first[i] = STATISTICS_ARE_MOMENTS ? centres[i] + shift : first[i] + sums[i];
      second[i] +=
          STATISTICS_ARE_MOMENTS ? multiply_add(-shift, sums[i], products[i]) : products[i];
    }
  }

  Word first_[Chunk::kInSlab] = {};  // As in a Partial.
  Word second_[Chunk::kInSlab] = {};
  float count_ = 0.0f;
};
