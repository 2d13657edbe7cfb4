// The layers around convolutions. Each function that makes a problem throws kBadInput.
#pragma once

#include "ops/nn/common/problem.hpp"
#include "ops/nn/norm/problem.hpp"
#include "warpsmith/nn.hpp"

namespace warpsmith::nn {

using LayerPointer = std::shared_ptr<const LayerProblem>;

const Layer& activation_layer();
LayerPointer activation_problem(const Activation& settings, const Tensors& tensors, bool backward);

struct SoftmaxSettings {
  bool log = false;
  bool whole_image = false;  // Over C, D, H and W, and not over C alone.
};
const Layer& softmax_layer();
LayerPointer softmax_problem(const SoftmaxSettings& settings, const Tensors& tensors,
                             bool backward);

struct PoolingSettings {
  PoolingMode mode = PoolingMode::kMax;
  // By axis. Along N and C they keep these values.
  Place window{1, 1, 1, 1, 1};
  Place stride{1, 1, 1, 1, 1};
  Place padding{};
  bool round_up = false;
  bool indices = false;
};
const Layer& pooling_layer();
std::vector<std::int64_t> pooled_shape(const PoolingSettings& settings, const TensorDesc& x);
LayerPointer pooling_problem(const PoolingSettings& settings, const Tensors& tensors,
                             bool backward);

const Layer& lrn_layer();
LayerPointer lrn_problem(const Lrn& settings, const Tensors& tensors, bool backward);

const Layer& resize_layer();
// `y_shape` has the images and channels of x.
LayerPointer resize_problem(ResizeMode mode, const Tensors& tensors,
                            const std::vector<std::int64_t>& y_shape, bool backward);

inline std::array<const Layer*, 9> all_layers() {
  return {&activation_layer(), &softmax_layer(),    &pooling_layer(),
          &lrn_layer(),        &batch_norm_layer(), &group_norm_layer(),
          &layer_norm_layer(), &rms_norm_layer(),   &resize_layer()};
}

}  // namespace warpsmith::nn
