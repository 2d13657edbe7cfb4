// The host's view of block_sort.cuh.
#pragma once

#include <vector>

#include "ops/topk/solvers/launch.hpp"

namespace warpsmith::topk {

struct SortBlock {
  std::int64_t threads, slots;

  std::int64_t capacity() const { return threads * slots; }
};

// Those that fit the device, the smallest first.
std::vector<SortBlock> sort_blocks(const TopkProblem& problem, const DeviceInfo& device);

// A launch of `blocks` of them, of a kernel under warp/sort/.
Launch sort_launch(const TopkProblem& problem, std::string_view file, std::string entry,
                   std::int64_t blocks, SortBlock block);

// Each of `blocks` holds `held` items and writes `written`. Together they move `bytes`.
struct SortLoad {
  std::int64_t blocks;
  double held, written, bytes;
};
double block_sort_us(const TopkProblem& problem, const DeviceInfo& device, SortBlock block,
                     const SortLoad& load);

}  // namespace warpsmith::topk
