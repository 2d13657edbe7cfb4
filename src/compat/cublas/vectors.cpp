// The routines that scale and add.
#include "compat/cublas/routines.hpp"
#include "compat/dnn/pointwise.hpp"
#include "warpsmith/tensor_ops.hpp"

namespace warpsmith::cublas {
namespace {

Tensor given_vector(const Matrix& vector, std::int64_t length, const char* name) {
  non_null(vector.data, name);
  return vector_view(vector, length);
}

}  // namespace

void axpy(cublasHandle_t handle, std::int64_t n, const float* alpha, const Matrix& x,
          const Matrix& y) {
  const cublasContext& state = live(handle);
  if (n <= 0) return;
  const Scalar factor(state, alpha, DataType::kFp32, "alpha");
  enqueue(state.stream,
          [=, from = given_vector(x, n, "x"), to = given_vector(y, n, "y")](Queue& queue) {
            if (const float value = factor.read(queue); value != 0)
              queue.transform(from, to, {value, 1});
          });
}

void copy(cublasHandle_t handle, std::int64_t n, const Matrix& x, const Matrix& y) {
  const cublasContext& state = live(handle);
  if (n <= 0) return;
  enqueue(state.stream, [from = given_vector(x, n, "x"), to = given_vector(y, n, "y")](
                            Queue& queue) { queue.transform(from, to); });
}

void scal(cublasHandle_t handle, std::int64_t n, const float* alpha, const Matrix& x) {
  const cublasContext& state = live(handle);
  if (n <= 0 || x.lead <= 0) return;
  const Scalar factor(state, alpha, DataType::kFp32, "alpha");
  enqueue(state.stream, [=, vector = given_vector(x, n, "x")](Queue& queue) {
    pointwise(queue, {.function = kSame, .blend = {factor.read(queue)}}, vector, vector, vector);
  });
}

void geam(cublasHandle_t handle, const GemmCall& call) {
  const cublasContext& state = live(handle);
  require_at_least(call.m, 0, "m");
  require_at_least(call.n, 0, "n");
  const Tensor a = matrix_view(call.a, call.op_a, call.m, call.n, "A");
  const Tensor b = matrix_view(call.b, call.op_b, call.m, call.n, "B");
  const Tensor c = matrix_view(call.c, CUBLAS_OP_N, call.m, call.n, "C");
  if ((a.data == c.data && a.desc != c.desc) || (b.data == c.data && b.desc != c.desc)) {
    throw invalid_value("C is also an input, which is transposed or has another leading dimension");
  }
  const Scalar alpha(state, call.alpha, DataType::kFp32, "alpha");
  const Scalar beta(state, call.beta, DataType::kFp32, "beta");
  if (call.m == 0 || call.n == 0) return;
  non_null(c.data, "C");
  // An input whose factor is 0 is not read, and may be null.
  enqueue(state.stream, [=](Queue& queue) {
    const float of_a = alpha.read(queue), of_b = beta.read(queue);
    if (of_a != 0) non_null(a.data, "A");
    if (of_b != 0) non_null(b.data, "B");
    if (of_a == 0 && of_b == 0) return fill(queue, c, 0);
    if (of_b == 0) return queue.transform(a, c, {of_a});
    if (of_a == 0) return queue.transform(b, c, {of_b});
    queue.run(tensor_op({.alpha_a = of_a, .alpha_b = of_b}, a.desc, b.desc, c.desc),
              {a.data, b.data, c.data});
  });
}

}  // namespace warpsmith::cublas
