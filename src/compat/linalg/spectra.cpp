#include "compat/linalg/spectra.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

#include "compat/linalg/factors.hpp"

namespace warpsmith::linalg {
namespace {

constexpr int kMostSweeps = 100;

Number inner_product(const Matrix& a, Index first, Index second) {
  Number sum;
  for (Index i = 0; i < a.rows; ++i) sum += conj(a(i, first)) * a(i, second);
  return sum;
}

double norm_of(const Matrix& a) {
  double sum = 0;
  for (const Number value : a.values) sum = std::hypot(sum, std::abs(value));
  return sum;
}

// Makes two columns of `a` orthogonal, and turns those of `v` alike. False if they already are.
bool rotate(Matrix& a, Matrix& v, Index p, Index q) {
  const double first = inner_product(a, p, p).real(), second = inner_product(a, q, q).real();
  const Number overlap = inner_product(a, p, q);
  const double noise = static_cast<double>(a.rows) * DBL_EPSILON;
  if (std::abs(overlap) <= noise * std::sqrt(first * second) ||
      std::min(first, second) < DBL_MIN / DBL_EPSILON)
    return false;
  const double ratio = (second - first) / (2 * std::abs(overlap));
  const double tangent = std::copysign(1.0, ratio) / (std::abs(ratio) + std::hypot(1.0, ratio));
  const double cosine = 1 / std::hypot(1.0, tangent);
  const Number sine = cosine * tangent * (overlap / std::abs(overlap));
  for (Matrix* matrix : {&a, &v}) {
    for (Index i = 0; i < matrix->rows; ++i) {
      const Number x = (*matrix)(i, p), y = (*matrix)(i, q);
      (*matrix)(i, p) = cosine * x - conj(sine) * y;
      (*matrix)(i, q) = sine * x + cosine * y;
    }
  }
  return true;
}

bool make_orthogonal(Matrix& a, Matrix& v) {
  for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
    bool has_turned = false;
    for (Index q = 1; q < a.columns; ++q) {
      for (Index p = 0; p < q; ++p) has_turned |= rotate(a, v, p, q);
    }
    if (!has_turned) return true;
  }
  return false;
}

Matrix with_columns(const Matrix& a, const std::vector<Index>& order) {
  Matrix result = a;
  for (Index j = 0; j < a.columns; ++j)
    std::copy_n(a.values.begin() + order[j] * a.rows, a.rows, result.values.begin() + j * a.rows);
  return result;
}

std::vector<Index> indices(Index count) {
  std::vector<Index> all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace

Spectrum singular_values(const Matrix& a, bool is_full) {
  if (a.rows < a.columns) {
    Spectrum turned = singular_values(a.adjoint(), is_full);
    std::swap(turned.left, turned.right);
    return turned;
  }
  const Index n = a.columns;
  Spectrum result{Numbers(n, NAN), Matrix::identity(a.rows, is_full ? a.rows : n),
                  Matrix::identity(n, n), false};
  const double norm = norm_of(a);
  if (!std::isfinite(norm)) return result;
  Matrix columns = a;  // Scaled so that no square overflows.
  for (Number& value : columns.values) value /= std::max(norm, DBL_MIN);
  result.has_converged = make_orthogonal(columns, result.right);
  std::vector<double> lengths(n);
  for (Index j = 0; j < n; ++j) lengths[j] = std::sqrt(inner_product(columns, j, j).real());
  std::vector<Index> order = indices(n);
  std::ranges::stable_sort(order, std::greater{}, [&](Index j) { return lengths[j]; });
  result.right = with_columns(result.right, order);
  // R is diagonal, and Q has vectors for the columns that are zero too.
  columns = with_columns(columns, order);
  const Numbers scales = factor_qr(columns);
  for (Index j = 0; j < n; ++j) {
    result.values[j] = lengths[order[j]] * std::max(norm, DBL_MIN);
    result.left(j, j) = columns(j, j).real() < 0 ? -1 : 1;
  }
  apply_q(columns, scales, false, result.left);
  return result;
}

// With a shift that leaves none negative, they are the singular values.
Spectrum eigenvalues(const Matrix& lower) {
  Matrix a = lower;
  for (Index j = 0; j < a.rows; ++j) {
    a(j, j).imag(0);
    for (Index i = 0; i < j; ++i) a(i, j) = conj(a(j, i));
  }
  const double shift = 2 * norm_of(a);
  Matrix shifted = a;
  for (Number& value : shifted.values) value = -value;
  for (Index j = 0; j < a.rows; ++j) shifted(j, j) += shift;
  Spectrum result = singular_values(shifted, true);
  const Matrix& v = result.left = result.right;
  // Rayleigh's quotients lose no digits to the shift.
  for (Index k = 0; k < a.rows && result.has_converged; ++k) {
    double sum = 0;
    for (Index j = 0; j < a.rows; ++j) {
      for (Index i = 0; i < a.rows; ++i) sum += (conj(v(i, k)) * a(i, j) * v(j, k)).real();
    }
    result.values[k] = k > 0 ? std::max(sum, result.values[k - 1].real()) : sum;
  }
  return result;
}

}  // namespace warpsmith::linalg
