// The barriers of blocks and clusters, and fences.
#include <algorithm>
#include <atomic>

#include "core/error.hpp"
#include "sim/ptx/exec/instructions/lanewise.hpp"
#include "sim/ptx/exec/instructions/opcodes.hpp"
#include "sim/ptx/exec/instructions/plumbing.hpp"
#include "sim/ptx/exec/warp.hpp"

namespace warpsmith::sim::ptx {
namespace {

using enum Type;

enum Arrival : u32 { kWaits, kGoesOn, kVotes };

// op[2] is the barrier, op[3] its number of threads, and op[4] each lane's vote.
void arrive_at_barrier(Warp& warp, const Instruction& in) {
  const int lane = first_lane(warp.active);
  const u32 id = warp.values<u32>(in.op[2])[lane];
  const u32 expected = warp.values<u32>(in.op[3])[lane];
  if (id >= kNamedBarriers || expected % kLanes != 0) {
    warp.illegal(
        in,
        fmt::format("barrier {} for {} threads: there are 16 barriers, and they count whole warps",
                    id, expected));
  }
  NamedBarrier& barrier = warp.block.barriers[id];
  const auto threads = [&](u32 count) {
    return count != 0 ? count : static_cast<u32>(warp.block.warps.size()) * kLanes;
  };
  if (barrier.arrived != 0 && threads(barrier.expected) != threads(expected)) {
    warp.illegal(
        in, fmt::format("barrier {} is for {} threads here, but for {} where other warps arrived",
                        id, threads(expected), threads(barrier.expected)));
  }
  barrier.expected = expected;
  barrier.arrived += kLanes;
  if (in.mode == kVotes) {
    for (const int voter : each_lane(warp.active))
      barrier.votes += warp.values<u32>(in.op[4])[voter];
    barrier.voters += std::popcount(warp.active);
  }
  if (in.mode != kGoesOn) {
    barrier.sleepers |= 1U << warp.index;
    warp.sleep();
  }
  if (warp.observer != nullptr) warp.observer->on_arrive(warp.actor(in), &barrier);
  warp.block.release_if_complete(barrier);
}

enum Tally : u32 { kCount, kAll, kAny };

void read_tally(Warp& warp, const Instruction& in) {
  if (in.mode == kCount) {
    std::fill_n(warp.values<u32>(in.op[0]), kLanes, warp.barrier_votes);
  } else {
    const bool outcome =
        in.mode == kAll ? warp.barrier_votes == warp.barrier_voters : warp.barrier_votes != 0;
    warp.predicate(in.op[0]) = outcome ? kAllLanes : 0;
  }
}

void arrive_at_cluster(Warp& warp, const Instruction& in) {
  if ((warp.cluster_arrived & warp.active) != 0) {
    warp.illegal(in, "a thread arrives at the cluster's barrier twice, without waiting between");
  }
  Cluster& cluster = warp.block.cluster;
  if (warp.observer != nullptr) warp.observer->on_arrive(warp.actor(in), &cluster);
  warp.cluster_arrived |= warp.active;
  cluster.note_arrivals(std::popcount(warp.active));
}

void wait_for_cluster(Warp& warp, const Instruction& in) {
  if ((warp.cluster_arrived & warp.active) != 0) return warp.retry_later(in, Wait::kClusterBarrier);
  if (warp.observer != nullptr) warp.observer->on_pass(warp, warp.active, &warp.block.cluster);
}

void decode_cluster_barrier(Decoder& d) {
  const bool arrives = d.take_one_of({"arrive", "wait"}) == 0;
  Order order = arrives ? Order::kRelease : Order::kAcquire;
  Scope scope = Scope::kCluster;
  d.take_ordering(order, scope);
  d.take("aligned");
  Instruction& in =
      arrives ? d.emit(arrive_at_cluster, {}) : d.emit(wait_for_cluster, {}, Flow::kControl);
  in.order = order;
  in.scope = scope;
}

// `bar` is `barrier` with .aligned.
template <bool kIsBar>
void decode_barrier(Decoder& d) {
  if (d.take("warp")) return decode_warp_barrier(d);
  if (d.take("cluster")) return decode_cluster_barrier(d);
  d.take("cta");
  const bool is_aligned = d.take("aligned") || kIsBar;
  const int arrival = d.take_one_of({"sync", "arrive", "red"});
  if (arrival < 0) d.refuse("it needs .sync, .arrive or .red");
  const int first = arrival == kVotes ? 1 : 0;
  const bool has_count = d.operand_count() > 1 + 2 * first;
  const Operand vote = arrival != kVotes ? Operand{}
                                         : d.compute(predicate_to_word_handler(), Width::kWord,
                                                     {d.source(has_count ? 3 : 2, kPred)});
  Instruction& in =
      d.emit(arrive_at_barrier,
             {d.temporary(Width::kWord), d.temporary(Width::kPredicate), d.source(first, kU32),
              has_count ? d.source(first + 1, kU32) : Operand{}, vote,
              d.constant(kAllLanes, Width::kWord)},
             Flow::kCollective);
  in.mode = arrival;
  in.meets_whole_block = is_aligned && !has_count;
  in.order = Order::kRelease;
  if (arrival != kVotes) return;
  const int tally = d.take_one_of({"popc", "and", "or"});
  if (tally < 0) d.refuse("it names no operation");
  const Type type = d.take_type_of({tally == kCount ? kU32 : kPred});
  d.emit_pure(read_tally, {d.destination(0, type)}).mode = tally;
}

void fence(Warp& warp, const Instruction& in) {
  if (in.scope == Scope::kDevice) std::atomic_thread_fence(std::memory_order_seq_cst);
  if (warp.observer != nullptr)
    warp.observer->on_fence(warp.actor(in), static_cast<FenceKind>(in.mode));
}

void emit_fence(Decoder& d, FenceKind kind, Order order, Scope scope) {
  Instruction& in = d.emit(fence, {});
  in.mode = static_cast<u32>(kind);
  in.order = order;
  in.scope = scope;
}

void decode_fence(Decoder& d) {
  Order order = Order::kAcquireRelease;
  Scope scope = Scope::kDevice;
  d.take_ordering(order, scope);
  d.take_one_of({"sc", "gl"});
  d.take("mbarrier_init");
  d.take_starting("sync_restrict");
  if (!d.take("proxy")) return emit_fence(d, FenceKind::kMemory, order, scope);
  d.take_space();
  if (!d.take_starting("async").empty())
    return emit_fence(d, FenceKind::kAsyncProxy, order, Scope::kBlock);
  d.take_one_of({"alias", "tensormap::generic"});
}

// An earlier kernel has always finished, so only the checks care.
void decode_griddepcontrol(Decoder& d) {
  if (d.take_one_of({"wait", "launch_dependents"}) == 0) {
    emit_fence(d, FenceKind::kGridDependency, Order::kAcquire, Scope::kBlock);
  }
}

}  // namespace

Opcodes barrier_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"bar", decode_barrier<true>},
                                        {"barrier", decode_barrier<false>},
                                        {"fence", decode_fence},
                                        {"membar", decode_fence},
                                        {"griddepcontrol", decode_griddepcontrol}};
  return kOpcodes;
}

}  // namespace warpsmith::sim::ptx
