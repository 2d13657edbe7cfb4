// A selection within another's recipe, such as that of a sample or of a transposed copy.
#pragma once

#include "ops/topk/problem.hpp"
#include "tune/delegate.hpp"

namespace warpsmith::topk {

// A problem with the solver and config that the cost model prefers for it.
class NestedSelection {
 public:
  NestedSelection(const Spec& spec, const DeviceInfo& device)
      : problem_(spec), device_(device), best_(problem_, device) {}

  double estimate_us() const { return best_.solver->estimate_us(problem_, device_, best_.config); }
  // Its operands are those of `recipe`, unless `moved` says where else they lie.
  void append_to(Recipe& recipe, const std::map<int, BufferRef>& moved) const {
    append_recipe(recipe, best_.solver->recipe(problem_, device_, best_.config), moved);
  }

 private:
  TopkProblem problem_;
  const DeviceInfo& device_;
  Delegate best_;
};

}  // namespace warpsmith::topk
