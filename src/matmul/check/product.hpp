#pragma once

#include <array>
#include <span>

#include "matmul/check/product_model.h"
#include "tune/numeric/site.hpp"

namespace warpsmith::mm {

// The two operands that a problem multiplies, and how. The product is not yet cut into tasks.
struct Factors {
  std::array<int, 2> operands;
  std::array<TensorDesc, 2> tensors;
  model::Product product;
};

// Adds the product to float64 `sums`, and its terms' squares to float `squares` unless that is
// null. Both are at the site. A null operand is all ones.
void add_product(const numeric::Site& site, const Factors& factors, std::span<void* const> operands,
                 void* sums, void* squares);

}  // namespace warpsmith::mm
