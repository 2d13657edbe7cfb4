// Moves, special registers, and conversions between address spaces.
#include <algorithm>
#include <cstddef>

#include "sim/ptx/exec/instructions/lanewise.hpp"
#include "sim/ptx/exec/instructions/opcodes.hpp"
#include "sim/ptx/exec/instructions/plumbing.hpp"
#include "sim/ptx/exec/warp.hpp"

namespace warpsmith::sim::ptx {
namespace {

using enum Type;
using Kind = ast::Operand::Kind;

void copy_predicate(Warp& warp, const Instruction& in) {
  warp.predicate(in.op[0]) = warp.predicate(in.op[1]);
}

void emit_pack(Decoder& d, Type type, std::span<const ast::Operand> parts) {
  const u32 bits = 8 * size_of(type) / parts.size();
  std::vector<Operand> words;
  for (const ast::Operand& part : parts) words.push_back(d.source(part, kB32));
  Handler join = nullptr;
  for (u32 size = bits;; size *= 2) {
    join = size == 32   ? join_words_handler()
           : size == 16 ? pack_halves_handler()
                        : fast([](u32 low, u32 high) { return (low & 0xFF) | (high & 0xFF) << 8; });
    if (words.size() == 2) break;
    words = {d.compute(join, Width::kWord, {words[0], words[1]}),
             d.compute(join, Width::kWord, {words[2], words[3]})};
  }
  d.emit_pure(join, {d.destination(0, type), words[0], words[1]});
}

void emit_unpack(Decoder& d, Type type, std::span<const ast::Operand> parts) {
  const Handler part = by_width(type, []<class T>(T) {
    return fast([](T whole, Mode shift) { return static_cast<u32>(whole >> shift.bits); });
  });
  const Operand whole = d.source(1, type);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].kind == Kind::kSink) continue;
    d.emit_pure(part, {d.destination(parts[i], kB32), whole}).mode =
        i * 8 * size_of(type) / parts.size();
  }
}

void decode_mov(Decoder& d) {
  const int vector = d.take_one_of({"v2", "v4"});
  Type type = d.take_type();
  if (vector >= 0 || type == kB128) {
    const std::size_t count = vector == 1 ? 4 : 2;
    if (type == kB128) type = kB64;
    // Through temporaries, since the two sides may share registers.
    std::vector<Operand> values;
    for (const ast::Operand& item : d.elements(1, count)) {
      values.push_back(
          d.compute(copy_handler(width_of(type)), width_of(type), {d.source(item, type)}));
    }
    for (std::size_t i = 0; i < count; ++i)
      d.emit_copy(d.destination(d.elements(0, count)[i], type), values[i]);
    return;
  }
  for (const int side : {0, 1}) {
    const ast::Operand& operand = d.operand(side);
    if (operand.kind != Kind::kVector || operand.items.size() == 1) continue;
    const std::size_t count = operand.items.size();
    if ((count != 2 && count != 4) || count > size_of(type)) d.refuse("it cannot be split so");
    return side == 0 ? emit_unpack(d, type, operand.items) : emit_pack(d, type, operand.items);
  }
  d.emit_copy(d.destination(0, type), d.source(1, type));
}

u64 window_of(Space space) {
  return is_shared(space) ? kSharedWindow : space == Space::kLocal ? kLocalWindow : 0;
}

void decode_cvta(Decoder& d) {
  const bool from_generic = d.take("to");
  const u64 window = window_of(d.take_space());
  const Type type = d.take_type_of({kU32, kU64});
  if (type == kU32 && !from_generic) d.refuse("generic addresses have 64 bits");
  if (window == 0) return d.emit_copy(d.destination(0, type), d.source(1, type));
  d.emit_pure(add_handler(width_of(type)),
              {d.destination(0, type), d.source(1, type),
               d.constant(from_generic ? -window : window, width_of(type))});
}

void test_space(Warp& warp, const Instruction& in) {
  u32 inside = 0;
  for (const int lane : each_lane(warp.active)) {
    const u64 address = warp.values<u64>(in.op[1])[lane];
    Space space = Space::kGlobal;
    if (address >> 32 == kLocalWindow >> 32) {
      space = Space::kLocal;
    } else if (address >> 32 == kSharedWindow >> 32) {
      const bool own = static_cast<u32>(address) >> kRankShift == warp.block.rank;
      space = own && in.space == Space::kShared ? Space::kShared : Space::kCluster;
    } else if (const Region* region = warp.grid().region_at(address);
               region != nullptr && region->buffer->kind == MemoryKind::kConstant &&
               in.space != Space::kGlobal) {
      space = region->begin == warp.grid().parameters ? Space::kParam : Space::kConst;
    }
    inside |= u32{space == in.space} << lane;
  }
  warp.set_predicate(in.op[0], inside);
}

void decode_isspacep(Decoder& d) {
  const Space space = d.take_space();
  d.emit(test_space, {d.destination(0, kPred), d.source(1, kU64)}).space = space;
}

void decode_mapa(Decoder& d) {
  d.take_space();
  const Type type = d.take_type_of({kU32, kU64});
  const Handler run = by_width(type, []<class T>(T) {
    return fast([](T address, u32 rank) -> T {
      return (address & ~T{~kSharedOffsetMask}) | rank << kRankShift;
    });
  });
  emit_operation(d, run, type, {type, kU32});
}

void decode_getctarank(Decoder& d) {
  d.take_space();
  d.take_type_of({kU32, kU64});
  emit_operation(d, slow([](u32 address) { return address >> kRankShift; }), kU32, {kU32});
}

// Special registers that are the same in every lane. `axis` is 0 where they have none.
struct UniformRegister {
  std::string_view name;
  u64 (*value)(Warp& warp, u32 axis);
  bool has_axes = false;
  Width width = Width::kWord;
};

u64 along(Dim3 size, u32 axis) { return axis == 0 ? size.x : axis == 1 ? size.y : size.z; }

// One instruction takes one cycle and one nanosecond. A loop that watches the time is not stuck.
u64 now(Warp& warp, u32 /*axis*/) {
  ++warp.worker->effects;
  return (static_cast<u64>(warp.grid().number) << 32) + warp.clock + warp.slept;
}

constexpr UniformRegister kUniformRegisters[] = {
    {"%ntid", [](Warp& w, u32 axis) { return along(w.grid().block_size, axis); }, true},
    {"%ctaid", [](Warp& w, u32 axis) { return along(w.block.index, axis); }, true},
    {"%nctaid", [](Warp& w, u32 axis) { return along(w.grid().size, axis); }, true},
    {"%clusterid", [](Warp& w, u32 axis) { return along(w.block.cluster.index, axis); }, true},
    {"%nclusterid", [](Warp& w, u32 axis) { return along(w.grid().clusters, axis); }, true},
    {"%cluster_nctaid", [](Warp& w, u32 axis) { return along(w.grid().cluster_size, axis); }, true},
    {"%cluster_ctaid",
     [](Warp& w, u32 axis) {
       return along(w.block.index, axis) % along(w.grid().cluster_size, axis);
     },
     true},
    {"%cluster_ctarank", [](Warp& w, u32) -> u64 { return w.block.rank; }},
    {"%cluster_nctarank", [](Warp& w, u32) { return w.grid().cluster_size.count(); }},
    {"%is_explicit_cluster",
     [](Warp& w, u32) -> u64 { return w.grid().cluster_size.count() > 1 ? kAllLanes : 0; }, false,
     Width::kPredicate},
    {"%warpid", [](Warp& w, u32) -> u64 { return w.index; }},
    {"%nwarpid", [](Warp& w, u32) -> u64 { return w.grid().gpu.max_threads_per_sm / kLanes; }},
    {"%smid",
     [](Warp& w, u32) {
       return (w.block.cluster.number * w.grid().cluster_size.count() + w.block.rank) %
              w.grid().gpu.sm_count;
     }},
    {"%nsmid", [](Warp& w, u32) -> u64 { return w.grid().gpu.sm_count; }},
    {"%gridid", [](Warp& w, u32) -> u64 { return w.grid().number; }, false, Width::kDouble},
    {"%clock", now},
    {"%clock64", now, false, Width::kDouble},
    {"%clock_hi", [](Warp& w, u32) { return now(w, 0) >> 32; }},
    {"%globaltimer", now, false, Width::kDouble},
    {"%globaltimer_lo", now},
    {"%globaltimer_hi", [](Warp& w, u32) { return now(w, 0) >> 32; }},
    {"%total_smem_size", [](Warp& w, u32) -> u64 { return w.grid().shared_bytes; }},
    {"%aggr_smem_size", [](Warp& w, u32) -> u64 { return w.grid().shared_bytes; }},
    {"%dynamic_smem_size", [](Warp& w, u32) -> u64 { return w.grid().shared_arrays.back().bytes; }},
    // Cooperative groups find the workspace of a grid's barrier here.
    {"%envreg1", [](Warp& w, u32) { return w.grid().workspace >> 32; }},
    {"%envreg2", [](Warp& w, u32) { return w.grid().workspace; }},
};

template <class T>
void read_uniform(Warp& warp, const Instruction& in) {
  const auto value = static_cast<T>(kUniformRegisters[in.mode / 4].value(warp, in.mode % 4));
  std::fill_n(warp.values<T>(in.op[0]), in.result_width == Width::kPredicate ? 1 : kLanes, value);
}

constexpr std::string_view kLaneRegisters[] = {"%laneid",      "%lanemask_eq", "%lanemask_lt",
                                               "%lanemask_le", "%lanemask_gt", "%lanemask_ge"};

void read_lane_register(Warp& warp, const Instruction& in) {
  static constexpr auto kValues = [] {
    std::array<std::array<u32, kLanes>, std::size(kLaneRegisters)> values{};
    for (u32 lane = 0; lane < kLanes; ++lane) {
      const u32 own = 1U << lane;
      const u32 row[] = {lane, own, own - 1, own * 2 - 1, ~(own * 2 - 1), ~(own - 1)};
      for (std::size_t i = 0; i < values.size(); ++i) values[i][lane] = row[i];
    }
    return values;
  }();
  std::ranges::copy(kValues[in.mode], warp.values<u32>(in.op[0]));
}

}  // namespace

std::optional<std::pair<Operand, Width>> emit_special_register(Decoder& decoder,
                                                               std::string_view name) {
  const bool has_axis =
      name.size() > 2 && name[name.size() - 2] == '.' && name.back() >= 'x' && name.back() <= 'z';
  const u32 axis = has_axis ? name.back() - 'x' : 0;
  if (has_axis) name.remove_suffix(2);
  if (has_axis && name == "%tid") {
    const u32 offset = offsetof(WarpValues, thread_index) + axis * bytes_of(Width::kWord);
    return {{Operand{offset | kWarpBank}, Width::kWord}};
  }
  for (u32 i = 0; i < std::size(kLaneRegisters) && !has_axis; ++i) {
    if (kLaneRegisters[i] == name)
      return {
          {decoder.compute(vectorized<read_lane_register>(), Width::kWord, {}, i), Width::kWord}};
  }
  for (u32 i = 0; i < std::size(kUniformRegisters); ++i) {
    const UniformRegister& known = kUniformRegisters[i];
    if (known.name != name || known.has_axes != has_axis) continue;
    const Handler run =
        known.width == Width::kDouble ? read_uniform<u64> : vectorized<read_uniform<u32>>();
    return {{decoder.compute(run, known.width, {}, i * 4 + axis), known.width}};
  }
  if (name.starts_with("%envreg") || name.starts_with("%pm")) return {{Operand{}, Width::kWord}};
  return std::nullopt;
}

void do_nothing(Warp& /*warp*/, const Instruction& /*instruction*/) {}

Handler copy_handler(Width width) {
  if (width == Width::kPredicate) return copy_predicate;
  return by_width(width == Width::kDouble ? kB64 : kB32,
                  []<class T>(T) { return fast([](T a) { return a; }); });
}

Handler pack_halves_handler() {
  return fast([](u32 low, u32 high) { return (low & 0xFFFF) | high << 16; });
}

Handler join_words_handler() {
  return fast([](u32 low, u32 high) { return u64{high} << 32 | low; });
}

Handler word_of_pair_handler() {
  return fast([](u64 pair, Mode shift) { return static_cast<u32>(pair >> shift.bits); });
}

Opcodes move_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"mov", decode_mov},
                                        {"cvta", decode_cvta},
                                        {"isspacep", decode_isspacep},
                                        {"mapa", decode_mapa},
                                        {"getctarank", decode_getctarank}};
  return kOpcodes;
}

}  // namespace warpsmith::sim::ptx
