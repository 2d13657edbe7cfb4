// For the functions whose pointers say what type a matrix has.
#pragma once

#include "compat/cublas/arguments.hpp"

namespace warpsmith::cublas {

inline NumberType type_at(const float* /*data*/) { return DataType::kFp32; }
inline NumberType type_at(const double* /*data*/) { return DataType::kFp64; }
inline NumberType type_at(const __half* /*data*/) { return DataType::kFp16; }
inline NumberType type_at(const __nv_bfloat16* /*data*/) { return DataType::kBf16; }
inline NumberType type_at(const cuComplex* /*data*/) { return {DataType::kFp32, true}; }
inline NumberType type_at(const cuDoubleComplex* /*data*/) { return {DataType::kFp64, true}; }
template <class T>
NumberType type_at(T* const* /*list*/) {
  return type_at(static_cast<T*>(nullptr));
}

template <class T>
Matrix matrix(const T* data, std::int64_t lead, std::int64_t batch_stride = 0) {
  return {data, lead, batch_stride, type_at(data)};
}

// X(letter, type), for the four types that BLAS names by a letter.
#define FOR_EACH_NUMBER(X) X(S, float) X(D, double) X(C, cuComplex) X(Z, cuDoubleComplex)

}  // namespace warpsmith::cublas
