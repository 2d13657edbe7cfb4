// Vector clocks. An agent is a warp, or a barrier that asynchronous operations signal; it counts
// its own time from 1. Agents are numbered within their cluster.
#pragma once

#include <memory>
#include <vector>

#include "sim/core/lanes.hpp"

namespace warpsmith::sim {

// How much of one agent's past is known: all lanes up to one time, and some up to a later one.
struct Past {
  u32 of_all = 0;
  u32 of_some = 0;
  Lanes some = 0;

  Lanes lanes_at(u32 time) const {
    return time <= of_all ? kEveryLane : time <= of_some ? some : 0;
  }
  // Where two sets of lanes end at different times, both get the later: a race may then be missed,
  // but none is invented.
  void join(const Past& other);
  bool operator==(const Past&) const = default;
};

// The Past of each agent. Mostly all its lanes are known alike, and then a number is enough.
class Pasts {
 public:
  Past of(u32 agent) const {
    if (agent >= of_all_.size()) return {};
    if (agent >= partial_.size()) return {of_all_[agent]};
    return {of_all_[agent], partial_[agent].time, partial_[agent].lanes};
  }
  void add(u32 agent, const Past& past);
  void join(const Pasts& other);

  bool empty() const { return of_all_.empty(); }
  void clear() {
    of_all_.clear();
    partial_.clear();
  }
  bool operator==(const Pasts&) const = default;

 private:
  struct Partial {
    u32 time = 0;
    Lanes lanes = 0;
    bool operator==(const Partial&) const = default;
  };

  std::vector<u32> of_all_;
  std::vector<Partial> partial_;  // It never ends in one with no lanes.
};

class Clock {
 public:
  // For a clock held in cluster `own`.
  Past past_of(u32 own, u32 cluster, u32 agent) const {
    const Pasts* pasts = cluster == own ? &near_ : find_far(cluster);
    return pasts != nullptr ? pasts->of(agent) : Past{};
  }
  void add(u32 agent, const Past& past) { near_.add(agent, past); }
  // Of a clock held in the same cluster; `near_only` leaves out what it knows of others.
  void join(const Clock& other, bool near_only = false);

  // Between clusters, clocks travel in a form that belongs to none.
  Clock exported(u32 own) const;
  Clock imported(u32 own) const;

  bool empty() const { return near_.empty() && !far_; }
  void clear() {
    near_.clear();
    far_.reset();
  }

 private:
  using Far = std::vector<std::pair<u32, std::shared_ptr<const Pasts>>>;  // Sorted by cluster.

  const Pasts* find_far(u32 cluster) const;
  void join_far(const std::shared_ptr<const Far>& other);

  Pasts near_;
  std::shared_ptr<const Far> far_;  // Shared, since most threads only hand it on.
};

}  // namespace warpsmith::sim
