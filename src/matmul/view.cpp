#include "matmul/view.hpp"

#include <algorithm>
#include <span>

#include "core/tensor.hpp"

namespace warpsmith::mm {
namespace {

std::optional<std::int64_t> joint_stride(std::span<const Extent> dims) {
  std::int64_t stride = 0;
  std::int64_t count = 1;
  for (const Extent& dim : dims) {
    if (dim.size == 1) continue;
    if (count == 1) stride = dim.stride;
    if (dim.stride % count != 0 || dim.stride / count != stride) return std::nullopt;
    count *= dim.size;
  }
  return stride;
}

bool steps_by_multiples(const View& view, const Extent& dim, int bytes) {
  const std::int64_t step = dim.stride * size_of(view.dtype);
  return dim.size == 1 || (step > 0 && step % bytes == 0 && step <= kMaxMapStride);
}

}  // namespace

TensorDesc View::desc() const {
  const auto& [depth, height, width] = strides.spatial;
  return {
      dtype, {shape.begin(), shape.end()}, {strides.outer, strides.channel, depth, height, width}};
}

std::array<Extent, 4> View::row_dims() const {
  return {{{shape[4], strides.spatial[2]},
           {shape[3], strides.spatial[1]},
           {shape[2], strides.spatial[0]},
           {shape[0], strides.outer}}};
}

std::int64_t View::bytes() const { return shape[0] * shape[1] * pixels() * size_of(dtype); }

std::optional<std::int64_t> View::pixel_stride() const {
  const std::array<Extent, 4> dims = row_dims();
  return joint_stride(std::span(dims).first(3));
}

std::optional<std::int64_t> View::row_stride() const { return joint_stride(row_dims()); }

bool View::has_channel_runs(int bytes) const {
  return alignment >= bytes && (shape[1] == 1 || strides.channel == 1) &&
         std::ranges::all_of(
             row_dims(), [&](const Extent& dim) { return steps_by_multiples(*this, dim, bytes); });
}

bool View::has_planes(int bytes) const {
  return alignment >= bytes && (pixels() == 1 || pixel_stride() == 1) &&
         steps_by_multiples(*this, {shape[0], strides.outer}, bytes) &&
         steps_by_multiples(*this, {shape[1], strides.channel}, bytes);
}

bool View::has_short_rows() const { return shape[1] * size_of(dtype) <= 32; }

bool View::has_long_planes() const {
  const std::int64_t bytes = pixels() * size_of(dtype);
  return has_planes() && 4 * round_up(bytes, 128) <= 5 * bytes;
}

}  // namespace warpsmith::mm
