// A GEMM's line, in MIOpenDriver's flags. docs/convolution.md lists them.
#pragma once

#include "ops/flags.hpp"
#include "ops/gemm/spec.hpp"

namespace warpsmith::gemm {

inline constexpr std::string_view kCommand = "gemm";

std::vector<Flag> line_flags();

// The first word is the command, with its suffix. Throws kBadInput.
Spec parse_line(std::span<const std::string> words);

// For the Spec of a GemmProblem.
std::string canonical_line(const Spec& spec);

}  // namespace warpsmith::gemm
