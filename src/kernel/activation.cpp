#include "kernel/activation.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/error.hpp"

namespace warpsmith {

using enum ActivationFunction;

std::string_view name_of(ActivationFunction function) {
  return kActivationFunctionNames.at(static_cast<std::size_t>(function));
}

ActivationFunction activation_named(std::string_view name) {
  const auto* found = std::ranges::find(kActivationFunctionNames, name);
  if (found == kActivationFunctionNames.end()) {
    throw bad_input("the activation is '{:.64}'; it must be one of {}", name,
                    fmt::join(kActivationFunctionNames, ", "));
  }
  return static_cast<ActivationFunction>(found - kActivationFunctionNames.begin());
}

int coefficient_count(ActivationFunction function) {
  switch (function) {
    case kClippedRelu:
    case kLeakyRelu:
    case kElu: return 1;
    case kTanh:
    case kClamp: return 2;
    case kPower: return 3;
    default: return 0;
  }
}

bool has_two_slopes(ActivationFunction function) {
  return std::ranges::count(std::array{kRelu, kClippedRelu, kLeakyRelu, kRelu6, kClamp},
                            function) != 0;
}

Activation checked(const Activation& activation) {
  const ActivationFunction function = activation.function;
  if (function < kIdentity || function > kClamp) {
    throw bad_input("the activation function is {}; it must be from 0 to {}", int(function),
                    int(kClamp));
  }
  const auto coefficient = [&](int index, float value, std::string_view name) {
    if (index >= coefficient_count(function)) return 1.0F;
    if (!std::isfinite(value)) throw bad_input("{} is {}; it must be finite in fp32", name, value);
    return value;
  };
  if (function == kClippedRelu && activation.alpha < 0) {
    throw bad_input("alpha is {}; a clipped ReLU's cap must not be negative", activation.alpha);
  }
  if (function == kClamp && activation.alpha > activation.beta) {
    throw bad_input("alpha is {} and beta {}; a clamp's lower end must not be above its upper end",
                    activation.alpha, activation.beta);
  }
  return {function, coefficient(0, activation.alpha, "alpha"),
          coefficient(1, activation.beta, "beta"), coefficient(2, activation.gamma, "gamma")};
}

}  // namespace warpsmith
