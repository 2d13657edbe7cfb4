#include "compat/cublas/exports/sized.hpp"

namespace warpsmith::cublas {
extern "C" {

cublasStatus_t SIZED(cublasSgemv_v2)(cublasHandle_t handle, cublasOperation_t op, Int m, Int n,
                                     const float* alpha, const float* a, Int lda, const float* x,
                                     Int incx, const float* beta, float* y, Int incy) {
  return api_call([&] { gemv(handle, {op, m, n, alpha, {a, lda}, {x, incx}, beta, {y, incy}}); });
}

cublasStatus_t SIZED(cublasSgemvBatched)(cublasHandle_t handle, cublasOperation_t op, Int m, Int n,
                                         const float* alpha, const float* const a[], Int lda,
                                         const float* const x[], Int incx, const float* beta,
                                         float* const y[], Int incy, Int count) {
  return api_call([&] {
    gemv(handle, {op, m, n, alpha, {a, lda}, {x, incx}, beta, {y, incy}, {count, true}});
  });
}

cublasStatus_t SIZED(cublasHSHgemvBatched)(cublasHandle_t handle, cublasOperation_t op, Int m,
                                           Int n, const float* alpha, const __half* const a[],
                                           Int lda, const __half* const x[], Int incx,
                                           const float* beta, __half* const y[], Int incy,
                                           Int count) {
  return api_call([&] {
    gemv(handle, {op,
                  m,
                  n,
                  alpha,
                  {a, lda, 0, kFp16},
                  {x, incx, 0, kFp16},
                  beta,
                  {y, incy, 0, kFp16},
                  {count, true}});
  });
}

cublasStatus_t SIZED(cublasHSSgemvBatched)(cublasHandle_t handle, cublasOperation_t op, Int m,
                                           Int n, const float* alpha, const __half* const a[],
                                           Int lda, const __half* const x[], Int incx,
                                           const float* beta, float* const y[], Int incy,
                                           Int count) {
  return api_call([&] {
    gemv(
        handle,
        {op, m, n, alpha, {a, lda, 0, kFp16}, {x, incx, 0, kFp16}, beta, {y, incy}, {count, true}});
  });
}

cublasStatus_t SIZED(cublasTSTgemvBatched)(cublasHandle_t handle, cublasOperation_t op, Int m,
                                           Int n, const float* alpha,
                                           const __nv_bfloat16* const a[], Int lda,
                                           const __nv_bfloat16* const x[], Int incx,
                                           const float* beta, __nv_bfloat16* const y[], Int incy,
                                           Int count) {
  return api_call([&] {
    gemv(handle, {op,
                  m,
                  n,
                  alpha,
                  {a, lda, 0, kBf16},
                  {x, incx, 0, kBf16},
                  beta,
                  {y, incy, 0, kBf16},
                  {count, true}});
  });
}

cublasStatus_t SIZED(cublasTSSgemvBatched)(cublasHandle_t handle, cublasOperation_t op, Int m,
                                           Int n, const float* alpha,
                                           const __nv_bfloat16* const a[], Int lda,
                                           const __nv_bfloat16* const x[], Int incx,
                                           const float* beta, float* const y[], Int incy,
                                           Int count) {
  return api_call([&] {
    gemv(
        handle,
        {op, m, n, alpha, {a, lda, 0, kBf16}, {x, incx, 0, kBf16}, beta, {y, incy}, {count, true}});
  });
}

cublasStatus_t SIZED(cublasSgemvStridedBatched)(cublasHandle_t handle, cublasOperation_t op, Int m,
                                                Int n, const float* alpha, const float* a, Int lda,
                                                long long stride_a, const float* x, Int incx,
                                                long long stride_x, const float* beta, float* y,
                                                Int incy, long long stride_y, Int count) {
  return api_call([&] {
    gemv(handle, {op,
                  m,
                  n,
                  alpha,
                  {a, lda, stride_a},
                  {x, incx, stride_x},
                  beta,
                  {y, incy, stride_y},
                  {count}});
  });
}

cublasStatus_t SIZED(cublasHSHgemvStridedBatched)(cublasHandle_t handle, cublasOperation_t op,
                                                  Int m, Int n, const float* alpha, const __half* a,
                                                  Int lda, long long stride_a, const __half* x,
                                                  Int incx, long long stride_x, const float* beta,
                                                  __half* y, Int incy, long long stride_y,
                                                  Int count) {
  return api_call([&] {
    gemv(handle, {op,
                  m,
                  n,
                  alpha,
                  {a, lda, stride_a, kFp16},
                  {x, incx, stride_x, kFp16},
                  beta,
                  {y, incy, stride_y, kFp16},
                  {count}});
  });
}

cublasStatus_t SIZED(cublasHSSgemvStridedBatched)(cublasHandle_t handle, cublasOperation_t op,
                                                  Int m, Int n, const float* alpha, const __half* a,
                                                  Int lda, long long stride_a, const __half* x,
                                                  Int incx, long long stride_x, const float* beta,
                                                  float* y, Int incy, long long stride_y,
                                                  Int count) {
  return api_call([&] {
    gemv(handle, {op,
                  m,
                  n,
                  alpha,
                  {a, lda, stride_a, kFp16},
                  {x, incx, stride_x, kFp16},
                  beta,
                  {y, incy, stride_y},
                  {count}});
  });
}

cublasStatus_t SIZED(cublasTSTgemvStridedBatched)(cublasHandle_t handle, cublasOperation_t op,
                                                  Int m, Int n, const float* alpha,
                                                  const __nv_bfloat16* a, Int lda,
                                                  long long stride_a, const __nv_bfloat16* x,
                                                  Int incx, long long stride_x, const float* beta,
                                                  __nv_bfloat16* y, Int incy, long long stride_y,
                                                  Int count) {
  return api_call([&] {
    gemv(handle, {op,
                  m,
                  n,
                  alpha,
                  {a, lda, stride_a, kBf16},
                  {x, incx, stride_x, kBf16},
                  beta,
                  {y, incy, stride_y, kBf16},
                  {count}});
  });
}

cublasStatus_t SIZED(cublasTSSgemvStridedBatched)(
    cublasHandle_t handle, cublasOperation_t op, Int m, Int n, const float* alpha,
    const __nv_bfloat16* a, Int lda, long long stride_a, const __nv_bfloat16* x, Int incx,
    long long stride_x, const float* beta, float* y, Int incy, long long stride_y, Int count) {
  return api_call([&] {
    gemv(handle, {op,
                  m,
                  n,
                  alpha,
                  {a, lda, stride_a, kBf16},
                  {x, incx, stride_x, kBf16},
                  beta,
                  {y, incy, stride_y},
                  {count}});
  });
}

}  // extern "C"
}  // namespace warpsmith::cublas
