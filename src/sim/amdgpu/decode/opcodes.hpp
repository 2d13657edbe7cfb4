// The opcodes. Each file under exec/instructions/ lists its own, beside their meanings.
#pragma once

#include <string>
#include <vector>

#include "sim/amdgpu/decode/instruction.hpp"

namespace warpsmith::sim::amdgpu {

// Each numbers its opcodes by itself. kVector numbers as VOP3 does, which has all the short forms;
// kMemory is of flat, global, scratch and buffer instructions alike.
enum class Table : u8 {
  kSop2,
  kSopk,
  kSop1,
  kSopc,
  kSopp,
  kSmem,
  kVector,
  kPacked,
  kDs,
  kMemory,
  kCache
};
constexpr int kTables = static_cast<int>(Table::kCache) + 1;
constexpr int kVop2Base = 0x100;
constexpr int kVop1Base = 0x140;

enum Trait : u32 {
  kAccumulates = 1 << 0,  // Its destination is also a source: a vector instruction's third.
  kKeepsHalf = 1 << 1,    // A 16-bit result leaves the other half as it is.
  kCarries = 1 << 2,      // It has a second result.
  kTakesMask = 1 << 3,    // It has a last source, which is vcc in the short form.
  kWritesExec = 1 << 4,
  kLiteralSecond = 1 << 5,  // As v_madmk_f32,
  kLiteralThird = 1 << 6,   // and v_madak_f32.
  kMixed = 1 << 7,          // Each source is fp32 or a half of a pair of fp16.
  kFlushes = 1 << 8,        // It takes fp32 subnormals for zero in every mode.
  kReadsLane = 1 << 9,      // Its result is scalar.
  kMatrix = 1 << 10,
  kBranches = 1 << 11,  // To its immediate.
  kEndsFlow = 1 << 12,  // The next instruction does not follow it.
  kReadsVcc = 1 << 13,  // Without naming it.
  kLoads = 1 << 14,
  kStores = 1 << 15,  // With kLoads, an atomic.
  kTwoAddresses = 1 << 16,
  kHighHalf = 1 << 17,  // Of its data, or its result.
  kSigned = 1 << 18,    // A narrow load.
  kFromAccumulator = 1 << 19,
  kToAccumulator = 1 << 20,
  kCalls = 1 << 21,           // Or returns: it goes to an address in registers.
  kSeesSubnormals = 1 << 22,  // In every mode.
  kStrides = 1 << 23,         // Its two offsets count 64 elements.
  kCompares = 1 << 24,        // An atomic that swaps only what it expects.
};

// The operands of a vector instruction, as arrays of 64 words. A second word's array follows the
// first's, and a mask has a word for each lane.
struct LaneOperands {
  std::array<const u32*, 4> sources;
  u32* result;
  u32* carry;
  u32 mode;
};
enum Rounding : u32 { kToNearest, kUpward, kDownward, kTowardZero };
using LaneKernel = void (*)(const LaneOperands&);
using ScalarKernel = u64 (*)(u64 a, u64 b, bool& scc);
using AtomicKernel = u64 (*)(u64 old, u64 data, u64 second);

struct Opcode {
  Table table;
  int number;
  std::string name;
  Handler run = nullptr;  // Null for one that is known only by name.
  Type result = Type::kNone;
  std::array<Type, 3> sources{};
  u32 traits = 0;
  u32 mode = 0;  // Means what the handler wants. A memory instruction's is its bytes a lane.
  u8 targets = kEveryTarget;
  // Where the types do not say: the registers of the result, and of the sources or data.
  u8 result_words = 0;
  std::array<u8, 3> source_words{};

  LaneKernel lanes = nullptr;
  LaneKernel saturating = nullptr;  // For an integer result with `clamp`.
  LaneKernel directed = nullptr;    // For an fp16 result; its mode is a Rounding.
  ScalarKernel scalar = nullptr;
  AtomicKernel atomic = nullptr;

  bool has(u32 any) const { return (traits & any) != 0; }
  Opcode& with(u32 more) { return traits |= more, *this; }
  Opcode& on(u8 only) { return targets = only, *this; }
};

class Opcodes {
 public:
  Opcodes();

  // The reference lasts until the next is added.
  Opcode& add(Table table, int number, std::string_view name, Handler run = nullptr);
  Opcode& add(const Opcode& opcode);
  // Null if the target has none.
  const Opcode* find(Table table, u32 number, Target target) const;
  const std::vector<Opcode>& all() const { return all_; }

 private:
  void index();

  std::vector<Opcode> all_;
  std::array<std::vector<std::array<u16, kTargets.size()>>, kTables> places_;  // From 1.
};

const Opcodes& opcodes();

void add_scalar_opcodes(Opcodes& opcodes);
void add_control_opcodes(Opcodes& opcodes);
void add_integer_opcodes(Opcodes& opcodes);
void add_bit_opcodes(Opcodes& opcodes);
void add_floating_opcodes(Opcodes& opcodes);
void add_function_opcodes(Opcodes& opcodes);
void add_conversion_opcodes(Opcodes& opcodes);
void add_comparison_opcodes(Opcodes& opcodes);
void add_packed_opcodes(Opcodes& opcodes);
void add_cross_lane_opcodes(Opcodes& opcodes);
void add_matrix_opcodes(Opcodes& opcodes);
void add_memory_opcodes(Opcodes& opcodes);
void add_lds_opcodes(Opcodes& opcodes);
void add_scalar_memory_opcodes(Opcodes& opcodes);

// What an MFMA's mode holds.
struct MatrixShape {
  u8 side;  // Of a block of the result.
  u8 blocks;
  u8 run;     // How many consecutive values along k a lane gives.
  u8 passes;  // Of four cycles each.
};

}  // namespace warpsmith::sim::amdgpu
