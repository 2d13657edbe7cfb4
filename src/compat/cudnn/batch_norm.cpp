#include <algorithm>

#include "compat/cudnn/activation.hpp"
#include "compat/dnn/batch_norm.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"

namespace warpsmith::cudnn {
namespace {

Sizes parameter_shape(cudnnBatchNormMode_t mode, Sizes shape) {
  require_within(mode, CUDNN_BATCHNORM_PER_ACTIVATION, CUDNN_BATCHNORM_SPATIAL_PERSISTENT, "mode");
  shape[0] = 1;
  if (mode != CUDNN_BATCHNORM_PER_ACTIVATION) std::fill(shape.begin() + 2, shape.end(), 1);
  return shape;
}

dnn::NormCall norm_call(cudnnBatchNormMode_t mode, const Argument& input, const Argument& output,
                        cudnnTensorDescriptor_t parameter_desc, double epsilon) {
  require_rank(input, 4, 5);
  const Argument given = argument(parameter_desc, "each parameter");
  require_shape(given, parameter_shape(mode, input.shape));
  const std::vector<Tensor> tensors = alike({input, output});
  if (given.type != CUDNN_DATA_FLOAT) {
    throw bad_param("the scale and bias have data type {}; they must be CUDNN_DATA_FLOAT",
                    static_cast<int>(given.type));
  }
  if (epsilon < CUDNN_BN_MIN_EPSILON)
    throw bad_param("epsilon is {}; it must not be negative", epsilon);
  if (!given.tensor().is_row_major())
    throw not_supported("the parameters have strides [{}]; they must be dense, in NCHW order",
                        join(given.strides, ", "));
  return {
      .is_per_activation = mode == CUDNN_BATCHNORM_PER_ACTIVATION,
      .settings = {.epsilon = static_cast<float>(epsilon)},
      .x = tensors[0],
      .result = tensors[1],
      .parameters = TensorDesc::contiguous(DataType::kFp32, {element_count(given.tensor().desc)})};
}

dnn::BufferPair optional_pair(const void* first, const void* second, const char* names) {
  if ((first == nullptr) != (second == nullptr)) throw bad_param("only one of {} is null", names);
  return {const_cast<void*>(first), const_cast<void*>(second)};
}

dnn::BufferPair required_pair(const void* first, const void* second, const char* names) {
  if (first == nullptr || second == nullptr) throw bad_param("one of {} is null", names);
  return optional_pair(first, second, names);
}

void require_ops(cudnnBatchNormOps_t ops) {
  require_within(ops, CUDNN_BATCHNORM_OPS_BN, CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION, "bnOps");
}

std::optional<dnn::NormFusion> fusion_of(cudnnBatchNormOps_t ops, cudnnActivationDescriptor_t desc,
                                         const Argument& x, cudnnTensorDescriptor_t z_desc,
                                         const void* z, const char* z_name) {
  require_ops(ops);
  if (ops == CUDNN_BATCHNORM_OPS_BN) return {};
  const cudnnActivationStruct& activation = live(desc, "activationDesc");
  if (activation.mode != CUDNN_ACTIVATION_RELU) {
    throw not_supported("the activation's mode is {}; it must be RELU",
                        static_cast<int>(activation.mode));
  }
  dnn::NormFusion fusion{activation_call(activation)};
  if (ops == CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION)
    fusion.z = alike({x, argument(z_desc, z, z_name)})[1];
  return fusion;
}

void write_no_bytes(cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops,
                    cudnnTensorDescriptor_t x, std::size_t* bytes) {
  live(handle, "the handle");
  parameter_shape(mode, argument(x, "x").shape);
  require_ops(ops);
  *non_null(bytes, "sizeInBytes") = 0;
}

}  // namespace

extern "C" {

cudnnStatus_t cudnnDeriveBNTensorDescriptor(cudnnTensorDescriptor_t derived,
                                            cudnnTensorDescriptor_t x_desc,
                                            cudnnBatchNormMode_t mode) {
  return api_call([&] {
    const Argument x = argument(x_desc, "x");
    const Sizes shape = parameter_shape(mode, x.shape);
    live(derived, "derivedBnDesc") = {
        x.type == CUDNN_DATA_DOUBLE ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT, shape,
        TensorDesc::contiguous(DataType::kFp32, shape).strides};
  });
}

cudnnStatus_t cudnnBatchNormalizationForwardInference(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void* alpha, const void* beta,
    cudnnTensorDescriptor_t x_desc, const void* x_data, cudnnTensorDescriptor_t y_desc,
    void* y_data, cudnnTensorDescriptor_t parameter_desc, const void* scale, const void* bias,
    const void* mean, const void* variance, double epsilon) {
  return api_call([&] {
    enqueue(
        stream_of(handle),
        dnn::NormInference{norm_call(mode, argument(x_desc, x_data, "x"),
                                     argument(y_desc, y_data, "y"), parameter_desc, epsilon),
                           blend_of(alpha, beta), required_pair(scale, bias, "bnScale and bnBias"),
                           required_pair(mean, variance, "the estimated mean and variance")});
  });
}

cudnnStatus_t cudnnBatchNormalizationForwardTraining(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void* alpha, const void* beta,
    cudnnTensorDescriptor_t x_desc, const void* x, cudnnTensorDescriptor_t y_desc, void* y,
    cudnnTensorDescriptor_t parameter_desc, const void* scale, const void* bias, double factor,
    void* running_mean, void* running_variance, double epsilon, void* mean, void* inverse_std) {
  return api_call([&] {
    enqueue(
        stream_of(handle),
        dnn::NormTraining{norm_call(mode, argument(x_desc, x, "x"), argument(y_desc, y, "y"),
                                    parameter_desc, epsilon),
                          blend_of(alpha, beta), required_pair(scale, bias, "bnScale and bnBias"),
                          optional_pair(running_mean, running_variance, "the running statistics"),
                          optional_pair(mean, inverse_std, "the saved statistics"), factor});
  });
}

cudnnStatus_t cudnnBatchNormalizationForwardTrainingEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops, const void* alpha,
    const void* beta, cudnnTensorDescriptor_t x_desc, const void* x_data,
    cudnnTensorDescriptor_t z_desc, const void* z, cudnnTensorDescriptor_t y_desc, void* y,
    cudnnTensorDescriptor_t parameter_desc, const void* scale, const void* bias, double factor,
    void* running_mean, void* running_variance, double epsilon, void* mean, void* inverse_std,
    cudnnActivationDescriptor_t activation, void* /*workspace*/, std::size_t /*workspace_bytes*/,
    void* /*reserve*/, std::size_t /*reserve_bytes*/) {
  return api_call([&] {
    const Argument x = argument(x_desc, x_data, "x");
    enqueue(
        stream_of(handle),
        dnn::NormTraining{norm_call(mode, x, argument(y_desc, y, "y"), parameter_desc, epsilon),
                          blend_of(alpha, beta), required_pair(scale, bias, "bnScale and bnBias"),
                          optional_pair(running_mean, running_variance, "the running statistics"),
                          optional_pair(mean, inverse_std, "the saved statistics"), factor,
                          fusion_of(ops, activation, x, z_desc, z, "z")});
  });
}

cudnnStatus_t cudnnBatchNormalizationBackward(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void* alpha, const void* beta,
    const void* parameter_alpha, const void* parameter_beta, cudnnTensorDescriptor_t x_desc,
    const void* x_data, cudnnTensorDescriptor_t dy_desc, const void* dy,
    cudnnTensorDescriptor_t dx_desc, void* dx, cudnnTensorDescriptor_t parameter_desc,
    const void* scale, void* dscale, void* dbias, double epsilon, const void* mean,
    const void* inverse_std) {
  return api_call([&] {
    const Argument x = argument(x_desc, x_data, "x");
    enqueue(
        stream_of(handle),
        dnn::NormBackward{norm_call(mode, x, argument(dx_desc, dx, "dx"), parameter_desc, epsilon),
                          blend_of(alpha, beta), blend_of(parameter_alpha, parameter_beta),
                          alike({x, argument(dy_desc, dy, "dy")})[1],
                          const_cast<void*>(non_null(scale, "bnScale")),
                          required_pair(dscale, dbias, "the parameters' gradients"),
                          optional_pair(mean, inverse_std, "the saved statistics")});
  });
}

cudnnStatus_t cudnnBatchNormalizationBackwardEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops, const void* alpha,
    const void* beta, const void* parameter_alpha, const void* parameter_beta,
    cudnnTensorDescriptor_t x_desc, const void* x_data, cudnnTensorDescriptor_t y_desc,
    const void* y, cudnnTensorDescriptor_t dy_desc, const void* dy, cudnnTensorDescriptor_t dz_desc,
    void* dz, cudnnTensorDescriptor_t dx_desc, void* dx, cudnnTensorDescriptor_t parameter_desc,
    const void* scale, const void* /*bias*/, void* dscale, void* dbias, double epsilon,
    const void* mean, const void* inverse_std, cudnnActivationDescriptor_t activation,
    void* /*workspace*/, std::size_t /*workspace_bytes*/, void* /*reserve*/,
    std::size_t /*reserve_bytes*/) {
  return api_call([&] {
    const Argument x = argument(x_desc, x_data, "x");
    dnn::NormBackward pass{norm_call(mode, x, argument(dx_desc, dx, "dx"), parameter_desc, epsilon),
                           blend_of(alpha, beta),
                           blend_of(parameter_alpha, parameter_beta),
                           alike({x, argument(dy_desc, dy, "dy")})[1],
                           const_cast<void*>(non_null(scale, "bnScale")),
                           required_pair(dscale, dbias, "the parameters' gradients"),
                           optional_pair(mean, inverse_std, "the saved statistics"),
                           fusion_of(ops, activation, x, dz_desc, dz, "dz")};
    if (pass.fusion) pass.y = alike({x, argument(y_desc, y, "y")})[1];
    enqueue(stream_of(handle), pass);
  });
}

cudnnStatus_t cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops,
    cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t /*z*/, cudnnTensorDescriptor_t /*y*/,
    cudnnTensorDescriptor_t /*parameters*/, cudnnActivationDescriptor_t /*activation*/,
    std::size_t* bytes) {
  return api_call([&] { write_no_bytes(handle, mode, ops, x, bytes); });
}

cudnnStatus_t cudnnGetBatchNormalizationBackwardExWorkspaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops,
    cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t /*y*/, cudnnTensorDescriptor_t /*dy*/,
    cudnnTensorDescriptor_t /*dz*/, cudnnTensorDescriptor_t /*dx*/,
    cudnnTensorDescriptor_t /*parameters*/, cudnnActivationDescriptor_t /*activation*/,
    std::size_t* bytes) {
  return api_call([&] { write_no_bytes(handle, mode, ops, x, bytes); });
}

cudnnStatus_t cudnnGetBatchNormalizationTrainingExReserveSpaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops,
    cudnnActivationDescriptor_t /*activation*/, cudnnTensorDescriptor_t x, std::size_t* bytes) {
  return api_call([&] { write_no_bytes(handle, mode, ops, x, bytes); });
}

}  // extern "C"
}  // namespace warpsmith::cudnn
