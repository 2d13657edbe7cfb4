#include "ops/topk/solvers/warp/sort/sample_sort.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/tensor.hpp"
#include "ops/topk/solvers/nested.hpp"

namespace warpsmith::topk {
namespace {

const Fitted kDrawStartUs{1.71};
const Fitted kDrawBytes{122};  // What memory moves for one sample.
const Fitted kPartitionStartUs{3.27};
const Fitted kPartitionTileUs{3.87};  // A tile's chain of dependent steps.
// Instructions: for a word that is tested, for an item that is moved and for each level of its
// search, and for a bucket in each tile.
const Fitted kPartitionWordCost{10.5};
const Fitted kPartitionItemCost{54.7};
const Fitted kPartitionLevelCost{16.4};
const Fitted kPartitionBucketCost{144};
const Fitted kPartitionByteCost{1.23};
const Fitted kIdleBlockUs{1.15};

// A filter is quicker for a smaller k, and planning is quicker without this solver.
constexpr std::int64_t kLeastK = 1025;
constexpr std::int64_t kLeastCapacity = 2048;
constexpr std::int64_t kSamplesInBucket = 48;
// A single rank's edges are this share of the row apart, or less.
constexpr double kSingleRankShare = 0.25;
constexpr double kMostFilteredShare = 0.4;
constexpr std::int64_t kMostLength = std::int64_t{1} << 30;

class SampleSortSolver final : public TopkSolver {
 public:
  SolverIdentity identity() const override { return {"sample_sort", 1111, Family::kOther}; }

  Refusal refuse(const TopkProblem& problem, const DeviceInfo& device) const override {
    const Layout& layout = problem.layout();
    if (Refusal refusal = require_warps(device)) return refusal;
    if (layout.k < kLeastK)
      return fmt::format("k is {}; it must be at least {}", layout.k, kLeastK);
    if (layout.n <= kLeastCapacity) {
      return fmt::format("the row's length is {}; it must be more than {}", layout.n,
                         kLeastCapacity);
    }
    if (Refusal refusal = require_at_most("the row's length", layout.n, kMostLength))
      return refusal;
    if (Refusal refusal = require_at_most("the number of elements", layout.rows * layout.n,
                                          std::int64_t{1} << 36)) {
      return refusal;
    }
    if (list_configs(problem, device).empty()) {
      return "the edges of the buckets for so many ranks do not fit in shared memory";
    }
    return std::nullopt;
  }

  // The block that sorts a bucket. Larger buckets need a smaller sample and a shorter search.
  std::vector<Config> list_configs(const TopkProblem& problem,
                                   const DeviceInfo& device) const override {
    std::vector<Config> configs;
    for (const SortBlock block : sort_blocks(problem, device)) {
      if (block.capacity() < kLeastCapacity || block.capacity() >= problem.layout().n ||
          block.slots < 8)
        continue;
      if (!SampleSort(problem, device, block).is_possible()) continue;
      configs.push_back({{"threads", block.threads}, {"slots", block.slots}});
    }
    return configs;
  }

  double estimate(const TopkProblem& problem, const DeviceInfo& device,
                  const Config& config) const override {
    return SampleSort(problem, device, {config["threads"], config["slots"]}).estimate_us();
  }

  Recipe select(const TopkProblem& problem, const DeviceInfo& device,
                const Config& config) const override {
    return SampleSort(problem, device, {config["threads"], config["slots"]}).recipe();
  }
};

}  // namespace

SampleSort::SampleSort(const TopkProblem& problem, const DeviceInfo& device, SortBlock block,
                       double margin)
    : problem_(problem), device_(device), block_(block) {
  const Layout& layout = problem.layout();
  const double n = layout.n;
  double spacing = block.capacity() / fullest_bucket(kSamplesInBucket, margin) / kSamplesInBucket;
  if (problem.written() == 1)
    spacing = std::min(spacing, n * std::pow(kSingleRankShare / kSampleMargin, 2));
  buckets_ = plan_sample(layout, std::clamp(spacing, 8.0, n / 4), margin);
  buckets_.count = ceil_div(buckets_.ranked + 2, kSamplesInBucket);
  buckets_.capacity = block.capacity();
  kept_ = 1.0 * buckets_.ranked / buckets_.samples;
  partition_threads_ = buckets_.count > 256 ? 512 : 256;
}

bool SampleSort::is_possible() const {
  return buckets_.count < 0xFFFF && partition_threads_ <= device_.max_threads_per_block &&
         partition_shared_bytes() + 16 <= most_shared_bytes(device_);
}

bool SampleSort::filters() const { return kept_ <= kMostFilteredShare; }

Spec SampleSort::sample_spec() const {
  return {.x = TensorDesc::contiguous(problem_.dtype(), {problem_.layout().rows, buckets_.samples}),
          .k = buckets_.skipped + buckets_.ranked,
          .largest = problem_.spec().largest,
          .first = buckets_.skipped};
}

std::int64_t SampleSort::partition_shared_bytes() const {
  const std::int64_t item_bytes = item_bits(problem_) / 8, bins = buckets_.count + 1;
  return partition_threads_ * PARTITION_SLOTS(item_bytes, filters()) * (item_bytes + 2) +
         power_of_two_from(bins + 1) * item_bytes + 8 * bins + 4;
}

// In whole tiles. The number of chunks is that at which the device's last wave of blocks ends
// soonest, where starting a block costs about as much as moving a tile.
std::int64_t SampleSort::chunk_length() const {
  constexpr std::int64_t kMostWaves = 4;
  const Layout& layout = problem_.layout();
  const std::int64_t tile =
      partition_threads_ * PARTITION_SLOTS(item_bits(problem_) / 8, filters());
  const std::int64_t wave =
      device_.sm_count * (PARTITION_THREADS_PER_SM(filters()) / partition_threads_);
  std::int64_t best = layout.n;
  double least_tiles = INFINITY;
  for (std::int64_t waves = 1; waves <= kMostWaves; ++waves) {
    const std::int64_t chunks = std::max<std::int64_t>(waves * wave / layout.rows, 1);
    const std::int64_t length = round_up(ceil_div(layout.n, chunks), filters() ? 2 * tile : tile);
    const double tiles = ceil_div(layout.rows * ceil_div(layout.n, length), wave) *
                         (1 + (kept_ + 0.05) * length / tile);
    if (tiles < least_tiles) best = length, least_tiles = tiles;
  }
  return best;
}

double SampleSort::estimate_us() const {
  const Layout& layout = problem_.layout();
  const double rows = layout.rows, item_bytes = item_bits(problem_) / 8.0;
  const double read_us =
      memory_us(problem_, device_) - cost::memory_us(device_, problem_.work().bytes_written);
  const double draw_us =
      kDrawStartUs +
      std::min(cost::memory_us(device_, kDrawBytes * rows * buckets_.samples), read_us);

  const double chunk = std::min(chunk_length(), layout.n), items = kept_ * chunk;
  const double tiles =
      std::ceil(items / (partition_threads_ * PARTITION_SLOTS(item_bytes, filters())));
  const double per_sm =
      cost::blocks_per_sm(device_, layout.rows * ceil_div(layout.n, chunk_length()));
  const double instructions =
      (filters() ? kPartitionWordCost * chunk : 0) +
      items * (kPartitionItemCost + kPartitionLevelCost * std::log2(buckets_.count + 1)) +
      kPartitionBucketCost * tiles * buckets_.count;
  const double partition_us =
      kPartitionStartUs +
      cost::overlapped(
          per_sm * instructions / 128 * kIssueUs,
          std::ceil(per_sm * partition_threads_ / PARTITION_THREADS_PER_SM(filters())) * tiles *
              kPartitionTileUs,
          kPartitionByteCost *
              (read_us + cost::memory_us(device_, kept_ * rows * layout.n * item_bytes)));

  const double held = kept_ * layout.n / buckets_.count;
  const double busy = std::ceil(problem_.written() / held);
  const double idle =
      problem_.written() == 1 ? 0 : buckets_.count + 1 - std::min<double>(busy, buckets_.count);
  const double sort_us =
      block_sort_us(problem_, device_, block_,
                    {static_cast<std::int64_t>(rows * busy), held, problem_.written() / busy,
                     rows * busy * held * item_bytes + problem_.work().bytes_written}) +
      kIdleBlockUs * rows * idle * block_.threads / 1024 / device_.sm_count;
  return draw_us + NestedSelection(sample_spec(), device_).estimate_us() + partition_us + sort_us;
}

Recipe SampleSort::recipe() const {
  const Layout& layout = problem_.layout();
  const int size = size_of(problem_.dtype());
  Recipe recipe;
  const auto reserve = [&](std::int64_t count, int bytes) {
    return recipe.reserve_workspace(layout.rows * count * bytes);
  };
  const Argument buckets{"buckets", Value(buckets_)};
  const Argument counts{"counts", reserve(buckets_.count + 1, sizeof(u32))};
  const Argument items{
      "items", reserve(std::int64_t{buckets_.count} * buckets_.capacity, item_bits(problem_) / 8)};
  const std::array sample{reserve(buckets_.samples, size), reserve(buckets_.ranked, size),
                          reserve(buckets_.ranked, sizeof(i64))};
  const auto append = [&](Launch launch, std::initializer_list<Argument> last) {
    launch.arguments.insert(launch.arguments.end(), {buckets, counts});
    launch.arguments.insert(launch.arguments.end(), last);
    recipe.launches.push_back(std::move(launch));
  };

  append(start_launch(problem_, "warp/sort/draw.cu", "topk_draw_sample",
                      layout.rows * ceil_div(buckets_.samples, DRAW_THREADS), DRAW_THREADS),
         {{"samples", sample[kX]}});
  NestedSelection(sample_spec(), device_)
      .append_to(recipe,
                 {{kX, sample[kX]}, {kValues, sample[kValues]}, {kIndices, sample[kIndices]}});

  Launch partition =
      start_launch(problem_, "warp/sort/partition.cu", "topk_partition",
                   layout.rows * ceil_div(layout.n, chunk_length()), partition_threads_);
  partition.kernel.defines.insert(partition.kernel.defines.end(),
                                  {{"THREADS", partition_threads_},
                                   {"LOADS", std::min(2 * size, 4)},
                                   {"CONTIGUOUS", layout.step.x == 1},
                                   {"FILTERS", filters()}});
  partition.shape.shared_bytes = partition_shared_bytes();
  append(std::move(partition), {items,
                                {"sample_values", sample[kValues]},
                                {"sample_numbers", sample[kIndices]},
                                {"chunk_length", Value(static_cast<u32>(chunk_length()))}});

  const bool is_single = layout.first > 0 && problem_.written() == 1;
  const u32 row_blocks =
      is_single ? 1 : buckets_.count + (buckets_.has_ceiling ? 2 : buckets_.has_floor);
  append(sort_launch(problem_, "sort_buckets.cu", "topk_sort_buckets", layout.rows * row_blocks,
                     block_),
         {items, {"row_blocks", Value(row_blocks)}});
  return recipe;
}

const Solver& sample_sort_solver() {
  static const SampleSortSolver kSolver;
  return kSolver;
}

}  // namespace warpsmith::topk
