// Blocks and clusters. Their storage is made once and reused for block after block of a launch.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "sim/core/warp.hpp"

namespace warpsmith::sim {

constexpr int kNamedBarriers = 16;
// Fills shared memory that holds nothing yet: a NaN in every floating-point type.
constexpr int kPoison = 0xFF;

struct NamedBarrier {
  u32 expected = 0;  // Threads; 0 for all that have not exited.
  u32 arrived = 0;
  u32 sleepers = 0;  // One bit for each warp.
  u32 votes = 0;
  u32 voters = 0;
};

// A copy that will signal a barrier in memory, and happens only when somebody waits on that.
struct PendingTransfer {
  const void* barrier = nullptr;
  std::function<void()> complete;
  // Who started it.
  const Warp* warp = nullptr;
  const Code* code = nullptr;
  const Instruction* instruction = nullptr;
  int lane = 0;
};

// A whole row of the widest set of banks, so that a host address tells its bank in every block.
struct alignas(256) BankRow {
  std::byte bytes[256];
};

struct Block {
  Block(Cluster& cluster, u32 rank);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  void restart(Dim3 new_index);
  u32 threads_expected_at(const NamedBarrier& barrier) const;
  void release_if_complete(NamedBarrier& barrier);
  void note_exit(Warp& warp, Lanes lanes);
  std::byte* shared() { return storage.front().bytes; }

  Cluster& cluster;
  const u32 rank;
  Dim3 index;
  std::vector<BankRow> storage;  // Shared memory.
  std::unique_ptr<std::byte[], void (*)(void*)> local;
  std::vector<std::unique_ptr<Warp>> warps;
  int live_warps = 0;
  std::array<NamedBarrier, kNamedBarriers> barriers;
  std::vector<PendingTransfer> transfers;
};

struct Cluster {
  Cluster(Grid& grid, Observer* observer);

  void restart(u64 new_number);
  // Ends the phase of the cluster's barrier if these were the last threads that it lacked.
  void note_arrivals(u32 threads);
  bool finished() const { return live_blocks == 0; }

  Grid& grid;
  Observer* const observer;
  u64 number = 0;  // In the order of launch.
  Dim3 index;
  std::deque<Block> blocks;
  int live_blocks = 0;
  u32 awaited_threads = 0;
};

}  // namespace warpsmith::sim
