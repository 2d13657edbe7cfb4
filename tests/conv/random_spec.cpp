#include "conv/random_spec.hpp"

#include <algorithm>

#include "core/math.hpp"
#include "core/tensor.hpp"
#include "kernel/activation.hpp"
#include "ops/conv/geometry.hpp"
#include "ops/conv/layout.hpp"

namespace warpsmith::conv {
namespace {

constexpr std::int64_t kMostProducts = 12'000'000;
constexpr std::int64_t kMostElements = 120'000;

void draw_channels(Random& random, Spec& spec) {
  const std::int64_t family = random.between(0, 9);
  const auto aligned = [&] {
    return random.one_of({8, 16, 24, 32, 32, 40, 64, 64, 64, 72, 96, 128, 128, 136, 192, 264});
  };
  if (family < 4) {
    spec.c = aligned();
    spec.k = aligned();
    if (random.percent(10)) spec.groups = random.between(2, 3);
  } else if (family < 6) {
    spec.c = random.between(1, 70);
    spec.k = random.between(1, 70);
    if (random.percent(25)) spec.groups = random.between(2, 4);
  } else if (family == 6) {  // Few channels on one side.
    spec.c = random.between(1, 4);
    spec.k = random.percent(70) ? aligned() : random.between(1, 100);
    if (random.percent(35)) std::swap(spec.c, spec.k);
  } else if (family == 7) {  // Narrow groups.
    spec.c = random.one_of({2, 3, 4, 4, 8, 8, 16, 32});
    spec.k = random.percent(75) ? spec.c : random.one_of({1, 2, 4, 8, 16});
    spec.groups = random.one_of({2, 3, 4, 8, 16, 18, 32});
  } else {  // Depthwise.
    spec.groups = random.percent(70) ? aligned() : random.between(1, 70);
    if (random.percent(10)) spec.k = random.between(2, 3);
  }
}

AxisSettings draw_filter(Random& random, bool usual) {
  AxisSettings axis;
  if (usual) {
    axis.taps = random.one_of({1, 1, 1, 3, 3, 3, 3, 3, 5, 7});
    axis.stride = random.one_of({1, 1, 2});
    axis.pad = axis.pad_after = random.percent(85) ? axis.taps / 2 : 0;
    if (random.percent(8)) axis.pad = axis.pad_after = axis.pad * (axis.dilation = 2);
    if (random.percent(6)) {
      const std::int64_t patch = random.one_of({2, 4, 8});
      axis = {.taps = patch, .stride = patch};
    }
    return axis;
  }
  axis.taps = random.one_of({1, 2, 3, 3, 3, 4, 5, 7, 11, 33});
  axis.stride = random.one_of({1, 1, 1, 1, 2, 2, 3, 4, 9});
  axis.dilation = random.one_of({1, 1, 1, 1, 2, 3});
  axis.pad = random.between(0, 3);
  axis.pad_after = random.percent(60) ? axis.pad : random.between(-1, 4);
  return axis;
}

void draw_axes(Random& random, Spec& spec) {
  const int dims = random.one_of({1, 2, 2, 2, 2, 2, 2, 3});
  const bool usual = random.percent(70);
  const bool round_sizes = random.percent(45);
  AxisSettings settings = draw_filter(random, usual);
  for (int index = 3 - dims; index < 3; ++index) {
    if (!usual) settings = draw_filter(random, false);
    const std::int64_t most = dims == 1 ? 300 : dims == 2 ? 34 : 10;
    settings.input = random.between(1, most);
    if (round_sizes) settings.input = round_up(settings.input, random.one_of({2, 4, 8, 8}));
    const std::int64_t window = (settings.taps - 1) * settings.dilation + 1;
    settings.input = std::max(settings.input, window - settings.pad - settings.pad_after);
    spec.axes[index] = make_axis(settings, index, false);
  }
}

// The strides of a slice of a larger tensor.
Strides with_gaps(Random& random, const Spec& spec, OperandIndex tensor, Layout layout) {
  const Dims shape = shape_of(spec, tensor);
  const std::int64_t unit = random.one_of({1, 8, 8});
  std::vector<std::int64_t> strides(5);
  std::int64_t stride = random.percent(10) ? 2 : 1;
  for (const int dim : layout == Layout::kNhwc ? Dims{1, 4, 3, 2, 0} : Dims{4, 3, 2, 1, 0}) {
    strides[dim] = stride;
    stride *= shape[dim];
    if (shape[dim] > 1 && random.percent(50)) stride = round_up(stride + 1, unit);
  }
  return strides_from(strides);
}

void draw_layouts(Random& random, Spec& spec) {
  const Layout common = random.one_of({Layout::kNchw, Layout::kNhwc});
  // A kernel's ways to load and to store are chosen apart, and only mixed layouts pair them all.
  const bool mixed = random.percent(35);
  const bool views = random.percent(25);
  for (const OperandIndex tensor : {kX, kW, kY}) {
    const Layout own =
        random.percent(10) ? Layout::kChwn : random.one_of({Layout::kNchw, Layout::kNhwc});
    const Layout layout = mixed ? own : common;
    strides_of(spec, tensor) = views && random.percent(60) ? with_gaps(random, spec, tensor, layout)
                                                           : dense_strides(spec, tensor, layout);
  }
  if (random.percent(15)) spec.alignment = random.one_of({2, 4, 8});
}

void draw_epilogue(Random& random, Spec& spec) {
  if (random.percent(55)) return;
  spec.epilogue.alpha = random.one_of({1.0F, 1.0F, 0.5F, -1.3F});
  spec.epilogue.beta = random.one_of({0.0F, 0.0F, 0.0F, 0.0F, 1.0F, -0.7F});
  spec.epilogue.fp32_result = spec.pass == Pass::kBackwardWeights && random.percent(50);
  if (spec.pass == Pass::kBackwardWeights) return;
  using enum ActivationFunction;
  Epilogue& e = spec.epilogue;
  e.bias = random.percent(60);
  e.fp32_bias = random.percent(30);
  e.residual = random.percent(50);
  e.activation = random.one_of({kIdentity, kRelu, kRelu, kRelu6, kLeakyRelu, kSilu, kGelu,
                                kGeluTanh, kHardSwish, kHardSigmoid, kSigmoid});
  e.slope = 0.3F;
  e.per_image = random.percent(30);
  if (random.percent(60)) {
    e.norm = random.percent(30);
    e.norm_affine = e.norm && random.percent(70);
    e.fp32_norm = random.percent(50);
    e.preactivation = random.percent(25);
    e.moments = random.percent(40);
  } else {
    e.mask = has_two_slopes(e.activation) && random.percent(50);
    e.saved = !e.mask || random.percent(70);
    e.coefficients = e.saved && random.percent(70);
    e.sums = random.percent(70);
  }
  e.late_residual = e.residual && e.beta == 0 && !e.preactivation && random.percent(40);
}

}  // namespace

Spec random_spec(Random& random, Pass pass) {
  for (;;) {
    Spec spec{.pass = pass};
    spec.dtype =
        random.one_of({DataType::kFp32, DataType::kFp32, DataType::kFp16, DataType::kBf16});
    spec.tf32 = spec.dtype == DataType::kFp32 && random.percent(50);
    spec.batch = random.one_of({1, 2, 2, 3, 3, 5, 9});
    // The channels stay while the image shrinks to fit, or wide layers would be rare.
    draw_channels(random, spec);
    for (int attempt = 0; attempt < 4; ++attempt) {
      spec.axes = {};
      draw_axes(random, spec);
      const std::int64_t outputs = element_count(spec, kY);
      if (outputs * spec.c * spec.taps() > kMostProducts ||
          std::max({outputs, element_count(spec, kX), element_count(spec, kW)}) > kMostElements) {
        continue;
      }
      draw_layouts(random, spec);
      draw_epilogue(random, spec);
      return spec;
    }
  }
}

}  // namespace warpsmith::conv
