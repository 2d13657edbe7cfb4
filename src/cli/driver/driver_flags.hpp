// The flags of a convolution's line that steer the driver and leave the problem alone.
#pragma once

#include <cstdint>
#include <string>

#include "cli/options.hpp"
#include "ops/conv/text.hpp"

namespace warpsmith::cli {

struct DriverFlags {
  // Throws kBadInput. Applies --tuning_policy to the library's settings.
  explicit DriverFlags(const conv::Line& line);

  std::int64_t iterations;
  bool times;
  bool verifies;
  std::int64_t wall;  // 1 for wall-clock times; 2 warms up first.
  bool searches;
  bool is_immediate;
  std::string solver;  // In immediate mode; empty for the first listed.
  std::uint64_t seed;
};

// The seed of the data, from MIOPEN_DEBUG_DRIVER_PRNG_SEED.
std::uint64_t read_seed();

struct DriverCommand {
  CommonOptions common;
  std::vector<std::string> words;  // The problem's line.
};

// How each command in MIOpenDriver's manner begins: it heeds MIOpen's variables, reads the common
// options and echoes its words.
DriverCommand start_driver(const Invocation& invocation, std::string summary,
                           std::span<const Flag> flags);

// For --help.
std::string describe_flags(std::span<const Flag> flags);

}  // namespace warpsmith::cli
