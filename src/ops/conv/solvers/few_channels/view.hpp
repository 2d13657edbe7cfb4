// Any pass of a convolution with few channels on one side, as a convolution from that thin
// tensor to the wide one. Where y is the thin one, which needs unit strides, the filter is flipped.
#pragma once

#include "matmul/mma/engine.hpp"
#include "matmul/prologue.hpp"
#include "ops/conv/solvers/few_channels/params.h"
#include "ops/conv/spec.hpp"
#include "tune/cost.hpp"

namespace warpsmith::conv::few_channels {

inline constexpr std::int64_t kMaxThinChannels = 8;

// One group, and few channels in that tensor.
Refusal require_thin(const Spec& spec, const DeviceInfo& device, OperandIndex thin,
                     std::int64_t most_channels = kMaxThinChannels);
// What view_of() needs.
Refusal require_view(const Spec& spec, const DeviceInfo& device, OperandIndex thin,
                     std::int64_t most_channels = kMaxThinChannels);

struct View {
  OperandIndex thin_tensor, wide_tensor;
  ImageParams thin, wide;
  Axis deep, down, across;  // `in` is the thin tensor's size, and `out` the wide one's.
  // Of the filter.
  std::int64_t origin, wide_stride, thin_stride, deep_stride, down_stride, across_stride;
  int element_bytes;
  int alignment;

  i32 filter_offset(std::int64_t channel, std::int64_t plane, std::int64_t row,
                    std::int64_t column) const {
    return static_cast<i32>(origin + channel * thin_stride + plane * deep_stride +
                            row * down_stride + column * across_stride);
  }
  std::int64_t window_elements() const {
    return thin.channels * deep.taps * down.taps * across.taps;
  }
  bool is_volume() const { return deep.in != 1 || !deep.is_pointwise(); }
  DepthParams depth_params() const;
};

View view_of(const Spec& spec, OperandIndex thin);

inline bool channels_last(const ImageParams& image) {
  return image.channels > 1 && image.channel_stride == 1;
}

// The channels whose elements alternate along a row.
inline std::int64_t interleaved(const ImageParams& image) {
  return channels_last(image) ? image.channels : 1;
}
inline bool has_contiguous_rows(const ImageParams& image) {
  return image.width == 1 || image.column_stride == interleaved(image);
}

// The longest aligned vector, up to 16 bytes, that divides the thin tensor's contiguous rows.
std::int64_t thin_vector_length(const View& view);

// The widest aligned access, up to 16 bytes, along the wide tensor's channels or else its rows.
int wide_vector_bytes(const View& view);

// Empty, but for the filter's stride.
KTable make_k_table(const View& view);

// Of one of this folder's kernels, with the options that they all take, and with no arguments yet.
Launch launch_of(const Spec& spec, const std::string& name, const std::array<std::int64_t, 3>& grid,
                 u32 threads, u32 shared_bytes, std::vector<Define> defines);

// The time of a kernel whose busiest SM takes `clocks`, and which reads or writes each tensor once.
double streaming_us(const View& view, const DeviceInfo& device, double clocks);

// What a prologue adds to that, if each element that it makes is loaded `rereads` times.
double making_us(const DeviceInfo& device, const Prologue& prologue, const mm::View& made,
                 double rereads);

}  // namespace warpsmith::conv::few_channels
