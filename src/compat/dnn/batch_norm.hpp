// Batch norm's three passes. Each is a body for enqueue().
#pragma once

#include <optional>

#include "compat/dnn/activation.hpp"

namespace warpsmith::dnn {

// What the passes share.
struct NormCall {
  bool is_per_activation = false;  // Else the statistics are for each channel.
  BatchNorm settings;
  Tensor x, result;
  TensorDesc parameters;  // Of each buffer of parameters or statistics: a dense fp32 vector.
};

// Two such buffers, or none: a scale and a bias, or a mean and a variance or inverse deviation.
struct BufferPair {
  void* first = nullptr;
  void* second = nullptr;
};

// y = relu(norm(x) + z), where z may have no data. In the backward pass z is its gradient.
struct NormFusion {
  ActivationCall relu;
  Tensor z;
};

struct NormInference {
  void operator()(Queue& queue) const;

  NormCall call;
  Blend blend;
  BufferPair affine, statistics;
};

struct NormTraining {
  void operator()(Queue& queue) const;

  NormCall call;
  Blend blend;
  BufferPair affine, running, saved;
  double factor = 0;
  std::optional<NormFusion> fusion;
};

struct NormBackward {
  void operator()(Queue& queue) const;

  NormCall call;
  Blend blend, parameter_blend;
  Tensor dy;
  void* scale;
  BufferPair gradients, saved;
  std::optional<NormFusion> fusion;
  Tensor y;  // Only for a fusion.
};

}  // namespace warpsmith::dnn
