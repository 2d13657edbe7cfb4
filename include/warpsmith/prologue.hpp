/// A convolution that makes its own input, so that the norm before it needs no pass over memory.
#pragma once

#include "warpsmith/conv.hpp"

namespace warpsmith {

/// made = activation((input - mean) * a + b + c * addend)
///
/// In fp32, as two fused multiply-adds, and rounded once. That is a batch norm's forward pass with
/// its residual and activation, and also its backward pass. `made` is the pass's x or dy, which it
/// then writes as well as multiplies; it is dense with its channels last.
///
/// After Fusion's, the operands are prologue_input and prologue_addend, both like `made`;
/// prologue_coefficients, whose rows are mean, a, b and perhaps c, as fp32 [3 or 4, 1, C]; and
/// prologue_mask, as Fusion reads it.
struct Prologue {
  bool addend = false;
  bool scales_addend = false;  ///< Else c is 1, and there are three rows.
  /// The identity, or a ReLU: plain, 6 or leaky.
  ActivationFunction activation = ActivationFunction::kIdentity;
  float slope = 0.01F;
  bool mask = false;   ///< Also writes where the activation passed.
  bool writes = true;  ///< Else `made` is unused, and plans have room for it in their workspace.
};

Operation conv_forward(const Convolution& convolution, const TensorDesc& x, const TensorDesc& w,
                       const TensorDesc& y, const ConvEpilogue& epilogue, const Prologue& prologue);

Operation conv_backward_data(const Convolution& convolution, const TensorDesc& dx,
                             const TensorDesc& w, const TensorDesc& dy,
                             const ConvEpilogue& epilogue, const Prologue& prologue);

/// The same, and the weight gradient from the same dy, which is then never written. x lies like dx,
/// and dw like w; dw may be fp32. Not for a transposed convolution. Its plans always have a
/// workspace.
/// Operands: those of conv_backward_data() with dy unused, and then x and dw. With `x_from_saved`,
/// x is unused too: it is what a prologue would make of the epilogue's saved tensor, coefficients
/// and activation.
Operation conv_backward_both(const Convolution& convolution, const TensorDesc& dx,
                             const TensorDesc& w, const TensorDesc& dy, DataType dw_type,
                             const ConvEpilogue& epilogue, const Prologue& prologue,
                             bool x_from_saved = false);

}  // namespace warpsmith
