#include "sim/check/peer_accesses.hpp"

#include <algorithm>

#include "sim/check/race_report.hpp"

namespace warpsmith::sim {

void PeerAccesses::note_access(const Access& access, const AccessRecord& record, KnownUses& known) {
  const Warp& warp = access.actor.warp;
  const Instruction& in = access.actor.instruction;
  for (Open& open : open_) {
    if (open.warp == &warp && open.uses != nullptr && open.record.code == record.code)
      open.has_returned |= open.uses->by_statement[in.statement];
  }
  const bool is_signal = record.is_strong() && record.writes();
  if (is_signal) note_signal(warp.block);
  // The block may poll for a signal, and an asynchronous operation has a wait of its own.
  const Block* target = access.target.block;
  if (access.target.space != Space::kShared || target == &warp.block || is_signal ||
      access.ticket != 0) {
    return;
  }
  Open now{record, &warp, target, access.actor.lanes};
  if (!record.writes()) {
    const auto [entry, is_new] = known.try_emplace(&in);
    if (is_new) entry->second = record.code->uses_of_value(in.statement);
    now.uses = &entry->second;
    now.has_returned = now.uses->may_stall_control;
  }
  const auto earlier = std::ranges::find_if(open_, [&](const Open& open) {
    return open.warp == &warp && open.record.instruction == &in && open.target == target;
  });
  (earlier != open_.end() ? *earlier : open_.emplace_back()) = now;
}

void PeerAccesses::await_loads(const Warp& warp) {
  for (Open& open : open_) open.has_returned |= open.warp == &warp && open.uses != nullptr;
}

void PeerAccesses::note_arrival(const Actor& actor, const void* barrier) {
  const Warp& warp = actor.warp;
  if (actor.instruction.is_collective) return await_loads(warp);
  if (barrier != &warp.block.cluster) return note_signal(warp.block);
  std::erase_if(open_, [&](const Open& open) { return open.warp == &warp && open.has_returned; });
  for (Open& open : open_) open.was_overtaken |= open.warp == &warp;
}

// Whether the other block waits for this signal is not followed: it is taken to.
void PeerAccesses::note_signal(const Block& from) {
  std::erase_if(open_, [&](const Open& open) {
    return &open.warp->block == &from && open.has_returned && !open.was_overtaken;
  });
}

void PeerAccesses::note_exit(const Warp& warp, const Ordering& ordering) {
  std::erase_if(open_, [&](const Open& open) {
    if (open.target != &warp.block) return false;
    const AccessRecord& record = open.record;
    const auto knows = [&](const Clock& clock) {
      const Past past = clock.past_of(record.cluster, record.cluster, record.agent);
      return (past.lanes_at(record.time) & open.lanes) != 0;
    };
    for (const Team& team : ordering.teams_of(warp)) {
      if (knows(team.knowledge.sure) || knows(team.knowledge.seen)) return true;
    }
    if (warp.block.live_warps != 1) return false;
    report_exit_under(record, first_lane(open.lanes), warp);
    return true;
  });
}

}  // namespace warpsmith::sim
