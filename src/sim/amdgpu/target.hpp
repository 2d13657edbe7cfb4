#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "sim/core/integers.hpp"

namespace warpsmith::sim::amdgpu {

// The MI100, MI200 and MI300. Each is a bit, so that an opcode can name several.
enum Target : u8 { kGfx908 = 1, kGfx90a = 2, kGfx942 = 4 };
constexpr u8 kEveryTarget = kGfx908 | kGfx90a | kGfx942;
constexpr u8 kBeforeGfx942 = kGfx908 | kGfx90a;
constexpr u8 kFromGfx90a = kGfx90a | kGfx942;

struct TargetInfo {
  Target target;
  std::string_view name;
  u8 elf_machine;  // The low byte of e_flags.
};
inline constexpr std::array<TargetInfo, 3> kTargets{
    {{kGfx908, "gfx908", 0x30}, {kGfx90a, "gfx90a", 0x3F}, {kGfx942, "gfx942", 0x4C}}};

constexpr std::string_view name_of(Target target) { return kTargets[target / 2].name; }

constexpr std::optional<Target> find_target(std::string_view name) {
  for (const TargetInfo& info : kTargets) {
    if (info.name == name) return info.target;
  }
  return std::nullopt;
}

}  // namespace warpsmith::sim::amdgpu
