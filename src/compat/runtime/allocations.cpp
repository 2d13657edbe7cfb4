#include "compat/runtime/allocations.hpp"

#include <algorithm>
#include <deque>

#include "compat/runtime/annotations.hpp"
#include "compat/runtime/call.hpp"
#include "compat/runtime/call_stack.hpp"
#include "compat/runtime/findings.hpp"
#include "core/error.hpp"
#include "sim/core/host_guard.hpp"
#include "sim/machine.hpp"

namespace warpsmith::runtime {
namespace {

using sim::MemoryKind;

constexpr std::size_t kRememberedFrees = 4096;

struct Allocations {
  std::map<std::uint64_t, AllocationTraits> live;
  std::deque<std::pair<std::uint64_t, std::string>> freed;
};

sim::Memory& memory() { return sim::machine().memory(); }

std::uint64_t address_of(const void* pointer) { return reinterpret_cast<std::uint64_t>(pointer); }

// What is wrong with giving `buffer` to this kind of call; empty if nothing is.
std::string wrong_call(const sim::Buffer& buffer, bool is_host_call) {
  switch (buffer.kind) {
    case MemoryKind::kDevice:
    case MemoryKind::kManaged: return is_host_call ? "it needs " + api_name("Free") : "";
    case MemoryKind::kPinned:
      return is_host_call
                 ? ""
                 : "it needs " + api_name(sim::machine().gpu().is_amd() ? "HostFree" : "FreeHost");
    case MemoryKind::kHost: return "it needs " + api_name("HostUnregister");
    default: return "it is a variable";
  }
}

[[noreturn]] void fail_to_free(sim::Report bad_free) {
  report({std::move(bad_free)});
  throw Failure{Status::kInvalidValue};
}

void forget(const sim::Buffer& buffer) {
  auto& allocations = lasting<Allocations>();
  if (const auto pool = all<Pool>().find(traits_of(buffer).pool)) pool->used_bytes -= buffer.bytes;
  allocations.live.erase(buffer.address);
  annotations().forget_allocation(buffer.address, buffer.address + buffer.bytes);
  allocations.freed.emplace_front(buffer.address, current_stack());
  if (allocations.freed.size() > kRememberedFrees) allocations.freed.pop_back();
}

}  // namespace

void* allocate(std::size_t bytes, MemoryKind kind, AllocationTraits traits) {
  if (bytes == 0) return nullptr;
  const std::int64_t room = sim::machine().gpu().memory_bytes - memory().allocated_bytes();
  if (room <= 0 || bytes > static_cast<std::uint64_t>(room)) {
    throw Failure{Status::kMemoryAllocation,
                  fmt::format("it asks for {} bytes, and the device has {} free", bytes, room)};
  }
  void* pointer = nullptr;
  try {
    pointer = memory().allocate(static_cast<std::int64_t>(bytes), kind,
                                fmt::format("a {} buffer", current_call()), current_stack());
  } catch (const Error& error) {
    give_up(fmt::format("{}: {}", current_call(), error.what()));
    throw Failure{Status::kMemoryAllocation};
  }
  if (kind == MemoryKind::kDevice) {
    sim::Memory::poison(pointer, static_cast<std::int64_t>(bytes));
    sim::host_guard().guard(memory().find(pointer));
  }
  lasting<Allocations>().live[address_of(pointer)] = traits;
  if (const auto pool = all<Pool>().find(traits.pool)) {
    pool->used_bytes += bytes;
    pool->peak_bytes = std::max(pool->peak_bytes, pool->used_bytes);
  }
  return pointer;
}

void release(void* pointer, bool is_host_call) {
  if (pointer == nullptr) return;
  const sim::BufferPtr buffer = memory().find(pointer);
  if (buffer && buffer->address == address_of(pointer)) {
    if (const std::string wrong = wrong_call(*buffer, is_host_call); !wrong.empty()) {
      fail_to_free(
          {.defect = sim::Defect::kBadFree,
           .message = fmt::format("{} cannot free {}; {}", current_call(), buffer->label, wrong),
           .buffer = buffer->note(buffer->address)});
    }
    if (traits_of(*buffer).belongs_to_graph) return;
  }
  if (auto bad_free = memory().release(pointer)) fail_to_free(std::move(*bad_free));
  forget(*buffer);
}

void register_host_memory(void* pointer, std::size_t bytes, unsigned flags) {
  require(pointer != nullptr && static_cast<std::int64_t>(bytes) > 0 &&
          !memory().is_device_address(pointer));
  require(memory().lend(pointer, static_cast<std::int64_t>(bytes),
                        fmt::format("a {} range", api_name("HostRegister")), current_stack()),
          Status::kHostMemoryAlreadyRegistered);
  lasting<Allocations>().live[address_of(pointer)] = {.host_flags = flags};
}

void unregister_host_memory(void* pointer) {
  require(memory().take_back(pointer), Status::kHostMemoryNotRegistered);
  lasting<Allocations>().live.erase(address_of(pointer));
}

void release_everything() {
  auto& live = lasting<Allocations>().live;
  while (!live.empty()) {
    void* pointer = reinterpret_cast<void*>(live.begin()->first);
    const sim::BufferPtr buffer = memory().find(pointer);
    if (buffer && !memory().take_back(pointer) && !memory().release(pointer)) forget(*buffer);
    live.erase(address_of(pointer));
  }
}

AllocationTraits traits_of(const sim::Buffer& buffer) {
  const auto& live = lasting<Allocations>().live;
  const auto found = live.find(buffer.address);
  return found == live.end() ? AllocationTraits{} : found->second;
}

std::string where_freed(std::uint64_t address) {
  const auto& allocations = lasting<Allocations>();
  if (allocations.live.contains(address)) return {};
  for (const auto& [start, stack] : allocations.freed) {
    if (start == address) return stack;
  }
  return {};
}

void report_leaks() {
  const auto& live = lasting<Allocations>().live;
  std::vector<sim::Report> leaks;
  for (sim::Report& leak : sim::machine().leaks()) {
    const auto found = leak.buffer ? live.find(leak.buffer->address) : live.end();
    if (found != live.end() && !found->second.belongs_to_graph &&
        !is_in_framework(leak.buffer->origin)) {
      sim::merge_report(leaks, std::move(leak));
    }
  }
  report(std::move(leaks));
}

}  // namespace warpsmith::runtime

// What <warpsmith/extents.hpp> looks for.
extern "C" void warpsmith_declare_extent(const void* data, std::size_t bytes, const char* label) {
  warpsmith::sim::machine().memory().declare(
      {data, static_cast<std::int64_t>(bytes), label != nullptr ? label : "a declared extent"});
}

extern "C" void warpsmith_forget_extent(const void* data) {
  warpsmith::sim::machine().memory().undeclare(data);
}
