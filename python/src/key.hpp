#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <type_traits>

namespace warpsmith::python {

// The bytes that stand for a call in a cache: equal only if all that was added is.
class Key {
 public:
  Key() { bytes_.reserve(kUsualBytes); }

  template <class... Values>
    requires(std::is_scalar_v<Values> && ...)
  void add(Values... values) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a pointer stands for its object.
    (bytes_.append(reinterpret_cast<const char*>(&values), sizeof(values)), ...);
  }
  void add(std::span<const std::int64_t> values) {
    add(values.size());
    bytes_.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  }
  void add(std::string_view text) {
    add(text.size());
    bytes_ += text;
  }

  const std::string& bytes() const { return bytes_; }

 private:
  static constexpr std::size_t kUsualBytes = 768;
  std::string bytes_;
};

}  // namespace warpsmith::python
