#include "compat/cublas/arguments.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/tensor.hpp"

namespace warpsmith::cublas {

cublasStatus_t api_call(const std::function<void()>& body, const char* name) {
  return static_cast<cublasStatus_t>(stand_in::library_call(
      {CUBLAS_STATUS_NOT_SUPPORTED, CUBLAS_STATUS_EXECUTION_FAILED}, body, name));
}

cublasContext& live(cublasHandle_t handle) {
  return stand_in::Objects<cublasContext>::find(handle, "the handle",
                                                CUBLAS_STATUS_NOT_INITIALIZED);
}

void require_at_least(std::int64_t value, std::int64_t least, const char* name) {
  if (value < least) throw invalid_value("{} is {}; it must be at least {}", name, value, least);
}

void require_within(int value, int least, int most, const char* name) {
  if (value >= least && value <= most) return;
  throw invalid_value("{} is {}; it must be from {} to {}", name, value, least, most);
}

NumberType type_of(cudaDataType type, const char* name) {
  const NumberType number(type, name, CUBLAS_STATUS_NOT_SUPPORTED);
  if (!number.is_complex || size_of(number.real) > 2) return number;
  throw not_supported("{} is {}, which is not implemented", name, number.name());
}

Arithmetic arithmetic_of(cublasComputeType_t type, cublasGemmAlgo_t algorithm) {
  constexpr int kAutotune = 999;  // Older headers do not name it.
  if (algorithm >= CUBLAS_GEMM_DEFAULT_TENSOR_OP && algorithm != kAutotune) {
    require_within(algorithm, CUBLAS_GEMM_DEFAULT_TENSOR_OP, CUBLAS_GEMM_ALGO15_TENSOR_OP, "algo");
  } else if (algorithm != kAutotune) {
    require_within(algorithm, CUBLAS_GEMM_DEFAULT, CUBLAS_GEMM_ALGO23, "algo");
  }
  switch (static_cast<int>(type)) {
    case CUBLAS_COMPUTE_16F:
    case CUBLAS_COMPUTE_16F_PEDANTIC: return {.scalars = DataType::kFp16};
    // The inline overloads in NVIDIA's header translate a cudaDataType, but C has none of them.
    case CUDA_R_32F:
    case CUDA_C_32F:
    case CUBLAS_COMPUTE_32F: return {.scalars = DataType::kFp32};
    case CUDA_R_64F:
    case CUDA_C_64F:
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC: return {.scalars = DataType::kFp64};
    case CUBLAS_COMPUTE_32F_PEDANTIC: return {.scalars = DataType::kFp32, .is_pedantic = true};
    case CUBLAS_COMPUTE_32F_FAST_16F:
    case CUBLAS_COMPUTE_32F_FAST_16BF:
    case CUBLAS_COMPUTE_32F_FAST_TF32: return {.scalars = DataType::kFp32, .is_fast = true};
    default:
      throw not_supported("computeType is {}; only the 16F, 32F and 64F ones are implemented",
                          static_cast<int>(type));
  }
}

Scalar::Scalar(const cublasContext& handle, const void* pointer, NumberType type, const char* name)
    : type_(type) {
  if (handle.pointer_mode == CUBLAS_POINTER_MODE_DEVICE) {
    on_device_ = non_null(pointer, name);
    return;
  }
  value_ = stand_in::host_scalar(pointer, type.real, name, CUBLAS_STATUS_INVALID_VALUE);
  if (!type.is_complex) return;
  value_.imag(stand_in::host_scalar(static_cast<const char*>(pointer) + size_of(type.real),
                                    type.real, name, CUBLAS_STATUS_INVALID_VALUE));
}

Number Scalar::read(const Queue& queue) const {
  if (on_device_ == nullptr) return value_;
  return stand_in::first_elements(on_device_, type_, 1).read(queue)[0];
}

View matrix_view(const Matrix& matrix, cublasOperation_t op, std::int64_t rows,
                 std::int64_t columns, const char* name) {
  require_within(op, CUBLAS_OP_N, CUBLAS_OP_C, fmt::format("the operation on {}", name).c_str());
  if (op != CUBLAS_OP_N) {
    View view = transposed(matrix_view(matrix, CUBLAS_OP_N, columns, rows, name));
    view.conjugates = op == CUBLAS_OP_C;
    return view;
  }
  require_at_least(matrix.lead, std::max<std::int64_t>(rows, 1),
                   fmt::format("the leading dimension of {}", name).c_str());
  const NumberType type = matrix.type;
  return {{{type.real, {rows, columns}, {type.parts(), type.parts() * matrix.lead}},
           const_cast<void*>(matrix.data)},
          type.is_complex};
}

View vector_view(const Matrix& vector, std::int64_t length) {
  const std::int64_t step = std::abs(vector.lead) * vector.type.parts();
  const Tensor view{{vector.type.real, {length, 1}, {step, step * length}},
                    const_cast<void*>(vector.data)};
  return {vector.lead < 0 ? view.reversed(0) : view, vector.type.is_complex};
}

View transposed(View matrix) {
  std::swap(matrix.desc.shape[0], matrix.desc.shape[1]);
  std::swap(matrix.desc.strides[0], matrix.desc.strides[1]);
  return matrix;
}

}  // namespace warpsmith::cublas
