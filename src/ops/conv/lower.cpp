#include "ops/conv/lower.hpp"

#include "ops/conv/launch.hpp"
#include "ops/conv/layout.hpp"
#include "ops/conv/split_sum.hpp"

namespace warpsmith::conv {
namespace {

using mm::Contraction;
using mm::Digit;
using mm::Index;

// It wraps around only on the way through the padding, as the kernels' offsets do.
std::int64_t times(std::int64_t count, std::int64_t stride) {
  return static_cast<std::int64_t>(static_cast<u64>(count) * static_cast<u64>(stride));
}

Index index_of(int kind, const Digit& plain, bool plain_is_inner) {
  Index index{.kind = kind};
  index.digits[plain_is_inner ? 0 : mm::kDigits - 1] = plain;
  return index;
}

Index pixels_of(const Spec& spec) {
  Index pixels = index_of(mm::kPositionIndex, {spec.batch, {spec.x.outer, 0, spec.y.outer}}, false);
  for (int d = 0; d < 3; ++d) {
    const int at = kWidth - d;
    const Axis& axis = spec.axes[at];
    pixels.digits[1 + d] = {axis.out,
                            {times(axis.stride, spec.x.spatial[at]), 0, spec.y.spatial[at]}};
  }
  return pixels;
}

// The forward pass and the weight gradient both read x through the filter's windows.
void read_windows_of_x(Contraction& c, const Spec& spec) {
  // From images of one pixel, the weight gradient's time is that of writing it.
  const bool follows_x = spec.pass == Pass::kForward || spec.in_pixels() > 1;
  const bool channel_first =
      channels_innermost(spec, kW) || (follows_x && channels_innermost(spec, kX) && spec.c >= 8);
  Index patch =
      index_of(mm::kTapIndex, {spec.c, {spec.x.channel, spec.w.channel, 0}}, channel_first);
  for (int d = 0; d < 3; ++d) {
    const int at = kWidth - d;
    const auto& [in, out, taps, stride, dilation, pad] = spec.axes[at];
    c.windows[d] = {in, out, taps, stride, dilation, -pad};
    patch.digits[1 + d] = {taps, {times(dilation, spec.x.spatial[at]), spec.w.spatial[at], 0}};
    c.origin[kX] -= times(pad, spec.x.spatial[at]);
  }
  const bool forward = spec.pass == Pass::kForward;
  c.a = forward ? kW : kY;
  c.b = kX;
  c.m = index_of(mm::kPlainIndex, {spec.k, {0, spec.w.outer, spec.y.channel}}, true);
  c.m.counts_channels = forward;
  c.n = forward ? pixels_of(spec) : patch;
  c.k = forward ? patch : pixels_of(spec);
}

// The gradient of x is a convolution of y, inflated by the stride, with the taps reversed.
void scatter_to_x(Contraction& c, const Spec& spec) {
  c.a = kW;
  c.b = kY;
  c.m = index_of(mm::kPlainIndex, {spec.c, {spec.x.channel, spec.w.channel, 0}},
                 channels_innermost(spec, kX));
  c.m.counts_channels = true;
  c.n = pixels_of(spec);
  c.k = index_of(mm::kTapIndex, {spec.k, {0, spec.w.outer, spec.y.channel}},
                 channels_innermost(spec, kY));
  std::vector<std::int64_t> cell{0};
  for (int d = 0; d < 3; ++d) {
    const int at = kWidth - d;
    const auto& [in, out, taps, stride, dilation, pad] = spec.axes[at];
    const std::int64_t x = spec.x.spatial[at], w = spec.w.spatial[at], y = spec.y.spatial[at];
    mm::Window& window = c.windows[d] = {out, out};
    if (spec.axes[at].windows_tile()) {
      // Each input is in one window, so the taps belong to the result and not to the sum.
      c.m.digits[1 + d] = {taps, {x, w, 0}};
    } else if (taps == 1 && pad == 0 && in == out * stride &&
               std::ssize(cell) * stride <= mm::kMaxZeroOffsets + 1) {
      // The inputs between two windows get zeros.
      const std::int64_t before = std::ssize(cell);
      for (std::int64_t i = before; i < before * stride; ++i) cell.push_back(cell[i - before] + x);
    } else {
      window = {out, in, taps, 1, dilation, pad - (taps - 1) * dilation, stride};
      c.n.digits[1 + d].extent = window.phase_positions();
      c.k.digits[1 + d] = {window.phase_taps(),
                           {0, times(-window.period(), w), times(window.tap_step(), y)}};
      c.origin[kW] += (taps - 1) * w;
      if (stride > 1) {
        window.unit_stride = {x, -w, y};
      } else {
        c.origin[kY] += times(window.origin, y);
      }
    }
  }
  c.zero_offsets.assign(cell.begin() + 1, cell.end());
}

}  // namespace

Contraction lower(const Spec& spec) {
  const auto tensor = [&](OperandIndex which) {
    return mm::tensor_of(operand_argument(spec, which), describe(spec, which), spec.alignment);
  };
  Contraction c{
      .tensors = {tensor(kX), tensor(kW), tensor(kY)},
      .result = spec.result(),
      .groups = {spec.groups,
                 {spec.c * spec.x.channel, spec.k * spec.w.outer, spec.k * spec.y.channel}},
      .group_channels = spec.result() == kY ? spec.k : spec.c,
      .result_dims = result_dims(spec, /*channels_last=*/false),
      .epilogue = spec.epilogue,
      .tf32 = spec.tf32};
  if (spec.pass == Pass::kBackwardData) {
    scatter_to_x(c, spec);
  } else {
    read_windows_of_x(c, spec);
  }
  return oriented(std::move(c));
}

}  // namespace warpsmith::conv
