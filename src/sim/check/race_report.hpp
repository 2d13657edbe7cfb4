#pragma once

#include "sim/check/precedence.hpp"

namespace warpsmith::sim {

struct Race {
  const AccessRecord& earlier;
  int earlier_lane;
  const AccessRecord& later;
  const Warp& warp;  // The later one's.
  int lane;
  Lack lack;
  u64 host;
  bool is_shared;
};

// Unless the check for its kind is off.
void report_race(const Race& race, s64 count = 1);

// `warp` is the last of a block whose shared memory another block's access may yet reach.
void report_exit_under(const AccessRecord& access, int lane, const Warp& warp);

}  // namespace warpsmith::sim
