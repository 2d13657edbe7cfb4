#pragma once

#include <string_view>

namespace warpsmith::sim {

// The optional checks. Bounds, alignment, freed memory, copies and deadlock are always checked.
struct Checks {
  bool uninitialized = false;
  bool shared_races = false;
  bool global_races = false;
  bool async = false;
  bool streams = false;
  bool leaks = false;
  bool barriers = false;

  bool operator==(const Checks&) const = default;
};

// "all", "none" or a comma-separated list of: uninit, shared-race, global-race, race (both),
// async, stream, barrier, leak.
Checks parse_checks(std::string_view list);

struct Options {
  Checks checks;
  bool exact_tensor_cores = false;  // Sum as an H100 does, bit for bit; much slower.
  int host_threads = 0;             // 0: one for each core.
};

// From WARPSMITH_SIM_CHECK, WARPSMITH_SIM_EXACT and WARPSMITH_SIM_THREADS.
Options options_from_environment();

}  // namespace warpsmith::sim
