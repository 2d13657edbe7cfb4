// Finds driver commands in lists, shell scripts and logs, without knowing what their flags mean.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace warpsmith::miopen {

// With its continuation lines. A longer line that names no command is other output, and is skipped.
inline constexpr std::size_t kMaxCommandBytes = 16384;

struct ListedCommand {
  // What stands before the operation. After anything but the driver, the operation's name may be
  // just an argument of another program, as in `train.py --model conv --lr 0.1`.
  enum class Lead { kOurs, kOtherWord, kFlag };

  std::int64_t line = 0;           // Its first.
  std::vector<std::string> words;  // From the operation on: "convfp16", "-n", "8", ...
  std::string complaint;           // If not empty, the line looks like a command but is none.
  bool logged_by_miopen = false;   // A line of MIOPEN_ENABLE_LOGGING_CMD.
  Lead lead = Lead::kOurs;
};

// Calls `visit` for each command in decoded text, in order. `is_operation` knows their first words.
void find_commands(std::string_view text, bool (*is_operation)(std::string_view),
                   const std::function<void(ListedCommand)>& visit);

}  // namespace warpsmith::miopen
