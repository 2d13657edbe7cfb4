// Each family of cuBLAS's functions in its most general form. exports/ gives them their names.
#pragma once

#include "compat/cublas/product.hpp"

namespace warpsmith::cublas {

struct GemmCall {
  cublasOperation_t op_a, op_b;
  std::int64_t m, n, k;
  const void* alpha;
  Matrix a, b;
  const void* beta;
  Matrix c;
  Batch batch;
  Arithmetic arithmetic;
};

struct GemvCall {
  cublasOperation_t op;
  std::int64_t m, n;
  const void* alpha;
  Matrix a, x;
  const void* beta;
  Matrix y;
  Batch batch;
};

void gemm(cublasHandle_t handle, const GemmCall& call);
void gemv(cublasHandle_t handle, const GemvCall& call);
// With kConjugate, ger conjugates y and dot conjugates x.
enum class Form { kPlain, kConjugate };
void ger(cublasHandle_t handle, Form form, std::int64_t m, std::int64_t n, const void* alpha,
         const Matrix& x, const Matrix& y, const Matrix& a);
void dot(cublasHandle_t handle, Form form, std::int64_t n, const Matrix& x, const Matrix& y,
         const Matrix& result);

void axpy(cublasHandle_t handle, std::int64_t n, const void* alpha, const Matrix& x,
          const Matrix& y);
void copy(cublasHandle_t handle, std::int64_t n, const Matrix& x, const Matrix& y);
void scal(cublasHandle_t handle, std::int64_t n, const void* alpha, const Matrix& x);
// c = alpha * op(a) + beta * op(b). Its k is unused.
void geam(cublasHandle_t handle, const GemmCall& call);

// Between the host and the device. A vector is one row, whose leading dimension is its increment.
struct Transfer {
  std::int64_t rows, columns, element_bytes;
  const void* from;
  std::int64_t from_lead;
  void* to;
  std::int64_t to_lead;
};
enum class Direction { kToDevice, kToHost };
void transfer(Direction direction, const Transfer& matrix);
void transfer_async(Direction direction, const Transfer& matrix, cudaStream_t stream);

}  // namespace warpsmith::cublas
