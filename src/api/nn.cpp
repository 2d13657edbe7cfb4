#include "warpsmith/nn.hpp"

#include <ranges>
#include <set>

#include "api/access.hpp"
#include "core/error.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"
#include "ops/nn/layers.hpp"

namespace warpsmith {
namespace {

using nn::kDx, nn::kDy, nn::kX, nn::kY;
using Sizes = std::vector<std::int64_t>;
using Given = std::initializer_list<std::pair<nn::Role, const TensorDesc*>>;

void require_rank(const TensorDesc& x, std::size_t least) {
  if (x.shape.size() >= least && x.shape.size() <= nn::kRank) return;
  throw bad_input("x has {} dimensions; it must have from {} to {}", x.shape.size(), least,
                  nn::kRank);
}

// Checks shapes while they are still the caller's. A role that is not given takes the first
// tensor's description. Dimension `channels`, if it is given, becomes C.
nn::Tensors tensors_of(Given given, const Sizes* y_shape = nullptr,
                       std::optional<std::size_t> channels = {}) {
  const TensorDesc& first = *given.begin()->second;
  nn::Tensors tensors;
  for (const auto& [role, desc] : given) {
    const std::string_view name = nn::kRoleNames[role];
    validate(*desc, name);
    const Sizes& shape = y_shape != nullptr && (role == kY || role == kDy) ? *y_shape : first.shape;
    if (desc->shape != shape) {
      throw bad_input("{} has shape [{}]; it must have [{}]", name, join(desc->shape, ", "),
                      join(shape, ", "));
    }
    TensorDesc wide = nn::widened(*desc, name);
    if (channels) {
      const std::size_t from = *channels < 2 ? *channels : *channels + nn::kRank - shape.size();
      std::swap(wide.shape[from], wide.shape[nn::kC]);
      std::swap(wide.strides[from], wide.strides[nn::kC]);
    }
    if (role == given.begin()->first) tensors.by_role.fill(wide);
    tensors.by_role[role] = wide;
  }
  return tensors;
}

Operation softmax_pass(const Softmax& settings, Given given, bool backward) {
  const std::int64_t rank = std::max<std::int64_t>(std::ssize(given.begin()->second->shape), 1);
  if (settings.dim < -rank || settings.dim >= rank) {
    throw bad_input("dim is {}; it must be from {} to {}", settings.dim, -rank, rank - 1);
  }
  const nn::Tensors tensors = tensors_of(given, nullptr, (settings.dim + rank) % rank);
  return ApiAccess::operation(nn::softmax_problem({.log = settings.log}, tensors, backward));
}

nn::PoolingSettings settings_of(const Pooling& pooling, const TensorDesc& x) {
  require_rank(x, 3);
  const std::size_t spatial = x.shape.size() - 2;
  nn::PoolingSettings settings{
      .mode = pooling.mode, .round_up = pooling.round_up, .indices = pooling.indices};
  for (std::size_t i = 0; i < spatial; ++i) {
    const auto pick = [&](const Sizes& list, std::string_view name, std::int64_t otherwise) {
      if (list.size() > 1 && list.size() != spatial) {
        throw bad_input("{} has {} values; it must have one, or one for each of {} dimensions",
                        name, list.size(), spatial);
      }
      return list.empty() ? otherwise : list[list.size() == 1 ? 0 : i];
    };
    const std::size_t axis = nn::kRank - spatial + i;
    settings.window[axis] = pick(pooling.window, "window", x.shape[2 + i]);
    settings.stride[axis] = pick(pooling.stride, "stride", settings.window[axis]);
    settings.padding[axis] = pick(pooling.padding, "padding", 0);
  }
  return settings;
}

Operation pooling_pass(const Pooling& pooling, Given given, bool backward) {
  const TensorDesc& x = *given.begin()->second;
  const Sizes y_shape = pooling_output_shape(pooling, x);
  return ApiAccess::operation(
      nn::pooling_problem(settings_of(pooling, x), tensors_of(given, &y_shape), backward));
}

Operation lrn_pass(const Lrn& settings, Given given, bool backward) {
  require_rank(*given.begin()->second, settings.within_channel ? 4 : 2);
  return ApiAccess::operation(nn::lrn_problem(settings, tensors_of(given), backward));
}

Operation resize_pass(ResizeMode mode, Given given, bool backward) {
  const TensorDesc &x = *given.begin()->second, &y = *std::next(given.begin())->second;
  require_rank(x, 3);
  Sizes y_shape = x.shape;
  if (y.shape.size() == x.shape.size())
    std::ranges::copy(y.shape | std::views::drop(2), &y_shape[2]);
  const nn::Tensors tensors = tensors_of(given, &y_shape);
  return ApiAccess::operation(
      nn::resize_problem(mode, tensors, nn::widened(y, "y").shape, backward));
}

// In order, and each once.
Sizes normalized_dims(const Norm& norm, const TensorDesc& x) {
  require_rank(x, norm.kind <= NormKind::kInstance ? 2 : 1);
  if (norm.kind <= NormKind::kInstance) return {};
  const std::int64_t rank = std::ssize(x.shape);
  std::set<std::int64_t> dims;
  for (const std::int64_t dim : norm.dims) {
    if (dim >= -rank && dim < rank) dims.insert((dim + rank) % rank);
  }
  if (dims.empty() || dims.size() != norm.dims.size()) {
    throw bad_input("dims is [{}]; it must have different dimensions from {} to {}",
                    join(norm.dims, ", "), -rank, rank - 1);
  }
  return {dims.begin(), dims.end()};
}

Sizes sizes_of(const TensorDesc& x, const Sizes& dims, bool are_chosen) {
  Sizes sizes;
  for (std::int64_t d = 0; d < std::ssize(x.shape); ++d) {
    if (std::ranges::binary_search(dims, d) == are_chosen) sizes.push_back(x.shape[d]);
  }
  return sizes;
}

Operation norm_pass(nn::NormSpec spec, Given given) {
  const TensorDesc& x = *given.begin()->second;
  spec.norm.dims = normalized_dims(spec.norm, x);
  for (std::int64_t& dim : spec.norm.dims) dim += dim < 2 ? 0 : nn::kRank - std::ssize(x.shape);
  const Sizes y_shape = norm_output_shape(spec.norm, x);
  return ApiAccess::operation(std::make_shared<nn::NormProblem>(spec, tensors_of(given, &y_shape)));
}

}  // namespace

Operation activation_forward(const Activation& activation, const TensorDesc& x,
                             const TensorDesc& y) {
  return ApiAccess::operation(
      nn::activation_problem(activation, tensors_of({{kX, &x}, {kY, &y}}), false));
}

Operation activation_backward(const Activation& activation, const TensorDesc& x,
                              const TensorDesc& dy, const TensorDesc& dx) {
  return ApiAccess::operation(
      nn::activation_problem(activation, tensors_of({{kX, &x}, {kDy, &dy}, {kDx, &dx}}), true));
}

Operation softmax_forward(const Softmax& softmax, const TensorDesc& x, const TensorDesc& y) {
  return softmax_pass(softmax, {{kX, &x}, {kY, &y}}, false);
}

Operation softmax_backward(const Softmax& softmax, const TensorDesc& y, const TensorDesc& dy,
                           const TensorDesc& dx) {
  return softmax_pass(softmax, {{kY, &y}, {kDy, &dy}, {kDx, &dx}}, true);
}

Sizes pooling_output_shape(const Pooling& pooling, const TensorDesc& x) {
  Sizes shape = nn::pooled_shape(settings_of(pooling, x), nn::widened(x, "x"));
  shape.erase(shape.begin() + 2, shape.end() - (std::ssize(x.shape) - 2));
  return shape;
}

Operation pooling_forward(const Pooling& pooling, const TensorDesc& x, const TensorDesc& y) {
  return pooling_pass(pooling, {{kX, &x}, {kY, &y}}, false);
}

Operation pooling_backward(const Pooling& pooling, const TensorDesc& x, const TensorDesc& y,
                           const TensorDesc& dy, const TensorDesc& dx) {
  return pooling_pass(pooling, {{kX, &x}, {kY, &y}, {kDy, &dy}, {kDx, &dx}}, true);
}

Operation lrn_forward(const Lrn& lrn, const TensorDesc& x, const TensorDesc& y) {
  return lrn_pass(lrn, {{kX, &x}, {kY, &y}}, false);
}

Operation lrn_backward(const Lrn& lrn, const TensorDesc& x, const TensorDesc& dy,
                       const TensorDesc& dx) {
  return lrn_pass(lrn, {{kX, &x}, {kDy, &dy}, {kDx, &dx}}, true);
}

Operation resize_forward(ResizeMode mode, const TensorDesc& x, const TensorDesc& y) {
  return resize_pass(mode, {{kX, &x}, {kY, &y}}, false);
}

Operation resize_backward(ResizeMode mode, const TensorDesc& dy, const TensorDesc& dx) {
  return resize_pass(mode, {{kDx, &dx}, {kDy, &dy}}, true);
}

Sizes norm_statistics_shape(const Norm& norm, const TensorDesc& x) {
  const Sizes dims = normalized_dims(norm, x);
  switch (norm.kind) {
    case NormKind::kBatch: return {x.shape[1]};
    case NormKind::kGroup: return {x.shape[0], norm.groups};
    case NormKind::kInstance: return {x.shape[0], x.shape[1]};
    default: return sizes_of(x, dims, false);
  }
}

Sizes norm_output_shape(const Norm& norm, const TensorDesc& x) {
  if (norm.pooling.window == 0) return x.shape;
  if (x.shape.size() != 4)
    throw bad_input("x has {} dimensions; with pooling it must have 4", x.shape.size());
  Sizes shape = nn::pooled_norm_shape(norm.pooling, nn::widened(x, "x").shape);
  shape.erase(shape.begin() + nn::kD);
  return shape;
}

Sizes norm_parameter_shape(const Norm& norm, const TensorDesc& x) {
  const Sizes dims = normalized_dims(norm, x);
  return sizes_of(x, dims.empty() ? Sizes{1} : dims, true);
}

Operation norm_forward(const Norm& norm, const TensorDesc& x, const TensorDesc& y,
                       const NormForward& options) {
  return norm_pass({.norm = norm, .forward = options}, {{kX, &x}, {kY, &y}});
}

Operation norm_backward(const Norm& norm, const TensorDesc& x, const TensorDesc& dy,
                        const TensorDesc& dx, const NormBackward& options) {
  return norm_pass({.norm = norm, .backward = options, .is_backward = true},
                   {{kX, &x}, {kDy, &dy}, {kDx, &dx}});
}

Operation norm_squeeze(const Norm& norm, const TensorDesc& x, const TensorDesc* dy) {
  const TensorDesc unused = TensorDesc::contiguous(x.dtype, x.shape);
  return norm_pass({.norm = norm,
                    .is_backward = true,
                    .squeeze = dy != nullptr ? nn::Squeeze::kProducts : nn::Squeeze::kMeans},
                   {{kX, &x}, {kDy, dy != nullptr ? dy : &unused}, {kDx, &unused}});
}

Operation batch_norm_training(const BatchNorm& norm, const TensorDesc& x, const TensorDesc& y) {
  return norm_forward({.epsilon = norm.epsilon}, x, y, {.momentum = norm.momentum});
}

Operation batch_norm_inference(const BatchNorm& norm, const TensorDesc& x, const TensorDesc& y) {
  return norm_forward({.epsilon = norm.epsilon, .evaluation = true}, x, y);
}

Operation batch_norm_backward(const TensorDesc& x, const TensorDesc& dy, const TensorDesc& dx) {
  return norm_backward({}, x, dy, dx);
}

}  // namespace warpsmith
