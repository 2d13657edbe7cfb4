// The routines that scale and add.
#include "compat/cublas/routines.hpp"
#include "compat/dnn/pointwise.hpp"
#include "warpsmith/tensor_ops.hpp"

namespace warpsmith::cublas {
namespace {

View given_vector(const Matrix& vector, std::int64_t length, const char* name) {
  non_null(vector.data, name);
  return vector_view(vector, length);
}

}  // namespace

void axpy(cublasHandle_t handle, std::int64_t n, const void* alpha, const Matrix& x,
          const Matrix& y) {
  const cublasContext& state = live(handle);
  if (n <= 0) return;
  const Scalar factor(state, alpha, x.type, "alpha");
  enqueue(state.stream,
          [=, from = given_vector(x, n, "x"), to = given_vector(y, n, "y")](Queue& queue) {
            if (const Number value = factor.read(queue); value != 0.0)
              add_scaled(queue, value, from, 1, to);
          });
}

void copy(cublasHandle_t handle, std::int64_t n, const Matrix& x, const Matrix& y) {
  const cublasContext& state = live(handle);
  if (n <= 0) return;
  enqueue(state.stream, [from = given_vector(x, n, "x"), to = given_vector(y, n, "y")](
                            Queue& queue) { add_scaled(queue, 1, from, 0, to); });
}

void scal(cublasHandle_t handle, std::int64_t n, const void* alpha, const Matrix& x) {
  const cublasContext& state = live(handle);
  if (n <= 0 || x.lead <= 0) return;
  const Scalar factor(state, alpha, x.type, "alpha");
  enqueue(state.stream, [=, vector = given_vector(x, n, "x")](Queue& queue) {
    const Number value = factor.read(queue);
    if (x.type.is_wide()) return wide_sum(queue, value, vector, 0, vector);
    pointwise(queue, {.function = kSame, .blend = {static_cast<float>(value.real())}}, vector,
              vector, vector);
  });
}

void geam(cublasHandle_t handle, const GemmCall& call) {
  const cublasContext& state = live(handle);
  require_at_least(call.m, 0, "m");
  require_at_least(call.n, 0, "n");
  const View a = matrix_view(call.a, call.op_a, call.m, call.n, "A");
  const View b = matrix_view(call.b, call.op_b, call.m, call.n, "B");
  const View c = matrix_view(call.c, CUBLAS_OP_N, call.m, call.n, "C");
  if ((a.data == c.data && a.desc != c.desc) || (b.data == c.data && b.desc != c.desc)) {
    throw invalid_value("C is also an input, which is transposed or has another leading dimension");
  }
  const Scalar alpha(state, call.alpha, call.c.type, "alpha");
  const Scalar beta(state, call.beta, call.c.type, "beta");
  if (call.m == 0 || call.n == 0) return;
  non_null(c.data, "C");
  // An input whose factor is 0 is not read, and may be null.
  enqueue(state.stream, [=](Queue& queue) {
    const Number of_a = alpha.read(queue), of_b = beta.read(queue);
    if (of_a != 0.0) non_null(a.data, "A");
    if (of_b != 0.0) non_null(b.data, "B");
    if (c.type().is_wide() && b.data == c.data && a.data == c.data)
      return wide_sum(queue, of_a + of_b, a, 0, c);
    if (c.type().is_wide() && b.data == c.data) return wide_sum(queue, of_a, a, of_b, c);
    if (c.type().is_wide()) {
      wide_sum(queue, of_a, a, 0, c);
      return wide_sum(queue, of_b, b, 1, c);
    }
    if (of_a == 0.0 && of_b == 0.0) return fill(queue, c, 0);
    if (of_b == 0.0) return add_scaled(queue, of_a, a, 0, c);
    if (of_a == 0.0) return add_scaled(queue, of_b, b, 0, c);
    queue.run(tensor_op({.alpha_a = of_a.real(), .alpha_b = of_b.real()}, a.desc, b.desc, c.desc),
              {a.data, b.data, c.data});
  });
}

}  // namespace warpsmith::cublas
