/// Batch, group, instance, layer and RMS norm, with what usually follows them:
///
///     y = activation((x - mean) * inverse_std * scale + bias + residual)
///
/// Tensors are as in nn.hpp, except that either x or y may be fp32 while the other has 16 bits. dx
/// has the type of x, and dy that of y. The residual and its gradient have the type of y, and the
/// strides of the pass's result. All other operands are dense.
///
/// Below, M is 1 for batch norm, and N for group and instance norm.
#pragma once

#include <cstdint>
#include <vector>

#include "warpsmith/activation.hpp"
#include "warpsmith/plan.hpp"
#include "warpsmith/tensor.hpp"

namespace warpsmith {

/// For the first three, x is [N, C, ...], and each channel has a scale and a bias.
enum class NormKind {
  kBatch,     ///< Statistics for each channel.
  kGroup,     ///< For each group of channels in each image.
  kInstance,  ///< For each channel in each image.
  kLayer,     ///< Over `dims`, which are the dimensions of the scale and the bias.
  kRms,       ///< The same, with a mean of 0.
};

/// Max pooling of the activation's output, over H and W of [N, C, H, W]. y and dy then have the
/// pooled shape, and the forward pass needs `moments` or `evaluation`. It takes no residual or
/// mask.
///
/// For the backward pass, the forward pass writes two tensors of the shape of y, dense and
/// channels-last: `selected`, the element of x behind each maximum, and `indices`, a byte with its
/// place in its window. A backward pass that needs sums and is given none writes them to `sums`.
struct NormPooling {
  std::int64_t window = 0;   ///< Up to 5; 0 for no pooling.
  std::int64_t stride = 1;   ///< Up to 4.
  std::int64_t padding = 0;  ///< At most half the window.
};

/// What both passes share.
struct Norm {
  NormKind kind = NormKind::kBatch;
  std::int64_t groups = 1;             ///< Of group norm.
  std::vector<std::int64_t> dims{-1};  ///< Of layer and RMS norm. Negative ones count from the end.
  float epsilon = 1e-5F;
  bool scale = true;
  bool bias = true;
  /// Of the scale, the bias, their gradients and the running statistics: fp32, or that of x or y.
  DataType parameter_type = DataType::kFp32;
  /// Of mean and inverse_std: fp32, or for group norm that of x, in which PyTorch keeps them.
  DataType statistics_type = DataType::kFp32;
  Activation activation{ActivationFunction::kIdentity};
  /// Batch norm by the running statistics, which take the places of mean and inverse_std.
  bool evaluation = false;

  /// These three are for batch, group and instance norm.
  bool residual = false;
  /// The forward pass writes a bit for each element, which the backward pass reads in place of the
  /// residual. Element i, in channels-last order, is bit i % 8 of byte i / 8. Only for the ReLUs
  /// and the clamp.
  bool mask = false;
  NormPooling pooling;

  /// Batch norm before squeeze-and-excite, with no residual, mask or pooling: y is multiplied by
  /// `gate`. The forward pass needs `moments` or `evaluation`. The backward pass adds to dy * gate
  /// what `dmeans` gives each element. Both are fp32 [N, C]; see norm_squeeze().
  bool gate = false;
};

struct NormForward {
  /// The batch's share in batch norm's running statistics. With 0 none are updated in place.
  float momentum = 0;
  /// The running statistics are only read, and the new ones are operands of their own.
  bool out_of_place = false;
  /// fp32 [2, M, C]: the mean and the biased variance of each channel, as a convolution's epilogue
  /// writes them. Given these, the pass is one launch that reads x once.
  bool moments = false;
  /// fp32 [3, M, C], written: the mean, a and b of (x - mean) * a + b.
  bool coefficients = false;
  /// Without it, the pass leaves x, y, the residual and the mask to a convolution's prologue, and
  /// writes only the statistics and the coefficients. It needs `moments` or `evaluation`.
  bool apply = true;
  bool selection = true;  ///< With pooling: `selected` and `indices` are written.
  /// The residual is another norm's input, and this operand is that norm's `coefficients`. Its own
  /// are then [4, M, C]: the mean, a, b and c of (x - mean) * a + b + c * residual.
  bool residual_coefficients = false;
};

struct NormBackward {
  bool dscale = true;  ///< If the norm has a scale.
  bool dbias = true;   ///< If it has a bias.
  bool dresidual = false;
  /// fp32 [2, M, C]: each channel's sums of g and of g * (x - mean), as a convolution's epilogue
  /// writes them. dy is then g, the gradient at the activation's input, and the pass is one launch
  /// that reads x and dy once.
  bool sums = false;
  /// Without it, the pass needs `sums`, and leaves x, dy and dx to a convolution's prologue. It
  /// writes fp32 [4, M, C] `coefficients`: the mean, a, b and c of dx = (x - mean) * a + b + c * g.
  bool apply = true;
};

/// The shape of mean and inverse_std: [C] for batch norm, [N, groups] for group and
/// instance norm, and the other dimensions of x for layer and RMS norm.
std::vector<std::int64_t> norm_statistics_shape(const Norm& norm, const TensorDesc& x);
/// The shape of y.
std::vector<std::int64_t> norm_output_shape(const Norm& norm, const TensorDesc& x);
/// The shape of the scale and the bias.
std::vector<std::int64_t> norm_parameter_shape(const Norm& norm, const TensorDesc& x);

/// Operands: x, y, scale, bias, mean, inverse_std, running_mean, running_variance, residual,
/// moments, coefficients, mask, new_running_mean, new_running_variance, selected, indices,
/// residual_coefficients, gate.
Operation norm_forward(const Norm& norm, const TensorDesc& x, const TensorDesc& y,
                       const NormForward& options = {});

/// Operands: x, dy, dx, scale, mean, inverse_std, dscale, dbias, bias, residual, mask, sums,
/// dresidual, coefficients, selected, indices, gate, dmeans.
Operation norm_backward(const Norm& norm, const TensorDesc& x, const TensorDesc& dy,
                        const TensorDesc& dx, const NormBackward& options = {});

/// From the statistics that a batch norm saved, and without its y: the mean of y in each plane, as
/// fp32 [N, C]. With dy, the sum of y * dy in each plane, which is a gate's gradient.
/// Operands: as for norm_backward(), of which x, dy, scale, mean, inverse_std and bias are read;
/// then squeezed.
Operation norm_squeeze(const Norm& norm, const TensorDesc& x, const TensorDesc* dy = nullptr);

}  // namespace warpsmith
