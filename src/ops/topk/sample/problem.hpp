#pragma once

#include "ops/topk/problem.hpp"
#include "ops/topk/sample/spec.hpp"

namespace warpsmith::sampler {

// Logits of any rank as a matrix, and one of their arrays as a column. They throw kBadInput if the
// rows do not follow one another at one stride.
TensorDesc as_rows(const TensorDesc& logits);
Column as_column(const TensorDesc& tensor, const TensorDesc& logits, std::string_view name);

// A Spec that has been checked, in canonical form: a setting that has no effect has its default.
class SampleProblem final : public Problem {
 public:
  // Throws kBadInput, naming the value and the rule.
  explicit SampleProblem(Spec spec);

  const Spec& spec() const { return spec_; }
  std::int64_t rows() const { return spec_.logits.shape[0]; }
  std::int64_t vocabulary() const { return spec_.logits.shape[1]; }
  // The top-k of the same logits, whose kernels' parts and test data a draw shares.
  topk::TopkProblem selection(std::int64_t k) const;

  std::string text() const override;
  std::vector<Operand> operands() const override;
  Work work() const override;
  int alignment() const override { return spec_.alignment; }
  std::unique_ptr<Problem> with_alignment(int bytes) const override;
  std::span<const Solver* const> solvers() const override;
  std::vector<std::unique_ptr<Trial>> trials(std::uint64_t seed) const override;

 private:
  Spec spec_;
};

using SampleSolver = SolverOf<SampleProblem>;

std::span<const Solver* const> all_solvers();

}  // namespace warpsmith::sampler
