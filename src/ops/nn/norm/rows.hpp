// The solver of kernels/rows.cu.
#pragma once

#include "ops/nn/norm/launch.hpp"
#include "tune/shortlist.hpp"

namespace warpsmith::nn {

// A config's fields:
//   lanes   the threads that share a group; past a block's, they are a cluster
//   stages  the tiles that a block has in shared memory
//   columns if not 0, blocks of their own find dscale and dbias, each for so many vectors
//   run     the tiles of a block; 0 for one wave of blocks, which take turns
class RowPlanner {
 public:
  static Refusal refusal(const NormProblem& problem, const DeviceInfo& device);
  RowPlanner(const NormProblem& problem, const DeviceInfo& device);

  std::vector<Config> candidates() const;
  Shortlist shortlist() const { return {.most = 12, .within = 2}; }
  double estimate_us(const Config& config) const;
  Recipe build(const Config& config) const;

 private:
  struct Cut {
    std::int64_t lanes, held, stages;
    std::int64_t team, cluster;  // The lanes within a block, and the blocks.
    std::int64_t columns, column_blocks;
    std::int64_t tiles;
    std::int64_t tile_bytes;  // That a block reads.
    std::int64_t resident;    // The most blocks that an SM holds.
  };

  Cut cut(std::int64_t lanes, std::int64_t stages, std::int64_t columns) const;
  Cut cut(const Config& config) const;
  // Of blocks, or of clusters.
  std::int64_t workers(const Config& config) const;
  bool has_bias() const;
  bool has_ring() const { return device_.compute_capability >= 80; }

  const NormProblem& problem_;
  const DeviceInfo& device_;
  Dims groups_, members_;
  bool across_groups_ = false;
  int vector_ = 1;
};

}  // namespace warpsmith::nn
