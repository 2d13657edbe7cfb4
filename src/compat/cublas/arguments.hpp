// Turns the arguments of a cuBLAS call into Warpsmith's types, refusing what cuBLAS would refuse.
#pragma once

#include <cublas_v2.h>

#include <optional>

#include "compat/stand_in/call.hpp"
#include "compat/stand_in/numbers.hpp"

// NVIDIA's header declares this type and no more.
struct cublasContext {
  cudaStream_t stream = nullptr;
  cublasPointerMode_t pointer_mode = CUBLAS_POINTER_MODE_HOST;
  cublasAtomicsMode_t atomics = CUBLAS_ATOMICS_NOT_ALLOWED;
  cublasMath_t math = CUBLAS_DEFAULT_MATH;
  int sm_count = 0;
};

namespace warpsmith::cublas {

using stand_in::enqueue;
using stand_in::Number, stand_in::NumberType, stand_in::Queue, stand_in::Tensor;

cublasStatus_t api_call(const std::function<void()>& body, const char* name = __builtin_FUNCTION());

template <class... Args>
stand_in::Rejection invalid_value(fmt::format_string<Args...> format, Args&&... args) {
  return stand_in::rejection(CUBLAS_STATUS_INVALID_VALUE, format, std::forward<Args>(args)...);
}

template <class... Args>
stand_in::Rejection not_supported(fmt::format_string<Args...> format, Args&&... args) {
  return stand_in::rejection(CUBLAS_STATUS_NOT_SUPPORTED, format, std::forward<Args>(args)...);
}

template <class T>
T* non_null(T* pointer, const char* name) {
  if (pointer == nullptr) throw invalid_value("{} is null", name);
  return pointer;
}

cublasContext& live(cublasHandle_t handle);
void require_at_least(std::int64_t value, std::int64_t least, const char* name);
void require_within(int value, int least, int most, const char* name);

// The type of alpha and beta, unless a call says otherwise.
inline NumberType scalars_for(NumberType type) { return type.is_wide() ? type : DataType::kFp32; }

struct Arithmetic {
  std::optional<DataType> scalars;  // If the call names it. They are complex if the result is.
  bool is_pedantic = false;         // No TF32, whatever the handle's math mode.
  bool is_fast = false;             // TF32, whatever it is.
};

// What the Ex forms say with enumerations.
NumberType type_of(cudaDataType type, const char* name);
Arithmetic arithmetic_of(cublasComputeType_t type, cublasGemmAlgo_t algorithm);

// alpha or beta. One on the device is read when the work runs, which for a graph is each time.
class Scalar {
 public:
  Scalar(const cublasContext& handle, const void* pointer, NumberType type, const char* name);
  explicit Scalar(double value) : value_(value) {}
  Number read(const Queue& queue) const;

 private:
  Number value_;
  const void* on_device_ = nullptr;
  NumberType type_ = DataType::kFp32;
};

// A column-major matrix, or a batch of them.
struct Matrix {
  const void* data;
  std::int64_t lead;  // The leading dimension; for a vector, the increment.
  std::int64_t batch_stride = 0;
  NumberType type = DataType::kFp32;
};

// Of a complex matrix, the tensor is the real parts. Each imaginary part comes after its own.
struct View : Tensor {
  NumberType type() const { return {desc.dtype, is_complex}; }

  bool is_complex = false;
  bool conjugates = false;
};

// op(matrix) as [rows, columns]. Checks the operation and the leading dimension.
View matrix_view(const Matrix& matrix, cublasOperation_t op, std::int64_t rows,
                 std::int64_t columns, const char* name);
// As [length, 1]. With a negative increment, BLAS begins at the far end.
View vector_view(const Matrix& vector, std::int64_t length);
View transposed(View matrix);

}  // namespace warpsmith::cublas
