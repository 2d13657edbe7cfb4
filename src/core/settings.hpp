// The environment variables, read once. docs/settings.md lists them with their MIOPEN_* aliases.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "warpsmith/plan.hpp"

namespace warpsmith {

// MIOpen's numbers.
enum class LogLevel { kQuiet = 1, kFatal, kError, kWarning, kInfo, kDetail, kTrace };
enum class FindEnforce { kNone = 1, kDbUpdate, kSearch, kSearchDbUpdate, kDbClean };

// A setting's text and the variable that gave it, for messages. Both are empty if it is not set.
struct NamedText {
  std::string variable;
  std::string text;
};

struct Settings {
  std::string device;
  std::string db_dir;         // Empty where there is no home folder.
  std::string system_db_dir;  // Empty for the records shipped with the library.
  bool db_disabled = false;
  std::string cache_dir;  // Empty where there is no home folder.
  bool cache_disabled = false;
  std::int64_t cache_megabytes = 2048;
  std::string nvrtc;        // The library's path, in place of a search for it.
  int compile_threads = 0;  // 0 for one on each core.

  std::optional<FindMode> find_mode;
  FindEnforce find_enforce = FindEnforce::kNone;
  double search_seconds = 30;  // For each problem.
  NamedText solver;
  NamedText only_solvers;
  NamedText deny;
  // Values of Family that a MIOPEN_DEBUG_CONV_* variable switches off, or on.
  std::vector<int> disabled_families;
  std::vector<int> enabled_families;

  bool verify = false;
  bool guard = false;
  int check_numerics = 0;  // MIOpen's bits.
  std::string trace;       // Empty for none, "-" for standard error, else a file.
  bool log_commands = false;
  LogLevel log_level = LogLevel::kWarning;
};

// Throws kBadInput, naming the variable, while one is malformed.
const Settings& settings();
// Reads the environment again. References to the earlier settings stay valid.
void reload_settings();
// Makes MIOpen's variables count, and reloads. Only what stands in for MIOpen may ask for it: to
// the rest, they are meant for a real MIOpen in the same job.
void heed_miopen_variables(bool heeds = true);

// "fast", "hybrid" or "normal", or one of MIOpen's names or numbers. The error names `what`.
FindMode parse_find_mode(std::string_view text, std::string_view what);
std::string_view name_of(FindMode mode);

}  // namespace warpsmith
