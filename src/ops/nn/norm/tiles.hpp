// The solvers of kernels/tiles.cu. The fields of their configs:
//   channels, held   as in TileCut
//   splits    of the rows, in the first pass; 0 if there is none
//   slots     the batches that stay in shared memory between the passes; 0 for no ring
//   merges    1: a launch between the passes merges the splits' totals
//   batches   of a block in the second pass; 0 for one wave of blocks, which take turns
#pragma once

#include "ops/nn/norm/tiling.hpp"
#include "tune/shortlist.hpp"

namespace warpsmith::nn {

// Both passes in one launch, in which a block or a cluster has whole groups.
class ClusterPlanner {
 public:
  static Refusal refusal(const NormProblem& problem, const DeviceInfo& device);
  ClusterPlanner(const NormProblem& problem, const DeviceInfo& device);

  std::vector<Config> candidates() const;
  static Shortlist shortlist() { return {.most = 12, .within = 2}; }
  double estimate_us(const Config& config) const;
  Recipe build(const Config& config) const;

 private:
  TilePass pass_of(const Config& config) const;

  Tiling tiling_;
};

// A launch for each pass.
class StreamedPlanner {
 public:
  static Refusal refusal(const NormProblem& problem, const DeviceInfo& device);
  StreamedPlanner(const NormProblem& problem, const DeviceInfo& device);

  std::vector<Config> candidates() const;
  static Shortlist shortlist() { return {.most = 12, .within = 2}; }
  double estimate_us(const Config& config) const;
  Recipe build(const Config& config) const;

 private:
  TilePass first_pass(const Config& config) const;
  TilePass second_pass(const Config& config) const;

  Tiling tiling_;
};

// A norm with max pooling. The backward pass's sums need only the selected elements, so its first
// pass is that of a smaller norm.
class PooledPlanner {
 public:
  static Refusal refusal(const NormProblem& problem, const DeviceInfo& device);
  PooledPlanner(const NormProblem& problem, const DeviceInfo& device);

  std::vector<Config> candidates() const;
  double estimate_us(const Config& config) const;
  Recipe build(const Config& config) const;

 private:
  static TilePass first_pass(const Tiling& tiling, std::int64_t splits);
  TilePass second_pass(const Config& config) const;

  Tiling tiling_;
  std::unique_ptr<NormProblem> selected_;
  std::optional<Tiling> selected_tiling_;
};

}  // namespace warpsmith::nn
