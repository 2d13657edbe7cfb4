// The lines of the tensor operations. docs/layers.md lists their flags.
#pragma once

#include <memory>

#include "ops/flags.hpp"
#include "tune/problem.hpp"

namespace warpsmith::tensor {

struct Command {
  std::string_view name;
  std::string_view title;
  std::string_view summary;
  std::span<const Flag> flags;  // Beside the driver's.
  std::shared_ptr<const Problem> (*parse)(const FlagValues& flags);
};

// Both throw kBadInput. A line's first word is its command.
const Command& command_named(std::string_view name);
std::vector<std::shared_ptr<const Problem>> parse_line(std::span<const std::string> words);

}  // namespace warpsmith::tensor
