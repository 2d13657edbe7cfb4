#include "compat/cudnn/activation.hpp"

namespace warpsmith::cudnn {
namespace {

Activation activation_of(const cudnnActivationStruct& settings) {
  using enum ActivationFunction;
  const auto coefficient = static_cast<float>(settings.coefficient);
  switch (settings.mode) {
    case CUDNN_ACTIVATION_SIGMOID: return {kSigmoid};
    case CUDNN_ACTIVATION_RELU: return {kRelu};
    case CUDNN_ACTIVATION_TANH: return {kTanh};
    case CUDNN_ACTIVATION_CLIPPED_RELU: return {kClippedRelu, coefficient};
    case CUDNN_ACTIVATION_ELU: return {kElu, coefficient};
    case CUDNN_ACTIVATION_SWISH: return {kSilu};
    default: return {kIdentity};
  }
}

dnn::ActivationCall standalone(cudnnActivationDescriptor_t desc) {
  const cudnnActivationStruct& settings = live(desc, "activationDesc");
  if (settings.mode != CUDNN_ACTIVATION_IDENTITY) return activation_call(settings);
  throw bad_param("CUDNN_ACTIVATION_IDENTITY is only for cudnnConvolutionBiasActivationForward");
}

}  // namespace

dnn::ActivationCall activation_call(const cudnnActivationStruct& settings) {
  return {activation_of(settings), settings.nan == CUDNN_NOT_PROPAGATE_NAN,
          static_cast<float>(settings.swish_beta)};
}

extern "C" {

cudnnStatus_t cudnnCreateActivationDescriptor(cudnnActivationDescriptor_t* desc) {
  return create(desc);
}
cudnnStatus_t cudnnDestroyActivationDescriptor(cudnnActivationDescriptor_t desc) {
  return destroy(desc);
}

cudnnStatus_t cudnnSetActivationDescriptor(cudnnActivationDescriptor_t desc,
                                           cudnnActivationMode_t mode, cudnnNanPropagation_t nan,
                                           double coefficient) {
  return api_call([&] {
    cudnnActivationStruct& settings = live(desc, "activationDesc");
    require_within(mode, CUDNN_ACTIVATION_SIGMOID, CUDNN_ACTIVATION_SWISH, "mode");
    require_within(nan, CUDNN_NOT_PROPAGATE_NAN, CUDNN_PROPAGATE_NAN, "reluNanOpt");
    settings = {mode, nan, coefficient, settings.swish_beta};
  });
}

cudnnStatus_t cudnnGetActivationDescriptor(cudnnActivationDescriptor_t desc,
                                           cudnnActivationMode_t* mode, cudnnNanPropagation_t* nan,
                                           double* coefficient) {
  return api_call([&] {
    const cudnnActivationStruct& settings = live(desc, "activationDesc");
    set_if_wanted(mode, settings.mode);
    set_if_wanted(nan, settings.nan);
    set_if_wanted(coefficient, settings.coefficient);
  });
}

cudnnStatus_t cudnnSetActivationDescriptorSwishBeta(cudnnActivationDescriptor_t desc, double beta) {
  return api_call([&] { live(desc, "activationDesc").swish_beta = beta; });
}

cudnnStatus_t cudnnGetActivationDescriptorSwishBeta(cudnnActivationDescriptor_t desc,
                                                    double* beta) {
  return api_call([&] { *non_null(beta, "swish_beta") = live(desc, "activationDesc").swish_beta; });
}

cudnnStatus_t cudnnActivationForward(cudnnHandle_t handle, cudnnActivationDescriptor_t desc,
                                     const void* alpha, cudnnTensorDescriptor_t x_desc,
                                     const void* x_data, const void* beta,
                                     cudnnTensorDescriptor_t y_desc, void* y_data) {
  return api_call([&] {
    const dnn::ActivationCall call = standalone(desc);
    const std::vector<Tensor> t =
        alike({argument(x_desc, x_data, "x"), argument(y_desc, y_data, "y")});
    const Blend blend = blend_of(alpha, beta);
    enqueue(stream_of(handle), [=](Queue& queue) { call.forward(queue, t[0], t[1], blend); });
  });
}

cudnnStatus_t cudnnActivationBackward(cudnnHandle_t handle, cudnnActivationDescriptor_t desc,
                                      const void* alpha, cudnnTensorDescriptor_t y_desc,
                                      const void* y, cudnnTensorDescriptor_t dy_desc,
                                      const void* dy, cudnnTensorDescriptor_t x_desc, const void* x,
                                      const void* beta, cudnnTensorDescriptor_t dx_desc, void* dx) {
  return api_call([&] {
    const dnn::ActivationCall call = standalone(desc);
    const std::vector<Tensor> t = alike({argument(x_desc, x, "x"), argument(y_desc, y, "y"),
                                         argument(dy_desc, dy, "dy"), argument(dx_desc, dx, "dx")},
                                        CUDNN_STATUS_NOT_SUPPORTED);
    const Blend blend = blend_of(alpha, beta);
    enqueue(stream_of(handle),
            [=](Queue& queue) { call.backward(queue, {t[0], t[1], t[2], t[3]}, blend); });
  });
}

}  // extern "C"
}  // namespace warpsmith::cudnn
