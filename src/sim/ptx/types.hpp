#pragma once

#include <optional>
#include <string_view>

#include "sim/core/code.hpp"

namespace warpsmith::sim::ptx {

// clang-format off
enum class Type : u8 {
  kPred,
  kB8, kB16, kB32, kB64, kB128,
  kU8, kU16, kU32, kU64, kU16x2,
  kS8, kS16, kS32, kS64, kS16x2,
  kF32, kF64,
  kF16, kF16x2, kBf16, kBf16x2, kTf32, kE4m3, kE5m2, kE4m3x2, kE5m2x2,
};
// clang-format on

// Names are without their dot.
std::optional<Type> find_type(std::string_view name);
std::optional<Space> find_space(std::string_view name);
std::string_view name_of(Type type);
std::string_view name_of(Space space);
u32 size_of(Type type);

constexpr bool is_signed(Type type) { return type >= Type::kS8 && type <= Type::kS16x2; }
constexpr bool is_float(Type type) { return type >= Type::kF32; }
constexpr bool is_half(Type type) { return type >= Type::kF16 && type <= Type::kBf16x2; }

}  // namespace warpsmith::sim::ptx
