// A problem as one line:
//   topk --shape 512x71664 [--dtype bf16] -k 8 [--dim D] [--smallest] [--unsorted] [--strides A,B]
//        [--values-strides A,B] [--indices-strides A,B] [--alignment BYTES]
#pragma once

#include <span>
#include <string>

#include "ops/flags.hpp"
#include "ops/operations.hpp"
#include "ops/topk/spec.hpp"

namespace warpsmith::topk {

// Leaves out what has its default, but for the type.
std::string format_line(const Spec& spec);

std::vector<Flag> line_flags();

// The words after "topk". If `x` is given, the flags that would describe it are refused.
// Throws kBadInput.
Spec parse_flags(std::span<const std::string> words, const TensorDesc* x = nullptr);

// For the table of operations.
Problems parse_line(std::span<const std::string> words);

}  // namespace warpsmith::topk
