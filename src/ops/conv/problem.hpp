#pragma once

#include "ops/conv/spec.hpp"
#include "tune/solver.hpp"

namespace warpsmith::conv {

// The most that a size, a stride of the filter or a padded extent may be, so coordinates fit in
// int.
inline constexpr std::int64_t kMaxSize = (std::int64_t{1} << 31) - 1;
inline constexpr std::array<std::string_view, 3> kAxisNames{"depth", "height", "width"};

// These throw kBadInput. They are for those who must compute with sizes before they have a Spec.
void check_size(std::string_view what, std::int64_t value, std::int64_t least);
void check_axis(const Axis& axis, int index);

std::vector<Operand> operands_of(const Spec& spec);

// A Spec that has been checked, in canonical form: dimensions of size 1 have a stride of 0.
class ConvProblem final : public Problem {
 public:
  // Throws kBadInput, naming the value and the rule.
  explicit ConvProblem(const Spec& spec);

  const Spec& spec() const { return spec_; }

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

using ConvSolver = SolverOf<ConvProblem>;

}  // namespace warpsmith::conv
