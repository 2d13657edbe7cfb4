#include "ops/nn/norm/tiles.hpp"

#include <set>

namespace warpsmith::nn {
namespace {

using enum NormOperand;

constexpr std::int64_t kLargestCluster = 16;

TileCut cut_of(const Tiling& tiling, const Config& config) {
  return tiling.cut(config["channels"], config["held"]);
}

}  // namespace

Refusal ClusterPlanner::refusal(const NormProblem& problem, const DeviceInfo& device) {
  return require_two_passes(problem, device);
}

ClusterPlanner::ClusterPlanner(const NormProblem& problem, const DeviceInfo& device)
    : tiling_(problem, device, NormMatrix::of(problem, true).value()) {}

std::vector<Config> ClusterPlanner::candidates() const {
  const NormProblem& problem = tiling_.problem();
  const bool has_ring = tiling_.has_ring();
  std::vector<Config> configs;
  const auto add_splits_of = [&](const TileCut& cut) {
    const std::int64_t most =
        std::min(tiling_.device().is_hopper() ? kLargestCluster : 1, cut.batches);
    for (std::int64_t splits = 1; splits <= most; splits *= 2) {
      std::set<std::int64_t> all_slots{0};
      for (std::int64_t blocks = 1; has_ring && blocks <= 4; ++blocks) {
        const std::int64_t slots =
            std::min(tiling_.slots_for(cut, blocks), ceil_div(cut.batches, splits));
        if (slots >= kRingDepth) all_slots.insert(slots);
      }
      for (const std::int64_t slots : all_slots) {
        configs.push_back(
            {{"channels", cut.channels}, {"held", cut.held}, {"splits", splits}, {"slots", slots}});
      }
    }
  };
  for (const std::int64_t channels : tiling_.strip_sizes(problem.group_box()[kC])) {
    for (const std::int64_t held : tiling_.held_sizes()) add_splits_of(tiling_.cut(channels, held));
  }
  return configs;
}

TilePass ClusterPlanner::pass_of(const Config& config) const {
  return {kBothStages, cut_of(tiling_, config), config["splits"],
          0,           config["slots"],         config["splits"]};
}

double ClusterPlanner::estimate_us(const Config& config) const {
  return pass_us(tiling_, pass_of(config), false) +
         (tiling_.sums_images() ? merge_us(tiling_, config["splits"]) : 0);
}

Recipe ClusterPlanner::build(const Config& config) const {
  const TilePass pass = pass_of(config);
  Recipe recipe{.arithmetic = {.longest_sum = tiling_.longest_sum(pass.cut, pass.splits)}};
  if (tiling_.sums_images()) {
    const BufferRef sums = recipe.reserve_workspace(tiling_.totals_bytes(pass.splits));
    recipe.launches = {
        tiling_.launch(pass, sums),
        parameter_gradients_launch(tiling_.problem(),
                                   tiling_.totals_in_parts(pass.cut, pass.splits), sums)};
  } else {
    recipe.launches = {tiling_.launch(pass)};
  }
  tiling_.add_mask_launch(recipe);
  return recipe;
}

Refusal StreamedPlanner::refusal(const NormProblem& problem, const DeviceInfo& /*device*/) {
  return problem.squeezes() ? "takes no squeeze" : require_matrix(problem);
}

// The moments of ragged rows need counts, which only the block that took them knows.
StreamedPlanner::StreamedPlanner(const NormProblem& problem, const DeviceInfo& device)
    : tiling_(problem, device,
              NormMatrix::of(problem, !has_first_pass(problem) || problem.is_backward()).value()) {}

std::vector<Config> StreamedPlanner::candidates() const {
  if (!tiling_.problem().applies()) {
    return {{{"channels", std::min<std::int64_t>(tiling_.matrix().channels, kTileChannels)},
             {"held", 1},
             {"splits", 0},
             {"merges", 0},
             {"batches", 1}}};
  }
  std::vector<Config> configs;
  const auto add_splits_of = [&](const TileCut& cut) {
    const std::int64_t wave =
        has_first_pass(tiling_.problem()) ? tiling_.splits_of_a_wave(kSummarizeStage, cut) : 0;
    for (const std::int64_t splits : std::set{wave, ceil_div(wave, 2)}) {
      for (int merges = 0; merges <= (tiling_.parts_of(splits) > 1 ? 1 : 0); ++merges) {
        for (const std::int64_t batches : {0, 1, 2, 4}) {
          if (batches > cut.batches) break;
          configs.push_back({{"channels", cut.channels},
                             {"held", cut.held},
                             {"splits", splits},
                             {"merges", merges},
                             {"batches", batches}});
        }
      }
    }
  };
  for (const std::int64_t channels : tiling_.strip_sizes()) {
    for (const std::int64_t held : tiling_.held_sizes()) add_splits_of(tiling_.cut(channels, held));
  }
  return configs;
}

TilePass StreamedPlanner::first_pass(const Config& config) const {
  return {kSummarizeStage, cut_of(tiling_, config), config["splits"]};
}

TilePass StreamedPlanner::second_pass(const Config& config) const {
  const TileCut cut = cut_of(tiling_, config);
  const std::int64_t run = config["batches"];
  return {
      .stage = tiling_.problem().applies() ? kApplyStage : kConcludeStage,
      .cut = cut,
      .splits = run == 0 ? tiling_.splits_of_a_wave(kApplyStage, cut) : ceil_div(cut.batches, run),
      .run = run,
      .parts = tiling_.problem().has(kTotals) || config["merges"] == 1
                   ? 1
                   : tiling_.parts_of(config["splits"])};
}

double StreamedPlanner::estimate_us(const Config& config) const {
  const std::int64_t splits = config["splits"];
  return (splits > 0 ? pass_us(tiling_, first_pass(config), false) : 0) +
         (config["merges"] == 1 ? merge_us(tiling_, tiling_.parts_of(splits)) : 0) +
         pass_us(tiling_, second_pass(config), splits > 0);
}

Recipe StreamedPlanner::build(const Config& config) const {
  const TilePass first = first_pass(config);
  Recipe recipe{.arithmetic = {.longest_sum = tiling_.longest_sum(first.cut, first.splits)}};
  std::optional<BufferRef> totals;
  if (first.splits > 0) {
    const BufferRef parts =
        recipe.reserve_workspace(tiling_.totals_bytes(tiling_.parts_of(first.splits)));
    recipe.launches.push_back(tiling_.launch(first, totals = parts));
    if (config["merges"] == 1) {
      const BufferRef whole = recipe.reserve_workspace(tiling_.totals_bytes(1));
      recipe.launches.push_back(tiling_.merge_launch(first, parts, whole));
      totals = whole;
    }
  }
  recipe.launches.push_back(tiling_.launch(second_pass(config), totals));
  tiling_.add_mask_launch(recipe);
  return recipe;
}

Refusal PooledPlanner::refusal(const NormProblem& problem, const DeviceInfo& /*device*/) {
  return problem.is_pooled() ? Refusal() : "takes only a norm with pooling";
}

PooledPlanner::PooledPlanner(const NormProblem& problem, const DeviceInfo& device)
    : tiling_(problem, device, NormMatrix::of_pooled(problem)) {
  if (!problem.has(kFoundSums)) return;
  selected_ = problem.of_selected_elements();
  selected_tiling_.emplace(*selected_, device, NormMatrix::of(*selected_, false).value());
}

TilePass PooledPlanner::first_pass(const Tiling& tiling, std::int64_t splits) {
  return {kSummarizeStage, tiling.cut(tiling.strip_sizes().back(), tiling.held_sizes().back()),
          splits};
}

TilePass PooledPlanner::second_pass(const Config& config) const {
  const TileCut cut = tiling_.cut(tiling_.strip_sizes().back(), 1);
  const bool has_totals = tiling_.problem().has(kTotals) || selected_tiling_;
  return {kApplyStage,       cut, ceil_div(cut.batches, config["batches"]),
          config["batches"], 0,   has_totals ? 1 : 0};
}

std::vector<Config> PooledPlanner::candidates() const {
  std::set<std::int64_t> all_splits{selected_tiling_ ? 1 : 0};
  if (selected_tiling_) {
    all_splits.insert(
        selected_tiling_->splits_of_a_wave(kSummarizeStage, first_pass(*selected_tiling_, 1).cut));
  }
  std::vector<Config> configs;
  for (const std::int64_t splits : all_splits) {
    for (const std::int64_t batches : {1, 2, 4, 8})
      configs.push_back({{"splits", splits}, {"batches", batches}});
  }
  return configs;
}

double PooledPlanner::estimate_us(const Config& config) const {
  const std::int64_t splits = config["splits"];
  return (selected_tiling_
              ? pass_us(*selected_tiling_, first_pass(*selected_tiling_, splits), false)
              : 0) +
         (splits > 1 ? merge_us(tiling_, splits) : 0) +
         pass_us(tiling_, second_pass(config), false);
}

Recipe PooledPlanner::build(const Config& config) const {
  const NormProblem& problem = tiling_.problem();
  const TilePass second = second_pass(config);
  Recipe recipe{.arithmetic = {.longest_sum = tiling_.longest_sum(second.cut, 0)}};
  if (selected_tiling_) {
    const TilePass first = first_pass(*selected_tiling_, config["splits"]);
    const BufferRef sums{problem.slot(kFoundSums).value()};
    const BufferRef parts =
        first.splits > 1 ? recipe.reserve_workspace(tiling_.totals_bytes(first.splits)) : sums;
    Launch& launch = recipe.launches.emplace_back(selected_tiling_->launch(first, parts));
    std::ranges::find(launch.arguments, "x", &Argument::name)->content =
        BufferRef{problem.slot(kSelected).value()};
    if (first.splits > 1)
      recipe.launches.push_back(selected_tiling_->merge_launch(first, parts, sums));
    recipe.arithmetic.longest_sum += selected_tiling_->longest_sum(first.cut, first.splits);
  }
  recipe.launches.push_back(tiling_.launch(second));
  return recipe;
}

}  // namespace warpsmith::nn
