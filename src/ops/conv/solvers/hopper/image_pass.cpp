#include "ops/conv/solvers/hopper/image_pass.hpp"

#include <fmt/core.h>

#include <numeric>

#include "core/tensor.hpp"
#include "kernel/divisor.hpp"
#include "ops/conv/launch.hpp"

namespace warpsmith::conv::hopper {
namespace {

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
  if (dx.has_channel_runs()) return spec.c * size % 16 == 0 ? 16 / size : 0;
  int vector = 8 / size;
  while (vector > 0 && (spec.axes[kWidth].out % vector != 0 || !dx.has_planes(2 * vector * size)))
    vector /= 2;
  return vector;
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

int ImagePass::depth_bytes() const {
  const std::int64_t bytes = depth * size_of(spec.dtype);
  if (spec.groups > 1) return bytes % 128 == 0 ? 128 : bytes % 64 == 0 ? 64 : 0;
  return 4 * round_up(bytes, 128) <= 5 * round_up(bytes, 64) ? 128 : 64;
}

std::int64_t ImagePass::chunks() const {
  return ceil_div(depth * size_of(spec.dtype), depth_bytes());
}

void ImagePass::prepare_filter(Repacker& repacker) {
  // wgmma transposes only 16-bit operands.
  const bool usable = filter.has_channel_runs() && filter.pixel_stride().has_value() &&
                      !(filter_is_mn_major && spec.dtype == DataType::kFp32);
  if (usable) return;
  filter = filter_is_mn_major ? repacker.transposed_filter(filter, spec.groups)
                              : repacker.channels_last(filter);
  filter_is_mn_major = false;
}

Refusal refuse_image_pass(const Spec& spec, const DeviceInfo& device) {
  if (Refusal refusal = refuse_common(spec, device)) return refusal;
  if (spec.pass == Pass::kBackwardWeights) return "does not compute the weight gradient";
  for (const Axis& axis : spec.axes) {
    if (spec.pass == Pass::kBackwardData && axis.stride > kMaxPhases) {
      return fmt::format("a stride is {}; backward, the most is {}", axis.stride, int{kMaxPhases});
    }
  }
  const ImagePass pass(spec);
  if (pass.depth_bytes() == 0) {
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

ImageLaunch::ImageLaunch(const ImagePass& pass, const DeviceInfo& device, const Tiling& tiling,
                         Sharing sharing, bool whole_boxes)
    : pass_(pass), device_(device), tiling_(tiling), sharing_(sharing) {
  const std::int64_t pitch =
      round_up(pass.positions(), whole_boxes ? 128 / size_of(pass.spec.dtype) : 1);
  const std::int64_t rows = pitch * pass.spec.batch;
  const std::int64_t column_tiles = ceil_div(pass.columns, tiling.columns);
  const std::int64_t count = ceil_div(rows, tiling.rows() * sharing.multicast) * column_tiles *
                             pass.spec.groups * pass.phase_count();
  const std::int64_t slots =
      usable_sms(device, sharing.multicast) * tiling.blocks_per_sm / sharing.multicast;
  tiles_ = {.column_tiles = make_divisor(column_tiles),
            .groups = make_divisor(pass.spec.groups),
            .phase_count = make_divisor(pass.phase_count()),
            .rows = pixel_rows(pass, pitch),
            .wave = make_divisor(sharing.splits > 0 ? count : std::min(count, slots)),
            .tiles = static_cast<u32>(count),

            .columns = static_cast<u32>(pass.columns),
            .image_stride = pass.result.strides.outer,
            .column_stride = pass.result.strides.channel};
  for (int axis = 0; axis < 3; ++axis) {
    tiles_.phases[axis] = make_divisor(std::ssize(pass.axes[axis].phases));

    tiles_.extents[axis] = pass.result.shape[2 + axis];
    tiles_.strides[axis] = pass.result.strides.spatial[axis];
  }
  choose_store();
}

void ImageLaunch::choose_store() {
  const View& result = pass_.result;
  const int size = size_of(result.dtype);
  const bool one_phase = pass_.phase_count() == 1;
  bool tma_can = one_phase && pass_.spec.epilogue.is_identity() &&
                 (pass_.spec.groups == 1 || pass_.columns % 64 == 0);
  if (pass_.spread_vector > 0) {
    rows_innermost_ = !tensor_view(pass_.spec, kX).has_channel_runs();
    vector_ = pass_.spread_vector;
    tma_can = false;
  } else if (result.has_channel_runs() && pass_.columns * size % 16 == 0) {
    // TMA writes whole 16-byte pieces, which is why no line may end within one.
    rows_innermost_ = false;
    vector_ = 16 / size;
    // The map of rows has no gaps between images, which a source of planes gives the tiles.
    tma_can =
        tma_can && result.row_stride().has_value() && tiles_.rows.pitch.value == pass_.positions();
  } else {
    if (one_phase && result.has_planes(4 * size) && result.pixels() % 4 == 0) vector_ = 4;
    tma_can = tma_can && result.has_planes() && result.pixels() * size % 16 == 0 &&
              tiles_.rows.pitch.value % (128 / size) == 0;
  }
  store_ = sharing_.splits > 0 ? STORE_REDUCED : tma_can ? STORE_TMA : STORE_DIRECT;
  if (store_ == STORE_REDUCED) {
    vector_ = std::min(vector_, 4);  // More pieces to share among the blocks.
    return;
  }
  tiling_.chunk_buffers = 2;
  // What the stages leave over lets more stores run behind the next tile's products.
  const std::int64_t spare = tiling_.room(device_) % tiling_.stage_bytes();
  if (store_ == STORE_TMA) tiling_.chunk_buffers += spare / (tiling_.consumers * kChunkBytes);
}

std::int64_t ImageLaunch::blocks() const {
  return tiles_.wave.value * sharing_.multicast * std::max<std::int64_t>(sharing_.splits, 1);
}

double ImageLaunch::tiles_per_sm() const {
  const std::int64_t cluster = std::max(sharing_.multicast, sharing_.splits);
  return ceil_div(tiles_.tiles * cluster, usable_sms(device_, cluster)) +
         (pass_.phase_count() > 1 ? cost::kPhaseImbalance : 0);
}

double ImageLaunch::store_clocks() const {
  const double sums = tiling_.rows() * tiling_.columns;
  const int copies = pass_.spread_vector > 0 ? 4 : 1;
  const double bytes = copies * sums * size_of(pass_.spec.dtype);
  if (store_ == STORE_TMA) return cost::kTmaStoreClocks + bytes * cost::kTmaStoreClocksPerByte;
  const bool interleaved = rows_innermost_ && pass_.axes[kWidth].phases.size() > 1;
  const double writes = (bytes * cost::kDirectStoreClocksPerByte +
                         sums / 32 / vector_ * cost::kClocksPerStoreInstruction) *
                        (interleaved ? cost::kInterleavedStorePenalty : 1);
  if (store_ == STORE_DIRECT) return cost::kDirectStoreClocks + writes;
  return cost::kClusterClocks + sums * cost::kClusterClocksPerSum + writes / sharing_.splits;
}

double ImageLaunch::memory_us() const {
  const auto read = static_cast<double>(pass_.source.bytes() + pass_.filter.bytes());
  const auto written = static_cast<double>(tensor_view(pass_.spec, pass_.spec.result()).bytes());
  return (read / cost::kReadShare + written / cost::kWriteShare) / device_.memory_bytes_per_us;
}

void ImageLaunch::append(Recipe& recipe, Launch launch, const Value& params) const {
  const int size = size_of(pass_.spec.dtype);
  const TensorMapRef filter =
      pass_.filter_is_mn_major
          ? filter_map(pass_.filter, tiling_.column_atom_bytes(), tiling_.depth_bytes / size)
          : filter_map(pass_.filter, tiling_.depth_bytes, tiling_.columns / sharing_.multicast);
  const int chunk_columns = size == 2 && tiling_.columns % 64 == 0 ? 64 : 32;
  launch.arguments.push_back({"filter", filter});
  if (store_ != STORE_TMA) {
    launch.arguments.push_back({"result_map", Value(TensorMap{})});
  } else if (rows_innermost_) {
    launch.arguments.push_back({"result_map", planes_map(pass_.result, 128, chunk_columns)});
  } else {
    launch.arguments.push_back({"result_map", rows_map(pass_.result, chunk_columns * size, 64)});
  }
  launch.arguments.push_back(operand_argument(pass_.spec, pass_.spec.result()));
  launch.arguments.push_back({"params", params});
  add_epilogue(launch, pass_.spec.epilogue);

  launch.kernel.defines.insert(launch.kernel.defines.end(),
                               {{"STORE", store_},
                                {"ROWS_INNERMOST", rows_innermost_},
                                {"STORE_VECTOR", store_ == STORE_TMA ? 4 : vector_},
                                {"MULTICAST", sharing_.multicast},
                                {"SPREAD", pass_.spread_vector > 0},
                                {"FILTER_MN_MAJOR", pass_.filter_is_mn_major}});
  launch.shape.cluster = std::max(sharing_.multicast, sharing_.splits);
  launch.shape.grid = store_ == STORE_REDUCED ? Dim3{launch.shape.cluster, tiles_.tiles}
                                              : Dim3{static_cast<u32>(blocks())};
  recipe.launches.push_back(std::move(launch));
  recipe.arithmetic.truncates = true;
}

}  // namespace warpsmith::conv::hopper
