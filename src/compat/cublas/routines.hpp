// Each family of cuBLAS's functions in its most general form. exports/ gives them their names.
#pragma once

#include "compat/cublas/arguments.hpp"

namespace warpsmith::cublas {

struct Batch {
  std::int64_t count = 1;
  bool is_listed = false;  // Each operand's data is an array of pointers, on the device.
};

struct Arithmetic {
  DataType scalars = DataType::kFp32;
  bool is_pedantic = false;  // No TF32, whatever the handle's math mode.
  bool is_fast = false;      // TF32, whatever it is.
};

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
void ger(cublasHandle_t handle, std::int64_t m, std::int64_t n, const float* alpha, const Matrix& x,
         const Matrix& y, const Matrix& a);
void dot(cublasHandle_t handle, std::int64_t n, const Matrix& x, const Matrix& y, float* result);

// What the Ex forms say with enumerations.
DataType type_of(cudaDataType type, const char* name);
Arithmetic arithmetic_of(cublasComputeType_t type, cublasGemmAlgo_t algorithm);

void axpy(cublasHandle_t handle, std::int64_t n, const float* alpha, const Matrix& x,
          const Matrix& y);
void copy(cublasHandle_t handle, std::int64_t n, const Matrix& x, const Matrix& y);
void scal(cublasHandle_t handle, std::int64_t n, const float* alpha, const Matrix& x);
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
