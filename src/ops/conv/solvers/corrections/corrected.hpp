// A cost model counts what its author knew of. What it still gets wrong in the sweeps is learnt by
// small regression trees, which bench/fit_corrections.py writes into trees.inc.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "tune/solver.hpp"

namespace warpsmith::conv {

// The same solvers of a ConvProblem, with their estimates corrected on Hopper.
class CorrectedSolvers {
 public:
  explicit CorrectedSolvers(std::span<const Solver* const> solvers);

  std::span<const Solver* const> all() const { return pointers_; }

 private:
  std::vector<std::unique_ptr<Solver>> corrected_;
  std::vector<const Solver*> pointers_;
};

// For the fitters: the solver that one of those stands for, or else itself.
const Solver& uncorrected(const Solver& solver);

}  // namespace warpsmith::conv
