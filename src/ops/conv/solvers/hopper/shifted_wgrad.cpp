// The weight gradient on kernels/shifted_wgrad.cu.
#include <fmt/core.h>

#include "core/tensor.hpp"
#include "kernel/divisor.hpp"
#include "ops/conv/solvers/hopper/wgrad_launch.hpp"

namespace warpsmith::conv {
namespace hopper {
namespace {

// A consumer for each of three taps along the width.
constexpr int kTileTaps = 3;
constexpr std::array<Tiling, 7> kTilings{{{kTileTaps, 1, 256},
                                          {kTileTaps, 1, 160},
                                          {kTileTaps, 1, 128},
                                          {kTileTaps, 3, 64},
                                          {kTileTaps, 1, 64},
                                          {kTileTaps, 3, 32},
                                          {kTileTaps, 1, 32}}};
constexpr std::int64_t kLargestDilation = 32;  // A box then has under 256 elements.

class ShiftedWgrad {
 public:
  static Refusal refusal(const Spec& spec, const DeviceInfo& device) {
    if (Refusal refusal = refuse_wgrad(spec, device)) return refusal;
    auto reach = 1.0;
    for (const Axis& axis : spec.axes) {
      if (axis.stride > 1) return fmt::format("a stride is {}; it must be 1", axis.stride);
      if (axis.in != axis.out) {
        return fmt::format("an axis has {} inputs and {} outputs; they must be equal", axis.in,
                           axis.out);
      }
      reach *= static_cast<double>(axis.in + axis.window() + kTileTaps * axis.dilation);
    }
    if (reach > 0x1p29)
      return fmt::format("a padded image has {:.0f} pixels; the most is 2^29", reach);
    const Axis& across = spec.axes[kWidth];
    if (across.taps < 2 || across.dilation > kLargestDilation) {
      return fmt::format(
          "the filter is {} taps wide with a dilation of {}; it must have at least 2, and at most "
          "{}",
          across.taps, across.dilation, kLargestDilation);
    }
    if (tensor_view(spec, kX).has_channel_runs() && !refuse_mn_major(spec)) {
      return "x is channels-last and 16-bit, which hopper_wgrad takes as it is";
    }
    return std::nullopt;
  }

  ShiftedWgrad(const Spec& spec, const DeviceInfo& device)
      : spec_(spec),
        device_(device),
        x_(tensor_view(spec, kX)),
        dy_(tensor_view(spec, kY)),
        step_pixels_(128 / size_of(spec.dtype)),
        tap_lines_(round_up(spec.c, kShiftedBoxLines)),
        lines_(spec.taps() / spec.axes[kWidth].taps * tap_lines_) {
    if (!x_.has_long_planes() || !dy_.has_long_planes()) {
      x_ = repacker_.one_plane(x_);
      dy_ = repacker_.one_plane(dy_);
    }
  }

  std::vector<Config> candidates() const {
    std::vector<Config> configs;
    for (const Tiling& tiling : kTilings) {
      if (!suits(tiling)) continue;
      for (const int stage_steps : {1, 2}) {
        const Config config = tiling.config().with("stage_steps", stage_steps);
        const bool pads_planes = 15 * round_up(dy_.pixels(), stage_steps * step_pixels_) >
                                 16 * round_up(dy_.pixels(), step_pixels_);
        if (stage_steps > 1 && (stages(config) < 3 || pads_planes)) continue;
        work_for(config).add_configs(configs, config);
      }
    }
    return configs;
  }

  double estimate_us(const Config& config) const {
    const WgradWork work = work_for(config);
    const Tiling& tiling = work.tiling;
    // Two of three 16-bit taps straddle words, and read twice.
    const double row_reads = size_of(spec_.dtype) == 2 ? 5.0 / 3 : 1;
    const double product = std::max(
        tiling.columns / 2.0, (64 * row_reads + tiling.columns) * 32 / cost::kSharedBytesPerClock);
    const double products = config["stage_steps"] * 4 * kTileTaps * tiling.slabs * product +
                            work.step_pixels * cost::kShiftedClocksPerPixel;
    const double loads = stage_bytes(config) / cost::kShiftedL2BytesPerClock;
    return cost::kShiftedSetUpUs + repacker_.estimate_us(device_) +
           work.estimate_us(config, cost::pipelined(products, loads));
  }

  Recipe build(const Config& config) const {
    const WgradWork work = work_for(config);
    Launch launch = work.tiling.launch("ops/conv/solvers/hopper/kernels/shifted_wgrad.cu",
                                       spec_.dtype, work.tiling.room(device_));
    launch.kernel.defines.insert(launch.kernel.defines.end(),
                                 {{"SPATIAL", spatial_rank(spec_)},
                                  {"STAGES", stages(config)},
                                  {"STAGE_STEPS", config["stage_steps"]},
                                  {"BOX_WORDS", box_words(config)}});
    TensorMapRef runs = planes_map(x_, static_cast<int>(4 * box_words(config)), kShiftedBoxLines);
    runs.desc.swizzle_bytes = 0;
    launch.arguments = {{"x", runs}, {"dy", dy_map(dy_, false, work.tiling)}};
    Recipe recipe = repacker_.recipe();
    work.append(recipe, std::move(launch), config, Value(params(work, config)));
    return recipe;
  }

 private:
  // Every width has a tiling of one slab, and 32 columns fit anything.
  bool suits(const Tiling& tiling) const {
    if (tiling.columns == 160 && spec_.k % tiling.columns != 0) return false;
    if (tiling.columns == 32 && fits_snugly(spec_.k, 64)) return false;
    return fits_snugly(spec_.k, tiling.columns) &&
           4 * round_up(lines_, std::int64_t{64} * tiling.slabs) <= 5 * round_up(lines_, 64);
  }

  // A run starts up to 16 bytes early, and serves the last tap too.
  std::int64_t box_words(const Config& config) const {
    const std::int64_t taps_bytes =
        (kTileTaps - 1) * spec_.axes[kWidth].dilation * size_of(spec_.dtype);
    return 32 * config["stage_steps"] + round_up(ceil_div(taps_bytes, 4), 8) + 4;
  }

  std::int64_t stage_bytes(const Config& config) const {
    return config["tile_m"] / kTileTaps * 4 * box_words(config) +
           config["stage_steps"] * config["tile_n"] * 128;
  }

  std::int64_t stages(const Config& config) const {
    return std::min<std::int64_t>(kMaxStages,
                                  Tiling::from(config).room(device_) / stage_bytes(config));
  }

  std::int64_t line_tiles(const Tiling& tiling) const {
    return ceil_div(lines_, std::int64_t{64} * tiling.slabs);
  }
  std::int64_t tap_tiles() const { return ceil_div(spec_.axes[kWidth].taps, kTileTaps); }

  WgradWork work_for(const Config& config) const {
    const Tiling tiling = Tiling::from(config);
    const std::int64_t tiles =
        spec_.groups * line_tiles(tiling) * tap_tiles() * ceil_div(spec_.k, tiling.columns);
    const std::int64_t pixels = config["stage_steps"] * step_pixels_;
    return {spec_, device_, tiling, tiles, dy_.shape[0] * ceil_div(dy_.pixels(), pixels), pixels};
  }

  ShiftedWgradParams params(const WgradWork& work, const Config& config) const {
    ShiftedWgradParams params{
        .result = work.result_params(config),
        .column_tiles = make_divisor(ceil_div(spec_.k, work.tiling.columns)),
        .tap_tiles = make_divisor(tap_tiles()),
        .line_tiles = make_divisor(line_tiles(work.tiling)),
        .tap_lines = make_divisor(tap_lines_),
        .taps_down = make_divisor(spec_.axes[kHeight].taps),
        .plane_stages = make_divisor(ceil_div(dy_.pixels(), work.step_pixels)),
        .taps_across = static_cast<u32>(spec_.axes[kWidth].taps),
        .lines = static_cast<u32>(lines_),
        .channels = static_cast<u32>(spec_.c),
        .plane_pixels = static_cast<u32>(dy_.pixels())};
    const Strides result = work.result_strides(config);
    for (int i = 0; i < 3; ++i) {
      params.sizes[i] = make_divisor(spec_.axes[i].in);
      params.lower[i] = static_cast<i32>(-spec_.axes[i].pad);
      params.dilation[i] = static_cast<i32>(spec_.axes[i].dilation);
      params.tap_strides[i] = result.spatial[i];
    }
    return params;
  }

  const Spec& spec_;
  const DeviceInfo& device_;
  View x_, dy_;
  std::int64_t step_pixels_, tap_lines_, lines_;
  Repacker repacker_;
};

}  // namespace
}  // namespace hopper

const Solver& hopper_shifted_wgrad_solver() {
  static const auto kSolver = hopper::solver_of<hopper::ShiftedWgrad>("hopper_shifted_wgrad", 1027);
  return kSolver;
}

}  // namespace warpsmith::conv
