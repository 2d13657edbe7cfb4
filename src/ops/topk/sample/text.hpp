// A draw as one line:
//   sample --shape 64x151936 --dtype bf16 [--temperature T] [--top-k K] [--top-p P] [--min-p P]
//          [--order sglang] [--arrays NAME[:TYPE[:STRIDE]],...]
// --arrays names the operands with one element for each row, where the tokens and the seeds are not
// the only ones, or are not contiguous int64.
#pragma once

#include <span>
#include <string>

#include "ops/flags.hpp"
#include "ops/operations.hpp"
#include "ops/topk/sample/spec.hpp"

namespace warpsmith::sampler {

// Leaves out what has its default, but for the type.
std::string format_line(const Spec& spec);

std::vector<Flag> line_flags();

// The words after "sample". If `logits` is given, the flags that would describe it are refused.
// Throws kBadInput.
Spec parse_flags(std::span<const std::string> words, const TensorDesc* logits = nullptr);

// For the table of operations.
Problems parse_line(std::span<const std::string> words);

}  // namespace warpsmith::sampler
