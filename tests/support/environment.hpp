#pragma once

#include <cstdlib>
#include <optional>
#include <string>
#include <utility>

#include "core/settings.hpp"
#include "warpsmith/error.hpp"

namespace warpsmith::testing {

// Sets an environment variable, and with it the library's settings, for the length of a scope.
class ScopedSetting {
 public:
  ScopedSetting(std::string variable, const std::string& value) : variable_(std::move(variable)) {
    if (const char* old = std::getenv(variable_.c_str())) old_ = old;
    setenv(variable_.c_str(), value.c_str(), 1);
    try {
      reload_settings();
    } catch (const Error&) {
      restore();
      throw;
    }
  }
  ~ScopedSetting() { restore(); }
  ScopedSetting(const ScopedSetting&) = delete;
  ScopedSetting& operator=(const ScopedSetting&) = delete;

 private:
  void restore() const {
    old_ ? setenv(variable_.c_str(), old_->c_str(), 1) : unsetenv(variable_.c_str());
    reload_settings();
  }

  std::string variable_;
  std::optional<std::string> old_;
};

// As in the commands that stand in for MIOpenDriver, for the length of a scope.
struct ScopedMiopenVariables {
  ScopedMiopenVariables() { heed_miopen_variables(); }
  ~ScopedMiopenVariables() { heed_miopen_variables(false); }
  ScopedMiopenVariables(const ScopedMiopenVariables&) = delete;
  ScopedMiopenVariables& operator=(const ScopedMiopenVariables&) = delete;
};

// The message of the Error of this kind that `action` throws; otherwise, what happened instead.
template <class Action>
std::string message_of(ErrorKind kind, const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.kind() == kind ? error.what() : "(an error of another kind)";
  }
  return "(no error)";
}

}  // namespace warpsmith::testing

#define EXPECT_CONTAINS(text, part) EXPECT_PRED_FORMAT2(::testing::IsSubstring, part, text)
