#include "sim/amdgpu/counts/prices.hpp"

#include <gtest/gtest.h>

namespace warpsmith::sim::amdgpu {
namespace {

// The cycles, and those of them that are conflicts.
template <class Address>
std::pair<u64, u64> cycles_of(u32 bytes, bool is_read, Address address, Lanes lanes = kEveryLane) {
  std::array<u64, kLanes> addresses{};
  for (int lane = 0; lane < kLanes; ++lane) addresses[lane] = address(lane);
  const WorkCounts counts = price_of_lds_access(addresses.data(), lanes, bytes, is_read);
  return {counts.lds_cycles, counts.lds_conflict_cycles};
}

using Cycles = std::pair<u64, u64>;

TEST(LdsBanks, NeighboursAndBroadcastsDoNotConflict) {
  for (const u32 bytes : {4, 8, 16}) {
    for (const bool is_read : {false, true}) {
      EXPECT_EQ(cycles_of(bytes, is_read, [&](int lane) { return lane * bytes; }),
                Cycles(bytes / 2, 0));
    }
  }
  EXPECT_EQ(cycles_of(4, true, [](int) { return 64; }), Cycles(2, 0));
  EXPECT_EQ(cycles_of(2, true, [](int lane) { return 2 * lane; }), Cycles(2, 0));
}

TEST(LdsBanks, AColumnConflictsUnlessItIsPadded) {
  EXPECT_EQ(cycles_of(4, true, [](int lane) { return 128 * lane; }), Cycles(64, 62));
  EXPECT_EQ(cycles_of(4, true, [](int lane) { return 128 * lane; }, 0xF), Cycles(4, 3));
  EXPECT_EQ(cycles_of(4, true, [](int lane) { return 132 * lane; }), Cycles(2, 0));
  EXPECT_EQ(cycles_of(16, false, [](int lane) { return 32 * lane; }), Cycles(16, 8));
}

TEST(LdsBanks, WideReadsPairOtherLanesThanWideWrites) {
  const auto turned = [](int lane) { return 16 * (lane ^ lane / 16 % 2 * 4); };
  EXPECT_EQ(cycles_of(16, false, turned), Cycles(8, 0));
  EXPECT_EQ(cycles_of(16, true, turned), Cycles(16, 8));
}

}  // namespace
}  // namespace warpsmith::sim::amdgpu
