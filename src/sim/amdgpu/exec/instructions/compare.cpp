// The vector unit's comparisons. The low bits of an opcode's number say which relations satisfy it.
#include "core/error.hpp"
#include "sim/amdgpu/exec/instructions/numbers.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

enum Relation : u32 { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

// v_cmpx, which also writes exec, is `step` further.
template <class Function>
void add_twins(Opcodes& o, int number, int step, const std::string& name, u32 mode,
               Function function, u32 traits = 0) {
  add(o, number, "v_cmp_" + name, function).with(traits).mode = mode;
  add(o, number + step, "v_cmpx_" + name, function).with(traits | kWritesExec).mode = mode;
}

template <class T, class Value = T>
void add_relations(Opcodes& o, int first, const char* type) {
  constexpr bool kIsReal = !std::is_integral_v<T>;
  const char* const names[] = {"f",   "lt",
                               "eq",  "le",
                               "gt",  kIsReal ? "lg" : "ne",
                               "ge",  kIsReal ? "o" : "t",
                               "u",   "nge",
                               "nlg", "ngt",
                               "nle", "neq",
                               "nlt", "tru"};
  for (int relations = 0; relations < (kIsReal ? 16 : 8); ++relations) {
    add_twins(o, first + relations, 16, fmt::format("{}_{}", names[relations], type), relations,
              [](T x, T y, Mode wanted) {
                const Value a = x;
                const Value b = y;
                const u32 found = a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered;
                return (found & wanted.bits) != 0;
              });
  }
}

// The mask's bits are the two NaNs, then from -inf up to +inf.
template <class T, class Word, int kFractionBits>
void add_class(Opcodes& o, int number, const char* type) {
  add_twins(
      o, number, 1, fmt::format("class_{}", type), 0,
      [](T value, u32 classes) {
        constexpr Word kSign = Word{1} << (8 * sizeof(Word) - 1);
        constexpr Word kLeastNormal = Word{1} << kFractionBits;
        constexpr Word kInfinity = kSign - kLeastNormal;
        const auto bits = std::bit_cast<Word>(value);
        const Word size = bits & (kSign - 1);
        const u32 rank =
            (size != 0 ? 1 : 0) + (size >= kLeastNormal ? 1 : 0) + (size >= kInfinity ? 1 : 0);
        const u32 nan = size >= kInfinity + kLeastNormal / 2 ? 1 : 0;
        return (classes >> (size > kInfinity ? nan : bits != size ? 5 - rank : 6 + rank) & 1) != 0;
      },
      kSeesSubnormals);
}

}  // namespace

void add_comparison_opcodes(Opcodes& opcodes) {
  add_class<float, u32, 23>(opcodes, 0x10, "f32");
  add_class<double, u64, 52>(opcodes, 0x12, "f64");
  add_class<Half, u16, 10>(opcodes, 0x14, "f16");
  add_relations<Half, float>(opcodes, 0x20, "f16");
  add_relations<float>(opcodes, 0x40, "f32");
  add_relations<double>(opcodes, 0x60, "f64");
  add_relations<s16>(opcodes, 0xA0, "i16");
  add_relations<u16>(opcodes, 0xA8, "u16");
  add_relations<s32>(opcodes, 0xC0, "i32");
  add_relations<u32>(opcodes, 0xC8, "u32");
  add_relations<s64>(opcodes, 0xE0, "i64");
  add_relations<u64>(opcodes, 0xE8, "u64");
}

}  // namespace warpsmith::sim::amdgpu
