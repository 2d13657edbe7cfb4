/// The layers around convolutions. Tensors are fp32, fp16 or bf16 alike, with any strides, at most
/// 5 dimensions and fewer than 2^38 elements. Arithmetic is fp32, and results are rounded once.
/// No result may overlap another operand.
#pragma once

#include <cstdint>
#include <vector>

#include "warpsmith/activation.hpp"
#include "warpsmith/plan.hpp"
#include "warpsmith/tensor.hpp"

namespace warpsmith {

/// Operands: x, y.
Operation activation_forward(const Activation& activation, const TensorDesc& x,
                             const TensorDesc& y);
/// Operands: x, dy, dx.
Operation activation_backward(const Activation& activation, const TensorDesc& x,
                              const TensorDesc& dy, const TensorDesc& dx);

struct Softmax {
  std::int64_t dim = -1;  ///< Negative values count from the end.
  bool log = false;
};

/// Operands: x, y.
Operation softmax_forward(const Softmax& softmax, const TensorDesc& x, const TensorDesc& y);
/// Operands: y, dy, dx.
Operation softmax_backward(const Softmax& softmax, const TensorDesc& y, const TensorDesc& dy,
                           const TensorDesc& dx);

enum class PoolingMode {
  kMax,
  kAverage,             ///< Of the elements that lie within x.
  kAverageWithPadding,  ///< Padding counts as zeros.
};

/// x is [N, C, ...] with 1 to 3 spatial dimensions. Each list has one value for each of those, one
/// for all, or none for the default.
struct Pooling {
  PoolingMode mode = PoolingMode::kMax;
  std::vector<std::int64_t> window;   ///< All of x by default.
  std::vector<std::int64_t> stride;   ///< As `window` by default.
  std::vector<std::int64_t> padding;  ///< On both sides, and less than the window; 0 by default.
  /// PyTorch's `ceil_mode`: a last window may reach past the padding, if it starts within x.
  bool round_up = false;
  /// Maxima only, over at most 256 elements: the forward pass writes each one's place in its
  /// window, in row-major order, and the backward pass reads that in place of x and y. They are
  /// dense uint8, with y's sizes in channels-last order.
  bool indices = false;
};

/// The shape of y.
std::vector<std::int64_t> pooling_output_shape(const Pooling& pooling, const TensorDesc& x);

/// Operands: x, y, and any indices.
Operation pooling_forward(const Pooling& pooling, const TensorDesc& x, const TensorDesc& y);
/// A maximum's gradient goes to the first element of its window that equals y.
/// Operands: x, y, dy, dx, and any indices. With those, and for averages, x and y are unused.
Operation pooling_backward(const Pooling& pooling, const TensorDesc& x, const TensorDesc& y,
                           const TensorDesc& dy, const TensorDesc& dx);

/// Local response normalisation of [N, C, ...]: y = x / (k + alpha * m) ^ beta, where m is the mean
/// of the squares in a window, padded with zeros, that starts (size - 1) / 2 before x.
struct Lrn {
  std::int64_t size = 5;  ///< From 1 to 16.
  float alpha = 1e-4F;
  float beta = 0.75F;
  float k = 1;
  bool within_channel = false;  ///< The window is a square of pixels, and not a run of channels.
};

/// Operands: x, y.
Operation lrn_forward(const Lrn& lrn, const TensorDesc& x, const TensorDesc& y);
/// Operands: x, dy, dx.
Operation lrn_backward(const Lrn& lrn, const TensorDesc& x, const TensorDesc& dy,
                       const TensorDesc& dx);

/// Where an output lies among the inputs, along each spatial dimension. These are the modes of
/// PyTorch's `interpolate`.
enum class ResizeMode {
  kNearest,        ///< At out * in_size / out_size, rounded down.
  kLinear,         ///< Between two of them, with the outer edges of both images aligned.
  kLinearCorners,  ///< The same, with the centres of their first and last elements aligned.
};

/// x and y are [N, C, ...], with 1 to 3 spatial dimensions of 1 to 2^23 elements. Operands: x, y.
Operation resize_forward(ResizeMode mode, const TensorDesc& x, const TensorDesc& y);
/// Operands: dy, dx.
Operation resize_backward(ResizeMode mode, const TensorDesc& dy, const TensorDesc& dx);

/// x is [N, C, ...]. Operands with no description are dense fp32, with one value for each channel.
struct BatchNorm {
  float epsilon = 1e-5F;
  /// The batch's share in the running statistics. With 0 those are unused.
  float momentum = 0;
};

/// Normalises by the batch's mean and biased variance. The running variance is unbiased.
/// Operands: x, y, scale, bias, mean (written), inverse_std (written), running_mean,
/// running_variance.
Operation batch_norm_training(const BatchNorm& norm, const TensorDesc& x, const TensorDesc& y);
/// Operands: x, y, scale, bias, mean, variance.
Operation batch_norm_inference(const BatchNorm& norm, const TensorDesc& x, const TensorDesc& y);
/// The gradients of batch_norm_training(), from the statistics that it wrote.
/// Operands: x, dy, dx, scale, mean, inverse_std, dscale, dbias.
Operation batch_norm_backward(const TensorDesc& x, const TensorDesc& dy, const TensorDesc& dx);

}  // namespace warpsmith
