#include "compat/cublas/exports/sized.hpp"

namespace warpsmith::cublas {
namespace {

// Only Hgemm and its batched forms take scalars of 16 bits.
template <class T>
Arithmetic arithmetic_for(const T* alpha) {
  return {.scalars = type_at(alpha).real};
}

// Gives `run` each group's number, and the place of its first matrix in the lists.
template <class Run>
void for_each_group(cublasHandle_t handle, Int groups, std::initializer_list<const void*> arrays,
                    const Int* sizes, const Run& run) {
  if (live(handle).pointer_mode == CUBLAS_POINTER_MODE_DEVICE) {
    throw not_supported("the pointer mode must be CUBLAS_POINTER_MODE_HOST");
  }
  require_at_least(groups, 0, "group_count");
  std::int64_t first = 0;
  for (Int group = 0; group < groups; first += sizes[group++]) {
    for (const void* array : arrays) non_null(array, "one of the arrays");
    non_null(sizes, "group_size");
    run(group, first);
  }
}

}  // namespace

extern "C" {

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
#define GEMM(name, T)                                                                             \
  cublasStatus_t SIZED(name)(                                                                     \
      cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, Int m, Int n, Int k, \
      const T* alpha, const T* a, Int lda, const T* b, Int ldb, const T* beta, T* c, Int ldc) {   \
    return api_call([&] {                                                                         \
      gemm(handle, {op_a, op_b, m, n, k, alpha, matrix(a, lda), matrix(b, ldb), beta,             \
                    matrix(c, ldc), Batch(), arithmetic_for(alpha)});                             \
    });                                                                                           \
  }
#define BATCHED_GEMMS(L, T)                                                                       \
  cublasStatus_t SIZED(cublas##L##gemmBatched)(                                                   \
      cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, Int m, Int n, Int k, \
      const T* alpha, const T* const a[], Int lda, const T* const b[], Int ldb, const T* beta,    \
      T* const c[], Int ldc, Int count) {                                                         \
    return api_call([&] {                                                                         \
      gemm(handle, {op_a, op_b, m, n, k, alpha, matrix(a, lda), matrix(b, ldb), beta,             \
                    matrix(c, ldc), Batch{count, true}, arithmetic_for(alpha)});                  \
    });                                                                                           \
  }                                                                                               \
  cublasStatus_t SIZED(cublas##L##gemmStridedBatched)(                                            \
      cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, Int m, Int n, Int k, \
      const T* alpha, const T* a, Int lda, long long stride_a, const T* b, Int ldb,               \
      long long stride_b, const T* beta, T* c, Int ldc, long long stride_c, Int count) {          \
    return api_call([&] {                                                                         \
      gemm(handle,                                                                                \
           {op_a, op_b, m, n, k, alpha, matrix(a, lda, stride_a), matrix(b, ldb, stride_b), beta, \
            matrix(c, ldc, stride_c), Batch{count}, arithmetic_for(alpha)});                      \
    });                                                                                           \
  }
#define GEMMS(L, T) GEMM(cublas##L##gemm_v2, T) BATCHED_GEMMS(L, T)
// NOLINTEND(bugprone-macro-parentheses)
FOR_EACH_NUMBER(GEMMS)
GEMM(cublasHgemm, __half)
BATCHED_GEMMS(H, __half)

cublasStatus_t SIZED(cublasSgemmEx)(cublasHandle_t handle, cublasOperation_t op_a,
                                    cublasOperation_t op_b, Int m, Int n, Int k, const float* alpha,
                                    const void* a, cudaDataType a_type, Int lda, const void* b,
                                    cudaDataType b_type, Int ldb, const float* beta, void* c,
                                    cudaDataType c_type, Int ldc) {
  return api_call([&] {
    gemm(handle, {op_a,
                  op_b,
                  m,
                  n,
                  k,
                  alpha,
                  {a, lda, 0, type_of(a_type, "Atype")},
                  {b, ldb, 0, type_of(b_type, "Btype")},
                  beta,
                  {c, ldc, 0, type_of(c_type, "Ctype")},
                  {},
                  arithmetic_for(alpha)});
  });
}

cublasStatus_t SIZED(cublasGemmEx)(cublasHandle_t handle, cublasOperation_t op_a,
                                   cublasOperation_t op_b, Int m, Int n, Int k, const void* alpha,
                                   const void* a, cudaDataType a_type, Int lda, const void* b,
                                   cudaDataType b_type, Int ldb, const void* beta, void* c,
                                   cudaDataType c_type, Int ldc, cublasComputeType_t compute,
                                   cublasGemmAlgo_t algorithm) {
  return api_call([&] {
    gemm(handle, {op_a,
                  op_b,
                  m,
                  n,
                  k,
                  alpha,
                  {a, lda, 0, type_of(a_type, "Atype")},
                  {b, ldb, 0, type_of(b_type, "Btype")},
                  beta,
                  {c, ldc, 0, type_of(c_type, "Ctype")},
                  {},
                  arithmetic_of(compute, algorithm)});
  });
}

cublasStatus_t SIZED(cublasGemmBatchedEx)(cublasHandle_t handle, cublasOperation_t op_a,
                                          cublasOperation_t op_b, Int m, Int n, Int k,
                                          const void* alpha, const void* const a[],
                                          cudaDataType a_type, Int lda, const void* const b[],
                                          cudaDataType b_type, Int ldb, const void* beta,
                                          void* const c[], cudaDataType c_type, Int ldc, Int count,
                                          cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  return api_call([&] {
    gemm(handle, {op_a,
                  op_b,
                  m,
                  n,
                  k,
                  alpha,
                  {a, lda, 0, type_of(a_type, "Atype")},
                  {b, ldb, 0, type_of(b_type, "Btype")},
                  beta,
                  {c, ldc, 0, type_of(c_type, "Ctype")},
                  {count, true},
                  arithmetic_of(compute, algorithm)});
  });
}

cublasStatus_t SIZED(cublasGemmStridedBatchedEx)(
    cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, Int m, Int n, Int k,
    const void* alpha, const void* a, cudaDataType a_type, Int lda, long long stride_a,
    const void* b, cudaDataType b_type, Int ldb, long long stride_b, const void* beta, void* c,
    cudaDataType c_type, Int ldc, long long stride_c, Int count, cublasComputeType_t compute,
    cublasGemmAlgo_t algorithm) {
  return api_call([&] {
    gemm(handle, {op_a,
                  op_b,
                  m,
                  n,
                  k,
                  alpha,
                  {a, lda, stride_a, type_of(a_type, "Atype")},
                  {b, ldb, stride_b, type_of(b_type, "Btype")},
                  beta,
                  {c, ldc, stride_c, type_of(c_type, "Ctype")},
                  {count},
                  arithmetic_of(compute, algorithm)});
  });
}

cublasStatus_t SIZED(cublasSgemmGroupedBatched)(
    cublasHandle_t handle, const cublasOperation_t op_a[], const cublasOperation_t op_b[],
    const Int m[], const Int n[], const Int k[], const float alpha[], const float* const a[],
    const Int lda[], const float* const b[], const Int ldb[], const float beta[], float* const c[],
    const Int ldc[], Int groups, const Int sizes[]) {
  return api_call([&] {
    for_each_group(handle, groups, {op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc},
                   sizes, [&](Int g, std::int64_t first) {
                     gemm(handle, {op_a[g],
                                   op_b[g],
                                   m[g],
                                   n[g],
                                   k[g],
                                   alpha + g,
                                   {a + first, lda[g]},
                                   {b + first, ldb[g]},
                                   beta + g,
                                   {c + first, ldc[g]},
                                   {sizes[g], true}});
                   });
  });
}

cublasStatus_t SIZED(cublasGemmGroupedBatchedEx)(
    cublasHandle_t handle, const cublasOperation_t op_a[], const cublasOperation_t op_b[],
    const Int m[], const Int n[], const Int k[], const void* alpha, const void* const a[],
    cudaDataType a_type, const Int lda[], const void* const b[], cudaDataType b_type,
    const Int ldb[], const void* beta, void* const c[], cudaDataType c_type, const Int ldc[],
    Int groups, const Int sizes[], cublasComputeType_t compute) {
  return api_call([&] {
    const Arithmetic arithmetic = arithmetic_of(compute, CUBLAS_GEMM_DEFAULT);
    if (arithmetic.scalars != DataType::kFp32) throw not_supported("computeType must be a 32F one");
    for_each_group(handle, groups, {op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc},
                   sizes, [&](Int g, std::int64_t first) {
                     gemm(handle, {op_a[g],
                                   op_b[g],
                                   m[g],
                                   n[g],
                                   k[g],
                                   static_cast<const float*>(alpha) + g,
                                   {a + first, lda[g], 0, type_of(a_type, "Atype")},
                                   {b + first, ldb[g], 0, type_of(b_type, "Btype")},
                                   static_cast<const float*>(beta) + g,
                                   {c + first, ldc[g], 0, type_of(c_type, "Ctype")},
                                   {sizes[g], true},
                                   arithmetic});
                   });
  });
}

}  // extern "C"
}  // namespace warpsmith::cublas
