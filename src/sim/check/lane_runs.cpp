#include "sim/check/lane_runs.hpp"

#include <utility>

#include "sim/core/lane_masks.hpp"

namespace warpsmith::sim {
namespace {

// Of 32 lanes: those whose address is `bytes` past the lane before's, and those where it is the
// same. The first lane's bit means nothing.
template <HostIsa>
std::pair<u32, u32> compare_neighbours(const u64* host, u64 bytes) {
  u64 follow = 0;
  u64 repeat = 0;
  for (int lane = 1; lane < 32; ++lane) {
    const u64 step = host[lane] - host[lane - 1];
    follow |= kLaneBit<u64>[lane] & -u64{step == bytes};
    repeat |= kLaneBit<u64>[lane] & -u64{step == 0};
  }
  return {follow, repeat};
}

#if defined(__x86_64__)
template <>
[[WARPSMITH_AVX512]] std::pair<u32, u32> compare_neighbours<HostIsa::kAvx512>(const u64* host,
                                                                              u64 bytes) {
  u32 follow = 0;
  u32 repeat = 0;
  __m512i before = _mm512_setzero_si512();
  for (int lane = 0; lane < 32; lane += 8) {
    const __m512i own = _mm512_loadu_si512(host + lane);
    const __m512i steps = _mm512_sub_epi64(own, _mm512_alignr_epi64(own, before, 7));
    follow |= u32{_mm512_cmpeq_epi64_mask(steps, _mm512_set1_epi64(static_cast<s64>(bytes)))}
              << lane;
    repeat |= u32{_mm512_testn_epi64_mask(steps, steps)} << lane;
    before = own;
  }
  return {follow, repeat};
}
#endif

const auto kCompareNeighbours = for_host([]<HostIsa kIsa>() { return &compare_neighbours<kIsa>; });

}  // namespace

LaneRuns::LaneRuns(const Access& access, Lanes lanes) : lanes_(lanes) {
  const Lanes have_neighbours = lanes & lanes << 1 & ~lane_bit(32);
  for (int first = 0; first < kMaxLanes; first += 32) {
    if (static_cast<u32>(have_neighbours >> first) == 0) continue;
    const auto [follow, repeat] = kCompareNeighbours(access.host + first, access.bytes);
    follow_ |= Lanes{follow} << first & have_neighbours;
    repeat_ |= Lanes{repeat} << first & have_neighbours;
  }
}

}  // namespace warpsmith::sim
