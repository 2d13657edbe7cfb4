// cuBLAS in fp64 and on complex numbers. A buffer holds the two parts of each number in turn.
#include "blas.hpp"

namespace {

constexpr cublasOperation_t kH = CUBLAS_OP_C;

// Room for a batch of complex matrices.
struct Wide {
  explicit Wide(cudnnDataType_t type)
      : a(type, 2 * kStride * kBatch, 1),
        b(type, 2 * kStride * kBatch, 2),
        c(type, 2 * kStride * kBatch, 3) {}
  Buffer a, b, c;
};

#define SHOW_ROUTINES(L, T, real, dot, ger, ...)                                                   \
  const Cublas h;                                                                                  \
  const Wide m(real);                                                                              \
  const T scalars[] = {__VA_ARGS__, T{}};                                                          \
  const T *alpha = scalars, *beta = scalars + 1, *zero = scalars + 2;                              \
  auto *a = m.a.as<T>(), *b = m.b.as<T>(), *c = m.c.as<T>();                                       \
  const auto check = [&](const std::string& name, int status) {                                    \
    show(name, status, {m.c});                                                                     \
    m.c.write(Wide(real).c.read());                                                                \
  };                                                                                               \
  for (const cublasOperation_t first : {kN, kT, kH}) {                                             \
    for (const cublasOperation_t second : {kN, kT, kH}) {                                          \
      check(numbered(numbered("gemm", first), second),                                             \
            cublas##L##gemm(h, first, second, kRows, kColumns, kDepth, alpha, a, kLead, b, kLead,  \
                            beta, c, kLead));                                                      \
    }                                                                                              \
    check(numbered("gemv", first),                                                                 \
          cublas##L##gemv(h, first, kRows, kDepth, alpha, a, kLead, b, -2, beta, c, 3));           \
    check(numbered("geam", first), cublas##L##geam(h, first, kH, kRows, kColumns, alpha, a, kLead, \
                                                   beta, b, kLead, c, kLead));                     \
  }                                                                                                \
  check("geam in place",                                                                           \
        cublas##L##geam(h, kT, kN, kRows, kColumns, alpha, a, kLead, beta, c, kLead, c, kLead));   \
  check("batch",                                                                                   \
        cublas##L##gemmStridedBatched(h, kN, kH, kRows, kColumns, kDepth, alpha, a, kLead,         \
                                      kStride, b, kLead, 0, zero, c, kLead, kStride, kBatch));     \
  check("no depth", cublas##L##gemm(h, kN, kN, kRows, kColumns, 0, alpha, a, kLead, b, kLead,      \
                                    beta, c, kLead));                                              \
  check("axpy", cublas##L##axpy(h, kDepth, alpha, a, 2, c, -1));                                   \
  check("scal", cublas##L##scal(h, kDepth, alpha, c, 2));                                          \
  check("copy", cublas##L##copy(h, kDepth, a, -3, c, 2));                                          \
  check("ger", cublas##L##ger(h, kRows, kColumns, alpha, a, 2, b, 1, c, kLead));                   \
  cublasSetPointerMode(h, CUBLAS_POINTER_MODE_DEVICE);                                             \
  check("dot", cublas##L##dot(h, kDepth, a, 2, b, -1, c));                                         \
  check("scalars on the device",                                                                   \
        cublas##L##gemm(h, kN, kN, kRows, kColumns, kDepth, a, a, kLead, b, kLead, b, c, kLead))

CASE(blas_double) {
  SHOW_ROUTINES(D, double, kDouble, dot, ger, 0.5, -2);
  cublasSetPointerMode(h, CUBLAS_POINTER_MODE_HOST);
  // An odd number that no float holds.
  const double large = 0x1p40 + 1;
  cudaMemcpy(a, &large, sizeof large, cudaMemcpyHostToDevice);
  m.b.write({3});
  double sum = 0;
  SHOW_NUMBERS("digits", cublasDdot(h, 1, a, 1, b, 1, &sum), sum - 0x3p40);
  check("ex",
        cublasGemmEx(h, kN, kN, kRows, kColumns, kDepth, alpha, b, CUDA_R_64F, kLead, b, CUDA_R_64F,
                     kLead, beta, c, CUDA_R_64F, kLead, CUBLAS_COMPUTE_64F, CUBLAS_GEMM_DEFAULT));
  check("ex in fp32",
        cublasGemmEx(h, kN, kN, kRows, kColumns, kDepth, alpha, b, CUDA_R_64F, kLead, b, CUDA_R_64F,
                     kLead, beta, c, CUDA_R_64F, kLead, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
}

CASE(blas_complex) { SHOW_ROUTINES(C, cuComplex, kFloat, dotc, gerc, {0.5, 1}, {-2, 0.25}); }
CASE(blas_double_complex) {
  SHOW_ROUTINES(Z, cuDoubleComplex, kDouble, dotu, geru, {0.5, 1}, {-2, 0.25});
}

}  // namespace
