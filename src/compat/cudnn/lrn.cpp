#include "compat/dnn/lrn.hpp"
#include "compat/cudnn/arguments.hpp"

namespace warpsmith::cudnn {
namespace {

Lrn lrn_of(cudnnLRNDescriptor_t desc) {
  const auto [size, alpha, beta, k] = live(desc, "normDesc");
  return {size, static_cast<float>(alpha), static_cast<float>(beta), static_cast<float>(k)};
}

}  // namespace

extern "C" {

cudnnStatus_t cudnnCreateLRNDescriptor(cudnnLRNDescriptor_t* desc) { return create(desc); }
cudnnStatus_t cudnnDestroyLRNDescriptor(cudnnLRNDescriptor_t desc) { return destroy(desc); }

cudnnStatus_t cudnnSetLRNDescriptor(cudnnLRNDescriptor_t desc, unsigned size, double alpha,
                                    double beta, double k) {
  return api_call([&] {
    require_within(static_cast<int>(size), CUDNN_LRN_MIN_N, CUDNN_LRN_MAX_N, "lrnN");
    if (beta < CUDNN_LRN_MIN_BETA || k < CUDNN_LRN_MIN_K) {
      throw bad_param("lrnBeta is {} and lrnK is {}; they must be at least {} and {}", beta, k,
                      CUDNN_LRN_MIN_BETA, CUDNN_LRN_MIN_K);
    }
    live(desc, "normDesc") = {size, alpha, beta, k};
  });
}

cudnnStatus_t cudnnGetLRNDescriptor(cudnnLRNDescriptor_t desc, unsigned* size, double* alpha,
                                    double* beta, double* k) {
  return api_call([&] {
    const cudnnLRNStruct& settings = live(desc, "normDesc");
    set_if_wanted(size, settings.size);
    set_if_wanted(alpha, settings.alpha);
    set_if_wanted(beta, settings.beta);
    set_if_wanted(k, settings.k);
  });
}

cudnnStatus_t cudnnLRNCrossChannelForward(cudnnHandle_t handle, cudnnLRNDescriptor_t desc,
                                          cudnnLRNMode_t /*mode*/, const void* alpha,
                                          cudnnTensorDescriptor_t x_desc, const void* x_data,
                                          const void* beta, cudnnTensorDescriptor_t y_desc,
                                          void* y_data) {
  return api_call([&] {
    const dnn::LrnCall call{lrn_of(desc)};
    const std::vector<Tensor> t =
        alike({argument(x_desc, x_data, "x"), argument(y_desc, y_data, "y")});
    const Blend blend = blend_of(alpha, beta);
    enqueue(stream_of(handle), [=](Queue& queue) { call.forward(queue, t[0], t[1], blend); });
  });
}

cudnnStatus_t cudnnLRNCrossChannelBackward(cudnnHandle_t handle, cudnnLRNDescriptor_t desc,
                                           cudnnLRNMode_t /*mode*/, const void* alpha,
                                           cudnnTensorDescriptor_t y_desc, const void* y_data,
                                           cudnnTensorDescriptor_t dy_desc, const void* dy_data,
                                           cudnnTensorDescriptor_t x_desc, const void* x_data,
                                           const void* beta, cudnnTensorDescriptor_t dx_desc,
                                           void* dx_data) {
  return api_call([&] {
    const dnn::LrnCall call{lrn_of(desc)};
    const std::vector<Tensor> t =
        alike({argument(x_desc, x_data, "x"), argument(y_desc, y_data, "y"),
               argument(dy_desc, dy_data, "dy"), argument(dx_desc, dx_data, "dx")},
              CUDNN_STATUS_NOT_SUPPORTED);
    const Blend blend = blend_of(alpha, beta);
    enqueue(stream_of(handle),
            [=](Queue& queue) { call.backward(queue, t[0], t[2], t[3], blend); });
  });
}

}  // extern "C"
}  // namespace warpsmith::cudnn
