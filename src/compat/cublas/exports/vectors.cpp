#include "compat/cublas/exports/sized.hpp"

namespace warpsmith::cublas {
extern "C" {

cublasStatus_t SIZED(cublasSger_v2)(cublasHandle_t handle, Int m, Int n, const float* alpha,
                                    const float* x, Int incx, const float* y, Int incy, float* a,
                                    Int lda) {
  return api_call([&] { ger(handle, m, n, alpha, {x, incx}, {y, incy}, {a, lda}); });
}

cublasStatus_t SIZED(cublasSdot_v2)(cublasHandle_t handle, Int n, const float* x, Int incx,
                                    const float* y, Int incy, float* result) {
  return api_call([&] { dot(handle, n, {x, incx}, {y, incy}, result); });
}

cublasStatus_t SIZED(cublasSaxpy_v2)(cublasHandle_t handle, Int n, const float* alpha,
                                     const float* x, Int incx, float* y, Int incy) {
  return api_call([&] { axpy(handle, n, alpha, {x, incx}, {y, incy}); });
}

cublasStatus_t SIZED(cublasScopy_v2)(cublasHandle_t handle, Int n, const float* x, Int incx,
                                     float* y, Int incy) {
  return api_call([&] { copy(handle, n, {x, incx}, {y, incy}); });
}

cublasStatus_t SIZED(cublasSscal_v2)(cublasHandle_t handle, Int n, const float* alpha, float* x,
                                     Int incx) {
  return api_call([&] { scal(handle, n, alpha, {x, incx}); });
}

cublasStatus_t SIZED(cublasSgeam)(cublasHandle_t handle, cublasOperation_t op_a,
                                  cublasOperation_t op_b, Int m, Int n, const float* alpha,
                                  const float* a, Int lda, const float* beta, const float* b,
                                  Int ldb, float* c, Int ldc) {
  return api_call(
      [&] { geam(handle, {op_a, op_b, m, n, 0, alpha, {a, lda}, {b, ldb}, beta, {c, ldc}}); });
}

}  // extern "C"
}  // namespace warpsmith::cublas
