#include "ops/conv/solvers/hopper/patch_grid.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/tensor.hpp"
#include "kernel/divisor.hpp"

namespace warpsmith::conv::hopper {
namespace {

// One tap along one axis.
struct AxisTap {
  std::int64_t phase;
  std::int64_t tap;
  std::int64_t offset;  // In the grid,
  std::int64_t origin;  // which starts here in the source.
};

std::vector<AxisTap> taps_along(const ImageAxis& axis) {
  std::vector<AxisTap> taps;
  for (std::int64_t a = 0; a < std::ssize(axis.phases); ++a) {
    const Phase& phase = axis.phases[a];
    for (std::int64_t i = 0; i < phase.count; ++i) {
      const std::int64_t reach = phase.first_offset + i * axis.offset_step;
      const std::int64_t offset = floor_div(reach, axis.traversal);
      taps.push_back(
          {a, phase.first_tap + i * axis.tap_step, offset, reach - offset * axis.traversal});
    }
  }
  return taps;
}

}  // namespace

PatchGrid::PatchGrid(const ImagePass& pass) : pass_(pass) {
  const View& source = pass.source;
  bool grid_is_source = true, is_strided = false;
  for (int i = 0; i < 3; ++i) {
    const ImageAxis& axis = pass.axes[i];
    // No smaller than the result, or grid indices would not rise with the result's.
    grid_[i] = std::max(ceil_div(source.shape[2 + i], axis.traversal), axis.positions);
    is_strided |= axis.traversal > 1;
    grid_is_source &= axis.traversal == 1 && grid_[i] == source.shape[2 + i];
  }
  is_padded_ = !grid_is_source && !is_strided && source.has_channel_runs() &&
               !refuse_im2col(source, ranges(), spatial_rank(pass.spec));
  gathers_ = !is_padded_ && !(grid_is_source && source.has_rows());
  const bool pairs = gathers_ && grid_is_source && size_of(source.dtype) == 2 &&
                     source.has_planes(4) && source.pixels() % 2 == 0;
  gather_pixels_ = pairs ? 2 : 1;
}

Im2colRanges PatchGrid::ranges() const {
  Im2colRanges ranges{};
  for (int i = 0; i < 3; ++i) ranges[i] = {0, grid_[i], 1, 0};
  return ranges;
}

Refusal PatchGrid::refusal() const {
  const Spec& spec = pass_.spec;
  if (spec.taps() > kMaxPatchTaps || pass_.phase_count() > kMaxPatchTaps) {
    return fmt::format("there are {} taps and {} phases; the most of either is {}", spec.taps(),
                       pass_.phase_count(), int{kMaxPatchTaps});
  }
  auto reach = static_cast<double>(spec.batch);
  for (int i = 0; i < 3; ++i) {
    reach *= static_cast<double>(grid_[i] + spec.axes[i].window() - 1 + spec.axes[i].pad);
  }
  if (reach > 0x1p30) {
    return fmt::format("the padded batch has {:.0f} pixels; the most is 2^30", reach);
  }
  if (pass_.source.has_channel_runs() && (gathers_ || spec.taps() == 1)) {
    return "channels-last patches need a unit stride, several taps and evenly spaced pixels";
  }
  return std::nullopt;
}

std::vector<PatchPlan::Segment> PatchGrid::segments(std::int64_t shared_axes) const {
  using Point = PatchPlan::Point;
  const std::array along{taps_along(pass_.axes[0]), taps_along(pass_.axes[1]),
                         taps_along(pass_.axes[2])};
  std::map<std::tuple<std::int64_t, Point, Point>, std::vector<PatchPlan::Tap>> grouped;
  for (std::int64_t index = 0; index < pass_.spec.taps(); ++index) {
    PatchPlan::Tap tap{};
    Point origin{};
    Point unshared{};
    std::int64_t phase = 0;
    std::int64_t inner = pass_.spec.taps();
    for (int i = 0; i < 3; ++i) {
      inner /= std::ssize(along[i]);
      const AxisTap& part = along[i][index / inner % std::ssize(along[i])];
      phase = phase * std::ssize(pass_.axes[i].phases) + part.phase;
      origin[i] = part.origin;
      unshared[i] = i < 3 - shared_axes ? part.offset : 0;
      tap.offsets[i] = part.offset;
      tap.shift = tap.shift * grid_[i] + part.offset;
      tap.filter_tap += part.tap * inner;
    }
    grouped[{phase, origin, unshared}].push_back(tap);
  }
  std::vector<PatchPlan::Segment> segments;
  for (auto& [key, taps] : grouped) {
    std::ranges::sort(taps, {}, &PatchPlan::Tap::shift);
    segments.push_back({std::get<0>(key), std::get<1>(key), std::move(taps)});
  }
  return segments;
}

// The most grid points from a tile's first pixel to its last. Each line, plane or image that it
// leaves skips what the grid has beyond the result.
std::int64_t PatchGrid::tile_span(std::int64_t tile_rows) const {
  std::int64_t span = tile_rows;
  std::int64_t positions = 1;
  std::int64_t points = 1;
  for (int i = 2; i >= 0; points *= grid_[i--]) {
    positions *= pass_.axes[i].positions;
    if (positions == pass_.spec.batch * pass_.positions()) break;
    span += ceil_div(tile_rows - 1, positions) * (grid_[i] - pass_.axes[i].positions) * points;
  }
  return span;
}

PatchPlan PatchGrid::plan(std::int64_t tile_rows, std::int64_t shared_axes) const {
  PatchPlan plan{segments(shared_axes)};
  const std::int64_t span = tile_span(tile_rows);
  for (const PatchPlan::Segment& segment : plan.segments) {
    const std::int64_t lead = segment.taps.front().shift;
    // Pairs start on an even pixel, as a tile does where nothing is skipped.
    const bool starts_early = gather_pixels_ == 2 && (span != tile_rows || lead % 2 != 0);
    plan.rows = std::max(plan.rows, span + segment.taps.back().shift - lead + starts_early);
  }
  plan.rows = round_up(plan.rows, kPatchBoxRows * gather_pixels_);
  return plan;
}

std::int64_t PatchGrid::patch_bytes(const PatchPlan& plan) const {
  return (pass_.piece_channels > 0 ? kRowPieces : 1) * plan.rows * pass_.depth_bytes();
}

double PatchGrid::gather_units(const PatchPlan& plan) const {
  const double unit_bytes = 32 * 32 * gather_pixels_ * size_of(pass_.spec.dtype);
  const bool is_strided = pass_.source.strides.spatial[kWidth] * pass_.axes[kWidth].traversal > 1;
  const double penalty = pass_.source.strides.channel == 1 ? cost::kChannelGatherPenalty
                         : is_strided                      ? cost::kStridedGatherPenalty
                         : gather_pixels_ * size_of(pass_.spec.dtype) == 2
                             ? cost::kSingleGatherPenalty
                             : 1.0;
  return gathers_ ? penalty * plan.rows * pass_.depth_bytes() / unit_bytes : 0;
}

double PatchGrid::load_clocks(const PatchPlan& plan, int gather_warps) const {
  return gathers_ ? gather_units(plan) * cost::kGatherUnitClocks / gather_warps
                  : patch_bytes(plan) / cost::kL2BytesPerClock;
}

PatchSource PatchGrid::params(const PatchPlan& plan) const {
  const View& source = pass_.source;
  PatchSource params{
      .grid_pixels = static_cast<u32>(pass_.spec.batch * grid_[0] * grid_[1] * grid_[2]),
      .channels = static_cast<u32>(source.shape[1] / pass_.spec.groups),
      .rows = static_cast<u32>(plan.rows),
      .image_stride = source.strides.outer,
      .channel_stride = source.strides.channel};
  for (int i = 0; i < 3; ++i) {
    params.grid[i] = make_divisor(grid_[i]);
    params.traversal[i] = pass_.axes[i].traversal;
    params.extents[i] = source.shape[2 + i];
    params.strides[i] = source.strides.spatial[i];
  }
  u32 taps = 0;
  PatchSegment* next = params.segments;
  for (const PatchPlan::Segment& segment : plan.segments) {
    const auto lead = static_cast<i32>(segment.taps.front().shift);
    *next = {taps, taps + static_cast<u32>(segment.taps.size()), lead};
    std::ranges::copy(segment.origin, (next++)->origin);
    for (const PatchPlan::Tap& tap : segment.taps) {
      params.taps[taps] = {.shift = static_cast<i32>(tap.shift),
                           .lead = lead,
                           .filter_tap = static_cast<u16>(tap.filter_tap),
                           .starts_patch = &tap == &segment.taps.front(),
                           .ends_patch = &tap == &segment.taps.back()};
      std::ranges::copy(tap.offsets, params.taps[taps++].offsets);
    }
  }
  return params;
}

void PatchGrid::add_defines(Launch& launch) const {
  launch.kernel.defines.insert(launch.kernel.defines.end(),
                               {{"SOURCE", gathers_ ? kGathers : kLoadsRows},
                                {"SPATIAL", spatial_rank(pass_.spec)},
                                {"PADDED_GRID", is_padded_},
                                {"GATHER_PIXELS", gather_pixels_},
                                {"PATCH_ROW_BYTES", pass_.depth_bytes()}});
}

Argument PatchGrid::map_argument() const {
  if (gathers_) return {"source_map", Value(TensorMap{})};
  if (is_padded_) {
    return {"source_map", im2col_map(pass_.source, ranges(), spatial_rank(pass_.spec),
                                     pass_.depth_bytes(), kPatchBoxRows)};
  }
  return {"source_map", rows_map(pass_.source, pass_.depth_bytes(), kPatchBoxRows)};
}

}  // namespace warpsmith::conv::hopper
