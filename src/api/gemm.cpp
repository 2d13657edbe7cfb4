#include "warpsmith/gemm.hpp"

#include "api/access.hpp"
#include "api/epilogue.hpp"
#include "core/error.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"
#include "ops/gemm/problem.hpp"

namespace warpsmith {
namespace {

// As [batch, rows, columns].
TensorDesc batched(TensorDesc matrix, std::string_view name) {
  validate(matrix, name);
  if (matrix.shape.size() == 2) {
    matrix.shape.insert(matrix.shape.begin(), 1);
    matrix.strides.insert(matrix.strides.begin(), 0);
  }
  if (matrix.shape.size() == 3) return matrix;
  throw bad_input("{} has {} dimensions; it must have 2, or 3 for a batch", name,
                  matrix.shape.size());
}

gemm::Strides strides_of(const TensorDesc& matrices) {
  return {matrices.shape[0] == 1 ? 0 : matrices.strides[0], matrices.strides[1],
          matrices.strides[2]};
}

}  // namespace

Operation matmul(const Gemm& gemm, const TensorDesc& a, const TensorDesc& b, const TensorDesc& c) {
  const TensorDesc left = batched(a, "a"), right = batched(b, "b"), result = batched(c, "c");
  if (a.dtype != b.dtype) {
    throw bad_input("a is {} and b is {}; they must be alike", name_of(a.dtype), name_of(b.dtype));
  }
  const std::int64_t batch = result.shape[0];
  const auto has_batch = [&](const TensorDesc& factor) {
    return factor.shape[0] == 1 || factor.shape[0] == batch;
  };
  if (left.shape[1] != result.shape[1] || right.shape[2] != result.shape[2] ||
      left.shape[2] != right.shape[1] || !has_batch(left) || !has_batch(right)) {
    throw bad_input(
        "a, b and c have shapes [{}], [{}] and [{}]; they must have [M, K], [K, N] and [M, N], "
        "after c's batch count or 1",
        join(a.shape, ", "), join(b.shape, ", "), join(c.shape, ", "));
  }
  return ApiAccess::operation(std::make_shared<gemm::GemmProblem>(
      gemm::Spec{.dtype = a.dtype,
                 .result_type = c.dtype,
                 .tf32 = gemm.allow_tf32 && a.dtype == DataType::kFp32 && is_tf32_enabled(),
                 .batch = batch,
                 .m = result.shape[1],
                 .n = result.shape[2],
                 .k = left.shape[2],
                 .a = strides_of(left),
                 .b = strides_of(right),
                 .c = strides_of(result),
                 .epilogue = epilogue_of(gemm)}));
}

}  // namespace warpsmith
