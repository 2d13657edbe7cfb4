// Forward and backward data are one computation: each pixel of the result sums, over some taps and
// the source's channels, source pixels times filters (kernels/image_tile.cuh).
#pragma once

#include <limits>

#include "ops/conv/solvers/hopper/view.hpp"

namespace warpsmith::conv::hopper {

// Along one axis, the result at `position` of this phase takes, for i below `count`, the tap
// first_tap + i * tap_step, and the source at position * traversal + first_offset + i *
// offset_step.
struct Phase {
  std::int64_t count = 0;
  std::int64_t first_tap = 0;
  std::int64_t first_offset = 0;
};

struct ImageAxis {
  std::int64_t positions;
  std::int64_t traversal;
  std::int64_t tap_step;
  std::int64_t offset_step;
  std::vector<Phase> phases;  // One for each remainder of a backward pass's stride.
};

struct ImagePass {
  // For a Spec that refuse_image_pass() accepts.
  explicit ImagePass(const Spec& original);

  Spec spec;
  View source, filter, result;
  std::int64_t depth;    // The source's channels in one group,
  std::int64_t columns;  // and the result's.
  std::array<ImageAxis, 3> axes;
  bool filter_is_mn_major;
  // Backward through a 1x1 filter at stride 2, three phases in four are all zero. Where the layout
  // allows, the fourth writes them, this many positions or channels at once, and is all of
  // `result`.
  int spread_vector = 0;
  int prologue_tensors = 0;       // That the source is made of, if a prologue makes it.
  bool holds_x = false;           // In each stage, for the weight gradient.
  bool moves_last_chunk = false;  // Back, to end with the channels.
  int piece_channels = 0;         // In a stage, once it has been cut into pieces.

  std::int64_t phase_count() const;
  std::int64_t positions() const;  // In one phase of one image.
  // Whether even the smallest stage would read into the next group's channels.
  bool has_ragged_groups() const;
  // 128, unless 64 wastes less.
  int depth_bytes() const;
  std::int64_t chunks() const;
  int stages_of_step() const { return piece_channels > 0 ? kColumnPieces : 1; }

  // Points `filter` at a copy, if TMA and wgmma cannot take it as it is.
  void prepare_filter(Repacker& repacker);
  // Points `source` at a copy with its channels last, in which no group is ragged.
  void repack_source(Repacker& repacker);
  // Makes strict fp32 a bf16 pass over copies of both factors, with four times the depth.
  void cut_into_pieces(Repacker& repacker);
  // The same for the source alone.
  void cut_source(Repacker& repacker);
};

Refusal refuse_image_pass(const Spec& spec, const DeviceInfo& device, bool repacks_source = false);

// The positions of one phase, with images `pitch` rows apart.
PixelRows pixel_rows(const ImagePass& pass, std::int64_t pitch);

// The rows of the result that one launch computes. Fewer than all need one phase, and no
// statistics.
struct RowRange {
  std::int64_t first = 0;
  std::int64_t end = std::numeric_limits<std::int64_t>::max();
};

// A pass on one config's tiles.
class ImageLaunch : public TileLaunch {
 public:
  enum class Source { kRows, kPlanes, kCopiedPlanes, kPatches, kGatheredPatches };

  ImageLaunch(const ImagePass& pass, const DeviceInfo& device, const Config& config,
              Sharing sharing, Source source, RowRange rows = {});

  std::int64_t row_count() const;  // Of one phase, in this launch or not.
  ImageTiles params() const;
  // The time in which DRAM moves the pass's tensors.
  double memory_us() const;
  Traffic traffic() const;
  // Completes a launch that has its source's arguments, and appends it.
  void append(Recipe& recipe, Launch launch, const Value& params) const;

 private:
  const ImagePass& pass_;
  const DeviceInfo& device_;
  Source source_;
  RowRange rows_;
};

}  // namespace warpsmith::conv::hopper
