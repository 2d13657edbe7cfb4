#pragma once

#include <string_view>

#include "sim/core/integers.hpp"
#include "sim/timing/hardware.hpp"

namespace warpsmith::sim::timing {

struct BlockNeeds {
  int warps = 1;
  int registers = 0;  // Of a thread.
  s64 shared_bytes = 0;
  u32 local_bytes = 0;  // Of a thread.
};

struct Occupancy {
  int blocks = 1;  // On one SM. A block that fits none has one to itself.
  std::string_view limit;
  s64 l1_bytes = 0;
};

Occupancy find_occupancy(const Hardware& hardware, const BlockNeeds& needs);

}  // namespace warpsmith::sim::timing
