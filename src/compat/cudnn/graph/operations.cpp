#include "compat/cudnn/graph/operations.hpp"

#include <algorithm>
#include <bit>
#include <cfloat>

#include "compat/cudnn/convolution.hpp"
#include "compat/cudnn/graph/fp64.hpp"
#include "compat/dnn/activation.hpp"
#include "core/text.hpp"
#include "warpsmith/tensor_ops.hpp"

namespace warpsmith::cudnn {
namespace {

using Tensors = std::vector<Tensor>;

Sizes checked_list(const Descriptor& owner, Attribute attribute, const char* name,
                   std::size_t count, std::int64_t least) {
  const Sizes& list = owner.integers(attribute);
  if (list.size() == count && std::ranges::min(list) >= least && std::ranges::max(list) <= INT_MAX)
    return list;
  throw bad_param("{} are [{}]; there must be {}, each from {} to 2^31 - 1", name, join(list, ", "),
                  count, least);
}

GraphTensor operand(const Descriptor& operation, Attribute attribute, const char* name) {
  return graph_tensor(operation.child(attribute, CUDNN_BACKEND_TENSOR_DESCRIPTOR), name);
}

Tensor converted(Queue& queue, const Tensor& tensor, DataType type) {
  if (tensor.desc.dtype == type) return tensor;
  Tensor copy = queue.scratch({type, tensor.desc.shape, tensor.desc.strides});
  queue.transform(tensor, copy);
  return copy;
}

// Its tensors are in the order x, w, y.
struct Pass {
  Attribute alpha, beta, convolution;
  std::array<Attribute, 3> tensors;
  std::array<const char*, 3> names;
  Role result;
  void (dnn::ConvolutionCall::*run)(dnn::Queue&, Blend) const;
};

#define PASS(PASS, X, W, Y)                                                                        \
  CUDNN_ATTR_OPERATION_CONVOLUTION_##PASS##_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_##PASS##_BETA, \
      CUDNN_ATTR_OPERATION_CONVOLUTION_##PASS##_CONV_DESC,                                         \
      {CUDNN_ATTR_OPERATION_CONVOLUTION_##PASS##_##X,                                              \
       CUDNN_ATTR_OPERATION_CONVOLUTION_##PASS##_##W,                                              \
       CUDNN_ATTR_OPERATION_CONVOLUTION_##PASS##_##Y},                                             \
  {                                                                                                \
    #X, #W, #Y                                                                                     \
  }
constexpr Pass kForward{PASS(FORWARD, X, W, Y), kY, &dnn::ConvolutionCall::forward};
constexpr Pass kBackwardData{PASS(BWD_DATA, DX, W, DY), kX, &dnn::ConvolutionCall::backward_data};
constexpr Pass kBackwardFilter{PASS(BWD_FILTER, X, DW, DY), kW,
                               &dnn::ConvolutionCall::backward_filter};
#undef PASS

GraphOperation convolution_operation(const Descriptor& operation, const Pass& pass) {
  std::vector<GraphTensor> tensors;
  tensors.reserve(pass.tensors.size());
  for (std::size_t i = 0; i < pass.tensors.size(); ++i)
    tensors.push_back(operand(operation, pass.tensors.at(i), pass.names.at(i)));
  const GraphTensor result = tensors[pass.result];
  std::vector<GraphTensor> inputs = tensors;
  inputs.erase(inputs.begin() + pass.result);
  require_type_of(inputs[0], inputs[1], CUDNN_STATUS_NOT_SUPPORTED);
  cudnnConvolutionStruct settings =
      convolution_settings(operation.child(pass.convolution, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR));
  // A fused graph keeps its sums in fp32, to which the inputs widen exactly.
  const bool widens =
      result.type == CUDNN_DATA_FLOAT && inputs[0].tensor().desc.dtype != DataType::kFp32;
  const bool is_fp64 = result.type == CUDNN_DATA_DOUBLE && inputs[0].type == CUDNN_DATA_DOUBLE &&
                       settings.sum_type == CUDNN_DATA_DOUBLE;
  // Either must keep the rules of a convolution in fp32.
  if (is_fp64) settings.sum_type = CUDNN_DATA_FLOAT;
  for (GraphTensor& tensor : tensors)
    tensor.type = widens || is_fp64 ? CUDNN_DATA_FLOAT : tensor.type;
  require_rank(tensors[0], 3, CUDNN_DIM_MAX);
  require_rank(tensors[1], 3, CUDNN_DIM_MAX);
  settings.groups = std::max(1, static_cast<int>(tensors[0].shape[1] / tensors[1].shape[1]));
  const dnn::ConvolutionCall call = convolution_call(settings, tensors[0], tensors[1], tensors[2]);
  const double alpha = operation.real(pass.alpha, 1), beta = operation.real(pass.beta, 0);
  return {inputs, result, [=](Queue& queue, const Tensors& factors, const Tensor& product) {
            Tensors all{converted(queue, factors[0], product.desc.dtype),
                        converted(queue, factors[1], product.desc.dtype)};
            all.insert(all.begin() + pass.result, product);
            dnn::ConvolutionCall bound = call;
            bound.x = all[0], bound.w = all[1], bound.y = all[2];
            if (is_fp64) return convolve_in_fp64(queue, bound, pass.result, alpha, beta);
            (bound.*pass.run)(queue, {static_cast<float>(alpha), static_cast<float>(beta)});
          }};
}

std::optional<TensorFunction> binary_function(std::int64_t mode) {
  switch (mode) {
    case CUDNN_POINTWISE_ADD: return TensorFunction::kAdd;
    case CUDNN_POINTWISE_MUL: return TensorFunction::kMultiply;
    default: return std::nullopt;
  }
}

dnn::ActivationCall unary_function(const Descriptor& settings) {
  using enum ActivationFunction;
  const std::int64_t mode = settings.integer(CUDNN_ATTR_POINTWISE_MODE);
  if (mode == CUDNN_POINTWISE_IDENTITY) return {{kIdentity}};
  if (mode == CUDNN_POINTWISE_SIGMOID_FWD) return {{kSigmoid}};
  if (mode == CUDNN_POINTWISE_TANH_FWD) return {{kTanh}};
  if (mode != CUDNN_POINTWISE_RELU_FWD) {
    throw not_supported(
        "pointwise mode {} is not implemented; ADD, MUL, IDENTITY, RELU_FWD, SIGMOID_FWD and "
        "TANH_FWD are",
        mode);
  }
  if (settings.real(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP, 0) != 0 ||
      settings.real(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, 0) != 0) {
    throw not_supported("a ReLU's lower clip and its slope must be 0");
  }
  const double most = settings.real(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, DBL_MAX);
  return {most >= FLT_MAX ? Activation{kRelu} : Activation{kClippedRelu, static_cast<float>(most)}};
}

GraphOperation pointwise_operation(const Descriptor& operation) {
  const Descriptor& settings = operation.child(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR,
                                               CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
  GraphOperation step{{operand(operation, CUDNN_ATTR_OPERATION_POINTWISE_XDESC, "X")},
                      operand(operation, CUDNN_ATTR_OPERATION_POINTWISE_YDESC, "Y")};
  const double alpha = operation.real(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, 1);
  if (const auto function = binary_function(settings.integer(CUDNN_ATTR_POINTWISE_MODE))) {
    step.inputs.push_back(operand(operation, CUDNN_ATTR_OPERATION_POINTWISE_BDESC, "B"));
    for (const GraphTensor& input : step.inputs) require_broadcast(input, step.result);
    const TensorOp op{*function, alpha, operation.real(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, 1)};
    step.run = [=](Queue& queue, const Tensors& in, const Tensor& y) {
      queue.run(tensor_op(op, in[0].desc, in[1].desc, y.desc), {in[0].data, in[1].data, y.data});
    };
    return step;
  }
  require_shape(step.inputs[0], step.result.shape);
  step.inputs[0].tensor(), step.result.tensor();  // The function is computed in fp32.
  step.run = [=, call = unary_function(settings)](Queue& queue, const Tensors& in,
                                                  const Tensor& y) {
    const Tensor scaled = queue.scratch({DataType::kFp32, y.desc.shape, y.desc.strides});
    queue.transform(in[0], scaled, {static_cast<float>(alpha)});
    call.forward(queue, scaled, scaled, {});
    queue.transform(scaled, y);
  };
  return step;
}

}  // namespace

Tensor GraphTensor::wide_tensor() const {
  return type == CUDNN_DATA_DOUBLE ? Tensor{{DataType::kFp64, shape, strides}, data} : tensor();
}

GraphTensor graph_tensor(const Descriptor& tensor, const char* name) {
  const std::size_t rank = tensor.integers(CUDNN_ATTR_TENSOR_DIMENSIONS).size();
  require_within(static_cast<int>(rank), 1, CUDNN_DIM_MAX, "the number of dimensions");
  const std::int64_t alignment = tensor.integer(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT);
  if (alignment < 1 || !std::has_single_bit(static_cast<std::uint64_t>(alignment)))
    throw bad_param("the alignment is {}; it must be a power of two", alignment);
  if (tensor.integer(CUDNN_ATTR_TENSOR_IS_BY_VALUE, 0) != 0)
    throw not_supported("tensors that are passed by value are not implemented");
  const cudnnTensorStruct layout{
      static_cast<cudnnDataType_t>(tensor.integer(CUDNN_ATTR_TENSOR_DATA_TYPE)),
      checked_list(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS, "the dimensions", rank, 1),
      checked_list(tensor, CUDNN_ATTR_TENSOR_STRIDES, "the strides", rank, 0)};
  return {{layout, name},
          tensor.integer(CUDNN_ATTR_TENSOR_UNIQUE_ID),
          alignment,
          tensor.integer(CUDNN_ATTR_TENSOR_IS_VIRTUAL, 0) != 0};
}

cudnnConvolutionStruct convolution_settings(const Descriptor& convolution) {
  const auto rank = static_cast<int>(convolution.integer(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS));
  require_within(rank, 1, CUDNN_DIM_MAX - 2, "the number of spatial dimensions");
  const auto mode = static_cast<int>(convolution.integer(CUDNN_ATTR_CONVOLUTION_CONV_MODE));
  require_within(mode, CUDNN_CONVOLUTION, CUDNN_CROSS_CORRELATION, "the mode");
  cudnnConvolutionStruct settings{
      checked_list(convolution, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, "the pre-paddings", rank, 0),
      checked_list(convolution, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, "the strides", rank, 1),
      checked_list(convolution, CUDNN_ATTR_CONVOLUTION_DILATIONS, "the dilations", rank, 1),
      static_cast<cudnnConvolutionMode_t>(mode),
      static_cast<cudnnDataType_t>(convolution.integer(CUDNN_ATTR_CONVOLUTION_COMP_TYPE))};
  const Sizes after =
      checked_list(convolution, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, "the post-paddings", rank, 0);
  if (after == settings.padding) return settings;
  throw not_supported("the paddings are [{}] before and [{}] after; they must be the same",
                      join(settings.padding, ", "), join(after, ", "));
}

GraphOperation graph_operation(const Descriptor& operation) {
  switch (operation.kind()) {
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
      return convolution_operation(operation, kForward);
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
      return convolution_operation(operation, kBackwardData);
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:
      return convolution_operation(operation, kBackwardFilter);
    case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR: return pointwise_operation(operation);
    default:
      throw bad_param("a descriptor of type {} is no operation",
                      static_cast<int>(operation.kind()));
  }
}

std::vector<GraphOperation> ordered_operations(const Descriptor& graph) {
  std::vector<GraphOperation> waiting, ordered;
  for (const auto& operation : graph.children(CUDNN_ATTR_OPERATIONGRAPH_OPS))
    waiting.push_back(graph_operation(*operation));
  if (waiting.empty()) throw bad_param("the graph has no operation");
  const auto is_made_by = [](const std::vector<GraphOperation>& some, const GraphTensor& tensor) {
    return std::ranges::any_of(some, [&](const auto& one) { return one.result.id == tensor.id; });
  };
  const auto is_ready = [&](const GraphOperation& operation) {
    return std::ranges::all_of(operation.inputs, [&](const GraphTensor& input) {
      return is_made_by(ordered, input) || (!input.is_virtual && !is_made_by(waiting, input));
    });
  };
  while (!waiting.empty()) {
    const auto next = std::ranges::find_if(waiting, is_ready);
    if (next == waiting.end())
      throw bad_param("the graph has a cycle, or a virtual tensor that no operation writes");
    ordered.push_back(*next);
    waiting.erase(next);
  }
  return ordered;
}

}  // namespace warpsmith::cudnn
