#pragma once

#include <functional>
#include <vector>

#include "sim/core/observer.hpp"
#include "sim/ptx/exec/code.hpp"

namespace warpsmith::sim::ptx {

// Operations that lanes have started, in the groups that each lane committed. Nothing happens until
// a lane waits, so a kernel that does not wait gets a wrong answer.
class AsyncQueue {
 public:
  struct Entry {
    u32 lanes = 0;
    const Instruction* instruction = nullptr;  // Null for the end of a group.
    std::function<void(u32 lanes)> complete;
    Ticket ticket = 0;
    const Code* code = nullptr;  // The instruction's, where a report may need it.
  };

  void push(Entry entry) { entries_.push_back(std::move(entry)); }
  void commit(u32 lanes) {
    if (!entries_.empty()) entries_.push_back({.lanes = lanes});
  }
  // Completes all but the latest `pending_groups` committed groups of each of the lanes.
  // The observer hears that `waiter` awaited them or, given a `barrier`, that they signalled it.
  void wait(Warp& waiter, u32 lanes, u32 pending_groups, const void* barrier = nullptr);
  // Completes the first `count` entries, committed or not. They stay queued, to be waited for.
  void complete_first(std::size_t count);
  void complete_all() {
    complete_first(entries_.size());
    entries_.clear();
  }
  // Moves out all that the lanes have started.
  std::vector<Entry> take(u32 lanes);

  const std::vector<Entry>& entries() const { return entries_; }

 private:
  void drop_finished();

  std::vector<Entry> entries_;
  std::vector<u32> due_;
};

}  // namespace warpsmith::sim::ptx
