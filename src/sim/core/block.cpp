#include "sim/core/block.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>

#include "sim/core/grid.hpp"

namespace warpsmith::sim {
namespace {

// Vector code may read this far past the end of shared memory.
constexpr u32 kSharedSlack = 256;

}  // namespace

Block::Block(Cluster& cluster, u32 rank) : cluster(cluster), rank(rank), local(nullptr, std::free) {
  const Grid& grid = cluster.grid;
  storage.resize((grid.shared_bytes + kSharedSlack) / sizeof(BankRow) + 1);
  const u64 width = grid.program.warp_lanes;
  const u64 threads = grid.block_size.count();
  const u64 warp_stack = u64{grid.program.stack_bytes()} * width;
  const u64 count = align_up(threads, width) / width;
  // calloc leaves the pages of a deep stack untouched until they are used.
  local.reset(static_cast<std::byte*>(std::calloc(count * warp_stack + 1, 1)));
  if (!local) throw std::bad_alloc();
  warps.reserve(count);
  for (u64 w = 0; w < count; ++w) {
    const u64 rest = threads - w * width;
    warps.push_back(grid.program.make_warp(
        *this, static_cast<int>(w), first_lanes(std::min(rest, width)), &local[w * warp_stack]));
  }
}

void Block::restart(Dim3 new_index) {
  index = new_index;
  std::memset(shared(), kPoison, cluster.grid.shared_bytes);
  for (const auto& warp : warps) warp->restart();
  live_warps = static_cast<int>(warps.size());
  barriers = {};
}

u32 Block::threads_expected_at(const NamedBarrier& barrier) const {
  return barrier.expected != 0 ? barrier.expected : live_warps * cluster.grid.program.warp_lanes;
}

void Block::release_if_complete(NamedBarrier& barrier) {
  if (barrier.arrived == 0 || barrier.arrived < threads_expected_at(barrier)) return;
  Observer* observer = cluster.observer;
  if (observer != nullptr) observer->on_phase_end(cluster, &barrier);
  for (const int w : each_lane(barrier.sleepers)) {
    warps[w]->wake();
    warps[w]->barrier_votes = barrier.votes;
    warps[w]->barrier_voters = barrier.voters;
    if (observer != nullptr) observer->on_pass(*warps[w], warps[w]->live, &barrier);
  }
  barrier = {};
}

void Block::note_exit(Warp& warp, Lanes lanes) {
  if (warp.live == 0 && warp.observer != nullptr) warp.observer->on_exit(warp);
  cluster.note_arrivals(std::popcount(lanes & ~warp.cluster_arrived));
  if (warp.live != 0) return;
  if (--live_warps > 0) {
    for (NamedBarrier& barrier : barriers) {
      if (barrier.arrived != 0) release_if_complete(barrier);
    }
    return;
  }
  for (const auto& each : warps) each->finish_transfers();
  transfers.clear();
  --cluster.live_blocks;
}

Cluster::Cluster(Grid& grid, Observer* observer) : grid(grid), observer(observer) {
  for (u32 rank = 0; rank < grid.cluster_size.count(); ++rank) blocks.emplace_back(*this, rank);
}

void Cluster::restart(u64 new_number) {
  number = new_number;
  index = grid.cluster_index(number);
  for (Block& block : blocks) block.restart(grid.block_index(number, block.rank));
  live_blocks = static_cast<int>(blocks.size());
  awaited_threads = blocks.size() * grid.block_size.count();
}

void Cluster::note_arrivals(u32 threads) {
  awaited_threads -= threads;
  if (awaited_threads != 0) return;
  if (observer != nullptr) observer->on_phase_end(*this, this);
  for (Block& block : blocks) {
    for (const auto& warp : block.warps) {
      warp->cluster_arrived = 0;
      awaited_threads += std::popcount(warp->live);
    }
  }
}

}  // namespace warpsmith::sim
