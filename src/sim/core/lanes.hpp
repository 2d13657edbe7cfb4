// Sets of a warp's threads. A warp has 32 on NVIDIA's GPUs; AMD's have 64, and call it a wave.
#pragma once

#include <bit>

#include "sim/core/integers.hpp"

namespace warpsmith::sim {

using Lanes = u64;  // A bit for each.
constexpr int kMaxLanes = 64;
constexpr Lanes kEveryLane = ~Lanes{0};

constexpr Lanes lane_bit(u32 lane) { return Lanes{1} << lane; }
constexpr Lanes first_lanes(u64 count) {
  return count >= kMaxLanes ? kEveryLane : lane_bit(count) - 1;
}

// for (const int lane : each_lane(mask))
template <class Mask>
struct LaneRange {
  Mask rest;
  LaneRange begin() const { return *this; }
  static LaneRange end() { return {0}; }
  int operator*() const { return std::countr_zero(rest); }
  void operator++() { rest &= rest - 1; }
  bool operator==(const LaneRange&) const = default;
};
template <class Mask>
LaneRange<Mask> each_lane(Mask lanes) {
  return {lanes};
}
template <class Mask>
int first_lane(Mask lanes) {
  return std::countr_zero(lanes);
}

}  // namespace warpsmith::sim
