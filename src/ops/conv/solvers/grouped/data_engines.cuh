// The arithmetic of the forward pass and the data gradient. An engine turns a window on the source
// into a tile of sums, a chunk of the group's source channels at a time:
//
//   kWarpWorkers    the tiles that a warp computes together, or 1 if its lanes are independent
//   kOwnerChannels  the result channels of one owner, and kLaneChannels those of one lane
//   kChunks, kChunkChannels, kLaneSources  the sum's steps, and the source channels of each
//   kWeightWords    a lane's weights for one chunk
//   kStagedWords    the same in shared memory, where kWeightLanes lanes have different ones
#pragma once

#include "kernel/nvidia/mma.cuh"
#include "ops/conv/solvers/grouped/window.cuh"

namespace warpsmith::conv::grouped {

// Where a weight belongs among its owner's.
struct WeightSlot {
  u32 chunk, lane, word, half;
};

// Shared memory has 16 bytes for each of kLanes lanes in turn.
template <int kWords, int kLanes>
WS_FUNCTION void load_lane_weights(u32* words, const char* chunk, bool wanted) {
  const char* from = chunk + thread_id() % kLanes * 16;
  WS_UNROLL for (int i = 0; i + 4 <= kWords; i += 4) {
    load_words<16>(words + i, from + i * 4 * kLanes, wanted);
  }
  WS_UNROLL for (int i = kWords / 4 * 4; i < kWords; ++i) {
    load_words<4>(words + i, from + i / 4 * 16 * kLanes + i % 4 * 4, wanted);
  }
}

// What the engines have in common unless they say otherwise.
struct EngineDefaults {
  static constexpr int kColumnLanes = 1;  // The lanes of a worker that have the same channels.

  WS_FUNCTION u32 channel_lane() { return 0; }
  WS_FUNCTION u32 column_shift() { return 0; }
  static WS_CONSTEXPR bool holds_column(int /*x*/) { return true; }
  template <class Direct>
  WS_FUNCTION void redo_nans(Direct /*direct*/) {}
};

#if ENGINE == WS_ENGINE_FFMA
// A lane multiplies on its own. Packed groups are depthwise channels that one NHWC load brings.
struct Engine : EngineDefaults {
  static constexpr int kWarpWorkers = 1;
  static constexpr int kOwnerChannels = kShape.tile_channels, kLaneChannels = kShape.tile_channels;
  static constexpr int kChunks = kShape.source.width, kChunkChannels = kShape.pack,
                       kLaneSources = kShape.pack;
  static constexpr int kWeightWords = kTaps * kShape.tile_channels, kWeightLanes = 1;
  static constexpr int kStagedWords = kWeightWords;

  float sums[kTileH][kTileW][kLaneChannels] = {};

  WS_FUNCTION u32 worker_in_warp() { return 0; }

  WS_FUNCTION WeightSlot slot_of(u32 result, u32 source, u32 tap) {
    return {source, 0, tap * kShape.tile_channels + result, 0};
  }
  WS_FUNCTION void put_weight(char* to, Element weight) {
    *reinterpret_cast<float*>(to) = element_to_float(weight);
  }
  WS_FUNCTION void load_weights(u32* words, const char* chunk) {
    load_lane_weights<kWeightWords, 1>(words, chunk, true);
  }

  // Calls also(value, y, x, channel, tap) with each value of the source that a tap meets.
  template <class Also>
  __device__ __forceinline__ void add(const Window<Source>& window, const u32* weights, Also also) {
    using Floats = FloatRow<kLaneSources>;
    slide_down<kLaneSources>(
        window, [](const auto& row) { return Floats(row); },
        [&](const Floats& row, int y, int tap_row) {
          WS_UNROLL for (int tap = 0; tap < kTapsW; ++tap) {
            WS_UNROLL for (int x = 0; x < kTileW; ++x) {
              if (!Floats::meets(x, tap)) continue;
              WS_UNROLL for (int k = 0; k < kLaneChannels; ++k) {
                const u32 weight = weights[(tap_row * kTapsW + tap) * kLaneChannels + k];
                sums[y][x][k] = multiply_add(row.under(k % kShape.pack, x, tap), bits_float(weight),
                                             sums[y][x][k]);
                also(row.under(k % kShape.pack, x, tap), y, x, k, tap_row * kTapsW + tap);
              }
            }
          }
          // Or the compiler moves the products down to the tests of the stores, and spills their
          // factors.
          WS_UNROLL for (int i = 0; i < kTileW * kLaneChannels; ++i) {
            float& sum = sums[y][i / kLaneChannels][i % kLaneChannels];
            if (Result::down().edge == kEdgeMasked || Result::across().edge == kEdgeMasked)
              asm volatile("" : "+f"(sum));
          }
        });
  }

  __device__ __forceinline__ float sum(int y, int x, int channel) const {
    return sums[y][x][channel];
  }
};

#elif ENGINE == WS_ENGINE_MMA
// The four lanes of a quad share a tile, each with its own channels, and mma sums across them.
// Its 16 rows are two pixels of each of the warp's 8 tiles; two that use the same taps.
//
// Two groups of 4 channels share an instruction's operands. Each gets an mma of its own, with the
// other's data replaced by zeros: zero weights would let a NaN cross from one to the other.
struct Engine : EngineDefaults {
  static constexpr int kWarpWorkers = 8;
  static constexpr int kOwnerChannels = kShape.tile_channels,
                       kLaneChannels = kShape.tile_channels / 4;
  static constexpr int kChunkChannels =
      ELEMENT_BYTES == 2 && kShape.source.width % 16 == 0 ? 16 : 8;
  static constexpr int kChunks = kShape.pack * kShape.source.width / kChunkChannels;
  static constexpr int kLaneSources = kChunkChannels / 4;
  static constexpr int kDepth = kLaneSources * ELEMENT_BYTES / 4;  // A lane's words along K.
  static constexpr int kBlocks = kShape.tile_channels / 8;         // Of result channels.
  static constexpr int kWeightWords = kTaps * kBlocks * kDepth, kWeightLanes = 32;
  static constexpr int kStagedWords = kWeightWords;
  static constexpr int kPairs = kTileW / 2, kSpread = columns().spread;

  float sums[kTileH][kPairs][kBlocks][kShape.pack][4] = {};

  WS_FUNCTION u32 worker_in_warp() { return thread_id() % 32 / 4; }
  WS_FUNCTION u32 channel_lane() { return thread_id() % 4; }

  // Channels are dealt to mma's rows and columns so that each lane's are adjacent in memory.
  WS_FUNCTION WeightSlot slot_of(u32 result, u32 source, u32 tap) {
    if (kShape.pack == 2) source += result / 4 * 4;
    const u32 column = result / kLaneChannels * 2 + result % 2;
    const u32 block = result % kLaneChannels / 2;
    const u32 byte = source % kLaneSources * ELEMENT_BYTES;
    return {source / kChunkChannels, column * 4 + source % kChunkChannels / kLaneSources,
            (tap * kBlocks + block) * kDepth + byte / 4, byte % 4 / 2};
  }
  WS_FUNCTION void put_weight(char* to, Element weight) {
#if ELEMENT_IS_FP32
    weight = bits_float(round_to_tf32(float_bits(weight)));
#endif
    *reinterpret_cast<Element*>(to) = weight;
  }
  WS_FUNCTION void load_weights(u32* words, const char* chunk) {
    const bool same_group = kShape.pack == 1 || worker_in_warp() / 4 == channel_lane() / 2;
    load_lane_weights<kWeightWords, 32>(words, chunk, same_group);
  }

  // A pair's pixels are kSpread apart.
  static WS_CONSTEXPR int first_of(int pair) {
    return pair / kSpread * 2 * kSpread + pair % kSpread;
  }

  // mma's operands are adjacent registers, and a column is the first of one pair and the second of
  // another, so ptxas would move it to and fro for every mma. A copy that it cannot see through is
  // made once. Where loads or roundings leave no pair in place, each pair gets one.
  WS_FUNCTION u32 in_own_register(u32 word, int x, int tap) {
    constexpr bool kCopiesAll =
        kDepth == 2 && (kShape.channels_last || (ELEMENT_IS_FP32 && kPairs > 1));
    const int first = columns().source(x, tap), apart = columns().source(x + kSpread, tap) - first;
    const u32 zero = threadIdx.z;
    if ((first - columns().first()) / apart % 2 == 1) return word | zero;
    return kCopiesAll && kTapsW > 1 ? word ^ zero : word;
  }

  struct Fragments {
    u32 words[kPairs][kTapsW][kShape.pack][2 * kDepth];
  };

  WS_FUNCTION Fragments fragments_of(const Row<Source, kLaneSources>& row) {
    Fragments a;
    WS_UNROLL for (int pair = 0; pair < kPairs; ++pair) {
      WS_UNROLL for (int tap = 0; tap < kTapsW; ++tap) {
        if (!columns().reads(first_of(pair), tap)) continue;
        WS_UNROLL for (int i = 0; i < 2 * kDepth; ++i) {
          const int x = columns().source(first_of(pair) + i % 2 * kSpread, tap);
          const u32 word = ELEMENT_IS_FP32 ? round_to_tf32(row.word(i / 2, x))
                                           : row.pair(i / 2 * 2, x, i / 2 * 2 + 1, x);
          WS_UNROLL for (u32 group = 0; group < kShape.pack; ++group) {
            a.words[pair][tap][group][i] = kShape.pack == 1
                                               ? in_own_register(word, first_of(pair), tap)
                                           : channel_lane() / 2 == group ? word
                                                                         : 0;
          }
        }
      }
    }
    return a;
  }

  template <int kWords>
  WS_FUNCTION void multiply(float (&d)[4], const u32 (&a)[kWords], const u32* b) {
    if constexpr (kWords == 4) {
      mma<MmaInput::ELEMENT>(d, a, b[0], b[1]);
    } else {
      mma_half_depth<MmaInput::ELEMENT>(d, a[0], a[1], b[0]);
    }
  }

  template <class Also>
  __device__ __forceinline__ void add(const Window<Source>& window, const u32* weights,
                                      Also /*also*/) {
    slide_down<kLaneSources>(
        window, [](const auto& row) { return fragments_of(row); },
        [&](const Fragments& a, int y, int tap_row) {
          WS_UNROLL for (int tap = 0; tap < kTapsW; ++tap) {
            WS_UNROLL for (int pair = 0; pair < kPairs; ++pair) {
              if (!columns().reads(first_of(pair), tap)) continue;
              WS_UNROLL for (int i = 0; i < kBlocks * kShape.pack; ++i) {
                const int block = i / kShape.pack, group = i % kShape.pack;
                multiply(sums[y][pair][block][group], a.words[pair][tap][group],
                         weights + ((tap_row * kTapsW + tap) * kBlocks + block) * kDepth);
              }
            }
          }
        });
  }

  __device__ __forceinline__ float sum(int y, int x, int channel) const {
    const auto& groups = sums[y][x / (2 * kSpread) * kSpread + x % kSpread][channel / 2];
    const int i = x / kSpread % 2 * 2 + channel % 2;
    return channel_lane() < 2 ? groups[0][i] : groups[kShape.pack - 1][i];
  }
};

#else
// A row of a depthwise filter as a banded matrix, which takes 16 or more source columns to 8 result
// columns. A quad shares a tile 16 columns wide, each lane with two columns of each half, and mma's
// 16 rows are both halves of the warp's 8 tiles.
struct Engine : EngineDefaults {
  static constexpr int kWarpWorkers = 8;
  static constexpr int kOwnerChannels = kShape.pack, kLaneChannels = kShape.pack;
  static constexpr int kChunks = 1, kChunkChannels = kShape.pack, kLaneSources = kShape.pack;
  static constexpr int kFirst = columns().band_first(), kBlocks = columns().band_blocks();
  static constexpr int kWeightWords = kShape.pack * kTapsH * kBlocks;
  static constexpr int kStagedWords = kShape.pack * kTaps, kWeightLanes = 1;
  static constexpr int kColumnLanes = 4;

  float sums[kTileH][kShape.pack][4] = {};

  WS_FUNCTION u32 worker_in_warp() { return thread_id() % 32 / 4; }
  WS_FUNCTION u32 column_shift() { return thread_id() % 4 * 2; }
  static WS_CONSTEXPR bool holds_column(int x) { return x % 8 < 2; }

  WS_FUNCTION WeightSlot slot_of(u32 result, u32 /*source*/, u32 tap) {
    return {0, 0, result * kTaps + tap, 0};
  }
  WS_FUNCTION void put_weight(char* to, Element weight) { *reinterpret_cast<u32*>(to) = weight; }
  WS_FUNCTION void load_weights(u32* words, const char* chunk) {
    const auto* staged = reinterpret_cast<const u32*>(chunk);
    WS_UNROLL for (int block = 0; block < kBlocks; ++block) {
      const int source = kFirst + 8 * block + column_shift();
      const int low = columns().tap(worker_in_warp(), source);
      const int high = columns().tap(worker_in_warp(), source + 1);
      WS_UNROLL for (int row = 0; row < kShape.pack * kTapsH; ++row) {
        words[row * kBlocks + block] = (low < 0 ? 0 : staged[row * kTapsW + low]) |
                                       (high < 0 ? 0 : staged[row * kTapsW + high]) << 16;
      }
    }
  }

  struct Fragments {
    u32 words[kShape.pack][kBlocks + 1];
  };

  WS_FUNCTION Fragments fragments_of(const Row<Source, kShape.pack>& row) {
    Fragments a;
    WS_UNROLL for (int channel = 0; channel < kShape.pack; ++channel) {
      WS_UNROLL for (int block = 0; block <= kBlocks; ++block) {
        const int x = kFirst + 8 * block;
        a.words[channel][block] = row.pair(channel, x, channel, x + 1);
      }
    }
    return a;
  }

  template <class Also>
  __device__ __forceinline__ void add(const Window<Source>& window, const u32* weights,
                                      Also /*also*/) {
    slide_down<kShape.pack>(
        window, [](const auto& row) { return fragments_of(row); },
        [&](const Fragments& fragments, int y, int tap_row) {
          WS_UNROLL for (int channel = 0; channel < kShape.pack; ++channel) {
            const u32* a = fragments.words[channel];
            const u32* b = weights + (channel * kTapsH + tap_row) * kBlocks;
            auto& d = sums[y][channel];
            WS_UNROLL for (int i = 0; i + 2 <= kBlocks; i += 2) {
              mma<MmaInput::ELEMENT>(d, {a[i], a[i + 1], a[i + 1], a[i + 2]}, b[i], b[i + 1]);
            }
            if (kBlocks % 2 == 1) {
              mma_half_depth<MmaInput::ELEMENT>(d, a[kBlocks - 1], a[kBlocks], b[kBlocks - 1]);
            }
          }
        });
  }

  // The band's zeros spread a NaN or an infinity along its row, so each NaN is replaced by
  // direct(y, x, channel). The one loop keeps the code short, and the selects keep the registers.
  template <class Direct>
  __device__ __forceinline__ void redo_nans(Direct direct) {
    constexpr int kSums = kTileH * kShape.pack * 4;
    const auto at = [&](int i) -> float& {
      return sums[i / 4 / kShape.pack][i / 4 % kShape.pack][i % 4];
    };
    // What is not finite reaches all 8 columns of its half, so one column of each half will tell.
    float probe = 0;
    WS_UNROLL for (int i = 0; i < kSums; i += 4) probe = multiply_add(at(i), at(i + 2), probe);
    if (probe * 0 == 0) return;
#pragma unroll 1
    for (int i = 0; i < kSums; ++i) {
      const float redone = direct(i / 4 / kShape.pack, i % 4 / 2 * 8 + i % 2, i / 4 % kShape.pack);
      WS_UNROLL for (int j = 0; j < kSums; ++j) {
        const float sum = at(j);
        at(j) = j == i && sum != sum ? redone : sum;
      }
    }
  }

  __device__ __forceinline__ float sum(int y, int x, int channel) const {
    return sums[y][channel][x / 8 * 2 + x % 2];
  }
};
#endif

}  // namespace warpsmith::conv::grouped
