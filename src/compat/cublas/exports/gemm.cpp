#include "compat/cublas/exports/sized.hpp"

namespace warpsmith::cublas {
namespace {

constexpr Arithmetic kInHalf{.scalars = kFp16};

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

cublasStatus_t SIZED(cublasSgemm_v2)(cublasHandle_t handle, cublasOperation_t op_a,
                                     cublasOperation_t op_b, Int m, Int n, Int k,
                                     const float* alpha, const float* a, Int lda, const float* b,
                                     Int ldb, const float* beta, float* c, Int ldc) {
  return api_call(
      [&] { gemm(handle, {op_a, op_b, m, n, k, alpha, {a, lda}, {b, ldb}, beta, {c, ldc}}); });
}

cublasStatus_t SIZED(cublasHgemm)(cublasHandle_t handle, cublasOperation_t op_a,
                                  cublasOperation_t op_b, Int m, Int n, Int k, const __half* alpha,
                                  const __half* a, Int lda, const __half* b, Int ldb,
                                  const __half* beta, __half* c, Int ldc) {
  return api_call([&] {
    gemm(handle, {op_a,
                  op_b,
                  m,
                  n,
                  k,
                  alpha,
                  {a, lda, 0, kFp16},
                  {b, ldb, 0, kFp16},
                  beta,
                  {c, ldc, 0, kFp16},
                  {},
                  kInHalf});
  });
}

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
                  {c, ldc, 0, type_of(c_type, "Ctype")}});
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

cublasStatus_t SIZED(cublasSgemmBatched)(cublasHandle_t handle, cublasOperation_t op_a,
                                         cublasOperation_t op_b, Int m, Int n, Int k,
                                         const float* alpha, const float* const a[], Int lda,
                                         const float* const b[], Int ldb, const float* beta,
                                         float* const c[], Int ldc, Int count) {
  return api_call([&] {
    gemm(handle, {op_a, op_b, m, n, k, alpha, {a, lda}, {b, ldb}, beta, {c, ldc}, {count, true}});
  });
}

cublasStatus_t SIZED(cublasHgemmBatched)(cublasHandle_t handle, cublasOperation_t op_a,
                                         cublasOperation_t op_b, Int m, Int n, Int k,
                                         const __half* alpha, const __half* const a[], Int lda,
                                         const __half* const b[], Int ldb, const __half* beta,
                                         __half* const c[], Int ldc, Int count) {
  return api_call([&] {
    gemm(handle, {op_a,
                  op_b,
                  m,
                  n,
                  k,
                  alpha,
                  {a, lda, 0, kFp16},
                  {b, ldb, 0, kFp16},
                  beta,
                  {c, ldc, 0, kFp16},
                  {count, true},
                  kInHalf});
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

cublasStatus_t SIZED(cublasSgemmStridedBatched)(cublasHandle_t handle, cublasOperation_t op_a,
                                                cublasOperation_t op_b, Int m, Int n, Int k,
                                                const float* alpha, const float* a, Int lda,
                                                long long stride_a, const float* b, Int ldb,
                                                long long stride_b, const float* beta, float* c,
                                                Int ldc, long long stride_c, Int count) {
  return api_call([&] {
    gemm(handle, {op_a,
                  op_b,
                  m,
                  n,
                  k,
                  alpha,
                  {a, lda, stride_a},
                  {b, ldb, stride_b},
                  beta,
                  {c, ldc, stride_c},
                  {count}});
  });
}

cublasStatus_t SIZED(cublasHgemmStridedBatched)(cublasHandle_t handle, cublasOperation_t op_a,
                                                cublasOperation_t op_b, Int m, Int n, Int k,
                                                const __half* alpha, const __half* a, Int lda,
                                                long long stride_a, const __half* b, Int ldb,
                                                long long stride_b, const __half* beta, __half* c,
                                                Int ldc, long long stride_c, Int count) {
  return api_call([&] {
    gemm(handle, {op_a,
                  op_b,
                  m,
                  n,
                  k,
                  alpha,
                  {a, lda, stride_a, kFp16},
                  {b, ldb, stride_b, kFp16},
                  beta,
                  {c, ldc, stride_c, kFp16},
                  {count},
                  kInHalf});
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
    if (arithmetic.scalars != kFp32) throw not_supported("computeType must be a 32F one");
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
