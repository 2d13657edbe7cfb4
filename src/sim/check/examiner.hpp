#pragma once

#include <map>
#include <set>

#include "sim/check/ordering.hpp"
#include "sim/check/race_report.hpp"
#include "sim/core/program.hpp"

namespace warpsmith::sim {

// The flags in global memory that were read, to explain a race by. A signal may pass through other
// blocks, as with a counter, so who read whose is not kept.
struct Signals {
  std::map<std::pair<u32, u32>, u32> latest;  // By the writer's cluster and rank: the stamp.
  std::set<u32> readers;                      // Clusters.
};

// Compares one instruction's access, by lanes that know the same, with what cells remember, and
// enters it in them.
class Examiner {
 public:
  // `signals` is null for shared memory.
  Examiner(const MemoryModel& model, History& history, Signals* signals, const Warp& warp,
           const Knowledge& knowledge, u32 stamp)
      : model_(model),
        history_(history),
        signals_(signals),
        warp_(warp),
        knowledge_(knowledge),
        stamp_(stamp),
        own_(history.record_of(stamp)) {}

  void examine(const Access& access, Lanes lanes);
  void examine(const BulkAccess& access);
  // After examine(), where the model has lines: notes those of which a cache may hold an old copy.
  void note_lines(const Access& access);

 private:
  bool examine_cell(Cell& cell, int lane, u64 address, bool reported);
  void examine_range(int lane, u64 host, u64 bytes);
  Lanes known_lanes(const Clock& clock, const AccessRecord& earlier) const;
  bool needs_proxy_fence(const AccessRecord& earlier) const;
  bool needs_write_back(const AccessRecord& earlier) const;
  bool may_be_stale(const Cell& cell, u64 address) const;
  bool may_be_atomic_pair(const AccessRecord& store, const AccessRecord& other);
  bool is_own_past(const AccessRecord& earlier) const;
  bool is_ordered(u32 earlier, int lane);
  bool was_signalled(u32 earlier) const;
  Lack lack_between_strong(const Cell& cell, u32 earlier);
  Lack find_lack(const Cell& cell, u32 earlier, int lane, u64 address);
  bool stores_the_same(u32 earlier, int lane) const;
  bool judge(const Cell& cell, u32 earlier, int lane, u64 address);

  const MemoryModel& model_;
  History& history_;
  Signals* signals_;
  const Warp& warp_;
  const Knowledge& knowledge_;
  const u32 stamp_;
  const AccessRecord own_;
  const Access* access_ = nullptr;
  u32 judged_ = 0;  // The record that the next two describe.
  Lanes ordered_ = 0;
  Lanes in_program_order_ = 0;
};

}  // namespace warpsmith::sim
