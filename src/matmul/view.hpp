// A tensor as the engines see it. A matrix has a depth and a height of 1.
#pragma once

#include <array>
#include <optional>

#include "tune/recipe.hpp"
#include "warpsmith/tensor.hpp"

namespace warpsmith::mm {

// Dimensions in the order outer, channel, depth, height, width.
using Dims = std::array<std::int64_t, 5>;

// In elements. A dimension of size 1 has no stride to speak of: do not rely on the one it shows.
struct Strides {
  std::int64_t outer = 0;                 // Between images, or filters.
  std::int64_t channel = 0;               // Of a filter: between the channels of one group.
  std::array<std::int64_t, 3> spatial{};  // Depth, height and width.
  bool operator==(const Strides&) const = default;
};

struct Extent {
  std::int64_t size;
  std::int64_t stride;
};

// The largest stride, in bytes, that has_channel_runs() and has_planes() accept: TMA's.
inline constexpr std::int64_t kMaxMapStride = (std::int64_t{1} << 40) - 16;

// [outer, channel, depth, height, width]; the pixels of a filter are its taps.
struct View {
  BufferRef buffer;
  DataType dtype;
  int alignment;
  Dims shape;
  Strides strides;

  std::int64_t pixels() const { return shape[2] * shape[3] * shape[4]; }
  std::int64_t bytes() const;
  TensorDesc desc() const;
  // All dimensions but the channels, innermost first.
  std::array<Extent, 4> row_dims() const;
  // The stride of the pixels of one image, or of all images, if they are evenly spaced.
  std::optional<std::int64_t> pixel_stride() const;
  std::optional<std::int64_t> row_stride() const;

  // Whether each run of channels, or each plane of pixels, is contiguous and starts on a multiple
  // of `bytes`. For TMA that is 16.
  bool has_channel_runs(int bytes = 16) const;
  bool has_planes(int bytes = 16) const;
  // Whether TMA can take it as one matrix of pixels by channels.
  bool has_rows() const { return has_channel_runs() && row_stride().has_value(); }
  // Whether its channels leave most of the narrowest box empty.
  bool has_short_rows() const;
  // Boxes do not cross from one plane to the next, so short planes would be mostly padding.
  bool has_long_planes() const;
};

}  // namespace warpsmith::mm
