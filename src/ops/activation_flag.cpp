#include "ops/activation_flag.hpp"

#include <cctype>

#include "core/error.hpp"
#include "kernel/activation.hpp"

namespace warpsmith {
namespace {

// Up to ELU, MIOpen's numbers are ActivationFunction's.
constexpr auto kLastSharedNumber = static_cast<std::int64_t>(ActivationFunction::kElu);
constexpr std::int64_t kMiopensClamp = 10;

}  // namespace

ActivationFunction activation_of(const FlagValues& flags, std::string_view name) {
  const std::string_view word = flags.value(name);
  if (word.empty() || std::isalpha(static_cast<unsigned char>(word[0])) != 0) {
    return static_cast<ActivationFunction>(flags.choice(name, kActivationFunctionNames));
  }
  const std::int64_t number = flags.any_integer(name);
  if (number == kMiopensClamp) return ActivationFunction::kClamp;
  if (number >= 0 && number <= kLastSharedNumber) return static_cast<ActivationFunction>(number);
  throw bad_input("--{} is {}; it must be from 0 to {}, or a name such as silu or gelu", name,
                  number, kMiopensClamp);
}

std::string activation_word(ActivationFunction function) {
  const auto number = static_cast<std::int64_t>(function);
  return number <= kLastSharedNumber ? std::to_string(number) : std::string(name_of(function));
}

}  // namespace warpsmith
