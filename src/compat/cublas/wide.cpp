#include "compat/cublas/wide.hpp"

#include "compat/cublas/kernels/params.h"

namespace warpsmith::cublas {
namespace {

Steps steps_of(const View& view) {
  const stand_in::Sizes& strides = view.desc.strides;
  return {strides.size() == 3 ? strides[0] : 0, strides.end()[-2], strides.back(), view.conjugates};
}

void launch_product(Queue& queue, Number alpha, const View& a, const View* b, Number beta,
                    const View& c, const Epilogue& epilogue) {
  const stand_in::Sizes& shape = c.desc.shape;
  const ProductParams params{
      .a = steps_of(a),
      .b = steps_of(b != nullptr ? *b : a),
      .c = steps_of(c),
      .alpha = {alpha.real(), alpha.imag()},
      .beta = {beta.real(), beta.imag()},
      .batch = shape.size() == 3 ? shape[0] : 1,
      .rows = shape.end()[-2],
      .columns = shape.back(),
      .depth = b != nullptr ? a.desc.shape.back() : 0,
      .has_b = b != nullptr,
      .finish = epilogue.activation == ActivationFunction::kNone   ? Finish::kNone
                : epilogue.activation == ActivationFunction::kRelu ? Finish::kRelu
                                                                   : Finish::kGelu};
  const bool reads_factors = alpha != 0.0;
  queue.launch(
      {"compat/cublas/kernels/product.cu",
       "wide_product",
       {{"REAL", c.desc.dtype == DataType::kFp64 ? "double" : "float"}, {"COMPLEX", c.is_complex}}},
      params.batch * params.rows * params.columns,
      {reads_factors ? a.data : nullptr, reads_factors && b != nullptr ? b->data : nullptr, c.data,
       epilogue.bias},
      params);
}

}  // namespace

void wide_product(Queue& queue, Number alpha, const View& a, const View& b, Number beta,
                  const View& c, const Epilogue& epilogue) {
  launch_product(queue, a.desc.shape.back() > 0 ? alpha : 0, a, &b, beta, c, epilogue);
}

void wide_sum(Queue& queue, Number alpha, const View& a, Number beta, const View& c) {
  launch_product(queue, alpha, a, nullptr, beta, c, {});
}

}  // namespace warpsmith::cublas
