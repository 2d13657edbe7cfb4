// What a warp tells reports about itself.
#include "core/error.hpp"
#include "sim/core/bad_access.hpp"
#include "sim/ptx/exec/mbarrier.hpp"

namespace warpsmith::sim::ptx {

std::string Warp::poll_reason() const {
  if (!poll_.is_mbarrier) return spin_reason(poll_.host);
  const auto& state = *static_cast<const MbarrierState*>(poll_.host);
  return fmt::format(
      "waits on the mbarrier at {}, whose phase of parity {} lacks {} of {} arrivals and {} bytes",
      describe_place(block.cluster, reinterpret_cast<u64>(poll_.host)), u64{state.phase},
      u64{state.pending}, u64{state.expected}, s64{state.bytes});
}

std::vector<Stuck> Warp::diagnose() const {
  std::vector<Stuck> all;
  for (const Path& path : paths_) {
    const Instruction& at = path.next[asleep_ ? -1 : 0];
    Stuck& stuck =
        all.emplace_back(Stuck{{path.frame->code, at.statement}, first_lane(path.lanes)});
    if (asleep_) {
      stuck.reason = barrier_reason();
    } else if (path.wait == Wait::kLanes) {
      stuck.reason = fmt::format("lanes {:#010x} wait for other lanes of their warp", path.lanes);
    } else if (path.wait == Wait::kClusterBarrier) {
      stuck.reason = fmt::format("waits at the cluster's barrier, which lacks {} threads",
                                 block.cluster.awaited_threads);
    } else if (path.wait == Wait::kWarpgroup) {
      stuck.reason = "waits for a wgmma group that another warp of its warpgroup has not committed";
    } else if (poll_.code != nullptr && is_waiting()) {
      stuck = {{poll_.code, poll_.instruction->statement}, poll_.lane, poll_reason()};
    } else {
      stuck.reason = "runs a loop that nothing can end";
    }
  }
  return all;
}

std::vector<StatementId> Warp::callers() const {
  constexpr std::size_t kMostCallers = 16;
  std::vector<StatementId> calls;
  for (const Frame* inner = frame; inner->caller != nullptr && calls.size() < kMostCallers;
       inner = inner->caller) {
    calls.push_back({inner->caller->code, inner->call->statement});
  }
  return calls;
}

void Warp::report_copies_left_in_flight() const {
  const auto report = [&](const sim::Warp& issuer, StatementId copy, int lane,
                          const char* message) {
    grid().report(Defect::kAsyncHazard, copy, [&] {
      Site site = site_of(issuer, copy, lane);
      site.action = "copy in flight";
      return Report{.defect = Defect::kAsyncHazard, .message = message, .sites = {site}};
    });
  };
  for (const PendingTransfer& transfer : block.transfers) {
    report(*transfer.warp, {transfer.code, transfer.instruction->statement}, transfer.lane,
           "a block exits while a copy may still write its shared memory; a wait on the mbarrier "
           "must come first");
  }
  for (const auto& issuer : block.warps) {
    for (const AsyncQueue::Entry& entry : as_ptx(*issuer).bulk_reads.entries()) {
      if (!entry.complete) continue;
      report(*issuer, {entry.code, entry.instruction->statement}, first_lane(entry.lanes),
             "a block exits while a copy may still read its shared memory; "
             "cp.async.bulk.wait_group must come first");
    }
  }
}

}  // namespace warpsmith::sim::ptx
