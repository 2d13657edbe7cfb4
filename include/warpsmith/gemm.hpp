#pragma once

#include "warpsmith/fusion.hpp"
#include "warpsmith/plan.hpp"
#include "warpsmith/tensor.hpp"

namespace warpsmith {

/// c = activation(alpha * a b + bias + residual + beta * c), in fp32, rounded once.
/// As in BLAS, c is not read with a beta of 0, nor a and b with an alpha of 0.
struct Gemm {
  float alpha = 1;
  float beta = 0;
  bool bias = false;        ///< Dense, of c's type, one for each of its columns.
  bool allow_tf32 = false;  ///< fp32 inputs may be rounded to TF32. Other types ignore it.
  bool residual = false;    ///< Of c's type, shape and strides.
  ActivationFunction activation = ActivationFunction::kNone;
  Fusion fusion;
};

/// a is [M, K], b is [K, N] and c is [M, N], each with any strides: those say what is transposed,
/// and hold the leading dimensions. With c of [B, M, N], a and b are each a batch of B matrices, or
/// one for all. Sizes are from 0 to 2^31 - 1.
///
/// a and b are fp32, fp16 or bf16 alike. c has their type or is fp32, and overlaps no other
/// operand. Operands: a, b, c, bias, residual, and the rest of Fusion's.
Operation matmul(const Gemm& gemm, const TensorDesc& a, const TensorDesc& b, const TensorDesc& c);

}  // namespace warpsmith
