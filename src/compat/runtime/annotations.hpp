// What a program says of its memory through NVTX: its pools and their regions, their names, and
// what kernels may do with them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compat/runtime/types.hpp"
#include "sim/check/permissions.hpp"

namespace warpsmith::runtime {

// A bit for each sim::AccessKind, as in NVTX.
inline constexpr unsigned kEveryAccess = 7;

// A region, or else an allocation, is known by the address where it begins.
struct Annotations {
  using Address = std::uint64_t;

  struct Permissions {
    unsigned excluded = 0;  // Where the process's permissions are not inherited.
    std::map<Address, unsigned> assigned;
  };

  std::map<Address, Address> pools;  // To their ends, as are the regions.
  std::map<Address, Address> regions;
  std::map<Address, std::string> names;
  std::map<Handle, Permissions> permissions;  // Null names the process's.

  // Of all that begins within the range.
  void forget_regions(Address begin, Address end);
  void forget_allocation(Address begin, Address end);
  // With `bound` in force.
  std::vector<sim::Restriction> restrictions(Handle bound) const;
  // Of the region or allocation; null if it has none.
  const std::string* name_at(Address allocation, Address address) const;
};

Annotations& annotations();
// The permissions that this thread has bound, the latest last.
std::vector<Handle>& bound_permissions();

}  // namespace warpsmith::runtime
