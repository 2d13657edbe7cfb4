// Any pass as one contraction on AMD's matrix cores: on the inputs as they lie, or on copies of
// them with their channels last, which can be read in vectors whatever the windows.
#include "core/tensor.hpp"
#include "matmul/mfma/engine.hpp"
#include "ops/conv/layout.hpp"
#include "ops/conv/lower.hpp"
#include "ops/conv/problem.hpp"
#include "ops/tensor/elementwise/problem.hpp"
#include "tune/delegate.hpp"

namespace warpsmith::conv {
namespace {

// An input's copy. The copies start the workspace, in order.
struct Copy {
  OperandIndex input;
  tensor::ElementwiseProblem problem;
};

struct Repacking {
  explicit Repacking(const Spec& spec) {
    Spec packed = spec;
    for (const OperandIndex input : {kX, kW, kY}) {
      if (input == spec.result() || channels_innermost(spec, input)) continue;
      strides_of(packed, input) = dense_strides(spec, input, Layout::kNhwc);
      copies.push_back({input, tensor::ElementwiseProblem({.inputs = {{describe(spec, input)}},
                                                           .result = describe(packed, input),
                                                           .alignment = spec.alignment})});
    }
    product = lower(packed);
    for (const Copy& copy : copies) {
      mm::Tensor& tensor = product.tensors[copy.input];
      tensor.argument.content = start.reserve_workspace(tensor.elements * size_of(spec.dtype));
      tensor.alignment = kFullAlignment;
    }
  }

  std::vector<Copy> copies;
  mm::Contraction product;
  Recipe start;
};

class Repacked : Repacking, public mm::MfmaEngine {
 public:
  Repacked(const Spec& spec, const DeviceInfo& device)
      : Repacking(spec), MfmaEngine(Repacking::product, device) {}

  static Refusal refusal(const Spec& spec, const DeviceInfo& device) {
    if (Refusal refusal = mm::require_mfma(device)) return refusal;
    const Repacked repacked(spec, device);
    if (Refusal refusal = repacked.objection()) return refusal;
    if (repacked.load_bytes() > MfmaEngine(lower(spec), device).load_bytes()) return {};
    return "copies with the channels last would allow no wider loads";
  }

  double estimate_us(const Config& config) const {
    double us = MfmaEngine::estimate_us(config);
    for (const Copy& copy : copies) {
      const Delegate copier(copy.problem, device_);
      us += copier.solver->estimate_us(copy.problem, device_, copier.config);
    }
    return us;
  }

  Recipe build(const Config& config) const {
    Recipe recipe = start;
    for (const auto& [input, problem] : copies) {
      const Delegate copier(problem, device_);
      append_recipe(recipe, copier.solver->recipe(problem, device_, copier.config),
                    {{0, BufferRef{input}}, {1, product_.tensors[input].buffer()}});
    }
    append(recipe, config);
    return recipe;
  }
};

}  // namespace

const Solver& mfma_igemm_solver() {
  static const PlannerSolver<ConvProblem, mm::Lowered<ConvProblem, mm::MfmaEngine>> kSolver(
      {"mfma_igemm", 1110, Family::kImplicitGemm});
  return kSolver;
}

const Solver& mfma_igemm_repacked_solver() {
  static const PlannerSolver<ConvProblem, Repacked> kSolver(
      {"mfma_igemm_repacked", 1111, Family::kImplicitGemm});
  return kSolver;
}

}  // namespace warpsmith::conv
