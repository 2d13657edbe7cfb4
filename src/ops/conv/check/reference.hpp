#pragma once

#include "matmul/check/product.hpp"
#include "ops/conv/spec.hpp"

namespace warpsmith::conv {

mm::Factors factors_for_reference(const Spec& spec);

}  // namespace warpsmith::conv
