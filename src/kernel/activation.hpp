// The host's side of activation.h.
#pragma once

#include <array>
#include <string_view>

#include "kernel/activation_params.h"
#include "warpsmith/activation.hpp"

namespace warpsmith {

// By ActivationFunction: the names in lines of text and in Python.
inline constexpr auto kActivationFunctionNames =
    std::to_array<std::string_view>({"identity", "sigmoid", "tanh", "relu", "softplus", "abs",
                                     "power", "clipped_relu", "leaky_relu", "elu", "silu", "gelu",
                                     "gelu_tanh", "relu6", "hard_sigmoid", "hard_swish", "clamp"});
static_assert(kActivationFunctionNames.size() == kernel::kActivationClamp + 1 &&
              static_cast<int>(ActivationFunction::kClamp) == kernel::kActivationClamp);

std::string_view name_of(ActivationFunction function);
// Throws kBadInput, listing the names.
ActivationFunction activation_named(std::string_view name);

// How many of alpha, beta and gamma, in that order, the function has.
int coefficient_count(ActivationFunction function);
// Whether a bit for each element can stand in for its input in the backward pass.
bool has_two_slopes(ActivationFunction function);

// The coefficients that the function lacks get their defaults, so that equal activations compare
// equal. Throws kBadInput.
Activation checked(const Activation& activation);

inline kernel::ActivationParams params_of(const Activation& activation) {
  return {activation.alpha, activation.beta, activation.gamma};
}

}  // namespace warpsmith
