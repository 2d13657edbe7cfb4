#include "warpsmith/tensor_ops.hpp"

#include "api/access.hpp"
#include "ops/tensor/elementwise/problem.hpp"
#include "ops/tensor/im2col/problem.hpp"

namespace warpsmith {

Operation tensor_transform(const TensorDesc& x, const TensorDesc& y, double alpha, double beta) {
  return ApiAccess::operation(std::make_shared<tensor::ElementwiseProblem>(
      tensor::Elementwise{.inputs = {{x, alpha}}, .result = y, .beta = beta}));
}

Operation tensor_op(const TensorOp& op, const TensorDesc& a, const TensorDesc& b,
                    const TensorDesc& c) {
  return ApiAccess::operation(std::make_shared<tensor::ElementwiseProblem>(
      tensor::Elementwise{.inputs = {{a, op.alpha_a}, {b, op.alpha_b}},
                          .result = c,
                          .function = op.function,
                          .beta = op.beta}));
}

std::vector<std::int64_t> im2col_output_shape(const Patches& patches, const TensorDesc& image) {
  return tensor::columns_shape(patches, image);
}

Operation im2col(const Patches& patches, const TensorDesc& image, const TensorDesc& columns) {
  return ApiAccess::operation(
      std::make_shared<tensor::Im2colProblem>(tensor::Im2col{patches, image, columns, false}));
}

Operation col2im(const Patches& patches, const TensorDesc& image, const TensorDesc& columns) {
  return ApiAccess::operation(
      std::make_shared<tensor::Im2colProblem>(tensor::Im2col{patches, image, columns, true}));
}

}  // namespace warpsmith
