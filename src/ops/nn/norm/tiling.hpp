// The host's side of kernels/tiles.cu: one launch over a matrix.
#pragma once

#include "ops/nn/norm/matrix.hpp"

namespace warpsmith::nn {

// Of L2, that one stream of data can fill: each half of the chip copies the lines that it reads.
inline constexpr double kUsableCacheShare = 0.6;

// How blocks cut a matrix.
struct TileCut {
  std::int64_t channels;       // Of a strip.
  std::int64_t held;           // The rows that a thread loads at once.
  std::int64_t width, height;  // Of a block, in threads.
  std::int64_t strips;         // Of all images.
  std::int64_t batches;        // Of a strip.
};

struct TilePass {
  int stage;
  TileCut cut;
  std::int64_t splits = 1;
  std::int64_t run = 0;    // The consecutive batches of a split; with 0, splits take turns.
  std::int64_t slots = 0;  // The batches that the ring holds; 0 for no ring.
  std::int64_t parts = 1;  // Of the totals that it reads; 0 for none.
};

class Tiling {
 public:
  Tiling(const NormProblem& problem, const DeviceInfo& device, NormMatrix matrix);

  const NormProblem& problem() const { return problem_; }
  const DeviceInfo& device() const { return device_; }
  const NormMatrix& matrix() const { return matrix_; }

  // Multiples of `unit` channels. Empty if a block is too narrow for one.
  std::vector<std::int64_t> strip_sizes(std::int64_t unit = 1) const;
  std::vector<std::int64_t> held_sizes() const;
  TileCut cut(std::int64_t channels, std::int64_t held) const;

  // Of the tensors that a pass reads, for one vector.
  std::int64_t vector_bytes() const;
  // The most batches in the ring, if an SM is to hold so many blocks.
  std::int64_t slots_for(const TileCut& cut, std::int64_t blocks,
                         std::int64_t other_bytes = 0) const;
  std::int64_t slot_bytes(const TileCut& cut) const {
    return cut.held * kLayerThreads * vector_bytes();
  }
  // Whether cp.async can bring all that a pass reads.
  bool has_ring() const;
  // If L2 can hold the result for the next kernel, the inputs should make room for it.
  bool keeps_result_in_cache() const;
  std::int64_t blocks_per_sm(const TilePass& pass) const;
  std::int64_t splits_of_a_wave(int stage, const TileCut& cut) const;
  // Otherwise a group's total is all that a channel's gradients need.
  bool sums_images() const;
  bool writes_mask() const { return matrix_.vectors == kAcrossChannels && matrix_.vector == 8; }

  // With a gate, a batch norm's blocks keep to one image each, and so leave parts for each.
  std::int64_t parts_of(std::int64_t splits) const {
    return problem_.norm().gate ? splits * matrix_.image.size : splits;
  }
  std::int64_t totals_bytes(std::int64_t parts) const;
  // As a first pass of so many splits leaves them.
  TotalsLayout totals_in_parts(const TileCut& cut, std::int64_t parts) const;
  TileParams params(const TilePass& pass) const;
  // Of kernels/`file`, for an SM that holds so many blocks.
  KernelSpec kernel(const TilePass& pass, std::string_view file, std::string entry,
                    std::int64_t blocks, bool sums_images) const;
  // Without `totals`, they are the caller's.
  Launch launch(const TilePass& pass, std::optional<BufferRef> totals = {}) const;
  Launch merge_launch(const TilePass& first, BufferRef parts, BufferRef whole) const;
  // For a forward pass that cannot write its mask as it goes.
  void add_mask_launch(Recipe& recipe) const;
  // The most additions that a term meets, with a first pass of so many splits, or none.
  std::int64_t longest_sum(const TileCut& cut, std::int64_t splits) const;

 private:
  std::int64_t fixed_shared_bytes() const;
  std::int64_t registers(const TilePass& pass) const;

  const NormProblem& problem_;
  const DeviceInfo& device_;
  NormMatrix matrix_;
  TotalsLayout totals_;
};

bool has_first_pass(const NormProblem& problem);
Refusal require_matrix(const NormProblem& problem);
// For a solver that makes both passes in one launch, on strips of whole groups.
Refusal require_two_passes(const NormProblem& problem, const DeviceInfo& device);

// The cost model.
double pass_us(const Tiling& tiling, const TilePass& pass, bool follows_first_pass);
// Of each consecutive piece of memory that a block reads; infinite if it takes whole rows.
double run_bytes(const Tiling& tiling, const TileCut& cut);
double merge_us(const Tiling& tiling, std::int64_t parts);

}  // namespace warpsmith::nn
