// The routines that are one of Warpsmith's matrix products.
#include <algorithm>

#include "compat/cublas/routines.hpp"
#include "compat/dnn/pointwise.hpp"
#include "compat/runtime/streams.hpp"
#include "core/tensor.hpp"
#include "warpsmith/gemm.hpp"

namespace warpsmith::cublas {
namespace {

// A matrix, and the way to the others of its batch.
struct Operand {
  Operand(Tensor view, const Matrix& given) : first(std::move(view)), given(given) {}

  Tensor whole_batch(std::int64_t count) const {
    Tensor batch = first;
    if (count == 1) return batch;
    batch.desc.shape.insert(batch.desc.shape.begin(), count);
    batch.desc.strides.insert(batch.desc.strides.begin(), given.batch_stride);
    return batch;
  }

  Tensor listed(const Queue& queue, std::int64_t index) const {
    char* start = nullptr;
    queue.copy_to_host(&start, static_cast<void* const*>(given.data) + index, sizeof start);
    // A reversed vector's view begins at its far end.
    return {first.desc,
            start + (static_cast<char*>(first.data) - static_cast<const char*>(given.data))};
  }

  Tensor first;
  Matrix given;
};

struct Product {
  Scalar alpha;
  Operand a, b;
  Scalar beta;
  Operand c;
  Batch batch;
  bool allow_tf32 = false;

  void operator()(Queue& queue) const {
    const Gemm settings{
        .alpha = alpha.read(queue), .beta = beta.read(queue), .allow_tf32 = allow_tf32};
    const bool reads_factors = settings.alpha != 0 && a.first.desc.shape[1] > 0;
    if (reads_factors && (a.given.data == nullptr || b.given.data == nullptr)) {
      throw invalid_value("a factor of the product is null");
    }
    non_null(c.given.data, "the result");
    for (std::int64_t i = 0; i < (batch.is_listed ? batch.count : 1); ++i) {
      const auto member = [&](const Operand& operand) {
        return batch.is_listed ? operand.listed(queue, i) : operand.whole_batch(batch.count);
      };
      queue.update(member(c), settings.beta != 0, [&](const Tensor& result) {
        if (!reads_factors) return scale(queue, result, settings.beta);
        const Tensor left = queue.readable(member(a));
        const Tensor right = queue.readable(member(b));
        queue.run(matmul(settings, left.desc, right.desc, result.desc),
                  {left.data, right.data, result.data});
      });
    }
  }
};

void submit(const cublasContext& handle, const Product& product) {
  require_at_least(product.batch.count, 0, "batchCount");
  const DataType in = product.a.given.type;
  const DataType out = product.c.given.type;
  if (product.b.given.type != in || (out != in && out != DataType::kFp32)) {
    throw not_supported(
        "the types are {} times {} into {}; the factors must have one type, and the result that or "
        "fp32",
        name_of(in), name_of(product.b.given.type), name_of(out));
  }
  const stand_in::Sizes& shape = product.c.first.desc.shape;
  if (product.batch.count > 0 && std::ranges::min(shape) > 0) enqueue(handle.stream, product);
}

bool allows_tf32(const cublasContext& handle, const Arithmetic& arithmetic) {
  const int mode = handle.math & 7;
  const bool is_asked =
      arithmetic.is_fast || mode == CUBLAS_TF32_TENSOR_OP_MATH || mode == CUBLAS_TENSOR_OP_MATH;
  return is_asked && !arithmetic.is_pedantic;
}

void require_increment(const Matrix& vector, const char* name) {
  if (vector.lead == 0) throw invalid_value("{} is 0, which it must not be", name);
}

}  // namespace

DataType type_of(cudaDataType type, const char* name) {
  switch (type) {
    case CUDA_R_32F: return DataType::kFp32;
    case CUDA_R_16F: return DataType::kFp16;
    case CUDA_R_16BF: return DataType::kBf16;
    default:
      throw not_supported("{} is {}; only CUDA_R_32F, CUDA_R_16F and CUDA_R_16BF are implemented",
                          name, static_cast<int>(type));
  }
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
    case CUBLAS_COMPUTE_32F: return {};
    case CUBLAS_COMPUTE_32F_PEDANTIC: return {.is_pedantic = true};
    case CUBLAS_COMPUTE_32F_FAST_16F:
    case CUBLAS_COMPUTE_32F_FAST_16BF:
    case CUBLAS_COMPUTE_32F_FAST_TF32: return {.is_fast = true};
    default:
      throw not_supported("computeType is {}; only the 16F and 32F ones are implemented",
                          static_cast<int>(type));
  }
}

void gemm(cublasHandle_t handle, const GemmCall& call) {
  const cublasContext& state = live(handle);
  require_at_least(call.m, 0, "m");
  require_at_least(call.n, 0, "n");
  require_at_least(call.k, 0, "k");
  const DataType scalars = call.arithmetic.scalars;
  if (scalars == DataType::kFp16 && (call.a.type != scalars || call.c.type != scalars)) {
    throw not_supported("the product is {} into {}; CUBLAS_COMPUTE_16F takes only fp16",
                        name_of(call.a.type), name_of(call.c.type));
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
  // Unlike gemm, it leaves y unscaled when there is nothing to add.
  submit(state, {{state, call.alpha, DataType::kFp32, "alpha"},
                 {matrix_view(call.a, op, rows, terms, "A"), call.a},
                 {vector_view(call.x, terms), call.x},
                 {state, call.beta, DataType::kFp32, "beta"},
                 {vector_view(call.y, terms == 0 ? 0 : rows), call.y},
                 call.batch});
}

void ger(cublasHandle_t handle, std::int64_t m, std::int64_t n, const float* alpha, const Matrix& x,
         const Matrix& y, const Matrix& a) {
  const cublasContext& state = live(handle);
  require_at_least(m, 0, "m");
  require_at_least(n, 0, "n");
  require_increment(x, "incx");
  require_increment(y, "incy");
  submit(state, {{state, alpha, DataType::kFp32, "alpha"},
                 {vector_view(x, m), x},
                 {transposed(vector_view(y, n)), y},
                 Scalar(1),
                 {matrix_view(a, CUBLAS_OP_N, m, n, "A"), a}});
}

void dot(cublasHandle_t handle, std::int64_t n, const Matrix& x, const Matrix& y, float* result) {
  const cublasContext& state = live(handle);
  n = std::max<std::int64_t>(n, 0);
  const Matrix sum{non_null(result, "result"), 1};
  const Product product{Scalar(1),
                        {transposed(vector_view(x, n)), x},
                        {vector_view(y, n), y},
                        Scalar(0),
                        {vector_view(sum, 1), sum}};
  if (state.pointer_mode == CUBLAS_POINTER_MODE_DEVICE) return submit(state, product);
  enqueue(state.stream, [=](Queue& queue) {
    Product staged = product;
    staged.c.first = queue.scratch(product.c.first.desc);
    staged(queue);
    queue.copy_to_host(result, staged.c.first.data, sizeof *result);
  });
  runtime::synchronize_stream(stand_in::handle_of(state.stream));
}

}  // namespace warpsmith::cublas
