// How the tiles of a product are dealt out to blocks, and how those write them (tile_store.cuh).
#pragma once

#include <functional>

#include "matmul/epilogue.hpp"
#include "matmul/wgmma/params.h"
#include "matmul/wgmma/tiling.hpp"

namespace warpsmith::mm::wgmma {

// What a result's layout allows.
struct ResultLayout {
  Epilogue epilogue;  // The kernel's own.
  DataType dtype;     // The factors'.
  bool rows_innermost = true;
  int vector = 1;  // The elements that a thread can write at once.
  bool suits_tma = false;
  bool has_whole_rows = false;  // Each row of a tile is aligned pieces of 16 bytes.
  bool prefers_rows = false;    // The threads copy them out faster than TMA.
  bool can_prefetch = false;    // There are a map and a warp for tensors like it.
  bool is_dense = false;        // An element's offset is its bit in a mask.
  bool columns_are_channels = true;
  double bytes_written = 0;  // For each accumulator, with all that shares its sector.
  double write_penalty = 1;
  // The tiles that write to one sector, and whether a tile's lines end within one.
  double sector_sharers = 1;
  bool splits_sectors = false;
};

// Of tiles, or of the clusters' rectangles of them.
struct TileCounts {
  std::int64_t across;
  std::int64_t down;
  std::int64_t down_an_image;  // 0 if a tile may hold rows of two.
  double imbalance = 0;        // The extra tiles that the unluckiest SM gets, in effect.
  // The steps of every tile, if the kernel can keep columns that tiles have in common.
  std::int64_t common_steps = 0;
  // The blocks that an SM runs in turn. SMs get unequal shares of DRAM's rate, so with one each the
  // fastest would end early.
  std::int64_t rounds = 1;
};

// Those rounds, for a product that moves so many bytes, and has so many flops of 16 bits.
std::int64_t rounds_for(const DeviceInfo& device, double bytes, double flops);

struct Sharing {
  std::int64_t multicast = 1;  // Blocks that share their columns.
  std::int64_t cluster = 1;    // Blocks that share one tile's sum. With 1, blocks are persistent.
  std::int64_t row_multicast = 1;  // Blocks that share their rows. It divides the tiles across.

  static Sharing from(const Config& config, std::int64_t cluster);
  std::int64_t tiles() const { return multicast * row_multicast; }  // Of a cluster.
  std::int64_t blocks() const { return tiles() * cluster; }
};

struct Traffic {
  double memory_us;  // In which DRAM moves the tensors.
  // The cost::misalignment() of each operand.
  double row_price = 1, column_price = 1;
  // The shares of the boxes that lie within the tensors.
  double row_share = 1, column_share = 1;
  // Of the steps, those whose boxes end in zeros: along the sum, and along the columns.
  double filled_share = 0, filled_column_share = 0;
};

class TileLaunch {
 public:
  // `config` has the field `row_stores` if add_configs() gave it one. `own_header_bytes` are the
  // kernel's, at the end of the header.
  TileLaunch(const DeviceInfo& device, const Tiling& tiling, const Config& config, Sharing sharing,
             const TileCounts& counts, const ResultLayout& layout, int own_header_bytes = 0);

  // Adds `config` if it fits, and its variants that are worth trying.
  void add_configs(std::vector<Config>& configs, const Config& config) const;

  // For a launch with no multicast: the configs with it that are worth trying, where `across` tiles
  // have the same rows.
  std::vector<Config> with_multicast(const Config& config, std::int64_t across, double steps) const;

  const Tiling& tiling() const { return tiling_; }
  const Sharing& sharing() const { return sharing_; }
  std::int64_t stages() const;
  std::int64_t tiles() const { return counts_.across * counts_.down; }
  std::int64_t tiles_down() const { return counts_.down; }
  std::int64_t slots() const;  // The tiles that can run at one time.
  std::int64_t wave() const {
    return schedule_.wave.value;
  }  // And those that the grid begins with.
  bool finds_statistics() const { return parts_ > 0; }

  // The tiles that the busiest SM gets, and the clocks in which a block's consumers write one.
  double tiles_per_sm() const;
  double store_clocks() const;
  // The time in which L2 takes the result, beyond what DRAM does.
  double scattering_us() const;
  // Of a tma_kernel.cuh whose tiles have so many steps.
  double estimate_us(double steps, const Traffic& traffic) const;
  double statistics_us() const;

  // Maps of an operand like the result, with boxes of one chunk.
  using MapOf = std::function<TensorMapRef(int operand, int chunk_columns)>;
  // Gives `launch` its grid and STORE_PARAMETERS, and appends it and any merge of statistics.
  void append(Recipe& recipe, Launch launch, BufferRef result, const MapOf& store_map,
              const MapOf& load_map) const;

 private:
  bool finishes_in_registers() const { return store_ == Store::kTma || store_ == Store::kRows; }
  int chunk_columns() const;
  int input_stage_bytes() const;
  void choose_store();
  void schedule_tiles();
  void keep_columns();

  const DeviceInfo& device_;
  Tiling tiling_;
  Sharing sharing_;
  TileCounts counts_;
  ResultLayout layout_;
  Store store_ = Store::kDirect;
  std::int64_t parts_ = 0;  // Of each statistic.
  TileSchedule schedule_{};
};

}  // namespace warpsmith::mm::wgmma
