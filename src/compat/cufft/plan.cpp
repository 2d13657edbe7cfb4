#include "compat/cufft/plan.hpp"

#include <algorithm>

#include "compat/linalg/fourier.hpp"
#include "core/text.hpp"

namespace warpsmith::cufft {
namespace {

using stand_in::Numbers, stand_in::rejection;

// Of a real signal's spectrum, only the first half of the last axis is kept.
std::int64_t kept_length(const Plan& plan) { return plan.shape.back() / 2 + 1; }
bool is_real(const Plan& plan) {
  return !plan.input.type.is_complex || !plan.output.type.is_complex;
}

// The batch, and then the signal's own.
Sizes shape_of(const Plan& plan, const Side& side) {
  Sizes shape = plan.shape;
  if (is_real(plan) && side.type.is_complex) shape.back() = kept_length(plan);
  shape.insert(shape.begin(), plan.batch);
  return shape;
}

stand_in::Elements elements_of(const Plan& plan, const Side& side, const void* data,
                               bool is_in_place) {
  const Sizes shape = shape_of(plan, side);
  const bool is_default = plan.input.embedding.empty() || plan.output.embedding.empty();
  Sizes room = is_default ? Sizes(shape.begin() + 1, shape.end()) : side.embedding;
  // Each real row is padded to the size of its spectrum.
  if (is_default && is_in_place && !side.type.is_complex) room.back() = 2 * kept_length(plan);
  Sizes strides(shape.size(), is_default ? 1 : side.stride);
  for (std::size_t axis = room.size(); axis-- > 0;) strides[axis] = strides[axis + 1] * room[axis];
  if (!is_default) strides[0] = side.distance;
  stand_in::Elements elements{data, side.type, {0}};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    for (const std::int64_t outer : std::exchange(elements.offsets, {})) {
      for (std::int64_t i = 0; i < shape[axis]; ++i)
        elements.offsets.push_back(outer + i * strides[axis]);
    }
  }
  return elements;
}

// Rows of `from` elements become rows of `to`. A longer row gains the conjugates of its first half.
Numbers with_rows_of(const Numbers& values, std::int64_t from, std::int64_t to) {
  Numbers result;
  for (auto row = values.begin(); row != values.end(); row += from) {
    for (std::int64_t k = 0; k < to; ++k) result.push_back(k < from ? row[k] : conj(row[to - k]));
  }
  return result;
}

}  // namespace

void Plan::check() const {
  constexpr double kMostElements = 1 << 30;
  if (batch < 1 || std::ranges::min(shape) < 1) {
    throw rejection(CUFFT_INVALID_SIZE,
                    "there are {} signals of {}; each number must be at least 1", batch,
                    join(shape, "x"));
  }
  if (input.type.real != output.type.real || (!input.type.is_complex && !output.type.is_complex)) {
    throw rejection(CUFFT_INVALID_TYPE,
                    "it is from {} to {}; they must have one precision, and not both be real",
                    input.type.name(), output.type.name());
  }
  auto elements = static_cast<double>(batch);
  for (const std::int64_t size : shape) elements *= static_cast<double>(size);
  if (elements > kMostElements)
    throw rejection(CUFFT_NOT_SUPPORTED, "there are {} elements; the limit is 2^30", elements);
}

void Plan::run(const Queue& queue, const void* from, void* to, int direction) const {
  Numbers values = elements_of(*this, input, from, from == to).read(queue);
  const int sign = !input.type.is_complex    ? CUFFT_FORWARD
                   : !output.type.is_complex ? CUFFT_INVERSE
                                             : direction;
  Sizes sizes = shape_of(*this, input);
  for (std::size_t axis = 1; axis < shape.size(); ++axis)
    linalg::fourier_transform(values, sizes, axis, sign);
  if (!output.type.is_complex) values = with_rows_of(values, kept_length(*this), shape.back());
  sizes.back() = shape.back();
  linalg::fourier_transform(values, sizes, shape.size(), sign);
  if (!input.type.is_complex) values = with_rows_of(values, shape.back(), kept_length(*this));
  elements_of(*this, output, to, from == to).write(queue, values);
}

}  // namespace warpsmith::cufft
