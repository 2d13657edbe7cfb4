// The solver of select_rank.cu.
#include <algorithm>
#include <cmath>

#include "core/tensor.hpp"
#include "ops/topk/solvers/launch.hpp"
#include "ops/topk/solvers/warp/filter/filter_plan.hpp"

namespace warpsmith::topk {
namespace {

const Fitted kRankStartUs{1.81};
const Fitted kRankClusterUs{2.16};
const Fitted kRankClusterBlockUs{0.433};
const Fitted kRankClusterThreadUs{0.00857};
// Instructions: for a thread, and for an element.
const Fitted kRankThreadCost{578};
const Fitted kRankElementCost{22.1};
const Fitted kRankWideElements{2.47};
const Fitted kRankNarrowCost{23.6};  // For an element, in a pass before the list has room.
const Fitted kRankLatencyUs{0.00187};
const Fitted kRankStepUs{0.337};
const Fitted kRankWasteUs{0.0000363};  // For each byte that a strided row wastes, in one SM.
const Fitted kRankByteCost{2.09};
// Of the second pass, where the L2 cache cannot hold the rows.
const Fitted kRankRereadCost{0.511};

class SelectRank final : public TopkSolver {
 public:
  SolverIdentity identity() const override { return {"select_rank", 1113, Family::kOther}; }

  Refusal refuse(const TopkProblem& problem, const DeviceInfo& device) const override {
    const Layout& layout = problem.layout();
    if (Refusal refusal = require_warps(device)) return refusal;
    if (layout.first == 0 || problem.written() > 1)
      return "it takes only a k-th value, for a k of 2 or more";
    if (Refusal refusal = require_at_most("the number of rows", layout.rows, kMaxBlocks / 16))
      return refusal;
    return require_at_most("the row's length", layout.n, kMaxScanLength);
  }

  // Each team but the least gives every thread a vector or more.
  std::vector<Config> list_configs(const TopkProblem& problem,
                                   const DeviceInfo& device) const override {
    const Layout& layout = problem.layout();
    const std::int64_t vectors = layout.n * size_of(problem.dtype()) / 16;
    std::vector<Config> configs;
    for (int blocks = 1; blocks <= (device.is_hopper() ? 16 : 1); blocks *= 2) {
      for (int threads = blocks > 1 ? 512 : device.warp_size(); threads <= 1024; threads *= 2) {
        const bool is_busy =
            threads * blocks <= vectors &&
            (blocks == 1 || layout.rows * threads * blocks <= 4096 * device.sm_count);
        if (is_busy || configs.empty())
          configs.push_back({{"threads", threads}, {"blocks", blocks}});
      }
    }
    return configs;
  }

  double estimate(const TopkProblem& problem, const DeviceInfo& device,
                  const Config& config) const override {
    const Layout& layout = problem.layout();
    const std::int64_t threads = config["threads"], blocks = config["blocks"],
                       size = size_of(problem.dtype());
    const double elements = 1.0 * layout.n / (threads * blocks);
    const double more_passes =
        likely_bin(problem, threads) > capacity(problem, threads, device) ? 1 : 0;
    const double instructions =
        kRankThreadCost + elements * (kRankElementCost + more_passes * kRankNarrowCost) *
                              (size == 8 ? kRankWideElements : 1.0);
    const double per_sm = cost::blocks_per_sm(device, layout.rows * blocks, blocks);
    const double resident = std::clamp<double>(
        cost::resident_blocks(device, {shared_bytes(problem, threads, device), threads, 64}), 1,
        per_sm);
    const double steps = (2 + more_passes) * std::ceil(elements * size / 64);
    const double alone_us =
        kRankLatencyUs * instructions + kRankStepUs * steps +
        kRankWasteUs * (stride_waste(problem) - 1) * layout.n * size / blocks +
        (blocks > 1 ? kRankClusterUs + kRankClusterBlockUs * blocks + kRankClusterThreadUs * threads
                    : 0);
    const double held_bytes =
        std::min<double>(layout.rows, resident * device.sm_count / blocks) * layout.n * size;
    const double rereads =
        (1 + more_passes) * std::clamp(2.5 * held_bytes / device.l2_bytes - 1, 0.0, 1.0);
    return kRankStartUs +
           cost::overlapped(
               kIssueUs * per_sm * threads / 128 * instructions, per_sm / resident * alone_us,
               (kRankByteCost + kRankRereadCost * rereads) * memory_us(problem, device));
  }

  Recipe select(const TopkProblem& problem, const DeviceInfo& device,
                const Config& config) const override {
    const Layout& layout = problem.layout();
    const std::int64_t threads = config["threads"], blocks = config["blocks"],
                       size = size_of(problem.dtype());
    Launch launch = start_launch(problem, "warp/filter/select_rank.cu", "topk_select_rank",
                                 layout.rows * blocks, threads);
    const std::int64_t loads =
        layout.n * size <= 32 * threads * blocks ? 2 : std::min<std::int64_t>(2 * size, 4);
    launch.kernel.defines.insert(launch.kernel.defines.end(), {{"THREADS", threads},
                                                               {"BLOCKS", blocks},
                                                               {"LOADS", loads},
                                                               {"CONTIGUOUS", layout.step.x == 1}});
    launch.shape.cluster = blocks;
    launch.shape.shared_bytes = shared_bytes(problem, threads, device);
    launch.arguments.push_back(
        {"capacity", Value(static_cast<u32>(capacity(problem, threads, device)))});
    return {{std::move(launch)}};
  }

 private:
  // The fullest bin of the first pass, on normally distributed data.
  static double likely_bin(const TopkProblem& problem, std::int64_t threads) {
    const DataType dtype = problem.dtype();
    const double octaves = !is_floating(dtype)        ? 4
                           : dtype == DataType::kFp16 ? 32
                           : dtype == DataType::kFp64 ? 2048
                                                      : 256;
    return problem.layout().n * std::min(0.5 * octaves / FILTER_BINS(threads), 0.5);
  }

  // As much as leaves the SM its full number of threads.
  static std::int64_t capacity(const TopkProblem& problem, std::int64_t threads,
                               const DeviceInfo& device) {
    const std::int64_t bytes =
        std::min(device.shared_bytes_per_sm * threads / 1024 - 1024, most_shared_bytes(device));
    const std::int64_t most = (bytes - FILTER_COMMON_BYTES(threads)) / (item_bits(problem) / 8);
    return std::max<std::int64_t>(std::min(most, problem.layout().n / 2), 32);
  }

  static std::int64_t shared_bytes(const TopkProblem& problem, std::int64_t threads,
                                   const DeviceInfo& device) {
    return FILTER_COMMON_BYTES(threads) +
           capacity(problem, threads, device) * item_bits(problem) / 8;
  }
};

}  // namespace

const Solver& select_rank_solver() {
  static const SelectRank kSolver;
  return kSolver;
}

}  // namespace warpsmith::topk
