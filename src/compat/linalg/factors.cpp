#include "compat/linalg/factors.hpp"

#include <algorithm>
#include <cmath>

namespace warpsmith::linalg {
namespace {

void exchange_rows(Matrix& a, Index first, Index second) {
  for (Index j = 0; j < a.columns; ++j) std::swap(a(first, j), a(second, j));
}

// c -= scale * v v' c, from column `first` on. v is column k of `qr`, with an implied 1 in row k.
void reflect(const Matrix& qr, Index k, Number scale, Matrix& c, Index first) {
  if (scale == 0.0) return;
  for (Index j = first; j < c.columns; ++j) {
    Number sum = c(k, j);
    for (Index i = k + 1; i < c.rows; ++i) sum += conj(qr(i, k)) * c(i, j);
    sum *= scale;
    c(k, j) -= sum;
    for (Index i = k + 1; i < c.rows; ++i) c(i, j) -= qr(i, k) * sum;
  }
}

}  // namespace

void solve_triangular(const Matrix& a, Triangle triangle, Matrix& b) {
  const Index n = a.columns;
  for (Index j = 0; j < b.columns; ++j) {
    for (Index step = 0; step < n; ++step) {
      const Index k = triangle.is_lower ? step : n - 1 - step;
      if (!triangle.has_unit_diagonal) b(k, j) /= a(k, k);
      for (Index i = triangle.is_lower ? k + 1 : 0; i < (triangle.is_lower ? n : k); ++i)
        b(i, j) -= a(i, k) * b(k, j);
    }
  }
}

int factor_lu(Matrix& a, std::vector<Index>* pivots) {
  const auto size = [](Number value) { return std::abs(value.real()) + std::abs(value.imag()); };
  int info = 0;
  for (Index k = 0; k < std::min(a.rows, a.columns); ++k) {
    if (pivots != nullptr) {
      Index best = k;
      for (Index i = k + 1; i < a.rows; ++i) best = size(a(i, k)) > size(a(best, k)) ? i : best;
      exchange_rows(a, k, best);
      pivots->push_back(best + 1);
    }
    if (a(k, k) == 0.0) {
      if (info == 0) info = static_cast<int>(k + 1);
      continue;
    }
    for (Index i = k + 1; i < a.rows; ++i) a(i, k) /= a(k, k);
    for (Index j = k + 1; j < a.columns; ++j) {
      for (Index i = k + 1; i < a.rows; ++i) a(i, j) -= a(i, k) * a(k, j);
    }
  }
  return info;
}

void solve_lu(const Matrix& lu, const std::vector<Index>& pivots, Operation operation, Matrix& b) {
  if (operation == Operation::kPlain) {
    for (Index k = 0; k < std::ssize(pivots); ++k) exchange_rows(b, k, pivots[k] - 1);
    solve_triangular(lu, {.is_lower = true, .has_unit_diagonal = true}, b);
    return solve_triangular(lu, {}, b);
  }
  const Matrix turned = lu.transposed(operation == Operation::kAdjoint);
  solve_triangular(turned, {.is_lower = true}, b);
  solve_triangular(turned, {.has_unit_diagonal = true}, b);
  for (Index k = std::ssize(pivots); k-- > 0;) exchange_rows(b, k, pivots[k] - 1);
}

int factor_cholesky(Matrix& a) {
  for (Index k = 0; k < a.rows; ++k) {
    if (!(a(k, k).real() > 0)) return static_cast<int>(k + 1);
    const double root = std::sqrt(a(k, k).real());
    a(k, k) = root;
    for (Index i = k + 1; i < a.rows; ++i) a(i, k) /= root;
    for (Index j = k + 1; j < a.rows; ++j) {
      for (Index i = j; i < a.rows; ++i) a(i, j) -= a(i, k) * conj(a(j, k));
    }
  }
  return 0;
}

void solve_cholesky(const Matrix& lower, Matrix& b) {
  solve_triangular(lower, {.is_lower = true}, b);
  solve_triangular(lower.adjoint(), {}, b);
}

Numbers factor_qr(Matrix& a) {
  Numbers scales(std::min(a.rows, a.columns));
  for (Index k = 0; k < std::ssize(scales); ++k) {
    const Number head = a(k, k);
    double rest = 0;
    for (Index i = k + 1; i < a.rows; ++i) rest = std::hypot(rest, std::abs(a(i, k)));
    if (rest == 0 && head.imag() == 0) continue;
    const double diagonal = -std::copysign(std::hypot(rest, std::abs(head)), head.real());
    scales[k] = (diagonal - head) / diagonal;
    for (Index i = k + 1; i < a.rows; ++i) a(i, k) /= head - diagonal;
    a(k, k) = diagonal;
    reflect(a, k, conj(scales[k]), a, k + 1);
  }
  return scales;
}

void apply_q(const Matrix& qr, const Numbers& scales, bool is_adjoint, Matrix& c) {
  const Index count = std::ssize(scales);
  for (Index step = 0; step < count; ++step) {
    const Index k = is_adjoint ? step : count - 1 - step;
    reflect(qr, k, is_adjoint ? conj(scales[k]) : scales[k], c, 0);
  }
}

}  // namespace warpsmith::linalg
