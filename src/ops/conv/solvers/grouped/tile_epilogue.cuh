// The epilogue, on a tile's sums while they are in registers. A lane keeps its channels for the
// block's whole life, and so their terms and statistics too; where those are kept for each image,
// a block has one image. The epilogue's tensors come and go through shared memory, as the source
// does, so that they arrive a step ahead and every access to global memory is coalesced.
#pragma once

#include "ops/conv/solvers/grouped/data_engines.cuh"
#include "ops/conv/solvers/grouped/saved_input.cuh"
#include "ops/conv/solvers/grouped/source_prologue.cuh"

namespace warpsmith::conv::grouped {

class TileEpilogue {
 public:
  __device__ TileEpilogue(const Params& p, Epilogue epilogue, char* shared, Element* result)
      : p_(p), epilogue_(epilogue), shared_(shared), result_(result) {}

  // `first` has the lane's first channel, and the block's first image.
  __device__ __forceinline__ void load_terms(const Position& first) {
    WS_UNROLL for (int i = 0; i < Engine::kLaneChannels; ++i) {
      const u32 channel = min(first.channel + i, p_.result.size[kChannel] - 1);
      terms_[i] = channel_terms(epilogue_, channel, first.image);
    }
  }

  __device__ __forceinline__ void fetch(u32 step, u32 stage, const Element* x) const {
    const auto fetch_input = [&](int input, const void* tensor) {
      fetch_box<kShape.result.chunk_bytes>(p_.result_box, shared_, tensor, step,
                                           staged(stage) + input * p_.result_bytes);
    };
    if (EPILOGUE_HAS(saved)) fetch_input(kSaved, epilogue_.saved);
    if (EPILOGUE_HAS(residual)) fetch_input(kResidual, epilogue_.residual);
    if (EPILOGUE_HAS(beta)) fetch_input(kOld, result_);
    if (kShape.with_dw == kDwFromX) fetch_input(kX, x);
  }

  // The x of the weight gradient under the lane's tile: 0 outside the tensor.
  __device__ __forceinline__ void load_x(
      u32 stage, const Position& corner, const Position& at,
      float (&values)[kTileH][kTileW][Engine::kLaneChannels]) const {
    const Window<Result> window(p_.result,
                                shared_ + stage + p_.source_bytes +
                                    (kShape.with_dw == kDwFromX ? kX : kSaved) * p_.result_bytes,
                                corner);
    const Extent extent(p_.result, at);
    WS_UNROLL for (int y = 0; y < kTileH; ++y) {
      WS_UNROLL for (int x = 0; x < kTileW; ++x) {
        float* own = values[y][x];
        const bool has = window.has(y, x) && extent.has(y, x);
        WS_UNROLL for (int i = 0; i < Engine::kLaneChannels; ++i) own[i] = 0;
        if (!has) continue;
        load_elements(reinterpret_cast<Element*>(window.at(0, y, x)), own, Engine::kLaneChannels);
        if (kShape.with_dw == kDwFromX) continue;
        WS_UNROLL for (int i = 0; i < Engine::kLaneChannels; ++i) own[i] =
            x_of_saved(epilogue_, terms_[i], own[i]);
        round_elements(own, Engine::kLaneChannels);
      }
    }
  }

  // One element of it, straight from global memory.
  __device__ __forceinline__ float x_at(const Element* x, const Position& at) const {
    if (kShape.with_dw == kDwFromX) return load_element(x + offset_in(p_.result, at));
    float value =
        load_element(static_cast<const Element*>(epilogue_.saved) + offset_in(p_.result, at));
    value = x_of_saved(epilogue_, channel_terms(epilogue_, at.channel, 0), value);
    round_elements(&value, 1);
    return value;
  }

  // The lane's tile starts at `corner` of the patch, which is `at` in the result.
  __device__ __forceinline__ void finish_tile(const Engine& engine, u32 stage,
                                              const Position& corner, const Position& at) {
    const Window<Result> window(p_.result, shared_ + staged(stage), corner);
    const Extent extent(p_.result, at);
    WS_UNROLL for (int first = 0; first < Engine::kLaneChannels; first += kChannels) {
      WS_UNROLL for (int y = 0; y < kTileH; ++y) {
        WS_UNROLL for (int x = 0; x < kTileW; x += kColumns) {
          if (!Engine::holds_column(x) || !window.has(y, x)) continue;
          auto* to = reinterpret_cast<Element*>(window.at(first, y, x));
          float values[kCount], residual[kCount] = {}, saved[kCount] = {};
          WS_UNROLL for (int i = 0; i < kCount; ++i) {
            const int channel = first + i % kChannels;
            values[i] = scaled(terms_[channel], engine.sum(y, x + i % kColumns, channel));
          }
          add_inputs(to, stage, values, residual, saved);
          WS_UNROLL for (int i = 0; i < kCount; ++i) {
            const u32 channel = first + i % kChannels, column = x + i % kColumns;
            const bool passes = EPILOGUE_HAS(mask) && extent.has(y, column) &&
                                mask_bit({at.image, at.channel + channel, at.plane, at.row + y,
                                          at.column + column});
            values[i] =
                finished(epilogue_, terms_[channel], values[i], residual[i], saved[i], passes);
          }
          store_elements(to, values, kCount);
          if constexpr (STATISTICS) {
            round_elements(values, kCount);
            WS_UNROLL for (int i = 0; i < kCount; ++i) {
              const int channel = first + i % kChannels, column = x + i % kColumns;
              // A tile that has any element has its first.
              if (y == 0 && column == 0 && count_ == 0) statistics_[channel].origin = values[i];
              if (extent.has(y, column)) {
                add_element(&statistics_[channel], values[i], saved[i] - terms_[channel].mean);
              }
            }
          }
        }
      }
    }
    int own_columns = 0;
    WS_UNROLL for (int x = 0; x < kTileW; ++x) own_columns +=
        Engine::holds_column(x) && x < extent.columns;
    count_ += min(max(extent.rows, 0), kTileH) * own_columns;
  }

  __device__ __forceinline__ void store(u32 step, u32 stage) const {
    store_box<kShape.result.chunk_bytes>(p_.result_box, shared_, result_, step, staged(stage));
    if (EPILOGUE_HAS(preactivation)) {
      store_box<kShape.result.chunk_bytes>(p_.result_box, shared_, epilogue_.preactivation, step,
                                           p_.preactivation_offset);
    }
  }

  // Merges the lanes' statistics into the block's one partial for each channel.
  __device__ __forceinline__ void write_statistics(float* partials, const Position& place,
                                                   const Role& role, u32 lane_result) const {
    const u32 channels = p_.filter.block_groups * kShape.result.width;
    auto* copies = reinterpret_cast<Partial*>(shared_);
    const u32 own_copy = role.worker * Engine::kColumnLanes + thread_id() % Engine::kColumnLanes;
    block_barrier();
    WS_UNROLL for (int i = 0; i < Engine::kLaneChannels; ++i) {
      if (role.computes)
        copies[(lane_result + i) * p_.copies + own_copy] = partial_of(statistics_[i], count_);
    }
    block_barrier();
    const u32 team = 1u << p_.team_bits, member = thread_id() & (team - 1);
    const u32 first_channel = place.channel * channels;
#pragma unroll 1
    for (u32 start = 0; start < channels; start += blockDim.x >> p_.team_bits) {
      const u32 channel = start + (thread_id() >> p_.team_bits);
      const bool exists = channel < channels && first_channel + channel < p_.result.size[kChannel];
      Partial total{};
#pragma unroll 1
      for (u32 copy = member; exists && copy < p_.copies; copy += team) {
        total = merged(total, copies[channel * p_.copies + copy]);
      }
#pragma unroll 1
      for (u32 apart = team / 2; apart > 0; apart /= 2) total = merged_with_lane(total, apart);
      if (exists && member == 0) {
        store_partial(partials, divide(block_x(), p_.walk.channel_blocks), p_.result.size[kChannel],
                      first_channel + channel, total);
      }
    }
  }

 private:
  // One access takes this many channels and columns.
  static constexpr int kChannels = kShape.channels_last ? Engine::kLaneChannels : 1;
  static constexpr int kColumns = kShape.channels_last ? 1 : Result::kVector;
  static constexpr int kCount = kChannels * kColumns;
  // The tensors that are read, by their places in a stage. The result overwrites the first.
  static constexpr int kSaved = 0, kResidual = EPILOGUE_HAS(saved),
                       kOld = kResidual + EPILOGUE_HAS(residual);
  static constexpr int kX = kOld + EPILOGUE_HAS(beta), kInputs = kX + (kShape.with_dw == kDwFromX);

  // What is left of the result from a tile's corner on.
  struct Extent {
    __device__ Extent(const View& result, const Position& at)
        : rows(at.image < result.size[kImage] && (!kShape.volume || at.plane < result.size[kPlane])
                   ? result.size[kRow] - at.row
                   : 0),
          columns(result.size[kColumn] - at.column) {}
    __device__ bool has(int y, int x) const { return y < rows && x < columns; }

    i32 rows, columns;
  };

  __device__ u32 staged(u32 stage) const {
    return kInputs > 0 ? stage + p_.source_bytes : p_.staged_offset;
  }

  // Makes `values` the activation's input. Their place in the staged result is `at`.
  __device__ __forceinline__ void add_inputs(Element* at, u32 stage, float* values, float* residual,
                                             float* saved) const {
    const auto moved = [&](i32 bytes) {
      return reinterpret_cast<Element*>(reinterpret_cast<char*>(at) + bytes);
    };
    float old[kCount] = {};
    if (EPILOGUE_HAS(saved)) load_elements(at, saved, kCount);
    if (EPILOGUE_HAS(residual)) load_elements(moved(kResidual * p_.result_bytes), residual, kCount);
    if (EPILOGUE_HAS(beta)) load_elements(moved(kOld * p_.result_bytes), old, kCount);
    WS_UNROLL for (int i = 0; i < kCount; ++i) {
      values[i] = with_early_residual(values[i], residual[i]);
      if (EPILOGUE_HAS(beta)) values[i] = multiply_add(epilogue_.params.beta, old[i], values[i]);
    }
    if (EPILOGUE_HAS(preactivation))
      store_elements(moved(p_.preactivation_offset - staged(stage)), values, kCount);
  }

  __device__ __forceinline__ bool mask_bit(const Position& at) const {
    const u32* size = p_.result.size;
    const u64 row = (u64{at.image} * size[kPlane] + at.plane) * size[kRow] + at.row;
    const u64 index = (row * size[kColumn] + at.column) * size[kChannel] + at.channel;
    return at.channel < size[kChannel] &&
           (static_cast<const u8*>(epilogue_.mask)[index / 8] >> index % 8 & 1);
  }

  const Params& p_;
  Epilogue epilogue_;
  char* shared_;
  Element* result_;
  ChannelTerms terms_[Engine::kLaneChannels];
  RunningStatistics statistics_[Engine::kLaneChannels] = {};
  u32 count_ = 0;  // Of each channel's elements.
};

}  // namespace warpsmith::conv::grouped
