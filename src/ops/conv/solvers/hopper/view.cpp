#include "ops/conv/solvers/hopper/view.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace warpsmith::conv::hopper {

Spec without_skipped_inputs(Spec spec) {
  if (spec.pass == Pass::kBackwardData) return spec;
  for (int i = 0; i < 3; ++i) {
    Axis& axis = spec.axes[i];
    if (axis.taps > 1 || axis.pad > 0 || axis.pad_after() > 0) continue;
    spec.x.spatial[i] *= axis.out > 1 ? axis.stride : 0;
    axis = {.in = axis.out, .out = axis.out};
  }
  return spec;
}

int spatial_rank(const Spec& spec) {
  const Axis& depth = spec.axes[kDepth];
  return depth.is_pointwise() && depth.in == 1 ? 2 : 3;
}

Im2colRanges window_ranges(const Spec& spec) {
  Im2colRanges ranges{};
  for (int i = 0; i < 3; ++i) {
    const Axis& axis = spec.axes[i];
    ranges[i] = {-axis.pad, axis.out, axis.stride, axis.window() - 1};
  }
  return ranges;
}

Spec in_pieces(Spec spec) {
  spec.dtype = DataType::kBf16;
  spec.epilogue.fp32_result = true;
  return spec;
}

Refusal refuse_pieces(const Spec& spec) {
  // Narrower layers are bound by bytes, of which the pieces would be most.
  constexpr std::int64_t kLeastChannels = 16;
  if (!spec.is_strict()) return "the type must be strict fp32";
  if (std::min(spec.c, spec.k) >= kLeastChannels) return std::nullopt;
  return fmt::format("a group takes {} channels to {}; both must be at least {}", spec.c, spec.k,
                     kLeastChannels);
}

Refusal refuse_common(const Spec& spec, const DeviceInfo& device) {
  if (Refusal refusal = refuse_engine(device, spec.dtype, spec.tf32)) return refusal;
  // Half of the signed range, which leaves room for padding.
  constexpr std::int64_t kMaxPixels = std::int64_t{1} << 30;
  const std::int64_t pixels = spec.batch * std::max(spec.in_pixels(), spec.out_pixels());
  if (pixels > kMaxPixels) return fmt::format("the batch has {} pixels; the most is 2^30", pixels);
  return std::nullopt;
}

}  // namespace warpsmith::conv::hopper
