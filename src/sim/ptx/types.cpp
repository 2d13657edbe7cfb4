#include "sim/ptx/types.hpp"

#include <array>

namespace warpsmith::sim::ptx {
namespace {

struct TypeRow {
  std::string_view name;
  u32 bytes;
};

// In the order of the enumerations.
constexpr TypeRow kTypes[] = {{"pred", 1},   {"b8", 1},     {"b16", 2},  {"b32", 4},  {"b64", 8},
                              {"b128", 16},  {"u8", 1},     {"u16", 2},  {"u32", 4},  {"u64", 8},
                              {"u16x2", 4},  {"s8", 1},     {"s16", 2},  {"s32", 4},  {"s64", 8},
                              {"s16x2", 4},  {"f32", 4},    {"f64", 8},  {"f16", 2},  {"f16x2", 4},
                              {"bf16", 2},   {"bf16x2", 4}, {"tf32", 4}, {"e4m3", 1}, {"e5m2", 1},
                              {"e4m3x2", 2}, {"e5m2x2", 2}};
constexpr std::string_view kSpaces[] = {"generic", "global", "shared", "shared::cluster",
                                        "local",   "const",  "param",  "reg"};

}  // namespace

std::optional<Type> find_type(std::string_view name) {
  for (std::size_t i = 0; i < std::size(kTypes); ++i) {
    if (kTypes[i].name == name) return static_cast<Type>(i);
  }
  return std::nullopt;
}

std::optional<Space> find_space(std::string_view name) {
  if (name == "shared::cta") return Space::kShared;
  if (name == "param::entry" || name == "param::func") return Space::kParam;
  for (std::size_t i = 1; i < std::size(kSpaces); ++i) {
    if (kSpaces[i] == name) return static_cast<Space>(i);
  }
  return std::nullopt;
}

std::string_view name_of(Type type) { return kTypes[static_cast<int>(type)].name; }
std::string_view name_of(Space space) { return kSpaces[static_cast<int>(space)]; }
u32 size_of(Type type) { return kTypes[static_cast<int>(type)].bytes; }

}  // namespace warpsmith::sim::ptx
