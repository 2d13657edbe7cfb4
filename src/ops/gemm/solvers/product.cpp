#include "ops/gemm/solvers/product.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/tensor.hpp"
#include "matmul/split_sum.hpp"

namespace warpsmith::gemm {
namespace {

Spec with_batch_as_rows(Spec spec) {
  const auto continues = [&](const Strides& strides) {
    return spec.m == 1 || strides.batch == spec.m * strides.row;
  };
  if (spec.batch <= 1 || spec.b.batch != 0 || spec.batch * spec.m > kMaxSize ||
      !continues(spec.a) || !continues(spec.c)) {
    return spec;
  }
  for (Strides* strides : {&spec.a, &spec.c}) {
    if (spec.m == 1) strides->row = strides->batch;
    strides->batch = 0;
  }
  spec.m *= std::exchange(spec.batch, 1);
  return spec;
}

int common_vector(int alignment, DataType dtype, int most,
                  std::initializer_list<std::int64_t> multiples) {
  std::int64_t vector = std::clamp(alignment / size_of(dtype), 1, most);
  for (const std::int64_t multiple : multiples) vector = std::gcd(vector, multiple);
  return static_cast<int>(vector);
}

}  // namespace

Product::Product(const Spec& original) : spec_(with_batch_as_rows(original)) {
  const Spec& s = spec_;
  params_ = {.left = {s.a.batch, s.a.row, s.a.column},
             .right = {s.b.batch, s.b.column, s.b.row},
             .result = {0, s.c.batch, s.c.row, s.c.column},
             .batch = static_cast<u32>(s.batch),
             .rows = static_cast<u32>(s.m),
             .columns = static_cast<u32>(s.n),
             .k = static_cast<u32>(s.k),
             .splits = 1,
             .k_per_split = static_cast<u32>(s.k)};
  if (s.m > 1 && (s.n == 1 || s.c.row < s.c.column)) *this = transposed();
}

Product Product::transposed() const {
  Product other = *this;
  GemmParams& p = other.params_;
  other.is_transposed_ = !is_transposed_;
  std::swap(p.left, p.right);
  std::swap(p.rows, p.columns);
  std::swap(p.result.row, p.result.column);
  p.result.rows_are_channels = other.is_transposed_;
  return other;
}

Product Product::split(std::int64_t splits, std::int64_t step) const {
  const std::int64_t each = round_up(ceil_div(spec_.k, splits), step);
  if (each >= spec_.k) return *this;
  Product cut = *this;
  GemmParams& p = cut.params_;
  p.k_per_split = each;
  p.splits = ceil_div(spec_.k, each);
  const std::int64_t matrix = spec_.m * spec_.n;
  p.result = {.split = spec_.batch * matrix, .batch = matrix, .row = p.columns, .column = 1};
  return cut;
}

DataType Product::result_type() const {
  return params_.splits > 1 ? DataType::kFp32 : spec_.result_type;
}

mm::Epilogue Product::epilogue() const {
  return params_.splits > 1 ? mm::Epilogue{.fp32_result = true} : spec_.epilogue;
}

bool Product::can_split() const { return spec_.batch * spec_.m * spec_.n <= kMaxSize; }

Reading Product::reading(const Factor& factor, int most) const {
  const GemmFactor& strides = factor.strides;
  const bool k_major =
      factor.lines == 1 || (spec_.k > 1 && (strides.line == 0 || strides.term <= strides.line));
  if ((k_major ? strides.term : strides.line) != 1) return {k_major, 1};
  return {k_major, common_vector(spec_.alignment, spec_.dtype, most,
                                 {strides.batch, k_major ? strides.line : strides.term,
                                  k_major ? spec_.k : factor.lines})};
}

int Product::result_vector(bool down, int most) const {
  const GemmResult& to = params_.result;
  if ((down ? to.row : to.column) != 1) return 1;
  return common_vector(
      params_.splits > 1 ? kFullAlignment : spec_.alignment, result_type(), most,
      {to.split, to.batch, down ? to.column : to.row, down ? params_.rows : params_.columns});
}

std::int64_t Product::tile_count(std::int64_t tile_rows, std::int64_t tile_columns) const {
  return ceil_div(params_.rows, tile_rows) * ceil_div(params_.columns, tile_columns) * spec_.batch *
         params_.splits;
}

double Product::memory_us(const DeviceInfo& device) const {
  double bytes = 0;
  for (const Factor& factor : {left(), right()}) {
    bytes += static_cast<double>(factor.strides.batch == 0 ? 1 : spec_.batch) *
             static_cast<double>(factor.lines * spec_.k) * size_of(spec_.dtype);
  }
  bytes += static_cast<double>(tile_count(1, 1)) * size_of(result_type()) *
           (epilogue().tensors_read() + epilogue().tensors_written());
  return bytes / device.memory_bytes_per_us;
}

double Product::split_sum_us(const DeviceInfo& device) const {
  if (params_.splits == 1) return 0;
  return mm::split_sum_us(device, params_.result.split, spec_.result_type, params_.splits);
}

BufferRef Product::reserve_result(Recipe& recipe) const {
  if (params_.splits == 1) return {kC};
  return mm::reserve_partials(recipe, params_.result.split, params_.splits);
}

void Product::append_split_sum(Recipe& recipe, BufferRef result) const {
  if (params_.splits == 1) return;
  mm::SplitResult c{{kC},
                    spec_.result_type,
                    spec_.alignment,
                    {{spec_.batch, spec_.c.batch},
                     {spec_.m, spec_.c.row},
                     {spec_.n, spec_.c.column, spec_.epilogue.uses_channels()}},
                    spec_.epilogue};
  if (is_transposed_) std::swap(c.dims[1], c.dims[2]);
  mm::append_split_sum(recipe, c, result, params_.splits);
}

Argument argument_of(OperandIndex operand) {
  return {std::string(kOperandNames[operand]), BufferRef{operand}};
}

Refusal require_terms(const Spec& spec) {
  if (spec.batch > 0 && spec.m > 0 && spec.n > 0 && spec.k > 0) return {};
  return fmt::format("the batch count, m, n and k are {}, {}, {} and {}; none may be 0", spec.batch,
                     spec.m, spec.n, spec.k);
}

}  // namespace warpsmith::gemm
