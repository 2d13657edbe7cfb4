#include "ops/topk/solvers/warp/sort/block_sort.hpp"

#include <algorithm>

#include "ops/topk/solvers/warp/sort/params.h"

namespace warpsmith::topk {
namespace {

const Fitted kSortStartUs{1.02};
// Instructions: for a thread, for one of its slots, for an item in it, and for a result.
const Fitted kSortThreadCost{195};
const Fitted kSortSlotCost{21.5};
const Fitted kSortItemCost{52.3};
const Fitted kSortResultCost{79.1};
const Fitted kSortWideItems{1.45};     // For each doubling of an item's width.
const Fitted kSortIssueUs{0.00102};    // Of an instruction, when warps take turns.
const Fitted kSortLatencyUs{0.00293};  // Of one, in a warp by itself.
const Fitted kSortWaveUs{0.877};       // What a block waits for memory.
const Fitted kSortByteCost{1.72};

std::int64_t shared_bytes(const TopkProblem& problem, SortBlock block) {
  return SORT_SHARED_BYTES(block.threads, block.slots, item_bits(problem) / 8);
}

class BlockSort final : public TopkSolver {
 public:
  SolverIdentity identity() const override { return {"block_sort", 1110, Family::kOther}; }

  Refusal refuse(const TopkProblem& problem, const DeviceInfo& device) const override {
    if (Refusal refusal = require_warps(device)) return refusal;
    if (Refusal refusal =
            require_at_most("the number of rows", problem.layout().rows, kMaxBlocks)) {
      return refusal;
    }
    return require_at_most("the row's length", problem.layout().n,
                           sort_blocks(problem, device).back().capacity());
  }

  // The blocks of the least capacity that holds a row.
  std::vector<Config> list_configs(const TopkProblem& problem,
                                   const DeviceInfo& device) const override {
    std::vector<Config> configs;
    std::int64_t least = 0;
    for (const SortBlock block : sort_blocks(problem, device)) {
      if (least == 0 && block.capacity() >= problem.layout().n) least = block.capacity();
      if (block.capacity() == least)
        configs.push_back({{"threads", block.threads}, {"slots", block.slots}});
    }
    return configs;
  }

  double estimate(const TopkProblem& problem, const DeviceInfo& device,
                  const Config& config) const override {
    const Layout& layout = problem.layout();
    return block_sort_us(problem, device, {config["threads"], config["slots"]},
                         {layout.rows, 1.0 * layout.n, 1.0 * problem.written(),
                          memory_us(problem, device) * device.memory_bytes_per_us});
  }

  Recipe select(const TopkProblem& problem, const DeviceInfo& /*device*/,
                const Config& config) const override {
    return {{sort_launch(problem, "sort_rows.cu", "topk_sort_rows", problem.layout().rows,
                         {config["threads"], config["slots"]})}};
  }
};

}  // namespace

std::vector<SortBlock> sort_blocks(const TopkProblem& problem, const DeviceInfo& device) {
  const std::int64_t most_slots = item_bits(problem) == 128 ? 8 : 16;
  std::vector<SortBlock> blocks;
  for (std::int64_t capacity = 128; capacity <= 1024 * most_slots; capacity *= 2) {
    for (std::int64_t slots = 4; slots <= most_slots; slots *= 2) {
      const SortBlock block{capacity / slots, slots};
      if (block.threads >= device.warp_size() && block.threads <= device.max_threads_per_block &&
          shared_bytes(problem, block) <= most_shared_bytes(device)) {
        blocks.push_back(block);
      }
    }
  }
  return blocks;
}

Launch sort_launch(const TopkProblem& problem, std::string_view file, std::string entry,
                   std::int64_t blocks, SortBlock block) {
  Launch launch = start_launch(problem, "warp/sort/" + std::string(file), std::move(entry), blocks,
                               block.threads);
  launch.kernel.defines.insert(launch.kernel.defines.end(),
                               {{"THREADS", block.threads}, {"SLOTS", block.slots}});
  launch.shape.shared_bytes = shared_bytes(problem, block);
  return launch;
}

double block_sort_us(const TopkProblem& problem, const DeviceInfo& device, SortBlock block,
                     const SortLoad& load) {
  const int bits = item_bits(problem);
  const double width = bits == 32 ? 1 / kSortWideItems : bits == 64 ? 1.0 : kSortWideItems;
  const double instructions =
      kSortThreadCost + kSortSlotCost * block.slots +
      width * (kSortItemCost * load.held + kSortResultCost * load.written) / block.threads;
  const double per_sm = cost::blocks_per_sm(device, load.blocks);
  const double resident = std::max<std::int64_t>(
      cost::resident_blocks(device, {shared_bytes(problem, block), block.threads, 64}), 1);
  const double waves = std::max(per_sm / resident, 1.0);
  return kSortStartUs + cost::overlapped(kSortIssueUs * per_sm * block.threads / 128 * instructions,
                                         waves * (kSortWaveUs + kSortLatencyUs * instructions),
                                         kSortByteCost * cost::memory_us(device, load.bytes));
}

const Solver& block_sort_solver() {
  static const BlockSort kSolver;
  return kSolver;
}

}  // namespace warpsmith::topk
