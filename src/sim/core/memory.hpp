// The simulated device's global memory. A device address is a host address. What kernels may
// touch is the set of buffers kept here; what the host may touch is up to HostGuard.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sim/core/report.hpp"

namespace warpsmith::sim {

enum class MemoryKind {
  kDevice,
  kManaged,
  kPinned,    // Host memory that the simulator allocated.
  kHost,      // Host memory that its owner lent.
  kVariable,  // A module's __device__ or __managed__ variable.
  kConstant,  // A module's __constant__ variable, or a launch's parameters: kernels only read it.
};

struct Buffer {
  std::uint64_t address = 0;
  std::int64_t bytes = 0;
  MemoryKind kind = MemoryKind::kDevice;
  std::string label;
  std::string origin;        // Where it was allocated, such as "main.cu:41".
  std::uint64_t serial = 0;  // Never used twice.
  bool freed = false;
  bool is_crowded = false;  // It shares a mapping with its neighbours, since those are limited.

  bool holds(std::uint64_t start, std::uint64_t size) const {
    const auto total = static_cast<std::uint64_t>(bytes);
    return size <= total && start - address <= total - size;
  }
  BufferNote note(std::uint64_t accessed) const;
};
using BufferPtr = std::shared_ptr<const Buffer>;

// A tensor's own bytes. In an allocation that has extents, such as a pool, kernels may touch only
// those. An extent outside every allocation lends that host memory to kernels.
struct Extent {
  const void* data = nullptr;
  std::int64_t bytes = 0;
  std::string label;
};

// A range that kernels may touch.
struct Region {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  BufferPtr buffer;  // The extent if there is one, else the allocation.
  BufferPtr allocation;
};

// Every method may be called from any thread.
class Memory {
 public:
  ~Memory();

  // Aligned to 512 bytes, far from every other allocation, and zeroed. Throws kUnavailable.
  void* allocate(std::int64_t bytes, MemoryKind kind, std::string label, std::string origin = {});
  // Fills a new allocation with bytes that are a NaN in every type. Large ones stay uncommitted.
  static void poison(void* pointer, std::int64_t bytes);
  // A report if `pointer` is not the start of a live allocation.
  std::optional<Report> release(void* pointer);

  // Host memory, as cudaHostRegister lends it. False if it overlaps a buffer, or was never lent.
  bool lend(void* pointer, std::int64_t bytes, std::string label, std::string origin = {});
  bool take_back(void* pointer);

  void declare(Extent extent);
  void undeclare(const void* data);

  // The live allocation that holds the byte, or null.
  BufferPtr find(const void* pointer) const;
  // The allocation nearest to a stray address, freed ones included; null if none is near.
  BufferPtr nearest(std::uint64_t address) const;
  // Whether the address lies in the space that allocations come from, live or not.
  bool is_device_address(const void* pointer) const;
  std::vector<BufferPtr> live_buffers() const;
  std::int64_t allocated_bytes() const;
  // What is left of the host's memory.
  std::int64_t available_bytes() const;

  // Sorted and disjoint, with `extents` added to the declared ones.
  std::vector<Region> regions(std::span<const Extent> extents) const;

 private:
  std::uint64_t reserve(std::uint64_t span, std::uint64_t gap);

  mutable std::mutex mutex_;
  std::map<std::uint64_t, BufferPtr> live_;
  std::deque<BufferPtr> freed_;  // The latest ones.
  std::multimap<const void*, Extent> declared_;
  std::uint64_t arena_ = 0;
  std::uint64_t arena_bytes_ = 0;
  std::uint64_t cursor_ = 0;
  std::uint64_t serial_ = 0;
  std::int64_t allocated_bytes_ = 0;
};

}  // namespace warpsmith::sim
