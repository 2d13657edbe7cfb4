#include "tune/config.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"

namespace warpsmith {

Config Config::parse(std::string_view text) {
  Config config;
  if (trim(text).empty()) return config;
  for (const std::string_view field : split(text, ',')) {
    const auto sides = split(field, '=');
    if (sides.size() != 2 || trim(sides[0]).empty()) {
      throw bad_input("config field '{:.64}' must have the form name=value", field);
    }
    config = config.with(trim(sides[0]), parse_integer(trim(sides[1]), sides[0]));
  }
  return config;
}

std::string Config::text() const {
  std::string text;
  for (const auto& [name, value] : fields_) {
    text += fmt::format("{}{}={}", text.empty() ? "" : ",", name, value);
  }
  return text;
}

std::int64_t Config::operator[](std::string_view name) const {
  const auto field = std::ranges::find(fields_, name, &Field::name);
  if (field == fields_.end()) throw bad_input("config '{}' has no field '{}'", text(), name);
  return field->value;
}

bool Config::has(std::string_view name) const {
  return std::ranges::find(fields_, name, &Field::name) != fields_.end();
}

std::int64_t Config::value_or(std::string_view name, std::int64_t usual) const {
  const auto field = std::ranges::find(fields_, name, &Field::name);
  return field != fields_.end() ? field->value : usual;
}

Config Config::with(std::string_view name, std::int64_t value) const {
  Config changed = *this;
  const auto field = std::ranges::find(changed.fields_, name, &Field::name);
  if (field == changed.fields_.end()) {
    changed.fields_.push_back({std::string(name), value});
  } else {
    field->value = value;
  }
  return changed;
}

bool Config::operator==(const Config& other) const {
  return std::ranges::is_permutation(fields_, other.fields_);
}

}  // namespace warpsmith
