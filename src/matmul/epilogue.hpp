// What becomes of a finished sum.
#pragma once

#include "tune/recipe.hpp"

namespace warpsmith::mm {

// A call passes its two factors and its result, and then these.
enum EpilogueOperand : int { kBias = 3, kResidual };

enum class Activation { kNone, kRelu, kSilu, kGelu };

// result = activation(alpha * sum + bias + residual + beta * result), in fp32, rounded once.
// With a beta of 0 the result is not read. The weight gradient takes only alpha and beta.
struct Epilogue {
  float alpha = 1;
  float beta = 0;
  bool bias = false;      // Dense, of the result's type, one for each of its channels.
  bool residual = false;  // Of the result's type, shape and strides.
  Activation activation = Activation::kNone;

  bool is_identity() const { return *this == Epilogue{}; }
  bool operator==(const Epilogue&) const = default;
};

// Sets -DEPILOGUE and appends the three arguments of EPILOGUE_PARAMETERS (matmul/epilogue.h).
// A launch that writes partial sums passes Epilogue{}, and leaves the real one to the split sum.
void add_epilogue(Launch& launch, const Epilogue& epilogue);

}  // namespace warpsmith::mm
