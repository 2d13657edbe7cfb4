// With no images y and dx are empty, and every element of dw is a sum of no terms.
#include "ops/conv/problem.hpp"
#include "ops/conv/split_sum.hpp"

namespace warpsmith::conv {
namespace {

class EmptyBatch final : public ConvSolver {
 public:
  SolverIdentity identity() const override { return {"empty_batch", 1019, Family::kOther}; }

  Refusal refuse(const ConvProblem& problem, const DeviceInfo& /*device*/) const override {
    if (problem.spec().batch == 0) return std::nullopt;
    return "the batch size is " + std::to_string(problem.spec().batch) + "; it must be 0";
  }

  std::vector<Config> list_configs(const ConvProblem& /*problem*/,
                                   const DeviceInfo& /*device*/) const override {
    return {Config{}};
  }

  double estimate(const ConvProblem& problem, const DeviceInfo& device,
                  const Config& /*config*/) const override {
    return split_sum_us(problem.spec(), device, 0);
  }

  Recipe build(const ConvProblem& problem, const DeviceInfo& /*device*/,
               const Config& /*config*/) const override {
    const Spec& spec = problem.spec();
    Recipe recipe;
    if (spec.pass == Pass::kBackwardWeights) {
      append_split_sum(recipe, spec, BufferRef{BufferRef::kWorkspace}, 0, /*channels_last=*/false);
    }
    return recipe;
  }
};

}  // namespace

const Solver& empty_batch_solver() {
  static const EmptyBatch kSolver;
  return kSolver;
}

}  // namespace warpsmith::conv
