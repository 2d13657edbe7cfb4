#include "sim/ptx/exec/async_queue.hpp"

#include <algorithm>
#include <utility>

#include "sim/ptx/exec/warp.hpp"

namespace warpsmith::sim::ptx {

void AsyncQueue::wait(Warp& waiter, u32 lanes, u32 pending_groups, const void* barrier) {
  constexpr u32 kMostGroups = 64;
  pending_groups = std::min(pending_groups, kMostGroups - 1);
  // Going back in time, beyond[n] holds the lanes that have since committed more than n groups.
  u32 beyond[kMostGroups];
  std::fill_n(beyond, pending_groups + 1, 0);
  due_.resize(entries_.size());
  for (std::size_t i = entries_.size(); i-- > 0;) {
    const Entry& entry = entries_[i];
    if (entry.instruction == nullptr) {
      for (u32 n = pending_groups; n > 0; --n) beyond[n] |= beyond[n - 1] & entry.lanes;
      beyond[0] |= entry.lanes;
    }
    due_[i] = entry.lanes & lanes & beyond[pending_groups];
  }
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    if (due_[i] != 0 && entries_[i].complete) entries_[i].complete(due_[i]);
    entries_[i].lanes &= ~due_[i];
    if (due_[i] == 0 || entries_[i].ticket == 0 || waiter.observer == nullptr) continue;
    if (barrier != nullptr) {
      waiter.observer->on_signalled(waiter.block.cluster, entries_[i].ticket, barrier);
    } else {
      waiter.observer->on_awaited(entries_[i].ticket, waiter, due_[i]);
    }
  }
  drop_finished();
}

void AsyncQueue::complete_first(std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    if (const auto complete = std::exchange(entries_[i].complete, {})) complete(entries_[i].lanes);
  }
}

std::vector<AsyncQueue::Entry> AsyncQueue::take(u32 lanes) {
  std::vector<Entry> taken;
  for (Entry& entry : entries_) {
    if (!entry.complete || (entry.lanes & lanes) == 0) continue;
    const bool is_whole = (entry.lanes & ~lanes) == 0;
    taken.push_back({entry.lanes & lanes, entry.instruction,
                     is_whole ? std::move(entry.complete) : entry.complete, entry.ticket});
    entry.lanes &= ~lanes;
  }
  drop_finished();
  return taken;
}

void AsyncQueue::drop_finished() {
  std::erase_if(entries_, [](const Entry& entry) { return entry.lanes == 0; });
}

}  // namespace warpsmith::sim::ptx
