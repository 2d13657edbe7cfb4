/// Operations that move and combine whole tensors. Tensors have any strides and at most 8
/// dimensions. With a beta of 0 the result is not read. A result overlaps no other operand, except
/// that the elementwise ones may work in place: on an input with the same pointer and description.
/// Scales are rounded to fp32, unless a tensor is fp64, int32 or int64.
#pragma once

#include <cstdint>
#include <vector>

#include "warpsmith/plan.hpp"
#include "warpsmith/tensor.hpp"

namespace warpsmith {

/// y = alpha * x + beta * y: a change of layout or type, a scaling, or with a beta of 1 an
/// addition. x is broadcast to y's shape by NumPy's rule. Each may have any type; an integer result
/// is rounded to nearest and saturates. Operands: x, y.
Operation tensor_transform(const TensorDesc& x, const TensorDesc& y, double alpha = 1,
                           double beta = 0);

/// Minima and maxima keep a NaN.
enum class TensorFunction { kAdd, kMultiply, kMin, kMax };

/// c = function(alpha_a * a, alpha_b * b) + beta * c.
struct TensorOp {
  TensorFunction function = TensorFunction::kAdd;
  double alpha_a = 1;
  double alpha_b = 1;
  double beta = 0;
};

/// a and b are broadcast to c's shape, and types are as for tensor_transform(). Operands: a, b, c.
Operation tensor_op(const TensorOp& op, const TensorDesc& a, const TensorDesc& b,
                    const TensorDesc& c);

/// The windows of an image of [N, C, ...] with 1 to 3 spatial dimensions. Each list has one value
/// for each of those, one for all, or none for the default.
struct Patches {
  std::vector<std::int64_t> window;         ///< 1 by default.
  std::vector<std::int64_t> stride;         ///< 1 by default.
  std::vector<std::int64_t> padding;        ///< Zeros before the image; 0 by default.
  std::vector<std::int64_t> padding_after;  ///< As `padding` by default.
  std::vector<std::int64_t> dilation;       ///< 1 by default.
};

/// [N, C * the elements of a window, windows], as PyTorch's unfold has it.
std::vector<std::int64_t> im2col_output_shape(const Patches& patches, const TensorDesc& image);

/// Copies each window to a column. Both tensors are fp32, fp16 or bf16 alike.
/// Operands: image, columns.
Operation im2col(const Patches& patches, const TensorDesc& image, const TensorDesc& columns);
/// The adjoint: each element of the image becomes the sum of its copies, added in fp32 in a fixed
/// order. Operands: image, columns.
Operation col2im(const Patches& patches, const TensorDesc& image, const TensorDesc& columns);

}  // namespace warpsmith
