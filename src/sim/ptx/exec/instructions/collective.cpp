// Instructions that the lanes of a warp run together. Flow::kCollective gives their operands'
// places.
#include <algorithm>

#include "core/error.hpp"
#include "sim/core/report.hpp"
#include "sim/ptx/exec/instructions/lanewise.hpp"
#include "sim/ptx/exec/instructions/opcodes.hpp"
#include "sim/ptx/exec/instructions/plumbing.hpp"

namespace warpsmith::sim::ptx {
namespace {

using enum Type;

[[noreturn, gnu::noinline]] void fail_outsider(Warp& warp, const Instruction& in, u32 outsiders) {
  const int lane = first_lane(outsiders);
  warp.stop(in, lane, Defect::kIllegalInstruction,
            fmt::format("lane {} is not in its own member mask, {:#010x}", lane,
                        warp.values<u32>(in.op[5])[lane]));
}

template <HostIsa kIsa>
const u32* member_masks(Warp& warp, const Instruction& in) {
  const u32* members = warp.values<u32>(in.op[5]);
  const u32 inside =
      lanes_where<kIsa>([&](int lane) { return (members[lane] & kLaneBit<u32>[lane]) != 0; });
  if ((warp.active & ~inside) != 0) fail_outsider(warp, in, warp.active & ~inside);
  return members;
}

// Calls visit(lanes) for each set of lanes that share a member mask.
template <HostIsa kIsa, class Visit>
inline void for_each_team(Warp& warp, const Instruction& in, Visit visit) {
  const u32* members = member_masks<kIsa>(warp, in);
  for (u32 rest = warp.active; rest != 0;) {
    const u32 team = members[first_lane(rest)] & rest;
    rest &= ~team;
    visit(team);
  }
}

inline void set_lanes(Warp& warp, Operand result, u32 lanes, u32 value) {
  alignas(64) u32 values[kLanes];
  std::fill_n(values, kLanes, value);
  blend(warp.values<u32>(result), values, lanes);
}

enum Direction : u32 { kUp, kDown, kButterfly, kIndex };

template <HostIsa kIsa, Direction kDirection>
void shuffle(Warp& warp, const Instruction& in) {
  member_masks<kIsa>(warp, in);
  const u32* values = warp.values<u32>(in.op[2]);
  const s32* b = warp.values<s32>(in.op[3]);
  const s32* c = warp.values<s32>(in.op[4]);
  alignas(64) s32 sources[kLanes];
  alignas(64) s32 in_range[kLanes];
  for (s32 lane = 0; lane < kLanes; ++lane) {
    const s32 step = b[lane] & 31;
    const s32 segment = c[lane] >> 8 & 31;
    const s32 bound = (lane & segment) | (c[lane] & 31 & ~segment);
    const s32 from = kDirection == kUp      ? lane - step
                     : kDirection == kDown  ? lane + step
                     : kDirection == kIndex ? (lane & segment) | (step & ~segment)
                                            : lane ^ step;
    const bool valid = kDirection == kUp ? from >= bound : from <= bound;
    sources[lane] = valid ? from : lane;
    in_range[lane] = valid ? -1 : 0;
  }
  alignas(64) u32 result[kLanes];
  permute_lanes<kIsa>(result, values, sources);
  blend(warp.values<u32>(in.op[0]), result, warp.active);
  warp.set_predicate(in.op[1], sign_bits<kIsa>(in_range));
  if (warp.follows_values) warp.note_shuffle(in, sources);
}

template <Direction kDirection>
Handler shuffle_handler() {
  return for_host([]<HostIsa kIsa>() { return &shuffle<kIsa, kDirection>; });
}

Operand take_members(Decoder& d, int place) {
  if (!d.take("sync")) d.refuse("only the .sync form runs on sm_70 and later");
  return d.source(place, kB32);
}

void decode_shfl(Decoder& d) {
  const Handler handlers[] = {shuffle_handler<kUp>(), shuffle_handler<kDown>(),
                              shuffle_handler<kButterfly>(), shuffle_handler<kIndex>()};
  const int direction = d.take_one_of({"up", "down", "bfly", "idx"});
  if (direction < 0) d.refuse("it names no direction");
  d.take_type_of({kB32});
  const auto [value, valid] = d.destinations(0, kB32);
  d.emit(
      handlers[direction],
      {value, valid, d.source(1, kB32), d.source(2, kB32), d.source(3, kB32), take_members(d, 4)},
      Flow::kCollective);
}

enum Vote : u32 { kAll, kAny, kUniform, kBallot };

template <HostIsa kIsa>
void vote(Warp& warp, const Instruction& in) {
  const u32 ayes = lanes_where<kIsa>(
      [votes = warp.values<u32>(in.op[2])](int lane) { return votes[lane] != 0; });
  u32 carried = 0;
  for_each_team<kIsa>(warp, in, [&](u32 team) {
    const u32 ballot = ayes & team;
    if (in.mode == kBallot) return set_lanes(warp, in.op[0], team, ballot);
    const bool outcome =
        in.mode == kAny ? ballot != 0 : ballot == team || (in.mode == kUniform && ballot == 0);
    carried |= outcome ? team : 0;
  });
  warp.set_predicate(in.op[1], carried);
}

void decode_vote(Decoder& d) {
  const int kind = d.take_one_of({"all", "any", "uni", "ballot"});
  if (kind < 0) d.refuse("it names no kind of vote");
  const bool ballot = kind == kBallot;
  d.take_type_of({ballot ? kB32 : kPred});
  const Operand ayes = d.compute(predicate_to_word_handler(), Width::kWord, {d.source(1, kPred)});
  d.emit(for_host([]<HostIsa kIsa>() { return &vote<kIsa>; }),
         {ballot ? d.destination(0, kB32) : d.temporary(Width::kWord),
          ballot ? d.temporary(Width::kPredicate) : d.destination(0, kPred),
          ayes,
          {},
          {},
          take_members(d, 2)},
         Flow::kCollective)
      .mode = kind;
}

// The mode is 1 for match.all.
template <HostIsa kIsa>
void match(Warp& warp, const Instruction& in) {
  const u32* low = warp.values<u32>(in.op[2]);
  const u32* high = warp.values<u32>(in.op[3]);
  alignas(64) u32 result[kLanes] = {};
  u32 unanimous = 0;
  for_each_team<kIsa>(warp, in, [&](u32 team) {
    for (u32 rest = team; rest != 0;) {
      const int first = first_lane(rest);
      u32 same = lanes_where<kIsa>(
          [&](int lane) { return ((low[lane] ^ low[first]) | (high[lane] ^ high[first])) == 0; });
      same &= team;
      rest &= ~same;
      if (same == team) unanimous |= team;
      for (const int lane : each_lane(same)) result[lane] = in.mode == 0 || same == team ? same : 0;
    }
  });
  blend(warp.values<u32>(in.op[0]), result, warp.active);
  warp.set_predicate(in.op[1], unanimous);
}

void decode_match(Decoder& d) {
  const bool all = d.take_one_of({"any", "all"}) == 1;
  const Type type = d.take_type_of({kB32, kB64});
  const Operand value = d.source(1, type);
  const Operand high =
      type == kB32
          ? Operand{}
          : d.compute(slow([](u64 a) { return static_cast<u32>(a >> 32); }), Width::kWord, {value});
  const auto [lanes, unanimous] = d.destinations(0, kB32);
  d.emit(for_host([]<HostIsa kIsa>() { return &match<kIsa>; }),
         {lanes,
          unanimous,
          d.resized(value, width_of(type), Width::kWord),
          high,
          {},
          take_members(d, 2)},
         Flow::kCollective)
      .mode = all;
}

enum Reduction : u32 { kSum, kLeast, kGreatest, kEvery, kSome, kParity };
constexpr u32 kSignedReduction = 8;

template <HostIsa kIsa>
void reduce(Warp& warp, const Instruction& in) {
  const u32* values = warp.values<u32>(in.op[2]);
  // Flipping the sign bit puts signed numbers in unsigned order.
  const u32 flip = (in.mode & kSignedReduction) != 0 ? 0x80000000 : 0;
  for_each_team<kIsa>(warp, in, [&](u32 team) {
    const auto fold = [&](u32 identity, auto combine) {
      u32 total = identity;
      for (int lane = 0; lane < kLanes; ++lane) {
        const u32 value = values[lane] ^ flip;
        total = combine(total, (team & kLaneBit<u32>[lane]) != 0 ? value : identity);
      }
      set_lanes(warp, in.op[0], team, total ^ flip);
    };
    switch (in.mode % kSignedReduction) {
      case kSum: return fold(0, std::plus<>());
      case kLeast: return fold(~0U, [](u32 a, u32 b) { return std::min(a, b); });
      case kGreatest: return fold(0, [](u32 a, u32 b) { return std::max(a, b); });
      case kEvery: return fold(~0U, std::bit_and<>());
      case kSome: return fold(0, std::bit_or<>());
      default: return fold(0, std::bit_xor<>());
    }
  });
}

void decode_redux(Decoder& d) {
  const int kind = d.take_one_of({"add", "min", "max", "and", "or", "xor"});
  if (kind < 0) d.refuse("it names no operation");
  const bool is_ordered =
      d.take_type_of({kB32, kU32, kS32}) == kS32 && (kind == kLeast || kind == kGreatest);
  d.emit(for_host([]<HostIsa kIsa>() { return &reduce<kIsa>; }),
         {d.destination(0, kB32),
          d.temporary(Width::kPredicate),
          d.source(1, kB32),
          {},
          {},
          take_members(d, 2)},
         Flow::kCollective)
      .mode = kind | (is_ordered ? kSignedReduction : 0);
}

template <HostIsa kIsa>
void elect(Warp& warp, const Instruction& in) {
  u32 leaders = 0;
  for_each_team<kIsa>(warp, in, [&](u32 team) {
    leaders |= team & -team;
    set_lanes(warp, in.op[0], team, first_lane(team));
  });
  warp.set_predicate(in.op[1], leaders);
}

void decode_elect(Decoder& d) {
  const auto [leader, elected] = d.destinations(0, kB32);
  d.emit(for_host([]<HostIsa kIsa>() { return &elect<kIsa>; }),
         {leader, elected, {}, {}, {}, take_members(d, 1)}, Flow::kCollective);
}

void decode_activemask(Decoder& d) {
  d.take_type_of({kB32});
  const Handler run = [](Warp& warp, const Instruction& in) {
    std::fill_n(warp.values<u32>(in.op[0]), kLanes, warp.active);
  };
  d.emit_pure(run, {d.destination(0, kB32)});
}

template <HostIsa kIsa>
void synchronize_lanes(Warp& warp, const Instruction& in) {
  for_each_team<kIsa>(warp, in, [&](u32 team) {
    if (warp.observer != nullptr) warp.observer->on_warp_barrier(warp, team);
  });
}

}  // namespace

void decode_warp_barrier(Decoder& d) {
  d.emit(
      for_host([]<HostIsa kIsa>() { return &synchronize_lanes<kIsa>; }),
      {d.temporary(Width::kWord), d.temporary(Width::kPredicate), {}, {}, {}, take_members(d, 0)},
      Flow::kCollective);
}

Opcodes collective_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"shfl", decode_shfl},   {"vote", decode_vote},
                                        {"match", decode_match}, {"redux", decode_redux},
                                        {"elect", decode_elect}, {"activemask", decode_activemask}};
  return kOpcodes;
}

}  // namespace warpsmith::sim::ptx
