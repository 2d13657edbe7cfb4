// The functions that take their types as arguments, and sizes of 64 bits.
#include "compat/cusolver/call.hpp"

namespace warpsmith::cusolver {
namespace {

Matrix typed(cudaDataType type, const void* data, std::int64_t lead,
             std::int64_t batch_stride = 0) {
  return {data, lead, batch_stride, cublas::type_of(type, "a matrix")};
}

}  // namespace

extern "C" {
// NOLINTBEGIN(readability-named-parameter): what a call does not use has no name.

cusolverStatus_t cusolverDnXgetrf_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t,
                                             std::int64_t, std::int64_t, cudaDataType, const void*,
                                             std::int64_t, cudaDataType, std::size_t* device_bytes,
                                             std::size_t* host_bytes) {
  return ask_for_workspace(handle, device_bytes, host_bytes);
}

cusolverStatus_t cusolverDnXgetrf(cusolverDnHandle_t handle, cusolverDnParams_t, std::int64_t m,
                                  std::int64_t n, cudaDataType type, void* a, std::int64_t lda,
                                  std::int64_t* pivots, cudaDataType, void*, std::size_t, void*,
                                  std::size_t, int* info) {
  return submit(handle,
                [&] { return getrf(m, n, typed(type, a, lda), {pivots, DataType::kInt64}, info); });
}

cusolverStatus_t cusolverDnXgetrs(cusolverDnHandle_t handle, cusolverDnParams_t,
                                  cublasOperation_t op, std::int64_t n, std::int64_t columns,
                                  cudaDataType type, const void* a, std::int64_t lda,
                                  const std::int64_t* pivots, cudaDataType b_type, void* b,
                                  std::int64_t ldb, int* info) {
  return submit(
      handle,
      [&] {
        return getrs(op, n, columns, typed(type, a, lda), {pivots, DataType::kInt64},
                     typed(b_type, b, ldb));
      },
      info);
}

cusolverStatus_t cusolverDnXpotrf_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t,
                                             cublasFillMode_t, std::int64_t, cudaDataType,
                                             const void*, std::int64_t, cudaDataType,
                                             std::size_t* device_bytes, std::size_t* host_bytes) {
  return ask_for_workspace(handle, device_bytes, host_bytes);
}

cusolverStatus_t cusolverDnXpotrf(cusolverDnHandle_t handle, cusolverDnParams_t,
                                  cublasFillMode_t fill, std::int64_t n, cudaDataType type, void* a,
                                  std::int64_t lda, cudaDataType, void*, std::size_t, void*,
                                  std::size_t, int* info) {
  return submit(handle, [&] { return potrf(fill, n, typed(type, a, lda), info); });
}

cusolverStatus_t cusolverDnXpotrs(cusolverDnHandle_t handle, cusolverDnParams_t,
                                  cublasFillMode_t fill, std::int64_t n, std::int64_t columns,
                                  cudaDataType type, const void* a, std::int64_t lda,
                                  cudaDataType b_type, void* b, std::int64_t ldb, int* info) {
  return submit(
      handle, [&] { return potrs(fill, n, columns, typed(type, a, lda), typed(b_type, b, ldb)); },
      info);
}

cusolverStatus_t cusolverDnXgeqrf_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t,
                                             std::int64_t, std::int64_t, cudaDataType, const void*,
                                             std::int64_t, cudaDataType, const void*, cudaDataType,
                                             std::size_t* device_bytes, std::size_t* host_bytes) {
  return ask_for_workspace(handle, device_bytes, host_bytes);
}

cusolverStatus_t cusolverDnXgeqrf(cusolverDnHandle_t handle, cusolverDnParams_t, std::int64_t m,
                                  std::int64_t n, cudaDataType type, void* a, std::int64_t lda,
                                  cudaDataType scales_type, void* scales, cudaDataType, void*,
                                  std::size_t, void*, std::size_t, int* info) {
  return submit(
      handle, [&] { return geqrf(m, n, typed(type, a, lda), typed(scales_type, scales, 1)); },
      info);
}

cusolverStatus_t cusolverDnXsyevd_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t,
                                             cusolverEigMode_t, cublasFillMode_t, std::int64_t,
                                             cudaDataType, const void*, std::int64_t, cudaDataType,
                                             const void*, cudaDataType, std::size_t* device_bytes,
                                             std::size_t* host_bytes) {
  return ask_for_workspace(handle, device_bytes, host_bytes);
}

cusolverStatus_t cusolverDnXsyevd(cusolverDnHandle_t handle, cusolverDnParams_t,
                                  cusolverEigMode_t mode, cublasFillMode_t fill, std::int64_t n,
                                  cudaDataType type, void* a, std::int64_t lda, cudaDataType,
                                  void* values, cudaDataType, void*, std::size_t, void*,
                                  std::size_t, int* info) {
  return submit(handle, [&] {
    return syev(wants_vectors(mode), fill, n, typed(type, a, lda), values, info);
  });
}

cusolverStatus_t cusolverDnXsyevBatched_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t,
                                                   cusolverEigMode_t, cublasFillMode_t,
                                                   std::int64_t, cudaDataType, const void*,
                                                   std::int64_t, cudaDataType, const void*,
                                                   cudaDataType, std::size_t* device_bytes,
                                                   std::size_t* host_bytes, std::int64_t) {
  return ask_for_workspace(handle, device_bytes, host_bytes);
}

cusolverStatus_t cusolverDnXsyevBatched(cusolverDnHandle_t handle, cusolverDnParams_t,
                                        cusolverEigMode_t mode, cublasFillMode_t fill,
                                        std::int64_t n, cudaDataType type, void* a,
                                        std::int64_t lda, cudaDataType, void* values, cudaDataType,
                                        void*, std::size_t, void*, std::size_t, int* info,
                                        std::int64_t count) {
  return submit(handle, [&] {
    return syev(wants_vectors(mode), fill, n, typed(type, a, lda, lda * n), values, info, {count});
  });
}

// NOLINTEND(readability-named-parameter)
}  // extern "C"
}  // namespace warpsmith::cusolver
