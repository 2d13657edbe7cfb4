// The solver over direct.cu.
#include <fmt/core.h>

#include <numeric>

#include "core/tensor.hpp"
#include "ops/conv/launch.hpp"
#include "ops/conv/layout.hpp"
#include "ops/conv/problem.hpp"
#include "ops/conv/solvers/grouped/direct.hpp"
#include "tune/cost.hpp"
#include "tune/planner.hpp"

namespace warpsmith::conv {
namespace grouped {
namespace {

constexpr Int kMostResults = Int{1} << 24;  // On NVIDIA's GPUs, where data.cu takes the rest.

const Fitted kDirectLaunchUs{1.09};
const Fitted kTileInstructions{126};
const Fitted kLoadInstructions{6.59};
const Fitted kWavefrontClocks{0.524};
const Fitted kLoneInstructionClocks{1.52};  // For a warp with its scheduler to itself.
const Fitted kLoneValueClocks{29.9};        // The loads of one line are in flight together.
const Fitted kManyValuesClocks{309};
const Fitted kWideTilePrice{0.181};  // In NCHW each of its stores fills only part of a sector.
const Fitted kMemoryPrice{0.891};

class DirectPlanner {
 public:
  static Refusal refusal(const Spec& spec, const DeviceInfo& device) {
    if (spec.pass == Pass::kBackwardWeights) return "does not compute the weight gradient";
    const bool is_amd = !device.amd_target.empty();
    if (device.compute_capability < 80 && !is_amd)
      return "it needs an NVIDIA GPU of sm_80 or later, or an AMD GPU through HIP";
    if (Refusal refusal = refuse_direct(spec)) return refusal;
    if (spec.taps() > kMostDirectTaps)
      return fmt::format("the filter has {} taps; the most is {}", spec.taps(), kMostDirectTaps);
    if (const Int results = element_count(spec, spec.result()); results > kMostResults && !is_amd) {
      return fmt::format("the result has {} elements; the most is 2^24", results);
    }
    return {};
  }

  DirectPlanner(const Spec& spec, const DeviceInfo& device)
      : spec_(spec), device_(device), geometry_(spec) {}

  std::vector<Config> candidates() const {
    const Int channels = channels_in_a_word(geometry_);
    std::vector<Config> configs;
    for (const int columns : {1, 2, 4}) {
      if (columns > 1 && columns * geometry_.columns.spread > 4) break;
      configs.push_back({{"tile_w", columns * geometry_.columns.spread}, {"tile_c", channels}});
    }
    return configs;
  }

  double estimate_us(const Config& config) const {
    const Slide columns = columns_of(config);
    const Int channels = config["tile_c"];
    const double lines = geometry_.planes.taps * geometry_.rows.taps;
    const double values =
        lines * std::min(columns.last() + 1 - columns.first(), columns.tile * columns.taps);
    const double weights = 1.0 * geometry_.taps() * channels;
    const double instructions = kTileInstructions +
                                kLoadInstructions * (values + weights + columns.tile) +
                                weights * columns.tile / columns.spread;
    // A warp's load takes a turn of L1 for each line of 128 bytes. Across the channels, that is
    // many for the weights; along a row, it grows with the step between the threads.
    const double element_lines = geometry_.element_bytes / 4.0;
    const double pixels = std::max(1.0, 32.0 * channels / geometry_.groups);  // Of a warp.
    const double wavefronts =
        geometry_.channels_last
            ? values * pixels + weights * std::min(32.0, weights * element_lines)
            : weights + values * (1 + columns.advance() * geometry_.rows.stride * element_lines);
    const double warps = cost::blocks_per_sm(device_, blocks(config)) * kDirectThreads / 32.0;
    // Many values outgrow the registers, so few warps are resident and each waits for every line.
    const double waits =
        kManyValuesClocks * geometry_.channels_last * values * values / 100 * (1 + warps / 8);
    const double clocks = cost::overlapped(
        kLoneInstructionClocks * instructions + kLoneValueClocks * values / lines + waits,
        warps * instructions / 4, warps * wavefronts * kWavefrontClocks);
    // Rows that a stride skips are not read.
    const double used = std::min(1.0, lines / (geometry_.planes.stride * geometry_.rows.stride));
    return kDirectLaunchUs +
           cost::overlapped(
               clocks / cost::clocks_per_us(device_),
               (kMemoryPrice + kWideTilePrice * (columns.tile - 1) * !geometry_.channels_last) *
                   cost::memory_us(device_, used * geometry_.tensor_bytes()));
  }

  Recipe build(const Config& config) const {
    const DirectParams params = direct_params(geometry_, tiles(config), threads(config));
    Launch launch{{"ops/conv/solvers/grouped/direct.cu",
                   "depthwise_direct",
                   {element_define(spec_.dtype),
                    direct_shape(geometry_, config["tile_w"], config["tile_c"])}},
                  {.grid = {static_cast<u32>(blocks(config))},
                   .block = {kDirectThreads},
                   .starts_early = true},
                  {operand_argument(spec_, spec_.pass == Pass::kForward ? kX : kY),
                   operand_argument(spec_, kW),
                   operand_argument(spec_, spec_.result()),
                   {"params", Value(params)}}};
    add_epilogue(launch, spec_.epilogue);
    return {{launch}};
  }

 private:
  Slide columns_of(const Config& config) const {
    Slide columns = geometry_.columns;
    columns.tile = config["tile_w"];
    return columns;
  }
  PerAxis tiles(const Config& config) const {
    PerAxis counts = geometry_.result.size;
    counts[kChannel] /= config["tile_c"];
    counts[kColumn] = ceil_div(counts[kColumn], config["tile_w"]);
    return counts;
  }
  Int threads(const Config& config) const {
    const PerAxis counts = tiles(config);
    return std::reduce(counts.begin(), counts.end(), Int{1}, std::multiplies{});
  }
  Int blocks(const Config& config) const { return ceil_div(threads(config), kDirectThreads); }

  const Spec& spec_;
  const DeviceInfo& device_;
  Geometry geometry_;
};

}  // namespace
}  // namespace grouped

const Solver& depthwise_direct_solver() {
  static const PlannerSolver<ConvProblem, grouped::DirectPlanner> kSolver(
      {"depthwise_direct", 1044, Family::kDirect});
  return kSolver;
}

}  // namespace warpsmith::conv
