// The grid that patches are cut from, and the taps that share each (kernels/patch_source.cuh).
#pragma once

#include "ops/conv/solvers/hopper/image_pass.hpp"

namespace warpsmith::conv::hopper {

// The patches of tiles of one size.
struct PatchPlan {
  using Point = std::array<std::int64_t, 3>;
  struct Tap {
    Point offsets;
    std::int64_t shift;
    std::int64_t filter_tap;
  };
  struct Segment {
    std::int64_t phase;
    Point origin;
    std::vector<Tap> taps;  // By shift.
  };

  std::vector<Segment> segments;  // By phase.
  std::int64_t rows = 0;          // Of one patch.
};

class PatchGrid {
 public:
  explicit PatchGrid(const ImagePass& pass);

  // The rest is for a pass that this accepts.
  Refusal refusal() const;
  bool gathers() const { return gathers_; }

  // Taps share a patch if they lie on one grid and differ only along the innermost `shared_axes`.
  PatchPlan plan(std::int64_t tile_rows, std::int64_t shared_axes) const;
  std::int64_t patch_bytes(const PatchPlan& plan) const;
  // What one patch costs, in a warp's 32 coalesced loads; 0 if TMA loads it.
  double gather_units(const PatchPlan& plan) const;
  // The clocks in which `gather_warps`, or else TMA, bring one patch.
  double load_clocks(const PatchPlan& plan, int gather_warps) const;

  PatchSource params(const PatchPlan& plan) const;
  void add_defines(Launch& launch) const;
  Argument map_argument() const;

 private:
  Im2colRanges ranges() const;
  std::vector<PatchPlan::Segment> segments(std::int64_t shared_axes) const;
  std::int64_t tile_span(std::int64_t tile_rows) const;

  const ImagePass& pass_;
  PatchPlan::Point grid_{};
  bool is_padded_;  // TMA fills out the source to the grid with zeros.
  bool gathers_;
  int gather_pixels_;
};

}  // namespace warpsmith::conv::hopper
