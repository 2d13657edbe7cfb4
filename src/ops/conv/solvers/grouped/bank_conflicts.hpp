// How many turns of shared memory a warp's access takes, for any spacing of the patch it reads.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <numeric>

#include "ops/conv/solvers/grouped/geometry.hpp"

namespace warpsmith::conv::grouped {

// Shared memory serves 128 bytes a clock, from different banks unless the words are the same.
// A block's first few warps stand for all of them.
class BankConflicts {
 public:
  using Position = std::array<int, kBoxAxes>;

  template <class PositionOf>
  BankConflicts(Int access_bytes, Int threads, const PositionOf& position_of)
      : unit_bits_(std::countr_zero(std::max<u64>(4, access_bytes))),
        together_(128 >> unit_bits_),
        lanes_(std::min<Int>(threads, kMostLanes)) {
    for (int lane = 0; lane < lanes_; ++lane) positions_[lane] = position_of(lane);
  }

  double fewest_wavefronts() const { return 32.0 / together_; }

  // The mean for a warp. The count stops once it is sure to reach `enough`.
  double wavefronts(const PerAxis& pitch,
                    double enough = std::numeric_limits<double>::infinity()) const {
    int total = lanes_ / together_;
    for (int first = 0; first < lanes_ && 32.0 * total < enough * lanes_; first += together_) {
      total += deepest_bank(first, pitch) - 1;
    }
    return 32.0 * total / lanes_;
  }

 private:
  static constexpr int kMostLanes = 96;

  // Of the lanes from `first` that are served together.
  int deepest_bank(int first, const PerAxis& pitch) const {
    std::array<std::array<u32, 32>, 32> words;  // The distinct ones in each bank.
    std::array<std::uint8_t, 32> depths{};
    int deepest = 1;
    for (int lane = first; lane < first + together_; ++lane) {
      const Position& at = positions_[lane];
      const u32 word =
          std::inner_product(at.begin(), at.end(), pitch.begin(), Int{0}) >> unit_bits_;
      const u32 bank = word & (together_ - 1);
      int depth = 0;
      while (depth < depths[bank] && words[bank][depth] != word) ++depth;
      if (depth < depths[bank]) continue;
      words[bank][depths[bank]++] = word;
      deepest = std::max(deepest, depth + 1);
    }
    return deepest;
  }

  int unit_bits_;
  int together_;
  int lanes_;
  std::array<Position, kMostLanes> positions_;
};

}  // namespace warpsmith::conv::grouped
