#include "matmul/channel_walk.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "core/tensor.hpp"

namespace warpsmith::mm {

ChannelWalk::ChannelWalk(const View& view, bool per_image)
    : along_channels(view.shape[1] > 1 && view.strides.channel == 1) {
  std::array<Extent, 4> all = view.row_dims();
  if (per_image) all[3].size = 1;
  std::ranges::sort(all, {}, &Extent::stride);
  for (const Extent& dim : all) {
    if (dim.size == 1) continue;
    if (!summed.empty() && dim.stride == summed.back().stride * summed.back().size &&
        summed.back().size * dim.size <= std::numeric_limits<std::int32_t>::max()) {
      summed.back().size *= dim.size;
    } else {
      summed.push_back(dim);
    }
  }
  if (summed.empty()) summed.push_back({1, 0});

  Extent channels{view.shape[1], view.strides.channel};
  Extent& inner = along_channels ? channels : summed[0];
  if (inner.stride == 1) vector = std::max(view.alignment / size_of(view.dtype), 1);
  vector = std::gcd(vector, std::gcd(inner.size, per_image ? view.strides.outer : 0));
  if (!along_channels) vector = std::gcd(vector, channels.stride);
  for (const Extent& dim : summed) {
    if (&dim != &inner) vector = std::gcd(vector, dim.stride);
  }
  inner = {inner.size / vector, inner.stride * vector};
  for (const Extent& dim : summed) vectors *= dim.size;
  columns = channels.size;
}

}  // namespace warpsmith::mm
