// Virtual memory management. Physical memory is a file, so that it can be mapped more than once.
// Mapped ranges that adjoin are one buffer, from when the device is given access to them.
#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <map>
#include <new>
#include <set>

#include "compat/cuda/driver/export.hpp"
#include "compat/runtime/call_stack.hpp"
#include "compat/runtime/device.hpp"
#include "core/error.hpp"

namespace warpsmith::cudart {
namespace {

constexpr std::size_t kGranularity = 2 << 20;

// What stays mapped lasts after the program has released its handle.
struct Physical {
  int file;
  std::size_t bytes;
};

struct Mapping {
  std::size_t bytes = 0;
  bool is_accessible = false;
};

struct VirtualMemory {
  std::map<char*, std::size_t> reservations;
  std::map<Handle, Physical> physical;
  std::map<char*, Mapping> mappings;
  std::set<char*> buffers;
};

void require_granular(std::size_t bytes) {
  if (bytes != 0 && bytes % kGranularity == 0) return;
  throw Failure{Status::kInvalidValue,
                fmt::format("the size is {}; it must be a multiple of {}", bytes, kGranularity)};
}

void* map_nothing(void* at, std::size_t bytes) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at != nullptr ? MAP_FIXED : 0);
  void* start = mmap(at, bytes, PROT_NONE, flags, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  return start;
}

// The mappings that make up the range exactly.
auto mappings_of(char* start, std::size_t bytes) {
  auto& mappings = lasting<VirtualMemory>().mappings;
  const auto first = mappings.find(start);
  auto last = first;
  char* end = start;
  for (; last != mappings.end() && last->first == end && end < start + bytes; ++last) {
    end += last->second.bytes;
  }
  if (bytes == 0 || end != start + bytes) {
    throw Failure{Status::kInvalidValue, "the range must be made of whole mappings"};
  }
  return std::pair(first, last);
}

void lend_accessible_ranges() {
  auto& state = lasting<VirtualMemory>();
  sim::Memory& memory = sim::machine().memory();
  for (char* start : std::exchange(state.buffers, {})) memory.take_back(start);
  for (auto next = state.mappings.begin(); next != state.mappings.end();) {
    char* const start = next->first;
    char* end = start;
    for (; next != state.mappings.end() && next->first == end && next->second.is_accessible;
         ++next) {
      end += next->second.bytes;
    }
    if (end == start) {
      ++next;
    } else if (memory.lend(start, end - start, "a cuMemMap range", current_stack())) {
      state.buffers.insert(start);
    }
  }
}

}  // namespace

DRIVER_EXPORT Status cuMemGetAllocationGranularity(std::size_t* granularity,
                                                   const void* /*properties*/, int /*option*/) {
  return driver_call([&] { at(granularity) = kGranularity; });
}

// The address that the program would like is only a hint.
DRIVER_EXPORT Status cuMemAddressReserve(char** start, std::size_t bytes, std::size_t alignment,
                                         void* /*hint*/, unsigned long long flags) {
  return driver_call([&] {
    constexpr std::size_t kLargest = std::size_t{1} << 44;
    require_granular(bytes);
    alignment = std::max(alignment, kGranularity);
    require(start != nullptr && flags == 0 && std::has_single_bit(alignment));
    require(bytes <= kLargest && alignment <= kLargest, Status::kMemoryAllocation);
    auto* space = static_cast<char*>(map_nothing(nullptr, bytes + alignment));
    const std::size_t before = -reinterpret_cast<std::uintptr_t>(space) % alignment;
    *start = space + before;
    if (before != 0) munmap(space, before);
    munmap(*start + bytes, alignment - before);
    lasting<VirtualMemory>().reservations[*start] = bytes;
  });
}

DRIVER_EXPORT Status cuMemAddressFree(char* start, std::size_t bytes) {
  return driver_call([&] {
    auto& state = lasting<VirtualMemory>();
    const auto found = state.reservations.find(start);
    require(found != state.reservations.end() && found->second == bytes &&
            state.mappings.lower_bound(start) == state.mappings.lower_bound(start + bytes));
    munmap(start, bytes);
    state.reservations.erase(found);
  });
}

DRIVER_EXPORT Status cuMemCreate(Handle* handle, std::size_t bytes, const void* properties,
                                 unsigned long long flags) {
  return driver_call([&] {
    require_granular(bytes);
    require(handle != nullptr && properties != nullptr && flags == 0);
    require(bytes <= static_cast<std::size_t>(sim::machine().gpu().memory_bytes),
            Status::kMemoryAllocation);
    if (static_cast<std::int64_t>(bytes) > sim::machine().memory().available_bytes()) {
      throw std::bad_alloc();
    }
    const int file = memfd_create("cuMemCreate", MFD_CLOEXEC);
    const std::string poison(kGranularity, '\xFF');
    for (std::size_t done = 0; done < bytes; done += kGranularity) {
      if (write(file, poison.data(), kGranularity) == std::ssize(poison)) continue;
      close(file);
      throw std::bad_alloc();
    }
    *handle = new_handle();
    lasting<VirtualMemory>().physical[*handle] = {file, bytes};
  });
}

DRIVER_EXPORT Status cuMemRelease(Handle handle) {
  return driver_call([&] {
    const auto released = lasting<VirtualMemory>().physical.extract(handle);
    require(!released.empty());
    close(released.mapped().file);
  });
}

DRIVER_EXPORT Status cuMemMap(char* start, std::size_t bytes, std::size_t offset, Handle handle,
                              unsigned long long flags) {
  return driver_call([&] {
    auto& state = lasting<VirtualMemory>();
    require_granular(bytes);
    const auto physical = state.physical.find(handle);
    require(physical != state.physical.end() && bytes <= physical->second.bytes && offset == 0 &&
            flags == 0 && reinterpret_cast<std::uintptr_t>(start) % kGranularity == 0);
    const auto reserved = state.reservations.upper_bound(start);
    const auto after = state.mappings.lower_bound(start + bytes);
    if (reserved == state.reservations.begin() ||
        std::prev(reserved)->first + std::prev(reserved)->second < start + bytes ||
        (after != state.mappings.begin() &&
         std::prev(after)->first + std::prev(after)->second.bytes > start)) {
      throw Failure{Status::kInvalidValue, "the range must be reserved, and not yet mapped"};
    }
    if (mmap(start, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, physical->second.file,
             0) == MAP_FAILED) {
      throw std::bad_alloc();
    }
    state.mappings[start] = {bytes};
  });
}

DRIVER_EXPORT Status cuMemUnmap(char* start, std::size_t bytes) {
  return driver_call([&] {
    const auto [first, last] = mappings_of(start, bytes);
    sim::machine().synchronize();
    lasting<VirtualMemory>().mappings.erase(first, last);
    lend_accessible_ranges();
    map_nothing(start, bytes);
  });
}

// CUmemAccessDesc
struct Access {
  MemoryLocation location;
  int protection;
};

DRIVER_EXPORT Status cuMemSetAccess(char* start, std::size_t bytes, const Access* access,
                                    std::size_t count) {
  return driver_call([&] {
    require(count == 1);
    require_device(at(access).location.id);
    for (auto [next, last] = mappings_of(start, bytes); next != last; ++next) {
      next->second.is_accessible = access->protection != 0;
    }
    lend_accessible_ranges();
  });
}

}  // namespace warpsmith::cudart
