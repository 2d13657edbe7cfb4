// The solvers and factorizations of cuBLAS and cuSOLVER, on one matrix or a batch. Each checks its
// arguments, and gives the work for a stream. That work computes on the host.
#pragma once

#include "compat/cublas/product.hpp"

namespace warpsmith::cublas {

using Work = std::function<void(Queue&)>;

// Vectors that lie one after another, one for each matrix: pivots, say. Null if they are not
// wanted.
struct Vectors {
  const void* data = nullptr;
  NumberType type = DataType::kInt32;
};

struct TriangularSystem {
  cublasSideMode_t side;
  cublasFillMode_t fill;
  cublasOperation_t op;
  cublasDiagType_t diagonal;
};
Work trsm(TriangularSystem system, std::int64_t m, std::int64_t n, Scalar alpha, const Matrix& a,
          const Matrix& b, Batch batch);

Work getrf(std::int64_t m, std::int64_t n, const Matrix& a, Vectors pivots, int* info,
           Batch batch = {});
Work getrs(cublasOperation_t op, std::int64_t n, std::int64_t columns, const Matrix& lu,
           Vectors pivots, const Matrix& b, Batch batch = {});
Work getri(std::int64_t n, const Matrix& lu, Vectors pivots, const Matrix& inverse, int* info,
           Batch batch);

Work potrf(cublasFillMode_t fill, std::int64_t n, const Matrix& a, int* info, Batch batch = {});
Work potrs(cublasFillMode_t fill, std::int64_t n, std::int64_t columns, const Matrix& factor,
           const Matrix& b, Batch batch = {});

// `scales` is a matrix of one column, whose leading dimension is not used.
Work geqrf(std::int64_t m, std::int64_t n, const Matrix& a, Matrix scales, Batch batch = {});
Work orgqr(std::int64_t m, std::int64_t n, std::int64_t k, const Matrix& qr, const void* scales);
Work ormqr(cublasSideMode_t side, cublasOperation_t op, std::int64_t m, std::int64_t n,
           std::int64_t k, const Matrix& qr, const void* scales, const Matrix& c);
Work gels(std::int64_t m, std::int64_t n, std::int64_t columns, const Matrix& a, const Matrix& c,
          int* info, Batch batch);

// With `wants_vectors` they replace a.
Work syev(bool wants_vectors, cublasFillMode_t fill, std::int64_t n, const Matrix& a,
          const void* values, int* info, Batch batch = {});

struct SingularVectors {
  enum class Extent { kNone, kThin, kFull };
  Extent extent;
  Matrix matrix;
  bool is_adjoint = false;
};
Work gesvd(std::int64_t m, std::int64_t n, const Matrix& a, const void* values,
           const SingularVectors& left, const SingularVectors& right, int* info, Batch batch = {});

}  // namespace warpsmith::cublas
