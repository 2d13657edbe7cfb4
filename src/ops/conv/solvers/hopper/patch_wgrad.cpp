// The weight gradient on kernels/patch_wgrad.cu.
#include <fmt/core.h>

#include <span>

#include "kernel/divisor.hpp"
#include "ops/conv/solvers/hopper/patch_grid.hpp"
#include "ops/conv/solvers/hopper/wgrad_launch.hpp"

namespace warpsmith::conv {
namespace hopper {
namespace {

// Nine taps of 64 channels, or of 32; three taps of 64.
constexpr std::array<Tiling, 5> kTilings{
    {{3, 3, 64}, {3, 3, 32}, {3, 2, 64}, {3, 2, 32}, {3, 1, 128}}};

// Pieces of 64 channels would not fit twice.
constexpr std::array<Tiling, 2> kPieceTilings{{{5, 1, 32}, {3, 2, 32}}};

// x is read just as in the forward pass.
Spec as_forward(Spec spec) {
  spec.pass = Pass::kForward;
  return spec;
}

ImagePass pass_of(const Spec& spec, bool cuts, Repacker& repacker) {
  ImagePass pass(as_forward(spec));
  if (cuts) pass.cut_source(repacker);
  return pass;
}

class PatchWgrad {
 public:
  static Refusal refusal(const Spec& original, const DeviceInfo& device, bool cuts) {
    if (Refusal refusal = cuts ? refuse_pieces(original) : std::nullopt) return refusal;
    const Spec spec = cuts ? in_pieces(original) : original;
    if (Refusal refusal = refuse_wgrad(spec, device)) return refusal;
    if (Refusal refusal = refuse_mn_major(spec)) return refusal;
    if (Refusal refusal = refuse_image_pass(as_forward(spec), device, cuts)) return refusal;
    for (const Axis& axis : spec.axes) {
      if (axis.stride > 1) return fmt::format("a stride is {}; it must be 1", axis.stride);
    }
    const PatchWgrad planner(original, device, cuts);
    if (Refusal refusal = planner.grid_.refusal()) return refusal;
    if (planner.candidates().empty()) {
      return "the taps that share a patch fill no tile, or their patches do not fit in shared "
             "memory";
    }
    return std::nullopt;
  }

  PatchWgrad(const Spec& spec, const DeviceInfo& device, bool cuts)
      : spec_(cuts ? in_pieces(spec) : spec),
        device_(device),
        pass_(pass_of(spec, cuts, repacker_)),
        grid_(pass_),
        dy_(tensor_view(spec, kY)) {
    pitch_ = spec.out_pixels();
    if (cuts) {
      dy_ = repacker_.channels_last(dy_, {round_up(dy_.shape[1], 16), kColumnPieces});
    } else if (!grid_.gathers()) {
      if (!dy_.has_rows()) dy_ = repacker_.channels_last(dy_);
    } else if (dy_.has_long_planes()) {
      pitch_ = round_up(pitch_, 64);
    } else {
      dy_ = repacker_.one_plane(dy_);
    }
  }

  std::vector<Config> candidates() const {
    std::vector<Config> configs;
    for (Tiling tiling : cuts() ? std::span<const Tiling>(kPieceTilings) : kTilings) {
      tiling.input_bytes = table_bytes(tiling);
      if (!fits_snugly(spec_.k, tiling.columns) || (tiling.columns == 32 && spec_.k > 96)) continue;
      if (const std::optional<Config> config = longest_stages(tiling)) {
        work_for(*config, plan_for(*config)).add_configs(configs, *config);
      }
    }
    return configs;
  }

  double estimate_us(const Config& config) const {
    const PatchPlan plan = plan_for(config);
    const WgradWork work = work_for(config, plan);
    const double products = cost::kPatchWgradStretch * work.tiling.step_clocks() *
                                pass_.stages_of_step() * config["stage_steps"] +
                            cost::kPatchWgradStageClocks +
                            grid_.gather_units(plan) * cost::kGatherDrag;
    const double step =
        cost::pipelined(products, grid_.load_clocks(plan, work.tiling.gather_warps()));
    return repacker_.estimate_us(device_) + cost::kPatchLaunchUs - cost::kLaunchUs +
           work.estimate_us(config, step);
  }

  Recipe build(const Config& config) const {
    const PatchPlan plan = plan_for(config);
    const WgradWork work = work_for(config, plan);
    const Tiling& tiling = work.tiling;
    const std::int64_t stages =
        std::min<std::int64_t>(kMaxStages, tiling.room(device_) / stage_bytes(config, plan));
    View result = tensor_view(spec_, kW);
    result.strides = work.result_strides(config);
    const PatchWgradParams params{
        .result = work.result_params(config),
        .pixels = pixel_rows(pass_, pitch_),
        .column_tiles = make_divisor(ceil_div(spec_.k, tiling.columns)),
        .chunks = make_divisor(chunks()),
        .segments = make_divisor(std::ssize(plan.segments)),
        .dy_pitch = make_divisor(round_up(dy_.pixels(), 64)),
        .stages = static_cast<u32>(stages),
        .channels = static_cast<u32>(spec_.c),
        .dy_piece_channels = static_cast<u32>(dy_.shape[1] / kColumnPieces),
        .tap_stride = result.pixel_stride().value(),
        .source = grid_.params(plan)};

    Launch launch = tiling.launch("ops/conv/solvers/hopper/kernels/patch_wgrad.cu", spec_.dtype,
                                  tiling.room(device_));
    grid_.add_defines(launch);
    launch.kernel.defines.emplace_back("STAGE_STEPS", config["stage_steps"]);
    launch.arguments = {grid_.map_argument(),
                        {"dy", dy_map(dy_, !grid_.gathers(), tiling)},
                        {"x", pass_.source.buffer}};
    Recipe recipe = repacker_.recipe();
    work.append(recipe, std::move(launch), config, Value(params));
    return recipe;
  }

 private:
  // Consumers keep their tables of rows where other kernels have their inputs.
  int table_bytes(const Tiling& tiling) const { return tiling.consumers * (cuts() ? 4096 : 8192); }

  bool cuts() const { return pass_.piece_channels > 0; }
  std::int64_t chunks() const { return pass_.chunks() / pass_.stages_of_step(); }

  // The longer a stage, the less of its patch is halo. A segment's taps must about fill the tile.
  std::optional<Config> longest_stages(const Tiling& tiling) const {
    for (const int stage_steps : {4, 2}) {
      if (cuts() && stage_steps > 2) continue;
      for (const int shared_axes : {1, 2}) {
        Config config =
            tiling.config().with("shared_axes", shared_axes).with("stage_steps", stage_steps);
        const PatchPlan plan = plan_for(config);
        const std::int64_t rows = std::ssize(plan.segments[0].taps) * pass_.depth_bytes() / 2;
        if (rows <= tiling.rows() && 4 * rows >= 3 * tiling.rows() &&
            std::ssize(plan.segments) <= kMaxPatchSegments &&
            2 * stage_bytes(config, plan) <= tiling.room(device_)) {
          return config;
        }
      }
    }
    return std::nullopt;
  }

  PatchPlan plan_for(const Config& config) const {
    return grid_.plan(64 * config["stage_steps"], config["shared_axes"]);
  }

  std::int64_t stage_bytes(const Config& config, const PatchPlan& plan) const {
    return grid_.patch_bytes(plan) +
           pass_.stages_of_step() * config["stage_steps"] * config["tile_n"] * 128;
  }

  WgradWork work_for(const Config& config, const PatchPlan& plan) const {
    Tiling tiling = Tiling::from(config);
    tiling.input_bytes = table_bytes(tiling);
    tiling.in_pieces = tiling.columns_are_mn_major = cuts();
    tiling.gatherers = grid_.gathers() ? 1 : 0;
    const std::int64_t tiles =
        spec_.groups * std::ssize(plan.segments) * chunks() * ceil_div(spec_.k, tiling.columns);
    const std::int64_t pixels = 64 * config["stage_steps"];
    return {spec_, device_, tiling, tiles, ceil_div(spec_.batch * pitch_, pixels), pixels};
  }

  Spec spec_;
  const DeviceInfo& device_;
  Repacker repacker_;
  ImagePass pass_;
  PatchGrid grid_;
  View dy_;
  std::int64_t pitch_;
};

}  // namespace
}  // namespace hopper

const Solver& hopper_patch_wgrad_solver() {
  static const auto kSolver =
      hopper::solver_of<hopper::PatchWgrad>("hopper_patch_wgrad", 1026, false);
  return kSolver;
}

const Solver& hopper_patch_wgrad_pieces_solver() {
  static const auto kSolver =
      hopper::solver_of<hopper::PatchWgrad>("hopper_patch_wgrad_pieces", 1074, true);
  return kSolver;
}

}  // namespace warpsmith::conv
