#include <cublasLt.h>

#include "blas.hpp"

namespace {

using CublasLt = Owned<cublasLtHandle_t, cublasLtCreate, cublasLtDestroy>;
using Preference = Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceCreate,
                         cublasLtMatmulPreferenceDestroy>;

constexpr int kM = 8, kK = 24, kN16 = 16, kLd = 32, kApart = kLd * kLd;

struct Product {
  cudnnDataType_t type = kFloat;
  cublasOperation_t first = kN, second = kN;
  cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  cublasLtOrder_t order = CUBLASLT_ORDER_COL;
  int batch = 1;
  bool is_in_place = true;
  int depth_of_b = kK;
  int lead = kLd;
  bool has_stray_bias = false;
};

// The descriptors are the program's own memory.
void show_product(const std::string& name, const Product& p) {
  const bool is_double = p.type == kDouble;
  const cudaDataType type = is_double           ? CUDA_R_64F
                            : p.type == kHalf   ? CUDA_R_16F
                            : p.type == kBfloat ? CUDA_R_16BF
                                                : CUDA_R_32F;
  const auto layout = [&](cublasOperation_t op, int rows, int columns) {
    cublasLtMatrixLayoutOpaque_t result;
    const std::int64_t stride = kApart;
    cublasLtMatrixLayoutInit(&result, type, op == kN ? rows : columns, op == kN ? columns : rows,
                             p.lead);
    cublasLtMatrixLayoutSetAttribute(&result, CUBLASLT_MATRIX_LAYOUT_ORDER, &p.order, 4);
    cublasLtMatrixLayoutSetAttribute(&result, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &p.batch, 4);
    cublasLtMatrixLayoutSetAttribute(&result, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride,
                                     8);
    return result;
  };
  auto a_desc = layout(p.first, kM, kK), b_desc = layout(p.second, p.depth_of_b, kN16),
       c_desc = layout(kN, kM, kN16);
  const std::size_t count = static_cast<std::size_t>(kApart) * p.batch;
  const Buffer a(p.type, count, 1), b(p.type, count, 2), c(p.type, count, 3), d(p.type, count, 4),
      bias(p.type, kM, 5);
  const void* bias_data =
      (p.epilogue & CUBLASLT_EPILOGUE_BIAS) != 0 || p.has_stray_bias ? bias.memory.get() : nullptr;
  cublasLtMatmulDescOpaque_t desc;
  cublasLtMatmulDescInit(&desc, is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F,
                         is_double ? CUDA_R_64F : CUDA_R_32F);
  cublasLtMatmulDescSetAttribute(&desc, CUBLASLT_MATMUL_DESC_TRANSA, &p.first, 4);
  cublasLtMatmulDescSetAttribute(&desc, CUBLASLT_MATMUL_DESC_TRANSB, &p.second, 4);
  cublasLtMatmulDescSetAttribute(&desc, CUBLASLT_MATMUL_DESC_EPILOGUE, &p.epilogue, 4);
  cublasLtMatmulDescSetAttribute(&desc, CUBLASLT_MATMUL_DESC_BIAS_POINTER,
                                 static_cast<const void*>(&bias_data), 8);
  const CublasLt handle;
  const Preference preference;
  cublasLtMatmulHeuristicResult_t choice{};
  int found = 0;
  cublasLtMatmulAlgoGetHeuristic(handle, &desc, &a_desc, &b_desc, &c_desc, &c_desc, preference, 1,
                                 &choice, &found);
  const double wide[] = {kAlpha, kBeta};
  const Buffer& result = p.is_in_place ? c : d;
  show(name,
       cublasLtMatmul(handle, &desc, is_double ? static_cast<const void*>(wide) : &kAlpha, a,
                      &a_desc, b, &b_desc, is_double ? static_cast<const void*>(wide + 1) : &kBeta,
                      c, &c_desc, result, &c_desc, found == 1 ? &choice.algo : nullptr, nullptr, 0,
                      nullptr),
       {result});
}

CASE(lt_matmul) {
  for (const auto& [name, type] : {std::pair("float", kFloat), std::pair("double", kDouble)}) {
    const std::string prefix = std::string(name) + ' ';
    show_product(prefix + "plain", {type});
    show_product(prefix + "transposed", {type, kT, kT});
    show_product(prefix + "row-major", {.type = type, .first = kT, .order = CUBLASLT_ORDER_ROW});
    show_product(prefix + "batch into d", {.type = type, .batch = 2, .is_in_place = false});
    for (const auto epilogue :
         {CUBLASLT_EPILOGUE_BIAS, CUBLASLT_EPILOGUE_RELU_BIAS, CUBLASLT_EPILOGUE_GELU})
      show_product(numbered(prefix + "epilogue", epilogue), {type, kT, kN, epilogue});
  }
  show_product("fp16 linear", {kHalf, kT, kN, CUBLASLT_EPILOGUE_BIAS});
  show_product("bf16 linear", {kBfloat, kT, kN, CUBLASLT_EPILOGUE_BIAS});
  show_product("other depth", {.depth_of_b = kK - 8});
  show_product("stray bias", {.has_stray_bias = true});
  show_product("short lead", {.lead = 4});
}

CASE(lt_descriptors) {
  cublasLtMatmulDesc_t desc = nullptr;
  show("create", cublasLtMatmulDescCreate(&desc, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  std::int32_t value = 0;
  std::size_t written = 0;
  for (const auto attribute : {CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, CUBLASLT_MATMUL_DESC_EPILOGUE,
                               CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE}) {
    SHOW_NUMBERS(numbered("get", attribute),
                 cublasLtMatmulDescGetAttribute(desc, attribute, &value, 4, &written), value,
                 written);
  }
  SHOW_NUMBERS(
      "size",
      cublasLtMatmulDescGetAttribute(desc, CUBLASLT_MATMUL_DESC_BIAS_POINTER, nullptr, 0, &written),
      written);
  show("other size",
       cublasLtMatmulDescSetAttribute(desc, CUBLASLT_MATMUL_DESC_TRANSA, &written, 8));
  show("null value", cublasLtMatmulDescSetAttribute(desc, CUBLASLT_MATMUL_DESC_TRANSA, nullptr, 4));
  show("destroy", cublasLtMatmulDescDestroy(desc));
}

}  // namespace
