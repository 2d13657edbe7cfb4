// Copies of tensors in the workspace, for those whose own layout TMA or wgmma cannot take.
#pragma once

#include <vector>

#include "device/device_info.hpp"
#include "matmul/view.hpp"
#include "matmul/wgmma/params.h"
#include "tune/problem.hpp"

namespace warpsmith::mm::wgmma {

// Cuts fp32 into the bf16 pieces of pieces.cuh. A row is padded with zeros to a multiple of
// `channels`, and has that many of each piece in turn.
struct Cut {
  std::int64_t channels = 0;
  int pieces = 1;  // kRowPieces or kColumnPieces.
};

// Collects up to two copies for one launch. Each call returns the view of its copy.
class Repacker {
 public:
  // Each of several `groups` of channels is padded with zeros, to a multiple of 64 bytes at least.
  View channels_last(const View& view, Cut cut = {}, std::int64_t groups = 1);
  // One image, in which each channel's plane holds the pixels of the whole batch.
  View one_plane(const View& view);
  // From [groups * k, c, taps] to [groups * c, k, taps], with k innermost.
  View transposed_filter(const View& filter, std::int64_t groups, Cut cut = {});

  // The start of a recipe: the copies' workspace, and their launch if there are any.
  Recipe recipe() const;
  double estimate_us(const DeviceInfo& device) const;

 private:
  struct Copy {
    View from;
    BufferRef to;
    RepackParams params;
  };

  struct Form {
    bool channels_last = true;
    Cut cut;
    std::int64_t channel_groups = 1;
    std::int64_t repeats = 1;  // Of the view, which follow each other in the copy.
    std::int64_t repeat_stride = 0;
  };

  View add(const View& view, const Form& form);

  Recipe recipe_;
  std::vector<Copy> copies_;
};

}  // namespace warpsmith::mm::wgmma
