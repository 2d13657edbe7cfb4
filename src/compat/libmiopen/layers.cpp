// Activations, softmax and local response normalisation.
#include "compat/dnn/activation.hpp"
#include "compat/dnn/lrn.hpp"
#include "compat/dnn/softmax.hpp"
#include "compat/libmiopen/arguments.hpp"

namespace warpsmith::libmiopen {
namespace {

// ActivationFunction begins with MIOpen's, in its order.
dnn::ActivationCall activation_of(miopenActivationDescriptor_t desc) {
  static_assert(static_cast<int>(ActivationFunction::kElu) == miopenActivationELU);
  const auto& [mode, alpha, beta, gamma] = live(desc, "the activation's descriptor");
  return {{mode == miopenActivationCLAMP ? ActivationFunction::kClamp
                                         : static_cast<ActivationFunction>(mode),
           static_cast<float>(alpha), static_cast<float>(beta), static_cast<float>(gamma)}};
}

dnn::SoftmaxCall softmax_of(miopenSoftmaxAlgorithm_t algorithm, miopenSoftmaxMode_t mode) {
  require_within(algorithm, MIOPEN_SOFTMAX_FAST, MIOPEN_SOFTMAX_LOG, "the algorithm");
  require_within(mode, MIOPEN_SOFTMAX_MODE_INSTANCE, MIOPEN_SOFTMAX_MODE_CHANNEL, "the mode");
  return {algorithm == MIOPEN_SOFTMAX_LOG, mode == MIOPEN_SOFTMAX_MODE_INSTANCE};
}

dnn::LrnCall lrn_of(miopenLRNDescriptor_t desc) {
  const auto& [mode, size, alpha, beta, k] = live(desc, "the LRN's descriptor");
  if (size == 0) throw bad_parameter("the LRN's descriptor has not been set");
  return {{size, static_cast<float>(alpha), static_cast<float>(beta), static_cast<float>(k),
           mode == miopenLRNWithinChannel}};
}

template <class Call>
void forward(miopenHandle_t handle, const Call& call, const Argument& x, const Argument& y,
             Blend blend) {
  require_alike(x, {y});
  enqueue(handle, [=](Queue& queue) { call.forward(queue, x, y, blend); });
}

// `saved` is whichever of x and y the layer's gradient is found from.
template <class Call>
void backward(miopenHandle_t handle, const Call& call, const Argument& saved, const Argument& dy,
              const Argument& dx, Blend blend) {
  require_alike(saved, {dy, dx});
  enqueue(handle, [=](Queue& queue) { call.backward(queue, saved, dy, dx, blend); });
}

}  // namespace

extern "C" {

miopenStatus_t miopenCreateActivationDescriptor(miopenActivationDescriptor_t* desc) {
  return api_call([&] { create(desc); });
}

miopenStatus_t miopenDestroyActivationDescriptor(miopenActivationDescriptor_t desc) {
  return api_call([&] { destroy(desc); });
}

miopenStatus_t miopenSetActivationDescriptor(miopenActivationDescriptor_t desc,
                                             miopenActivationMode_t mode, double alpha, double beta,
                                             double gamma) {
  return api_call([&] {
    require_within(mode, miopenActivationPASTHRU, miopenActivationCLAMP, "the mode");
    live(desc, "the activation's descriptor") = {mode, alpha, beta, gamma};
  });
}

miopenStatus_t miopenGetActivationDescriptor(miopenActivationDescriptor_t desc,
                                             miopenActivationMode_t* mode, double* alpha,
                                             double* beta, double* gamma) {
  return api_call([&] {
    const miopenActivationDescriptor& held = live(desc, "the activation's descriptor");
    set_if_wanted(mode, held.mode);
    set_if_wanted(alpha, held.alpha);
    set_if_wanted(beta, held.beta);
    set_if_wanted(gamma, held.gamma);
  });
}

miopenStatus_t miopenActivationForward(miopenHandle_t handle, miopenActivationDescriptor_t desc,
                                       const void* alpha, miopenTensorDescriptor_t x_desc,
                                       const void* x, const void* beta,
                                       miopenTensorDescriptor_t y_desc, void* y) {
  return api_call([&] {
    forward(handle, activation_of(desc), argument(x_desc, x, "x"), argument(y_desc, y, "y"),
            blend_of(alpha, beta));
  });
}

miopenStatus_t miopenActivationBackward(miopenHandle_t handle, miopenActivationDescriptor_t desc,
                                        const void* alpha, miopenTensorDescriptor_t y_desc,
                                        const void* y, miopenTensorDescriptor_t dy_desc,
                                        const void* dy, miopenTensorDescriptor_t x_desc,
                                        const void* x, const void* beta,
                                        miopenTensorDescriptor_t dx_desc, void* dx) {
  return api_call([&] {
    const Argument input = argument(x_desc, x, "x");
    const Argument output = argument(y_desc, y, "y");
    const Argument incoming = argument(dy_desc, dy, "dy");
    const Argument outgoing = argument(dx_desc, dx, "dx");
    require_alike(input, {output, incoming, outgoing});
    enqueue(handle, [=, call = activation_of(desc), blend = blend_of(alpha, beta)](Queue& queue) {
      call.backward(queue, {input, output, incoming, outgoing}, blend);
    });
  });
}

miopenStatus_t miopenSoftmaxForward(miopenHandle_t handle, const void* alpha,
                                    miopenTensorDescriptor_t x_desc, const void* x,
                                    const void* beta, miopenTensorDescriptor_t y_desc, void* y) {
  return api_call([&] {
    forward(handle, dnn::SoftmaxCall{}, argument(x_desc, x, "x"), argument(y_desc, y, "y"),
            blend_of(alpha, beta));
  });
}

miopenStatus_t miopenSoftmaxBackward(miopenHandle_t handle, const void* alpha,
                                     miopenTensorDescriptor_t y_desc, const void* y,
                                     miopenTensorDescriptor_t dy_desc, const void* dy,
                                     const void* beta, miopenTensorDescriptor_t dx_desc, void* dx) {
  return api_call([&] {
    backward(handle, dnn::SoftmaxCall{}, argument(y_desc, y, "y"), argument(dy_desc, dy, "dy"),
             argument(dx_desc, dx, "dx"), blend_of(alpha, beta));
  });
}

miopenStatus_t miopenSoftmaxForward_V2(miopenHandle_t handle, const void* alpha,
                                       miopenTensorDescriptor_t x_desc, const void* x,
                                       const void* beta, miopenTensorDescriptor_t y_desc, void* y,
                                       miopenSoftmaxAlgorithm_t algorithm,
                                       miopenSoftmaxMode_t mode) {
  return api_call([&] {
    forward(handle, softmax_of(algorithm, mode), argument(x_desc, x, "x"), argument(y_desc, y, "y"),
            blend_of(alpha, beta));
  });
}

miopenStatus_t miopenSoftmaxBackward_V2(miopenHandle_t handle, const void* alpha,
                                        miopenTensorDescriptor_t y_desc, const void* y,
                                        miopenTensorDescriptor_t dy_desc, const void* dy,
                                        const void* beta, miopenTensorDescriptor_t dx_desc,
                                        void* dx, miopenSoftmaxAlgorithm_t algorithm,
                                        miopenSoftmaxMode_t mode) {
  return api_call([&] {
    backward(handle, softmax_of(algorithm, mode), argument(y_desc, y, "y"),
             argument(dy_desc, dy, "dy"), argument(dx_desc, dx, "dx"), blend_of(alpha, beta));
  });
}

miopenStatus_t miopenCreateLRNDescriptor(miopenLRNDescriptor_t* desc) {
  return api_call([&] { create(desc); });
}

miopenStatus_t miopenDestroyLRNDescriptor(miopenLRNDescriptor_t desc) {
  return api_call([&] { destroy(desc); });
}

miopenStatus_t miopenSetLRNDescriptor(miopenLRNDescriptor_t desc, miopenLRNMode_t mode,
                                      unsigned size, double alpha, double beta, double k) {
  return api_call([&] {
    require_within(mode, miopenLRNWithinChannel, miopenLRNCrossChannel, "the mode");
    if (size == 0) throw bad_parameter("the window's size is 0; it must be at least 1");
    live(desc, "the LRN's descriptor") = {mode, size, alpha, beta, k};
  });
}

miopenStatus_t miopenGetLRNDescriptor(miopenLRNDescriptor_t desc, miopenLRNMode_t* mode,
                                      unsigned* size, double* alpha, double* beta, double* k) {
  return api_call([&] {
    const miopenLRNDescriptor& held = live(desc, "the LRN's descriptor");
    set_if_wanted(mode, held.mode);
    set_if_wanted(size, held.size);
    set_if_wanted(alpha, held.alpha);
    set_if_wanted(beta, held.beta);
    set_if_wanted(k, held.k);
  });
}

miopenStatus_t miopenLRNGetWorkSpaceSize(miopenTensorDescriptor_t y_desc, std::size_t* bytes) {
  return api_call([&] {
    set_descriptor(y_desc, "y");
    *non_null(bytes, "the result") = 0;
  });
}

miopenStatus_t miopenLRNForward(miopenHandle_t handle, miopenLRNDescriptor_t desc,
                                const void* alpha, miopenTensorDescriptor_t x_desc, const void* x,
                                const void* beta, miopenTensorDescriptor_t y_desc, void* y,
                                bool /*will_go_backward*/, void* /*workspace*/) {
  return api_call([&] {
    forward(handle, lrn_of(desc), argument(x_desc, x, "x"), argument(y_desc, y, "y"),
            blend_of(alpha, beta));
  });
}

miopenStatus_t miopenLRNBackward(miopenHandle_t handle, miopenLRNDescriptor_t desc,
                                 const void* alpha, miopenTensorDescriptor_t /*y_desc*/,
                                 const void* /*y*/, miopenTensorDescriptor_t dy_desc,
                                 const void* dy, miopenTensorDescriptor_t x_desc, const void* x,
                                 const void* beta, miopenTensorDescriptor_t dx_desc, void* dx,
                                 const void* /*workspace*/) {
  return api_call([&] {
    backward(handle, lrn_of(desc), argument(x_desc, x, "x"), argument(dy_desc, dy, "dy"),
             argument(dx_desc, dx, "dx"), blend_of(alpha, beta));
  });
}

}  // extern "C"
}  // namespace warpsmith::libmiopen
