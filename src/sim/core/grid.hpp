// One launch, while it runs.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "sim/core/block.hpp"
#include "sim/core/launch.hpp"
#include "sim/core/options.hpp"
#include "sim/core/program.hpp"

namespace warpsmith::sim {

// Thrown through the interpreter after a report that ends the kernel.
struct KernelStopped {};

// A range of simulated addresses, and how to get from one to the host's.
struct Window {
  u64 begin = 0;
  u64 bytes = 0;
  u64 to_host = 0;  // Added to an address.
  Target target;
};

// What each host thread keeps to itself.
struct Worker {
  // Each instruction remembers the region or array that it last touched.
  static constexpr std::size_t kRemembered = 512;
  template <class Decoded>
  static std::size_t slot_of(const Decoded& instruction) {
    return reinterpret_cast<std::uintptr_t>(&instruction) / sizeof(Decoded) % kRemembered;
  }
  std::array<const Region*, kRemembered> regions{};
  std::array<s32, kRemembered> offsets{};  // Where in the region.
  struct alignas(16) Array {
    u32 address, packed, bytes;
  };
  std::array<Array, kRemembered> shared_arrays{};

  CacheLine scratch;  // Takes the stores of idle lanes.

  u64 warp_instructions = 0;
  u64 thread_instructions = 0;
  u64 effects = 0;  // Steps that no endless wait repeats, such as stores to global memory.
  u64 loops = 0;    // Time slices that ended in a loop, and polls.
  u64 global_polls = 0;
  Ticket tickets = 0;
};

class Grid {
 public:
  // Throws kBadInput for a launch that the GPU would refuse.
  Grid(Memory& memory, const Kernel& kernel, const Launch& launch, const GpuModel& gpu,
       const Options& options, s64 number);

  // Opens the region's memory, if it is closed to the host.
  const Region* region_at(u64 address) const;
  // The allocations that the kernel has touched so far.
  std::vector<BufferPtr> touched_allocations() const;
  Dim3 cluster_index(u64 cluster) const;
  Dim3 block_index(u64 cluster, u32 rank) const;
  // For memory that the kernel itself allocates and frees. Thread-safe.
  void add_late_region(const BufferPtr& buffer);
  void close_region(u64 address);

  // Thread-safe. Counts a repeat of the defect at the same statement without calling `describe`.
  void report(Defect defect, StatementId statement, const std::function<Report()>& describe,
              StatementId other = {}, s64 count = 1);
  void report(Report report);
  bool has_reports() const { return !reports_.empty(); }
  std::vector<Report> take_reports();

  Memory& memory;
  Program& program;
  const GpuModel& gpu;
  const Options options;
  const s64 number;
  const Dim3 size;
  const Dim3 block_size;
  const Dim3 cluster_size;
  const bool starts_early;
  const int registers;  // As Launch::registers.
  Dim3 clusters;
  u64 resident_clusters = 0;  // The most that fit on the GPU at once.
  u64 clusters_in_turn = 1;   // How many take turns on one thread, even if none waits.
  u64 parameters = 0;         // Their address.
  u64 workspace = 0;          // The address of a cooperative launch's barrier, else 0.
  u32 shared_bytes = 0;
  std::vector<SharedArray> shared_arrays;
  std::vector<Region> regions;
  Observer* observer = nullptr;
  // Makes an observer for each further host thread. Without it, an observed launch has only one.
  std::function<Observer*()> observer_for_thread;
  std::atomic<bool> stopped = false;

 private:
  u64 add_region(const void* data, u32 bytes, MemoryKind kind, const char* label);
  void check_shape(const Kernel& kernel, const Launch& launch) const;

  std::vector<CacheLine> parameter_storage_;
  std::array<u32, 2> workspace_storage_{sizeof(workspace_storage_), 0};
  mutable std::vector<std::atomic<bool>> is_touched_;  // By region.
  mutable std::mutex late_mutex_;
  std::map<u64, Region> late_regions_;
  std::mutex mutex_;
  std::vector<Report> reports_;
  std::map<std::tuple<Defect, StatementId, StatementId>, std::size_t> report_at_;
  s64 faults_ = 0;
};

// How many host threads may come to run it.
int most_threads(const Grid& grid);
// Runs every block, and fills in the instruction counts.
void run_grid(Grid& grid, LaunchResult& result);

// The numberth place, with x running fastest.
Dim3 place_in(Dim3 size, u64 number);

Site site_of(StatementId place, const Grid& grid, Dim3 block, Dim3 thread);
// With the lines of the calls that led there, if the warp is still in that code.
Site site_of(const Warp& warp, StatementId place, int lane);
// Says what each unfinished warp of the clusters waits for.
Report describe_deadlock(const std::vector<const Cluster*>& clusters, u64 unstarted_blocks);

u64 hash_bytes(u64 seed, const void* data, std::size_t bytes);

}  // namespace warpsmith::sim
