#include "core/error.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"
#include "ops/nn/common/launch.hpp"
#include "ops/nn/common/line.hpp"
#include "ops/nn/common/places.hpp"
#include "ops/nn/layers.hpp"
#include "ops/nn/resize/params.h"

namespace warpsmith::nn {
namespace {

// By ResizeMode.
constexpr std::array<std::string_view, 3> kModeNames{"nearest", "linear", "linear_corners"};
// Past it, fp32 cannot tell the middle of one element from the next element.
constexpr std::int64_t kMostSize = 1 << 23;

struct Tap {
  std::int64_t input;
  Bounded weight;
};

class ResizeProblem final : public LayerProblem {
 public:
  ResizeProblem(ResizeMode mode, const Tensors& tensors, const std::vector<std::int64_t>& y_shape,
                bool backward)
      : LayerProblem(resize_layer(), tensors,
                     backward ? std::vector{kDy, kDx} : std::vector{kX, kY}, y_shape),
        mode_(mode) {}

  std::vector<DataSet> data_sets() const override { return {{"rounding"}}; }

  // Backward it scatters, where the kernel gathers.
  void reference(HostTensors& tensors, double /*depth*/) const override {
    const std::vector<float>& given = tensors[0].given;
    std::vector<Sum> sums(tensors[1].wanted.size());
    const std::array taps{taps_along(kD), taps_along(kH), taps_along(kW)};
    for_each_place_apart(output(), {false, false, true, true, true}, [&](const Place& place) {
      const std::int64_t out = index_of(place, output());
      for (const Tap& d : taps[0][place[kD]]) {
        for (const Tap& h : taps[1][place[kH]]) {
          for (const Tap& w : taps[2][place[kW]]) {
            const std::int64_t in =
                index_of({place[kN], place[kC], d.input, h.input, w.input}, tensor(kX));
            const float value = given[is_backward() ? out : in];
            sums[is_backward() ? in : out].add(is_linear() ? d.weight * h.weight * w.weight * value
                                                           : value);
          }
        }
      }
    });
    std::ranges::transform(sums, tensors[1].wanted.begin(), [](Sum sum) { return sum.total(); });
  }

  Launch launch() const {
    const int vector = vector_along(*this, kC);
    const int along = is_backward() || vector > 1 ? 1 : vector_along(*this, kW, {kY});
    // The places of a run share the work of finding their row.
    const int run = is_backward() ? 1 : std::max(along, vector > 1 ? 2 : 4);
    const std::vector<std::int64_t>& shape = tensor(result()).shape;
    const std::int64_t planes = tensor(result()).strides[kC] == 1 ? 1 : planes_of(shape[kC], run);
    const ResizeParams params{grid_of(*this, shape, {1, vector * planes, 1, 1, run}),
                              {axis(kD), axis(kH), axis(kW)},
                              static_cast<i32>(shape[kC])};
    KernelSpec kernel = kernel_of(*this, "ops/nn/resize/resize.cu", "resize");
    kernel.defines.insert(kernel.defines.end(),
                          {{"LINEAR", is_linear() ? 1 : 0},
                           {"AXES", changes(kD) + 2 * changes(kH) + 4 * changes(kW)},
                           {"VECTOR", vector},
                           {"RUN", run},
                           {"PLANES", planes},
                           {"ALONG", along}});
    Launch launch = launch_for(std::move(kernel), static_cast<std::int64_t>(params.grid.count));
    launch.arguments = {
        {"input", BufferRef{0}}, {"result", BufferRef{1}}, {"params", Value(params)}};
    return launch;
  }

 private:
  bool is_linear() const { return mode_ != ResizeMode::kNearest; }
  const TensorDesc& output() const { return tensor(is_backward() ? kDy : kY); }
  bool changes(Axis d) const { return tensor(kX).shape[d] != output().shape[d]; }

  // As many as leave a GPU its fill of threads, and a thread its registers.
  std::int64_t planes_of(std::int64_t channels, int run) const {
    constexpr std::int64_t kEnoughThreads = 1 << 17;
    const std::int64_t threads = element_count(tensor(result())) / run;
    const auto most = std::clamp<std::int64_t>(threads / kEnoughThreads, 1, std::min(16 / run, 8));
    return ceil_div(channels, ceil_div(channels, most));
  }

  // In fp32, as in PyTorch, so that both round to the same nearest input.
  ResizeAxis axis(Axis d) const {
    const auto in = static_cast<i32>(tensor(kX).shape[d]),
               out = static_cast<i32>(output().shape[d]);
    const int ends = mode_ == ResizeMode::kLinearCorners ? 1 : 0;
    const float step =
        out == ends ? 0 : static_cast<float>(in - ends) / static_cast<float>(out - ends);
    return {in, out, step, mode_ == ResizeMode::kLinear ? 0.5F : 0, step == 0 ? 0 : 1 / step};
  }

  // Of each output.
  std::vector<std::vector<Tap>> taps_along(Axis d) const {
    const ResizeAxis a = axis(d);
    std::vector<std::vector<Tap>> taps;
    for (int out = 0; out < a.out; ++out) {
      const double place =
          std::max(std::fma(a.step, static_cast<float>(out) + a.centre, -a.centre), 0.0F);
      const int below = static_cast<int>(place), last = a.in - 1;
      taps.push_back({{changes(d) ? std::min(below, last) : out, 1}});
      if (!is_linear() || !changes(d)) continue;
      taps.back()[0].weight = Bounded(1) - (place - below);
      taps.back().push_back({std::min(below + 1, last), place - below});
    }
    return taps;
  }

  std::unique_ptr<LayerProblem> clone() const override {
    return std::make_unique<ResizeProblem>(*this);
  }
  std::string flags() const override {
    const std::vector<std::int64_t>& y = output().shape;
    return fmt::format("{}--out_h {} --out_w {} -m {} -F {}",
                       changes(kD) ? fmt::format("--out_d {} ", y[kD]) : "", y[kH], y[kW],
                       kModeNames[static_cast<int>(mode_)], direction());
  }

  ResizeMode mode_;
};

LayerProblems parse(const Flags& flags) {
  const auto mode = static_cast<ResizeMode>(flags.choice("mode", kModeNames));
  std::vector<std::int64_t> shape = flags.input().shape;
  for (const auto& [d, flag] : {std::pair{kD, "out_d"}, {kH, "out_h"}, {kW, "out_w"}}) {
    if (flags.is_given(flag)) shape[d] = flags.integer(flag, 1);
  }
  const Tensors tensors = flags.tensors(shape);
  return flags.passes(
      [&](bool backward) { return resize_problem(mode, tensors, shape, backward); });
}

}  // namespace

LayerPointer resize_problem(ResizeMode mode, const Tensors& tensors,
                            const std::vector<std::int64_t>& y_shape, bool backward) {
  if (static_cast<std::size_t>(mode) >= kModeNames.size()) {
    throw bad_input("the resizing mode is {}; it must be from 0 to 2", static_cast<int>(mode));
  }
  for (const auto* shape : {&tensors.by_role[kX].shape, &y_shape}) {
    const auto [least, most] = std::ranges::minmax(std::span(*shape).subspan(kD));
    if (least < 1 || most > kMostSize) {
      throw bad_input("an image has the sizes {}; each must be from 1 to 2^23",
                      join(std::span(*shape).subspan(kD), "x"));
    }
  }
  return std::make_shared<ResizeProblem>(mode, tensors, y_shape, backward);
}

const Layer& resize_layer() {
  static const OneLaunchSolver<ResizeProblem> kSolver("portable_resize", 1280,
                                                      {&ResizeProblem::launch, 0.7});
  static const Layer kLayer{
      "resize",
      "Resize",
      {{'\0', "out_d", "", "Depth of y; by default that of x"},
       {'\0', "out_h", "", "Height of y, likewise"},
       {'\0', "out_w", "", "Width of y, likewise"},
       {'m', "mode", "linear", "nearest, linear, or linear_corners, which aligns the corners"}},
      parse,
      {&kSolver}};
  return kLayer;
}

}  // namespace warpsmith::nn
