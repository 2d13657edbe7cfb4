#pragma once

#include <vector>

#include "matmul/view.hpp"

namespace warpsmith::mm {

// How threads read a tensor in order to reduce each of its channels: in aligned vectors, which run
// along the channels if those are innermost.
struct ChannelWalk {
  // With `per_image`, the images are not among the summed dimensions.
  ChannelWalk(const View& view, bool per_image);

  bool along_channels;
  std::int64_t vector = 1;
  std::vector<Extent>
      summed;                // One to four, by rising stride, counted in vectors, each below 2^31.
  std::int64_t vectors = 1;  // Their product.
  std::int64_t columns;      // The channels, or their vectors.
};

}  // namespace warpsmith::mm
