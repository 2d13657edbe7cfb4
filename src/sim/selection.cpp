#include "sim/selection.hpp"

#include <regex.h>

#include <array>
#include <cstdlib>

#include "core/error.hpp"
#include "sim/core/report.hpp"
#include "sim/journal_format.hpp"

namespace warpsmith::sim {
namespace {

class Pattern {
 public:
  explicit Pattern(const std::string& text) {
    const int error = regcomp(&compiled_, text.c_str(), REG_EXTENDED | REG_NOSUB);
    if (error == 0) return;
    std::array<char, 128> reason{};
    regerror(error, &compiled_, reason.data(), reason.size());
    throw bad_input("--kernel '{}' is no regular expression: {}", text, reason.data());
  }
  ~Pattern() { regfree(&compiled_); }
  Pattern(const Pattern&) = delete;
  Pattern& operator=(const Pattern&) = delete;

  bool matches(const std::string& text) const {
    return regexec(&compiled_, text.c_str(), 0, nullptr, 0) == 0;
  }

 private:
  regex_t compiled_{};
};

}  // namespace

void require_kernel_pattern(const std::string& pattern) { const Pattern compiled(pattern); }

bool is_selected(const std::string& kernel_name) {
  static const Pattern* const kPattern = [] {
    const char* text = std::getenv(kKernelVariable);
    return text != nullptr ? new Pattern(text) : nullptr;
  }();
  return kPattern == nullptr || kPattern->matches(demangle(kernel_name));
}

}  // namespace warpsmith::sim
