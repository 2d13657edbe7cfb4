// Bulk copies and TMA. A plain bulk copy is a box of one row.
#include <memory>
#include <utility>

#include "core/error.hpp"
#include "sim/core/simd.hpp"
#include "sim/ptx/exec/access.hpp"
#include "sim/ptx/exec/instructions/memory.hpp"
#include "sim/ptx/exec/instructions/opcodes.hpp"
#include "sim/ptx/exec/instructions/reals.hpp"
#include "sim/ptx/exec/mbarrier.hpp"
#include "sim/ptx/exec/tensor_box.hpp"

namespace warpsmith::sim::ptx {
namespace {

using enum Type;

constexpr u32 kChunk = 16;

struct BulkMode {
  AtomicUpdate update{AtomicOperation::kExchange, kB8};  // An exchange is a plain copy.
  u8 rank = 0;                                           // 0 without a tensor map.
  bool is_im2col : 1 = false;
  bool multicasts : 1 = false;
  u8 unused : 6 = 0;

  bool reduces() const { return update.operation != AtomicOperation::kExchange; }
};

// The places of the operands. A tensor copy lists its coordinates, then its offsets.
enum { kShared, kGlobalOrMap, kSize, kBarrier, kRanks };

// One lane's instruction.
class BulkCopy {
 public:
  BulkCopy(Warp& warp, const Instruction& in, int lane)
      : warp_(warp), in_(in), lane_(lane), mode_(std::bit_cast<BulkMode>(in.mode)) {}

  void load() {
    const auto box = std::make_shared<Box>(find(false));
    const u32 address = word(in_.op[kShared]);
    const u32 barrier = word(in_.op[kBarrier]);
    if (!mode_.multicasts) return load_into(box, address, barrier);
    for (const u32 rank : each_lane(word(in_.op[kRanks]) & 0xFFFF)) {
      load_into(box, rank << kRankShift | (address & kSharedOffsetMask),
                rank << kRankShift | (barrier & kSharedOffsetMask));
    }
  }

  void store() {
    const auto box = std::make_shared<Box>(find(true));
    const u32 address = word(in_.op[kShared]);
    const AccessKind kind = mode_.reduces() ? AccessKind::kAtomic : AccessKind::kWrite;
    const Ticket read_ticket = ++warp_.worker->tickets;
    const Ticket write_ticket = ++warp_.worker->tickets;
    const std::byte* shared =
        locate_shared(*box, Space::kShared, address, AccessKind::kRead, read_ticket).host;
    check_rows(*box, kind, write_ticket);
    AtomicUpdate update = mode_.update;
    if (mode_.rank != 0) update.type = box->element == kTf32 ? kF32 : box->element;
    if (mode_.reduces() && size_of(update.type) == 1) illegal("bytes cannot be reduced");

    const auto staged = std::make_shared<std::vector<std::byte>>();
    const auto read = [=](u32) {
      staged->resize(box->bytes());
      for_each_chunk(*box, address, [&](std::size_t row, u32 within, s64 place) {
        std::memcpy(&(*staged)[row * box->row_bytes + within], shared + place, kChunk);
      });
    };
    const auto write = [=](u32) {
      for (std::size_t row = 0; row < box->rows.size(); ++row) {
        if (box->rows[row] == 0) continue;
        deliver(update, Space::kGlobal, reinterpret_cast<std::byte*>(box->rows[row]),
                &(*staged)[row * box->row_bytes + box->skipped], box->inside);
      }
    };
    warp_.bulk_reads.push({1U << lane_, &in_, read, read_ticket, warp_.frame->code});
    warp_.bulk_writes.push({1U << lane_, &in_, write, write_ticket});
    ++warp_.worker->effects;
  }

  void copy_between_blocks() {
    const Box box{.rows = {0}, .row_bytes = plain_size()};
    const Ticket ticket = ++warp_.worker->tickets;
    const Range from =
        locate_shared(box, Space::kShared, word(in_.op[kGlobalOrMap]), AccessKind::kRead, ticket);
    const Range to =
        locate_shared(box, Space::kCluster, word(in_.op[kShared]),
                      mode_.reduces() ? AccessKind::kAtomic : AccessKind::kWrite, ticket);
    const u32 bytes = box.row_bytes;
    if (!mode_.reduces()) std::memset(to.host, kPoison, bytes);
    signal_after(word(in_.op[kBarrier]), to, bytes, ticket, [=, update = mode_.update] {
      deliver(update, Space::kShared, to.host, from.host, bytes);
    });
  }

 private:
  u32 word(Operand operand) const { return warp_.values<u32>(operand)[lane_]; }
  u64 global_address() const { return warp_.values<u64>(in_.op[kGlobalOrMap])[lane_]; }
  [[noreturn]] void illegal(std::string message) const {
    warp_.stop(in_, lane_, Defect::kIllegalInstruction, std::move(message));
  }

  // visit(row, byte within the row, distance from `address` in shared memory)
  template <class Visit>
  static void for_each_chunk(const Box& box, u32 address, const Visit& visit) {
    for (std::size_t row = 0; row < box.rows.size(); ++row) {
      for (u32 within = 0; within < box.row_bytes; within += kChunk) {
        visit(row, within,
              s64{swizzled(address + row * box.pitch() + within, box.swizzle_bytes)} - address);
      }
    }
  }

  static void deliver(AtomicUpdate update, Space space, std::byte* to, const std::byte* from,
                      u32 bytes) {
    if (update.operation == AtomicOperation::kExchange) {
      std::memmove(to, from, bytes);
      return;
    }
    const u32 size = size_of(update.type);
    for (u32 i = 0; i < bytes; i += size) {
      u64 operand = 0;
      std::memcpy(&operand, from + i, size);
      update.apply(to + i, space, operand);
    }
  }

  u32 plain_size() const {
    const u32 size = word(in_.op[kSize]);
    if (size % kChunk != 0)
      illegal(fmt::format("a bulk copy of {} bytes, which is not a multiple of 16", size));
    return size;
  }

  Box find(bool is_store) const {
    if (mode_.rank == 0) {
      const u32 size = plain_size();
      if (size != 0 && global_address() == 0) illegal("a bulk copy at a null address");
      return {.rows = {size != 0 ? global_address() : 0}, .row_bytes = size, .inside = size};
    }
    const Range bytes = require_range(warp_, in_, lane_, Space::kGeneric, global_address(),
                                      sizeof(TensorMap), alignof(TensorMap), AccessKind::kRead);
    const auto map = decode_tensor_map(bytes.host);
    if (!map || bytes.target.space != Space::kGlobal) {
      illegal(
          "its address is not that of a tensor map in global or constant memory or a "
          "__grid_constant__ parameter");
    }
    if (map->rank != mode_.rank || map->is_im2col != mode_.is_im2col) {
      illegal(fmt::format("its tensor map is {}, of rank {}", map->is_im2col ? "im2col" : "tiled",
                          map->rank));
    }
    BoxPlace place;
    const Operand* list = warp_.operand_list(in_);
    for (int i = 0; i < map->rank; ++i) place.coordinates[i] = static_cast<s32>(word(list[i]));
    for (int i = 0; map->is_im2col && !is_store && i < map->rank - 2; ++i)
      place.offsets[i] = word(list[map->rank + i]);
    return find_box(warp_, in_, lane_, *map, place, is_store);
  }

  void tell(AccessKind kind, const Target& target, std::span<const HostRange> ranges,
            Ticket ticket) const {
    if (warp_.observer == nullptr || ranges.empty()) return;
    warp_.observer->on_bulk_access({{warp_, in_, 1U << lane_}, kind, target, ranges, ticket});
  }

  Range locate_shared(const Box& box, Space space, u32 address, AccessKind kind,
                      Ticket ticket) const {
    const Range range = require_range(warp_, in_, lane_, space, address, box.shared_bytes(),
                                      mode_.rank != 0 ? 128 : kChunk, kind);
    const HostRange whole{reinterpret_cast<u64>(range.host), box.shared_bytes()};
    tell(kind, range.target, {&whole, 1}, ticket);
    return range;
  }

  // A row that is out of bounds is reported and left out.
  void check_rows(Box& box, AccessKind kind, Ticket ticket) const {
    Target target;
    std::vector<HostRange> ranges;
    for (u64& row : box.rows) {
      if (row == 0) continue;
      const auto range =
          locate_range(warp_, in_, lane_, Space::kGlobal, row, box.inside, kChunk, kind);
      if (!range) row = 0;
      if (!range || warp_.observer == nullptr) continue;
      if (range->target.region != target.region)
        tell(kind, target, std::exchange(ranges, {}), ticket);
      target = range->target;
      ranges.push_back({row, box.inside});
    }
    tell(kind, target, ranges, ticket);
  }

  void load_into(const std::shared_ptr<Box>& box, u32 address, u32 barrier) const {
    const Ticket ticket = ++warp_.worker->tickets;
    check_rows(*box, AccessKind::kRead, ticket);
    const Range to = locate_shared(*box, Space::kCluster, address, AccessKind::kWrite, ticket);
    for_each_chunk(*box, address, [&](std::size_t, u32, s64 place) {
      std::memset(to.host + place, kPoison, kChunk);
    });
    signal_after(barrier, to, box->bytes(), ticket, [=] {
      for_each_chunk(*box, address, [&](std::size_t row, u32 within, s64 place) {
        std::array<u32, kChunk / 4> chunk{};
        const u32 offset = within - box->skipped;
        const auto* from = reinterpret_cast<const std::byte*>(box->rows[row] + offset);
        if (box->rows[row] != 0 && offset < box->inside) {
          if (box->inside - offset >= kChunk) {
            std::memcpy(chunk.data(), from, kChunk);
          } else {
            std::memcpy(chunk.data(), from, box->inside - offset);
          }
        }
        if (box->element == kTf32) std::ranges::transform(chunk, chunk.begin(), round_to_tf32);
        std::memcpy(to.host + place, chunk.data(), kChunk);
      });
    });
  }

  void signal_after(u32 address, const Range& to, u32 bytes, Ticket ticket,
                    std::function<void()> copy) const {
    const Mbarrier barrier(warp_, in_, lane_, address);
    if (&barrier.block() != to.target.block)
      illegal("its mbarrier is not in the block that it copies to");
    barrier.add_transfer([=, copy = std::move(copy)] {
      copy();
      barrier.note_signal(ticket);
      barrier.expect_bytes(-s64{bytes});
    });
  }

  Warp& warp_;
  const Instruction& in_;
  int lane_;
  BulkMode mode_;
};

template <void (BulkCopy::*kStart)()>
void start(Warp& warp, const Instruction& in) {
  for (const int lane : each_lane(warp.active)) (BulkCopy(warp, in, lane).*kStart)();
}

void commit_stores(Warp& warp, const Instruction& /*in*/) {
  warp.bulk_reads.commit(warp.active);
  warp.bulk_writes.commit(warp.active);
}

// The offset is 1 to wait only until the sources have been read.
void wait_for_stores(Warp& warp, const Instruction& in) {
  constexpr u32 kWritesInFlight = 16;  // More would only take memory.
  warp.bulk_reads.wait(warp, warp.active, in.mode);
  warp.bulk_writes.wait(warp, warp.active, in.offset != 0 ? in.mode + kWritesInFlight : in.mode);
}

std::vector<Operand> take_coordinates(Decoder& d, const ast::Operand& tensor, std::size_t rank) {
  if (tensor.items.size() != 2 || tensor.items[1].items.size() != rank) {
    d.refuse(fmt::format("it needs a tensor map and {} coordinates", rank));
  }
  std::vector<Operand> list;
  for (const ast::Operand& coordinate : tensor.items[1].items)
    list.push_back(d.source(coordinate, kS32));
  return list;
}

}  // namespace

void decode_bulk_copy(Decoder& d, bool reduces) {
  if (d.take("commit_group")) {
    d.emit(commit_stores, {});
    return;
  }
  if (d.take("wait_group")) {
    Instruction& in = d.emit(wait_for_stores, {});
    in.mode = static_cast<u8>(d.immediate(0));
    in.offset = d.take("read");
    return;
  }
  if (d.take("prefetch")) {
    while (!d.take_starting("").empty()) {
    }
    return;
  }
  BulkMode mode;
  if (d.take("tensor")) {
    mode.rank = d.take_one_of({"1d", "2d", "3d", "4d", "5d"}) + 1;
    mode.is_im2col = d.take_one_of({"tile", "im2col", "im2col_no_offs"}) > 0;
    if (mode.rank < (mode.is_im2col ? 3 : 1)) d.refuse("its rank is missing or too low");
  }
  const Space to = d.take_space();
  const Space from = d.take_space();
  mode.multicasts = d.take("multicast::cluster");
  d.take_one_of({"mbarrier::complete_tx::bytes", "bulk_group"});
  take_cache_hints(d);
  if (reduces) mode.update = AtomicUpdate::take(d, mode.rank == 0);
  if (mode.update.type == kB128) d.refuse("its type is not supported");
  const bool stores = to == Space::kGlobal && from == Space::kShared;
  const bool loads = is_shared(to) && from == Space::kGlobal && !reduces;
  if (!stores && !loads && (to != Space::kCluster || from != Space::kShared || mode.rank != 0)) {
    d.refuse("it cannot copy between these spaces");
  }
  const int far = stores ? 0 : 1;
  std::array<Operand, 6> op;
  op[kShared] = d.address_value(1 - far, Space::kShared);
  op[kGlobalOrMap] = d.address_value(far, stores || loads ? Space::kGeneric : Space::kShared);
  std::vector<Operand> list;
  int place = 2;
  if (mode.rank != 0) {
    list = take_coordinates(d, d.operand(far), mode.rank);
  } else {
    op[kSize] = d.source(place++, kU32);
  }
  if (!stores) op[kBarrier] = d.address_value(place++, Space::kShared);
  if (loads && mode.is_im2col) {
    for (const ast::Operand& offset : d.elements(place++, mode.rank - 2))
      list.push_back(d.source(offset, kU16));
  }
  if (mode.multicasts) op[kRanks] = d.source(place, kU16);
  Instruction& in = d.emit(stores  ? start<&BulkCopy::store>
                           : loads ? start<&BulkCopy::load>
                                   : start<&BulkCopy::copy_between_blocks>,
                           {});
  in.op = op;
  in.mode = std::bit_cast<u32>(mode);
  in.order = reduces ? Order::kRelaxed : Order::kWeak;
  d.attach(std::move(list));
}

}  // namespace warpsmith::sim::ptx
