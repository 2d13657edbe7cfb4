// Whether an earlier access is ordered before a later one, and if not, what is lacking.
#pragma once

#include <map>
#include <set>

#include "sim/check/history.hpp"
#include "sim/check/ordering.hpp"
#include "sim/core/program.hpp"

namespace warpsmith::sim {

// What two conflicting accesses lack.
enum class Lack : u8 {
  kNothing,
  kAnyOrder,
  kWait,
  kProxyFence,
  kWriteBack,
  kReleaseFence,
  kAcquireFence,
  kWiderScope
};

// The flags in global memory that were read, to explain a race by. A signal may pass through other
// blocks, as with a counter, so who read whose is not kept.
struct Signals {
  std::map<std::pair<u32, u32>, u32> latest;  // By the writer's cluster and rank: the stamp.
  std::set<u32> readers;                      // Clusters.
};

// Of an earlier access: the lanes that come before every lane of the later one, and those that come
// before the same lane by program order.
struct OrderedLanes {
  Lanes before_all = 0;
  Lanes before_own = 0;
};

// Of the later access, `own`, by lanes that all have this knowledge.
class Precedence {
 public:
  // `signals` is null for shared memory.
  Precedence(const MemoryModel& model, History& history, Signals* signals,
             const Knowledge& knowledge, const AccessRecord& own)
      : model_(model), history_(history), signals_(signals), knowledge_(knowledge), own_(own) {}

  OrderedLanes ordered_lanes(const AccessRecord& earlier) const;
  // Those that have been released to it, whether or not it has acquired them.
  Lanes released_lanes(const AccessRecord& earlier) const {
    return known_lanes(knowledge_.sure, earlier) | known_lanes(knowledge_.seen, earlier);
  }
  // For a stamp in the cell that is not among the ordered lanes.
  Lack find_lack(const Cell& cell, u32 earlier, int lane, u64 address);

 private:
  Lanes known_lanes(const Clock& clock, const AccessRecord& earlier) const;
  bool needs_proxy_fence(const AccessRecord& earlier) const;
  bool needs_write_back(const AccessRecord& earlier) const;
  bool is_own_past(const AccessRecord& earlier) const;
  bool was_signalled(u32 earlier) const;
  Lack lack_between_strong(const Cell& cell, u32 earlier);
  bool may_be_atomic_pair(const AccessRecord& store, const AccessRecord& other);
  bool may_be_stale(const Cell& cell, u64 address) const;

  const MemoryModel& model_;
  History& history_;
  Signals* signals_;
  const Knowledge& knowledge_;
  const AccessRecord& own_;
};

inline Lanes Precedence::known_lanes(const Clock& clock, const AccessRecord& earlier) const {
  return clock.past_of(own_.cluster, earlier.cluster, earlier.agent).lanes_at(earlier.time) &
         ~earlier.in_flight;
}

inline bool Precedence::needs_proxy_fence(const AccessRecord& earlier) const {
  // Triton feeds wgmma from cp.async with no fence, and GPUs run that rightly.
  return own_.is_bulk && earlier.writes() && !earlier.is_bulk &&
         !(earlier.is_async && own_.instruction->is_matrix);
}

inline bool Precedence::needs_write_back(const AccessRecord& earlier) const {
  return model_.needs_write_back && earlier.cluster != own_.cluster && earlier.writes() &&
         !earlier.is_strong();
}

inline bool Precedence::is_own_past(const AccessRecord& earlier) const {
  return earlier.cluster == own_.cluster && earlier.agent == own_.warp;
}

inline OrderedLanes Precedence::ordered_lanes(const AccessRecord& earlier) const {
  const bool crosses = needs_proxy_fence(earlier);
  OrderedLanes lanes{
      known_lanes(crosses || needs_write_back(earlier) ? knowledge_.fenced : knowledge_.sure,
                  earlier),
      is_own_past(earlier) && !crosses ? ~earlier.in_flight : 0};
  if (model_.lanes_in_lockstep && is_own_past(earlier)) lanes.before_all = kEveryLane;
  // Such data is written back, but a missing acquire is still to be looked for.
  if (needs_write_back(earlier)) lanes.before_all &= known_lanes(knowledge_.sure, earlier);
  return lanes;
}

}  // namespace warpsmith::sim
