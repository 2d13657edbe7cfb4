#include "ops/nn/norm/resident.hpp"

#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "kernel/activation.hpp"
#include "tune/cost.hpp"

namespace warpsmith::nn {
namespace {

constexpr std::int64_t kLetterBytes = 16, kMostLetters = 1 << 20;
// That a block reads at once. With more, the team merges in two steps.
constexpr std::int64_t kMostLettersRead = std::int64_t{4} * kLayerThreads;
// The backward pass's second table of coefficients.
constexpr std::int64_t kTableBytes = std::int64_t{3} * kTileChannels * 4;

// The cost model. bench/results/norm-sweeps-h100.txt has the sweeps.
const Fitted kResidentLaunchUs{3.55};
// Memory.
const Fitted kStreamingCost{1.06};  // Of a copy's time.
const Fitted kBytesLostPerRun{5.61};
const Fitted kBytesLostPerPage{16.4};
const Fitted kHalfLineCost{0.214};
const Fitted kCacheShare{0.226};    // Of L2, that keeps what overflows the rings.
const Fitted kCacheHitCost{0.366};  // In bytes of memory.
// A team's exchange of totals.
const Fitted kExchangeUs{1.6};
const Fitted kExchangeUsPerDoubling{0.14};
const Fitted kSecondStepUs{0.754};
const Fitted kExposedShare{0.395};  // In which memory idles, if the ring has no room.
// A block's own time.
const Fitted kRoundUs{1.82};
const Fitted kRoundUsPerChannel{0.00234};
const Fitted kAcrossPlanesUs{1.02};
const Fitted kBatchUs{0.972};
const Fitted kSmoothBatchUs{0.427};  // For an activation with an exponential.
const Fitted kRaggedBatchUs{0.5};

double real(std::int64_t value) { return static_cast<double>(value); }

}  // namespace

Refusal ResidentPlanner::refusal(const NormProblem& problem, const DeviceInfo& device) {
  if (device.compute_capability < 80) {
    return fmt::format("the device is {}; asynchronous copies need sm_80", device.model);
  }
  if (Refusal refusal = require_two_passes(problem, device)) return refusal;
  const ResidentPlanner planner(problem, device);
  if (!planner.tiling_.has_ring()) return "takes only whole vectors, and reads only x and dy";
  if (planner.letters(1) > kMostLetters) return "the images have too many channels in all";
  return {};
}

ResidentPlanner::ResidentPlanner(const NormProblem& problem, const DeviceInfo& device)
    : tiling_(problem, device, NormMatrix::of(problem, true).value()) {}

bool ResidentPlanner::sums_images() const {
  return tiling_.sums_images() && tiling_.matrix().image.size > 1;
}

std::int64_t ResidentPlanner::letters(std::int64_t splits) const {
  return (splits + 1) * tiling_.matrix().image.size * tiling_.matrix().channels;
}

TileCut ResidentPlanner::cut(std::int64_t channels) const {
  return tiling_.cut(channels, tiling_.held_sizes().back());
}

std::int64_t ResidentPlanner::slots(const TileCut& cut) const {
  return tiling_.slots_for(cut, 1, tiling_.problem().is_backward() ? kTableBytes : 0);
}

ResidentPlanner::Schedule ResidentPlanner::schedule(const Config& config) const {
  const TileCut cut = this->cut(config["channels"]);
  const std::int64_t splits = config["splits"];
  const std::int64_t rounds = ceil_div(cut.strips, tiling_.device().sm_count / splits);
  return {.pass = {kBothStages, cut, splits, 0, slots(cut), 1},
          .teams = ceil_div(cut.strips, rounds),
          .rounds = rounds,
          .batches = ceil_div(cut.batches, splits),
          .owned = cut.channels * splits > kMostLettersRead ? ceil_div(cut.channels, splits) : 0};
}

// For each number of teams, the largest that fit. An SM has one block.
std::vector<Config> ResidentPlanner::candidates() const {
  const std::int64_t blocks = tiling_.device().sm_count;
  std::vector<Config> configs;
  for (const std::int64_t channels : tiling_.strip_sizes(tiling_.problem().group_box()[kC])) {
    const TileCut cut = this->cut(channels);
    for (std::int64_t teams = 1;
         slots(cut) >= kRingDepth && teams <= std::min(blocks, cut.strips);) {
      const std::int64_t splits = std::min(blocks / teams, cut.batches);
      if (letters(splits) <= kMostLetters)
        configs.push_back({{"channels", channels}, {"splits", splits}});
      teams = blocks / splits + 1;
    }
  }
  return configs;
}

double ResidentPlanner::estimate_us(const Config& config) const {
  const auto [pass, teams, rounds, batches, owned] = schedule(config);
  const NormProblem& problem = tiling_.problem();
  const DeviceInfo& device = tiling_.device();
  const double own_batches = real(pass.cut.batches) / real(pass.splits);
  const double overflow = std::max(1 - real(pass.slots) / own_batches, 0.0);

  const Work work = problem.work();
  const double again = real(work.bytes_read) * overflow;
  const double misses = 1 / (1 + kCacheShare * real(device.l2_bytes) * real(rounds) / (again + 1));
  const double bytes =
      real(work.bytes_read + work.bytes_written + letters(pass.splits) * kLetterBytes) +
      again * (kCacheHitCost + (1 - kCacheHitCost) * misses);
  // Teams that work side by side on short runs share DRAM's pages.
  const double run = run_bytes(tiling_, pass.cut);
  const double lost = kBytesLostPerRun / run + kBytesLostPerPage / (run * real(teams)) +
                      kHalfLineCost * std::max(128 / run - 1, 0.0);
  const double memory_us = cost::memory_us(device, bytes) * (kStreamingCost + lost);

  const double exchange_us = kExchangeUs + (owned > 0 ? kSecondStepUs : 0.0) +
                             kExchangeUsPerDoubling * std::log2(real(pass.splits));
  const ActivationFunction function = problem.norm().activation.function;
  const bool is_smooth = function != ActivationFunction::kIdentity && !has_two_slopes(function);
  const double batch_us = kBatchUs + (is_smooth ? kSmoothBatchUs : 0.0) +
                          (tiling_.matrix().ragged_plane > 0 ? kRaggedBatchUs : 0.0);
  const double round_us = kRoundUs +
                          (tiling_.matrix().vectors == kAcrossPlanes ? kAcrossPlanesUs : 0.0) +
                          kRoundUsPerChannel * real(pass.cut.channels);
  const double block_us =
      real(rounds) * (round_us + real(batches) * batch_us * (1 + overflow / 2)) +
      real(rounds - 1) * exchange_us;
  const double spare = std::clamp((real(pass.slots) - own_batches) / real(kRingDepth), 0.0, 1.0);
  const double idle_us = exchange_us * (1 + real(rounds - 1) * kExposedShare * (1 - spare));
  return kResidentLaunchUs + idle_us + cost::overlapped(memory_us, block_us) +
         (sums_images() ? merge_us(tiling_, 1) : 0);
}

Recipe ResidentPlanner::build(const Config& config) const {
  const auto [pass, teams, rounds, batches, owned] = schedule(config);
  const NormProblem& problem = tiling_.problem();
  Recipe recipe{.arithmetic = {.longest_sum = tiling_.longest_sum(pass.cut, pass.splits)}};
  std::optional<BufferRef> sums;
  if (sums_images()) sums = recipe.reserve_workspace(tiling_.totals_bytes(1));
  const ResidentParams params{.tile = tiling_.params(pass),
                              .tiles = static_cast<u32>(pass.cut.strips * pass.splits),
                              .owned = static_cast<u32>(owned),
                              .owner_teams = std::bit_ceil(static_cast<u32>(owned))};
  Launch launch{tiling_.kernel(pass, "resident.cu", "norm_resident", 1, sums_images()),
                {.grid = {static_cast<u32>(teams * pass.splits)},
                 .block = {kLayerThreads},
                 .shared_bytes = static_cast<u32>(pass.slots * tiling_.slot_bytes(pass.cut)),
                 .is_cooperative = true},
                norm_arguments(problem, Value(params), sums)};
  // L2 then keeps what overflows the rings, until it is read again.
  const double again =
      real((batches - pass.slots) * tiling_.slot_bytes(pass.cut) * teams * pass.splits);
  if (again > 0 && again <= kUsableCacheShare * real(tiling_.device().l2_bytes) &&
      !tiling_.keeps_result_in_cache()) {
    launch.kernel.defines.insert(launch.kernel.defines.end(),
                                 {{"EVICTS_INPUTS", 1}, {"EVICTS_RESULTS", 1}});
  }
  launch.arguments.push_back(
      {"letters", recipe.reserve_workspace(letters(pass.splits) * kLetterBytes)});
  recipe.launches.push_back(std::move(launch));
  if (sums) {
    recipe.launches.push_back(
        parameter_gradients_launch(problem, tiling_.totals_in_parts(pass.cut, 1), sums));
  }
  tiling_.add_mask_launch(recipe);
  return recipe;
}

}  // namespace warpsmith::nn
