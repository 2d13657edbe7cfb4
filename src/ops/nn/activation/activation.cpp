#include <fmt/core.h>

#include "kernel/activation.hpp"
#include "ops/activation_flag.hpp"
#include "ops/nn/common/launch.hpp"
#include "ops/nn/common/line.hpp"
#include "ops/nn/common/places.hpp"
#include "ops/nn/layers.hpp"
#include "tune/numeric/activation.hpp"

namespace warpsmith::nn {
namespace {

class ActivationProblem final : public LayerProblem {
 public:
  ActivationProblem(const Activation& settings, const Tensors& tensors, bool backward)
      : LayerProblem(activation_layer(), tensors,
                     backward ? std::vector{kX, kDy, kDx} : std::vector{kX, kY}),
        settings_(checked(settings)) {}

  std::vector<DataSet> data_sets() const override {
    return {{"rounding"}, {"saturation", 50}, {"corners", 2, 0, true}};
  }

  void reference(HostTensors& tensors, double /*depth*/) const override {
    const std::vector<float>& x = tensors[0].given;
    const numeric::ActivationReference function{settings_, dtype() == DataType::kFp32};
    in_parallel(std::ssize(x), 1, [&](std::int64_t first, std::int64_t end) {
      for (std::int64_t i = first; i < end; ++i) {
        tensors.back().wanted[i] =
            is_backward() ? function.gradient(x[i], tensors[1].given[i]) : function.activate(x[i]);
      }
    });
  }

  Launch launch() const {
    Launch launch = elementwise_launch(
        *this, kernel_of(*this, "ops/nn/activation/activation.cu", "activation"));
    launch.kernel.defines.emplace_back("FUNCTION", static_cast<int>(settings_.function));
    launch.arguments.push_back({"coefficients", Value(params_of(settings_))});
    return launch;
  }

 private:
  std::unique_ptr<LayerProblem> clone() const override {
    return std::make_unique<ActivationProblem>(*this);
  }
  std::string flags() const override {
    return fmt::format("-m {} -A {} -B {} -G {} -F {}", activation_word(settings_.function),
                       settings_.alpha, settings_.beta, settings_.gamma, direction());
  }

  Activation settings_;
};

LayerProblems parse(const Flags& flags) {
  const Activation settings{activation_of(flags, "mode"), flags.real("alpha"), flags.real("beta"),
                            flags.real("gamma")};
  return flags.passes(
      [&](bool backward) { return activation_problem(settings, flags.tensors(), backward); });
}

}  // namespace

LayerPointer activation_problem(const Activation& settings, const Tensors& tensors, bool backward) {
  return std::make_shared<ActivationProblem>(settings, tensors, backward);
}

const Layer& activation_layer() {
  static const OneLaunchSolver<ActivationProblem> kSolver("portable_activation", 1200,
                                                          {&ActivationProblem::launch});
  static const Layer kLayer{"activ",
                            "Activation",
                            {{'m', "mode", "3", kActivationFlagHelp},
                             {'A', "alpha", "1", "Of modes 2 and 6 to 10"},
                             {'B', "beta", "1", "Of modes 2, 6 and 10"},
                             {'G', "gamma", "1", "Of mode 6"}},
                            parse,
                            {&kSolver}};
  return kLayer;
}

}  // namespace warpsmith::nn
