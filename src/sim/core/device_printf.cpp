#include "sim/core/device_printf.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <string>

#include "sim/core/simd.hpp"

namespace warpsmith::sim {
namespace {

constexpr std::size_t kMostHeldBytes = 8 << 20;
constexpr long kWidestField = 1 << 16;

struct Output {
  std::mutex mutex;
  bool is_held = false;
  std::string text;

  void flush() {
    if (text.empty()) return;
    std::fwrite(text.data(), 1, text.size(), stdout);
    std::fflush(stdout);
    text.clear();
  }
};

Output& output() {
  static Output& instance = *new Output;
  return instance;
}

class Formatter {
 public:
  Formatter(const std::string& format, PrintfArguments& arguments)
      : format_(format), arguments_(arguments) {}

  std::string run() {
    while (at_ < format_.size()) {
      if (format_[at_] == '%') {
        convert();
      } else {
        text_ += format_[at_++];
      }
    }
    return std::move(text_);
  }
  int arguments_taken() const { return taken_; }

 private:
  template <class T>
  T take() {
    ++taken_;
    const u64 bits = arguments_.next(sizeof(T));
    return read_as<T>(&bits);
  }

  std::string skip(const char* characters) {
    const std::size_t start = at_;
    at_ += std::strspn(&format_[at_], characters);
    return format_.substr(start, at_ - start);
  }

  int number() {
    if (format_[at_] != '*') {
      return static_cast<int>(
          std::min(std::strtol(skip("0123456789").c_str(), nullptr, 10), kWidestField));
    }
    ++at_;
    return static_cast<int>(std::clamp<long>(take<int>(), -kWidestField, kWidestField));
  }

  template <class T>
  void print(const std::string& specification, int width, int precision, T value) {
    const int length = std::snprintf(nullptr, 0, specification.c_str(), width, precision, value);
    if (length <= 0) return;
    text_.resize(text_.size() + length);
    std::snprintf(&text_[text_.size() - length], length + 1, specification.c_str(), width,
                  precision, value);
  }

  // The host does the formatting, from a specification rebuilt of known parts only.
  void convert() {
    const std::size_t start = at_++;
    const std::string head = '%' + skip("-+ #0") + "*.*";
    const int width = number();
    int precision = -1;
    if (format_[at_] == '.') {
      ++at_;
      precision = number();
    }
    const std::string size = skip("hlLjzt");
    const char kind = at_ < format_.size() ? format_[at_++] : '\0';
    const auto is_one_of = [&](std::string_view kinds) { return kinds.find(kind) != kinds.npos; };
    if (is_one_of("diouxX") && !size.empty() && size[0] != 'h') {
      print(head + "ll" + kind, width, precision, take<long long>());
    } else if (is_one_of("diouxX")) {
      print(head + (size == "h" || size == "hh" ? size : "") + kind, width, precision, take<int>());
    } else if (is_one_of("fFeEgGaA")) {
      print(head + kind, width, precision, take<double>());
    } else if (kind == 'c') {
      print(head + kind, width, -1, take<int>());
    } else if (kind == 'p') {
      print(head + kind, width, -1, take<void*>());
    } else if (kind == 's') {
      ++taken_;
      const std::size_t most = precision < 0 ? std::string::npos : precision;
      print(head + kind, width, precision, arguments_.next_string(most).c_str());
    } else {
      text_ += kind == '%' ? "%" : format_.substr(start, at_ - start);
    }
  }

  const std::string& format_;
  PrintfArguments& arguments_;
  std::size_t at_ = 0;
  int taken_ = 0;
  std::string text_;
};

}  // namespace

Formatted format_as_printf(const std::string& format, PrintfArguments& arguments) {
  Formatter formatter(format, arguments);
  std::string text = formatter.run();
  return {std::move(text), formatter.arguments_taken()};
}

void print_from_device(std::string_view text) {
  Output& out = output();
  const std::lock_guard lock(out.mutex);
  out.text += text;
  if (!out.is_held || out.text.size() > kMostHeldBytes) out.flush();
}

void hold_device_output() {
  const std::lock_guard lock(output().mutex);
  output().is_held = true;
}

void flush_device_output() {
  const std::lock_guard lock(output().mutex);
  output().flush();
}

}  // namespace warpsmith::sim
