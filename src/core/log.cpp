#include "core/log.hpp"

#include <cstdio>
#include <mutex>
#include <set>

#include "core/printable.hpp"

namespace warpsmith {

void write_log(LogLevel level, std::string_view message) {
  const char* label = level <= LogLevel::kError     ? "error"
                      : level == LogLevel::kWarning ? "warning"
                                                    : "info";
  const std::string line = fmt::format("warpsmith: {}: {}\n", label, printable(message));
  std::fwrite(line.data(), 1, line.size(), stderr);
}

void warn_once(const std::string& message) {
  static std::mutex mutex;
  static auto* const seen = new std::set<std::string>;
  const std::lock_guard lock(mutex);
  if (seen->insert(message).second) warn("{}", message);
}

}  // namespace warpsmith
