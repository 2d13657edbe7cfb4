// The product of fp64 or complex matrices, with a thread for each element of the result.
// Example options: -DREAL=double -DCOMPLEX=0
// Example options: -DREAL=float -DCOMPLEX=1
#include "compat/cublas/kernels/number.cuh"

namespace warpsmith::cublas {

extern "C" __global__ void wide_product(Real* a_data, Real* b_data, Real* c_data, const Real* bias,
                                        const ProductParams p) {
  const i64 item = item_of_thread();
  if (item >= p.batch * p.rows * p.columns) return;
  const i64 row = item % p.rows, column = item / p.rows % p.columns,
            batch = item / p.rows / p.columns;
  const Elements a(a_data, p.a, batch), b(b_data, p.b, batch), c(c_data, p.c, batch);
  Number value{};
  if (!is_zero(p.alpha)) {
    if (p.has_b == 0) value = a(row, column);
    for (i64 k = 0; k < p.depth; ++k) value = value + a(row, k) * b(k, column);
    value = number(p.alpha) * value;
  }
  if (!is_zero(p.beta)) value = value + number(p.beta) * c(row, column);
  if (bias != nullptr) value = value + load(bias + column * (1 + COMPLEX), false);
#if !COMPLEX
  if (p.finish == Finish::kRelu && value < 0) value = 0;
  if (p.finish == Finish::kGelu) {
    value *= 0.5 * (1 + tanh(0.7978845608028654 * (value + 0.044715 * value * value * value)));
  }
#endif
  store(c.at(row, column), value);
}

}  // namespace warpsmith::cublas
