#include "matmul/engine.hpp"

#include <algorithm>
#include <set>

#include "core/tensor.hpp"
#include "kernel/activation.hpp"
#include "kernel/defines.hpp"
#include "matmul/grid.hpp"
#include "tune/cost.hpp"

namespace warpsmith::mm {
namespace {

constexpr std::int64_t kMaxSplits = 1 << 14;

const Fitted kSplitSumPrice{1.88};
// An SM's clocks for each result that finish_vector() takes, which waits for every load.
const Fitted kChannelClocks{0.027};
const Fitted kTensorClocks{0.259};
const Fitted kCurveClocks{0.0458};
// For each element that a prologue makes as it is loaded, and for each step that waits for those.
const Fitted kMakingClocks{0.2};
const Fitted kMakingLatency{900};
// L2 takes a store that fills only part of a sector far more slowly than a whole one.
const Fitted kPartSectorPs{18.8};

double epilogue_clocks(const Epilogue& e) {
  const bool is_curve =
      e.activation != ActivationFunction::kIdentity && !has_two_slopes(e.activation);
  return kChannelClocks * (e.bias + 5 * e.norm + 3 * e.coefficients + 4 * e.mask) +
         kTensorClocks * (e.tensors_read() + e.preactivation) +
         kCurveClocks * is_curve * (1 + e.saved);
}

// A warp stores neighbouring columns, and several rows of them if the tile is narrow.
double part_sectors_us(const Contraction& c, const Engine::Grid& grid) {
  constexpr double kSectorBytes = 32, kNearlyWholeBytes = 20;
  const Tensor& result = c.tensors[c.result];
  const double size = size_of(result.dtype);
  double run = size * (1 + c.zero_offsets.size()) / grid.sectors_stored;
  if (c.m.least_stride(c.result) * size <= run)
    run *= std::max(1.0, (grid.store == kStoreVectors ? 128.0 : 32.0) / grid.tile.n);
  if (run >= kNearlyWholeBytes) return 0;
  return 1e-6 * kPartSectorPs * result.elements * size / std::min(run, kSectorBytes);
}

}  // namespace

Engine::Engine(Contraction product, const DeviceInfo& device, bool has_clusters)
    : product_(std::move(product)),
      device_(device),
      has_clusters_(has_clusters),
      store_(store_of(product_)) {
  const int vector = store_ == kStoreVectors ? 4 : 1;
  const double stores = (1.0 + product_.zero_offsets.size()) / (store_ == kStorePairs ? 2 : 1);
  sectors_stored_ = stores / (32 * vector) *
                    product_.n.pieces_touched(product_.result, vector,
                                              size_of(product_.tensors[product_.result].dtype), 32);
}

Refusal Engine::objection() const {
  if (product_.made && (is_wide_ || product_.span() > kMaxNarrowIndex)) {
    return "with a prologue, each tensor must span less than 2^31 elements";
  }
  const auto fits = [&](const Tile& tile) { return takes(tile, 1, 1); };
  if (refusal_ || std::ranges::any_of(tiles_, fits)) return refusal_;
  return "no tile both fits a block's shared memory and leaves the grid few enough blocks";
}

std::int64_t Engine::tile_count(const Tile& tile) const {
  return ceil_div(product_.m.size(), tile.m) * ceil_div(product_.n.size(), tile.n) *
         product_.groups.extent * product_.phases();
}

bool Engine::takes(const Tile& tile, std::int64_t cluster, std::int64_t splits) const {
  const bool may_split = product_.tensors[product_.result].elements <= kMaxNarrowIndex;
  const std::int64_t k = std::max<std::int64_t>(product_.k.size(), 1);
  const std::int64_t most_blocks = is_wide_ && !has_clusters_ ? std::int64_t{1} << 46 : 1 << 30;
  return tile.resident > 0 && cluster >= 1 && splits >= 1 &&
         cluster <= (has_clusters_ && device_.is_hopper() ? kMaxCluster : 1) &&
         splits <= (may_split ? kMaxSplits : 1) && (cluster * splits - 1) * tile.k < k &&
         tile_count(tile) <= most_blocks / (cluster * splits);
}

Engine::Grid Engine::grid_of(const Tile& tile, std::int64_t cluster, std::int64_t splits) const {
  const std::int64_t steps = ceil_div(product_.k.size(), cluster * splits * tile.k);
  double mean_steps = steps;
  for (const Window& window : product_.windows) {
    mean_steps *= static_cast<double>(window.taps) / (window.inflation * window.phase_taps());
  }
  return {tile,  cluster,    splits, tile_count(tile) * cluster * splits,
          steps, mean_steps, store_, sectors_stored_};
}

Config Engine::config_of(const Tile& tile, std::int64_t cluster, std::int64_t splits) const {
  return (has_clusters_ ? tile.config.with("cluster", cluster) : tile.config)
      .with("splits", splits);
}

Engine::Grid Engine::grid_of(const Config& config) const {
  const auto is_named = [&](const Tile& tile) {
    return std::ranges::all_of(tile.config.fields(), [&](const Config::Field& field) {
      return config[field.name] == field.value;
    });
  };
  return grid_of(*std::ranges::find_if(tiles_, is_named), config.value_or("cluster", 1),
                 config["splits"]);
}

bool Engine::accepts(const Config& config) const {
  const std::int64_t cluster = config.value_or("cluster", 1);
  const std::int64_t splits = config.value_or("splits", 1);
  return std::ranges::any_of(tiles_, [&](const Tile& tile) {
    return takes(tile, cluster, splits) && config == config_of(tile, cluster, splits);
  });
}

// The cuts that fill the device up to a few times, and that leave no part of k empty.
std::vector<Config> Engine::configs(bool may_split) const {
  constexpr std::int64_t kLongestSum = 1 << 16;
  const std::int64_t k = product_.k.size(), sms = device_.sm_count;
  std::vector<RankedConfig> ranked;
  for (const Tile& tile : tiles_) {
    const std::int64_t tiles = tile_count(tile), slots = sms * tile.resident;
    std::set<std::pair<std::int64_t, std::int64_t>> cuts{{1, 1}};
    const auto add = [&](std::int64_t cluster, std::int64_t splits) {
      const std::int64_t each = round_up(ceil_div(k, cluster * splits), tile.k);
      splits = may_split ? ceil_div(k, cluster * each) : 1;
      if ((cluster * splits - 1) * each < k) cuts.emplace(cluster, splits);
    };
    for (std::int64_t cluster = 1; cluster <= kMaxCluster && k > 0 && tiles > 0; ++cluster) {
      if (tiles * cluster <= 8 * slots) add(cluster, 1);
      if (cluster == 1) add(1, std::min(ceil_div(k, kLongestSum), kMaxSplits));
      for (const std::int64_t blocks : {sms, slots, 2 * slots, 3 * slots, 4 * slots}) {
        const std::int64_t splits = blocks / (tiles * cluster);
        if (may_split && splits > 1 && 4 % cluster == 0) add(cluster, splits);
      }
    }
    for (const auto& [cluster, splits] : cuts) {
      if (!takes(tile, cluster, splits)) continue;
      ranked.push_back({config_of(tile, cluster, splits),
                        total_us(grid_of(tile, cluster, splits)),
                        {static_cast<std::int64_t>(tile.variant)}});
    }
  }
  return shortlist(std::move(ranked), shortlist_);
}

double Engine::memory_us(const Grid& grid) const {
  return cost::memory_us(device_, product_.bytes_moved(grid.splits));
}

// Each tile makes its own part of the factor anew.
double Engine::making_us(const Grid& grid) const {
  if (!product_.made) return 0;
  const auto& [tensor, prologue, view] = *product_.made;
  const std::int64_t per_sm = cost::blocks_per_sm(device_, grid.blocks);
  const double elements = (tensor == product_.a ? grid.tile.m : grid.tile.n) * grid.tile.k;
  const double clocks =
      grid.mean_steps * (per_sm * elements * kMakingClocks * tensors_read(prologue) +
                         ceil_div(per_sm, grid.tile.resident) * kMakingLatency);
  const double rounds = ceil_div(element_count(view.desc()), 8 * grid.blocks * grid.tile.threads);
  const double writing = rounds * ceil_div(per_sm, grid.tile.resident) * kMakingLatency;
  return (clocks + (prologue.writes || prologue.mask) * writing) / cost::clocks_per_us(device_) +
         cost::memory_us(device_, view.bytes() * (prologue.addend + 2.0 * prologue.writes));
}

double Engine::total_us(const Grid& grid) const {
  const double product_us = kernel_us(grid) + making_us(grid);
  const Tensor& result = product_.tensors[product_.result];
  if (grid.splits == 1) {
    const double results = cost::blocks_per_sm(device_, grid.blocks) * grid.tile.m * grid.tile.n;
    return cost::pipelined(product_us, part_sectors_us(product_, grid)) +
           results / grid.cluster * epilogue_clocks(product_.epilogue) /
               cost::clocks_per_us(device_);
  }
  return product_us +
         kSplitSumPrice * split_sum_us(device_, result.elements, result.dtype, grid.splits);
}

double Engine::estimate_us(const Config& config) const { return total_us(grid_of(config)); }

void Engine::append_kernel(Recipe& recipe, const Contraction& c, const Grid& grid) const {
  const ContractionParams params =
      params_of(c, {grid.tile.m, grid.tile.n, grid.cluster, grid.splits}, device_.sm_count);
  const std::int64_t blocks = block_count(params), grid_y = ceil_div(blocks, kMaxNarrowIndex);
  const bool scatters = !c.zero_offsets.empty() || std::ranges::any_of(c.windows, [](auto& window) {
    return window.inflation > 1;
  });
  Launch launch = launch_of(grid);
  launch.kernel.defines.insert(launch.kernel.defines.end(), {element_define(c.dtype()),
                                                             {"TILE_M", grid.tile.m},
                                                             {"TILE_N", grid.tile.n},
                                                             {"SCATTERS", scatters},
                                                             {"WIDE", is_wide_}});
  launch.shape.grid = {static_cast<u32>(ceil_div(blocks, grid_y)), static_cast<u32>(grid_y)};
  launch.shape.block = {static_cast<u32>(grid.tile.threads)};
  launch.shape.cluster = grid.cluster;
  launch.shape.starts_early = true;
  launch.arguments.insert(
      launch.arguments.begin(),
      {c.tensors[c.a].argument, c.tensors[c.b].argument, c.tensors[c.result].argument});
  if (c.made) {
    launch.kernel.defines.emplace_back("MADE_SIDE", c.made->tensor == c.a ? kSideA : kSideB);
    launch.kernel.defines.emplace_back("PROLOGUE_WRITES", c.made->prologue.writes);
    add_maker(launch, c.made->prologue, c.made->view);
  }
  launch.arguments.push_back({"params", Value(params)});
  add_epilogue(launch, c.epilogue);
  recipe.launches.push_back(std::move(launch));
  recipe.arithmetic = arithmetic_;
  recipe.arithmetic.longest_sum *= grid.steps * grid.tile.k;
}

void Engine::append_partials(Recipe& recipe, const Config& config) const {
  append_kernel(recipe, into_partials(product_), grid_of(config));
}

void Engine::append(Recipe& recipe, const Config& config) const {
  const Grid grid = grid_of(config);
  if (grid.blocks == 0) return;
  if (grid.splits == 1) return append_kernel(recipe, product_, grid);
  const Contraction partial = into_workspace(recipe, product_, grid.splits);
  append_kernel(recipe, partial, grid);
  append_split_sum(recipe, product_, partial, grid.splits);
}

Recipe Engine::build(const Config& config) const {
  Recipe recipe;
  append(recipe, config);
  return recipe;
}

}  // namespace warpsmith::mm
