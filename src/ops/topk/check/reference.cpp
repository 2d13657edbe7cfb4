#include "ops/topk/check/reference.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "core/half.hpp"
#include "core/parallel.hpp"

namespace warpsmith::topk {
namespace {

static_assert(std::numeric_limits<long double>::digits >= 64);

template <class T>
T load(const std::byte* base, std::int64_t place) {
  T value;
  std::memcpy(&value, base + place * sizeof(T), sizeof(T));
  return value;
}

bool is_higher(long double a, long double b) { return std::isnan(a) ? !std::isnan(b) : a > b; }

}  // namespace

long double number_at(const std::byte* base, std::int64_t place, DataType dtype) {
  switch (dtype) {
    case DataType::kFp16: return fp16_to_float(load<std::uint16_t>(base, place));
    case DataType::kBf16: return bf16_to_float(load<std::uint16_t>(base, place));
    case DataType::kFp32: return load<float>(base, place);
    case DataType::kFp64: return load<double>(base, place);
    case DataType::kUint8: return load<std::uint8_t>(base, place);
    case DataType::kInt8: return load<std::int8_t>(base, place);
    case DataType::kInt16: return load<std::int16_t>(base, place);
    case DataType::kInt32: return load<std::int32_t>(base, place);
    case DataType::kInt64: break;
  }
  return load<std::int64_t>(base, place);
}

std::vector<std::int64_t> reference_indices(const TopkProblem& problem, const std::byte* x,
                                            const std::byte* lengths) {
  const Spec& spec = problem.spec();
  const Layout& layout = problem.layout();
  std::vector<std::int64_t> result(layout.rows * problem.written(), -1);
  if (result.empty()) return result;
  parallel_for(layout.rows, [&](std::int64_t row) {
    const Offsets start = row_start(&layout, row);
    const long double length =
        spec.lengths_dtype ? number_at(lengths, start.lengths, *spec.lengths_dtype) : layout.n;
    const auto n = static_cast<std::int64_t>(std::clamp<long double>(length, 0, layout.n));
    std::vector<long double> numbers(n);
    for (std::int64_t i = 0; i < n; ++i) {
      numbers[i] = number_at(x, start.x + i * layout.step.x, problem.dtype());
    }
    const auto own = result.begin() + row * problem.written();
    const auto nan = std::ranges::find_if(numbers, [](long double v) { return std::isnan(v); });
    if (spec.prefers_nan && nan != numbers.end()) {
      *own = nan - numbers.begin();
      return;
    }
    const auto comes_first = [&](std::int64_t a, std::int64_t b) {
      if (is_higher(numbers[a], numbers[b])) return spec.largest;
      return is_higher(numbers[b], numbers[a]) ? !spec.largest : a < b;
    };
    std::vector<std::int64_t> order(n);
    std::iota(order.begin(), order.end(), 0);
    const auto end = order.begin() + std::min(layout.k, n);
    std::nth_element(order.begin(), end, order.end(), comes_first);
    std::sort(order.begin(), end, comes_first);
    std::copy(order.begin() + layout.first, end, own);
  });
  return result;
}

}  // namespace warpsmith::topk
