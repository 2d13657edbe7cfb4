// The functions that name their type by a letter.
#include "compat/cusolver/call.hpp"

namespace warpsmith::cusolver {
namespace {

using Extent = cublas::SingularVectors::Extent;

// A batch of matrices, one after another.
template <class T>
Matrix packed(const T* data, std::int64_t lead, std::int64_t columns) {
  return matrix(data, lead, lead * columns);
}

// With 'O' they overwrite a.
cublas::SingularVectors vectors_of(signed char job, const Matrix& place, const Matrix& a,
                                   bool is_adjoint) {
  if (job == 'O') return {Extent::kThin, a, is_adjoint};
  if (job == 'A' || job == 'S' || job == 'N')
    return {job == 'A'   ? Extent::kFull
            : job == 'S' ? Extent::kThin
                         : Extent::kNone,
            place, is_adjoint};
  throw cublas::invalid_value("a job is {}; it must be 'A', 'S', 'O' or 'N'", job);
}

Extent extent_of(cusolverEigMode_t mode, int is_thin) {
  return !wants_vectors(mode) ? Extent::kNone : is_thin != 0 ? Extent::kThin : Extent::kFull;
}

int at_least(int m, int n) {
  cublas::require_at_least(m, n, "m");
  return m;
}

}  // namespace

extern "C" {

// NOLINTBEGIN(bugprone-macro-parentheses, readability-named-parameter): the arguments are types,
// and what a call does not use has no name.
#define LU_AND_CHOLESKY(L, T)                                                                      \
  cusolverStatus_t cusolverDn##L##getrf_bufferSize(cusolverDnHandle_t handle, int, int, T*, int,   \
                                                   int* elements) {                                \
    return ask_for_workspace(handle, elements);                                                    \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##getrf(cusolverDnHandle_t handle, int m, int n, T* a, int lda,    \
                                        T*, int* pivots, int* info) {                              \
    return submit(handle, [&] { return getrf(m, n, matrix(a, lda), {pivots}, info); });            \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##getrs(cusolverDnHandle_t handle, cublasOperation_t op, int n,    \
                                        int columns, const T* a, int lda, const int* pivots, T* b, \
                                        int ldb, int* info) {                                      \
    return submit(                                                                                 \
        handle, [&] { return getrs(op, n, columns, matrix(a, lda), {pivots}, matrix(b, ldb)); },   \
        info);                                                                                     \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##potrf_bufferSize(cusolverDnHandle_t handle, cublasFillMode_t,    \
                                                   int, T*, int, int* elements) {                  \
    return ask_for_workspace(handle, elements);                                                    \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##potrf(cusolverDnHandle_t handle, cublasFillMode_t fill, int n,   \
                                        T* a, int lda, T*, int, int* info) {                       \
    return submit(handle, [&] { return potrf(fill, n, matrix(a, lda), info); });                   \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##potrs(cusolverDnHandle_t handle, cublasFillMode_t fill, int n,   \
                                        int columns, const T* a, int lda, T* b, int ldb,           \
                                        int* info) {                                               \
    return submit(                                                                                 \
        handle, [&] { return potrs(fill, n, columns, matrix(a, lda), matrix(b, ldb)); }, info);    \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##potrfBatched(cusolverDnHandle_t handle, cublasFillMode_t fill,   \
                                               int n, T* a[], int lda, int* info, int count) {     \
    return submit(handle, [&] { return potrf(fill, n, matrix(a, lda), info, {count, true}); });    \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##potrsBatched(cusolverDnHandle_t handle, cublasFillMode_t fill,   \
                                               int n, int columns, T* a[], int lda, T* b[],        \
                                               int ldb, int* info, int count) {                    \
    return submit(                                                                                 \
        handle,                                                                                    \
        [&] { return potrs(fill, n, columns, matrix(a, lda), matrix(b, ldb), {count, true}); },    \
        info);                                                                                     \
  }

#define QR(L, T, form, apply)                                                                      \
  cusolverStatus_t cusolverDn##L##geqrf_bufferSize(cusolverDnHandle_t handle, int, int, T*, int,   \
                                                   int* elements) {                                \
    return ask_for_workspace(handle, elements);                                                    \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##geqrf(cusolverDnHandle_t handle, int m, int n, T* a, int lda,    \
                                        T* scales, T*, int, int* info) {                           \
    return submit(handle, [&] { return geqrf(m, n, matrix(a, lda), matrix(scales, 1)); }, info);   \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##form##_bufferSize(cusolverDnHandle_t handle, int, int, int,      \
                                                    const T*, int, const T*, int* elements) {      \
    return ask_for_workspace(handle, elements);                                                    \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##form(cusolverDnHandle_t handle, int m, int n, int k, T* a,       \
                                       int lda, const T* scales, T*, int, int* info) {             \
    return submit(handle, [&] { return orgqr(m, n, k, matrix(a, lda), scales); }, info);           \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##apply##_bufferSize(                                              \
      cusolverDnHandle_t handle, cublasSideMode_t, cublasOperation_t, int, int, int, const T*,     \
      int, const T*, const T*, int, int* elements) {                                               \
    return ask_for_workspace(handle, elements);                                                    \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##apply(                                                           \
      cusolverDnHandle_t handle, cublasSideMode_t side, cublasOperation_t op, int m, int n, int k, \
      const T* a, int lda, const T* scales, T* c, int ldc, T*, int, int* info) {                   \
    return submit(                                                                                 \
        handle, [&] { return ormqr(side, op, m, n, k, matrix(a, lda), scales, matrix(c, ldc)); },  \
        info);                                                                                     \
  }

#define EIGENVALUES(L, T, Real, kind)                                                              \
  cusolverStatus_t cusolverDn##L##kind##evd_bufferSize(                                            \
      cusolverDnHandle_t handle, cusolverEigMode_t, cublasFillMode_t, int, const T*, int,          \
      const Real*, int* elements) {                                                                \
    return ask_for_workspace(handle, elements);                                                    \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##kind##evd(cusolverDnHandle_t handle, cusolverEigMode_t mode,     \
                                            cublasFillMode_t fill, int n, T* a, int lda,           \
                                            Real* values, T*, int, int* info) {                    \
    return submit(                                                                                 \
        handle, [&] { return syev(wants_vectors(mode), fill, n, matrix(a, lda), values, info); }); \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##kind##evj_bufferSize(                                            \
      cusolverDnHandle_t handle, cusolverEigMode_t, cublasFillMode_t, int, const T*, int,          \
      const Real*, int* elements, syevjInfo_t) {                                                   \
    return ask_for_workspace(handle, elements);                                                    \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##kind##evj(cusolverDnHandle_t handle, cusolverEigMode_t mode,     \
                                            cublasFillMode_t fill, int n, T* a, int lda,           \
                                            Real* values, T*, int, int* info, syevjInfo_t) {       \
    return submit(                                                                                 \
        handle, [&] { return syev(wants_vectors(mode), fill, n, matrix(a, lda), values, info); }); \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##kind##evjBatched_bufferSize(                                     \
      cusolverDnHandle_t handle, cusolverEigMode_t, cublasFillMode_t, int, const T*, int,          \
      const Real*, int* elements, syevjInfo_t, int) {                                              \
    return ask_for_workspace(handle, elements);                                                    \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##kind##evjBatched(                                                \
      cusolverDnHandle_t handle, cusolverEigMode_t mode, cublasFillMode_t fill, int n, T* a,       \
      int lda, Real* values, T*, int, int* info, syevjInfo_t, int count) {                         \
    return submit(handle, [&] {                                                                    \
      return syev(wants_vectors(mode), fill, n, packed(a, lda, n), values, info, {count});         \
    });                                                                                            \
  }

#define SINGULAR_VALUES(L, T, Real)                                                                \
  cusolverStatus_t cusolverDn##L##gesvd_bufferSize(cusolverDnHandle_t handle, int, int,            \
                                                   int* elements) {                                \
    return ask_for_workspace(handle, elements);                                                    \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##gesvd(                                                           \
      cusolverDnHandle_t handle, signed char jobu, signed char jobvt, int m, int n, T* a, int lda, \
      Real* values, T* u, int ldu, T* v, int ldv, T*, int, Real*, int* info) {                     \
    return submit(handle, [&] {                                                                    \
      return gesvd(at_least(m, n), n, matrix(a, lda), values,                                      \
                   vectors_of(jobu, matrix(u, ldu), matrix(a, lda), false),                        \
                   vectors_of(jobvt, matrix(v, ldv), matrix(a, lda), true), info);                 \
    });                                                                                            \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##gesvdj_bufferSize(                                               \
      cusolverDnHandle_t handle, cusolverEigMode_t, int, int, int, const T*, int, const Real*,     \
      const T*, int, const T*, int, int* elements, gesvdjInfo_t) {                                 \
    return ask_for_workspace(handle, elements);                                                    \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##gesvdj(                                                          \
      cusolverDnHandle_t handle, cusolverEigMode_t mode, int is_thin, int m, int n, T* a, int lda, \
      Real* values, T* u, int ldu, T* v, int ldv, T*, int, int* info, gesvdjInfo_t) {              \
    return submit(handle, [&] {                                                                    \
      return gesvd(m, n, matrix(a, lda), values, {extent_of(mode, is_thin), matrix(u, ldu)},       \
                   {extent_of(mode, is_thin), matrix(v, ldv)}, info);                              \
    });                                                                                            \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##gesvdjBatched_bufferSize(                                        \
      cusolverDnHandle_t handle, cusolverEigMode_t, int, int, const T*, int, const Real*,          \
      const T*, int, const T*, int, int* elements, gesvdjInfo_t, int) {                            \
    return ask_for_workspace(handle, elements);                                                    \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##gesvdjBatched(                                                   \
      cusolverDnHandle_t handle, cusolverEigMode_t mode, int m, int n, T* a, int lda,              \
      Real* values, T* u, int ldu, T* v, int ldv, T*, int, int* info, gesvdjInfo_t, int count) {   \
    return submit(handle, [&] {                                                                    \
      return gesvd(m, n, packed(a, lda, n), values, {extent_of(mode, 0), packed(u, ldu, m)},       \
                   {extent_of(mode, 0), packed(v, ldv, n)}, info, {count});                        \
    });                                                                                            \
  }

#define SOLVERS(L, T, Real, form, apply, symmetric) \
  LU_AND_CHOLESKY(L, T)                             \
  QR(L, T, form, apply) EIGENVALUES(L, T, Real, symmetric) SINGULAR_VALUES(L, T, Real)

SOLVERS(S, float, float, orgqr, ormqr, sy)
SOLVERS(D, double, double, orgqr, ormqr, sy)
SOLVERS(C, cuComplex, float, ungqr, unmqr, he)
SOLVERS(Z, cuDoubleComplex, double, ungqr, unmqr, he)
// NOLINTEND(bugprone-macro-parentheses, readability-named-parameter)

}  // extern "C"
}  // namespace warpsmith::cusolver
