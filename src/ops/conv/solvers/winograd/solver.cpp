// Strict fp32 by Winograd's minimal filtering: transform two tensors, multiply them point by point
// with the GEMM kernel, and transform back. Taps along the depth stay part of the GEMM's sum.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/tensor.hpp"
#include "kernel/divisor.hpp"
#include "matmul/fma/engines.hpp"
#include "ops/conv/launch.hpp"
#include "ops/conv/layout.hpp"
#include "ops/conv/lower.hpp"
#include "ops/conv/problem.hpp"
#include "ops/conv/solvers/winograd/matrices.h"
#include "ops/conv/solvers/winograd/params.h"
#include "tune/cost.hpp"

namespace warpsmith::conv {
namespace {

const Fitted kTransformsUs{5};
const Fitted kTransformsPrice{1.18};

constexpr std::array kPlaneAxes{kHeight, kWidth};

// Backward data with unit strides is a forward pass over dy, with the filter reversed.
Spec as_forward(Spec spec) {
  if (spec.pass != Pass::kBackwardData) return spec;
  spec.pass = Pass::kForward;
  std::swap(spec.x, spec.y);
  std::swap(spec.c, spec.k);
  std::swap(spec.w.outer, spec.w.channel);
  for (int index = 0; index < 3; ++index) {
    Axis& axis = spec.axes[index];
    std::swap(axis.in, axis.out);
    axis.pad = axis.window() - 1 - axis.pad;
    spec.w.spatial[index] = -spec.w.spatial[index];
  }
  return spec;
}

// A problem cut into tiles with `points` points along each axis that has more than one tap.
class Tiling {
 public:
  Tiling(const Spec& original, std::int64_t points)
      : original_(original), spec_(as_forward(original)) {
    for (int i = 0; i < 2; ++i) {
      const Axis& axis = spec_.axes[kPlaneAxes[i]];
      points_[i] = axis.taps == 1 ? 1 : points;
      tiles_[i] = phases(i) * ceil_div(ceil_div(axis.out, axis.dilation), outputs(i));
    }
  }

  std::int64_t point_count() const { return points_[0] * points_[1]; }

  // The products, as a convolution with a group for each point, on dense transformed tensors.
  Spec product() const {
    Spec inner{
        .pass = spec_.pass, .groups = point_count() * spec_.groups, .c = spec_.c, .k = spec_.k};
    if (!is_flat()) {
      inner.batch = spec_.batch;
      inner.axes[kDepth] = spec_.axes[kDepth];
    }
    inner.axes[kWidth].in = inner.axes[kWidth].out = round_up(row_tiles(), 4);
    for (const OperandIndex image : {kX, kY}) {
      const Dims shape = shape_of(inner, image);
      strides_of(inner, image) = {
          shape[2] * shape[4], shape[0] * shape[2] * shape[4], {shape[4], 0, 1}};
    }
    const std::int64_t filters = inner.groups * inner.k;
    inner.w = spec_.pass == Pass::kForward ? Strides{1, filters * inner.taps(), {filters, 0, 0}}
                                           : dense_strides(inner, kW, Layout::kNchw);
    return inner;
  }

  // The transformed tensors lie in the workspace: x, y, and last w, which may have splits.
  mm::Contraction contraction() const {
    mm::Contraction c = lower(product());
    Recipe plan;
    for (const auto& [tensor, name] :
         {std::pair{kX, "image_points"}, {kY, "output_points"}, {kW, "filter_points"}}) {
      c.tensors[tensor].argument = {name, plan.reserve_workspace(4 * c.tensors[tensor].elements)};
    }
    return c;
  }

  Recipe recipe(const mm::Engine& engine, const Config& config) const;

 private:
  std::int64_t outputs(int i) const { return points_[i] - spec_.axes[kPlaneAxes[i]].taps + 1; }
  std::int64_t phases(int i) const {
    return std::min(spec_.axes[kPlaneAxes[i]].dilation, spec_.axes[kPlaneAxes[i]].out);
  }
  bool is_flat() const { return spec_.axes[kDepth].is_pointwise(); }
  std::int64_t row_tiles() const {
    return tiles_[0] * tiles_[1] * (is_flat() ? spec_.batch * spec_.axes[kDepth].in : 1);
  }

  WinogradImage image(OperandIndex tensor) const;
  WinogradFilter filter(std::int64_t splits) const;
  Launch launch(const char* entry, std::int64_t blocks, std::vector<Argument> arguments) const;
  double error_factor(std::int64_t longest_sum) const;

  Spec original_;
  Spec spec_;
  std::array<std::int64_t, 2> points_{};
  std::array<std::int64_t, 2> tiles_{};
};

WinogradImage Tiling::image(OperandIndex tensor) const {
  const Strides& strides = strides_of(spec_, tensor);
  const Dims shape = shape_of(spec_, tensor);
  WinogradImage image{.image_stride = static_cast<i32>(strides.outer),
                      .channel_stride = static_cast<i32>(strides.channel),
                      .depth_stride = static_cast<i32>(strides.spatial[kDepth]),
                      .depth = make_divisor(shape[2]),
                      .row_length = make_divisor(round_up(row_tiles(), 4)),
                      .rows = make_divisor(is_flat() ? 1 : shape[0] * shape[2]),
                      .row_tiles = static_cast<u32>(row_tiles())};
  image.count = shape[1] * image.rows.value * image.row_length.value;
  for (int i = 0; i < 2; ++i) {
    const Axis& axis = spec_.axes[kPlaneAxes[i]];
    image.stride[i] = strides.spatial[kPlaneAxes[i]];
    image.pad[i] = tensor == kX ? axis.pad : 0;
    image.extent[i] = shape[2 + kPlaneAxes[i]];
    image.dilation[i] = axis.dilation;
    image.phases[i] = make_divisor(phases(i));
    image.tiles[i] = make_divisor(tiles_[i]);
  }
  const std::array multiples{shape[4],
                             strides.outer,
                             strides.channel,
                             strides.spatial[kDepth],
                             strides.spatial[kHeight],
                             i64{spec_.alignment} / 4};
  image.by_vector = image.stride[1] == 1 && image.dilation[1] == 1 &&
                    std::ranges::all_of(multiples, [&](i64 n) { return n % outputs(1) == 0; });
  return image;
}

// Neighbouring threads take neighbours in the transformed filter, which is the larger tensor.
WinogradFilter Tiling::filter(std::int64_t splits) const {
  struct Digit {
    std::int64_t size, stride, transformed_stride;
  };
  const Strides inner = product().w;
  std::array<Digit, 4> digits{
      {{spec_.k, spec_.w.outer, inner.outer},
       {spec_.axes[kDepth].taps, spec_.w.spatial[kDepth], inner.spatial[kDepth]},
       {spec_.c, spec_.w.channel, inner.channel},
       {spec_.groups, original_.k * original_.w.outer, spec_.k * inner.outer}}};
  if (spec_.pass == Pass::kBackwardWeights) std::rotate(&digits[0], &digits[1], &digits[3]);

  WinogradFilter filter{.point_stride = static_cast<u32>(spec_.groups * spec_.k * inner.outer),
                        .count = 1,
                        .splits = static_cast<u32>(splits)};
  for (int d = 0; d < 4; ++d) {
    if (d < 3) filter.size[d] = make_divisor(digits[d].size);
    filter.stride[d] = digits[d].stride;
    filter.transformed_stride[d] = digits[d].transformed_stride;
    filter.count *= digits[d].size;
  }
  for (int i = 0; i < 2; ++i) filter.tap_stride[i] = spec_.w.spatial[kPlaneAxes[i]];
  for (int index = 0; index < 3; ++index) {
    filter.origin -= (spec_.axes[index].taps - 1) * std::min<i64>(spec_.w.spatial[index], 0);
  }
  return filter;
}

Launch Tiling::launch(const char* entry, std::int64_t blocks,
                      std::vector<Argument> arguments) const {
  return {{"ops/conv/solvers/winograd/transforms.cu",
           entry,
           {{"POINTS_H", points_[0]},
            {"POINTS_W", points_[1]},
            {"TAPS_H", spec_.axes[kHeight].taps},
            {"TAPS_W", spec_.axes[kWidth].taps}}},
          {.grid = {static_cast<u32>(blocks)}, .block = {kWinogradThreads}, .starts_early = true},
          std::move(arguments)};
}

// The RMS error over that of a direct sum, on data whose elements are alike and independent.
// Each point's sum has an error in proportion to its terms, and the last transform mixes those.
double Tiling::error_factor(std::int64_t longest_sum) const {
  constexpr double kTransformRoundings = 6 * kWinogradMaxPoints;
  const auto inner_terms = static_cast<double>(sum_length(product()));
  double variance =
      inner_terms * (static_cast<double>(longest_sum) +
                     inner_terms / static_cast<double>(longest_sum) + kTransformRoundings);
  double direct_terms = static_cast<double>(sum_length(original_));
  const double direct_roundings = direct_terms + 1;
  for (int i = 0; i < 2; ++i) {
    const Axis& axis = spec_.axes[kPlaneAxes[i]];
    double gain = 0;
    for (int point = 0; point < points_[i]; ++point) {
      double product = 1;
      for (const int which : {kWinogradInput, kWinogradFilter, kWinogradOutput}) {
        std::array<float, kWinogradMaxPoints> row{};
        winograd_row(which, points_[i], axis.taps, point, row.data());
        double squares = 0;
        for (const double entry : row) squares += entry * entry;
        product *= squares;
      }
      gain += product;
    }
    variance *= gain / (spec_.pass == Pass::kForward ? outputs(i) : axis.taps);

    // Terms in the padding make the direct sum smaller.
    std::int64_t inside = 0;
    for (std::int64_t tap = 0; tap < axis.taps; ++tap) {
      const std::int64_t first = tap * axis.dilation - axis.pad;
      inside += std::max<i64>(std::min(first + axis.out, axis.in) - std::max<i64>(first, 0), 0);
    }
    direct_terms *= static_cast<double>(std::max<i64>(inside, 1)) / (axis.taps * axis.out);
  }
  return 1 + std::sqrt(variance / (direct_terms * direct_roundings));
}

Recipe Tiling::recipe(const mm::Engine& engine, const Config& config) const {
  const auto& tensors = engine.product().tensors;
  const std::int64_t splits = config["splits"];
  const bool forward = spec_.pass == Pass::kForward;
  Recipe recipe{.workspace_bytes =
                    tensors[kW].buffer().byte_offset + 4 * splits * tensors[kW].elements};
  const auto blocks = [](u32 threads) { return ceil_div(threads, kWinogradThreads); };
  const WinogradImage x = image(kX);
  const WinogradImage y = image(kY);
  const WinogradFilter w = filter(splits);
  const Argument y_params{"output", Value(y)};
  const Argument w_params{"filter", Value(w)};

  const OperandIndex second = forward ? kW : kY;
  recipe.launches.push_back(
      launch(forward ? "transform_image_and_filter" : "transform_images",
             blocks(x.count) + blocks(forward ? w.count : y.count),
             {operand_argument(original_, original_.pass == Pass::kBackwardData ? kY : kX),
              tensors[kX].argument,
              {"image", Value(x)},
              {"image_blocks", Value(static_cast<u32>(blocks(x.count)))},
              operand_argument(original_, second),
              tensors[second].argument,
              forward ? w_params : y_params}));
  if (forward) {
    engine.append(recipe, config);
  } else {
    engine.append_partials(recipe, config);
  }
  Launch last =
      launch(forward ? "finish_image" : "finish_filter", blocks(forward ? y.count : w.count),
             {tensors[spec_.result()].argument, operand_argument(original_, original_.result()),
              forward ? y_params : w_params});
  add_epilogue(last, original_.epilogue);
  recipe.launches.front().kernel.defines = last.kernel.defines;  // One compilation serves both.
  recipe.launches.push_back(std::move(last));
  recipe.arithmetic = {.transform_error = error_factor(recipe.arithmetic.longest_sum)};
  return recipe;
}

// A config is the engine's, and `points`.
template <class Engine>
class Winograd {
 public:
  // A tile has at least two outputs along each axis.
  Winograd(const Spec& spec, const DeviceInfo& device) : spec_(spec), device_(device) {
    const std::int64_t taps = std::max(spec.axes[kHeight].taps, spec.axes[kWidth].taps);
    for (std::int64_t points = taps + 1; points <= kWinogradMaxPoints; ++points) {
      engines_.try_emplace(points, Tiling(spec, points).contraction(), device);
    }
  }

  static Refusal refusal(const Spec& spec, const DeviceInfo& device) {
    if (!spec.is_strict()) return "the type must be strict fp32";
    const std::int64_t height = spec.axes[kHeight].taps;
    const std::int64_t width = spec.axes[kWidth].taps;
    const std::int64_t taps = std::max(height, width);
    if ((taps != 3 && taps != 5) || (height != width && height * width != taps)) {
      return fmt::format("the filter is {}x{}; it must be 3x3, 5x5, or a row or column of 3 or 5",
                         height, width);
    }
    for (int index = 0; index < 3; ++index) {
      const Axis& axis = spec.axes[index];
      if (axis.stride == 1 && axis.pad < axis.window() && axis.pad_after() < axis.window())
        continue;
      return fmt::format(
          "the {} has stride {} and padding {}, {}; it needs stride 1 and less padding than {}",
          kAxisNames.at(index), axis.stride, axis.pad, axis.pad_after(), axis.window());
    }
    if (std::min(spec.c, spec.k) < 16) {
      return fmt::format("a group has {} and {} channels; the transforms pay from 16", spec.c,
                         spec.k);
    }
    if (lower(spec).reach() > mm::kMaxNarrowIndex || !offsets_fit_32_bits(spec)) {
      return "a tensor spans 2^31 elements or more with its padding";
    }
    // The largest tile has the smallest transformed images.
    return Winograd(spec, device).engines_.rbegin()->second.objection();
  }

  std::vector<Config> configs() const {
    std::vector<Config> all;
    for (const auto& [points, engine] : engines_) {
      if (engine.objection()) continue;
      for (const Config& config : engine.configs(may_split())) {
        all.push_back(config.with("points", points));
      }
    }
    return shortlist(std::move(all), [&](const Config& config) { return estimate_us(config); },
                     {.most = 6, .kind_fields = {"points"}, .most_of_a_kind = 5, .most_kinds = 2});
  }

  bool accepts(const Config& config) const {
    Config own;
    for (const auto& [name, value] : config.fields()) {
      if (name != "points") own = own.with(name, value);
    }
    return std::ranges::any_of(engines_, [&](const auto& each) {
      return config == own.with("points", each.first) && !each.second.objection() &&
             each.second.accepts(own) && (may_split() || own["splits"] == 1);
    });
  }

  double estimate_us(const Config& config) const {
    const Engine& engine = engines_.at(config["points"]);
    double elements = 0;
    for (const OperandIndex tensor : {kX, kW, kY}) {
      elements += element_count(spec_, tensor) + engine.product().tensors[tensor].elements;
    }
    return kTransformsUs + kTransformsPrice * cost::memory_us(device_, 4 * elements) +
           engine.estimate_us(config);
  }

  Recipe build(const Config& config) const {
    return Tiling(spec_, config["points"]).recipe(engines_.at(config["points"]), config);
  }

 private:
  // Only the filter's last transform adds splits.
  bool may_split() const { return spec_.pass == Pass::kBackwardWeights; }

  const Spec& spec_;
  const DeviceInfo& device_;
  std::map<std::int64_t, Engine> engines_;  // By the points.
};

}  // namespace

const Solver& ffma_winograd_solver() {
  static const PlannerSolver<ConvProblem, Winograd<mm::AsyncFmaEngine>> kSolver(
      {"ffma_winograd", 1002, Family::kWinograd});
  return kSolver;
}

const Solver& portable_winograd_solver() {
  static const PlannerSolver<ConvProblem, Winograd<mm::TiledFmaEngine>> kSolver(
      {"portable_winograd", 1005, Family::kWinograd});
  return kSolver;
}

}  // namespace warpsmith::conv
