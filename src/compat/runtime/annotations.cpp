#include "compat/runtime/annotations.hpp"

#include <set>
#include <utility>

#include "compat/runtime/call.hpp"
#include "sim/machine.hpp"

namespace warpsmith::runtime {
namespace {

using Address = Annotations::Address;

template <class Map>
void erase_within(Map& map, Address begin, Address end) {
  map.erase(map.lower_bound(begin), map.lower_bound(end));
}

std::optional<Address> start_of(const std::map<Address, Address>& ranges, Address address) {
  const auto after = ranges.upper_bound(address);
  if (after == ranges.begin() || std::prev(after)->second <= address) return std::nullopt;
  return std::prev(after)->first;
}

std::string text_of_permitted(unsigned permitted) {
  constexpr const char* kTexts[] = {"nothing",
                                    "only reads",
                                    "only writes",
                                    "only reads and writes",
                                    "only atomics",
                                    "only reads and atomics",
                                    "only writes and atomics"};
  return std::string("where the program has permitted ") + kTexts[permitted];
}

}  // namespace

void Annotations::forget_regions(Address begin, Address end) {
  erase_within(regions, begin, end);
  erase_within(names, begin, end);
  for (auto& [handle, set] : permissions) erase_within(set.assigned, begin, end);
}

void Annotations::forget_allocation(Address begin, Address end) {
  forget_regions(begin, end);
  erase_within(pools, begin, end);
}

std::vector<sim::Restriction> Annotations::restrictions(Handle bound) const {
  if (pools.empty() && permissions.empty()) return {};
  std::map<Address, Address> allocations;
  for (const sim::BufferPtr& buffer : sim::machine().memory().live_buffers()) {
    if (buffer->kind > sim::MemoryKind::kHost) continue;
    allocations[buffer->address] = buffer->address + buffer->bytes;
  }
  std::set<Address> edges;
  for (const auto* ranges : {&pools, &regions, &std::as_const(allocations)}) {
    for (const auto& [begin, end] : *ranges) edges.insert({begin, end});
  }
  const auto permitted_at = [&](Address start) {
    unsigned inherited = kEveryAccess;
    for (const Handle handle : {bound, Handle::kNull}) {
      const auto set = permissions.find(handle);
      if (set == permissions.end()) continue;
      const auto own = set->second.assigned.find(start);
      if (own != set->second.assigned.end()) return own->second & inherited;
      inherited &= ~set->second.excluded;
    }
    return inherited;
  };
  std::vector<sim::Restriction> found;
  Address begin = 0;
  for (const Address end : edges) {
    const auto region = start_of(regions, begin);
    if (!region && start_of(pools, begin)) {
      found.push_back({begin, end, 0, "in a pool, but in none of its live regions"});
    } else if (const auto start = region ? region : start_of(allocations, begin)) {
      const unsigned permitted = permitted_at(*start);
      if (permitted != kEveryAccess)
        found.push_back({begin, end, permitted, text_of_permitted(permitted)});
    }
    begin = end;
  }
  return found;
}

const std::string* Annotations::name_at(Address allocation, Address address) const {
  const auto found = names.find(start_of(regions, address).value_or(allocation));
  return found != names.end() ? &found->second : nullptr;
}

Annotations& annotations() { return lasting<Annotations>(); }

std::vector<Handle>& bound_permissions() {
  thread_local std::vector<Handle> bound;
  return bound;
}

}  // namespace warpsmith::runtime
