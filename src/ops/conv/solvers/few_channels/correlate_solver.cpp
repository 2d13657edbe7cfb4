// The weight gradient where x or y has few channels.
#include <algorithm>
#include <bit>

#include "ops/conv/launch.hpp"
#include "ops/conv/layout.hpp"
#include "ops/conv/solvers/few_channels/patch_plan.hpp"
#include "ops/conv/solvers/few_channels/solver.hpp"
#include "ops/conv/split_sum.hpp"

namespace warpsmith::conv {
namespace few_channels {
namespace {

// The sums that a thread can hold while two blocks share an SM.
constexpr int kMaxSums = 80;

// In clocks, or as shares of them.
const Fitted kCopyClocks{0.146};
const Fitted kWaitedCopyClocks{2.74};  // More, since cp.async cannot move 2 bytes.
const Fitted kSharedTileClocks{389};
const Fitted kLoneTileClocks{954};
const Fitted kEndClocks{2260};
const Fitted kGatherClocks{1000};
const Fitted kSumClocks{5.49};

class CorrelatePlan {
 public:
  static OperandIndex thin_of(const Spec& spec) {
    return spec.c > kMaxThinChannels && spec.k < spec.c ? kY : kX;
  }

  static Refusal refusal(const Spec& spec, const DeviceInfo& device) {
    if (spec.pass != Pass::kBackwardWeights) return "the pass must be the weight gradient";
    return require_patches(spec, device, thin_of(spec));
  }

  static std::vector<Config> candidates(const Spec& spec, const DeviceInfo&) {
    const View view = view_of(spec, thin_of(spec));
    std::vector<Config> configs;
    const std::int64_t padded = round_up(view.wide.channels, 32);
    const auto holds = [&](int channels) {
      return channels / 4 * ceil_div(view.window_elements(), 8 * kWarps) <= kMaxSums + 16;
    };
    for (const int channels : {32, 64, 96}) {
      const bool can_widen = (padded % 64 == 0 && holds(64)) || (padded == 96 && holds(96));
      if (padded % channels != 0 || !holds(channels) || (channels == 32 && can_widen)) continue;
      for (const int pixels : {64, 128, 256, 512}) {
        for (const int per_sm : {1, 2}) {
          configs.push_back(
              {{"channels", channels}, {"pixels", pixels}, {"blocks_per_sm", per_sm}});
        }
        // Single 16-bit elements wait in registers, which hold no more.
        if (wide_vector_bytes(view) == 2 ||
            pixels >= view.wide.height * round_up(view.wide.width, 8))
          break;
      }
    }
    return configs;
  }

  CorrelatePlan(const Spec& spec, const DeviceInfo& device, const Config& config)
      : spec_(spec),
        device_(device),
        view_(view_of(with_dense_filter(spec), thin_of(spec))),
        tile_{static_cast<int>(config["channels"]), static_cast<int>(config["pixels"]),
              view_.element_bytes, !channels_last(view_.wide), wide_vector_bytes(view_)},
        params_(plan_patches(view_, tile_.k, false)) {
    if (!params_) return;
    const std::int64_t slots = ceil_div(view_.window_elements(), 8);
    parts_ = std::min<std::uint64_t>(kWarps, std::bit_ceil<std::uint64_t>(ceil_div(
                                                 slots, std::min(5, 4 * kMaxSums / tile_.rows))));
    k_slots_ = ceil_div(slots, parts_);
    const std::int64_t summing = (kWarps - parts_) * tile_.rows * k_slots_ * 8 * 4;
    shared_bytes_ =
        2 * tile_.k + std::max<std::int64_t>(2 * (tile_.bytes() + params_->patch.bytes), summing);
    if (cost::resident_blocks(device, {.shared_bytes = shared_bytes_,
                                       .most = spec.is_strict() ? 1 : 2}) < config["blocks_per_sm"])
      return;
    resident_ = config["blocks_per_sm"];
    grid_y_ = ceil_div(view_.wide.channels, tile_.rows);
    const std::int64_t most = std::max<std::int64_t>(1, resident_ * device.sm_count / grid_y_);
    grid_x_ = ceil_div(params_->tiles.count, ceil_div(params_->tiles.count, most));
  }

  bool fits() const { return resident_ > 0 && grid_y_ < 65536; }

  double us() const {
    const int depth = 32 / view_.element_bytes;
    const double steps = round_up(
        ceil_div(params_->tiles.height * params_->tiles.octets.value * 8, depth), kWarps / parts_);
    const double math = tile_.rows * 8.0 * k_slots_ * depth /
                        mm::multiply_adds_per_clock(spec_.dtype, spec_.tf32, device_);
    const double reads = tile_.rows / 4.0 + k_slots_ * depth / 3.0 + 4;
    const std::int64_t copies =
        tile_.rows * tile_.k * view_.element_bytes / tile_.copy_bytes + params_->patch.total_copies;
    const double together = ceil_div(grid_x_ * grid_y_, device_.sm_count);
    const double tile = steps * parts_ * (std::max(math, reads) + 0.2 * math) +
                        kCopyClocks * copies +
                        params_->patch.is_ragged * kWaitedCopyClocks * params_->patch.total_copies +
                        (together > 1 ? kSharedTileClocks : kLoneTileClocks) +
                        tile_.through_registers() * kGatherClocks;
    return streaming_us(
               view_, device_,
               together * rounds() * tile + kEndClocks + kSumClocks * tile_.rows * k_slots_ * 8) +
           split_sum_us(spec_, device_, grid_x_);
  }

  double rereads() const { return view_.thin_tensor == kX ? 2.0 * grid_y_ * view_.deep.taps : 1; }

  Recipe recipe() const {
    Recipe recipe{
        .arithmetic = {.truncates = !spec_.is_strict(), .longest_sum = rounds() * tile_.k}};
    const BufferRef partials = reserve_partials(recipe, spec_, grid_x_);
    PatchKernelParams params = *params_;
    params.thin_prefetch = plan_prefetch(spec_, view_.thin_tensor, device_, grid_x_);
    params.other_prefetch = plan_prefetch(spec_, view_.wide_tensor, device_, grid_x_);
    params.partial_elements = element_count(spec_, kW);
    const CorrelateShape shape{tile_.rows, !tile_.along_k,           tile_.copy_bytes,
                               tile_.k,    static_cast<int>(parts_), static_cast<int>(k_slots_)};
    Launch& launch = recipe.launches.emplace_back(
        launch_of(spec_, "correlate", {grid_x_, grid_y_, 1}, kPatchThreads, shared_bytes_,
                  {patch_define(view_), struct_define("SHAPE", shape)}));
    launch.arguments = {operand_argument(spec_, view_.thin_tensor),
                        operand_argument(spec_, view_.wide_tensor),
                        {"partials", partials},
                        {"params", Value(params)}};
    append_split_sum(recipe, spec_, partials, grid_x_, channels_innermost(spec_, kW));
    return recipe;
  }

 private:
  // As the partial sums lie.
  static Spec with_dense_filter(Spec spec) {
    spec.w = dense_strides(spec, kW, channels_innermost(spec, kW) ? Layout::kNhwc : Layout::kNchw);
    return spec;
  }

  std::int64_t rounds() const { return ceil_div(params_->tiles.count, grid_x_); }

  const Spec& spec_;
  const DeviceInfo& device_;
  View view_;
  mm::TileShape tile_;
  std::optional<PatchKernelParams> params_;
  std::int64_t parts_ = 0, k_slots_ = 0;
  std::int64_t shared_bytes_ = 0, resident_ = 0, grid_x_ = 0, grid_y_ = 0;
};

}  // namespace
}  // namespace few_channels

const Solver& few_channels_correlate_solver() {
  static const PlannerSolver<ConvProblem, few_channels::Planner<few_channels::CorrelatePlan>>
      kSolver({"few_channels_correlate", 1063, Family::kImplicitGemm});
  return kSolver;
}

const Solver& few_channels_correlate_prologue_solver() {
  static const PlannerSolver<PrologueProblem,
                             few_channels::PlannerWithPrologue<few_channels::CorrelatePlan>>
      kSolver({"few_channels_correlate_prologue", 1068, Family::kImplicitGemm});
  return kSolver;
}

}  // namespace warpsmith::conv
