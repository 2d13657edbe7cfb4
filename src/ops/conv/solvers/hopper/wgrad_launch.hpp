// How the weight gradient's sum is split, and how its tiles are written (kernels/wgrad_tile.cuh).
#pragma once

#include "ops/conv/solvers/hopper/view.hpp"

namespace warpsmith::conv::hopper {

// What every such solver requires.
Refusal refuse_wgrad(const Spec& spec, const DeviceInfo& device);
// What those require that load x and dy with their channels last.
Refusal refuse_mn_major(const Spec& spec);

TensorMapRef dy_map(const View& dy, bool channels_last, const Tiling& tiling);

// `tiles` tiles of one tiling, each a sum of `steps` steps of `step_pixels`.
struct WgradWork {
  const Spec& spec;
  const DeviceInfo& device;
  Tiling tiling;
  std::int64_t tiles;
  std::int64_t steps;
  std::int64_t step_pixels;
  std::int64_t fold = 1;  // Above 1, the groups are that many parts of one sum.
  // Where tiles run across the filters and then down rows of (tap, channel), in one group: those
  // across, and a tap's rows. The last rows' sums can then be split more finely than the others.
  std::int64_t column_tiles = 0;
  std::int64_t tap_rows = 0;

  // Adds `base` with each "cluster", number of clusters ("splits") and use of "partials" worth
  // trying, and with any "tail_splits".
  void add_configs(std::vector<Config>& configs, const Config& base) const;
  double estimate_us(const Config& config, double step_clocks) const;

  // dw's strides, or the partial sums'.
  Strides result_strides(const Config& config) const;
  WgradResult result_params(const Config& config) const;
  // Completes a launch that has its maps and x, and appends it with any split sum.
  void append(Recipe& recipe, Launch launch, const Config& config, const Value& params) const;

 private:
  Spec unfolded() const;
  // The rows of tiles that fit whole waves.
  std::int64_t head_tiles(std::int64_t splits) const;
  std::int64_t head_tiles(const Config& config) const;
  void add_tailed_configs(std::vector<Config>& configs, const Config& base) const;
};

}  // namespace warpsmith::conv::hopper
