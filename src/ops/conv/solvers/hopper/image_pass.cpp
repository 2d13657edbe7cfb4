#include "ops/conv/solvers/hopper/image_pass.hpp"

#include <fmt/core.h>

#include <numeric>

#include "core/tensor.hpp"
#include "kernel/divisor.hpp"

namespace warpsmith::conv::hopper {
namespace {

const Fitted kRaggedRowBytes{75.4};
const Fitted kStridedRowPrice{1.09};
const Fitted kLaterFillPrice{0.576};  // For the last of several chunks.
// Narrower groups would be mostly padding.
constexpr std::int64_t kLeastPaddedDepth = 12;

ImageAxis forward_axis(const Axis& axis) {
  return {axis.out, axis.stride, 1, axis.dilation, {{axis.taps, 0, -axis.pad}}};
}

// Position j of phase a is dx[j * stride + a], which tap s reaches from dy[j + e] when
// e * stride = a + pad - s * dilation.
ImageAxis backward_axis(const Axis& axis) {
  const std::int64_t common = std::gcd(axis.stride, axis.dilation);
  ImageAxis image{ceil_div(axis.in, axis.stride), 1, axis.stride / common, -axis.dilation / common};
  image.phases.resize(axis.stride);
  for (std::int64_t tap = 0; tap < std::min(axis.taps, image.tap_step); ++tap) {
    const std::int64_t reach = tap * axis.dilation - axis.pad;
    const std::int64_t offset = -floor_div(reach, axis.stride);
    image.phases[reach + offset * axis.stride] = {ceil_div(axis.taps - tap, image.tap_step), tap,
                                                  offset};
  }
  return image;
}

int spread_vector_for(const Spec& spec, const View& dx) {
  const auto halves = [](const Axis& axis) {
    return axis.taps == 1 && axis.pad == 0 && axis.stride == 2 && axis.in == 2 * axis.out;
  };
  if (spec.axes[kDepth].stride > 1 || !halves(spec.axes[kHeight]) || !halves(spec.axes[kWidth]))
    return 0;
  const int size = size_of(spec.dtype);
  // An epilogue that reads tensors, or finds statistics, must be given all four phases.
  const bool is_plain = spec.epilogue.tensors_read() == 0 && !spec.epilogue.has_statistics();
  if (dx.has_channel_runs()) return is_plain && spec.c * size % 16 == 0 ? 16 / size : 0;
  int vector = 8 / size;
  while (vector > 0 && (spec.axes[kWidth].out % vector != 0 || !dx.has_planes(2 * vector * size)))
    vector /= 2;
  return vector;
}

using Source = ImageLaunch::Source;

// Where the last box starts, if it is moved back by multiples of `unit` to end with `extent`.
std::int64_t last_box(std::int64_t extent, std::int64_t box, std::int64_t unit) {
  return std::max<std::int64_t>(round_up(extent, unit) - box, 0);
}

std::int64_t moved_back(std::int64_t extent, std::int64_t box, std::int64_t unit) {
  return last_box(extent, box, box) - last_box(extent, box, unit);
}

// TMA moves planes in boxes of 128 bytes, to a multiple of which each image is then padded.
std::int64_t pitch_of(const ImagePass& pass, Source source) {
  return round_up(pass.positions(), source == Source::kPlanes ? 128 / size_of(pass.spec.dtype) : 1);
}

// Narrows the tiles to a multiple of 8 columns, if they then still cover the result's exactly.
void trim(Tiling& tiling, const ImagePass& pass) {
  const std::int64_t across = ceil_div(pass.columns, tiling.columns);
  const std::int64_t width =
      round_up(ceil_div(pass.columns, across), tiling.depth_bytes == 128 ? 8 : 16);
  // TMA's stores to planes could not be clipped.
  const bool is_exact =
      across == 1 || (across * width == pass.columns && pass.result.has_channel_runs());
  const bool has_two_products =
      tiling.columns == 256 && tiling.consumers + std::max(tiling.gatherers, 1) > 3;
  // Neighbours that write parts of the same lines are slow, which only a long sum repays.
  const std::int64_t size = size_of(pass.spec.dtype);
  const bool pays =
      across == 1 || width * size % 128 == 0 || pass.depth * pass.spec.taps() * size >= 1024;
  if (!is_exact || !pays || has_two_products || pass.holds_x) return;
  tiling.trimmed_columns = tiling.columns - width;
  tiling.unloaded_columns = pass.filter_is_mn_major ? 0 : tiling.trimmed_columns;
}

Tiling tiling_of(const ImagePass& pass, const Config& config, Source source) {
  Tiling tiling = Tiling::from(config);
  tiling.in_pieces = pass.piece_channels > 0;
  if (pass.moves_last_chunk) {
    tiling.repeated_slices =
        moved_back(pass.depth * size_of(pass.spec.dtype), pass.depth_bytes(), 32) / 32;
  }
  tiling.gatherers = source == Source::kGatheredPatches ? 2
                     : source == Source::kCopiedPlanes  ? 1
                                                        : 0;
  trim(tiling, pass);
  tiling.moved_box = pass.filter_is_mn_major ? tiling.column_atom_bytes() / 2 : tiling.columns;
  if (tiling.trimmed_columns == 0)
    tiling.moved_columns = moved_back(pass.columns, tiling.moved_box, 8);
  if (pass.prologue_tensors > 0) {
    tiling.prologue_bytes = (pass.prologue_tensors - 1) * tiling.rows() * 128 + 1024 +
                            (pass.holds_x ? tiling.rows() * tiling.column_atom_bytes() : 0);
  }
  return tiling;
}

std::int64_t rounds_of(const ImagePass& pass, const DeviceInfo& device, Source source) {
  const Spec& spec = pass.spec;
  // Rows that end within lines are bound by their stores, and each block of both gradients has a
  // dw.
  const bool splits_lines =
      pass.result.strides.channel == 1 && pass.columns * size_of(pass.result.dtype) % 128 != 0;
  if (source > Source::kPlanes || pass.phase_count() > 1 || splits_lines || pass.holds_x) return 1;
  const double bytes = pass.source.bytes() * (1 + pass.prologue_tensors) +
                       pass.result.bytes() * (1 + spec.epilogue.tensors_read());
  // In those of 16 bits: TF32's take twice as long.
  const double flops = 1.0 * pass.result.bytes() * pass.depth * spec.taps();
  return rounds_for(device, bytes, flops);
}

TileCounts counts_of(const ImagePass& pass, const DeviceInfo& device, const Config& config,
                     Sharing sharing, Source source, RowRange range) {
  const std::int64_t pitch = pitch_of(pass, source), rows = config["tile_m"] * sharing.multicast;
  const bool can_keep_filters =
      source <= Source::kPlanes && pass.phase_count() == 1 && pass.piece_channels == 0;
  return {ceil_div(pass.columns, config["tile_n"] * sharing.row_multicast) * pass.spec.groups,
          ceil_div(std::min(pitch * pass.spec.batch, range.end) - range.first, rows) *
              pass.phase_count(),
          pitch % rows == 0 ? pitch / rows * pass.phase_count() : 0,
          pass.phase_count() > 1 ? cost::kPhaseImbalance : 0.0,
          can_keep_filters ? pass.spec.taps() * pass.chunks() : 0,
          rounds_of(pass, device, source)};
}

// L2 holds the end of what the kernel before has written. A residual block's largest tensor is
// written and then read by two neighbouring layers, so the one that adds the residual goes upwards.
bool walks_upwards(const ImagePass& pass) {
  const Epilogue& epilogue = pass.spec.epilogue;
  return pass.spec.pass == Pass::kForward && !epilogue.per_image &&
         (epilogue.residual || pass.prologue_tensors > 1);
}

// The taps of the last phase, less those of the first.
std::int64_t rise_of_taps(const ImagePass& pass) {
  std::int64_t first = 1, last = 1;
  for (const ImageAxis& axis : pass.axes) {
    first *= axis.phases.front().count;
    last *= axis.phases.back().count;
  }
  return last - first;
}

// Sorted phases are more even, but each reads the source anew and writes its own lines, so L2 must
// hold both tensors. Statistics and images need their blocks to keep to an order.
PhaseOrder phase_order(const ImagePass& pass, const DeviceInfo& device) {
  if (pass.phase_count() == 1) return kOnePhase;
  const Epilogue& epilogue = pass.spec.epilogue;
  const View& result = pass.result;
  const bool writes_lines =
      result.has_channel_runs() && pass.columns * size_of(result.dtype) % 128 == 0;
  const bool fits =
      3 * pass.source.bytes() <= device.l2_bytes && 2 * result.bytes() <= device.l2_bytes;
  const bool keeps_order = epilogue.has_statistics() || epilogue.per_image;
  return rise_of_taps(pass) != 0 && writes_lines && fits && !keeps_order ? kSorted : kRotating;
}

// The pixels of one phase of the result.
Im2colRanges phase_ranges(const ImagePass& pass) {
  Im2colRanges ranges{};
  for (int i = 0; i < 3; ++i) {
    const std::int64_t phases = std::ssize(pass.axes[i].phases);
    ranges[i] = {0, pass.axes[i].positions, phases, phases - 1};
  }
  return ranges;
}

// Whether a large pass does little but write rows that end within lines of 128 bytes. The threads
// do that up to a sixth faster than TMA.
bool mostly_splits_lines(const ImagePass& pass) {
  constexpr std::int64_t kLeastBytes = 32 << 20;
  const std::int64_t row_bytes = pass.columns * size_of(pass.result.dtype);
  return row_bytes > 128 && row_bytes % 128 != 0 &&
         3 * pass.depth * pass.spec.taps() <= pass.columns && pass.result.bytes() >= kLeastBytes &&
         pass.spec.epilogue.tensors_read() == 0 && pass.prologue_tensors == 0;
}

ResultLayout layout_of(const ImagePass& pass, Source source) {
  const Spec& spec = pass.spec;
  const View& result = pass.result;
  const int size = size_of(result.dtype);
  const std::int64_t pitch = pitch_of(pass, source);
  const bool one_phase = pass.phase_count() == 1;
  const bool has_boxes = one_phase && (spec.groups == 1 || pass.columns % 64 == 0);
  ResultLayout layout{.epilogue = spec.epilogue, .dtype = spec.dtype, .bytes_written = 1.0 * size};
  if (pass.spread_vector > 0) {
    layout.rows_innermost = !tensor_view(spec, kX).has_channel_runs();
    layout.vector = pass.spread_vector;
    layout.bytes_written *= 4;
  } else if (result.has_channel_runs() && pass.columns * size % 16 == 0) {
    // TMA writes whole 16-byte pieces, which is why no line may end within one. The maps of rows
    // have no gaps between images, which a source of planes gives the tiles.
    const bool has_no_gaps = pitch == pass.positions();
    layout.rows_innermost = false;
    layout.vector = 16 / size;
    layout.has_whole_rows = true;
    layout.suits_tma = has_boxes && has_no_gaps && result.row_stride().has_value();
    layout.prefers_rows = mostly_splits_lines(pass);
    layout.can_prefetch =
        has_no_gaps && source != Source::kGatheredPatches && source != Source::kCopiedPlanes;
    layout.is_dense = pass.columns % 8 == 0 && is_dense(spec, spec.result(), Layout::kNhwc);
  } else if (result.strides.channel == 1 && pass.columns > 4) {
    layout.rows_innermost = false;
    for (const int vector : {2, 4}) {
      if (result.has_channel_runs(vector * size) && pass.columns % vector == 0)
        layout.vector = vector;
    }
  } else {
    if (one_phase && result.has_planes(4 * size) && result.pixels() % 4 == 0) layout.vector = 4;
    layout.suits_tma = has_boxes && result.has_planes() && result.pixels() * size % 16 == 0 &&
                       pitch % (128 / size) == 0;
  }
  if (layout.rows_innermost && pass.axes[kWidth].phases.size() > 1) {
    layout.write_penalty = cost::kInterleavedStorePenalty;
    layout.sector_sharers = std::min<double>(pass.axes[kWidth].phases.size(), 32.0 / size);
  }
  layout.splits_sectors = (layout.rows_innermost ? result.pixels() : pass.columns) * size % 32 != 0;
  return layout;
}

}  // namespace

ImagePass::ImagePass(const Spec& original) : spec(without_skipped_inputs(original)) {
  const bool forward = spec.pass == Pass::kForward;
  source = tensor_view(spec, forward ? kX : kY);
  filter = tensor_view(spec, kW);
  result = tensor_view(spec, spec.result());
  depth = forward ? spec.c : spec.k;
  columns = forward ? spec.k : spec.c;
  filter_is_mn_major = !forward;
  for (int i = 0; i < 3; ++i) axes[i] = (forward ? forward_axis : backward_axis)(spec.axes[i]);
  if (!forward) spread_vector = spread_vector_for(spec, result);
  if (spread_vector == 0) return;
  for (const int i : {kHeight, kWidth}) {
    axes[i].phases.resize(1);
    result.shape[2 + i] /= 2;
    result.strides.spatial[i] *= 2;
  }
}

std::int64_t ImagePass::phase_count() const {
  return std::ssize(axes[0].phases) * std::ssize(axes[1].phases) * std::ssize(axes[2].phases);
}

std::int64_t ImagePass::positions() const {
  return axes[0].positions * axes[1].positions * axes[2].positions;
}

bool ImagePass::has_ragged_groups() const {
  return spec.groups > 1 && depth * size_of(spec.dtype) % 64 != 0;
}

int ImagePass::depth_bytes() const {
  if (piece_channels > 0) return 2 * piece_channels;
  const std::int64_t bytes = depth * size_of(spec.dtype);
  if (spec.groups > 1) return round_up(bytes, 64) % 128 == 0 ? 128 : 64;
  return 4 * round_up(bytes, 128) <= 5 * round_up(bytes, 64) ? 128 : 64;
}

std::int64_t ImagePass::chunks() const {
  return ceil_div(depth * size_of(spec.dtype), depth_bytes());
}

void ImagePass::prepare_filter(Repacker& repacker) {
  // wgmma transposes only 16-bit operands, and such a filter has no room to pad its groups.
  const bool can_transpose = spec.dtype != DataType::kFp32 && depth == spec.k;
  const bool usable = filter.has_channel_runs() && filter.pixel_stride().has_value() &&
                      (can_transpose || !filter_is_mn_major);
  if (usable) return;
  filter = filter_is_mn_major ? repacker.transposed_filter(filter, spec.groups)
                              : repacker.channels_last(filter);
  filter_is_mn_major = false;
}

void ImagePass::repack_source(Repacker& repacker) {
  source = repacker.channels_last(source, {}, spec.groups);
  depth = source.shape[1] / spec.groups;
}

void ImagePass::cut_source(Repacker& repacker) {
  spec = in_pieces(spec);
  piece_channels = depth_bytes() / 2;
  source = repacker.channels_last(source, {piece_channels, kRowPieces}, spec.groups);
  depth = source.shape[1] / spec.groups / kRowPieces * kColumnPieces;
}

void ImagePass::cut_into_pieces(Repacker& repacker) {
  cut_source(repacker);
  const Cut cut{piece_channels, kColumnPieces};
  filter = filter_is_mn_major ? repacker.transposed_filter(filter, spec.groups, cut)
                              : repacker.channels_last(filter, cut);
  filter_is_mn_major = false;
}

Refusal refuse_image_pass(const Spec& spec, const DeviceInfo& device, bool repacks_source) {
  if (Refusal refusal = refuse_common(spec, device)) return refusal;
  if (spec.pass == Pass::kBackwardWeights) return "does not compute the weight gradient";
  for (const Axis& axis : spec.axes) {
    if (spec.pass == Pass::kBackwardData && axis.stride > kMaxPhases) {
      return fmt::format("a stride is {}; backward, the most is {}", axis.stride, int{kMaxPhases});
    }
  }
  const ImagePass pass(spec);
  if (pass.has_ragged_groups() && !(repacks_source && pass.depth >= kLeastPaddedDepth)) {
    return fmt::format("each group sums over {} channels; they must fill a multiple of 64 bytes",
                       pass.depth);
  }
  const double most_tiles = static_cast<double>(spec.batch * ceil_div(pass.positions(), 64)) *
                            static_cast<double>(pass.phase_count() * spec.groups) *
                            static_cast<double>(ceil_div(pass.columns, 32));
  if (most_tiles > 0x1p30) {
    return fmt::format("the result has {:.0f} tiles; the most is 2^30", most_tiles);
  }
  return std::nullopt;
}

PixelRows pixel_rows(const ImagePass& pass, std::int64_t pitch) {
  PixelRows rows{.pitch = make_divisor(pitch), .count = static_cast<u32>(pitch * pass.spec.batch)};
  for (int i = 0; i < 3; ++i) rows.positions[i] = make_divisor(pass.axes[i].positions);
  return rows;
}

ImageLaunch::ImageLaunch(const ImagePass& pass, const DeviceInfo& device, const Config& config,
                         Sharing sharing, Source source, RowRange rows)
    : TileLaunch(device, tiling_of(pass, config, source), config, sharing,
                 counts_of(pass, device, config, sharing, source, rows), layout_of(pass, source),
                 source >= Source::kPatches ? kPatchHeaderBytes : 0),
      pass_(pass),
      device_(device),
      source_(source),
      rows_(rows) {}

std::int64_t ImageLaunch::row_count() const { return pitch_of(pass_, source_) * pass_.spec.batch; }

ImageTiles ImageLaunch::params() const {
  ImageTiles tiles{
      .column_tiles =
          make_divisor(ceil_div(pass_.columns, tiling().columns * sharing().row_multicast)),
      .groups = make_divisor(pass_.spec.groups),
      .phase_count = make_divisor(pass_.phase_count()),
      .rows_of_phase = make_divisor(tiles_down() / pass_.phase_count()),
      .last_phase_is_dearest = rise_of_taps(pass_) > 0,
      .rows = pixel_rows(pass_, pitch_of(pass_, source_)),
      .columns = static_cast<u32>(pass_.columns),
      .last_box = static_cast<u32>(tiling().trimmed_columns > 0
                                       ? pass_.columns
                                       : last_box(pass_.columns, tiling().moved_box, 8)),
      .first_row = static_cast<u32>(rows_.first),
      .bottom = static_cast<u32>(walks_upwards(pass_) ? tiles_down() - 1 : 0),
      .image_stride = pass_.result.strides.outer,
      .column_stride = pass_.result.strides.channel};
  for (int axis = 0; axis < 3; ++axis) {
    tiles.phases[axis] = make_divisor(std::ssize(pass_.axes[axis].phases));
    tiles.extents[axis] = pass_.result.shape[2 + axis];
    tiles.strides[axis] = pass_.result.strides.spatial[axis];
  }
  return tiles;
}

double ImageLaunch::memory_us() const {
  const Epilogue& epilogue = pass_.spec.epilogue;
  // TMA takes longer over a row that ends within a sector than DRAM does.
  const auto bytes = [](const View& view) {
    const std::int64_t row = view.shape[1] * size_of(view.dtype);
    const bool is_ragged = view.strides.channel == 1 && row % 32 != 0;
    return static_cast<double>(view.bytes()) * (1 + is_ragged * kRaggedRowBytes / row);
  };
  const double result = bytes(tensor_view(pass_.spec, pass_.spec.result()));
  // Planes that are read with a stride come in whole sectors.
  const std::int64_t step =
      pass_.source.strides.channel == 1 ? 1 : pass_.source.strides.spatial[kWidth];
  const double read = bytes(pass_.source) * std::clamp<std::int64_t>(step, 1, 8) +
                      pass_.filter.bytes() + result * epilogue.tensors_read();
  return (read / cost::kReadShare +
          cost::written_bytes(device_, result * epilogue.tensors_written())) /
         device_.memory_bytes_per_us;
}

Traffic ImageLaunch::traffic() const {
  const View &source = pass_.source, &filter = pass_.filter;
  const std::int64_t size = size_of(source.dtype);
  const auto row_bytes = [&](const View& view) { return view.shape[1] * size; };
  const double depth_share = 1.0 * pass_.depth * size / (pass_.chunks() * pass_.depth_bytes());
  const double row_share = depth_share * pass_.positions() / pitch_of(pass_, source_);
  const double own_share = 1.0 * (std::min(row_count(), rows_.end) - rows_.first) / row_count();
  return {.memory_us = own_share * memory_us(),
          .row_price = tiling().row_share() *
                       cost::misalignment(source_ == Source::kPlanes ? source.pixels() * size
                                                                     : row_bytes(source)) *
                       (pass_.axes[kWidth].traversal > 1 ? kStridedRowPrice : 1.0),
          .column_price = cost::sharing(device_, row_bytes(filter), filter.bytes()) *
                          cost::box_price(pass_.filter_is_mn_major, tiling().column_atom_bytes()),
          .row_share = std::min(row_share, 1.0),
          .column_share = std::min(depth_share, 1.0) * pass_.columns /
                          round_up(pass_.columns, tiling().loaded_columns()),
          .filled_share = depth_share < 1 && pass_.chunks() == 1 ? 1.0
                          : depth_share < 1                      ? kLaterFillPrice / pass_.chunks()
                                                                 : 0,
          .filled_column_share = pass_.columns < tiling().loaded_columns() ? 1.0 : 0};
}

void ImageLaunch::append(Recipe& recipe, Launch launch, const Value& params) const {
  const int size = size_of(pass_.spec.dtype);
  const Tiling& block = tiling();
  const TensorMapRef filter =
      pass_.filter_is_mn_major
          ? filter_map(pass_.filter, block.column_atom_bytes(), block.depth_bytes / size)
          : filter_map(pass_.filter, block.depth_bytes, block.width());
  launch.arguments.push_back({"filter", filter});
  launch.arguments.push_back({"params", params});
  launch.kernel.defines.emplace_back("PHASES", phase_order(pass_, device_));
  launch.kernel.defines.emplace_back("SPREAD", pass_.spread_vector > 0);
  launch.kernel.defines.emplace_back("FILTER_MN_MAJOR", pass_.filter_is_mn_major);
  const auto like_result = [&](int operand) {
    View view = pass_.result;
    view.buffer = {operand};
    return view;
  };
  const auto store_map = [&](int operand, int columns) {
    return layout_of(pass_, source_).rows_innermost ? planes_map(like_result(operand), 128, columns)
           : block.trimmed_columns > 0
               ? strips_map(like_result(operand), block.width(), columns * size, 64)
               : rows_map(like_result(operand), columns * size, 64);
  };
  const auto load_map = [&](int operand, int columns) {
    return im2col_map(like_result(operand), phase_ranges(pass_), spatial_rank(pass_.spec),
                      columns * size, 64);
  };
  TileLaunch::append(recipe, std::move(launch), pass_.result.buffer, store_map, load_map);
}

}  // namespace warpsmith::conv::hopper
