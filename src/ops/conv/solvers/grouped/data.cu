// The forward pass and the data gradient of depthwise and grouped convolutions; see params.h.
//
// Example options: -DELEMENT=bf16 -DENGINE=0 -DCHANNELS_LAST=0 -DSOURCE_WIDTH=1 -DRESULT_WIDTH=1
//   -DPACK=1 -DTILE_CHANNELS=1 -DSOURCE_VECTOR=2 -DRESULT_VECTOR=2 -DSOURCE_CHUNK=8
//   -DRESULT_CHUNK=8 -DRESIDENT_THREADS=512 -DTAPS_H=3 -DSTRIDE_H=1 -DSPREAD_H=1 -DDILATION_H=1
//   -DPAD_H=1 -DTILE_H=2 -DEDGE_H=0 -DSOURCE_SAFE_H=0 -DRESULT_SAFE_H=0 -DTAPS_W=3 -DSTRIDE_W=1
//   -DSPREAD_W=1 -DDILATION_W=1 -DPAD_W=1 -DTILE_W=2 -DEDGE_W=0 -DSOURCE_SAFE_W=0 -DRESULT_SAFE_W=0
//   -DEPILOGUE=1
// Example options: -DELEMENT=bf16 -DENGINE=1 -DCHANNELS_LAST=0 -DSOURCE_WIDTH=8 -DRESULT_WIDTH=8
//   -DPACK=1 -DTILE_CHANNELS=8 -DSOURCE_VECTOR=2 -DRESULT_VECTOR=2 -DSOURCE_CHUNK=8
//   -DRESULT_CHUNK=8 -DRESIDENT_THREADS=512 -DTAPS_H=3 -DSTRIDE_H=1 -DSPREAD_H=1 -DDILATION_H=1
//   -DPAD_H=1 -DTILE_H=2 -DEDGE_H=0 -DSOURCE_SAFE_H=0 -DRESULT_SAFE_H=0 -DTAPS_W=3 -DSTRIDE_W=1
//   -DSPREAD_W=1 -DDILATION_W=1 -DPAD_W=1 -DTILE_W=2 -DEDGE_W=0 -DSOURCE_SAFE_W=0 -DRESULT_SAFE_W=0
// Example options: -DELEMENT=bf16 -DENGINE=2 -DCHANNELS_LAST=0 -DSOURCE_WIDTH=1 -DRESULT_WIDTH=1
//   -DPACK=1 -DTILE_CHANNELS=1 -DSOURCE_VECTOR=2 -DRESULT_VECTOR=2 -DSOURCE_CHUNK=8
//   -DRESULT_CHUNK=8 -DRESIDENT_THREADS=512 -DTAPS_H=3 -DSTRIDE_H=1 -DSPREAD_H=1 -DDILATION_H=1
//   -DPAD_H=1 -DTILE_H=2 -DEDGE_H=0 -DSOURCE_SAFE_H=0 -DRESULT_SAFE_H=0 -DTAPS_W=3 -DSTRIDE_W=1
//   -DSPREAD_W=1 -DDILATION_W=1 -DPAD_W=1 -DTILE_W=16 -DEDGE_W=0 -DSOURCE_SAFE_W=0
//   -DRESULT_SAFE_W=0
#include "matmul/epilogue.h"
#include "ops/conv/solvers/grouped/data_engines.cuh"
#include "ops/conv/solvers/grouped/direct_sums.cuh"

namespace warpsmith::conv::grouped {

// Tiles pass through shared memory so that the stores are coalesced. They stay fp32 if there is an
// epilogue, which rounds once.
constexpr int kStagedBytes = EPILOGUE ? 4 : ELEMENT_BYTES;
constexpr int kWeightVectors = quotient_up(Engine::kStagedWords, 4);
constexpr int kVectorBytes = 16 * Engine::kWeightLanes;
constexpr int kChunkBytes = kWeightVectors * kVectorBytes;

// Reads kRows rows of the block's filters in the order of global memory, and scatters them to their
// lanes.
template <int kRows>
WS_FUNCTION void stage_weights(const Params& p, u32 first_group, i32 first_row,
                               const Element* __restrict__ weights, char* to) {
  constexpr u32 kPairs = SOURCE_WIDTH * RESULT_WIDTH;
  constexpr int kCount = kRows * TAPS_W;
  constexpr int kBatch = kPairs < 64 ? 1 : quotient_up(32, kCount);
  const Filter& filter = p.filter;
  const u32 count = filter.block_groups * kPairs;
  const bool results_adjacent = filter.result < filter.source;
#pragma unroll 1
  for (u32 start = thread_id(); start < count; start += kBatch * blockDim.x) {
    Element taps[kBatch][kCount];
    u32 channel[kBatch], source[kBatch];
    WS_UNROLL for (int i = 0; i < kBatch; ++i) {
      const u32 index = start + i * blockDim.x, group = index / kPairs, pair = index % kPairs;
      const u32 result = results_adjacent ? pair % RESULT_WIDTH : pair / SOURCE_WIDTH;
      source[i] = results_adjacent ? pair / RESULT_WIDTH : pair % SOURCE_WIDTH;
      channel[i] = group * RESULT_WIDTH + result;
      const bool exists = index < count && first_group + group < filter.groups;
      const i32 first = filter.first + (first_group + group) * filter.group +
                        result * filter.result + source[i] * filter.source + first_row * filter.row;
      WS_UNROLL for (int tap = 0; tap < kCount; ++tap) {
        const i32 offset = first + tap / TAPS_W * filter.row + tap % TAPS_W * filter.column;
        taps[i][tap] = exists ? __ldg(weights + offset) : 0;
      }
    }
    WS_UNROLL for (int i = 0; i < kBatch; ++i) {
      if (start + i * blockDim.x >= count) break;
      char* owner = to + channel[i] / Engine::kOwnerChannels * p.owner_weight_bytes;
      WS_UNROLL for (int tap = 0; tap < kCount; ++tap) {
        const WeightSlot slot = Engine::slot_of(channel[i] % Engine::kOwnerChannels, source[i],
                                                first_row * TAPS_W + tap);
        Engine::put_weight(owner + (slot.chunk * kChunkBytes + slot.word / 4 * kVectorBytes +
                                    slot.lane * 16 + slot.word % 4 * 4 + slot.half * 2),
                           taps[i][tap]);
      }
    }
  }
}

// Writes finish(channel, sum) for the lane's tile.
template <class Finish>
WS_FUNCTION void stage_tile(const Window<Result, kStagedBytes>& window, const Engine& engine,
                            Finish finish) {
  constexpr int kChannels = CHANNELS_LAST ? Engine::kLaneChannels : 1;
  constexpr int kColumns = CHANNELS_LAST ? 1 : Result::kVector;
  WS_UNROLL for (int channel = 0; channel < Engine::kLaneChannels; channel += kChannels) {
    WS_UNROLL for (int y = 0; y < TILE_H; ++y) {
      WS_UNROLL for (int x = 0; x < TILE_W; x += kColumns) {
        if (!Engine::holds_column(x)) continue;
        float values[kChannels * kColumns];
        WS_UNROLL for (int i = 0; i < kChannels * kColumns; ++i) {
          const int own = channel + i % kChannels;
          values[i] = finish(own, engine.sum(y, x + i % kColumns, own));
        }
        if (!window.has(y, x)) continue;
        char* to = window.at(channel, y, x);
        if constexpr (EPILOGUE) {
          store_floats(reinterpret_cast<float*>(to), values, kChannels * kColumns);
        } else {
          store_elements(reinterpret_cast<Element*>(to), values, kChannels * kColumns);
        }
      }
    }
  }
}

// Alpha, the bias and the norm were applied to the tiles, where the channel is known.
WS_FUNCTION void write_result(const Params& p, const char* shared, Element* result, u32 step,
                              Epilogue epilogue) {
  auto* bytes = reinterpret_cast<char*>(result);
  for_each_chunk(p.result_box, shared, bytes, step, p.result_offset, [&](auto chunks) {
    if constexpr (EPILOGUE) {
#pragma unroll 1
      for (int i = 0; i < min(kChunksAtOnce, chunks.count); ++i) {
        float values[RESULT_CHUNK];
        load_floats(reinterpret_cast<const float*>(shared + chunks.shared(i)), values,
                    RESULT_CHUNK);
        finish_scaled_vector(epilogue, result,
                             reinterpret_cast<Element*>(chunks.global(i)) - result, 0, 0, values,
                             RESULT_CHUNK);
      }
    } else {
      move_chunks<RESULT_CHUNK * ELEMENT_BYTES>(
          chunks, [&](int i) { return shared + chunks.shared(i); },
          [&](int i) { return chunks.global(i); });
    }
  });
}

WS_KERNEL(RESIDENT_THREADS, 1)
grouped_data(const Element* __restrict__ source, const Element* __restrict__ weights,
             Element* result, const __grid_constant__ Params p, EPILOGUE_PARAMETERS) {
  extern __shared__ __align__(16) char shared[];
  prefetch_inputs(p, source, weights);
  const Epilogue epilogue = EPILOGUE_OF_KERNEL;
  const Place place = place_of_block(p.walk);
  const u32 first_group = place.along[kChannel] * p.filter.block_groups;
  const Role role = role_of_thread<Engine::kWarpWorkers>(p.walk, Engine::worker_in_warp());
  const u32 first_result = role.owner * Engine::kOwnerChannels;
  const u32 lane_result = first_result + Engine::channel_lane() * Engine::kLaneChannels;
  const u32 lane_source =
      first_result / RESULT_WIDTH * SOURCE_WIDTH + Engine::channel_lane() * Engine::kLaneSources;
  const char* own_weights = shared + p.weights_offset + role.owner * p.owner_weight_bytes;
  char* staged = shared + p.result_offset;
  u32 words[Engine::kWeightWords];
  ChannelTerms terms[Engine::kLaneChannels] = {};

  const auto prepare = [&] {
    constexpr int kRows = kTaps <= 64 ? TAPS_H : 1;
#pragma unroll 1
    for (int row = 0; row < TAPS_H; row += kRows) {
      stage_weights<kRows>(p, first_group, row, weights, shared + p.weights_offset);
    }
    if constexpr (EPILOGUE) {
      const u32 first = first_group * RESULT_WIDTH + lane_result;
      WS_UNROLL for (int i = 0; i < Engine::kLaneChannels; ++i) {
        if (first + i < p.filter.groups * RESULT_WIDTH) {
          terms[i] = channel_terms(epilogue, first + i, 0);
        }
      }
    }
    if constexpr (Engine::kChunks == 1) {
      block_barrier();
      Engine::load_weights(words, own_weights);
    }
  };

  const auto compute = [&](u32 step, char* patch, const Tile& tile) {
    const u32 shift = Engine::column_shift();
    Engine engine;
#pragma unroll 1
    for (u32 chunk = 0; chunk < Engine::kChunks; ++chunk) {
      if constexpr (Engine::kChunks > 1)
        Engine::load_weights(words, own_weights + chunk * kChunkBytes);
      engine.add({p.source, patch, tile, lane_source + chunk * Engine::kChunkChannels, shift},
                 words);
    }
    if (!tile.exists) return;
    engine.redo_nans([&](int y, int x, int channel) {
      const Walk& walk = p.walk;
      return direct_result(
          p, source, weights,
          {step * walk.images + tile.image, first_group + lane_result + channel,
           (place.along[kRow] * walk.tile_rows.value + tile.row) * TILE_H + y,
           (place.along[kColumn] * walk.tile_columns.value + tile.column) * TILE_W + shift + x});
    });
    stage_tile({p.result, staged, tile, lane_result, shift}, engine,
               [&](int channel, float sum) { return scaled(terms[channel], sum); });
  };

  walk_steps(
      p, place, shared,
      [&](u32 step, u32 stage) {
        fetch_box<SOURCE_CHUNK>(p.source_box, shared, source, step, stage);
      },
      prepare,
      [&](u32 step, u32 stage) {
        for_each_tile<Engine::kWarpWorkers>(
            p.walk, role, [&](const Tile& tile) { compute(step, shared + stage, tile); });
        block_barrier();
        write_result(p, shared, result, step, epilogue);
      });
}

}  // namespace warpsmith::conv::grouped
