#include "sim/core/options.hpp"

#include <cstdlib>
#include <string>

#include "core/error.hpp"
#include "core/text.hpp"

namespace warpsmith::sim {
namespace {

std::string_view variable(const char* name) {
  const char* text = std::getenv(name);
  return trim(text != nullptr ? text : "");
}

int number_from(const char* name, int most) {
  if (variable(name).empty()) return 0;
  const std::int64_t value = parse_integer(variable(name), name);
  if (value < 0 || value > most)
    throw bad_input("{} is {}; it must be from 0 to {}", name, value, most);
  return static_cast<int>(value);
}

}  // namespace

Checks parse_checks(std::string_view list) {
  Checks checks;
  for (const std::string_view piece : split(list, ',')) {
    const std::string name = to_lower(trim(piece));
    bool known = name == "none";
    const auto offer = [&](bool& check, std::string_view own, std::string_view group = "all") {
      if (name == own || name == group || name == "all") check = known = true;
    };
    offer(checks.uninitialized, "uninit");
    offer(checks.shared_races, "shared-race", "race");
    offer(checks.global_races, "global-race", "race");
    offer(checks.async, "async");
    offer(checks.streams, "stream");
    offer(checks.barriers, "barrier");
    offer(checks.leaks, "leak");
    if (!known) {
      throw bad_input(
          "the check '{}' is unknown; use all, none, or some of uninit, race, shared-race, "
          "global-race, async, stream, barrier and leak",
          trim(piece));
    }
  }
  return checks;
}

Options options_from_environment() {
  const std::string_view checks = variable("WARPSMITH_SIM_CHECK");
  return {.checks = checks.empty() ? Checks{} : parse_checks(checks),
          .exact_tensor_cores = number_from("WARPSMITH_SIM_EXACT", 1) != 0,
          .host_threads = number_from("WARPSMITH_SIM_THREADS", 1024)};
}

}  // namespace warpsmith::sim
