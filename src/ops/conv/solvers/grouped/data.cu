// The forward pass and the data gradient of depthwise and grouped convolutions; see params.h.
//
// Example options: -DELEMENT=bf16 -DENGINE=0 -DEPILOGUE=15 -DSTATISTICS=1 -DSHAPE=.volume=1,
//   .planes={3,1,1,1,0,1},.rows={3,1,1,1,1,2},.columns={3,1,1,1,1,2},.tile_channels=1,
//   .pack=1,.filter_rows=3,.resident_threads=512,.source={1,2,0,{-1,2,2},{-1,2,2}},
//   .result={1,2,0,{0,1,2},{0,1,2}}
// Example options: -DELEMENT=bf16 -DENGINE=1 -DSHAPE=.volume=0,
//   .planes={1,1,1,1,0,1},.rows={3,1,1,1,1,2},.columns={3,1,1,1,1,2},.tile_channels=8,
//   .pack=1,.filter_rows=3,.resident_threads=512,.source={8,2,0,{-1,2,2},{-1,2,2}},
//   .result={8,2,0,{0,1,2},{0,1,2}}
// Example options: -DELEMENT=bf16 -DENGINE=2 -DSHAPE=.volume=0,
//   .planes={1,1,1,1,0,1},.rows={3,1,1,1,1,2},.columns={3,1,1,1,1,16},.tile_channels=1,
//   .pack=1,.filter_rows=3,.resident_threads=512,.source={1,2,0,{-1,2,2},{-2,21,16}},
//   .result={1,2,0,{0,1,2},{0,15,16}}
#include "kernel/nvidia/opaque.cuh"
#include "ops/conv/solvers/grouped/tile_epilogue.cuh"
#include "ops/conv/solvers/grouped/weight_sums.cuh"

namespace warpsmith::conv::grouped {

// A chunk of the sum is some source channels under one slice of the filter.
constexpr int kChunks = kSlices * Engine::kChunks;
constexpr int kWeightVectors = quotient_up(Engine::kStagedWords, 4);
constexpr int kVectorBytes = 16 * Engine::kWeightLanes;
constexpr int kChunkBytes = kWeightVectors * kVectorBytes;

// Reads the block's filters in the order of global memory, and scatters them to their lanes. A
// thread takes a piece of a filter at a time: a slice, or one row of a large one.
WS_FUNCTION void stage_weights(const Params& p, u32 first_group,
                               const Element* __restrict__ weights, char* to) {
  constexpr u32 kPairs = kShape.source.width * kShape.result.width;
  constexpr int kCount = kTaps <= 64 ? kTaps : kTapsW;
  constexpr u32 kPieces = kFilterTaps / kCount;
  constexpr int kBatch = kPairs < 64 ? 1 : quotient_up(32, kCount);
  const Filter& filter = p.filter;
  const u32 count = filter.block_groups * kPairs * kPieces;
  const bool results_adjacent = filter.result < filter.source;
#pragma unroll 1
  for (u32 start = thread_id(); start < count; start += kBatch * blockDim.x) {
    Element taps[kBatch][kCount];
    u32 channel[kBatch], source[kBatch], first_tap[kBatch];
    WS_UNROLL for (int i = 0; i < kBatch; ++i) {
      const u32 index = start + i * blockDim.x;
      const u32 group = index / kPieces / kPairs, pair = index / kPieces % kPairs;
      const u32 result = results_adjacent ? pair % kShape.result.width : pair / kShape.source.width;
      source[i] = results_adjacent ? pair / kShape.result.width : pair % kShape.source.width;
      channel[i] = group * kShape.result.width + result;
      first_tap[i] = index % kPieces * kCount;
      const bool exists = index < count && first_group + group < filter.groups;
      const i32 first = filter.first + (first_group + group) * filter.group +
                        result * filter.result + source[i] * filter.source +
                        tap_offset(filter, first_tap[i]);
      WS_UNROLL for (int tap = 0; tap < kCount; ++tap) {
        const i32 offset = first + tap_offset(filter, tap);
        taps[i][tap] = exists ? __ldg(weights + offset) : 0;
      }
    }
    WS_UNROLL for (int i = 0; i < kBatch; ++i) {
      if (start + i * blockDim.x >= count) break;
      char* slice = to + (channel[i] / Engine::kOwnerChannels * p.owner_weight_bytes +
                          first_tap[i] / kTaps * Engine::kChunks * kChunkBytes);
      WS_UNROLL for (int tap = 0; tap < kCount; ++tap) {
        const WeightSlot slot = Engine::slot_of(channel[i] % Engine::kOwnerChannels, source[i],
                                                (kCount == kTaps ? 0 : first_tap[i] % kTaps) + tap);
        Engine::put_weight(slice + (slot.chunk * kChunkBytes + slot.word / 4 * kVectorBytes +
                                    slot.lane * 16 + slot.word % 4 * 4 + slot.half * 2),
                           taps[i][tap]);
      }
    }
  }
}

WS_KERNEL(kShape.resident_threads, 1)
grouped_data(MADE_OPERAND_PARAMETERS const Element* __restrict__ input,
             const Element* __restrict__ weights, Element* result, float* partials,
             const Element* __restrict__ x, float* dw_partials, const __grid_constant__ Params p,
             EPILOGUE_PARAMETERS) {
  extern __shared__ __align__(16) char shared[];
  const SourceTensor source{p, input, MADE_OPERAND_FIELDS};
  write_made_operand(&source.maker, blockDim.x);
  prefetch_inputs(p, source.input, weights);
  const Position place = place_of_block(p.walk);
  const Role role = role_of_thread<Engine::kWarpWorkers>(p.walk, Engine::worker_in_warp());
  const u32 first_result = role.owner * Engine::kOwnerChannels;
  const u32 lane_result = first_result + Engine::channel_lane() * Engine::kLaneChannels;
  const u32 lane_source = first_result / kShape.result.width * kShape.source.width +
                          Engine::channel_lane() * Engine::kLaneSources;
  const char* own_weights = shared + p.weights_offset + role.owner * p.owner_weight_bytes;
  u32 words[Engine::kWeightWords];
  float gradient[Engine::kLaneChannels][kShape.with_dw ? kTaps : 1] = {};
  TileEpilogue epilogue(p, EPILOGUE_OF_KERNEL, shared, result);

  const auto prepare = [&] {
    epilogue.load_terms(in_result(p, place, place.image, {0, lane_result}));
    stage_weights(p, place.channel * p.filter.block_groups, weights, shared + p.weights_offset);
    if constexpr (kChunks == 1) {
      block_barrier();
      Engine::load_weights(words, own_weights);
    }
  };

  const auto compute = [&](u32 step, u32 stage, const Tile& tile, u32 z) {
    const u32 shift = Engine::column_shift();
    const Position corner = Result::corner(tile, z, lane_result, shift);
    const Position at = in_result(p, place, step, corner);
    // The products of dw have the same values of dy as those of dx.
    float xs[kTileH][kTileW][Engine::kLaneChannels];
    if constexpr (kShape.with_dw) epilogue.load_x(stage, corner, at, xs);
    const auto add_to_dw = [&](float dy, int row, int column, int channel, int tap) {
      if (kShape.with_dw)
        gradient[channel][tap] = multiply_add(dy, xs[row][column][channel], gradient[channel][tap]);
    };
    Engine engine;
#pragma unroll 1
    for (u32 chunk = 0; chunk < kChunks; ++chunk) {
      const u32 slice = kSlices > 1 ? chunk / Engine::kChunks : 0;
      if (!planes().reads(z, slice / kBands)) continue;
      if constexpr (kChunks > 1) Engine::load_weights(words, own_weights + chunk * kChunkBytes);
      const u32 channel = lane_source + (chunk - slice * Engine::kChunks) * Engine::kChunkChannels;
      engine.add({p.source, shared + stage, Source::corner(tile, z, channel, shift, slice)}, words,
                 add_to_dw);
    }
    if (!tile.exists) return;
    engine.redo_nans([&](int row, int column, int channel) {
      // Worked out afresh, so that this rare path keeps no registers through the products.
      const Position first = in_result(p, place_of_block(p.walk, opaque(block_x())), step, corner);
      return direct_result(p, source, weights,
                           {first.image, first.channel + channel, first.plane, first.row + row,
                            first.column + column});
    });
    epilogue.finish_tile(engine, stage, corner, at);
  };

  walk_steps(
      p, place, shared, source, [&](u32 step, u32 stage) { epilogue.fetch(step, stage, x); },
      prepare,
      [&](u32 step, u32 stage) {
        for_each_tile<Engine::kWarpWorkers>(p.walk, role, [&](const Tile& tile) {
#pragma unroll 1
          for (u32 z = 0; z < kTileD; ++z) compute(step, stage, tile, z);
        });
        block_barrier();
        epilogue.store(step, stage);
      });
  if constexpr (STATISTICS) epilogue.write_statistics(partials, place, role, lane_result);
  if constexpr (kShape.with_dw) {
    auto* copies = reinterpret_cast<float*>(shared);
    block_barrier();
    WS_UNROLL for (int i = 0; i < Engine::kLaneChannels * kTaps; ++i) {
      if (role.computes)
        copies[role.worker * p.copy_floats + place_in_copy(lane_result * kTaps + i)] =
            gradient[i / kTaps][i % kTaps];
    }
    total_copies(
        p, place, source, [&](const Position& at) { return epilogue.x_at(x, at); }, copies);
    write_partials(p, place, copies, dw_partials, /*flips=*/true);
  }
}

}  // namespace warpsmith::conv::grouped
