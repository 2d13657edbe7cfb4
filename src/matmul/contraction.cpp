#include "matmul/contraction.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/tensor.hpp"

namespace warpsmith::mm {
namespace {

std::vector<SplitResult::Dim> outermost_first(std::vector<SplitResult::Dim> dims) {
  std::ranges::stable_sort(dims, std::greater(), &SplitResult::Dim::stride);
  return dims;
}

}  // namespace

std::int64_t Index::size() const {
  std::int64_t size = 1;
  for (const Digit& digit : digits) size *= digit.extent;
  return size;
}

std::int64_t Index::offset(int tensor, std::int64_t value) const {
  std::int64_t sum = 0;
  for (const Digit& digit : digits) {
    if (digit.extent <= 1) continue;
    sum += value % digit.extent * digit.stride[tensor];
    value /= digit.extent;
  }
  return sum;
}

double Index::pieces_touched(int tensor, std::int64_t vector, int element_bytes, int bytes) const {
  const std::int64_t lanes = std::clamp<std::int64_t>(size() / vector, 1, 32);
  std::vector<std::int64_t> pieces(lanes);
  for (std::int64_t lane = 0; lane < lanes; ++lane) {
    pieces[lane] = floor_div(offset(tensor, lane * vector) * element_bytes, bytes);
  }
  std::ranges::sort(pieces);
  return 32.0 * (lanes - std::ranges::unique(pieces).size()) / lanes;
}

std::int64_t Index::least_stride(int tensor) const {
  const auto digit = std::ranges::find_if(digits, [](const Digit& d) { return d.extent > 1; });
  return digit == digits.end() ? std::numeric_limits<std::int64_t>::max()
                               : std::abs(digit->stride[tensor]);
}

std::int64_t Window::period() const { return inflation / std::gcd(inflation, dilation); }

bool Window::is_padded() const {
  // A phase with fewer positions than the others computes one more, and drops it.
  const std::int64_t last = (round_up(positions, inflation) - 1) * stride + (taps - 1) * dilation;
  return origin <= -inflation || last + origin >= size * inflation;
}

Tensor tensor_of(Argument argument, const TensorDesc& desc, int alignment) {
  return {std::move(argument), desc.dtype, alignment, element_count(desc),
          span_bytes(desc) / size_of(desc.dtype)};
}

bool Contraction::is_k_major(int factor) const {
  const std::int64_t across = rows_of(factor).least_stride(factor);
  return k.least_stride(factor) <= across || (across == 0 && k.size() > 1);
}

double Contraction::bytes_moved(std::int64_t splits) const {
  const auto bytes = [&](int tensor) {
    return 1.0 * std::min(tensors[tensor].elements, tensors[tensor].span) *
           size_of(tensors[tensor].dtype);
  };
  return bytes(a) + bytes(b) +
         (splits > 1 ? 4.0 * splits * tensors[result].elements
                     : bytes(result) * (epilogue.tensors_read() + epilogue.tensors_written()));
}

std::int64_t Contraction::phases() const {
  return windows[0].phases() * windows[1].phases() * windows[2].phases();
}

std::int64_t Contraction::mask_bits() const {
  std::int64_t bits = 0;
  for (const Window& window : windows) bits += window.is_padded() ? window.phase_taps() : 0;
  return bits;
}

double Contraction::span() const {
  return std::max(
      {m.size(), n.size(), k.size(), tensors[0].span, tensors[1].span, tensors[2].span});
}

double Contraction::reach() const {
  double farthest = std::max({m.size(), n.size(), k.size()});
  for (const int tensor : {a, b, result}) {
    double sum = 0;
    for (const Index* index : {&m, &n, &k}) {
      for (const Digit& digit : index->digits) {
        sum += (digit.extent - 1) * std::abs(static_cast<double>(digit.stride[tensor]));
      }
    }
    farthest = std::max(farthest, sum);
  }
  return farthest;
}

Refusal Contraction::refuse_padding(int most_bits) const {
  if (mask_bits() <= most_bits) return {};
  return fmt::format("the taps of the axes that reach past an edge add up to {}; the most is {}",
                     mask_bits(), most_bits);
}

std::int64_t Contraction::vector_length(int tensor, const Index& along, const Index& across,
                                        int most) const {
  // The length must divide the contiguous run, and everything that moves the run's start.
  std::int64_t length =
      std::clamp(tensors[tensor].alignment / size_of(tensors[tensor].dtype), 1, most);
  const auto must_divide = [&](std::int64_t value) { length = std::gcd(length, value); };
  const bool heeds_channels = tensor == result && along.counts_channels && epilogue.uses_channels();
  std::int64_t run = 1;
  bool ended = false, ran_over_channels = false;
  for (int d = 0; d < kDigits; ++d) {
    const Digit& digit = along.digits[d];
    if (digit.extent <= 1) continue;
    const bool is_outer_or_inner = d == 0 || d == kDigits - 1;
    if (run == 1) ran_over_channels = is_outer_or_inner;
    ended |= digit.stride[tensor] != run;
    ended |= heeds_channels && ran_over_channels != is_outer_or_inner;
    if (!is_outer_or_inner && along.kind != kPlainIndex) {
      const Window& window = windows[d - 1];
      ended |= window.inflation > 1 || (tensor == image() && window.is_padded());
    }
    if (ended) {
      must_divide(digit.stride[tensor]);
    } else {
      run *= digit.extent;
    }
  }
  must_divide(run);
  for (const Digit& digit : across.digits) {
    if (digit.extent > 1) must_divide(digit.stride[tensor]);
  }
  for (const Window& window : windows) must_divide(window.unit_stride[tensor]);
  if (groups.extent > 1) must_divide(groups.stride[tensor]);
  must_divide(origin[tensor]);
  if (made && tensor == made->tensor) {
    // Its coefficients are a vector of floats as long.
    must_divide(made->view.shape[1]);
    if (made->view.alignment < kFullAlignment) must_divide(std::max(made->view.alignment / 4, 1));
  }
  if (tensor == result) std::ranges::for_each(zero_offsets, must_divide);
  return length;
}

Contraction transposed(Contraction product) {
  std::swap(product.m, product.n);
  std::swap(product.a, product.b);
  return product;
}

Contraction oriented(Contraction c) {
  return c.m.least_stride(c.result) < c.n.least_stride(c.result) ? transposed(std::move(c)) : c;
}

Contraction with_prologue(Contraction c, const Prologue& prologue, const View& made) {
  const int tensor = c.tensors[c.a].buffer().operand == made.buffer.operand ? c.a : c.b;
  c.tensors[tensor].argument = {"input", BufferRef{kPrologueInput}};
  c.made = {tensor, prologue, made};
  return c;
}

Contraction into_partials(Contraction c) {
  const std::vector<SplitResult::Dim> dims = outermost_first(c.result_dims);
  // No two elements of a result overlap, so an offset tells its indices.
  const auto make_dense = [&](std::int64_t& offset) {
    std::int64_t rest = std::exchange(offset, 0);
    for (const SplitResult::Dim& dim : dims) {
      if (dim.size == 1) continue;
      offset = offset * dim.size + rest / dim.stride;
      rest %= dim.stride;
    }
  };
  for (Index* index : {&c.m, &c.n}) {
    for (Digit& digit : index->digits) make_dense(digit.stride[c.result]);
  }
  for (Window& window : c.windows) make_dense(window.unit_stride[c.result]);
  make_dense(c.groups.stride[c.result]);
  std::ranges::for_each(c.zero_offsets, make_dense);
  c.tensors[c.result].dtype = DataType::kFp32;
  c.tensors[c.result].alignment = kFullAlignment;
  c.epilogue = {.fp32_result = c.dtype() != DataType::kFp32};
  return c;
}

Contraction into_workspace(Recipe& recipe, const Contraction& whole, std::int64_t splits) {
  Contraction partial = into_partials(whole);
  Tensor& result = partial.tensors[partial.result];
  result.argument = {"partials", reserve_partials(recipe, result.elements, splits)};
  return partial;
}

void append_split_sum(Recipe& recipe, const Contraction& whole, const Contraction& partial,
                      std::int64_t splits) {
  const Tensor& result = whole.tensors[whole.result];
  append_split_sum(recipe,
                   {result.buffer(), result.dtype, result.alignment,
                    outermost_first(whole.result_dims), whole.epilogue},
                   partial.tensors[partial.result].buffer(), splits);
}

}  // namespace warpsmith::mm
