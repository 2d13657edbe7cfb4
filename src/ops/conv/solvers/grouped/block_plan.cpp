#include "ops/conv/solvers/grouped/block_plan.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "core/math.hpp"
#include "kernel/divisor.hpp"
#include "ops/conv/solvers/grouped/bank_conflicts.hpp"

namespace warpsmith::conv::grouped {
namespace {

// Lays out one tensor's patch and plans its copy.
class PatchPlanner {
 public:
  PatchPlanner(const Geometry& geometry, const Tiles& tiles, const BlockPlan& plan, bool is_source)
      : geometry_(geometry),
        tiles_(tiles),
        plan_(plan),
        is_source_(is_source),
        images_(is_source ? geometry.source : geometry.result),
        access_(is_source ? tiles.source : tiles.result),
        merged_(tiles.shape.flat && !geometry.channels_last),
        inner_(geometry.channels_last || merged_ ? kChannel : kColumn) {}

  Patch plan(BlockPlan::Detail detail) {
    set_extents();
    set_pitches({});
    if (detail == BlockPlan::kRough) {
      patch_.wavefronts =
          std::max<double>(1.3 * access_.least_wavefronts(geometry_),
                           access_.least_wavefronts(geometry_, plan_.shape.tile_columns));
    } else {
      const BankConflicts banks(access_bytes(), plan_.threads,
                                [&](int thread) { return position_of(thread); });
      patch_.wavefronts = banks.wavefronts(patch_.pitch);
      if (plan_.shape.skewed) skew(banks);
    }
    patch_.conflicts = patch_.wavefronts - access_.least_wavefronts(geometry_);
    set_box(detail);
    return patch_;
  }

 private:
  Int access_bytes() const { return access_.bytes(geometry_); }

  // The elements that each position of the inner axis stands for: planes, if they are merged.
  Int inner_scale() const { return merged_ ? images_.pixels() : 1; }

  void set_extents() {
    const BlockShape& shape = plan_.shape;
    const Int channels = shape.slots * tiles_.pack * images_.width;
    const Reach &down = access_.down, &across = access_.across;
    patch_.advance = {shape.images, channels, shape.tile_planes * access_.deep.advance,
                      shape.tile_rows * down.advance, shape.tile_columns * across.advance};
    patch_.first = {};
    patch_.extent = {shape.images, channels, images_.size[kPlane], images_.size[kRow],
                     images_.size[kColumn]};

    Int chunk = std::min<Int>(16, geometry_.alignment) / geometry_.element_bytes;
    chunk = std::gcd(chunk, images_.size[inner_] * inner_scale());
    if (plan_.blocks[inner_] > 1) chunk = std::gcd(chunk, patch_.advance[inner_] * inner_scale());
    for (int axis = 0; axis < kBoxAxes; ++axis) {
      if (axis != inner_ && (axis == kImage || !merged_)) {
        chunk = std::gcd(chunk, images_.stride[axis]);
      }
    }
    patch_.chunk = chunk;
    if (tiles_.shape.flat) return;

    const Int unit = geometry_.channels_last ? 1 : std::max<Int>(chunk, access_.vector);
    patch_.first[kPlane] = access_.deep.first;
    patch_.first[kRow] = down.first;
    patch_.first[kColumn] = floor_div(across.first, unit) * unit;
    patch_.extent[kPlane] = access_.deep.extent(shape.tile_planes);
    patch_.extent[kRow] = down.extent(shape.tile_rows);
    patch_.extent[kColumn] = round_up(
        patch_.advance[kColumn] - across.advance + across.last + 1 - patch_.first[kColumn], unit);
  }

  bool is_spaced(int axis) const { return merged_ ? axis == kImage : axis != inner_; }

  // The smallest gap that keeps every access aligned.
  Int gap_unit() const {
    const Int chunk_bytes = std::min<Int>(16, patch_.chunk * geometry_.element_bytes);
    return std::max({chunk_bytes, access_bytes(), Int{4}});
  }

  // Where one block covers an axis its halos stay zero, so the one after a line of pixels can also
  // be the one before the next.
  Int period(int axis) const {
    const Int extent = patch_.extent[axis], before = -patch_.first[axis];
    if (before <= 0 || plan_.blocks[axis] > 1) return extent;
    return std::min(extent, std::max(images_.size[axis] + before, extent - before));
  }

  void set_pitches(const PerAxis& gaps) {
    Int pitch = geometry_.element_bytes, span = pitch;
    for (const int axis : geometry_.innermost_first) {
      if (is_spaced(axis)) pitch = round_up(pitch, gap_unit()) + gaps[axis];
      patch_.pitch[axis] = pitch;
      span += (patch_.extent[axis] - 1) * pitch;
      pitch *= period(axis);
    }
    patch_.bytes = round_up(span, 16);
  }

  int owner_slices() const { return geometry_.weight_gradient ? tiles_.slices : 1; }

  // The first channel that a lane touches; the kernels' lane_source and lane_result.
  int channel_of(int owner, int lane) const {
    const int slot_owners = tiles_.slot_owners / owner_slices();
    const int slot = owner / slot_owners, part = owner % slot_owners;
    const int source_parts =
        geometry_.weight_gradient
            ? ceil_div(tiles_.pack * geometry_.source.width, tiles_.owner_sources)
            : 1;
    const int first = is_source_ ? part % source_parts * tiles_.owner_sources
                                 : part / source_parts * tiles_.shape.channels;
    return slot * tiles_.pack * images_.width + first + lane * access_.lane_channels;
  }

  // Where a thread's first tile lies; role_of_thread() and for_each_tile() in walk.cuh.
  BankConflicts::Position position_of(int thread) const {
    const int owners = plan_.owners, workers = plan_.shape.workers;
    const int rows = plan_.shape.tile_rows, columns = plan_.shape.tile_columns;
    const int in_warp = tiles_.warp_workers;
    const int quad = thread % 32 / 4, in_quad = thread % 4;
    int index = in_warp == 1 ? thread : thread / 32 * in_warp + (in_warp == 8 ? quad : in_quad);
    if (index >= owners * workers) index = 0;
    const bool owners_adjacent = geometry_.channels_last && in_warp == 1;
    const int owner = owners_adjacent ? index % owners : index / workers;
    int tile = owners_adjacent ? index / owners : index % workers;
    if (tile >= plan_.step_tiles) tile = 0;
    const int lane = in_warp == 1 ? 0 : in_warp == 8 ? in_quad : quad;
    const int line = tile / columns;
    const int planes = plan_.shape.tile_planes, slice_owners = owners / owner_slices();
    const int slice = is_source_ ? owner / slice_owners : 0;
    return {
        line / rows / planes, channel_of(owner % slice_owners, lane),
        line / rows % planes * access_.deep.advance + slice / tiles_.bands * tiles_.planes.dilation,
        line % rows * access_.down.advance +
            slice % tiles_.bands * tiles_.rows.taps * tiles_.rows.dilation,
        tile % columns * access_.across.advance + lane * access_.lane_columns};
  }

  // Widens each axis in turn by the gap that does most good for the room it takes.
  void skew(const BankConflicts& banks) {
    PerAxis gaps{};
    for (const int axis : geometry_.innermost_first) {
      if (!is_spaced(axis) || patch_.extent[axis] == 1) continue;
      PerAxis trial = gaps;
      Int best_bytes = patch_.bytes;
      for (trial[axis] = gap_unit(); trial[axis] < std::min<Int>(128, 17 * gap_unit());
           trial[axis] += gap_unit()) {
        set_pitches(trial);
        const double to_beat = 0.97 * patch_.wavefronts * best_bytes / patch_.bytes;
        if (banks.fewest_wavefronts() >= to_beat) break;
        const double wavefronts = banks.wavefronts(patch_.pitch, to_beat);
        if (wavefronts >= to_beat) continue;
        patch_.wavefronts = wavefronts;
        best_bytes = patch_.bytes;
        gaps = trial;
      }
      set_pitches(gaps);
    }
  }

  void set_box(BlockPlan::Detail detail) {
    Box& box = patch_.box = {};
    PerAxis positions{};
    for (int a = 0; a < kBoxAxes; ++a) {
      BoxAxis& axis = box.axes[a];
      if (merged_ && a > kChannel) {
        axis.size = axis.extent = positions[a] = 1;
        continue;
      }
      const Int scale = a == inner_ ? inner_scale() : 1, unit = a == inner_ ? patch_.chunk : 1;
      axis.size = images_.size[a] * scale / unit;
      axis.first = patch_.first[a] / unit;
      axis.advance = patch_.advance[a] * scale / unit;
      axis.extent = patch_.extent[a] * scale / unit;
      axis.global_bytes = (a == inner_ ? unit : images_.stride[a]) * geometry_.element_bytes;
      axis.shared_bytes = a == inner_ ? unit * geometry_.element_bytes : patch_.pitch[a];
      positions[a] = std::min(axis.extent, axis.size);
    }
    box.chunk_bytes = patch_.chunk * geometry_.element_bytes;
    box.step_bytes = plan_.shape.images * images_.stride[kImage] * geometry_.element_bytes;
    choose_loop(positions);
    if (detail == BlockPlan::kRough) return;
    for (int a = 0; a < kBoxAxes; ++a) box.axes[a].items = make_divisor(positions[a]);
    box.loop_global_bytes = positions[box.loop_axis] * box.axes[box.loop_axis].global_bytes;
    box.loop_shared_bytes = positions[box.loop_axis] * box.axes[box.loop_axis].shared_bytes;
  }

  // Picks the loop axis, and how many of its positions become items, for the fewest instructions.
  void choose_loop(PerAxis& positions) {
    const Int total = std::reduce(positions.begin(), positions.end(), Int{1}, std::multiplies{});
    Box& box = patch_.box;
    Int best_stride = 1, adjacent = 1;
    double best = 1e30;
    for (const int axis : geometry_.innermost_first) {
      if (axis == kPlane && !geometry_.volume) continue;
      if (axis == kChannel && is_source_ &&
          geometry_.prologue) {  // An item has one set of coefficients.
        adjacent *= positions[axis];
        continue;
      }
      const Int lines = total / positions[axis];
      const bool continues = adjacent == 1 || !geometry_.channels_last;
      for (Int rounds = 1, tried = 0; rounds <= 3 && tried < positions[axis]; ++rounds) {
        Int stride = std::clamp<Int>(rounds * plan_.threads / lines, 1, positions[axis]);
        if (stride == std::exchange(tried, stride)) continue;
        const Int batches = ceil_div(positions[axis], 4 * stride);
        stride = std::min(stride, round_up(ceil_div(positions[axis], 4 * batches),
                                           ceil_div(32, adjacent * 4) * 2));
        const Int warps = ceil_div(lines * stride, 32);
        const double instructions = warps * (kItemInstructions + batches * kBatchInstructions);
        // The slowest warp holds up the block, and short runs of lanes waste parts of sectors.
        const double run = adjacent * stride * patch_.chunk * geometry_.element_bytes;
        const double slowest = instructions / warps * round_up(warps, plan_.threads / 32);
        const double cost = (instructions + slowest) * (continues ? 1 + 96 / run : 1.1);
        if (cost < best) {
          best = cost;
          best_stride = stride;
          box.loop_axis = axis;
          box.items = lines * stride;
          patch_.copy_instructions = instructions;
        }
      }
      adjacent *= positions[axis];
    }
    positions[box.loop_axis] = best_stride;
  }

  const Geometry& geometry_;
  const Tiles& tiles_;
  const BlockPlan& plan_;
  bool is_source_;
  const Images& images_;
  const Access& access_;
  bool merged_;  // An image's planes are copied as one run.
  int inner_;
  Patch patch_{};
};

View view_of(const Patch& patch, const Images& images) {
  View view{};
  for (int axis = 0; axis < kBoxAxes; ++axis) {
    view.bytes[axis] = patch.pitch[axis];
    view.size[axis] = images.size[axis];
    view.strides[axis] = images.stride[axis];
    view.origin -= patch.first[axis] * patch.pitch[axis];
  }
  return view;
}

u32 team_bits(Int copies, Int spare_lanes) {
  return std::bit_width<u32>(std::min({Int{32}, copies, std::max<Int>(1, spare_lanes)})) - 1;
}

// Returns the bytes that the epilogue's statistics take at the end.
Int plan_statistics(const Geometry& geometry, const Tiles& tiles, BlockPlan& plan) {
  Params& p = plan.params;
  const Int channels = p.filter.block_groups * geometry.result.width;
  p.copies = plan.shape.workers * (tiles.shape.engine == Engine::kBanded ? 4 : 1);
  p.team_bits = team_bits(p.copies, plan.threads / channels);
  return 12 * channels * p.copies;
}

// Returns the bytes that the weight gradient's final sums take.
Int plan_sums(const Geometry& geometry, const Tiles& tiles, BlockPlan& plan) {
  Params& p = plan.params;
  const Int elements =
      p.filter.block_groups * geometry.source.width * geometry.result.width * geometry.taps();
  p.copies = plan.shape.workers / tiles.warp_workers * tiles.warp_copies;
  p.copy_floats = (elements + p.filter.block_groups * geometry.result.width / 2) | 1;
  p.team_bits = team_bits(p.copies, 4 * plan.threads / elements);
  p.writes_partials = plan.sum_splits() > 1 || geometry.with_dw != kNoDw;
  return 4 * Int{p.copies} * p.copy_floats;
}

}  // namespace

BlockPlan::BlockPlan(const Geometry& geometry, const Tiles& tiles, const BlockShape& shape,
                     Detail detail)
    : shape(shape),
      owners(shape.slots * tiles.slot_owners),
      step_tiles(shape.images * shape.tile_planes * shape.tile_rows * shape.tile_columns),
      threads(round_up(owners * shape.workers * tiles.worker_threads(), 32)),
      blocks{1, ceil_div(tiles.slots, shape.slots), ceil_div(tiles.deep, shape.tile_planes),
             ceil_div(tiles.down, shape.tile_rows), ceil_div(tiles.across, shape.tile_columns)},
      steps(geometry.batch() / shape.images),
      source(PatchPlanner(geometry, tiles, *this, true).plan(detail)),
      result(PatchPlanner(geometry, tiles, *this, false).plan(detail)) {
  set_splits(geometry, tiles, shape.splits);
}

void BlockPlan::set_splits(const Geometry& geometry, const Tiles& tiles, Int splits) {
  shape.splits = splits;
  blocks[kImage] = splits + (geometry.batch() % shape.images != 0);
  const Int source_bytes = geometry.sources_read() * source.bytes;
  const Int stage_bytes = source_bytes + geometry.results_read() * result.bytes;
  const Int stages_bytes = stage_bytes * (steps_of_block() > 1 ? 2 : 1);
  const bool all_copied = tiles.shape.flat && blocks[kImage] == shape.splits &&
                          geometry.groups % (shape.slots * tiles.pack) == 0;
  params.walk = {
      .channel_blocks = make_divisor(blocks[kChannel]),
      .column_blocks = make_divisor(blocks[kColumn]),
      .row_blocks = make_divisor(blocks[kRow]),
      .plane_blocks = make_divisor(blocks[kPlane]),
      .steps = static_cast<u32>(steps),
      .splits = static_cast<u32>(shape.splits),
      .images = static_cast<u32>(shape.images),
      .stage_bytes = static_cast<u32>(stage_bytes),
      .clear_bytes = static_cast<u32>(all_copied ? 0 : stages_bytes),
      .owners = make_divisor(owners),
      .workers = make_divisor(shape.workers),
      .slice_owners = make_divisor(geometry.weight_gradient ? owners / tiles.slices : owners),
      .tile_columns = make_divisor(shape.tile_columns),
      .tile_rows = make_divisor(shape.tile_rows),
      .tile_planes = make_divisor(shape.tile_planes),
      .tiles = static_cast<u32>(step_tiles)};
  params.source = view_of(source, geometry.source);
  params.result = view_of(result, geometry.result);
  params.filter = geometry.filter;
  params.filter.block_groups = shape.slots * tiles.pack;

  shared_bytes = stages_bytes;
  const auto reserve = [&](Int bytes) { return (shared_bytes += bytes) - bytes; };
  params.source_bytes = source_bytes;
  params.result_bytes = result.bytes;
  params.staged_offset = reserve(geometry.results_read() == 0 ? result.bytes : 0);
  params.preactivation_offset = reserve(geometry.epilogue.preactivation ? result.bytes : 0);
  params.owner_weight_bytes = tiles.owner_weight_bytes;
  params.weights_offset = reserve(owners * tiles.owner_weight_bytes);
  params.source_box = source.box;
  params.result_box = result.box;
  for (Box* box : {&params.source_box, &params.result_box}) {
    box->table_offset = reserve(8 * Int{box->items});
  }
  if (geometry.epilogue.has_statistics())
    shared_bytes = std::max(shared_bytes, plan_statistics(geometry, tiles, *this));
  if (geometry.weight_gradient || geometry.with_dw != kNoDw)
    shared_bytes = std::max(shared_bytes, plan_sums(geometry, tiles, *this));
}

}  // namespace warpsmith::conv::grouped
