#include "sim/check/examiner.hpp"

#include <cstring>
#include <utility>

namespace warpsmith::sim {

inline Lanes Examiner::known_lanes(const Clock& clock, const AccessRecord& earlier) const {
  return clock.past_of(own_.cluster, earlier.cluster, earlier.agent).lanes_at(earlier.time) &
         ~earlier.in_flight;
}

inline bool Examiner::needs_proxy_fence(const AccessRecord& earlier) const {
  // Triton feeds wgmma from cp.async with no fence, and GPUs run that rightly.
  return own_.is_bulk && earlier.writes() && !earlier.is_bulk &&
         !(earlier.is_async && own_.instruction->is_matrix);
}

inline bool Examiner::needs_write_back(const AccessRecord& earlier) const {
  return model_.needs_write_back && earlier.cluster != own_.cluster && earlier.writes() &&
         !earlier.is_strong();
}

inline bool Examiner::is_own_past(const AccessRecord& earlier) const {
  return earlier.cluster == own_.cluster && earlier.agent == own_.warp;
}

inline bool Examiner::is_ordered(u32 earlier, int lane) {
  if (earlier / kMaxLanes != judged_) {
    judged_ = earlier / kMaxLanes;
    const AccessRecord& record = history_.record_of(earlier);
    const bool crosses = needs_proxy_fence(record);
    ordered_ = known_lanes(
        crosses || needs_write_back(record) ? knowledge_.fenced : knowledge_.sure, record);
    in_program_order_ = is_own_past(record) && !crosses ? ~record.in_flight : 0;
    if (model_.lanes_in_lockstep && is_own_past(record)) ordered_ = kEveryLane;
    // Such data is written back, but a missing acquire is still to be looked for.
    if (needs_write_back(record)) ordered_ &= known_lanes(knowledge_.sure, record);
  }
  return ((ordered_ | (in_program_order_ & lane_bit(lane))) >> earlier % kMaxLanes & 1) != 0;
}

// One access is reported once, so this takes and returns whether it has been.
[[gnu::always_inline]] inline bool Examiner::examine_cell(Cell& cell, int lane, u64 address,
                                                          bool reported) {
  const auto is_plain = [&](u32 earlier) {
    return earlier != 0 && !history_.record_of(earlier).is_strong();
  };
  const u32 earlier[] = {cell.write, cell.others[0], cell.others[1]};
  for (int i = 0; i < (own_.writes() ? 3 : 1); ++i) {
    if (earlier[i] != 0 && !is_ordered(earlier[i], lane) && !reported)
      reported = judge(cell, earlier[i], lane, address);
  }
  if (!own_.writes()) {
    history_.note_read(cell, stamp_ + lane);
    return reported;
  }
  if (!own_.is_strong()) {
    if (signals_ != nullptr && is_plain(cell.others[0])) cell.was_read = 1;
    cell.others = {};
  } else if (is_plain(cell.write)) {
    cell.others[1] = cell.write;  // Other threads' atomics must follow it too.
  }
  cell.write = stamp_ + lane;
  return reported;
}

[[gnu::noinline]] void Examiner::examine_range(int lane, u64 host, u64 bytes) {
  bool reported = false;
  history_.shadow.for_each_cell(host, bytes, [&](Cell& cell, u64 address) {
    reported = examine_cell(cell, lane, address, reported);
  });
}

[[gnu::flatten]] void Examiner::examine(const Access& access, Lanes lanes) {
  access_ = &access;
  for (const int lane : each_lane(lanes)) {
    if (Cell* cell = history_.shadow.single_cell(access.host[lane], access.bytes)) {
      examine_cell(*cell, lane, access.host[lane], false);
    } else {
      examine_range(lane, access.host[lane], access.bytes);
    }
  }
}

void Examiner::examine(const BulkAccess& access) {
  for (const HostRange& range : access.ranges)
    examine_range(first_lane(access.actor.lanes), range.address, range.bytes);
}

// Whether this cluster has read a flag, and the earlier block wrote one after that access.
bool Examiner::was_signalled(u32 earlier) const {
  if (signals_ == nullptr || !signals_->readers.contains(own_.cluster)) return false;
  const AccessRecord& record = history_.record_of(earlier);
  const auto found = signals_->latest.find({record.cluster, record.rank});
  return found != signals_->latest.end() && found->second / kMaxLanes > earlier / kMaxLanes &&
         !is_own_past(record);
}

Lack Examiner::lack_between_strong(const Cell& cell, u32 earlier) {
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
bool Examiner::may_be_atomic_pair(const AccessRecord& store, const AccessRecord& other) {
  if (!store.instruction->may_be_atomic || !other.is_strong()) return false;
  return other.proved_atomic || history_.is_flag_read(other);
}

bool Examiner::may_be_stale(const Cell& cell, u64 address) const {
  if (model_.line_bytes == 0) return cell.was_read != 0;
  bool was_read = false;
  history_.lines.for_each_cell(address / model_.line_bytes, 1,
                               [&](const Cell& line, u64) { was_read = line.was_read != 0; });
  return was_read;
}

void Examiner::note_lines(const Access& access) {
  if (own_.is_strong() && !own_.writes()) return;
  u64 last = 0;
  for (const int lane : each_lane(access.actor.lanes)) {
    const u64 number = access.host[lane] / model_.line_bytes;
    if (std::exchange(last, number) == number) continue;
    history_.lines.for_each_cell(number, 1, [&](Cell& line, u64) {
      if (own_.writes()) {
        if (line.others[0] != 0) line.was_read = 1;
        line.write = stamp_ + lane;
        return;
      }
      line.others[0] = stamp_ + lane;
      if (line.write == 0) return;
      const AccessRecord& write = history_.record_of(line.write);
      const Lanes known = known_lanes(knowledge_.sure, write) | known_lanes(knowledge_.seen, write);
      if (write.cluster != own_.cluster && known == 0) line.was_read = 1;
    });
  }
}

Lack Examiner::find_lack(const Cell& cell, u32 earlier, int lane, u64 address) {
  const AccessRecord& record = history_.record_of(earlier);
  const Lanes bit = lane_bit(earlier % kMaxLanes);
  if (needs_write_back(record) && (known_lanes(knowledge_.fenced, record) & bit) == 0 &&
      ((known_lanes(knowledge_.sure, record) | known_lanes(knowledge_.seen, record)) & bit) != 0) {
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

bool Examiner::stores_the_same(u32 earlier, int lane) const {
  if (access_ == nullptr || access_->data == nullptr ||
      history_.record_of(earlier).kind != AccessKind::kWrite)
    return false;
  const auto data = [&](u32 of) { return access_->data + of * access_->bytes; };
  const u32 other = earlier % kMaxLanes;
  const bool is_this_store =
      earlier - other == stamp_ && access_->host[other] == access_->host[lane];
  const void* before =
      is_this_store ? data(other) : reinterpret_cast<const void*>(access_->host[lane]);
  return std::memcmp(before, data(lane), access_->bytes) == 0;
}

// Returns whether it is a race. Threads that all store one value, as to a flag, make none.
[[gnu::noinline]] bool Examiner::judge(const Cell& cell, u32 earlier, int lane, u64 address) {
  const Lack lack = find_lack(cell, earlier, lane, address);
  if (lack == Lack::kNothing || (lack != Lack::kWait && stores_the_same(earlier, lane)))
    return false;
  report_race({history_.record_of(earlier), static_cast<int>(earlier % kMaxLanes), own_, warp_,
               lane, lack, address, signals_ == nullptr});
  return true;
}

}  // namespace warpsmith::sim
