// Decoded code. One PTX statement becomes one or a few Instructions, each of which runs for a whole
// warp at once.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

#include "sim/ptx/syntax/syntax.hpp"

namespace warpsmith::sim::ptx {

namespace ast {
struct Unit;
}
class Warp;
struct Instruction;

constexpr int kLanes = 32;
constexpr u32 kAllLanes = 0xFFFFFFFF;

// A predicate is one bit for each lane. Types of up to 32 bits take a word for each lane, and the
// bits above the type's own mean nothing.
enum class Width : u8 { kPredicate, kWord, kDouble };

constexpr u32 bytes_of(Width width) {
  return width == Width::kPredicate ? 4 : kLanes * 4 * static_cast<u32>(width);
}

// Where a value lives: a byte offset, whose two low bits name the bank that it counts from.
enum Bank : u32 { kFrameBank, kConstantBank, kWarpBank };
struct Operand {
  u32 bits = kConstantBank;  // The first constant is zero.
  bool operator==(const Operand&) const = default;
};

// The start of every frame bank: where the function's variables begin in local memory.
constexpr Operand kFrameBase{kFrameBank};

// The warp bank.
struct alignas(64) WarpValues {
  u32 thread_index[3][kLanes];
  u32 shared_window[kLanes];  // This block's place in the cluster's shared addresses.
  u64 generic_shared_window[kLanes];
  u64 parameters[kLanes];
};

// A shared address is the block's rank in its cluster, then 24 bits of offset.
constexpr int kRankShift = 24;
constexpr u32 kSharedOffsetMask = (1U << kRankShift) - 1;
// Generic addresses of shared and local memory lie where no host address can.
constexpr u64 kSharedWindow = u64{0x7E} << 56;
constexpr u64 kLocalWindow = u64{0x7D} << 56;

enum class Flow : u8 {
  kPlain,       // Goes on to the next instruction.
  kBranch,      // Goes `offset` instructions further.
  kControl,     // Its handler may move, park or end the lanes.
  kCollective,  // Waits for the lanes named by op[5], which may be at another such instruction.
                // Writes a word to op[0] and a predicate to op[1]; reads words from the rest.
  kAligned,     // Waits until the whole warp is at this very instruction.
};

// What a GPU computes by a routine that takes longer for some values of op[1] and op[2].
enum class Division : u8 { kNone, kQuotient, kReciprocal, kRoot, kOfIntegers };

using Handler = void (*)(Warp&, const Instruction&);

struct alignas(64) Instruction : sim::Instruction {
  Handler run = nullptr;
  std::array<Operand, 6> op;
  s64 offset = 0;  // Added to an address; a branch's distance; an index into a table of Code.
  u32 mode = 0;    // Means what the handler wants.
  Operand guard;   // Lanes run where this predicate differs from `guard_negated`.
  bool guard_negated = true;
  Flow flow = Flow::kPlain;
  u8 straight = 0;    // How many unguarded plain instructions start here.
  u8 statements = 0;  // How many PTX statements those, or else this one, begin.
  // A handler of pure arithmetic writes every lane of op[0]. Where idle lanes hold live values,
  // this is set, and the warp puts them back.
  bool restores_idle_lanes = false;
  Width result_width = Width::kWord;
  Space space = Space::kGeneric;
  Division division = Division::kNone;
};
static_assert(sizeof(Instruction) == 64);

// A parameter or result, in the local memory of a frame.
struct Slot {
  u32 offset = 0;
  u32 bytes = 0;
};

// A function that the simulator provides, such as vprintf. It is called for one lane at a time.
struct BuiltinCall {
  Warp& warp;
  const Instruction& instruction;
  int lane;
  std::vector<u64> arguments;
};
using Builtin = u64 (*)(const BuiltinCall&);

struct Code;

struct CallSite {
  const Code* callee = nullptr;  // With no builtin either, the call is through op[0].
  Builtin builtin = nullptr;
  std::vector<Slot> arguments;
  std::vector<Slot> results;
};

// One function.
struct Code final : sim::Code {
  Code(const ast::Unit* unit, const ast::Function* syntax) : unit(unit), syntax(syntax) {}

  void locate(u32 statement, Site& site) const override;
  bool may_test_value(u32 statement) const override;
  ValueUses uses_of_value(u32 statement) const override;
  bool depends_across_lanes(u32 store, u32 load) const override;
  std::optional<u32> load_updated_by(u32 store) const override;
  bool may_reach(u32 from, u32 to) const override;
  std::string_view wait_for(u32 statement) const override;

  const ast::Unit* unit = nullptr;
  const ast::Function* syntax = nullptr;
  std::vector<Instruction> instructions;
  std::vector<Operand> operand_lists;  // For instructions with more operands than `op` holds.
  std::vector<CacheLine> constants;
  std::vector<CallSite> calls;
  std::vector<std::vector<u32>> jump_tables;
  std::vector<Slot> parameters;
  std::vector<Slot> results;
  u32 register_bytes = 0;
  u32 local_bytes = 0;
};

}  // namespace warpsmith::sim::ptx
