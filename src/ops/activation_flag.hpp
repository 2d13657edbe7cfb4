// An activation function in a problem's line: its name, or MIOpen's number for it.
#pragma once

#include <string>
#include <string_view>

#include "ops/flags.hpp"
#include "warpsmith/activation.hpp"

namespace warpsmith {

inline constexpr std::string_view kActivationFlagHelp =
    "0 identity, 1 sigmoid, 2 tanh, 3 relu, 4 softplus, 5 abs, 6 power, 7 clipped_relu, "
    "8 leaky_relu, 9 elu, 10 clamp; by name alone: silu, gelu, gelu_tanh, relu6, hard_sigmoid, "
    "hard_swish";

// Throws kBadInput.
ActivationFunction activation_of(const FlagValues& flags, std::string_view name);

// For a canonical line. It is never 10, which in stored records means SiLU.
std::string activation_word(ActivationFunction function);

}  // namespace warpsmith
