// A convolution as the wgmma engine sees it.
#pragma once

#include "matmul/wgmma/repack.hpp"
#include "matmul/wgmma/tensor_maps.hpp"
#include "matmul/wgmma/tile_launch.hpp"
#include "ops/conv/layout.hpp"
#include "ops/conv/problem.hpp"
#include "ops/conv/solvers/hopper/cost.hpp"
#include "ops/conv/solvers/hopper/kernels/params.h"
#include "tune/planner.hpp"

namespace warpsmith::conv::hopper {

using mm::View;
using namespace mm::wgmma;

template <class Planner, class... Options>
PlannerSolver<ConvProblem, Planner, Options...> solver_of(std::string_view name, int id,
                                                          Options... options) {
  return PlannerSolver<ConvProblem, Planner, Options...>({name, id, Family::kImplicitGemm},
                                                         options...);
}

// Where a 1-tap axis with a stride only skips inputs, x's strides do the skipping instead.
Spec without_skipped_inputs(Spec spec);

// 2, unless the problem has a depth.
int spatial_rank(const Spec& spec);
// The windows of x.
Im2colRanges window_ranges(const Spec& spec);

// The bf16 pass that strict fp32 becomes (matmul/wgmma/pieces.cuh), but for its factors' shapes.
Spec in_pieces(Spec spec);
Refusal refuse_pieces(const Spec& spec);

// What every Hopper solver requires.
Refusal refuse_common(const Spec& spec, const DeviceInfo& device);

}  // namespace warpsmith::conv::hopper
