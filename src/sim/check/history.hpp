// The accesses that the race check remembers. A cell holds stamps, each of which is the number of
// an AccessRecord times kMaxLanes, plus a lane.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "sim/check/shadow.hpp"
#include "sim/core/observer.hpp"

namespace warpsmith::sim {

// One instruction's accesses by one warp, between two of its releases.
struct AccessRecord {
  const Code* code = nullptr;
  const Instruction* instruction = nullptr;
  u32 cluster = 0;
  u32 agent = 0;  // With `time`: when it was complete.
  u32 time = 0;
  Lanes in_flight = 0;  // Lanes.
  u16 warp = 0;         // The one that issued it, within the cluster.
  u8 rank = 0;
  AccessKind kind = AccessKind::kRead;
  bool is_async = false;
  bool is_bulk = false;
  bool proved_atomic = false;  // It may be an atomic store, and has been read as one.

  bool writes() const { return kind != AccessKind::kRead; }
  bool is_strong() const { return instruction->order != Order::kWeak || proved_atomic; }
  StatementId place() const { return {code, instruction->statement}; }
};

// Of one kind of memory.
class History {
 public:
  Shadow shadow;
  // A cell for each line: its latest write, its latest weak read, and whether a weak read may have
  // come before a write.
  Shadow lines;

  const AccessRecord& record_of(u32 stamp) const { return records_[stamp / kMaxLanes]; }
  void note_atomic(u32 stamp) { records_[stamp / kMaxLanes].proved_atomic = true; }
  // Returns the stamp of its lane 0. Stamps grow with time.
  u32 add(const AccessRecord& record, Ticket ticket);
  void complete(Ticket ticket, Lanes lanes, u32 agent, u32 time);
  bool has_any_in_flight() const { return !in_flight_.empty(); }
  // Whether the access reads a flag or a lock, going by what becomes of its value.
  bool is_flag_read(const AccessRecord& record);
  // Whether the write, by the warp of the read, has waited for the read's value in a shuffle or
  // vote.
  bool follows_by_exchange(const AccessRecord& write, const AccessRecord& read);
  // Starts afresh, and says so, if it has grown too large.
  bool forget_if_full();

  // The latest read is kept, and the one whose thread is least related to it.
  void note_read(Cell& cell, u32 stamp) const {
    auto& [latest, other] = cell.others;
    if (latest / kMaxLanes == stamp / kMaxLanes && other != 0) return;
    if (latest != 0 && (other == 0 || distance(stamp, latest) >= distance(stamp, other)))
      other = latest;
    latest = stamp;
  }

 private:
  int distance(u32 stamp, u32 earlier) const {
    const AccessRecord& a = record_of(stamp);
    const AccessRecord& b = record_of(earlier);
    if (b.in_flight != 0 || b.writes()) return 4;
    return a.cluster != b.cluster               ? 3
           : a.warp != b.warp                   ? 2
           : (stamp ^ earlier) % kMaxLanes != 0 ? 1
                                                : 0;
  }

  std::vector<AccessRecord> records_ = std::vector<AccessRecord>(1);
  std::unordered_map<Ticket, std::vector<u32>> in_flight_;
  std::array<u32, 1024> recent_{};
  std::unordered_map<const Instruction*, bool> flag_reads_;
  std::map<std::pair<const Instruction*, const Instruction*>, bool> exchanges_;
};

}  // namespace warpsmith::sim
