#include "compat/cublas/exports/sized.hpp"

namespace warpsmith::cublas {
extern "C" {

cublasStatus_t SIZED(cublasSetVector)(Int n, Int bytes, const void* x, Int incx, void* y,
                                      Int incy) {
  return api_call([&] { transfer(Direction::kToDevice, {1, n, bytes, x, incx, y, incy}); });
}

cublasStatus_t SIZED(cublasSetVectorAsync)(Int n, Int bytes, const void* x, Int incx, void* y,
                                           Int incy, cudaStream_t stream) {
  return api_call(
      [&] { transfer_async(Direction::kToDevice, {1, n, bytes, x, incx, y, incy}, stream); });
}

cublasStatus_t SIZED(cublasGetVector)(Int n, Int bytes, const void* x, Int incx, void* y,
                                      Int incy) {
  return api_call([&] { transfer(Direction::kToHost, {1, n, bytes, x, incx, y, incy}); });
}

cublasStatus_t SIZED(cublasGetVectorAsync)(Int n, Int bytes, const void* x, Int incx, void* y,
                                           Int incy, cudaStream_t stream) {
  return api_call(
      [&] { transfer_async(Direction::kToHost, {1, n, bytes, x, incx, y, incy}, stream); });
}

cublasStatus_t SIZED(cublasSetMatrix)(Int rows, Int columns, Int bytes, const void* a, Int lda,
                                      void* b, Int ldb) {
  return api_call([&] { transfer(Direction::kToDevice, {rows, columns, bytes, a, lda, b, ldb}); });
}

cublasStatus_t SIZED(cublasSetMatrixAsync)(Int rows, Int columns, Int bytes, const void* a, Int lda,
                                           void* b, Int ldb, cudaStream_t stream) {
  return api_call([&] {
    transfer_async(Direction::kToDevice, {rows, columns, bytes, a, lda, b, ldb}, stream);
  });
}

cublasStatus_t SIZED(cublasGetMatrix)(Int rows, Int columns, Int bytes, const void* a, Int lda,
                                      void* b, Int ldb) {
  return api_call([&] { transfer(Direction::kToHost, {rows, columns, bytes, a, lda, b, ldb}); });
}

cublasStatus_t SIZED(cublasGetMatrixAsync)(Int rows, Int columns, Int bytes, const void* a, Int lda,
                                           void* b, Int ldb, cudaStream_t stream) {
  return api_call(
      [&] { transfer_async(Direction::kToHost, {rows, columns, bytes, a, lda, b, ldb}, stream); });
}

}  // extern "C"
}  // namespace warpsmith::cublas
