// The known reports that `warpsmith sim --suppress` hides.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sim/core/report.hpp"

namespace warpsmith::sim {

inline constexpr std::int64_t kMaxSuppressionBytes = 64 << 10;

// The last two are shell patterns.
struct Suppression {
  Defect defect;
  std::string kernel = "*";  // Its name, with or without what follows from '<' or '(' on.
  std::string place = "*";  // "file.cu:12", with or without the folders, of any line of the report.

  bool matches(const Report& report) const;
};

// A line is `KIND [KERNEL [FILE:LINE]]`. Throws kBadInput with the file and line.
std::vector<Suppression> parse_suppressions(std::string_view text, std::string_view file);
// By those of this run.
bool is_suppressed(const Report& report);

}  // namespace warpsmith::sim
