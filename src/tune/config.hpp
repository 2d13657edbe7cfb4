#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace warpsmith {

// A solver's tuning parameters: named integers, written "tile_m=128,tile_n=64,splits=1".
class Config {
 public:
  struct Field {
    std::string name;
    std::int64_t value;
    bool operator==(const Field&) const = default;
  };

  Config() = default;
  Config(std::initializer_list<Field> fields) : fields_(fields) {}

  static Config parse(std::string_view text);
  std::string text() const;

  // Throws if there is no such field.
  std::int64_t operator[](std::string_view name) const;
  bool has(std::string_view name) const;
  std::int64_t value_or(std::string_view name, std::int64_t usual) const;
  Config with(std::string_view name, std::int64_t value) const;
  const std::vector<Field>& fields() const { return fields_; }

  // The order of the fields does not matter.
  bool operator==(const Config& other) const;

 private:
  std::vector<Field> fields_;
};

}  // namespace warpsmith
