#include "ops/nn/norm/tiling.hpp"

#include <bit>
#include <numeric>
#include <set>

#include "core/tensor.hpp"
#include "kernel/divisor.hpp"
#include "ops/nn/norm/boxes.hpp"
#include "tune/cost.hpp"

namespace warpsmith::nn {
namespace {

using enum NormOperand;

constexpr std::int64_t kMostBlocksPerSm = 6;

u32 teams_for(std::int64_t count) { return std::bit_ceil(static_cast<u32>(count)); }

}  // namespace

bool has_first_pass(const NormProblem& problem) {
  if (problem.squeezes()) return true;
  return !problem.has(kTotals) &&
         (!problem.norm().evaluation || wants_parameter_gradients(problem));
}

Refusal require_matrix(const NormProblem& problem) {
  if (problem.is_empty()) return "x is empty";
  if (problem.is_pooled()) return "takes no pooling";
  if (!NormMatrix::of(problem, true) || !NormMatrix::of(problem, false)) {
    return "takes only channels that lie in the order of their parameters, in fewer than 2^30 rows";
  }
  return {};
}

Refusal require_two_passes(const NormProblem& problem, const DeviceInfo& device) {
  if (Refusal refusal = require_matrix(problem)) return refusal;
  if (problem.norm().gate) return "takes no gate";
  if (!has_first_pass(problem) || !problem.applies()) return "the problem has only one pass";
  const Tiling tiling(problem, device, NormMatrix::of(problem, true).value());
  if (tiling.strip_sizes(problem.group_box()[kC]).empty()) {
    return "a block is too narrow for whole groups of whole vectors";
  }
  return {};
}

Tiling::Tiling(const NormProblem& problem, const DeviceInfo& device, NormMatrix matrix)
    : problem_(problem),
      device_(device),
      matrix_(std::move(matrix)),
      totals_(whole_totals(problem)) {}

// For each power of two, the strips of at most that many columns: those that are most alike, and
// the widest, which are whole cache lines.
std::vector<std::int64_t> Tiling::strip_sizes(std::int64_t unit) const {
  unit = std::lcm(unit, matrix_.least_channels);
  const std::int64_t units = matrix_.channels / unit;
  std::set<std::int64_t> sizes;
  for (std::int64_t columns = 1; columns <= kLayerThreads; columns *= 2) {
    const std::int64_t most =
        std::min({columns / matrix_.columns_of(unit), kTileChannels / unit, units});
    if (most > 0) sizes.insert({ceil_div(units, ceil_div(units, most)) * unit, most * unit});
  }
  return {sizes.begin(), sizes.end()};
}

std::vector<std::int64_t> Tiling::held_sizes() const {
  const std::int64_t held =
      std::clamp<std::int64_t>(std::bit_floor(static_cast<u64>(128 / vector_bytes())), 2, 8);
  return {held / 2, held};
}

TileCut Tiling::cut(std::int64_t channels, std::int64_t held) const {
  const std::int64_t width = matrix_.columns_of(channels);
  const std::int64_t height = std::min(kLayerThreads / width, matrix_.rows);
  return {channels,
          held,
          width,
          height,
          matrix_.image.size * ceil_div(matrix_.channels, channels),
          ceil_div(matrix_.rows, height * held)};
}

std::int64_t Tiling::vector_bytes() const {
  const int others = (problem_.uses(kDy) ? 1 : 0) + (problem_.has(kResidual) ? 1 : 0);
  return std::int64_t{matrix_.vector} *
         (size_of(problem_.dtype()) + others * size_of(problem_.y_type()));
}

// The struct Shared, with both stages.
std::int64_t Tiling::fixed_shared_bytes() const {
  return std::int64_t{kLayerThreads} * 4 *
         ((problem_.is_backward() ? 12 : 10) + 2 * (matrix_.is_along_plane() ? 1 : matrix_.vector));
}

std::int64_t Tiling::slots_for(const TileCut& cut, std::int64_t blocks,
                               std::int64_t other_bytes) const {
  const std::int64_t bytes =
      std::min(device_.shared_bytes_per_sm / blocks - 1024, device_.shared_bytes_per_block);
  return (bytes - fixed_shared_bytes() - other_bytes) / slot_bytes(cut);
}

bool Tiling::keeps_result_in_cache() const {
  return static_cast<double>(problem_.work().bytes_written) <=
         kUsableCacheShare * static_cast<double>(device_.l2_bytes);
}

bool Tiling::has_ring() const {
  const bool reads_more =
      problem_.has(kResidual) || (problem_.has(kMask) && problem_.is_backward());
  return device_.compute_capability >= 80 && !reads_more && !problem_.squeezes() &&
         problem_.alignment() == kFullAlignment && matrix_.vector == widest_norm_vector(problem_);
}

std::int64_t Tiling::registers(const TilePass& pass) const {
  const Norm& norm = problem_.norm();
  const bool recomputes = norm.activation != Norm().activation && !norm.mask;
  const int applying = !problem_.is_backward() ? 3 + (problem_.has(kResidualCoefficients) ? 1 : 0)
                                               : (recomputes ? 5 : 4);
  const int for_column = pass.stage == kSummarizeStage && !problem_.is_backward() ? 2 : applying;
  const std::int64_t for_columns =
      (matrix_.is_along_plane() ? 1 : matrix_.vector) *
      std::int64_t{for_column + (problem_.has(kGate) ? 1 : 0) + (problem_.has(kDmeans) ? 1 : 0)};
  const std::int64_t for_row = std::max<std::int64_t>(vector_bytes() / 4, 2) + (norm.mask ? 1 : 0);
  if (norm.pooling.window > 0)
    return 56 + for_columns + norm.pooling.window * norm.pooling.window * 4;
  return (pass.stage == kBothStages ? 40 : 24) + pass.cut.held * for_row + for_columns;
}

std::int64_t Tiling::blocks_per_sm(const TilePass& pass) const {
  const std::int64_t shared_bytes =
      pass.slots == 0 ? 0 : fixed_shared_bytes() + pass.slots * slot_bytes(pass.cut);
  return cost::resident_blocks(device_,
                               {shared_bytes, kLayerThreads, registers(pass), kMostBlocksPerSm});
}

std::int64_t Tiling::splits_of_a_wave(int stage, const TileCut& cut) const {
  return std::clamp<std::int64_t>(blocks_per_sm({stage, cut}) * device_.sm_count / cut.strips, 1,
                                  cut.batches);
}

bool Tiling::sums_images() const {
  return wants_parameter_gradients(problem_) &&
         (totals_.images.value > 1 || totals_.group_channels.value > 1);
}

std::int64_t Tiling::totals_bytes(std::int64_t parts) const {
  return parts * 2 * totals_.images.value * matrix_.channels * std::int64_t{sizeof(float)};
}

TotalsLayout Tiling::totals_in_parts(const TileCut& cut, std::int64_t parts) const {
  TotalsLayout layout = totals_;
  layout.parts = parts;
  if (parts > 1) {
    const std::int64_t row = matrix_.is_along_plane() ? matrix_.vector : matrix_.plane;
    const std::int64_t batch = cut.height * cut.held, rounds = matrix_.rows / (batch * parts);
    layout.least_count = static_cast<float>(rounds * batch * row);
    layout.batch_count = static_cast<float>(batch * row);
    layout.left_count = static_cast<float>((matrix_.rows - rounds * batch * parts) * row);
  }
  return with_teams_for(layout, parts * layout.images.value);
}

TileParams Tiling::params(const TilePass& pass) const {
  const auto& [stage, cut, splits, run, slots, parts] = pass;
  const std::int64_t batch = cut.height * cut.held, group = totals_.group_channels.value;
  const std::int64_t groups =
      cut.channels % group == 0 ? cut.channels / group : (cut.channels + 2 * group - 2) / group;
  const auto sizes_of = [&](Role role, int axis) {
    return static_cast<u32>(problem_.tensor(role).shape[axis]);
  };
  const Role like_y = problem_.is_backward() ? kDy : kY;
  TileParams params{
      .width = make_divisor(cut.width),
      .height = make_divisor(cut.height),
      .strips = make_divisor(cut.strips / matrix_.image.size),
      .splits = make_divisor(splits),
      .plane = make_divisor(matrix_.plane),
      .slots = make_divisor(std::max<std::int64_t>(slots, 1)),
      .images = static_cast<u32>(matrix_.image.size),
      .columns = static_cast<u32>(matrix_.column.size),
      .rows = static_cast<u32>(matrix_.rows),
      .strip_channels = static_cast<u32>(cut.channels),
      .ragged_plane = static_cast<u32>(matrix_.ragged_plane),
      .x_sizes = {sizes_of(kX, kW), sizes_of(kX, kH)},
      .y_sizes = {sizes_of(like_y, kW), sizes_of(like_y, kH)},
      .batch_step = make_divisor(run == 0 ? batch * splits : batch),
      .split_step = static_cast<u32>(run == 0 ? batch : batch * run),
      .split_rows = static_cast<u32>(run == 0 ? matrix_.rows : batch * run),
      .channel_teams = teams_for(cut.channels),
      .group_teams = teams_for(groups),
      .totals = totals_in_parts(cut, stage == kSummarizeStage ? parts_of(splits) : parts)};
  std::ranges::copy(matrix_.image.strides, params.image_strides);
  std::ranges::copy(matrix_.column.strides, params.column_strides);
  for (std::size_t d = 0; d < matrix_.row_dims.size(); ++d) {
    std::ranges::copy(matrix_.row_dims[d].strides, params.row_strides[d]);
    params.row_sizes[d] = make_divisor(matrix_.row_dims[d].size);
  }
  return params;
}

KernelSpec Tiling::kernel(const TilePass& pass, std::string_view file, std::string entry,
                          std::int64_t blocks, bool sums_images) const {
  const auto& [stage, cut, splits, run, slots, parts] = pass;
  const bool concludes = stage != kSummarizeStage;
  KernelSpec kernel = norm_kernel(problem_, file, std::move(entry), matrix_.vector, writes_mask());
  kernel.defines.insert(kernel.defines.end(),
                        {{"STAGE", stage},
                         {"VECTORS", matrix_.vectors},
                         {"HELD", cut.held},
                         {"ROW_DIMS", std::max<std::int64_t>(std::ssize(matrix_.row_dims), 1)},
                         {"BLOCKS", blocks},
                         {"MERGES", concludes && parts * totals_.group_channels.value > 1},
                         {"CLUSTER", stage == kBothStages && parts > 1},
                         {"RING", slots > 0},
                         {"SUMS_IMAGES", concludes && sums_images}});
  if (pass.slots > 0 && keeps_result_in_cache()) kernel.defines.emplace_back("EVICTS_INPUTS", 1);
  if (const NormPooling& pooling = problem_.norm().pooling; pooling.window > 0) {
    kernel.defines.insert(kernel.defines.end(), {{"POOL_WINDOW", pooling.window},
                                                 {"POOL_STRIDE", pooling.stride},
                                                 {"POOL_PADDING", pooling.padding},
                                                 {"SAVES_SELECTION", problem_.has(kIndices)}});
  }
  return kernel;
}

Launch Tiling::launch(const TilePass& pass, std::optional<BufferRef> totals) const {
  const auto& [stage, cut, splits, run, slots, parts] = pass;
  return {kernel(pass, "tiles.cu", "norm_tiles", blocks_per_sm({stage, cut}), sums_images()),
          {.grid = {static_cast<u32>(cut.strips * splits)},
           .block = {kLayerThreads},
           .shared_bytes = static_cast<u32>(slots * slot_bytes(cut)),
           .cluster = stage == kBothStages ? static_cast<u32>(splits) : 1,
           .starts_early = true},
          norm_arguments(problem_, Value(params(pass)), totals)};
}

Launch Tiling::merge_launch(const TilePass& first, BufferRef parts, BufferRef whole) const {
  const TotalsLayout layout =
      with_teams_for(totals_in_parts(first.cut, parts_of(first.splits)), parts_of(first.splits));
  const auto blocks =
      static_cast<u32>(ceil_div(totals_.images.value * matrix_.channels, layout.teams));
  return {norm_kernel(problem_, "merge.cu", "norm_merge_parts", 1),
          {.grid = {blocks}, .block = {kLayerThreads}, .starts_early = true},
          {{"parts", parts}, {"whole", whole}, {"layout", Value(layout)}}};
}

void Tiling::add_mask_launch(Recipe& recipe) const {
  if (problem_.has(kMask) && !problem_.is_backward() && !writes_mask()) {
    recipe.launches.push_back(BoxPlanner(problem_, device_).mask_launch());
  }
}

// A thread's own terms, then its share of each merge: of the block's, a group's and the images'.
std::int64_t Tiling::longest_sum(const TileCut& cut, std::int64_t splits) const {
  const std::int64_t parts = std::max<std::int64_t>(splits, 1);
  const std::int64_t own =
      ceil_div(cut.batches, parts) * cut.held * (matrix_.is_along_plane() ? matrix_.vector : 1);
  const std::int64_t group = std::max<std::int64_t>(2 * cut.channels, totals_.group_channels.value);
  return (splits > 0 ? own + 2 * std::int64_t{matrix_.vector} : 0) +
         ceil_div(parts_of(parts) * group, kLayerThreads) +
         ceil_div(parts * matrix_.image.size, 64) + kTotalsAtOnce;
}

}  // namespace warpsmith::nn
