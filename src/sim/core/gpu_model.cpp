#include "sim/core/gpu_model.hpp"

#include <algorithm>

#include "core/math.hpp"

namespace warpsmith::sim {

std::string GpuModel::target_name() const {
  return is_amd() ? amd_target : "sm_" + std::to_string(compute_capability);
}

int GpuModel::resident_blocks_per_sm(std::int64_t threads, std::int64_t shared_bytes) const {
  // The system keeps some of each block's shared memory.
  const std::int64_t reserved =
      std::min<std::int64_t>(1024, shared_bytes_per_sm - shared_bytes_per_block);
  const std::int64_t taken = round_up(shared_bytes + reserved, 128);
  return static_cast<int>(std::min<std::int64_t>(
      {max_blocks_per_sm,
       max_threads_per_sm / round_up(std::max<std::int64_t>(threads, 1), warp_lanes()),
       taken > 0 ? shared_bytes_per_sm / taken : max_blocks_per_sm}));
}

}  // namespace warpsmith::sim
