// Factorizations in place, laid out as LAPACK lays them out. An `info` is 0, or the number from 1
// of the column at which the factorization broke down.
#pragma once

#include "compat/linalg/matrix.hpp"

namespace warpsmith::linalg {

struct Triangle {
  bool is_lower = false;
  bool has_unit_diagonal = false;
};
// Replaces the first a.columns rows of b by a's inverse times them. It reads only that triangle.
void solve_triangular(const Matrix& a, Triangle triangle, Matrix& b);

// Row i was exchanged with row pivots[i], which counts from 1. With no `pivots`, none is.
int factor_lu(Matrix& a, std::vector<Index>* pivots);
enum class Operation { kPlain, kTranspose, kAdjoint };
void solve_lu(const Matrix& lu, const std::vector<Index>& pivots, Operation operation, Matrix& b);

// These use only the lower triangle.
int factor_cholesky(Matrix& a);
void solve_cholesky(const Matrix& lower, Matrix& b);

// Returns the scales of the reflectors, which lie below R.
Numbers factor_qr(Matrix& a);
// Multiplies c from the left by their product Q, or by its adjoint.
void apply_q(const Matrix& qr, const Numbers& scales, bool is_adjoint, Matrix& c);

}  // namespace warpsmith::linalg
