// wgmma's matrix descriptors.
#pragma once

#include <algorithm>
#include <cstring>

#include "sim/ptx/exec/access.hpp"

namespace warpsmith::sim::ptx {

// Rows [first, first + count) of an operand in shared memory.
class SharedMatrix {
 public:
  SharedMatrix() = default;
  SharedMatrix(u64 descriptor, bool is_mn_major, u32 first, u32 count)
      : start_((descriptor & 0x3FFF) << 4),
        leading_((descriptor >> 16 & 0x3FFF) << 4),
        stride_((descriptor >> 32 & 0x3FFF) << 4),
        base_offset_(descriptor >> 49 & 7),
        span_(descriptor >> 62 == 0 ? kChunk : 256 >> (descriptor >> 62)),
        is_mn_major_(is_mn_major),
        first_(first),
        count_(count) {}

  // Checks its bounds, and tells the observer.
  void open(Warp& warp, const Instruction& in, Ticket ticket) {
    const u32 lowest = is_mn_major_ ? mn_major_address(first_ * 2, 0) : k_major_address(first_, 0);
    u32 highest = 0;
    if (is_mn_major_) {
      for (u32 row = first_; row < first_ + count_; row += 8)
        highest = std::max(highest, mn_major_address(row * 2, 15));
    } else {
      highest = k_major_address(first_ + count_ - 1, kChunk);
    }
    const Range range =
        require_range(warp, in, 0, Space::kShared, warp.block.rank << kRankShift | lowest,
                      highest + kChunk - lowest, kChunk, AccessKind::kRead);
    to_host_ = reinterpret_cast<u64>(range.host) - lowest;
    if (warp.observer == nullptr || !warp.observer->sees_matrices()) return;
    HostRange ranges[2 * kMostRows];
    std::size_t count = 0;
    for_each_chunk([&](u64 host) {
      // Without a swizzle, the two halves of k make two runs by turns.
      for (std::size_t i = count; i > 0 && i + 2 > count; --i) {
        HostRange& run = ranges[i - 1];
        if (host + kChunk != run.address && host != run.address + run.bytes) continue;
        run = {std::min(host, run.address), run.bytes + kChunk};
        return;
      }
      ranges[count++] = {host, kChunk};
    });
    warp.observer->on_bulk_access(
        {warp.actor(in), AccessKind::kRead, range.target, {ranges, count}, ticket});
  }

  // As [row][k] if it is K-major, else as [k][row].
  void gather(std::byte* to) const {
    for_each_chunk([&](u64 host) {
      std::memcpy(to, reinterpret_cast<const void*>(host), kChunk);
      to += kChunk;
    });
  }

 private:
  static constexpr u32 kChunk = 16;
  static constexpr u32 kMostRows = 256;

  u32 k_major_address(u32 row, u32 byte) const {
    return start_ + row / 8 * stride_ + row % 8 * span_ +
           (span_ == kChunk ? byte / kChunk * leading_ : byte);
  }

  u32 mn_major_address(u32 byte, u32 k) const {
    if (span_ == kChunk)
      return start_ + byte / kChunk * stride_ + k % 8 * kChunk + k / 8 * leading_;
    return start_ + (byte >> std::countr_zero(span_)) * leading_ + (byte & (span_ - 1)) +
           k % 8 * span_ + k / 8 * stride_;
  }

  template <class Visit>
  void for_each_chunk(const Visit& visit) const {
    const SharedMatrix m = *this;  // In registers, whatever `visit` writes.
    const auto at = [&](u32 address) {
      visit(m.to_host_ +
            (address ^ (((address >> 7) - m.base_offset_) & (m.span_ / kChunk - 1)) << 4));
    };
    if (m.is_mn_major_) {
      for (u32 k = 0; k < 16; ++k) {
        for (u32 row = m.first_; row < m.first_ + m.count_; row += 8)
          at(m.mn_major_address(row * 2, k));
      }
    } else {
      for (u32 row = m.first_; row < m.first_ + m.count_; ++row) {
        at(m.k_major_address(row, 0));
        at(m.k_major_address(row, kChunk));
      }
    }
  }

  u32 start_ = 0;
  u32 leading_ = 0;
  u32 stride_ = 0;
  u32 base_offset_ = 0;
  u32 span_ = 0;
  bool is_mn_major_ = false;
  u32 first_ = 0;
  u32 count_ = 0;
  u64 to_host_ = 0;
};

}  // namespace warpsmith::sim::ptx
