#include "matmul/wgmma/repack.hpp"

#include "core/tensor.hpp"
#include "kernel/defines.hpp"
#include "kernel/divisor.hpp"
#include "matmul/wgmma/cost.hpp"

namespace warpsmith::mm::wgmma {

View Repacker::channels_last(const View& view, Cut cut, std::int64_t groups) {
  return add(view, {.cut = cut, .channel_groups = groups});
}

View Repacker::one_plane(const View& view) { return add(view, {.channels_last = false}); }

View Repacker::transposed_filter(const View& filter, std::int64_t groups, Cut cut) {
  View group = filter;
  group.shape[0] = filter.shape[1];
  group.shape[1] = filter.shape[0] / groups;
  std::swap(group.strides.outer, group.strides.channel);
  return add(
      group,
      {.cut = cut, .repeats = groups, .repeat_stride = group.shape[1] * filter.strides.outer});
}

View Repacker::add(const View& view, const Form& form) {
  const auto [channels_last, cut, groups, repeats, repeat_stride] = form;
  const Dims& shape = view.shape;
  const bool cuts = cut.channels > 0;
  const DataType dtype = cuts ? DataType::kBf16 : view.dtype;
  const int size = size_of(dtype);
  const std::int64_t multiple = cuts ? cut.channels : groups > 1 ? 64 / size : 1;
  const std::int64_t padded = groups * round_up(shape[1] / groups, multiple);
  const std::int64_t channels = padded * cut.pieces;
  const std::int64_t rows = repeats * shape[0] * view.pixels();
  // Lines that start on a sector are read and written whole.
  const std::int64_t pitch = round_up(channels_last ? channels : rows, 32 / size);
  const std::int64_t channel_tiles = ceil_div(padded * size_of(view.dtype), 128);
  RepackParams params{.channel_tiles = make_divisor(channel_tiles),
                      .rows = static_cast<u32>(rows),
                      .channels = static_cast<u32>(shape[1] / groups),
                      .blocks = static_cast<u32>(ceil_div(rows, kRepackRows) * channel_tiles),
                      .channels_last = channels_last,
                      .piece_channels = cuts ? make_divisor(cut.channels) : Divisor{},
                      .pieces = static_cast<u32>(cut.pieces),
                      .padded_channels = static_cast<u32>(padded),
                      .group_pitch = make_divisor(padded / groups),
                      .channel_stride = view.strides.channel,
                      .pitch = pitch};
  const auto add_dim = [&](std::int64_t extent, std::int64_t stride) {
    if (extent == 1) return;
    const u32 last = params.dims - 1;
    if (params.dims > 0 && stride == params.strides[last] * params.sizes[last].value) {
      params.sizes[last] = make_divisor(params.sizes[last].value * extent);
    } else {
      params.sizes[params.dims] = make_divisor(extent);
      params.strides[params.dims++] = stride;
    }
  };
  for (int axis = 2; axis >= 0; --axis) add_dim(shape[2 + axis], view.strides.spatial[axis]);
  add_dim(shape[0], view.strides.outer);
  add_dim(repeats, repeat_stride);

  const BufferRef to = recipe_.reserve_workspace(pitch * (channels_last ? rows : shape[1]) * size);
  copies_.push_back({view, to, params});
  if (!channels_last) {
    return {to, view.dtype, kFullAlignment, {1, shape[1], 1, 1, rows}, {0, pitch, {0, 0, 1}}};
  }
  return {to,
          dtype,
          kFullAlignment,
          {repeats * shape[0], channels, shape[2], shape[3], shape[4]},
          {view.pixels() * pitch, 1, {shape[3] * shape[4] * pitch, shape[4] * pitch, pitch}}};
}

Recipe Repacker::recipe() const {
  Recipe recipe = recipe_;
  if (copies_.empty()) return recipe;
  Launch launch{.kernel = {"matmul/wgmma/repack.cu",
                           "hopper_repack",
                           {element_define(copies_[0].from.dtype),
                            {"CUTS", copies_[0].params.piece_channels.value > 0}}},
                .shape = {.grid = {0}, .block = {2 * kRepackRows}, .starts_early = true}};
  for (const Copy& copy : copies_) launch.shape.grid.x += copy.params.blocks;
  for (const Copy* copy : {&copies_.front(), &copies_.back()}) {
    launch.arguments.push_back({"source", copy->from.buffer});
    launch.arguments.push_back({"copy", copy->to});
    launch.arguments.push_back({"params", Value(copy->params)});
  }
  recipe.launches.push_back(std::move(launch));
  return recipe;
}

double Repacker::estimate_us(const DeviceInfo& device) const {
  if (copies_.empty()) return 0;
  double bytes = 0, latency_us = cost::kRepackUs;
  for (const Copy& copy : copies_) {
    const bool cuts = copy.params.piece_channels.value > 0;
    latency_us += cuts * cost::kCuttingUs;
    // A strided view is read in whole sectors.
    const bool skips = copy.params.channel_stride != 1 && copy.params.strides[0] > 1;
    const double read = (skips ? cost::kSkippingReadPenalty : 1.0) * copy.from.shape[1];
    const double written = (cuts ? copy.params.pieces / 2.0 : 1) * copy.params.padded_channels;
    // A filter's taps, or a small image's pixels, are short runs.
    const bool is_short = copy.params.channel_stride != 1 && copy.from.pixels() <= 64;
    bytes += (is_short ? cost::kShortRunPenalty : 1.0) * (read + written) * copy.params.rows *
             size_of(copy.from.dtype);
  }
  return latency_us + bytes / (cost::kRepackShare * device.memory_bytes_per_us);
}

}  // namespace warpsmith::mm::wgmma
