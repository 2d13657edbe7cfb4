// The solver of the bias gradient: portable, for any layout.
#include <algorithm>
#include <bit>

#include "kernel/divisor.hpp"
#include "matmul/channel_walk.hpp"
#include "ops/conv/bias/channel_sum_params.h"
#include "ops/conv/bias/problem.hpp"
#include "ops/conv/launch.hpp"
#include "ops/conv/split_sum.hpp"
#include "tune/cost.hpp"
#include "tune/planner.hpp"

namespace warpsmith::conv {
namespace {

class ChannelSum {
 public:
  ChannelSum(const Spec& spec, const DeviceInfo& device)
      : spec_(spec),
        device_(device),
        walk_(tensor_view(spec, kY), false),
        columns_(walk_.along_channels ? std::bit_ceil(std::min<u32>(walk_.columns, 32)) : 1),
        blocks_(ceil_div(walk_.columns, columns_)) {}

  // Enough blocks to fill the device, as long as each thread has a few loads to make.
  std::vector<Config> candidates() const {
    const std::int64_t splits =
        std::min<std::int64_t>(ceil_div(4 * device_.sm_count, blocks_),
                               walk_.vectors * columns_ / (4 * kChannelSumThreads));
    std::vector<Config> configs{{{"splits", 1}}};
    if (splits > 1) configs.push_back({{"splits", splits}});
    return configs;
  }

  double estimate_us(const Config& config) const {
    const std::int64_t splits = config["splits"];
    const double share = std::min(1.0, blocks_ * splits / (2.0 * device_.sm_count));
    return cost::kLaunchUs + cost::memory_us(device_, tensor_view(spec_, kY).bytes()) / share +
           (splits > 1 ? split_sum_us(spec_, device_, splits) : 0);
  }

  Recipe build(const Config& config) const {
    const std::int64_t splits = config["splits"];
    Recipe recipe;
    const BufferRef out = splits > 1 ? reserve_partials(recipe, spec_, splits) : BufferRef{kW};
    Launch launch{
        {"ops/conv/bias/channel_sum.cu",
         "channel_sum",
         {element_define(spec_.dtype), {"VECTOR", walk_.vector}, {"PARTIAL", splits > 1}}},
        {.grid = {static_cast<u32>(blocks_), static_cast<u32>(splits)},
         .block = {kChannelSumThreads}},
        {operand_argument(spec_, kY), {"out", out}, {"params", Value(params(splits))}}};
    add_epilogue(launch, splits > 1 ? Epilogue{} : spec_.epilogue);
    recipe.launches.push_back(std::move(launch));
    if (splits > 1) append_split_sum(recipe, spec_, out, splits, /*channels_last=*/false);
    return recipe;
  }

 private:
  ChannelSumParams params(std::int64_t splits) const {
    ChannelSumParams params{};
    for (std::size_t d = 0; d < 4; ++d) {
      const mm::Extent dim = d < walk_.summed.size() ? walk_.summed[d] : mm::Extent{1, 0};
      params.strides[d] = dim.stride;
      if (d < 3) params.sizes[d] = make_divisor(std::max<std::int64_t>(dim.size, 1));
    }
    params.terms = walk_.vectors;
    params.terms_per_split = ceil_div(walk_.vectors, splits);
    params.channel_stride = spec_.y.channel;
    params.channels = spec_.k;
    params.channel_step = walk_.along_channels;
    params.columns = columns_;
    return params;
  }

  const Spec& spec_;
  const DeviceInfo& device_;
  mm::ChannelWalk walk_;
  std::int64_t columns_;  // Of a block.
  std::int64_t blocks_;   // For each split.
};

}  // namespace

const Solver& bias_gradient_solver() {
  static const PlannerSolver<BiasGradientProblem, ChannelSum> kSolver(
      {"channel_sum", 1090, Family::kOther});
  return kSolver;
}

}  // namespace warpsmith::conv
