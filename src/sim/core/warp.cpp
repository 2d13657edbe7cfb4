#include "sim/core/warp.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "sim/core/bad_access.hpp"
#include "sim/core/grid.hpp"

namespace warpsmith::sim {

Warp::Warp(Block& block, int index, Lanes lanes, std::byte* local)
    : observer(block.cluster.observer),
      block(block),
      index(index),
      local_stride(block.cluster.grid.program.stack_bytes()),
      existing(lanes),
      shared(block.shared()),
      local(local),
      grid_(block.cluster.grid) {}

Dim3 Warp::thread_index(int lane) const {
  return place_in(grid().block_size, index * grid().program.warp_lanes + lane);
}

void Warp::report(const Instruction& instruction, int lane, Defect defect,
                  std::string message) const {
  grid().report({.defect = defect,
                 .message = std::move(message),
                 .sites = {site_of(*this, {code, instruction.statement}, lane)}});
}

void Warp::stop(const Instruction& instruction, int lane, Defect defect,
                std::string message) const {
  report(instruction, lane, defect, std::move(message));
  throw KernelStopped();
}

std::string Warp::barrier_reason() const {
  const auto* barrier = std::ranges::find_if(
      block.barriers, [&](const NamedBarrier& b) { return (b.sleepers >> index & 1) != 0; });
  return fmt::format("waits at barrier {}, where {} of {} threads have arrived",
                     barrier - block.barriers.data(), barrier->arrived,
                     block.threads_expected_at(*barrier));
}

std::string Warp::spin_reason(const void* host) const {
  if (host == nullptr) return "sleeps in a loop that nothing can end";
  return fmt::format("spins on {}, which nothing will change",
                     describe_place(block.cluster, reinterpret_cast<u64>(host)));
}

}  // namespace warpsmith::sim
