// The tool's side of NVTX's memory extension. NVTX finds it through NVTX_INJECTION64_PATH. The
// handle of a pool or a region is its address, so both kinds of reference are alike.
#include <algorithm>
#include <cstdint>

#include "compat/runtime/annotations.hpp"
#include "compat/runtime/call.hpp"
#include "compat/runtime/findings.hpp"

namespace warpsmith::runtime {
namespace {

using Address = Annotations::Address;
using Domain = const void*;

constexpr std::uint16_t kMemoryModule = 1;
constexpr std::uint16_t kCompatibleLayouts = 0x0102;
constexpr std::uint32_t kVirtualAddresses = 1;  // The other types are parts of arrays.
constexpr std::uint32_t kAsciiText = 1;

struct Module {
  struct Segment {
    std::size_t number;
    std::size_t slot_count;
    std::intptr_t* slots;
  };
  std::uint16_t version, bytes, number, layouts;
  std::size_t segment_count;
  Segment* segments;
};

template <class Element>
struct Elements {
  std::size_t count;
  std::size_t stride;
  const std::byte* first;

  const Element& operator[](std::size_t i) const {
    return *reinterpret_cast<const Element*>(first + i * stride);
  }
};

struct Header {
  std::uint16_t layouts, bytes;
  std::uint32_t type;
};

struct Range {
  std::size_t bytes;
  Address begin;
};

struct PoolDescription {
  Header header;
  std::uint32_t usage, type;
  std::size_t range_bytes;
  const Range* range;
};

struct NewRegions {
  Header header;
  Address pool;
  Elements<Range> ranges;
  Address* handles;
};

template <class Element>
struct Batch {
  Header header;
  Elements<Element> elements;
};

struct Name {
  std::uint32_t reference_type, text_type;
  Address region;
  const char* text;
};

struct Assignments {
  struct One {
    std::uint32_t flags, reference_type;
    Address region;
  };
  Header header;
  Handle permissions;
  Elements<One> elements;
};

Address register_pool(Domain, const PoolDescription* pool) {
  constexpr std::uint32_t kSuballocator = 1;  // Otherwise it only describes a layout.
  if (pool->type != kVirtualAddresses || pool->usage != kSuballocator) return ~Address{0};
  const Range range = *pool->range;
  with_lock([&] { annotations().pools[range.begin] = range.begin + range.bytes; });
  return range.begin;
}

template <bool kIsKept>
void empty_pool(Domain, Address pool) {
  with_lock([&] {
    const auto found = annotations().pools.find(pool);
    if (found == annotations().pools.end()) return;
    annotations().forget_regions(pool, found->second);
    if (!kIsKept) annotations().pools.erase(found);
  });
}

void set_regions(const Header& header, const Elements<Range>& ranges) {
  with_lock([&] {
    for (std::size_t i = 0; header.type == kVirtualAddresses && i < ranges.count; ++i) {
      annotations().regions[ranges[i].begin] = ranges[i].begin + ranges[i].bytes;
    }
  });
}

void register_regions(Domain, const NewRegions* batch) {
  set_regions(batch->header, batch->ranges);
  for (std::size_t i = 0; batch->handles != nullptr && i < batch->ranges.count; ++i) {
    batch->handles[i] = batch->header.type == kVirtualAddresses ? batch->ranges[i].begin : 0;
  }
}

void resize_regions(Domain, const Batch<Range>* batch) {
  set_regions(batch->header, batch->elements);
}

void unregister_regions(Domain, const Batch<Address>* batch) {
  with_lock([&] {
    for (std::size_t i = 0; i < batch->elements.count; ++i) {
      annotations().forget_regions(batch->elements[i], batch->elements[i] + 1);
    }
  });
}

void name_regions(Domain, const Batch<Name>* batch) {
  with_lock([&] {
    for (std::size_t i = 0; i < batch->elements.count; ++i) {
      const Name& name = batch->elements[i];
      if (name.text_type == kAsciiText && name.text != nullptr)
        annotations().names[name.region] = name.text;
    }
  });
}

void assign_permissions(Domain, const Assignments* batch) {
  constexpr std::uint32_t kReset = 8;
  with_lock([&] {
    auto& assigned = annotations().permissions[batch->permissions].assigned;
    for (std::size_t i = 0; i < batch->elements.count; ++i) {
      const Assignments::One& one = batch->elements[i];
      assigned[one.region] = one.flags & kEveryAccess;
      if ((one.flags & kReset) != 0) assigned.erase(one.region);
    }
  });
}

Handle create_permissions(Domain, unsigned excluded) {
  Handle handle{};
  with_lock([&] { annotations().permissions[handle = new_handle()].excluded = excluded; });
  return handle;
}

void destroy_permissions(Domain, Handle permissions) {
  with_lock([&] { annotations().permissions.erase(permissions); });
}

void reset_permissions(Domain, Handle permissions) {
  with_lock([&] { annotations().permissions[permissions].assigned.clear(); });
}

constexpr std::uint32_t kThreadScope = 1;

void bind_permissions(Domain, Handle permissions, std::uint32_t scope, std::uint32_t flags) {
  if (scope == kThreadScope) bound_permissions().push_back(permissions);
  if (scope == kThreadScope && flags == 0) return;
  with_lock(
      [] { warn("nvtxMemPermissionsBind: a stream's scope and strict flags are not checked"); });
}

void unbind_permissions(Domain, std::uint32_t scope) {
  if (scope == kThreadScope && !bound_permissions().empty()) bound_permissions().pop_back();
}

// There is one device, so its permissions are the process's.
Handle process_permissions(Domain) { return Handle::kNull; }

template <class... Functions>
void fill_slots(const Module::Segment& segment, Functions*... functions) {
  const std::intptr_t addresses[] = {reinterpret_cast<std::intptr_t>(functions)...};
  std::copy_n(addresses, std::min(segment.slot_count, std::size(addresses)), segment.slots);
}

}  // namespace

// Returns whether it has filled in the functions, in the order of NVTX's numbers for them.
extern "C" int InitializeInjectionNvtxExtension(const void* info) {
  const auto& module = *static_cast<const Module*>(info);
  if (module.number != kMemoryModule || module.segment_count == 0) return 0;
  if (module.layouts != kCompatibleLayouts) {
    with_lock([] { warn("this version of NVTX's memory annotations is not checked"); });
    return 0;
  }
  fill_slots(module.segments[0], register_pool, empty_pool<false>, empty_pool<true>,
             register_regions, resize_regions, unregister_regions, name_regions, assign_permissions,
             create_permissions, destroy_permissions, reset_permissions, bind_permissions,
             unbind_permissions, process_permissions, process_permissions);
  return 1;
}

}  // namespace warpsmith::runtime
