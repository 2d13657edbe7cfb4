#pragma once

#include "matmul/contraction.hpp"
#include "ops/gemm/spec.hpp"

namespace warpsmith::gemm {

// With no windows, and only the inner digit of each index. Its tensors have the places kA, kB and
// kC. A batch that shares b becomes more rows of a, where the strides allow, and otherwise groups.
mm::Contraction lower(const Spec& spec);

}  // namespace warpsmith::gemm
