#include "compat/dnn/pooling.hpp"

#include <algorithm>

#include "compat/libmiopen/arguments.hpp"
#include "core/text.hpp"

namespace warpsmith::libmiopen {
namespace {

constexpr int kMostSpatialDims = 3;

miopenPoolingDescriptor& held(miopenPoolingDescriptor_t desc) {
  return live(desc, "the pooling's descriptor");
}

void set_pooling(miopenPoolingDescriptor_t desc, miopenPoolingMode_t mode, int rank,
                 const int* window, const int* padding, const int* stride) {
  require_within(mode, miopenPoolingMax, miopenPoolingAverageInclusive, "the mode");
  require_within(rank, 1, kMostSpatialDims, "the number of spatial dimensions");
  held(desc) = {mode, list_of(window, rank, "the window", 1),
                list_of(padding, rank, "the padding", 0), list_of(stride, rank, "the stride", 1)};
}

Pooling settings_for(miopenPoolingDescriptor_t desc, const Argument& x) {
  const miopenPoolingDescriptor& given = held(desc);
  if (given.window.empty()) throw bad_parameter("the pooling's descriptor has not been set");
  const int rank = static_cast<int>(given.window.size()) + 2;
  require_rank(x, rank, rank);
  using enum PoolingMode;
  return {std::array{kMax, kAverage, kAverageWithPadding}[given.mode], given.window, given.stride,
          given.padding};
}

Sizes output_shape(miopenPoolingDescriptor_t desc, miopenTensorDescriptor_t x_desc) {
  const Argument x = argument(x_desc, "x");
  Sizes shape = dnn::pooled_shape(settings_for(desc, x), x.desc.shape);
  if (std::ranges::min(shape) > 0) return shape;
  throw bad_parameter("the window is {}; it does not fit x ({}) with its padding",
                      join(held(desc).window, "x"), join(x.desc.shape, "x"));
}

// MIOpen's backward pass goes by indices, so its callers may have overwritten y.
dnn::PoolingCall pooling_of(miopenPoolingDescriptor_t desc, const Argument& x, const Argument& y) {
  const Pooling settings = settings_for(desc, x);
  settings_for(desc, y);
  require_type_of(x, y);
  Sizes shape = y.desc.shape;
  std::copy_n(x.desc.shape.begin(), 2, shape.begin());
  require_shape(y, shape);
  return {settings, {.trusts_y = false}, x.desc.shape, shape};
}

}  // namespace

extern "C" {

miopenStatus_t miopenCreatePoolingDescriptor(miopenPoolingDescriptor_t* desc) {
  return api_call([&] { create(desc); });
}

miopenStatus_t miopenDestroyPoolingDescriptor(miopenPoolingDescriptor_t desc) {
  return api_call([&] { destroy(desc); });
}

miopenStatus_t miopenSet2dPoolingDescriptor(miopenPoolingDescriptor_t desc,
                                            miopenPoolingMode_t mode, int window_h, int window_w,
                                            int pad_h, int pad_w, int stride_h, int stride_w) {
  return api_call([&] {
    set_pooling(desc, mode, 2, std::array{window_h, window_w}.data(),
                std::array{pad_h, pad_w}.data(), std::array{stride_h, stride_w}.data());
  });
}

miopenStatus_t miopenSetNdPoolingDescriptor(miopenPoolingDescriptor_t desc,
                                            miopenPoolingMode_t mode, int rank, const int* window,
                                            const int* padding, const int* stride) {
  return api_call([&] { set_pooling(desc, mode, rank, window, padding, stride); });
}

miopenStatus_t miopenSetPoolingIndexType(miopenPoolingDescriptor_t desc, miopenIndexType_t type) {
  return api_call([&] {
    require_within(type, miopenIndexUint8, miopenIndexUint64, "the index type");
    held(desc).index_type = type;
  });
}

miopenStatus_t miopenSetPoolingWorkSpaceIndexMode(miopenPoolingDescriptor_t desc,
                                                  miopenPoolingWorkspaceIndexMode_t mode) {
  return api_call([&] {
    require_within(mode, miopenPoolingWorkspaceIndexMask, miopenPoolingWorkspaceIndexImage,
                   "the mode");
    held(desc).index_mode = mode;
  });
}

miopenStatus_t miopenGet2dPoolingDescriptor(miopenPoolingDescriptor_t desc,
                                            miopenPoolingMode_t* mode, int* window_h, int* window_w,
                                            int* pad_h, int* pad_w, int* stride_h, int* stride_w) {
  return api_call([&] {
    write_each(held(desc).window, {window_h, window_w}, "the window");
    write_each(held(desc).padding, {pad_h, pad_w}, "the padding");
    write_each(held(desc).stride, {stride_h, stride_w}, "the stride");
    set_if_wanted(mode, held(desc).mode);
  });
}

miopenStatus_t miopenGetNdPoolingDescriptor(miopenPoolingDescriptor_t desc, int room,
                                            miopenPoolingMode_t* mode, int* rank, int* window,
                                            int* padding, int* stride) {
  return api_call([&] {
    set_if_wanted(mode, held(desc).mode);
    set_if_wanted(rank, held(desc).window.size());
    write_list(held(desc).window, room, window);
    write_list(held(desc).padding, room, padding);
    write_list(held(desc).stride, room, stride);
  });
}

miopenStatus_t miopenGetPoolingIndexType(miopenPoolingDescriptor_t desc, miopenIndexType_t* type) {
  return api_call([&] { *non_null(type, "the result") = held(desc).index_type; });
}

miopenStatus_t miopenGetPoolingWorkSpaceIndexMode(miopenPoolingDescriptor_t desc,
                                                  miopenPoolingWorkspaceIndexMode_t* mode) {
  return api_call([&] { *non_null(mode, "the result") = held(desc).index_mode; });
}

miopenStatus_t miopenGetPoolingForwardOutputDim(miopenPoolingDescriptor_t desc,
                                                miopenTensorDescriptor_t x_desc, int* n, int* c,
                                                int* h, int* w) {
  return api_call([&] { write_each(output_shape(desc, x_desc), {n, c, h, w}, "y"); });
}

miopenStatus_t miopenGetPoolingNdForwardOutputDim(miopenPoolingDescriptor_t desc,
                                                  miopenTensorDescriptor_t x_desc, int rank,
                                                  int* sizes) {
  return api_call(
      [&] { write_list(output_shape(desc, x_desc), rank, non_null(sizes, "the list of sizes")); });
}

miopenStatus_t miopenPoolingGetWorkSpaceSize(miopenTensorDescriptor_t y_desc, std::size_t* bytes) {
  return api_call([&] {
    set_descriptor(y_desc, "y");
    *non_null(bytes, "the result") = 0;
  });
}

miopenStatus_t miopenPoolingGetWorkSpaceSizeV2(miopenPoolingDescriptor_t desc,
                                               miopenTensorDescriptor_t y_desc,
                                               std::size_t* bytes) {
  return api_call([&] {
    settings_for(desc, argument(y_desc, "y"));
    *non_null(bytes, "the result") = 0;
  });
}

miopenStatus_t miopenPoolingForward(miopenHandle_t handle, miopenPoolingDescriptor_t desc,
                                    const void* alpha, miopenTensorDescriptor_t x_desc,
                                    const void* x, const void* beta,
                                    miopenTensorDescriptor_t y_desc, void* y,
                                    bool /*will_go_backward*/, void* /*workspace*/,
                                    std::size_t /*workspace_bytes*/) {
  return api_call([&] {
    const Argument input = argument(x_desc, x, "x");
    const Argument output = argument(y_desc, y, "y");
    enqueue(handle, [=, call = pooling_of(desc, input, output), blend = blend_of(alpha, beta)](
                        Queue& queue) { call.forward(queue, input, output, blend); });
  });
}

miopenStatus_t miopenPoolingBackward(miopenHandle_t handle, miopenPoolingDescriptor_t desc,
                                     const void* alpha, miopenTensorDescriptor_t /*y_desc*/,
                                     const void* /*y*/, miopenTensorDescriptor_t dy_desc,
                                     const void* dy, miopenTensorDescriptor_t x_desc, const void* x,
                                     const void* beta, miopenTensorDescriptor_t dx_desc, void* dx,
                                     void* /*workspace*/) {
  return api_call([&] {
    const Argument incoming = argument(dy_desc, dy, "dy");
    const Argument outgoing = argument(dx_desc, dx, "dx");
    const dnn::PoolingCall call = pooling_of(desc, outgoing, incoming);
    const Argument input = call.is_maximum() ? argument(x_desc, x, "x") : argument(dx_desc, "x");
    require_alike(outgoing, {input});
    enqueue(handle, [=, blend = blend_of(alpha, beta)](Queue& queue) {
      call.backward(queue, input, {incoming.desc}, incoming, outgoing, blend);
    });
  });
}

}  // extern "C"
}  // namespace warpsmith::libmiopen
