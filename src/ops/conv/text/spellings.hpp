// The spellings that the reader and the writer of problem lines share.
#pragma once

#include <array>
#include <string_view>

namespace warpsmith::conv {

// By DataType, OperandIndex and AxisIndex.
inline constexpr std::array<std::string_view, 3> kCommands{"conv", "convfp16", "convbfp16"};
inline constexpr std::array<std::string_view, 3> kTensorPrefixes{"in", "fil", "out"};
inline constexpr std::array<std::string_view, 3> kAxisSuffixes{"d", "h", "w"};

}  // namespace warpsmith::conv
