// The solver of kernels/resident.cu.
#pragma once

#include "ops/nn/norm/tiling.hpp"
#include "tune/shortlist.hpp"

namespace warpsmith::nn {

// A config's fields:
//   channels  of a strip
//   splits    the blocks of a team, which share a strip's rows
class ResidentPlanner {
 public:
  static Refusal refusal(const NormProblem& problem, const DeviceInfo& device);
  ResidentPlanner(const NormProblem& problem, const DeviceInfo& device);

  std::vector<Config> candidates() const;
  static Shortlist shortlist() { return {.most = 6, .within = 1.5}; }
  double estimate_us(const Config& config) const;
  Recipe build(const Config& config) const;

 private:
  struct Schedule {
    TilePass pass;
    std::int64_t teams, rounds;  // A team takes one strip in each round.
    std::int64_t batches;        // Of a block, in a round.
    std::int64_t owned;          // As in ResidentParams.
  };

  TileCut cut(std::int64_t channels) const;
  std::int64_t slots(const TileCut& cut) const;
  Schedule schedule(const Config& config) const;
  bool sums_images() const;
  std::int64_t letters(std::int64_t splits) const;

  Tiling tiling_;
};

}  // namespace warpsmith::nn
