// The memory that the program allocated, with the lines that allocated and freed it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

#include "compat/runtime/types.hpp"
#include "sim/core/memory.hpp"

namespace warpsmith::runtime {

// A pool keeps only its settings and counts: reusing its memory would hide use after free.
struct Pool {
  Handle handle{};
  std::map<int, std::uint64_t> settings;
  std::uint64_t used_bytes = 0;
  std::uint64_t peak_bytes = 0;
};

struct AllocationTraits {
  unsigned host_flags = 0;
  Handle pool{};
  // A graph's allocation has the same address in every launch, so freeing it leaves it in place.
  bool belongs_to_graph = false;
};

// Null for no bytes.
void* allocate(std::size_t bytes, sim::MemoryKind kind, AllocationTraits traits = {});
// Reports a pointer that the call may not free. Null is allowed.
void release(void* pointer, bool is_host_call);
void register_host_memory(void* pointer, std::size_t bytes, unsigned flags);
void unregister_host_memory(void* pointer);
void release_everything();

AllocationTraits traits_of(const sim::Buffer& buffer);
// The stack that freed the allocation at `address`; empty if it is live or long forgotten.
std::string where_freed(std::uint64_t address);
void report_leaks();

}  // namespace warpsmith::runtime
