#include <fmt/core.h>

#include "ops/nn/groups/solvers.hpp"

namespace warpsmith::nn {

KernelSpec Grouping::kernel(const LayerProblem& problem, std::string_view frame) const {
  KernelSpec spec = kernel_of(problem, fmt::format("ops/nn/{}/{}.cu", operation, frame),
                              fmt::format("{}_{}", operation, frame));
  spec.defines.insert(spec.defines.end(), defines.begin(), defines.end());
  return spec;
}

std::vector<Argument> Grouping::arguments(BufferRef partials, Value params) const {
  std::vector<Argument> all = tensors;
  all.push_back({"partials", partials});
  all.push_back({"params", std::move(params)});
  all.insert(all.end(), context.begin(), context.end());
  return all;
}

Grouping GroupProblem::grouping_of(Role input, const AxisSet& reduced,
                                   std::string_view operation) const {
  const WalkStrides strides = strides_of(*this, input);
  return {operation, dims_of(*this, strides, reduced, false),
          dims_of(*this, strides, reduced, true), tensor_arguments(*this, input)};
}

}  // namespace warpsmith::nn
