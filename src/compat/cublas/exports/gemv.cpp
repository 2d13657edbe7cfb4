#include "compat/cublas/exports/sized.hpp"

namespace warpsmith::cublas {
extern "C" {

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
#define BATCHED_GEMVS(L, In, Factor, Out)                                                          \
  cublasStatus_t SIZED(cublas##L##gemvBatched)(                                                    \
      cublasHandle_t handle, cublasOperation_t op, Int m, Int n, const Factor* alpha,              \
      const In* const a[], Int lda, const In* const x[], Int incx, const Factor* beta,             \
      Out* const y[], Int incy, Int count) {                                                       \
    return api_call([&] {                                                                          \
      gemv(handle, {op, m, n, alpha, matrix(a, lda), matrix(x, incx), beta, matrix(y, incy),       \
                    Batch{count, true}});                                                          \
    });                                                                                            \
  }                                                                                                \
  cublasStatus_t SIZED(cublas##L##gemvStridedBatched)(                                             \
      cublasHandle_t handle, cublasOperation_t op, Int m, Int n, const Factor* alpha, const In* a, \
      Int lda, long long stride_a, const In* x, Int incx, long long stride_x, const Factor* beta,  \
      Out* y, Int incy, long long stride_y, Int count) {                                           \
    return api_call([&] {                                                                          \
      gemv(handle, {op, m, n, alpha, matrix(a, lda, stride_a), matrix(x, incx, stride_x), beta,    \
                    matrix(y, incy, stride_y), Batch{count}});                                     \
    });                                                                                            \
  }
#define GEMVS(L, T)                                                                                \
  cublasStatus_t SIZED(cublas##L##gemv_v2)(cublasHandle_t handle, cublasOperation_t op, Int m,     \
                                           Int n, const T* alpha, const T* a, Int lda, const T* x, \
                                           Int incx, const T* beta, T* y, Int incy) {              \
    return api_call([&] {                                                                          \
      gemv(handle, {op, m, n, alpha, matrix(a, lda), matrix(x, incx), beta, matrix(y, incy)});     \
    });                                                                                            \
  }                                                                                                \
  BATCHED_GEMVS(L, T, T, T)
// NOLINTEND(bugprone-macro-parentheses)
FOR_EACH_NUMBER(GEMVS)
BATCHED_GEMVS(HSH, __half, float, __half)
BATCHED_GEMVS(HSS, __half, float, float)
BATCHED_GEMVS(TST, __nv_bfloat16, float, __nv_bfloat16)
BATCHED_GEMVS(TSS, __nv_bfloat16, float, float)

}  // extern "C"
}  // namespace warpsmith::cublas
