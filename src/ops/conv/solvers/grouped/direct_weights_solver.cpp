// The solver over direct_weights.cu, for AMD's GPUs. NVIDIA's have weights.cu.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <set>

#include "ops/conv/launch.hpp"
#include "ops/conv/problem.hpp"
#include "ops/conv/solvers/grouped/direct.hpp"
#include "ops/conv/split_sum.hpp"
#include "tune/cost.hpp"
#include "tune/planner.hpp"

namespace warpsmith::conv {
namespace grouped {
namespace {

constexpr Int kLanes = 64;
constexpr Int kTileColumns = 4;
constexpr Int kMostChannelLanes = 16;  // Their words fill a cache line.
constexpr Int kMostTapsOfPair = 49;    // More sums would leave a SIMD one wave.

// Round guesses, as in the MFMA engine: there are no times to fit to.
constexpr double kTileInstructions = 40, kLoadInstructions = 8, kExchangeInstructions = 3;
constexpr double kLoadLatency = 600;

class DirectWeightsPlanner {
 public:
  static Refusal refusal(const Spec& spec, const DeviceInfo& device) {
    if (spec.pass != Pass::kBackwardWeights) return "computes only the weight gradient";
    if (device.warp_size() != kLanes) return "it needs an AMD GPU with waves of 64 lanes";
    if (Refusal refusal = refuse_direct(spec)) return refusal;
    if (const Int taps = spec.taps() / spec.axes[kDepth].taps; taps > kMostDirectTaps) {
      return fmt::format("a plane of the filter has {} taps; the most is {}", taps,
                         kMostDirectTaps);
    }
    return {};
  }

  DirectWeightsPlanner(const Spec& spec, const DeviceInfo& device)
      : spec_(spec),
        device_(device),
        geometry_(spec),
        channels_(plane_taps() <= kMostTapsOfPair ? channels_in_a_word(geometry_) : 1),
        tiles_(geometry_.result.size) {
    if (geometry_.channels_last) {
      channel_lanes_ =
          std::bit_ceil<u32>(std::min(geometry_.groups / channels_, kMostChannelLanes));
    }
    tiles_[kChannel] = ceil_div(geometry_.groups, channel_lanes_ * channels_);
    tiles_[kColumn] = ceil_div(tiles_[kColumn], kTileColumns);
  }

  // The splits that give each compute unit a few waves, or many, and leave none of them empty.
  std::vector<Config> candidates() const {
    std::set<Int> counts;
    for (const Int waves : {1, 4, 16, 32}) {
      const Int splits = ceil_div(waves * device_.sm_count, blocks(1));
      counts.insert(ceil_div(channel_tiles(), rounds(splits) * walkers()));
    }
    std::vector<Config> configs;
    configs.reserve(counts.size());
    for (const Int splits : counts) configs.push_back({{"splits", splits}});
    return configs;
  }

  double estimate_us(const Config& config) const {
    const Int splits = config["splits"];
    const Slide& columns = geometry_.columns;
    const double lines = geometry_.rows.taps, sums = 1.0 * plane_taps() * channels_;
    const double loads =
        kTileColumns + lines * std::min(kTileColumns * columns.taps,
                                        (kTileColumns - 1) * columns.stride + columns.taps);
    const double instructions =
        rounds(splits) * (kTileInstructions + kLoadInstructions * loads + kTileColumns * sums) +
        sums * kExchangeInstructions * std::bit_width<u64>(walkers());
    // A compute unit issues one instruction a cycle, and one wave every fourth.
    const double cycles =
        cost::overlapped(cost::blocks_per_sm(device_, blocks(splits)) * instructions,
                         4 * instructions + rounds(splits) * lines * kLoadLatency);
    const double cycles_per_us = device_.fp32_flops_per_us / (2.0 * kLanes * device_.sm_count);
    return cost::kLaunchUs + split_sum_us(spec_, device_, splits) +
           cost::overlapped(cycles / cycles_per_us,
                            cost::memory_us(device_, geometry_.tensor_bytes()));
  }

  Recipe build(const Config& config) const {
    const Int splits = config["splits"];
    Recipe recipe{.arithmetic = {.longest_sum = rounds(splits) * kTileColumns}};
    const BufferRef partials = reserve_partials(recipe, spec_, splits);
    recipe.launches.push_back(
        {{"ops/conv/solvers/grouped/direct_weights.cu",
          "depthwise_direct_weights",
          {element_define(spec_.dtype),
           {"CHANNEL_LANES", channel_lanes_},
           direct_shape(geometry_, kTileColumns, channels_)}},
         {.grid = {static_cast<u32>(splits * tiles_[kChannel]),
                   static_cast<u32>(geometry_.planes.taps)},
          .block = {kLanes}},
         {operand_argument(spec_, kX),
          operand_argument(spec_, kY),
          {"partials", partials},
          {"params", Value(direct_params(geometry_, tiles_, channel_tiles()))},
          {"split_tiles", Value(static_cast<u32>(rounds(splits) * walkers()))}}});
    append_split_sum(recipe, spec_, partials, splits, false);
    return recipe;
  }

 private:
  Int plane_taps() const { return geometry_.taps() / geometry_.planes.taps; }
  Int channel_tiles() const {
    return tiles_[kImage] * tiles_[kPlane] * tiles_[kRow] * tiles_[kColumn];
  }
  // The lanes that share a channel's tiles, and the tiles that each takes.
  Int walkers() const { return kLanes / channel_lanes_; }
  Int rounds(Int splits) const { return ceil_div(channel_tiles(), splits * walkers()); }
  Int blocks(Int splits) const { return splits * tiles_[kChannel] * geometry_.planes.taps; }

  const Spec& spec_;
  const DeviceInfo& device_;
  Geometry geometry_;
  Int channels_;  // Of a lane.
  Int channel_lanes_ = 1;
  PerAxis tiles_;
};

}  // namespace
}  // namespace grouped

const Solver& depthwise_direct_wgrad_solver() {
  static const PlannerSolver<ConvProblem, grouped::DirectWeightsPlanner> kSolver(
      {"depthwise_direct_wgrad", 1084, Family::kDirect});
  return kSolver;
}

}  // namespace warpsmith::conv
