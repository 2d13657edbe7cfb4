#include "tune/at_hand.hpp"

#include <algorithm>
#include <mutex>
#include <ranges>
#include <set>

#include "device/kernel_source.hpp"
#include "tune/standing.hpp"

namespace warpsmith {
namespace {

// Each costs a recipe.
constexpr std::size_t kMostTries = 24;
// Times the best estimate, after an allowance that no caller would notice.
constexpr double kMostEstimate = 2, kNearBest = 1.15, kUnnoticedUs = 5;

struct Loaded {
  std::mutex mutex;
  std::set<std::pair<const Device*, std::string>> kernels;
};

Loaded& loaded() {
  static auto* const all = new Loaded;
  return *all;
}

}  // namespace

std::string kernel_key(const KernelSpec& spec) { return module_key(spec) + ' ' + spec.entry; }

const Kernel& load_kernel(Device& device, const KernelSpec& spec) {
  const Kernel& kernel = device.kernel(spec);
  const std::lock_guard lock(loaded().mutex);
  loaded().kernels.emplace(&device, kernel_key(spec));
  return kernel;
}

bool is_at_hand(const Device& device, const KernelSpec& spec) {
  const std::lock_guard lock(loaded().mutex);
  return loaded().kernels.contains({&device, kernel_key(spec)});
}

bool is_at_hand(const Device& device, const Recipe& recipe) {
  return std::ranges::all_of(
      recipe.launches, [&](const Launch& launch) { return is_at_hand(device, launch.kernel); });
}

std::size_t kernels_at_hand() {
  const std::lock_guard lock(loaded().mutex);
  return loaded().kernels.size();
}

std::optional<Substitute> best_at_hand(Device& device, const Problem& problem) {
  if (find_record(Database::standard(), device, problem)) return std::nullopt;
  std::vector<Candidate> candidates = list_candidates(problem, device.info());
  const double best_us = candidates.front().estimate_us;
  for (Candidate& each : candidates | std::views::take(kMostTries)) {
    const double us = each.estimate_us;
    if (us - kUnnoticedUs > kMostEstimate * best_us) break;
    if (is_at_hand(device, each.solver->recipe(problem, device.info(), each.config))) {
      return Substitute{{.candidate = std::move(each), .time_us = us},
                        us - kUnnoticedUs <= kNearBest * best_us};
    }
  }
  return std::nullopt;
}

}  // namespace warpsmith
