/// The activations, which stand alone (nn.hpp) or are fused into other operations.
#pragma once

namespace warpsmith {

enum class ActivationFunction {
  kIdentity,
  kSigmoid,
  kTanh,  ///< beta * tanh(alpha * x)
  kRelu,
  kSoftplus,
  kAbs,
  kPower,        ///< (alpha + beta * x) ^ gamma
  kClippedRelu,  ///< min(max(x, 0), alpha)
  kLeakyRelu,    ///< alpha * x below 0
  kElu,          ///< alpha * (exp(x) - 1) below 0
  kSilu,
  kGelu,      ///< The exact form.
  kGeluTanh,  ///< GELU's approximation by tanh.
  kRelu6,
  kHardSigmoid,  ///< relu6(x + 3) / 6
  kHardSwish,    ///< x * relu6(x + 3) / 6
  kClamp,        ///< max(alpha, min(beta, x))
  kNone = kIdentity,
};

struct Activation {
  ActivationFunction function = ActivationFunction::kRelu;
  float alpha = 1;
  float beta = 1;
  float gamma = 1;

  bool operator==(const Activation&) const = default;
};

}  // namespace warpsmith
