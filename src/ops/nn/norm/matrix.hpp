// A batch, group or instance norm as kernels/tile.h sees it.
#pragma once

#include "ops/nn/norm/launch.hpp"

namespace warpsmith::nn {

struct NormMatrix {
  // Empty if its channels are not one dimension, or its rows are 2^30 or more.
  static std::optional<NormMatrix> of(const NormProblem& problem, bool may_be_ragged);

  // As kernels/pooled.h sees it.
  static NormMatrix of_pooled(const NormProblem& problem);

  bool is_along_plane() const { return vectors >= kAlongPlane; }

  // The columns of vectors that so many channels fill.
  std::int64_t columns_of(std::int64_t count) const {
    return is_along_plane() ? count : count * plane / vector;
  }

  int vectors = kAcrossChannels;
  int vector = 1;
  Dim image{1, {}};
  Dim column{1, {}};
  Dims row_dims;
  std::int64_t channels = 1, plane = 1, rows = 1;
  std::int64_t ragged_plane = 0;
  std::int64_t least_channels = 1;  // That fill whole vectors.
};

}  // namespace warpsmith::nn
