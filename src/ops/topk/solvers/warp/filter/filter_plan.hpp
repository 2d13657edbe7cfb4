// The sizes and the sample of one launch of filter.cu, and its time.
#pragma once

#include <cstdint>

#include "ops/topk/problem.hpp"
#include "ops/topk/solvers/warp/filter/params.h"

namespace warpsmith::topk {

// What each team of a launch does: the k best of `length` cells.
struct Scan {
  std::int64_t teams = 1;
  std::int64_t length = 1;
  std::int64_t k = 1;
  int cell_bytes = 4;
  int item_bytes = 8;
  std::int64_t unevenness = 0;  // By how much a team's length may exceed `length`.
  double waste = 1;             // See stride_waste().
};

struct Team {
  int threads = 0;  // In each block.
  int blocks = 1;
};

struct FilterPlan {
  Scan scan;
  Team team;
  int warp_size = 0;
  int loads = 1;  // The vectors that a thread loads at a time.
  int held = 0;   // Such batches that hold a thread's whole part; 0 if it is too long.
  std::int64_t prefetched = 0;
  SamplePlan sampling{};
  double candidates = 0;  // How many items the team expects to sort.
  std::int64_t capacity = 0;
  std::int64_t shared_bytes = 0;
};

// Positions within a scan are 32-bit, with room to step past its end.
inline constexpr std::int64_t kMaxScanLength = std::int64_t{1} << 30;

Scan scan_of_rows(const TopkProblem& problem);
// The largest k whose lists fit in shared memory.
std::int64_t most_k(int item_bytes, Team team, const DeviceInfo& device);
// For a k up to that.
FilterPlan plan_filter(const Scan& scan, Team team, const DeviceInfo& device);
// Plans for the rows whose `varied`, their length or their k, is a fraction of the scan's. It gives
// `whole` the room that they need.
SamplePlans plan_fractions(FilterPlan& whole, std::int64_t Scan::* varied,
                           const DeviceInfo& device);
// `memory_us` is what the launch's bytes would take at the device's full rate.
double filter_us(const FilterPlan& plan, double memory_us, const DeviceInfo& device);

}  // namespace warpsmith::topk
