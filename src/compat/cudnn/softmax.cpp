#include "compat/dnn/softmax.hpp"
#include "compat/cudnn/arguments.hpp"

namespace warpsmith::cudnn {
namespace {

dnn::SoftmaxCall softmax_call(cudnnSoftmaxAlgorithm_t algorithm, cudnnSoftmaxMode_t mode) {
  require_within(algorithm, CUDNN_SOFTMAX_FAST, CUDNN_SOFTMAX_LOG, "algo");
  require_within(mode, CUDNN_SOFTMAX_MODE_INSTANCE, CUDNN_SOFTMAX_MODE_CHANNEL, "mode");
  return {.log = algorithm == CUDNN_SOFTMAX_LOG,
          .spans_image = mode == CUDNN_SOFTMAX_MODE_INSTANCE};
}

}  // namespace

extern "C" {

cudnnStatus_t cudnnSoftmaxForward(cudnnHandle_t handle, cudnnSoftmaxAlgorithm_t algorithm,
                                  cudnnSoftmaxMode_t mode, const void* alpha,
                                  cudnnTensorDescriptor_t x_desc, const void* x_data,
                                  const void* beta, cudnnTensorDescriptor_t y_desc, void* y_data) {
  return api_call([&] {
    const dnn::SoftmaxCall call = softmax_call(algorithm, mode);
    const Argument input = argument(x_desc, x_data, "x");
    require_rank(input, 3, CUDNN_DIM_MAX);
    const std::vector<Tensor> t = alike({input, argument(y_desc, y_data, "y")});
    const Blend blend = blend_of(alpha, beta);
    enqueue(stream_of(handle), [=](Queue& queue) { call.forward(queue, t[0], t[1], blend); });
  });
}

cudnnStatus_t cudnnSoftmaxBackward(cudnnHandle_t handle, cudnnSoftmaxAlgorithm_t algorithm,
                                   cudnnSoftmaxMode_t mode, const void* alpha,
                                   cudnnTensorDescriptor_t y_desc, const void* y_data,
                                   cudnnTensorDescriptor_t dy_desc, const void* dy_data,
                                   const void* beta, cudnnTensorDescriptor_t dx_desc,
                                   void* dx_data) {
  return api_call([&] {
    const dnn::SoftmaxCall call = softmax_call(algorithm, mode);
    const Argument output = argument(y_desc, y_data, "y");
    const Argument incoming = argument(dy_desc, dy_data, "dy");
    require_rank(output, 3, CUDNN_DIM_MAX);
    const std::vector<Tensor> t = alike({output, incoming, argument(dx_desc, dx_data, "dx")});
    require_strides_of(output, incoming, CUDNN_STATUS_BAD_PARAM);
    const Blend blend = blend_of(alpha, beta);
    enqueue(stream_of(handle),
            [=](Queue& queue) { call.backward(queue, t[0], t[1], t[2], blend); });
  });
}

}  // extern "C"
}  // namespace warpsmith::cudnn
