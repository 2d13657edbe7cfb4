// An engine is a kernel that computes any Contraction tile by tile, with its tiles and its cost
// model. This base cuts the product into blocks, and k over a cluster and into splits.
#pragma once

#include "matmul/contraction.hpp"
#include "tune/planner.hpp"

namespace warpsmith::mm {

// It is a planner (tune/planner.hpp). A config has a tile's fields, then `cluster` if the engine
// has clusters, and `splits`.
class Engine {
 public:
  struct Tile {
    Config config;
    std::int64_t m, n, k;  // k is one step's, a power of two.
    std::int64_t threads;
    std::int64_t resident;  // On one SM; 0 if it does not fit.
    std::size_t variant;    // For the engine's own table.
  };

  // A tile and a cut of k, and what follows from them.
  struct Grid {
    const Tile& tile;
    std::int64_t cluster, splits;
    std::int64_t blocks;
    std::int64_t steps;  // Of a block of the longest phase.
    double mean_steps;
    int store;
    double sectors_stored;  // For each result, with its zeros.
  };

  virtual ~Engine() = default;

  const Contraction& product() const { return product_; }
  // The rest may be asked only if this is empty.
  Refusal objection() const;
  std::vector<Config> configs(bool may_split = true) const;
  bool accepts(const Config& config) const;
  double estimate_us(const Config& config) const;
  Recipe build(const Config& config) const;

  // As a step in a longer recipe.
  void append(Recipe& recipe, const Config& config) const;
  // The result's own buffer takes a dense fp32 partial result for each split, with its dimensions
  // in the same order. The caller adds them, and applies the epilogue.
  void append_partials(Recipe& recipe, const Config& config) const;

 protected:
  Engine(Contraction product, const DeviceInfo& device, bool has_clusters);

  // Without the sum of the splits.
  virtual double kernel_us(const Grid& grid) const = 0;
  // The kernel, its shared memory, and its arguments between the tensors and the parameters.
  virtual Launch launch_of(const Grid& grid) const = 0;

  // The time in which DRAM moves each operand once, and the result or its partial results.
  double memory_us(const Grid& grid) const;

  const Contraction product_;
  const DeviceInfo& device_;
  // An engine's constructor sets these, and need not go on after a refusal.
  Refusal refusal_;
  std::vector<Tile> tiles_;
  Shortlist shortlist_;
  Arithmetic arithmetic_{.longest_sum = 1};  // For one value of k.
  bool is_wide_ = false;                     // The kernel's offsets and indices have 64 bits.

 private:
  std::int64_t tile_count(const Tile& tile) const;
  bool takes(const Tile& tile, std::int64_t cluster, std::int64_t splits) const;
  Grid grid_of(const Tile& tile, std::int64_t cluster, std::int64_t splits) const;
  Grid grid_of(const Config& config) const;
  Config config_of(const Tile& tile, std::int64_t cluster, std::int64_t splits) const;
  double making_us(const Grid& grid) const;
  double total_us(const Grid& grid) const;
  void append_kernel(Recipe& recipe, const Contraction& product, const Grid& grid) const;

  bool has_clusters_;
  int store_;
  double sectors_stored_;
};

// The planner of a problem whose namespace has `Contraction lower(spec)`, on engine E.
template <class P, class E>
struct Lowered : E {
  Lowered(const P& problem, const DeviceInfo& device) : E(lower(problem.spec()), device) {}
  static Refusal refusal(const P& problem, const DeviceInfo& device) {
    return Lowered(problem, device).objection();
  }
};

}  // namespace warpsmith::mm
