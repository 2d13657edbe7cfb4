// Whether a record's entries still describe the code that the library would run.
#pragma once

#include <optional>
#include <string>

#include "tune/choose.hpp"
#include "tune/database.hpp"

namespace warpsmith {

struct Standing {
  std::string why_stale;               // Empty if it is fresh.
  std::optional<Candidate> candidate;  // Empty if its solver or config is no longer offered.
};

// For a record of this device. Compiles nothing, and ignores the settings that rule solvers out.
Standing standing_of(Device& device, const Problem& problem, const Entry& entry);
Currency currency_of(Device& device, const Problem& problem, const Entry& entry);

// Database::find(), in which no stale entry hides a current one.
std::optional<Record> find_record(const Database& database, Device& device, const Problem& problem);

}  // namespace warpsmith
