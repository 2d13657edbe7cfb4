#pragma once

#include <array>

#include "ops/gemm/spec.hpp"
#include "tune/solver.hpp"

namespace warpsmith::gemm {

inline constexpr std::int64_t kMaxSize = (std::int64_t{1} << 31) - 1;
inline constexpr std::array<std::string_view, 3> kOperandNames{"a", "b", "c"};

// A Spec that has been checked, in canonical form: a stride that is never taken is 0, and a product
// that alpha cancels has no terms.
class GemmProblem final : public Problem {
 public:
  // Throws kBadInput, naming the value and the rule.
  explicit GemmProblem(const Spec& spec);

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

using GemmSolver = SolverOf<GemmProblem>;

std::span<const Solver* const> all_solvers();

}  // namespace warpsmith::gemm
