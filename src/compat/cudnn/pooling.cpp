#include <algorithm>
#include <climits>

#include "compat/cudnn/arguments.hpp"
#include "compat/dnn/pooling.hpp"
#include "core/text.hpp"

namespace warpsmith::cudnn {
namespace {

constexpr int kMostSpatialDims = CUDNN_DIM_MAX - 2;

void set_pooling(cudnnPoolingDescriptor_t desc, cudnnPoolingMode_t mode, cudnnNanPropagation_t nan,
                 int rank, const int* window, const int* padding, const int* stride) {
  require_within(mode, CUDNN_POOLING_MAX, CUDNN_POOLING_MAX_DETERMINISTIC, "mode");
  require_within(nan, CUDNN_NOT_PROPAGATE_NAN, CUDNN_PROPAGATE_NAN, "maxpoolingNanOpt");
  if (rank > kMostSpatialDims)
    throw not_supported("nbDims is {}; the limit is {}", rank, kMostSpatialDims);
  require_within(rank, 1, kMostSpatialDims, "nbDims");
  live(desc, "poolingDesc") = {mode, nan, list_of(window, rank, "the window", 1),
                               list_of(padding, rank, "the padding", INT_MIN),
                               list_of(stride, rank, "the stride", 1)};
}

void require_rank_of_window(const cudnnPoolingStruct& settings, const Argument& tensor) {
  if (!settings.window.empty() && tensor.shape.size() == settings.window.size() + 2) return;
  throw bad_param("{} is {}; poolingDesc has a window of {} dimensions", tensor.name,
                  join(tensor.shape, "x"), settings.window.size());
}

Pooling pooling_of(const cudnnPoolingStruct& given) {
  PoolingMode mode = PoolingMode::kMax;
  if (given.mode == CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING)
    mode = PoolingMode::kAverageWithPadding;
  if (given.mode == CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING) mode = PoolingMode::kAverage;
  return {mode, given.window, given.stride, given.padding};
}

Sizes output_shape(cudnnPoolingDescriptor_t desc, cudnnTensorDescriptor_t x_desc, int rank) {
  const cudnnPoolingStruct& settings = live(desc, "poolingDesc");
  const Argument x = argument(x_desc, "x");
  require_rank_of_window(settings, x);
  require_within(rank, std::ssize(x.shape), std::ssize(x.shape), "nbDims");
  Sizes shape = dnn::pooled_shape(pooling_of(settings), x.shape);
  if (std::ranges::min(shape) == 0) {
    throw bad_param("the window is {}; it does not fit x ({}) with its padding",
                    join(settings.window, "x"), join(x.shape, "x"));
  }
  return shape;
}

dnn::PoolingCall pooling_call(cudnnPoolingDescriptor_t desc, const Argument& x, const Argument& y) {
  const cudnnPoolingStruct& given = live(desc, "poolingDesc");
  require_rank_of_window(given, x);
  require_rank_of_window(given, y);
  if (x.shape[0] != y.shape[0] || x.shape[1] != y.shape[1]) {
    throw bad_param("{} is {} and {} is {}; their images and channels must agree", x.name,
                    join(x.shape, "x"), y.name, join(y.shape, "x"));
  }
  require_type_of(x, y);
  require_rank(x, 4, 5, CUDNN_STATUS_NOT_SUPPORTED);
  if (std::ranges::min(given.padding) < 0) {
    throw not_supported("the padding is [{}]; none may be negative", join(given.padding, ", "));
  }
  return {pooling_of(given),
          {.drops_nan = given.nan == CUDNN_NOT_PROPAGATE_NAN,
           .trusts_y = given.mode == CUDNN_POOLING_MAX_DETERMINISTIC},
          x.shape,
          y.shape};
}

}  // namespace

extern "C" {

cudnnStatus_t cudnnCreatePoolingDescriptor(cudnnPoolingDescriptor_t* desc) { return create(desc); }
cudnnStatus_t cudnnDestroyPoolingDescriptor(cudnnPoolingDescriptor_t desc) { return destroy(desc); }

cudnnStatus_t cudnnSetPooling2dDescriptor(cudnnPoolingDescriptor_t desc, cudnnPoolingMode_t mode,
                                          cudnnNanPropagation_t nan, int window_h, int window_w,
                                          int pad_h, int pad_w, int stride_h, int stride_w) {
  const int window[] = {window_h, window_w};
  const int padding[] = {pad_h, pad_w};
  const int stride[] = {stride_h, stride_w};
  return api_call([&] { set_pooling(desc, mode, nan, 2, window, padding, stride); });
}

cudnnStatus_t cudnnSetPoolingNdDescriptor(cudnnPoolingDescriptor_t desc, cudnnPoolingMode_t mode,
                                          cudnnNanPropagation_t nan, int rank, const int window[],
                                          const int padding[], const int stride[]) {
  return api_call([&] { set_pooling(desc, mode, nan, rank, window, padding, stride); });
}

cudnnStatus_t cudnnGetPooling2dDescriptor(cudnnPoolingDescriptor_t desc, cudnnPoolingMode_t* mode,
                                          cudnnNanPropagation_t* nan, int* window_h, int* window_w,
                                          int* pad_h, int* pad_w, int* stride_h, int* stride_w) {
  return api_call([&] {
    const cudnnPoolingStruct& settings = live(desc, "poolingDesc");
    set_if_wanted(mode, settings.mode);
    set_if_wanted(nan, settings.nan);
    write_each(settings.window, {window_h, window_w});
    write_each(settings.padding, {pad_h, pad_w});
    write_each(settings.stride, {stride_h, stride_w});
  });
}

cudnnStatus_t cudnnGetPoolingNdDescriptor(cudnnPoolingDescriptor_t desc, int room,
                                          cudnnPoolingMode_t* mode, cudnnNanPropagation_t* nan,
                                          int* rank, int window[], int padding[], int stride[]) {
  return api_call([&] {
    const cudnnPoolingStruct& settings = live(desc, "poolingDesc");
    set_if_wanted(mode, settings.mode);
    set_if_wanted(nan, settings.nan);
    set_if_wanted(rank, settings.window.size());
    write_list(settings.window, room, window);
    write_list(settings.padding, room, padding);
    write_list(settings.stride, room, stride);
  });
}

cudnnStatus_t cudnnGetPooling2dForwardOutputDim(cudnnPoolingDescriptor_t desc,
                                                cudnnTensorDescriptor_t x, int* n, int* c, int* h,
                                                int* w) {
  return api_call([&] { write_each(output_shape(desc, x, 4), {n, c, h, w}); });
}

cudnnStatus_t cudnnGetPoolingNdForwardOutputDim(cudnnPoolingDescriptor_t desc,
                                                cudnnTensorDescriptor_t x, int rank, int sizes[]) {
  return api_call(
      [&] { write_list(output_shape(desc, x, rank), rank, non_null(sizes, "outputTensorDimA")); });
}

cudnnStatus_t cudnnPoolingForward(cudnnHandle_t handle, cudnnPoolingDescriptor_t desc,
                                  const void* alpha, cudnnTensorDescriptor_t x_desc,
                                  const void* x_data, const void* beta,
                                  cudnnTensorDescriptor_t y_desc, void* y_data) {
  return api_call([&] {
    const Argument input = argument(x_desc, x_data, "x");
    const Argument output = argument(y_desc, y_data, "y");
    const dnn::PoolingCall call = pooling_call(desc, input, output);
    const Tensor x = input.tensor();
    const Tensor y = output.tensor();
    const Blend blend = blend_of(alpha, beta);
    enqueue(stream_of(handle), [=](Queue& queue) { call.forward(queue, x, y, blend); });
  });
}

cudnnStatus_t cudnnPoolingBackward(cudnnHandle_t handle, cudnnPoolingDescriptor_t desc,
                                   const void* alpha, cudnnTensorDescriptor_t y_desc,
                                   const void* y_data, cudnnTensorDescriptor_t dy_desc,
                                   const void* dy_data, cudnnTensorDescriptor_t x_desc,
                                   const void* x_data, const void* beta,
                                   cudnnTensorDescriptor_t dx_desc, void* dx_data) {
  return api_call([&] {
    const Argument incoming = argument(dy_desc, dy_data, "dy");
    const Argument outgoing = argument(dx_desc, dx_data, "dx");
    const dnn::PoolingCall call = pooling_call(desc, outgoing, incoming);
    const Tensor dy = incoming.tensor();
    const Tensor dx = outgoing.tensor();
    Tensor x{dx.desc};
    Tensor y{dy.desc};
    if (call.is_maximum()) {
      x = alike({outgoing, argument(x_desc, x_data, "x")})[1];
      y = alike({incoming, argument(y_desc, y_data, "y")})[1];
    }
    const Blend blend = blend_of(alpha, beta);
    enqueue(stream_of(handle), [=](Queue& queue) { call.backward(queue, x, y, dy, dx, blend); });
  });
}

}  // extern "C"
}  // namespace warpsmith::cudnn
