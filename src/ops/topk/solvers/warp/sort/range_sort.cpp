#include "ops/topk/solvers/warp/sort/range_sort.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/tensor.hpp"

namespace warpsmith::topk {
namespace {

const Fitted kRangeStartUs{0.355};
const Fitted kRangeSortCost{0.829};       // Of two sorts in one launch, beside each in its own.
const Fitted kRangeSampleUs{0.000474};    // For a sample's load.
const Fitted kRangeWordCost{13.4};        // Instructions: for a word that is tested,
const Fitted kRangeListedCost{66.3};      // and for an item that is listed.
const Fitted kRangeStepUs{0.532};         // For a batch of loads that is waited for.
const Fitted kRangeCacheByteCost{0.428};  // Of the L2 cache's bytes, beside memory's.
const Fitted kRangeWasteCost{1};

constexpr std::int64_t kLeastLength = 4096, kMostLength = 1 << 20;
constexpr std::int64_t kLeastCapacity = 2048, kMostCapacity = 8192;
// An edge among ties is moved to the end of its vector.
constexpr double kEdgeSlack = 16;
constexpr std::int64_t kLeastSamplesInBucket = 4;
constexpr std::int64_t kMostWaves = 2, kLeastThreads = 256;

SortBlock block_of(const Config& config) { return {config["threads"], config["slots"]}; }

double samples_in_bucket(const sorting::Buckets& buckets) {
  return ceil_div(buckets.ranked + 2, buckets.count);
}

// By the smallest sample with which so many buckets do not overflow. A sort takes hardly longer for
// two items in each thread than for fewer.
std::optional<sorting::Buckets> plan_buckets(const Layout& layout, SortBlock block,
                                             std::int64_t count) {
  for (std::int64_t samples = 2 * block.threads; samples <= block.capacity();
       samples += block.threads) {
    sorting::Buckets buckets = plan_sample(layout, ceil_div(layout.n, samples), kSampleMargin);
    buckets.count = count;
    buckets.capacity = block.capacity();
    const double own = samples_in_bucket(buckets);
    if (buckets.ranked > kLeastSamplesInBucket * count &&
        own * buckets.spacing * fullest_bucket(own, kSampleMargin) + kEdgeSlack <= buckets.capacity)
      return buckets;
  }
  return std::nullopt;
}

class RangeSort final : public TopkSolver {
 public:
  SolverIdentity identity() const override { return {"range_sort", 1116, Family::kOther}; }

  Refusal refuse(const TopkProblem& problem, const DeviceInfo& device) const override {
    const Layout& layout = problem.layout();
    if (Refusal refusal = require_warps(device)) return refusal;
    if (Refusal refusal = require_whole_rows(problem)) return refusal;
    if (layout.n < kLeastLength)
      return fmt::format("the row's length is {}; it must be at least {}", layout.n, kLeastLength);
    if (Refusal refusal = require_at_most("the row's length", layout.n, kMostLength))
      return refusal;
    if (list_configs(problem, device).empty())
      return "the buckets for so many rows and ranks would not all run at once";
    return std::nullopt;
  }

  // blocks: of a row. More of them each sort less, and together read more.
  std::vector<Config> list_configs(const TopkProblem& problem,
                                   const DeviceInfo& device) const override {
    const Layout& layout = problem.layout();
    const std::int64_t filling = device.sm_count / std::max<std::int64_t>(layout.rows, 1);
    const std::int64_t most = kMostWaves * device.sm_count / std::max<std::int64_t>(layout.rows, 1);
    const std::int64_t useful = ceil_div(problem.written() + layout.n / 16, 256);
    // A larger block of AMD's leaves a thread too few registers.
    const std::int64_t most_threads = device.amd_target.empty() ? 2 * kLeastThreads : kLeastThreads;
    std::vector<Config> configs;
    for (const SortBlock block : sort_blocks(problem, device)) {
      if (block.capacity() < kLeastCapacity || block.capacity() > kMostCapacity ||
          block.threads < kLeastThreads || block.threads > most_threads)
        continue;
      std::int64_t last = 0;
      for (std::int64_t count : {filling / 8, filling / 4, filling / 2, filling, most}) {
        count = std::min(count, useful);
        if (count == last || !plan_buckets(layout, block, count)) continue;
        configs.push_back({{"threads", block.threads}, {"slots", block.slots}, {"blocks", count}});
        last = count;
      }
    }
    return configs;
  }

  double estimate(const TopkProblem& problem, const DeviceInfo& device,
                  const Config& config) const override {
    const Layout& layout = problem.layout();
    const SortBlock block = block_of(config);
    const sorting::Buckets buckets = buckets_of(problem, config);
    const std::int64_t blocks = layout.rows * buckets.count;
    const double own = samples_in_bucket(buckets);
    // The fullest bucket decides.
    const double held = own * buckets.spacing * fullest_bucket(own, std::sqrt(std::log(blocks)));
    const double sorts_us =
        block_sort_us(problem, device, block, {1, 1.0 * buckets.samples, own, 0}) +
        block_sort_us(problem, device, block,
                      {1, held, std::min<double>(held, problem.written()), 0});
    const double bytes = 1.0 * layout.n * size_of(problem.dtype());
    const double waste = 1 + kRangeWasteCost * (stride_waste(problem) - 1);
    const double waves = cost::blocks_per_sm(device, blocks);
    const double scan_us = cost::overlapped(
        waves * kIssueUs * (kRangeWordCost * bytes / 4 * waste + kRangeListedCost * held) / 128,
        waves * kRangeStepUs * std::ceil(bytes / (64 * block.threads)),
        kRangeCacheByteCost * cost::memory_us(device, blocks * bytes * waste));
    return kRangeStartUs + scan_us + memory_us(problem, device) +
           waves * (kRangeSortCost * sorts_us + kRangeSampleUs * buckets.samples);
  }

  Recipe select(const TopkProblem& problem, const DeviceInfo& /*device*/,
                const Config& config) const override {
    return range_sort_recipe(problem, block_of(config), buckets_of(problem, config));
  }

 private:
  static sorting::Buckets buckets_of(const TopkProblem& problem, const Config& config) {
    return plan_buckets(problem.layout(), block_of(config), config["blocks"])
        .value_or(sorting::Buckets{});
  }
};

}  // namespace

Recipe range_sort_recipe(const TopkProblem& problem, SortBlock block,
                         const sorting::Buckets& buckets) {
  Launch launch = sort_launch(problem, "range_sort.cu", "topk_range_sort",
                              problem.layout().rows * buckets.count, block);
  launch.kernel.defines.insert(launch.kernel.defines.end(),
                               {{"LOADS", std::min(2 * size_of(problem.dtype()), 4)},
                                {"CONTIGUOUS", problem.layout().step.x == 1}});
  launch.arguments.push_back({"buckets", Value(buckets)});
  return {{std::move(launch)}};
}

const Solver& range_sort_solver() {
  static const RangeSort kSolver;
  return kSolver;
}

}  // namespace warpsmith::topk
