// Singular values and eigenvalues, by Jacobi's rotations. Only a matrix that is not finite fails
// to converge.
#pragma once

#include "compat/linalg/matrix.hpp"

namespace warpsmith::linalg {

// a = left * diag(values) * right'.
struct Spectrum {
  Numbers values;
  Matrix left, right;
  bool has_converged = true;
};

// The largest comes first. Unless `is_full`, there are only as many vectors as values.
Spectrum singular_values(const Matrix& a, bool is_full);
// Of the Hermitian matrix that has this lower triangle. The least comes first.
Spectrum eigenvalues(const Matrix& lower);

}  // namespace warpsmith::linalg
