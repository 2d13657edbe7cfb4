// One machine instruction, decoded.
#pragma once

#include <array>
#include <span>
#include <string>

#include "sim/amdgpu/target.hpp"
#include "sim/core/code.hpp"

namespace warpsmith::sim::amdgpu {

class Wave;
struct Instruction;
struct Opcode;

constexpr int kLanes = 64;

// Operands are numbered as the encodings number sources, with the accumulator registers last.
enum Register : u16 {
  kFlatScratch = 102,
  kVcc = 106,
  kM0 = 124,
  kExec = 126,
  kFirstConstant = 128,
  kSharedBase = 235,
  kPrivateLimit = 238,
  kVccIsZero = 251,
  kExecIsZero = 252,
  kScc = 253,
  kLiteral = 255,
  kFirstVector = 256,
  kFirstAccumulator = 512,
  kRegisterCount = 768,
};

// Flat addresses of LDS and scratch lie where no host address can. Older code takes only their top
// 16 bits from the hardware. The last is the base of the descriptor that reaches scratch.
constexpr u64 kSharedAperture = u64{0x7E} << 56;
constexpr u64 kPrivateAperture = u64{0x7D} << 56;
constexpr u64 kScratchBuffer = u64{0xFF} << 40;

enum class Type : u8 {
  kNone,
  kI16,
  kF16,
  kI32,
  kF32,
  kI64,
  kF64,
  kI16Pair,
  kF16Pair,
  kF32Pair,
  kMask,  // A bit for each lane, in two scalar registers.
};
constexpr u8 words_of(Type type) {
  return type == Type::kI64 || type == Type::kF64 || type >= Type::kF32Pair ? 2 : 1;
}
constexpr bool is_16_bit(Type type) { return type == Type::kI16 || type == Type::kF16; }
constexpr bool is_real(Type type) {
  return type == Type::kF16 || type == Type::kF32 || type == Type::kF64 || type == Type::kF16Pair ||
         type == Type::kF32Pair;
}

// A part of a register, numbered as SDWA does.
enum class Part : u8 { kByte0, kByte1, kByte2, kByte3, kLow, kHigh, kWhole };
// What becomes of the rest of a destination.
enum class Rest : u8 { kZeros, kSign, kKept };

struct Operand {
  // A constant's value. For registers, their bits in a RegisterSet, in its word `set_word`.
  u64 bits = 0;
  u16 code = kFirstConstant;
  u8 set_word = 6;  // Where a RegisterSet holds nothing.
  u8 words = 0;     // 0 if the instruction has no such operand.
  Type type = Type::kNone;
  Part part = Part::kWhole;        // Of a pair, the one that gives the low result,
  bool high_from_high : 1 = true;  // and whether the high half gives the high result.
  bool negated : 1 = false;
  bool absolute : 1 = false;
  bool sign_extended : 1 = false;
  bool high_negated : 1 = false;

  bool is_scalar() const { return code < kFirstConstant; }
  bool is_vector() const { return code >= kFirstVector; }
  bool is_register() const { return is_scalar() || is_vector(); }
  bool overlaps(const Operand& other) const {
    return is_register() && code < other.code + other.words && other.code < code + words;
  }
};

// Throws kBadInput for registers that do not exist.
Operand registers(u32 code, u32 words, Type type = Type::kI32);

// clang-format off
enum class Encoding : u8 {
  kSop2, kSopk, kSop1, kSopc, kSopp, kSmem,
  kVop1, kVop2, kVopc, kVop3, kVop3p,
  kDs, kFlat, kScratch, kGlobal, kBuffer,
  kOther,
};
// clang-format on
enum class Extension : u8 { kNone, kSdwa, kDpp };

using Handler = void (*)(Wave&, const Instruction&);

// Its statement is its address in the code object.
struct alignas(64) Instruction : sim::Instruction {
  Handler run = nullptr;
  const Opcode* opcode = nullptr;
  // A second result is a carry. The places of a memory instruction's sources are named below, and
  // a vector instruction's last is a mask, such as the carry in.
  std::array<Operand, 2> results;
  std::array<Operand, 4> sources;
  std::array<u32, 2> words{};
  s32 immediate = 0;  // An offset, or a constant of the scalar encodings.
  s32 jump = 0;       // A branch's target, in instructions from this one.

  Encoding encoding = Encoding::kOther;
  Extension extension = Extension::kNone;
  u8 bytes = 4;
  Rest rest = Rest::kZeros;
  u8 output_scale = 0;  // 1, 2 and 3 multiply by 2, 4 and 0.5.
  bool clamps = false;
  bool has_modifiers = false;  // Any of a vector instruction's.
  bool to_lds = false;         // A load that writes LDS, not registers.
  bool starts_hazard = false;  // Some path from it has too few wait states,
  bool ends_hazard = false;    // and this is where.

  // Counted over both words.
  u32 field(int first, int count) const {
    return (u64{words[1]} << 32 | words[0]) >> first & ((u64{1} << count) - 1);
  }
  bool is_vector_alu() const { return encoding >= Encoding::kVop1 && encoding <= Encoding::kVop3p; }
  bool is_vector_memory() const {
    return encoding >= Encoding::kFlat && encoding <= Encoding::kBuffer;
  }
};

// kBase is a scalar address or a buffer's descriptor, or else LDS's second data.
enum MemorySource { kAddress, kData, kBase, kSecondData = kBase, kScalarOffset };

// Decodes the instruction that `words` begins with. One that is unknown, malformed or cut short
// refuses by name when it runs.
Instruction decode(std::span<const u32> words, Target target);
bool is_supported(const Instruction& instruction);
// In the syntax of LLVM's assembler.
std::string disassemble(const Instruction& instruction, Target target);
std::string text_of(const Operand& operand);

}  // namespace warpsmith::sim::amdgpu
