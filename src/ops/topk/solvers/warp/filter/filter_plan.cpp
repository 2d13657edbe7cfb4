#include "ops/topk/solvers/warp/filter/filter_plan.hpp"

#include <algorithm>
#include <cmath>

#include "core/math.hpp"
#include "core/tensor.hpp"
#include "ops/topk/solvers/launch.hpp"

namespace warpsmith::topk {
namespace {

// The margin of a sampled threshold, in standard deviations. On data in random order, about one
// block in 75,000 finds it too high and selects exactly.
constexpr double kMargin = 4.2;
// More room costs little, and saves the exact selection a pass.
constexpr std::int64_t kLeastCapacity = 1024;
// Each rank costs a warp-wide reduction, and a few cost as much as a probe.
constexpr u32 kMostGuessRank = 4;
// Of the L2 cache: enough to keep memory busy while the samples are ranked.
constexpr double kPrefetchShare = 0.25;
// The sort keeps places in 16 bits.
constexpr std::int64_t kMostCapacity = 65532;

// These were fitted to a wide sweep of the filters alone on an H100, with an error of about 12%.
constexpr double kFilterStartUs = 1.04;
constexpr double kFilterBlockUs = 0.158;
constexpr double kFilterThreadUs = 1.27e-3;
constexpr double kFilterCandidateUs = 0.208;
constexpr double kFilterResultUs = 0.714;
constexpr double kFilterHeldUs = 0.355;
constexpr double kFilterSampleUs = 1.22;
constexpr double kFilterBusyThreadUs = 1.81e-3;
constexpr double kFilterBusyCandidateUs = 0.586e-3;
constexpr double kSmBytesPerUs = 140e3;
constexpr double kClusterBytesPerUs = 950e3;
constexpr double kLoadUs = 0.53;
constexpr double kFilterByteCost = 1.04;

const Fitted kFilterWasteCost{2.16};
// For a candidate, if they span both signs: their keys then lie in two bunches, which crowd the
// sort.
const Fitted kFilterBunchedUs{0.000874};
const Fitted kFilterClusterUs{0.295};
const Fitted kFilterExactUs{1.51};       // For the select's barriers, where there is no sample.
const Fitted kFilterWideItemCost{1.86};  // Of 128 bits.
// For a cell of a thread's first batch that is loaded alone.
const Fitted kFilterStridedUs{0.0683};

int list_count(Team team) { return team.blocks > 1 ? 2 : 1; }

std::int64_t capacity_for(std::int64_t items, const Scan& scan) {
  return round_up(std::min(items, scan.length + scan.unevenness) + FILTER_LIST_SLACK, 4);
}

std::int64_t shared_items(int item_bytes, Team team, const DeviceInfo& device) {
  return (most_shared_bytes(device) - FILTER_COMMON_BYTES(team.threads)) / item_bytes;
}

std::int64_t scratch_items(const Scan& scan, Team team) {
  return ceil_div(scan.k, team.blocks) + FILTER_SCRATCH_EXTRA;
}

std::int64_t largest_capacity(const Scan& scan, Team team, const DeviceInfo& device) {
  const std::int64_t room = shared_items(scan.item_bytes, team, device) - scratch_items(scan, team);
  return std::min(room / list_count(team) / 4 * 4, kMostCapacity);
}

std::int64_t shared_bytes(const FilterPlan& plan) {
  return FILTER_COMMON_BYTES(plan.team.threads) +
         (list_count(plan.team) * plan.capacity + scratch_items(plan.scan, plan.team)) *
             plan.scan.item_bytes;
}

// One block's sample, taken as independent draws from the row.
struct Sample {
  double groups;
  double group_cells;

  // The chance that a group has one of the row's best `share`.
  double chance(double share) const { return 1 - std::pow(1 - share, group_cells); }
  // The share of the row that reaches the best of the group ranked `rank`.
  double share(double rank) const { return 1 - std::pow(1 - rank / (groups + 1), 1 / group_cells); }
};

// A threshold fails if it is above the k-th best, which takes `least` groups with one of the
// k best. Their number is binomial; this is its upper quantile, corrected for skew. With `least`
// equal to k the threshold cannot be too high at all.
double least_groups(const Sample& sample, const Scan& scan) {
  const double p = sample.chance(static_cast<double>(scan.k) / scan.length);
  const double mean = sample.groups * p;
  const double quantile = mean + kMargin * std::sqrt(mean * (1 - p)) +
                          (kMargin * kMargin - 1) / 6 * std::max(1 - 2 * p, 0.0);
  return std::min<double>(std::ceil(quantile + 0.5), scan.k);
}

// The rank within a warp at which the lowest of the warps is reached by a number in the window. The
// gaps between ranks are exponential, so the lowest of several warps is an upper gamma quantile.
u32 guess_rank(int warps, double least, double most) {
  const double z = 0.3 + 0.36 * std::log2(warps);
  const auto reaching = [&](double rank) {
    return warps * (rank + z * std::sqrt(rank) + (z * z - 1) / 3);
  };
  u32 rank = 1;
  while (rank < kMostGuessRank && reaching(rank + 0.5) < std::min(1.5 * least, (least + most) / 2))
    ++rank;
  return rank;
}

// Plans a sample with groups of `samples` vectors. False if there is no useful one.
bool try_sample(FilterPlan& plan, std::int64_t samples, double rounds, std::int64_t most_capacity) {
  const Scan& scan = plan.scan;
  const int threads = plan.team.threads, blocks = plan.team.blocks;
  const double vectors = std::min<double>(samples, rounds);
  const Sample sample{threads * std::min(vectors, 1.0),
                      std::max(vectors, 1.0) * 16 / scan.cell_bytes};
  // A cluster's blocks take turns by the warp, so one may have up to a warp's groups fewer than the
  // mean.
  const double sure_groups = vectors < 1 && blocks > 1
                                 ? std::floor(sample.groups / plan.warp_size) * plan.warp_size
                                 : sample.groups;
  const double least = least_groups(sample, scan), ceiling = std::floor(0.9 * sure_groups);
  if (least > ceiling) return false;

  // A wider window takes fewer probes to hit, and leaves more to sort.
  const double expected = sample.share(least) * scan.length;
  const double tolerated = std::min((1.15 * expected + 48 * blocks) / scan.length, 1.0);
  const double most =
      std::min(std::max(sample.groups * sample.chance(tolerated), least + 4), ceiling);
  const double room = sample.share(most) * scan.length * (1 + kMargin / std::sqrt(most * blocks));
  const std::int64_t capacity =
      capacity_for(std::max(static_cast<std::int64_t>(room) + 64, kLeastCapacity), scan);
  if (capacity > most_capacity || expected > 0.8 * scan.length) return false;

  plan.sampling = {.samples = static_cast<u32>(samples),
                   .least = static_cast<u32>(least),
                   .most = static_cast<u32>(most),
                   .guess_rank = guess_rank(threads / plan.warp_size, least, most),
                   .groups = static_cast<u32>(std::ceil(sample.groups)),
                   .spacing = static_cast<float>(std::max(rounds / samples, 1.0)),
                   .expected = static_cast<float>(expected),
                   .spare = static_cast<float>((capacity - FILTER_LIST_SLACK - expected) / 2)};
  plan.candidates = expected;
  plan.capacity = capacity;
  return true;
}

// In candidates. Reading a sample's vector again costs about an eighth of sorting one.
double cost_of_sample(const FilterPlan& plan) {
  return plan.candidates + plan.team.threads * plan.team.blocks * plan.sampling.samples / 8.0;
}

double rounds_of(const Scan& scan, Team team) {
  return scan.length * scan.cell_bytes / 16.0 / (team.threads * team.blocks);
}

// The batches that would hold a thread's whole part, or 0 if that takes registers which the launch
// needs for more blocks.
int batches_to_hold(const FilterPlan& plan, const DeviceInfo& device) {
  const Team team = plan.team;
  const double longest =
      rounds_of(plan.scan, team) * (1 + 1.0 * plan.scan.unevenness / plan.scan.length);
  const double batches = std::ceil(longest / plan.loads);
  const std::int64_t threads_per_sm =
      ceil_div(plan.scan.teams * team.blocks, device.sm_count) * team.threads;
  return batches <= (threads_per_sm <= 512 ? 5 : 2) ? static_cast<int>(batches) : 0;
}

// Only if all blocks start together. Otherwise the others' loads keep memory busy.
std::int64_t vectors_to_prefetch(const FilterPlan& plan, const DeviceInfo& device) {
  const double threads = plan.scan.teams * plan.team.blocks * plan.team.threads;
  if (threads > FILTER_THREADS_PER_SM(0) * device.sm_count) return 0;
  const double rounds_left = std::ceil(rounds_of(plan.scan, plan.team)) - plan.loads;
  return plan.warp_size *
         std::clamp(rounds_left, 0.0, std::floor(kPrefetchShare * device.l2_bytes / 16 / threads));
}

// Plans the cheapest sample that is read for the purpose, if there is a useful one.
void plan_separate_sample(FilterPlan& best, std::int64_t most_capacity) {
  const double rounds = rounds_of(best.scan, best.team);
  for (std::int64_t samples = 1; samples < rounds + 1; samples += samples < 4 ? 1 : samples) {
    FilterPlan plan = best;
    if (try_sample(plan, samples, rounds, most_capacity) &&
        (best.sampling.samples == 0 || cost_of_sample(plan) < cost_of_sample(best))) {
      best = plan;
    }
  }
}

}  // namespace

Scan scan_of_rows(const TopkProblem& problem) {
  const Layout& layout = problem.layout();
  return {.teams = layout.rows,
          .length = layout.n,
          .k = layout.k,
          .cell_bytes = size_of(problem.dtype()),
          .item_bytes = item_bits(problem) / 8,
          .waste = stride_waste(problem)};
}

std::int64_t most_k(int item_bytes, Team team, const DeviceInfo& device) {
  const std::int64_t items = shared_items(item_bytes, team, device) - FILTER_SCRATCH_EXTRA;
  return std::min(items * team.blocks / (list_count(team) * team.blocks + 1), kMostCapacity) -
         2 * FILTER_LIST_SLACK;
}

FilterPlan plan_filter(const Scan& scan, Team team, const DeviceInfo& device) {
  const std::int64_t most_capacity = largest_capacity(scan, team, device);
  const double rounds = rounds_of(scan, team);

  // With no sample, the team lists a short row whole and selects from a longer one.
  FilterPlan plan{scan, team, device.warp_size()};
  plan.loads = std::min(rounds <= 1 ? 1 : rounds <= 2 ? 2 : 4, 2 * scan.cell_bytes);
  plan.capacity = std::min(capacity_for(2 * scan.k + kLeastCapacity, scan), most_capacity);
  plan.candidates = plan.capacity > scan.length ? scan.length : (scan.k + plan.capacity) / 2;

  const int batches = batches_to_hold(plan, device);
  if (batches > 0 && try_sample(plan, std::ceil(rounds), rounds, most_capacity)) {
    plan.held = batches;
  } else {
    plan_separate_sample(plan, most_capacity);
    plan.prefetched = vectors_to_prefetch(plan, device);
  }
  plan.shared_bytes = shared_bytes(plan);
  return plan;
}

SamplePlans plan_fractions(FilterPlan& whole, std::int64_t Scan::* varied,
                           const DeviceInfo& device) {
  const FilterPlan given = whole;
  const std::int64_t most_capacity = largest_capacity(given.scan, given.team, device);
  SamplePlans table{};
  for (int i = 0; i < SAMPLE_PLAN_COUNT; ++i) {
    // The end of the entry's span at which a threshold is likeliest to be too high.
    const double octaves = (i + (varied == &Scan::length ? 1.0 : 0.0)) / SAMPLE_PLANS_PER_OCTAVE;
    FilterPlan part = given;
    part.sampling = {};
    part.scan.*varied = std::ceil(given.scan.*varied * std::exp2(-octaves));
    part.scan.unevenness = given.scan.length - part.scan.length;
    if (part.scan.length <= part.scan.k) break;
    if (part.held > 0) {
      const double rounds = rounds_of(part.scan, part.team);
      try_sample(part, std::ceil(rounds), rounds, most_capacity);
    } else {
      plan_separate_sample(part, most_capacity);
    }
    table.plans[i] = part.sampling;
    whole.capacity = std::max(whole.capacity, part.capacity);
  }
  whole.shared_bytes = shared_bytes(whole);
  return table;
}

double filter_us(const FilterPlan& plan, double memory_us, const DeviceInfo& device) {
  const Scan& scan = plan.scan;
  const double threads = plan.team.threads, blocks = plan.team.blocks;
  // A cluster must lie within one group of SMs, so large ones leave some over.
  const double sms =
      blocks <= 2 ? device.sm_count : std::floor(device.sm_count * (1 - blocks / 105));
  const double per_sm = std::ceil(scan.teams * blocks / std::max(sms, 1.0));
  const double room =
      std::min(std::floor(device.shared_bytes_per_sm / (plan.shared_bytes + 1024.0)),
               std::floor(FILTER_THREADS_PER_SM(plan.held) / threads));
  const double resident = std::clamp(room, 1.0, per_sm), waves = std::ceil(per_sm / resident);

  // What a block does before and after its scan: first its own chain of dependent steps, then the
  // instructions that the SM's blocks must take turns at.
  const double sample_loads = plan.held > 0 ? 0 : ceil_div(plan.sampling.samples, plan.loads);
  const double bunched_us =
      plan.candidates > 0.45 * scan.length ? kFilterBunchedUs * plan.candidates : 0;
  const bool is_exact = plan.sampling.samples == 0 && plan.capacity <= scan.length;
  const double usual_ends_us =
      (blocks > 1 ? kFilterBlockUs * blocks : 0) + kFilterThreadUs * threads +
      (kFilterCandidateUs * plan.candidates + kFilterResultUs * scan.k / blocks) / threads +
      kFilterHeldUs * plan.held + kFilterSampleUs * sample_loads +
      resident *
          (kFilterBusyThreadUs * threads + kFilterBusyCandidateUs * plan.candidates + bunched_us);
  const double ends_us =
      usual_ends_us * (scan.item_bytes == 16 ? kFilterWideItemCost : 1.0) +
      (is_exact ? kFilterExactUs : 0.0) + (blocks > 1 ? kFilterClusterUs : 0.0) +
      (scan.waste > 1 ? kFilterStridedUs * plan.loads * 16 / scan.cell_bytes : 0.0);

  const double passes = is_exact ? 3 : 1;
  const double steps =
      plan.held > 0 ? 0 : passes * std::ceil(rounds_of(scan, plan.team) / plan.loads);
  const double bytes =
      passes * scan.length * scan.cell_bytes * (scan.waste > 1 ? kFilterWasteCost * scan.waste : 1);
  const double scan_us =
      std::max({(waves - 1) * ends_us + waves * steps * kLoadUs,
                per_sm * bytes / blocks / kSmBytesPerUs, bytes / kClusterBytesPerUs});
  return kFilterStartUs + ends_us + cost::overlapped(scan_us, kFilterByteCost * memory_us);
}

}  // namespace warpsmith::topk
