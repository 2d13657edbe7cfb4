#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "sim/statistics/timed_launch.hpp"

namespace warpsmith::cli {

// What all the processes of a run have written to its journal.
struct RunSummary {
  std::int64_t launches = 0;
  std::uint64_t thread_instructions = 0;
  std::int64_t errors = 0;
  std::int64_t passed_over = 0;  // Launches that --kernel left out.
  std::int64_t suppressed = 0;
  bool is_cut_short = false;
  bool is_exhausted = false;         // One of the refusals is for the host's lack.
  std::vector<std::string> reports;  // JSON objects.
  std::vector<std::string> warnings;
  std::vector<std::string> refusals;
  std::vector<sim::TimedLaunch> timed;
  // Each library that was not loaded, and the file that asked for it.
  std::set<std::pair<std::string, std::string>> withheld;
};

RunSummary read_journal(const std::string& path);

}  // namespace warpsmith::cli
