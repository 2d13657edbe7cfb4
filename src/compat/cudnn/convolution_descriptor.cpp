// A convolution's descriptor, and the rules that tie it to its tensors.
#include "compat/cudnn/convolution.hpp"
#include "core/text.hpp"

namespace warpsmith::cudnn {
namespace {

constexpr int kMostSpatialDims = CUDNN_DIM_MAX - 2;

// The groups and the math type stay as they were.
void set_convolution(cudnnConvolutionDescriptor_t desc, int rank, const int* padding,
                     const int* stride, const int* dilation, cudnnConvolutionMode_t mode,
                     cudnnDataType_t sum_type) {
  cudnnConvolutionStruct settings = live(desc, "convDesc");
  if (rank > kMostSpatialDims) {
    throw not_supported("arrayLength is {}; the limit is {}", rank, kMostSpatialDims);
  }
  require_within(rank, 0, kMostSpatialDims, "arrayLength");
  require_within(mode, CUDNN_CONVOLUTION, CUDNN_CROSS_CORRELATION, "mode");
  if (sum_type != CUDNN_DATA_INT32) {
    require_within(sum_type, CUDNN_DATA_FLOAT, CUDNN_DATA_HALF, "computeType, unless it is INT32,");
  }
  settings.padding = list_of(padding, rank, "the padding", 0);
  settings.stride = list_of(stride, rank, "the stride", 1);
  settings.dilation = list_of(dilation, rank, "the dilation", 1);
  settings.mode = mode;
  settings.sum_type = sum_type;
  live(desc, "convDesc") = settings;
}

Sizes output_shape(cudnnConvolutionDescriptor_t desc, cudnnTensorDescriptor_t x,
                   cudnnFilterDescriptor_t w, int room) {
  Sizes shape = cudnn::output_shape(live(desc, "convDesc"), argument(x, "x"), argument(w, "w"));
  require_within(room, 3, static_cast<int>(shape.size()), "nbDims");
  return shape;
}

}  // namespace

Sizes output_shape(const cudnnConvolutionStruct& settings, const Argument& x, const Argument& w) {
  const std::size_t rank = settings.padding.size() + 2;
  if (x.shape.size() != rank || w.shape.size() != rank) {
    throw bad_param("{} is {} and {} is {}; by convDesc each must have {} dimensions", x.name,
                    join(x.shape, "x"), w.name, join(w.shape, "x"), rank);
  }
  if (x.shape[1] != w.shape[1] * settings.groups) {
    throw bad_param("{} has {} channels; {} ({}) in {} group(s) needs {}", x.name, x.shape[1],
                    w.name, join(w.shape, "x"), settings.groups, w.shape[1] * settings.groups);
  }
  Sizes shape{x.shape[0], w.shape[0]};
  for (std::size_t i = 0; i + 2 < rank; ++i) {
    const std::int64_t padded = x.shape[i + 2] + 2 * settings.padding[i];
    const std::int64_t reach = (w.shape[i + 2] - 1) * settings.dilation[i] + 1;
    if (reach > padded) {
      throw bad_param("along dimension {} the filter spans {}; the padded input has only {}", i + 2,
                      reach, padded);
    }
    shape.push_back((padded - reach) / settings.stride[i] + 1);
  }
  return shape;
}

dnn::ConvolutionCall convolution_call(const cudnnConvolutionStruct& given, const Argument& input,
                                      const Argument& filter, const Argument& output) {
  require_shape(output, output_shape(given, input, filter));
  if (filter.shape[0] % given.groups != 0) {
    throw bad_param("{} has {} filters, which do not make {} equal groups", filter.name,
                    filter.shape[0], given.groups);
  }
  dnn::ConvolutionCall call{.flips = given.mode == CUDNN_CONVOLUTION,
                            .x = input.tensor(),
                            .w = filter.tensor(),
                            .y = output.tensor()};
  require_rank(input, 4, 5, CUDNN_STATUS_NOT_SUPPORTED);
  require_type_of(input, filter, CUDNN_STATUS_NOT_SUPPORTED);
  require_type_of(input, output, CUDNN_STATUS_NOT_SUPPORTED);
  if (given.sum_type != CUDNN_DATA_FLOAT &&
      !(given.sum_type == CUDNN_DATA_HALF && input.type == CUDNN_DATA_HALF)) {
    throw not_supported("computeType is {}; it must be FLOAT, or HALF for tensors of that type",
                        static_cast<int>(given.sum_type));
  }
  const bool asks_for_tensor_cores =
      given.math == CUDNN_TENSOR_OP_MATH || given.math == CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION;
  call.settings = {.stride = given.stride,
                   .padding = given.padding,
                   .dilation = given.dilation,
                   .groups = given.groups,
                   .allow_tf32 = asks_for_tensor_cores};
  return call;
}

void require_algorithm(int algorithm, int count) {
  if (algorithm >= 0 && algorithm < count) return;
  throw not_supported("algo is {}; it must be from 0 to {}", algorithm, count - 1);
}

extern "C" {

cudnnStatus_t cudnnCreateConvolutionDescriptor(cudnnConvolutionDescriptor_t* desc) {
  return create(desc);
}
cudnnStatus_t cudnnDestroyConvolutionDescriptor(cudnnConvolutionDescriptor_t desc) {
  return destroy(desc);
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t desc, int pad_h,
                                              int pad_w, int stride_h, int stride_w, int dilation_h,
                                              int dilation_w, cudnnConvolutionMode_t mode,
                                              cudnnDataType_t sum_type) {
  const int padding[] = {pad_h, pad_w};
  const int stride[] = {stride_h, stride_w};
  const int dilation[] = {dilation_h, dilation_w};
  return api_call([&] { set_convolution(desc, 2, padding, stride, dilation, mode, sum_type); });
}

cudnnStatus_t cudnnSetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t desc, int rank,
                                              const int padding[], const int stride[],
                                              const int dilation[], cudnnConvolutionMode_t mode,
                                              cudnnDataType_t sum_type) {
  return api_call([&] { set_convolution(desc, rank, padding, stride, dilation, mode, sum_type); });
}

cudnnStatus_t cudnnGetConvolution2dDescriptor(cudnnConvolutionDescriptor_t desc, int* pad_h,
                                              int* pad_w, int* stride_h, int* stride_w,
                                              int* dilation_h, int* dilation_w,
                                              cudnnConvolutionMode_t* mode,
                                              cudnnDataType_t* sum_type) {
  return api_call([&] {
    const cudnnConvolutionStruct& settings = live(desc, "convDesc");
    write_each(settings.padding, {pad_h, pad_w});
    write_each(settings.stride, {stride_h, stride_w});
    write_each(settings.dilation, {dilation_h, dilation_w});
    set_if_wanted(mode, settings.mode);
    set_if_wanted(sum_type, settings.sum_type);
  });
}

cudnnStatus_t cudnnGetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t desc, int room,
                                              int* rank, int padding[], int stride[],
                                              int dilation[], cudnnConvolutionMode_t* mode,
                                              cudnnDataType_t* sum_type) {
  return api_call([&] {
    const cudnnConvolutionStruct& settings = live(desc, "convDesc");
    set_if_wanted(rank, settings.padding.size());
    write_list(settings.padding, room, padding);
    write_list(settings.stride, room, stride);
    write_list(settings.dilation, room, dilation);
    set_if_wanted(mode, settings.mode);
    set_if_wanted(sum_type, settings.sum_type);
  });
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t desc, int groups) {
  return api_call([&] {
    live(desc, "convDesc").groups = static_cast<int>(list_of(&groups, 1, "groupCount", 1)[0]);
  });
}

cudnnStatus_t cudnnGetConvolutionGroupCount(cudnnConvolutionDescriptor_t desc, int* groups) {
  return api_call([&] { *non_null(groups, "groupCount") = live(desc, "convDesc").groups; });
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t desc, cudnnMathType_t math) {
  return api_call([&] {
    require_within(math, CUDNN_DEFAULT_MATH, CUDNN_FMA_MATH, "mathType");
    live(desc, "convDesc").math = math;
  });
}

cudnnStatus_t cudnnGetConvolutionMathType(cudnnConvolutionDescriptor_t desc,
                                          cudnnMathType_t* math) {
  return api_call([&] { *non_null(math, "mathType") = live(desc, "convDesc").math; });
}

// It concerns only the vector types of int8.
cudnnStatus_t cudnnSetConvolutionReorderType(cudnnConvolutionDescriptor_t desc,
                                             cudnnReorderType_t reorder) {
  return api_call([&] {
    require_within(reorder, CUDNN_DEFAULT_REORDER, CUDNN_NO_REORDER, "reorderType");
    live(desc, "convDesc").reorder = reorder;
  });
}

cudnnStatus_t cudnnGetConvolutionReorderType(cudnnConvolutionDescriptor_t desc,
                                             cudnnReorderType_t* reorder) {
  return api_call([&] { *non_null(reorder, "reorderType") = live(desc, "convDesc").reorder; });
}

cudnnStatus_t cudnnGetConvolution2dForwardOutputDim(cudnnConvolutionDescriptor_t desc,
                                                    cudnnTensorDescriptor_t x,
                                                    cudnnFilterDescriptor_t w, int* n, int* c,
                                                    int* height, int* width) {
  return api_call([&] { write_each(output_shape(desc, x, w, 4), {n, c, height, width}); });
}

cudnnStatus_t cudnnGetConvolutionNdForwardOutputDim(cudnnConvolutionDescriptor_t desc,
                                                    cudnnTensorDescriptor_t x,
                                                    cudnnFilterDescriptor_t w, int room,
                                                    int sizes[]) {
  return api_call([&] {
    write_list(output_shape(desc, x, w, room), room, non_null(sizes, "tensorOuputDimA"));
  });
}

}  // extern "C"
}  // namespace warpsmith::cudnn
