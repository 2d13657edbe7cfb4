// What the instructions do that are more than arithmetic.
#include <bit>

#include "sim/timing/gpu/multiprocessor.hpp"

namespace warpsmith::sim::timing {
namespace {

constexpr u32 kAllGroups = 0xFFFF;
// A scheduler takes the next wgmma this long before its tensor core can start it.
constexpr double kProductQueueCycles = 256;
constexpr double kBulkIssueCycles = 60;

}  // namespace

double Multiprocessor::act(Scheduler& scheduler, WarpState& warp, const Op& op, double now) {
  switch (op.action) {
    case Action::kShuffle:
      return memory_.occupy(now, op.interval / static_cast<double>(schedulers_.size())) +
             op.latency;
    case Action::kFence:
      warp.hold(std::max(now, warp.global_done) + op.latency, Stall::kFence);
      break;
    case Action::kSleep:
      warp.hold(now + warp.words[op.word] * hardware_.clock_mhz / 1000, Stall::kSleep);
      break;
    case Action::kSlowPath: {
      const auto path = std::bit_cast<SlowPath>(warp.words[op.word]);
      activity_.issued += path.instructions;
      scheduler.next = scheduler.free += path.issue_cycles;
      warp.hold(now + path.latency, Stall::kDependency);
      break;
    }
    case Action::kConstantLoad:
      return memory_.load_constant(std::bit_cast<ConstantRead>(warp.words[op.word]), now);
    case Action::kCommitCopies: warp.copies.commit(); break;
    case Action::kWaitCopies:
      warp.hold(op.argument == kAllGroups ? warp.copies.last() : warp.copies.wait(op.argument),
                Stall::kGlobalMemory);
      break;
    case Action::kCommitBulk:
      warp.bulk_reads.commit();
      warp.bulk_writes.commit();
      break;
    case Action::kWaitBulk:
      warp.hold((op.traits.sources_only ? warp.bulk_reads : warp.bulk_writes).wait(op.argument),
                Stall::kGlobalMemory);
      break;
    case Action::kWgmma: start_product(scheduler, warp, op, now); break;
    case Action::kCommitWgmma: warp.products.commit(); break;
    case Action::kWaitWgmma: warp.hold(warp.products.wait(op.argument), Stall::kTensorCore); break;
    case Action::kArriveAfterCopies:
    case Action::kBarrier:
    case Action::kArrive:
    case Action::kWait: synchronize(warp, op, now); break;
    default: return access(warp, op, now);
  }
  return now;
}

// It takes as long as its arithmetic, or as reading its operands beside all else in shared memory.
void Multiprocessor::start_product(Scheduler& scheduler, WarpState& warp, const Op& op,
                                   double now) {
  double& free = tensor_cores_[warp.scheduler];
  const double reading = op.argument / hardware_.l1_bytes_per_cycle;
  const double read = memory_.occupy(now, reading) + reading;
  free = std::max(std::max(free, now) + op.interval, read);
  scheduler.pipes[static_cast<int>(Pipe::kTensor)] = std::max(now + 2, free - kProductQueueCycles);
  warp.products.add(free + hardware_.wgmma_latency);
}

void Multiprocessor::signal(WarpState& warp, const Op& op, double time) const {
  for (u32 next = warp.words[op.word + kSignals]; next != 0;) {
    const Signal& signal = warp.trace->signals[next - 1];
    const bool travels = signal.is_remote && op.action == Action::kArrive;
    warp.block->cluster->phases.signal(signal.phase,
                                       time + (travels ? hardware_.remote_shared_latency : 0));
    next = signal.next;
  }
}

void Multiprocessor::synchronize(WarpState& warp, const Op& op, double now) {
  Phases& phases = warp.block->cluster->phases;
  const double half_trip = hardware_.mbarrier_latency / 2;
  if (op.action == Action::kWait) {
    warp.hold(now + half_trip, Stall::kBarrier);
    if (const u32 phase = warp.words[op.word]) phases.await(phase, warp);
    return;
  }
  const u32 first = warp.words[op.word + kSignals];
  if (first == 0) return;
  if (op.action == Action::kArriveAfterCopies) {
    return signal(warp, op, std::max(now, warp.copies.last()) + hardware_.mbarrier_latency);
  }
  // An arrival follows the warp's stores to shared memory.
  const double arrival =
      std::max(barriers_.serve(now, hardware_.barrier_per_warp), warp.shared_done);
  const double latency = op.traits.on_cluster            ? hardware_.cluster_barrier_latency
                         : op.action == Action::kBarrier ? hardware_.barrier_latency
                                                         : hardware_.mbarrier_latency;
  signal(warp, op, arrival + latency);
  if (op.action == Action::kBarrier) phases.await(warp.trace->signals[first - 1].phase, warp);
}

double Multiprocessor::access(WarpState& warp, const Op& op, double now) {
  const u32* words = warp.words + op.word;
  if (words[kFootprint] == 0) {
    if (op.action == Action::kBulkCopy) signal(warp, op, now);
    return now;
  }
  const Request request{op,
                        std::bit_cast<Footprint>(words[kFootprint]),
                        warp.trace->transfers.data(),
                        warp.local_line,
                        now,
                        static_cast<u32>(warp.block->slot)};
  if (op.action == Action::kBulkCopy) {
    const Response response = memory_.copy_in_bulk(request);
    warp.hold(now + kBulkIssueCycles, Stall::kMemoryQueue);
    signal(warp, op, response.done);
    if (response.sources_read != 0) {
      warp.bulk_reads.add(response.sources_read);
      warp.bulk_writes.add(response.done);
    }
    return now;
  }
  const double done = memory_.access(request).done;
  const bool is_shared = request.footprint.is_shared;
  const double latency = is_shared ? hardware_.shared_latency : hardware_.l2_latency;
  if (op.action == Action::kAsyncCopy) {
    warp.copies.add(done + hardware_.shared_latency);
  } else if (op.action == Action::kAsyncStore) {
    signal(warp, op, done);
  } else if (op.action != Action::kLoad) {
    double& last = is_shared ? warp.shared_done : warp.global_done;
    last = std::max(last, is_shared ? done - latency : done);
    if (is_shared && op.traits.retries) warp.hold(done, Stall::kSharedMemory);
  }
  if (op.traits.has_flag) {
    Flags& flags = surroundings_.flags;
    if (words[kAwaitedWrites] != 0) {
      flags.await(words[kAwaitedFlag], words[kAwaitedWrites], latency, warp);
    }
    if (warp.is_blocked) {
      warp.flag_to_write = words[kWrittenFlag];
    } else if (words[kWrittenFlag] != 0) {
      flags.write(words[kWrittenFlag], std::max(done, warp.held_until) - latency / 2);
    }
  }
  return done;
}

}  // namespace warpsmith::sim::timing
