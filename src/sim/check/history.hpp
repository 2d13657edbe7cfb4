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
  Lanes in_flight = 0;
  u32 cluster = 0;
  u32 agent = 0;  // With `time`: when it was complete.
  u32 time = 0;
  u16 warp = 0;  // The one that issued it, within the cluster.
  u8 rank = 0;
  AccessKind kind = AccessKind::kRead;
  bool is_async = false;
  bool is_bulk = false;
  bool has_data = false;       // A store whose values were seen.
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
  // The first record of each instruction.
  const std::unordered_map<const Instruction*, u32>& first_stamps() const { return first_stamps_; }
  u64 bytes_held() const {
    return sizeof(History) + shadow.bytes_held() + records_.size() * sizeof(AccessRecord);
  }
  // The stamp that the next record will have.
  u32 end() const { return records_.size() * kMaxLanes; }
  bool is_full() const { return records_.size() >= kMaxRecords; }
  void clear();

  // Everything whose stamp is less comes before all that any thread will do, by a barrier.
  u32 settled() const { return settled_; }
  // At a barrier that every thread has arrived at. It covers what they have waited for.
  void settle();
  // The operation's completion is known only to those who see it signalled.
  void keep_unsettled(Ticket ticket);

  // All the reads that cells keep are plain and complete; those with lesser stamps are of other
  // clusters, and the rest of this read's. 0 if that is not known.
  u32 foreign_below(const AccessRecord& read) const {
    const bool is_known =
        read.cluster == newest_cluster_ && !has_strong_writes_ && in_flight_.empty();
    return is_known ? newest_since_ : 0;
  }

  // What a read does to the two that a cell keeps.
  enum class Entry { kNone, kReplacesLatest, kKeepsLatest };
  // The latest read is kept, and the one whose thread is least related to it.
  Entry entry_of_read(const AccessRecord& read, u32 stamp, u32 latest, u32 other) const {
    if (latest < settled_) return Entry::kReplacesLatest;
    if (other < settled_) return Entry::kKeepsLatest;
    if (latest / kMaxLanes == stamp / kMaxLanes) return Entry::kNone;
    if (const u32 foreign = foreign_below(read); std::min(latest, other) < foreign)
      return latest < foreign ? Entry::kKeepsLatest : Entry::kReplacesLatest;
    return distance(read, stamp, latest) >= distance(read, stamp, other) ? Entry::kKeepsLatest
                                                                         : Entry::kReplacesLatest;
  }
  void note_read(Shadow::Page& page, u32 index, const AccessRecord& read, u32 stamp) {
    const u32 latest = page.planes[Shadow::kLatest][index];
    const Entry entry = entry_of_read(read, stamp, latest, page.planes[Shadow::kOther][index]);
    if (entry == Entry::kKeepsLatest) shadow.writable(page, Shadow::kOther)[index] = latest;
    if (entry != Entry::kNone) shadow.writable(page, Shadow::kLatest)[index] = stamp;
  }

 private:
  static constexpr std::size_t kMaxRecords = 1 << 24;

  int distance(const AccessRecord& a, u32 stamp, u32 earlier) const {
    const AccessRecord& b = record_of(earlier);
    if (b.in_flight != 0 || b.writes()) return 4;
    return a.cluster != b.cluster               ? 3
           : a.warp != b.warp                   ? 2
           : (stamp ^ earlier) % kMaxLanes != 0 ? 1
                                                : 0;
  }

  std::vector<AccessRecord> records_ = std::vector<AccessRecord>(1);
  u32 settled_ = 1;
  u32 newest_cluster_ = 0;
  u32 newest_since_ = 1;  // Its first stamp, if no other cluster has one after that.
  bool has_strong_writes_ = false;
  u32 first_signalled_ = kMaxRecords;  // The number of a record.
  std::unordered_map<const Instruction*, u32> first_stamps_;
  std::array<const Instruction*, 256> recent_instructions_{};
  std::unordered_map<Ticket, std::vector<u32>> in_flight_;
  std::array<u32, 1024> recent_{};
  std::unordered_map<const Instruction*, bool> flag_reads_;
  std::map<std::pair<const Instruction*, const Instruction*>, bool> exchanges_;
};

}  // namespace warpsmith::sim
