// A block must outlive other blocks' accesses to its shared memory. A relaxed arrival at the
// cluster's barrier waits for none of them, so it is enough only for a load that has returned.
#pragma once

#include <unordered_map>
#include <vector>

#include "sim/check/history.hpp"
#include "sim/check/ordering.hpp"

namespace warpsmith::sim {

// Those of one cluster that the block they reach does not yet know to be over.
class PeerAccesses {
 public:
  using KnownUses = std::unordered_map<const Instruction*, ValueUses>;

  // Of any memory, since an access that depends on a load shows that the load has returned.
  void note_access(const Access& access, const AccessRecord& record, KnownUses& known);
  void await_loads(const Warp& warp);
  void note_arrival(const Actor& actor, const void* barrier);
  // Reports those that are left, if the warp is its block's last.
  void note_exit(const Warp& warp, const Ordering& ordering);

 private:
  // The latest time that a warp ran one instruction on one block. A warp waits as a whole, so any
  // lane's use of the value stands for all.
  struct Open {
    AccessRecord record;
    const Warp* warp;
    const Block* target;
    Lanes lanes;
    const ValueUses* uses;  // Null for a store.
    bool has_returned = false;
    bool was_overtaken = false;  // By the warp's arrival at the cluster's barrier.
  };

  void note_signal(const Block& from);

  std::vector<Open> open_;
};

}  // namespace warpsmith::sim
