#include "ops/flags.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "core/error.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"
#include "ops/unknown_flag.hpp"

namespace warpsmith {
namespace {

bool spells(std::string_view word, const Flag& flag) {
  if (!word.starts_with("--")) {
    return flag.letter != '\0' && word.size() == 2 && word[0] == '-' && word[1] == flag.letter;
  }
  const auto fold = [](unsigned char c) { return c == '-' ? '_' : std::tolower(c); };
  return std::ranges::equal(word.substr(2), flag.name, {}, fold, fold);
}

std::string dashed(std::string_view name) {
  return fmt::format("{}{}", name.size() == 1 ? "-" : "--", name);
}

}  // namespace

std::vector<Flag> merged(std::span<const Flag> own, std::span<const Flag> more) {
  std::vector<Flag> flags(own.begin(), own.end());
  for (const Flag& flag : more) {
    if (std::ranges::count(own, flag.name, &Flag::name) == 0) flags.push_back(flag);
  }
  return flags;
}

DataType type_in(std::string_view word, std::string_view command) {
  const auto found = std::ranges::find(kTypeSuffixes, word.substr(command.size()));
  if (found != kTypeSuffixes.end()) return static_cast<DataType>(found - kTypeSuffixes.begin());
  throw bad_input("there is no operation '{0:.64}'; there are {1}, {1}fp16 and {1}bfp16", word,
                  command);
}

FlagValues::FlagValues(std::string_view command, std::vector<Flag> flags,
                       std::span<const std::string> words)
    : command_(command), flags_(std::move(flags)), given_(flags_.size()) {
  for (std::size_t i = 1; i < words.size(); ++i) {
    const std::string_view word = words[i];
    const std::string_view name = word.substr(0, word.find('='));
    const auto flag =
        std::ranges::find_if(flags_, [&](const Flag& each) { return spells(name, each); });
    if (flag == flags_.end()) {
      throw UnknownFlag(fmt::format("{0} has no flag '{1:.64}'; `warpsmith {0} --help` lists them",
                                    command, word),
                        i);
    }
    std::optional<std::string>& given = given_[flag - flags_.begin()];
    if (name != word) {
      if (flag->is_switch) throw bad_input("{} takes no value, but has '{:.64}'", name, word);
      given = word.substr(name.size() + 1);
    } else if (flag->is_switch) {
      given = "1";
    } else if (++i < words.size()) {
      given = words[i];
    } else {
      throw bad_input("{} needs a value", name);
    }
  }
}

std::size_t FlagValues::place_of(std::string_view name) const {
  return std::ranges::find(flags_, name, &Flag::name) - flags_.begin();
}

bool FlagValues::is_given(std::string_view name) const {
  return given_.at(place_of(name)).has_value();
}

std::string_view FlagValues::value(std::string_view name) const {
  return is_given(name) ? *given_[place_of(name)] : flags_[place_of(name)].default_value;
}

void FlagValues::require(std::string_view name) const {
  if (!is_given(name)) throw bad_input("{} needs {}", command_, dashed(name));
}

std::int64_t FlagValues::integer(std::string_view name, std::int64_t least,
                                 std::int64_t most) const {
  const std::int64_t number = any_integer(name);
  if (number >= least && number <= most) return number;
  throw bad_input("{} is {}; it must be from {} to {}", dashed(name), number, least, most);
}

std::int64_t FlagValues::any_integer(std::string_view name) const {
  return parse_integer(value(name), dashed(name));
}

std::vector<std::int64_t> FlagValues::integers(std::string_view name, char separator) const {
  if (value(name).empty()) return {};
  return parse_integers(to_lower(value(name)), separator, dashed(name));
}

float FlagValues::real(std::string_view name) const {
  const double number = parse_real(value(name), dashed(name));
  // Values a little past FLT_MAX still round to it, and its shortest text is one of them.
  if (std::abs(number) < 0x1.ffffffp127) return static_cast<float>(number);
  throw bad_input("{} is {}; it must be finite in fp32", dashed(name), number);
}

DataType FlagValues::data_type(std::string_view name) const {
  if (const auto dtype = parse_data_type(to_lower(value(name)))) return *dtype;
  throw bad_input(
      "{} is '{:.64}'; it must be fp16, bf16, fp32, fp64, uint8, int8, int16, int32 or int64",
      dashed(name), value(name));
}

int FlagValues::choice(std::string_view name, std::span<const std::string_view> choices) const {
  const auto found = std::ranges::find(choices, to_lower(value(name)), to_lower);
  if (found != choices.end()) return static_cast<int>(found - choices.begin());
  throw bad_input("{} is '{:.64}'; it must be one of {}", dashed(name), value(name),
                  join(std::vector<std::string>(choices.begin(), choices.end()), ", "));
}

void FlagValues::require_default(std::string_view name) const {
  const std::string_view wanted = flags_[place_of(name)].default_value;
  if (real(name) == parse_real(wanted, name)) return;
  throw bad_input("--{} is {:.64}; only {} is supported", name, value(name), wanted);
}

}  // namespace warpsmith
