#include "sim/journal.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string>

#include "core/log.hpp"
#include "sim/journal_format.hpp"

namespace warpsmith::sim {
// Opened each time: a program may close any descriptor, and use its number for a file of its own.
void journal(Record record, std::string_view text) {
  const char* path = std::getenv(kJournalVariable);
  if (path == nullptr) return;
  const std::string bytes =
      static_cast<char>(record) + std::string(text.substr(0, text.find('\0')));
  const int file = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
  if (file < 0 || write(file, bytes.c_str(), bytes.size() + 1) < 0) {
    warn_once(fmt::format("`warpsmith sim` cannot be told what this process finds: {}: {}", path,
                          std::strerror(errno)));
  }
  if (file >= 0) close(file);
}

void journal_launch(std::uint64_t thread_instructions) {
  journal(Record::kLaunch, std::to_string(thread_instructions));
}

void journal_timing(std::string_view json) { journal(Record::kTiming, json); }

void journal_report(std::size_t number, const Report& report) {
  const std::string array = to_json({&report, 1});
  journal(report.is_warning() ? Record::kWarningReport : Record::kErrorReport,
          fmt::format("{}.{} {}", getpid(), number, array.substr(1, array.size() - 2)));
}

void journal_warning(std::string_view message) { journal(Record::kWarning, message); }

void journal_refusal(std::string_view message) { journal(Record::kRefusal, message); }

}  // namespace warpsmith::sim
