#include "compat/stand_in/numbers.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <span>

#include "compat/stand_in/call.hpp"
#include "core/half.hpp"
#include "core/tensor.hpp"

namespace warpsmith::stand_in {
namespace {

template <class T>
T load(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

double load_real(const std::byte* from, DataType type) {
  switch (type) {
    case DataType::kFp16: return fp16_to_float(load<std::uint16_t>(from));
    case DataType::kBf16: return bf16_to_float(load<std::uint16_t>(from));
    case DataType::kFp64: return load<double>(from);
    case DataType::kInt32: return load<std::int32_t>(from);
    case DataType::kInt64: return static_cast<double>(load<std::int64_t>(from));
    default: return load<float>(from);
  }
}

void store_real(std::byte* to, DataType type, double value) {
  const auto store = [&](auto bits) { std::memcpy(to, &bits, sizeof bits); };
  switch (type) {
    case DataType::kFp16: return store(float_to_fp16(static_cast<float>(value)));
    case DataType::kBf16: return store(float_to_bf16(static_cast<float>(value)));
    case DataType::kFp64: return store(value);
    case DataType::kInt32: return store(static_cast<std::int32_t>(value));
    case DataType::kInt64: return store(static_cast<std::int64_t>(value));
    default: return store(static_cast<float>(value));
  }
}

// visit(device address, which elements, room for their bytes), for each run of neighbours.
template <class Visit>
void for_each_run(const Elements& elements, const Visit& visit) {
  const Sizes& offsets = elements.offsets;
  std::vector<std::size_t> order(offsets.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return offsets[i]; });
  std::vector<std::byte> bytes;
  for (auto first = order.begin(); first != order.end();) {
    auto end = first + 1;
    while (end != order.end() && offsets[*end] == offsets[end[-1]] + 1) ++end;
    bytes.resize((end - first) * elements.type.bytes());
    visit(static_cast<std::byte*>(const_cast<void*>(elements.data)) +
              offsets[*first] * elements.type.bytes(),
          std::span(first, end), bytes);
    first = end;
  }
}

}  // namespace

NumberType::NumberType(cudaDataType type, const char* argument, int status)
    : is_complex(type == CUDA_C_16F || type == CUDA_C_16BF || type == CUDA_C_32F ||
                 type == CUDA_C_64F) {
  if (type == CUDA_R_16F || type == CUDA_C_16F) {
    real = DataType::kFp16;
  } else if (type == CUDA_R_16BF || type == CUDA_C_16BF) {
    real = DataType::kBf16;
  } else if (type == CUDA_R_64F || type == CUDA_C_64F) {
    real = DataType::kFp64;
  } else if (type != CUDA_R_32F && type != CUDA_C_32F) {
    throw rejection(status, "{} has type {}; only floats of 16 bits or more are implemented",
                    argument, static_cast<int>(type));
  }
}

std::int64_t NumberType::bytes() const { return std::int64_t{size_of(real)} * parts(); }

std::string NumberType::name() const {
  return fmt::format("{}{}", is_complex ? "complex " : "", name_of(real));
}

Numbers Elements::read(const Queue& queue) const {
  Numbers values(offsets.size());
  for_each_run(*this, [&](const void* from, auto which, std::vector<std::byte>& bytes) {
    queue.copy_to_host(bytes.data(), from, std::ssize(bytes));
    const std::byte* at = bytes.data();
    for (const std::size_t i : which) {
      values[i] = {load_real(at, type.real),
                   type.is_complex ? load_real(at + size_of(type.real), type.real) : 0};
      at += type.bytes();
    }
  });
  return values;
}

void Elements::write(const Queue& queue, const Numbers& values) const {
  for_each_run(*this, [&](void* to, auto which, std::vector<std::byte>& bytes) {
    std::byte* at = bytes.data();
    for (const std::size_t i : which) {
      store_real(at, type.real, values[i].real());
      if (type.is_complex) store_real(at + size_of(type.real), type.real, values[i].imag());
      at += type.bytes();
    }
    queue.copy_to_device(to, bytes.data(), std::ssize(bytes));
  });
}

Elements first_elements(const void* data, NumberType type, std::int64_t count) {
  Elements elements{data, type, Sizes(count)};
  std::iota(elements.offsets.begin(), elements.offsets.end(), 0);
  return elements;
}

}  // namespace warpsmith::stand_in
