#pragma once

#include "sim/core/observer.hpp"

namespace warpsmith::sim {

// Neighbouring lanes that touch neighbouring bytes can be checked as one range.
class LaneRuns {
 public:
  // Of these lanes of the access.
  LaneRuns(const Access& access, Lanes lanes);

  // How many lanes from `lane` on each begin where the one before ends. At least 1.
  int dense_from(int lane) const { return 1 + std::countr_one(follow_ >> lane >> 1); }
  // How many have its address. At least 1.
  int same_from(int lane) const { return 1 + std::countr_one(repeat_ >> lane >> 1); }
  // The lanes before the first one after `lane` that begins eight or more of either kind.
  Lanes before_next_run(int lane) const {
    const auto starts = [](Lanes bits) {
      bits &= bits >> 1;
      bits &= bits >> 2;
      return (bits & bits >> 3) >> 1;
    };
    return first_lanes(first_lane((starts(follow_) | starts(repeat_)) & ~first_lanes(lane + 1)));
  }

  // Calls visit(lane, count) for each dense run. Neighbours with one address count as one lane.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (Lanes rest = lanes_ & ~repeat_; rest != 0;) {
      const int lane = first_lane(rest);
      const int count = dense_from(lane);
      visit(lane, count);
      rest &= ~first_lanes(lane + count);
    }
  }

 private:
  Lanes lanes_;
  Lanes follow_ = 0;
  Lanes repeat_ = 0;
};

}  // namespace warpsmith::sim
