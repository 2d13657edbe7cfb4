// This folder is the arithmetic of the stand-ins for cuSOLVER and cuFFT. It runs on the host in
// complex fp64, in which real numbers stay real, and brings no library into the program.
#pragma once

#include <complex>
#include <cstdint>
#include <vector>

namespace warpsmith::linalg {

using Index = std::int64_t;
using Number = std::complex<double>;
using Numbers = std::vector<Number>;

// Column-major.
struct Matrix {
  static Matrix zeros(Index rows, Index columns) {
    return {rows, columns, Numbers(rows * columns)};
  }
  static Matrix identity(Index rows, Index columns) {
    Matrix result = zeros(rows, columns);
    for (Index i = 0; i < std::min(rows, columns); ++i) result(i, i) = 1;
    return result;
  }

  Number& operator()(Index row, Index column) { return values[row + column * rows]; }
  Number operator()(Index row, Index column) const { return values[row + column * rows]; }

  Matrix transposed(bool conjugates) const {
    Matrix result = zeros(columns, rows);
    for (Index j = 0; j < columns; ++j) {
      for (Index i = 0; i < rows; ++i)
        result(j, i) = conjugates ? conj((*this)(i, j)) : (*this)(i, j);
    }
    return result;
  }
  Matrix adjoint() const { return transposed(true); }

  Index rows = 0, columns = 0;
  Numbers values;
};

}  // namespace warpsmith::linalg
