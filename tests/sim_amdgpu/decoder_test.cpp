// The decoder against LLVM's, on seeded encodings of every opcode.
#include <gtest/gtest.h>

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <fstream>
#include <random>
#include <set>

#include "core/text.hpp"
#include "sim/amdgpu/decode/opcodes.hpp"
#include "support/command.hpp"
#include "support/paths.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

// The fixed bits of an encoding, and the bits that are free.
struct Form {
  u64 fixed;
  u64 free;
};

std::vector<Form> forms_of(const Opcode& opcode) {
  const u64 n = opcode.number;
  constexpr u64 kSecond = u64{0xFFFFFFFF} << 32;
  constexpr u64 kVectorSources = u64{0x04020100} << 32;
  switch (opcode.table) {
    case Table::kSop2: return {{0x80000000 | n << 23, kSecond | 0x7FFFFF}};
    case Table::kSopk: return {{0xB0000000 | n << 23, kSecond | 0x7FFFFF}};
    case Table::kSop1:
      return {{0xBE800000 | n << 8, kSecond | 0x7F00FF}, {0xBE8000FF | n << 8, kSecond | 0x7F0000}};
    case Table::kSopc: return {{0xBF000000 | n << 16, kSecond | 0xFFFF}};
    case Table::kSopp: return {{0xBF800000 | n << 16, 0xFFFF}};
    case Table::kSmem: return {{0xC0000000 | n << 18, kSecond | 0x35FFF}};
    case Table::kDs: return {{0xD8000000 | n << 17, kSecond | 0x200FFFF}};
    case Table::kCache: return {{0xE0000000 | n << 18, 0xC000}};
    case Table::kMemory:
      return {{0xDC000000 | n << 18, kSecond | 0x203FFFF},
              {0xE0000000 | n << 18, kSecond | 0x3FFFF}};
    case Table::kPacked:
      return {{0xD3800000 | n << 16, kSecond | 0xFFFF},
              {0xD3800000 | n << 16 | kVectorSources, kSecond | 0xFFFF},
              {0xD3804000 | n << 16 | u64{0x18000100} << 32, u64{0x3FFFF} << 32 | 0xFF}};
    case Table::kVector: break;
  }
  std::vector<Form> forms{{0xD0000000 | n << 16, kSecond | 0xFFFF},
                          {0xD0000000 | n << 16 | u64{0x100} << 32, kSecond | 0xFF}};
  if (n >= kVop1Base + 128) return forms;
  const Form base = n >= kVop1Base   ? Form{0x7E000000 | (n - kVop1Base) << 9, 0x1FE0000}
                    : n >= kVop2Base ? Form{(n - kVop2Base) << 25, 0x1FFFE00}
                                     : Form{0x7C000000 | n << 17, 0x1FE00};
  forms.push_back({base.fixed, base.free | kSecond | 0x1FF});
  forms.push_back({base.fixed | 0x100, base.free | 0xFF});  // From a vector register.
  for (const u64 extension : {249, 250, 255})
    forms.push_back({base.fixed | extension, base.free | kSecond});
  return forms;
}

// One to a line, in hexadecimal.
std::string draw_encodings(Target target) {
  constexpr int kDraws = 12;
  std::mt19937_64 random(target);
  std::string text;
  for (const Opcode& opcode : opcodes().all()) {
    for (const Form& form :
         (opcode.targets & target) != 0 ? forms_of(opcode) : std::vector<Form>()) {
      for (int draw = 0; draw < kDraws; ++draw) {
        // Sparse bits and absent operands are more often legal.
        u64 free = draw == 0 ? 0 : random();
        free &= random();
        if (draw % 2 == 0) free &= random();
        if (draw % 3 == 1) free &= ~u64{0} >> random() % 32;
        const u64 bits = form.fixed | (form.free & free);
        const auto words = std::bit_cast<std::array<u32, 2>>(bits);
        const Instruction in = decode(words, target);
        // LLVM crashes on some operands that mean nothing.
        if (!is_supported(in) &&
            (in.extension == Extension::kSdwa || opcode.has(kFromAccumulator | kMatrix)))
          continue;
        text += '[';
        for (int i = 0; i < in.bytes; ++i) text += fmt::format("{:#x} ", bits >> 8 * i & 0xFF);
        text += "]\n";
      }
    }
  }
  return text;
}

// Without what differs only in spelling: the suffix of the form.
std::string normalized(std::string_view text) {
  std::string result;
  for (std::string_view word : split_words(text)) {
    if (word.ends_with("_e32") || word.ends_with("_e64")) word.remove_suffix(4);
    result.append(word).append(" ");
  }
  return result;
}

// LLVM prints these with names or forms of its own, and marks what it would not assemble.
bool has_other_syntax(std::string_view text) {
  for (const char* part : {"hwreg(", "sendmsg", "swizzle(", "gpr_idx", "/*", "null", "pops",
                           "lds_direct", " neg:", "tba", "tma"}) {
    if (text.find(part) != std::string_view::npos) return true;
  }
  return false;
}

// LLVM keeps these, and does not print them.
bool has_meaningless_bits(const Instruction& in) {
  const bool selects_whole = in.encoding == Encoding::kVop3 && !in.opcode->has(kCarries) &&
                             in.field(11, 4) != 0 &&
                             (!is_16_bit(in.opcode->result) || !is_16_bit(in.sources[0].type));
  const bool is_idle = in.opcode->name == "v_nop" || in.opcode->name == "s_endpgm" ||
                       in.opcode->name == "buffer_wbl2";
  const bool is_mixed =
      in.opcode->has(kMixed) && (in.field(11, 3) & ~(in.field(59, 2) | in.field(14, 1) << 2)) != 0;
  const bool shares_literal = in.opcode->has(kLiteralSecond | kLiteralThird) &&
                              in.sources[0].code == kLiteral && is_16_bit(in.opcode->result);
  return selects_whole || shares_literal || is_mixed || (is_idle && in.field(0, 16) != 0) ||
         std::ranges::any_of(in.sources, [&](const Operand& source) {
           const bool is_integer =
               source.type == Type::kI16 || source.type == Type::kI32 || source.type == Type::kI64;
           return is_integer && (source.negated || source.absolute) &&
                  in.opcode->name != "v_cndmask_b32";
         });
}

class Decoder : public ::testing::TestWithParam<Target> {};

TEST_P(Decoder, AgreesWithLlvm) {
  const Target target = GetParam();
  if (testing::run_shell("command -v llvm-mc-19").status != 0)
    GTEST_SKIP() << "llvm-mc-19 is not on PATH";
  const testing::ScratchDir folder;
  std::ofstream(folder.path() / "input") << draw_encodings(target);
  const std::string listing =
      testing::run_shell(
          fmt::format(
              "llvm-mc-19 -arch=amdgcn -mcpu={} -disassemble -show-encoding input 2>/dev/null",
              name_of(target)),
          folder.path())
          .out;

  std::set<const Opcode*> compared;
  int count = 0;
  int wrong = 0;
  for (const std::string_view line : split(listing, '\n')) {
    const std::size_t comment = line.find("; encoding: [");
    if (comment == std::string_view::npos) continue;
    // What LLVM makes of its own text has no stray bits.
    std::array<u8, 8> bytes{};
    const auto fields = split(line.substr(comment + 13), ',');
    for (std::size_t i = 0; i < fields.size() && i < bytes.size(); ++i)
      bytes[i] = std::stoi(std::string(fields[i]), nullptr, 16);
    const Instruction in = decode(std::bit_cast<std::array<u32, 2>>(bytes), target);
    const std::string theirs = normalized(line.substr(0, comment));
    const std::string ours = normalized(disassemble(in, target));
    bool agrees = in.bytes == fields.size();
    if (is_supported(in) && !has_other_syntax(theirs) && !has_meaningless_bits(in)) {
      agrees &= ours == theirs;
      ++count;
    } else {
      agrees &= in.opcode == nullptr || in.opcode->name == "v_nop" ||
                ours.substr(0, ours.find(' ')) == theirs.substr(0, theirs.find(' '));
    }
    if (is_supported(in)) compared.insert(in.opcode);
    if (!agrees && ++wrong <= 20) ADD_FAILURE() << "LLVM: " << line << "\nOurs: " << ours;
  }
  EXPECT_EQ(wrong, 0);
  for (const Opcode& opcode : opcodes().all()) {
    const bool runs =
        (opcode.targets & target) != 0 && (opcode.run != nullptr || opcode.lanes != nullptr);
    EXPECT_TRUE(!runs || compared.contains(&opcode)) << opcode.name << " was never drawn";
  }
  RecordProperty("opcodes", static_cast<int>(compared.size()));
  RecordProperty("instructions", count);
}

INSTANTIATE_TEST_SUITE_P(Targets, Decoder, ::testing::Values(kGfx908, kGfx90a, kGfx942),
                         [](const auto& info) { return std::string(name_of(info.param)); });

}  // namespace
}  // namespace warpsmith::sim::amdgpu
