// A convolution as one line of text: MIOpenDriver's flags, and long flags of our own for what
// those cannot say. docs/convolution.md lists them.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ops/conv/spec.hpp"
#include "ops/flags.hpp"
#include "tune/problem.hpp"

namespace warpsmith::conv {

// Every flag that a line may have, for help texts.
std::span<const Flag> line_flags();

// A line as its user wrote it. In transposed mode the user's x is the Spec's y, and the reverse.
struct Line {
  struct Step {
    Pass written;  // The pass as the line names it; spec.pass differs in transposed mode.
    Spec spec;     // Valid and canonical.
  };

  Spec common;                 // What the steps share; there are none with --only_bias_gradient.
  std::vector<Step> steps;     // Forward, backward data, backward weights: those that -F asks for.
  bool transposed = false;     // -m trans
  bool bias = false;           // -b 1. The forward step then adds a bias.
  bool bias_gradient = false;  // -b 1, with a backward pass.
  int spatial_dims = 2;
  FlagValues flags;

  // Where the Spec keeps the user's x and y.
  OperandIndex input() const { return transposed ? kY : kX; }
  OperandIndex output() const { return transposed ? kX : kY; }
};

// True for "conv" with any suffix: parse_line() refuses by name the types that we do not offer.
bool is_conv_command(std::string_view word);

// `words` starts with the command, such as "convfp16". Throws kBadInput.
Line parse_line(std::span<const std::string> words);

// The problem of each step, then the bias gradient if the line asks for it.
std::vector<std::unique_ptr<Problem>> problems_of(const Line& line);

// Of a plain convolution with one pass.
std::string canonical_line(const Spec& spec);

}  // namespace warpsmith::conv
