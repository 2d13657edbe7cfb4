#include "core/error.hpp"
#include "ops/nn/common/launch.hpp"
#include "ops/nn/common/line.hpp"
#include "ops/nn/common/places.hpp"
#include "ops/nn/layers.hpp"

namespace warpsmith::nn {
namespace {

constexpr std::array<std::string_view, 2> kModeNames{"cross", "within"};
constexpr std::int64_t kLargestSize = 16;     // A window is held in registers.
constexpr std::int64_t kLargestRowsSize = 9;  // A window reaches no further than the next thread.

// By way of the logarithm, whose error grows with the exponent.
Bounded inverse_power(Bounded base, double beta) {
  return exp(-beta * through([](double v) { return std::log(v); }, base));
}

class LrnProblem final : public LayerProblem {
 public:
  LrnProblem(const Lrn& settings, const Tensors& tensors, bool backward)
      : LayerProblem(lrn_layer(), tensors,
                     backward ? std::vector{kX, kDy, kDx} : std::vector{kX, kY}),
        settings_(settings) {
    if (settings.size < 1 || settings.size > kLargestSize) {
      throw bad_input("the size is {}; it must be from 1 to {}", settings.size, kLargestSize);
    }
    require_finite(settings.alpha, "alpha");
    require_finite(settings.beta, "beta");
    require_finite(settings.k, "k");
    if (settings.alpha < 0 || settings.k <= 0) {
      throw bad_input("alpha is {} and k is {}; alpha must be at least 0, and k above 0",
                      settings.alpha, settings.k);
    }
  }

  // With the usual small alpha, only large inputs make the window matter.
  std::vector<DataSet> data_sets() const override { return {{"rounding"}, {"large", 100}}; }

  // Backward it scatters, where the kernel gathers.
  void reference(HostTensors& tensors, double /*depth*/) const override {
    const TensorDesc& desc = tensor(kX);
    const std::vector<float>& x = tensors[0].given;
    std::vector<Bounded>& result = tensors.back().wanted;
    std::vector<Sum> pulls(is_backward() ? x.size() : 0);
    const Bounded weight = rounded(this->weight(), 0);
    const bool within = settings_.within_channel;
    for_each_place_apart(desc, {false, !within, false, within, within}, [&](const Place& place) {
      Place first = place, end{};
      for (int d = 0; d < kRank; ++d) {
        const bool spans = within ? d >= kH : d == kC;
        const std::int64_t size = spans ? settings_.size : 1;
        first[d] = std::max<std::int64_t>(place[d] - (size - 1) / 2, 0);
        end[d] = std::min(place[d] + size / 2 + 1, desc.shape[d]);
      }
      Sum squares;
      for_each_place(first, end, [&](const Place& at) {
        const Bounded value = x[index_of(at, desc)];
        squares.add(value * value);
      });
      const std::int64_t i = index_of(place, desc);
      const Bounded base = settings_.k + weight * squares.total();
      result[i] = tensors[is_backward() ? 1 : 0].given[i] * inverse_power(base, settings_.beta);
      if (!is_backward()) return;
      const Bounded pull = result[i] * x[i] / base;
      for_each_place(first, end, [&](const Place& at) { pulls[index_of(at, desc)].add(pull); });
    });
    for (std::size_t i = 0; i < pulls.size(); ++i) {
      result[i] = result[i] - 2 * weight * settings_.beta * x[i] * pulls[i].total();
    }
  }

  Launch launch() const {
    const Axis axis = settings_.within_channel ? kW : kC, other = axis == kW ? kC : kW;
    // A thread's windows must fit in its registers, and a narrow thread needs more loads in flight.
    const bool holds_more =
        is_backward() && (settings_.within_channel || dtype() == DataType::kFp32);
    const int widest = settings_.size > 9 ? 1 : holds_more || settings_.size > 5 ? 2 : 4;
    const int vector = std::min(vector_along(*this, other), widest);
    // Going down rows, a thread also keeps sums for all that a window covers.
    const bool descends = settings_.within_channel && is_backward();
    const int within_run = descends && (vector > 1 || settings_.size > 5) ? 4 : 8;
    const int along = vector > 1 ? 1 : std::min(vector_along(*this, axis), within_run);
    const bool is_narrow = vector == 1 && tensor(kX).strides[axis] != 1;
    // Whole sectors are written only if neighbouring threads' vectors are neighbours.
    const bool is_one_vector = along == 4 && dtype() == DataType::kFp32;
    const int run = settings_.within_channel ? within_run : is_narrow ? 16 : is_one_vector ? 4 : 8;
    Place tile{1, 1, 1, 1, 1};
    tile[axis] = run;
    tile[other] = vector;
    tile[kH] = descends ? 16 : 1;
    const Grid grid = grid_of(*this, tensor(kX).shape, tile);
    Launch launch = launch_for(kernel_of(*this, "ops/nn/lrn/lrn.cu", "lrn"), grid.count);
    add_settings(launch, grid, axis);
    launch.kernel.defines.insert(
        launch.kernel.defines.end(),
        {{"RUN", run}, {"ROWS", tile[kH]}, {"VECTOR", vector}, {"ALONG", along}});
    return launch;
  }

  Refusal refuse_rows() const {
    if (!settings_.within_channel || !is_backward()) {
      return "takes only the backward pass within a channel";
    }
    if (settings_.size < 2 || settings_.size > kLargestRowsSize) {
      return fmt::format("the size is {}; it must be from 2 to {}", settings_.size,
                         kLargestRowsSize);
    }
    for (const Role role : {kX, kDy, kDx}) {
      if (tensor(role).strides[kW] != 1) return "takes only tensors with contiguous rows";
    }
    constexpr std::int64_t kFewestBands = 8;  // Of a block, which computes two more than it writes.
    const std::int64_t width = tensor(kX).shape[kW];
    const std::int64_t widest = rows_run() * kLayerThreads / kFewestBands;
    if (width <= widest) return {};
    return fmt::format("a row has {} elements; it must have at most {}", width, widest);
  }

  Launch rows_launch() const {
    constexpr int kRows = 4;
    const auto& shape = tensor(kX).shape;
    const int run = rows_run();
    Grid grid = grid_of(*this, shape, {1, 1, 1, kRows, run});
    grid.channels_innermost = 0;
    const std::int64_t band_threads = ceil_div(shape[kW], run);
    const std::int64_t written = (kLayerThreads / band_threads - 2) * band_threads;
    Launch launch =
        launch_for(kernel_of(*this, "ops/nn/lrn/rows.cu", "lrn_rows"),
                   ceil_div(static_cast<std::int64_t>(grid.count), written) * kLayerThreads);
    add_settings(launch, grid, kW);
    launch.arguments.push_back({"written_threads", Value(static_cast<u32>(written))});
    launch.kernel.defines.insert(launch.kernel.defines.end(),
                                 {{"ROWS", kRows},
                                  {"RUN", run},
                                  {"VECTOR", 1},
                                  {"ALONG", std::min(vector_along(*this, kW), run)}});
    return launch;
  }

 private:
  int rows_run() const { return dtype() == DataType::kFp32 || settings_.size > 5 ? 4 : 8; }

  // What both kernels take.
  void add_settings(Launch& launch, const Grid& grid, Axis axis) const {
    launch.arguments = {{"x", buffer(kX)},
                        {"dy", buffer(is_backward() ? kDy : kX)},
                        {"result", buffer(result())},
                        {"grid", Value(grid)},
                        {"length", Value(static_cast<u32>(tensor(kX).shape[axis]))},
                        {"height", Value(static_cast<u32>(tensor(kX).shape[kH]))},
                        {"weight", Value(static_cast<float>(weight()))},
                        {"beta", Value(settings_.beta)},
                        {"k", Value(settings_.k)}};
    const bool is_mild = std::abs(settings_.beta) <= 1 && settings_.k >= 0x1p-100F;
    launch.kernel.defines.insert(launch.kernel.defines.end(),
                                 {{"WITHIN", settings_.within_channel ? 1 : 0},
                                  {"SIZE", settings_.size},
                                  {"MILD", is_mild ? 1 : 0}});
  }

  // Of each square in a window.
  double weight() const {
    return double{settings_.alpha} / settings_.size /
           (settings_.within_channel ? settings_.size : 1);
  }

  std::unique_ptr<LayerProblem> clone() const override {
    return std::make_unique<LrnProblem>(*this);
  }
  std::string flags() const override {
    return fmt::format("-m {} -N {} -A {} -B {} -K {} -F {}", kModeNames[settings_.within_channel],
                       settings_.size, settings_.alpha, settings_.beta, settings_.k, direction());
  }

  Lrn settings_;
};

bool is_within_channel(const Flags& flags) {
  // MIOpen logs its enumerator, though its driver takes only the names.
  const std::string_view mode = flags.value("mode");
  return mode == "0" || (mode != "1" && flags.choice("mode", kModeNames) == 1);
}

LayerProblems parse(const Flags& flags) {
  const Lrn settings{flags.integer("lrnN", 1, kLargestSize), flags.real("alpha"),
                     flags.real("beta"), flags.real("lrnK"), is_within_channel(flags)};
  return flags.passes(
      [&](bool backward) { return lrn_problem(settings, flags.tensors(), backward); });
}

}  // namespace

LayerPointer lrn_problem(const Lrn& settings, const Tensors& tensors, bool backward) {
  return std::make_shared<LrnProblem>(settings, tensors, backward);
}

const Layer& lrn_layer() {
  static const OneLaunchSolver<LrnProblem> kSolver("portable_lrn", 1230,
                                                   {&LrnProblem::launch, 0.7});
  static const OneLaunchSolver<LrnProblem> kRows(
      "row_lrn", 1231, {&LrnProblem::rows_launch, 0.85, &LrnProblem::refuse_rows});
  static const Layer kLayer{"lrn",
                            "LRN",
                            {{'m', "mode", "within", "within (0) a channel, or cross (1) channels"},
                             {'N', "lrnN", "5", "The window's size"},
                             {'A', "alpha", "0.001", "The factor of the mean square"},
                             {'B', "beta", "0.75", "The exponent"},
                             {'K', "lrnK", "1", "Added before the power is taken"},
                             {'b', "back", "1", "Ignored: the backward pass needs nothing saved"}},
                            parse,
                            {&kSolver, &kRows}};
  return kLayer;
}

}  // namespace warpsmith::nn
