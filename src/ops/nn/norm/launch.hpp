// The host's side of kernels/operands.h, formulas.h and totals.h.
#pragma once

#include "ops/nn/common/launch.hpp"
#include "ops/nn/norm/kernels/params.h"
#include "ops/nn/norm/problem.hpp"

namespace warpsmith::nn {

// A kernel of kernels/`file`. A forward pass writes its mask only `with_mask`.
KernelSpec norm_kernel(const NormProblem& problem, std::string_view file, std::string entry,
                       int vector, bool with_mask = false);

// NORM_PARAMETERS, then `params`. `totals` replaces the caller's moments or sums.
std::vector<Argument> norm_arguments(const NormProblem& problem, Value params,
                                     std::optional<BufferRef> totals = {});

// Of x, dy, the result and, if there is a mask, its bits.
WalkStrides norm_strides(const NormProblem& problem);

// The elements in 16 bytes of the wider of x and y, or fewer if the pointers' alignment says so.
int widest_norm_vector(const NormProblem& problem);
// The widest vector along `dim`, if the `others` keep it aligned.
int vector_along(const Dim& dim, const Dims& others, int widest);
Dim in_vectors(Dim dim, int vector);

// As the caller would give them: in one part.
TotalsLayout whole_totals(const NormProblem& problem);
// With as many teams as leave each thread a few of a channel's `entries`.
TotalsLayout with_teams_for(TotalsLayout layout, std::int64_t entries);

bool wants_parameter_gradients(const NormProblem& problem);
// Adds up `totals` over their parts and images.
Launch parameter_gradients_launch(const NormProblem& problem, const TotalsLayout& layout,
                                  std::optional<BufferRef> totals = {});

// The problem's bytes at the speed of a copy.
double copy_us(const NormProblem& problem, const DeviceInfo& device);

}  // namespace warpsmith::nn
