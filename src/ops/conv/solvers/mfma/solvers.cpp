// Any pass as one contraction on AMD's matrix cores: on the inputs as they lie, or on copies of
// them with their channels last, which can be read in vectors whatever the windows.
#include <algorithm>
#include <map>

#include "core/tensor.hpp"
#include "matmul/mfma/engine.hpp"
#include "ops/conv/layout.hpp"
#include "ops/conv/lower.hpp"
#include "ops/conv/problem.hpp"
#include "ops/tensor/elementwise/problem.hpp"
#include "tune/delegate.hpp"

namespace warpsmith::conv {
namespace {

// The inputs that have a bit in `inputs` as copies, which start the workspace.
struct Repacking {
  Repacking(const Spec& spec, std::int64_t inputs) {
    Spec packed = spec;
    for (const OperandIndex input : {kX, kW, kY}) {
      if ((inputs >> input & 1) == 0) continue;
      strides_of(packed, input) = dense_strides(spec, input, Layout::kNhwc);
      copies.emplace(input, tensor::Elementwise{.inputs = {{describe(spec, input)}},
                                                .result = describe(packed, input),
                                                .alignment = spec.alignment});
    }
    lowered = lower(packed);
    for (const auto& [input, copy] : copies) {
      mm::Tensor& tensor = lowered.tensors[input];
      tensor.argument.content = start.reserve_workspace(tensor.elements * size_of(spec.dtype));
      tensor.alignment = kFullAlignment;
    }
  }

  std::map<OperandIndex, tensor::ElementwiseProblem> copies;
  mm::Contraction lowered;
  Recipe start;
};

// The engine's config, and `copies`: 1 for x, 2 for w and 4 for y, added up.
class Repacked {
 public:
  Repacked(const Spec& spec, const DeviceInfo& device) : spec_(spec), device_(device) {}

  static Refusal refusal(const Spec& spec, const DeviceInfo& device) {
    if (Refusal refusal = mm::require_mfma(device)) return refusal;
    if (!Repacked(spec, device).choices().empty()) return {};
    return "no copy with the channels last allows wider loads in a product that the engine takes";
  }

  std::vector<Config> configs() const {
    std::vector<RankedConfig> ranked;
    std::size_t most = 0;
    for (const std::int64_t inputs : choices()) {
      const Repacking repacking(spec_, inputs);
      const mm::MfmaEngine engine(repacking.lowered, device_);
      const std::vector<Config> own = engine.configs();
      const double us = copies_us(repacking);
      for (const Config& config : own) {
        ranked.push_back({config.with("copies", inputs), us + engine.estimate_us(config)});
      }
      most = std::max(most, own.size() / 2);
    }
    return shortlist(std::move(ranked), {.most = std::max<std::size_t>(most, 1)});
  }

  bool accepts(const Config& config) const {
    return std::ranges::any_of(choices(), [&](std::int64_t inputs) {
      return config == config.with("copies", inputs) &&
             mm::MfmaEngine(Repacking(spec_, inputs).lowered, device_)
                 .accepts(without_copies(config));
    });
  }

  double estimate_us(const Config& config) const {
    const Repacking repacking(spec_, config["copies"]);
    return copies_us(repacking) + mm::MfmaEngine(repacking.lowered, device_).estimate_us(config);
  }

  Recipe build(const Config& config) const {
    const Repacking repacking(spec_, config["copies"]);
    Recipe recipe = repacking.start;
    for (const auto& [input, copy] : repacking.copies) {
      const Delegate copier(copy, device_);
      append_recipe(recipe, copier.solver->recipe(copy, device_, copier.config),
                    {{0, BufferRef{input}}, {1, repacking.lowered.tensors[input].buffer()}});
    }
    mm::MfmaEngine(repacking.lowered, device_).append(recipe, config);
    return recipe;
  }

 private:
  static Config without_copies(const Config& config) {
    Config own;
    for (const auto& [name, value] : config.fields()) {
      if (name != "copies") own = own.with(name, value);
    }
    return own;
  }

  // The sets of inputs whose copies allow wider loads.
  std::vector<std::int64_t> choices() const {
    std::int64_t all = 0;
    for (const OperandIndex input : {kX, kW, kY}) {
      if (input != spec_.result() && !channels_innermost(spec_, input)) all |= 1 << input;
    }
    const int direct_bytes = mm::MfmaEngine(lower(spec_), device_).load_bytes();
    std::vector<std::int64_t> choices;
    for (std::int64_t inputs = all; inputs != 0; inputs = (inputs - 1) & all) {
      const mm::MfmaEngine engine(Repacking(spec_, inputs).lowered, device_);
      if (!engine.objection() && engine.load_bytes() > direct_bytes) choices.push_back(inputs);
    }
    return choices;
  }

  double copies_us(const Repacking& repacking) const {
    double us = 0;
    for (const auto& [input, copy] : repacking.copies) {
      const Delegate copier(copy, device_);
      us += copier.solver->estimate_us(copy, device_, copier.config);
    }
    return us;
  }

  const Spec& spec_;
  const DeviceInfo& device_;
};

}  // namespace

const Solver& mfma_igemm_solver() {
  static const PlannerSolver<ConvProblem, mm::Lowered<ConvProblem, mm::MfmaEngine>> kSolver(
      {"mfma_igemm", 1082, Family::kImplicitGemm});
  return kSolver;
}

const Solver& mfma_igemm_repacked_solver() {
  static const PlannerSolver<ConvProblem, Repacked> kSolver(
      {"mfma_igemm_repacked", 1083, Family::kImplicitGemm});
  return kSolver;
}

}  // namespace warpsmith::conv
