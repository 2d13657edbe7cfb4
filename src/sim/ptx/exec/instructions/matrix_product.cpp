// wmma.mma, and the forms of mma.sync that mma.cpp has no fast code for: integers, bits, fp8, fp64
// and Volta's four products of 8 by 8 by 4.
#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <cstring>

#include "sim/ptx/exec/instructions/fragment.hpp"
#include "sim/ptx/exec/instructions/lanewise.hpp"
#include "sim/ptx/exec/instructions/reals.hpp"
#include "sim/ptx/exec/tensor_core.hpp"

namespace warpsmith::sim::ptx {
namespace {

using enum MatrixElement;

constexpr u32 kLargestMatrix = 16 * 256;
constexpr u32 kLargestAccumulator = 256;

// An instruction's mode. Its list is the registers of D, C, A and B; sums of fp16 pass through
// fp32.
struct Product {
  u32 log_m : 3, log_n : 3, log_k : 4;
  MatrixElement a : 4, b : 4, sum : 4;
  u32 saturates : 1, uses_xor : 1;
  u32 rounding : 2;
  u32 a_by_columns : 1, b_by_rows : 1, half_c : 1, half_d : 1;  // Only Volta's form heeds these.
  u32 unused : 2;

  Fragment fragment(MatrixRole role) const {
    return {{log_m, log_n, log_k},
            role,
            role == MatrixRole::kA   ? a
            : role == MatrixRole::kB ? b
                                     : sum};
  }
};

double widen_e4m3(u32 bits) {
  if ((bits & 0x7F) == 0x7F) return NAN;
  return 256.0 * Fp16::widen((bits & 0x80) << 8 | (bits & 0x7F) << 7);
}

// Element `index` of every lane.
void read_elements(const Warp& warp, const Fragment& fragment, const Operand* registers, u32 index,
                   double* __restrict to) {
  const Operand held = registers[index / fragment.per_register()];
  if (fragment.element == kF64) {
    std::copy_n(warp.values<double>(held), kLanes, to);
    return;
  }
  const u32* words = warp.values<u32>(held);
  const u32 spare = 32 - fragment.bits;
  const u32 low = index * fragment.bits % 32;
  const auto read = [&](auto value_of) {
    for (int lane = 0; lane < kLanes; ++lane) to[lane] = value_of(words[lane] >> low << spare);
  };
  switch (fragment.element) {
    case kF32: return read([](u32 top) { return std::bit_cast<float>(top); });
    case kE4m3: return read([](u32 top) { return widen_e4m3(top >> 24); });
    case kE5m2: return read([](u32 top) { return Fp16::widen(top >> 16); });
    case kS32:
    case kS8:
    case kS4: return read([&](u32 top) { return static_cast<s32>(top) >> spare; });
    default: return read([&](u32 top) { return static_cast<s32>(top >> spare); });
  }
}

// Calls visit(lane, element) for element `index` of every lane.
template <class Visit>
void for_each_place(const Fragment& fragment, u32 index, double* matrix, u32 line_stride,
                    u32 along_stride, const Visit& visit) {
  const auto [line, along] = fragment.place_of(0, index);
  double* corner = matrix + line * line_stride + along * along_stride;
  for (int g = 0; g < 8; ++g) {
    for (int q = 0; q < 4; ++q)
      visit(4 * g + q, corner[g * line_stride + q * fragment.run * along_stride]);
  }
}

void gather(const Warp& warp, const Fragment& fragment, const Operand* registers, double* matrix,
            bool by_lines) {
  for (u32 index = 0; index < fragment.count(); ++index) {
    alignas(64) double values[kLanes];
    read_elements(warp, fragment, registers, index, values);
    for_each_place(fragment, index, matrix, by_lines ? fragment.length : 1,
                   by_lines ? 1 : fragment.lines,
                   [&](int lane, double& element) { element = values[lane]; });
  }
}

// fp16, bf16 and tf32 are two of mma.sync's products: side by side, or one above the other.
void multiply_on_tensor_core(Warp& warp, const Instruction& in) {
  require_whole_warp(warp, in);
  const auto how = std::bit_cast<Product>(in.mode);
  const Type input = how.a == kF16 ? Type::kF16 : how.a == kBf16 ? Type::kBf16 : Type::kTf32;
  const Operand* d = warp.operand_list(in);
  const Operand* c = d + 8;
  const Operand* a = c + 8;
  const Operand* b = a + (1 << how.log_m) / 4;
  if (how.log_n > how.log_m) std::swap(a, b);
  for (int part = 0; part < 2; ++part) {
    if (how.log_m == how.log_n) {
      multiply_fragments(warp, {input, 2, a, b + 2 * part, c + 4 * part, d + 4 * part});
    } else {
      const Operand rows[] = {a[2 * part], a[2 * part + 1], a[2 * part + 4], a[2 * part + 5]};
      multiply_fragments(warp, {input, 2, rows, b, c + 4 * part, d + 4 * part});
    }
  }
}

// Doubles hold every integer sum exactly, and fp64 sums in order of k, fused.
void multiply_in_doubles(Warp& warp, const Instruction& in) {
  require_whole_warp(warp, in);
  const auto how = std::bit_cast<Product>(in.mode);
  Fragment left = how.fragment(MatrixRole::kA);
  Fragment right = how.fragment(MatrixRole::kB);
  const Fragment sum = how.fragment(MatrixRole::kAccumulator);
  const Operand* d = warp.operand_list(in);
  const Operand* left_registers = d + 2 * sum.count();
  const Operand* right_registers = left_registers + left.registers();
  if (!sum.lines_are_rows) {
    std::swap(left, right);
    std::swap(left_registers, right_registers);
  }
  alignas(64) double x[kLargestMatrix];  // By line, then k.
  alignas(64) double y[kLargestMatrix];  // By k, then line.
  alignas(64) double sums[kLargestAccumulator];
  gather(warp, sum, d + sum.count(), sums, true);
  gather(warp, left, left_registers, x, true);
  gather(warp, right, right_registers, y, false);
  const auto accumulate = [&](auto add) {
    for (u32 k = 0; k < left.length; ++k) {
      for (u32 line = 0; line < sum.lines; ++line) {
        const double scale = x[line * left.length + k];
        for (u32 along = 0; along < sum.length; along += 8) {
          double* __restrict totals = sums + line * sum.length + along;
          const double* __restrict terms = y + k * sum.length + along;
#pragma GCC unroll 1
          for (int i = 0; i < 8; ++i) totals[i] = add(scale, terms[i], totals[i]);
        }
      }
    }
  };
  constexpr int kHostModes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  if (how.rounding != 0) std::fesetround(kHostModes[how.rounding]);
  if (how.a == kF64) {
    accumulate([](double a, double b, double total) { return std::fma(a, b, total); });
  } else if (how.uses_xor != 0) {
    accumulate([](double a, double b, double total) { return total + std::abs(a - b); });
  } else {
    accumulate([](double a, double b, double total) { return total + a * b; });
  }
  if (how.rounding != 0) std::fesetround(FE_TONEAREST);
  for (u32 index = 0; index < sum.count(); ++index) {
    for_each_place(sum, index, sums, sum.length, 1, [&](int lane, double total) {
      if (how.sum == kF64) {
        warp.values<double>(d[index])[lane] = total;
      } else if (how.sum == kF32) {
        warp.values<float>(d[index])[lane] = canonical(static_cast<float>(total));
      } else {
        if (how.saturates != 0) total = std::clamp<double>(total, INT32_MIN, INT32_MAX);
        warp.values<u32>(d[index])[lane] = static_cast<u32>(static_cast<s64>(total));
      }
    });
  }
}

// Lanes 4p to 4p + 3, and those 16 further on, compute product p.
void multiply_in_quad_pairs(Warp& warp, const Instruction& in) {
  require_whole_warp(warp, in);
  const auto how = std::bit_cast<Product>(in.mode);
  const Operand* d = warp.operand_list(in);
  float a[4][8][4];
  float b[4][8][4];
  float sums[4][8][8];
  const auto sum_at = [&](int lane, int i, bool is_half) -> float& {
    auto& product = sums[lane / 4 % 4];
    const int high = lane / 16 * 4;
    return is_half ? product[high + lane % 4][i]
                   : product[high + (lane & 1) + (i & 2)][(i & 4) + (lane & 2) + (i & 1)];
  };
  for (int lane = 0; lane < kLanes; ++lane) {
    const int high = lane / 16 * 4;
    const auto spread = [&](float(&matrix)[8][4], const Operand* from, bool is_across) {
      for (int i = 0; i < 4; ++i) {
        (is_across ? matrix[high + i][lane % 4] : matrix[high + lane % 4][i]) =
            Fp16::widen(warp.values<u32>(from[i / 2])[lane] >> i % 2 * 16);
      }
    };
    spread(a[lane / 4 % 4], d + 16, how.a_by_columns != 0);
    spread(b[lane / 4 % 4], d + 18, how.b_by_rows != 0);
    for (int i = 0; i < 8; ++i)
      sum_at(lane, i, how.half_c != 0) = warp.values<float>(d[8 + i])[lane];
  }
  for (int i = 0; i < 4 * 8 * 8; ++i) {
    const int p = i / 64;
    float& total = sums[p][i / 8 % 8][i % 8];
    for (int k = 0; k < 4; ++k) total += a[p][i / 8 % 8][k] * b[p][i % 8][k];
  }
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int i = 0; i < 8; ++i) {
      warp.values<float>(d[i])[lane] = canonical(sum_at(lane, i, how.half_d != 0));
    }
  }
}

// Empty if the input types cannot go together.
std::optional<MatrixElement> sum_type(MatrixElement a, MatrixElement b) {
  const auto both = [&](MatrixElement x, MatrixElement y) {
    return (a == x || a == y) && (b == x || b == y);
  };
  if (both(kS8, kU8) || both(kS4, kU4) || both(kB1, kB1)) return kS32;
  if (both(kE4m3, kE5m2) || (a == b && a <= kTf32)) return kF32;
  return both(kF64, kF64) ? std::optional(kF64) : std::nullopt;
}

// Other than each result with its own element of C.
bool results_overlap_sources(const Decoder& d) {
  const std::vector<ast::Operand>& results = d.operand(0).items;
  for (int place = 1; place <= 3; ++place) {
    const std::vector<ast::Operand>& sources = d.operand(place).items;
    for (std::size_t i = 0; i < results.size(); ++i) {
      for (std::size_t j = 0; j < sources.size(); ++j) {
        if (sources[j].kind == ast::Operand::Kind::kRegister &&
            sources[j].index == results[i].index && (place != 3 || i != j)) {
          return true;
        }
      }
    }
  }
  return false;
}

Product take_product(Decoder& d, bool is_wmma) {
  const MatrixShape shape = take_matrix_shape(d);
  std::vector<MatrixElement> types = take_matrix_elements(d);
  if (is_wmma && types.size() == 2) types.insert(types.begin() + 1, 2, kF16);
  const auto sum = types.size() == 4 ? sum_type(types[1], types[2]) : std::nullopt;
  const auto holds_sum = [&](MatrixElement type) {
    return type == sum || (type == kF16 && sum == kF32);
  };
  if (!sum || !holds_sum(types[0]) || !holds_sum(types[3]))
    d.refuse("its types do not go together");
  Product how{shape.log_m, shape.log_n, shape.log_k, types[1], types[2], *sum};
  how.half_d = types[0] == kF16;
  how.half_c = types[3] == kF16;
  how.a_by_columns = d.take_one_of({"row", "col"}) == 1;
  how.b_by_rows = d.take_one_of({"row", "col"}) == 0;
  if (how.sum == kS32) how.saturates = d.take("satfinite");
  if (how.sum == kF64) how.rounding = std::max(0, d.take_one_of({"rn", "rz", "rm", "rp"}));
  if (how.a == kB1) {
    how.uses_xor = d.take_one_of({"and", "xor"}) == 1;
    d.take("popc");
  }
  return how;
}

}  // namespace

void decode_matrix_product(Decoder& d, bool is_wmma) {
  const Product how = take_product(d, is_wmma);
  const Fragment a = how.fragment(MatrixRole::kA);
  const Fragment b = how.fragment(MatrixRole::kB);
  const Fragment sum = how.fragment(MatrixRole::kAccumulator);
  const bool in_pairs = !is_wmma && how.a == kF16 && a.lines == 8 && b.lines == 8 && a.length == 4;
  const bool on_core = !in_pairs && how.a <= kTf32;
  const bool fits =
      a.length >= 4 * a.run && std::max(a.lines, b.lines) * a.length <= kLargestMatrix;
  const bool fits_core = a.length * a.bits == 256 && sum.count() == 8;
  if (!in_pairs && (!fits || (on_core && !fits_core))) d.refuse("its shape does not suit its type");
  if (!is_wmma && !in_pairs && (how.a_by_columns != 0 || how.b_by_rows != 0)) {
    d.refuse("its layout must be .row.col");
  }

  const u32 count = in_pairs ? 8 : sum.count();
  const Type type = sum.register_type();
  std::vector<Operand> list;
  list.reserve(4 * count);
  // The tensor core's first product must not overwrite what its second reads.
  const bool is_indirect = how.half_d != 0 || (on_core && results_overlap_sources(d));
  for (u32 i = 0; i < count; ++i) {
    list.push_back(is_indirect ? d.temporary(Width::kWord)
                               : d.destination(d.elements(0, count)[i], type));
  }
  for (u32 i = 0; i < count; ++i) {
    list.push_back(how.half_c != 0
                       ? widened_half(d, d.source(d.elements(3, count / 2)[i / 2], type),
                                      Type::kF16, i % 2 != 0)
                       : d.source(d.elements(3, count)[i], type));
  }
  for (const int place : {1, 2}) {
    const u32 used = in_pairs ? 2 : (place == 1 ? a : b).registers();
    for (const ast::Operand& item :
         d.elements(place, is_wmma && how.a == kF16 ? 8 : used).first(used)) {
      list.push_back(d.source(item, a.register_type()));
    }
  }
  const Handler run = in_pairs  ? multiply_in_quad_pairs
                      : on_core ? multiply_on_tensor_core
                                : vectorized<multiply_in_doubles>();
  d.emit(run, {}, Flow::kAligned).mode = std::bit_cast<u32>(how);
  d.attach(list);
  for (u32 i = 0; is_indirect && how.half_d == 0 && i < count; ++i) {
    d.emit_copy(d.destination(d.elements(0, count)[i], type), read(list[i]));
  }
  for (u32 i = 0; how.half_d != 0 && i < count / 2; ++i) {
    d.emit_pure(
        fast([](float low, float high) { return Fp16::narrow(low) | Fp16::narrow(high) << 16; }),
        {d.destination(d.elements(0, count / 2)[i], type), read(list[2 * i]),
         read(list[2 * i + 1])});
  }
}

}  // namespace warpsmith::sim::ptx
