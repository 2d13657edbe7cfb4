// A problem as one line:
//   topk --shape 512x71664 [--dtype bf16] -k 8 [--dim D] [--smallest] [--unsorted] [--ragged] ...
//   kthvalue --shape 512x71664 -k 8 ...      median --shape 512x71664 ...
// `sort --shape 512x71664 [--descending] ...` is read as the top-k of the whole dimension.
#pragma once

#include <span>
#include <string>

#include "ops/flags.hpp"
#include "ops/operations.hpp"
#include "ops/topk/spec.hpp"

namespace warpsmith::topk {

// Leaves out what has its default, but for the type.
std::string format_line(const Spec& spec);

// `command` is topk, sort, kthvalue or median.
std::vector<Flag> line_flags(std::string_view command);

// The words after the command. If `x` is given, the flags that would describe it are refused.
// Throws kBadInput.
Spec parse_flags(std::string_view command, std::span<const std::string> words,
                 const TensorDesc* x = nullptr);

// For the table of operations.
Problems parse_line(std::span<const std::string> words);

// The parts that a draw's line shares.
FlagValues read_flags(std::string_view command, std::vector<Flag> flags,
                      std::span<const std::string> words);
// `x` if it is given, and else what --shape, --dtype and --strides describe.
TensorDesc input_of(const FlagValues& flags, const TensorDesc* x);
// Empty for a contiguous tensor.
std::string strides_flag(std::string_view name, const TensorDesc& tensor);

}  // namespace warpsmith::topk
