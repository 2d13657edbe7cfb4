// L2 and DRAM. Its contents last from launch to launch.
//
// SMs run one after another through each short window of time, so requests do not come in the order
// of their times. Each joins its queues as of the window's start, and ends after the longest wait.
#pragma once

#include <vector>

#include "sim/timing/gpu/cache.hpp"
#include "sim/timing/gpu/queue.hpp"

namespace warpsmith::sim::timing {

class MemorySystem {
 public:
  explicit MemorySystem(const Hardware& hardware);

  void start_launch(double now);
  void start_window(double now);

  // For a request that leaves `sm` at `time`. Reads and updates return when the SM has its answer.
  double read(int sm, Touch touch, double time);
  double update(int sm, Touch touch, u32 turns, Traits traits, double time);
  // Returns when L2 takes it.
  double write(int sm, Touch touch, bool is_partial, double time);
  // A later store has filled the sectors before they were fetched.
  void complete_sectors(Touch touch);
  // What the host's copies leave behind.
  void preload(u64 address, u64 bytes);

  // Of this launch.
  // When its writes are in L2, and the sectors that they left incomplete have been fetched.
  double last_write() const;
  void report(LaunchTiming& timing) const;  // Leaves busy cycles in `utilization`.

 private:
  u32 home_of(u32 line) const;
  Queue& slice_of(u32 line) { return slices_[spread(line ^ line >> 11, slices_.size())]; }
  // Finds or makes room for a line; `time` becomes when there is room.
  Cache::Line& claim(Cache& cache, Cache::Line* found, u32 line, double& time);
  // When the sectors are in the line's own partition, as seen from an SM of that partition.
  double read_at_home(Touch touch, double time, double latency, CacheCounts& counts);
  double use_dram(u32 sectors, bool writes);
  void set_partial(Cache::Line& line, u32 sectors);
  double hit_latency(int sm, u32 line) const;

  const Hardware& hardware_;
  std::vector<Cache> partitions_;
  std::vector<Queue> slices_;
  std::vector<Queue> atomic_units_;
  std::vector<double> updated_;  // When the last atomic ends, by a hash of its line.
  std::vector<double> written_;  // Likewise, of writes.
  Queue dram_;
  double slice_read_cycles_;  // For a sector.
  double slice_write_cycles_;
  double dram_sector_cycles_;  // At the pins' peak.
  double dram_extra_latency_;  // The least beyond a hit's.

  double launch_start_ = 0;
  double window_ = 0;
  double dram_busy_before_ = 0;  // At the window's start.
  double dram_load_ = 0;         // Recent, from 0 to 1.
  double read_share_ = 1;        // Of recent DRAM traffic.
  double last_write_ = 0;
  double fills_start_ = 0;  // When the launch first wrote part of a sector.
  double fill_cycles_ = 0;  // That DRAM owes to such sectors.
  double last_update_ = 0;
  double atomic_cycles_ = 0;  // Of slices.
  double atomic_delay_ = 0;   // Spent waiting on the most contended lines.
  CacheCounts reads_, writes_;
  u64 dram_reads_ = 0;
  u64 dram_writes_ = 0;
};

}  // namespace warpsmith::sim::timing
