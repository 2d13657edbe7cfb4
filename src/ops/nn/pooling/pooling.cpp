#include "core/error.hpp"
#include "ops/nn/common/launch.hpp"
#include "ops/nn/common/line.hpp"
#include "ops/nn/common/places.hpp"
#include "ops/nn/groups/solvers.hpp"
#include "ops/nn/layers.hpp"
#include "ops/nn/pooling/launches.hpp"

namespace warpsmith::nn {
namespace {

constexpr std::array<std::string_view, 3> kModeNames{"max", "avg", "avg_in"};  // By PoolingMode.
constexpr std::string_view kAxisLetters = "ncdhw";
constexpr int kMostIndexed = 256;

class PoolingProblem final : public GroupProblem {
 public:
  PoolingProblem(const PoolingSettings& settings, const Tensors& tensors, bool backward)
      : GroupProblem(pooling_layer(), tensors,
                     backward ? std::vector{kX, kY, kDy, kDx} : std::vector{kX, kY},
                     pooled_shape(settings, tensors.by_role[kX])),
        settings_(settings) {
    if (backward && (!is_max() || settings.indices)) {
      operands_[kX].access = operands_[kY].access = Access::kUnused;
    }
    if (!settings.indices) return;
    if (!is_max() || window_size() > kMostIndexed) {
      throw bad_input(
          "indices are asked for with mode {} and a window of {} elements; they need "
          "max, and at most {}",
          kModeNames[static_cast<int>(settings.mode)], window_size(), kMostIndexed);
    }
    const std::vector<std::int64_t>& y = tensor(kY).shape;
    operands_.push_back(
        {"indices", TensorDesc::contiguous(DataType::kUint8, {y[kN], y[kD], y[kH], y[kW], y[kC]}),
         backward ? Access::kRead : Access::kWrite});
  }

  std::vector<DataSet> data_sets() const override {
    // In the second, zero padding would win a maximum.
    return {{"rounding"}, {"negative ties", 1, -8, true}};
  }

  void derive_inputs(const DataSet& /*data*/, const InputEditor& inputs) const override {
    if (!is_backward() || !is_max()) return;
    if (settings_.indices) {
      std::vector<float> bytes = inputs.read(kDx + 1);
      for (float& byte : bytes) byte = std::fmod(byte, static_cast<float>(window_size()));
      return inputs.write(kDx + 1, bytes);
    }
    const std::vector<float> x = inputs.read(kX);
    std::vector<float> y = inputs.read(kY);
    for_each_window([&](const Place& out, Members in) {
      y[index_of(out, tensor(kY))] = x[first_largest(x, in)];
    });
    inputs.write(kY, y);
  }

  // Backward it scatters, where the kernel gathers.
  void reference(HostTensors& tensors, double /*depth*/) const override {
    const std::vector<float>& x = tensors[kX].given;
    std::vector<Bounded>& result = tensors[buffer(this->result()).operand].wanted;
    std::vector<Sum> sums(is_backward() ? result.size() : 0);
    for_each_window([&](const Place& place, Members in) {
      const std::int64_t out = index_of(place, tensor(kY));
      const Bounded count = settings_.mode == PoolingMode::kAverage ? static_cast<double>(in.size())
                                                                    : size_with_padding(place);
      if (is_backward() && settings_.indices) {
        const float chosen = tensors.back().given[channels_last_index(place)];
        for (const std::int64_t i : in) {
          if (place_in_window(place, i) == chosen) sums[i].add(tensors[kDy].given[out]);
        }
      } else if (is_backward() && is_max()) {
        sums[first_largest(x, in)].add(tensors[kDy].given[out]);
      } else if (is_backward()) {
        const Bounded share = tensors[kDy].given[out] / count;
        for (const std::int64_t i : in) sums[i].add(share);
      } else if (is_max()) {
        const std::int64_t largest = first_largest(x, in);
        result[out] = x[largest];
        if (settings_.indices) {
          tensors.back().wanted[channels_last_index(place)] = place_in_window(place, largest);
        }
      } else {
        Sum sum;
        for (const std::int64_t i : in) sum.add(x[i]);
        result[out] = sum.total() / count;
      }
    });
    for (std::size_t i = 0; i < sums.size(); ++i) result[i] = sums[i].total();
  }

  Refusal refuse_indices() const { return settings_.indices ? "takes no indices" : Refusal(); }
  Refusal require_indices() const { return settings_.indices ? Refusal() : "needs indices"; }
  Launch indexed() const { return indexed_launch(*this, settings_); }
  Launch general() const { return general_launch(*this, settings_); }
  // There, one thread walks a whole window.
  double window_us() const {
    constexpr double kElementUs = 0.1;
    return is_backward() ? 0 : kElementUs * window_size();
  }
  Refusal refuse_tiled() const {
    return settings_.indices ? refuse_indices() : refuse_tiles(*this, settings_);
  }
  Launch tiled() const { return tiled_launch(*this, settings_); }

  Refusal refuse_grouping() const override {
    if (settings_.indices) return refuse_indices();
    const std::vector<std::int64_t>& shape = tensor(kX).shape;
    if (settings_.padding != Place{} ||
        settings_.window != Place{1, 1, shape[kD], shape[kH], shape[kW]}) {
      return "takes only a window that is all of x, with no padding";
    }
    if (is_backward() && is_max()) return "does not take a maximum's backward pass";
    return {};
  }
  Grouping grouping() const override { return plane_grouping(*this, settings_); }

  Refusal refuse_spread() const {
    const Refusal refusal = refuse_grouping();
    return refusal ? refusal : refuse_spreading(*this);
  }
  Launch spread() const { return spreading_launch(*this); }

 private:
  bool is_max() const { return settings_.mode == PoolingMode::kMax; }

  double window_size() const {
    return static_cast<double>(settings_.window[kD]) * settings_.window[kH] * settings_.window[kW];
  }

  std::int64_t start_of(const Place& out, int axis) const {
    return out[axis] * settings_.stride[axis] - settings_.padding[axis];
  }

  // A last window that was rounded up reaches past the padding.
  double size_with_padding(const Place& out) const {
    double size = 1;
    for (const Axis d : {kD, kH, kW}) {
      size *= std::min(settings_.window[d],
                       tensor(kX).shape[d] + settings_.padding[d] - start_of(out, d));
    }
    return size;
  }

  // `member` is an index of x.
  float place_in_window(const Place& out, std::int64_t member) const {
    const Place in = place_of(member, tensor(kX).shape);
    std::int64_t place = 0;
    for (const Axis d : {kD, kH, kW})
      place = place * settings_.window[d] + in[d] - start_of(out, d);
    return static_cast<float>(place);
  }

  std::int64_t channels_last_index(const Place& out) const {
    return index_of({out[kN], out[kD], out[kH], out[kW], out[kC]}, operands_.back().desc);
  }

  static std::int64_t first_largest(const std::vector<float>& x, Members window) {
    return *std::ranges::max_element(window, {}, [&](std::int64_t i) { return x[i]; });
  }

  // Each output's place, and the indices of its window's elements. A plane has one thread.
  void for_each_window(const std::function<void(const Place&, Members)>& visit) const {
    for_each_place_apart(tensor(kY), {false, false, true, true, true}, [&](const Place& out) {
      thread_local std::vector<std::int64_t> members;
      Place first{}, end{};
      for (int d = 0; d < kRank; ++d) {
        const std::int64_t start = start_of(out, d);
        first[d] = std::max<std::int64_t>(start, 0);
        end[d] = std::min(start + settings_.window[d], tensor(kX).shape[d]);
      }
      members.clear();
      for_each_place(first, end,
                     [&](const Place& in) { members.push_back(index_of(in, tensor(kX))); });
      visit(out, members);
    });
  }

  std::unique_ptr<LayerProblem> clone() const override {
    return std::make_unique<PoolingProblem>(*this);
  }
  std::string flags() const override {
    const auto& [mode, window, stride, padding, round_up, indices] = settings_;
    const bool is_flat = tensor(kX).shape[kD] == 1 && tensor(kY).shape[kD] == 1 && window[kD] == 1;
    return fmt::format(
        "{}-y {} -x {} -p {} -q {} -v {} -u {} -m {}{}{} -F {}",
        is_flat ? "" : fmt::format("-Z {} -o {} -s {} ", window[kD], padding[kD], stride[kD]),
        window[kH], window[kW], padding[kH], padding[kW], stride[kH], stride[kW],
        kModeNames[static_cast<int>(mode)], round_up ? " --round_up 1" : "",
        indices ? " --indices 1" : "", direction());
  }

  PoolingSettings settings_;
};

LayerProblems parse(const Flags& flags) {
  flags.choice("pad_mode", std::array<std::string_view, 1>{"default"});
  PoolingSettings settings{static_cast<PoolingMode>(flags.choice("mode", kModeNames))};
  settings.round_up = flags.is_on("round_up");
  settings.indices = flags.is_on("indices");
  const TensorDesc x = flags.input();
  for (const Axis d : {kD, kH, kW}) {
    if (d == kD && x.shape[kD] == 1 && !flags.is_given("win_d")) continue;
    settings.window[d] = flags.integer(fmt::format("win_{}", kAxisLetters[d]), 1);
    settings.stride[d] = flags.integer(fmt::format("pool_stride_{}", kAxisLetters[d]), 1);
    settings.padding[d] = flags.integer(fmt::format("pad_{}", kAxisLetters[d]));
  }
  const Tensors tensors = flags.tensors(pooled_shape(settings, x));
  return flags.passes([&](bool backward) { return pooling_problem(settings, tensors, backward); });
}

}  // namespace

std::vector<std::int64_t> pooled_shape(const PoolingSettings& settings, const TensorDesc& x) {
  constexpr std::int64_t kLimit = 0x7FFFFFFF;
  if (static_cast<std::size_t>(settings.mode) >= kModeNames.size()) {
    throw bad_input("the pooling mode is {}; it must be from 0 to 2", int(settings.mode));
  }
  std::vector<std::int64_t> shape = x.shape;
  for (const Axis d : {kD, kH, kW}) {
    const std::int64_t window = settings.window[d], stride = settings.stride[d];
    const std::int64_t padding = settings.padding[d];
    const auto refusal = [&](std::string_view rule) {
      return bad_input(
          "along {} the size is {}, the window {}, the stride {} and the padding {}; {}",
          kAxisLetters[d], x.shape[d], window, stride, padding, rule);
    };
    if (std::min({x.shape[d], window, stride}) < 1 ||
        std::max({x.shape[d], window, stride}) > kLimit) {
      throw refusal("the first three must be from 1 to 2^31 - 1");
    }
    if (padding < 0 || padding >= window) {
      throw refusal("the padding must be at least 0 and less than the window");
    }
    const std::int64_t padded = x.shape[d] + 2 * padding;
    if (padded < window || padded > kLimit) {
      throw refusal("the padded size must be at least the window and less than 2^31");
    }
    shape[d] = (padded - window) / stride + 1;
    const bool is_cut = (padded - window) % stride != 0;
    if (settings.round_up && is_cut && shape[d] * stride < x.shape[d] + padding) ++shape[d];
  }
  return shape;
}

LayerPointer pooling_problem(const PoolingSettings& settings, const Tensors& tensors,
                             bool backward) {
  return std::make_shared<PoolingProblem>(settings, tensors, backward);
}

const Layer& pooling_layer() {
  using Solver = OneLaunchSolver<PoolingProblem>;
  static const Solver kGeneral(
      "portable_pooling", 1220,
      {&PoolingProblem::general, 0.2, &PoolingProblem::refuse_indices, &PoolingProblem::window_us});
  static const Solver kIndexed("indexed_pooling", 1224,
                               {&PoolingProblem::indexed, 0.6, &PoolingProblem::require_indices});
  static const Solver kTiled("tiled_pooling", 1221,
                             {&PoolingProblem::tiled, 0.9, &PoolingProblem::refuse_tiled});
  static const StridedSolver kGlobal("global_pooling", 1222);
  static const Solver kSpread("spread_pooling", 1223,
                              {&PoolingProblem::spread, 1, &PoolingProblem::refuse_spread});
  static const Layer kLayer{
      "pool",
      "Pooling",
      {{'W', "input", "100x3x32x32", "x: 4 or 5 sizes, then a layout or strides after a comma"},
       {'O', "output", "", "y, likewise"},
       {'H', "doutput", "", "dy, likewise"},
       {'D', "dinput", "", "dx, likewise"},
       {'Z', "win_d", "3", "Window depth"},
       {'y', "win_h", "3", "Window height"},
       {'x', "win_w", "3", "Window width"},
       {'s', "pool_stride_d", "1", "Stride in depth"},
       {'v', "pool_stride_h", "1", "Stride in height"},
       {'u', "pool_stride_w", "1", "Stride in width"},
       {'o', "pad_d", "0", "Padding in depth"},
       {'p', "pad_h", "0", "Padding in height"},
       {'q', "pad_w", "0", "Padding in width"},
       {'m', "mode", "max", "max, avg, or avg_in, which counts the padding"},
       {'z', "pad_mode", "default", "Only default"},
       {'\0', "round_up", "0", "Round the output's size up"},
       {'\0', "indices", "0", "Keep each maximum's place in its window, as a byte"},
       {'M', "index_position", "0", "Ignored: see --indices"},
       {'I', "index_type", "", "Ignored: see --indices"}},
      parse,
      {&kGeneral, &kTiled, &kGlobal, &kSpread, &kIndexed}};
  return kLayer;
}

}  // namespace warpsmith::nn
