#include "sim/ptx/exec/device_heap.hpp"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "core/error.hpp"
#include "sim/ptx/exec/warp.hpp"

namespace warpsmith::sim::ptx {
namespace {

// The host allows a process only so many mappings. Past this many live blocks, the rest share
// slabs, within which an overrun is not seen.
constexpr std::size_t kMostSeparateBlocks = 8192;
constexpr u64 kSlabBytes = 1 << 20;
constexpr u64 kAlignment = 16;

struct HeapBlock {
  u64 bytes;
  u64 allocation;
};

struct Heap {
  std::mutex mutex;
  Memory* memory = nullptr;
  u64 limit = kDefaultHeapBytes;
  u64 used = 0;
  std::unordered_map<u64, HeapBlock> blocks;
  std::unordered_map<u64, u64> tenants;  // The number of live blocks in each allocation.
  u64 slab = 0;
  u64 slab_used = 0;
};

Heap& heap() {
  static Heap& instance = *new Heap;
  return instance;
}

// The user's own line is the outermost.
std::string place_of(const BuiltinCall& call) {
  const Site site = site_of(call.warp, {call.warp.code, call.instruction.statement}, call.lane);
  return site.source.empty()
             ? fmt::format("PTX line {} in {}", site.ptx_line, site.kernel)
             : fmt::format("{}:{}", site.source.back().file, site.source.back().line);
}

u64 allocate(const BuiltinCall& call, u64 bytes, const char* label) {
  Grid& grid = call.warp.grid();
  heap().memory = &grid.memory;
  void* data =
      grid.memory.allocate(static_cast<s64>(bytes), MemoryKind::kDevice, label, place_of(call));
  grid.add_late_region(grid.memory.find(data));
  return reinterpret_cast<u64>(data);
}

}  // namespace

u64 allocate_from_heap(const BuiltinCall& call) {
  const u64 bytes = call.arguments[0];
  Heap& h = heap();
  const std::lock_guard lock(h.mutex);
  const u64 padded = align_up(std::max<u64>(bytes, 1), kAlignment);
  if (std::max(bytes, padded) > h.limit - std::min(h.used, h.limit)) return 0;
  HeapBlock block{padded};
  u64 address = 0;
  try {
    if (h.tenants.size() < kMostSeparateBlocks || padded > kSlabBytes) {
      address = block.allocation = allocate(call, bytes, "a kernel's malloc block");
    } else {
      if (h.slab == 0 || h.slab_used + padded > kSlabBytes) {
        h.slab = allocate(call, kSlabBytes, "a slab of kernels' malloc blocks");
        h.slab_used = 0;
      }
      block.allocation = h.slab;
      address = h.slab + h.slab_used;
      h.slab_used += padded;
    }
  } catch (const Error&) {
    return 0;  // The host is out of memory.
  }
  h.blocks[address] = block;
  ++h.tenants[block.allocation];
  h.used += padded;
  return address;
}

u64 free_to_heap(const BuiltinCall& call) {
  const u64 address = call.arguments[0];
  if (address == 0) return 0;
  Heap& h = heap();
  const std::lock_guard lock(h.mutex);
  const auto found = h.blocks.find(address);
  if (found == h.blocks.end()) {
    call.warp.report(call.instruction, call.lane, Defect::kBadFree,
                     fmt::format("{:#x} is freed, but no live malloc block starts there", address));
    return 0;
  }
  const HeapBlock block = found->second;
  h.blocks.erase(found);
  h.used -= block.bytes;
  if (--h.tenants[block.allocation] > 0) return 0;
  h.tenants.erase(block.allocation);
  if (block.allocation == h.slab) h.slab = 0;
  call.warp.grid().close_region(block.allocation);
  h.memory->release(reinterpret_cast<void*>(block.allocation));
  return 0;
}

void set_heap_limit(u64 bytes) {
  const std::lock_guard lock(heap().mutex);
  heap().limit = std::min(bytes, u64{1} << 56);
}

void reset_heap() {
  Heap& h = heap();
  const std::lock_guard lock(h.mutex);
  for (const auto& [allocation, count] : h.tenants) {
    h.memory->release(reinterpret_cast<void*>(allocation));
  }
  h.blocks.clear();
  h.tenants.clear();
  h.limit = kDefaultHeapBytes;
  h.used = h.slab = 0;
}

}  // namespace warpsmith::sim::ptx
