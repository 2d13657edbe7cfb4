// The epilogue of a block that takes tile after tile, with any Store. A tile is a
// Destination of store.cuh that also has:
//   u32 index, channel, columns                     its number, its first column's channel, and how
//                                                   many columns the result has from there on
//   i64 row_start(u32 row)                          the offset of a row's first element, or kNoRow
//   void copy_out(map, from, row, column)           these two issue the copies of one chunk
//   void copy_in(map, to, barrier, row, column)
#pragma once

#include "kernel/warp.cuh"
#include "matmul/wgmma/tile_statistics.cuh"

struct Tiles {
  static constexpr Store kStore{STORE};
  static constexpr bool kFindsStatistics = STATISTICS != 0;
  static constexpr bool kMulticast = MULTICAST;
};

// The last parameters of such a kernel, from TileLaunch. `second_map` is the preactivation's or the
// saved tensor's.
#define STORE_PARAMETERS                                                       \
  KERNEL_CONSTANT TensorMap result_map, KERNEL_CONSTANT TensorMap second_map,  \
      KERNEL_CONSTANT TensorMap residual_map, Output *result, float *partials, \
      KERNEL_CONSTANT TileSchedule schedule, EPILOGUE_PARAMETERS
#define STORE_OPERANDS                                                                   \
  StoreOperands {                                                                        \
    result_map, second_map, residual_map, result, partials, schedule, EPILOGUE_OF_KERNEL \
  }

struct StoreOperands {
  const TensorMap &result_map, &second_map, &residual_map;
  Output* result;
  float* partials;
  const TileSchedule& schedule;
  Epilogue epilogue;
};

// A block's place in its cluster's rectangle of tiles, and that rectangle's size.
struct ClusterPlace {
  u32 down = 0, across = 0;
  u32 height = 1, width = 1;

  __device__ explicit ClusterPlace(const TileSchedule& schedule) {
    if constexpr (Tiles::kMulticast) {
      down = cluster_rank();
      across = divmod(&down, schedule.cluster_across);
      height = schedule.cluster_down, width = schedule.cluster_across.value;
    }
  }

  // Of the block's tile in the `rectangle`th along that side.
  __device__ u32 first_row(u32 rectangle) const { return (rectangle * height + down) * kTileRows; }
  __device__ u32 first_column(u32 rectangle) const {
    return (rectangle * width + across) * Block::kWidth;
  }
};

// Calls visit(index) for each of this block's tiles.
template <class Visit>
WS_FUNCTION void for_each_tile(const TileSchedule& schedule, const Visit& visit) {
  if constexpr (Tiles::kStore == Store::kReduced) {
    visit(block_y());
  } else {
    u32 index = Tiles::kMulticast ? cluster_index() : block_x();
    const bool is_regular = index < schedule.regular_blocks;
    index += is_regular ? 0 : schedule.regular_count - schedule.regular_blocks;
    const u32 end = is_regular ? schedule.regular_count : schedule.count;
    const u32 step =
        is_regular ? schedule.regular_blocks : schedule.wave.value - schedule.regular_blocks;
    _Pragma("unroll 1") for (; index < end; index += step) { visit(index); }
  }
}

// Before start_block().
WS_FUNCTION void prepare_store(const StoreOperands& out, u32 warp) {
  if constexpr (InputRing::kExists) make_ring(InputRing(), warp);
  if (warp != kConsumerWarps + 3 || !elect_one()) return;
  if constexpr (Tiles::kStore == Store::kTma) prefetch_map(out.result_map);
  if constexpr (InputRing::kExists && EPILOGUE_HAS(saved)) prefetch_map(out.second_map);
  if constexpr (InputRing::kExists && EPILOGUE_HAS(residual)) prefetch_map(out.residual_map);
}

// By one producer warp. tile_at(index) makes a tile.
template <class TileAt>
WS_FUNCTION void load_inputs(const StoreOperands& out, const TileAt& tile_at) {
  if (!InputRing::kExists || !elect_one()) return;
  InputRing ring;
  for_each_tile(out.schedule, [&](u32 index) {
    const auto tile = tile_at(index);
    _Pragma("unroll 1") for (u32 first_row = 0; first_row < kConsumerRows; first_row += kSlabRows) {
      _Pragma("unroll 1") for (u32 column = 0; column < min(tile.columns, Block::kColumns);
                               column += Chunk::kColumns) {
        ring.wait_until_empty();
        ring.full().arrive_expecting(InputRing::kStageBytes);
        _Pragma("unroll 1") for (u32 consumer = 0; consumer < Block::kConsumers; ++consumer) {
          const auto load = [&](const TensorMap& map, Chunk to) {
            tile.copy_in(map, to.address, ring.full(), consumer * kConsumerRows + first_row,
                         column);
          };
          if (EPILOGUE_HAS(residual)) load(out.residual_map, ring.residual(consumer));
          if (EPILOGUE_HAS(saved)) load(out.second_map, ring.saved(consumer));
        }
        ring.advance();
      }
    }
  });
}

// What the producers do after their last tile: cluster barriers count every thread.
WS_FUNCTION void finish_producer() {
  __syncwarp();
  if constexpr (Tiles::kStore == Store::kReduced) attend_reduction();
}

// A consumer's side.
class TileStore {
 public:
  __device__ TileStore(const StoreOperands& out, u32 consumer) : out_(out), buffers_{consumer} {}

  // Before a tile's products.
  template <class Tile>
  __device__ void begin(const Tile& tile) {
    if constexpr (kInRegisters) {
      u32 image = divide(tile.index, out_.schedule.across);
      u32 row = divmod(&image, out_.schedule.rows_of_image);
      if constexpr (Tiles::kFindsStatistics) {
        const TileSchedule& schedule = out_.schedule;
        const u32 part = tile.index < schedule.regular_count
                             ? image * schedule.parts + divmod(&row, schedule.rows_of_wave)
                             : schedule.parts - (schedule.rows_of_image.value - row);
        if (part_ != kNoPart && (part != part_ || tile.channel != channel_)) flush_statistics();
        part_ = part, channel_ = tile.channel, columns_ = tile.columns;
      }
      WS_UNROLL for (int slab = 0; slab < Block::kSlabs && EPILOGUE_HAS(mask); ++slab) {
        masks_[slab].load(out_.epilogue.mask, row_start(tile, slab), tile.columns);
      }
      table_.fill(out_.epilogue, tile.channel, tile.columns, image);
    }
  }

  template <class Tile>
  __device__ void store(Accumulators& accumulators, const Tile& tile) {
    accumulators.restore(tile.columns);
    if constexpr (Tiles::kStore == Store::kDirect) {
      store_direct(accumulators, buffers_, tile);
    } else if constexpr (Tiles::kStore == Store::kReduced) {
      store_reduced(accumulators, buffers_.consumer, tile);
    } else {
      WS_UNROLL for (int slab = 0; slab < Block::kSlabs; ++slab)
          store_slab(accumulators.slabs[slab], slab, tile);
    }
  }

  // After the last tile. Shared memory must outlive its readers.
  __device__ void finish() {
    if constexpr (Tiles::kFindsStatistics) flush_statistics();
    if constexpr (Tiles::kStore == Store::kTma) wait_for_store_reads<0>();
  }

 private:
  static constexpr bool kInRegisters =
      Tiles::kStore == Store::kTma || Tiles::kStore == Store::kRows;
  static constexpr u32 kNoPart = ~0u;
  // With Store::kRows a warp copies its rows in passes, each lane 16 bytes in each.
  static constexpr int kLanesInRow = Chunk::kLineBytes / 16;
  static constexpr int kPasses = 16 * kLanesInRow / 32;
  using Values = float[Chunk::kValues];

  __device__ u32 first_row(int slab) const {
    return buffers_.consumer * kConsumerRows + slab * kSlabRows;
  }
  __device__ static u32 row_in_pass(int pass) { return (32 * pass + lane_id()) / kLanesInRow; }

  // Lanes l and l + 16 have the warp's row l.
  template <class Tile>
  __device__ i64 row_start(const Tile& tile, int slab) const {
    return tile.row_start(first_row(slab) + first_row_of_warp() + lane_id() % 16);
  }

  template <class Tile>
  __device__ void store_slab(const Accumulator& accumulator, int slab, const Tile& tile) {
    const i64 start = row_start(tile, slab);
    const u32 rows =
        Tiles::kFindsStatistics ? __ballot_sync(kAllLanes, start != kNoRow) & 0xFFFF : 0;
    i64 starts[kPasses];
    WS_UNROLL for (int pass = 0; pass < kPasses && Tiles::kStore == Store::kRows; ++pass) {
      starts[pass] = from_lane<u64>(start, row_in_pass(pass));
    }
    WS_UNROLL for (int chunk = 0; chunk < Chunk::kInSlab; ++chunk) {
      const u32 column = chunk * Chunk::kColumns;
      if (chunk > 0 && column >= tile.columns) break;
      const auto emit = [&](const Values& values, const TensorMap& map, void* tensor) {
        const Chunk staged{buffers_.take()};
        staged.write(values);
        if constexpr (Tiles::kStore == Store::kTma) {
          copy_by_tma([&] { tile.copy_out(map, staged.address, first_row(slab), column); });
        } else {
          copy_rows(staged, static_cast<Element*>(tensor) + column, starts, tile.columns - column);
        }
        return staged;
      };
      Values values;
      if constexpr (InputRing::kExists) inputs_.wait_until_full();
      apply_epilogue(values, accumulator + column / 2, masks_[slab], column);
      if constexpr (EPILOGUE_HAS(preactivation)) {
        emit(values, out_.second_map, out_.epilogue.preactivation);
        for_each_value(column, [&](int i, int /*own*/, const ChannelTerms& terms) {
          values[i] = finished(out_.epilogue, terms, values[i], 0, 0, true);
        });
      }
      const Chunk result = emit(values, out_.result_map, out_.result);
      if constexpr (Tiles::kFindsStatistics)
        statistics_.add(chunk, result, inputs_.saved(buffers_.consumer), rows);
      if constexpr (InputRing::kExists || Tiles::kStore == Store::kRows) __syncwarp();
      if constexpr (InputRing::kExists) {
        inputs_.advance();
        inputs_.release_previous();
      }
    }
    if constexpr (Tiles::kFindsStatistics) statistics_.count_rows(rows);
  }

  // Calls visit(i, column, terms) for each of this thread's values of the chunk at `first`. The
  // column is that of the first lane.
  template <class Visit>
  __device__ void for_each_value(int first, const Visit& visit) const {
    ChannelTerms terms[4];
    WS_UNROLL for (int i = 0; i < Chunk::kValues; ++i) {
      const int own = first + i / 4 * 8 + i % 2;
      if (i % 8 == 0) ChannelTable::read(terms, out_.epilogue, own);
      visit(i, own, terms[i % 8 / 4 * 2 + i % 2]);
    }
  }

  // With a preactivation, it stops there.
  __device__ void apply_epilogue(Values& values, const float* accumulators, const SlabMask& mask,
                                 int column) const {
    Values residual = {}, saved = {};
    if constexpr (EPILOGUE_HAS(residual)) inputs_.residual(buffers_.consumer).read(residual);
    if constexpr (kSavedGivesDerivative) inputs_.saved(buffers_.consumer).read(saved);
    u32 bits[2] = {};
    for_each_value(column, [&](int i, int own, const ChannelTerms& terms) {
      const int lower = i / 2 % 2;
      if (EPILOGUE_HAS(mask) && own % 32 == 0) bits[lower] = mask.word(own / 32, lower);
      values[i] = with_early_residual(scaled(terms, accumulators[i]), residual[i]);
      if (EPILOGUE_HAS(preactivation)) return;
      values[i] = finished(out_.epilogue, terms, values[i], residual[i], saved[i],
                           bits[lower] >> own % 32 & 1);
    });
  }

  template <class Issue>
  __device__ void copy_by_tma(const Issue& issue) const {
    const bool issues = thread_id() % 128 == 0;
    fence_async_proxy();
    // The one barrier both completes this buffer and frees the next.
    if (issues) wait_for_store_reads<(Block::kChunkBuffers > 2 ? Block::kChunkBuffers - 2 : 0)>();
    sync_warpgroup(buffers_.consumer);
    if (issues) issue(), commit_stores();
  }

  __device__ static void copy_rows(Chunk staged, Element* to, const i64 (&starts)[kPasses],
                                   u32 columns) {
    const u32 byte = lane_id() % kLanesInRow * 16, column = byte / ELEMENT_BYTES;
    u32 words[kPasses][4];
    __syncwarp();
    WS_UNROLL for (int pass = 0; pass < kPasses; ++pass) {
      load_shared(words[pass], staged.at(first_row_of_warp() + row_in_pass(pass), byte));
    }
    __syncwarp();  // There may be only the one buffer.
    WS_UNROLL for (int pass = 0; pass < kPasses; ++pass) {
      if (starts[pass] == kNoRow || column >= columns) continue;
      const u32(&own)[4] = words[pass];
      *reinterpret_cast<uint4*>(to + starts[pass] + column) = {own[0], own[1], own[2], own[3]};
    }
  }

  __device__ void flush_statistics() {
    const ClusterPlace place(out_.schedule);
    const u64 part =
        (u64{part_} * place.height + place.down) * Block::kConsumers + buffers_.consumer;
    statistics_.flush(out_.partials, part, out_.epilogue.params.result.channels, channel_, columns_,
                      buffers_.consumer, buffers_.next());
  }

  const StoreOperands& out_;
  ChunkBuffers buffers_;
  InputRing inputs_;
  ChannelTable table_;
  SlabMask masks_[Block::kSlabs];
  TileStatistics statistics_;
  u32 part_ = kNoPart;  // That the statistics so far are of, with these two.
  u32 channel_ = 0;
  u32 columns_ = 0;
};
