// The solvers for rows that one warp, or one block's shared memory, can hold.
#include <algorithm>
#include <bit>
#include <cmath>

#include "core/tensor.hpp"
#include "ops/topk/solvers/launch.hpp"
#include "ops/topk/solvers/warp/short_rows/params.h"

namespace warpsmith::topk {
namespace {

const Fitted kCountStartUs{1.07};
const Fitted kCountLoadUs{0.000113};
const Fitted kCountElementUs{0.0631};
const Fitted kCountKilobyteUs{0.0629};

const Fitted kWarpStartUs{1.21};
// Instructions: for a row, for a slot, and for each bit of an item in a step of its sort.
const Fitted kWarpRowCost{165};
const Fitted kWarpSlotCost{52};
const Fitted kWarpSortCost{0.0387};
const Fitted kWarpMiddleProbes{3.4};
const Fitted kWarpWideProbes{2.2};  // For keys of 64 bits.
const Fitted kWarpIssueUs{0.000778};
const Fitted kWarpLatencyUs{0.000486};
const Fitted kWarpByteCost{1.22};
const Fitted kWarpLoadUs{0.0261};  // For each of a lane's loads.
const Fitted kWarpLineUs{0.0006};  // For each element of a strided row, in one SM.

class RankCount final : public TopkSolver {
 public:
  SolverIdentity identity() const override { return {"rank_count", 1100, Family::kOther}; }

  Refusal refuse(const TopkProblem& problem, const DeviceInfo& device) const override {
    if (Refusal refusal = require_warps(device)) return refusal;
    if (Refusal refusal = require_whole_rows(problem)) return refusal;
    if (Refusal refusal = require_at_most("the row's length", problem.layout().n, 4096)) {
      return refusal;
    }
    return require_at_most("the number of rows", problem.layout().rows, 4096);
  }

  // per_warp: the elements that one warp ranks.
  std::vector<Config> list_configs(const TopkProblem& /*problem*/,
                                   const DeviceInfo& /*device*/) const override {
    return {{{"per_warp", 1}}, {{"per_warp", 2}}, {{"per_warp", 8}}};
  }

  double estimate(const TopkProblem& problem, const DeviceInfo& device,
                  const Config& config) const override {
    const Layout& layout = problem.layout();
    const double blocks_per_sm =
        ceil_div(layout.rows * blocks(layout, device, config), device.sm_count);
    const double kilobytes = layout.n * item_bits(problem) / 8192.0;
    const double ranking = config["per_warp"] * (kCountElementUs + kCountKilobyteUs * kilobytes);
    return kCountStartUs +
           blocks_per_sm * (layout.n * stride_waste(problem) * kCountLoadUs + ranking);
  }

  Recipe select(const TopkProblem& problem, const DeviceInfo& device,
                const Config& config) const override {
    const Layout& layout = problem.layout();
    Launch launch = start_launch(problem, "warp/short_rows/rank_count.cu", "topk_rank_count",
                                 layout.rows, RANK_COUNT_THREADS);
    launch.shape.grid.y = blocks(layout, device, config);
    launch.shape.shared_bytes = layout.n * item_bits(problem) / 8;
    return {{std::move(launch)}};
  }

 private:
  static std::int64_t blocks(const Layout& layout, const DeviceInfo& device, const Config& config) {
    return ceil_div(layout.n, RANK_COUNT_THREADS / device.warp_size() * config["per_warp"]);
  }
};

class WarpRows final : public TopkSolver {
 public:
  SolverIdentity identity() const override { return {"warp_rows", 1101, Family::kOther}; }

  Refusal refuse(const TopkProblem& problem, const DeviceInfo& device) const override {
    if (Refusal refusal = require_warps(device)) return refusal;
    if (Refusal refusal = require_whole_rows(problem)) return refusal;
    if (Refusal refusal = require_at_most("the row's length", problem.layout().n,
                                          kMostCells * device.warp_size())) {
      return refusal;
    }
    if (Refusal refusal = require_at_most("k", problem.layout().k, kMostSlots * device.warp_size()))
      return refusal;
    return require_at_most("the number of rows", problem.layout().rows, kMaxBlocks);
  }

  // slots: the items that each lane sorts. More of them make the threshold easier to find.
  std::vector<Config> list_configs(const TopkProblem& problem,
                                   const DeviceInfo& device) const override {
    const Layout& layout = problem.layout();
    const std::int64_t lanes = device.warp_size(),
                       slots = power_of_two_from(ceil_div(layout.k, lanes));
    std::vector<Config> configs{{{"slots", slots}}};
    if (slots < kMostSlots && lanes * slots < layout.n && 8 * layout.k > 7 * lanes * slots) {
      configs.push_back({{"slots", 2 * slots}});
    }
    return configs;
  }

  double estimate(const TopkProblem& problem, const DeviceInfo& device,
                  const Config& config) const override {
    const Layout& layout = problem.layout();
    const double slots = config["slots"], capacity = device.warp_size() * slots,
                 stages = std::log2(capacity);
    const double words = cells(problem, device) * size_of(problem.dtype()) / 4.0;
    // Half of a float's keys lie close to zero, so a threshold near the median takes longer to
    // find.
    const double middle = std::min(std::pow(2.0 * layout.k / layout.n, 2), 1.0);
    const double width = size_of(problem.dtype()) == 8 ? kWarpWideProbes : 1.0;
    const double probes = layout.n <= capacity
                              ? 0
                              : 1 + 1.2 * std::log2(capacity / (capacity - layout.k + 1)) +
                                    kWarpMiddleProbes * middle * width;
    const double probing = (25 + 2 * words) * width;
    const double sorting =
        slots * (kWarpSlotCost + stages * stages * kWarpSortCost * item_bits(problem));
    const double instructions =
        kWarpRowCost + 2 * words + (layout.k == 1 ? probing : probes * probing + sorting);
    const double busy_us = ceil_div(layout.rows, 4 * device.sm_count) * instructions * kWarpIssueUs;
    const std::int64_t own = cells(problem, device);
    const double cache_us =
        layout.step.x > 1 ? kWarpLineUs * layout.n * ceil_div(layout.rows, device.sm_count) : 0;
    return kWarpStartUs + instructions * kWarpLatencyUs +
           kWarpLoadUs * own / widest_load(problem, own) +
           cost::overlapped(busy_us, cache_us, kWarpByteCost * memory_us(problem, device));
  }

  Recipe select(const TopkProblem& problem, const DeviceInfo& device,
                const Config& config) const override {
    Launch launch = start_launch(problem, "warp/short_rows/warp_rows.cu", "topk_warp_rows",
                                 ceil_div(problem.layout().rows, WARP_ROWS_PER_BLOCK),
                                 device.warp_size() * WARP_ROWS_PER_BLOCK);
    launch.kernel.defines.insert(launch.kernel.defines.end(),
                                 {{"CELLS", cells(problem, device)},
                                  {"VECTOR", widest_load(problem, cells(problem, device))},
                                  {"SLOTS", config["slots"]}});
    if (problem.layout().k == 1) launch.kernel.defines.emplace_back("ONLY_BEST", 1);
    return {{std::move(launch)}};
  }

 private:
  static constexpr std::int64_t kMostSlots = 8, kMostCells = 32;

  // A lane's part of the row: at least one word.
  static std::int64_t cells(const TopkProblem& problem, const DeviceInfo& device) {
    return std::max<std::int64_t>(
        power_of_two_from(ceil_div(problem.layout().n, device.warp_size())),
        4 / size_of(problem.dtype()));
  }
};

}  // namespace

const Solver& rank_count_solver() {
  static const RankCount kSolver;
  return kSolver;
}

const Solver& warp_rows_solver() {
  static const WarpRows kSolver;
  return kSolver;
}

}  // namespace warpsmith::topk
