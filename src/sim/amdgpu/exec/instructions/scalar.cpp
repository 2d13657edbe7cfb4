// The scalar unit's arithmetic. A 32-bit source arrives with zeros above it.
#include <algorithm>
#include <bit>

#include "core/error.hpp"
#include "sim/amdgpu/decode/opcodes.hpp"
#include "sim/amdgpu/exec/instructions/bit_fields.hpp"
#include "sim/amdgpu/exec/wave.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

using enum Table;
using enum Type;

void compute(Wave& wave, const Instruction& in) {
  wave.set_scalar(in.results[0], in.opcode->scalar(wave.scalar(in.sources[0]),
                                                   wave.scalar(in.sources[1]), wave.scc));
}

// The condition code says whether the result is other than zero.
void compute_and_test(Wave& wave, const Instruction& in) {
  compute(wave, in);
  wave.scc = wave.scalar(in.results[0]) != 0;
}

// The destination is the second source.
void update(Wave& wave, const Instruction& in) {
  const Operand& first = in.sources[in.encoding == Encoding::kSopk ? 1 : 0];
  wave.set_scalar(in.results[0],
                  in.opcode->scalar(wave.scalar(first), wave.scalar(in.results[0]), wave.scc));
}

// The mode says whether the destination gets the new mask, and not the old.
void update_exec(Wave& wave, const Instruction& in) {
  const u64 before = wave.exec();
  const u64 after = in.opcode->scalar(wave.scalar(in.sources[0]), before, wave.scc);
  wave.set_scalar(in.results[0], in.opcode->mode != 0 ? after : before);
  wave.set_pair(kExec, after);
  wave.scc = after != 0;
}

// The mode is the place of the operand that m0 is added to: 0 the source, 1 the destination.
void move_relative(Wave& wave, const Instruction& in) {
  Operand operands[] = {in.sources[0], in.results[0]};
  Operand& moved = operands[in.opcode->mode];
  if (!moved.is_scalar() || u64{moved.code} + wave.scalars[kM0] + moved.words > kFirstConstant)
    moved.code = 0;
  else
    moved.code += wave.scalars[kM0];
  wave.set_scalar(operands[1], wave.scalar(operands[0]));
}

s64 as_signed(u64 word) { return static_cast<s32>(word); }
u64 with_carry(u64 sum, bool& scc) { return scc = sum >> 32 != 0, sum; }
u64 with_overflow(s64 sum, bool& scc) { return scc = sum != static_cast<s32>(sum), sum; }
u64 choose(bool first, u64 a, u64 b, bool& scc) { return (scc = first) ? a : b; }

// A bit for each group of four that has any, or all four of them.
u64 quads_of(u64 a, bool spreads) {
  u64 result = 0;
  for (int quad = 0; quad < 16; ++quad) {
    if ((a >> 4 * quad & 15) != 0) result |= spreads ? u64{15} << 4 * quad : u64{1} << quad;
  }
  return result;
}

class Rows {
 public:
  explicit Rows(Opcodes& opcodes) : opcodes_(opcodes) {}

  Opcode& add(Table table, int number, std::string_view name, Type result, Type a, Type b,
              ScalarKernel kernel, Handler run = compute) {
    Opcode& opcode = opcodes_.add(table, number, name, run);
    opcode.result = result;
    opcode.sources = {a, b};
    opcode.scalar = kernel;
    if (run == update) opcode.with(kAccumulates);
    return opcode;
  }
  void binary(int number, std::string_view name, ScalarKernel kernel, Handler run = compute) {
    add(kSop2, number, name, kI32, kI32, kI32, kernel, run);
  }
  // One for 32 bits, and the next for 64.
  void both(Table table, int number, std::string_view name, ScalarKernel kernel,
            Handler run = compute) {
    for (const Type type : {kI32, kI64}) {
      add(table, number++, fmt::format("{}_b{}", name, 32 * words_of(type)), type, type,
          table == kSop2 ? type : kNone, kernel, run);
    }
  }

 private:
  Opcodes& opcodes_;
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define MEANS(...)                                                                        \
  []([[maybe_unused]] u64 a, [[maybe_unused]] u64 b, [[maybe_unused]] bool& scc) -> u64 { \
    return __VA_ARGS__;                                                                   \
  }
// NOLINTEND(bugprone-macro-parentheses)

void add_arithmetic(Rows& rows) {
  rows.binary(0, "s_add_u32", MEANS(with_carry(a + b, scc)));
  rows.binary(1, "s_sub_u32", MEANS(with_carry(a - b, scc)));
  rows.binary(2, "s_add_i32", MEANS(with_overflow(as_signed(a) + as_signed(b), scc)));
  rows.binary(3, "s_sub_i32", MEANS(with_overflow(as_signed(a) - as_signed(b), scc)));
  rows.binary(4, "s_addc_u32", MEANS(with_carry(a + b + scc, scc)));
  rows.binary(5, "s_subb_u32", MEANS(with_carry(a - b - scc, scc)));
  rows.binary(6, "s_min_i32", MEANS(choose(as_signed(a) < as_signed(b), a, b, scc)));
  rows.binary(7, "s_min_u32", MEANS(choose(a < b, a, b, scc)));
  rows.binary(8, "s_max_i32", MEANS(choose(as_signed(a) > as_signed(b), a, b, scc)));
  rows.binary(9, "s_max_u32", MEANS(choose(a > b, a, b, scc)));
  rows.binary(36, "s_mul_i32", MEANS(a * b));
  rows.binary(42, "s_absdiff_i32", MEANS(std::abs(as_signed(a - b))), compute_and_test);
  rows.binary(44, "s_mul_hi_u32", MEANS(a * b >> 32));
  rows.binary(45, "s_mul_hi_i32", MEANS(as_signed(a) * as_signed(b) >> 32));
  rows.binary(46, "s_lshl1_add_u32", MEANS(with_carry((a << 1) + b, scc)));
  rows.binary(47, "s_lshl2_add_u32", MEANS(with_carry((a << 2) + b, scc)));
  rows.binary(48, "s_lshl3_add_u32", MEANS(with_carry((a << 3) + b, scc)));
  rows.binary(49, "s_lshl4_add_u32", MEANS(with_carry((a << 4) + b, scc)));
  rows.add(kSop1, 48, "s_abs_i32", kI32, kI32, kNone, MEANS(std::abs(as_signed(a))),
           compute_and_test);
  rows.add(kSopk, 14, "s_addk_i32", kI32, kNone, kNone,
           MEANS(with_overflow(as_signed(a) + as_signed(b), scc)), update)
      .with(kSigned);
  rows.add(kSopk, 15, "s_mulk_i32", kI32, kNone, kNone, MEANS(a * b), update).with(kSigned);
}

void add_moves(Rows& rows) {
  rows.both(kSop1, 0, "s_mov", MEANS(a));
  rows.both(kSop1, 2, "s_cmov", MEANS(scc ? a : b), update);
  rows.both(kSop2, 10, "s_cselect", MEANS(scc ? a : b));
  rows.add(kSopk, 0, "s_movk_i32", kI32, kNone, kNone, MEANS(b)).with(kSigned);
  rows.add(kSopk, 1, "s_cmovk_i32", kI32, kNone, kNone, MEANS(scc ? a : b), update).with(kSigned);
  for (const int i : {0, 1, 2, 3}) {
    const Type type = i % 2 == 0 ? kI32 : kI64;
    rows.add(kSop1, 42 + i, fmt::format("s_movrel{}_b{}", "sd"[i / 2], 32 * words_of(type)), type,
             type, kNone, nullptr, move_relative)
        .mode = i / 2;
  }
  rows.add(kSop1, 22, "s_sext_i32_i8", kI32, kI32, kNone, MEANS(static_cast<s8>(a)));
  rows.add(kSop1, 23, "s_sext_i32_i16", kI32, kI32, kNone, MEANS(static_cast<s16>(a)));
  rows.binary(50, "s_pack_ll_b32_b16", MEANS(b << 16 | (a & 0xFFFF)));
  rows.binary(51, "s_pack_lh_b32_b16", MEANS(b >> 16 << 16 | (a & 0xFFFF)));
  rows.binary(52, "s_pack_hh_b32_b16", MEANS(b >> 16 << 16 | a >> 16));
}

void add_logic(Rows& rows) {
  const std::pair<const char*, ScalarKernel> operations[] = {
      {"and", MEANS(a & b)},    {"or", MEANS(a | b)},     {"xor", MEANS(a ^ b)},
      {"andn2", MEANS(a & ~b)}, {"orn2", MEANS(a | ~b)},  {"nand", MEANS(~(a & b))},
      {"nor", MEANS(~(a | b))}, {"xnor", MEANS(~(a ^ b))}};
  const auto on_exec = [&](int number, std::string_view name, ScalarKernel kernel) -> Opcode& {
    return rows.add(kSop1, number, fmt::format("s_{}exec_b64", name), kI64, kI64, kNone, kernel,
                    update_exec);
  };
  for (int i = 0; const auto& [name, kernel] : operations) {
    rows.both(kSop2, 12 + 2 * i, fmt::format("s_{}", name), kernel, compute_and_test);
    on_exec(32 + i++, fmt::format("{}_save", name), kernel);
  }
  on_exec(51, "andn1_save", MEANS(~a & b));
  on_exec(52, "orn1_save", MEANS(~a | b));
  on_exec(53, "andn1_wr", MEANS(~a & b)).mode = 1;
  on_exec(54, "andn2_wr", MEANS(a & ~b)).mode = 1;
  rows.both(kSop1, 4, "s_not", MEANS(~a), compute_and_test);
  rows.both(kSop1, 6, "s_wqm", MEANS(quads_of(a, true)), compute_and_test);
  rows.both(kSop1, 40, "s_quadmask", MEANS(quads_of(a, false)), compute_and_test);
}

template <class Word, class Signed>
void add_bit_fields(Rows& rows, Type type) {
  static constexpr int kBits = 8 * sizeof(Word);
  constexpr int kNext = kBits / 64;
  const auto name = [](const char* stem) { return fmt::format("s_{}{}", stem, kBits); };
  const auto shift = [&](int number, const char* stem, ScalarKernel kernel) {
    rows.add(kSop2, number, name(stem), type, type, kI32, kernel, compute_and_test);
  };
  shift(28 + kNext, "lshl_b", MEANS(a << b % kBits));
  shift(30 + kNext, "lshr_b", MEANS(a >> b % kBits));
  shift(32 + kNext, "ashr_i", MEANS(static_cast<Signed>(a) >> b % kBits));
  shift(37 + 2 * kNext, "bfe_u", MEANS(bit_field<Word>(a, b % kBits, b >> 16 & 127)));
  shift(38 + 2 * kNext, "bfe_i", MEANS(bit_field<Signed>(a, b % kBits, b >> 16 & 127)));
  rows.add(kSop2, 34 + kNext, name("bfm_b"), type, kI32, kI32,
           MEANS(((u64{1} << a % kBits) - 1) << b % kBits));
  rows.add(kSop1, 8 + kNext, name("brev_b"), type, type, kNone, MEANS(reversed<Word>(a)));
  const auto count = [&](int number, const std::string& text, ScalarKernel kernel,
                         Handler run = compute) {
    rows.add(kSop1, number + kNext, text, kI32, type, kNone, kernel, run);
  };
  count(10, name("bcnt0_i32_b"), MEANS(kBits - std::popcount(a)), compute_and_test);
  count(12, name("bcnt1_i32_b"), MEANS(std::popcount(a)), compute_and_test);
  count(14, name("ff0_i32_b"), MEANS(lowest_one<Word>(~a)));
  count(16, name("ff1_i32_b"), MEANS(lowest_one<Word>(a)));
  count(18, name("flbit_i32_b"), MEANS(highest_one<Word>(a)));
  count(20, kBits == 32 ? "s_flbit_i32" : "s_flbit_i32_i64",
        MEANS(highest_one<Word>(static_cast<Signed>(a) < 0 ? ~a : a)));
  rows.add(kSop1, 24 + kNext, name("bitset0_b"), type, kI32, kNone,
           MEANS(b & ~(u64{1} << a % kBits)), update);
  rows.add(kSop1, 26 + kNext, name("bitset1_b"), type, kI32, kNone, MEANS(b | u64{1} << a % kBits),
           update);
  rows.add(kSopc, 12 + 2 * kNext, name("bitcmp0_b"), kNone, type, kI32,
           MEANS(scc = (a >> b % kBits & 1) == 0));
  rows.add(kSopc, 13 + 2 * kNext, name("bitcmp1_b"), kNone, type, kI32,
           MEANS(scc = (a >> b % kBits & 1) != 0));
}

template <class T>
void add_comparisons(Rows& rows, int first, const char* suffix) {
  const std::pair<const char*, ScalarKernel> relations[] = {
      {"eq", MEANS(scc = a == b)},      {"lg", MEANS(scc = a != b)},
      {"gt", MEANS(scc = T(a) > T(b))}, {"ge", MEANS(scc = T(a) >= T(b))},
      {"lt", MEANS(scc = T(a) < T(b))}, {"le", MEANS(scc = T(a) <= T(b))}};
  for (const auto& [name, kernel] : relations) {
    rows.add(kSopc, first, fmt::format("s_cmp_{}_{}", name, suffix), kNone, kI32, kI32, kernel);
    rows.add(kSopk, 2 + first++, fmt::format("s_cmpk_{}_{}", name, suffix), kNone, kI32, kNone,
             kernel)
        .with(std::is_signed_v<T> ? u32{kSigned} : 0);
  }
}

}  // namespace

void add_scalar_opcodes(Opcodes& opcodes) {
  Rows rows(opcodes);
  add_arithmetic(rows);
  add_moves(rows);
  add_logic(rows);
  add_bit_fields<u32, s32>(rows, kI32);
  add_bit_fields<u64, s64>(rows, kI64);
  add_comparisons<s32>(rows, 0, "i32");
  add_comparisons<u32>(rows, 6, "u32");
  rows.add(kSopc, 18, "s_cmp_eq_u64", kNone, kI64, kI64, MEANS(scc = a == b));
  rows.add(kSopc, 19, "s_cmp_lg_u64", kNone, kI64, kI64, MEANS(scc = a != b));
  opcodes.add(kSop1, 55, "s_bitreplicate_b64_b32");
}

}  // namespace warpsmith::sim::amdgpu
