// Small filters on NCHW images, with each pixel gathered once for all the taps: see halo.cu.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/tensor.hpp"
#include "kernel/divisor.hpp"
#include "matmul/mma/engine.hpp"
#include "ops/conv/layout.hpp"
#include "ops/conv/lower.hpp"
#include "ops/conv/problem.hpp"
#include "ops/conv/solvers/halo/params.h"
#include "tune/cost.hpp"

namespace warpsmith::conv {
namespace halo {
namespace {

// The load-store unit's clocks.
const Fitted kTapClocks{91.8};
const Fitted kEvenStridePenalty{1.5};
const Fitted kFilterByteClocks{0.0119};
const Fitted kPatchElementClocks{0.156};

// The registers in which a thread can hold its share of the next patch.
constexpr int kMaxHeld = 64, kMaxHeldByTwoBlocks = 24;

std::int64_t image_pixels(const Spec& spec) {
  return spec.pass == Pass::kForward ? spec.in_pixels() : spec.out_pixels();
}

// As params.h describes it.
mm::Contraction without_taps(mm::Contraction c, const Spec& spec) {
  for (int d = 1; d <= 3; ++d) c.k.digits[d].extent = 1;
  c.n.digits.back().stride[c.b] = image_pixels(spec);
  c.origin = {};
  return c;
}

class Halo : public mm::WarpEngine {
 public:
  Halo(const Spec& spec, const DeviceInfo& device) : Halo(spec, lower(spec), device) {}

  static Refusal refusal(const Spec& spec, const DeviceInfo& device) {
    constexpr std::int64_t kMaxPixels = 1 << 14;
    const bool forward = spec.pass == Pass::kForward;
    const int vector = 16 / size_of(spec.dtype);
    if (spec.pass == Pass::kBackwardWeights)
      return "the pass is the weight gradient; it must be another";
    if (spec.is_strict()) return "the type is strict fp32; it must be fp16, bf16 or TF32";
    if (spec.taps() < 2 || spec.taps() > kHaloMaxTaps) {
      return fmt::format("the filter has {} taps; it must have 2 to {}", spec.taps(), kHaloMaxTaps);
    }
    if (Refusal refusal = require_dense(spec, Layout::kNchw)) return refusal;
    if (spec.alignment < 16)
      return fmt::format("the alignment is {}; it must be 16", spec.alignment);
    if (spec.c % vector != 0 || (!forward && spec.k % vector != 0)) {
      return fmt::format("a group has {} channels and {} filters; the {} must be a multiple of {}",
                         spec.c, spec.k, spec.c % vector != 0 ? "channels" : "filters", vector);
    }
    if (const std::int64_t pixels = forward ? spec.out_pixels() : spec.in_pixels();
        pixels < 2 || pixels > kMaxPixels) {
      return fmt::format("an image of the result has {} pixels; it must have 2 to {}", pixels,
                         kMaxPixels);
    }
    for (const Axis& axis : spec.axes) {
      if (!forward && axis.stride != 1)
        return fmt::format("a stride is {}; backward it must be 1", axis.stride);
      // So that a later result never reads an earlier run of pixels.
      if (forward ? (axis.out - 1) * axis.stride >= axis.in : axis.out < axis.in) {
        return fmt::format(
            "an axis goes from {} to {}; the result must span no more than the image that is read",
            axis.in, axis.out);
      }
    }
    if (!offsets_fit_32_bits(spec) || lower(spec).reach() > mm::kMaxNarrowIndex) {
      return "a tensor spans 2^31 elements or more";
    }
    return Halo(spec, device).objection();
  }

 private:
  static constexpr std::array<Tiling, 4> kTilings{{{{64, 128, 32}, 32, 2},
                                                   {{64, 64, 32}, 64, 2},
                                                   {{32, 128, 32}, 64, 2},
                                                   {{32, 64, 32}, 128, 2}}};

  Halo(const Spec& spec, const mm::Contraction& whole, const DeviceInfo& device)
      : WarpEngine(without_taps(whole, spec), device),
        spec_(spec),
        taps_(whole.k),
        origin_(whole.origin) {
    if (refusal_) return;
    arithmetic_.longest_sum = spec.taps();
    const double conflicts = spec.axes[kWidth].stride % 2 == 0 ? kEvenStridePenalty : 1.0;
    for (const Tiling& tiling : kTilings) {
      const HaloShape shape{tiling.block, static_cast<int>(spec.taps()), size_of(spec.dtype),
                            spec.pass == Pass::kBackwardData};
      const std::int64_t length = patch_length(tiling.block.n);
      const std::int64_t held = vectors_of(tiling, length) * 16 / shape.element_bytes;
      const int resident = held <= kMaxHeldByTwoBlocks ? 2 : held <= kMaxHeld ? 1 : 0;
      add_tile(tiling,
               {resident > 0 ? shape.shared_bytes(length) : 0, resident,
                kTapClocks * shape.taps * conflicts + kFilterByteClocks * shape.filter_bytes() +
                    kPatchElementClocks * length * shape.k()});
    }
  }

  // The most pixels that lie between the first and the last that one tile reads.
  std::int64_t patch_length(int tile) const {
    const mm::Index& pixels = product_.n;
    const std::int64_t count = pixels.size(), each = count / spec_.batch;
    // After this many tiles, their places in the images repeat.
    const std::int64_t period = each / std::gcd<std::int64_t>(each, tile);
    std::int64_t longest = 0;
    for (std::int64_t first = 0; first < std::min(count, period * tile); first += tile) {
      longest = std::max(longest, pixels.offset(product_.b, std::min(first + tile, count) - 1) -
                                      pixels.offset(product_.b, first));
    }
    return std::min(longest + taps_.offset(product_.b, spec_.taps() - 1) + 1,
                    spec_.batch * image_pixels(spec_));
  }

  // Of a patch, for each thread. Few values make few kernels.
  static std::int64_t vectors_of(const Tiling& tiling, std::int64_t length) {
    const std::int64_t needed = ceil_div(length * tiling.k_bytes / 16, mm::kMmaThreads);
    return needed <= 3 ? std::max<std::int64_t>(needed, 2) : round_up(needed, 2);
  }

  Launch launch_of(const Grid& grid) const final {
    const int image = product_.b;
    const Strides& strides = strides_of(spec_, static_cast<OperandIndex>(image));
    const std::int64_t length = patch_length(grid.tile.n);
    HaloParams params{.least_tap_offset = static_cast<i32>(origin_[image]),
                      .length = make_divisor(length),
                      .image_pixels = make_divisor(image_pixels(spec_)),
                      .all_pixels = static_cast<u32>(spec_.batch * image_pixels(spec_)),
                      .image_stride = static_cast<i32>(strides.outer),
                      .channel_stride = static_cast<i32>(strides.channel),
                      .filter_stride = static_cast<i32>(spec_.w.outer)};
    for (std::int64_t i = 0; i < spec_.taps(); ++i) {
      const std::int64_t tap = origin_[kW] + taps_.offset(kW, i);
      params.tap_offset[tap] = static_cast<i32>(origin_[image] + taps_.offset(image, i));
      params.tap_mask[tap] = 1U << mm::kMmaMaskBits;
      std::int64_t rest = i, first_bit = 0;
      for (const mm::Window& window : product_.windows) {
        if (window.is_padded()) {
          params.tap_mask[tap] |= 1U << (first_bit + rest % window.taps);
          first_bit += window.taps;
        }
        rest /= window.taps;
      }
    }
    Launch launch =
        launch_for(grid, {"ops/conv/solvers/halo/halo.cu",
                          "halo_gemm",
                          {{"TAPS", spec_.taps()},
                           {"BACKWARD", spec_.pass == Pass::kBackwardData},
                           {"VECTORS", vectors_of(kTilings[grid.tile.variant], length)}}});
    launch.arguments.push_back({"halo", Value(params)});
    return launch;
  }

  const Spec& spec_;
  mm::Index taps_;  // The whole contraction's k, which counts them first, and its origin.
  mm::PerTensor origin_;
};

}  // namespace
}  // namespace halo

const Solver& mma_halo_solver() {
  static const PlannerSolver<ConvProblem, halo::Halo> kSolver(
      {"mma_halo", 1064, Family::kImplicitGemm});
  return kSolver;
}

}  // namespace warpsmith::conv
