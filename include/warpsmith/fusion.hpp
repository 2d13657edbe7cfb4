/// The work around a convolution or a matrix product that it can do as it writes its result.
#pragma once

#include "warpsmith/activation.hpp"

namespace warpsmith {

/// Going forward:   result = activation(norm(alpha * sum + bias) + residual + beta * result)
/// With `saved` or `mask`:  result = (alpha * sum + bias + residual + beta * result) * activation'
///
/// Both are computed in fp32 and rounded once. The activation is the identity, a ReLU (plain, 6 or
/// leaky), SiLU, either GELU, hard-swish, hard-sigmoid or the sigmoid.
///
/// The result has N images of C channels; a matrix product's channels are its columns, and its
/// images the matrices of its batch. M is N with `per_image`, and otherwise 1.
///
/// After its three tensors, an operation takes these operands, of which the unused may be null:
///
/// | bias                                            | [C]                                   |
/// | residual                                        | Like the result, strides included     |
/// | norm_mean, norm_variance, norm_scale, norm_bias | [C]                                   |
/// | preactivation (written), saved                  | Like the result                       |
/// | coefficients                                    | fp32 [3, M, C]                        |
/// | mask                                            | A byte for each 8 of its elements     |
/// | moments, sums (both written)                    | fp32 [2, M, C]                        |
struct Fusion {
  float slope = 0.01F;     ///< Of a leaky ReLU.
  bool fp32_bias = false;  ///< Else the bias has the result's type.

  /// Batch norm in evaluation mode, (v - norm_mean) / sqrt(norm_variance + epsilon). Its vectors
  /// are read at each call.
  bool norm = false;
  bool norm_affine = false;  ///< Then times norm_scale, plus norm_bias.
  bool fp32_norm = false;    ///< Else its vectors have the result's type.
  float epsilon = 1e-5F;

  /// Also writes the activation's input.
  bool preactivation = false;

  /// The derivative is taken at the tensor `saved`,
  bool saved = false;
  /// or at (saved - mean) * a + b, with mean, a and b the three rows of `coefficients`.
  bool coefficients = false;
  /// Or a bit says where a ReLU passed: that of element i, in channels-last order, is bit i % 8 of
  /// byte i / 8. `saved` and `coefficients` then serve only `sums`.
  bool mask = false;

  /// Also writes the mean and the biased variance of each channel of the rounded result.
  bool moments = false;
  /// Or the sums of g and of g * (saved - mean) over each channel of the rounded result g. Without
  /// `coefficients` the mean is 0, and without `saved` so is the second sum.
  bool sums = false;
  bool per_image = false;

  /// The residual is added last, after the activation or its derivative. There is then no beta and
  /// no preactivation.
  bool late_residual = false;
};

}  // namespace warpsmith
