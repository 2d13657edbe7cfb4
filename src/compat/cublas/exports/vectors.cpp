#include "compat/cublas/exports/sized.hpp"

namespace warpsmith::cublas {
extern "C" {

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
#define VECTOR_PRODUCTS(L, suffix, T, form)                                                        \
  cublasStatus_t SIZED(cublas##L##ger##suffix)(cublasHandle_t handle, Int m, Int n,                \
                                               const T* alpha, const T* x, Int incx, const T* y,   \
                                               Int incy, T* a, Int lda) {                          \
    return api_call([&] {                                                                          \
      ger(handle, form, m, n, alpha, matrix(x, incx), matrix(y, incy), matrix(a, lda));            \
    });                                                                                            \
  }                                                                                                \
  cublasStatus_t SIZED(cublas##L##dot##suffix)(cublasHandle_t handle, Int n, const T* x, Int incx, \
                                               const T* y, Int incy, T* result) {                  \
    return api_call(                                                                               \
        [&] { dot(handle, form, n, matrix(x, incx), matrix(y, incy), matrix(result, 1)); });       \
  }
#define SUMS(L, T)                                                                              \
  cublasStatus_t SIZED(cublas##L##axpy_v2)(cublasHandle_t handle, Int n, const T* alpha,        \
                                           const T* x, Int incx, T* y, Int incy) {              \
    return api_call([&] { axpy(handle, n, alpha, matrix(x, incx), matrix(y, incy)); });         \
  }                                                                                             \
  cublasStatus_t SIZED(cublas##L##copy_v2)(cublasHandle_t handle, Int n, const T* x, Int incx,  \
                                           T* y, Int incy) {                                    \
    return api_call([&] { copy(handle, n, matrix(x, incx), matrix(y, incy)); });                \
  }                                                                                             \
  cublasStatus_t SIZED(cublas##L##scal_v2)(cublasHandle_t handle, Int n, const T* alpha, T* x,  \
                                           Int incx) {                                          \
    return api_call([&] { scal(handle, n, alpha, matrix(x, incx)); });                          \
  }                                                                                             \
  cublasStatus_t SIZED(cublas##L##geam)(                                                        \
      cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, Int m, Int n,      \
      const T* alpha, const T* a, Int lda, const T* beta, const T* b, Int ldb, T* c, Int ldc) { \
    return api_call([&] {                                                                       \
      geam(handle,                                                                              \
           {op_a, op_b, m, n, 0, alpha, matrix(a, lda), matrix(b, ldb), beta, matrix(c, ldc)}); \
    });                                                                                         \
  }
// NOLINTEND(bugprone-macro-parentheses)
FOR_EACH_NUMBER(SUMS)
VECTOR_PRODUCTS(S, _v2, float, Form::kPlain)
VECTOR_PRODUCTS(D, _v2, double, Form::kPlain)
VECTOR_PRODUCTS(C, u_v2, cuComplex, Form::kPlain)
VECTOR_PRODUCTS(Z, u_v2, cuDoubleComplex, Form::kPlain)
VECTOR_PRODUCTS(C, c_v2, cuComplex, Form::kConjugate)
VECTOR_PRODUCTS(Z, c_v2, cuDoubleComplex, Form::kConjugate)

cublasStatus_t SIZED(cublasDotEx)(cublasHandle_t handle, Int n, const void* x, cudaDataType x_type,
                                  Int incx, const void* y, cudaDataType y_type, Int incy,
                                  void* result, cudaDataType result_type,
                                  cudaDataType /*arithmetic*/) {
  return api_call([&] {
    dot(handle, Form::kPlain, n, {x, incx, 0, type_of(x_type, "x")},
        {y, incy, 0, type_of(y_type, "y")}, {result, 1, 0, type_of(result_type, "result")});
  });
}

}  // extern "C"
}  // namespace warpsmith::cublas
