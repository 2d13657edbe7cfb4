#include "compat/cublas/solvers.hpp"

#include "compat/cublas/exports/sized.hpp"

namespace warpsmith::cublas {
extern "C" {

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
#define TRIANGULAR(L, T)                                                                         \
  cublasStatus_t SIZED(cublas##L##trsm_v2)(cublasHandle_t handle, cublasSideMode_t side,         \
                                           cublasFillMode_t fill, cublasOperation_t op,          \
                                           cublasDiagType_t diagonal, Int m, Int n,              \
                                           const T* alpha, const T* a, Int lda, T* b, Int ldb) { \
    return api_call([&] {                                                                        \
      enqueue(live(handle).stream, trsm({side, fill, op, diagonal}, m, n,                        \
                                        {live(handle), alpha, type_at(alpha), "alpha"},          \
                                        matrix(a, lda), matrix(b, ldb), {}));                    \
    });                                                                                          \
  }                                                                                              \
  cublasStatus_t SIZED(cublas##L##trsmBatched)(                                                  \
      cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill, cublasOperation_t op, \
      cublasDiagType_t diagonal, Int m, Int n, const T* alpha, const T* const a[], Int lda,      \
      T* const b[], Int ldb, Int count) {                                                        \
    return api_call([&] {                                                                        \
      enqueue(live(handle).stream, trsm({side, fill, op, diagonal}, m, n,                        \
                                        {live(handle), alpha, type_at(alpha), "alpha"},          \
                                        matrix(a, lda), matrix(b, ldb), {count, true}));         \
    });                                                                                          \
  }

#define FACTORIZATIONS(L, T)                                                                       \
  cublasStatus_t cublas##L##getrfBatched(cublasHandle_t handle, int n, T* const a[], int lda,      \
                                         int* pivots, int* infos, int count) {                     \
    return api_call([&] {                                                                          \
      enqueue(live(handle).stream, getrf(n, n, matrix(a, lda), {pivots}, infos, {count, true}));   \
    });                                                                                            \
  }                                                                                                \
  cublasStatus_t cublas##L##getrsBatched(                                                          \
      cublasHandle_t handle, cublasOperation_t op, int n, int columns, const T* const a[],         \
      int lda, const int* pivots, T* const b[], int ldb, int* info, int count) {                   \
    return api_call([&] {                                                                          \
      enqueue(live(handle).stream,                                                                 \
              getrs(op, n, columns, matrix(a, lda), {pivots}, matrix(b, ldb), {count, true}));     \
      *non_null(info, "info") = 0;                                                                 \
    });                                                                                            \
  }                                                                                                \
  cublasStatus_t cublas##L##getriBatched(cublasHandle_t handle, int n, const T* const a[],         \
                                         int lda, const int* pivots, T* const c[], int ldc,        \
                                         int* infos, int count) {                                  \
    return api_call([&] {                                                                          \
      enqueue(live(handle).stream,                                                                 \
              getri(n, matrix(a, lda), {pivots}, matrix(c, ldc), infos, {count, true}));           \
    });                                                                                            \
  }                                                                                                \
  cublasStatus_t cublas##L##geqrfBatched(cublasHandle_t handle, int m, int n, T* const a[],        \
                                         int lda, T* const scales[], int* info, int count) {       \
    return api_call([&] {                                                                          \
      enqueue(live(handle).stream, geqrf(m, n, matrix(a, lda), matrix(scales, 1), {count, true})); \
      *non_null(info, "info") = 0;                                                                 \
    });                                                                                            \
  }                                                                                                \
  cublasStatus_t cublas##L##gelsBatched(cublasHandle_t handle, cublasOperation_t op, int m, int n, \
                                        int columns, T* const a[], int lda, T* const c[], int ldc, \
                                        int* info, int* infos, int count) {                        \
    return api_call([&] {                                                                          \
      if (op != CUBLAS_OP_N) throw not_supported("trans must be CUBLAS_OP_N");                     \
      enqueue(live(handle).stream,                                                                 \
              gels(m, n, columns, matrix(a, lda), matrix(c, ldc), infos, {count, true}));          \
      *non_null(info, "info") = 0;                                                                 \
    });                                                                                            \
  }

// NOLINTEND(bugprone-macro-parentheses)

FOR_EACH_NUMBER(TRIANGULAR)
#ifndef CUBLAS_WIDE_SIZES
FOR_EACH_NUMBER(FACTORIZATIONS)
#endif

}  // extern "C"
}  // namespace warpsmith::cublas
