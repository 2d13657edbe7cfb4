#include "ops/nn/norm/tiles.hpp"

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

constexpr std::int64_t kLargestCluster = 16;

u32 teams_for(std::int64_t count) { return std::bit_ceil(static_cast<u32>(count)); }

bool has_first_pass(const NormProblem& problem) {
  if (problem.has(kTotals)) return false;
  return !problem.norm().evaluation || wants_parameter_gradients(problem);
}

// That a row of a thread's batch reads.
std::int64_t vector_bytes(const NormProblem& problem, const NormMatrix& matrix) {
  const int others = (problem.is_backward() ? 1 : 0) + (problem.has(kResidual) ? 1 : 0);
  return std::int64_t{matrix.vector} *
         (size_of(problem.dtype()) + others * size_of(problem.y_type()));
}

}  // namespace

Refusal TilePlanner::refusal(const NormProblem& problem, const DeviceInfo& device, Passes passes) {
  if (problem.is_empty()) return "x is empty";
  if (!problem.is_over_channels() || !NormMatrix::of(problem, true) ||
      !NormMatrix::of(problem, false)) {
    return "takes only channels that lie in the order of their parameters, in fewer than 2^30 rows";
  }
  if (passes == Passes::kTogether && !has_first_pass(problem))
    return "the problem has only one pass";
  if (TilePlanner(problem, device, passes).strip_sizes().empty()) {
    return "a block is too narrow for whole groups of whole vectors";
  }
  return {};
}

TilePlanner::TilePlanner(const NormProblem& problem, const DeviceInfo& device, Passes passes)
    : problem_(problem),
      device_(device),
      passes_(passes),
      // The counts of ragged rows are known only to the block that summed them.
      matrix_(NormMatrix::of(problem, passes == Passes::kTogether || !has_first_pass(problem) ||
                                          problem.is_backward())
                  .value()),
      totals_(whole_totals(problem)),
      summarizes_(has_first_pass(problem)) {}

TilePlanner::Cut TilePlanner::cut(std::int64_t channels, std::int64_t held) const {
  const std::int64_t width = matrix_.columns_of(channels);
  const std::int64_t height = std::min(kLayerThreads / width, matrix_.rows);
  return {channels,
          held,
          width,
          height,
          matrix_.image.size * ceil_div(matrix_.channels, channels),
          ceil_div(matrix_.rows, height * held)};
}

// For each power of two, the strips of at most that many columns that are most alike.
std::vector<std::int64_t> TilePlanner::strip_sizes() const {
  const std::int64_t unit = std::lcm(
      matrix_.least_channels, passes_ == Passes::kTogether ? totals_.group_channels.value : 1);
  const std::int64_t units = matrix_.channels / unit;
  std::set<std::int64_t> sizes;
  for (std::int64_t columns = 1; columns <= kLayerThreads; columns *= 2) {
    const std::int64_t most = std::min(columns / matrix_.columns_of(unit), kTileChannels / unit);
    if (most > 0) sizes.insert(ceil_div(units, ceil_div(units, most)) * unit);
  }
  return {sizes.begin(), sizes.end()};
}

std::vector<std::int64_t> TilePlanner::held_sizes() const {
  const std::int64_t held = std::clamp<std::int64_t>(
      std::bit_floor(static_cast<u64>(128 / vector_bytes(problem_, matrix_))), 2, 8);
  return {held / 2, held};
}

std::int64_t TilePlanner::slot_bytes(std::int64_t held) const {
  return held * kLayerThreads * vector_bytes(problem_, matrix_);
}

// The struct Shared, with both stages.
std::int64_t TilePlanner::fixed_shared_bytes() const {
  return std::int64_t{kLayerThreads} * 4 *
         (12 + 2 * (matrix_.is_along_plane() ? 1 : matrix_.vector));
}

std::int64_t TilePlanner::blocks_per_sm(int stage, std::int64_t held, std::int64_t slots) const {
  const bool recomputes = problem_.has(kBias) ||
                          (problem_.norm().activation != Norm().activation && !problem_.has(kMask));
  const int applying = !problem_.is_backward() ? 3 : recomputes ? 5 : 4;
  const int summarizing = problem_.is_backward() ? applying : 2;
  const std::int64_t columns = matrix_.is_along_plane() ? 1 : matrix_.vector;
  const std::int64_t row = std::max<std::int64_t>(vector_bytes(problem_, matrix_) / 4, 2) +
                           (problem_.has(kMask) ? 1 : 0);
  const std::int64_t registers = (stage == kBothStages ? 40 : 24) + held * row +
                                 columns * (stage == kSummarizeStage ? summarizing : applying);
  return std::max<std::int64_t>(
      cost::resident_blocks(
          device_, {slots == 0 ? 0 : fixed_shared_bytes() + slots * slot_bytes(held), kLayerThreads,
                    round_up(registers, 8), 6}),
      1);
}

std::int64_t TilePlanner::splits_of_a_wave(const Cut& cut, int stage) const {
  return std::clamp<std::int64_t>(blocks_per_sm(stage, cut.held) * device_.sm_count / cut.strips, 1,
                                  cut.batches);
}

void TilePlanner::add_configs_apart(const Cut& cut, std::vector<Config>& configs) const {
  const std::int64_t wave = summarizes_ ? splits_of_a_wave(cut, kSummarizeStage) : 0;
  for (const std::int64_t splits : std::set{wave, ceil_div(wave, 2)}) {
    for (int merges = 0; merges <= (splits > 1 ? 1 : 0); ++merges) {
      for (const std::int64_t batches : {0, 1, 2, 4}) {
        if (batches > cut.batches) break;

        configs.push_back({{"channels", cut.channels},
                           {"held", cut.held},
                           {"splits", splits},
                           {"merges", merges},
                           {"batches", batches},
                           {"slots", 0}});
      }
    }
  }
}

void TilePlanner::add_configs_together(const Cut& cut, std::vector<Config>& configs) const {
  const std::int64_t most = std::min(device_.is_hopper() ? kLargestCluster : 1, cut.batches);
  const bool reads_more =
      problem_.has(kResidual) || (problem_.has(kMask) && problem_.is_backward());
  const bool has_ring = device_.compute_capability >= 80 && !reads_more &&
                        matrix_.vector == widest_norm_vector(problem_) &&
                        problem_.alignment() == kFullAlignment;
  for (std::int64_t splits = 1; splits <= most; splits *= 2) {
    const std::int64_t batches = ceil_div(cut.batches, splits);
    std::set<std::int64_t> all_slots{0};
    for (std::int64_t blocks = 1; has_ring && blocks <= 4; ++blocks) {
      const std::int64_t bytes =
          std::min(device_.shared_bytes_per_sm / blocks - 1024, device_.shared_bytes_per_block);
      const std::int64_t slots =
          std::min((bytes - fixed_shared_bytes()) / slot_bytes(cut.held), batches);
      if (slots >= kRingDepth) all_slots.insert(slots);
    }
    for (const std::int64_t slots : all_slots) {
      configs.push_back(
          {{"channels", cut.channels}, {"held", cut.held}, {"splits", splits}, {"slots", slots}});
    }
  }
}

std::vector<Config> TilePlanner::candidates() const {
  std::vector<Config> configs;
  for (const std::int64_t channels : strip_sizes()) {
    for (const std::int64_t held : held_sizes()) {
      passes_ == Passes::kApart ? add_configs_apart(cut(channels, held), configs)
                                : add_configs_together(cut(channels, held), configs);
    }
  }
  return configs;
}

Shortlist TilePlanner::shortlist() const { return {.most = 12, .within = 2}; }

std::int64_t TilePlanner::apply_splits(const Config& config) const {
  const Cut cut = this->cut(config);
  return config["batches"] == 0 ? splits_of_a_wave(cut, kApplyStage)
                                : ceil_div(cut.batches, config["batches"]);
}

double TilePlanner::estimate_us(const Config& config) const {
  const Cut cut = this->cut(config);
  const Work work = problem_.work();
  const double rate = device_.memory_bytes_per_us;
  const auto run_bytes = static_cast<double>((matrix_.is_along_plane() ? cut.height : cut.width) *
                                             matrix_.vector * size_of(problem_.dtype()));
  const double share = cut.strips == matrix_.image.size ? 1 : 1 / (1 + 16 / run_bytes);
  const auto pass_us = [&](int stage, std::int64_t splits, double bytes, double block_us) {
    const double waves =
        std::ceil(static_cast<double>(cut.strips * splits) /
                  static_cast<double>(blocks_per_sm(stage, cut.held) * device_.sm_count));
    const double latency_us =
        waves * (block_us + 0.8 * static_cast<double>(ceil_div(cut.batches, splits)));
    return 1.5 + std::hypot(bytes / rate / share, latency_us);
  };
  const auto read = static_cast<double>(work.bytes_read),
             written = static_cast<double>(work.bytes_written);
  const double cache = 0.5 * static_cast<double>(device_.l2_bytes);
  const std::int64_t splits = config["splits"];
  if (passes_ == Passes::kTogether) {
    const double resident =
        std::min(1.0, static_cast<double>(blocks_per_sm(kBothStages, cut.held) * device_.sm_count) /
                          static_cast<double>(cut.strips * splits));
    return pass_us(kBothStages, splits, read + written + std::max(0.0, read - cache / resident),
                   1.5 + 0.5 * static_cast<double>(ceil_div(cut.batches, splits) - 1)) +
           (sums_images() ? 1.5 : 0);
  }
  const std::int64_t parts = config["merges"] == 1 ? 1 : splits;
  const double merging_us =
      parts > 1 ? 0.5 + 0.1 * static_cast<double>(parts * cut.channels) / double{kLayerThreads} : 0;
  return (summarizes_ ? pass_us(kSummarizeStage, splits, read, 1) : 0) +
         1.5 * static_cast<double>(config["merges"]) +
         pass_us(kApplyStage, apply_splits(config),
                 written + (summarizes_ ? std::max(0.0, read - cache) : read), 0.3 + merging_us);
}

// Otherwise a group's total is all that a channel's gradients need.
bool TilePlanner::sums_images() const {
  return wants_parameter_gradients(problem_) &&
         (totals_.images.value > 1 || totals_.group_channels.value > 1);
}

bool TilePlanner::writes_mask() const {
  return matrix_.vectors == kAcrossChannels && matrix_.vector == 8;
}

TotalsLayout TilePlanner::totals_in_parts(const Cut& cut, std::int64_t parts) const {
  const std::int64_t row = matrix_.is_along_plane() ? matrix_.vector : matrix_.plane;
  const std::int64_t batch = cut.height * cut.held, round = batch * parts;
  TotalsLayout layout = totals_;
  layout.parts = parts;
  layout.least_count = static_cast<float>(matrix_.rows / round * batch * row);
  layout.batch_count = static_cast<float>(batch * row);
  layout.left_count = static_cast<float>(matrix_.rows % round * row);
  return layout;
}

Launch TilePlanner::launch(int stage, const Config& config, std::int64_t splits, std::int64_t run,
                           const TotalsLayout& layout, std::optional<BufferRef> totals) const {
  const Cut cut = this->cut(config);
  const std::int64_t batch = cut.height * cut.held, group = layout.group_channels.value;
  const std::int64_t slots = config["slots"];
  TileParams params{
      .width = make_divisor(cut.width),
      .height = make_divisor(cut.height),
      .strips = make_divisor(cut.strips / matrix_.image.size),
      .splits = make_divisor(splits),
      .plane = make_divisor(matrix_.plane),
      .slots = make_divisor(std::max<std::int64_t>(slots, 1)),
      .columns = static_cast<u32>(matrix_.column.size),
      .rows = static_cast<u32>(matrix_.rows),
      .strip_channels = static_cast<u32>(cut.channels),
      .ragged_plane = static_cast<u32>(matrix_.ragged_plane),
      .batch_step = make_divisor(run == 0 ? batch * splits : batch),
      .split_step = static_cast<u32>(run == 0 ? batch : batch * run),
      .split_rows = static_cast<u32>(run == 0 ? matrix_.rows : batch * run),
      .channel_teams = teams_for(cut.channels),
      .group_teams = teams_for(cut.channels % group == 0 ? cut.channels / group
                                                         : (cut.channels + 2 * group - 2) / group),
      .totals = with_teams_for(layout, std::int64_t{layout.parts} * layout.images.value)};
  std::ranges::copy(matrix_.image.strides, params.image_strides);
  std::ranges::copy(matrix_.column.strides, params.column_strides);
  for (std::size_t d = 0; d < matrix_.row_dims.size(); ++d) {
    std::ranges::copy(matrix_.row_dims[d].strides, params.row_strides[d]);
    params.row_sizes[d] = make_divisor(matrix_.row_dims[d].size);
  }

  const bool is_cluster = stage == kBothStages && splits > 1;
  const bool applies = stage != kSummarizeStage;
  KernelSpec kernel =
      norm_kernel(problem_, "tiles.cu", "norm_tiles", matrix_.vector, writes_mask());
  kernel.defines.insert(kernel.defines.end(),
                        {{"STAGE", stage},
                         {"VECTORS", matrix_.vectors},
                         {"HELD", cut.held},
                         {"ROW_DIMS", std::max<std::int64_t>(std::ssize(matrix_.row_dims), 1)},
                         {"BLOCKS", blocks_per_sm(stage, cut.held)},
                         {"MERGES", applies && layout.parts * group > 1},
                         {"CLUSTER", is_cluster},
                         {"RING", slots > 0},
                         {"SUMS_IMAGES", applies && sums_images()}});
  return {std::move(kernel),
          {.grid = {static_cast<u32>(cut.strips * splits)},
           .block = {kLayerThreads},
           .shared_bytes = static_cast<u32>(slots * slot_bytes(cut.held)),
           .cluster = is_cluster ? static_cast<u32>(splits) : 1,
           .starts_early = true},
          norm_arguments(problem_, Value(params), totals)};
}

Recipe TilePlanner::build(const Config& config) const {
  const Cut cut = this->cut(config);
  const std::int64_t splits = config["splits"];
  Recipe recipe;
  std::vector<Launch>& launches = recipe.launches;
  const auto reserve = [&](std::int64_t parts) {
    return recipe.reserve_workspace(parts * 2 * matrix_.image.size * matrix_.channels *
                                    std::int64_t{sizeof(float)});
  };
  TotalsLayout layout = summarizes_ ? totals_in_parts(cut, splits) : totals_;
  if (!summarizes_ && !problem_.has(kTotals)) layout.parts = 0;
  std::optional<BufferRef> totals;
  if (passes_ == Passes::kTogether) {
    if (sums_images()) totals = reserve(splits);
    launches.push_back(launch(kBothStages, config, splits, 0, layout, totals));
    if (sums_images()) launches.push_back(parameter_gradients_launch(problem_, layout, totals));
  } else {
    if (summarizes_) {
      totals = reserve(splits);
      launches.push_back(launch(kSummarizeStage, config, splits, 0, layout, totals));
    }
    if (config["merges"] == 1) {
      const BufferRef whole = reserve(1);
      layout = with_teams_for(layout, splits);
      launches.push_back(
          {norm_kernel(problem_, "merge.cu", "norm_merge_parts", 1),
           {.grid = {static_cast<u32>(
                ceil_div(matrix_.image.size * matrix_.channels, layout.teams))},
            .block = {kLayerThreads},
            .starts_early = true},
           {{"parts", totals.value_or(whole)}, {"whole", whole}, {"layout", Value(layout)}}});
      totals = whole;
      layout = totals_;
    }
    launches.push_back(
        launch(kApplyStage, config, apply_splits(config), config["batches"], layout, totals));
  }
  if (problem_.has(kMask) && !problem_.is_backward() && !writes_mask()) {
    launches.push_back(BoxPlanner(problem_, device_).mask_launch());
  }
  // A thread's own terms, then its share of each merge: of the block's, a group's and the images'.
  const std::int64_t parts = std::max<std::int64_t>(splits, 1);
  const std::int64_t own =
      ceil_div(cut.batches, parts) * cut.held * (matrix_.is_along_plane() ? matrix_.vector : 1);
  recipe.arithmetic.longest_sum =
      (summarizes_ ? own + 2 * matrix_.vector : 0) +
      ceil_div(parts * std::max<std::int64_t>(2 * cut.channels, totals_.group_channels.value),
               kLayerThreads) +
      ceil_div(parts * matrix_.image.size, 64) + 8;
  return recipe;
}

}  // namespace warpsmith::nn
