// The mbarrier instructions. op[1] is the barrier's address, and op[2] a count or a phase.
#include "sim/ptx/exec/mbarrier.hpp"

#include "core/error.hpp"
#include "sim/ptx/exec/access.hpp"
#include "sim/ptx/exec/instructions/lanewise.hpp"
#include "sim/ptx/exec/instructions/opcodes.hpp"

namespace warpsmith::sim::ptx {
namespace {

using enum Type;

constexpr u32 kExpectsBytes = 1;
constexpr u32 kDrops = 2;

u32 argument(const Warp& warp, const Instruction& in, int place, int lane) {
  return warp.values<u32>(in.op[place])[lane];
}

Mbarrier barrier_of(Warp& warp, const Instruction& in, int lane) {
  const Mbarrier barrier(warp, in, lane, argument(warp, in, 1, lane));
  if (in.space == Space::kShared && &barrier.block() != &warp.block) {
    warp.stop(in, lane, Defect::kIllegalInstruction,
              "the mbarrier is in another block, which this form cannot reach");
  }
  return barrier;
}

void initialize(Warp& warp, const Instruction& in) {
  Located located;
  locate(warp, in,
         {Space::kShared, in.op[1], 0, sizeof(MbarrierState), AccessKind::kWrite, warp.active},
         located);
  for (const int lane : each_lane(located.lanes)) {
    const u32 count = argument(warp, in, 2, lane);
    if (count == 0 || count > MbarrierState::kMaxCount) {
      warp.stop(in, lane, Defect::kIllegalInstruction,
                fmt::format("an mbarrier for {} arrivals; it must be from 1 to {}", count,
                            MbarrierState::kMaxCount));
    }
    *reinterpret_cast<MbarrierState*>(located.host[lane]) = {0, MbarrierState::kValid, count, count,
                                                             0};
  }
}

void invalidate(Warp& warp, const Instruction& in) {
  for (const int lane : each_lane(warp.active)) barrier_of(warp, in, lane).state().validity = 0;
}

// The mode is the sign of the change.
void change_bytes(Warp& warp, const Instruction& in) {
  for (const int lane : each_lane(warp.active)) {
    barrier_of(warp, in, lane)
        .expect_bytes(s64{argument(warp, in, 2, lane)} * static_cast<s32>(in.mode));
  }
}

// A GPU drops an arrival at a block that has exited, unless another has taken its place.
bool misses_its_block(Warp& warp, const Instruction& in, int lane) {
  const u32 rank = argument(warp, in, 1, lane) >> kRankShift;
  const auto& blocks = warp.block.cluster.blocks;
  if (in.space == Space::kShared || rank >= blocks.size() || blocks[rank].live_warps != 0) {
    return false;
  }
  if (warp.grid().options.checks.shared_races) {
    warp.report(in, lane, Defect::kSharedRace,
                fmt::format("an arrival at an mbarrier of block {} of the cluster, which has "
                            "exited; that block must first wait at a barrier of the cluster",
                            rank));
  }
  return true;
}

// The state that it gives back is the phase, with the pending count above it.
void arrive(Warp& warp, const Instruction& in) {
  for (const int lane : each_lane(warp.active)) {
    if (misses_its_block(warp, in, lane)) continue;
    const Mbarrier barrier = barrier_of(warp, in, lane);
    MbarrierState& state = barrier.state();
    if (state.pending == 0) barrier.drain();
    u32 count = argument(warp, in, 2, lane);
    if ((in.mode & kExpectsBytes) != 0) barrier.expect_bytes(std::exchange(count, 1));
    if ((in.mode & kDrops) != 0) state.expected -= count;
    warp.values<u64>(in.op[0])[lane] = u64{state.pending} << 1 | state.phase;
    if (warp.observer != nullptr) warp.observer->on_arrive({warp, in, 1U << lane}, &state);
    barrier.arrive(count);
  }
  // Whoever this releases runs at once, which shows up a buffer that was released too early.
  warp.yield_soon();
}

void test_phase(Warp& warp, const Instruction& in) {
  u32 complete = 0;
  for (u32 rest = warp.active; rest != 0;) {
    const int first = first_lane(rest);
    const u32 parity = argument(warp, in, 2, first) & 1;
    u32 same = 0;
    for (int lane = 0; lane < kLanes; ++lane) {
      const u32 differs = (argument(warp, in, 1, lane) ^ argument(warp, in, 1, first)) |
                          ((argument(warp, in, 2, lane) & 1) ^ parity);
      same |= kLaneBit<u32>[lane] & -u32{differs == 0};
    }
    same &= rest;
    rest &= ~same;
    const Mbarrier barrier = barrier_of(warp, in, first);
    if (barrier.state().phase == parity) barrier.drain();
    if (barrier.state().phase == parity) {
      warp.note_poll(in, &barrier.state(), true);
      continue;
    }
    complete |= same;
    if (warp.tracer != nullptr) warp.tracer->on_phase_seen(in, &barrier.state());
    if (warp.observer != nullptr) warp.observer->on_pass(warp, same, &barrier.state());
  }
  warp.set_predicate(in.op[0], complete);
}

void decode_mbarrier(Decoder& d) {
  enum { kInit, kInval, kExpect, kComplete, kArrive, kArriveDrop, kTest, kTry, kPendingCount };
  const int kind = d.take_one_of({"init", "inval", "expect_tx", "complete_tx", "arrive",
                                  "arrive_drop", "test_wait", "try_wait", "pending_count"});
  if (kind < 0) d.refuse("it names no operation");
  d.take_type_of({kB64});
  if (kind == kPendingCount) {
    emit_operation(d, slow([](u64 state) { return static_cast<u32>(state >> 1); }), kU32, {kB64});
    return;
  }
  const bool waits = kind >= kTest;
  const Space space = d.take_space();
  Order order = kind == kInit ? Order::kWeak : waits ? Order::kAcquire : Order::kRelease;
  Scope scope = Scope::kBlock;
  d.take_ordering(order, scope);
  d.take_one_of({"parity", "noComplete"});
  const int place = kind >= kArrive ? 1 : 0;
  // The low word of a generic address is the shared one.
  const Operand address = d.address_value(place, Space::kShared);
  const Operand value =
      d.operand_count() > place + 1 ? d.source(place + 1, kU32) : d.constant(1, Width::kWord);
  const Operand result = place == 0 ? Operand{} : d.destination(0, waits ? kPred : kB64);
  const Handler handlers[] = {initialize, invalidate, change_bytes, change_bytes, arrive, arrive};
  const u32 mode = kind == kExpect     ? 1
                   : kind == kComplete ? -1
                                       : (d.take("expect_tx") ? kExpectsBytes : 0) |
                                             (kind == kArriveDrop ? kDrops : 0);
  Instruction& in =
      d.emit(waits ? vectorized<test_phase>() : handlers[kind], {result, address, value});
  in.mode = mode;
  in.space = waits ? Space::kShared : space;
  in.order = order;
  in.scope = scope;
}

}  // namespace

Opcodes mbarrier_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"mbarrier", decode_mbarrier}};
  return kOpcodes;
}

}  // namespace warpsmith::sim::ptx
