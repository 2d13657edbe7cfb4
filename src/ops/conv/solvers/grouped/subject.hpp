// A pass with whatever its problem fuses to it, and the recipe around a kernel that computes it.
#pragma once

#include "ops/conv/both_gradients/problem.hpp"
#include "ops/conv/problem.hpp"
#include "ops/conv/solvers/grouped/geometry.hpp"

namespace warpsmith::conv::grouped {

struct Subject {
  Subject(const ConvProblem& problem);
  Subject(const PrologueProblem& problem);
  Subject(const BothGradientsProblem& problem);

  Geometry geometry() const;

  // How a kernel's blocks share a channel's statistics and weight gradient.
  struct Sums {
    Int splits;
    bool writes_partials;  // Of the weight gradient.
    Int products;          // That a thread adds into one weight's.
  };
  // Gives `launch` the arguments that data.cu, weights.cu and strips.cu have in common, and follows
  // it with the launches that finish its sums.
  Recipe recipe(Launch launch, Value params, const Sums& sums) const;

  const Spec &spec,
      &weights;  // The second is the weight gradient's pass, if the kernel finds that.
  std::optional<Prologue> prologue;
  WithDw with_dw = kNoDw;
};

}  // namespace warpsmith::conv::grouped
