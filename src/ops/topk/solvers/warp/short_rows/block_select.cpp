// The solver of block_select.cu.
#include <algorithm>
#include <cmath>

#include "core/tensor.hpp"
#include "ops/topk/solvers/launch.hpp"
#include "ops/topk/solvers/warp/short_rows/params.h"

namespace warpsmith::topk {
namespace {

const Fitted kSelectStartUs{0.975};
// Instructions: for a thread and for a slot, in each pass; for a slot besides; and for a result.
const Fitted kSelectThreadCost{96.7};
const Fitted kSelectPassCost{4.32};
const Fitted kSelectSlotCost{8.36};
const Fitted kSelectResultCost{22.9};
const Fitted kSelectLatencyUs{0.00125};
const Fitted kSelectWaveUs{0.48};
const Fitted kSelectLineUs{0.000639};  // For each cache line that a warp's load touches.
const Fitted kSelectBlockUs{0.15};     // What an SM takes to start a block, at least.
const Fitted kSelectSlowKeyCost{1.1};
const Fitted kSelectExchangeUs{0.524};  // Between a cluster's blocks,
const Fitted kSelectPeerUs{0.0282};     // and for each of them.
const Fitted kSelectByteCost{0.851};

constexpr std::int64_t kMostThreads = 1024, kMostBlocks = 16;
constexpr std::int64_t kMostCountsBytes = 9 * BLOCK_SELECT_DIGITS * sizeof(u32);

std::int64_t most_slots(const TopkProblem& problem) {
  return size_of(problem.dtype()) == 8 ? 16 : 32;
}

std::int64_t most_blocks(const DeviceInfo& device) { return device.is_hopper() ? kMostBlocks : 1; }

std::int64_t chosen_bytes(const TopkProblem& problem, std::int64_t block_cells) {
  return std::min(problem.written(), block_cells) * sizeof(u16);
}

class BlockSelect final : public TopkSolver {
 public:
  SolverIdentity identity() const override { return {"block_select", 1115, Family::kOther}; }

  Refusal refuse(const TopkProblem& problem, const DeviceInfo& device) const override {
    if (Refusal refusal = require_warps(device)) return refusal;
    if (problem.spec().sorted && problem.written() > 1) return "the result is to be sorted";
    if (Refusal refusal =
            require_at_most("the number of rows", problem.layout().rows, kMaxBlocks / kMostBlocks))
      return refusal;
    if (Refusal refusal = require_at_most("the row's length", problem.layout().n,
                                          most_blocks(device) * kMostThreads * most_slots(problem)))
      return refusal;
    if (chosen_bytes(problem, kMostThreads * most_slots(problem)) + kMostCountsBytes >
        most_shared_bytes(device))
      return "the results' places do not fit in shared memory";
    return std::nullopt;
  }

  // A cluster takes rows that are too long for a block, or too few for the device.
  std::vector<Config> list_configs(const TopkProblem& problem,
                                   const DeviceInfo& device) const override {
    const Layout& layout = problem.layout();
    std::vector<Config> configs;
    for (std::int64_t blocks = 1; blocks <= most_blocks(device); blocks *= 2) {
      if (!configs.empty() && layout.rows * blocks > 2 * device.sm_count) break;
      for (std::int64_t slots = 8; slots <= most_slots(problem); slots *= 2) {
        const std::int64_t threads = std::max<std::int64_t>(
            power_of_two_from(ceil_div(layout.n, slots * blocks)), device.warp_size());
        // A cluster's threads sum the blocks' counts in whole groups, a thread to each digit.
        const bool can_sum =
            threads >= BLOCK_SELECT_DIGITS && threads <= blocks * BLOCK_SELECT_DIGITS;
        if (threads > kMostThreads || (blocks > 1 && !can_sum)) continue;
        configs.push_back({{"threads", threads}, {"slots", slots}, {"blocks", blocks}});
        if (threads == device.warp_size()) break;
      }
    }
    return configs;
  }

  double estimate(const TopkProblem& problem, const DeviceInfo& device,
                  const Config& config) const override {
    const Layout& layout = problem.layout();
    const double threads = config["threads"], slots = config["slots"], blocks = config["blocks"];
    const double size = size_of(problem.dtype()), length = layout.n / blocks;
    const double passes = 1 + std::log2(size), words = std::max(size / 4, 1.0);
    const double own = words * slots * (passes * kSelectPassCost + kSelectSlotCost) *
                       (is_floating(problem.dtype()) && size <= 4 ? 1.0 : kSelectSlowKeyCost);
    const double common =
        (passes + 1) * kSelectThreadCost + kSelectResultCost * problem.written() / blocks / threads;
    const double per_sm =
        cost::blocks_per_sm(device, layout.rows * config["blocks"], config["blocks"]);
    const double waves = std::max(per_sm * threads / kMostThreads, 1.0);
    const double lines = length / widest_load(problem, config["slots"]) *
                         std::min(slots * size * layout.step.x / 128, 1.0);
    const double issue_us = kIssueUs * per_sm * (threads * common + length / slots * own) / 128;
    const double exchanges_us =
        blocks > 1 ? (passes + 1) * (kSelectExchangeUs + kSelectPeerUs * blocks) : 0;
    return kSelectStartUs + waves * exchanges_us +
           cost::overlapped(
               std::max(issue_us + kSelectLineUs * per_sm * lines, kSelectBlockUs * per_sm),
               waves * (kSelectWaveUs + kSelectLatencyUs * (common + own)),
               kSelectByteCost * memory_us(problem, device));
  }

  Recipe select(const TopkProblem& problem, const DeviceInfo& device,
                const Config& config) const override {
    const std::int64_t threads = config["threads"], slots = config["slots"],
                       blocks = config["blocks"];
    Launch launch = start_launch(problem, "warp/short_rows/block_select.cu", "topk_block_select",
                                 problem.layout().rows * blocks, threads);
    launch.kernel.defines.insert(launch.kernel.defines.end(),
                                 {{"THREADS", threads},
                                  {"BLOCKS", blocks},
                                  {"SLOTS", slots},
                                  {"VECTOR", widest_load(problem, slots)},
                                  {"LOADS_AHEAD", loads_ahead(problem, device)}});
    launch.shape.cluster = blocks;
    launch.shape.shared_bytes = chosen_bytes(problem, threads * slots);
    return {{std::move(launch)}};
  }
};

}  // namespace

const Solver& block_select_solver() {
  static const BlockSelect kSolver;
  return kSolver;
}

}  // namespace warpsmith::topk
