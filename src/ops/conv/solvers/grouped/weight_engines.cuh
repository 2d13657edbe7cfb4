// The arithmetic of the weight gradient. An engine keeps its sums for a block's whole life and adds
// one tile at a time. An owner is kOwnerSources channels of x by kOwnerResults channels of dy,
// within a slot of packed groups; a lane reads kLaneSources and kLaneResults of them.
//
// for_each_sum() calls visit(copy, channel of dy, channel of x, tap, sum), with channels counted
// within the owner. A worker, or a warp of them, ends with kCopies sums for each weight.
#pragma once

#include "kernel/nvidia/mma.cuh"
#include "ops/conv/solvers/grouped/window.cuh"

namespace warpsmith::conv::grouped {

// Every row of dy's tile. Each is loaded just before its first use, and dies after its last.
template <int kChannels>
struct ResultRows {
  Row<Result, kChannels> rows[kTileH];

  __device__ __forceinline__ explicit ResultRows(const Window<Result>& window) {
    WS_UNROLL for (int y = 0; y < kTileH; ++y) rows[y].load(window, y);
  }
};

// What the engines have in common unless they say otherwise.
struct EngineDefaults {
  static constexpr int kCopies = 1;

  WS_FUNCTION u32 channel_lane() { return 0; }
  WS_FUNCTION u32 source_shift() { return 0; }
  WS_FUNCTION u32 result_shift() { return 0; }
};

#if ENGINE == WS_ENGINE_FFMA
// A lane sums its own tiles. Packed groups are depthwise channels that one NHWC load brings.
struct Engine : EngineDefaults {
  static constexpr int kWarpWorkers = 1;
  static constexpr int kOwnerSources = kShape.pack, kLaneSources = kShape.pack;
  static constexpr int kOwnerResults = kShape.tile_channels, kLaneResults = kShape.tile_channels;

  float sums[kTaps][kLaneResults] = {};

  WS_FUNCTION u32 worker_in_warp() { return 0; }

  __device__ __forceinline__ void add(const Window<Source>& source, const Window<Result>& result,
                                      bool /*exists*/) {
    using Floats = FloatRow<kLaneSources>;
    const ResultRows<kLaneResults> dy(result);
    slide_down<kLaneSources>(
        source, [](const auto& row) { return Floats(row); },
        [&](const Floats& row, int y, int tap_row) {
          WS_UNROLL for (int x = 0; x < kTileW; ++x) {
            WS_UNROLL for (int tap = 0; tap < kTapsW; ++tap) {
              if (!Floats::meets(x, tap)) continue;
              WS_UNROLL for (int k = 0; k < kLaneResults; ++k) {
                float& sum = sums[tap_row * kTapsW + tap][k];
                sum = multiply_add(row.under(k % kShape.pack, x, tap), dy.rows[y].value(k, x), sum);
              }
            }
          }
        });
  }

  template <class Visit>
  __device__ __forceinline__ void for_each_sum(Visit visit) const {
    WS_UNROLL for (int k = 0; k < kLaneResults; ++k) {
      WS_UNROLL for (int tap = 0; tap < kTaps; ++tap)
          visit(0, k, k % kShape.pack, tap, sums[tap][k]);
    }
  }
};

#elif ENGINE == WS_ENGINE_MMA
// mma sums over the pixels of 4 tiles, one for each lane of a quad, and each quad reads two
// channels of both tensors. Narrow groups lie along the diagonal of the 16 x 16 product; the sums
// that mix two groups are dropped.
struct Engine : EngineDefaults {
  static constexpr int kWarpWorkers = 4;
  static constexpr int kOwnerSources = 16, kLaneSources = 2;
  static constexpr int kOwnerResults = 16, kLaneResults = 2;
  static constexpr int kWordPixels = 4 / ELEMENT_BYTES;
  static constexpr int kDepth = kTileW % (2 * kWordPixels) == 0 ? 2 : 1;  // A lane's words along K.
  static constexpr int kRuns = kTileW / (kDepth * kWordPixels);

  float sums[kTaps][kLaneSources][4] = {};

  WS_FUNCTION u32 worker_in_warp() { return thread_id() % 4; }
  WS_FUNCTION u32 channel_lane() { return thread_id() % 32 / 4; }

  // The operand word that starts at column x, whose second half, if any, is `apart` columns on.
  template <class AnyRow>
  WS_FUNCTION u32 operand(const AnyRow& row, int channel, int x, int apart) {
    return ELEMENT_IS_FP32 ? round_to_tf32(row.word(channel, x))
                           : row.pair(channel, x, channel, x + apart);
  }

  struct Fragments {
    u32 words[kRuns][kTapsW][kLaneSources][kDepth];
  };

  WS_FUNCTION Fragments fragments_of(const Row<Source, kLaneSources>& row) {
    Fragments b;
    WS_UNROLL for (int word = 0; word < kRuns * kDepth; ++word) {
      WS_UNROLL for (int tap = 0; tap < kTapsW; ++tap) {
        WS_UNROLL for (int c = 0; c < kLaneSources; ++c) {
          b.words[word / kDepth][tap][c][word % kDepth] =
              operand(row, c, columns().source(word * kWordPixels, tap), columns().stride);
        }
      }
    }
    return b;
  }

  __device__ __forceinline__ void add(const Window<Source>& source, const Window<Result>& result,
                                      bool exists) {
    const ResultRows<kLaneResults> dy(result);
    u32 a[kTileH][kRuns][4];
    WS_UNROLL for (int y = 0; y < kTileH; ++y) {
      WS_UNROLL for (int i = 0; i < 2 * kRuns * kDepth; ++i) {
        const u32 word = operand(dy.rows[y], i % 2, i / 2 * kWordPixels, 1);
        a[y][i / (2 * kDepth)][i % (2 * kDepth)] = exists ? word : 0;
      }
    }
    slide_down<kLaneSources>(
        source, [](const auto& row) { return fragments_of(row); },
        [&](const Fragments& fragments, int y, int tap_row) {
          WS_UNROLL for (int run = 0; run < kRuns; ++run) {
            WS_UNROLL for (int i = 0; i < kTapsW * kLaneSources; ++i) {
              const int tap = i / kLaneSources, c = i % kLaneSources;
              const auto& b = fragments.words[run][tap][c];
              auto& d = sums[tap_row * kTapsW + tap][c];
              if constexpr (kDepth == 2) {
                mma<MmaInput::ELEMENT>(d, a[y][run], b[0], b[kDepth - 1]);
              } else {
                mma_half_depth<MmaInput::ELEMENT>(d, a[y][run][0], a[y][run][1], b[0]);
              }
            }
          }
        });
  }

  template <class Visit>
  __device__ __forceinline__ void for_each_sum(Visit visit) const {
    WS_UNROLL for (int i = 0; i < 4 * kLaneSources; ++i) {
      const int c = i / 4, cell = i % 4;
      const u32 result = channel_lane() * 2 + cell / 2;
      const u32 source = (worker_in_warp() * 2 + cell % 2) * kLaneSources + c;
      WS_UNROLL for (int tap = 0; tap < kTaps; ++tap) {
        visit(0, result, source, tap, sums[tap][c][cell]);
      }
    }
  }
};

#else
// For each row of a depthwise filter, the products of 16 or more columns of x with 8 columns of dy,
// summed over rows and tiles. A tap is a diagonal of that matrix. Each lane of a quad has a tile of
// its own, 16 columns wide, whose halves share a word; each quad reads one column in 8 of dy.
struct Engine : EngineDefaults {
  static constexpr int kWarpWorkers = 4, kCopies = 8;
  static constexpr int kOwnerSources = kShape.pack, kLaneSources = kShape.pack;
  static constexpr int kOwnerResults = kShape.pack, kLaneResults = kShape.pack;
  static constexpr int kFirst = columns().band_first();
  static constexpr int kSpans = quotient_up(columns().band_blocks(), 2);

  float sums[kShape.pack][kTapsH][kSpans][4] = {};

  WS_FUNCTION u32 worker_in_warp() { return thread_id() % 4; }
  WS_FUNCTION u32 result_shift() { return thread_id() % 32 / 4; }
  WS_FUNCTION u32 source_shift() { return 2 * result_shift(); }

  struct Fragments {
    u32 words[kShape.pack][kSpans][2];
  };

  WS_FUNCTION Fragments fragments_of(const Row<Source, kShape.pack>& row) {
    Fragments a;
    WS_UNROLL for (int channel = 0; channel < kShape.pack; ++channel) {
      WS_UNROLL for (int i = 0; i < 2 * kSpans; ++i) {
        const int x = kFirst + i / 2 * 16 + i % 2;
        a.words[channel][i / 2][i % 2] = row.pair(channel, x, channel, x + 8);
      }
    }
    return a;
  }

  __device__ __forceinline__ void add(const Window<Source>& source, const Window<Result>& result,
                                      bool exists) {
    const ResultRows<kShape.pack> dy(result);
    slide_down<kShape.pack>(
        source, [](const auto& row) { return fragments_of(row); },
        [&](const Fragments& fragments, int y, int tap_row) {
          WS_UNROLL for (int channel = 0; channel < kShape.pack; ++channel) {
            const u32 b = exists ? dy.rows[y].pair(channel, 0, channel, 8) : 0;
            WS_UNROLL for (int span = 0; span < kSpans; ++span) {
              const auto& a = fragments.words[channel][span];
              mma_half_depth<MmaInput::ELEMENT>(sums[channel][tap_row][span], a[0], a[1], b);
            }
          }
        });
  }

  template <class Visit>
  __device__ __forceinline__ void for_each_sum(Visit visit) const {
    WS_UNROLL for (int i = 0; i < 4 * kSpans; ++i) {
      const int span = i / 4, cell = i % 4;
      const int result = worker_in_warp() * 2 + cell % 2;
      const int tap = columns().tap(result, kFirst + 16 * span + source_shift() + cell / 2);
      if (tap < 0) continue;
      WS_UNROLL for (int channel = 0; channel < kShape.pack; ++channel) {
        WS_UNROLL for (int row = 0; row < kTapsH; ++row) {
          visit(result, channel, channel, row * kTapsW + tap, sums[channel][row][span][cell]);
        }
      }
    }
  }
};
#endif

}  // namespace warpsmith::conv::grouped
