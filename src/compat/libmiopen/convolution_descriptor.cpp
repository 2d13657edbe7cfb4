#include "compat/libmiopen/convolution.hpp"

namespace warpsmith::libmiopen {
namespace {

constexpr int kMostSpatialDims = 3;

miopenConvolutionDescriptor& held(miopenConvolutionDescriptor_t desc) {
  return live(desc, "the convolution's descriptor");
}

// The group and depthwise modes are old names for the plain one.
void initialize(miopenConvolutionDescriptor_t desc, miopenConvolutionMode_t mode, int rank,
                const int* padding, const int* stride, const int* dilation) {
  require_within(mode, miopenConvolution, miopenDepthwise, "the mode");
  require_within(rank, 1, kMostSpatialDims, "the number of spatial dimensions");
  held(desc) = {{.stride = list_of(stride, rank, "the stride", 1),
                 .padding = list_of(padding, rank, "the padding", 0),
                 .dilation = list_of(dilation, rank, "the dilation", 1),
                 .transposed = mode == miopenTranspose}};
}

void set_output_padding(miopenConvolutionDescriptor_t desc, int rank, const int* padding) {
  Convolution& settings = held(desc).settings;
  const int own = static_cast<int>(settings.stride.size());
  require_within(rank, own, own, "the number of spatial dimensions");
  const Sizes list = list_of(padding, rank, "the output padding", 0);
  if (settings.transposed) settings.output_padding = list;  // MIOpen ignores it otherwise.
}

int& attribute_of(miopenConvolutionDescriptor_t desc, miopenConvolutionAttrib_t attribute) {
  require_within(attribute, MIOPEN_CONVOLUTION_ATTRIB_FP16_ALT_IMPL,
                 MIOPEN_CONVOLUTION_ATTRIB_MATH_TYPE, "the attribute");
  return held(desc).attributes[attribute];
}

miopenConvolutionMode_t mode_of(const Convolution& settings) {
  return settings.transposed ? miopenTranspose : miopenConvolution;
}

Sizes output_shape(miopenConvolutionDescriptor_t desc, miopenTensorDescriptor_t x,
                   miopenTensorDescriptor_t w) {
  return libmiopen::output_shape(held(desc).settings, argument(x, "x"), argument(w, "w"));
}

}  // namespace

extern "C" {

miopenStatus_t miopenCreateConvolutionDescriptor(miopenConvolutionDescriptor_t* desc) {
  return api_call([&] { create(desc); });
}

miopenStatus_t miopenDestroyConvolutionDescriptor(miopenConvolutionDescriptor_t desc) {
  return api_call([&] { destroy(desc); });
}

miopenStatus_t miopenInitConvolutionDescriptor(miopenConvolutionDescriptor_t desc,
                                               miopenConvolutionMode_t mode, int pad_h, int pad_w,
                                               int stride_h, int stride_w, int dilation_h,
                                               int dilation_w) {
  return api_call([&] {
    initialize(desc, mode, 2, std::array{pad_h, pad_w}.data(),
               std::array{stride_h, stride_w}.data(), std::array{dilation_h, dilation_w}.data());
  });
}

miopenStatus_t miopenInitConvolutionNdDescriptor(miopenConvolutionDescriptor_t desc, int rank,
                                                 const int* padding, const int* stride,
                                                 const int* dilation,
                                                 miopenConvolutionMode_t mode) {
  return api_call([&] { initialize(desc, mode, rank, padding, stride, dilation); });
}

miopenStatus_t miopenSetConvolutionGroupCount(miopenConvolutionDescriptor_t desc, int groups) {
  return api_call([&] {
    require_within(groups, 1, INT32_MAX, "the number of groups");
    held(desc).settings.groups = groups;
  });
}

miopenStatus_t miopenSetTransposeConvOutputPadding(miopenConvolutionDescriptor_t desc, int h,
                                                   int w) {
  return api_call([&] { set_output_padding(desc, 2, std::array{h, w}.data()); });
}

miopenStatus_t miopenSetTransposeConvNdOutputPadding(miopenConvolutionDescriptor_t desc, int rank,
                                                     const int* padding) {
  return api_call([&] { set_output_padding(desc, rank, padding); });
}

miopenStatus_t miopenSetConvolutionAttribute(miopenConvolutionDescriptor_t desc,
                                             miopenConvolutionAttrib_t attribute, int value) {
  return api_call([&] {
    int& place = attribute_of(desc, attribute);
    require_within(value, attribute == MIOPEN_CONVOLUTION_ATTRIB_FP16_ALT_IMPL ? -1 : 0, 1,
                   "the value");
    place = value;
  });
}

miopenStatus_t miopenSetConvolutionFindMode(miopenConvolutionDescriptor_t desc,
                                            miopenConvolutionFindMode_t mode) {
  return api_call([&] {
    require_within(mode, miopenConvolutionFindModeNormal, miopenConvolutionFindModeTrustVerifyFull,
                   "the mode");
    held(desc).find_mode = mode;
  });
}

miopenStatus_t miopenGetConvolutionDescriptor(miopenConvolutionDescriptor_t desc,
                                              miopenConvolutionMode_t* mode, int* pad_h, int* pad_w,
                                              int* stride_h, int* stride_w, int* dilation_h,
                                              int* dilation_w) {
  return api_call([&] {
    const Convolution& settings = held(desc).settings;
    write_each(settings.padding, {pad_h, pad_w}, "the convolution");
    write_each(settings.stride, {stride_h, stride_w}, "the convolution");
    write_each(settings.dilation, {dilation_h, dilation_w}, "the convolution");
    set_if_wanted(mode, mode_of(settings));
  });
}

miopenStatus_t miopenGetConvolutionNdDescriptor(miopenConvolutionDescriptor_t desc, int room,
                                                int* rank, int* padding, int* stride, int* dilation,
                                                miopenConvolutionMode_t* mode) {
  return api_call([&] {
    const Convolution& settings = held(desc).settings;
    set_if_wanted(rank, settings.stride.size());
    write_list(settings.padding, room, padding);
    write_list(settings.stride, room, stride);
    write_list(settings.dilation, room, dilation);
    set_if_wanted(mode, mode_of(settings));
  });
}

miopenStatus_t miopenGetConvolutionSpatialDim(miopenConvolutionDescriptor_t desc, int* rank) {
  return api_call(
      [&] { *non_null(rank, "the result") = static_cast<int>(held(desc).settings.stride.size()); });
}

miopenStatus_t miopenGetConvolutionGroupCount(miopenConvolutionDescriptor_t desc, int* groups) {
  return api_call(
      [&] { *non_null(groups, "the result") = static_cast<int>(held(desc).settings.groups); });
}

miopenStatus_t miopenGetConvolutionAttribute(miopenConvolutionDescriptor_t desc,
                                             miopenConvolutionAttrib_t attribute, int* value) {
  return api_call([&] { *non_null(value, "the result") = attribute_of(desc, attribute); });
}

miopenStatus_t miopenGetConvolutionFindMode(miopenConvolutionDescriptor_t desc,
                                            miopenConvolutionFindMode_t* mode) {
  return api_call([&] {
    *non_null(mode, "the result") = held(desc).find_mode.value_or(miopenConvolutionFindModeDefault);
  });
}

miopenStatus_t miopenGetConvolutionForwardOutputDim(miopenConvolutionDescriptor_t desc,
                                                    miopenTensorDescriptor_t x_desc,
                                                    miopenTensorDescriptor_t w_desc, int* n, int* c,
                                                    int* h, int* w) {
  return api_call([&] { write_each(output_shape(desc, x_desc, w_desc), {n, c, h, w}, "y"); });
}

miopenStatus_t miopenGetConvolutionNdForwardOutputDim(miopenConvolutionDescriptor_t desc,
                                                      miopenTensorDescriptor_t x_desc,
                                                      miopenTensorDescriptor_t w_desc, int* rank,
                                                      int* sizes) {
  return api_call([&] {
    const Sizes shape = output_shape(desc, x_desc, w_desc);
    write_list(shape, kMostSpatialDims + 2, non_null(sizes, "the list of sizes"));
    set_if_wanted(rank, shape.size());
  });
}

}  // extern "C"
}  // namespace warpsmith::libmiopen
