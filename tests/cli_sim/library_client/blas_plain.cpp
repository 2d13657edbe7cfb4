// cuBLAS beside its batched and mixed-type products: handles, copies, vectors and plain Sgemm.
#include <cstdlib>

#include "blas.hpp"

namespace {

CASE(blas_handle) {
  const Cublas h;
  int number = 0;
  cublasMath_t math{};
  cublasPointerMode_t pointers{};
  cublasAtomicsMode_t atomics{};
  cudaStream_t stream = nullptr;
  SHOW_NUMBERS("version", cublasGetVersion(h, &number), number / 10000 - CUBLAS_VER_MAJOR);
  SHOW_NUMBERS("first math", cublasGetMathMode(h, &math), math);
  SHOW_NUMBERS("first pointer mode", cublasGetPointerMode(h, &pointers), pointers);
  SHOW_NUMBERS("first atomics", cublasGetAtomicsMode(h, &atomics), atomics);
  SHOW_NUMBERS("first stream", cublasGetStream(h, &stream), stream == nullptr);
  SHOW_NUMBERS("first sm count", cublasGetSmCountTarget(h, &number), number);
  for (const int mode : {1, 2, 3, 16, 19, 77}) {
    const int status = cublasSetMathMode(h, unknown<cublasMath_t>(mode));
    cublasGetMathMode(h, &math);
    show_numbers(numbered("math", mode), status, doubles(math));
  }
  for (const int mode : {1, 2}) {
    show(numbered("pointer mode", mode),
         cublasSetPointerMode(h, unknown<cublasPointerMode_t>(mode)));
    show(numbered("atomics", mode), cublasSetAtomicsMode(h, unknown<cublasAtomicsMode_t>(mode)));
  }
  for (const int count : {-1, 9999, 4})
    show(numbered("sm count", count), cublasSetSmCountTarget(h, count));
  const Buffer workspace(kFloat, 1024, 0);
  show("workspace", cublasSetWorkspace(h, workspace, 4096));
  show("misaligned workspace", cublasSetWorkspace(h, workspace.as() + 1, 256));
  show("no workspace", cublasSetWorkspace(h, nullptr, 0));
  show("null handle", cublasSetStream(nullptr, nullptr));
  show("destroy null", cublasDestroy(nullptr));
  show("null result", cublasGetMathMode(h, nullptr));
}

CASE(blas_copies) {
  const Buffer device(kFloat, 12, 1);
  device.write({0});
  Floats host{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
  const auto show_host = [&](const std::string& name, int status) {
    cudaDeviceSynchronize();
    show_numbers(name, status, {host.begin(), host.end()});
  };
  show("set vector", cublasSetVector(3, 4, host.data(), 2, device, 3), {device});
  show_host("get vector", cublasGetVector(4, 4, device, 1, host.data(), 2));
  show("set matrix", cublasSetMatrix(2, 3, 4, host.data(), 3, device, 4), {device});
  show_host("get matrix", cublasGetMatrix(3, 2, 4, device, 5, host.data(), 6));
  show("set vector async", cublasSetVectorAsync(2, 8, host.data(), 1, device, 2, nullptr),
       {device});
  show_host("get vector async", cublasGetVectorAsync(5, 4, device, 2, host.data(), 1, nullptr));
  show("set matrix async", cublasSetMatrixAsync(3, 3, 4, host.data(), 4, device, 3, nullptr),
       {device});
  show_host("get matrix async", cublasGetMatrixAsync(2, 2, 4, device, 7, host.data(), 9, nullptr));
  show("empty vector", cublasSetVector(0, 4, host.data(), 1, device, 1));
  show("negative length", cublasSetVector(-1, 4, host.data(), 1, device, 1));
  show("step 0", cublasSetVector(2, 4, host.data(), 0, device, 1));
  show("size 0", cublasGetVector(2, 0, device, 1, host.data(), 1));
  show("empty matrix", cublasSetMatrix(0, 2, 4, host.data(), 1, device, 1));
  show("negative rows", cublasSetMatrix(-1, 2, 4, host.data(), 1, device, 1));
}

// What c holds once BLAS has multiplied: the function `at` places each of its elements.
template <class At, class Term>
Doubles product(const Buffer& c, const Ints& mnk, float alpha, float beta, const At& at,
                const Term& term) {
  Doubles result = c.elements();
  for (int i = 0; i < mnk[0]; ++i) {
    for (int j = 0; j < mnk[1]; ++j) {
      double sum = 0;
      for (int k = 0; k < mnk[2] && alpha != 0; ++k) sum += term(i, j, k);
      result[at(i, j)] = alpha * sum + (beta == 0 ? 0 : beta * result[at(i, j)]);
    }
  }
  return result;
}

struct Gemm {
  cublasOperation_t first = kN, second = kN;
  int m = kRows, n = kColumns, k = kDepth, lda = kLead, ldb = kLead, ldc = kLead;
  float alpha = kAlpha, beta = kBeta;

  Doubles wanted(const Matrices& given) const {
    const Doubles a = given.a.elements(), b = given.b.elements();
    return product(
        given.c, {m, n, k}, alpha, beta, [&](int i, int j) { return i + j * ldc; },
        [&](int i, int j, int l) {
          return a[first == kN ? i + l * lda : l + i * lda] *
                 b[second == kN ? l + j * ldb : j + l * ldb];
        });
  }
};

CASE(gemm) {
  const Cublas h;
  const auto judge_gemm = [&](const std::string& name, const Gemm& g,
                              const Matrices& m = Matrices()) {
    const Doubles wanted = g.wanted(m);
    judge(name,
          cublasSgemm(h, g.first, g.second, g.m, g.n, g.k, &g.alpha, m.a.as(), g.lda, m.b.as(),
                      g.ldb, &g.beta, m.c.as(), g.ldc),
          {{m.c, wanted}});
  };
  for (const cublasOperation_t first : {kN, kT, CUBLAS_OP_C}) {
    for (const cublasOperation_t second : {kN, kT}) {
      judge_gemm(numbered(numbered("transposes", first), second), {first, second});
    }
  }
  judge_gemm("no rows", {.m = 0});
  judge_gemm("no depth", {.k = 0});
  judge_gemm("negative columns", {.n = -1});
  judge_gemm("short lda", {.lda = kRows - 1});
  judge_gemm("short transposed lda", {.first = kT, .lda = kRows});
  judge_gemm("short ldb", {.ldb = kDepth - 1});
  judge_gemm("short ldc", {.ldc = kRows - 1});
  const Matrices bad_a, bad_c, m;
  bad_a.a.write({NAN});
  bad_c.c.write({NAN});
  judge_gemm("alpha 0 on nan", {.alpha = 0}, bad_a);
  judge_gemm("beta 0 on nan", {.beta = 0}, bad_c);
  const Doubles wanted = Gemm{}.wanted(m);
  judge("64-bit sizes",
        cublasSgemm_64(h, kN, kN, kRows, kColumns, kDepth, &kAlpha, m.a.as(), kLead, m.b.as(),
                       kLead, &kBeta, m.c.as(), kLead),
        {{m.c, wanted}});
  cublasSetMathMode(h, CUBLAS_TF32_TENSOR_OP_MATH);
  judge_gemm("tf32", {});

  const Matrices wide(kDouble);
  const double one = 1;
  show("double", cublasDgemm(h, kN, kN, kRows, kColumns, kDepth, &one, wide.a.as<double>(), kLead,
                             wide.b.as<double>(), kLead, &one, wide.c.as<double>(), kLead));
  const auto with = [&](cublasHandle_t handle, const float* alpha) {
    return cublasSgemm(handle, kN, kN, kRows, kColumns, kDepth, alpha, m.a.as(), kLead, m.b.as(),
                       kLead, &kBeta, m.c.as(), kLead);
  };
  show("null handle", with(nullptr, &kOne));
  show("null alpha", with(h, nullptr));
}

CASE(blas_vectors) {
  const Cublas h;
  constexpr int kLength = 4;
  const auto place = [](int i, int step) {
    return (step < 0 ? kLength - 1 - i : i) * std::abs(step);
  };
  for (const Ints& step : {Ints{1, 1}, {2, 3}, {-2, 1}, {1, -2}}) {
    const std::string steps = numbered(numbered(" with steps", step[0]), step[1]);
    const Buffer x(kFloat, 12, 1), y(kFloat, 12, 2), a(kFloat, 40, 3), sum(kFloat, 1, 4);
    const Doubles xs = x.elements(), ys = y.elements();
    const auto in_x = [&](int i, int = 0) { return place(i, step[0]); };
    const auto in_y = [&](int i, int = 0) { return place(i, step[1]); };
    const auto of_x = [&](int i, int, int) { return xs[in_x(i)]; };

    float got = NAN;
    const int status = cublasSdot(h, kLength, x.as(), step[0], y.as(), step[1], &got);
    Doubles wanted = product(
        sum, {1, 1, kLength}, 1, 0, [](int, int) { return 0; },
        [&](int, int, int k) { return xs[in_x(k)] * ys[in_y(k)]; });
    sum.write({got});
    judge("dot" + steps, status, {{sum, wanted}});
    wanted = product(
        a, {kLength, kLength, 1}, kAlpha, 1, [](int i, int j) { return i + j * kLead; },
        [&](int i, int j, int) { return xs[in_x(i)] * ys[in_y(j)]; });
    judge("ger" + steps,
          cublasSger(h, kLength, kLength, &kAlpha, x.as(), step[0], y.as(), step[1], a.as(), kLead),
          {{a, wanted}});
    wanted = product(y, {kLength, 1, 1}, kAlpha, 1, in_y, of_x);
    judge("axpy" + steps, cublasSaxpy(h, kLength, &kAlpha, x.as(), step[0], y.as(), step[1]),
          {{y, wanted}});
    wanted = product(y, {kLength, 1, 1}, 1, 0, in_y, of_x);
    judge("copy" + steps, cublasScopy(h, kLength, x.as(), step[0], y.as(), step[1]), {{y, wanted}});
    // With a negative step it does nothing.
    wanted = product(x, {step[0] > 0 ? kLength : 0, 1, 1}, kBeta, 0, in_x, of_x);
    judge("scal" + steps, cublasSscal(h, kLength, &kBeta, x.as(), step[0]), {{x, wanted}});
  }

  const Matrices m;
  float sum = 7;
  SHOW_NUMBERS("dot of nothing", cublasSdot(h, 0, m.a.as(), 1, m.b.as(), 1, &sum), sum);
  const auto judge_geam = [&](const std::string& name, const Buffer& first, float beta,
                              const Buffer& second, int ldc = kLead) {
    const Doubles a = first.elements(), b = second.elements();
    const Doubles wanted = product(
        m.c, {kRows, kColumns, 1}, 1, 0, [](int i, int j) { return i + j * kLead; },
        [&](int i, int j, int) { return kAlpha * a[j + i * kLead] + beta * b[i + j * kLead]; });
    judge(name,
          cublasSgeam(h, kT, kN, kRows, kColumns, &kAlpha, first.as(), kLead, &beta,
                      beta == 0 ? nullptr : second.as(), kLead, m.c.as(), ldc),
          {{m.c, wanted}});
  };
  judge_geam("geam", m.a, kBeta, m.b);
  judge_geam("geam in place", m.a, kBeta, m.c);
  judge_geam("geam without b", m.a, 0, m.b);
  judge_geam("geam with a short ldc", m.a, kBeta, m.b, kRows - 1);
  judge_geam("geam transposed in place", m.c, kBeta, m.b);
}

CASE(blas_device_scalars) {
  const Cublas h;
  const Matrices m;
  const Buffer scalars(kFloat, 2, 0);
  scalars.write({kAlpha, kBeta});
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cublasSetStream(h, stream);
  cublasSetPointerMode(h, CUBLAS_POINTER_MODE_DEVICE);
  const auto gemm = [&] {
    return cublasSgemm(h, kN, kN, kRows, kColumns, kDepth, scalars.as(), m.a.as(), kLead, m.b.as(),
                       kLead, scalars.as() + 1, m.c.as(), kLead);
  };
  Doubles wanted = Gemm{}.wanted(m);
  judge("gemm", gemm(), {{m.c, wanted}});
  const Doubles a = m.a.elements();
  judge("dot", cublasSdot(h, 2, m.a.as(), 1, m.a.as(), 1, scalars.as() + 1),
        {{scalars, {kAlpha, a[0] * a[0] + a[1] * a[1]}}});
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  const int status = gemm();
  show("end capture", cudaStreamEndCapture(stream, &graph));
  judge("captured", status, {{m.c, wanted}});
  cudaGraphInstantiate(&replay, graph, 0);
  scalars.write({2, 0.25});
  wanted = Gemm{.alpha = 2, .beta = 0.25}.wanted(m);
  judge("replayed with other scalars", cudaGraphLaunch(replay, stream), {{m.c, wanted}});
  cudaGraphExecDestroy(replay);
  cudaGraphDestroy(graph);
  cublasSetStream(h, nullptr);
  cudaStreamDestroy(stream);
}

}  // namespace
