// Any ranks of long rows, in one read of x: a sample gives the edges of buckets that cover those
// ranks, one pass fills the buckets, and a block sorts each.
#pragma once

#include "ops/topk/solvers/warp/sort/block_sort.hpp"
#include "ops/topk/solvers/warp/sort/buckets.hpp"

namespace warpsmith::topk {

class SampleSort {
 public:
  SampleSort(const TopkProblem& problem, const DeviceInfo& device, SortBlock block,
             double margin = kSampleMargin);

  // Whether the row has enough samples, and the buckets' edges fit in shared memory.
  bool is_possible() const;
  double estimate_us() const;
  Recipe recipe() const;

 private:
  // Whether the partition expects to drop most elements.
  bool filters() const;
  Spec sample_spec() const;
  std::int64_t partition_shared_bytes() const;
  std::int64_t chunk_length() const;

  const TopkProblem& problem_;
  const DeviceInfo& device_;
  SortBlock block_;
  sorting::Buckets buckets_{};
  double kept_ = 1;  // The share of the row that lies between the outer edges.
  std::int64_t partition_threads_ = 0;
};

}  // namespace warpsmith::topk
