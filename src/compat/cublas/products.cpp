// The routines that are one of Warpsmith's matrix products.
#include <algorithm>

#include "compat/cublas/routines.hpp"
#include "compat/dnn/pointwise.hpp"
#include "compat/runtime/streams.hpp"
#include "core/tensor.hpp"

namespace warpsmith::cublas {
namespace {

void submit(const cublasContext& handle, const Product& product) {
  if (product.has_work()) enqueue(handle.stream, product);
}

bool allows_tf32(const cublasContext& handle, const Arithmetic& arithmetic) {
  const int mode = handle.math & 7;
  const bool is_asked =
      arithmetic.is_fast || mode == CUBLAS_TF32_TENSOR_OP_MATH || mode == CUBLAS_TENSOR_OP_MATH;
  return is_asked && !arithmetic.is_pedantic;
}

Operand row_of(const Matrix& vector, std::int64_t length, Form form) {
  View row = transposed(vector_view(vector, length));
  row.conjugates = form == Form::kConjugate;
  return {row, vector};
}

void require_increment(const Matrix& vector, const char* name) {
  if (vector.lead == 0) throw invalid_value("{} is 0, which it must not be", name);
}

}  // namespace

void gemm(cublasHandle_t handle, const GemmCall& call) {
  const cublasContext& state = live(handle);
  require_at_least(call.m, 0, "m");
  require_at_least(call.n, 0, "n");
  require_at_least(call.k, 0, "k");
  const NumberType usual = scalars_for(call.c.type);
  const NumberType scalars(call.arithmetic.scalars.value_or(usual.real), usual.is_complex);
  const bool is_all_fp16 =
      scalars == DataType::kFp16 && call.a.type == scalars && call.c.type == scalars;
  if (scalars != usual && !is_all_fp16) {
    throw not_supported("the product is {} into {}, which a compute type of {} does not take",
                        call.a.type.name(), call.c.type.name(), name_of(scalars.real));
  }
  submit(state, {{state, call.alpha, scalars, "alpha"},
                 {matrix_view(call.a, call.op_a, call.m, call.k, "A"), call.a},
                 {matrix_view(call.b, call.op_b, call.k, call.n, "B"), call.b},
                 {state, call.beta, scalars, "beta"},
                 {matrix_view(call.c, CUBLAS_OP_N, call.m, call.n, "C"), call.c},
                 call.batch,
                 allows_tf32(state, call.arithmetic)});
}

void gemv(cublasHandle_t handle, const GemvCall& call) {
  const cublasContext& state = live(handle);
  require_at_least(call.m, 0, "m");
  require_at_least(call.n, 0, "n");
  require_increment(call.y, "incy");
  const cublasOperation_t op = call.op == CUBLAS_OP_CONJG ? CUBLAS_OP_N : call.op;
  const std::int64_t rows = op == CUBLAS_OP_N ? call.m : call.n;
  const std::int64_t terms = op == CUBLAS_OP_N ? call.n : call.m;
  const NumberType scalars = scalars_for(call.y.type);
  View a = matrix_view(call.a, op, rows, terms, "A");
  a.conjugates |= call.op == CUBLAS_OP_CONJG;
  // Unlike gemm, it leaves y unscaled when there is nothing to add.
  submit(state, {{state, call.alpha, scalars, "alpha"},
                 {a, call.a},
                 {vector_view(call.x, terms), call.x},
                 {state, call.beta, scalars, "beta"},
                 {vector_view(call.y, terms == 0 ? 0 : rows), call.y},
                 call.batch});
}

void ger(cublasHandle_t handle, Form form, std::int64_t m, std::int64_t n, const void* alpha,
         const Matrix& x, const Matrix& y, const Matrix& a) {
  const cublasContext& state = live(handle);
  require_at_least(m, 0, "m");
  require_at_least(n, 0, "n");
  require_increment(x, "incx");
  require_increment(y, "incy");
  submit(state, {{state, alpha, a.type, "alpha"},
                 {vector_view(x, m), x},
                 row_of(y, n, form),
                 Scalar(1),
                 {matrix_view(a, CUBLAS_OP_N, m, n, "A"), a}});
}

void dot(cublasHandle_t handle, Form form, std::int64_t n, const Matrix& x, const Matrix& y,
         const Matrix& result) {
  const cublasContext& state = live(handle);
  n = std::max<std::int64_t>(n, 0);
  void* const place = const_cast<void*>(non_null(result.data, "result"));
  const Product product{Scalar(1),
                        row_of(x, n, form),
                        {vector_view(y, n), y},
                        Scalar(0),
                        {vector_view(result, 1), result}};
  if (state.pointer_mode == CUBLAS_POINTER_MODE_DEVICE) return submit(state, product);
  product.has_work();
  enqueue(state.stream, [=](Queue& queue) {
    const TensorDesc sum = TensorDesc::contiguous(result.type.real, {result.type.parts()});
    Product staged = product;
    staged.c.first.data = queue.scratch(sum).data;
    staged(queue);
    queue.copy_to_host(place, staged.c.first.data, span_bytes(sum));
  });
  runtime::synchronize_stream(stand_in::handle_of(state.stream));
}

}  // namespace warpsmith::cublas
