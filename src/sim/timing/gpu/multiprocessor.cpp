#include "sim/timing/gpu/multiprocessor.hpp"

#include <bit>
#include <utility>

namespace warpsmith::sim::timing {
namespace {

constexpr Op kEnd{.action = Action::kEnd};
constexpr u32 kPrefetchedInstructions = 32;
// A scheduler hands the load and store unit a warp's addresses in this time, from a short queue.
constexpr double kAddressCycles = 4;
constexpr double kAddressQueueCycles = 16;
constexpr double kInstructionsPerLine = 8;
// What a branch that is not taken costs, as a share of one that is.
constexpr double kFallThroughShare = 0.5;
// The register file's two banks each give a word for every lane in a cycle.
constexpr double kOperandWordCycles = 0.5;
// For a warp to turn to other lanes.
constexpr double kSwitchCycles = 12;

Stall stall_of(Pipe pipe) {
  return pipe == Pipe::kMemory   ? Stall::kMemoryQueue
         : pipe == Pipe::kTensor ? Stall::kTensorCore
                                 : Stall::kPipeline;
}

double& cycles_of(StatementStalls& statement, Stall stall) {
  return statement.cycles[static_cast<int>(stall)];
}

// Whether the next trips in the trace are all of this stretch.
bool repeats(const u32* words, const u32* end, const Stretch& stretch) {
  if (end - words < s64{stretch.words} * stretch.trips) return false;
  for (u32 trip = 1; trip < stretch.trips; ++trip) {
    if (words[trip * stretch.words] != (words[0] & ~kOtherLanes)) return false;
  }
  return true;
}

}  // namespace

Multiprocessor::Multiprocessor(Surroundings& surroundings, int number, s64 l1_bytes)
    : surroundings_(surroundings),
      hardware_(surroundings.hardware),
      number_(number),
      schedulers_(hardware_.schedulers),
      memory_(hardware_, surroundings.memory, number, l1_bytes),
      tensor_cores_(schedulers_.size()) {}

void Multiprocessor::start(BlockState& block, std::span<const WarpTrace> traces, double time) {
  block.sm = this;
  block.warps.resize(traces.size());
  block.live_warps = traces.size();
  block.start = block.end = std::max(time, starter_.free);
  auto turn = static_cast<std::size_t>(
      std::ranges::min_element(schedulers_, {}, [](const Scheduler& s) { return s.warps.size(); }) -
      schedulers_.begin());
  for (std::size_t w = 0; w < traces.size(); ++w, ++turn) {
    // What its last tenant left in the scoreboards is in the past.
    WarpState& warp = block.warps[w];
    warp.block = &block;
    warp.trace = &traces[w];
    warp.next_words = traces[w].steps.data();
    warp.op = warp.last_op = &kEnd;
    warp.stretch = kNone;
    warp.scheduler = turn % schedulers_.size();
    for (Groups* groups : {&warp.copies, &warp.bulk_reads, &warp.bulk_writes, &warp.products}) {
      groups->clear();
    }
    warp.since = starter_.serve(time, hardware_.warp_start_interval);
    activity_.warp_cycles -= warp.since;
    const double ready = advance(warp, warp.since - 1);
    Scheduler& scheduler = schedulers_[warp.scheduler];
    scheduler.warps.push_back({ready, &warp, warp.op->pipe});
    scheduler.next = std::min(scheduler.next, std::max(ready, scheduler.free));
    next_event_ = std::min(next_event_, scheduler.next);
  }
  activity_.start_cycles = starter_.busy;
}

void Multiprocessor::run(double end) {
  for (;;) {
    Scheduler* earliest = schedulers_.data();
    for (Scheduler& scheduler : schedulers_) {
      earliest = scheduler.next < earliest->next ? &scheduler : earliest;
    }
    if (earliest->next >= end) {
      next_event_ = earliest->next;
      return;
    }
    step(*earliest);
  }
}

inline void Multiprocessor::step(Scheduler& scheduler) {
  const double now = scheduler.next;
  scheduler.pipes[static_cast<int>(Pipe::kMemory)] =
      std::max(memory_.accepts_at(), scheduler.addresses.free - kAddressQueueCycles);
  const auto start_of = [&](std::size_t index) {
    const Candidate& candidate = scheduler.warps[index];
    return std::max(candidate.ready, scheduler.pipes[static_cast<int>(candidate.pipe)]);
  };
  const std::size_t count = scheduler.warps.size();
  const bool is_greedy = hardware_.policy == IssuePolicy::kGreedyThenOldest;
  std::size_t index = scheduler.last;
  if (!is_greedy || index >= count || start_of(index) > now) {
    index = is_greedy || index + 1 >= count ? 0 : index + 1;
    double soonest = kNever;
    for (std::size_t tried = 0;; ++tried, index = index + 1 == count ? 0 : index + 1) {
      if (tried == count) {
        scheduler.next = soonest;
        return;
      }
      const double start = start_of(index);
      if (start <= now) break;
      soonest = std::min(soonest, start);
    }
  }
  issue(scheduler, index, now);
}

inline void Multiprocessor::issue(Scheduler& scheduler, std::size_t index, double now) {
  Candidate& candidate = scheduler.warps[index];
  WarpState& warp = *candidate.warp;
  const Op& op = *warp.op;
  if (warp.flag_to_write != 0) surroundings_.flags.write(std::exchange(warp.flag_to_write, 0), now);
  if (op.action == Action::kEnd) return retire(scheduler, index, now);

  double& pipe = scheduler.pipes[static_cast<int>(op.pipe)];
  StatementStalls& statement = warp.statements[op.statement];
  const double could = std::min(now, std::max(candidate.ready, pipe));
  cycles_of(statement, warp.waits_for) += candidate.ready - warp.since;
  cycles_of(statement, stall_of(op.pipe)) += could - candidate.ready;
  cycles_of(statement, Stall::kNotSelected) += now - could;
  ++statement.issued;
  ++activity_.issued;
  activity_.pipe_cycles[static_cast<int>(op.pipe)] += op.interval;
  // The cache of operands is lost when another warp issues.
  const int words =
      op.operand_words - (std::exchange(scheduler.last, index) == index ? op.reused_words : 0);
  warp.since = now + 1;
  scheduler.operands_read = std::max(scheduler.operands_read, now) + words * kOperandWordCycles;
  scheduler.next = scheduler.free = std::max(now + op.dispatch, scheduler.operands_read);
  pipe = now + op.interval;

  double done = now + op.latency;
  Stall cause = op.pipe == Pipe::kTensor ? Stall::kTensorCore : Stall::kDependency;
  if (op.action != Action::kCompute) {
    warp.held_until = 0;
    const bool is_queued = op.pipe == Pipe::kMemory;
    const double sent = is_queued ? scheduler.addresses.serve(now, kAddressCycles) : now;
    done = act(scheduler, warp, op, now);
    done =
        std::max(done, is_queued ? sent + std::min<double>(op.latency, hardware_.l1_latency) : 0);
    const bool is_global = op.action != Action::kConstantLoad && is_traced(op.action) &&
                           !std::bit_cast<Footprint>(warp.words[op.word]).is_shared;
    cause = is_global ? Stall::kGlobalMemory : Stall::kSharedMemory;
    if (warp.held_until > warp.since) {
      cycles_of(statement, warp.held_by) += warp.held_until - warp.since;
      warp.since = warp.held_until;
    }
  }
  if (op.scoreboard != kNoScoreboard && done > warp.scoreboards[op.scoreboard]) {
    warp.scoreboards[op.scoreboard] = done;
    warp.scoreboard_causes[op.scoreboard] = cause;
  }
  if (warp.is_blocked) {
    warp.blocked_at = &statement;
    candidate.ready = kNever;
    return;
  }
  candidate.ready = advance(warp, now);
  candidate.pipe = warp.op->pipe;
}

inline double Multiprocessor::advance(WarpState& warp, double now) {
  double ready = 0;
  Stall cause = Stall::kDependency;
  if (warp.op != warp.last_op) {
    ready = now + (++warp.op)->delay;
  } else {
    ready = enter_stretch(warp, now);
    cause = Stall::kBranch;
  }
  warp.fetched += warp.fetch_cycles;
  if (warp.fetched > ready) {
    ready = warp.fetched;
    cause = Stall::kBranch;
  }
  for (u64 waits = warp.op->waits; waits != 0; waits &= waits - 1) {
    const int board = std::countr_zero(waits);
    if (warp.scoreboards[board] <= ready) continue;
    ready = warp.scoreboards[board];
    cause = warp.scoreboard_causes[board];
  }
  warp.waits_for = cause;
  return std::max(ready, warp.since);
}

double Multiprocessor::enter_stretch(WarpState& warp, double now) {
  const std::vector<Catalog::Entry>& stretches = surroundings_.catalog.stretches();
  const u32* end = warp.trace->steps.data() + warp.trace->steps.size();
  bool has_branched = warp.op->is_branch;
  double ready = now + 1 + (warp.op->traits.rejoins ? kRejoinCycles : 0);
  warp.fetched = warp.fetch_cycles = 0;
  while (warp.next_words != end) {
    const u32 number = *warp.next_words & ~kOtherLanes;
    if (number != *warp.next_words) ready += kSwitchCycles;
    const Catalog::Entry& entry = stretches[number];
    const Stretch& stretch = *entry.stretch;
    if (number != warp.stretch + 1) {
      ready += hardware_.branch_latency - 1;
    } else if (has_branched) {
      ready += hardware_.branch_latency * kFallThroughShare - 1;
    }
    if (has_branched && warp.op->traits.rejoins_after_loop &&
        stretch.loop != stretches[warp.stretch].stretch->loop)
      ready += kRejoinCycles;
    has_branched = false;
    const bool is_unrolled = stretch.trips > 1 && repeats(warp.next_words, end, stretch);
    const std::vector<Op>& ops = is_unrolled ? stretch.unrolled : stretch.ops;
    warp.stretch = number;
    warp.words = warp.next_words;
    warp.next_words += stretch.words * (is_unrolled ? stretch.trips : 1);
    if (ops.empty()) continue;
    warp.op = ops.data();
    warp.last_op = &ops.back();
    warp.statements = entry.statements;
    if (!entry.is_cached || stretch.outgrows_cache) {
      warp.fetched = entry.is_cached ? ready : fetch(number, ready);
      if (stretch.outgrows_cache) warp.fetched = std::max(warp.fetched, ready);
      warp.fetch_cycles = static_cast<float>(hardware_.instruction_miss / kInstructionsPerLine);
    }
    return ready;
  }
  warp.op = warp.last_op = &kEnd;
  return ready;
}

// Code is fetched a little ahead of what has run. A jump beyond that waits for L2, and for DRAM
// unless another SM has been there.
double Multiprocessor::fetch(u32 number, double time) {
  const std::vector<Catalog::Entry>& stretches = surroundings_.catalog.stretches();
  if (number >= fetch_starts_.size()) fetch_starts_.resize(stretches.size(), kNever);
  double& start = fetch_starts_[number];
  if (start != kNever) return start;
  const u32 address = stretches[number].stretch->address;
  if (number == 0) return start = time;
  for (u32 before = number; address != 0 && before-- > 0;) {
    const Stretch& earlier = *stretches[before].stretch;
    const u32 end = earlier.address + earlier.ops.size() + earlier.unrolled.size();
    if (fetch_starts_[before] != kNever && address <= end + kPrefetchedInstructions) {
      return start = time;
    }
    if (earlier.address == 0 || address > end + kPrefetchedInstructions) break;
  }
  const auto first = surroundings_.first_fetches.try_emplace(number, time).first;
  return start = std::max(time + hardware_.l2_latency, first->second + hardware_.dram_latency);
}

void Multiprocessor::retire(Scheduler& scheduler, std::size_t index, double now) {
  const WarpState& warp = *scheduler.warps[index].warp;
  scheduler.warps.erase(scheduler.warps.begin() + static_cast<s64>(index));
  scheduler.last = scheduler.warps.size();
  activity_.warp_cycles += now;
  BlockState& block = *warp.block;
  // A block keeps its place until its stores have reached L2.
  block.end = std::max(
      {block.end, now, warp.bulk_reads.last(), warp.global_done - hardware_.l2_latency / 2});
  activity_.cycles += std::max(0.0, now - std::max(block.start, active_until_));
  active_until_ = std::max(active_until_, now);
  if (--block.live_warps == 0) surroundings_.finished.push_back(&block);
}

void Multiprocessor::wake(WarpState& warp, double time) {
  warp.is_blocked = false;
  if (time > warp.since) {
    cycles_of(*warp.blocked_at, Stall::kBarrier) += time - warp.since;
    warp.since = time;
  }
  Scheduler& scheduler = schedulers_[warp.scheduler];
  Candidate& candidate = *std::ranges::find(scheduler.warps, &warp, &Candidate::warp);
  candidate.ready = advance(warp, warp.since - 1);
  candidate.pipe = warp.op->pipe;
  scheduler.next = std::min(scheduler.next, std::max(candidate.ready, scheduler.free));
  next_event_ = std::min(next_event_, scheduler.next);
}

void Multiprocessor::wake_all(double time) {
  for (const Scheduler& scheduler : schedulers_) {
    for (const Candidate& candidate : scheduler.warps) {
      if (candidate.warp->is_blocked) wake(*candidate.warp, time);
    }
  }
}

}  // namespace warpsmith::sim::timing
