// The forward pass from few channels, and the data gradient from few filters.
#include <algorithm>
#include <climits>
#include <numeric>

#include "kernel/divisor.hpp"
#include "matmul/statistics.hpp"
#include "ops/conv/launch.hpp"
#include "ops/conv/layout.hpp"
#include "ops/conv/solvers/few_channels/patch_plan.hpp"
#include "ops/conv/solvers/few_channels/solver.hpp"

namespace warpsmith::conv {
namespace few_channels {
namespace {

// In clocks, or as shares of them.
const Fitted kWordGatherClocks{15.8};
const Fitted kHalfGatherClocks{27.3};
const Fitted kVectorStoreClocks{0.207};
const Fitted kTransposedStoreClocks{1.67};
const Fitted kSingleStoreClocks{8.1};
const Fitted kMomentClocks{2.5};
const Fitted kPatchCopyClocks{0.746};
const Fitted kWaitedCopyClocks{1.98};  // cp.async cannot move 2 bytes.
const Fitted kLoneCopyClocks{0.786};   // Of those, where no other block fills the wait.
const Fitted kTileClocks{506};
const Fitted kFilterBlockClocks{555};
// For sectors that are written in parts, as shares of the time of whole ones.
const Fitted kRaggedPlanePrice{0.386};
const Fitted kCutPlanePrice{0.716};     // Where tiles cut such a plane's rows.
const Fitted kSplitSectorPrice{0.833};  // Where vectors end within sectors.
const Fitted kShortRunBytes{366};       // Whole rows this long suffer from that as cut ones do.
const Fitted kRaggedRowPrice{0.484};
const Fitted kTensorPrice{2.44};  // The epilogue waits for each load.

class ExpandPlan {
 public:
  static OperandIndex thin_of(const Spec& spec) { return spec.pass == Pass::kForward ? kX : kY; }

  static Refusal refusal(const Spec& spec, const DeviceInfo& device) {
    if (spec.pass == Pass::kBackwardWeights)
      return "the pass is the weight gradient; it must be another";
    return require_patches(spec, device, thin_of(spec));
  }

  static std::vector<Config> candidates(const Spec& spec, const DeviceInfo&) {
    const View view = view_of(spec, thin_of(spec));
    std::vector<Config> configs;
    for (const int channels : {32, 64}) {
      if (round_up(view.wide.channels, channels) > round_up(view.wide.channels, 32)) continue;
      for (const int pixels : {32, 128, 256, 512, 1024}) {
        configs.push_back({{"channels", channels}, {"pixels", pixels}});
        if (pixels >= view.wide.height * round_up(view.wide.width, 8)) break;
      }
    }
    return configs;
  }

  ExpandPlan(const Spec& spec, const DeviceInfo& device, const Config& config)
      : spec_(spec),
        device_(device),
        view_(view_of(spec, thin_of(spec))),
        channels_(config["channels"]),
        params_(plan_patches(view_, config["pixels"], reads_pairs(view_))) {
    if (!params_) return;
    constexpr int kFilterBudget = 48 << 10;
    steps_ = ceil_div(params_->k_table.count * view_.element_bytes, 32);
    const int filter_bytes = mm::TileShape{channels_, steps_ * 32, 1, true, 0}.bytes();
    const std::int64_t blocks = ceil_div(view_.wide.channels, channels_);
    grid_y_ =
        ceil_div(blocks, std::clamp(kFilterBudget / filter_bytes, 1, moments() ? kWarps : INT_MAX));
    params_->channel_blocks = make_divisor(ceil_div(blocks, grid_y_));
    shared_bytes_ = 64 * steps_ + params_->channel_blocks.value * (8 * channels_ + filter_bytes) +
                    2 * params_->patch.bytes +
                    (transposes_stores() ? 4 * kWarps * 8 * kScratchPitch : 0);
    if (moments()) {
      shared_bytes_ = std::max<std::int64_t>(shared_bytes_, 12 * kWarps * channels_);
      grid_z_ = spec.epilogue.images();
      params_->tiles.count /= grid_z_;
    }
    resident_ = cost::resident_blocks(device, {.shared_bytes = shared_bytes_, .most = 2});
    grid_x_ = std::clamp<std::int64_t>(resident_ * device.sm_count / (grid_y_ * grid_z_), 1,
                                       params_->tiles.count);
  }

  bool fits() const { return resident_ > 0 && std::max(grid_y_, grid_z_) < 65536; }

  double us() const {
    const PixelTiles& tiles = params_->tiles;
    const double jobs =
        ceil_div(tiles.height * tiles.octets.value, 4) * params_->channel_blocks.value;
    const double math = 32.0 * channels_ * steps_ * 32 / view_.element_bytes /
                        mm::multiply_adds_per_clock(spec_.dtype, spec_.tf32, device_);
    const double gathers =
        reads_pairs(view_) || view_.element_bytes == 4 ? kWordGatherClocks : kHalfGatherClocks;
    const double stores = std::min<double>(channels_, round_up(view_.wide.channels, 8)) *
                              (stores_vectors()      ? view_.element_bytes * kVectorStoreClocks
                               : transposes_stores() ? kTransposedStoreClocks
                                                     : kSingleStoreClocks) +
                          (moments() ? kMomentClocks * channels_ : 0);
    const double job = std::max(math, steps_ * (gathers + channels_ / 4.0) + stores) + 0.2 * math;
    const double together = ceil_div(grid_x_ * grid_y_ * grid_z_, device_.sm_count);
    // Idle warps cost little while another block has work for the SM.
    const double idle = (round_up(jobs, kWarps) - jobs) * (together > 1 ? 0.3 : 0.6);
    const double tile =
        (jobs + idle) * job +
        params_->patch.total_copies *
            (params_->patch.is_ragged ? kWaitedCopyClocks : kPatchCopyClocks) +
        (kTileClocks + (params_->patch.is_ragged) * kLoneCopyClocks * params_->patch.total_copies) /
            together;
    const double filter =
        params_->channel_blocks.value * (kFilterBlockClocks + channels_ * steps_ * 2.0);
    const double clocks = together * ceil_div(tiles.count, grid_x_) * tile + filter;
    const double written_us =
        cost::memory_us(device_, tensor_view(spec_, view_.wide_tensor).bytes());
    const double plane_price = tiles.across.value > 1 ? kCutPlanePrice : kRaggedPlanePrice;
    const double ragged_us =
        stores_vectors() ? written_us * kSplitSectorPrice * splits_sectors()
                         : written_us * (transposes_stores() ? plane_price : kRaggedRowPrice);
    return streaming_us(view_, device_, clocks * (resident_ == 1 ? 1.15 : 1)) + ragged_us +
           spec_.epilogue.tensors_read() * kTensorPrice * written_us +
           (moments() ? mm::statistics_merge_us(device_, spec_.epilogue, grid_x_) : 0);
  }

  double rereads() const {
    return 1.0 * grid_y_ * params_->patch.total_copies * params_->patch.copy_bytes *
           params_->tiles.count * grid_z_ / tensor_view(spec_, view_.thin_tensor).bytes();
  }

  Recipe recipe() const {
    PatchKernelParams params = *params_;
    params.thin_prefetch = plan_prefetch(spec_, view_.thin_tensor, device_, grid_x_);
    params.other_prefetch = plan_prefetch(spec_, kW, device_, grid_x_);
    Recipe recipe{.arithmetic = {.truncates = !spec_.is_strict()}};
    const BufferRef partials =
        moments() ? mm::reserve_statistics(recipe, spec_.epilogue, grid_x_) : BufferRef{kW};
    const ExpandShape shape{channels_,
                            channels_last(view_.wide),
                            steps_,
                            reads_pairs(view_),
                            stores_vectors()      ? kVectors
                            : transposes_stores() ? kTransposed
                                                  : kSingles,
                            bias_is_term()};
    Launch launch =
        launch_of(spec_, "expand", {grid_x_, grid_y_, grid_z_}, kPatchThreads, shared_bytes_,
                  {patch_define(view_), struct_define("SHAPE", shape), {"STATISTICS", moments()}});
    launch.arguments = {operand_argument(spec_, view_.thin_tensor),
                        operand_argument(spec_, kW),
                        operand_argument(spec_, view_.wide_tensor),
                        {"partials", partials},
                        {"params", Value(params)}};
    add_epilogue(launch, spec_.epilogue);
    recipe.launches.push_back(std::move(launch));
    if (moments()) mm::append_statistics_merge(recipe, spec_.epilogue, partials, grid_x_);
    return recipe;
  }

 private:
  bool moments() const { return spec_.epilogue.moments; }

  // How the sum rounds it is lost in the rounding of a 16-bit result.
  bool bias_is_term() const {
    const Epilogue& e = spec_.epilogue;
    return e.bias && !e.fp32_bias && !e.norm && e.alpha == 1 && view_.element_bytes == 2 &&
           params_->k_table.filter[16 * steps_ - 1] == kPadding;
  }

  bool stores_vectors() const {
    const int lane_bytes = channels_last(view_.wide) ? channels_ / 8 * view_.element_bytes : 16;
    return wide_vector_bytes(view_) >= std::min(lane_bytes, 16);
  }

  double splits_sectors() const {
    const PixelTiles& tiles = params_->tiles;
    if (channels_last(view_.wide)) return 0;
    const bool cuts_rows = tiles.across.value > 1;
    const std::int64_t run = cuts_rows ? std::gcd(view_.wide.width, 8 * tiles.octets.value)
                                       : tiles.height * view_.wide.width;
    if (run * view_.element_bytes % 32 == 0) return 0;
    return cuts_rows ? 1 : std::min(kShortRunBytes / (run * view_.element_bytes), 2.0);
  }

  // A lane that finds moments must keep its channels.
  bool transposes_stores() const {
    return !stores_vectors() && !channels_last(view_.wide) && !moments();
  }

  const Spec& spec_;
  const DeviceInfo& device_;
  View view_;
  int channels_;
  std::optional<PatchKernelParams> params_;
  int steps_ = 0;
  std::int64_t shared_bytes_ = 0, resident_ = 0, grid_x_ = 0, grid_y_ = 0, grid_z_ = 1;
};

}  // namespace
}  // namespace few_channels

const Solver& few_channels_expand_solver() {
  static const PlannerSolver<ConvProblem, few_channels::Planner<few_channels::ExpandPlan>> kSolver(
      {"few_channels_expand", 1061, Family::kImplicitGemm});
  return kSolver;
}

const Solver& few_channels_expand_prologue_solver() {
  static const PlannerSolver<PrologueProblem,
                             few_channels::PlannerWithPrologue<few_channels::ExpandPlan>>
      kSolver({"few_channels_expand_prologue", 1066, Family::kImplicitGemm});
  return kSolver;
}

}  // namespace warpsmith::conv
