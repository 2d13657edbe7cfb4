// From the bits of each encoding to operands.
#include <algorithm>
#include <bit>

#include "core/error.hpp"
#include "core/half.hpp"
#include "sim/amdgpu/decode/opcodes.hpp"
#include "sim/amdgpu/exec/instructions/vector_unit.hpp"
#include "sim/amdgpu/exec/wave.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

using enum Encoding;

constexpr u32 kSdwaSource = 249;
constexpr u32 kDppSource = 250;
constexpr u32 kNoScalarAddress = 0x7F;

void refuse(Wave& wave, const Instruction& in) {
  throw bad_input("the instruction `{}` at {:#x} is not supported", disassemble(in, wave.target),
                  in.statement);
}

Encoding encoding_of(u32 word) {
  if (word >> 31 == 0) return word >> 25 == 0x3F ? kVop1 : word >> 25 == 0x3E ? kVopc : kVop2;
  switch (word >> 23) {
    case 0x17D: return kSop1;
    case 0x17E: return kSopc;
    case 0x17F: return kSopp;
    case 0x1A7: return kVop3p;
    default: break;
  }
  if (word >> 30 == 2) return word >> 28 == 0xB ? kSopk : kSop2;
  constexpr Encoding kSegments[] = {kFlat, kScratch, kGlobal, kOther};
  switch (word >> 26) {
    case 0x30: return kSmem;
    case 0x34: return kVop3;
    case 0x36: return kDs;
    case 0x37: return kSegments[word >> 14 & 3];
    case 0x38: return kBuffer;
    default: return kOther;
  }
}

s32 sign_extended(u32 value, int bits) {
  return static_cast<s32>(value << (32 - bits)) >> (32 - bits);
}

u64 inline_real(u32 index, Type type) {
  constexpr double kValues[] = {0.5, -0.5, 1, -1, 2, -2, 4, -4, 0.15915494309189532};
  const double value = kValues[index];
  if (type == Type::kI64 || type == Type::kF64 || type == Type::kMask)
    return std::bit_cast<u64>(value);
  if (type == Type::kF16 || type == Type::kF16Pair) return float_to_fp16(static_cast<float>(value));
  return std::bit_cast<u32>(static_cast<float>(value));
}

class Decoder {
 public:
  Decoder(std::span<const u32> words, Target target, Instruction& in)
      : words_(words), target_(target), in_(in) {}

  // Throws kBadInput for what cannot be run.
  void run() {
    in_.words[0] = words_[0];
    in_.encoding = encoding_of(words_[0]);
    const Encoding encoding = in_.encoding;
    if (encoding == kSmem || encoding >= kVop3) second_word();
    switch (encoding) {
      case kSop2: return scalar_alu(Table::kSop2, in_.field(23, 7));
      case kSop1: return scalar_alu(Table::kSop1, in_.field(8, 8));
      case kSopc: return scalar_alu(Table::kSopc, in_.field(16, 7));
      case kSopk: return scalar_immediate(Table::kSopk, in_.field(23, 5));
      case kSopp: return scalar_immediate(Table::kSopp, in_.field(16, 7));
      case kSmem: return scalar_memory();
      case kVop1: return short_vector(kVop1Base + in_.field(9, 8));
      case kVop2: return short_vector(kVop2Base + in_.field(25, 6));
      case kVopc: return short_vector(in_.field(17, 8));
      case kVop3: return long_vector();
      case kVop3p: return packed();
      case kDs: return lds();
      case kBuffer: return buffer();
      case kOther: return require(false);
      default: return flat();
    }
  }

 private:
  static void require(bool holds) {
    if (!holds) throw bad_input("not supported");
  }

  u32 second_word() {
    require(words_.size() > 1);
    in_.bytes = 8;
    return in_.words[1] = words_[1];
  }

  const Opcode& find(Table table, u32 number) {
    in_.opcode = opcodes().find(table, number, target_);
    require(in_.opcode != nullptr);
    in_.run = in_.opcode->run;
    return *in_.opcode;
  }

  bool bit(int place) const { return in_.field(place, 1) != 0; }

  Operand source(u32 code, Type type, u32 words = 0) {
    if (type == Type::kNone) return {};
    if (words == 0) words = words_of(type);
    if (code < kFirstConstant || code >= kFirstVector) return registers(code, words, type);
    Operand constant{.code = static_cast<u16>(code), .words = static_cast<u8>(words), .type = type};
    if (code <= 208) {
      constant.bits = code <= 192 ? code - 128 : s64{192} - code;
    } else if (code >= 240 && code <= 248) {
      constant.bits = inline_real(code - 240, type);
    } else if (code >= kSharedBase && code <= kPrivateLimit) {
      constant.bits = (code < kSharedBase + 2 ? kSharedAperture : kPrivateAperture) +
                      (code % 2 == 0 ? 0xFFFFFFFF : 0);
    } else if (code == kLiteral) {
      require(in_.encoding < kVop3 && in_.encoding != kSmem && in_.extension == Extension::kNone);
      constant.bits = u64{second_word()} << (type == Type::kF64 ? 32 : 0);
      if (is_16_bit(type) && !in_.opcode->has(kLiteralSecond | kLiteralThird))
        constant.bits &= 0xFFFF;
    } else {
      require(code >= kVccIsZero && code <= kScc);
    }
    if (words == 1) constant.bits = static_cast<u32>(constant.bits);
    return constant;
  }

  static Operand scalar_result(u32 code, Type type) {
    require(code < kFirstConstant);
    return type != Type::kNone ? registers(code, words_of(type), type) : Operand();
  }

  static Operand vector(u32 number, u32 words, bool is_accumulator = false,
                        Type type = Type::kI32) {
    if (words == 0) return {};
    return registers((is_accumulator ? kFirstAccumulator : kFirstVector) + number, words, type);
  }

  void scalar_alu(Table table, u32 number) {
    // An unknown instruction still has its length.
    if (in_.field(0, 8) == kLiteral || (table != Table::kSop1 && in_.field(8, 8) == kLiteral)) {
      second_word();
    }
    const Opcode& opcode = find(table, number);
    in_.results[0] = scalar_result(in_.field(16, 7), opcode.result);
    in_.sources[0] = source(in_.field(0, 8), opcode.sources[0]);
    in_.sources[1] = source(in_.field(8, 8), opcode.sources[1]);
    if (opcode.has(kAccumulates)) in_.sources[2] = in_.results[0];
  }

  void scalar_immediate(Table table, u32 number) {
    const Opcode& opcode = find(table, number);
    in_.immediate = sign_extended(in_.field(0, 16), 16);
    if (opcode.has(kReadsVcc)) in_.sources[3] = registers(kVcc, 2);
    if (table == Table::kSopp) return;
    in_.results[0] = scalar_result(in_.field(16, 7), opcode.result);
    in_.sources[0] =
        source(opcode.has(kLiteralSecond) ? u32{kLiteral} : in_.field(16, 7), opcode.sources[0]);
    in_.sources[1].bits = opcode.has(kSigned) ? static_cast<u32>(in_.immediate) : in_.field(0, 16);
    if (opcode.has(kAccumulates)) in_.sources[2] = in_.results[0];
  }

  void scalar_memory() {
    const Opcode& opcode = find(Table::kSmem, in_.field(18, 8));
    const u32 data = in_.field(6, 7);
    if (opcode.has(kStores)) in_.sources[kData] = registers(data, opcode.source_words[kData]);
    if (opcode.result_words != 0 && (!opcode.has(kStores) || bit(16))) {
      in_.results[0] = registers(data, opcode.result_words);
    }
    if (!opcode.has(kLoads | kStores)) return;
    in_.sources[kBase] = registers(in_.field(0, 6) * 2, opcode.source_words[kBase]);
    if (bit(17)) in_.immediate = sign_extended(in_.field(32, 21), 21);
    if (bit(14) || !bit(17))
      in_.sources[kScalarOffset] = registers(in_.field(bit(14) ? 57 : 32, 7), 1);
    if (opcode.has(kLoads) && (bit(16) || opcode.has(kStores))) in_.order = Order::kRelaxed;
  }

  void vector_result(const Opcode& opcode, u32 number) {
    if (opcode.result == Type::kMask || opcode.has(kReadsLane)) {
      in_.results[0] = scalar_result(number, opcode.result);
    } else if (opcode.result != Type::kNone) {
      in_.results[0] =
          vector(number, words_of(opcode.result), opcode.has(kToAccumulator), opcode.result);
    }
    if (opcode.has(kKeepsHalf)) {
      in_.results[0].part = opcode.has(kHighHalf) ? Part::kHigh : Part::kLow;
      in_.rest = Rest::kKept;
    }
  }

  void short_vector(u32 number) {
    u32 first = in_.field(0, 9);
    if (first == kLiteral) second_word();
    if (first == kSdwaSource || first == kDppSource) {
      in_.extension = first == kSdwaSource ? Extension::kSdwa : Extension::kDpp;
      const bool is_scalar = second_word() >> 23 & (first == kSdwaSource ? 1 : 0);
      first = in_.field(32, 8) + (is_scalar ? 0 : kFirstVector);
    }
    const Opcode& opcode = find(Table::kVector, number);
    const bool is_sdwa = in_.extension == Extension::kSdwa;
    const u32 second = in_.field(9, 8) + (is_sdwa && bit(63) ? 0 : kFirstVector);
    const u32 mask = is_sdwa && bit(47) ? in_.field(40, 7) : u32{kVcc};
    vector_result(opcode, in_.encoding == kVopc ? mask : in_.field(17, 8));
    if (opcode.has(kCarries)) in_.results[1] = registers(kVcc, 2, Type::kMask);
    if (opcode.has(kTakesMask)) in_.sources[3] = registers(kVcc, 2, Type::kMask);
    if (opcode.has(kFromAccumulator)) first = accumulator(first);
    in_.sources[0] = source(first, opcode.sources[0]);
    in_.sources[1] = source(opcode.has(kLiteralSecond) ? u32{kLiteral} : second, opcode.sources[1]);
    if (opcode.has(kLiteralSecond | kLiteralThird)) {
      in_.sources[2] =
          source(opcode.has(kLiteralThird) ? u32{kLiteral} : second, opcode.sources[2]);
    }
    if (is_sdwa) sdwa_modifiers();
    if (in_.extension == Extension::kDpp) {
      require(in_.encoding != kVopc && is_dpp_control(in_.field(40, 9), target_));
      for (int i = 0; i < 2; ++i) {
        in_.sources[i].negated = bit(52 + 2 * i);
        in_.sources[i].absolute = bit(53 + 2 * i);
      }
    }
    finish_vector(opcode);
  }

  Part part_at(int place) const {
    require(in_.field(place, 3) <= static_cast<u32>(Part::kWhole));
    return static_cast<Part>(in_.field(place, 3));
  }

  void sdwa_modifiers() {
    for (int i = 0; i < (in_.encoding == kVop1 ? 1 : 2); ++i) {
      Operand& operand = in_.sources[i];
      require(operand.words == 1);
      operand.part = part_at(48 + 8 * i);
      operand.sign_extended = bit(51 + 8 * i);
      operand.negated = bit(52 + 8 * i);
      operand.absolute = bit(53 + 8 * i);
    }
    if (in_.encoding == kVopc || in_.results[0].words != 1) return;
    in_.results[0].part = part_at(40);
    require(in_.field(43, 2) <= static_cast<u32>(Rest::kKept));
    in_.rest = static_cast<Rest>(in_.field(43, 2));
    in_.clamps = bit(45);
    in_.output_scale = in_.field(46, 2);
  }

  void long_vector() {
    const Opcode& opcode = find(Table::kVector, in_.field(16, 10));
    require(!opcode.has(kLiteralSecond | kLiteralThird | kFromAccumulator));
    vector_result(opcode, in_.field(0, 8));
    for (int i = 0; i < (opcode.has(kAccumulates) ? 2 : 3); ++i) {
      Operand& operand = in_.sources[i] = source(in_.field(32 + 9 * i, 9), opcode.sources[i]);
      operand.negated = bit(61 + i);
      if (opcode.has(kCarries)) continue;
      operand.absolute = bit(8 + i);
      if (is_16_bit(operand.type) && bit(11 + i)) operand.part = Part::kHigh;
    }
    if (opcode.has(kCarries)) {
      in_.results[1] = scalar_result(in_.field(8, 7), Type::kMask);
    } else if (is_16_bit(opcode.result) && bit(14)) {
      in_.results[0].part = Part::kHigh;
      in_.rest = Rest::kKept;
    }
    if (opcode.has(kTakesMask)) {
      in_.sources[3] = source(opcode.has(kReadsVcc) ? u32{kVcc} : in_.field(50, 9), Type::kMask);
      require(!in_.sources[3].is_vector());
    }
    in_.clamps = bit(15);
    in_.output_scale = in_.field(59, 2);
    finish_vector(opcode);
  }

  static u32 accumulator(u32 code) {
    require(code >= kFirstVector);
    return code + (kFirstAccumulator - kFirstVector);
  }

  void packed() {
    const Opcode& opcode = find(Table::kPacked, in_.field(16, 7));
    if (opcode.has(kMatrix)) return matrix(opcode);
    vector_result(opcode, in_.field(0, 8));
    constexpr int kHighSelectors[] = {59, 60, 14};
    for (int i = 0; i < 3; ++i) {
      const u32 code = in_.field(32 + 9 * i, 9);
      const bool from_high = bit(kHighSelectors[i]);
      const Type type = opcode.has(kMixed) && from_high ? Type::kF16 : opcode.sources[i];
      Operand& operand = in_.sources[i] =
          source(i == 0 && opcode.has(kFromAccumulator) ? accumulator(code) : code, type);
      operand.negated = bit(61 + i);
      if (opcode.has(kMixed)) {
        operand.absolute = bit(8 + i);
        if (from_high && bit(11 + i)) operand.part = Part::kHigh;
      } else if (type != Type::kNone && !opcode.has(kFromAccumulator | kToAccumulator)) {
        require(type >= Type::kI16Pair || (from_high && !bit(11 + i)));
        operand.part = bit(11 + i) ? Part::kHigh : Part::kWhole;
        operand.high_from_high = from_high;
        operand.high_negated = bit(8 + i);
      }
    }
    in_.clamps = bit(15);
    finish_vector(opcode);
  }

  void matrix(const Opcode& opcode) {
    if (opcode.run == nullptr) return;
    const bool in_accumulators = target_ == kGfx908 || bit(15);
    in_.results[0] = vector(in_.field(0, 8), opcode.result_words, in_accumulators, opcode.result);
    for (int i = 0; i < 3; ++i) {
      u32 code = in_.field(32 + 9 * i, 9);
      require(code >= kFirstVector || (i == 2 && code >= kFirstConstant && code < kVccIsZero));
      if (code >= kFirstVector && (i == 2 ? in_accumulators : bit(59 + i)))
        code = accumulator(code);
      in_.sources[i] = source(code, opcode.result, opcode.source_words[i]);
    }
  }

  void finish_vector(const Opcode& opcode) {
    if (opcode.has(kAccumulates)) {
      in_.sources[2] = in_.results[0];
      in_.sources[2].part = Part::kWhole;
    }
    if (opcode.result == Type::kNone) return;
    if (opcode.lanes == nullptr) {
      require(in_.extension == Extension::kNone &&
              in_.sources[0].is_vector() != opcode.has(kAccumulates));
      return require(!in_.sources[1].is_vector());
    }
    const auto is_modified = [](const Operand& operand) {
      return operand.part != Part::kWhole || !operand.high_from_high || operand.negated ||
             operand.absolute || operand.high_negated;
    };
    in_.has_modifiers = in_.extension != Extension::kNone || in_.clamps || in_.output_scale != 0 ||
                        is_modified(in_.results[0]) || opcode.has(kMixed | kFlushes) ||
                        std::ranges::any_of(in_.sources, is_modified);
    require(!in_.clamps || is_real(opcode.result) || opcode.result == Type::kMask ||
            opcode.saturating != nullptr);
    in_.run = vector_handler(in_);
  }

  void lds() {
    const Opcode& opcode = find(Table::kDs, in_.field(17, 8));
    const bool in_accumulators = target_ != kGfx908 && bit(25);
    in_.immediate = static_cast<s32>(in_.field(0, 16));
    in_.results[0] = vector(in_.field(56, 8), opcode.result_words, in_accumulators);
    in_.sources[kAddress] = vector(in_.field(32, 8), opcode.source_words[kAddress]);
    in_.sources[kData] = vector(in_.field(40, 8), opcode.source_words[kData], in_accumulators);
    in_.sources[kSecondData] =
        vector(in_.field(48, 8), opcode.source_words[kSecondData], in_accumulators);
    require(!bit(16));  // The global data share.
    in_.scope = Scope::kBlock;
    if (opcode.has(kLoads) && opcode.has(kStores)) in_.order = Order::kRelaxed;
  }

  // `sc1` is the place of the bit that gfx942 has beside glc, which it calls sc0.
  void memory_data(const Opcode& opcode, u32 result, u32 data, bool glc, int sc1) {
    const bool in_accumulators = target_ != kGfx908 && bit(55);
    const bool is_atomic = opcode.has(kLoads) && opcode.has(kStores);
    if (!in_.to_lds && (!is_atomic || glc)) {
      in_.results[0] = vector(result, opcode.result_words, in_accumulators);
    }
    in_.sources[kData] = vector(data, opcode.source_words[kData], in_accumulators);
    require(!in_.to_lds || (!opcode.has(kStores) && opcode.mode <= 4));
    if (is_atomic || (target_ == kGfx942 ? glc || bit(sc1) : glc && opcode.has(kLoads))) {
      in_.order = Order::kRelaxed;
    }
    if (target_ == kGfx942 && !is_atomic && glc && !bit(sc1)) in_.scope = Scope::kBlock;
  }

  void flat() {
    u32 number = in_.field(18, 7);
    in_.to_lds = target_ == kGfx942 ? number >= 38 && number <= 42 : bit(13);
    if (target_ == kGfx942 && in_.to_lds) number -= 22;
    const Opcode& opcode = find(Table::kMemory, number);
    memory_data(opcode, in_.field(56, 8), in_.field(40, 8), bit(16), 25);
    require(in_.encoding != kFlat || !bit(12));
    const u32 base = in_.field(48, 7);
    const bool has_base = in_.encoding != kFlat && base != kNoScalarAddress;
    u32 address_words = has_base ? 1 : 2;
    if (in_.encoding == kScratch)
      address_words = (target_ == kGfx942 ? bit(13) : !has_base) ? 1 : 0;
    in_.sources[kAddress] = vector(in_.field(32, 8), address_words);
    if (has_base) in_.sources[kBase] = registers(base, in_.encoding == kScratch ? 1 : 2);
    in_.immediate = in_.encoding == kFlat ? static_cast<s32>(in_.field(0, 12))
                                          : sign_extended(in_.field(0, 13), 13);
  }

  void buffer() {
    const u32 number = in_.field(18, 7);
    if (opcodes().find(Table::kCache, number, target_) != nullptr) {
      find(Table::kCache, number);
      return;
    }
    const Opcode& opcode = find(Table::kMemory, number);
    in_.to_lds = bit(16);
    require(target_ != kGfx908 || !bit(55));  // It would also say whether a texture is resident.
    memory_data(opcode, in_.field(40, 8), in_.field(40, 8), bit(14), 15);
    in_.sources[kAddress] = vector(in_.field(32, 8), std::popcount(in_.field(12, 2)));
    in_.sources[kBase] = registers(in_.field(48, 5) * 4, 4);
    in_.sources[kScalarOffset] = source(in_.field(56, 8), Type::kI32);
    in_.immediate = static_cast<s32>(in_.field(0, 12));
  }

  std::span<const u32> words_;
  Target target_;
  Instruction& in_;
};

}  // namespace

Operand registers(u32 code, u32 words, Type type) {
  const u32 end = code < kFirstConstant ? u32{kFirstConstant} : (code / 256 + 1) * 256;
  if (code + words > end || code >= kRegisterCount) throw bad_input("a register does not exist");
  return {.bits = ((u64{1} << words) - 1) << code % 32,
          .code = static_cast<u16>(code),
          .set_word = static_cast<u8>(code / 32 + 1),
          .words = static_cast<u8>(words),
          .type = type};
}

Instruction decode(std::span<const u32> words, Target target) {
  Instruction in;
  try {
    Decoder(words, target, in).run();
  } catch (const Error&) {
    in.run = nullptr;
  }
  if (in.run == nullptr) in.run = refuse;
  return in;
}

bool is_supported(const Instruction& instruction) { return instruction.run != refuse; }

}  // namespace warpsmith::sim::amdgpu
