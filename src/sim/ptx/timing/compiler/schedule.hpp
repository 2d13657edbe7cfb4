// List scheduling: loads go as early as their operands, and the registers to spare, allow.
#pragma once

#include <vector>

#include "sim/ptx/timing/compiler/dependences.hpp"

namespace warpsmith::sim::ptx::timing {

struct Schedule {
  std::vector<u32> order;  // Steps.
  int peak_words = 0;      // The most that are live at once.
};

// Goes past `most_words` only where the PTX's own order would.
Schedule schedule(const Dependences& stretch, int most_words);
// In the PTX's own order.
int count_peak_words(const Dependences& stretch);

}  // namespace warpsmith::sim::ptx::timing
