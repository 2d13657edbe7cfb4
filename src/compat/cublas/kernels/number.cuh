// Elements of -DREAL=float or double, which with -DCOMPLEX=1 come in pairs. Arithmetic is fp64.
#pragma once

#include "compat/cublas/kernels/params.h"
#include "kernel/portable.h"

namespace warpsmith::cublas {

using Real = REAL;

#if COMPLEX
using Number = Complex;
WS_FUNCTION Number operator+(Number a, Number b) { return {a.re + b.re, a.im + b.im}; }
WS_FUNCTION Number operator*(Number a, Number b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
WS_FUNCTION Number number(Complex value) { return value; }
WS_FUNCTION Number load(const Real* at, bool conjugates) {
  return {at[0], conjugates ? -at[1] : at[1]};
}
WS_FUNCTION void store(Real* at, Number value) {
  at[0] = static_cast<Real>(value.re);
  at[1] = static_cast<Real>(value.im);
}
#else
using Number = double;
WS_FUNCTION Number number(Complex value) { return value.re; }
WS_FUNCTION Number load(const Real* at, bool /*conjugates*/) { return *at; }
WS_FUNCTION void store(Real* at, Number value) { *at = static_cast<Real>(value); }
#endif

WS_FUNCTION bool is_zero(Complex value) { return value.re == 0 && value.im == 0; }

// One matrix of a batch.
struct Elements {
  __device__ Elements(Real* data, const Steps& steps, i64 batch)
      : data(data + batch * steps.batch), steps(steps) {}
  __device__ Real* at(i64 row, i64 column) const {
    return data + row * steps.row + column * steps.column;
  }
  __device__ Number operator()(i64 row, i64 column) const {
    return load(at(row, column), steps.conjugates != 0);
  }

  Real* data;
  Steps steps;
};

WS_FUNCTION i64 item_of_thread() { return i64{blockIdx.x} * blockDim.x + threadIdx.x; }

}  // namespace warpsmith::cublas
