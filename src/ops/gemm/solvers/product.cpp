#include "ops/gemm/solvers/product.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/tensor.hpp"
#include "kernel/defines.hpp"
#include "kernel/divisor.hpp"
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
             .terms = static_cast<u32>(s.k),
             .splits = 1,
             .terms_per_split = static_cast<u32>(s.k)};
  if (s.m > 1 && (s.n == 1 || s.c.row < s.c.column)) *this = turned();
}

Product Product::turned() const {
  Product other = *this;
  GemmParams& p = other.params_;
  other.is_turned_ = !is_turned_;
  std::swap(p.left, p.right);
  std::swap(p.rows, p.columns);
  std::swap(p.result.row, p.result.column);
  p.result.rows_are_channels = other.is_turned_;
  return other;
}

Product Product::split(std::int64_t splits, std::int64_t step) const {
  const std::int64_t each = round_up(ceil_div(spec_.k, splits), step);
  if (each >= spec_.k) return *this;
  Product cut = *this;
  GemmParams& p = cut.params_;
  p.terms_per_split = each;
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
  const bool along_terms =
      factor.lines == 1 || (spec_.k > 1 && (strides.line == 0 || strides.term <= strides.line));
  if ((along_terms ? strides.term : strides.line) != 1) return {along_terms, 1};
  return {along_terms, common_vector(spec_.alignment, spec_.dtype, most,
                                     {strides.batch, along_terms ? strides.line : strides.term,
                                      along_terms ? spec_.k : factor.lines})};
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

TileOrder Product::tile_order(std::int64_t tile_rows, std::int64_t tile_columns,
                              std::int64_t wave) const {
  const std::int64_t down = ceil_div(params_.rows, tile_rows);
  const std::int64_t across = ceil_div(params_.columns, tile_columns);
  const double square = std::sqrt(static_cast<double>(wave * tile_columns) / tile_rows);
  const std::int64_t band = std::clamp<std::int64_t>(std::lround(square), 1, down);
  const std::int64_t last_band = (down - 1) / band;
  return {.splits = make_divisor(params_.splits),
          .matrix_tiles = make_divisor(down * across),
          .band_tiles = make_divisor(band * across),
          .band_rows = make_divisor(band),
          .last_band_rows = make_divisor(down - last_band * band),
          .last_band = static_cast<u32>(last_band),
          .count = static_cast<u32>(tile_count(tile_rows, tile_columns))};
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

void Product::append(Recipe& recipe, Launch launch, BufferRef result) const {
  std::vector<Define>& defines = launch.kernel.defines;
  if (std::ranges::count(defines, "ELEMENT", &Define::name) == 0) {
    defines.push_back(element_define(spec_.dtype));
  }
  launch.arguments.push_back({params_.splits > 1 ? "partials" : "c", result});
  launch.arguments.push_back({"params", Value(params_)});
  add_epilogue(launch, epilogue());
  recipe.launches.push_back(std::move(launch));
  if (recipe.arithmetic.longest_sum == 0) recipe.arithmetic.longest_sum = params_.terms_per_split;
  if (params_.splits == 1) return;
  mm::SplitResult c{{kC},
                    spec_.result_type,
                    spec_.alignment,
                    {{spec_.batch, spec_.c.batch},
                     {spec_.m, spec_.c.row},
                     {spec_.n, spec_.c.column, spec_.epilogue.uses_channels()}},
                    spec_.epilogue};
  if (is_turned_) std::swap(c.dims[1], c.dims[2]);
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

std::vector<Config> shortlist(std::vector<std::pair<double, Config>> by_time, std::size_t most) {
  constexpr double kNear = 1.5;
  std::ranges::stable_sort(by_time, {}, &std::pair<double, Config>::first);
  std::vector<Config> configs;
  bool has_unsplit = false;
  for (const auto& [us, config] : by_time) {
    if (std::ranges::count(configs, config) > 0) continue;
    const bool unsplit = config["splits"] == 1;
    const bool near = configs.size() < most && us <= kNear * by_time[0].first;
    if (!near && (has_unsplit || !unsplit)) continue;
    configs.push_back(config);
    has_unsplit |= unsplit;
  }
  return configs;
}

}  // namespace warpsmith::gemm
