#include "sim/core/bad_access.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace warpsmith::sim {
namespace {

u64 distance(u64 address, u64 begin, u64 bytes) {
  return address < begin ? begin - address : address - std::min(address, begin + bytes);
}

BufferNote note_of(const SharedArray& array, s64 offset) {
  return {"shared", array.name, {}, array.address, array.bytes, offset};
}

std::string describe_miss(const BufferNote& buffer, u64 bytes) {
  const s64 past = buffer.offset - buffer.bytes;
  if (buffer.offset < 0)
    return fmt::format("{} bytes before the start of {}", -buffer.offset, buffer.label);
  if (past >= 0) return fmt::format("{} bytes past the end of {}", past, buffer.label);
  return fmt::format("runs {} bytes past the end of {}", past + static_cast<s64>(bytes),
                     buffer.label);
}

}  // namespace

Miss miss_in_global(const BadAccess& access) {
  const Grid& grid = access.warp.grid();
  const u64 address = access.address;
  if (const Region* region = grid.region_at(address)) {
    const bool read_only =
        access.kind != AccessKind::kRead && region->buffer->kind == MemoryKind::kConstant;
    return {region->buffer->note(address), read_only ? "in memory that kernels may only read" : ""};
  }
  constexpr u64 kNearLentMemory = 1 << 20;
  const BufferPtr allocation = grid.memory.nearest(address);
  const Region* nearest = nullptr;
  u64 best = allocation ? ~u64{0} : kNearLentMemory;
  for (const Region& region : grid.regions) {
    const u64 away = distance(address, region.begin, region.end - region.begin);
    if (away < best && (!allocation || region.allocation == allocation)) {
      best = away;
      nearest = &region;
    }
  }
  if (nearest != nullptr) return {nearest->buffer->note(address)};
  if (!allocation)
    return {.reason = fmt::format("at {:#x}, which is near no device memory", address)};
  const bool freed = allocation->freed && allocation->holds(address, 1);
  return {allocation->note(address), freed ? "in a buffer that has been freed" : "", freed};
}

Miss miss_in_shared(const Grid& grid, s64 address) {
  const auto nearest = std::ranges::min_element(grid.shared_arrays, {}, [&](const auto& array) {
    return distance(address, array.address, array.bytes);
  });
  return {note_of(*nearest, address - nearest->address)};
}

Miss miss_in_local(s64 address, u32 stack_bytes) {
  return {BufferNote{"local", "the thread's stack", {}, 0, stack_bytes, address}};
}

void report_bad_access(const BadAccess& access, bool is_only_misaligned,
                       const std::function<Miss()>& examine) {
  Warp& warp = access.warp;
  const StatementId place{warp.code, access.instruction.statement};
  const Defect first_guess = is_only_misaligned ? Defect::kMisaligned : Defect::kOutOfBounds;
  warp.grid().report(first_guess, place, [&] {
    Miss miss = examine();
    if (is_only_misaligned) {
      miss.reason =
          fmt::format("at {:#x}, which is not a multiple of {}", access.address, access.alignment);
    } else if (miss.reason.empty()) {
      miss.reason = describe_miss(*miss.buffer, access.bytes);
    }
    Site site = site_of(warp, place, access.lane);
    site.action = describe_access(access.kind, access.bytes);
    return Report{.defect = miss.freed ? Defect::kUseAfterFree : first_guess,
                  .message = fmt::format("a {}, {}", site.action, miss.reason),
                  .sites = {site},
                  .buffer = miss.buffer};
  });
}

std::optional<BufferNote> buffer_at(const Cluster& cluster, u64 host) {
  for (const Block& block : cluster.blocks) {
    const u64 packed = host - reinterpret_cast<u64>(block.storage.data());
    for (const SharedArray& array : cluster.grid.shared_arrays) {
      if (packed - array.packed < array.bytes)
        return note_of(array, static_cast<s64>(packed - array.packed));
    }
  }
  const Region* region = cluster.grid.region_at(host);
  if (region == nullptr) return std::nullopt;
  return region->buffer->note(host);
}

std::string describe_place(const Cluster& cluster, u64 host) {
  const auto buffer = buffer_at(cluster, host);
  return buffer ? fmt::format("byte {} of {}", buffer->offset, buffer->label) : "local memory";
}

std::string describe_access(AccessKind kind, u64 bytes) {
  constexpr const char* kNames[] = {"read", "write", "read-modify-write"};
  return fmt::format("{} of {} byte{}", kNames[static_cast<int>(kind)], bytes,
                     bytes == 1 ? "" : "s");
}

}  // namespace warpsmith::sim
