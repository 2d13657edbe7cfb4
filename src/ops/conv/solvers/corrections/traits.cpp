#include "ops/conv/solvers/corrections/traits.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/tensor.hpp"

namespace warpsmith::conv {
namespace {

double alignment_of(double bytes) {
  return static_cast<double>(std::gcd(static_cast<std::int64_t>(bytes), 128));
}

double fill_of(double extent, double unit) { return extent / (std::ceil(extent / unit) * unit); }

void add_tiles(Traits& t, const Config& config, double rows, double columns, int sms) {
  const auto field = [&](std::string_view name) {
    return static_cast<double>(config.value_or(name, 0));
  };
  const double tile_m = field("tile_m"), tile_n = field("tile_n");
  if (tile_m == 0 || tile_n == 0) return;
  // As a GEMM, a weight gradient has the filters as its rows unless it is turned.
  const bool is_gemm = config.has("turned");
  if (is_gemm && (field("turned") != 0) != (t.pass == 2)) std::swap(rows, columns);
  t.tile_area = tile_m * tile_n;
  t.tiles_down = std::ceil(rows / tile_m);
  t.tiles_across = std::ceil(columns / tile_n);
  const auto count = [&](std::string_view name) { return std::max(field(name), 1.0); };
  t.parts = count("splits") * count("cluster");
  t.cluster_blocks = count("cluster") * count("multicast") * count("row_multicast");
  t.part_bytes = t.terms * t.element_bytes / t.parts;
  t.waves = t.tiles_down * t.tiles_across * t.groups * t.parts / sms;
  t.wave_fill = fill_of(t.waves, 1);
  t.row_fill = fill_of(rows, tile_m);
  t.column_fill = fill_of(columns, tile_n);
  t.depth_fill = fill_of(t.source_bytes, std::max(field("depth_bytes"), 16.0));
  t.tile_alignment = alignment_of(tile_n);
}

}  // namespace

Traits traits_of(const Spec& spec, const DeviceInfo& device, const Config& config,
                 double modelled_us) {
  const bool is_backward = spec.pass == Pass::kBackwardData;
  const bool sums_pixels = spec.pass == Pass::kBackwardWeights;
  const double depth = is_backward ? spec.k : spec.c, columns = is_backward ? spec.c : spec.k;
  const double source_pixels = is_backward ? spec.out_pixels() : spec.in_pixels();
  const double result_pixels = is_backward ? spec.in_pixels() : spec.out_pixels();
  const auto& [deep, down, across] = spec.axes;
  Traits t;
  t.element_bytes = size_of(spec.dtype);
  t.is_strict = spec.is_strict();
  t.pass = static_cast<int>(spec.pass);
  t.channels_last = spec.x.channel == 1 || spec.y.channel == 1;
  t.is_volume = deep.in > 1;
  t.groups = spec.groups;
  t.taps = spec.taps();
  t.stride = deep.stride * down.stride * across.stride;
  t.dilation = deep.dilation * down.dilation * across.dilation;
  t.row_stride = across.stride;
  for (const Axis& axis : spec.axes) t.padding = std::max(t.padding, 1.0 * axis.pad / axis.in);
  t.overlap = t.taps / t.stride;
  t.width = across.out;
  t.image_pixels = spec.out_pixels();
  t.pixels = t.image_pixels * spec.batch;
  t.source_bytes = depth * t.element_bytes;
  t.result_bytes = columns * t.element_bytes;
  const auto run_alignment = [&](double channels, double pixels) {
    return alignment_of((t.channels_last != 0 ? channels * t.groups : pixels) * t.element_bytes);
  };
  t.source_alignment = run_alignment(depth, source_pixels);
  t.result_alignment = run_alignment(columns, result_pixels);
  t.row_alignment = run_alignment(spec.c * across.in, across.in);
  t.narrower_bytes = std::min(t.source_bytes, t.result_bytes);
  t.channel_alignment = alignment_of(t.source_bytes);
  t.filter_bytes = t.source_bytes * columns * t.taps * t.groups;
  const double result = t.result_bytes * result_pixels * spec.batch * t.groups;
  t.bytes = t.source_bytes * source_pixels * spec.batch * t.groups + result + t.filter_bytes;
  t.result_share = result / t.bytes;
  t.terms = sums_pixels ? t.pixels : depth * t.taps / (is_backward ? t.stride : 1);
  t.tensors_read = spec.epilogue.tensors_read();
  t.has_statistics = spec.epilogue.has_statistics();
  t.modelled_us = modelled_us;
  t.memory_share = t.bytes / device.memory_bytes_per_us / modelled_us;
  t.product_share = t.pixels * t.filter_bytes / device.tensor_flops_per_us / modelled_us;
  add_tiles(t, config, sums_pixels ? depth * t.taps : result_pixels * spec.batch, columns,
            device.sm_count);
  return t;
}

}  // namespace warpsmith::conv
