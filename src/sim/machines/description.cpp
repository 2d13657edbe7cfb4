#include "sim/machines/description.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <variant>
#include <vector>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/text_file.hpp"
#include "sim/amdgpu/target.hpp"

namespace warpsmith::sim {
namespace {

using timing::IssuePolicy;

struct Range {
  double least = 0;
  double most = 0;
  double step = 0;  // If not 0, what the value is a multiple of.
  bool is_power_of_two = false;
};

constexpr double kMiB = 1 << 20;
constexpr Range kTime{0, 100'000};
constexpr Range kInterval{0.001, 10'000};
constexpr Range kRate{0.01, 1e7};
constexpr Range kShare{0.01, 1};

struct Field {
  std::string name;
  std::variant<double*, int*, std::int64_t*, bool*, std::string*, IssuePolicy*> place;
  Range range = {};
};

std::vector<Field> fields_of(Description& description) {
  timing::Hardware& hardware = description.hardware;
  std::vector<Field> fields{{"name", &hardware.name},
                            {"instruction_set", &description.instruction_set},
                            {"compute_capability", &description.compute_capability, {75, 120}},
                            {"memory_bytes", &description.memory_bytes, {kMiB, kMiB * kMiB}}};
#define FIELD(name, ...) fields.push_back({#name, &hardware.name, __VA_ARGS__});
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is part of a name.
#define PIPELINE(name) FIELD(name.latency, kTime) FIELD(name.interval, kInterval)
#include "sim/machines/fields.def"
#undef PIPELINE
#undef FIELD
  return fields;
}

Field find_field(Description& description, std::string_view name) {
  for (Field& field : fields_of(description)) {
    if (field.name == name) return std::move(field);
  }
  throw bad_input("'{}' is unknown; `warpsmith sim --describe` lists the names", excerpt(name));
}

void store(const Field& field, double value) {
  const auto [least, most, step, is_power_of_two] = field.range;
  const auto require = [&](bool holds, const std::string& rule) {
    if (!holds) throw bad_input("{} is {}; it must be {}", field.name, value, rule);
  };
  require(field.name != "compute_capability" || std::ranges::count(kCapabilities, value) > 0,
          "75, 80, 86, 87, 89, 90 or 120");
  require(value >= least && value <= most, fmt::format("from {} to {}", least, most));
  require(step == 0 || std::fmod(value, step) == 0, fmt::format("a multiple of {}", step));
  require(!is_power_of_two || value == std::exp2(std::round(std::log2(value))), "a power of two");
  if (double* const* real = std::get_if<double*>(&field.place)) {
    **real = value;
    return;
  }
  require(value == std::floor(value), "a whole number");
  if (int* const* count = std::get_if<int*>(&field.place)) {
    **count = static_cast<int>(value);
  } else {
    *std::get<std::int64_t*>(field.place) = static_cast<std::int64_t>(value);
  }
}

// A size may end in KiB, MiB or GiB.
double read_number(const Field& field, std::string_view text) {
  double unit = 1;
  for (const char* suffix : {"kib", "mib", "gib"}) {
    unit *= 1024;
    if (std::holds_alternative<std::int64_t*>(field.place) && to_lower(text).ends_with(suffix)) {
      return unit * parse_real(trim(text.substr(0, text.size() - 3)), field.name);
    }
  }
  return parse_real(text, field.name);
}

void read_value(const Field& field, std::string_view text) {
  const std::string word = to_lower(text);
  const auto require = [&](bool holds, std::string_view rule) {
    if (!holds) throw bad_input("{} is '{}'; it must be {}", field.name, excerpt(text), rule);
  };
  if (std::string* const* name = std::get_if<std::string*>(&field.place)) {
    const auto is_control = [](unsigned char c) { return c < ' ' || c == 0x7F; };
    require(!text.empty() && text.size() <= 200 && std::ranges::none_of(text, is_control),
            "a text of 1 to 200 bytes");
    require(field.name != "instruction_set" || text == "ptx" || amdgpu::find_target(text),
            "ptx, gfx908, gfx90a or gfx942");
    **name = text;
  } else if (bool* const* flag = std::get_if<bool*>(&field.place)) {
    **flag = word == "true" || word == "yes" || word == "1";
    require(**flag || word == "false" || word == "no" || word == "0", "true or false");
  } else if (IssuePolicy* const* policy = std::get_if<IssuePolicy*>(&field.place)) {
    require(word == "gto" || word == "lrr", "gto (greedy, then oldest) or lrr (round robin)");
    **policy = word == "gto" ? IssuePolicy::kGreedyThenOldest : IssuePolicy::kRoundRobin;
  } else {
    store(field, read_number(field, text));
  }
}

struct Writer {
  std::string operator()(const auto* value) const { return fmt::format("{}", *value); }
  std::string operator()(const IssuePolicy* policy) const {
    return *policy == IssuePolicy::kGreedyThenOldest ? "gto" : "lrr";
  }
};

}  // namespace

void set_number(Description& description, std::string_view name, double value) {
  store(find_field(description, name), value);
}

Description parse_description(std::string_view text, std::string_view file,
                              const std::function<Description(std::string_view)>& find_base) {
  Description description;
  std::map<std::string, std::int64_t> lines_by_name;
  for (LineReader reader(text); reader.next();) {
    const std::string_view line = trim(reader.line().substr(0, reader.line().find('#')));
    if (line.empty()) continue;
    try {
      const std::size_t equals = line.find('=');
      if (equals == std::string_view::npos) {
        throw bad_input("'{}' is not of the form `name = value`", excerpt(line));
      }
      const std::string name = to_lower(trim(line.substr(0, equals)));
      const std::string_view value = trim(line.substr(equals + 1));
      if (lines_by_name.empty()) description = find_base(name == "base" ? value : "");
      if (const auto [earlier, is_new] = lines_by_name.emplace(name, reader.number()); !is_new) {
        throw bad_input("{} was already set on line {}", name, earlier->second);
      }
      if (name != "base") {
        read_value(find_field(description, name), value);
      } else if (lines_by_name.size() > 1) {
        throw bad_input("base must come before the values that change it");
      }
    } catch (const Error& error) {
      throw bad_input("{}:{}: {}", file, reader.number(), error.what());
    }
  }
  if (lines_by_name.empty()) throw bad_input("{} describes nothing: it has no setting", file);
  return description;
}

std::string to_text(const Description& description) {
  Description copy = description;
  std::string text;
  for (const Field& field : fields_of(copy)) {
    text += fmt::format("{} = {}\n", field.name, std::visit(Writer{}, field.place));
  }
  return text;
}

}  // namespace warpsmith::sim
