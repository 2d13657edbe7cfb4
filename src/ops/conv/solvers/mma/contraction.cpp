#include "ops/conv/solvers/mma/contraction.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "core/math.hpp"
#include "core/tensor.hpp"
#include "ops/conv/layout.hpp"
#include "ops/conv/solvers/mma/common.hpp"
#include "ops/conv/solvers/mma/igemm_params.h"

namespace warpsmith::conv::mma {
namespace {

// The axis of a position's digit.
constexpr int axis_of(int digit) { return kWidth - digit; }

Index channels_and_taps(const Digit& channel, const std::array<Digit, 3>& taps,
                        bool channel_first) {
  return channel_first ? Index{{channel, taps[0], taps[1], taps[2]}}
                       : Index{{taps[0], taps[1], taps[2], channel}};
}

std::int64_t innermost_stride(const Index& index, OperandIndex tensor) {
  const auto digit =
      std::ranges::find_if(index.digits, [](const Digit& d) { return d.extent > 1; });
  return digit == index.digits.end() ? std::numeric_limits<std::int64_t>::max()
                                     : digit->stride[tensor];
}

Contraction completed(Contraction product, const Spec& spec) {
  product.result = spec.result();
  if (innermost_stride(product.m, product.result) < innermost_stride(product.n, product.result)) {
    std::swap(product.m, product.n);
    std::swap(product.a, product.b);
  }
  if (spec.groups > 1) {
    product.group_stride = {spec.c * spec.x.channel, spec.k * spec.w.outer,
                            spec.k * spec.y.channel};
  }
  product.group_channels = product.result == kY ? spec.k : spec.c;
  return product;
}

// The forward pass and the weight gradient both read x through the filter's windows.
Contraction over_windows_of_x(const Spec& spec) {
  Contraction product;
  Index pixels{.is_position = true};
  pixels.digits[3] = {spec.batch, {spec.x.outer, 0, spec.y.outer}};
  std::array<Digit, 3> taps;
  for (int d = 0; d < 3; ++d) {
    const int at = axis_of(d);
    const Axis& axis = spec.axes[at];
    const std::int64_t x = spec.x.spatial[at];
    const int window = axis.pad > 0 || axis.pad_after() > 0 ? d : -1;
    pixels.digits[d] = {axis.out, {axis.stride * x, 0, spec.y.spatial[at]}, 0, window};
    taps[d] = {axis.taps, {axis.dilation * x, spec.w.spatial[at], 0}, 0, window};
    product.origin[kX] -= axis.pad * x;
    if (window >= 0)
      product.windows[d] = {axis.stride, -axis.pad, axis.in, axis.dilation, axis.taps};
  }
  const bool channel_first =
      channels_innermost(spec, kW) || (channels_innermost(spec, kX) && spec.c >= 8);
  const Index patch =
      channels_and_taps({spec.c, {spec.x.channel, spec.w.channel, 0}}, taps, channel_first);
  product.m = {{Digit{spec.k, {0, spec.w.outer, spec.y.channel}, 1}}};
  const bool forward = spec.pass == Pass::kForward;
  product.a = forward ? kW : kY;
  product.n = forward ? pixels : patch;
  product.k = forward ? patch : pixels;
  return completed(product, spec);
}

// How the gradient of x is found along one axis.
enum class Scatter {
  kPhases,
  kTiles,   // The windows cover x exactly once, so the taps belong to the result, not to the sum.
  kSparse,  // One tap: the inputs between two windows get zeros.
};

std::array<Scatter, 3> scatter_by_digit(const Spec& spec) {
  std::array<Scatter, 3> kinds{};
  std::int64_t cell = 1;
  for (int d = 0; d < 3; ++d) {
    const Axis& axis = spec.axes[axis_of(d)];
    if (windows_tile(axis)) {
      kinds[d] = Scatter::kTiles;
    } else if (axis.taps == 1 && axis.pad == 0 && axis.in == axis.out * axis.stride &&
               cell * axis.stride <= kIgemmMaxCell) {
      kinds[d] = Scatter::kSparse;
      cell *= axis.stride;
    }
  }
  return kinds;
}

std::int64_t phase_count(const Axis& axis, Scatter kind) {
  return kind == Scatter::kPhases ? std::min(axis.stride, axis.in) : 1;
}

// Inputs phase, phase + stride, ... are a unit-stride convolution of y with some of the taps, which
// are counted from the last one down. Returns their digit, and sets the positions'.
Digit take_phase(Contraction& product, const Spec& spec, int d, std::int64_t phase) {
  const int at = axis_of(d);
  const Axis& axis = spec.axes[at];
  const std::int64_t common = std::gcd(axis.stride, axis.dilation);
  const std::int64_t period = axis.stride / common;
  const auto reach = [&](std::int64_t tap) { return phase + axis.pad - tap * axis.dilation; };
  Digit& positions = product.n.digits[d];
  positions.extent = ceil_div(axis.in - phase, axis.stride);
  product.origin[kX] += phase * spec.x.spatial[at];

  for (std::int64_t last = axis.taps - 1; last >= std::max<std::int64_t>(0, axis.taps - period);
       --last) {
    if (reach(last) % axis.stride != 0) continue;
    const Window window{1, reach(last) / axis.stride, axis.out, axis.dilation / common,
                        last / period + 1};
    if (window.origin < 0 ||
        positions.extent + window.origin + (window.taps - 1) * window.tap_step > axis.out) {
      product.windows[d] = window;
      positions.window = d;
    }
    product.origin[kY] += window.origin * spec.y.spatial[at];
    product.origin[kW] += last * spec.w.spatial[at];
    return {window.taps,
            {0, -period * spec.w.spatial[at], window.tap_step * spec.y.spatial[at]},
            0,
            positions.window};
  }
  return {.extent = 0};
}

Contraction one_phase(const Spec& spec, std::int64_t number) {
  const std::array<Scatter, 3> kinds = scatter_by_digit(spec);
  Contraction product{.n = {.is_position = true}, .b = kY, .image = kY, .zero_offsets = {0}};
  product.n.digits[3] = {spec.batch, {spec.x.outer, 0, spec.y.outer}};
  std::array<Digit, 3> summed_taps, tile_taps;
  for (int d = 0; d < 3; ++d) {
    const int at = axis_of(d);
    const Axis& axis = spec.axes[at];
    const std::int64_t x = spec.x.spatial[at];
    product.n.digits[d] = {axis.out, {axis.stride * x, 0, spec.y.spatial[at]}};
    if (kinds[d] == Scatter::kTiles) {
      tile_taps[d] = {axis.taps, {x, spec.w.spatial[at], 0}};
    } else if (kinds[d] == Scatter::kSparse) {
      const std::vector<std::int64_t> before = product.zero_offsets;
      for (std::int64_t skipped = 1; skipped < axis.stride; ++skipped) {
        for (const std::int64_t offset : before)
          product.zero_offsets.push_back(offset + skipped * x);
      }
    } else {
      const std::int64_t phases = phase_count(axis, kinds[d]);
      summed_taps[d] = take_phase(product, spec, d, number % phases);
      number /= phases;
    }
  }
  product.zero_offsets.erase(product.zero_offsets.begin());
  product.m = channels_and_taps({spec.c, {spec.x.channel, spec.w.channel, 0}, 1}, tile_taps,
                                channels_innermost(spec, kX));
  product.k = channels_and_taps({spec.k, {0, spec.w.outer, spec.y.channel}}, summed_taps,
                                channels_innermost(spec, kY));
  return completed(product, spec);
}

}  // namespace

std::int64_t Index::size() const {
  return digits[0].extent * digits[1].extent * digits[2].extent * digits[3].extent;
}

std::int64_t Index::offset(OperandIndex tensor, std::int64_t value) const {
  std::int64_t sum = 0;
  for (const Digit& digit : digits) {
    if (value == 0) break;
    sum += value % digit.extent * digit.stride[tensor];
    value /= digit.extent;
  }
  return sum;
}

std::int64_t contraction_count(const Spec& spec) {
  if (spec.pass != Pass::kBackwardData) return 1;
  const std::array<Scatter, 3> kinds = scatter_by_digit(spec);
  std::int64_t count = 1;
  for (int d = 0; d < 3; ++d) count *= phase_count(spec.axes[axis_of(d)], kinds[d]);
  return count;
}

std::vector<Contraction> contractions(const Spec& spec) {
  if (spec.pass != Pass::kBackwardData) return {over_windows_of_x(spec)};
  std::vector<Contraction> phases(contraction_count(spec));
  for (std::size_t i = 0; i < phases.size(); ++i) phases[i] = one_phase(spec, i);
  return phases;
}

std::int64_t vector_length(const Spec& spec, const Contraction& product, OperandIndex tensor,
                           const Index& along, const Index& across, std::int64_t most) {
  // The length must divide the contiguous run, and everything that moves the run's start.
  std::int64_t length =
      std::min<std::int64_t>(most, std::max(1, spec.alignment / size_of(spec.dtype)));
  const auto must_divide = [&](std::int64_t value) { length = std::gcd(length, value); };
  const bool has_bias = tensor == product.result && spec.epilogue.uses_channels();
  std::int64_t run = 1, channel_step = 0;
  bool ended = false;
  for (const Digit& digit : along.digits) {
    if (digit.extent <= 1) continue;
    if (run == 1) channel_step = digit.channel;
    ended |= digit.stride[tensor] != run || (tensor == product.image && digit.window >= 0) ||
             (has_bias && digit.channel != channel_step * run);
    if (ended) {
      must_divide(digit.stride[tensor]);
    } else {
      run *= digit.extent;
    }
  }
  must_divide(run);
  for (const Digit& digit : across.digits) {
    if (digit.extent > 1) must_divide(digit.stride[tensor]);
  }
  must_divide(product.origin[tensor]);
  must_divide(product.group_stride[tensor]);
  if (tensor == product.result) std::ranges::for_each(product.zero_offsets, must_divide);
  return length;
}

}  // namespace warpsmith::conv::mma
