// Totals that the blocks of a cooperative launch send each other through global memory. Each half
// of a letter says that it has arrived, so neither side needs a fence, which would wait for all the
// results that the SM has in flight.
#pragma once

#include "kernel/nvidia/grid.cuh"
#include "ops/nn/norm/kernels/formulas.h"

// A letter for each part of each of `channels`, which is sent once.
class Mailbox {
 public:
  __device__ Mailbox(u64* letters, u32 channels) : letters_(letters), channels_(channels) {}

  // All threads of the grid call these two before the others.
  __device__ void start_clearing(u32 parts) {
    const u32 count = parts * channels_;
    for (u32 i = block_x() * kLayerThreads + thread_id(); i < count; i += grid_x() * kLayerThreads)
      store_relaxed(letters_ + 2 * static_cast<u64>(i), {0, 0});
    cleared_.arrive();
  }
  __device__ void wait_until_clear() const { cleared_.wait(); }

  __device__ void send(u32 part, u32 channel, Total total) const {
    const u64 stamp = static_cast<u64>(float_bits(total.count) + 1) << 32;
    store_relaxed(letter(part, channel),
                  {stamp | float_bits(total.first), stamp | float_bits(total.second)});
  }

  // Thread i gets the merged `parts` of channel `first + i`, for each i below `count`, which
  // `teams` covers. All threads of the block call it.
  __device__ Total gather(u32 first_part, u32 parts, u32 first, u32 count, u32 teams,
                          Total* scratch) const {
    constexpr u32 kAtOnce = 4;
    const u32 team = thread_id() & (teams - 1), lanes = kLayerThreads / teams;
    const u32 end = team < count ? parts : 0;
    Total total = make_total(0.0f, 0.0f, 0.0f);
    for (u32 part = thread_id() / teams; part < end; part += kAtOnce * lanes) {
      WordPair got[kAtOnce];
      for (bool have_arrived = false; !have_arrived;) {
        have_arrived = true;
        WS_UNROLL for (u32 i = 0; i < kAtOnce; ++i) {
          got[i] = {~0ull, ~0ull};
          if (part + i * lanes < end)
            got[i] = load_relaxed(letter(first_part + part + i * lanes, first + team));
        }
        WS_UNROLL for (const WordPair& words : got) {
          have_arrived &= words.low >> 32 != 0 && words.high >> 32 != 0;
        }
      }
      WS_UNROLL for (u32 i = 0; i < kAtOnce; ++i) {
        if (part + i * lanes < end) total = merged(total, opened(got[i]));
      }
    }
    return merged_in_team(total, teams, parts, scratch);
  }

 private:
  static __device__ Total opened(WordPair words) {
    return make_total(bits_float(static_cast<u32>(words.low)),
                      bits_float(static_cast<u32>(words.high)),
                      bits_float(static_cast<u32>(words.low >> 32) - 1));
  }

  __device__ u64* letter(u32 part, u32 channel) const {
    return letters_ + 2 * static_cast<u64>(part * channels_ + channel);
  }

  u64* letters_;
  u32 channels_;
  GridBarrier cleared_;
};
