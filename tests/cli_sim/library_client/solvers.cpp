// cuSOLVER, and cuBLAS's solvers, in complex fp64. Vectors are not unique, so of an eigenproblem or
// an SVD the values are shown, and what the vectors multiply back to.
#include <cusolverDn.h>

#include "blas.hpp"

namespace {

using Cusolver = Owned<cusolverDnHandle_t, cusolverDnCreate, cusolverDnDestroy>;
using Z = cuDoubleComplex;

constexpr int kTall = 7, kOrder = 5, kRoom = 1 << 16;
constexpr Z kFactor{0.5, 1}, kUnit{1, 0}, kNothing{0, 0};
constexpr cublasOperation_t kH = CUBLAS_OP_C;
constexpr cublasFillMode_t kFills[] = {CUBLAS_FILL_MODE_LOWER, CUBLAS_FILL_MODE_UPPER};
constexpr cublasSideMode_t kSides[] = {CUBLAS_SIDE_LEFT, CUBLAS_SIDE_RIGHT};

struct Square : Buffer {
  // `diagonal` replaces the diagonal, unless it is 0.
  explicit Square(unsigned seed, float diagonal = 0)
      : Buffer(kDouble, std::size_t{2} * kLead * kLead, seed) {
    Floats values = read();
    for (std::size_t i = 0; diagonal != 0 && i < values.size(); i += std::size_t{2} * (kLead + 1))
      values[i] = diagonal, values[i + 1] = 0;
    write(values);
    Z* const self = as<Z>();
    cudaMemcpy(list, static_cast<const void*>(&self), sizeof(void*), cudaMemcpyHostToDevice);
  }
  operator Z*() const { return as<Z>(); }
  Z** as_list() const { return list.as<Z*>(); }

  Buffer list{kDouble, 1, 0};
};

struct Room {
  Buffer work{kDouble, std::size_t{2} * kRoom, 0}, info{CUDNN_DATA_INT32, 1, 0},
      pivots{CUDNN_DATA_INT32, kOrder, 0};
};

CASE(solver_triangular) {
  const Cublas h;
  const Square a(1, 4);
  int form = 0;
  for (const auto side : kSides) {
    for (const auto fill : kFills) {
      for (const auto op : {kN, kT, kH}) {
        const Square b(2);
        const auto diagonal = ++form % 5 == 0 ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT;
        show(numbered("form", form),
             cublasZtrsm(h, side, fill, op, diagonal, kOrder, kColumns, &kFactor, a, kLead, b,
                         kLead),
             {b});
      }
    }
  }
}

CASE(solver_lu) {
  const Cusolver h;
  const Cublas blas;
  const Room room;
  int *pivots = room.pivots.as<int>(), *info = room.info.as<int>(), host_info = 0;
  const Square tall(1), a(1), again(1), inverse(3), zeros(0);
  show("tall", cusolverDnZgetrf(h, kTall, kOrder, tall, kLead, room.work.as<Z>(), pivots, info),
       {tall, room.pivots, room.info});
  show("square", cusolverDnZgetrf(h, kOrder, kOrder, a, kLead, room.work.as<Z>(), pivots, info),
       {a, room.pivots});
  for (const auto op : {kN, kT, kH}) {
    const Square b(2);
    show(numbered("solve", op),
         cusolverDnZgetrs(h, op, kOrder, kColumns, a, kLead, pivots, b, kLead, info), {b});
  }
  // It chooses its pivots by another measure, so only what follows from them is compared.
  show("batched", cublasZgetrfBatched(blas, kOrder, again.as_list(), kLead, pivots, info, 1),
       {room.info});
  show("inverse",
       cublasZgetriBatched(blas, kOrder, again.as_list(), kLead, pivots, inverse.as_list(), kLead,
                           info, 1),
       {inverse});
  show("batched solve",
       cublasZgetrsBatched(blas, kT, kOrder, kColumns, again.as_list(), kLead, pivots,
                           tall.as_list(), kLead, &host_info, 1),
       {tall});
  zeros.write({0});
  show("singular",
       cusolverDnZgetrf(h, kOrder, kOrder, zeros, kLead, room.work.as<Z>(), pivots, info),
       {room.info});
}

CASE(solver_cholesky) {
  const Cusolver h;
  const Room room;
  for (const auto fill : kFills) {
    const Square a(1, 16), b(2), indefinite(1, -1);
    const auto factor = [&](const Square& matrix) {
      return cusolverDnZpotrf(h, fill, kOrder, matrix, kLead, room.work.as<Z>(), kRoom,
                              room.info.as<int>());
    };
    show(numbered("factor", fill), factor(a), {a, room.info});
    show(numbered("solve", fill),
         cusolverDnZpotrs(h, fill, kOrder, kColumns, a, kLead, b, kLead, room.info.as<int>()), {b});
    show(numbered("indefinite", fill), factor(indefinite), {room.info});
  }
}

CASE(solver_qr) {
  const Cusolver h;
  const Room room;
  int* info = room.info.as<int>();
  const Square a(1), scales(4);
  show("factor",
       cusolverDnZgeqrf(h, kTall, kOrder, a, kLead, scales, room.work.as<Z>(), kRoom, info),
       {a, scales});
  for (const auto side : kSides) {
    for (const auto op : {kN, kH}) {
      const Square c(2);
      show(numbered(numbered("apply", side), op),
           cusolverDnZunmqr(h, side, op, kTall, kTall, kOrder, a, kLead, scales, c, kLead,
                            room.work.as<Z>(), kRoom, info),
           {c});
    }
  }
  show("form",
       cusolverDnZungqr(h, kTall, kTall, kOrder, a, kLead, scales, room.work.as<Z>(), kRoom, info),
       {a});
}

// Shows left * diag(values) * right'.
void show_rebuilt(const std::string& name, const Square& left, const Buffer& values,
                  const Square& right, int rows, int columns) {
  const Cublas h;
  const Square diagonal(0), scaled(5), result(6);
  diagonal.write({0});
  cublasDcopy(h, kOrder, values.as<double>(), 1, diagonal.as<double>(), 2 * (kLead + 1));
  cublasZgemm(h, kN, kN, rows, kOrder, kOrder, &kUnit, left, kLead, diagonal, kLead, &kNothing,
              scaled, kLead);
  show(name,
       cublasZgemm(h, kN, kH, rows, columns, kOrder, &kUnit, scaled, kLead, right, kLead, &kNothing,
                   result, kLead),
       {result});
}

CASE(solver_spectra) {
  const Cusolver h;
  const Room room;
  const Buffer values(kDouble, kOrder, 0);
  for (const auto fill : kFills) {
    const Square a(1, 1);
    int elements = 0;
    cusolverDnZheevd_bufferSize(h, CUSOLVER_EIG_MODE_VECTOR, fill, kOrder, a, kLead,
                                values.as<double>(), &elements);
    const Buffer work(kDouble, std::size_t{2} * elements, 0);
    show(numbered("eigenvalues", fill),
         cusolverDnZheevd(h, CUSOLVER_EIG_MODE_VECTOR, fill, kOrder, a, kLead, values.as<double>(),
                          work.as<Z>(), elements, room.info.as<int>()),
         {values, room.info});
    show_rebuilt(numbered("eigenvectors", fill), a, values, a, kOrder, kOrder);
  }
  const Owned<gesvdjInfo_t, cusolverDnCreateGesvdjInfo, cusolverDnDestroyGesvdjInfo> settings;
  for (const int rows : {kTall, kOrder}) {
    const Square a(1), u(2), v(3);
    const int columns = kTall + kOrder - rows;
    show(numbered("singular values", rows),
         cusolverDnZgesvdj(h, CUSOLVER_EIG_MODE_VECTOR, 1, rows, columns, a, kLead,
                           values.as<double>(), u, kLead, v, kLead, room.work.as<Z>(), kRoom,
                           room.info.as<int>(), settings),
         {values, room.info});
    show_rebuilt(numbered("singular vectors", rows), u, values, v, rows, columns);
  }
}

}  // namespace
