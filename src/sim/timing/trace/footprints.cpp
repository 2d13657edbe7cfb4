#include "sim/timing/trace/footprints.hpp"

#include <algorithm>

#include "sim/core/lanes.hpp"
#include "sim/core/simd.hpp"

namespace warpsmith::sim::timing {
namespace {

constexpr u32 kBankBytes = 4;
constexpr u64 kAllocationAlignment = 512;

Touch touch_at(u64 address) {
  return static_cast<u32>(address / kLineBytes) << kLineSectors |
         1U << (address / kSectorBytes % kLineSectors);
}

// Whether every lane is at the same address as the one whose number differs in `bit`.
bool are_paired(const LaneAddresses& access, int bit) {
  for (const int lane : each_lane(access.lanes)) {
    if ((access.lanes >> (lane ^ bit) & 1) != 0 && access.host[lane] != access.host[lane ^ bit]) {
      return false;
    }
  }
  return true;
}

// Returns whether the offsets are as they were.
bool update_offsets(const u64* host, u32 lanes, u32* __restrict offsets) {
  const auto origin = static_cast<u32>(host[first_lane(lanes)]);
  u32 changes = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    const u32 own = static_cast<u32>(host[lane]) - origin;
    const u32 offset = (lanes & kLaneBit<u32>[lane]) != 0 ? own : 0;
    changes |= offset ^ offsets[lane];
    offsets[lane] = offset;
  }
  return changes == 0;
}

bool is_contiguous(const u64* host, u64 bytes) {
  u64 strays = 0;
  for (u64 lane = 0; lane < kLanes; ++lane) strays |= (host[lane] - lane * bytes) ^ host[0];
  return strays == 0;
}

const auto kUpdateOffsets = vectorized<update_offsets>();
const auto kIsContiguous = vectorized<is_contiguous>();

}  // namespace

u64 AddressMap::shift_of(const Buffer& allocation) {
  const auto [place, is_new] = allocation.serial != 0 ? allocated_.try_emplace(allocation.serial)
                                                      : lent_.try_emplace(allocation.address);
  if (is_new) {
    const u64 bytes = align_up(allocation.bytes, kAllocationAlignment);
    if (next_ + bytes > u64{kFirstLocalLine} * kLineBytes) next_ = 0;
    place->second = next_;
    next_ += bytes;
  }
  return place->second - allocation.address;
}

BankPasses Banks::count(const LaneAddresses& access, bool takes_turns, u32 hint) {
  Memory& memory = memories_[hint % memories_.size()];
  const u32 shape = (access.bytes * 2 + takes_turns) * kBankBytes +
                    access.host[first_lane(access.lanes)] % kBankBytes;
  if (!kUpdateOffsets(access.host, access.lanes, memory.offsets.data()) ||
      memory.lanes != access.lanes || memory.shape != shape) {
    memory.lanes = access.lanes;
    memory.shape = shape;
    memory.passes = count_anew(access, takes_turns);
  }
  return memory.passes;
}

// Wide accesses go by halves or quarters of the warp, or by twice that if lanes pair up.
BankPasses Banks::count_anew(const LaneAddresses& access, bool takes_turns) const {
  const u32 unit = std::max(access.bytes, kBankBytes);
  const int unit_bits = std::countr_zero(unit);
  const u32 places = std::max(1U, count_ * kBankBytes / unit);
  u32 group = std::max(1U, kLanes * kBankBytes / unit);
  if (group < kLanes && !takes_turns && (are_paired(access, 1) || are_paired(access, 2)))
    group *= 2;
  BankPasses total;
  for (u32 first = 0; first < kLanes; first += group) {
    const u32 lanes = access.lanes & kAllLanes >> (kLanes - group) << first;
    if (lanes == 0) continue;
    // For each place, the lanes that have brought a new unit to it.
    std::array<u32, 2 * kLanes> claimed{};
    int most = 0;
    for (const int lane : each_lane(lanes)) {
      const auto own = static_cast<u32>(access.host[lane] >> unit_bits);
      u32& others = claimed[(std::has_single_bit(places) ? own & (places - 1) : own % places) %
                            claimed.size()];
      int rivals = 1;
      bool is_repeat = false;
      for (const int other : each_lane(others)) {
        is_repeat |= static_cast<u32>(access.host[other] >> unit_bits) == own;
        ++rivals;
      }
      if (is_repeat && !takes_turns) continue;
      others |= 1U << lane;
      most = std::max(most, rivals);
    }
    total.passes += most;
    ++total.least;
  }
  return total;
}

BankPasses Banks::add_piece(const LaneAddresses& access) {
  for (const int lane : each_lane(access.lanes)) {
    for (u32 byte = 0; byte < access.bytes; byte += kBankBytes) {
      words_.push_back((access.host[lane] + byte) / kBankBytes);
    }
  }
  std::ranges::sort(words_);
  words_.erase(std::unique(words_.begin(), words_.end()), words_.end());
  std::array<u32, 2 * kLanes> loads{};
  for (const u64 word : words_) ++loads[static_cast<u32>(word - words_[0]) % count_ % loads.size()];
  return {std::ranges::max(loads), static_cast<u32>((words_.size() + count_ - 1) / count_)};
}

void add_touch(std::vector<u32>& touches, std::size_t first, u64 address) {
  const Touch touch = touch_at(address);
  for (std::size_t i = touches.size(); i-- > first;) {
    if (line_of(touches[i] ^ touch) != 0) continue;
    touches[i] |= touch;
    return;
  }
  touches.push_back(touch);
}

void add_lanes(std::vector<u32>& touches, std::size_t first, const LaneAddresses& access,
               u64 shift) {
  if (access.lanes == kAllLanes && touches.size() == first &&
      kIsContiguous(access.host, access.bytes)) {
    return add_range(touches, first, access.host[0] + shift, kLanes * access.bytes);
  }
  u64 last_sector = ~u64{0};
  for (const int lane : each_lane(access.lanes)) {
    const u64 address = access.host[lane] + shift;
    if (address / kSectorBytes != last_sector) add_touch(touches, first, address);
    last_sector = address / kSectorBytes;
  }
}

void add_atomic_lanes(std::vector<u32>& touches, const LaneAddresses& access, u64 shift,
                      bool aggregates) {
  std::array<u64, kLanes> addresses;
  auto* end = addresses.begin();
  for (const int lane : each_lane(access.lanes)) *end++ = access.host[lane] + shift;
  std::sort(addresses.begin(), end);
  if (aggregates) end = std::unique(addresses.begin(), end);
  u32 repeats = 0;
  u32 sector_turns = 0;
  for (const u64* at = addresses.begin(); at != end; ++at) {
    const u64 change = at == addresses.begin() ? kLineBytes : at[0] ^ at[-1];
    if (change >= kLineBytes) touches.insert(touches.end(), {0, 0});
    if (change >= kSectorBytes) sector_turns = 0;
    repeats = change == 0 ? repeats + 1 : 1;
    touches.end()[-2] |= touch_at(*at);
    if (repeats > sector_turns) ++touches.back();
    sector_turns = std::max(sector_turns, repeats);
  }
}

void add_range(std::vector<u32>& touches, std::size_t first, u64 address, u64 bytes) {
  for (const u64 end = address + bytes; address < end;) {
    const u64 stop = std::min(end, (address | (kLineBytes - 1)) + 1);
    const Touch lowest = touch_at(address);
    const Touch touch = lowest | (2 * sectors_of(touch_at(stop - 1)) - sectors_of(lowest));
    if (touches.size() > first && line_of(touches.back() ^ touch) == 0) {
      touches.back() |= touch;
    } else {
      touches.push_back(touch);
    }
    address = stop;
  }
}

u32 count_distinct(const LaneAddresses& access) {
  u32 count = 0;
  for (u32 rest = access.lanes; rest != 0; ++count) {
    const u64 address = access.host[first_lane(rest)];
    for (const int lane : each_lane(rest)) rest &= ~(u32{access.host[lane] == address} << lane);
  }
  return count;
}

}  // namespace warpsmith::sim::timing
