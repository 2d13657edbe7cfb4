// cuBLASLt's product: D = activation(alpha * op(A) op(B) + beta * C + bias).
#include <algorithm>

#include "compat/cublas/lt/descriptors.hpp"
#include "compat/cublas/product.hpp"

namespace warpsmith::cublas {
namespace {

// The four matrices have shapes that suit each other.
struct Problem {
  Problem(cublasLtMatmulDesc_t desc, cublasLtMatrixLayout_t a_desc, cublasLtMatrixLayout_t b_desc,
          cublasLtMatrixLayout_t c_desc, cublasLtMatrixLayout_t d_desc)
      : settings(read_descriptor<Matmul>(desc, "computeDesc")),
        a(read_descriptor<Layout>(a_desc, "Adesc")),
        b(read_descriptor<Layout>(b_desc, "Bdesc")),
        c(read_descriptor<Layout>(c_desc, "Cdesc")),
        d(read_descriptor<Layout>(d_desc, "Ddesc")) {
    const std::int64_t depth = settings.op_a == CUBLAS_OP_N ? a.columns : a.rows;
    require_shape(a, settings.op_a, d.rows, depth, "op(A)");
    require_shape(b, settings.op_b, depth, d.columns, "op(B)");
    require_shape(c, settings.op_c, d.rows, d.columns, "C");
  }

  void require_shape(const Layout& layout, int op, std::int64_t rows, std::int64_t columns,
                     const char* name) const {
    std::pair shape(layout.rows, layout.columns);
    if (op != CUBLAS_OP_N) std::swap(shape.first, shape.second);
    if (shape != std::pair(rows, columns) || std::min(rows, columns) < 0) {
      throw invalid_value("{} is {}x{}; it must be {}x{}", name, shape.first, shape.second, rows,
                          columns);
    }
    if (layout.batch_count == d.batch_count) return;
    throw invalid_value("{} has a batch of {}, and D of {}", name, layout.batch_count,
                        d.batch_count);
  }

  Matmul settings;
  Layout a, b, c, d;
};

// The transpose of op(matrix): cuBLASLt's bias runs down the rows, and Warpsmith's across.
Operand transposed_operand(const Layout& layout, int given_op, const void* data, const char* name) {
  if (layout.order > CUBLASLT_ORDER_ROW || layout.plane_offset != 0) {
    throw not_supported(
        "{} has order {} and a plane offset of {}; only COL and ROW with no planes "
        "are implemented",
        name, layout.order, layout.plane_offset);
  }
  require_within(given_op, CUBLAS_OP_N, CUBLAS_OP_C, "the operation on a matrix");
  const Matrix matrix{data, layout.lead, layout.batch_stride,
                      type_of(static_cast<cudaDataType>(layout.type), name)};
  View view = layout.order == CUBLASLT_ORDER_ROW
                  ? matrix_view(matrix, CUBLAS_OP_T, layout.rows, layout.columns, name)
                  : matrix_view(matrix, CUBLAS_OP_N, layout.rows, layout.columns, name);
  view.conjugates = given_op == CUBLAS_OP_C;
  return {given_op == CUBLAS_OP_N ? transposed(view) : view, matrix};
}

Epilogue epilogue_of(const Problem& problem) {
  const Matmul& settings = problem.settings;
  Epilogue epilogue;
  switch (settings.epilogue & ~CUBLASLT_EPILOGUE_BIAS) {
    case 0:
    case CUBLASLT_EPILOGUE_DEFAULT: break;
    case CUBLASLT_EPILOGUE_RELU: epilogue.activation = ActivationFunction::kRelu; break;
    case CUBLASLT_EPILOGUE_GELU: epilogue.activation = ActivationFunction::kGeluTanh; break;
    default:
      throw not_supported("the epilogue is {}; only a bias, RELU and GELU are implemented",
                          settings.epilogue);
  }
  if ((settings.epilogue & CUBLASLT_EPILOGUE_BIAS) == 0) {
    if (settings.bias == nullptr) return epilogue;
    throw invalid_value("there is a bias pointer, but epilogue {} has no bias", settings.epilogue);
  }
  if (settings.bias_batch_stride != 0 ||
      (settings.bias_type != -1 && settings.bias_type != problem.d.type)) {
    throw not_supported("the bias must have D's type, and be one for the whole batch");
  }
  epilogue.bias = non_null(settings.bias, "the bias pointer");
  return epilogue;
}

void write_choice(cublasLtMatmulHeuristicResult_t* result) {
  *non_null(result, "the result") = {.state = CUBLAS_STATUS_SUCCESS, .wavesCount = 1};
}

}  // namespace

extern "C" {

// The queries take whatever has the right shapes. If they declined what only the simulator lacks,
// a program would go another way than on a GPU, and nothing would say so.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t /*handle*/,
                                              cublasLtMatmulDesc_t desc, cublasLtMatrixLayout_t a,
                                              cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c,
                                              cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int* count) {
  return api_call([&] {
    const Problem problem(desc, a, b, c, d);
    read_descriptor<Preference>(preference, "preference");
    require_at_least(wanted, 1, "requestedAlgoCount");
    write_choice(results);
    *non_null(count, "returnAlgoCount") = 1;
  });
}

cublasStatus_t cublasLtMatmulAlgoCheck(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t desc,
                                       cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                       cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                       const cublasLtMatmulAlgo_t* /*algorithm*/,
                                       cublasLtMatmulHeuristicResult_t* result) {
  return api_call([&] {
    const Problem problem(desc, a, b, c, d);
    write_choice(result);
  });
}

// The handle may be one of cuBLAS's, and holds nothing that matters here.
cublasStatus_t cublasLtMatmul(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t desc,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_desc,
                              const void* b, cublasLtMatrixLayout_t b_desc, const void* beta,
                              const void* c, cublasLtMatrixLayout_t c_desc, void* d,
                              cublasLtMatrixLayout_t d_desc,
                              const cublasLtMatmulAlgo_t* /*algorithm*/, void* /*workspace*/,
                              std::size_t /*workspace_bytes*/, cudaStream_t stream) {
  return api_call([&] {
    const Problem problem(desc, a_desc, b_desc, c_desc, d_desc);
    const Matmul& settings = problem.settings;
    if (settings.pointer_mode > CUBLASLT_POINTER_MODE_DEVICE)
      throw not_supported("the pointer mode is {}; alpha and beta must be scalars",
                          settings.pointer_mode);
    const cublasContext modes{.pointer_mode =
                                  static_cast<cublasPointerMode_t>(settings.pointer_mode)};
    const Arithmetic arithmetic =
        arithmetic_of(static_cast<cublasComputeType_t>(settings.compute_type), CUBLAS_GEMM_DEFAULT);
    const NumberType scalars =
        type_of(static_cast<cudaDataType>(settings.scale_type), "the scale type");
    const Operand addend = transposed_operand(problem.c, settings.op_c, c, "C");
    const Product product{{modes, alpha, scalars, "alpha"},
                          transposed_operand(problem.b, settings.op_b, b, "B"),
                          transposed_operand(problem.a, settings.op_a, a, "A"),
                          {modes, beta, scalars, "beta"},
                          transposed_operand(problem.d, CUBLAS_OP_N, d, "D"),
                          {problem.d.batch_count, problem.d.is_listed != 0},
                          arithmetic.is_fast,
                          epilogue_of(problem)};
    if (addend.given.type != product.c.given.type ||
        (addend.first.is_complex && product.epilogue.activation != ActivationFunction::kNone)) {
      throw not_supported("C and D must have one type, which with an activation must be real");
    }
    if (!product.has_work()) return;
    enqueue(stream, [=](Queue& queue) {
      const bool copies = c != d && product.beta.read(queue) != 0.0;
      if (copies) non_null(c, "C");
      for (std::int64_t i = 0; copies && i < parts_of(product.batch); ++i) {
        add_scaled(queue, 1, addend.part(queue, product.batch, i), 0,
                   product.c.part(queue, product.batch, i));
      }
      product(queue);
    });
  });
}

}  // extern "C"
}  // namespace warpsmith::cublas
