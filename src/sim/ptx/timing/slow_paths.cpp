#include "sim/ptx/timing/slow_paths.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace warpsmith::sim::ptx::timing {
namespace {

// A routine leaves early for zeros, infinities and NaNs, and scales what is very small or large.
enum Operands : u8 { kOrdinary, kSpecial, kExtreme };
using Routine = std::array<SlowPath, 3>;  // By Operands.

// The instructions are those of ptxas 13, and the cycles an H100's (bench/machine/patterns.cu).
template <class T>
struct Routines;
template <>
struct Routines<float> {
  static constexpr Routine kQuotient{{{}, {30, 37, 215}, {70, 100, 470}}};
  static constexpr Routine kRoot{{{}, {8, 12, 78}, {22, 30, 170}}};
};
template <>
struct Routines<double> {
  static constexpr Routine kQuotient{{{}, {60, 65, 275}, {60, 68, 275}}};
  static constexpr Routine kRoot{{{}, {15, 15, 140}, {30, 38, 260}}};
};
constexpr SlowPath kLongIntegers{65, 102, 185};

// So near the ends of the range, the remainder that corrects a result would lose bits.
template <class T>
constexpr T kLeast = std::numeric_limits<T>::min() * 2 / std::numeric_limits<T>::epsilon();
template <class T>
constexpr T kMost = 1 / std::numeric_limits<T>::min();

template <class T>
bool is_ordinary(T magnitude) {
  return (magnitude >= kLeast<T>)&(magnitude < kMost<T>);
}

template <class T>
bool is_special(T value) {
  return value == 0 || !std::isfinite(value);
}

template <class T>
Operands classify(Division division, T a, T b) {
  if (division == Division::kQuotient) {
    if (is_ordinary(std::abs(a)) && is_ordinary(std::abs(b)) &&
        std::abs(a) >= std::abs(b) * std::numeric_limits<T>::min())
      return kOrdinary;
    return is_special(a) || is_special(b) ? kSpecial : kExtreme;
  }
  if (division == Division::kReciprocal) a = std::abs(a);
  return is_ordinary(a) ? kOrdinary : is_special(a) || a < 0 ? kSpecial : kExtreme;
}

template <class T>
SlowPath of_floats(const Warp& warp, const Instruction& instruction) {
  const T* a = warp.values<T>(instruction.op[1]);
  const T* b = warp.values<T>(instruction.op[2]);
  Operands worst = kOrdinary;
  for (const int lane : each_lane(warp.active))
    worst = std::max(worst, classify(instruction.division, a[lane], b[lane]));
  // A reciprocal's routine is about as short as a root's.
  const bool is_quotient = instruction.division == Division::kQuotient;
  return (is_quotient ? Routines<T>::kQuotient : Routines<T>::kRoot)[worst];
}

SlowPath of_integers(const Warp& warp, const Instruction& instruction) {
  const u64* a = warp.values<u64>(instruction.op[1]);
  const u64* b = warp.values<u64>(instruction.op[2]);
  u64 bits = 0;
  for (const int lane : each_lane(warp.active)) bits |= a[lane] | b[lane];
  return bits >> 32 != 0 ? kLongIntegers : SlowPath{};
}

}  // namespace

SlowPath find_slow_path(const Warp& warp, const Instruction& instruction) {
  if (instruction.division == Division::kOfIntegers) return of_integers(warp, instruction);
  return instruction.result_width == Width::kDouble ? of_floats<double>(warp, instruction)
                                                    : of_floats<float>(warp, instruction);
}

}  // namespace warpsmith::sim::ptx::timing
