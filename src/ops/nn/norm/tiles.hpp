// The solvers of kernels/tiles.cu.
#pragma once

#include "ops/nn/norm/matrix.hpp"
#include "tune/shortlist.hpp"

namespace warpsmith::nn {

enum class Passes {
  kTogether,  // In one launch, in which a block or a cluster has whole groups.
  kApart      // A launch for each.
};

// A config's fields:
//   channels  of a strip
//   held      the rows that a thread loads at once
//   splits    of the rows, in the first pass; 0 if there is none
//   merges    1: a launch between the passes merges the splits' totals
//   batches   of a block in the second pass; 0 for one wave of blocks, which take turns
//   slots     the batches that stay in shared memory between the passes; 0 for no ring
class TilePlanner {
 public:
  static Refusal refusal(const NormProblem& problem, const DeviceInfo& device, Passes passes);
  TilePlanner(const NormProblem& problem, const DeviceInfo& device, Passes passes);

  std::vector<Config> candidates() const;
  Shortlist shortlist() const;
  double estimate_us(const Config& config) const;
  Recipe build(const Config& config) const;

 private:
  // How a config cuts the matrix.
  struct Cut {
    std::int64_t channels, held;
    std::int64_t width, height;  // Of a block, in threads.
    std::int64_t strips;         // Of all images.
    std::int64_t batches;        // Of a strip.
  };

  Cut cut(std::int64_t channels, std::int64_t held) const;
  Cut cut(const Config& config) const { return cut(config["channels"], config["held"]); }
  std::vector<std::int64_t> strip_sizes() const;
  std::vector<std::int64_t> held_sizes() const;
  void add_configs_apart(const Cut& cut, std::vector<Config>& configs) const;
  void add_configs_together(const Cut& cut, std::vector<Config>& configs) const;

  std::int64_t blocks_per_sm(int stage, std::int64_t held, std::int64_t slots = 0) const;
  std::int64_t slot_bytes(std::int64_t held) const;
  std::int64_t fixed_shared_bytes() const;
  std::int64_t splits_of_a_wave(const Cut& cut, int stage) const;
  std::int64_t apply_splits(const Config& config) const;
  bool sums_images() const;
  bool writes_mask() const;
  TotalsLayout totals_in_parts(const Cut& cut, std::int64_t parts) const;
  // With no `run`, splits take turns.
  Launch launch(int stage, const Config& config, std::int64_t splits, std::int64_t run,
                const TotalsLayout& layout, std::optional<BufferRef> totals) const;

  const NormProblem& problem_;
  const DeviceInfo& device_;
  Passes passes_;
  NormMatrix matrix_;
  TotalsLayout totals_;
  bool summarizes_;
};

}  // namespace warpsmith::nn
