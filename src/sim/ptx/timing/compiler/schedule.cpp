#include "sim/ptx/timing/compiler/schedule.hpp"

#include <algorithm>
#include <array>
#include <tuple>

namespace warpsmith::sim::ptx::timing {
namespace {

// How far ahead of the PTX's order a step may be taken.
constexpr u32 kWindow = 384;

class Pressure {
 public:
  explicit Pressure(const Dependences& stretch)
      : values_(stretch.values), words_(stretch.words_at_entry), peak_(words_) {}

  int words() const { return words_; }
  int peak() const { return peak_; }

  int growth(const Step& step) const {
    int growth = 0;
    for (const u32 read : step.reads) {
      const Value& value = values_[read];
      if (value.uses == 1 && !value.is_live_out) growth -= value.words;
    }
    for (const u32 written : step.writes) {
      const Value& value = values_[written];
      if (value.uses > 0 || value.is_live_out) growth += value.words;
    }
    return growth;
  }

  void take(const Step& step) {
    words_ += growth(step);
    peak_ = std::max(peak_, words_);
    for (const u32 read : step.reads) --values_[read].uses;
  }

 private:
  std::vector<Value> values_;
  int words_;
  int peak_;
};

class Scheduler {
 public:
  Scheduler(const Dependences& stretch, int most_words)
      : steps_(stretch.steps), most_words_(most_words), pressure_(stretch), states_(steps_.size()) {
    for (auto s = static_cast<u32>(steps_.size()); s-- > 0;) {
      State& state = states_[s];
      state.height = std::max(state.height, steps_[s].op.latency);
      state.awaited = steps_[s].after.size();
      for (const Dependence& dependence : steps_[s].after) {
        State& before = states_[dependence.on];
        before.height = std::max(before.height, state.height + std::max(dependence.latency, 1.0F));
        before.followers.push_back({s, dependence.latency});
      }
    }
  }

  Schedule run() {
    Schedule made;
    made.order.reserve(steps_.size());
    while (first_ < steps_.size()) {
      admit();
      const auto best = choose();
      const u32 step = *best;
      *best = ready_.back();
      ready_.pop_back();
      take(step);
      made.order.push_back(step);
    }
    made.peak_words = pressure_.peak();
    return made;
  }

 private:
  struct State {
    float height = 0;  // The longest path from it to the end.
    float earliest = 0;
    u32 awaited = 0;
    bool is_taken = false;
    std::vector<Dependence> followers;
  };

  void admit() {
    for (; admitted_ < steps_.size() && admitted_ < first_ + kWindow; ++admitted_) {
      const bool at_boundary =
          steps_[admitted_].is_boundary || (admitted_ > 0 && steps_[admitted_ - 1].is_boundary);
      if (at_boundary && first_ < admitted_) return;
      if (states_[admitted_].awaited == 0) ready_.push_back(admitted_);
    }
  }

  float start_of(u32 step) const {
    return std::max({now_, states_[step].earliest, free_[static_cast<int>(steps_[step].op.pipe)]});
  }

  std::vector<u32>::iterator choose() {
    auto best = ready_.end();
    std::tuple<float, bool, float, u32> best_rank;
    for (auto candidate = ready_.begin(); candidate != ready_.end(); ++candidate) {
      const Step& step = steps_[*candidate];
      const std::tuple rank(start_of(*candidate), step.op.pipe != Pipe::kMemory,
                            -states_[*candidate].height, *candidate);
      if (best != ready_.end() && rank >= best_rank) continue;
      const int growth = *candidate == first_ ? 0 : pressure_.growth(step);
      if (growth > 0 && pressure_.words() + growth > most_words_) continue;
      best = candidate;
      best_rank = rank;
    }
    return best;
  }

  void take(u32 step) {
    const float start = start_of(step);
    now_ = start + 1;
    free_[static_cast<int>(steps_[step].op.pipe)] = start + steps_[step].op.interval;
    pressure_.take(steps_[step]);
    states_[step].is_taken = true;
    for (const Dependence& follower : states_[step].followers) {
      State& state = states_[follower.on];
      state.earliest = std::max(state.earliest, start + follower.latency);
      if (--state.awaited == 0 && follower.on < admitted_) ready_.push_back(follower.on);
    }
    while (first_ < steps_.size() && states_[first_].is_taken) ++first_;
  }

  const std::vector<Step>& steps_;
  int most_words_;
  Pressure pressure_;
  std::vector<State> states_;
  std::vector<u32> ready_;
  u32 first_ = 0;  // That has not been taken. It is always ready.
  u32 admitted_ = 0;
  float now_ = 0;
  std::array<float, kPipes> free_{};
};

}  // namespace

Schedule schedule(const Dependences& stretch, int most_words) {
  return Scheduler(stretch, most_words).run();
}

int count_peak_words(const Dependences& stretch) {
  Pressure pressure(stretch);
  for (const Step& step : stretch.steps) pressure.take(step);
  return pressure.peak();
}

}  // namespace warpsmith::sim::ptx::timing
