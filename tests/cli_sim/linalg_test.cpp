// The host's arithmetic behind cuSOLVER and cuFFT, against its definitions on seeded inputs.
#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <random>

#include "compat/linalg/fourier.hpp"
#include "compat/linalg/spectra.hpp"

namespace warpsmith::linalg {
namespace {

class HostAlgebra : public ::testing::Test {
 protected:
  Index size() { return static_cast<Index>(engine_() % 9) + 1; }

  Matrix random(Index rows, Index columns, bool is_complex) {
    std::uniform_real_distribution<double> part(-1, 1);
    Matrix result = Matrix::zeros(rows, columns);
    for (Number& value : result.values) value = {part(engine_), is_complex ? part(engine_) : 0};
    return result;
  }

 private:
  std::mt19937 engine_{3};
};

// a * diag(values) * b'
Matrix product(const Matrix& a, const Numbers& values, const Matrix& b) {
  Matrix result = Matrix::zeros(a.rows, b.rows);
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j < b.rows; ++j) {
      for (Index k = 0; k < std::ssize(values); ++k)
        result(i, j) += a(i, k) * values[k] * conj(b(j, k));
    }
  }
  return result;
}

void expect_near(const Numbers& got, const Numbers& wanted, double scale) {
  ASSERT_EQ(got.size(), wanted.size());
  for (std::size_t i = 0; i < got.size(); ++i)
    ASSERT_LE(std::abs(got[i] - wanted[i]), 1e-12 * scale);
}

void expect_spectrum_of(const Matrix& a, const Spectrum& spectrum, double scale, bool is_complex) {
  ASSERT_TRUE(spectrum.has_converged);
  expect_near(product(spectrum.left, spectrum.values, spectrum.right).values, a.values, scale);
  for (const Matrix& vectors : {spectrum.left.adjoint(), spectrum.right.adjoint()}) {
    expect_near(product(vectors, Numbers(vectors.columns, 1), vectors).values,
                Matrix::identity(vectors.rows, vectors.rows).values, 1);
    for (const Number value : vectors.values) ASSERT_TRUE(is_complex || value.imag() == 0);
  }
}

TEST_F(HostAlgebra, SpectraRebuildMatricesOfAnyRankAndScale) {
  for (int trial = 0; trial < 300; ++trial) {
    SCOPED_TRACE(trial);
    const bool is_complex = trial % 2 == 0;
    const double scale = std::pow(10.0, trial % 3 * 200 - 200);
    const Index rank = size() - 1;
    const Matrix left = random(size(), rank, is_complex), right = random(size(), rank, is_complex);
    const Matrix a = product(left, Numbers(rank, scale), right);
    expect_spectrum_of(a, singular_values(a, trial % 4 < 2), scale, is_complex);
    Numbers signs(rank, scale);
    std::fill_n(signs.begin(), rank / 2, -scale);
    const Matrix hermitian = product(left, signs, left);
    expect_spectrum_of(hermitian, eigenvalues(hermitian), scale, is_complex);
  }
}

TEST_F(HostAlgebra, AMatrixWithANanDoesNotConverge) {
  Matrix a = random(3, 3, false);
  a(2, 1) = NAN;
  EXPECT_FALSE(singular_values(a, true).has_converged);
  EXPECT_FALSE(eigenvalues(a).has_converged);
}

TEST_F(HostAlgebra, FourierTransformsOfEveryLengthAreTheirSums) {
  for (Index n = 1; n <= 70; ++n) {
    const int sign = n % 3 == 0 ? 1 : -1;
    const Matrix signals = random(2, n, true);
    Matrix wanted = Matrix::zeros(2, n);
    for (Index k = 0; k < n; ++k) {
      for (Index t = 0; t < n; ++t) {
        const Number turn =
            std::polar(1.0, sign * 2 * std::numbers::pi * static_cast<double>(k * t % n) /
                                static_cast<double>(n));
        for (const Index signal : {0, 1}) wanted(signal, k) += signals(signal, t) * turn;
      }
    }
    Numbers got = signals.values;
    fourier_transform(got, {n, 2}, 0, sign);
    expect_near(got, wanted.values, 1);
  }
}

}  // namespace
}  // namespace warpsmith::linalg
