// The one parser of problem lines, in MIOpenDriver's manner: a command, then flags. A flag is
// `-n 8`, `--batchsize 8` or `--batchsize=8`, and the last of a repeat counts. Long names ignore
// letter case, and take '-' and '_' alike.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "warpsmith/tensor.hpp"

namespace warpsmith {

struct Flag {
  char letter;                     // '\0' for none.
  std::string_view name;           // Without the dashes.
  std::string_view default_value;  // Empty if it has none, or one that depends on other flags.
  std::string_view help;
  bool is_switch = false;  // It takes no value; see is_given().
};

// What follows a command's name, by DataType.
inline constexpr std::array<std::string_view, 3> kTypeSuffixes{"", "fp16", "bfp16"};

// Those that steer the driver and leave the problem alone.
inline constexpr std::array<Flag, 4> kDriverFlags{
    {{'i', "iter", "10", "Calls to time"},
     {'V', "verify", "1", "Verify the results"},
     {'t', "time", "0", "Print times"},
     {'w', "wall", "0", "With --time, print wall-clock times too"}}};

// `own`, then those of `more` that it does not replace.
std::vector<Flag> merged(std::span<const Flag> own, std::span<const Flag> more);

// The type that a line's first word names, after `command`. Throws kBadInput.
DataType type_in(std::string_view word, std::string_view command);

// Every method throws kBadInput, naming the flag and the rule.
class FlagValues {
 public:
  FlagValues() = default;
  // The first word is passed over: it is the command, with any suffix.
  FlagValues(std::string_view command, std::vector<Flag> flags, std::span<const std::string> words);

  bool has_flag(std::string_view name) const { return place_of(name) < flags_.size(); }
  bool is_given(std::string_view name) const;
  // As given, or else the default.
  std::string_view value(std::string_view name) const;
  // Throws unless the flag is given.
  void require(std::string_view name) const;

  std::int64_t integer(std::string_view name, std::int64_t least = 0,
                       std::int64_t most = 0x7FFFFFFF) const;
  // For a number whose range the caller checks, or that has none.
  std::int64_t any_integer(std::string_view name) const;
  // 0 or 1.
  bool is_on(std::string_view name) const { return integer(name, 0, 1) == 1; }
  // "8x3x4", with `separator` in place of 'x'. Empty for an empty value.
  std::vector<std::int64_t> integers(std::string_view name, char separator = 'x') const;
  float real(std::string_view name) const;
  // A type by its name, such as bf16.
  DataType data_type(std::string_view name) const;
  // The place of the value among `choices`, in any letter case.
  int choice(std::string_view name, std::span<const std::string_view> choices) const;
  // For a flag of MIOpenDriver's that has only its default here.
  void require_default(std::string_view name) const;

 private:
  std::size_t place_of(std::string_view name) const;

  std::string command_;
  std::vector<Flag> flags_;
  std::vector<std::optional<std::string>> given_;
};

}  // namespace warpsmith
