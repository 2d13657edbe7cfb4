// The solver of block_select.cu.
#include <algorithm>
#include <cmath>

#include "core/tensor.hpp"
#include "ops/topk/solvers/launch.hpp"
#include "ops/topk/solvers/warp/short_rows/params.h"

namespace warpsmith::topk {
namespace {

const Fitted kSelectStartUs{1.35};
// Instructions: for a thread and for a slot, in each pass; for a slot besides; and for a result.
const Fitted kSelectThreadCost{77.4};
const Fitted kSelectPassCost{6.09};
const Fitted kSelectSlotCost{15.5};
const Fitted kSelectResultCost{21.6};
const Fitted kSelectLatencyUs{0.00242};
const Fitted kSelectWaveUs{0.7};
const Fitted kSelectLineUs{0.000697};  // For each cache line that a warp's load touches.
const Fitted kSelectByteCost{1.14};

constexpr std::int64_t kMostThreads = 1024;
constexpr std::int64_t kMostCountsBytes = 9 * BLOCK_SELECT_DIGITS * sizeof(u32);

std::int64_t most_slots(const TopkProblem& problem) {
  return size_of(problem.dtype()) == 8 ? 16 : 32;
}

class BlockSelect final : public TopkSolver {
 public:
  SolverIdentity identity() const override { return {"block_select", 1115, Family::kOther}; }

  Refusal refuse(const TopkProblem& problem, const DeviceInfo& device) const override {
    if (Refusal refusal = require_warps(device)) return refusal;
    if (problem.spec().sorted && problem.written() > 1) return "the result is to be sorted";
    if (Refusal refusal = require_at_most("the number of rows", problem.layout().rows, kMaxBlocks))
      return refusal;
    if (Refusal refusal =
            require_at_most("the number of results", problem.written(),
                            (most_shared_bytes(device) - kMostCountsBytes) / sizeof(u16)))
      return refusal;
    return require_at_most("the row's length", problem.layout().n,
                           kMostThreads * most_slots(problem));
  }

  std::vector<Config> list_configs(const TopkProblem& problem,
                                   const DeviceInfo& device) const override {
    std::vector<Config> configs;
    for (std::int64_t slots = 8; slots <= most_slots(problem); slots *= 2) {
      const std::int64_t threads = power_of_two_from(ceil_div(problem.layout().n, slots));
      if (threads > kMostThreads) continue;
      configs.push_back(
          {{"threads", std::max<std::int64_t>(threads, device.warp_size())}, {"slots", slots}});
      if (threads <= device.warp_size()) break;
    }
    return configs;
  }

  double estimate(const TopkProblem& problem, const DeviceInfo& device,
                  const Config& config) const override {
    const Layout& layout = problem.layout();
    const double threads = config["threads"], slots = config["slots"],
                 size = size_of(problem.dtype());
    const double passes = size == 1   ? 1
                          : size == 2 ? 2
                          : size == 4 ? 3
                                      : 4,
                 words = std::max(size / 4, 1.0);
    const double own = words * slots * (passes * kSelectPassCost + kSelectSlotCost);
    const double common =
        (passes + 1) * kSelectThreadCost + kSelectResultCost * problem.written() / threads;
    const double per_sm = cost::blocks_per_sm(device, layout.rows);
    const double waves = std::max(per_sm * threads / kMostThreads, 1.0);
    const double lines = 1.0 * layout.n / widest_load(problem, config["slots"]) *
                         std::min(slots * size * layout.step.x / 128, 1.0);
    const double issue_us = kIssueUs * per_sm * (threads * common + layout.n / slots * own) / 128;
    return kSelectStartUs +
           cost::overlapped(issue_us + kSelectLineUs * per_sm * lines,
                            waves * (kSelectWaveUs + kSelectLatencyUs * (common + own)),
                            kSelectByteCost * memory_us(problem, device));
  }

  Recipe select(const TopkProblem& problem, const DeviceInfo& device,
                const Config& config) const override {
    const std::int64_t threads = config["threads"], slots = config["slots"];
    Launch launch = start_launch(problem, "warp/short_rows/block_select.cu", "topk_block_select",
                                 problem.layout().rows, threads);
    launch.kernel.defines.insert(launch.kernel.defines.end(),
                                 {{"THREADS", threads},
                                  {"SLOTS", slots},
                                  {"VECTOR", widest_load(problem, slots)},
                                  {"LOADS_AHEAD", loads_ahead(problem, device)}});
    launch.shape.shared_bytes = problem.written() * sizeof(u16);
    return {{std::move(launch)}};
  }
};

}  // namespace

const Solver& block_select_solver() {
  static const BlockSelect kSolver;
  return kSolver;
}

}  // namespace warpsmith::topk
