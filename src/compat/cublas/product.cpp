#include "compat/cublas/product.hpp"

#include <algorithm>

#include "compat/dnn/pointwise.hpp"
#include "warpsmith/gemm.hpp"

namespace warpsmith::cublas {

View Operand::part(const Queue& queue, Batch batch, std::int64_t index) const {
  View view = first;
  if (batch.is_listed) {
    char* start = nullptr;
    queue.copy_to_host(&start, static_cast<void* const*>(given.data) + index, sizeof start);
    // A reversed vector's view begins at its far end.
    view.data = start + (static_cast<char*>(first.data) - static_cast<const char*>(given.data));
  } else if (batch.count != 1) {
    view.desc.shape.insert(view.desc.shape.begin(), batch.count);
    view.desc.strides.insert(view.desc.strides.begin(), given.batch_stride * given.type.parts());
  }
  return view;
}

bool Product::has_work() const {
  require_at_least(batch.count, 0, "batchCount");
  const NumberType in = a.given.type;
  const NumberType out = c.given.type;
  if (b.given.type != in || (out != in && (in.is_wide() || out != DataType::kFp32))) {
    throw not_supported(
        "the types are {} times {} into {}; the factors must have one type, and the result that "
        "or, "
        "from 16 bits, fp32",
        in.name(), b.given.type.name(), out.name());
  }
  return batch.count > 0 && std::ranges::min(c.first.desc.shape) > 0;
}

void Product::operator()(Queue& queue) const {
  const Number of_product = alpha.read(queue), of_c = beta.read(queue);
  const bool reads_factors = of_product != 0.0 && a.first.desc.shape[1] > 0;
  if (reads_factors && (a.given.data == nullptr || b.given.data == nullptr)) {
    throw invalid_value("a factor of the product is null");
  }
  non_null(c.given.data, "the result");
  const Gemm settings{.alpha = static_cast<float>(of_product.real()),
                      .beta = static_cast<float>(of_c.real()),
                      .bias = epilogue.bias != nullptr,
                      .allow_tf32 = allow_tf32,
                      .activation = epilogue.activation};
  for (std::int64_t i = 0; i < parts_of(batch); ++i) {
    const auto factor = [&](const Operand& operand) {
      return operand.part(queue, {batch.count, batch.is_listed && reads_factors}, i);
    };
    const View result = c.part(queue, batch, i);
    if (c.given.type.is_wide()) {
      wide_product(queue, of_product, factor(a), factor(b), of_c, result, epilogue);
      continue;
    }
    queue.update(result, settings.beta != 0, [&](const Tensor& to) {
      if (!reads_factors && epilogue.is_empty()) return scale(queue, to, settings.beta);
      const Tensor left = queue.readable(factor(a));
      const Tensor right = queue.readable(factor(b));
      queue.run(matmul(settings, left.desc, right.desc, to.desc),
                {left.data, right.data, to.data, const_cast<void*>(epilogue.bias)});
    });
  }
}

void add_scaled(Queue& queue, Number alpha, const View& a, Number beta, const View& c) {
  if (c.type().is_wide()) return wide_sum(queue, alpha, a, beta, c);
  queue.transform(a, c, {static_cast<float>(alpha.real()), static_cast<float>(beta.real())});
}

}  // namespace warpsmith::cublas
