// A layer's line, in MIOpenDriver's flags. docs/layers.md lists them.
#pragma once

#include "ops/nn/common/problem.hpp"

namespace warpsmith::nn {

// The layer's own flags, then the common ones that it does not replace.
std::vector<Flag> flags_of(const Layer& layer);

// Every method throws kBadInput, naming the flag and the rule.
class Flags : public FlagValues {
 public:
  // The first word is the command, with its suffix.
  Flags(const Layer& layer, std::span<const std::string> words);

  TensorDesc input() const;
  // An empty `y_shape` is that of x.
  Tensors tensors(const std::vector<std::int64_t>& y_shape = {}) const;

  // A problem for each pass that -F asks for, from make(is_backward).
  LayerProblems passes(const std::function<LayerProblems::value_type(bool)>& make) const;

 private:
  TensorDesc tensor(Role role, const std::vector<std::int64_t>& shape) const;

  DataType dtype_;
};

}  // namespace warpsmith::nn
