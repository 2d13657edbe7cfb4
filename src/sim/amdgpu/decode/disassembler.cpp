// Instructions as text, for reports. It is written from the decoded operands, so that comparing it
// with LLVM's tests the decoder.
#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "sim/amdgpu/decode/opcodes.hpp"
#include "sim/amdgpu/exec/counters.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

using enum Encoding;

std::string range_of(std::string_view file, u32 first, u32 words) {
  return words == 1 ? fmt::format("{}{}", file, first)
                    : fmt::format("{}[{}:{}]", file, first, first + words - 1);
}

std::string scalar_text(const Operand& operand) {
  const u32 code = operand.code;
  if (code < kFlatScratch) return range_of("s", code, operand.words);
  if (code == kM0) return "m0";
  if (code > kVcc + 1 && code < kM0) return range_of("ttmp", code - kVcc - 2, operand.words);
  const char* name = code >= kExec  ? "exec"
                     : code >= kVcc ? "vcc"
                     : code >= 104  ? "xnack_mask"
                                    : "flat_scratch";
  return fmt::format("{}{}", name, operand.words > 1 ? "" : code % 2 == 0 ? "_lo" : "_hi");
}

std::string constant_text(const Operand& operand) {
  const int code = operand.code;
  if (code <= 208) return std::to_string(code <= 192 ? code - 128 : 192 - code);
  if (code == kLiteral) {
    return fmt::format("{:#x}", operand.bits >> (operand.type == Type::kF64 ? 32 : 0));
  }
  constexpr const char* kNames[] = {"src_shared_base",
                                    "src_shared_limit",
                                    "src_private_base",
                                    "src_private_limit",
                                    "",
                                    "0.5",
                                    "-0.5",
                                    "1.0",
                                    "-1.0",
                                    "2.0",
                                    "-2.0",
                                    "4.0",
                                    "-4.0",
                                    "0.15915494",
                                    "",
                                    "",
                                    "src_vccz",
                                    "src_execz",
                                    "src_scc"};
  return code == 248 && operand.words == 2 && operand.type != Type::kF32Pair
             ? "0.15915494309189532"
             : kNames[code - kSharedBase];
}

std::string dpp_text(u32 control) {
  if (control < 0x100) {
    return fmt::format("quad_perm:[{},{},{},{}]", control & 3, control >> 2 & 3, control >> 4 & 3,
                       control >> 6);
  }
  constexpr const char* kRows[] = {"row_shl", "row_shr", "row_ror", "", "", "row_newbcast"};
  constexpr const char* kWaves[] = {"wave_shl:1", "wave_rol:1", "wave_shr:1", "wave_ror:1"};
  constexpr const char* kOthers[] = {"row_mirror", "row_half_mirror", "row_bcast:15",
                                     "row_bcast:31"};
  const u32 kind = control >> 4 & 15;
  if (kind == 3) return kWaves[control >> 2 & 3];
  return kind == 4 ? kOthers[control & 3] : fmt::format("{}:{}", kRows[kind], control & 15);
}

class Printer {
 public:
  Printer(const Instruction& in, Target target) : in_(in), opcode_(*in.opcode), target_(target) {}

  std::string run() {
    if (!is_supported(in_)) return name();
    if (in_.is_vector_alu()) {
      vector_alu();
    } else if (in_.encoding <= kSopp) {
      scalar_alu();
    } else {
      memory();
    }
    return name() + (operands_.empty() ? "" : " ") + join(operands_, ", ") + flags_;
  }

 private:
  std::string name() const {
    if (opcode_.table == Table::kMemory) {
      constexpr const char* kPrefixes[] = {"flat_", "scratch_", "global_", "buffer_"};
      std::string name = opcode_.name;
      if (has_lds_in_name()) name.insert(name.find('_'), "_lds");
      return kPrefixes[static_cast<int>(in_.encoding) - static_cast<int>(kFlat)] + name;
    }
    if (in_.extension == Extension::kNone) return opcode_.name;
    return opcode_.name + (in_.extension == Extension::kSdwa ? "_sdwa" : "_dpp");
  }
  bool has_lds_in_name() const {
    return in_.to_lds && target_ == kGfx942 && in_.encoding != kBuffer;
  }

  void operand(const Operand& which, const char* absent = nullptr) {
    if (which.words != 0) {
      operands_.push_back(text_of(which));
    } else if (absent != nullptr) {
      operands_.emplace_back(absent);
    }
  }
  void flag(bool is_set, std::string_view text) {
    if (is_set) flags_ += fmt::format(" {}", text);
  }
  void number(std::string_view key, s64 value) {
    flag(value != 0, fmt::format("{}:{}", key, value));
  }
  bool bit(int place) const { return in_.field(place, 1) != 0; }

  void scalar_alu() {
    operand(in_.results[0]);
    if (in_.encoding != kSopk || in_.results[0].words == 0) operand(in_.sources[0]);
    operand(in_.sources[1]);
    const u32 immediate = in_.field(0, 16);
    const bool is_distance = opcode_.has(kBranches | kCalls);
    const std::string text = is_distance || (in_.encoding == kSopp && immediate <= 64)
                                 ? std::to_string(immediate)
                                 : fmt::format("{:#x}", immediate);
    if (in_.encoding == kSopk) operands_.push_back(text);
    if (in_.encoding != kSopp) return;
    if (opcode_.name == "s_waitcnt") {
      const Counts counts = counts_of_wait(immediate);
      flag(counts.vector != kNoCounts.vector, fmt::format("vmcnt({})", counts.vector));
      flag(in_.field(4, 3) != 7, fmt::format("expcnt({})", in_.field(4, 3)));
      flag(counts.lds != kNoCounts.lds, fmt::format("lgkmcnt({})", counts.lds));
    } else if (immediate != 0 || opcode_.has(kBranches) || opcode_.sources[0] != Type::kNone) {
      operands_.push_back(text);
    }
  }

  void vector_alu() {
    operand(in_.results[0]);
    operand(in_.results[1]);
    const int count = static_cast<int>(std::ranges::count_if(
                          opcode_.sources, [](Type type) { return type != Type::kNone; })) -
                      (opcode_.has(kAccumulates) && opcode_.sources[2] != Type::kNone ? 1 : 0);
    const bool is_packed = in_.encoding == kVop3p && !opcode_.has(kMixed);
    for (int i = 0; i < count; ++i) {
      const Operand& source = in_.sources[i];
      std::string text = text_of(source);
      if (source.absolute) text = fmt::format("|{}|", text);
      if (source.negated && !is_packed) {
        text = source.is_register() || source.absolute || text.starts_with("src_")
                   ? fmt::format("-{}", text)
                   : fmt::format("neg({})", text);
      }
      operands_.push_back(source.sign_extended ? fmt::format("sext({})", text) : text);
    }
    if (!opcode_.has(kReadsVcc)) operand(in_.sources[3]);
    if (opcode_.has(kMatrix)) {
      number("cbsz", in_.field(8, 3));
      number("abid", in_.field(11, 4));
      return number("blgp", in_.field(61, 3));
    }
    if (in_.encoding >= kVop3) selections(count);
    flag(in_.clamps, "clamp");
    constexpr const char* kScales[] = {"", "mul:2", "mul:4", "div:2"};
    flag(in_.output_scale != 0, kScales[in_.output_scale]);
    if (in_.extension == Extension::kSdwa) sdwa(count);
    if (in_.extension != Extension::kDpp) return;
    flags_ += fmt::format(" {} row_mask:{:#x} bank_mask:{:#x}", dpp_text(in_.field(40, 9)),
                          in_.field(60, 4), in_.field(56, 4));
    flag(bit(51), "bound_ctrl:1");
  }

  void selections(int count) {
    const auto list = [&](const char* key, bool usual, int length, const auto& is_set) {
      std::string bits;
      for (int i = 0; i < length; ++i)
        bits += is_set(i < count ? in_.sources[i] : in_.results[0]) ? "1," : "0,";
      flag(bits.find(usual ? '0' : '1') != std::string::npos,
           fmt::format("{}:[{}]", key, bits.substr(0, bits.size() - 1)));
    };
    list("op_sel", false, in_.encoding == kVop3 ? count + 1 : count,
         [](const Operand& o) { return o.part == Part::kHigh; });
    if (in_.encoding == kVop3) return;
    if (opcode_.has(kMixed)) {
      return list("op_sel_hi", false, count, [](const Operand& o) { return o.type == Type::kF16; });
    }
    list("op_sel_hi", true, count, [](const Operand& o) { return o.high_from_high; });
    list("neg_lo", false, count, [](const Operand& o) { return o.negated; });
    list("neg_hi", false, count, [](const Operand& o) { return o.high_negated; });
  }

  void sdwa(int count) {
    constexpr const char* kParts[] = {"BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3",
                                      "WORD_0", "WORD_1", "DWORD"};
    constexpr const char* kRests[] = {"PAD", "SEXT", "PRESERVE"};
    flag(in_.results[0].words == 1 && !opcode_.name.ends_with("8"),
         fmt::format("dst_sel:{} dst_unused:UNUSED_{}",
                     kParts[static_cast<int>(in_.results[0].part)],
                     kRests[static_cast<int>(in_.rest)]));
    for (int i = 0; i < count; ++i) {
      flags_ += fmt::format(" src{}_sel:{}", i, kParts[static_cast<int>(in_.sources[i].part)]);
    }
  }

  void memory() {
    const auto& [address, data, base, offset] = in_.sources;
    const Operand& result = in_.results[0];
    if (opcode_.table == Table::kCache) return cache_flags(14, 17, 15);
    if (in_.encoding == kSmem) {
      operand(data.words != 0 ? data : result);
      if (base.words == 0) return;
      operand(base);
      const std::string immediate = fmt::format("{:#x}", in_.immediate);
      operand(offset, immediate.c_str());
      flag(offset.words != 0 && bit(17), "offset:" + immediate);
      return flag(bit(16), "glc");
    }
    if (in_.encoding == kBuffer) {
      operand(data.words != 0 ? data : result);
      operand(address, "off");
      operand(base);
      operand(offset);
      flag(bit(13), "idxen");
      flag(bit(12), "offen");
    } else {
      operand(result);
      operand(address, in_.encoding == kDs ? nullptr : "off");
      operand(data);
      operand(base, in_.encoding == kDs || in_.encoding == kFlat ? nullptr : "off");
    }
    if (opcode_.has(kTwoAddresses)) {
      number("offset0", in_.field(0, 8));
      return number("offset1", in_.field(8, 8));
    }
    number("offset", in_.immediate);
    if (in_.encoding == kDs) return;
    in_.encoding == kBuffer ? cache_flags(14, 17, 15) : cache_flags(16, 17, 25);
    flag(in_.to_lds && !has_lds_in_name(), "lds");
  }

  void cache_flags(int glc, int slc, int sc1) {
    flag(bit(glc), target_ == kGfx942 ? "sc0" : "glc");
    flag(bit(slc), target_ == kGfx942 ? "nt" : "slc");
    flag(target_ != kGfx908 && bit(sc1), target_ == kGfx942 ? "sc1" : "scc");
  }

  const Instruction& in_;
  const Opcode& opcode_;
  Target target_;
  std::vector<std::string> operands_;
  std::string flags_;
};

}  // namespace

std::string text_of(const Operand& operand) {
  if (operand.is_scalar()) return scalar_text(operand);
  if (!operand.is_vector()) return constant_text(operand);
  return range_of(operand.code >= kFirstAccumulator ? "a" : "v", operand.code % 256, operand.words);
}

std::string disassemble(const Instruction& instruction, Target target) {
  if (instruction.opcode != nullptr) return Printer(instruction, target).run();
  return fmt::format(".long {:#010x}{}", instruction.words[0],
                     instruction.bytes > 4 ? fmt::format(", {:#010x}", instruction.words[1]) : "");
}

}  // namespace warpsmith::sim::amdgpu
