#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <type_traits>

namespace warpsmith::python {

// The bytes that stand for a call in a cache: equal only if all that was added is.
class Key {
 public:
  template <class... Values>
    requires(std::is_scalar_v<Values> && ...)
  void add(Values... values) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a pointer stands for its object.
    (append(&values, sizeof(values)), ...);
  }
  void add(std::span<const std::int64_t> values) {
    add(values.size());
    for (const std::int64_t value : values) add(value);
  }
  void add(std::string_view text) {
    add(text.size());
    append(text.data(), text.size());
  }

  const std::string& bytes() {
    bytes_.resize(size_);
    return bytes_;
  }

 private:
  static constexpr std::size_t kUsualBytes = 768;

  // A key has a hundred small pieces, and std::string::append() is not inlined.
  void append(const void* piece, std::size_t size) {
    if (size_ + size > bytes_.size()) bytes_.resize(2 * (size_ + size));
    std::memcpy(bytes_.data() + size_, piece, size);
    size_ += size;
  }

  std::string bytes_ = std::string(kUsualBytes, '\0');
  std::size_t size_ = 0;  // Of what has been added.
};

}  // namespace warpsmith::python
