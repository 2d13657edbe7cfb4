#include "sim/check/precedence.hpp"

#include <algorithm>

namespace warpsmith::sim {

// Whether this cluster has read a flag, and the earlier block wrote one after that access.
bool Precedence::was_signalled(u32 earlier) const {
  if (signals_ == nullptr || !signals_->readers.contains(own_.cluster)) return false;
  const AccessRecord& record = history_.record_of(earlier);
  const auto found = signals_->latest.find({record.cluster, record.rank});
  return found != signals_->latest.end() && found->second / kMaxLanes > earlier / kMaxLanes &&
         !is_own_past(record);
}

Lack Precedence::lack_between_strong(const Cell& cell, u32 earlier) {
  const AccessRecord& record = history_.record_of(earlier);
  const Scope needed = record.cluster != own_.cluster ? Scope::kDevice
                       : record.rank != own_.rank     ? Scope::kCluster
                                                      : Scope::kBlock;
  if (record.instruction->scope < needed || own_.instruction->scope < needed)
    return Lack::kWiderScope;
  // Volatile accesses never race by the letter of the model, which suits flags. But data, which no
  // thread tests, needs its ordering like any other.
  if (signals_ != nullptr && (record.instruction->is_volatile || own_.instruction->is_volatile)) {
    const bool is_flag =
        history_.is_flag_read(own_) || history_.is_flag_read(record) ||
        (cell.others[0] != 0 && history_.is_flag_read(history_.record_of(cell.others[0])));
    if (!is_flag) return was_signalled(earlier) ? Lack::kReleaseFence : Lack::kAnyOrder;
  }
  if (signals_ != nullptr && record.writes() && own_.kind != AccessKind::kWrite) {
    signals_->readers.insert(own_.cluster);
    u32& latest = signals_->latest[{record.cluster, record.rank}];
    latest = std::max(latest, earlier);
  }
  return Lack::kNothing;
}

// A store that may be atomic is taken to be so where another thread tests what it finds there.
bool Precedence::may_be_atomic_pair(const AccessRecord& store, const AccessRecord& other) {
  if (!store.instruction->may_be_atomic || !other.is_strong()) return false;
  return other.proved_atomic || history_.is_flag_read(other);
}

bool Precedence::may_be_stale(const Cell& cell, u64 address) const {
  if (model_.line_bytes == 0) return cell.was_read;
  bool was_read = false;
  history_.lines.for_each_cell(address / model_.line_bytes, 1,
                               [&](const Cell& line, u64) { was_read = line.was_read; });
  return was_read;
}

Lack Precedence::find_lack(const Cell& cell, u32 earlier, int lane, u64 address) {
  const AccessRecord& record = history_.record_of(earlier);
  const Lanes bit = lane_bit(earlier % kMaxLanes);
  if (needs_write_back(record) && (known_lanes(knowledge_.fenced, record) & bit) == 0 &&
      (released_lanes(record) & bit) != 0) {
    return Lack::kWriteBack;
  }
  if ((known_lanes(knowledge_.sure, record) & bit) != 0 ||
      (is_own_past(record) && (bit & ~record.in_flight) == lane_bit(lane))) {
    return Lack::kProxyFence;
  }
  // Without an acquire, only a plain read can go wrong, and only from a cache that an earlier plain
  // read has filled. NVIDIA's own last-block reduction relies on this.
  if ((known_lanes(knowledge_.seen, record) & bit) != 0) {
    const bool is_cached = !own_.is_strong() && !own_.writes() && record.cluster != own_.cluster;
    return is_cached && may_be_stale(cell, address) ? Lack::kAcquireFence : Lack::kNothing;
  }
  if ((record.is_strong() && own_.is_strong()) || may_be_atomic_pair(record, own_) ||
      may_be_atomic_pair(own_, record))
    return lack_between_strong(cell, earlier);
  if (record.is_async) return Lack::kWait;
  if (is_own_past(record) && history_.follows_by_exchange(own_, record)) return Lack::kNothing;
  return was_signalled(earlier) ? Lack::kReleaseFence : Lack::kAnyOrder;
}

}  // namespace warpsmith::sim
