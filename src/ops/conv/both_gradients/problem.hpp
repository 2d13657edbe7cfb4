#pragma once

#include <map>

#include "ops/conv/prologue/problem.hpp"

namespace warpsmith::conv {

// Backward data with a prologue, and the weight gradient from the same dy, which is then never
// written. x lies like dx, and dw like w.
class BothGradientsProblem final : public Problem {
 public:
  // After the prologue's operands.
  enum Operands : int { kInput = mm::kOperandCountWithPrologue, kWeightGradient, kCount };

  // Throws kBadInput, naming the value and the rule.
  BothGradientsProblem(const Spec& spec, const Prologue& prologue, bool fp32_dw, bool x_from_saved);

  const PrologueProblem& data() const { return data_; }
  const ConvProblem& weights() const { return weights_; }
  // Whether x is not given, but made from the epilogue's saved tensor.
  bool x_from_saved() const { return weights_from_saved_.has_value(); }
  // The second pass, with the prologue that makes its x if there is one, and where its operands
  // lie.
  const Problem& second() const;
  std::map<int, BufferRef> operands_of_second() const;

  std::string text() const override;
  std::vector<Operand> operands() const override;
  Work work() const override;
  int alignment() const override { return data_.alignment(); }
  std::unique_ptr<Problem> with_alignment(int bytes) const override;
  // Each has room for dy in its workspace, used or not, so that any can stand in for another.
  std::span<const Solver* const> solvers() const override;
  std::vector<std::unique_ptr<Trial>> trials(std::uint64_t seed) const override;

 private:
  PrologueProblem data_;
  ConvProblem weights_;
  std::optional<PrologueProblem> weights_from_saved_;
};

const Solver& hopper_both_gradients_solver();
const Solver& depthwise_both_gradients_solver();
const Solver& depthwise_strips_both_gradients_solver();
const Solver& separate_gradients_solver();

}  // namespace warpsmith::conv
