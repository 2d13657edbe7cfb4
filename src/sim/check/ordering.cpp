#include "sim/check/ordering.hpp"

#include <algorithm>
#include <utility>

#include "sim/core/grid.hpp"

namespace warpsmith::sim {
namespace {

constexpr u32 kWholeCluster = ~0U;

u32 domain_of(const Warp& warp, Scope scope) {
  return scope == Scope::kBlock ? warp.block.rank : kWholeCluster;
}

void join_fenced(Fenced& into, const Fenced& from) {
  for (std::size_t scope = 0; scope < into.size(); ++scope) {
    if (!from[scope] || from[scope] == into[scope]) continue;
    if (!into[scope]) {
      into[scope] = from[scope];
      continue;
    }
    auto both = std::make_shared<Knowledge>(*from[scope]);
    both->join(*into[scope]);
    into[scope] = std::move(both);
  }
}

// Calls visit(address, lanes) for each run of lanes with one address.
template <class Visit>
void for_each_address(Lanes lanes, const u64* host, const Visit& visit) {
  while (lanes != 0) {
    const u64 address = host[first_lane(lanes)];
    Lanes same = 0;
    for (; lanes != 0 && host[first_lane(lanes)] == address; lanes &= lanes - 1)
      same |= lanes & -lanes;
    visit(address, same);
  }
}

}  // namespace

void Knowledge::join(const Knowledge& other) {
  sure.join(other.sure);
  if (!other.seen.empty()) seen.join(other.seen);
  if (!other.fenced.empty()) fenced.join(other.fenced);
}

void Knowledge::clear() {
  sure.clear();
  seen.clear();
  fenced.clear();
}

Ordering::Ordering(const Cluster& cluster, Released& released)
    : cluster_(cluster),
      released_(released),
      warps_per_block_(cluster.blocks.front().warps.size()),
      warps_(warps_per_block_ * cluster.blocks.size()) {}

void Ordering::restart() {
  number_ = cluster_.number;
  agents_ = warps_.size();
  for (WarpState& warp : warps_) {
    warp.time = 1;
    warp.teams.resize(1);
    warp.teams[0].lanes = kEveryLane;
    warp.teams[0].knowledge.clear();
    warp.teams[0].at_fence = {};
  }
  barriers_.clear();
  recent_barrier_ = {};
  released_near_.clear();
  exited_.clear();
}

Ordering::Barrier& Ordering::barrier_at(const void* address) {
  if (recent_barrier_.first != address) recent_barrier_ = {address, &barriers_[address]};
  return *recent_barrier_.second;
}

template <class Visit>
void Ordering::for_each_team(const Warp& warp, Lanes lanes, const Visit& visit) {
  std::vector<Team>& teams = warps_[agent_of(warp)].teams;
  for (std::size_t i = 0, count = teams.size(); i < count; ++i) {
    if ((teams[i].lanes & lanes) == 0) continue;
    if (const Lanes others = teams[i].lanes & warp.live & ~lanes; others != 0) {
      Team rest = teams[i];
      rest.lanes = others;
      teams[i].lanes &= ~others;
      teams.push_back(std::move(rest));
    }
    visit(teams[i]);
  }
}

Past Ordering::own_past(const Warp& warp, Lanes lanes) const {
  const u32 time = time_of(warp);
  return (warp.live & ~lanes) == 0 ? Past{time} : Past{0, time, lanes};
}

void Ordering::release_into(Knowledge& into, const Warp& warp, Lanes lanes) const {
  for (const Team& team : teams_of(warp)) {
    if ((team.lanes & lanes) != 0) into.join(team.knowledge);
  }
  into.sure.add(agent_of(warp), own_past(warp, lanes));
}

void Ordering::warp_barrier(const Warp& warp, Lanes lanes) {
  WarpState& state = warps_[agent_of(warp)];
  if (state.teams.size() == 1 && (warp.live & ~lanes) == 0) {
    return state.teams[0].knowledge.sure.add(agent_of(warp), {state.time++});
  }
  std::size_t first = kMaxLanes;
  for_each_team(warp, lanes, [&](Team& team) {
    if (first == kMaxLanes) {
      first = &team - state.teams.data();
      return;
    }
    Team& merged = state.teams[first];
    merged.lanes |= std::exchange(team.lanes, 0);
    merged.knowledge.join(team.knowledge);
    join_fenced(merged.at_fence, team.at_fence);
  });
  state.teams[first].knowledge.sure.add(agent_of(warp), own_past(warp, lanes));
  if (state.teams.size() > 1)
    std::erase_if(state.teams, [](const Team& team) { return team.lanes == 0; });
  ++state.time;
}

void Ordering::fence(const Actor& actor) {
  const Instruction& in = actor.instruction;
  for_each_team(actor.warp, actor.lanes, [&](Team& team) {
    if (acquires(in.order))
      team.knowledge.sure.join(team.knowledge.seen, in.scope != Scope::kDevice);
    if (!releases(in.order)) return;
    auto snapshot = std::make_shared<Knowledge>(team.knowledge);
    snapshot->sure.add(agent_of(actor.warp), own_past(actor.warp, team.lanes));
    std::fill_n(team.at_fence.begin(), static_cast<int>(in.scope) + 1, snapshot);
  });
  ++warps_[agent_of(actor.warp)].time;
}

void Ordering::proxy_fence(const Actor& actor, bool near_only) {
  for_each_team(actor.warp, actor.lanes, [&](Team& team) {
    team.knowledge.fenced.join(team.knowledge.sure, near_only);
    team.knowledge.fenced.add(agent_of(actor.warp), own_past(actor.warp, team.lanes));
  });
  ++warps_[agent_of(actor.warp)].time;
}

void Ordering::exit(const Warp& warp) { release_into(exited_, warp, kEveryLane); }

void Ordering::arrive(const Actor& actor, const void* barrier) {
  Barrier& state = barrier_at(barrier);
  const bool is_named = actor.instruction.is_collective;
  state.counts_exits = is_named || barrier == &cluster_;
  if (is_named && teams_of(actor.warp).size() > 1) warp_barrier(actor.warp, actor.lanes);
  if (is_named) {
    for (const Team& team : teams_of(actor.warp))
      join_fenced(state.fenced_by_arrived, team.at_fence);
  }
  if (releases(actor.instruction.order)) {
    release_into(state.arrived, actor.warp, actor.lanes);
    ++warps_[agent_of(actor.warp)].time;
    return;
  }
  for (const Team& team : teams_of(actor.warp)) {
    if ((team.lanes & actor.lanes) != 0 && team.at_fence[0]) state.arrived.join(*team.at_fence[0]);
  }
}

std::pair<u32, u32> Ordering::signal(const void* barrier) {
  Barrier& state = barrier_at(barrier);
  if (state.agent == 0) state.agent = agents_++;
  state.arrived.sure.add(state.agent, {state.phase});
  return {state.agent, state.phase};
}

void Ordering::end_phase(const void* barrier) {
  Barrier& state = barrier_at(barrier);
  // A named barrier may serve other warps next time, but an mbarrier's phases follow each other.
  if (state.counts_exits) {
    state.arrived.join(exited_);
    std::swap(state.ended, state.arrived);
    state.fenced_by_ended = std::exchange(state.fenced_by_arrived, {});
  } else {
    state.ended.join(state.arrived);
  }
  state.arrived.clear();
  ++state.phase;
}

void Ordering::pass(const Warp& warp, Lanes lanes, const void* barrier) {
  const Barrier& state = barrier_at(barrier);
  for_each_team(warp, lanes, [&](Team& team) {
    team.knowledge.join(state.ended);
    // Its own are among them, since it arrived.
    if (state.fenced_by_ended[0]) team.at_fence = state.fenced_by_ended;
  });
}

void Ordering::read_store(const Actor& actor, u32 cluster, u32 agent, u32 time,
                          const Knowledge* released) {
  for_each_team(actor.warp, actor.warp.live, [&](Team& team) {
    if (cluster == number_) team.knowledge.sure.add(agent, {time});
    if (released == nullptr) return;
    Clock offered = released->sure;
    offered.join(released->seen);
    team.knowledge.seen.join(offered.exported(cluster).imported(number_));
  });
}

void Ordering::read_flags(const Actor& actor, const u64* host) {
  if (released_near_.empty() && released_.empty()) return;
  const bool in_lockstep = cluster_.grid.program.model.lanes_in_lockstep;
  const Instruction& in = actor.instruction;
  for_each_address(actor.lanes, host, [&](u64 address, Lanes lanes) {
    const auto learn = [&](const Clock& sure, const Clock& fenced) {
      for_each_team(actor.warp, in_lockstep ? actor.warp.live : lanes, [&](Team& team) {
        (acquires(in.order) ? team.knowledge.sure : team.knowledge.seen).join(sure);
        team.knowledge.fenced.join(fenced);
      });
    };
    for (const Scope scope : {Scope::kBlock, Scope::kCluster}) {
      const auto found = released_near_.find({address, domain_of(actor.warp, scope)});
      if (scope <= in.scope && found != released_near_.end())
        learn(found->second.sure, found->second.fenced);
    }
    const auto found = released_.find(address);
    if (in.scope == Scope::kDevice && found != released_.end()) {
      learn(found->second.sure.imported(number_), found->second.fenced.imported(number_));
    }
  });
}

void Ordering::write_flags(const Actor& actor, const u64* host, bool is_global) {
  const Instruction& in = actor.instruction;
  const Warp& warp = actor.warp;
  const std::vector<Team>& teams = teams_of(warp);
  const auto has_fenced = [](const Team& team) { return team.at_fence[0] != nullptr; };
  if (!releases(in.order) && std::ranges::none_of(teams, has_fenced)) return;
  for_each_address(actor.lanes, host, [&](u64 address, Lanes lanes) {
    for (const Scope scope : {Scope::kBlock, Scope::kCluster, Scope::kDevice}) {
      if (scope > in.scope || (scope == Scope::kDevice && !is_global)) break;
      Knowledge offered;
      if (releases(in.order)) release_into(offered, warp, lanes);
      for (const Team& team : teams) {
        const auto& snapshot = team.at_fence[static_cast<int>(scope)];
        if ((team.lanes & lanes) != 0 && snapshot && !releases(in.order)) offered.join(*snapshot);
      }
      if (offered.sure.empty()) break;
      offered.sure.join(std::exchange(offered.seen, {}));
      if (scope == Scope::kDevice) {
        released_[address].join(
            {.sure = offered.sure.exported(number_), .fenced = offered.fenced.exported(number_)});
      } else {
        released_near_[{address, domain_of(warp, scope)}].join(offered);
      }
    }
  });
  if (releases(in.order)) ++warps_[agent_of(warp)].time;
}

}  // namespace warpsmith::sim
