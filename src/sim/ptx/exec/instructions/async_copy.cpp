// cp.async and st.async. A copy's destination holds poison from its start until it is waited for.
#include <algorithm>

#include "core/error.hpp"
#include "sim/ptx/exec/access.hpp"
#include "sim/ptx/exec/instructions/lanewise.hpp"
#include "sim/ptx/exec/instructions/memory.hpp"
#include "sim/ptx/exec/instructions/opcodes.hpp"
#include "sim/ptx/exec/mbarrier.hpp"

namespace warpsmith::sim::ptx {
namespace {

using enum Type;

struct LaneCopies {
  std::array<u64, kLanes> to;
  std::array<u64, kLanes> from;
  std::array<u8, kLanes> bytes_read;  // The rest is filled with zeros.
};

// Lanes that read only part of the size are checked for that part alone.
void locate_sources(Warp& warp, const Instruction& in, u32 size, Ticket ticket,
                    LaneCopies& copies) {
  const u32* wanted = warp.values<u32>(in.op[2]);
  u32 whole = 0;
  u32 partial = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    whole |= kLaneBit<u32>[lane] & -u32{wanted[lane] == size};
    partial |= kLaneBit<u32>[lane] & -u32{wanted[lane] != 0};
  }
  Located from;
  locate(warp, in,
         {Space::kGlobal, in.op[1], 0, size, AccessKind::kRead, whole & warp.active, ticket}, from);
  std::copy_n(from.host, kLanes, copies.from.begin());
  copies.bytes_read.fill(size);
  for (const int lane : each_lane(partial & ~whole & warp.active)) {
    if (wanted[lane] > size) {
      warp.stop(in, lane, Defect::kIllegalInstruction,
                fmt::format("it reads {} bytes for a copy of {}", wanted[lane], size));
    }
    const u64 address = warp.values<u64>(in.op[1])[lane];
    const auto range = locate_range(warp, in, lane, Space::kGlobal, address, wanted[lane], size,
                                    AccessKind::kRead);
    if (!range) continue;
    copies.from[lane] = address;
    copies.bytes_read[lane] = wanted[lane];
    if (warp.observer != nullptr) {
      warp.observer->on_access({{warp, in, 1U << lane},
                                AccessKind::kRead,
                                range->target,
                                copies.from.data(),
                                wanted[lane],
                                ticket});
    }
  }
}

// op[0] is the destination, op[1] the source, and op[2] the number of bytes to read.
template <u32 kSize>
void start_copy(Warp& warp, const Instruction& in) {
  const Ticket ticket = ++warp.worker->tickets;
  LaneCopies copies;
  locate_sources(warp, in, kSize, ticket, copies);
  Located to;
  locate(warp, in, {Space::kShared, in.op[0], 0, kSize, AccessKind::kWrite, warp.active, ticket},
         to);
  std::copy_n(to.host, kLanes, copies.to.begin());
  for (const u64 host : copies.to) std::memset(reinterpret_cast<void*>(host), kPoison, kSize);
  for (const u64 host : copies.from) __builtin_prefetch(reinterpret_cast<const void*>(host), 0, 2);
  const auto complete = [copies](u32 lanes) {
    for (const int lane : each_lane(lanes)) {
      auto* into = reinterpret_cast<std::byte*>(copies.to[lane]);
      const auto* from = reinterpret_cast<const std::byte*>(copies.from[lane]);
      if (copies.bytes_read[lane] == kSize) {
        std::memcpy(into, from, kSize);
      } else {
        std::memset(into, 0, kSize);
        std::memcpy(into, from, copies.bytes_read[lane]);
      }
    }
  };
  if (to.lanes != 0) warp.copies.push({to.lanes, &in, complete, ticket});
}

void commit_copies(Warp& warp, const Instruction& /*in*/) { warp.copies.commit(warp.active); }

void wait_for_copies(Warp& warp, const Instruction& in) {
  warp.copies.wait(warp, warp.active, in.mode);
}

// The mode is 1 if the barrier's count already includes this arrival. Lanes that name one barrier
// make one transfer.
void arrive_after_copies(Warp& warp, const Instruction& in) {
  const u32* addresses = warp.values<u32>(in.op[0]);
  for (u32 rest = warp.active; rest != 0;) {
    const int first = first_lane(rest);
    u32 lanes = 0;
    for (const int lane : each_lane(rest))
      lanes |= u32{addresses[lane] == addresses[first]} << lane;
    rest &= ~lanes;
    const Mbarrier barrier(warp, in, first, addresses[first]);
    if (in.mode == 0) barrier.state().pending += std::popcount(lanes);
    const auto taken = std::make_shared<std::vector<AsyncQueue::Entry>>(warp.copies.take(lanes));
    const auto finish = [taken, barrier](u32 which) {
      for (AsyncQueue::Entry& entry : *taken) {
        if ((entry.lanes & which) == 0) continue;
        entry.complete(entry.lanes & which);
        entry.lanes &= ~which;
        barrier.note_signal(entry.ticket);
      }
      std::erase_if(*taken, [](const AsyncQueue::Entry& entry) { return entry.lanes == 0; });
    };
    // The lanes may also wait for these copies themselves.
    warp.copies.push({lanes, &in, finish});
    barrier.add_transfer([finish, barrier, lanes] {
      finish(lanes);
      // The arrivals may end one phase and begin the next.
      for (u32 left = std::popcount(lanes); left > 0;) {
        const u32 count = std::clamp<u32>(barrier.state().pending, 1, left);
        barrier.arrive(count);
        left -= count;
      }
    });
  }
}

void decode_cp(Decoder& d) {
  const bool reduces = d.take("reduce");
  if (!d.take("async")) d.refuse("the simulator does not know this instruction");
  if (d.take("bulk")) return decode_bulk_copy(d, reduces);
  const int control = d.take_one_of({"commit_group", "wait_all", "wait_group"});
  if (control == 0 || control == 1) d.emit(commit_copies, {});
  if (control >= 1) d.emit(wait_for_copies, {}).mode = control == 2 ? d.immediate(0) : 0;
  if (control >= 0) return;
  d.take_space();
  if (d.take("mbarrier") && d.take("arrive") && d.take("b64")) {
    d.emit(arrive_after_copies, {d.address_value(0, Space::kShared)}).mode = d.take("noinc");
    return;
  }
  d.take("global");
  const int operands = d.operand_count() - (take_cache_hints(d) ? 1 : 0);
  const s64 size = d.immediate(2);
  if (size != 4 && size != 8 && size != 16) d.refuse("it must copy 4, 8 or 16 bytes");
  Operand bytes_read = d.constant(size, Width::kWord);
  if (operands > 3) {
    const ast::Operand& extra = d.operand(3);
    const bool ignores =
        extra.kind == ast::Operand::Kind::kRegister && d.register_type(extra) == kPred;
    bytes_read = ignores ? d.compute(select_handler(kU32), Width::kWord,
                                     {{}, bytes_read, d.source(3, kPred)})
                         : d.source(3, kU32);
  }
  d.emit(size == 4   ? vectorized<start_copy<4>>()
         : size == 8 ? vectorized<start_copy<8>>()
                     : vectorized<start_copy<16>>(),
         {d.address_value(0, Space::kShared), d.address_value(1, Space::kGlobal), bytes_read});
}

struct AsyncStoreMode {
  AtomicUpdate update;
  u16 count;
};

// op[0] is the destination and op[1] the mbarrier; the data follows.
void start_async_store(Warp& warp, const Instruction& in) {
  const auto mode = std::bit_cast<AsyncStoreMode>(in.mode);
  const u32 size = size_of(mode.update.type);
  const u32 bytes = size * mode.count;
  const AccessKind kind = mode.update.operation == AtomicOperation::kExchange ? AccessKind::kWrite
                                                                              : AccessKind::kAtomic;
  for (const int lane : each_lane(warp.active)) {
    const Ticket ticket = ++warp.worker->tickets;
    Located to;
    locate(warp, in, {Space::kCluster, in.op[0], 0, bytes, kind, 1U << lane, ticket}, to);
    if (to.lanes == 0) throw KernelStopped();
    std::array<u64, 4> data{};
    for (u32 i = 0; i < mode.count; ++i) {
      data[i] =
          size == 8 ? warp.values<u64>(in.op[2 + i])[lane] : warp.values<u32>(in.op[2 + i])[lane];
    }
    const Mbarrier barrier(warp, in, lane, warp.values<u32>(in.op[1])[lane]);
    barrier.add_transfer([=, host = to.host[lane]] {
      for (u32 i = 0; i < mode.count; ++i)
        mode.update.apply(reinterpret_cast<void*>(host + i * size), Space::kShared, data[i]);
      barrier.note_signal(ticket);
      barrier.expect_bytes(-s64{bytes});
    });
  }
}

}  // namespace

void decode_async_store(Decoder& d, bool reduces) {
  Order order = Order::kWeak;
  Scope scope = Scope::kCluster;
  d.take_ordering(order, scope);
  d.take_space();
  d.take("mbarrier::complete_tx::bytes");
  AsyncStoreMode mode{.count = static_cast<u16>(take_vector_length(d))};
  mode.update =
      reduces ? AtomicUpdate::take(d)
              : AtomicUpdate{AtomicOperation::kExchange,
                             d.take_type_of({kB32, kB64, kU32, kU64, kS32, kS64, kF32, kF64})};
  if (mode.count > 4 || mode.update.type == kB128) d.refuse("its type is not supported");
  std::array<Operand, 4> data;
  for (int i = 0; i < mode.count; ++i)
    data[i] = d.source(d.elements(1, mode.count)[i], mode.update.type);
  Instruction& in = d.emit(
      start_async_store, {d.address_value(0, Space::kCluster), d.address_value(2, Space::kCluster),
                          data[0], data[1], data[2], data[3]});
  in.mode = std::bit_cast<u32>(mode);
  in.order = order;
  in.scope = scope;
}

Opcodes copy_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"cp", decode_cp}};
  return kOpcodes;
}

}  // namespace warpsmith::sim::ptx
