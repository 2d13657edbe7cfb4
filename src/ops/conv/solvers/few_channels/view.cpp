#include "ops/conv/solvers/few_channels/view.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/tensor.hpp"
#include "kernel/defines.hpp"
#include "kernel/divisor.hpp"
#include "ops/conv/layout.hpp"

namespace warpsmith::conv::few_channels {
namespace {

constexpr std::int64_t kMaxReach = 1 << 12;

const Fitted kLaunchUs{2.15};
const Fitted kMemoryPrice{1.09};
// A prologue's loads are waited for, where copies were not.
const Fitted kMakingUs{1.5};
const Fitted kVectorMakingPrice{1.5};
const Fitted kSingleMakingPrice{8};

ImageParams image_params(const Spec& spec, OperandIndex tensor) {
  const Dims shape = shape_of(spec, tensor);
  const Strides& strides = strides_of(spec, tensor);
  return {static_cast<u32>(shape[0]),
          static_cast<u32>(shape[1]),
          static_cast<u32>(shape[2]),
          static_cast<u32>(shape[3]),
          static_cast<u32>(shape[4]),
          static_cast<i32>(strides.outer),
          static_cast<i32>(strides.channel),
          static_cast<i32>(strides.spatial[kDepth]),
          static_cast<i32>(strides.spatial[kHeight]),
          static_cast<i32>(strides.spatial[kWidth])};
}

// The longest aligned vector that divides runs of this length, which lie `apart` within a row or
// plane.
std::int64_t vector_length(const View& view, const ImageParams& image, i32 run, i32 apart) {
  i32 length = std::max(1, view.alignment / view.element_bytes);
  for (const i32 value : {run, apart, image.row_stride, image.plane_stride, image.image_stride})
    length = std::gcd(length, value);
  return length;
}

Axis reversed(Axis axis) {
  std::swap(axis.in, axis.out);
  axis.pad = axis.window() - 1 - axis.pad;
  return axis;
}

}  // namespace

Refusal require_thin(const Spec& spec, const DeviceInfo& device, OperandIndex thin,
                     std::int64_t most_channels) {
  if (Refusal refusal = mm::require_mma(device)) return refusal;
  if (!offsets_fit_32_bits(spec)) return "a tensor spans 2^31 elements or more; offsets are 32-bit";
  if (const std::int64_t channels = thin == kX ? spec.c : spec.k; channels > most_channels) {
    return fmt::format("{} has {} channels; the most is {}", operand_name(spec, thin), channels,
                       most_channels);
  }
  if (spec.groups != 1) return fmt::format("there are {} groups; there must be 1", spec.groups);
  return {};
}

Refusal require_view(const Spec& spec, const DeviceInfo& device, OperandIndex thin,
                     std::int64_t most_channels) {
  if (Refusal refusal = require_thin(spec, device, thin, most_channels)) return refusal;
  for (const Axis& axis : spec.axes) {
    if (const std::int64_t reach = std::max({axis.stride, axis.pad, axis.window()});
        reach > kMaxReach) {
      return fmt::format("a stride, padding or window is {}; the most is {}", reach, kMaxReach);
    }
    if (thin == kY && axis.stride != 1) {
      return fmt::format("a stride is {}; with few filters it must be 1", axis.stride);
    }
    if (thin == kY && axis.pad >= axis.window()) {
      return fmt::format("a padding is {}; with few filters it must be less than the window, {}",
                         axis.pad, axis.window());
    }
  }
  return {};
}

DepthParams View::depth_params() const {
  return {make_divisor(deep.taps), make_divisor(deep.stride), static_cast<i32>(deep.pad),
          static_cast<i32>(deep.dilation)};
}

View view_of(const Spec& spec, OperandIndex thin) {
  const OperandIndex wide = thin == kX ? kY : kX;
  View view{thin,
            wide,
            image_params(spec, thin),
            image_params(spec, wide),
            spec.axes[kDepth],
            spec.axes[kHeight],
            spec.axes[kWidth],
            0,
            spec.w.outer,
            spec.w.channel,
            spec.w.spatial[kDepth],
            spec.w.spatial[kHeight],
            spec.w.spatial[kWidth],
            size_of(spec.dtype),
            spec.alignment};
  if (thin == kY) {
    view.deep = reversed(view.deep);
    view.down = reversed(view.down);
    view.across = reversed(view.across);
    view.origin =
        view.filter_offset(0, view.deep.taps - 1, view.down.taps - 1, view.across.taps - 1);
    view.deep_stride = -view.deep_stride;
    view.down_stride = -view.down_stride;
    view.across_stride = -view.across_stride;
    std::swap(view.wide_stride, view.thin_stride);
  }
  return view;
}

std::int64_t thin_vector_length(const View& view) {
  const ImageParams& thin = view.thin;
  return vector_length(view, thin, thin.width * interleaved(thin),
                       channels_last(thin) ? 0 : thin.channel_stride);
}

int wide_vector_bytes(const View& view) {
  const ImageParams& wide = view.wide;
  const bool last = channels_last(wide);
  if (!last && wide.column_stride != 1) return view.element_bytes;
  return view.element_bytes * (last ? vector_length(view, wide, wide.channels, wide.column_stride)
                                    : vector_length(view, wide, wide.width, wide.channel_stride));
}

KTable make_k_table(const View& view) {
  KTable table{.channel_stride = static_cast<i32>(view.wide_stride)};
  std::ranges::fill(table.filter, kPadding);
  return table;
}

Launch launch_of(const Spec& spec, const std::string& name, const std::array<std::int64_t, 3>& grid,
                 u32 threads, u32 shared_bytes, std::vector<Define> defines) {
  defines.insert(defines.begin(), {element_define(spec.dtype), {"STRICT", spec.is_strict()}});
  return {
      {fmt::format("ops/conv/solvers/few_channels/{}.cu", name), name, std::move(defines)},
      {.grid = {static_cast<u32>(grid[0]), static_cast<u32>(grid[1]), static_cast<u32>(grid[2])},
       .block = {threads},
       .shared_bytes = shared_bytes,
       .starts_early = true}};
}

double streaming_us(const View& view, const DeviceInfo& device, double clocks) {
  const auto elements = [](const ImageParams& image) {
    return static_cast<double>(image.images) * image.channels * image.depth * image.height *
           image.width;
  };
  const double bytes = (elements(view.thin) + elements(view.wide)) * view.element_bytes;
  return kLaunchUs + cost::overlapped(kMemoryPrice * cost::memory_us(device, bytes),
                                      clocks / cost::clocks_per_us(device));
}

double making_us(const DeviceInfo& device, const Prologue& prologue, const mm::View& made,
                 double rereads) {
  const auto bytes = static_cast<double>(made.bytes());
  const bool in_vectors = made.shape[1] > kMaxThinChannels && made.shape[1] % 8 == 0;
  return kMakingUs +
         (in_vectors ? kVectorMakingPrice : kSingleMakingPrice) *
             cost::memory_us(device, bytes * rereads * mm::tensors_read(prologue)) +
         mm::made_writing_us(device, prologue, bytes, 256 * device.sm_count);
}

}  // namespace warpsmith::conv::few_channels
