// The types that Warpsmith's own operations do not take: fp64, and complex numbers. Plain kernels
// serve them.
#pragma once

#include "compat/cublas/arguments.hpp"
#include "warpsmith/activation.hpp"

namespace warpsmith::cublas {

// What follows a product.
struct Epilogue {
  const void* bias = nullptr;  // One for each column.
  ActivationFunction activation = ActivationFunction::kNone;

  bool is_empty() const { return bias == nullptr && activation == ActivationFunction::kNone; }
};

// c = alpha * a b + beta * c, on matrices or batches of them. What has a factor of 0 is not read.
void wide_product(Queue& queue, Number alpha, const View& a, const View& b, Number beta,
                  const View& c, const Epilogue& epilogue);
// c = alpha * a + beta * c, likewise.
void wide_sum(Queue& queue, Number alpha, const View& a, Number beta, const View& c);

}  // namespace warpsmith::cublas
