// Happens-before within one launch, by barriers, and by release and
// acquire through memory, with their scopes.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "sim/check/clock.hpp"
#include "sim/core/block.hpp"

namespace warpsmith::sim {

// What a thread knows of other threads' pasts.
struct Knowledge {
  Clock sure;    // Happens before it.
  Clock seen;    // Was released to it, but it has not acquired.
  Clock fenced;  // Is also visible to the async proxy, or has been written back.

  void join(const Knowledge& other);
  void clear();
};

// By Scope: what was known at the last fence of at least that scope. Barriers pass it on, since the
// usual idiom has every thread fence, and one of them signal after a barrier.
using Fenced = std::array<std::shared_ptr<const Knowledge>, 3>;

// Lanes of a warp that know the same.
struct Team {
  Lanes lanes = 0;
  Knowledge knowledge;
  Fenced at_fence;
};

// The ordering within one cluster, and its part in that between clusters.
class Ordering {
 public:
  // What has been released at device scope, by address.
  using Released = std::unordered_map<u64, Knowledge>;

  Ordering(const Cluster& cluster, Released& released);
  // For the next cluster in the same storage.
  void restart();

  u32 number() const { return number_; }
  u32 agent_of(const Warp& warp) const { return warp.block.rank * warps_per_block_ + warp.index; }
  u32 time_of(const Warp& warp) const { return warps_[agent_of(warp)].time; }
  const std::vector<Team>& teams_of(const Warp& warp) const { return warps_[agent_of(warp)].teams; }

  void warp_barrier(const Warp& warp, Lanes lanes);
  void fence(const Actor& actor);
  // With `near_only`, it covers only the accesses of its own cluster.
  void proxy_fence(const Actor& actor, bool near_only);
  void exit(const Warp& warp);

  void arrive(const Actor& actor, const void* barrier);
  // The agent and time of an operation that completes with the barrier's current phase.
  std::pair<u32, u32> signal(const void* barrier);
  void end_phase(const void* barrier);
  void pass(const Warp& warp, Lanes lanes, const void* barrier);

  // For a store that may be atomic: what it would release. Null if nothing.
  std::shared_ptr<const Knowledge> fenced_by(const Warp& warp) const {
    return teams_of(warp).front().at_fence[static_cast<int>(Scope::kDevice)];
  }
  // The actor has read such a store, which `agent` of `cluster` made at `time`.
  void read_store(const Actor& actor, u32 cluster, u32 agent, u32 time, const Knowledge* released);

  // For accesses that are not weak; `host` has each lane's address.
  void read_flags(const Actor& actor, const u64* host);
  void write_flags(const Actor& actor, const u64* host, bool is_global);

 private:
  struct WarpState {
    u32 time = 1;
    std::vector<Team> teams;
  };
  struct Barrier {
    Knowledge arrived;
    Knowledge ended;
    Fenced fenced_by_arrived;
    Fenced fenced_by_ended;
    u32 phase = 1;
    u32 agent = 0;  // 0 until an operation signals it.
    bool counts_exits = false;
  };

  // Calls visit(team) for teams that hold exactly the lanes.
  template <class Visit>
  void for_each_team(const Warp& warp, Lanes lanes, const Visit& visit);
  Barrier& barrier_at(const void* address);
  Past own_past(const Warp& warp, Lanes lanes) const;
  void release_into(Knowledge& into, const Warp& warp, Lanes lanes) const;

  const Cluster& cluster_;
  Released& released_;
  u32 number_ = 0;
  u32 warps_per_block_;
  u32 agents_ = 0;
  std::vector<WarpState> warps_;
  std::unordered_map<const void*, Barrier> barriers_;
  std::pair<const void*, Barrier*> recent_barrier_;
  // By address and domain: a block's rank, or the whole cluster.
  std::map<std::pair<u64, u32>, Knowledge> released_near_;
  Knowledge exited_;
};

}  // namespace warpsmith::sim
