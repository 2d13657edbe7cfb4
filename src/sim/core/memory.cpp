#include "sim/core/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include <cstring>
#include "core/error.hpp"
#include "sim/core/host_guard.hpp"
#include "sim/core/integers.hpp"

namespace warpsmith::sim {
namespace {

// Allocations come from one reservation of address space, in order, so that a freed address is not
// used again for a long time and a stray one is far from every other allocation.
constexpr u64 kArenaBytes = u64{1} << 43;
constexpr u64 kSmallestArena = u64{1} << 28;
constexpr u64 kSmallestGap = u64{1} << 24;
constexpr u64 kPageBytes = 1 << 16;  // A multiple of every host's.
// A buffer with closed space around it takes two of the 65,530 mappings that a process may have.
constexpr std::size_t kMostSeparateBuffers = 8192;
constexpr std::size_t kRememberedFrees = 4096;

u64 host_memory_bytes() {
  return static_cast<u64>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
}

u64 end_of(const Buffer& buffer) { return buffer.address + buffer.bytes; }

u64 distance(const Buffer& buffer, u64 address) {
  return address < buffer.address ? buffer.address - address
                                  : address - std::min(address, end_of(buffer));
}

// Merges regions that overlap, so that an access within any one of them is within one of the
// result.
std::vector<Region> merge_overlaps(std::vector<Region> regions) {
  std::ranges::sort(regions, {}, &Region::begin);
  std::vector<Region> merged;
  for (Region& region : regions) {
    if (merged.empty() || region.begin >= merged.back().end) {
      merged.push_back(std::move(region));
    } else if (region.end > merged.back().end) {
      Region& both = merged.back();
      Buffer wider = *both.buffer;
      wider.bytes = static_cast<s64>(region.end - wider.address);
      both.end = region.end;
      const bool is_lent = both.allocation == both.buffer;
      both.buffer = std::make_shared<const Buffer>(std::move(wider));
      if (is_lent) both.allocation = both.buffer;
    }
  }
  return merged;
}

}  // namespace

BufferNote Buffer::note(u64 accessed) const {
  constexpr const char* kSpaces[] = {"global", "managed", "pinned host",
                                     "host",   "global",  "constant"};
  return {kSpaces[static_cast<int>(kind)],
          label.empty() ? "a buffer" : label,
          origin,
          address,
          bytes,
          static_cast<s64>(accessed - address)};
}

Memory::~Memory() {
  if (arena_ != 0) munmap(reinterpret_cast<void*>(arena_), arena_bytes_);
}

u64 Memory::reserve(u64 span, u64 gap) {
  for (u64 bytes = kArenaBytes; arena_ == 0 && bytes >= kSmallestArena; bytes /= 2) {
    void* start =
        mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) continue;
    arena_ = cursor_ = align_up(reinterpret_cast<u64>(start), kPageBytes);
    arena_bytes_ = bytes - kPageBytes;
  }
  gap = align_up(std::min(gap, arena_bytes_ >> 12), kPageBytes);
  for (bool wrapped = false;;) {
    const u64 start = cursor_ + gap;
    if (start + span + gap > arena_ + arena_bytes_) {
      if (std::exchange(wrapped, true)) return 0;
      cursor_ = arena_;
      continue;
    }
    const auto after = live_.lower_bound(start + span + gap);
    if (after == live_.begin() || end_of(*std::prev(after)->second) < cursor_) {
      cursor_ = start + span + gap;
      return start;
    }
    cursor_ = align_up(end_of(*std::prev(after)->second) + gap, kPageBytes);
  }
}

void* Memory::allocate(s64 bytes, MemoryKind kind, std::string label, std::string origin) {
  if (bytes < 0) throw bad_input("cannot allocate {} bytes for {}", bytes, label);
  const std::lock_guard lock(mutex_);
  const bool fits = static_cast<u64>(bytes) + allocated_bytes_ <= host_memory_bytes();
  const u64 span = align_up(bytes + u64{1}, kPageBytes);
  const bool is_crowded = live_.size() >= kMostSeparateBuffers;
  const u64 start =
      fits ? reserve(span, is_crowded ? kPageBytes : std::max(span, kSmallestGap)) : 0;
  const u64 margin = is_crowded ? kPageBytes : 0;
  if (start == 0 || mprotect(reinterpret_cast<void*>(start - margin), span + 2 * margin,
                             PROT_READ | PROT_WRITE) != 0) {
    throw unavailable(
        "the simulator cannot allocate {} bytes for {}: {} of the host's {} are in use", bytes,
        label.empty() ? "a buffer" : label, allocated_bytes_, host_memory_bytes());
  }
  // Buffers that all began on a page would fight over the same cache sets.
  const u64 stagger = std::min<u64>(serial_ % 8 * 512, (span - bytes - 1) / 512 * 512);
  const u64 address = start + stagger;
  live_[address] = std::make_shared<const Buffer>(Buffer{
      address, bytes, kind, std::move(label), std::move(origin), ++serial_, false, is_crowded});
  allocated_bytes_ += bytes;
  return reinterpret_cast<void*>(address);
}

void Memory::poison(void* pointer, s64 bytes) {
  constexpr int kAllOnes = 0xFF;
  constexpr u64 kTiles = 64;
  const auto address = reinterpret_cast<u64>(pointer);
  const u64 end = address + bytes;
  const u64 first = align_up(address, kPageBytes);
  constexpr u64 kSmallestTile = 1 << 20;
  const u64 tile = bytes / kTiles / kSmallestTile * kSmallestTile;
  u64 done = first;
  // One tile of poison is mapped over and over, and a page is copied only when it is written.
  if (const int file = tile != 0 ? memfd_create("poison", MFD_CLOEXEC) : -1; file >= 0) {
    const std::string ones(tile, static_cast<char>(kAllOnes));
    const bool is_ready = write(file, ones.data(), tile) == static_cast<s64>(tile);
    while (is_ready && done + tile <= end &&
           mmap(reinterpret_cast<void*>(done), tile, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, file, 0) != MAP_FAILED) {
      done += tile;
    }
    close(file);
  }
  std::memset(pointer, kAllOnes, std::min(first, end) - address);
  if (done < end) std::memset(reinterpret_cast<void*>(done), kAllOnes, end - done);
}

std::optional<Report> Memory::release(void* pointer) {
  const auto address = reinterpret_cast<u64>(pointer);
  {
    const std::lock_guard lock(mutex_);
    const auto found = live_.find(address);
    if (found != live_.end() && found->second->kind != MemoryKind::kHost) {
      Buffer buffer = *found->second;
      live_.erase(found);
      const u64 start = address / kPageBytes * kPageBytes;
      void* const pages = reinterpret_cast<void*>(start);
      const u64 span = align_up(buffer.bytes + u64{1}, kPageBytes);
      host_guard().forget(buffer);
      // Mapping afresh gives the pages back.
      [[maybe_unused]] void* same =
          mmap(pages, span, buffer.is_crowded ? PROT_READ | PROT_WRITE : PROT_NONE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
      declared_.erase(declared_.lower_bound(pointer),
                      declared_.lower_bound(reinterpret_cast<void*>(end_of(buffer))));
      allocated_bytes_ -= buffer.bytes;
      buffer.freed = true;
      freed_.push_back(std::make_shared<const Buffer>(std::move(buffer)));
      if (freed_.size() > kRememberedFrees) freed_.pop_front();
      return std::nullopt;
    }
  }
  Report report{.defect = Defect::kBadFree,
                .message = fmt::format("{:#x} is freed, but no allocation starts there", address)};
  if (const BufferPtr near = nearest(address)) {
    report.buffer = near->note(address);
    if (near->freed && near->address == address) {
      report.message = fmt::format("{} is freed twice", report.buffer->label);
    }
  }
  return report;
}

bool Memory::lend(void* pointer, s64 bytes, std::string label, std::string origin) {
  const auto address = reinterpret_cast<u64>(pointer);
  if (bytes <= 0 || is_device_address(pointer)) return false;
  const std::lock_guard lock(mutex_);
  const auto after = live_.lower_bound(address + bytes);
  if (after != live_.begin() && end_of(*std::prev(after)->second) > address) return false;
  live_[address] = std::make_shared<const Buffer>(
      Buffer{address, bytes, MemoryKind::kHost, std::move(label), std::move(origin), ++serial_});
  return true;
}

bool Memory::take_back(void* pointer) {
  const std::lock_guard lock(mutex_);
  const auto found = live_.find(reinterpret_cast<u64>(pointer));
  if (found == live_.end() || found->second->kind != MemoryKind::kHost) return false;
  live_.erase(found);
  return true;
}

void Memory::declare(Extent extent) {
  const std::lock_guard lock(mutex_);
  const void* data = extent.data;
  declared_.emplace(data, std::move(extent));
}

void Memory::undeclare(const void* data) {
  const std::lock_guard lock(mutex_);
  if (const auto found = declared_.find(data); found != declared_.end()) declared_.erase(found);
}

BufferPtr Memory::find(const void* pointer) const {
  const auto address = reinterpret_cast<u64>(pointer);
  const std::lock_guard lock(mutex_);
  const auto after = live_.upper_bound(address);
  if (after == live_.begin()) return nullptr;
  const BufferPtr& buffer = std::prev(after)->second;
  return buffer->address == address || buffer->holds(address, 1) ? buffer : nullptr;
}

BufferPtr Memory::nearest(u64 address) const {
  const bool in_arena = is_device_address(reinterpret_cast<void*>(address));
  const std::lock_guard lock(mutex_);
  BufferPtr best;
  u64 best_distance = in_arena ? u64{1} << 36 : kPageBytes;
  const auto consider = [&](const BufferPtr& buffer) {
    if (distance(*buffer, address) >= best_distance) return;
    best_distance = distance(*buffer, address);
    best = buffer;
  };
  const auto after = live_.upper_bound(address);
  if (after != live_.begin()) consider(std::prev(after)->second);
  if (after != live_.end()) consider(after->second);
  std::for_each(freed_.rbegin(), freed_.rend(), consider);
  return best;
}

bool Memory::is_device_address(const void* pointer) const {
  const std::lock_guard lock(mutex_);
  return reinterpret_cast<u64>(pointer) - arena_ < arena_bytes_;
}

std::vector<BufferPtr> Memory::live_buffers() const {
  const std::lock_guard lock(mutex_);
  std::vector<BufferPtr> buffers;
  buffers.reserve(live_.size());
  for (const auto& [address, buffer] : live_) buffers.push_back(buffer);
  return buffers;
}

s64 Memory::allocated_bytes() const {
  const std::lock_guard lock(mutex_);
  return allocated_bytes_;
}

s64 Memory::available_bytes() const {
  return static_cast<s64>(host_memory_bytes()) - allocated_bytes();
}

std::vector<Region> Memory::regions(std::span<const Extent> extents) const {
  const std::lock_guard lock(mutex_);
  std::vector<Region> regions;
  std::vector<u64> narrowed;
  const auto add = [&](const Extent& extent) {
    if (extent.bytes <= 0 || extent.data == nullptr) return;
    Buffer buffer{reinterpret_cast<u64>(extent.data), extent.bytes, MemoryKind::kHost,
                  extent.label};
    const auto after = live_.upper_bound(buffer.address);
    BufferPtr allocation;
    if (after != live_.begin() && std::prev(after)->second->holds(buffer.address, 1)) {
      allocation = std::prev(after)->second;
      narrowed.push_back(allocation->address);
      buffer.bytes =
          std::min<s64>(buffer.bytes, static_cast<s64>(end_of(*allocation) - buffer.address));
      buffer.kind = allocation->kind;
      buffer.origin = allocation->origin;
    } else if (buffer.address - arena_ < arena_bytes_) {
      return;
    }
    const auto own = std::make_shared<const Buffer>(std::move(buffer));
    regions.push_back({own->address, end_of(*own), own, allocation ? allocation : own});
  };
  for (const auto& [data, extent] : declared_) add(extent);
  std::ranges::for_each(extents, add);
  std::ranges::sort(narrowed);
  for (const auto& [address, buffer] : live_) {
    if (!std::ranges::binary_search(narrowed, address)) {
      regions.push_back({address, end_of(*buffer), buffer, buffer});
    }
  }
  return merge_overlaps(std::move(regions));
}

}  // namespace warpsmith::sim
