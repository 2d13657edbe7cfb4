#include "core/tensor.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <span>

#include "core/error.hpp"
#include "core/math.hpp"

namespace warpsmith {
namespace {

struct TypeFacts {
  std::string_view name;
  int bytes;
  bool floating;
};

// In the order of DataType.
constexpr std::array<TypeFacts, 9> kTypes{{{"fp32", 4, true},
                                           {"fp16", 2, true},
                                           {"bf16", 2, true},
                                           {"fp64", 8, true},
                                           {"uint8", 1, false},
                                           {"int8", 1, false},
                                           {"int16", 2, false},
                                           {"int32", 4, false},
                                           {"int64", 8, false}}};

const TypeFacts& facts(DataType dtype) { return kTypes.at(static_cast<std::size_t>(dtype)); }

// Stops just past the limit, so that validate() can refuse what would have overflowed.
std::int64_t saturating_product(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) return kMaxTensorExtent + 1;
  return std::min(product, kMaxTensorExtent + 1);
}

TensorDesc packed(DataType dtype, std::vector<std::int64_t> shape, bool channels_last) {
  std::vector<std::size_t> outermost_first(shape.size());
  std::iota(outermost_first.begin(), outermost_first.end(), 0);
  if (channels_last && shape.size() > 2) {
    std::rotate(outermost_first.begin() + 1, outermost_first.begin() + 2, outermost_first.end());
  }
  std::vector<std::int64_t> strides(shape.size());
  std::int64_t stride = 1;
  for (std::size_t i = shape.size(); i-- > 0;) {
    strides[outermost_first[i]] = stride;
    stride = saturating_product(stride, std::max<std::int64_t>(shape[outermost_first[i]], 1));
  }
  return {dtype, std::move(shape), std::move(strides)};
}

// The multiples of `step` from 0 to `last`. A tensor's byte offsets are sums of one from each of a
// few such progressions.
struct Progression {
  std::int64_t step;
  std::int64_t last;
  auto operator<=>(const Progression&) const = default;
};

// The fewest progressions whose sums are those of a byte offset from each tensor, finest first.
std::vector<Progression> byte_offsets(std::initializer_list<const TensorDesc*> tensors) {
  std::vector<Progression> all;
  for (const TensorDesc* tensor : tensors) {
    const std::int64_t bytes = size_of(tensor->dtype);
    all.push_back({1, bytes - 1});
    for (std::size_t i = 0; i < tensor->shape.size(); ++i) {
      if (tensor->shape[i] <= 1 || tensor->strides[i] == 0) continue;
      const std::int64_t step = tensor->strides[i] * bytes;
      all.push_back({step, step * (tensor->shape[i] - 1)});
    }
  }
  std::ranges::sort(all);
  std::vector<Progression> merged{all.front()};
  for (const Progression& next : std::span(all).subspan(1)) {
    Progression& finer = merged.back();
    if (next.step % finer.step == 0 && next.step <= finer.last + finer.step) {
      finer.last += next.last;
    } else {
      merged.push_back(next);
    }
  }
  return merged;
}

// Whether `target` is a sum of one member of each progression, or `steps` runs out.
bool may_sum_to(std::span<const Progression> progressions, std::int64_t target,
                std::int64_t& steps) {
  if (progressions.empty()) return target == 0;
  const auto [step, last] = progressions.back();
  const auto finer = progressions.first(progressions.size() - 1);
  std::int64_t reach = 0, divisor = step;
  for (const Progression& each : finer) {
    reach += each.last;
    divisor = std::gcd(divisor, each.step);
  }
  if (target % divisor != 0) return false;
  for (std::int64_t member = round_up(std::max<std::int64_t>(target - reach, 0), step);
       member <= std::min(last, target); member += step) {
    --steps;
    if (steps < 0 || may_sum_to(finer, target - member, steps)) return true;
  }
  return false;
}

}  // namespace

TensorDesc TensorDesc::contiguous(DataType dtype, std::vector<std::int64_t> shape) {
  return packed(dtype, std::move(shape), false);
}

TensorDesc TensorDesc::channels_last(DataType dtype, std::vector<std::int64_t> shape) {
  return packed(dtype, std::move(shape), true);
}

int size_of(DataType dtype) { return facts(dtype).bytes; }
bool is_floating(DataType dtype) { return facts(dtype).floating; }
std::string_view name_of(DataType dtype) { return facts(dtype).name; }

std::optional<DataType> parse_data_type(std::string_view name) {
  for (std::size_t i = 0; i < kTypes.size(); ++i) {
    if (kTypes[i].name == name) return static_cast<DataType>(i);
  }
  return std::nullopt;
}

void validate(const TensorDesc& tensor, std::string_view name) {
  if (tensor.shape.size() != tensor.strides.size()) {
    throw bad_input("{} has {} sizes and {} strides; it needs one stride for each size", name,
                    tensor.shape.size(), tensor.strides.size());
  }
  for (std::size_t i = 0; i < tensor.shape.size(); ++i) {
    if (tensor.shape[i] < 0 || tensor.strides[i] < 0) {
      throw bad_input("dimension {} of {} has size {} and stride {}; neither may be negative", i,
                      name, tensor.shape[i], tensor.strides[i]);
    }
  }
  if (element_count(tensor) > kMaxTensorExtent || span_bytes(tensor) > kMaxTensorExtent) {
    std::string sizes;
    for (const std::int64_t size : tensor.shape) {
      sizes += (sizes.empty() ? "" : "x") + std::to_string(size);
    }
    throw bad_input("{} ({}) is too large: a tensor may have 2^48 elements and span 2^48 bytes",
                    name, sizes);
  }
}

std::int64_t element_count(const TensorDesc& tensor) {
  return std::accumulate(tensor.shape.begin(), tensor.shape.end(), std::int64_t{1},
                         saturating_product);
}

std::int64_t span_bytes(const TensorDesc& tensor) {
  if (element_count(tensor) == 0) return 0;
  std::int64_t last = 0;
  for (std::size_t i = 0; i < tensor.shape.size(); ++i) {
    last += saturating_product(tensor.shape[i] - 1, tensor.strides[i]);
  }
  return saturating_product(last + 1, size_of(tensor.dtype));
}

bool may_overlap_itself(const TensorDesc& tensor) {
  if (element_count(tensor) == 0) return false;
  std::vector<std::pair<std::int64_t, std::int64_t>> by_stride;
  for (std::size_t i = 0; i < tensor.shape.size(); ++i) {
    if (tensor.shape[i] > 1) by_stride.emplace_back(tensor.strides[i], tensor.shape[i]);
  }
  std::sort(by_stride.begin(), by_stride.end());
  std::int64_t last = 0;
  for (const auto& [stride, size] : by_stride) {
    if (stride <= last) return true;
    last += (size - 1) * stride;
  }
  return false;
}

bool overlap(const TensorDesc& a, const TensorDesc& b, std::int64_t distance) {
  if (element_count(a) == 0 || element_count(b) == 0) return false;
  // A tensor's offsets are the same counted back from its last byte, which turns the difference of
  // an offset of a and one of b into a sum.
  const std::int64_t target = distance + span_bytes(b) - 1;
  std::int64_t steps = 1'000'000;
  return target >= 0 && may_sum_to(byte_offsets({&a, &b}), target, steps);
}

bool have_same_elements(const TensorDesc& a, const TensorDesc& b) {
  if (a.dtype != b.dtype) return false;
  if (element_count(a) == 0 || element_count(b) == 0) return element_count(a) == element_count(b);
  return byte_offsets({&a}) == byte_offsets({&b});
}

}  // namespace warpsmith
