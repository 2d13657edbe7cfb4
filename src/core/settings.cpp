#include "core/settings.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <initializer_list>
#include <list>
#include <mutex>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"

namespace warpsmith {
namespace {

std::atomic<bool> heeds_miopen = false;

// The first of `variables` that counts, is set and is not blank.
NamedText read(std::initializer_list<const char*> variables) {
  for (const char* variable : variables) {
    if (!heeds_miopen && std::string_view(variable).starts_with("MIOPEN_")) continue;
    const char* value = std::getenv(variable);
    if (value != nullptr && !trim(value).empty()) return {variable, std::string(trim(value))};
  }
  return {};
}

std::optional<bool> as_switch(std::string_view text) {
  const std::string word = to_lower(text);
  for (const char* yes : {"1", "yes", "on", "true", "enable", "enabled"}) {
    if (word == yes) return true;
  }
  for (const char* no : {"0", "no", "off", "false", "disable", "disabled"}) {
    if (word == no) return false;
  }
  return std::nullopt;
}

bool read_switch(std::initializer_list<const char*> variables) {
  const auto [variable, text] = read(variables);
  if (text.empty()) return false;
  if (const auto value = as_switch(text)) return *value;
  throw bad_input("{} is '{:.64}'; it must be 0 or 1 (or yes, no, on, off, true, false)", variable,
                  text);
}

int read_integer(std::initializer_list<const char*> variables, int most) {
  const auto [variable, text] = read(variables);
  if (text.empty()) return 0;
  const bool is_hex = text.size() > 2 && to_lower(text).starts_with("0x") &&
                      text.find_first_not_of("0123456789abcdefABCDEF", 2) == std::string::npos;
  const std::int64_t value =
      is_hex ? std::strtoll(text.c_str(), nullptr, 16) : parse_integer(text, variable);
  if (value < 0 || value > most) {
    throw bad_input("{} is {:.64}; it must be from 0 to {}", variable, text, most);
  }
  return static_cast<int>(value);
}

// The place, from 1, of a mode given by name or by number; 0 if it is neither.
int mode_number(std::string_view text, std::initializer_list<std::string_view> names) {
  const std::string word = to_lower(trim(text));
  int number = 0;
  for (const std::string_view name : names) {
    ++number;
    if (word == name || word == std::to_string(number)) return number;
  }
  return 0;
}

FindEnforce read_find_enforce() {
  const auto [variable, text] = read({"WARPSMITH_FIND_ENFORCE", "MIOPEN_FIND_ENFORCE"});
  if (text.empty()) return FindEnforce::kNone;
  if (const int number =
          mode_number(text, {"none", "db_update", "search", "search_db_update", "db_clean"})) {
    return static_cast<FindEnforce>(number);
  }
  throw bad_input(
      "{} is '{:.64}'; it must be none, db_update, search, search_db_update or db_clean (1 to 5)",
      variable, text);
}

LogLevel read_log_level() {
  const auto [variable, text] = read({"WARPSMITH_LOG_LEVEL", "MIOPEN_LOG_LEVEL"});
  if (text.empty() || text == "0") return LogLevel::kWarning;
  if (const int number =
          mode_number(text, {"quiet", "fatal", "error", "warning", "info", "info2", "trace"})) {
    return static_cast<LogLevel>(number);
  }
  throw bad_input(
      "{} is '{:.64}'; it must be 0 to 7, or quiet, fatal, error, warning, info, info2 or trace",
      variable, text);
}

std::string read_folder(std::initializer_list<const char*> variables, const char* xdg_variable,
                        std::string_view under_home) {
  if (NamedText chosen = read(variables); !chosen.text.empty()) return std::move(chosen.text);
  // The XDG specification says to ignore a relative path.
  if (const std::string xdg = read({xdg_variable}).text; xdg.starts_with('/')) {
    return xdg + "/warpsmith";
  }
  const std::string home = read({"HOME"}).text;
  return home.empty() ? "" : fmt::format("{}/{}/warpsmith", home, under_home);
}

double read_search_seconds(double otherwise) {
  const auto [variable, text] = read({"WARPSMITH_SEARCH_SECONDS", "MIOPEN_TUNING_TIME_MS_MAX"});
  if (text.empty()) return otherwise;
  const double value = parse_real(text, variable);
  if (value < 0) throw bad_input("{} is {:.64}; it must not be negative", variable, text);
  return variable.starts_with("MIOPEN") ? value / 1000 : value;
}

Settings read_settings() {
  Settings s;
  s.device = read({"WARPSMITH_DEVICE"}).text;
  s.db_dir =
      read_folder({"WARPSMITH_DB_DIR", "MIOPEN_USER_DB_PATH"}, "XDG_DATA_HOME", ".local/share");
  s.system_db_dir = read({"WARPSMITH_SYSTEM_DB_DIR", "MIOPEN_SYSTEM_DB_PATH"}).text;
  s.db_disabled = read_switch({"WARPSMITH_DISABLE_DB", "MIOPEN_DEBUG_DISABLE_FIND_DB"});
  s.cache_dir =
      read_folder({"WARPSMITH_CACHE_DIR", "MIOPEN_CUSTOM_CACHE_DIR"}, "XDG_CACHE_HOME", ".cache");
  s.cache_disabled = read_switch({"WARPSMITH_DISABLE_CACHE", "MIOPEN_DISABLE_CACHE"});
  if (const int bound = read_integer({"WARPSMITH_CACHE_MB"}, 1 << 30)) s.cache_megabytes = bound;
  s.nvrtc = read({"WARPSMITH_NVRTC"}).text;
  s.compile_threads =
      read_integer({"WARPSMITH_COMPILE_THREADS", "MIOPEN_COMPILE_PARALLEL_LEVEL"}, 1024);

  if (const auto mode = read({"WARPSMITH_FIND_MODE", "MIOPEN_FIND_MODE"}); !mode.text.empty()) {
    s.find_mode = parse_find_mode(mode.text, mode.variable);
  }
  s.find_enforce = read_find_enforce();
  s.search_seconds = read_search_seconds(s.search_seconds);
  s.solver = read({"WARPSMITH_SOLVER"});
  s.only_solvers = read({"WARPSMITH_ONLY_SOLVERS", "MIOPEN_DEBUG_FIND_ONLY_SOLVER"});
  s.deny = read({"WARPSMITH_DENY"});
  constexpr std::array<std::pair<const char*, int>, 5> kFamilySwitches{
      {{"MIOPEN_DEBUG_CONV_GEMM", 0},
       {"MIOPEN_DEBUG_CONV_DIRECT", 1},
       {"MIOPEN_DEBUG_CONV_FFT", 2},
       {"MIOPEN_DEBUG_CONV_WINOGRAD", 3},
       {"MIOPEN_DEBUG_CONV_IMPLICIT_GEMM", 5}}};
  for (const auto& [variable, family] : kFamilySwitches) {
    if (read({variable}).text.empty()) continue;
    (read_switch({variable}) ? s.enabled_families : s.disabled_families).push_back(family);
  }

  s.verify = read_switch({"WARPSMITH_VERIFY"});
  s.guard = read_switch({"WARPSMITH_GUARD"});
  s.check_numerics = read_integer({"WARPSMITH_CHECK_NUMERICS", "MIOPEN_CHECK_NUMERICS"}, 31);
  s.trace = read({"WARPSMITH_TRACE"}).text;
  if (const auto on = as_switch(s.trace)) s.trace = *on ? "-" : "";
  s.log_commands = read_switch({"WARPSMITH_LOG_COMMANDS", "MIOPEN_ENABLE_LOGGING_CMD"});
  s.log_level = read_log_level();
  return s;
}

std::atomic<const Settings*> current = nullptr;

}  // namespace

const Settings& settings() {
  if (current.load(std::memory_order_acquire) == nullptr) reload_settings();
  return *current.load(std::memory_order_acquire);
}

void reload_settings() {
  static std::mutex mutex;
  // Never destroyed: a program may call the library from its own static destructors.
  static auto* const versions = new std::list<Settings>;
  const std::lock_guard lock(mutex);
  current.store(&versions->emplace_back(read_settings()), std::memory_order_release);
}

void heed_miopen_variables(bool heeds) {
  heeds_miopen = heeds;
  reload_settings();
}

FindMode parse_find_mode(std::string_view text, std::string_view what) {
  switch (mode_number(text, {"normal", "fast", "hybrid", "fast_hybrid", "dynamic_hybrid",
                             "trust_verify", "trust_verify_full"})) {
    case 0: throw bad_input("{} is '{:.64}'; it must be normal, fast or hybrid", what, text);
    case 1: return FindMode::kNormal;
    case 2: return FindMode::kFast;
    default: return FindMode::kHybrid;
  }
}

std::string_view name_of(FindMode mode) {
  return mode == FindMode::kFast ? "fast" : mode == FindMode::kHybrid ? "hybrid" : "normal";
}

}  // namespace warpsmith
