#include "cli/driver/driver_flags.hpp"

#include <cstdlib>
#include <random>

#include "core/error.hpp"
#include "core/printable.hpp"
#include "core/settings.hpp"
#include "core/text.hpp"
#include "tune/verifier.hpp"

namespace warpsmith::cli {

std::uint64_t read_seed() {
  constexpr const char* kVariable = "MIOPEN_DEBUG_DRIVER_PRNG_SEED";
  const char* text = std::getenv(kVariable);
  if (text == nullptr || trim(text).empty()) return kDefaultSeed;
  const std::int64_t seed = parse_integer(trim(text), kVariable);
  if (seed < 0) throw bad_input("{} is {}; it must not be negative", kVariable, seed);
  return seed == 0 ? std::random_device()() : seed;
}

DriverFlags::DriverFlags(const conv::Line& line)
    : iterations(line.flags.integer("iter", 1)),
      times(line.flags.any_integer("time") != 0),
      verifies(line.flags.any_integer("verify") != 0 ||
               line.flags.any_integer("gpubuffer_check") != 0),
      wall(line.flags.integer("wall", 0, 2)),
      searches(line.flags.any_integer("search") != 0),
      seed(read_seed()) {
  const std::string_view solution = line.flags.value("solution");
  is_immediate = !solution.starts_with('-') || line.flags.any_integer("solution") >= 0;
  if (is_immediate && solution != "0") solver = solution;

  if (const std::int64_t policy = line.flags.integer("tuning_policy", 0, 5); policy != 0) {
    setenv("MIOPEN_FIND_ENFORCE", std::to_string(policy).c_str(), 1);
    reload_settings();
  }
}

DriverCommand start_driver(const Invocation& invocation, std::string summary,
                           std::span<const Flag> flags) {
  heed_miopen_variables();
  DriverCommand command;
  parse(invocation, {.summary = std::move(summary),
                     .common = &command.common,
                     .takes_timing = true,
                     .rest = &command.words,
                     .footer = describe_flags(flags)});
  if (!command.common.json) {
    fmt::print("MIOpenDriver {}{}{}\n", invocation.name, invocation.arguments.empty() ? "" : " ",
               printable_line(join(invocation.arguments, " ")));
  }
  command.words.insert(command.words.begin(), invocation.name);
  return command;
}

std::string describe_flags(std::span<const Flag> flags) {
  std::string text = "The problem's flags (defaults after '='):";
  for (const auto& [letter, name, default_value, help, is_switch] : flags) {
    const std::string names =
        fmt::format("{}--{}{}{}", letter == '\0' ? "" : fmt::format("-{},", letter), name,
                    default_value.empty() ? "" : "=", default_value);
    text += fmt::format("\n  {:<34}{}", names, help);
  }
  return text;
}

}  // namespace warpsmith::cli
