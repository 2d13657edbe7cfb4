// A convolution's passes, its bias, and im2col.
#include "compat/cudnn/convolution.hpp"

#include "warpsmith/tensor_ops.hpp"

namespace warpsmith::cudnn {
namespace {

// One value for each channel of y.
Sizes bias_shape(const Argument& y) {
  Sizes shape(y.shape.size(), 1);
  shape[1] = y.shape[1];
  return shape;
}

// The fused call has statuses of its own for an addend that does not fit.
Tensor addend_of(const Argument& addend, const Sizes& shape, const Argument& y) {
  require_shape(addend, shape, CUDNN_STATUS_NOT_SUPPORTED_SHAPE);
  require_type_of(y, addend, CUDNN_STATUS_NOT_SUPPORTED_DATA_TYPE);
  return addend.tensor();
}

ConvActivation fused_activation(const cudnnActivationStruct& activation) {
  if (activation.mode == CUDNN_ACTIVATION_RELU) return ConvActivation::kRelu;
  if (activation.mode == CUDNN_ACTIVATION_IDENTITY) return ConvActivation::kNone;
  throw not_supported("the activation's mode is {}; it must be RELU or IDENTITY",
                      static_cast<int>(activation.mode));
}

}  // namespace

std::size_t workspace_bytes_of(int algorithm) { return algorithm == 0 ? 0 : 4096; }

Workspace::Workspace(int algorithm, void* data, std::size_t bytes)
    : data_(data), bytes_(workspace_bytes_of(algorithm)) {
  if (bytes_ == 0 || (data != nullptr && bytes >= bytes_)) return;
  throw bad_param("the workspace has {} bytes; algorithm {} needs the {} that its query gives",
                  data != nullptr ? bytes : 0, algorithm, bytes_);
}

extern "C" {

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha,
                                      cudnnTensorDescriptor_t x_desc, const void* x,
                                      cudnnFilterDescriptor_t w_desc, const void* w,
                                      cudnnConvolutionDescriptor_t desc,
                                      cudnnConvolutionFwdAlgo_t algorithm, void* scratch,
                                      std::size_t scratch_bytes, const void* beta,
                                      cudnnTensorDescriptor_t y_desc, void* y) {
  return api_call([&] {
    const auto call = convolution_call(live(desc, "convDesc"), argument(x_desc, x, "x"),
                                       argument(w_desc, w, "w"), argument(y_desc, y, "y"));
    require_algorithm(algorithm, kForwardAlgorithms);
    const Workspace workspace(algorithm, scratch, scratch_bytes);
    const Blend blend = blend_of(alpha, beta);
    enqueue(stream_of(handle), [=](Queue& queue) {
      workspace.spoil(queue);
      call.forward(queue, blend);
    });
  });
}

cudnnStatus_t cudnnConvolutionBiasActivationForward(
    cudnnHandle_t handle, const void* alpha1, cudnnTensorDescriptor_t x_desc, const void* x,
    cudnnFilterDescriptor_t w_desc, const void* w, cudnnConvolutionDescriptor_t desc,
    cudnnConvolutionFwdAlgo_t algorithm, void* scratch, std::size_t scratch_bytes,
    const void* alpha2, cudnnTensorDescriptor_t z_desc, const void* z,
    cudnnTensorDescriptor_t bias_desc, const void* bias_data,
    cudnnActivationDescriptor_t activation_desc, cudnnTensorDescriptor_t y_desc, void* y) {
  return api_call([&] {
    const Argument output = argument(y_desc, y, "y");
    const auto call = convolution_call(live(desc, "convDesc"), argument(x_desc, x, "x"),
                                       argument(w_desc, w, "w"), output);
    require_algorithm(algorithm, kForwardAlgorithms);
    const Workspace workspace(algorithm, scratch, scratch_bytes);
    const Argument given_z = argument(z_desc, z, "z");
    const Tensor residual = addend_of(given_z, output.shape, output);
    require_strides_of(output, given_z, CUDNN_STATUS_NOT_SUPPORTED_SHAPE);
    const Tensor bias =
        addend_of(argument(bias_desc, bias_data, "bias"), bias_shape(output), output);
    const cudnnActivationStruct activation = live(activation_desc, "activationDesc");
    const dnn::ConvolutionFusion fusion{.alpha = scalar(alpha1, "alpha1"),
                                        .z_scale = scalar(alpha2, "alpha2"),
                                        .z = residual,
                                        .bias = bias,
                                        .activation = fused_activation(activation),
                                        .drops_nan = activation.nan == CUDNN_NOT_PROPAGATE_NAN};
    enqueue(stream_of(handle), [=](Queue& queue) {
      workspace.spoil(queue);
      call.forward_fused(queue, fusion);
    });
  });
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void* alpha,
                                           cudnnFilterDescriptor_t w_desc, const void* w,
                                           cudnnTensorDescriptor_t dy_desc, const void* dy,
                                           cudnnConvolutionDescriptor_t desc,
                                           cudnnConvolutionBwdDataAlgo_t algorithm, void* scratch,
                                           std::size_t scratch_bytes, const void* beta,
                                           cudnnTensorDescriptor_t dx_desc, void* dx) {
  return api_call([&] {
    const auto call = convolution_call(live(desc, "convDesc"), argument(dx_desc, dx, "dx"),
                                       argument(w_desc, w, "w"), argument(dy_desc, dy, "dy"));
    require_algorithm(algorithm, kDataAlgorithms);
    const Workspace workspace(algorithm, scratch, scratch_bytes);
    const Blend blend = blend_of(alpha, beta);
    enqueue(stream_of(handle), [=](Queue& queue) {
      workspace.spoil(queue);
      call.backward_data(queue, blend);
    });
  });
}

cudnnStatus_t cudnnConvolutionBackwardFilter(
    cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t x_desc, const void* x,
    cudnnTensorDescriptor_t dy_desc, const void* dy, cudnnConvolutionDescriptor_t desc,
    cudnnConvolutionBwdFilterAlgo_t algorithm, void* scratch, std::size_t scratch_bytes,
    const void* beta, cudnnFilterDescriptor_t dw_desc, void* dw) {
  return api_call([&] {
    const auto call = convolution_call(live(desc, "convDesc"), argument(x_desc, x, "x"),
                                       argument(dw_desc, dw, "dw"), argument(dy_desc, dy, "dy"));
    require_algorithm(algorithm, kFilterAlgorithms);
    const Workspace workspace(algorithm, scratch, scratch_bytes);
    const Blend blend = blend_of(alpha, beta);
    enqueue(stream_of(handle), [=](Queue& queue) {
      workspace.spoil(queue);
      call.backward_filter(queue, blend);
    });
  });
}

cudnnStatus_t cudnnConvolutionBackwardBias(cudnnHandle_t handle, const void* alpha,
                                           cudnnTensorDescriptor_t dy_desc, const void* dy_data,
                                           const void* beta, cudnnTensorDescriptor_t db_desc,
                                           void* db_data) {
  return api_call([&] {
    const Argument gradient = argument(dy_desc, dy_data, "dy");
    const Argument result = argument(db_desc, db_data, "db");
    require_shape(result, bias_shape(gradient));
    require_type_of(gradient, result);
    const Tensor db = result.tensor();
    const Tensor dy = gradient.tensor();
    const Blend blend = blend_of(alpha, beta);
    enqueue(stream_of(handle), [=](Queue& queue) { dnn::bias_gradient(queue, dy, db, blend); });
  });
}

// The matrix has a row for each channel and tap, and a column for each image and place.
cudnnStatus_t cudnnIm2Col(cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, const void* x_data,
                          cudnnFilterDescriptor_t w_desc, cudnnConvolutionDescriptor_t desc,
                          void* matrix) {
  return api_call([&] {
    const cudnnConvolutionStruct& settings = live(desc, "convDesc");
    const Argument image = argument(x_desc, x_data, "x");
    const Argument filter = argument(w_desc, "w");
    output_shape(settings, image, filter);
    if (settings.groups != 1)
      throw not_supported("there are {} groups; it takes only 1", settings.groups);
    const Tensor x = image.tensor();
    const Patches patches{.window = {filter.shape.begin() + 2, filter.shape.end()},
                          .stride = settings.stride,
                          .padding = settings.padding,
                          .dilation = settings.dilation};
    const Sizes shape = im2col_output_shape(patches, x.desc);
    const std::int64_t taps = shape[1] / x.desc.shape[1];
    const std::int64_t row = shape[0] * shape[2];
    Tensor by_tap{
        {x.desc.dtype, {shape[0], x.desc.shape[1], taps, shape[2]}, {shape[2], taps * row, row, 1}},
        non_null(matrix, "colBuffer")};
    if (settings.mode == CUDNN_CONVOLUTION) by_tap = by_tap.reversed(2);
    enqueue(stream_of(handle), [=](Queue& queue) {
      queue.update(by_tap, false, [&](const Tensor& columns) {
        queue.run(im2col(patches, x.desc, {x.desc.dtype, shape, {shape[2], row, 1}}),
                  {x.data, columns.data});
      });
    });
  });
}

}  // extern "C"
}  // namespace warpsmith::cudnn
