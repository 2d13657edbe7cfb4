#include "ops/tensor/host_tensor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>

#include "core/bulk.hpp"
#include "core/half.hpp"
#include "core/math.hpp"
#include "core/parallel.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"

namespace warpsmith::tensor {
namespace {

constexpr std::int64_t kPieceElements = 1 << 15;

template <class Integer>
std::uint64_t saturated(double value) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(value)) return 0;
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  return static_cast<std::int64_t>(std::max<double>(std::nearbyint(value), Limits::min()));
}

std::uint64_t encode(DataType dtype, double value) {
  switch (dtype) {
    case DataType::kFp32: return std::bit_cast<std::uint32_t>(static_cast<float>(value));
    case DataType::kFp16: return float_to_fp16(static_cast<float>(value));
    case DataType::kBf16: return float_to_bf16(static_cast<float>(value));
    case DataType::kFp64: return std::bit_cast<std::uint64_t>(value);
    case DataType::kUint8: return saturated<std::uint8_t>(value);
    case DataType::kInt8: return saturated<std::int8_t>(value);
    case DataType::kInt16: return saturated<std::int16_t>(value);
    case DataType::kInt32: return saturated<std::int32_t>(value);
    default: return saturated<std::int64_t>(value);
  }
}

double decode(DataType dtype, std::uint64_t bits) {
  switch (dtype) {
    case DataType::kFp32: return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    case DataType::kFp16: return fp16_to_float(bits);
    case DataType::kBf16: return bf16_to_float(bits);
    case DataType::kFp64: return std::bit_cast<double>(bits);
    case DataType::kUint8: return static_cast<std::uint8_t>(bits);
    case DataType::kInt8: return static_cast<std::int8_t>(bits);
    case DataType::kInt16: return static_cast<std::int16_t>(bits);
    case DataType::kInt32: return static_cast<std::int32_t>(bits);
    default: return static_cast<double>(static_cast<std::int64_t>(bits));
  }
}

}  // namespace

double rounded(DataType dtype, double value) { return decode(dtype, encode(dtype, value)); }

HostTensor::HostTensor(Device& device, void* data, TensorDesc desc)
    : device_(device),
      data_(data),
      desc_(std::move(desc)),
      size_(size_of(desc_.dtype)),
      bytes_(bulk_vector<std::byte>(span_bytes(desc_))) {
  if (!bytes_.empty()) device.copy_to_host(bytes_.data(), data, std::ssize(bytes_));
}

std::int64_t HostTensor::count() const { return element_count(desc_); }

double HostTensor::get(std::int64_t index) const { return decode(desc_.dtype, bits(index)); }

void HostTensor::set(std::int64_t index, double value) {
  set_bits(index, encode(desc_.dtype, value));
}

std::uint64_t HostTensor::bits(std::int64_t index) const {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &bytes_[byte_offset(index)], size_);
  return bits;
}

void HostTensor::set_bits(std::int64_t index, std::uint64_t bits) {
  std::memcpy(&bytes_[byte_offset(index)], &bits, size_);
}

std::string HostTensor::element_name(std::string_view name, std::int64_t index) const {
  std::vector<std::int64_t> place(desc_.shape.size());
  for (std::size_t dim = place.size(); dim-- > 0; index /= desc_.shape[dim]) {
    place[dim] = index % desc_.shape[dim];
  }
  return fmt::format("{}[{}]", name, join(place, ","));
}

void HostTensor::fill(std::uint64_t seed,
                      const std::function<void(std::int64_t, std::uint64_t)>& draw) {
  const auto fill_piece = [&](std::int64_t piece) {
    std::mt19937_64 random(seed + (piece << 32));
    const std::int64_t end = std::min((piece + 1) * kPieceElements, count());
    for (std::int64_t index = piece * kPieceElements; index < end; ++index) draw(index, random());
  };
  parallel_for(ceil_div(count(), kPieceElements), fill_piece, may_overlap_itself(desc_) ? 1 : 0);
}

std::optional<std::int64_t> HostTensor::find_first(
    const std::function<bool(std::int64_t)>& test) const {
  std::vector<std::optional<std::int64_t>> found(ceil_div(count(), kPieceElements));
  parallel_for(std::ssize(found), [&](std::int64_t piece) {
    const std::int64_t end = std::min((piece + 1) * kPieceElements, count());
    for (std::int64_t index = piece * kPieceElements; index < end && !found[piece]; ++index) {
      if (test(index)) found[piece] = index;
    }
  });
  const auto first = std::ranges::find_if(found, [](const auto& each) { return each.has_value(); });
  return first == found.end() ? std::nullopt : *first;
}

void HostTensor::copy_to_device() const {
  if (!bytes_.empty()) device_.copy_to_device(data_, bytes_.data(), std::ssize(bytes_));
}

std::int64_t HostTensor::byte_offset(std::int64_t index) const {
  std::int64_t offset = 0;
  for (std::size_t dim = desc_.shape.size(); dim-- > 0; index /= desc_.shape[dim]) {
    offset += index % desc_.shape[dim] * desc_.strides[dim];
  }
  return offset * size_;
}

}  // namespace warpsmith::tensor
