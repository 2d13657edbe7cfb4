#include "sim/ptx/exec/access.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "sim/core/bad_access.hpp"
#include "sim/core/simd.hpp"

namespace warpsmith::sim::ptx {
namespace {

constexpr u32 kWidestAccess = 32;
alignas(64) constexpr std::byte kZeros[kWidestAccess] = {};

bool holds(const Window& window, u64 address, u64 bytes) {
  return bytes <= window.bytes && address - window.begin <= window.bytes - bytes;
}

bool allows(const Window& window, AccessKind kind) {
  return kind == AccessKind::kRead || window.target.region == nullptr ||
         window.target.region->buffer->kind != MemoryKind::kConstant;
}

u64 scratch_for(Warp& warp, AccessKind kind) {
  return reinterpret_cast<u64>(kind == AccessKind::kRead ? kZeros : warp.worker->scratch.bytes);
}

Miss examine_shared(const BadAccess& access, Space space) {
  const auto address = static_cast<u32>(access.address);
  const u32 rank = address >> kRankShift;
  const Block& own = access.warp.block;
  const auto& blocks = own.cluster.blocks;
  if (rank >= blocks.size()) {
    return {.reason = fmt::format("at {:#x}, which is in no block's shared memory", address)};
  }
  Miss miss = miss_in_shared(own.cluster.grid, address & kSharedOffsetMask);
  if (rank != own.rank && space == Space::kShared) {
    miss.reason =
        fmt::format("in block {} of the cluster, which only .shared::cluster reaches", rank);
  } else if (blocks[rank].live_warps == 0) {
    miss.reason =
        fmt::format("in the shared memory of block {} of the cluster, which has exited", rank);
  }
  return miss;
}

Miss examine(const BadAccess& access, Space space) {
  const bool generic = space == Space::kGeneric;
  if (is_shared(space) || (generic && access.address >> 32 == kSharedWindow >> 32)) {
    return examine_shared(access, space);
  }
  const u64 local = access.address - (generic ? kLocalWindow : 0);
  if (space == Space::kLocal || (generic && local + (u64{1} << 32) < u64{1} << 33)) {
    return miss_in_local(static_cast<s64>(local), as_ptx(access.warp).frame->local_top);
  }
  return miss_in_global(access);
}

// `origin` is where shared addresses begin in the instruction's space.
inline Window shared_window(Warp& warp, const Instruction& instruction, Space space, u64 origin,
                            u64 address) {
  const u64 rank = (address - origin) >> kRankShift;
  Block* block = &warp.block;
  const Cluster& cluster = block->cluster;
  if (rank != block->rank) {
    if (space == Space::kShared || rank >= cluster.blocks.size()) return {};
    block = &block->cluster.blocks[rank];
    if (block->live_warps == 0) return {};
  }
  const u32 offset = address & kSharedOffsetMask;
  Worker::Array& array = warp.worker->shared_arrays[Worker::slot_of(instruction)];
  if (offset - array.address >= array.bytes) {
    const std::vector<SharedArray>& arrays = cluster.grid.shared_arrays;
    const auto after = std::ranges::upper_bound(arrays, offset, {}, &SharedArray::address);
    if (after == arrays.begin()) return {};
    array = {after[-1].address, after[-1].packed, after[-1].bytes};
  }
  const u64 begin = origin + (rank << kRankShift) + array.address;
  return {begin,
          array.bytes,
          reinterpret_cast<u64>(block->shared() + array.packed) - begin,
          {Space::kShared, block}};
}

inline Window window_at(Warp& warp, const Instruction& instruction, Space space, u64 address,
                        int lane) {
  if (is_shared(space)) return shared_window(warp, instruction, space, 0, address);
  const bool generic = space == Space::kGeneric;
  if (generic && address >> 32 == kSharedWindow >> 32) {
    return shared_window(warp, instruction, space, kSharedWindow, address);
  }
  if (space == Space::kLocal || (generic && address >> 32 == kLocalWindow >> 32)) {
    const u64 begin = generic ? kLocalWindow : 0;
    return {begin,
            warp.frame->local_top,
            reinterpret_cast<u64>(warp.local) + u64{warp.local_stride} * lane - begin,
            {Space::kLocal}};
  }
  const Region*& region = warp.worker->regions[Worker::slot_of(instruction)];
  if (region == nullptr || address < region->begin || address >= region->end) {
    region = warp.grid().region_at(address);
    if (region == nullptr) return {};
  }
  return {region->begin, region->end - region->begin, 0, {Space::kGlobal, nullptr, region}};
}

// For lanes that reach different buffers, or none.
[[gnu::noinline]] void locate_each(Warp& warp, const Instruction& instruction,
                                   const Request& request, Located& located) {
  std::fill_n(located.host, kLanes, scratch_for(warp, request.kind));
  located.lanes = 0;
  located.space = Space::kGeneric;
  for (const int lane : each_lane(request.lanes)) {
    const u64 address =
        is_shared(request.space)
            ? static_cast<u32>(warp.values<u32>(request.base)[lane] + request.offset)
            : warp.values<u64>(request.base)[lane] + request.offset;
    const auto range = locate_range(warp, instruction, lane, request.space, address, request.bytes,
                                    request.bytes, request.kind);
    if (!range) continue;
    located.host[lane] = reinterpret_cast<u64>(range->host);
    located.lanes |= 1U << lane;
    if (warp.observer != nullptr) {
      warp.observer->on_access({{warp, instruction, 1U << lane},
                                request.kind,
                                range->target,
                                located.host,
                                request.bytes,
                                request.ticket,
                                request.data});
    }
  }
}

template <class Word>
inline bool locate_together(Warp& warp, const Instruction& instruction, const Request& request,
                            Located& located) {
  const Word* __restrict base = warp.values<Word>(request.base);
  u64* __restrict host = located.host;
  const Word first = base[first_lane(request.lanes)] + static_cast<Word>(request.offset);
  const Window window = window_at(warp, instruction, request.space, first, 0);
  if (window.bytes < request.bytes || !allows(window, request.kind)) return false;
  const auto shift = static_cast<Word>(request.offset - window.begin);
  const u64 start = window.begin + window.to_host;
  const u32 lanes = request.lanes;
  Word farthest = 0;
  Word bits = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    const Word inside = base[lane] + shift;
    const Word counted =
        (lanes & kLaneBit<Word>[lane]) != 0 ? inside : first - static_cast<Word>(window.begin);
    farthest = std::max(farthest, counted);
    bits |= counted + static_cast<Word>(window.begin);
    host[lane] = start + inside;
  }
  if (farthest > window.bytes - request.bytes || (bits & (request.bytes - 1)) != 0) return false;
  if (window.target.space == Space::kLocal) {
    for (int lane = 0; lane < kLanes; ++lane) host[lane] += u64{warp.local_stride} * lane;
  }
  if (lanes != kAllLanes) {
    const u64 scratch = scratch_for(warp, request.kind);
    for (int lane = 0; lane < kLanes; ++lane) {
      const u64 own = host[lane];
      host[lane] = (lanes & kLaneBit<u64>[lane]) != 0 ? own : scratch;
    }
  }
  located.lanes = lanes;
  located.space = window.target.space;
  if (warp.observer != nullptr) {
    warp.observer->on_access({{warp, instruction, lanes},
                              request.kind,
                              window.target,
                              located.host,
                              request.bytes,
                              request.ticket,
                              request.data});
  }
  return true;
}

void locate_lanes(Warp& warp, const Instruction& instruction, const Request& request,
                  Located& located) {
  const bool together =
      request.lanes != 0 &&
      (is_shared(request.space) ? locate_together<u32>(warp, instruction, request, located)
                                : locate_together<u64>(warp, instruction, request, located));
  if (!together) locate_each(warp, instruction, request, located);
}

}  // namespace

void (*const locate)(Warp&, const Instruction&, const Request&,
                     Located&) = vectorized<locate_lanes>();

Window find_window(Warp& warp, const Instruction& instruction, Space space, u64 address, int lane) {
  return window_at(warp, instruction, space, address, lane);
}

std::optional<Range> locate_range(Warp& warp, const Instruction& instruction, int lane, Space space,
                                  u64 address, u64 bytes, u32 alignment, AccessKind kind) {
  const Window window = find_window(warp, instruction, space, address, lane);
  const bool inside = holds(window, address, bytes) && window.bytes != 0 && allows(window, kind);
  if (inside && (address & (alignment - 1)) == 0) {
    return Range{reinterpret_cast<std::byte*>(address + window.to_host), window.target};
  }
  const BadAccess bad{warp, instruction, lane, address, bytes, alignment, kind};
  report_bad_access(bad, inside, [&] { return examine(bad, space); });
  return std::nullopt;
}

Range require_range(Warp& warp, const Instruction& instruction, int lane, Space space, u64 address,
                    u64 bytes, u32 alignment, AccessKind kind) {
  const auto range = locate_range(warp, instruction, lane, space, address, bytes, alignment, kind);
  if (!range) throw KernelStopped();
  return *range;
}

}  // namespace warpsmith::sim::ptx
