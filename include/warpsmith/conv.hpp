#pragma once

#include <cstdint>
#include <vector>

#include "warpsmith/fusion.hpp"
#include "warpsmith/plan.hpp"
#include "warpsmith/tensor.hpp"

namespace warpsmith {

/// A convolution's settings, with PyTorch's meanings. Tensors have 3, 4 or 5 dimensions and any
/// strides: x is [N, C, ...], y is [N, K, ...], and w is [K, C / groups, ...] or, if transposed,
/// [C, K / groups, ...]. All are fp32, fp16 or bf16 alike; sums are fp32.
///
/// Each list has one value for each spatial dimension, one for all, or none for the default.
struct Convolution {
  std::vector<std::int64_t> stride;          ///< 1 by default.
  std::vector<std::int64_t> padding;         ///< Zeros before the input; 0 by default.
  std::vector<std::int64_t> padding_after;   ///< As `padding` by default.
  std::vector<std::int64_t> dilation;        ///< 1 by default.
  std::vector<std::int64_t> output_padding;  ///< Only if transposed; 0 by default.
  std::int64_t groups = 1;
  bool transposed = false;
  bool allow_tf32 = false;  ///< fp32 inputs may be rounded to TF32. Other types ignore it.
};

using ConvActivation = ActivationFunction;

/// result = activation(alpha * sum + bias + residual + beta * result), in fp32, rounded once.
/// With a beta of 0 the result is not read.
struct ConvEpilogue {
  float alpha = 1;
  float beta = 0;
  bool bias = false;      ///< Dense, of the result's type, one for each of its channels.
  bool residual = false;  ///< Of the result's type, shape and strides.
  ConvActivation activation = ConvActivation::kNone;
  Fusion fusion;
};

/// The shape of y.
std::vector<std::int64_t> conv_output_shape(const Convolution& convolution, const TensorDesc& x,
                                            const TensorDesc& w);

/// Operands: x, w, y, bias, residual, and the rest of Fusion's.
Operation conv_forward(const Convolution& convolution, const TensorDesc& x, const TensorDesc& w,
                       const TensorDesc& y, const ConvEpilogue& epilogue = {});

/// Operands: dx, w, dy, bias, residual, and the rest of Fusion's.
Operation conv_backward_data(const Convolution& convolution, const TensorDesc& dx,
                             const TensorDesc& w, const TensorDesc& dy,
                             const ConvEpilogue& epilogue = {});

/// dw = alpha * gradient + beta * dw, which may be fp32 whatever x is. Operands: x, dw, dy.
Operation conv_backward_weights(const Convolution& convolution, const TensorDesc& x,
                                const TensorDesc& dw, const TensorDesc& dy, float alpha = 1,
                                float beta = 0);

/// db = alpha * gradient + beta * db, dense and of dy's type. Operands: db, dy.
Operation conv_backward_bias(const TensorDesc& dy, float alpha = 1, float beta = 0);

}  // namespace warpsmith
