// Forward and backward data on kernels/patch.cu.
#include <algorithm>
#include <span>

#include "ops/conv/solvers/hopper/patch_grid.hpp"

namespace warpsmith::conv {
namespace hopper {
namespace {

constexpr std::array<Tiling, 10> kTilings{{{2, 1, 256},
                                           {2, 1, 160},
                                           {2, 2, 128},
                                           {3, 1, 128},
                                           {2, 2, 96},
                                           {3, 2, 64},
                                           {2, 2, 64},
                                           {3, 1, 64},
                                           {3, 2, 32},
                                           {4, 2, 32}}};

// Wider tiles of pieces would have too few stages, and are not bound by L2 without patches.
constexpr std::array<Tiling, 4> kPieceTilings{{{3, 1, 64}, {2, 1, 64}, {3, 2, 32}, {2, 2, 32}}};

ImagePass pass_of(const Spec& spec, bool cuts, Repacker& repacker) {
  ImagePass pass(spec);
  if (cuts) pass.cut_into_pieces(repacker);
  pass.prepare_filter(repacker);
  return pass;
}

// How a config divides shared memory between the two rings.
struct Staging {
  PatchPlan plan;
  std::int64_t patch_stages;
  std::int64_t filter_stages;

  bool fits() const { return filter_stages >= 3 && std::ssize(plan.segments) <= kMaxPatchSegments; }
  std::int64_t loaded_rows() const { return plan.rows * std::ssize(plan.segments); }
};

class Patches {
 public:
  static Refusal refusal(const Spec& spec, const DeviceInfo& device, bool cuts) {
    if (Refusal refusal = cuts ? refuse_pieces(spec) : std::nullopt) return refusal;
    if (Refusal refusal = refuse_image_pass(cuts ? in_pieces(spec) : spec, device, cuts))
      return refusal;
    return Patches(spec, device, cuts).grid_.refusal();
  }

  Patches(const Spec& spec, const DeviceInfo& device, bool cuts)
      : device_(device), pass_(pass_of(spec, cuts, repacker_)), grid_(pass_) {}

  std::vector<Config> candidates() const {
    std::vector<Config> tiled, configs;
    const bool cuts = pass_.piece_channels > 0;
    for (Tiling tiling : cuts ? std::span<const Tiling>(kPieceTilings) : kTilings) {
      tiling.depth_bytes = pass_.depth_bytes();
      if (cuts &&
          (pass_.columns > 64 || tiling.consumers * tiling.slabs * tiling.depth_bytes > 512))
        continue;
      if (tiling.consumers == 4 && grid_.gathers()) continue;  // Too few registers are left.
      if (suits_columns(tiling)) launch_for(tiling.config()).add_configs(tiled, tiling.config());
    }
    for (const Config& base : tiled) {
      // Of the ways to group taps into patches, the one that loads least.
      std::optional<Config> best;
      std::int64_t least = 0;
      for (const int shared_axes : {1, 2, 3}) {
        const Config config = base.with("shared_axes", shared_axes);
        const Staging staging = staging_for(launch_for(config).tiling(), shared_axes);
        if (staging.fits() && (!best || staging.loaded_rows() < least)) {
          best = config;
          least = staging.loaded_rows();
        }
      }
      if (best) configs.push_back(*best);
    }
    return configs;
  }

  double estimate_us(const Config& config) const {
    const ImageLaunch launch = launch_for(config);
    const Tiling& tiling = launch.tiling();
    const PatchPlan plan = grid_.plan(tiling.rows(), config["shared_axes"]);
    const double chunks = static_cast<double>(pass_.chunks()) / pass_.phase_count();
    const double patches = chunks / pass_.stages_of_step() * plan.segments.size();
    const double products = chunks * pass_.spec.taps() *
                                (cost::kPatchStretch * tiling.step_clocks() + cost::kTapClocks) +
                            patches * grid_.gather_units(plan) * cost::kGatherDrag;
    const double filters = chunks * pass_.spec.taps() * tiling.columns * tiling.depth_bytes *
                           launch.traffic().column_price / cost::kPatchFilterBytesPerClock;
    const double loads = patches * grid_.load_clocks(plan, tiling.gather_warps());
    const double clocks =
        launch.tiles_per_sm() *
        cost::pipelined(products + cost::kPatchStorePrice * launch.store_clocks(), loads + filters);
    const double busy_us = cost::clocks_to_us(device_, clocks);
    const double memory_us = launch.memory_us() + launch.scattering_us();
    // Nothing overlaps the first patch.
    const double first_us =
        cost::clocks_to_us(device_, cost::kFirstPatchShare * loads / std::max(patches, 1.0));
    return repacker_.estimate_us(device_) + cost::kPatchLaunchUs + launch.statistics_us() +
           first_us + cost::pipelined(busy_us, memory_us) +
           cost::kPatchExposedShare * std::min(busy_us, memory_us);
  }

  Recipe build(const Config& config) const {
    const ImageLaunch image = launch_for(config);
    const Tiling& tiling = image.tiling();
    const Staging staging = staging_for(tiling, config["shared_axes"]);
    PatchParams params{.tiles = image.params(),
                       .chunks = static_cast<u32>(pass_.chunks() / pass_.stages_of_step()),
                       .patch_stages = static_cast<u32>(staging.patch_stages),
                       .filter_stages = static_cast<u32>(staging.filter_stages),
                       .source = grid_.params(staging.plan)};
    for (const PatchPlan::Segment& segment : staging.plan.segments) {
      for (std::int64_t later = segment.phase + 1; later <= pass_.phase_count(); ++later) {
        params.first_segment[later] += 1;
        params.first_tap[later] += segment.taps.size();
      }
    }

    const std::int64_t bytes = staging.patch_stages * grid_.patch_bytes(staging.plan) +
                               staging.filter_stages * tiling.loaded_columns() * tiling.depth_bytes;
    Launch launch =
        tiling.launch("ops/conv/solvers/hopper/kernels/patch.cu", pass_.spec.dtype, bytes);
    grid_.add_defines(launch);
    launch.arguments = {grid_.map_argument(), {"source", pass_.source.buffer}};
    Recipe recipe = repacker_.recipe();
    image.append(recipe, std::move(launch), Value(params));
    return recipe;
  }

 private:
  bool suits_columns(const Tiling& tiling) const {
    const bool odd_width = tiling.columns == 96 || tiling.columns == 160;
    if (odd_width && pass_.columns % 128 == 0) return false;
    if (tiling.columns < 128 && pass_.columns > (tiling.columns == 32 ? 32 : 192)) return false;
    return fits_snugly(pass_.columns, tiling.columns);
  }

  ImageLaunch launch_for(const Config& config) const {
    using enum ImageLaunch::Source;
    return {pass_, device_, config, {}, grid_.gathers() ? kGatheredPatches : kPatches};
  }

  // Both rings should look equally far ahead, and a patch lasts for all of its taps.
  Staging staging_for(const Tiling& tiling, std::int64_t shared_axes) const {
    PatchPlan plan = grid_.plan(tiling.rows(), shared_axes);
    const std::int64_t lines = tiling.room(device_) / tiling.depth_bytes;
    const std::int64_t patch_lines = grid_.patch_bytes(plan) / tiling.depth_bytes;
    const bool lasts_long = pass_.spec.taps() > 4 * std::ssize(plan.segments);
    const std::int64_t filter_lines = std::clamp(640 / tiling.columns, 3, 8) * tiling.columns;
    const auto patches =
        std::clamp<std::int64_t>((lines - filter_lines) / patch_lines, 2, lasts_long ? 3 : 8);
    const auto filters = std::min<std::int64_t>(
        kMaxStages, (lines - patches * patch_lines) / tiling.loaded_columns());
    return {std::move(plan), patches, filters};
  }

  const DeviceInfo& device_;
  Repacker repacker_;
  ImagePass pass_;
  PatchGrid grid_;
};

}  // namespace
}  // namespace hopper

const Solver& hopper_patch_solver() {
  static const auto kSolver = hopper::solver_of<hopper::Patches>("hopper_patch", 1022, false);
  return kSolver;
}

const Solver& hopper_patch_pieces_solver() {
  static const auto kSolver = hopper::solver_of<hopper::Patches>("hopper_patch_pieces", 1073, true);
  return kSolver;
}

}  // namespace warpsmith::conv
